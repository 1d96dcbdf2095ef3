"""Numbers of one quantity, such as a table's column, written with the same decimals."""

import statistics
from collections.abc import Sequence

from clinbayes.core.text import decimals_for, number, with_decimals, with_interval

type Interval = tuple[float, float, float]  # the centre, the lower limit and the upper limit

_LARGE = 1000  # a value this far above a column with decimals would gain only false precision from them


def intervals_alike(intervals: Sequence[Interval], scale: float = 1) -> list[str]:
    """Write each, times ``scale``, with the decimals that suit most of them. A scale of 100 makes percentages."""
    scaled = [(scale * centre, scale * lower, scale * upper) for centre, lower, upper in intervals]
    decimals = statistics.median_high([decimals_for(*each, percent=scale == 100) for each in scaled] or [0])
    return [with_interval(*each, decimals=decimals) for each in scaled]


def numbers_alike(values: Sequence[float | None], digits: int = 3) -> list[str]:
    """Write each with the decimals that give most of them ``digits`` significant figures."""
    alone = [number(value, digits) for value in values if value]
    plain = [text for text in alone if text[-1].isdigit() and "e" not in text]
    if not plain:
        return [number(value, digits) for value in values]
    decimals = statistics.median_high(len(text.partition(".")[2]) for text in plain)
    return ["–" if value is None else with_decimals(value, decimals * (abs(value) < _LARGE)) for value in values]
