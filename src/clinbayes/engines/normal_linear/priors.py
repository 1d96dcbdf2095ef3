"""Two priors on a standard deviation that are not among the named families."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clinbayes.core.arrays import Array, Numeric
from clinbayes.priors import Prior


@dataclass(frozen=True)
class OnPrecision(Prior):
    """The law of tau when 1 / tau² has the prior ``precision``, as in BUGS."""

    precision: Prior

    @property
    def support(self) -> tuple[float, float]:
        low, high = self.precision.support
        return high**-0.5, low**-0.5 if low else np.inf

    def logpdf(self, x: Numeric) -> Numeric:
        x = np.maximum(x, 1e-100)
        return self.precision.logpdf(x**-2.0) + np.log(2) - 3 * np.log(x)

    def cdf(self, x: Numeric) -> Numeric:
        return self.precision.sf(np.maximum(x, 1e-100) ** -2.0)

    def ppf(self, p: Numeric) -> Numeric:
        with np.errstate(divide="ignore"):
            return self.precision.ppf(1 - np.asarray(p)) ** -0.5

    def to_pymc(self, name: str | None = None, **keywords: Any) -> Any:
        import pymc as pm

        sd = self.precision.to_pymc(name and f"{name}_precision", **keywords) ** -0.5
        return pm.Deterministic(name, sd) if name else sd

    def __str__(self) -> str:
        return f"{self.precision} on precision"


@dataclass(frozen=True)
class Jeffreys:
    """The root of the information on tau in estimates with known standard errors. It is improper."""

    def logpdf(self, tau: Array, se: Array) -> Array:
        """The log density, up to a constant."""
        return 0.5 * np.log(np.square(tau[:, None] / (se**2 + tau[:, None] ** 2)).sum(axis=1))

    def __str__(self) -> str:
        return "jeffreys"
