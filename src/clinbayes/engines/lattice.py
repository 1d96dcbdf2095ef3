"""The integral of a smooth density of a few parameters, written in NumPy, by a randomly shifted lattice rule.

The lattice is mapped through a heavy-tailed proposal, so the integrand falls to zero at the faces of the unit cube.
That makes it periodic, and such rules converge quickly on periodic functions. Independent shifts give the error.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Estimate
from clinbayes.engines.proposals import Elliptical, LogDensity

REPLICATES = 8
_GENERATOR = np.array([1, 182667, 469891, 498753, 110447])  # for any number of points that is a power of 2
_TRIAL_POINTS, _MOST_POINTS = 2**9, 2**15


@dataclass(frozen=True, eq=False)
class Lattice:
    """Points shaped (replicate, point, parameter), and the logs of their importance weights."""

    points: Array
    log_weights: Array

    @cached_property
    def weights(self) -> Array:
        """They sum to 1."""
        return softmax(self.log_weights)

    @cached_property
    def log_integral(self) -> Estimate:
        """With its standard error."""
        value = self.log_weights.max() - np.log(self.weights.max() * self.weights.size)
        return Estimate(float(value), float(self.weights.sum(axis=1).std(ddof=1) * np.sqrt(REPLICATES)))


def integrate(log_density: LogDensity, start: Array, tolerance: float, rng: np.random.Generator, size: int) -> Lattice:
    """Double the points until the log integral's standard error is within ``tolerance``, or there are too many.

    There may be five parameters. The search begins at ``start``, and is quickest if their scales are near 1.
    Each replicate has ``size`` points at first, which is a power of 2.
    """
    proposal = Elliptical(start, np.eye(start.size)).adapted(log_density, rng, _TRIAL_POINTS)
    shifts = rng.random((REPLICATES, 1, start.size))
    lattice = Lattice(np.empty((REPLICATES, 0, start.size)), np.empty((REPLICATES, 0)))
    fractions = np.arange(size) / size
    while True:
        points, log_proposal = proposal.place((fractions[:, None] * _GENERATOR[: start.size] % 1 + shifts) % 1)
        log_weights = log_density(points) - log_proposal
        lattice = Lattice(np.hstack([lattice.points, points]), np.hstack([lattice.log_weights, log_weights]))
        if lattice.log_integral.error <= tolerance or size >= _MOST_POINTS:
            return lattice
        size, fractions = 2 * size, (np.arange(size) + 0.5) / size
