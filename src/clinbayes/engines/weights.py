"""The steps that every importance sampler shares: what its weights are worth, when to stop, and its checks."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check

type Sample = tuple[Array, ...]  # arrays with a row for each point; the last holds the log weights

MAX_PARETO_K = 0.7  # from Vehtari et al. (2024), JMLR 25:72
_SHORTEST_TAIL, _PRIOR_K, _PRIOR_COUNT = 5, 0.5, 10  # as there: k is shrunk as if by ten more weights


def evenness(log_weights: Array) -> float:
    """Kish's effective sample size, as a share of the points."""
    return float(1 / (softmax(log_weights) ** 2).sum() / log_weights.size)


def effective(log_weights: Array) -> float:
    """How many independent draws these weighted ones are worth."""
    return evenness(log_weights) * log_weights.size


def pareto_k(log_weights: Array) -> float:
    """The shape of the upper tail of importance weights. The larger it is, the more the rare draws matter.

    This is ArviZ's estimate, without the cost of importing it: a generalised Pareto distribution is fitted to the
    largest weights by the method of Zhang and Stephens (2009), Technometrics 51:316.
    """
    ordered = np.sort(log_weights[np.isfinite(log_weights)])
    count = int(min(ordered.size / 5, 3 * np.sqrt(ordered.size)))
    if count < _SHORTEST_TAIL:
        return np.inf
    largest = np.exp(ordered[-count - 1 :] - ordered[-1])
    excess = largest[1:] - largest[0]
    quartile = excess[int(count / 4 + 0.5) - 1]
    if quartile < np.finfo(float).tiny:  # the largest weights are tied, or a few leave the rest at nothing
        return 0.0 if largest[0] > 0.5 else np.inf
    places = np.arange(30 + int(np.sqrt(count))) + 0.5
    thetas = 1 / excess[-1] + (1 - np.sqrt(places.size / places)) / (3 * quartile)
    shapes = np.log1p(-thetas[:, None] * excess).mean(axis=1)
    theta = softmax(count * (np.log(-thetas / shapes) - shapes - 1)) @ thetas
    return float((np.log1p(-theta * excess).sum() + _PRIOR_COUNT * _PRIOR_K) / (count + _PRIOR_COUNT))


def extended(sample: Sample, more: Callable[[float], Sample], wanted: float, most: float) -> Sample:
    """Add points until they are worth ``wanted`` independent draws, or there are ``most`` of them.

    ``more`` is told how many points seem to be missing, and may give any number.
    """
    batches, log_weights = [sample], sample[-1]
    while (missing := min(wanted / evenness(log_weights), most) - log_weights.size) > 0:
        batches.append(more(missing))
        log_weights = np.append(log_weights, batches[-1][-1])
    return tuple(map(np.concatenate, zip(*batches, strict=True)))


def described(log_weights: Array) -> str:
    """The size of the sample, for the sentence that says what ran."""
    return f"{log_weights.size:,} weighted draws, worth {effective(log_weights):,.0f} independent ones"


def size_check(log_weights: Array, least: float, advice: str) -> Check:
    """That the points are worth at ``least`` so many independent draws."""
    worth = effective(log_weights)
    return Check.that("effective sample size", worth >= least, worth, f"{least:.0f} or more", advice=advice)


def tail_check(log_weights: Array, advice: str) -> Check:
    """That no few points carry the result."""
    k = pareto_k(log_weights)
    return Check.that("Pareto k", k < MAX_PARETO_K, k, f"under {MAX_PARETO_K}", advice=advice)
