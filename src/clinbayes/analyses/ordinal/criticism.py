"""Whether one odds ratio serves every threshold."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from clinbayes.analyses.ordinal.data import Patients
from clinbayes.core.arrays import Array
from clinbayes.core.text import p_value
from clinbayes.plots import Axis, Intervals, Mark, Panel, Plot, Points, Rule
from clinbayes.reports.report import Block, Figure, Section, Table, interval_cell, number_cell
from clinbayes.workflow.comparison import replicate
from clinbayes.workflow.fit import Fit

REPEATS = 1000
_CLEAR_DEPARTURE = 0.05  # a predictive p-value
_CELLS = 2_000_000  # simulated at once, to bound memory
_TITLE = "Proportional odds"


def proportional_odds(data: Patients, fit: Fit) -> tuple[float | None, list[Section]]:
    """A predictive p-value for how much the odds ratio varies between thresholds, and the report's section."""
    if len(data.levels) == 2:
        note = "With two levels there is one threshold, so proportional odds assumes nothing."
        return None, [Section(_TITLE, [note])]
    repeats = _repeats(data, fit)
    p = float(np.mean(_variation(repeats) >= _variation(data.table) - 1e-9))
    evidence = f"(predictive p {p_value(p)}, from {REPEATS:,} repeats)"
    blocks = _crude_ratios(data, repeats, fit.settings.level)
    methods = (
        "We checked proportional odds by comparing how the crude odds ratios varied between thresholds with how they "
        f"varied in {REPEATS:,} trials simulated from the model."
    )
    if p < _CLEAR_DEPARTURE:
        concern = f"The effect differs between thresholds {evidence}, so read the common odds ratio as an average."
        return p, [Section(_TITLE, blocks, concerns=[concern], methods=methods)]
    verdict = f"The data show no clear departure from a common odds ratio {evidence}. A small trial could miss one."
    return p, [Section(_TITLE, [verdict, *blocks], methods=methods)]


def _crude_ratios(data: Patients, repeats: Array, level: float) -> list[Block]:
    centre, variance = by_threshold(data.table)
    ends = np.exp(centre + np.sqrt(variance) * ndtri(0.5 + level / 2) * np.array([0, -1, 1])[:, None, None])
    expected = np.exp(np.median(by_threshold(repeats)[0], axis=0))
    rows = [
        {"arm": data.arms[i + 1], "better_than": data.levels[k], "expected": expected[i, k]}
        | dict(zip(("odds_ratio", "lower", "upper"), ends[:, i, k], strict=True))
        for i, k in np.ndindex(centre.shape)
    ]
    columns: dict[str, Any] = {"Arm": "arm", "Better than": "better_than"}
    columns |= {
        "Crude odds ratio": interval_cell(centre="odds_ratio"),
        "Expected by the model": number_cell("expected"),
    }
    caption = (
        f"The crude odds ratio at each threshold (0.5 added to each cell; {100 * level:g}% normal interval), "
        "beside what the fitted model expects of it in a repeat of the trial."
    )

    def figure() -> Plot:
        place, panels = np.arange(len(data.levels) - 1), []
        y = Axis("Better than", limits=(-0.6, place.size - 0.4), ticks=dict(enumerate(data.levels[:-1])))
        for i, arm in enumerate(data.arms[1:]):
            marks: list[Mark] = [Rule(1, label="No effect"), Intervals(place, *ends[:, i], label="Crude")]
            marks.append(Points(expected[i], place, 70, "D", True, colour=1, label="Expected by the model"))
            panels.append(Panel(marks, Axis("Odds ratio", log=True, favours=(data.arms[0], arm)), y, arm))
        return Plot(panels, columns=2, height=1.2 + 0.25 * place.size)

    return [Table("thresholds", caption, rows, columns), Figure("thresholds", caption, figure)]


def by_threshold(tables: Array) -> tuple[Array, Array]:
    """Crude log odds ratios against control and their variances, shaped (..., arm, threshold)."""
    worse = tables.cumsum(axis=-1)[..., :-1] + 0.5
    better = tables.sum(axis=-1, keepdims=True) + 1 - worse
    odds, variance = np.log(better / worse), 1 / better + 1 / worse
    return odds[..., 1:, :] - odds[..., :1, :], variance[..., 1:, :] + variance[..., :1, :]


def _variation(tables: Array) -> Array:
    centre, variance = by_threshold(tables)
    mean = np.average(centre, axis=-1, weights=1 / variance, keepdims=True)
    return ((centre - mean) ** 2 / variance).sum(axis=(-1, -2))


def _repeats(data: Patients, fit: Fit) -> Array:
    """Tables of counts for the same patients, simulated from the fitted model."""
    rows, arms, levels = data.rows, len(data.arms), len(data.levels)
    step = 1 + _CELLS // rows.outcome.size
    tables: list[Array] = []
    for start in range(0, REPEATS, step):
        draws, seed = min(step, REPEATS - start), fit.settings.seed + start
        outcomes = replicate(fit.model, fit.posterior, draws=draws, seed=seed, names=["outcome"])["outcome"]
        if rows.grouped:
            tables.extend(np.eye(arms)[:, rows.arm] @ outcomes)
        else:
            tables.extend(np.bincount(rows.arm * levels + each, minlength=arms * levels) for each in outcomes)
    return np.reshape(tables, (REPEATS, arms, levels))
