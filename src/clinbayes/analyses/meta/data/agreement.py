"""Whether the numbers that were read give the estimates that the table itself shows, and by which formula."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from clinbayes.analyses.meta.data.table import rounding
from clinbayes.analyses.meta.studies import FORMULAS
from clinbayes.core.arrays import Array
from clinbayes.core.text import number
from clinbayes.tables import effects
from clinbayes.tables.effects import Effects
from clinbayes.tables.measures import MEASURES, RATIOS

TOLERANCE = 0.15  # standard errors, beyond rounding
_WITH_A_ZERO = 1.5  # standard errors, as programs correct a zero count in different ways
_WIDTH_TOLERANCE = 0.5
_WIDTHS = 2 * ndtri(np.array([[0.95], [0.975], [0.995]]))  # of 90%, 95% and 99% intervals


class OwnEstimates(NamedTuple):
    """A table's own estimates and limits, with NaN for none. ``scale`` is "ratio", "log" or, if unknown, ``""``."""

    estimate: Array
    lower: Array
    upper: Array
    scale: str = ""


class Way(NamedTuple):
    """One way from a table's numbers to estimates. ``variant`` names a formula other than the usual one."""

    form: str
    measure: str
    effects: Effects
    variant: str = ""
    swapped: bool = False


class Match(NamedTuple):
    """A way, the rows in which it fails to give the table's estimates, and how far off it is on average."""

    way: Way
    wrong: Array
    distance: float


def _always_corrected(formula: Callable[..., Effects]) -> Callable[..., Effects]:
    return lambda a, n1, c, n0: formula(a + 0.5, n1 + 1, c + 0.5, n0 + 1)


def _cohens_d(mean1: Array, sd1: Array, n1: Array, mean0: Array, sd0: Array, n0: Array) -> Effects:
    pooled = np.sqrt(((n1 - 1) * sd1**2 + (n0 - 1) * sd0**2) / (n1 + n0 - 2))
    return Effects((mean1 - mean0) / pooled, effects.hedges_g(mean1, sd1, n1, mean0, sd0, n0).se)


_VARIANTS: dict[str, dict[str, Callable[..., Effects]]] = {
    "or": {"Peto": effects.peto_log_odds_ratio, "corrected": _always_corrected(effects.log_odds_ratio)},
    "rr": {"corrected": _always_corrected(effects.log_risk_ratio)},
    "smd": {"Cohen": _cohens_d},
}


def ways(form: str, values: Array, swapped: bool = False) -> Iterator[Way]:
    """Every usual formula for a form of data."""
    if form == "logrank":
        yield Way(form, "hr", effects.from_logrank(*values))
        return
    for measure, formula in FORMULAS[form].items():
        yield Way(form, measure, formula(*values), "", swapped)
    for measure in FORMULAS[form]:
        for name, formula in _VARIANTS.get(measure, {}).items():
            yield Way(form, measure, formula(*values), name, swapped)


def best(shown: OwnEstimates, candidates: Iterable[Way]) -> Match:
    """The way that gives the most of the table's estimates, and of those the nearest. The first wins a tie."""
    slack = rounding(shown.estimate)
    matches = [
        _compare(shown, slack, way, logged)
        for way in candidates
        for logged in (
            {"ratio": [True], "log": [False]}.get(shown.scale, [True, False]) if way.measure in RATIOS else [False]
        )
    ]
    return min(matches, key=lambda match: (match.wrong.sum(), round(match.distance, 4)))


def described(way: Way, place: int, logged: bool = False) -> str:
    """What a way gives for one row, for a message. A ratio is ``logged`` if the table's own are."""
    estimate, se = way.effects.estimate[place], way.effects.se[place]
    if not np.isfinite(estimate):
        return "they give no estimate"
    name = MEASURES.get(way.measure, "effect") + (" of non-events" if way.swapped else "")
    if way.measure not in RATIOS:
        return f"they give the {name} {number(estimate)}, with the standard error {number(se)}"
    return (
        f"they give the log {name} {number(estimate)}" if logged else f"they give the {name} {number(np.exp(estimate))}"
    )


def _compare(shown: OwnEstimates, slack: Array, way: Way, take_logs: bool) -> Match:
    values = np.array([shown.estimate, shown.estimate - slack, shown.estimate + slack, shown.lower, shown.upper])
    theirs, least, most, lower, upper = np.log(np.maximum(values, 1e-300)) if take_logs else values
    ours, se, corrected = way.effects
    given = ~np.isnan(theirs)
    beyond = np.maximum(least - ours, ours - most) / se
    infinite = take_logs & corrected & (shown.estimate == 0)  # a zero count, left as it was
    wrong = given & ~infinite & ~(beyond <= np.where(corrected, _WITH_A_ZERO, TOLERANCE))
    # The width of the interval tells apart measures whose estimates agree, as all do for equal arms.
    width = np.abs((upper - lower) / _WIDTHS / se - 1).min(axis=0)
    if way.measure == "md":  # A standard error typed as an sd shows only in the interval.
        wrong |= given & (width > _WIDTH_TOLERANCE + 2 * slack / _WIDTHS[0] / se)
    gaps = np.fmin(np.abs(theirs - ours) / se, 1) + np.fmin(np.where(np.isnan(lower + upper), 0, width), 1)
    return Match(way, wrong, float(gaps[given].mean()))
