"""Patients with an ordered outcome, read from counts or rows and collapsed to their distinct kinds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, Unpack

import numpy as np

from clinbayes.analyses.ordinal import rows as layouts
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import FileOptions, Sheet, Source, read_table, terms
from clinbayes.tables.cells import listing, quote, where_option
from clinbayes.tables.counts import MAX_TOTAL
from clinbayes.tables.covariates import Coding, design, with_concerns
from clinbayes.tables.kinds import require_no_misspelling
from clinbayes.tables.numerals import match_key

ROLES = {
    "arm": ["treatment", "group", "trt", "treat", "allocation", "intervention"],
    "level": ["outcome", "score", "category", "response", "grade"],
    "count": ["counts", "n", "freq", "frequency", "patients"],
}
MAX_LEVELS, MAX_ARMS, MAX_TERMS, MAX_ROWS = 101, 20, 60, 50_000

CODING = Coding("{name}, per unit", "{name}: {level} v {reference}", two_values="levels", limit=MAX_TERMS)

type Counts = Mapping[Any, Any]  # Each arm's counts: a sequence, or a mapping or Series by level.


class Rows(NamedTuple):
    """What the model observes: for each row a patient's level or, if ``grouped``, a count at each level."""

    arm: Array
    x: Array
    outcome: Array

    @property
    def grouped(self) -> bool:
        return self.outcome.ndim == 2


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
    reading: str = ""
    concerns: Sequence[str] = ()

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

    @property
    def shares(self) -> Array:
        """Each arm's share of the patients."""
        return self.table.sum(axis=1) / self.count.sum()

    @cached_property
    def rows(self) -> Rows:
        """Patients with the same arm and covariates are grouped, unless that takes more numbers than a list of them."""
        kinds, kind = np.unique(np.c_[self.arm, self.x], axis=0, return_inverse=True)
        if self.terms and len(kinds) * len(self.levels) > self.count.sum():
            return Rows(*(np.repeat(each, self.count, axis=0) for each in (self.arm, self.x, self.level)))
        counts = np.zeros((len(kinds), len(self.levels)), int)
        np.add.at(counts, (kind.ravel(), self.level), self.count)
        return Rows(kinds[:, 0].astype(int), kinds[:, 1:], counts)

    def occupied(self) -> Self:
        """Without the levels that nobody has, whose prior would only dilute the data."""
        kept = self.table.any(axis=0)
        if kept.sum() == 1:  # a threshold needs two levels, so the neighbours stay
            kept = np.abs(np.arange(kept.size) - kept.argmax()) <= 1
        if kept.all():
            return self
        rows, names = kept[self.level], np.array(self.levels, object)
        note = f"The model leaves out these levels, which nobody has: {listing(names[~kept])}."
        level = np.cumsum(kept)[self.level[rows]] - 1
        parts: Any = {"arm": self.arm[rows], "level": level, "count": self.count[rows], "x": self.x[rows]}
        return replace(self, levels=list(names[kept]), notes=[*self.notes, note], **parts)


def read(
    data: Source | Counts,
    levels: str | Sequence[Any],
    control: Any,
    covariates: Sequence[str] = (),
    **options: Unpack[FileOptions],
) -> Patients:
    """Validate counts by arm, or a table with a row for each patient, each arm, or each arm and level."""
    names = _levels(levels)
    if not isinstance(data, Mapping):
        return _from_table(data, names, control, covariates, options)
    if covariates:
        raise InputError("Covariates need a table with a row for each patient.")
    if given := [name for name, value in options.items() if value]:
        raise InputError(f"The option {given[0]!r} is for a file, and does not apply to counts. Leave it out.")
    arms, order = _control_first([str(name) for name in data], control)
    counts = np.array([_counts(name, row, names) for name, row in data.items()])
    return _checked(Patients.of(arms, names, counts[order.argsort()]))


def _from_table(
    source: Source, names: list[str], control: Any, covariates: Sequence[str], options: FileOptions
) -> Patients:
    given = options.get("columns") or {}
    roles = {role: name for role, name in given.items() if (role, name) != ("count", layouts.NO_COUNT)}
    options = options | {"columns": roles}
    table = read_table(source, ROLES, also=terms.plain(covariates), **options)
    parsed = terms.parse(table, covariates)
    adjusted = terms.columns(parsed)
    table, keys, rows, level, count = _cells(table, names, adjusted, may_count=len(roles) == len(given))
    if not count.any():
        raise InputError(f"{table.name} holds no patients: every count is 0.")
    codes, found = table.labels("arm")
    arms, order = _control_first(found, control)
    require_no_misspelling(table, "arm")
    coded = design(table, parsed, np.bincount(rows, count), CODING)
    kinds, places = np.unique(np.c_[order[codes][rows], level, coded.x[rows]], axis=0, return_inverse=True)
    if len(kinds) > MAX_ROWS:
        raise InputError(f"{table.name} has over {MAX_ROWS:,} distinct rows. Round the covariates, or use fewer.")
    arm, level = kinds[:, :2].T.astype(int)
    sizes = np.bincount(places.ravel(), count).astype(int)
    patients = _checked(Patients(arms, names, arm, level, sizes, kinds[:, 2:], coded.effects))
    if coded.confounds(codes):
        raise InputError(
            f"{table.name}: the arm is determined by {listing(adjusted)}, so their effects cannot be told apart. "
            "Leave out the covariate that is the arm under another name."
        )
    _refuse_total_arm(table, patients)
    table = with_concerns(table, parsed)
    reading = table.account(f"{sizes.sum():,} patients in {len(arms)} arms", "arm", *keys, *adjusted)
    patients = patients if parsed else Patients.of(arms, names, patients.table)
    return replace(patients, notes=table.notes, reading=reading, concerns=table.concerns)


def _cells(
    table: Sheet, names: Sequence[str], adjusted: Sequence[str], may_count: bool
) -> tuple[Sheet, list[str], Array, Array, Array]:
    """The usable rows, the outcome's columns, and the row, level and size of each group of patients."""
    roles = [role for role in ROLES if table.has(role) and (role != "count" or may_count)]
    if twice := [name for name in adjusted if name not in table.unused(*roles)]:
        raise InputError(f"{table.name}: {quote(twice[0])} is the arm, level or count. Leave it out of the covariates.")
    table = table.without_totals("arm").filled_down("arm")
    headers = {_key(header): header for header in table.headers}
    wide = [headers.get(_key(name), name) for name in names]
    if not table.is_chosen("level") and all(map(table.has, wide)):
        keys: list[str] = [table.column(name) for name in wide]
        table, counts = layouts.wide(table, keys, adjusted)
        rows, level = np.indices(counts.shape).reshape(2, -1)
        return table, keys, rows, level, counts.ravel()
    table, level, count = layouts.long(table, names, adjusted, may_count)
    if count is None:
        return table, ["level"], np.arange(len(table)), level, np.ones(len(table))
    return table, ["level", "count"], np.arange(len(table)), level, count


def _refuse_total_arm(table: Sheet, patients: Patients) -> None:
    counts, header = patients.table, table.header("arm")
    for arm, row in zip(patients.arms, counts, strict=True):
        if len(counts) > 2 and np.array_equal(2 * row, counts.sum(axis=0)) and not table.is_confirmed("arm"):
            raise InputError(
                f"{table.name}: {quote(arm)} is the sum of the other arms at every level. If it is a total, give "
                f"{where_option(header, arm, '!=')}; if not, give {where_option(header)}."
            )


def _key(label: Any) -> str | float:
    return match_key(str(label))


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


def _by_label(arm: Any, row: Any, names: Sequence[str]) -> Any:
    """Labelled counts in the order of the levels. A level that is absent has no patients."""
    if not hasattr(row, "items"):
        return row
    keys, counts = list(map(_key, names)), {_key(label): count for label, count in row.items()}
    if type(getattr(row, "index", None)).__name__ == "RangeIndex" and row.name != "count" and row.index.start == 0:
        if set(counts) == set(keys) and list(counts) != keys:
            raise InputError(
                f"The index of arm {quote(arm)} may be its levels or its positions. Give a dict or a list."
            )
        return row
    if len(counts) < len(row) or not set(counts) <= set(keys):
        labels = listing(str(label) for label, _ in row.items())
        raise InputError(f"Arm {quote(arm)} has counts for {labels}. Each must be one of {listing(names)}, once.")
    return [counts.get(key, 0) for key in keys]


def _counts(arm: Any, row: Any, names: Sequence[str]) -> Array:
    levels, row = len(names), _by_label(arm, row, names)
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
