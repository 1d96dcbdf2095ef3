"""The two designs without a dose model that a CRM is usually set against."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincc, logit

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.designs.crm.states import Decisions, Rule, States, at_dose, leading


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
            [Rule.START, Rule.TOO_TOXIC, Rule.ENOUGH_AT_DOSE],
            Rule.MODEL,
        )
        return Decisions(np.select([rule == Rule.START, rule == Rule.MODEL], [self.start, here + rise]), here, rule)


@dataclass(frozen=True)
class Boin:
    """The Bayesian optimal interval design (Liu and Yuan 2015), with its usual settings.

    A dose with 3 or more patients that is over 95% likely, under a uniform prior, to exceed the target is
    eliminated with those above it. At the end, it selects the tried dose whose isotonic estimate is nearest.
    """

    MAX_TARGET = 1 / 1.4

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
        rates = self.target * np.array([0.6, 1, 1.4])
        rise, fall = -np.diff(np.log1p(-rates)) / np.diff(logit(rates))
        return float(rise), float(fall)

    def overdose_probability(self, patients: Array, events: Array) -> Array:
        """The probability that a dose's toxicity is above the target, from its own counts."""
        events_seen, others = np.ogrid[: events.max() + 1, : patients.max() + 1]
        return betaincc(1 + events_seen, 1 + others, self.target)[events, patients - events]

    def decide(self, states: States) -> Decisions:
        patients, events = states.patients, states.events
        highest = leading((patients < 3) | (self.overdose_probability(patients, events) <= 0.95))
        rate = at_dose(events, states.dose) / np.maximum(at_dose(patients, states.dose), 1)
        wanted = np.clip(states.dose + (rate <= self.boundaries[0]) - (rate >= self.boundaries[1]), 1, self.levels)
        rule = np.select(
            [states.dose == 0, highest == 0, patients.sum(axis=1) >= (self.patients or np.inf), wanted > highest],
            [Rule.START, Rule.TOO_TOXIC, Rule.SAMPLE_SIZE, Rule.OVERDOSE_CONTROL],
            Rule.MODEL,
        )
        dose = np.select([rule == Rule.START, rule != Rule.SAMPLE_SIZE], [self.start, np.minimum(wanted, highest)])
        selected, over = np.zeros_like(dose), dose == 0
        selected[over] = self._select(patients[over], events[over], highest[over])
        return Decisions(dose, selected, rule)

    def _select(self, patients: Array, events: Array, highest: Array) -> Array:
        usable = (patients > 0) & (np.arange(self.levels) < highest[:, None])
        rates = (events + 0.05) / (patients + 0.1)
        pooled = isotonic(rates, np.where(usable, (patients + 1.1) / (rates * (1 - rates)), 1e-30))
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
