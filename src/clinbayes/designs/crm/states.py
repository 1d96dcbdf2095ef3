"""What a design sees and what it decides, for many trials at once. Doses count from 1, and 0 is no dose."""

from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Protocol, Self

import numpy as np

from clinbayes.core.arrays import Array, Numeric

type Pending = tuple[tuple[int, float], ...]


class Clause(IntEnum):
    """The clause of the protocol that decided."""

    START = auto()
    MODEL = auto()
    OVERDOSE_CONTROL = auto()
    NO_SKIPPING = auto()
    FOLLOW_UP = auto()
    COHERENCE = auto()
    SAMPLE_SIZE = auto()
    ENOUGH_AT_DOSE = auto()
    PRECISION = auto()
    NO_SAFE_DOSE = auto()
    TOO_TOXIC = auto()
    INEFFECTIVE = auto()
    CLOSED_DOSE = auto()

    @classmethod
    def key(cls, code: Numeric) -> str:
        """A rule's name in results, such as ``"no_skipping"``."""
        return cls(int(code)).name.lower()


@dataclass(frozen=True, eq=False)
class States:
    """Trials in progress.

    Attributes
    ----------
    patients, events
        Counts shaped (trial, dose).
    dose, rate
        The last cohort's dose, and its share of events.
    pending
        The dose and the share of the window completed, for each counted patient who is still being followed.
    """

    patients: Array
    events: Array
    dose: Array
    rate: Array
    pending: Pending = ()

    @classmethod
    def empty(cls, levels: int) -> Self:
        """One trial, before its first patient."""
        return cls(np.zeros((1, levels), np.int16), np.zeros((1, levels), np.int16), np.zeros(1, int), np.zeros(1))

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.patients[rows], self.events[rows], self.dose[rows], self.rate[rows], self.pending)

    def after(self, rows: Array, dose: Array, size: int, events: Array) -> Self:
        """The trials in ``rows``, each after a cohort of ``size`` at its ``dose`` has had its ``events``."""
        patients, seen = self.patients.take(rows, axis=0), self.events.take(rows, axis=0)
        treated = np.arange(len(rows)), dose - 1
        patients[treated] += size
        seen[treated] += events
        return type(self)(patients, seen, dose, events / size)

    @property
    def followed(self) -> Array:
        """Patients whose outcome is known, by dose."""
        if not self.pending:
            return self.patients
        waiting = np.bincount([dose - 1 for dose, _ in self.pending], minlength=self.patients.shape[1])
        return self.patients - waiting.astype(np.int16)

    @property
    def observed(self) -> Array:
        """Patients by dose, with each one in follow-up counted by the share of the window done."""
        observed = self.followed.astype(float)
        for dose, share in self.pending:
            observed[:, dose - 1] += share
        return observed


@dataclass(frozen=True, eq=False)
class DoseEstimates:
    """By trial and dose: the estimate and, for each threshold, the probability of lying above it."""

    estimate: Array
    above: dict[float, Array]

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(self.estimate[rows], {limit: above[rows] for limit, above in self.above.items()})


@dataclass(frozen=True, eq=False)
class Decisions:
    """By trial: the dose to give next (0: stop), the dose selected at a stop (0: none), and the `Clause`.

    A CRM also gives, before a stop, the dose that it would select if the trial ended now.
    """

    next_dose: Array
    selected: Array
    rule: Array


class Plan(Protocol):
    """A design of any kind."""

    @property
    def levels(self) -> int: ...
    @property
    def cohort(self) -> int: ...
    @property
    def patients(self) -> int | None: ...
    def decide(self, states: States) -> Decisions: ...


def at_dose(table: Array, dose: Array) -> Array:
    """Each trial's entry for its own dose. The entry for dose 0 has no meaning."""
    return table[np.arange(len(table)), dose - 1]


def leading(allowed: Array) -> Array:
    """The highest dose up to which every dose is allowed."""
    return np.logical_and.accumulate(allowed, axis=1).sum(axis=1)


def distinct(*columns: Array) -> tuple[Array, Array]:
    """For columns, or tables, of whole numbers side by side: one row of each kind, and each row's kind."""
    table = np.column_stack(columns)
    # Each row's key reads its cells as the digits of one number. Keys that would overflow are first renumbered.
    key, span, first = np.zeros(len(table), np.int64), 1, 0
    place_values: list[int] = []
    for column, largest in enumerate(table.max(axis=0, initial=0).tolist()):
        if span * (largest + 1) >= 2**63:
            key = np.unique(key + table[:, first:column] @ place_values, return_inverse=True)[1]
            span, first, place_values = len(table), column, []
        place_values.append(span)
        span *= largest + 1
    kinds, kind = np.unique(key + table[:, first:] @ place_values, return_inverse=True)
    rows = np.empty(len(kinds), int)
    rows[kind] = np.arange(len(kind))
    return rows, kind
