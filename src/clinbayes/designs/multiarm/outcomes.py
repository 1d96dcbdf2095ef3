"""The two kinds of outcome: how a cohort's results arise, and the posterior of each arm.

Both work on a scale where higher is better, whatever the user's outcome. Totals are shaped (statistic, arm, trial),
and their first two statistics are the number of patients and the sum of their outcomes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import expit, gammaln, log_expit, log_softmax

from clinbayes.core.arrays import Array, Numeric
from clinbayes.designs.multiarm.quadrature import REACH, ArmPosteriors
from clinbayes.priors import Prior
from clinbayes.priors.conjugate import parameters

_SHARPEST_FLANK = 1.0  # however few the events, a beta's density falls this sharply on one side, in log odds


@dataclass(frozen=True)
class BinaryArms:
    """A beta or a mixture of betas on each arm's risk of the event. Integrals are over the log odds of doing well."""

    priors: Sequence[Prior]
    harmful: bool

    quantity: ClassVar[str] = "risk"
    statistics: ClassVar[int] = 2

    def internal(self, risks: Numeric) -> Numeric:
        """The chance of the good outcome."""
        return 1 - risks if self.harmful else risks

    @property
    def unit(self) -> float:
        """The change in the user's outcome for a rise of 1 on the scale where higher is better."""
        return -1.0 if self.harmful else 1.0

    def draw(self, patients: Array, truth: Array, _: float, rng: np.random.Generator) -> Array:
        """The totals of a cohort with these average risks."""
        return np.array([patients, rng.binomial(patients, self.internal(truth)[:, None])])

    @cached_property
    def _components(self) -> Array:
        arm, weight, a, b = _stacked(self.priors)
        return np.array([arm, weight, b, a] if self.harmful else [arm, weight, a, b])

    def posteriors(self, totals: Array) -> ArmPosteriors:
        """The conjugate update of every component."""
        arms = self._components[0].astype(int)
        weight, prior_a, prior_b = self._components[1:, :, None]
        patients, good = totals[:, arms]
        a, b = prior_a + good, prior_b + patients - good
        log_beta = _log_beta(a, b)
        log_weight = _log_weights(arms, np.log(weight) + log_beta - _log_beta(prior_a, prior_b))
        mode, variance = np.log(a / b), 1 / a + 1 / b

        def tail(shape: Array) -> Array:
            """Normal while the shape is large, and exponential when it is small."""
            exponential = REACH**2 / 2 / shape
            return np.sqrt(REACH**2 * variance + exponential**2) + exponential / 3

        scale = 1 / np.sqrt(1 / variance + _SHARPEST_FLANK)
        coefficients = np.stack([a, b, log_weight - log_beta], axis=-1)
        return ArmPosteriors(arms, coefficients, mode, scale, mode - tail(a), mode + tail(b))

    @staticmethod
    def basis(log_odds: Array) -> Array:
        """What the coefficients multiply to give a log density."""
        return np.array([log_expit(log_odds), log_expit(-log_odds), np.ones_like(log_odds)])

    @staticmethod
    def shifted(log_odds: Numeric, difference: float) -> Numeric:
        """The log odds of a chance that is higher by ``difference``; infinite where there is none."""
        with np.errstate(divide="ignore"):
            good, bad = expit(log_odds) + difference, expit(-log_odds) - difference
            return np.log(np.maximum(good, 0)) - np.log(np.maximum(bad, 0))


@dataclass(frozen=True)
class ContinuousArms:
    """Normal outcomes, and a normal or a mixture of normals on each arm's mean.

    An arm's variance is estimated from its own patients, with the planned one counting as one more degree of freedom
    so that an arm with one patient or none has an estimate. Values are measured from ``origin``, in SDs.
    """

    priors: Sequence[Prior]
    harmful: bool
    sds: Sequence[float]
    origin: float

    quantity: ClassVar[str] = "mean"
    statistics: ClassVar[int] = 3  # the last is the sum of squares

    def internal(self, means: Numeric) -> Numeric:
        """The standardised outcome."""
        return (means - self.origin) / self.unit

    @property
    def unit(self) -> float:
        """The change in the user's outcome for a rise of 1 on the scale where higher is better."""
        return -self.sds[0] if self.harmful else self.sds[0]

    @property
    def _variances(self) -> Array:
        return (np.array(self.sds)[:, None] / self.unit) ** 2

    def draw(self, patients: Array, truth: Array, drift: float, rng: np.random.Generator) -> Array:
        """The totals of a cohort with these average means, which move steadily by ``drift`` while it enters."""
        variance = self._variances + (drift / self.unit) ** 2 / 12
        total = rng.normal(patients * self.internal(truth)[:, None], np.sqrt(patients * variance))
        about_mean = 2 * variance * rng.standard_gamma(np.maximum(patients - 1, 0) / 2)
        return np.array([patients, total, about_mean + total**2 / np.maximum(patients, 1)])

    @cached_property
    def _components(self) -> Array:
        arm, weight, mean, sd = _stacked(self.priors)
        return np.array([arm, weight, self.internal(mean), (self.unit / sd) ** 2])

    def posteriors(self, totals: Array) -> ArmPosteriors:
        """The conjugate update of every component, at the estimated variance."""
        arms = self._components[0].astype(int)
        weight, prior_mean, prior_precision = self._components[1:, :, None]
        patients, total, squares = totals[:, arms]
        divisor = np.maximum(patients, 1)
        observed = total / divisor
        variance = (self._variances[arms] + squares - total * observed) / divisor
        precision = prior_precision + patients / variance
        mean = (prior_precision * prior_mean + total / variance) / precision
        kept = prior_precision / precision
        log_evidence = (np.log(kept) - kept * patients / variance * (observed - prior_mean) ** 2) / 2
        log_weight = _log_weights(arms, np.log(weight) + log_evidence)
        constant = log_weight + (np.log(precision / (2 * np.pi)) - precision * mean**2) / 2
        coefficients, sd = np.stack([-precision / 2, precision * mean, constant], axis=-1), precision**-0.5
        return ArmPosteriors(arms, coefficients, mean, sd, mean - REACH * sd, mean + REACH * sd)

    @staticmethod
    def basis(mean: Array) -> Array:
        """What the coefficients multiply to give a log density."""
        return np.array([mean**2, mean, np.ones_like(mean)])

    def shifted(self, mean: Numeric, difference: float) -> Numeric:
        """The mean that is better by ``difference``, in the user's units."""
        return mean + difference / abs(self.unit)


def _stacked(priors: Sequence[Prior]) -> Array:
    """The arm, weight and two parameters of every component, as four rows."""
    return np.array([(arm, *part) for arm, prior in enumerate(priors) for part in parameters(prior).T]).T


def _log_beta(a: Array, b: Array) -> Array:
    return gammaln(a) + gammaln(b) - gammaln(a + b)


def _log_weights(arms: Array, unnormalised: Array) -> Array:
    """Each component's posterior weight within its arm."""
    found = np.zeros_like(unnormalised)
    for arm in np.flatnonzero(np.bincount(arms) > 1):
        found[arms == arm] = log_softmax(unnormalised[arms == arm], axis=0)
    return found
