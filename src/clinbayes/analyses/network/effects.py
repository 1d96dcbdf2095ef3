"""A fitted network's contrasts, on the scale that a reader sees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clinbayes.analyses.network.arms import StudyArms
from clinbayes.analyses.network.fast import Solver, solved_of
from clinbayes.analyses.network.fast.coefficients import treatment_rows
from clinbayes.analyses.network.fast.solved import SolvedNetwork
from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.distributions import Distribution, Mapped, Summary
from clinbayes.core.settings import IntervalKind
from clinbayes.core.text import capital, with_interval
from clinbayes.reports.report import Row
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.quantities import Quantity

LIMITS = ("median", "lower", "upper")
_LARGEST_LOG = 700


def called(treatment: str) -> str:
    """A treatment's name for a sentence, in which a bare code would read as a number."""
    return f"treatment {treatment}" if treatment.isdecimal() else treatment


class FromLogarithm(Mapped):
    """A ratio whose limits are those of its logarithm, so that a contrast and its reverse agree."""

    def summary(self, level: float = 0.95, interval: IntervalKind = "eti") -> Summary:
        found = self.base.summary(level, interval)
        median, lower, upper = np.exp(np.minimum([found.median, found.lower, found.upper], _LARGEST_LOG)).tolist()
        return Summary(median, lower, upper, None, None, found.kind, self)


@dataclass(frozen=True, eq=False)
class FittedNetwork:
    """``better`` is 1 if a higher outcome is better, -1 if a lower one is, and 0 if the user has not said."""

    solver: Solver
    fit: Fit
    better: int

    @property
    def arms(self) -> StudyArms:
        return self.solver.arms

    @property
    def solved(self) -> SolvedNetwork:
        return solved_of(self.fit)

    @property
    def reference(self) -> str:
        return self.arms.treatments[self.arms.reference]

    @property
    def measure(self) -> str:
        """With the outcome's name, if it has one."""
        outcome = self.fit.settings.outcome_name
        return f"{self.arms.name} {'for' if self.arms.ratio else 'in'} {outcome}" if outcome else self.arms.name

    @property
    def units(self) -> str:
        """Those of an effect."""
        units = "" if self.arms.ratio or self.arms.measure == "smd" else self.fit.settings.units
        return "percentage points" if units == "%" else units

    @cached_property
    def decimals(self) -> int:
        """Those of every effect: two for a ratio, and otherwise what a typical interval's width calls for."""
        if self.arms.ratio or self.arms.measure == "smd":
            return 2
        found = [self.summary(self.contrast(place, self.arms.reference)) for place in self.arms.others]
        return max(0, 1 - int(np.floor(np.log10(np.median([each.upper - each.lower for each in found]) / 2.5))))

    @property
    def certainty(self) -> float:
        """The probability at which a difference is clear: where an equal-tailed interval leaves out no effect."""
        return (1 + self.fit.settings.level) / 2

    def clear_sign(self, effect: Distribution) -> int:
        """1 if an effect is clearly above 0, -1 if it is clearly below, and otherwise 0."""
        return int(effect.sf(0.0) > self.certainty) - int(effect.cdf(0.0) > self.certainty)

    @property
    def risk(self) -> str:
        """What the probability of the event is called."""
        return "chance" if self.better > 0 else "risk"

    @property
    def label(self) -> str:
        """The measure with its units, for a heading or an axis."""
        return capital(self.arms.name) + (f", {self.units}" if self.units else "")

    @property
    def heading(self) -> str:
        """Of a column of effects."""
        return f"{self.label} ({self.fit.settings.label})"

    def favours(self, treatment: str, comparator: str) -> tuple[str, str] | None:
        """What effects below no effect favour, and what those above it do."""
        return {-1: (treatment, comparator), 1: (comparator, treatment)}.get(self.better)

    @cached_property
    def rows(self) -> Array:
        """By treatment, the weights on the coefficients that give its effect against the first."""
        return treatment_rows(self.arms)

    @cached_property
    def order(self) -> list[int]:
        """The treatments, the best first or, with no direction, the highest first."""
        medians = [self.summary(self.contrast(place, self.arms.reference)).median for place in self.arms.others]
        levels = np.insert(medians, self.arms.reference, 0) * (self.better or 1)
        return np.argsort(-levels, kind="stable").tolist()

    @property
    def others(self) -> list[str]:
        """The names of all but the reference, in that order."""
        return [self.arms.treatments[place] for place in self.order if place != self.arms.reference]

    def contrast(self, treatment: int, comparator: int) -> Distribution:
        """On the analysis scale."""
        if comparator == self.arms.reference:
            return self.fit.posterior[f"d[{self.arms.treatments[treatment]}]"]
        return self.solved.along(self.rows[treatment] - self.rows[comparator])

    def summary(self, distribution: Distribution) -> Summary:
        return distribution.summary(self.fit.settings.level, self.fit.settings.interval)

    def shown(self, value: Numeric) -> Numeric:
        """A value of the analysis scale as it is reported."""
        return np.exp(np.clip(value, -_LARGEST_LOG, _LARGEST_LOG)) if self.arms.ratio else value

    def numbers(self, distribution: Distribution, prefix: str = "") -> dict[str, Any]:
        """For a row: the summary on the analysis scale and, for a ratio, its limits as ratios too."""
        row: dict[str, Any] = self.summary(distribution).row(prefix)
        return row | {f"{prefix}ratio_{key}": self.shown(row[prefix + key]) for key in LIMITS if self.arms.ratio}

    def written(self, limits: Sequence[float], kind: str = "") -> str:
        """A median and its limits, from the analysis scale."""
        median, lower, upper = self.shown(np.array(limits)).tolist()
        return with_interval(median, lower, upper, kind=kind, decimals=self.decimals)

    def cell(self, prefix: str = "") -> Callable[[Row], str]:
        """A column that writes those numbers."""
        return lambda row: self.written([row[prefix + key] for key in LIMITS])

    def quantity(self, treatment: str, judged: bool = False) -> Quantity:
        """A treatment's effect against the reference as it is shown; if ``judged``, with no effect as a threshold."""
        name, ratio = f"d[{treatment}]", self.arms.ratio

        def seen(distribution: Distribution) -> Distribution:
            return FromLogarithm.exp(distribution) if ratio else distribution

        return Quantity(
            f"ratio[{treatment}]" if ratio else name,
            f"{called(treatment)} against {called(self.reference)}",
            [float(ratio)] * judged,
            of=lambda posterior: seen(posterior[name]),
            ratio=ratio,
            phrase=f"the {self.arms.name} of {called(treatment)} against {called(self.reference)}",
            unit=self.units,
            before=lambda priors: seen(priors["d"]),
        )
