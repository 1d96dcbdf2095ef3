"""Priors on a standard deviation that are not among the named families."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.errors import InputError
from clinbayes.priors import Prior


@dataclass(frozen=True)
class OnPrecision(Prior):
    """The distribution of tau when 1 / tau² has the prior ``precision``, as in BUGS."""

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

    def text(self, digits: int = 6) -> str:
        return f"{self.precision.text(digits)} on precision"


@dataclass(frozen=True)
class Jeffreys:
    """The root of the information on tau in estimates with known standard errors. It is improper.

    Only its PyMC form needs those standard errors as ``se``.
    """

    se: Array | None = field(default=None, compare=False, repr=False)

    def logpdf(self, tau: Array, se: Array) -> Array:
        """The log density, up to a constant."""
        return 0.5 * np.log(np.square(tau[:, None] / (se**2 + tau[:, None] ** 2)).sum(axis=1))

    def to_pymc(self, name: str) -> Any:
        """Add this prior to the current PyMC model."""
        import pymc as pm

        if self.se is None:
            raise InputError("In a PyMC model, Jeffreys' prior needs the standard errors: Jeffreys(se).")
        tau = pm.HalfFlat(name)
        pm.Potential(f"{name}_jeffreys", 0.5 * pm.math.log(((tau / (tau**2 + self.se**2)) ** 2).sum()))
        return tau

    def __str__(self) -> str:
        return "jeffreys"


@dataclass(frozen=True)
class CommonEffect:
    """Tau is 0. Like None, which the engines also take for it, this is false."""

    def to_pymc(self, name: str) -> Any:
        """Add this constant to the current PyMC model."""
        import pymc as pm

        return pm.Deterministic(name, pm.math.zeros(()))

    def __bool__(self) -> bool:
        return False

    def __str__(self) -> str:
        return "0 (common effect)"
