"""A weighted sum of priors."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from clinbayes.core.arrays import Array, Numeric, bisect
from clinbayes.core.distributions.base import Moments
from clinbayes.priors.base import Prior, written


@dataclass(frozen=True)
class Mixture(Prior):
    """``0.8*beta(30, 10) + 0.2*beta(1, 1)``. The weights sum to 1; a weight may be 0."""

    weights: tuple[float, ...]
    components: tuple[Prior, ...]

    @classmethod
    def of(cls, parts: Iterable[tuple[float, Prior]]) -> "Mixture":
        """From weights and priors, any of which may be a mixture itself."""
        flat: list[tuple[float, Prior]] = []
        for weight, part in parts:
            inner = part if isinstance(part, Mixture) else cls((1.0,), (part,))
            flat += [(float(weight * share), each) for share, each in zip(inner.weights, inner.components, strict=True)]
        return cls(tuple(weight for weight, _ in flat), tuple(part for _, part in flat))

    @property
    def _parts(self) -> list[tuple[float, Prior]]:
        return [(weight, part) for weight, part in zip(self.weights, self.components, strict=True) if weight]

    def _average(self, values: Iterable[Numeric]) -> Numeric:
        return sum(weight * value for (weight, _), value in zip(self._parts, values, strict=True))

    @property
    def support(self) -> tuple[float, float]:
        lows, highs = zip(*(part.support for _, part in self._parts), strict=True)
        return min(lows), max(highs)

    def logpdf(self, x: Numeric) -> Numeric:
        return np.logaddexp.reduce([np.log(weight) + part.logpdf(x) for weight, part in self._parts])

    def cdf(self, x: Numeric) -> Numeric:
        return self._average(part.cdf(x) for _, part in self._parts)

    def sf(self, x: Numeric) -> Numeric:
        return self._average(part.sf(x) for _, part in self._parts)

    def ppf(self, p: Numeric) -> Numeric:
        # The quantile lies between the components' own.
        ends = np.array([part.ppf(p) for _, part in self._parts])
        inside = bisect(lambda x: self.cdf(x) - p, *np.clip([ends.min(axis=0), ends.max(axis=0)], -1e300, 1e300))
        return np.where(np.equal(p, 0), self.support[0], np.where(np.equal(p, 1), self.support[1], inside))

    def nodes(self, points: int = 1401) -> tuple[Array, Array]:
        each = [(weight, *part.nodes(points)) for weight, part in self._parts]
        return np.concatenate([x for _, x, _ in each]), np.concatenate([w * masses for w, _, masses in each])

    def moments(self) -> Moments:
        each: list[Any] = [part.moments() for _, part in self._parts]
        if any(mean is None for mean, _ in each):
            return None, None
        centre = float(self._average(mean for mean, _ in each))
        if any(sd is None for _, sd in each):
            return centre, None
        return centre, float(np.sqrt(self._average(sd**2 + (mean - centre) ** 2 for mean, sd in each)))

    def to_pymc(self, name: str | None = None, **keywords: Any) -> Any:
        if len(self._parts) == 1:
            return self._parts[0][1].to_pymc(name, **keywords)
        if name is not None and len({(part.support, type(part)) for _, part in self._parts}) > 1:
            # PyMC finds the transform only for components of one kind.
            import pymc as pm

            bounds = [bound if np.isfinite(bound) else None for bound in self.support]
            keywords["default_transform"] = (
                pm.distributions.transforms.Interval(*bounds) if bounds != [None] * 2 else None
            )
        return super().to_pymc(name, **keywords)

    def _pymc(self) -> tuple[str, dict[str, Any]]:
        weights, parts = zip(*self._parts, strict=True)
        return "Mixture", {"w": weights, "comp_dists": [part.to_pymc() for part in parts]}

    def text(self, digits: int = 6) -> str:
        parts = zip(self.weights, self.components, strict=True)
        return " + ".join(f"{written(weight, digits)}*{part.text(digits)}" for weight, part in parts)
