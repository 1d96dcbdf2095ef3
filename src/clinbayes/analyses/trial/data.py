"""The forms that a trial's summaries come in: counts, a published ratio, or means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtri

from clinbayes.analyses.trial.measures import LINKS
from clinbayes.core.arrays import Numeric
from clinbayes.core.distributions import Distribution, Empirical, Mapped
from clinbayes.core.errors import InputError
from clinbayes.core.risks import risk_ratio_logs
from clinbayes.core.settings import require_fraction, require_positive
from clinbayes.tables.counts import MAX_TOTAL, Counts, CountsLike, as_counts

_PRIOR_POINTS = 200, 50  # of the log ratio and of the baseline


@dataclass(frozen=True)
class Arms:
    """Events and patients in each arm. ``measure`` is the ratio whose logarithm has the prior."""

    treatment: Counts
    control: Counts
    measure: str

    @property
    def patients(self) -> int:
        return self.treatment.total + self.control.total

    @property
    def treatment_share(self) -> float:
        return self.treatment.total / self.patients

    def approximation(self) -> tuple[float, float]:
        """The crude log ratio and its standard error, with half an event and half a non-event added to each arm."""
        events, totals = np.array([self.treatment, self.control]).T
        risks = (events + 0.5) / (totals + 1)
        if self.measure == "rr":
            return float(np.log(risks[0] / risks[1])), float(np.sqrt(np.sum((1 - risks) / (events + 0.5))))
        variance = np.sum(1 / ((totals + 1) * risks * (1 - risks)))
        return float(logit(risks[0]) - logit(risks[1])), float(np.sqrt(variance))

    def difference_under(self, priors: Mapping[str, Any]) -> Distribution:
        """The risk difference's distribution before the data, from the prior on the log risk ratio."""
        of_ratio, of_baseline = ((np.arange(count) + 0.5) / count for count in _PRIOR_POINTS)
        log_ratios = np.clip(priors["log_ratio"].ppf(of_ratio), -40, 40)
        treated, control = np.exp(risk_ratio_logs(log_ratios, logit(of_baseline)[:, None], self.treatment_share))
        return Empirical(treated - control, np.ones_like(treated))


@dataclass(frozen=True)
class PublishedRatio:
    """A ratio with its confidence limits."""

    ratio: float
    lower: float
    upper: float
    level: float
    measure: str
    control_risk: float | None = None
    patients: int | None = None

    @property
    def lopsided(self) -> bool:
        """Whether a symmetric interval of this width would disagree with the published one about a ratio of 1."""
        excluded = np.log(self.lower) * np.log(self.upper)
        return bool(excluded and (excluded > 0) != (abs(np.log(self.ratio)) > np.log(self.upper / self.lower) / 2))

    def approximation(self) -> tuple[float, float]:
        """The log ratio and the standard error that its limits imply."""
        half = np.log(self.upper / self.lower) / 2
        if self.lopsided:
            half = abs(np.log((self.upper if self.ratio < 1 else self.lower) / self.ratio))
        return float(np.log(self.ratio)), float(half / ndtri(0.5 + self.level / 2))

    def risk_difference(self, log_ratio: Distribution) -> Distribution:
        """The distribution of the risk difference at the given control risk."""
        risk: Any = self.control_risk
        return Mapped(log_ratio, lambda x: self.treated_risk(x) - risk, lambda rd: self.log_ratio_at(rd + risk))

    def treated_risk(self, log_ratio: Numeric) -> Numeric:
        """The risk on treatment, at the given control risk. A risk ratio cannot take it past 1."""
        risk: Any = self.control_risk
        if self.measure == "or":
            return expit(logit(risk) + log_ratio)
        ratio = np.exp(np.minimum(log_ratio, 500))
        return np.minimum(risk * ratio, 1) if self.measure == "rr" else 1 - (1 - risk) ** ratio

    def log_ratio_at(self, treated_risk: Numeric) -> Numeric:
        """The inverse of `treated_risk`."""
        link = LINKS[self.measure]
        return np.where(treated_risk >= 1, np.inf, link(np.clip(treated_risk, 0, 1)) - link(self.control_risk))


@dataclass(frozen=True)
class Means:
    """The mean, SD and number of patients on treatment and on control."""

    means: tuple[float, ...]
    sds: tuple[float, ...]
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, means: Any, sds: Any, sizes: Any) -> "Means":
        """Validate the three pairs."""
        if any(np.shape(pair) != (2,) for pair in (means, sds, sizes)):
            raise InputError(
                "Give two means, two SDs and two sizes, treatment first: --means 55 75 --sds 47 64 --sizes 155 156."
            )
        if not np.isfinite(means).all():
            raise InputError("The means must be finite numbers.")
        if not all(2 <= size <= MAX_TOTAL and size % 1 == 0 for size in sizes):
            raise InputError(f"Each size is a whole number of patients, from 2 to {MAX_TOTAL:,}.")
        return cls(tuple(map(float, means)), tuple(require_positive(sd, "An SD") for sd in sds), tuple(map(int, sizes)))

    @property
    def patients(self) -> int:
        return sum(self.sizes)

    @property
    def pooled_sd(self) -> float:
        return float(np.sqrt(np.average(np.square(self.sds), weights=np.subtract(self.sizes, 1))))

    def approximation(self) -> tuple[float, float]:
        """The difference between the means, and its standard error."""
        return self.means[0] - self.means[1], float(np.sqrt(np.sum(np.square(self.sds) / self.sizes)))


type Trial = Arms | PublishedRatio | Means


def read(
    treatment: CountsLike | None,
    control: CountsLike | None,
    ratio: float | None,
    ci: Sequence[float] | None,
    ci_level: float | None,
    control_risk: float | None,
    patients: int | None,
    measure: str,
) -> Trial:
    """Validate counts or a published ratio."""
    if measure not in ("rr", "or", "hr", "rd"):
        raise InputError(
            f"The measure is 'rr', 'or' or 'rd' for counts, or 'hr' for a published ratio, not {measure!r}."
        )
    if treatment is not None and control is not None and ratio is None and ci is None:
        if control_risk is not None or patients is not None:
            raise InputError("The control risk and the number of patients go with a published ratio, not with counts.")
        if ci_level is not None:
            raise InputError("--ci-level goes with a published ratio. For the level of the results, use --level.")
        return _arms(treatment, control, measure)
    if ratio is None or ci is None or treatment is not None or control is not None:
        raise InputError(
            "Give either both arms (--treatment 44/124 --control 57/125), a published ratio with its limits "
            "(--ratio 0.76 --ci 0.55 1.04), means (--means, --sds and --sizes) or a file of patients."
        )
    if measure == "rd":
        raise InputError("With --ratio, the measure is that of the published ratio: rr, or or hr. For rd, give counts.")
    _require_limits(ratio, ci)
    if control_risk is not None:
        require_fraction(control_risk, "The control risk")
        if measure == "rr" and control_risk * ratio >= 1:
            raise InputError(f"A control risk of {control_risk:g} times a risk ratio of {ratio:g} is not a risk.")
    if patients is not None:
        require_positive(patients, "The number of patients")
    level = 0.95 if ci_level is None else require_fraction(ci_level, "The confidence level")
    return PublishedRatio(ratio, ci[0], ci[1], level, measure, control_risk, patients)


def _arms(treatment: CountsLike, control: CountsLike, measure: str) -> Arms:
    if measure == "hr":
        raise InputError("Counts do not give a hazard ratio. Use rr or or, or give the published ratio and ci.")
    return Arms(as_counts(treatment, "Treatment"), as_counts(control, "Control"), "or" if measure == "or" else "rr")


def _require_limits(ratio: float, ci: Sequence[float]) -> None:
    if len(ci) != 2:
        raise InputError("The confidence interval is two numbers, as in --ci 0.55 1.04.")
    for value in (ratio, *ci):
        require_positive(value, "A ratio or its limit (not its logarithm)")
    if not ci[0] <= ratio <= ci[1] or ci[0] == ci[1]:
        raise InputError(
            f"The ratio {ratio:g} must lie between its limits, lower first; they are {ci[0]:g}, {ci[1]:g}."
        )
    # A ratio sits midway on the log scale, give or take its rounding and an exact method's skew.
    rounding = 0.005 / ratio + 0.0025 / ci[0]
    if abs(np.log(ratio**2 / (ci[0] * ci[1]))) / 2 > 0.12 * np.log(ci[1] / ci[0]) + rounding:
        raise InputError(
            f"The limits {ci[0]:g} and {ci[1]:g} are centred on {np.sqrt(ci[0] * ci[1]):.3g}, not on {ratio:g}. "
            "Check for a typing slip; if the interval really is this lopsided, give the counts."
        )
