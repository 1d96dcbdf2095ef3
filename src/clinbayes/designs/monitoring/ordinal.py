"""An ordinal outcome under proportional odds, for thousands of trials at once.

Tail probabilities come from the modified signed root of the posterior (DiCiccio and Martin 1991, Biometrika
78:891), which corrects the normal approximation for skewness and for the thresholds.
If an arm is wholly at the best or the worst level, the prior alone ends one tail. The Laplace marginal is then
integrated instead (Tierney and Kadane 1986, JASA 81:82).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtr, sici, softmax

from clinbayes.core.arrays import Array, Numeric
from clinbayes.priors import Normal

_LEAST_GAP = 0.02  # from the mode, in prior standard deviations of at most 1
_MOST_STEPS, _MOST_HALVINGS, _LONGEST_STEP = 100, 40, 3  # of Newton's method
_NODES, _REACH = 25, 5  # of the integral, which reaches this many prior standard deviations either side of the mode
_WIDEST_PRIOR = 3  # beyond this standard deviation, the furthest nodes would lose their digits


@dataclass(frozen=True)
class Ordinal:
    """A normal prior on the log odds ratio of a better level, so that above 1 is benefit.

    For the average patient, with the arms weighted by their sizes, the levels have a uniform Dirichlet prior.
    """

    prior: Normal
    margin: float = 1.0
    important: float = 1.0

    @staticmethod
    def shifted(control: Array, odds_ratio: float) -> Array:
        """The levels' probabilities on treatment, from those on control, worst first."""
        return np.diff(expit(logit(np.clip(np.cumsum(control)[:-1], 0, 1)) - np.log(odds_ratio)), prepend=0, append=1)

    def log_density(self, counts: Array, levels: Array, log_or: Array) -> Array:
        """The log posterior, up to a constant, at the levels' probabilities and the log odds ratio."""
        point = np.c_[logit(np.cumsum(levels, axis=1)[:, :-1]), log_or]
        return self._height(_with_prior(counts[None]), point) - np.log(levels).sum(axis=1)

    def chances(self, counts: Array) -> Array:
        """The probabilities that the odds ratio is above the margin, above the important value, and below 1.

        ``counts`` is shaped (trial, arm, level), with control before treatment and the worst level first.
        """
        rows = _with_prior(counts)
        pooled = rows.sum(axis=1).cumsum(axis=1)
        best, top, volume, _ = self._climb(rows, np.c_[logit(pooled[:, :-1] / pooled[:, -1:]), np.zeros(len(rows))])
        above = {}
        for ratio in {self.margin, self.important, 1}:
            # At the mode the correction is 0/0, so there it is taken a short way off.
            gap = best[:, -1] - np.log(ratio)
            away = np.copysign(np.maximum(np.abs(gap), _LEAST_GAP * min(self.prior.sd, 1)), gap)
            _, height, held, slope = self._climb(rows, np.c_[best[:, :-1], best[:, -1] - away], hold=True)
            root = np.sign(away) * np.sqrt(2 * (top - height))
            correction = (np.log(slope / root) + held - volume) / root
            above[ratio] = ndtr(root * gap / away + correction)
        one_sided = (counts[..., [0, -1]] == counts.sum(axis=2, keepdims=True)).any(axis=(1, 2))
        if one_sided.any() and self.prior.sd <= _WIDEST_PRIOR:
            for ratio, chance in self._integrated(rows[one_sided], best[one_sided], list(above)).items():
                above[ratio][one_sided] = chance
        return np.array([above[self.margin], above[self.important], 1 - above[1]])

    def _integrated(self, rows: Array, best: Array, ratios: list[float]) -> dict[float, Array]:
        """The probabilities above each ratio, from nodes that spread out from the ``best`` point."""
        mode, spread = best[:, -1:], np.sqrt(np.linalg.inv(self._derivatives(rows, best)[1])[:, -1, -1:])
        reach = np.arcsinh(_REACH * self.prior.sd / spread)
        steps = np.linspace(-1, 1, _NODES)
        starts = np.repeat(best, _NODES, axis=0)
        starts[:, -1] = (mode + spread * np.sinh(reach * steps)).ravel()
        _, height, volume, _ = self._climb(np.repeat(rows, _NODES, axis=0), starts, hold=True)
        masses = softmax((height - volume).reshape(-1, _NODES), axis=1) * np.cosh(reach * steps)

        def above(ratio: float) -> Array:
            # The sine integral gives each node's share of an integral from a point between nodes.
            beyond = (steps - np.arcsinh((np.log(ratio) - mode) / spread) / reach) / (steps[1] - steps[0])
            return np.clip(np.average(0.5 + sici(np.pi * beyond)[0] / np.pi, weights=masses, axis=1), 0, 1)

        return {ratio: above(ratio) for ratio in ratios}

    def _height(self, rows: Array, point: Array) -> Array:
        with np.errstate(all="ignore"):  # thresholds out of order give NaN, and that step is shortened
            return (rows * np.log(_probabilities(rows, point)[2])).sum(axis=(1, 2)) + self.prior.logpdf(point[:, -1])

    def _derivatives(self, rows: Array, point: Array) -> tuple[Array, Array]:
        """The gradient and minus the Hessian, in the thresholds and then the log odds ratio."""
        below, above, p = _probabilities(rows, point)
        places = _places(rows)
        density, ratio, curve = below * above, rows / p, rows / p**2
        slope = -density * np.diff(ratio)
        diagonal = density**2 * (curve[..., :-1] + curve[..., 1:]) - slope * (above - below)
        beside = -density[..., :-1] * density[..., 1:] * curve[..., 1:-1]
        sums = diagonal.copy()
        sums[..., 1:] += beside
        sums[..., :-1] += beside
        i, matrix = np.arange(point.shape[1] - 1), np.zeros((*point.shape, point.shape[1]))
        matrix[:, i, i] = diagonal.sum(axis=1)
        matrix[:, i[1:], i[:-1]] = matrix[:, i[:-1], i[1:]] = beside.sum(axis=1)
        matrix[:, -1, :-1] = matrix[:, :-1, -1] = -np.einsum("tr,trk->tk", places, sums)
        matrix[:, -1, -1] = np.einsum("tr,trk->t", places**2, sums) + self.prior.sd**-2
        pull = (self.prior.mean - point[:, -1]) / self.prior.sd**2
        return np.c_[slope.sum(axis=1), pull - np.einsum("tr,trk->t", places, slope)], matrix

    def _climb(self, rows: Array, point: Array, hold: bool = False) -> tuple[Array, ...]:
        """Newton's method, perhaps with the odds ratio held: the peak, its height, log volume, and slope in log OR."""
        free = slice(-1 if hold else None)
        height, moving = self._height(rows, point), np.arange(len(rows))
        for _ in range(_MOST_STEPS):
            gradient, matrix = self._derivatives(rows[moving], point[moving])
            step = np.zeros_like(gradient)
            step[:, free] = np.linalg.solve(matrix[:, free, free], gradient[:, free, None])[..., 0]
            gain = (step * gradient).sum(axis=1)
            step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
            for _ in range(_MOST_HALVINGS):
                reached = self._height(rows[moving], point[moving] + step)
                if not (fell := ~(reached >= height[moving] - 1e-8)).any():
                    break
                step[fell] /= 2
            point[moving], height[moving] = point[moving] + step, reached
            if not (moving := moving[gain > 1e-7]).size:
                break
        gradient, matrix = self._derivatives(rows, point)
        below, above, p = _probabilities(rows, point)
        # The prior's row is the Dirichlet density of the levels' log ratios, so volume is measured in those.
        stretch = np.log(below * above)[:, -1].sum(axis=1) - np.log(p[:, -1]).sum(axis=1)
        return point, height, np.linalg.slogdet(matrix[:, free, free])[1] / 2 - stretch, gradient[:, -1]


def _with_prior(counts: Array) -> Array:
    return np.concatenate([counts, np.ones_like(counts[:, :1])], axis=1, dtype=float)


def _places(rows: Array) -> Array:
    """By trial, each row's place in log odds ratios: control, treatment, and the average patient of the prior."""
    sizes = np.einsum("trk->tr", rows)
    treated = sizes[:, 1] / np.maximum(sizes[:, 0] + sizes[:, 1], 1)
    return np.stack([-treated, 1 - treated, np.zeros_like(treated)], axis=1)


def _probabilities(rows: Array, point: Array) -> tuple[Numeric, ...]:
    """By trial and row, the chances of being below and above each threshold, and of each level."""
    odds = np.exp(point[:, None, :-1] - _places(rows)[..., None] * point[:, None, -1:])
    above = 1 / (1 + odds)
    below = odds * above
    return below, above, np.concatenate([below[..., :1], np.diff(below), above[..., -1:]], axis=2)
