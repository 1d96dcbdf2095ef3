"""Each study's likelihood given tau and its arms' effects, with its own errors and baseline integrated out.

Given the baseline, a study's arms are independent. So each arm's likelihood is smoothed once by its normal error and
tabulated, and one integral over the baseline remains, however many arms the study has.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from clinbayes.analyses.network.arms import StudyArms
from clinbayes.analyses.network.fast.links import CountLikelihood
from clinbayes.analyses.network.fast.tables import (
    BLOCK,
    FAR,
    SmoothedArms,
    cubic_weights,
    look_up,
    spreading,
    table_places,
    unsmoothed,
)
from clinbayes.core.arrays import Array

_SPACING, _PARTS = 0.3, 16  # of a two-arm study's grid, in its contrast's sds; and the cells that each step is cut into
_LONGEST = 128
_SAVING = 2  # how many times fewer a grid's points must be than those that are asked for


class Baselines(NamedTuple):
    """A normal approximation to each arm, which says where a study's baseline lies."""

    values: Array
    weights: Array


class StudyLikelihoods:
    """Those of the studies in ``arms``, from the ``smoothed`` arms of the whole network."""

    def __init__(self, smoothed: SmoothedArms, arms: StudyArms) -> None:
        self.smoothed, self.arms, self.likelihood = smoothed, arms, CountLikelihood(arms)
        nodes, log_weights = spreading(8, 0.16, 2.5) if smoothed.abrupt else spreading(5.4, 0.9, 2.5)
        self._nodes, self._log_weights = nodes.astype(np.float32)[:, None], log_weights.astype(np.float32)[:, None]
        self._groups = [arms.starts[arms.counts == k, None] + np.arange(k) for k in np.unique(arms.counts)]

    def __call__(self, tau: float, effects: Array, baselines: Baselines) -> Array:
        """By study and point, the log likelihood of ``effects`` that are shaped (arm, point)."""
        found, groups = np.empty((len(self.arms.studies), effects.shape[1])), self._groups
        if (of_pairs := self._interpolated(tau, effects, baselines)) is not None:
            found[self.arms.counts == 2], groups = of_pairs, groups[1:]
        if groups:
            found[self.arms.counts >= groups[0].shape[1]] = self._integrated(tau, effects, baselines, groups)
        return found

    def _integrated(self, tau: float, effects: Array, baselines: Baselines, groups: list[Array]) -> Array:
        """By study, in their own order, for the studies in these ``groups``."""
        blocks = [
            (rows[:, 0], log_scale + np.log(masses.sum(axis=1)))
            for rows, _, masses, log_scale in self._blocks(tau, effects, baselines, groups)
        ]
        firsts, logs = map(np.concatenate, zip(*blocks, strict=True))
        return logs[np.argsort(firsts)]

    def _interpolated(self, tau: float, effects: Array, baselines: Baselines) -> Array | None:
        """The two-arm studies, each from a grid of its one contrast; or None if that would save little."""
        pairs, most = self._groups[0], effects.shape[1] / _SAVING
        if pairs.shape[1] > 2 or self.smoothed.abrupt or most < 4:
            return None
        contrasts = effects[pairs[:, 1]] - effects[pairs[:, 0]]
        low, span = contrasts.min(axis=1, keepdims=True), np.ptp(contrasts, axis=1, keepdims=True) + 1e-6
        sds = np.minimum(np.sqrt((1 / baselines.weights[pairs]).sum(axis=1, keepdims=True)), 1)
        if (count := 4 + (span / sds).max() / _SPACING) > min(most, _LONGEST):
            return None
        grid, refine = np.zeros((len(effects), int(count))), _refining(int(count))
        grid[pairs[:, 1]] = low + span * np.linspace(0, 1, int(count))
        table = self._integrated(tau, grid, baselines, [pairs]) @ refine.T
        position = (contrasts - low) * ((len(refine) - 1) / span)
        cells = position.astype(np.intp)
        return look_up(table, cells + len(refine) * np.arange(len(pairs))[:, None], position - cells)

    def expectations(self, tau: float, effects: Array, baselines: Baselines) -> Array:
        """Each arm's log likelihood and its risk or rate, summed over the points."""
        tables, found = self.smoothed.at(tau), np.empty((2, len(effects)))
        for rows, places, masses, _ in self._blocks(tau, effects, baselines, self._groups):
            shares = (masses / masses.sum(axis=1, keepdims=True))[:, None]
            for sums, table in zip(found, (tables.expected, tables.fitted), strict=True):
                sums[rows] = (shares * look_up(table, *places)).sum(axis=(2, 3), dtype=float)
        return found

    def _blocks(
        self, tau: float, effects: Array, baselines: Baselines, groups: list[Array]
    ) -> Iterator[tuple[Array, tuple[Array, Array], Array, Array]]:
        """For a few studies at a time: their arms, the places in the tables, and the masses at the baseline's nodes.

        Places are shaped (study, arm, node, point). The masses lack a factor, whose logarithm comes last.
        """
        arms, tables = self.arms, self.smoothed.at(tau)
        totals, scale = arms.by_study(baselines.weights), tables.scale[arms.origin]
        shares = baselines.weights / totals[arms.study]
        centres = arms.by_study((baselines.values - effects.T) * shares).T
        middle = ((centres[arms.study] + effects - arms.estimate[:, None]) / scale[:, None]).astype(np.float32)
        widths = (totals[arms.study] ** -0.5 / scale).astype(np.float32)
        for group in groups:
            step = max(1, BLOCK // (group.shape[1] * len(self._nodes) * effects.shape[1]))
            for rows in (group[start : start + step] for start in range(0, len(group), step)):
                places = table_places(
                    middle[rows][:, :, None] + widths[rows][..., None, None] * self._nodes, arms.origin[rows]
                )
                of_arms = look_up(tables.smoothed, *places)
                if not tau and np.abs(middle[rows]).max() > FAR:
                    spread = totals[arms.study[rows]][..., None, None] ** -0.5 * self._nodes
                    levels = (centres[arms.study[rows]] + effects[rows])[:, :, None] + spread
                    of_arms = unsmoothed(CountLikelihood(arms, rows[..., None, None]), levels)
                logs = of_arms.sum(axis=1) + self._log_weights
                top = logs.max(axis=1)
                masses = np.exp(np.maximum(logs - top[:, None], -60))
                yield rows, places, masses, top - np.log(totals[arms.study[rows[:, :1]]]) / 2


@lru_cache(64)
def _refining(count: int) -> Array:
    """The matrix that takes a grid of ``count`` points to a finer one, on which straight lines are accurate."""
    return cubic_weights(np.linspace(0, count - 1, _PARTS * (count - 1) + 1), count)
