"""The two designs without a dose model that a CRM is usually set against."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.designs.crm.closing import highest_open, own_probability
from clinbayes.designs.crm.states import Clause, Decisions, States, at_dose, leading

_TOO_LOW, _TOO_HIGH = 0.6, 1.4  # BOIN's bounds on an acceptable toxicity, as multiples of the target
_PSEUDO_COUNT = 0.05  # BOIN's beta prior, when it selects a dose


@dataclass(frozen=True)
class ThreePlusThree:
    """Rise after 0 of 3 or 1 of 6 toxic, and fall after 2. The dose selected has at most 1 of 6."""

    levels: int
    start: int = 1
    cohort = 3
    patients = None

    def decide(self, states: States) -> Decisions:
        highest = leading(states.events < 2)
        here = np.minimum(states.dose, highest)
        treated, toxic = at_dose(states.patients, here), at_dose(states.events, here)
        rise = (here < highest) & ((treated >= 6) | ((treated >= 3) & (toxic == 0)))
        rule = np.select(
            [states.dose == 0, highest == 0, ~rise & (treated >= 6)],
            [Clause.START, Clause.TOO_TOXIC, Clause.ENOUGH_AT_DOSE],
            Clause.MODEL,
        )
        return Decisions(np.select([rule == Clause.START, rule == Clause.MODEL], [self.start, here + rise]), here, rule)


@dataclass(frozen=True)
class Boin:
    """The Bayesian optimal interval design (Liu and Yuan 2015), with its usual settings.

    A dose with 3 or more patients that is over 95% likely, under a uniform prior, to exceed the target is
    eliminated with those above it. At the end, it selects the tried dose whose isotonic estimate is nearest.
    """

    MAX_TARGET = 1 / _TOO_HIGH

    levels: int
    target: float
    start: int = 1
    cohort: int = 3
    patients: int | None = None

    def __post_init__(self) -> None:
        if not 0 < self.target < self.MAX_TARGET:
            raise InputError(f"BOIN needs a target between 0 and 0.71, not {self.target:g}.")

    @property
    def boundaries(self) -> tuple[float, float]:
        """Rise at or below the first toxicity rate, and fall at or above the second."""
        rates = self.target * np.array([_TOO_LOW, 1, _TOO_HIGH])
        rise, fall = -np.diff(np.log1p(-rates)) / np.diff(logit(rates))
        return float(rise), float(fall)

    def overdose_probability(self, patients: Array, events: Array) -> Array:
        """The probability that a dose's toxicity is above the target, from its own counts."""
        return own_probability(patients, events, self.target)

    def decide(self, states: States) -> Decisions:
        patients, events = states.patients, states.events
        highest = highest_open(states, self.target)
        rate = at_dose(events, states.dose) / np.maximum(at_dose(patients, states.dose), 1)
        rise, fall = self.boundaries
        wanted = np.clip(states.dose + (rate <= rise) - (rate >= fall), 1, self.levels)
        rule = np.select(
            [states.dose == 0, highest == 0, patients.sum(axis=1) >= (self.patients or np.inf), wanted > highest],
            [Clause.START, Clause.TOO_TOXIC, Clause.SAMPLE_SIZE, Clause.OVERDOSE_CONTROL],
            Clause.MODEL,
        )
        dose = np.select([rule == Clause.START, rule != Clause.SAMPLE_SIZE], [self.start, np.minimum(wanted, highest)])
        selected, over = np.zeros_like(dose), dose == 0
        selected[over] = self._select(patients[over], events[over], highest[over])
        return Decisions(dose, selected, rule)

    def _select(self, patients: Array, events: Array, highest: Array) -> Array:
        usable = (patients > 0) & (np.arange(self.levels) < highest[:, None])
        shapes = patients + 2 * _PSEUDO_COUNT
        rates = (events + _PSEUDO_COUNT) / shapes
        precisions = (shapes + 1) / (rates * (1 - rates))
        pooled = isotonic(rates, np.where(usable, precisions, 1e-30))  # an unusable dose has next to no weight
        # Of doses pooled together, the highest is taken below the target and the lowest above it.
        distance = np.abs(pooled + 1e-10 * np.arange(self.levels) - self.target)
        return usable.any(axis=1) * (1 + np.where(usable, distance, np.inf).argmin(axis=1))


def isotonic(values: Array, weights: Array) -> Array:
    """The weighted isotonic regression of each row, by the max-min formula."""
    values, weights = np.ascontiguousarray(values.T), np.ascontiguousarray(weights.T)
    fitted = np.full(values.shape, -np.inf)
    for first in range(len(values)):
        means = np.cumsum(values[first:] * weights[first:], axis=0) / np.cumsum(weights[first:], axis=0)
        fitted[first:] = np.maximum(fitted[first:], np.minimum.accumulate(means[::-1])[::-1])
    return fitted.T
