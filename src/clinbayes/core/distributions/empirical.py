"""A distribution known by points: Markov chains, or the weighted points of a numerical integral."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.distributions.base import Distribution, Moments, Probability


@dataclass(frozen=True, eq=False)
class Empirical(Distribution):
    """Points of shape (chain, draw), or with ``weights`` of shape (independent replicate, point).

    Errors come from the effective sample size for chains, and from the spread between replicates for
    weighted points. Draws that were resampled from weighted points also have the error of ``source_size`` of those.
    """

    values: Array
    weights: Array | None = None
    source_size: float = np.inf

    @cached_property
    def _sorted(self) -> tuple[Array, Array, Array]:
        """The values in order, their masses, and the running total of mass."""
        values = np.asarray(self.values, float).ravel()
        if self.weights is None:
            values, masses = np.sort(values), np.full(values.size, 1 / values.size)
        else:
            kept = np.flatnonzero(self.weights)
            order = kept[np.argsort(values[kept])]
            values, masses = values[order], self.weights.ravel()[order] / self.weights.sum()
        return values, masses, np.cumsum(masses)

    @cached_property
    def discrete(self) -> bool:
        """Whether every value is a whole number."""
        return bool(np.all(self._sorted[0] == np.round(self._sorted[0])))

    @cached_property
    def _smoothed(self) -> tuple[Array, Array]:
        """A binned Gaussian kernel density (Silverman's bandwidth), reflected at its ends."""
        values, masses, _ = self._sorted
        low, lower, upper, high = self.ppf(np.array([2e-4, 0.25, 0.75, 1 - 2e-4]))
        spread = (upper - lower) or (high - low) or 1.0
        limits = max(low, lower - 25 * spread), min(high, upper + 25 * spread)
        heights, edges = np.histogram(values, 1024, limits, weights=masses)
        step = edges[1] - edges[0]
        width = np.clip(0.67 * spread * (masses @ masses) ** 0.2 / step, 1, 100)
        reach = int(4 * width)
        kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
        smooth = np.convolve(np.pad(heights, reach, "symmetric"), kernel / kernel.sum(), "valid")
        return edges[:-1] + step / 2, smooth / step

    def nodes(self, points: int = 0) -> tuple[Array, Array]:
        return self._sorted[:2]

    def logpdf(self, x: Numeric) -> Numeric:
        with np.errstate(divide="ignore"):
            return np.log(np.interp(x, *self._smoothed, left=0, right=0))

    def cdf(self, x: Numeric) -> Numeric:
        values, _, total = self._sorted
        return np.append(0, total)[np.searchsorted(values, x, "right")]

    def ppf(self, p: Numeric) -> Numeric:
        values, masses, total = self._sorted
        if self.discrete:
            return values[np.minimum(np.searchsorted(total, p), values.size - 1)]
        return np.interp(p, total - masses / 2, values)

    def levels(self) -> tuple[Array, Array]:
        """The distinct values, and the mass of each."""
        levels, index = np.unique(self._sorted[0], return_inverse=True)
        return levels, np.bincount(index, self._sorted[1])

    def mode(self) -> float:
        if self.discrete:
            levels, masses = self.levels()
            return float(levels[masses.argmax()])
        x, density = self._smoothed
        return float(x[density.argmax()])

    def moments(self) -> Moments:
        """Points always have an average; it is withheld where the tails say that it estimates nothing.

        In a tail like x^(-1/k), going ten times further out in probability multiplies the distance by 10^k.
        The mean needs k < 1 and the sd k < 1/2; both limits leave a margin for noise.
        """
        values, masses, _ = self._sorted
        distance = np.abs(self.ppf(np.array([[0.002, 0.998], [0.02, 0.98]])) - self.ppf(0.5)).max(axis=1)
        with np.errstate(all="ignore"):
            power = np.log10(distance[0] / distance[1]) if distance[1] > 0 else 0.0
            mean = masses @ values
            sd = np.sqrt(masses @ (values - mean) ** 2)
        return (
            float(mean) if power < 0.75 and np.isfinite(mean) else None,
            float(sd) if power < 0.47 and np.isfinite(sd) else None,
        )

    def effective_size(self, transformed: Array | None = None) -> float:
        """How many independent draws would estimate the mean of the values (or of ``transformed``) as well."""
        if self.weights is not None:
            return float(self.weights.sum() ** 2 / (self.weights**2).sum())
        from arviz_stats.base import array_stats

        values = np.asarray(self.values if transformed is None else transformed, float)
        size = array_stats.ess(values / (values.std() or 1), method="mean")
        return float(size / (1 + size / self.source_size))

    def error_of_mean(self, transformed: Array | None = None) -> float:
        """The numerical standard error of the mean of the values (or of ``transformed``)."""
        values = np.asarray(self.values if transformed is None else transformed, float)
        if self.weights is None:
            return float(values.std() / np.sqrt(self.effective_size(values)))
        means = (np.where(self.weights > 0, values, 0) * self.weights).sum(axis=1) / self.weights.sum(axis=1)
        return float(means.std(ddof=1) / np.sqrt(means.size))

    def error_of_quantile(self, p: float) -> float:
        """The numerical standard error of a quantile."""
        error = self.between(-np.inf, self.ppf(p)).error
        return float(np.diff(self.ppf(np.clip([p - 2 * error, p + 2 * error], 0, 1)))[0] / 4)

    def between(self, low: float, high: float) -> Probability:
        inside = (self.values > low) & (self.values < high)
        # A count of none or all does not prove 0 or 1: it is moved in by half a point.
        one = 1 / inside.size
        value = float(np.clip(np.average(inside, weights=self.weights), one / 2, 1 - one / 2))
        if self.weights is None and inside.all() == inside.any():
            one = 1 / min(inside.size, self.effective_size())
        return Probability(value, max(self.error_of_mean(inside), one), resolution=3 * one)
