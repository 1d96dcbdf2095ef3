"""The families between two limits."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from scipy import special

from clinbayes.core.arrays import Numeric
from clinbayes.core.distributions.base import Moments
from clinbayes.priors.base import Prior, Size, written


@dataclass(frozen=True)
class Beta(Prior):
    """``beta(a, b)``."""

    a: Numeric
    b: Numeric

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def logpdf(self, x: Numeric) -> Numeric:
        y = np.clip(x, 0, 1)
        inside = special.xlogy(self.a - 1, y) + special.xlog1py(self.b - 1, -y) - special.betaln(self.a, self.b)
        return np.where(y == x, inside, -np.inf)

    def cdf(self, x: Numeric) -> Numeric:
        return special.betainc(self.a, self.b, np.clip(x, 0, 1))

    def sf(self, x: Numeric) -> Numeric:
        return special.betaincc(self.a, self.b, np.clip(x, 0, 1))

    def ppf(self, p: Numeric) -> Numeric:
        return special.betaincinv(self.a, self.b, p)

    def sample(self, rng: np.random.Generator, size: Size = None) -> Numeric:
        return rng.beta(self.a, self.b, size)

    def moments(self) -> Moments:
        mean = self.a / (self.a + self.b)
        return float(mean), float(np.sqrt(mean * (1 - mean) / (self.a + self.b + 1)))

    def _pymc(self) -> tuple[str, dict[str, Any]]:
        return "Beta", {"alpha": self.a, "beta": self.b}

    def text(self, digits: int = 6) -> str:
        return f"beta({written(self.a, digits)}, {written(self.b, digits)})"


@dataclass(frozen=True)
class ScaledBeta(Prior):
    """``scaledbeta(a=2, b=5, lower=0, upper=100)``: a beta distribution stretched between two limits."""

    a: Numeric
    b: Numeric
    lower: Numeric
    upper: Numeric

    @property
    def support(self) -> tuple[float, float]:
        return float(self.lower), float(self.upper)

    def logpdf(self, x: Numeric) -> Numeric:
        width = self.upper - self.lower
        return Beta(self.a, self.b).logpdf((x - self.lower) / width) - np.log(width)

    def cdf(self, x: Numeric) -> Numeric:
        return Beta(self.a, self.b).cdf((x - self.lower) / (self.upper - self.lower))

    def ppf(self, p: Numeric) -> Numeric:
        return self.lower + (self.upper - self.lower) * Beta(self.a, self.b).ppf(p)

    def to_pymc(self, name: str | None = None, **keywords: Any) -> Any:
        import pymc as pm

        def stretched(a: Any, b: Any, lower: Any, upper: Any, size: Any) -> Any:
            return lower + (upper - lower) * pm.Beta.dist(a, b, size=size)

        parameters = map(float, astuple(self))
        if name is None:
            return pm.CustomDist.dist(*parameters, dist=stretched, **keywords)
        bounds = pm.distributions.transforms.Interval(*self.support)
        return self._tagged(pm.CustomDist(name, *parameters, dist=stretched, default_transform=bounds, **keywords))


@dataclass(frozen=True)
class Uniform(Prior):
    """``uniform(lower=0, upper=1)``."""

    lower: Numeric
    upper: Numeric

    @property
    def support(self) -> tuple[float, float]:
        return float(self.lower), float(self.upper)

    def logpdf(self, x: Numeric) -> Numeric:
        return np.where(np.clip(x, self.lower, self.upper) == x, -np.log(self.upper - self.lower), -np.inf)

    def cdf(self, x: Numeric) -> Numeric:
        return np.clip((x - self.lower) / (self.upper - self.lower), 0, 1)

    def ppf(self, p: Numeric) -> Numeric:
        return np.minimum(self.lower + np.multiply(p, self.upper - self.lower), self.upper)

    def moments(self) -> Moments:
        return float(self.lower + self.upper) / 2, float((self.upper - self.lower) / np.sqrt(12))

    def _pymc(self) -> tuple[str, dict[str, Any]]:
        return "Uniform", {"lower": self.lower, "upper": self.upper}
