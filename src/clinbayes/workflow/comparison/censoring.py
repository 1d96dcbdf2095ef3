"""The censoring that repeats of a study would have.

A patient whose event was seen has no censoring time in the data, and a model usually gives them an infinite one.
Repeats would then never censor those patients. So each gets a time from the Kaplan-Meier estimate of the censoring
distribution, given that it is later than their event. For a fixed limit of detection, that is the limit itself.
"""

import numpy as np

from clinbayes.core.arrays import Array


def potential_bounds(seen: Array, lower: Array, upper: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """For every observation, the lower and upper bounds at which it was, or could have been, censored."""
    return -_potential_upper(-seen, seen <= lower, rng), _potential_upper(seen, seen >= upper, rng)


def _potential_upper(seen: Array, censored: Array, rng: np.random.Generator) -> Array:
    times, counts = np.unique(seen[censored], return_counts=True)
    at_risk = seen.size - np.searchsorted(np.sort(seen), times)
    uncensored = np.cumprod(np.r_[1, 1 - counts / at_risk])  # before the first censoring time, and after each
    drawn = uncensored[np.searchsorted(times, seen)] * rng.random(seen.size)
    later = np.r_[times, np.inf][np.searchsorted(-uncensored[1:], -drawn)]
    return np.where(censored, seen, later)
