"""Each unit's likelihood, as a function of its one effect."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, log_expit

from clinbayes.core.arrays import Array
from clinbayes.engines.conjugate import log_choose
from clinbayes.engines.hierarchy.grids import Marks, place, stencils

_WIDEST = 1.0  # on a log or logit scale, even a likelihood with no peak bends within this distance
_LARGEST_LOG_MEAN = 200
_KINDS_AT_ONCE = 256
_TABLE_STEP, _TABLE_REACH = 0.25, 2000


@dataclass(frozen=True, eq=False)
class UnitLikelihoods:
    """The likelihoods of some units. Units with the same data are of one kind, and are computed once.

    Attributes
    ----------
    function
        The log likelihood, from effects whose last axis has one column, or one for each of the kinds given with it.
    marks
        By kind, roughly where the likelihood peaks or bends, and over what distance.
    kinds
        Each unit's kind.
    """

    function: Callable[[Array, Array], Array]
    marks: Marks
    kinds: Array

    def __len__(self) -> int:
        return self.kinds.size

    def __call__(self, theta: Array) -> Array:
        """Each unit's log likelihood, with its constant, at effects shaped (..., unit)."""
        return self.function(np.asarray(theta, float), self.kinds)

    def table(self, effects: Array) -> Array:
        """The log likelihood by effect and kind."""
        kinds = np.arange(self.marks.centres.size)
        blocks = np.array_split(kinds, 1 + kinds.size // _KINDS_AT_ONCE)
        return np.hstack([self.function(effects[:, None], block) for block in blocks])


def binomial(events: ArrayLike, totals: ArrayLike, offset: ArrayLike = 0.0) -> UnitLikelihoods:
    """``events ~ Binomial(totals, expit(theta + offset))``.

    For a rate ratio, give one arm's cases, both arms' cases, and the log of the ratio of their exposures.
    """
    (hits, sizes, shifts), kinds = _distinct(events, totals, offset)
    misses, constant = sizes - hits, log_choose(sizes, hits)

    def function(theta: Array, kind: Array) -> Array:
        logit = theta + shifts[kind] if shifts.any() else theta
        return constant[kind] + hits[kind] * log_expit(logit) + misses[kind] * log_expit(-logit)

    widths = np.minimum(np.sqrt(1 / (hits + 0.5) + 1 / (misses + 0.5)), _WIDEST)
    return UnitLikelihoods(function, Marks(np.log((hits + 0.5) / (misses + 0.5)) - shifts, widths), kinds)


def poisson(events: ArrayLike, exposure: ArrayLike) -> UnitLikelihoods:
    """``events ~ Poisson(exposure * exp(theta))``, with positive exposures."""
    (hits, sizes), kinds = _distinct(events, exposure)
    shifts, constant = np.log(sizes), -gammaln(hits + 1)

    def function(theta: Array, kind: Array) -> Array:
        log_mean = np.minimum(theta + shifts[kind], _LARGEST_LOG_MEAN)
        return constant[kind] + hits[kind] * log_mean - np.exp(log_mean)

    return UnitLikelihoods(
        function, Marks(np.log(hits + 0.5) - shifts, np.minimum((hits + 0.5) ** -0.5, _WIDEST)), kinds
    )


def normal(estimates: ArrayLike, se: ArrayLike) -> UnitLikelihoods:
    """``estimates ~ Normal(theta, se)``."""
    (centres, widths), kinds = _distinct(estimates, se)

    def function(theta: Array, kind: Array) -> Array:
        return -0.5 * ((theta - centres[kind]) / widths[kind]) ** 2 - np.log(np.sqrt(2 * np.pi) * widths[kind])

    return UnitLikelihoods(function, Marks(centres, widths), kinds)


def tabulated(costly: Callable[[Array], Array], estimates: ArrayLike, se: ArrayLike) -> UnitLikelihoods:
    """Any likelihood of a log ratio, called once: from a vector of effects to finite logs by effect and unit.

    The ``estimates`` and ``se`` need only be rough. The likelihood may have a corner at 0, as a risk ratio's can.
    """
    marks = Marks(np.asarray(estimates, float), np.minimum(np.asarray(se, float), _WIDEST))
    at_zero = Marks(np.zeros(1), np.full(1, _WIDEST / 4))
    x = place(marks.joined(at_zero), _TABLE_STEP, -_TABLE_REACH, _TABLE_REACH, through_zero=True).x
    table = costly(x)
    ends = [0, int(np.abs(x).argmin()), x.size - 1]

    def function(theta: Array, kind: Array) -> Array:
        sides = []
        for first, last in pairwise(ends):
            indices, weights = stencils(x[first : last + 1], np.clip(theta, x[first], x[last]))
            sides.append((table[first + indices, kind[:, None]] * weights).sum(axis=-1))
        return np.where(theta < 0, *sides)

    return UnitLikelihoods(function, marks, np.arange(table.shape[1]))


def _distinct(*columns: ArrayLike) -> tuple[Array, Array]:
    """The columns without repeated units, and each unit's place in them."""
    stacked = np.array(np.broadcast_arrays(*map(np.atleast_1d, columns)), float)
    return np.unique(stacked, axis=1, return_inverse=True)
