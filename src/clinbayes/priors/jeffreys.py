"""Jeffreys' priors: the square root of the Fisher information, which is the same distribution on every scale."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import xlogy

from clinbayes.core.arrays import Numeric
from clinbayes.core.errors import InputError
from clinbayes.priors.bounded import Beta


@dataclass(frozen=True)
class Improper:
    """A density proportional to x^power on the positive numbers, or flat on the real line if ``power`` is None.

    It has no quantiles and gives no Bayes factor, but usually a proper posterior.
    """

    power: float | None = None

    def logpdf(self, x: Numeric) -> Numeric:
        """The log density, up to a constant."""
        if self.power is None:
            return np.zeros_like(x, dtype=float)
        return np.where(np.greater(x, 0), xlogy(self.power, np.abs(x)), -np.inf)

    def to_pymc(self, name: str, **keywords: Any) -> Any:
        """Add it to the current PyMC model, with a Potential named ``<name>_prior`` for the power."""
        import pymc as pm

        if self.power is None:
            return pm.Flat(name, **keywords)
        variable = pm.HalfFlat(name, **keywords)
        pm.Potential(f"{name}_prior", self.power * pm.math.log(variable))
        return variable


def jeffreys(parameter: Literal["proportion", "rate", "mean", "sd"]) -> Beta | Improper:
    """Jeffreys' prior for a binomial proportion, a Poisson rate, or a normal mean or sd (each on its own)."""
    known: dict[str, Beta | Improper] = {
        "proportion": Beta(0.5, 0.5),
        "rate": Improper(-0.5),
        "mean": Improper(),
        "sd": Improper(-1),
    }
    if parameter not in known:
        raise InputError(f"Jeffreys' prior is known for a {', '.join(known)}, not for {parameter!r}.")
    return known[parameter]
