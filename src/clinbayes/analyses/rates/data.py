"""Counts by unit, validated, and the design matrix of any covariates."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_positive
from clinbayes.tables import Sheet, Source, read_table
from clinbayes.tables.counts import MAX_TOTAL

MAX_UNITS, MAX_ROWS, MAX_TERMS = 10_000, 50_000, 50

ROLES = {
    "unit": ["hospital", "ward", "site", "centre", "center", "clinic", "provider", "practice", "surgeon", "region",
             "pump", "name", "id"],
    "events": ["event", "deaths", "cases", "failures", "infections", "complications", "falls", "count", "observed",
               "numerator", "r", "y"],
    "total": ["totals", "n", "patients", "operations", "procedures", "admissions", "trials", "denominator"],
    "exposure": ["time", "person time", "person years", "patient years", "patient days", "bed days", "catheter days",
                 "days", "hours", "years", "expected"],
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Units:
    """One row for each unit and pattern of covariates. ``size`` is a total or, unless ``binomial``, an exposure.

    Attributes
    ----------
    design
        Shaped (row, term), centred on the average patient. A numeric term is divided by its entry in ``scales``.
    """

    names: tuple[str, ...]
    unit: Array
    events: Array
    size: Array
    binomial: bool
    design: Array
    terms: tuple[str, ...]
    scales: Array
    measure: str
    notes: tuple[str, ...]

    def link(self, rate: Numeric) -> Numeric:
        """Log odds, or log rates."""
        return logit(rate) if self.binomial else np.log(rate)

    def rate(self, linked: Numeric) -> Numeric:
        """The inverse of `link`."""
        return expit(linked) if self.binomial else np.exp(linked)

    def by_unit(self, values: Array) -> Array:
        """Add up each unit's rows."""
        return np.bincount(self.unit, values)

    def simulate(self, rate: Array, size: Array, rng: np.random.Generator) -> Array:
        """Counts at these rates."""
        return (
            rng.binomial(size.astype(np.int64), rate) if self.binomial else rng.poisson(np.minimum(rate * size, 1e18))
        )


def read(
    source: Source, covariates: Sequence[str], per: float | None, columns: Mapping[str, str] | None, page: str | None
) -> Units:
    """Read and validate a table."""
    sheet = read_table(source, ROLES, columns, page, also=covariates)
    size_role = _size_role(sheet, {role.lower() for role in columns or ()})
    binomial = size_role == "total"
    if per is not None and binomial:
        raise InputError("--per goes with an exposure. Events out of a total are shown as percentages.")
    sheet.require("unit", "events", size_role)
    used = [sheet.header(key) for key in ("unit", "events", size_role, *covariates)]
    if twice := [header for header in used if used.count(header) > 1]:
        raise InputError(f"{sheet.name}: the column {twice[0]!r} is used twice. Give each role and covariate its own.")
    sheet = sheet.without_totals("unit").without_sums("unit", "events", size_role)
    sheet = sheet.complete("unit", "events", size_role, *covariates)
    events, size = sheet.counts("events"), sheet.counts("total") if binomial else sheet.numbers("exposure")
    sheet.refuse(size < 0, size_role, "is negative. An exposure is a length of time, or the like")
    sheet.refuse(events > MAX_TOTAL, "events", f"is above the limit of {MAX_TOTAL:,}. Check the cell")
    if binomial:
        sheet.refuse(size > MAX_TOTAL, "total", f"is above the limit of {MAX_TOTAL:,}. Give it as an exposure")
        mend = f"Correct one of them or, if events can recur, use --column exposure={used[2]!r}"
        sheet.refuse(events > size, "events", f"is more than the total. {mend}")
    sheet.refuse((size == 0) & (events > 0), size_role, "leaves no time for this row's events. Correct it")
    notes = [f"Row {sheet.rows[i]} is left out: {used[2]!r} is 0." for i in np.flatnonzero(size == 0)]
    sheet, events, size = sheet.where(size > 0), events[size > 0], size[size > 0]
    size = size / require_positive(1 if per is None else per, "--per")
    unit, names = sheet.labels("unit")
    if len(names) < 2:
        raise InputError(f"{sheet.name} has fewer than two units to compare. For one, use clinbayes proportion.")
    if len(names) > MAX_UNITS:
        raise InputError(f"{sheet.name} has {len(names):,} units, and the limit is {MAX_UNITS:,}. Split the file.")
    design, terms, scales = _design(sheet, covariates, size)
    # Rows that the model cannot tell apart enter the likelihood only through their sums.
    patterns, row = np.unique(np.c_[unit, design], axis=0, return_inverse=True)
    if len(patterns) > MAX_ROWS:
        raise InputError(f"{sheet.name} has over {MAX_ROWS:,} distinct rows. Round or group the covariates.")
    if (repeated := np.flatnonzero(np.bincount(unit) > 1)).size:
        example = names[repeated[0]]
        notes.append(f"Rows with the same label, such as {example!r}, are one unit: their counts are added up.")
    measure = f"{used[1]!r} out of {used[2]!r}" if binomial else f"{used[1]!r} per {per or 1:,.10g} of {used[2]!r}"
    sums = np.bincount(row, events), np.bincount(row, size)
    unit = patterns[:, 0].astype(int)
    return Units(names, unit, *sums, binomial, patterns[:, 1:], terms, scales, measure, (*sheet.notes, *notes))


def _size_role(sheet: Sheet, chosen: set[str]) -> str:
    found = [role for role in ("total", "exposure") if role in chosen] or list(filter(sheet.has, ("total", "exposure")))
    if len(found) == 1:
        return found[0]
    raise InputError(
        f"{sheet.name} has {'both a total and an exposure' if found else 'no column for a total or an exposure'}. "
        f"Its columns are {', '.join(map(repr, sheet.headers[:40]))}. Use --column total=NAME for patients who each "
        "have at most one event, or --column exposure=NAME for time at risk."
    )


def _design(sheet: Sheet, covariates: Sequence[str], size: Array) -> tuple[Array, tuple[str, ...], Array]:
    """Bambi codes the covariates. Users' headers never enter its formula, which it would evaluate."""
    if not covariates:
        return np.zeros((len(sheet), 0)), (), np.zeros(0)
    import pandas as pd

    frame: dict[str, Any] = {}
    scales: dict[str, Any] = {}
    for index, key in enumerate(covariates):
        header = sheet.header(key)
        values, labels = (sheet.numbers(key), ()) if sheet.is_numeric(key) else sheet.labels(key)
        if np.ptp(values) == 0:
            raise InputError(f"{sheet.name}: the covariate {header!r} is the same in every row. Leave it out.")
        if labels:  # The largest category is the reference, whatever the order of rows.
            sizes = np.bincount(values.astype(int), size)
            levels = sorted(range(len(labels)), key=lambda level: (-sizes[level], labels[level]))
            frame[f"x{index}"] = pd.Categorical(values, levels, ordered=True)
            scales |= {f"{header}: {labels[level]} against {labels[levels[0]]}": 1.0 for level in levels[1:]}
        else:  # An indicator has the same prior whether it is written in words or as 0 and 1.
            scales[header] = (
                np.ptp(values) if np.unique(values).size == 2 else np.cov(values, aweights=size, ddof=0) ** 0.5
            )
            frame[f"x{index}"] = (values - values.mean()) / scales[header]
    if len(scales) > MAX_TERMS:
        raise InputError(
            f"The covariates need {len(scales):,} coefficients; the limit is {MAX_TERMS}. Merge categories."
        )
    with warnings.catch_warnings(action="ignore"):  # of changes to come in pandas
        import bambi

        regression = bambi.Model(f"size ~ {' + '.join(frame)}", pd.DataFrame(frame | {"size": size}), auto_scale=False)
    design = regression.parameters["mu"].design.common.design_matrix[:, 1:].astype(float)
    design -= np.average(design, axis=0, weights=size)
    if np.linalg.matrix_rank(design) < len(scales):
        raise InputError(f"{sheet.name}: some covariates are determined by the others. Leave one out.")
    return design, tuple(scales), np.array(list(scales.values()))
