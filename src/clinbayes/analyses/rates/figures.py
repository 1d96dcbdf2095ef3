"""Caterpillar, rank, shrinkage and funnel plots."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import betainc, gammaincc

from clinbayes.analyses.rates.answer import PROBABLE
from clinbayes.analyses.rates.data import Units
from clinbayes.core.arrays import Array, bisect
from clinbayes.core.text import capital
from clinbayes.plots import Axis, Band, Line, Mark, Panel, Plot, Points, Rule, Text
from clinbayes.reports.report import Figure, Row
from clinbayes.workflow.comparison.units import MAX_LINES, caterpillar, shrinkage
from clinbayes.workflow.fit import Fit

_MOST_LABELS, _MOST_UNITS_LABELLED, _LONGEST_LABEL = 8, 200, 20
_OUTER_LEVEL = 0.998
_SIZES, _RATES = 50, 200  # for the funnel's limits
_WIDE = 10  # rates that differ by a larger factor are drawn on a log axis


def figures(units: Units, fit: Fit, rows: Sequence[Row], benchmark: float | None) -> list[Figure]:
    """The figures, none of them yet drawn."""
    axis = Axis(f"Rate of {units.measure}", percent=units.binomial)
    crude, medians = _column(rows, "crude"), _column(rows, "median")
    typical = float(fit.posterior["population"].ppf(0.5))
    wide = replace(axis, log=bool(medians.max() > _WIDE * medians.min()))
    reference = Rule(typical, label="Typical rate") if benchmark is None else Rule(benchmark, label="Benchmark")
    some = f" {MAX_LINES} {units.nouns} across the range are drawn." if len(rows) > MAX_LINES else ""
    return [
        Figure(
            "caterpillar",
            f"Each {units.noun}'s estimated rate of {units.outcome}, with its {fit.settings.label}. "
            f"The dotted line is the {'typical rate' if benchmark is None else 'benchmark'}.",
            lambda: caterpillar(units.names, rows, wide, [reference]),
        ),
        Figure(
            "ranks",
            f"Each {units.noun}'s rank and its interval. Rank 1 is the lowest rate.",
            lambda: caterpillar(units.names, rows, Axis("Rank"), prefix="rank_"),
        ),
        Figure("funnel", _funnel_caption(units, fit), lambda: _funnel(units, fit, rows, typical, axis)),
        Figure(
            "shrinkage",
            f"How far the model moves each {units.noun}'s estimate from its crude rate.{some}",
            lambda: shrinkage(units.names, {"Crude": crude, "Posterior median": medians}, wide),
        ),
    ]


def _column(rows: Sequence[Row], key: str) -> Array:
    return np.array([float(row.get(key, 0)) for row in rows])


def _funnel_caption(units: Units, fit: Fit) -> str:
    nouns, chance = units.nouns.capitalize(), "binomial" if units.binomial else "Poisson"
    caption = f"{nouns} outside the lines differ from the typical rate by more than {chance} chance."
    if "new_unit" not in fit.posterior.variables:
        return caption
    return f"{caption} The band adds the spread of true rates between {units.nouns} to that chance."


def _funnel(units: Units, fit: Fit, rows: Sequence[Row], typical: float, y: Axis) -> Plot:
    """With covariates, a unit's size is that of a unit with average patients and the same expected events."""
    size, level = units.by_unit(units.size), fit.settings.level
    if units.terms:
        size = _column(rows, "expected") / fit.posterior.values["population"].mean()
    observed = _column(rows, "events") / size
    grid = np.geomspace(0.8 * size.min(), 1.25 * size.max(), _SIZES)
    marks: list[Mark] = []
    if "new_unit" in fit.posterior.variables:
        new = _limits(units, fit.posterior["new_unit"].ppf((np.arange(_RATES) + 0.5) / _RATES), grid, level)
        marks.append(Band(grid, *new, label=f"{100 * level:g}% of new {units.nouns}"))
    inner, outer = (_limits(units, np.array([typical]), grid, each) for each in (level, _OUTER_LEVEL))
    marks += [
        Rule(typical, vertical=False, label="Typical rate"),
        Line(grid, inner.T, colour=1, width=1, label=f"Chance, {100 * level:g}%"),
        Line(grid, outer.T, "dashed", colour=1, width=1, label=f"Chance, {_OUTER_LEVEL:.1%}"),
        Points(size, observed, size=float(np.clip(900 / len(size), 4, 22))),
    ]
    if (outlying := _column(rows, "p_outlier") >= PROBABLE).any():
        marks.append(Points(size[outlying], observed[outlying], 45, "x", colour="black", label="Probable outlier"))
    marks += _labels(units.names, size, observed, *(np.interp(size, grid, end) for end in inner))
    exposure = capital(units.exposure) + (f", in units of {units.per:,.10g}" if units.per != 1 else "")
    x = (units.size_heading if units.binomial else exposure) + (", adjusted for the covariates" if units.terms else "")
    return Plot([Panel(marks, Axis(x, log=True), y)], height=4.2)


def _limits(units: Units, rates: Array, sizes: Array, level: float) -> Array:
    """At each size, the central range of the crude rate, if the true one is any of these equally likely ``rates``.

    The count is taken as continuous, or the limits would be a saw.
    """

    def excess(crude: Array) -> Array:
        count, true = crude * sizes + 0.5, rates[:, None, None]
        below = betainc(sizes + 1 - count, count, 1 - true) if units.binomial else gammaincc(count, true * sizes)
        return below.mean(axis=0) - np.array([[0.5 - level / 2], [0.5 + level / 2]])

    highest = np.ones_like(sizes) if units.binomial else 3 * rates.max() + 20 / sizes
    return bisect(excess, np.zeros((2, len(sizes))), np.tile(highest, (2, 1)), 30)


def _labels(names: Sequence[str], size: Array, observed: Array, low: Array, high: Array) -> list[Text]:
    """The names of the units that lie furthest outside the limits."""
    if len(names) > _MOST_UNITS_LABELLED:
        return []
    distance = np.abs(2 * observed - low - high) / np.maximum(high - low, np.finfo(float).tiny)
    furthest = np.argsort(-distance)[:_MOST_LABELS]
    return [Text(size[i], observed[i], names[i][:_LONGEST_LABEL]) for i in furthest if distance[i] > 1]
