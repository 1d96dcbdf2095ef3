"""Patients with an ordered outcome, collapsed to their distinct kinds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings
from clinbayes.tables.cells import quote, quote_all
from clinbayes.tables.counts import MAX_TOTAL
from clinbayes.tables.numerals import match_key
from clinbayes.tables.patients.record import Randomised, arm_names

MAX_LEVELS, MAX_ARMS, MAX_ROWS = 101, 20, 50_000

type Counts = Mapping[Any, Any]  # Each arm's counts: a sequence, or a mapping or Series by level.


class Rows(NamedTuple):
    """What the model observes: for each row a patient's level or, if ``grouped``, a count at each level."""

    arm: Array
    x: Array
    outcome: Array
    centre: Array

    @property
    def grouped(self) -> bool:
        return self.outcome.ndim == 2


@dataclass(frozen=True)
class Patients:
    """Each row stands for ``count`` patients. The control is arm 0, and the worst level is level 0.

    ``x`` holds centred covariates, and ``terms`` maps each one's reported effects to weights on its columns.
    ``centre`` has each row's place among the ``centres``, or 0 if there are none. If patients are known one by one,
    ``trial`` has them all, with those whose outcome is missing.
    """

    arms: Sequence[str]
    levels: Sequence[str]
    arm: Array
    level: Array
    count: Array
    x: Array
    terms: Mapping[str, Array]
    centre: Array
    centres: Sequence[str] = ()
    trial: Randomised | None = None
    notes: Sequence[str] = ()
    reading: str = ""
    concerns: Sequence[str] = ()

    @classmethod
    def of(cls, arms: Sequence[str], levels: Sequence[str], counts: Array) -> Self:
        """From counts shaped (arm, level)."""
        arm, level = np.indices(counts.shape).reshape(2, -1)
        return cls(arms, levels, arm, level, counts.ravel().astype(int), np.empty((arm.size, 0)), {}, 0 * arm)

    @classmethod
    def grouped(
        cls,
        arms: Sequence[str],
        levels: Sequence[str],
        arm: Array,
        level: Array,
        count: Array,
        x: Array,
        terms: Mapping[str, Array],
        centre: Array | int = 0,
    ) -> Self:
        """From rows, of which those that are alike are joined."""
        kinds, places = np.unique(np.c_[arm, level, centre + 0 * arm, x], axis=0, return_inverse=True)
        if len(kinds) > MAX_ROWS:
            raise InputError(f"There are over {MAX_ROWS:,} distinct rows. Round the covariates, or use fewer.")
        arm, level, centre = kinds[:, :3].T.astype(int)
        return cls(
            arms, levels, arm, level, np.bincount(places.ravel(), count).astype(int), kinds[:, 3:], terms, centre
        )

    @classmethod
    def in_trial(cls, trial: Randomised, levels: Sequence[str]) -> Self:
        """A trial's patients who have an outcome."""
        seen, coded = trial.analysed, trial.covariates
        centre, centres = (trial.centre.codes[seen], trial.centre.levels) if trial.centre else (0, ())
        rows = trial.arm.codes[seen], trial.outcome[seen], np.ones(seen.sum()), coded.x[seen]
        patients = cls.grouped(trial.arm.levels, levels, *rows, coded.effects, centre)
        return replace(patients, centres=centres, trial=trial, reading=trial.reading, concerns=trial.concerns)

    def named(self, settings: Settings) -> Self:
        """With the user's names for the arms and the outcome, in place of the file's."""
        trial = self.trial and self.trial.named(replace(settings, outcome_name=settings.outcome))
        return replace(self, arms=arm_names(self.arms, settings), trial=trial)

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
        """Patients with the same arm, centre and covariates are grouped, unless a list of them takes fewer numbers."""
        kinds, kind = np.unique(np.c_[self.arm, self.centre, self.x], axis=0, return_inverse=True)
        if (self.terms or self.centres) and len(kinds) * len(self.levels) > self.count.sum():
            return Rows(*(np.repeat(each, self.count, axis=0) for each in (self.arm, self.x, self.level, self.centre)))
        counts = np.zeros((len(kinds), len(self.levels)), int)
        np.add.at(counts, (kind.ravel(), self.level), self.count)
        return Rows(kinds[:, 0].astype(int), kinds[:, 2:], counts, kinds[:, 1].astype(int))

    def occupied(self) -> Self:
        """Without the levels that nobody has, whose prior would only dilute the data."""
        kept = occupied_levels(self.table.sum(axis=0))
        if kept.all():
            return self
        rows, names = kept[self.level], np.array(self.levels, object)
        note = f"The model leaves out these levels, which nobody has: {quote_all(names[~kept])}."
        level = np.cumsum(kept)[self.level[rows]] - 1
        parts: Any = {name: getattr(self, name)[rows] for name in ("arm", "count", "x", "centre")}
        return replace(self, level=level, levels=list(names[kept]), notes=[*self.notes, note], **parts)


def occupied_levels(counts: Array) -> Array:
    """Whether anybody has each level. A threshold needs two levels, so the neighbours of an only level count too."""
    kept = counts > 0
    return np.abs(np.arange(kept.size) - kept.argmax()) <= 1 if kept.sum() == 1 else kept


def from_counts(data: Counts, levels: Sequence[str], control: Any) -> Patients:
    """Validate each arm's counts."""
    arms, order = control_first([str(name) for name in data], control)
    counts = np.array([_counts(name, row, levels) for name, row in data.items()])
    return with_everyone(Patients.of(arms, levels, counts[order.argsort()]))


def _key(label: Any) -> str | float:
    return match_key(str(label))


def level_names(levels: str | Sequence[Any]) -> list[str]:
    """The levels that the user gave, with a run such as ``6..0`` written out."""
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


def control_first(arms: Sequence[str], control: Any) -> tuple[list[str], Array]:
    """The arms in their new order, and the new place of each."""
    keys = [_key(arm) for arm in arms]
    if not 2 <= len(arms) <= MAX_ARMS or len(set(keys)) < len(keys):
        raise InputError(f"There must be 2 to {MAX_ARMS} arms, each with its own name; found {quote_all(arms)}.")
    if _key(control) not in keys:
        raise InputError(f"The control {quote(control)} is not an arm. The arms are {quote_all(arms)}.")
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
        labels = quote_all(str(label) for label, _ in row.items())
        raise InputError(f"Arm {quote(arm)} has counts for {labels}. Each must be one of {quote_all(names)}, once.")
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


def with_everyone(patients: Patients) -> Patients:
    """Refuse an arm that has no patients, or too many."""
    for arm, total in zip(patients.arms, patients.table.sum(axis=1), strict=True):
        if not 1 <= total <= MAX_TOTAL:
            raise InputError(f"Arm {quote(arm)} must have 1 to {MAX_TOTAL:,} patients. Correct it, or remove it.")
    return patients
