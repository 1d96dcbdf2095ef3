"""Where a design can go: every pathway of a few cohorts, and how whole trials end.

Trials that reach the same counts and the same next dose have the same future, so they are merged and computed
once. Exact results follow every outcome of each cohort; a simulation deals a state's trials out among them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from scipy.special import comb

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.designs.crm.states import Decisions, Plan, States, distinct
from clinbayes.designs.crm.validate import whole

MAX_PATHWAYS, MAX_TRIALS, MAX_SIMULATED_PATIENTS = 20_000, 1_000_000, 500
_BLOCK = 2**17  # states decided at once
_MOST_AT_A_DOSE = 6  # in 3+3, which has no sample size


@dataclass(frozen=True)
class Pathway:
    """Cohorts to come, each as (dose, size, events), and the decision that follows them."""

    cohorts: tuple[tuple[int, int, int], ...]
    next_dose: int
    selected: int
    rule: int


@dataclass(frozen=True, eq=False)
class Endings:
    """The ways in which trials end, each with a ``weight``: its paths, its simulated trials, or its probability."""

    patients: Array
    events: Array
    selected: Array
    rule: Array
    weight: Array

    def under(self, truth: Sequence[float]) -> Self:
        """Turn the path counts of `every_trial` into probabilities, for a true probability at each dose."""
        logs = np.log(np.maximum(np.array([truth, 1 - np.array(truth)]), 1e-300))
        log_path = self.events @ logs[0] + (self.patients - self.events) @ logs[1]
        return replace(self, weight=self.weight * np.exp(log_path))


def pathways(plan: Plan, states: States, cohorts: int) -> list[Pathway]:
    """From one trial: the decision now, and after every outcome of each of the next cohorts, in the tree's order."""
    if states.pending:
        raise InputError("Some patients are still in follow-up, and pathways need every outcome. Use crm next.")
    found: list[Pathway] = []
    paths: list[tuple[tuple[int, int, int], ...]] = [()]
    for depth in range(cohorts + 1):
        decisions = plan.decide(states)
        found += map(Pathway, paths, *(column.tolist() for column in vars(decisions).values()))
        if depth == cohorts or not decisions.next_dose.any():
            break
        size = _next_size(plan, states)
        rows, events = np.nonzero(np.outer(decisions.next_dose, np.ones(size + 1)))
        if len(rows) > MAX_PATHWAYS:
            raise InputError(f"{cohorts} cohorts give over {MAX_PATHWAYS:,} pathways. Ask for {depth} or fewer.")
        doses = decisions.next_dose[rows]
        paths = [(*paths[row], (int(dose), size, int(n))) for row, dose, n in zip(rows, doses, events, strict=True)]
        states = states.after(rows, doses, size, events)
    return sorted(found, key=lambda pathway: pathway.cohorts)


def every_trial(plan: Plan, most_states: float = np.inf) -> Endings | None:
    """Every ending with its number of paths, which no true curve affects; None if the states would be too many."""
    return _walk(plan, 1.0, lambda paths, _, size: np.outer(paths, comb(size, np.arange(size + 1))), most_states)


def simulated_trials(plan: Plan, truth: Sequence[float], trials: int, rng: np.random.Generator) -> Endings:
    """The endings of independent simulated trials, each with its number of trials."""
    p = np.array(truth, float)[:, None]

    @cache
    def binomial(size: int) -> Array:
        """By dose, the probability of each number of events in a cohort."""
        events = np.arange(size + 1)
        return comb(size, events) * p**events * (1 - p) ** (size - events)

    def deal(counts: Array, dose: Array, size: int) -> Array:
        return rng.multinomial(counts.astype(int), binomial(size)[dose - 1])

    endings = _walk(plan, whole(trials, "The number of trials", MAX_TRIALS), deal, np.inf)
    assert endings is not None
    return endings


def _walk(plan: Plan, total: float, split: Callable[[Array, Array, int], Array], most_states: float) -> Endings | None:
    """``split(weight, dose, size)`` shares each state's weight among the next cohort's numbers of events."""
    longest = whole(
        plan.patients or _MOST_AT_A_DOSE * plan.levels, "The sample size of a simulated trial", MAX_SIMULATED_PATIENTS
    )
    states, weight, ended = States.empty(plan.levels), np.array([total]), []
    dose = plan.decide(states).next_dose
    while len(weight):
        size = _next_size(plan, states)
        shares = split(weight, dose, size)
        rows, events = np.nonzero(shares)
        # States seldom grow fewer, so there is no need to reach the limit to know that it will be passed.
        cohorts_left = np.ceil((longest - states.patients[0].sum()) / plan.cohort)
        if len(rows) * cohorts_left > most_states:
            return None
        most_states -= len(rows)
        states, weight = states.after(rows, dose[rows], size, events), shares[rows, events]
        decisions = _decide_in_blocks(plan, states)
        over, going = np.flatnonzero(decisions.next_dose == 0), np.flatnonzero(decisions.next_dose)
        ended.append([a[over] for a in (states.patients, states.events, decisions.selected, decisions.rule, weight)])
        dose = decisions.next_dose[going]
        rows, kind = distinct(states.patients[going], states.events[going], dose.astype(np.int16))
        states, dose, weight = states[going[rows]], dose[rows], np.bincount(kind, weight[going])
    return Endings(*map(np.concatenate, zip(*ended, strict=True)))


def _decide_in_blocks(plan: Plan, states: States) -> Decisions:
    if len(states.dose) <= _BLOCK:
        return plan.decide(states)
    blocks = [vars(plan.decide(states[i : i + _BLOCK])).values() for i in range(0, len(states.dose), _BLOCK)]
    return Decisions(*map(np.concatenate, zip(*blocks, strict=True)))


def _next_size(plan: Plan, states: States) -> int:
    """The last cohort is cut short at the sample size. All the trials have the same number of patients."""
    return min(plan.cohort, plan.patients - int(states.patients[0].sum())) if plan.patients else plan.cohort
