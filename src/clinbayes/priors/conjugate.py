"""The three conjugate families, each on the scale where it is nearly normal: log odds, a mean, or a log rate."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from scipy.special import betaln, expit, gammaln, logit

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.risks import softplus
from clinbayes.priors.base import Prior
from clinbayes.priors.bounded import Beta, Uniform
from clinbayes.priors.mixture import Mixture
from clinbayes.priors.unbounded import Gamma, Normal

LEAST_SHAPE = 0.05  # of a beta on an arm's risk; a smaller one piles its mass too near 0 or 1 to compute with


@dataclass(frozen=True)
class Family:
    """A family with two parameters. ``x`` is always on the scale of the ``link``.

    Attributes
    ----------
    shaped
        The parameters of the member with a given mode and spread (the curvature there, as an SD).
    log_density
        Of ``x``, from ``x`` and the parameters.
    """

    prior: Callable[[Numeric, Numeric], Prior]
    link: Callable[[Numeric], Numeric]
    shaped: Callable[[Array, Array], tuple[Array, Array]]
    log_density: Callable[[Array, Array, Array], Array]


def _log_odds(risk: Numeric) -> Numeric:
    return logit(np.clip(risk, 1e-300, 1 - 1e-16))


def _beta_shapes(mode: Array, spread: Array) -> tuple[Array, Array]:
    a, b = 1 / (expit(-mode) * spread**2), 1 / (expit(mode) * spread**2)
    return np.maximum(a, LEAST_SHAPE), np.maximum(b, LEAST_SHAPE)


def _beta_density(x: Array, a: Array, b: Array) -> Array:
    return -a * softplus(-x) - b * softplus(x) - betaln(a, b)


def _log_rate(rate: Numeric) -> Numeric:
    return np.log(np.clip(rate, 1e-300, 1e300))


def _gamma_shapes(mode: Array, spread: Array) -> tuple[Array, Array]:
    return spread**-2, np.exp(-mode) / spread**2


def _gamma_density(x: Array, shape: Array, rate: Array) -> Array:
    return shape * (x + np.log(rate)) - rate * np.exp(x) - gammaln(shape)


BETA = Family(Beta, _log_odds, _beta_shapes, _beta_density)
GAMMA = Family(Gamma, _log_rate, _gamma_shapes, _gamma_density)
NORMAL = Family(Normal, np.asarray, lambda mode, spread: (mode, spread), lambda x, *both: Normal(*both).logpdf(x))


def components(prior: Prior) -> list[tuple[float, Any]]:
    """The weights and components of any prior, without those of weight 0. The uniform on 0 to 1 is a beta."""
    mixture = Mixture.of([(1, prior)])
    parts = [Beta(1, 1) if part == Uniform(0, 1) else part for part in mixture.components]
    return [(weight, part) for weight, part in zip(mixture.weights, parts, strict=True) if weight]


def parameters(prior: Prior) -> Array:
    """The weights, first parameters and second parameters of a conjugate prior's components, as three rows."""
    return np.array([(weight, *astuple(part)) for weight, part in components(prior)], float).T
