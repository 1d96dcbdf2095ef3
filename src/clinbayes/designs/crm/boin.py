"""The Bayesian optimal interval design (Liu and Yuan, Applied Statistics 2015;64:507). It has no dose model."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
from scipy.special import logit

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction, require_positive
from clinbayes.designs.crm import closing
from clinbayes.designs.crm.states import Clause, Decisions, States, at_dose
from clinbayes.designs.crm.validate import require_amounts_for_unit, rising, sizes

TOO_LOW, TOO_HIGH = 0.6, 1.4  # the bounds on an acceptable toxicity, as multiples of the target
_PSEUDO_COUNT = 0.05  # of the beta prior, when a dose is selected


@dataclass(frozen=True)
class Boin:
    """The Bayesian optimal interval design. Doses count from 1.

    The dose rises, stays or falls by the rate of toxicity seen at the current dose. A dose with 3 or more patients
    that is over 95% likely, under a uniform prior, to exceed the target is eliminated with those above it. At the
    end, the design selects the tried dose whose isotonic estimate is nearest the target.

    Attributes
    ----------
    levels, target
        The number of doses, and the probability of toxicity sought.
    start, cohort, patients
        The first dose, the size of a cohort, and the sample size.
    doses, dose_unit
        The doses' amounts and their unit.
    event_name
        What reports call the toxicity, if not "DLT". A report's ``outcome_name`` sets it too.
    enough_at_dose
        Stop when the design would stay at a dose that has this many patients.
    stop_certainty
        Stop with no dose when this sure, below the 0.95 of elimination, that the lowest dose is above the target.

    Examples
    --------
    >>> [round(rate, 3) for rate in Boin(levels=5, target=0.3).boundaries]
    [0.236, 0.359]
    """

    MAX_TARGET = 1 / TOO_HIGH
    outcome = "toxicity"
    waits_for_outcomes = True

    levels: int
    target: float
    start: int = 1
    cohort: int = 3
    patients: int | None = None
    _: KW_ONLY
    doses: Sequence[float] | None = None
    dose_unit: str | None = None
    event_name: str | None = None
    enough_at_dose: int | None = None
    stop_certainty: float = closing.CERTAINTY

    def __post_init__(self) -> None:
        if require_fraction(self.target, "The target") >= self.MAX_TARGET:
            raise InputError(f"BOIN needs a target between 0 and 0.71, not {self.target:g}.")
        if require_fraction(self.stop_certainty, "--stop-certainty") > closing.CERTAINTY:
            raise InputError(
                f"BOIN eliminates any dose at a certainty of {closing.CERTAINTY:g}. Give a --stop-certainty below that."
            )
        vars(self).update(sizes(self, self.levels), levels=int(self.levels))
        require_amounts_for_unit(self)
        if self.doses is not None:
            doses = vars(self)["doses"] = rising(self.doses, "--doses", require_positive)
            if len(doses) != self.levels:
                raise InputError(f"--doses has {len(doses)} amounts for {self.levels} levels. Give one for each.")

    @property
    def boundaries(self) -> tuple[float, float]:
        """Rise at or below the first toxicity rate, and fall at or above the second."""
        rates = self.target * np.array([TOO_LOW, 1, TOO_HIGH])
        rise, fall = -np.diff(np.log1p(-rates)) / np.diff(logit(rates))
        return float(rise), float(fall)

    def open_doses(self, states: States) -> Array:
        """By trial, the highest dose that is not eliminated, however the patients in follow-up fare."""
        highest = closing.highest_open(replace(states, pending=()), self.target)
        if self.stop_certainty == closing.CERTAINTY:
            return highest
        stopping = closing.closing_events(int(states.patients.max()), self.target, self.stop_certainty)
        return np.where(states.events[:, 0] < stopping[states.patients[:, 0]], highest, 0)

    def decide(self, states: States) -> Decisions:
        """Each trial's next dose, selected dose and rule. The rule ``FOLLOW_UP``, with no dose, means wait."""
        if states.pending:
            return self._despite_follow_up(states)
        patients, events, highest = states.patients, states.events, self.open_doses(states)
        treated = at_dose(patients, states.dose)
        rate = at_dose(events, states.dose) / np.maximum(treated, 1)
        rise, fall = self.boundaries
        wanted = np.clip(states.dose + (rate <= rise) - (rate >= fall), 1, self.levels)
        allowed = np.minimum(wanted, highest)
        full = patients.sum(axis=1) >= (self.patients or np.inf)
        settled = (allowed == states.dose) & (treated >= (self.enough_at_dose or np.inf))
        rule = np.select(
            [states.dose == 0, highest == 0, full, settled, wanted > highest],
            [Clause.START, Clause.TOO_TOXIC, Clause.SAMPLE_SIZE, Clause.ENOUGH_AT_DOSE, Clause.CLOSED_DOSE],
            Clause.MODEL,
        )
        dose = np.select([states.dose == 0, ~(full | settled)], [self.start, allowed])
        selected, over = np.zeros_like(dose), dose == 0
        if over.any():
            selected[over] = self.select(states[over])
        return Decisions(dose, selected, rule)

    def estimates(self, states: States, highest: Array) -> Array:
        """By trial and dose, the isotonic estimate among the tried doses up to ``highest``; NaN at the others."""
        usable = (states.followed > 0) & (np.arange(self.levels) < highest[:, None])
        used = usable.any(axis=0)
        shapes = states.followed[:, used] + 2 * _PSEUDO_COUNT
        rates = (states.events[:, used] + _PSEUDO_COUNT) / shapes
        precisions = (shapes + 1) / (rates * (1 - rates))
        pooled = np.empty(usable.shape)
        pooled[:, used] = isotonic(rates, np.where(usable[:, used], precisions, 1e-30))  # next to no weight
        return np.where(usable, pooled, np.nan)

    def select(self, states: States) -> Array:
        """By trial, the dose selected if it ended now; 0 for none."""
        pooled = self.estimates(states, self.open_doses(states))
        # Of doses pooled together, the highest is taken below the target and the lowest above it.
        distance = np.abs(pooled + 1e-10 * np.arange(self.levels) - self.target)
        unusable = np.isnan(pooled)
        return ~unusable.all(axis=1) * (1 + np.where(unusable, np.inf, distance).argmin(axis=1))

    def _despite_follow_up(self, states: States) -> Decisions:
        """A decision stands only if it is the same whether none or all of those in follow-up have a toxicity."""
        best = self.decide(replace(states, pending=()))
        worst = self.decide(replace(states, events=states.events + states.patients - states.followed, pending=()))
        stands = (best.next_dose == worst.next_dose) & ((best.next_dose > 0) | (best.rule == Clause.TOO_TOXIC))
        return Decisions(best.next_dose * stands, 0 * best.selected, np.where(stands, best.rule, Clause.FOLLOW_UP))


def isotonic(values: Array, weights: Array) -> Array:
    """The weighted isotonic regression of each row, by the max-min formula."""
    values, weights = np.ascontiguousarray(values.T), np.ascontiguousarray(weights.T)
    fitted = np.full(values.shape, -np.inf)
    for first in range(len(values)):
        means = np.cumsum(values[first:] * weights[first:], axis=0) / np.cumsum(weights[first:], axis=0)
        fitted[first:] = np.maximum(fitted[first:], np.minimum.accumulate(means[::-1])[::-1])
    return fitted.T
