"""Integrals as averages of random numbers. Each estimate's error² × size is the variance of one term."""

from collections.abc import Callable

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Estimate
from clinbayes.core.errors import InputError


def crude(function: Callable[[Array], Array], size: int, rng: np.random.Generator) -> Estimate:
    """The integral from 0 to 1, as the function's average at uniform points."""
    return _average(function(rng.random(size)))


def hit_or_miss(function: Callable[[Array], Array], height: float, size: int, rng: np.random.Generator) -> Estimate:
    """The same integral, from the share of points in a box of this ``height`` that fall under the curve."""
    curve = function(rng.random(size))
    if not np.all((curve >= 0) & (curve <= height)):
        raise InputError(f"The box does not cover the function, which runs from {curve.min():g} to {curve.max():g}.")
    return _average(height * (height * rng.random(size) < curve))


def pi(size: int, rng: np.random.Generator) -> Estimate:
    """Four times the share of points in a square that fall in its circle."""
    return hit_or_miss(lambda x: 4 * np.sqrt(1 - x**2), 4, size, rng)


def _average(terms: Array) -> Estimate:
    return Estimate(float(terms.mean()), float(terms.std(ddof=1) / np.sqrt(terms.size)))
