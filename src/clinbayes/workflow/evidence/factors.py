"""Bayes factors, on the log scale so that none overflows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit, softmax

from clinbayes.core.distributions import Distribution, Empirical, Estimate
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction
from clinbayes.core.text import number
from clinbayes.priors import as_prior

type Hypothesis = float | tuple[float, float]  # a point, or an interval whose ends may be infinite


@dataclass(frozen=True)
class BayesFactor(Estimate):
    """``value`` is the natural log of the Bayes factor for the alternative against the null."""

    def odds(self, prior_odds: float = 1) -> float:
        """The alternative's posterior odds."""
        with np.errstate(over="ignore"):
            return float(prior_odds * np.exp(self.value))

    def probability(self, prior: float = 0.5) -> float:
        """The alternative's posterior probability, from its prior one."""
        return float(expit(self.value + logit(require_fraction(prior, "The prior probability"))))

    def __str__(self) -> str:
        side = "for" if self.value >= 0 else "against"
        return f"{bayes_factor_text(self.value)} ({jeffreys_scale(self.value)} evidence {side})"


def jeffreys_scale(log_bf: float) -> str:
    """Jeffreys' word for the strength of evidence, in whichever direction it points. The steps are 10^0.5."""
    words = ("slight", "substantial", "strong", "very strong", "decisive")
    return words[int(min(2 * abs(log_bf) / math.log(10), 4))]


def bayes_factor_text(log_bf: float) -> str:
    """Write a Bayes factor from its log, however large: ``0.297``, ``4.53e+37``."""
    if abs(log_bf) < 700:
        return number(math.exp(log_bf))
    if math.isinf(log_bf):
        return ">1e+300" if log_bf > 0 else "<1e-300"
    return f"1e{round(log_bf / math.log(10)):+d}"


def bayes_factor(
    prior: Distribution | str, posterior: Distribution | str, null: Hypothesis, alternative: Hypothesis | None = None
) -> BayesFactor:
    """The Bayes factor between two hypotheses on one parameter, from its prior and posterior.

    Each hypothesis is a point or an interval, within which the prior is renormalised. The default alternative
    is everything else. A point needs an exact posterior, because a density smoothed from draws can be wrong
    by many powers of ten; use `model_bayes_factor` for a sampled model.

    Examples
    --------
    >>> from clinbayes.priors import Beta
    >>> print(bayes_factor(Beta(1, 1), Beta(10, 12), null=0.5))
    0.297 (substantial evidence against)
    """
    prior, posterior = (as_prior(each) if isinstance(each, str) else each for each in (prior, posterior))
    null = _hypothesis(null)
    if alternative is not None:
        first = _support(prior, posterior, [_hypothesis(alternative)])
    elif isinstance(null, tuple):
        outside = [(-np.inf, null[0]), (null[1], np.inf)]
        first = _support(prior, posterior, [side for side in outside if side[0] < side[1]])
    else:
        first = Estimate(0)
    second = _support(prior, posterior, [null])
    return BayesFactor(first.value - second.value, math.hypot(first.error, second.error))


def _hypothesis(given: Any) -> Hypothesis:
    if np.shape(given) == (2,) and given[0] < given[1]:
        return float(given[0]), float(given[1])
    if np.ndim(given):
        raise InputError(f"A hypothesis is one number, or an interval's lower and upper ends, not {given!r}.")
    return float(given)


def _support(prior: Distribution, posterior: Distribution, parts: list[Hypothesis]) -> Estimate:
    """The log of the factor by which the data multiplied the probability, or the density, of a hypothesis."""
    if not isinstance(parts[0], tuple):
        if isinstance(posterior, Empirical):
            raise ValueError("A point hypothesis needs an exact posterior, not points. Use model_bayes_factor.")
        if not np.isfinite(prior.logpdf(parts[0])):
            raise InputError(f"The prior has no finite density at {parts[0]:g}, so it cannot test that value.")
        return Estimate(float(posterior.logpdf(parts[0]) - prior.logpdf(parts[0])))
    before, after = (
        [each.probability(above=part[0], below=part[1]) for part in parts if isinstance(part, tuple)]
        for each in (prior, posterior)
    )
    mass, error = sum(p.value for p in after), sum(p.error for p in after)
    if not sum(p.value for p in before) > 0:
        raise InputError("The prior gives one of the hypotheses no probability.")
    if not isinstance(posterior, Empirical):
        error = 0
    elif error > mass / 2:
        raise ValueError("Too few points fall in one of the hypotheses to weigh it. Use model_bayes_factor.")
    return Estimate(math.log(mass / sum(p.value for p in before)) if mass else -math.inf, error and error / mass)


def model_probabilities(
    log_evidence: Mapping[str, float | Estimate], prior: Mapping[str, float] | None = None
) -> dict[str, float]:
    """Each model's posterior probability. By default they are equally probable beforehand."""
    weights = np.array([1.0 if prior is None else prior[name] for name in log_evidence])
    if not (np.all(weights >= 0) and weights.sum() > 0):
        raise InputError("Prior model probabilities must be 0 or more, and not all 0.")
    with np.errstate(divide="ignore"):
        joint = np.log(weights) + [float(value) for value in log_evidence.values()]
    return dict(zip(log_evidence, map(float, softmax(joint)), strict=True))
