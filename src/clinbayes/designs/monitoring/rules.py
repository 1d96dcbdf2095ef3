"""Stopping rules, and a design's operating characteristics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Estimate
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction
from clinbayes.designs.monitoring.truth import Pair

STOPS = ("superiority", "futility", "harm")
SUPERIORITY, FUTILITY, HARM, CONTINUE = range(len(STOPS) + 1)
MAX_LOOKS = 100
MAX_SIZE = 100_000

type Thresholds = float | Sequence[float]


def split(size: int, allocation: float, whole: bool = True) -> Pair:
    """A size shared between control and treatment. Patients are ``whole``; a share of the expected events is not."""
    treated = int(allocation * size + 0.5) if whole else allocation * size
    return size - treated, treated


@dataclass(frozen=True)
class Rules:
    """When to look, and when to stop. A threshold is one number, or one for each look.

    Attributes
    ----------
    looks
        The patients with an outcome (or the cases) in both arms together at each look. The last ends the trial.
    superiority
        Stop if the probability of beating the margin is above this; 1 for never.
    futility
        Stop if the probability of an important effect is below this; 0 for never.
    harm
        Stop if the probability that treatment is worse than control is above this; 1 for never.
    futility_cases
        For a `CaseSplit`: stop if the vaccine arm has this many cases or more, at each of the first looks.
    allocation
        The share of patients given treatment; 1 for a single arm.
    adaptive
        Whether, after each look, the odds of being given treatment are multiplied by the square root of the odds
        that it is better (Thall and Wathen's rule), with each arm's share kept at ``least_share`` or more.
    predictive
        Whether the futility threshold is for the predictive probability of superiority at the last look instead.
    """

    looks: Sequence[int]
    superiority: Thresholds = 0.99
    futility: Thresholds = 0
    harm: Thresholds = 1
    futility_cases: Sequence[int] = ()
    allocation: float = 0.5
    adaptive: bool = False
    least_share: float = 0.2
    predictive: bool = False

    def __post_init__(self) -> None:
        looks = np.ravel(self.looks).astype(float)
        if not 1 <= looks.size <= MAX_LOOKS or looks.max() > MAX_SIZE:
            raise InputError(f"A design has 1 to {MAX_LOOKS} looks, and a size of at most {MAX_SIZE:,}.")
        if not (np.all(looks == np.round(looks)) and np.all(np.diff(looks, prepend=0) > 0)):
            raise InputError(
                "The looks are whole, increasing running totals with no thousands separator, as in 500,1000,1500; "
                f"not {','.join(f'{look:g}' for look in looks)}."
            )
        object.__setattr__(self, "looks", tuple(map(int, looks)))
        for stop, never, usual in zip(STOPS, (1, 0, 1), (0.99, 0.1, 0.9), strict=True):
            given = np.atleast_1d(getattr(self, stop))
            if given.size not in (1, looks.size):
                raise InputError(f"Give one {stop} threshold, or one for each of the {looks.size} looks.")
            for value in given[given != never]:
                may_rise = stop == "futility" and given.min() < 0.5  # towards the final threshold, as in BOP2
                if abs(require_fraction(value, f"A {stop} threshold") - never) > 0.5 and not may_rise:
                    raise InputError(
                        f"A {stop} threshold is a posterior probability {'above' if never else 'below'} 0.5, such "
                        f"as {usual}, or {never} for no stop; not {value:g}."
                    )
        counts = self.futility_cases
        if len(counts) > looks.size or any(c % 1 or not 1 <= c <= n for c, n in zip(counts, looks, strict=False)):
            raise InputError("The futility cases are whole numbers, one for each of the first looks, within its cases.")
        if self.allocation != 1:
            require_fraction(self.allocation, "The share allocated to treatment")
        least = require_fraction(self.least_share, "An arm's least share")
        if self.adaptive and not least <= self.allocation <= 1 - least:
            raise InputError(f"The allocation {self.allocation:g} leaves an arm under the least share, {least:g}.")

    @cached_property
    def thresholds(self) -> Array:
        """Shaped (look, stop). At the last look there is nothing left to predict."""
        thresholds = np.array([np.broadcast_to(getattr(self, stop), len(self.looks)) for stop in STOPS], float).T
        thresholds[-1, FUTILITY] *= not self.predictive
        return thresholds

    @property
    def treated(self) -> Array:
        """The patients on treatment at each look, under fixed allocation in blocks."""
        return np.array([treated for _, treated in self.arms()])

    def arms(self, whole: bool = True) -> list[Pair]:
        """The sizes of the control and treatment arms at each look."""
        return [split(size, self.allocation, whole) for size in self.looks]

    def decide(self, look: int, chances: Array) -> Array:
        """The index in `STOPS`, or 3 to go on, from probabilities shaped (stop, ...). Harm wins, then superiority."""
        superiority, futility, harm = self.thresholds[look]
        beats, matters, harms = chances
        decisions = np.full(beats.shape, CONTINUE)
        if futility > 0:
            decisions[matters < futility] = FUTILITY
        if superiority < 1:
            decisions[beats > superiority] = SUPERIORITY
        if harm < 1:
            decisions[harms > harm] = HARM
        return decisions

    def non_binding(self) -> Self:
        """The rules of a committee that ignores futility and harm."""
        return replace(self, futility=0, harm=1, futility_cases=())


@dataclass(frozen=True)
class Characteristics:
    """What a design does under one truth. ``trials`` is 0 if that is known exactly.

    Attributes
    ----------
    stops
        The probability of stopping at each look for each reason, shaped (look, stop).
    size
        The expected number of patients, or of cases.
    treated
        The expected share of a trial's patients who are given treatment.
    """

    stops: Array
    size: Estimate
    treated: Estimate
    trials: int = 0

    @classmethod
    def exact(cls, stops: Array, looks: Sequence[int], shares: Array) -> Self:
        """From the stops, and the share on treatment at each look."""
        ends = stops[:-1].sum(axis=1)
        ends = np.r_[ends, 1 - ends.sum()]
        return cls(stops, Estimate(float(ends @ looks)), Estimate(float(ends @ shares)))

    def chance(self, ending: str) -> Estimate:
        """The probability of ending in one of `STOPS`, ``"inconclusive"`` or ``"early"``, with its error."""
        chances = dict(zip(STOPS, self.stops.sum(axis=0), strict=True))
        chances |= {"inconclusive": 1 - self.stops.sum(), "early": self.stops[:-1].sum()}
        p = float(np.clip(chances[ending], 0, 1))
        if not self.trials:
            return Estimate(p, 0)
        variance = max(p * (1 - p), 1 / self.trials)  # an ending that was never seen is still uncertain
        return Estimate(p, float(np.sqrt(variance / self.trials)))


type Trials = Callable[[Rules], Characteristics]  # the rules may differ in their thresholds only
