"""Who was randomised and analysed, and what the arms were like at baseline."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.reports.report import Block, Row, Section, Table
from clinbayes.tables.patients.record import Factor, Randomised

_SKEWED = 1  # Past this skewness, a median and quartiles describe a column better than a mean and SD.
_STATISTICS = ("n", "percent", "mean", "sd", "median", "q1", "q3")
_NO_AND_YES = {("0", "1"), ("n", "y"), ("no", "yes"), ("false", "true")}
_MEAN, _MEDIAN, _COUNT = "mean (SD)", "median (quartiles)", "n (%)"


def patients_section(data: Randomised) -> Section:
    """The tables ``patients`` and ``baseline``, with the notes and concerns from reading the file."""
    blocks: list[Block] = [_flow_table(data), *data.notes]
    if data.characteristics:
        blocks.append(_baseline_table(data))
    return Section("Patients", blocks, concerns=data.concerns)


def without_outcome(data: Randomised) -> list[str]:
    """For the answer, a sentence on the randomised patients who lack the primary outcome, if there are any."""
    if not (lost := int((np.isnan(data.outcome[:, -1]) if data.visits else ~data.analysed).sum())):
        return []
    when = f" at {data.visit_labels[-1]}" if data.visits else ""
    return [f"Of the {len(data):,} patients, {lost:,} {'has' if lost == 1 else 'have'} no outcome{when}."]


def _flow_table(data: Randomised) -> Table:
    def by_arm(label: str, mask: Array) -> Row:
        counts = np.bincount(data.arm.codes[mask], minlength=len(data.arm.levels)).tolist()
        return {"patients": label, **dict(zip(keys, counts, strict=True)), "total": sum(counts)}

    def overall(label: str, total: int) -> Row:
        return {"patients": label, **dict.fromkeys(keys), "total": total}

    keys = [f"n[{arm}]" for arm in data.arm.levels]
    rows = [overall("In the file", len(data) + sum(data.left_out.values()))] if data.left_out else []
    rows += [overall(f"Left out: {reason}", count) for reason, count in data.left_out.items()]
    rows.append(by_arm("Randomised", np.ones(len(data), bool)))
    if not data.analysed.all():
        rows.append(by_arm("Left out: no outcome" + " at any visit" * bool(data.visits), ~data.analysed))
    rows.append(by_arm("Analysed", data.analysed))
    rows += [by_arm(f"Seen at {name}", ~np.isnan(data.outcome[:, i])) for i, name in enumerate(data.visit_labels)]
    columns: dict[str, Any] = {"Patients": "patients"}
    for arm, key in zip(data.arm.levels, keys, strict=True):
        columns[f"{arm} (arm)" if arm in ("Patients", "All") else arm] = _whole(key)
    return Table("patients", "The number of patients in each arm.", rows, columns | {"All": _whole("total")})


def _whole(key: str) -> Callable[[Row], str]:
    return lambda row: "" if row[key] is None else f"{row[key]:,}"


def _baseline_table(data: Randomised) -> Table:
    rows = [row for name, column in data.characteristics.items() for row in _describe(name, column, data.arm)]
    columns: dict[str, Any] = {"Characteristic": _label}
    for arm, size in zip(data.arm.levels, np.bincount(data.arm.codes), strict=True):
        columns[f"{arm} (n = {size:,})"] = partial(_cell, arm)
    caption = "The randomised patients at baseline. Percentages are of all patients in the arm."
    return Table("baseline", caption, rows, columns)


def _describe(name: str, column: Array | Factor, arm: Factor) -> Iterator[Row]:
    """A row for a column of numbers or for each category, and one for missing values. Yes or no is one row."""

    def row(level: str, summary: str, statistics: Callable[[Array], dict[str, float]]) -> Row:
        found = {label: statistics(arm.codes == place) for place, label in enumerate(arm.levels)}
        cells = {f"{key}[{label}]": found[label].get(key) for label in arm.levels for key in _STATISTICS}
        return {"characteristic": name, "level": level, "summary": summary, **cells}

    def count(level: str, mask: Array) -> Row:
        return row(level, _COUNT, lambda of: {"n": int(mask[of].sum()), "percent": 100 * mask[of].mean()})

    if isinstance(column, Factor):
        missing, is_yes_or_no = column.codes < 0, tuple(map(str.lower, column.levels)) in _NO_AND_YES
        yield from (count(level, column.codes == i) for i, level in enumerate(column.levels) if i or not is_yes_or_no)
    else:
        missing = np.isnan(column)
        centred = column[~missing] - column[~missing].mean()
        is_skewed = abs(np.mean(centred**3)) > _SKEWED * np.mean(centred**2) ** 1.5
        yield row("", _MEDIAN if is_skewed else _MEAN, lambda of: _summaries(column[of & ~missing]))
    if missing.any():
        yield count("missing", missing)


def _summaries(values: Array) -> dict[str, float]:
    if values.size < 2:
        return {"n": values.size} | dict.fromkeys(("mean", "median", "q1", "q3") if values.size else (), values.sum())
    quartiles = dict(zip(("q1", "median", "q3"), np.quantile(values, [0.25, 0.5, 0.75]), strict=True))
    return {"n": values.size, "mean": values.mean(), "sd": values.std(ddof=1), **quartiles}


def _label(row: Row) -> str:
    return f"{row['characteristic']}{': ' + row['level'] if row['level'] else ''}, {row['summary']}"


def _cell(arm: str, row: Row) -> str:
    n, percent, mean, sd, median, q1, q3 = (row[f"{key}[{arm}]"] for key in _STATISTICS)
    if row["summary"] == _COUNT:
        return f"{n:,} ({percent:.1f})"
    if sd is None:
        return "–" if mean is None else f"{mean:g}"
    # Every arm has the same decimals: enough for two figures of the largest SD, and one decimal below 100.
    spread = max(value for key, value in row.items() if key.startswith("sd[") and value is not None) or 1
    if row["summary"] == _MEDIAN:
        spread = min(spread, max(abs(value or 0) for key, value in row.items() if key.startswith("q3[")) or spread)
    decimals = max(1 - math.floor(math.log10(spread)), int(spread < 100))
    if row["summary"] == _MEAN:
        return f"{mean:,.{decimals}f} ({sd:,.{decimals}f})"
    return f"{median:,.{decimals}f} ({q1:,.{decimals}f} to {q3:,.{decimals}f})"
