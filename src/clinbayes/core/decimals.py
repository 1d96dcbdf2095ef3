"""Numbers of one quantity, such as a table's column, written with the same decimals."""

import math
import statistics
from collections.abc import Iterable, Sequence

from clinbayes.core.text import number, with_interval

type Interval = tuple[float, float, float]  # the centre, the lower limit and the upper limit

_LARGE = 1000  # a value this far above a column with decimals would gain only false precision from them


def intervals_alike(intervals: Sequence[Interval]) -> list[str]:
    """Write each as `with_interval` does, but with the decimals that most of the estimates have."""
    alone = [with_interval(*each) for each in intervals]
    decimals = _usual_decimals(text.partition(" ")[0] for text in alone)
    if decimals is None or len(alone) == 1:
        return alone

    def write(centre: float, lower: float, upper: float, otherwise: str) -> str:
        if not upper - lower > 3 * 10.0**-decimals:  # the limits would run into each other
            return otherwise
        spans_zero = lower <= 0 <= upper
        middle, low, high = (_with_decimals(value, decimals, spans_zero) for value in (centre, lower, upper))
        return f"{middle} ({low} to {high})"

    return [write(*each, text) for each, text in zip(intervals, alone, strict=True)]


def numbers_alike(values: Sequence[float | None], digits: int = 3) -> list[str]:
    """Write each with the decimals that give most of them ``digits`` significant figures."""
    decimals = _usual_decimals(number(value, digits) for value in values if value)
    return [
        number(value, digits) if decimals is None or value is None else _with_decimals(value, decimals)
        for value in values
    ]


def _usual_decimals(texts: Iterable[str]) -> int | None:
    plain = [text for text in texts if text[-1].isdigit() and "e" not in text]
    return statistics.median_high(len(text.partition(".")[2]) for text in plain) if plain else None


def _with_decimals(value: float, decimals: int, may_vanish: bool = False) -> str:
    """A value that would round to zero keeps a figure of its own, unless it ``may_vanish``."""
    if not math.isfinite(value) or abs(value) >= (_LARGE if decimals else 1e7):
        return number(value)
    if value and not may_vanish and not round(value, decimals):
        return number(value, 1)
    return f"{value:z,.{decimals}f}"
