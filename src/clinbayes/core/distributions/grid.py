"""A distribution known by its log density on a fine grid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import exprel, ndtr

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.distributions.base import Distribution, Probability


@dataclass(frozen=True, eq=False)
class Grid(Distribution):
    """An unnormalised log density at increasing nodes, linear between them, which integrates exactly."""

    x: Array
    log_density: Array

    @classmethod
    def fit(cls, log_density: Callable[[Array], Array], nodes: Array, points: int = 3000) -> "Grid":
        """Start from ``nodes`` that cover the support, and add nodes where the mass turns out to be."""

        def at(x: Array) -> "Grid":
            x = np.unique(x[np.isfinite(x)])
            with np.errstate(all="ignore"):
                heights = log_density(x)
            return cls(x[np.isfinite(heights)], heights[np.isfinite(heights)])

        grid = at(nodes)
        for size in (points // 10, points // 10, points):
            grid = at(np.append(nodes, grid.ppf(ndtr(np.linspace(-7.5, 7.5, size)))))
        return grid

    @cached_property
    def _cells(self) -> tuple[Array, float]:
        """Each cell's share of the mass, and the log of the whole integral."""
        top = self.log_density.max()
        masses = _integral(self.log_density[:-1] - top, self.log_density[1:] - top, np.diff(self.x))
        return masses / masses.sum(), float(top + np.log(masses.sum()))

    @property
    def log_integral(self) -> float:
        """The log of the normalising constant."""
        return self._cells[1]

    @cached_property
    def error(self) -> float:
        """The largest change in any cumulative probability when every other node is left out."""
        x = self.x[::2]
        return float(np.abs(Grid(x, self.log_density[::2]).cdf(x) - self.cdf(x)).max())

    @cached_property
    def _mirror(self) -> "Grid":
        return Grid(-self.x[::-1], self.log_density[::-1])

    def logpdf(self, x: Numeric) -> Numeric:
        return np.interp(x, self.x, self.log_density, left=-np.inf, right=-np.inf) - self.log_integral

    def cdf(self, x: Numeric) -> Numeric:
        x = np.clip(x, self.x[0], self.x[-1])
        cell = np.searchsorted(self.x, x, "right") - 1
        part = _integral(self.log_density[cell] - self.log_integral, self.logpdf(x), x - self.x[cell])
        return np.minimum(np.append(0, np.cumsum(self._cells[0]))[cell] + part, 1)

    def sf(self, x: Numeric) -> Numeric:
        return self._mirror.cdf(np.negative(x))

    def ppf(self, p: Numeric) -> Numeric:
        masses = self._cells[0]
        total = np.cumsum(masses)
        cell = np.minimum(np.searchsorted(total, p), np.searchsorted(total, total[-1]))
        rise = np.diff(self.log_density)[cell]
        with np.errstate(all="ignore"):
            share = np.clip(np.nan_to_num((p - (total - masses)[cell]) / masses[cell]), 0, 1)
            # Invert the cell's exponential density; a nearly flat one is uniform.
            steep = np.logaddexp(np.log1p(-share), np.log(share) + rise) / rise
        return self.x[cell] + np.diff(self.x)[cell] * np.where(np.abs(rise) < 1e-6, share, steep)

    def between(self, low: float, high: float) -> Probability:
        return Probability(super().between(low, high).value, self.error, resolution=1e-6)


def _integral(left: Array, right: Array, width: Array) -> Array:
    """The integral of exp(a straight line from ``left`` to ``right``)."""
    return width * np.exp(np.maximum(left, right)) * exprel(-np.abs(right - left))
