"""Numbers as a reader wants them."""

import math
import re
from collections.abc import Iterable

# Control and direction-changing characters, which would let a label rewrite the terminal, and those that XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_TINY, _HUGE = 1e-4, 1e7  # beyond these, a number is written with an exponent


def printable(text: str) -> str:
    """Replace control characters with spaces."""
    return _UNPRINTABLE.sub(" ", text)


def number(value: float | None, digits: int = 3) -> str:
    """Write a number to ``digits`` significant figures, or a dash for one that does not exist."""
    if value is None or math.isnan(value):
        return "–"
    return _rounded(value, abs(value), digits)


def percent(probability: float, resolution: float = 0.001) -> str:
    """Write a probability as a percentage that is never 0% or 100%."""
    if probability < resolution:
        return f"<{100 * resolution:.2g}%"
    if probability > 1 - resolution:
        return f">{100 - float(f'{100 * resolution:.2g}'):g}%"
    return f"{100 * probability:.1f}%"


def p_value(value: float) -> str:
    """Write a predictive p-value."""
    return "<0.001" if value < 0.001 else f"{value:.3f}" if value < 0.1 else f"{value:.2f}"


def decimals_for(centre: float, lower: float, upper: float, percent: bool = False) -> int:
    """The decimals of an estimate and its limits: a journal's usual ones, or more if the interval is narrow.

    The usual ones are two below 10 and one below 100, but never more than one for a ``percent``.
    """
    width, spans_zero = upper - lower, lower <= 0 <= upper
    size = max(abs(centre), width / 4 if spans_zero and math.isfinite(width) else 0)
    usual = 0 if size >= 100 else 1 if size >= 10 or percent else 2
    need_two_figures = [width] if spans_zero else [width, abs(centre)]
    return max([usual, *(_decimals_of(each, 2) for each in need_two_figures if 0 < each < math.inf)])


def with_decimals(value: float, decimals: int, may_vanish: bool = False) -> str:
    """Write a number with fixed decimals. One that would round to 0 keeps a figure, unless it ``may_vanish``."""
    if not math.isfinite(value) or abs(value) >= _HUGE:
        return number(value, 2)
    if value and not may_vanish and not round(value, decimals):
        return number(value, 1)
    return f"{value:z,.{decimals}f}"


def with_interval(
    centre: float, lower: float, upper: float, unit: str = "", kind: str = "", *, decimals: int | None = None
) -> str:
    """Write ``0.77 (0.56 to 1.04)``. The ``decimals`` are by default those of `decimals_for`.

    Other decimals are used only if they keep the limits apart.
    """
    width, spans_zero = upper - lower, lower <= 0 <= upper
    if decimals is None or not width > 3 * 10.0**-decimals:
        decimals = decimals_for(centre, lower, upper, unit == "%")

    def write(value: float, may_vanish: bool) -> str:
        if max(abs(lower), abs(upper)) < _TINY or min(abs(lower), abs(upper)) >= _HUGE:
            return _rounded(value, width / 2.5 if spans_zero else min(width / 2.5, abs(value)), 2) + unit
        return with_decimals(value, 0 if min(abs(value), width) >= 100 else decimals, may_vanish) + unit

    # A limit shows which side of 0 it is on, unless it is 0 to two more places.
    low, high = (write(limit, spans_zero and not round(limit, decimals + 2)) for limit in (lower, upper))
    return f"{write(centre, spans_zero)} ({kind + ' ' if kind else ''}{low} to {high})"


def listing(items: Iterable[str], last: str = "and") -> str:
    """Write ``a, b and c``."""
    *first, final = items
    return f"{', '.join(first)} {last} {final}" if first else final


def capital(text: str) -> str:
    """The text with a first capital. A user's name such as "mRNA" or "ddI" keeps its own case."""
    first_word = re.split(r"[\s,:]", text, maxsplit=1)[0]
    return text[:1].upper() + text[1:] if first_word.islower() else text


def _rounded(value: float, scale: float, digits: int) -> str:
    """Round at the place of the ``digits``-th significant figure of ``scale``."""
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if value == 0 and scale < _TINY:
        return "0"
    if not 0 < scale < math.inf:
        scale = abs(value) or 1
    decimals = _decimals_of(scale, digits)
    if value and (abs(value) >= _HUGE or max(abs(value), scale) < _TINY):
        return f"{value:.{min(15, max(1, decimals + math.floor(math.log10(abs(value)))))}e}"
    return f"{value:z,.{max(decimals, 0)}f}"


def _decimals_of(value: float, digits: int) -> int:
    """The decimal place of a positive number's ``digits``-th significant figure."""
    return digits - 1 - math.floor(math.log10(float(f"{value:.{digits - 1}e}")))
