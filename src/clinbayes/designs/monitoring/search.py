"""The smallest size that reaches a target, when the chance of success need not rise with every patient."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from clinbayes.designs.monitoring.scale import Measure

_LARGEST_BLOCK, _NEAR = 10, 0.005  # an allocation this near to a ratio of small numbers is taken to be in such blocks


class Sizes(NamedTuple):
    """The smallest size that reaches the target, and the one from which no larger size was found to miss it."""

    smallest: int
    lasting: int


def block(allocation: float) -> int:
    """The fewest patients who can be shared in this allocation: 2 for a half, and 3 for 0.667."""
    ratio = Fraction(allocation).limit_denominator(_LARGEST_BLOCK)
    return ratio.denominator if abs(ratio - allocation) < _NEAR else 1


def search(reaches: Callable[[int], bool], sizes: range, tooth: Callable[[int], float], probes: int) -> Sizes | None:
    """None if the largest of the sizes falls short.

    Power for counts is a saw: it falls while the critical count stays the same, and jumps when that changes. So after
    bisection, sizes are tried downward until a whole ``tooth`` of them fail, and upward until one succeeds throughout.
    A tooth of more than ``probes`` sizes is tried at that many.
    """

    @cache
    def is_enough(place: int) -> bool:
        return place >= 0 and reaches(sizes[min(place, len(sizes) - 1)])

    def edge(failing: int, enough: int) -> int:
        while enough - failing > 1:
            middle = (failing + enough) // 2
            failing, enough = (failing, middle) if is_enough(middle) else (middle, enough)
        return enough

    failing, enough = -1, 0
    while not is_enough(enough):
        if enough >= len(sizes) - 1:
            return None
        failing, enough = enough, min(2 * enough + 1, len(sizes) - 1)
    crossing = edge(failing, enough)

    width = int(np.ceil(tooth(sizes[crossing]) / sizes.step))
    stride = max(1, -(-width // probes))
    lowest = place = crossing
    while (place := place - stride) >= max(lowest - width, 0):
        lowest = place if is_enough(place) else lowest
    highest = place = crossing - 1
    while (place := place + stride) <= min(highest + width, len(sizes) - 1):
        highest = highest if is_enough(place) else place
    smallest = crossing if lowest == crossing else edge(max(lowest - stride, -1), lowest)
    lasting = crossing if highest < crossing else edge(highest, highest + stride)
    return Sizes(sizes[smallest], sizes[min(lasting, len(sizes) - 1)])


def tooth_of(scale: Measure, allocation: float = 0.5) -> Callable[[int], float]:
    """For each size, a generous bound on the patients between two jumps in power.

    A single critical count changes once in 1 / risk patients. The critical difference between two arms' counts grows as
    the square root of the size. With means and hazard ratios there are no jumps.
    """
    if scale.measure in ("risk", "efficacy"):
        risk = scale.benchmark if scale.is_one_arm else allocation / 2
        return lambda _: 4 / min(risk, 1 - risk) + 20
    return lambda size: 2.5 * size**0.5 + 12 if scale.is_binary else 0
