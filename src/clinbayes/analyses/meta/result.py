"""A fitted meta-analysis, and the ways in which its numbers are shown."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from clinbayes.analyses.meta.fast import MetaQuestion
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Mapped, Probability, Summary
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import IntervalKind, Settings
from clinbayes.core.text import number, p_value, with_decimals, with_interval
from clinbayes.engines.normal_linear import Pooled
from clinbayes.reports.report import Row, Section
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.quantities import POINTS, Quantity, Side

LIMITS = ("median", "lower", "upper")


def p_statement(p: float) -> str:
    """What follows the letter p: ``= 0.014`` or ``< 0.001``."""
    return p_value(p).replace("<", "< ") if p_value(p).startswith("<") else f"= {p_value(p)}"


def factor_text(log_bf: float) -> str:
    """A Bayes factor from its log. Far beyond "decisive", its size would say more of the priors than of the data."""
    if abs(log_bf) > np.log(1000):
        return ">1,000" if log_bf > 0 else "<0.001"
    return number(float(np.exp(log_bf)))


@dataclass(frozen=True)
class Part:
    """What an option adds to the report and its ``answer``. ``groups`` are each subgroup's places and pooled row."""

    section: Section
    quantities: Sequence[Quantity] = ()
    values: Mapping[str, Any] = field(default_factory=dict)
    checks: Sequence[Check] = ()
    groups: Sequence[tuple[Array, Row]] = ()
    answer: str = ""


class Shown(Mapped):
    """A distribution whose interval is found on the analysis scale. Its mean would mostly reflect the far tail."""

    def summary(self, level: float = 0.95, interval: IntervalKind = "eti") -> Summary:
        found = self.base.summary(level, interval)
        median, lower, upper = self.forward(np.array([found.median, found.lower, found.upper])).tolist()
        return Summary(median, lower, upper, None, None, found.kind, self)


@dataclass(frozen=True, eq=False)
class Result:
    """``thresholds`` are on the scale that is shown, and begin with no effect if the studies have two arms.

    The ``question`` is that of the standard model, so it says nothing of a ``fit`` of the user's own.
    ``favoured_below`` is the arm that a lower value favours, if that is known.
    """

    question: MetaQuestion
    fit: Fit
    thresholds: Sequence[float]
    favoured_below: str = ""

    @property
    def studies(self) -> Studies:
        return self.question.studies

    @property
    def settings(self) -> Settings:
        return self.fit.settings

    @property
    def posterior(self) -> Posterior:
        return self.fit.posterior

    @property
    def shares(self) -> Array | None:
        """Each study's share of the information, which is defined for the standard model."""
        return self.posterior.shares if isinstance(self.posterior, Pooled) else None

    @cached_property
    def names(self) -> list[str]:
        """Those of mu, tau and the prediction that the model has."""
        return [name for name in ("mu", "tau", "prediction") if not self.fit.own or name in self.posterior.variables]

    @property
    def transformed(self) -> bool:
        return self.multiplicative or self.studies.measure == "cor"

    @property
    def multiplicative(self) -> bool:
        """Whether a difference of the analysis scale is shown as a factor."""
        return self.studies.ratio or self.studies.one_arm

    @property
    def desirable(self) -> bool:
        """Whether more of the outcome is known to be better."""
        return self.favoured_below == "control"

    def called(self, noun: str) -> str:
        """The risk of a desirable event is a chance."""
        return "chance" if noun == "risk" and self.desirable else noun

    @property
    def kind(self) -> str:
        """The kind of interval."""
        scale = " on the log scale" if self.studies.logged else f" of the {self.studies.scale}"
        return self.settings.label + scale * (self.transformed and self.settings.interval == "hdi")

    @property
    def z(self) -> float:
        """The half-width of a normal interval, in standard errors."""
        return float(ndtri(0.5 + self.settings.level / 2))

    @property
    def favours(self) -> tuple[str, str] | None:
        """The names of the arms that values below and above no effect favour."""
        treatment, control = self.settings.treatment, self.settings.control
        return {"treatment": (treatment, control), "control": (control, treatment)}.get(self.favoured_below)

    @property
    def per_time(self) -> str:
        units = self.settings.units
        if time := re.fullmatch(r"(?:(?:person|patient)[- ])?(hour|day|week|month|year)s?", units):
            return f"per person-{time[1]}"
        return f"per unit of person-time ({units})" if units else "per unit of person-time"

    @property
    def unit(self) -> str:
        """That of the measure as it is shown, unless it is a ratio or a percentage."""
        if self.studies.measure == "rate":
            return self.per_time
        return POINTS if self.studies.in_points else self.settings.units if self.studies.measure in ("md", "") else ""

    @property
    def unit_heading(self) -> str:
        return f", {self.unit}" if self.unit else ""

    @property
    def heading(self) -> str:
        """The measure with its unit, for a column or an axis."""
        return self.studies.name.capitalize() + self.unit_heading

    @property
    def tau(self) -> Quantity:
        """It has the measure's unit wherever the model is of the measure itself."""
        modelled = self.question.modelled.studies
        if self.fit.own:
            return Quantity("tau", "Tau")
        unit = self.unit if modelled.scale == self.studies.name else ""
        return Quantity("tau", f"Between-study SD of the {modelled.scale} (tau)", percent=modelled.in_points, unit=unit)

    @property
    def short_name(self) -> str:
        spelt_out = self.studies.one_arm or self.studies.measure == "cor"
        return self.studies.name.capitalize() if spelt_out else self.studies.measure.upper() or "Effect"

    @cached_property
    def shown(self) -> dict[str, Quantity]:
        """``mu`` and any ``prediction`` as a reader sees them, which is as a ratio and not as its logarithm."""
        below = not self.thresholds or self.posterior["mu"].cdf(self.studies.analysed(self.thresholds[0])) >= 0.5
        return {name: self._shown(name, "<" if below else ">") for name in self.names if name != "tau"}

    def _shown(self, name: str, side: Side) -> Quantity:
        studies = self.studies

        def on_scale(distribution: Any) -> Any:
            mapped = self.transformed and distribution is not None
            return Shown(distribution, studies.shown, studies.analysed) if mapped else distribution

        key = f"{'new ' * (name == 'prediction')}{studies.measure}" if self.transformed else name
        return Quantity(
            key,
            f"Pooled {studies.name}" if name == "mu" else f"True {studies.name} in a new study",
            self.thresholds,
            side,
            of=lambda posterior: on_scale(posterior[name]),
            percent=studies.percent,
            unit=self.unit,
            favours=self.favours,
            ratio=studies.logged,
            before=lambda priors: on_scale(self.question.under(priors).before(name)),
        )

    def probabilities(self, name: str, suffix: str = "") -> dict[str, Probability]:
        """Either side of each threshold, by its shown value; and for a ratio also either side of 0."""
        found, key = {}, self.shown[name].name
        for threshold in self.thresholds:
            value = float(self.studies.analysed(threshold))
            for sign, side in (("<", "below"), (">", "above")):
                found[f"{key}{suffix} {sign} {threshold:.10g}"] = self.posterior.probability(name, **{side: value})
                if self.studies.ratio and not value:
                    found[f"{name}{suffix} {sign} 0"] = found[f"{key}{suffix} {sign} 1"]
        return found

    def limits(self, distribution: Distribution, prefix: str = "") -> dict[str, float]:
        """The median and interval, for a table's row."""
        values = float(distribution.ppf(0.5)), *distribution.interval(self.settings.level, self.settings.interval)
        return {prefix + key: value for key, value in zip(LIMITS, values, strict=True)}

    def pooled(self, posterior: Posterior) -> dict[str, Any]:
        """A refit's row: mu, the probability on each side of no effect, and tau."""
        null = (
            {}
            if self.studies.one_arm
            else {f"{side}_null": posterior["mu"].probability(**{side: 0}) for side in ("below", "above")}
        )
        return {**self.limits(posterior["mu"]), **null, **self.limits(posterior["tau"], "tau_")}

    def pooled_columns(self) -> dict[str, Any]:
        """The columns for such rows."""
        side = "below" if self.shown["mu"].side == "<" else "above"
        null = {} if self.studies.one_arm else {f"P({self.short_name} {side} {self.studies.ratio:d})": f"{side}_null"}
        return {self.heading: self.cell(), **null, "Tau": lambda row: self.tau_text(row["tau_median"])}

    @cached_property
    def decimals(self) -> int:
        """Those of every effect in the report: two figures of the pooled interval's width, or of a usual study's."""
        studies, pooled = self.studies, Quantity("mu").summary(self.fit)
        own = np.ptp(studies.shown(studies.estimate + self.z * np.outer([-1, 1], studies.se)), axis=0)
        width = min(np.median(own), np.ptp(studies.shown(np.array([pooled.lower, pooled.upper]))))
        fewest = 2 if studies.ratio or studies.measure in ("smd", "cor") else int(studies.percent)
        width *= 3 if studies.ratio else 1  # Journals give a ratio two decimals unless it is very precise.
        return int(np.clip(1 - np.floor(np.log10(max(self._scale * width, 1e-30))), fewest, 30))

    @property
    def _scale(self) -> int:
        return 100 if self.studies.percent else 1

    def number(self, shown: float) -> str:
        """One value of the measure itself. A ratio or a risk that would round to 0 keeps a figure."""
        return with_decimals(self._scale * shown, self.decimals, may_vanish=not self.multiplicative)

    def tau_text(self, tau: float) -> str:
        """Tau has the effect's decimals if it is on the effect's scale."""
        return f"{tau:,.2f}" if self.transformed or self.studies.standardised else self.number(tau)

    def text(self, centre: float, lower: float, upper: float, kind: str = "", sign: bool = True) -> str:
        """A value of the analysis scale and its interval, as they are shown. A proportion may have its ``sign``."""
        values, unit = np.array([centre, lower, upper]), "%" * (sign and self.studies.measure == "proportion")
        middle, low, high = np.where(np.isneginf(values), 0, self.studies.shown(values)).tolist()
        return self.shown_text(middle, low, high, unit, kind)

    def shown_text(self, centre: float, lower: float, upper: float, unit: str = "", kind: str = "") -> str:
        """A value of the measure itself and its interval."""
        scale = self._scale
        return with_interval(scale * centre, scale * lower, scale * upper, unit, kind, decimals=self.decimals)

    def in_words(self, found: Summary, kind: str = "") -> str:
        """The same with its unit, for a sentence."""
        text = self.text(found.median, found.lower, found.upper, kind)
        return text.replace(" (", f" {self.unit} (", 1) if self.unit else text

    def cell(self, prefix: str = "") -> Callable[[Row], str]:
        return lambda row: self.text(*(row[prefix + key] for key in LIMITS))

    def change(self, prefix: str = "") -> Callable[[Row], str]:
        """A column that writes a difference of the analysis scale, as a factor if that scale is a logarithm."""
        scale = 100 if self.studies.in_points else 1
        shown = np.exp if self.multiplicative else lambda values: scale * values
        return lambda row: with_interval(*shown(np.clip([row[prefix + key] for key in LIMITS], *self._range)).tolist())

    @property
    def _range(self) -> tuple[float, float]:
        return (-700, 700) if self.multiplicative else (-np.inf, np.inf)
