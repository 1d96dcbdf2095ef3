"""The population that the effects come from, and the priors on its mean and standard deviation."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.errors import InputError
from clinbayes.priors import Normal, Prior

_EXPECTED_OUTLIERS, _SHARES, _WIDTH = 0.5, (0.002, 0.05), 2.0


class Component(NamedTuple):
    """One normal part of the population."""

    share: float
    mean: Numeric
    sd: Numeric


@dataclass(frozen=True)
class Outliers:
    """Each unit is an outlier with probability ``share``, and is then from Normal(mu, sqrt(tau² + width²)).

    With a ``centre`` it is from Normal(centre, width) whatever mu and tau are, as in the EXNEX model.
    """

    share: float
    width: float
    centre: float | None = None

    def __post_init__(self) -> None:
        if not (0 < self.share < 1 and 0 < self.width < np.inf):
            raise InputError("The share of outliers must be between 0 and 1, and their width must be positive.")

    @classmethod
    def rare(cls, units: int) -> Self:
        """For log odds or log rates: about half an outlier is expected, so more units bring no more false alarms."""
        return cls(float(np.clip(_EXPECTED_OUTLIERS / units, *_SHARES)), _WIDTH)

    def component(self, mu: Numeric, tau: Numeric) -> Component:
        """The outliers' distribution, given mu and tau."""
        if self.centre is None:
            return Component(self.share, mu, np.hypot(tau, self.width))
        return Component(self.share, np.full(np.shape(mu), self.centre), np.full(np.shape(tau), self.width))


@dataclass(frozen=True)
class Population:
    """Effects from Normal(mu, tau), but for any ``outliers``. A prior of None fixes its parameter at 0."""

    mu: Prior | None
    tau: Prior | None
    outliers: Outliers | None = None

    @property
    def identical(self) -> bool:
        """Whether every effect equals mu."""
        return self.tau is None and self.outliers is None

    def components(self, mu: Numeric, tau: Numeric) -> list[Component]:
        """The ordinary units' distribution, and then any outliers'."""
        if self.outliers is None:
            return [Component(1.0, mu, tau)]
        return [Component(1 - self.outliers.share, mu, tau), self.outliers.component(mu, tau)]

    def log_density(self, mu: Array, tau: Array, theta: Array) -> Array:
        """The log prior density of mu, tau and the effects, which are on the last axis and have none if tau is 0."""
        total = sum(prior.logpdf(value) for prior, value in ((self.mu, mu), (self.tau, tau)) if prior)
        if self.tau is None:
            return total + np.zeros(np.shape(mu))
        parts = self.components(mu[..., None], tau[..., None])
        terms = [np.log(part.share) + Normal(part.mean, part.sd).logpdf(theta) for part in parts]
        return total + np.logaddexp.reduce(terms).sum(axis=-1)
