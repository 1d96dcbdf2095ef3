"""Weights that were not seen: a new rat's, and every rat's in week 6."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import clinbayes as cb
from case_studies.rats.models import DAYS, RATS, WEIGHTS, model
from clinbayes.plots import Axis, Band, Line, Panel, Plot, Points

WEEK_6 = 43  # its day
GRID = np.linspace(DAYS[0], WEEK_6, 11)


def predict(fit: cb.Fit, days: Any, new: Sequence[str] = ()) -> Any:
    """Every rat's weight on these days, shaped (draw, rat, day). The effects in ``new`` are drawn afresh."""
    curved = "curvature" in fit.posterior.variables
    unweighed = model(np.zeros((len(RATS), len(days))), np.array(days), curved)
    simulated = cb.comparison.replicate(unweighed, fit.posterior, new=new, seed=fit.settings.seed, names=["weight"])
    return simulated["weight"].reshape(-1, len(RATS), len(days))


def predict_new_rat(fit: cb.Fit) -> Any:
    """A new rat's weight, shaped (draw, day of `GRID`)."""
    return predict(fit, GRID, new=("alpha", "z"))[:, 0]


def week_6_table(fits: Mapping[str, cb.Fit], new_rat: Mapping[str, Any], settings: cb.Settings) -> cb.Table:
    """The new rat's weight and each of the others', by each curve."""
    rows: list[dict[str, Any]] = [{"rat": rat} for rat in ("New", *RATS)]
    columns: dict[str, Any] = {"Rat": "rat"}
    for curve, fit in fits.items():
        weights = np.column_stack([new_rat[curve][:, -1], predict(fit, [WEEK_6])[..., 0]])
        prefix = f"{curve.lower()}_"
        for row, summary in zip(rows, cb.comparison.summary_rows(weights, settings, prefix), strict=True):
            row |= summary
        columns[curve] = cb.interval_cell(prefix)
    return cb.Table("week_6", f"Medians in grams, each with its {settings.label}.", rows, columns)


def curves_figure(new_rat: Mapping[str, Any], settings: cb.Settings) -> cb.Figure:
    """The weights seen, over a new rat's by each curve."""

    def panel(curve: str) -> Panel:
        rows = cb.comparison.summary_rows(new_rat[curve], settings)
        median, lower, upper = (np.array([row[key] for row in rows]) for key in ("median", "lower", "upper"))
        seen = Points(np.tile(DAYS, len(RATS)), WEIGHTS.ravel(), size=6, colour="black", alpha=0.5)
        return Panel([Band(GRID, lower, upper), Line(GRID, median), seen], Axis("Day"), Axis("Weight, g"), curve)

    caption = f"The weights, and a new rat's median and {settings.label}."
    return cb.Figure("curves", caption, lambda: Plot([panel(curve) for curve in new_rat], columns=2))
