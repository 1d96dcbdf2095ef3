"""The superiority threshold for a type I error. Raising that threshold never raises a design's chance of success."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction
from clinbayes.designs.monitoring.rules import Rules, Trials

_LOWEST, _HIGHEST = 500_000, 999_999  # thresholds, in millionths
_FIRST_STEP, _GROWTH = 0.01, 4  # of a search from a guess; the first is a share of its distance from 1


def require_error(type_1_error: float) -> float:
    """Refuse a confidence level given in its place."""
    if require_fraction(type_1_error, "The type I error") >= 0.5:
        raise InputError(f"The type I error is one-sided and below 0.5, such as 0.025; not {type_1_error:g}.")
    return type_1_error


def calibrate(nulls: Sequence[Trials], rules: Rules, type_1_error: float, other_advice: str = "") -> Rules:
    """Find the lowest superiority threshold, to six decimals, whose type I error is no more than that wanted.

    One threshold for all looks is replaced. Of one for each look, the last is replaced and the others are kept.
    ``other_advice`` ends the refusal if no threshold will do.
    """
    require_error(type_1_error)
    least = _success(nulls, rules, _HIGHEST)
    if least > type_1_error:
        advice = "Raise the earlier looks' thresholds" if np.size(rules.superiority) > 1 else "Allow a larger one"
        raise InputError(f"No threshold gives a type I error under {least:.3g} in this design. {advice}{other_advice}.")
    low, high = _LOWEST - 1, _HIGHEST
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if _success(nulls, rules, middle) > type_1_error else (low, middle)
    return _with_threshold(rules, high)


@dataclass
class PowerAtError:
    """Whether designs would have a power after `calibrate`, which can be known long before their thresholds are.

    A threshold that meets both targets shows that they would, and one that misses both shows that they would not. Each
    search starts from the last one's ``threshold``, since designs of similar sizes have similar thresholds.
    """

    power: float
    type_1_error: float
    threshold: int = 990_000

    def is_reached(self, nulls: Sequence[Trials], hoped: Trials, rules: Rules) -> bool:
        """The power is that of the ``hoped`` trials."""
        low, high = _LOWEST - 1, _HIGHEST + 1
        step = max(int(_FIRST_STEP * (1e6 - self.threshold)), 1)
        while True:
            holds = _success(nulls, rules, self.threshold) <= self.type_1_error
            has_power = _success([hoped], rules, self.threshold) >= self.power
            if holds == has_power:
                return holds
            low, high = (low, self.threshold) if holds else (self.threshold, high)
            if high - low == 1:
                return False
            move = min(step, (high - low) // 2)
            self.threshold += -move if holds else move
            step *= _GROWTH


def _with_threshold(rules: Rules, millionths: int) -> Rules:
    kept = np.atleast_1d(rules.superiority)[:-1].tolist()
    return replace(rules, superiority=(*kept, millionths / 1e6) if kept else millionths / 1e6)


def _success(truths: Sequence[Trials], rules: Rules, millionths: int) -> float:
    """The largest chance of superiority, at this threshold."""
    tried = _with_threshold(rules, millionths)
    return max(trials(tried).chance("superiority").value for trials in truths)
