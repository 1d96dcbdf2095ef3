"""A change of variables that straightens the funnels of a hierarchical posterior, learnt from draws.

A few parameters, the pivots, set the spread of many others, as a between-subject SD does. Each pivot is replaced by its
normal score, and every other parameter is standardised by a mean and a log SD that are cubics in those scores.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from clinbayes.core.arrays import Array
from clinbayes.engines.proposals import broken_line

_MOST_PIVOTS = 3
_MIN_INFLUENCE = 0.05
_CLEAR_F = 5  # the F statistic of a clear trend; high, since draws are autocorrelated
_EDGE = 3.0  # beyond this normal score, the quantiles go on in a straight line
_SCORES = np.linspace(-_EDGE, _EDGE, 9)


@dataclass(frozen=True)
class Warp:
    """The pivots' positions and quantiles, and the cubics' coefficients, which are zero for the pivots themselves."""

    pivots: Array
    quantiles: Array
    seen: Array  # the lowest and highest score of each pivot that the draws cover well
    mean: Array
    log_sd: Array

    @classmethod
    def fit(cls, points: Array) -> Self:
        """Fit to draws shaped (draw, parameter), adding pivots one by one. With none, it only shifts and scales."""
        warp = cls._around(points, np.zeros(0, int))
        while len(warp.pivots) < _MOST_PIVOTS:
            influence = _influence(warp.straighten(points))
            influence[warp.pivots] = 0
            if influence.max() < _MIN_INFLUENCE:
                break
            warp = cls._around(points, np.append(warp.pivots, influence.argmax()))
        return warp

    @classmethod
    def _around(cls, points: Array, pivots: Array) -> Self:
        quantiles = _open_tailed(np.quantile(points[:, pivots], ndtr(_SCORES), axis=0).T)
        scores = _normal_scores(points[:, pivots], quantiles)
        seen = np.quantile(scores, [0.02, 0.98], axis=0) if len(pivots) else np.zeros((2, 0))
        mean, log_sd = _mean_and_log_sd(_cubics(scores, seen), points)
        mean[:, pivots] = log_sd[:, pivots] = 0
        return cls(pivots, quantiles, seen, mean, log_sd)

    def straighten(self, points: Array) -> Array:
        """From the model's parameters to the straightened ones."""
        scores = _normal_scores(points[:, self.pivots], self.quantiles)
        terms = _cubics(scores, self.seen)
        straight = (points - terms @ self.mean) / np.exp(terms @ self.log_sd)
        straight[:, self.pivots] = scores
        return straight

    def restore(self, straight: Array) -> tuple[Array, Array]:
        """The inverse of `straighten`, and the log of its Jacobian."""
        terms = _cubics(straight[:, self.pivots], self.seen)
        log_sd = terms @ self.log_sd
        points, log_jacobian = terms @ self.mean + straight * np.exp(log_sd), log_sd.sum(axis=1)
        for pivot, quantiles in zip(self.pivots, self.quantiles, strict=True):
            points[:, pivot], slope = broken_line(straight[:, pivot], _SCORES, quantiles)
            log_jacobian += np.log(slope)
        return points, log_jacobian


def _influence(points: Array) -> Array:
    """How much each parameter affects the spread of the others: a sum of squared rank correlations, less its noise."""
    count, size = points.shape
    ranks = points.argsort(axis=0).argsort(axis=0) - (count - 1) / 2
    correlations = np.corrcoef(ranks.T, np.abs(ranks).T)[:size, size:]
    np.fill_diagonal(correlations, 0)
    distinct = np.all(np.diff(np.quantile(points, [0.25, 0.5, 0.75], axis=0), axis=0) > 0, axis=0)
    return np.where(distinct, np.sum(correlations**2, axis=1) - size / count, 0)


def _open_tailed(quantiles: Array) -> Array:
    """Quantiles with no gap narrower than those at the median, so that a tail the draws missed can be reached."""
    middle = len(_SCORES) // 2
    gaps = np.diff(quantiles)
    gaps = np.maximum(gaps, gaps[:, middle - 1 : middle + 1].min(axis=1, keepdims=True))
    spaced = np.cumsum(np.pad(gaps, ((0, 0), (1, 0))), axis=1)
    return spaced + (quantiles - spaced)[:, [middle]]


def _mean_and_log_sd(terms: Array, points: Array) -> tuple[Array, Array]:
    """Each parameter's two regressions, by iteratively reweighted least squares."""
    regress = np.linalg.pinv(terms)
    ridge = 1e-9 * np.eye(terms.shape[1])
    products = (terms[:, :, None] * terms[:, None, :]).reshape(len(terms), -1)
    log_sd = regress @ np.broadcast_to(np.log(points.std(axis=0) + 1e-100), points.shape)
    for _ in range(3):
        sd = np.exp(terms @ log_sd)
        weights = (sd.min(axis=0) / sd) ** 2
        normal_equations = (weights.T @ products).reshape(-1, *ridge.shape) + ridge
        mean = np.linalg.solve(normal_equations, ((weights * points).T @ terms)[..., None])[..., 0].T
        mean = _constant_unless_clear(mean, terms, points, weights)
        log_sd = regress @ np.log(np.abs(points - terms @ mean) + 0.2 * sd)  # a deviation near zero must not dominate
    return mean, log_sd


def _constant_unless_clear(mean: Array, terms: Array, points: Array, weights: Array) -> Array:
    """Drop the trends that may be noise, since in a funnel's neck a small error in a mean is many SDs."""
    constant = np.zeros_like(mean)
    constant[0] = np.average(points, axis=0, weights=weights)
    with_trend, without = (np.sum(weights * (points - terms @ each) ** 2, axis=0) for each in (mean, constant))
    return np.where(without > with_trend * (1 + _CLEAR_F * len(mean) / len(points)), mean, constant)


def _normal_scores(pivots: Array, quantiles: Array) -> Array:
    scores = np.empty_like(pivots)
    for index, knots in enumerate(quantiles):
        scores[:, index] = broken_line(pivots[:, index], knots, _SCORES)[0]
    return scores


def _cubics(scores: Array, seen: Array) -> Array:
    """The first three powers of each score, which follow their tangents for a while past the range ``seen``."""
    inner = np.clip(scores, *seen)
    beyond = np.clip(scores - inner, -_EDGE, _EDGE)
    powers = [inner + beyond, inner * (inner + 2 * beyond), inner**2 * (inner + 3 * beyond)]
    return np.hstack([np.ones((len(scores), 1)), *powers])
