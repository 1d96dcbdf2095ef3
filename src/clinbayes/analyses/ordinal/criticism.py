"""Whether one odds ratio serves every threshold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import expit, ndtri

from clinbayes.analyses.ordinal.data import Patients
from clinbayes.core.arrays import Array
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.core.text import p_value
from clinbayes.plots import Axis, Intervals, Mark, Panel, Plot, Points, Rule
from clinbayes.reports.report import Block, Figure, Table, interval_cell

REPEATS = 1000


def proportional_odds(data: Patients, posterior: Posterior, settings: Settings) -> tuple[float | None, list[Block]]:
    """A predictive p-value for how much the odds ratio varies between thresholds, and the report's blocks."""
    if len(data.levels) == 2:
        return None, ["With two levels there is one threshold, so proportional odds assumes nothing."]
    rng = settings.rng()
    repeats = _repeats(data, posterior.resample(REPEATS, rng), rng)
    p = float(np.mean(_variation(repeats) >= _variation(data.table) - 1e-9))
    centre, variance = by_threshold(data.table)
    ends = np.exp(centre + np.sqrt(variance) * ndtri(0.5 + settings.level / 2) * np.array([0, -1, 1])[:, None, None])
    expected = np.exp(np.median(by_threshold(repeats)[0], axis=0))
    rows = [
        {"arm": data.arms[i + 1], "better_than": data.levels[k], "expected": expected[i, k]}
        | dict(zip(("odds_ratio", "lower", "upper"), ends[:, i, k], strict=True))
        for i, k in np.ndindex(centre.shape)
    ]
    columns: dict[str, Any] = {"Arm": "arm", "Better than": "better_than"}
    columns |= {"Crude odds ratio": interval_cell(centre="odds_ratio"), "Expected by the model": "expected"}
    caption = (
        f"The crude odds ratio at each threshold (0.5 added to each cell; {100 * settings.level:g}% normal interval), "
        "beside what the fitted model expects of it in a repeat of the trial."
    )

    def figure() -> Plot:
        place, panels = np.arange(len(data.levels) - 1), []
        y = Axis("Better than", limits=(-0.6, place.size - 0.4), ticks=dict(enumerate(data.levels[:-1])))
        for i, arm in enumerate(data.arms[1:]):
            marks: list[Mark] = [Rule(1), Intervals(place, *ends[:, i], label="Crude")]
            marks.append(Points(expected[i], place, 70, "D", True, colour=1, label="Expected by the model"))
            panels.append(Panel(marks, Axis("Odds ratio", log=True), y, arm))
        return Plot(panels, columns=2, height=1.2 + 0.25 * place.size)

    verdict = (
        "The odds ratios differ between thresholds by more than the model expects, so read the common one as an average"
        if p < 0.05
        else "The data show no clear departure from a common odds ratio, though a small trial could miss one"
    )
    return p, [
        f"{verdict} (predictive p {p_value(p)}, from {REPEATS:,} repeats).",
        Table("thresholds", caption, rows, columns),
        Figure("thresholds", caption, figure),
    ]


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


def _repeats(data: Patients, draws: Mapping[str, Array], rng: np.random.Generator) -> Array:
    """Tables of counts for the same patients, one from each draw."""
    tables, alone = np.zeros((REPEATS, len(data.arms), len(data.levels)), int), data.count == 1
    for i, table in enumerate(tables):
        effects, cuts = np.r_[0, draws["log_or"][i]], draws["threshold"][i]
        eta = (effects - effects.mean())[data.arm] + (data.x @ draws["slope"][i] if data.terms else 0)
        np.add.at(table, (data.arm[alone], np.searchsorted(cuts, rng.logistic(eta[alone]))), 1)
        chances = np.diff(expit(cuts - eta[~alone, None]), prepend=0, append=1)
        np.add.at(table, data.arm[~alone], rng.multinomial(data.count[~alone], chances))
    return tables
