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
from clinbayes.core.machine import one_thread
from clinbayes.designs.crm.states import Decisions, Plan, States, distinct
from clinbayes.designs.crm.validate import whole

MAX_PATHWAYS, MAX_TRIALS, MAX_SIMULATED_PATIENTS = 20_000, 1_000_000, 500
_MAX_TRIAL_DOSES = 30_000_000  # trials times doses
_BLOCK = 2**19  # states times doses decided at once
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
    """The ways in which trials end, each with a ``weight``: its paths, its simulated trials, or its probability.

    Only trials that enrol during follow-up have a ``duration``.
    """

    patients: Array
    events: Array
    selected: Array
    rule: Array
    weight: Array
    duration: Array | None = None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The endings of all the parts."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column) for column in columns if column[0] is not None))

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values() if column is not None))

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

    endings = _walk(plan, trial_count(trials, plan.levels), deal, np.inf)
    assert endings is not None
    return endings


def trial_count(trials: int, levels: int) -> int:
    """Refuse more trials than memory allows."""
    return whole(trials, "The number of trials", min(MAX_TRIALS, _MAX_TRIAL_DOSES // levels))


def simulated_size(plan: Plan) -> int:
    """The most patients that a simulated trial can have."""
    if plan.patients is None:
        return _MOST_AT_A_DOSE * plan.levels
    return whole(plan.patients, "The sample size of a simulated trial", MAX_SIMULATED_PATIENTS)


@one_thread()
def _walk(plan: Plan, total: float, split: Callable[[Array, Array, int], Array], most_states: float) -> Endings | None:
    """``split(weight, dose, size)`` shares each state's weight among the next cohort's numbers of events."""
    longest = simulated_size(plan)
    states, weight = States.empty(plan.levels), np.array([total])
    ended: list[Endings] = []
    dose = plan.decide(states).next_dose
    while True:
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
        dose = decisions.next_dose
        endings = Endings(states.patients, states.events, decisions.selected, decisions.rule, weight)
        if not dose.any():
            return Endings.joined([*ended, endings])
        if not dose.all():
            ended.append(endings[np.flatnonzero(dose == 0)])
        rows, kind = distinct(states.patients, states.events, dose.astype(np.int16))
        going = np.flatnonzero(dose[rows])
        states, dose, weight = states[rows[going]], dose[rows[going]], np.bincount(kind, weight)[going]


def _decide_in_blocks(plan: Plan, states: States) -> Decisions:
    step = _BLOCK // plan.levels
    if len(states.dose) <= step:
        return plan.decide(states)
    blocks = [vars(plan.decide(states[i : i + step])).values() for i in range(0, len(states.dose), step)]
    return Decisions(*map(np.concatenate, zip(*blocks, strict=True)))


def _next_size(plan: Plan, states: States) -> int:
    """The last cohort is cut short at the sample size. All the trials have the same number of patients."""
    return min(plan.cohort, plan.patients - int(states.patients[0].sum())) if plan.patients else plan.cohort
