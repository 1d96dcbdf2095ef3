"""Caterpillar, rank, shrinkage and funnel plots."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clinbayes.analyses.rates.data import Units
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.plots import Axis, Band, Line, Mark, Panel, Plot, Points, Rule, Text
from clinbayes.reports.report import Figure, Row
from clinbayes.workflow.comparison import caterpillar, shrinkage
from clinbayes.workflow.comparison.units import MAX_LINES

_MAX_LABELS = 8


def figures(
    units: Units, fit: Posterior, rows: Sequence[Row], benchmark: float | None, settings: Settings
) -> list[Figure]:
    """The figures, none of them yet drawn."""
    axis = Axis("Rate" if units.binomial else f"Rate of {units.measure}", percent=units.binomial)
    crude, medians = (np.array([row[key] for row in rows]) for key in ("crude", "median"))
    typical = float(np.median(fit.values["population"]))
    wide = replace(axis, log=bool(medians.max() > 10 * medians.min()))
    return [
        Figure(
            "caterpillar",
            f"Each unit's median rate and {settings.label}. The dotted line is the "
            f"{'typical rate' if benchmark is None else 'benchmark'}.",
            lambda: caterpillar(units.names, rows, wide, [benchmark or typical]),
        ),
        Figure(
            "ranks",
            "Each unit's rank and its interval. Rank 1 is the lowest rate.",
            lambda: caterpillar(units.names, rows, Axis("Rank"), prefix="rank_"),
        ),
        Figure(
            "funnel",
            "Units outside the lines differ from the typical rate by more than chance. Units outside the band are "
            "unusual even given the spread between units.",
            lambda: _funnel(units, fit, rows, typical, axis, settings),
        ),
        Figure(
            "shrinkage",
            "The less a unit's own data say, the further its estimate moves from its crude rate."
            + f" {MAX_LINES} units across the range are drawn." * (len(rows) > MAX_LINES),
            lambda: shrinkage(units.names, {"Crude": crude, "Posterior median": medians}, wide),
        ),
    ]


def _funnel(units: Units, fit: Posterior, rows: Sequence[Row], typical: float, y: Axis, settings: Settings) -> Plot:
    """With covariates, a unit's size is that of a unit with average patients and the same expected events."""
    events, expected = (np.array([row[key] for row in rows]) for key in ("events", "expected"))
    size = units.by_unit(units.size)
    if units.terms:
        size = expected / fit.values["population"].mean()
    grid = np.geomspace(0.8 * size.min(), 1.25 * size.max(), 60)
    grid = np.unique(np.ceil(grid)) if units.binomial else grid
    rng = settings.rng()
    new = np.tile(fit.values["new_unit"].ravel(), 5)[:, None]

    def limits(rate: np.ndarray, level: float) -> np.ndarray:
        # Counts are spread over their unit steps, or the limits would be a saw.
        counts = units.simulate(rate, grid, rng) + rng.uniform(-0.5, 0.5, (len(rate), 1))
        ends = np.quantile(counts, [0.5 - level / 2, 0.5 + level / 2], axis=0) / grid
        return np.clip(ends, 0, 1 if units.binomial else None)

    spread, chance = limits(new, settings.level), np.full_like(new, typical)
    inner = limits(chance, settings.level).T
    marks: list[Mark] = [
        Band(grid, *spread, label=f"{100 * settings.level:g}% of new units"),
        Rule(typical, vertical=False, label="Typical rate"),
        Line(grid, inner, colour=1, width=1, label=f"Chance, {100 * settings.level:g}%"),
        Line(grid, limits(chance, 0.998).T, "dashed", colour=1, width=1, label="Chance, 99.8%"),
        Points(size, events / size, size=float(np.clip(900 / len(size), 4, 22))),
    ]
    low, high = (np.interp(size, grid, end) for end in inner.T)
    distance = np.abs(events / size - (low + high) / 2) / np.maximum(high - low, 1e-300) * 2
    for i in np.argsort(-distance)[:_MAX_LABELS]:
        if distance[i] > 1 and len(size) <= 200:
            marks.append(Text(size[i], events[i] / size[i], units.names[i][:20]))
    x = Axis(
        ("Total" if units.binomial else "Exposure") + (", adjusted for the covariates" * bool(units.terms)), log=True
    )
    return Plot([Panel(marks, x, y)], height=4.2)
