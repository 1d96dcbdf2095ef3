"""Patients with an ordered outcome, read from counts or rows and collapsed to their distinct kinds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import Sheet, Source, read_table
from clinbayes.tables.cells import listing, quote
from clinbayes.tables.counts import MAX_TOTAL
from clinbayes.tables.numerals import MISSING

ROLES = {
    "arm": ["treatment", "group", "trt", "treat", "allocation", "intervention"],
    "level": ["outcome", "score", "category", "response", "grade"],
    "count": ["counts", "n", "freq", "frequency", "patients"],
}
MAX_LEVELS, MAX_ARMS, MAX_TERMS, MAX_ROWS = 101, 20, 60, 50_000

type Counts = Mapping[Any, Sequence[float]]


@dataclass(frozen=True)
class Patients:
    """Each row stands for ``count`` patients. The control is arm 0, and the worst level is level 0.

    ``x`` holds centred covariates, and ``terms`` maps each one's reported effects to weights on its columns.
    """

    arms: Sequence[str]
    levels: Sequence[str]
    arm: Array
    level: Array
    count: Array
    x: Array
    terms: Mapping[str, Array]
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, arms: Sequence[str], levels: Sequence[str], counts: Array, notes: Sequence[str] = ()) -> Self:
        """From counts shaped (arm, level)."""
        arm, level = np.indices(counts.shape).reshape(2, -1)
        return cls(arms, levels, arm, level, counts.ravel().astype(int), np.empty((arm.size, 0)), {}, notes)

    @property
    def table(self) -> Array:
        """Counts shaped (arm, level)."""
        table = np.zeros((len(self.arms), len(self.levels)), int)
        np.add.at(table, (self.arm, self.level), self.count)
        return table

    def occupied(self) -> Self:
        """Without the levels that nobody has, whose prior would only dilute the data. Two levels are needed."""
        kept = self.table.any(axis=0)
        if kept.all() or kept.sum() < 2:
            return self
        rows, names = kept[self.level], np.array(self.levels, object)
        note = f"The model leaves out the levels that nobody has: {listing(names[~kept])}."
        level = np.cumsum(kept)[self.level[rows]] - 1
        parts: Any = {"arm": self.arm[rows], "level": level, "count": self.count[rows], "x": self.x[rows]}
        return replace(self, levels=list(names[kept]), notes=[*self.notes, note], **parts)


def read(
    data: Source | Counts,
    levels: str | Sequence[Any],
    control: Any,
    covariates: Sequence[str],
    columns: Mapping[str, str] | None,
    sheet: str | None,
) -> Patients:
    """Validate counts by arm, or a table with a row for each patient, each arm, or each arm and level."""
    names = _levels(levels)
    if isinstance(data, Mapping):
        if covariates:
            raise InputError("Covariates need a table with a row for each patient.")
        arms, order = _control_first([str(name) for name in data], control)
        counts = np.array([_counts(name, row, len(names)) for name, row in data.items()])
        return _checked(Patients.of(arms, names, counts[order.argsort()]))
    table = read_table(data, ROLES, columns, sheet, also=covariates)
    table = table.without_totals("arm").complete("arm", *covariates)
    covariates = list(dict.fromkeys(map(table.header, covariates)))
    headers = {_key(header): header for header in table.headers}
    wide = [headers.get(_key(name), name) for name in names]
    if not table.has("level") and all(map(table.has, wide)):
        rows, level = np.indices((len(table), len(names))).reshape(2, -1)
        count = _wide(table, wide, covariates).ravel()
    else:
        table, level, count = _long(table, names, covariates)
        rows = np.arange(len(table))
    codes, found = table.labels("arm")
    arms, order = _control_first(found, control)
    if not count.any():
        raise InputError(f"{table.name} holds no patients: every count is 0.")
    x, terms = _design(table, covariates, np.bincount(rows, count))
    kinds, places = np.unique(np.c_[order[codes][rows], level, x[rows]], axis=0, return_inverse=True)
    if len(kinds) > MAX_ROWS:
        raise InputError(f"{table.name} has over {MAX_ROWS:,} distinct rows. Round the covariates, or use fewer.")
    arm, level = kinds[:, :2].T.astype(int)
    patients = _checked(
        Patients(
            arms, names, arm, level, np.bincount(places.ravel(), count).astype(int), kinds[:, 2:], terms, table.notes
        )
    )
    return patients if terms else Patients.of(arms, names, patients.table, table.notes)


def _key(label: Any) -> str | float:
    """What a label is matched by: 2 is 2.0, and case and spacing do not count."""
    text = "".join(str(label).replace("−", "-").casefold().split())
    try:
        return float(text) if np.isfinite(float(text)) else text
    except ValueError:
        return text


def _levels(levels: str | Sequence[Any]) -> list[str]:
    names: list[str] = []
    for part in levels.split(",") if isinstance(levels, str) else map(str, levels):
        first, dots, last = (_key(piece) for piece in part.partition(".."))
        if dots and isinstance(first, float) and isinstance(last, float) and not (first % 1 or last % 1):
            step = 1 if last > first else -1
            names += map(str, range(int(first), int(last) + step, step)[: MAX_LEVELS + 1])
        else:
            names.append(part.strip())
    if not 2 <= len(names) <= MAX_LEVELS or not all(names) or len(set(map(_key, names))) < len(names):
        raise InputError(
            f"Give 2 to {MAX_LEVELS} different levels from worst to best, as in dead,ventilated,recovered or 6..0."
        )
    return names


def _control_first(arms: Sequence[str], control: Any) -> tuple[list[str], Array]:
    """The arms in their new order, and the new place of each."""
    keys = [_key(arm) for arm in arms]
    if not 2 <= len(arms) <= MAX_ARMS or len(set(keys)) < len(keys):
        raise InputError(f"There must be 2 to {MAX_ARMS} arms, each with its own name; found {listing(arms)}.")
    if _key(control) not in keys:
        raise InputError(f"The control {quote(control)} is not an arm. The arms are {listing(arms)}.")
    order = np.argsort([key != _key(control) for key in keys], kind="stable")
    return [arms[i] for i in order], order.argsort()


def _counts(arm: Any, row: Sequence[float], levels: int) -> Array:
    try:
        counts = np.array(row, float)
    except (TypeError, ValueError):
        counts = np.empty(0)
    if counts.shape != (levels,) or not np.all((counts >= 0) & (counts <= MAX_TOTAL) & (counts == np.round(counts))):
        raise InputError(f"Arm {quote(arm)} needs {levels} whole numbers of patients, one for each level; not {row!r}.")
    return counts


def _checked(patients: Patients) -> Patients:
    for arm, total in zip(patients.arms, patients.table.sum(axis=1), strict=True):
        if not 1 <= total <= MAX_TOTAL:
            raise InputError(f"Arm {quote(arm)} must have 1 to {MAX_TOTAL:,} patients. Correct it, or remove it.")
    return patients


def _spare(table: Sheet, used: Sequence[str]) -> list[str]:
    """The columns of numbers that the analysis does not use."""
    taken = {table.header(key) for key in used}
    others = [name for name in table.headers if name not in taken and table.headers.count(name) == 1]
    return [name for name in others if all(isinstance(_key(cell), float) for cell in table.text(name))]


def _wide(table: Sheet, names: Sequence[str], covariates: Sequence[str]) -> Array:
    """Counts shaped (row, level), from a column for each level."""
    counts = np.array([table.counts(name) for name in names]).T
    for name, column in zip(names, counts.T, strict=True):
        table.refuse(np.isnan(column), name, "is not a count. Write 0 for no patients")
    for name in _spare(table, ["arm", *names, *covariates]):
        problem = "is neither the row's total nor under one of the levels. Add the level, or remove the column"
        table.refuse(table.numbers(name) != counts.sum(axis=1), name, problem)
    return counts


def _long(table: Sheet, names: Sequence[str], covariates: Sequence[str]) -> tuple[Sheet, Array, Array]:
    """The usable rows, and the level and number of patients of each."""
    codes = {_key(name): code for code, name in enumerate(names)}
    counted = ["count"] if table.has("count") else []
    # Among numbers, the reader would take a level called None for a missing value.
    clash = any(key in MISSING for key in codes) and any(isinstance(key, float) for key in codes)
    table = table.complete(*([] if clash else ["level"]), *counted)
    if _key("total") not in codes:
        table = table.without_totals("level")
    cells = table.text("level")
    known = {cell: codes.get(_key(cell), -1) for cell in set(cells)}
    level = np.array([known[cell] for cell in cells], int)
    problem = f"is not among the levels ({listing(names)}). Add it to them, or empty the cell if it is missing"
    table.refuse(level < 0, "level", problem)
    if counted:
        table.refuse(table.counts("count") > MAX_TOTAL, "count", f"is over {MAX_TOTAL:,}")
        return table, level, table.counts("count")
    # A table of counts under an unknown heading would otherwise be read as one patient a row.
    once = len(set(zip(table.text("arm"), level, strict=True))) == len(table)
    if once and (spare := _spare(table, ["arm", "level", *covariates])):
        raise InputError(
            f"{table.name} has one row for each arm and level. If {quote(spare[0])} counts patients, say so with "
            "--column count=NAME; if each row is one patient, remove that column."
        )
    return table, level, np.ones(len(table))


def _design(table: Sheet, covariates: Sequence[str], count: Array) -> tuple[Array, dict[str, Array]]:
    """Columns whose prior does not depend on units, on names, or on which category comes first."""
    from scipy.linalg import helmert

    x = np.empty((len(table), 0))
    terms: dict[str, Array] = {}
    for name in covariates:
        header, mend = table.header(name), "Leave it out of the covariates."
        if header in [table.header(role) for role in ROLES if table.has(role)]:
            raise InputError(f"{table.name}: {quote(header)} is the arm, level or count. {mend}")
        if table.is_numeric(name) and np.unique(values := table.numbers(name)).size > 2:
            sd = np.sqrt(np.cov(values, aweights=count, ddof=0)) or np.inf
            block, effects = values[:, None] / sd, {f"{header}, per unit": np.array([1 / sd])}
        else:
            codes, labels = table.labels(name)
            if table.is_numeric(name):
                values, codes = np.unique(table.numbers(name), return_inverse=True)
                labels = tuple(f"{value:g}" for value in values)
            if not 2 <= len(labels) <= MAX_TERMS:
                raise InputError(
                    f"{table.name}: {quote(header)} has {len(labels):,} values, not 2 to {MAX_TERMS}. {mend}"
                )
            basis = helmert(len(labels)).T / np.sqrt(2)  # any two categories are one unit apart
            block = basis[codes]
            effects = {f"{header}: {label} v {labels[0]}": basis[i] - basis[0] for i, label in enumerate(labels) if i}
        terms |= {label: np.r_[np.zeros(x.shape[1]), weights] for label, weights in effects.items()}
        x = np.c_[x, block - np.average(block, axis=0, weights=count)]
        if x.shape[1] > MAX_TERMS:
            raise InputError(f"The covariates need over {MAX_TERMS} coefficients. Use fewer, or merge categories.")
    return x, {label: np.pad(weights, (0, x.shape[1] - weights.size)) for label, weights in terms.items()}
