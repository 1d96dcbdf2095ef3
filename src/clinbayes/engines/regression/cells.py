"""A change of variables that makes a regression's posterior nearly standard normal, random effects included.

Each SD's range is cut into cells, and each combination of cells has its own normal approximation to the other
parameters. So the funnel between an SD and its effects does not show in the scores.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, softmax

from clinbayes.core.arrays import Array
from clinbayes.engines.regression.joint import Joint
from clinbayes.engines.regression.normal import NormalFit, at_mean, first_mode, mode_near

_FIRST_EDGES = np.array([0, 0.08, 0.25, 0.5, 0.75, 0.92, 1])  # as quantiles of an SD's prior
_MOST_HALVINGS, _MOST_CELLS = 16, 24
_STEEP, _SLIGHT = 1.0, 0.02  # a cell is halved beside a step this high in log density, unless its mass is slight
_DEFENSIVE = 0.02  # the share of points that is spread evenly over the cells
_PAIRS = 24


class StandardScores:
    """The posterior as a density of scores: one for each SD, then one for each other parameter.

    The change of variables is fitted to ``joint``. The density is that of ``target``, which may have other priors.
    """

    def __init__(self, joint: Joint, target: Joint, rng: np.random.Generator) -> None:
        self.joint, self.target, self.size = joint, target, len(joint.sds) + joint.size
        self._priors = [joint.priors[name] for name in joint.sds.values()]
        half = rng.standard_normal((_PAIRS, joint.size))
        self._scores = np.vstack([half, -half])
        middle = (0.5,) * len(self._priors)
        self._modes = {middle: first_mode(joint, self._scales(np.array(middle)))}
        self._cells: dict[tuple[float, ...], NormalFit] = {}
        self._heights: dict[tuple[float, ...], float] = {}
        self._edges: list[Array] = []
        self._shares: list[Array] = []
        self._typical = list(middle)
        for axis in range(len(self._priors)):
            self._cut(axis)

    @property
    def mode(self) -> NormalFit:
        """The mode, given typical SDs."""
        return self._mode(tuple(self._typical))

    def __call__(self, scores: Array) -> Array:
        points, scales, log_jacobian = self.place(scores)
        return self.target(points, scales) + log_jacobian

    def place(self, scores: Array) -> tuple[Array, Array, Array]:
        """The points and the SDs that have these scores, and the log Jacobian."""
        count = len(self._priors)
        levels, middles, log_jacobian = self._levels(scores[:, :count])
        scales, points = self._scales(levels), np.empty((len(scores), self.joint.size))
        for prior, scale in zip(self._priors, scales.T, strict=True):
            log_jacobian -= prior.logpdf(scale)
        cells, cell_of = np.unique(middles, axis=0, return_inverse=True) if count else (middles[:1], 0)
        for index, middle in enumerate(cells):
            inside, normal = np.broadcast_to(cell_of == index, len(scores)), self._cell(tuple(middle))
            deviations, log_skew = normal.skewed(scores[inside, count:] @ normal.frame)
            shrunk, log_factor = self._within_cell(normal, deviations, scales[inside])
            points[inside], log_stretch = self.joint.family.stretched(self.joint, shrunk, normal.centre)
            log_jacobian[inside] += normal.log_volume + log_skew + log_factor + log_stretch
        return points, scales, log_jacobian

    def _levels(self, scores: Array) -> tuple[Array, Array, Array]:
        """Each SD as a quantile of its prior, the middle of its cell, and the log Jacobian."""
        levels, middles, log_jacobian = np.empty_like(scores), np.empty_like(scores), -0.5 * (scores**2).sum(axis=1)
        for axis, (edges, shares) in enumerate(zip(self._edges, self._shares, strict=True)):
            total, uniform = np.r_[0, np.cumsum(shares)], np.clip(ndtr(scores[:, axis]), 1e-9, 1 - 1e-9)
            cell = np.searchsorted(total[1:-1], uniform)
            levels[:, axis], middles[:, axis] = np.interp(uniform, total, edges), _middles(edges)[cell]
            log_jacobian += np.log(np.diff(edges) / shares)[cell]
        return np.clip(levels, 1e-15, 1 - 1e-15), middles, log_jacobian

    def _within_cell(self, normal: NormalFit, deviations: Array, scales: Array) -> tuple[Array, Array | float]:
        """Shrink the random effects as each point's SD asks, where it differs from that at the middle of the cell."""
        points = normal.centre + deviations
        log_factor: Array | float = 0.0
        for name, scale, middle in zip(self.joint.sds, scales.T, normal.scales, strict=True):
            place = self.joint.places[name]
            variance = (normal.sds[place] * self.joint.unit / middle) ** 2
            left = np.minimum(variance, 1)  # the share of the prior's variance that the data leave
            ratio = 1 / (1 - left + left * (middle / scale[:, None]) ** 2)  # of the variances
            points[:, place] = normal.centre[place] * ratio + deviations[:, place] * np.sqrt(ratio)
            log_factor = log_factor + 0.5 * np.log(ratio).sum(axis=1)
        return points, log_factor

    def _cut(self, axis: int) -> None:
        """Choose one SD's cells and their shares of the points, with the other SDs at typical values."""
        edges = _FIRST_EDGES
        for _ in range(_MOST_HALVINGS):
            others = self._typical
            heights = np.array([self._height((*others[:axis], at, *others[axis + 1 :])) for at in _middles(edges)])
            padded = np.r_[heights[0], heights, heights[-1]]
            highest = np.maximum(padded[:-2], padded[2:])
            steps = np.maximum(np.abs(padded[:-2] - heights), np.abs(padded[2:] - heights))
            at_most = softmax(np.maximum(highest, heights) + np.log(np.diff(edges)))
            shares, cut = softmax(heights + np.log(np.diff(edges))), edges
            coarse = (steps > _STEEP) & (at_most > _SLIGHT)
            if not coarse.any() or len(heights) >= _MOST_CELLS:
                break
            edges = np.sort(np.r_[edges, _middles(edges)[coarse]])
        self._edges.append(cut)
        self._shares.append((1 - _DEFENSIVE) * shares + _DEFENSIVE / len(shares))
        self._typical[axis] = _middles(cut)[np.searchsorted(np.cumsum(shares), 0.5)]

    def _cell(self, levels: tuple[float, ...]) -> NormalFit:
        """The approximation at these quantiles of the SDs' priors."""
        if levels not in self._cells:
            mode = self._mode(levels)
            self._cells[levels] = mode if self.joint.family.stretches_from_mode else at_mean(mode, self._scores)
        return self._cells[levels]

    def _height(self, levels: tuple[float, ...]) -> float:
        """The log likelihood of the SDs at these quantiles of their priors."""
        if levels not in self._heights:
            normal = self._cell(levels)
            log_prior = sum(prior.logpdf(scale) for prior, scale in zip(self._priors, normal.scales, strict=True))
            self._heights[levels] = normal.log_mass(self._scores) - log_prior
        return self._heights[levels]

    def _mode(self, levels: tuple[float, ...]) -> NormalFit:
        if levels not in self._modes:
            nearest = min(self._modes, key=lambda known: np.abs(np.log(np.divide(known, levels))).sum())
            self._modes[levels] = mode_near(replace(self._modes[nearest], scales=self._scales(np.array(levels))))
        return self._modes[levels]

    def _scales(self, levels: Array) -> Array:
        scales = np.empty_like(levels)
        for axis, prior in enumerate(self._priors):
            scales[..., axis] = prior.ppf(levels[..., axis])
        return scales


def _middles(edges: Array) -> Array:
    return (edges[1:] + edges[:-1]) / 2
