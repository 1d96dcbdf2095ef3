"""Whether the data contradict a prior, and how much of a posterior is prior.

On the scale where a prior is standard normal, let the posterior have mean m and variance v. If the likelihood is
roughly normal there, v is the prior's share of the information, and m / sqrt(1 - v) is the data's score under the
prior predictive distribution (Box 1980, JRSS A 143:383).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution
from clinbayes.priors import Beta, Exponential, Gamma, Half, Prior, Uniform

CONFLICT = 0.05  # a p-value under this is a conflict, shared among a report's priors
_LEVELS = (np.arange(400)[:, None] + 0.5) / 400
_LEAST_DATA_SHARE = 0.05
_FLAT_WEIGHT = 2  # the a + b of the uniform beta distribution


class Influence(NamedTuple):
    """The prior's share of the information, and the conflict p-value; None for a prior that expects anything."""

    share: float
    conflict_p: float | None


def influence(prior: Prior, posteriors: Sequence[Distribution]) -> Influence:
    """From the posteriors of a variable's elements. With several, it is the largest share and the worst conflict."""
    quantiles = np.hstack([posterior.ppf(_LEVELS) for posterior in posteriors])
    scores = _normal_scores(prior, quantiles)
    share = scores.var(axis=0)
    if isinstance(prior, Gamma) and np.all(prior.shape < 1):  # only its exponential tail holds anything back
        scores = _normal_scores(Exponential(prior.rate), quantiles)
    score = scores.mean(axis=0) / np.sqrt(np.maximum(1 - scores.var(axis=0), _LEAST_DATA_SHARE))
    p = ndtr(-score) if _peaks_at_zero(prior) else 2 * ndtr(-np.abs(score))
    worst = None if expects_anything(prior) else min(1.0, float(p.size * p.min()))
    return Influence(min(1.0, float(share.max())), worst)


def expects_anything(prior: Prior) -> bool:
    """Whether a prior on a probability is flat or U-shaped, so that 0 of 100 is rare under it but no conflict."""
    flat_beta = isinstance(prior, Beta) and np.all(prior.a + prior.b <= _FLAT_WEIGHT)
    return bool(flat_beta or (isinstance(prior, Uniform) and prior.support == (0, 1)))


def _peaks_at_zero(prior: Prior) -> bool:
    """Such a prior cannot be surprised by a small value."""
    from_zero = isinstance(prior, Uniform) and prior.lower == 0
    return isinstance(prior, Half) or from_zero or (isinstance(prior, Gamma) and bool(np.all(prior.shape <= 1)))


def _normal_scores(prior: Prior, quantiles: Array) -> Array:
    """Of values shaped (value, element). The prior may have parameters for each element."""
    by_element = quantiles.reshape(len(quantiles), -1, *np.shape(prior.ppf(0.5)))
    return ndtri(np.clip(prior.cdf(by_element), 1e-15, 1 - 1e-15)).reshape(quantiles.shape)
