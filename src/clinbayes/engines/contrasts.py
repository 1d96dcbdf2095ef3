"""The ratio, odds ratio or difference of two independent risks, each a beta or a mixture of betas.

For each pair of components, the wider one's distribution function is averaged over the narrower one's log odds.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy.special import betainc, betaln, expit, log_expit, ndtr, ndtri, softmax

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.distributions import Distribution, Probability
from clinbayes.core.distributions.base import Moments
from clinbayes.priors import Beta, Prior
from clinbayes.priors.conjugate import components

_FINE, _COARSE = np.linspace(-4.5, 4.5, 2001), np.linspace(-4.5, 4.5, 121)  # for a probability, and for the table
_SCORES = np.linspace(-6, 6, 201)  # at whose quantiles, roughly, the distribution is tabulated
_RESOLUTION = 1e-6
_LARGEST_LOG = 700


@dataclass(frozen=True)
class _Scale:
    """Where a measure is a difference: ``forward`` from a risk's log odds, and ``back`` to the risk and 1 - risk."""

    forward: Callable[[Array], Array]
    back: Callable[[Array], tuple[Array, Array]]


_SCALES = {
    "or": _Scale(np.positive, lambda x: (expit(x), expit(-x))),
    "rr": _Scale(log_expit, lambda x: (np.exp(np.minimum(x, 0)), -np.expm1(np.minimum(x, 0)))),
    "rd": _Scale(expit, lambda x: (np.clip(x, 0, 1), np.clip(1 - x, 0, 1))),
}


@dataclass(frozen=True, eq=False)
class Contrast(Distribution):
    """The ``measure`` (``"rr"``, ``"or"`` or ``"rd"``) of the ``treatment`` risk against the ``control`` risk."""

    treatment: Any
    control: Any
    measure: str

    def _nodes(self, beta: Beta, steps: Array) -> tuple[Array, Array]:
        """A component's values on the measure's scale, and their masses."""
        x = np.log(beta.a / beta.b) + np.sqrt(1 / beta.a + 1 / beta.b) * np.sinh(steps)
        masses = softmax(beta.a * log_expit(x) + beta.b * log_expit(-x) + np.log(np.cosh(steps)))
        return _SCALES[self.measure].forward(x), masses

    def _variance(self, beta: Beta) -> float:
        values, masses = self._nodes(beta, _COARSE)
        return float(masses @ (values - masses @ values) ** 2)

    def _pairs(self) -> Iterator[tuple[float, Beta, Beta]]:
        for (weight, treated), (other, control) in product(components(self.treatment), components(self.control)):
            yield weight * other, treated, control

    def _below(self, difference: Numeric, steps: Array) -> Array:
        """The cumulative probability of a difference on the measure's scale."""
        difference, total = np.asarray(difference, float)[..., None], 0
        for weight, treated, control in self._pairs():
            if self._variance(control) <= self._variance(treated):
                values, masses = self._nodes(control, steps)
                total += weight * (self._risk_below(treated, values + difference) @ masses)
            else:
                values, masses = self._nodes(treated, steps)
                total += weight * (1 - self._risk_below(control, values - difference) @ masses)
        return np.clip(total, 0, 1)

    def _risk_below(self, beta: Beta, value: Array) -> Array:
        risk, rest = _SCALES[self.measure].back(value)
        high = risk > 0.5
        tail = betainc(np.where(high, beta.b, beta.a), np.where(high, beta.a, beta.b), np.minimum(risk, rest))
        return np.where(high, 1 - tail, tail)

    def _difference(self, x: Numeric) -> Numeric:
        with np.errstate(divide="ignore"):
            return x if self.measure == "rd" else np.log(np.maximum(x, 0))

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """Increasing differences, and the normal scores of their cumulative probabilities."""
        values, masses = [], []
        for weight, *arms in self._pairs():
            (treated, one), (control, other) = (self._nodes(arm, _COARSE[::2]) for arm in arms)
            values.append(np.subtract.outer(treated, control).ravel())
            masses.append(weight * np.outer(one, other).ravel())
        order = np.argsort(np.concatenate(values))
        rough = np.interp(ndtr(_SCORES), np.cumsum(np.concatenate(masses)[order]), np.concatenate(values)[order])
        differences = np.unique(rough)
        scores = np.clip(ndtri(self._below(differences, _COARSE)), -8, 8)
        scores, places = np.unique(np.maximum.accumulate(scores), return_index=True)
        return differences[places], scores

    def cdf(self, x: Numeric) -> Numeric:
        return self._below(self._difference(x), _FINE)

    def ppf(self, p: Numeric) -> Numeric:
        differences, scores = self._table
        found = np.interp(ndtri(p), scores, differences)
        return found if self.measure == "rd" else np.exp(np.clip(found, -_LARGEST_LOG, _LARGEST_LOG))

    def logpdf(self, x: Numeric) -> Numeric:
        differences, scores = self._table
        heights = np.log(np.gradient(scores, differences)) - scores**2 / 2 - np.log(2 * np.pi) / 2
        at = self._difference(x)
        found = np.interp(at, differences, heights, left=-np.inf, right=-np.inf)
        return found if self.measure == "rd" else found - np.where(np.isfinite(at), at, 0)

    def between(self, low: float, high: float) -> Probability:
        return Probability(float(self.cdf(high) - self.cdf(low)), resolution=_RESOLUTION)

    def moments(self) -> Moments:
        if self.measure == "rd":
            (mean, sd), (other_mean, other_sd) = self.treatment.moments(), self.control.moments()
            return mean - other_mean, float(np.hypot(sd, other_sd))
        first, second = (self._moment(self.treatment, power) * self._moment(self.control, -power) for power in (1, 2))
        sd = float(np.sqrt(max(second - first**2, 0))) if np.isfinite(second) else None
        return first if np.isfinite(first) else None, sd

    def _moment(self, risk: Prior, power: int) -> float:
        """The mean of a power of the risk or of its odds, which may be infinite."""
        total = 0.0
        for weight, beta in components(risk):
            a, b = beta.a + power, beta.b - power * (self.measure == "or")
            total += weight * np.exp(betaln(a, b) - betaln(beta.a, beta.b)) if min(a, b) > 0 else np.inf
        return float(total)
