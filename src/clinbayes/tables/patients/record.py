"""The patients of a randomised trial, as every analysis of a patient-level file takes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.settings import Settings
from clinbayes.tables.covariates import DesignMatrix
from clinbayes.tables.numerals import is_number

type OutcomeKind = Literal["binary", "continuous", "count", "survival", "repeated", "ordinal"]


def arm_names(labels: Sequence[str], settings: Settings) -> tuple[str, ...]:
    """The arms as a sentence names them: by the user's names or else the file's, in which a bare 2 is ``arm 2``."""
    return settings.arms([f"arm {label}" if is_number(label) else label for label in labels])


@dataclass(frozen=True, eq=False)
class Factor:
    """A column of categories. ``codes`` has each patient's place among the ``levels``, or -1 if it is unknown."""

    name: str
    levels: tuple[str, ...]
    codes: Array

    @property
    def indicators(self) -> Array:
        """Ones and zeros, shaped (patient, level)."""
        return (self.codes[:, None] == np.arange(len(self.levels))).astype(float)


@dataclass(frozen=True, eq=False)
class Randomised:
    """One entry for each patient who has an arm, whether or not their outcome is known.

    Attributes
    ----------
    arm
        The control is the first level.
    endpoint, event
        The outcome's name; and for a binary or survival outcome, the value that was taken as the event.
    event_name
        What a sentence calls that event, unless the user has named the outcome.
    outcome
        NaN where it is missing. An event is 1, and an ordinal level counts from 0 for the worst. Repeated measures
        are shaped (patient, visit).
    time, time_name
        Each patient's follow-up or exposure, which is 0 if their outcome is missing; and its name.
    visits, visit_name
        The visits after baseline, in order and as the file writes them; and their column's name.
    baseline, baseline_name
        The outcome's value before treatment, with the mean in place of a missing one; and its name.
    covariates, adjusted_for
        Their centred columns, with no gap; and their names. The baseline is not among them.
    centre, stratum
        No patient's is unknown: those without one share a level.
    characteristics
        By name, the columns of the baseline table as they were given: numbers with NaN where missing, or categories.
    left_out
        By reason, how many patients of the file are not among these.
    reading, notes, concerns
        What was read in a sentence, what was done to the rows, and what should change how the answer is read.
    """

    kind: OutcomeKind
    arm: Factor
    endpoint: str
    outcome: Array
    covariates: DesignMatrix
    event: str = ""
    time: Array | None = None
    time_name: str = ""
    visits: tuple[str, ...] = ()
    baseline: Array | None = None
    centre: Factor | None = None
    stratum: Factor | None = None
    subgroups: tuple[Factor, ...] = ()
    characteristics: Mapping[str, Array | Factor] = field(default_factory=dict)
    left_out: Mapping[str, int] = field(default_factory=dict)
    reading: str = ""
    notes: Sequence[str] = ()
    concerns: Sequence[str] = ()
    visit_name: str = ""
    baseline_name: str = ""
    adjusted_for: tuple[str, ...] = ()
    units: str = ""
    arm_labels: tuple[str, ...] = ()
    event_name: str = ""

    def __len__(self) -> int:
        return len(self.outcome)

    def named(self, settings: Settings) -> "Randomised":
        """With the user's names for the arms, the outcome and its ``units``, in place of the file's."""
        arm = replace(self.arm, levels=arm_names(self.arm.levels, settings))
        named = replace(self, endpoint=settings.outcome_name, event_name="") if settings.outcome_name else self
        return replace(named, arm=arm, arm_labels=self.arm_keys, units=settings.units)

    @property
    def outcome_name(self) -> str:
        """The endpoint as a sentence names it, such as ``death`` for a column called ``died``."""
        return self.event_name or self.endpoint

    @property
    def arm_keys(self) -> tuple[str, ...]:
        """The file's labels for the arms, which the keys of the results keep whatever the arms are called."""
        return self.arm_labels or self.arm.levels

    @property
    def visit_labels(self) -> tuple[str, ...]:
        """The visits as a sentence names them: a bare 6 in the column ``week`` is ``week 6``."""
        return tuple(f"{self.visit_name} {visit}" if is_number(visit) else visit for visit in self.visits)

    @property
    def analysed(self) -> Array:
        """Whether each patient has an outcome, at any visit."""
        return ~np.isnan(self.outcome).reshape(len(self), -1).all(axis=1)
