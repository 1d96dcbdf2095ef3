"""Cases over person-time in two arms, overall and in subgroups."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import Sheet, Source, read_table
from clinbayes.tables.counts import MAX_TOTAL
from clinbayes.tables.kinds import repeats

type ArmLike = str | tuple[float, float]

ROLES = {
    "subgroup": ["group", "level", "stratum", "category"],
    "factor": ["variable", "characteristic"],
    "vaccine_cases": ["cases_vaccine", "events_vaccine", "vaccine_events", "events_treatment"],
    "vaccine_time": ["time_vaccine", "vaccine_person_time", "vaccine_person_years", "vaccine_time_1000py"],
    "control_cases": ["cases_control", "events_control", "control_events", "placebo_cases", "cases_placebo"],
    "control_time": [
        *("time_control", "control_person_time", "control_person_years", "placebo_time", "time_placebo"),
        *("placebo_person_time", "placebo_person_years", "placebo_time_1000py"),
    ],
}
MAX_SUBGROUPS = 200
MAX_TIME_RATIO = 100
_CASES, _TIMES = ("vaccine_cases", "control_cases"), ("vaccine_time", "control_time")


class Arm(NamedTuple):
    """Cases, and the person-time in which they arose."""

    cases: int
    time: float


@dataclass(frozen=True, eq=False)
class Strata:
    """A row for each stratum; ``cases`` and ``times`` have a column for vaccine, then one for control."""

    cases: Array
    times: Array

    @classmethod
    def of(cls, vaccine: Arm, control: Arm) -> Self:
        """Two arms as one stratum."""
        return cls(np.array([[vaccine.cases, control.cases]]), np.array([[vaccine.time, control.time]], float))

    @property
    def time_ratios(self) -> Array:
        """Person-time on vaccine over that on control, in each stratum."""
        return self.times[:, 0] / self.times[:, 1]

    @property
    def time_ratio(self) -> float:
        """The same ratio over all strata."""
        return float(self.times[:, 0].sum() / self.times[:, 1].sum())

    @property
    def arms(self) -> list[Arm]:
        """Both arms, summed over the strata."""
        return [Arm(int(self.cases[:, arm].sum()), float(self.times[:, arm].sum())) for arm in (0, 1)]

    def take(self, rows: Any) -> "Strata":
        """Some of the strata."""
        return Strata(self.cases[rows], self.times[rows])


@dataclass(frozen=True, eq=False)
class Subgroups:
    """Every subgroup's counts, with its name and the place of its factor in ``factors``."""

    names: Sequence[str]
    factors: Sequence[str]
    factor: Array
    strata: Strata
    notes: Sequence[str] = ()
    concerns: Sequence[str] = ()
    reading: str = ""

    @property
    def labels(self) -> list[str]:
        """Names that differ even if two factors both have a subgroup such as "Yes"."""
        if len(self.factors) == 1:
            return list(self.names)
        return [f"{self.factors[factor]}: {name}" for factor, name in zip(self.factor, self.names, strict=True)]

    def by_factor(self) -> dict[str, Strata]:
        """Each factor's subgroups."""
        return {name: self.strata.take(self.factor == index) for index, name in enumerate(self.factors)}


def as_arm(value: ArmLike, what: str) -> Arm:
    """Read ``"8/2.214"`` or ``(8, 2.214)``."""
    if isinstance(value, str) and re.search(r",|\..*/", value):
        raise InputError(
            f"{what} {value!r}: cases are a whole number, and person-time takes a decimal point; neither takes a "
            "thousands separator."
        )
    try:
        cases, time = map(float, value.split("/") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        raise InputError(f"{what} {value!r}: write cases/person-time, as in 8/2.214.") from None
    if not (cases.is_integer() and 0 <= cases <= MAX_TOTAL):
        raise InputError(f"{what} {value!r}: cases are a whole number from 0 to {MAX_TOTAL:,}.")
    if not 0 < time < np.inf:
        raise InputError(f"{what} {value!r}: person-time must be a finite number above 0.")
    return Arm(int(cases), time)


def read_arms(vaccine: ArmLike, control: ArmLike) -> Strata:
    """Validate both arms."""
    strata = Strata.of(as_arm(vaccine, "Vaccine"), as_arm(control, "Control"))
    if not 1 / MAX_TIME_RATIO <= strata.time_ratio <= MAX_TIME_RATIO:
        raise InputError(
            f"One arm has over {MAX_TIME_RATIO} times the other's person-time. Give both in the same unit."
        )
    return strata


def read_subgroups(source: Source, **file_options: Any) -> Subgroups:
    """Read and validate the table."""
    table = read_table(source, ROLES, **file_options)
    table = table.without_totals("subgroup").complete("subgroup", *_CASES, *_TIMES, nil=_CASES)
    table = table.without_sums("subgroup", *_CASES)
    if not 2 <= len(table) <= MAX_SUBGROUPS:
        raise InputError(f"{table.name} must have 2 to {MAX_SUBGROUPS} subgroups, not {len(table):,}.")
    factor, factors = table.labels("factor") if table.has("factor") else (np.zeros(len(table), int), ("all",))
    codes, names = table.labels("subgroup")
    repeated = repeats(zip(factor, codes, strict=True))
    advice = "Choose rows with --where, or name the column that tells them apart with --column factor=NAME"
    table.refuse(repeated, "subgroup", f"appears twice. {advice}")
    if table.has("factor"):
        alone = np.bincount(factor)[factor] < 2
        table.refuse(alone, "factor", "has one subgroup. Check its spelling, or remove the row")
    reading = table.account(f"{len(table)} subgroups", *(role for role in ROLES if table.has(role)))
    names_by_row = [names[code] for code in codes]
    return Subgroups(names_by_row, factors, factor, _strata(table), table.notes, table.concerns, reading)


def _strata(table: Sheet) -> Strata:
    cases = np.column_stack([table.counts(role) for role in _CASES])
    table.refuse(cases.sum(axis=1) > MAX_TOTAL, "vaccine_cases", f"makes over {MAX_TOTAL:,} cases")
    times = np.column_stack([table.numbers(role) for role in _TIMES])
    for role, time in zip(_TIMES, times.T, strict=True):
        table.refuse(time <= 0, role, "is not above 0. Give the person-time, or remove the row")
    problem = f"is {MAX_TIME_RATIO} times more or less than the control's person-time. Give both in the same unit"
    table.refuse(times.max(axis=1) > MAX_TIME_RATIO * times.min(axis=1), "vaccine_time", problem)
    return Strata(cases.astype(int), times)
