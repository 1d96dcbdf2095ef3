"""Distributions from masses on the grid of effects: one at a time, or many at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.distributions import Grid
from clinbayes.core.settings import IntervalKind
from clinbayes.engines.hierarchy.grids import GridNodes, interpolate, subdivide

_PARTS, _PARTS_FOR_MANY = 24, 8  # into which each interval is cut
_DEEPEST = 1e-40  # as a share of the largest mass
_BLOCK_CELLS = 2**15
_INTERVALS_TRIED = 400


@dataclass(frozen=True, eq=False)
class Smooth(Grid):
    """A `Grid` whose log density between the ``knots`` is a polynomial, so that it can be differentiated."""

    knots: Array
    heights: Array

    @classmethod
    def of(cls, nodes: GridNodes, masses: Array) -> "Smooth":
        """From a mass at each node."""
        knots, heights = _log_densities(nodes, masses[:, None])
        x = subdivide(knots, _PARTS)
        return cls(x, interpolate(knots, heights[:, 0], x), knots, heights[:, 0])

    def logpdf(self, x: Numeric) -> Numeric:
        inside = np.clip(x, self.x[0], self.x[-1])
        heights = interpolate(self.knots, self.heights, np.ravel(inside)).reshape(np.shape(x))
        return np.where(inside == x, heights - self.log_integral, -np.inf)[()]


def _log_densities(nodes: GridNodes, masses: Array) -> tuple[Array, Array]:
    """The nodes that hold any mass, and the log densities there, by node and distribution."""
    least = _DEEPEST * masses.max(axis=0)
    held = np.flatnonzero((masses > 1e10 * least).any(axis=1))
    kept = slice(max(held[0] - 1, 0), held[-1] + 2)
    return nodes.x[kept], np.log(np.maximum(masses[kept], least) / nodes.spacing[kept, None])


@dataclass(frozen=True, eq=False)
class UnitEffects:
    """The units' marginal posteriors: ``masses`` by node and kind of unit. Every result has a last axis of units."""

    nodes: GridNodes
    masses: Array
    kinds: Array

    def distribution(self, unit: int) -> Smooth:
        """One unit's."""
        return Smooth.of(self.nodes, self.masses[:, self.kinds[unit]])

    def moments(self, transform: Callable[[Array], Array] = np.asarray) -> tuple[Array, Array]:
        """The mean and sd of a function of each effect, such as ``expit``."""
        held = self.masses.max(axis=1) > 1e-14
        values, masses = transform(self.nodes.x[held]), self.masses[held]
        mean = values @ masses
        return mean[self.kinds], np.sqrt((masses * (values[:, None] - mean) ** 2).sum(axis=0))[self.kinds]

    def above(self, value: float) -> Array:
        """The probability that each effect is over a value."""
        return np.array([1 - np.interp(value, x, cdf) for x, cdf in self._cdfs()])[self._places]

    def quantiles(self, levels: Numeric) -> Array:
        """By level and unit."""
        return np.array([np.interp(levels, cdf, x) for x, cdf in self._cdfs()])[self._places].T

    def summaries(
        self, level: float = 0.95, interval: IntervalKind = "eti", transform: Callable[[Array], Array] = np.asarray
    ) -> Array:
        """The medians, lower limits, upper limits, means and sds of a monotone function of each effect."""
        tails = np.linspace(1e-6, 1 - level - 1e-6, _INTERVALS_TRIED) if interval == "hdi" else [(1 - level) / 2]
        with np.errstate(over="ignore", invalid="ignore"):
            values = transform(self.quantiles(np.concatenate([[0.5], tails, np.add(tails, level)])))
            ends = np.sort(values[1:].reshape(2, len(tails), -1), axis=0)
            lower, upper = ends[:, (ends[1] - ends[0]).argmin(axis=0), np.arange(self.kinds.size)]
            return np.array([values[0], lower, upper, *self.moments(transform)])

    @cached_property
    def _order(self) -> Array:
        """The kinds from left to right, so that a block of neighbours needs only a part of the grid."""
        return np.argsort(self.nodes.x @ self.masses)

    @property
    def _places(self) -> Array:
        return np.argsort(self._order)[self.kinds]

    def _cdfs(self) -> Iterator[tuple[Array, Array]]:
        """Each kind's fine nodes and cumulative probabilities, computed a block of kinds at a time."""
        size = max(1, _BLOCK_CELLS // self.nodes.x.size)
        parts = _PARTS if self.masses.shape[1] <= size else _PARTS_FOR_MANY
        for start in range(0, self.masses.shape[1], size):
            knots, heights = _log_densities(self.nodes, self.masses[:, self._order[start : start + size]])
            x = subdivide(knots, parts)
            density = np.exp(interpolate(knots, heights, subdivide(knots, 2 * parts))).T
            simpson = (density[:, :-1:2] + 4 * density[:, 1::2] + density[:, 2::2]) * np.diff(x)
            cdfs = np.cumsum(np.pad(simpson, ((0, 0), (1, 0))), axis=1)
            yield from ((x, cdf) for cdf in cdfs / cdfs[:, -1:])
