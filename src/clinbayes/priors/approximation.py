"""A short mixture of conjugate distributions that is close to a known distribution. Nothing is sampled.

The mixture minimises the Kullback-Leibler divergence, as a fit by EM to endless draws would. The expectation is a sum
over the distribution's quantiles, and the search is Fisher scoring with Marquardt's damping.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution
from clinbayes.priors.base import Prior
from clinbayes.priors.conjugate import NORMAL, Family, parameters
from clinbayes.priors.mixture import Mixture

CLOSE_ENOUGH = 0.002  # in any cumulative probability
MAX_COMPONENTS = 5

_JUDGED, _EVERY = np.linspace(-4, 4, 401), 4  # the normal scores where a mixture is judged; it is fitted at fewer
_LEVELS, _SCORES = ndtr(_JUDGED), _JUDGED[::_EVERY]
_MASSES = softmax(-(_SCORES**2) / 2)
_MOST_STEPS, _SETTLED = 60, 1e-7  # the search ends when a step lowers the divergence by less than this
_LONGEST_STEP, _LEAST_DAMPING = 1.0, 1e-8
_NUDGE = 1e-5  # for a derivative
_MOVED, _WIDENED = _NUDGE * np.array([[0, 1, 0], [0, 0, 1]])[..., None, None]
_WIDENING = 2.0  # from one component to the next, at the start
_ROUNDING_ERROR = 2e-4  # that writing the parameters briefly may add


class Approximation(NamedTuple):
    """A prior, and the largest difference between its cumulative probabilities and those that it stands for."""

    prior: Prior
    error: float


def fit_mixture(distribution: Distribution, family: Family, close_enough: float = CLOSE_ENOUGH) -> Approximation:
    """The mixture with the fewest components that is ``close_enough`` or, if none is, the closest that was found.

    Its numbers are rounded, so it prints exactly, and the error is that of the rounded mixture.

    Examples
    --------
    >>> from clinbayes.priors import Beta, conjugate
    >>> print(fit_mixture(Beta(4, 16), conjugate.BETA).prior)
    beta(4, 16)
    """
    quantiles = distribution.ppf(_LEVELS)
    x = family.link(quantiles[::_EVERY])
    found = []
    for size in range(1, MAX_COMPONENTS + 1):
        weights, first, second = _closest(x, family, size)
        error = float(np.abs(weights @ family.prior(first[:, None], second[:, None]).cdf(quantiles) - _LEVELS).max())
        found.append((error, weights, first, second))
        if error < close_enough - _ROUNDING_ERROR:
            break
    error, weights, first, second = min(found, key=lambda each: each[0])
    for digits in range(3, 9):
        prior = _written(family, weights, first, second, digits)
        rounded_error = float(np.abs(prior.cdf(quantiles) - _LEVELS).max())
        has_shape_of_one = family is not NORMAL and 1 in parameters(prior)[1:]  # which would hold no information
        if rounded_error < max(close_enough, error + _ROUNDING_ERROR) and not has_shape_of_one:
            break
    return Approximation(prior, rounded_error)


def _closest(x: Array, family: Family, size: int) -> tuple[Array, Array, Array]:
    """The weights and parameters of the best mixture of this size, from components of one centre and several widths.

    The search is over each component's log weight, mode and log spread, in units of the distribution's own spread.
    """
    lower, centre, upper = np.interp([-1, 0, 1], _SCORES, x)
    unit = (upper - lower) / 2

    def shaped(modes: Array, log_spreads: Array) -> tuple[Array, Array]:
        return family.shaped(centre + unit * modes, unit * np.exp(log_spreads))

    def evaluate(point: Array) -> tuple[float, Array]:
        """The expected log density, and the log density's gradient at each quantile."""
        log_weights, modes, log_spreads = point.reshape(3, size, 1)
        nudged = shaped(modes + _MOVED, log_spreads + _WIDENED)
        own, moved, widened = family.log_density(x, *nudged)
        log_weights = log_weights - np.logaddexp.reduce(log_weights)
        total = np.logaddexp.reduce(log_weights + own)
        shares = np.exp(log_weights + own - total)
        slopes = [shares - np.exp(log_weights), shares * (moved - own) / _NUDGE, shares * (widened - own) / _NUDGE]
        return float(total @ _MASSES), np.concatenate(slopes)

    rank = np.arange(size)
    point = np.concatenate([-0.3 * rank**2, np.zeros(size), np.log(_WIDENING) * (rank - (size - 1) / 3)])
    with np.errstate(all="ignore"):
        height, slopes = evaluate(point)
        damping = 1e-2
        for _ in range(_MOST_STEPS):
            information = (slopes * _MASSES) @ slopes.T
            step = np.linalg.solve(information + damping * np.diag(information.diagonal() + 1e-4), slopes @ _MASSES)
            step *= min(1, _LONGEST_STEP / np.abs(step).max())
            new_height, new_slopes = evaluate(point + step)
            gain = new_height - height
            if gain > 0 and np.isfinite(new_slopes).all():
                point, height, slopes, damping = point + step, new_height, new_slopes, max(damping / 5, _LEAST_DAMPING)
            else:
                damping *= 8
            if abs(gain) < _SETTLED:
                break
    log_weights, modes, log_spreads = point.reshape(3, size)
    return softmax(log_weights), *shaped(modes, log_spreads)


def _written(family: Family, weights: Array, first: Array, second: Array, digits: int) -> Prior:
    """The mixture with parameters to so many figures, heaviest component first."""
    weights = weights.round(3 if digits < 5 else 4)
    weights[weights.argmax()] += 1 - weights.sum()
    order = [place for place in np.argsort(-weights, kind="stable") if weights[place]]
    scales = second if family is NORMAL else first  # a mean is known to the same decimal place as its SD
    parts = [
        family.prior(rounded(first[place], digits, scales[place]), rounded(second[place], digits)) for place in order
    ]
    return Mixture(tuple(weights[order].round(4).tolist()), tuple(parts)) if len(parts) > 1 else parts[0]


def rounded(value: float, digits: int, scale: float | None = None) -> float:
    """To so many significant figures of a positive ``scale``, which by default is the value itself."""
    return round(float(value), digits - 1 - int(np.floor(np.log10(scale or value)))) + 0.0
