"""The record of repeated measures, and sums over each subject's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.settings import Settings

TIME_UNIT = re.compile(r"(?<![a-z])(minute|hour|day|week|month|year|visit)s?(?![a-z])", re.I)
_NO_NAME = {"value", "y", "outcome", "response", "measurement", "result", "aval"}  # headers that any file might have


@dataclass(frozen=True, eq=False)
class Visits:
    """One entry for each measurement, in order of subject and time.

    Each ``subject`` is a place in ``names``. If there are ``groups``, each subject's ``group`` and the ``control`` are
    places in those.
    """

    names: tuple[str, ...]
    subject: Array
    time: Array
    value: Array
    group: Array
    time_label: str = "time"
    value_label: str = "value"
    notes: tuple[str, ...] = ()
    reading: str = ""
    concerns: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    group_label: str = "group"
    control: int = 0
    study_centre: float | None = None  # for some of a study's subjects
    group_names: tuple[str, ...] = ()  # the user's, if they gave any

    def named(self, settings: Settings) -> Self:
        """With the user's names for the outcome and the groups, in place of the file's."""
        outcome = (
            settings.outcome if settings.outcome_name or self.value_label.lower() in _NO_NAME else self.value_label
        )
        if not self.groups:
            return replace(self, value_label=outcome)
        order = [self.control, *self.compared]
        names = dict(zip(order, settings.arms([self.titles[place] for place in order]), strict=True))
        return replace(self, value_label=outcome, group_names=tuple(names[place] for place in sorted(names)))

    @property
    def per_time(self) -> str:
        """Such as ``per week``, if the header says what time is measured in."""
        units = TIME_UNIT.findall(self.time_label)
        return f"per {units[0].lower()}" if len(units) == 1 else f"per unit of {self.time_label}"

    @cached_property
    def centre(self) -> float:
        """The mean time, at which levels and slopes are defined."""
        return float(self.time.mean()) if self.study_centre is None else self.study_centre

    def only(self, chosen: Array) -> Self:
        """The subjects for whom a mask is true, with the same centre."""
        kept = chosen[self.subject]
        return replace(
            self,
            names=tuple(compress(self.names, chosen)),
            subject=(np.cumsum(chosen) - 1)[self.subject[kept]],
            time=self.time[kept],
            value=self.value[kept],
            group=self.group[chosen],
            study_centre=self.centre,
        )

    @cached_property
    def each_group(self) -> list[Self]:
        """Each group's visits. Without groups, all subjects are one."""
        return [self.only(self.group == place) for place in range(len(self.groups))] or [self]

    @property
    def titles(self) -> Sequence[str]:
        """The groups as a reader sees them. Bare codes follow their column's name, as in ``Diet 2``."""
        if self.group_names or all(len(name) > 1 and any(map(str.isalpha, name)) for name in self.groups):
            return self.group_names or self.groups
        return [f"{self.group_label} {name}" for name in self.groups]

    @property
    def compared(self) -> list[int]:
        """The places of the groups other than the control."""
        return [place for place in range(len(self.groups)) if place != self.control]

    @property
    def coords(self) -> dict[str, Sequence[str]]:
        """The labels along the model's dimensions."""
        of_groups = {"group": self.groups, "compared": [self.groups[place] for place in self.compared]}
        return {"subject": self.names, **(of_groups if self.groups else {})}

    @cached_property
    def counts(self) -> Array:
        """Each subject's number of measurements."""
        return np.bincount(self.subject)

    def powers(self, time: Numeric) -> Array:
        """1, t and t squared about the centre, on a new first axis."""
        return np.array([(time - self.centre) ** power for power in range(3)])

    def by_subject(self, values: Array) -> Array:
        """Add up each subject's entries along the last axis."""
        return np.add.reduceat(values, np.cumsum(self.counts) - self.counts, axis=-1)

    @cached_property
    def offsets(self) -> Array:
        """Each time less its subject's mean time; exactly 0 for a subject seen at only one time."""
        since_first = self.time - self.time[np.cumsum(self.counts) - self.counts][self.subject]
        return since_first - (self.by_subject(since_first) / self.counts)[self.subject]

    def project(self, values: Array) -> tuple[Array, Array, Array]:
        """Coordinates on each subject's own orthonormal constant and line, and what those leave unexplained."""
        constant = self.counts[self.subject] ** -0.5
        length = np.sqrt(self.by_subject(self.offsets**2))
        line = self.offsets / np.where(length > 0, length, 1)[self.subject]
        first = self.by_subject(values * constant)
        rest = values - first[..., self.subject] * constant
        second = self.by_subject(rest * line)
        return first, second, rest - second[..., self.subject] * line

    @cached_property
    def spare(self) -> int:
        """The degrees of freedom left after giving every subject a line of their own."""
        return len(self.time) - len(self.names) - int(np.count_nonzero(self.by_subject(self.offsets**2)))

    @property
    def confounded(self) -> bool:
        """Whether too few subjects have a third measurement to tell noise from their differences."""
        return 20 * self.spare < len(self.names)
