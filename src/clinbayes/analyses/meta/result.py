"""A fitted question, and the ways in which its numbers are shown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from clinbayes.analyses.meta.question import Question
from clinbayes.analyses.meta.standardised import as_odds_ratios
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Probability, Summary
from clinbayes.core.settings import Settings
from clinbayes.core.text import with_interval
from clinbayes.engines.normal_linear import Pooled
from clinbayes.reports.report import Row, Section

LIMITS = ("median", "lower", "upper")


@dataclass(frozen=True)
class Part:
    """What an option adds to the report. ``groups`` are the places and pooled row of each subgroup."""

    section: Section
    estimates: Mapping[str, Summary] = field(default_factory=dict)
    probabilities: Mapping[str, Probability] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)
    checks: Sequence[Check] = ()
    groups: Sequence[tuple[Array, Row]] = ()


@dataclass(frozen=True, eq=False)
class Result:
    """``thresholds`` map shown values to the analysis scale; ``unit`` is what the default priors are built on."""

    question: Question
    settings: Settings
    fit: Pooled
    thresholds: Mapping[float, float]
    unit: float

    @property
    def studies(self) -> Studies:
        return self.question.studies

    @cached_property
    def modelled(self) -> "Result":
        """The result on the scale of the model, its priors and tau. That differs only for binomial risk differences."""
        if self.fit.modelled is None:
            return self
        question = replace(self.question, studies=as_odds_ratios(self.studies))
        return replace(self, question=question, fit=self.fit.modelled, thresholds={1.0: 0.0})

    @property
    def kind(self) -> str:
        """The kind of interval."""
        return self.settings.label + " on the log scale" * (self.studies.ratio and self.settings.interval == "hdi")

    @property
    def z(self) -> float:
        """The half-width of a normal interval, in standard errors."""
        return float(ndtri(0.5 + self.settings.level / 2))

    @property
    def below_null(self) -> str:
        return f"P({self.studies.measure.upper() or 'effect'} < {self.studies.ratio:d})"

    def summary(self, law: Distribution) -> Summary:
        return law.summary(self.settings.level, self.settings.interval)

    def limits(self, law: Distribution, prefix: str = "") -> dict[str, float]:
        """The median and interval, for a table's row."""
        values = float(law.ppf(0.5)), *law.interval(self.settings.level, self.settings.interval)
        return {prefix + key: value for key, value in zip(LIMITS, values, strict=True)}

    def pooled(self, fit: Pooled) -> dict[str, Any]:
        """A refit's row: mu, the probability that it is below 0, and tau."""
        tau = self.limits(fit["tau"], "tau_") if "tau" in fit.marginals else {f"tau_{key}": 0.0 for key in LIMITS}
        return {**self.limits(fit["mu"]), "below_null": fit["mu"].probability(below=0), **tau}

    def pooled_columns(self) -> dict[str, Any]:
        """The columns for such rows."""
        return {self.studies.name.capitalize(): self.cell(), self.below_null: "below_null", "Tau": "tau_median"}

    def text(self, centre: float, lower: float, upper: float, kind: str = "") -> str:
        """An effect and its interval, a ratio as a ratio."""
        centre, lower, upper = self.studies.shown(np.array([centre, lower, upper])).tolist()
        return with_interval(centre, lower, upper, kind=kind)

    def cell(self, prefix: str = "") -> Callable[[Row], str]:
        return lambda row: self.text(*(row[prefix + key] for key in LIMITS))
