"""Mixtures of many normal distributions, with quantiles for any number of mixtures at once."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import gammainccinv, gammaincinv, ndtr, ndtri, softmax

from clinbayes.core.arrays import Array, Numeric, zoom_to_maximum
from clinbayes.core.distributions.base import Distribution, Moments, Probability, Summary
from clinbayes.core.errors import InputError
from clinbayes.core.settings import IntervalKind, Settings
from clinbayes.priors import Mixture, Normal, Prior, StudentT

_CELLS = 2**14  # numbers per array and quantile: small enough to stay in the processor's cache


@dataclass(frozen=True, eq=False)
class NormalMixture(Distribution):
    """Components along the last axis. It stands for an integral, of which only ``finite`` moments exist."""

    weights: Array
    means: Array
    sds: Array
    finite: int = 2
    _known: dict[float, Summary] = field(default_factory=dict, init=False, repr=False)

    def _scores(self, x: Numeric) -> Array:
        return (np.asarray(x, float)[..., None] - self.means) / self.sds

    def logpdf(self, x: Numeric) -> Numeric:
        with np.errstate(divide="ignore"):
            return np.log((np.exp(-0.5 * self._scores(x) ** 2) / self.sds) @ self.weights / np.sqrt(2 * np.pi))

    def cdf(self, x: Numeric) -> Numeric:
        return np.minimum(ndtr(self._scores(x)) @ self.weights, 1)

    def sf(self, x: Numeric) -> Numeric:
        return np.minimum(ndtr(-self._scores(x)) @ self.weights, 1)

    def ppf(self, p: Numeric) -> Numeric:
        """Newton's method on the normal score, which is nearly linear; bisection where a step leaves the bracket."""
        score = ndtri(p)
        target = np.where(np.isfinite(score), score, 0)
        side = np.where(target > 0, -1.0, 1.0)  # work in the nearer tail
        each = self.means + target[..., None] * self.sds
        low, high, heights = each.min(axis=-1), each.max(axis=-1), self.weights / self.sds
        scale = 1 / heights.sum(axis=-1)
        x = start = (each * heights).sum(axis=-1) * scale
        slopes = side[..., None] / self.sds
        with np.errstate(all="ignore"):
            for _ in range(100):
                scores = (x[..., None] - self.means) * slopes
                reached = side * ndtri(np.minimum(ndtr(scores) @ self.weights, 1))
                gap = reached - target
                low, high = np.where(gap < 0, x, low), np.where(gap > 0, x, high)
                density = (np.exp(-0.5 * np.minimum(scores * scores, 1400)) * heights).sum(axis=-1)
                x = x - gap * np.exp(-0.5 * reached**2) / density
                if not (inside := (x >= low) & (x <= high)).all():
                    middle = (np.arcsinh((low - start) / scale) + np.arcsinh((high - start) / scale)) / 2
                    x = np.where(inside, x, start + scale * np.sinh(middle))
                if np.abs(gap).max() < 1e-4:  # the step just taken squares it
                    break
        return np.where(np.isfinite(score), x, score)[()]

    def sample(self, rng: np.random.Generator, size: int | tuple[int, ...] | None = None) -> Numeric:
        chosen = rng.choice(self.weights.size, size, p=self.weights)
        return rng.normal(self.means[chosen], self.sds[chosen])

    def _moments(self) -> tuple[Array, Array]:
        mean = self.means @ self.weights
        return mean, np.sqrt(((self.means - mean[..., None]) ** 2 + self.sds**2) @ self.weights)

    def moments(self) -> Moments:
        mean, sd = self._moments()
        return float(mean) if self.finite > 0 else None, float(sd) if self.finite > 1 else None

    def between(self, low: float, high: float) -> Probability:
        value = self.cdf(high) if low == -np.inf else self.sf(low) if high == np.inf else super().between(low, high)
        return Probability(float(value), resolution=1e-9)

    def summary(self, level: float = 0.95, interval: IntervalKind = "eti") -> Summary:
        if interval != "eti":
            return super().summary(level, interval)
        if level not in self._known:
            median, lower, upper = self.ppf(0.5 + level * np.array([0, -0.5, 0.5])).tolist()
            self._known[level] = Summary(median, lower, upper, *self.moments(), Settings(level=level).label, self)
        return self._known[level]

    def summaries(self, level: float, interval: IntervalKind) -> Array:
        """For mixtures stacked in rows: each one's median, limits, mean and sd."""
        rows, step = [], max(1, _CELLS // self.weights.size)
        for start in range(0, len(self.means), step):
            part = NormalMixture(self.weights, self.means[start : start + step], self.sds[start : start + step])
            tail = np.full(len(part.means), (1 - level) / 2)
            if interval == "hdi":
                tail = zoom_to_maximum(lambda p, f=part.ppf: f(p) - f(p + level), tail / 100, 1.99 * tail, 5, 14)  # type: ignore[misc]
            rows.append(np.vstack([part.ppf([np.full_like(tail, 0.5), tail, tail + level]), *part._moments()]).T)
        return np.concatenate(rows)


def as_normals(prior: Prior) -> NormalMixture:
    """A normal prior, a t prior (normal given its precision), or a mixture of those, as a mixture of normals."""
    match prior:
        case Normal(mean, sd):
            return NormalMixture(np.ones(1), np.array([mean], float), np.array([sd], float))
        case StudentT(df, location, scale):
            low, high = np.log(np.maximum([gammaincinv(df / 2, 1e-8), gammainccinv(df / 2, 1e-10)], 1e-40) * 2 / df)
            logs = np.arange(low, high, min(0.6, df**-0.5))
            weights = softmax(df / 2 * (logs - np.exp(logs)))
            return NormalMixture(weights, np.full(logs.size, float(location)), scale * np.exp(-logs / 2))
        case Mixture(weights, components):
            parts = [(weight, as_normals(part)) for weight, part in zip(weights, components, strict=True) if weight]
            return NormalMixture(*np.hstack([(weight * p.weights, p.means, p.sds) for weight, p in parts]))
    raise InputError(f"The prior on an effect is normal, Student t, Cauchy or a mixture of those, not {prior}.")
