"""A change of variables that straightens the funnels of a hierarchical posterior, learnt from draws.

A few parameters, the pivots, set the spread of many others, as a between-subject SD does. Each pivot is replaced by its
normal score, and every other parameter is standardised by a mean and a log SD that are cubics in those scores.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from clinbayes.core.arrays import Array
from clinbayes.engines.proposals import _broken_line as broken_line

_MOST_PIVOTS = 3
_MIN_INFLUENCE = 0.05  # the sum of a pivot's squared correlations with the others' absolute deviations
_EDGE = 3.0  # beyond this normal score, the cubics are held level and the quantiles go on in a straight line
_SCORES = np.linspace(-_EDGE, _EDGE, 9)


@dataclass(frozen=True)
class Warp:
    """The pivots' positions and quantiles, and the cubics' coefficients, which are zero for the pivots themselves."""

    pivots: Array
    quantiles: Array
    mean: Array
    log_sd: Array

    @classmethod
    def fit(cls, points: Array) -> Self:
        """Fit to draws shaped (draw, parameter) by least squares. Without a funnel, it only shifts and scales."""
        pivots = _pivots(points)
        quantiles = np.quantile(points[:, pivots], ndtr(_SCORES), axis=0).T
        terms = _cubics(_normal_scores(points[:, pivots], quantiles))
        regress = np.linalg.pinv(terms)
        mean = regress @ points
        deviations = np.abs(points - terms @ mean)
        log_sd = regress @ np.log(deviations + 0.2 * deviations.mean(axis=0) + np.finfo(float).tiny)
        mean[:, pivots] = log_sd[:, pivots] = 0
        return cls(pivots, quantiles, mean, log_sd)

    def straighten(self, points: Array) -> Array:
        """From the model's parameters to the straightened ones."""
        scores = _normal_scores(points[:, self.pivots], self.quantiles)
        terms = _cubics(scores)
        straight = (points - terms @ self.mean) / np.exp(terms @ self.log_sd)
        straight[:, self.pivots] = scores
        return straight

    def restore(self, straight: Array) -> tuple[Array, Array]:
        """The inverse of `straighten`, and the log of its Jacobian."""
        terms = _cubics(straight[:, self.pivots])
        log_sd = terms @ self.log_sd
        points, log_jacobian = terms @ self.mean + straight * np.exp(log_sd), log_sd.sum(axis=1)
        for pivot, quantiles in zip(self.pivots, self.quantiles, strict=True):
            points[:, pivot], slope = broken_line(straight[:, pivot], _SCORES, quantiles)
            log_jacobian += np.log(slope)
        return points, log_jacobian


def _pivots(points: Array) -> Array:
    """The parameters that most affect the spread of the others."""
    size = points.shape[1]
    with np.errstate(all="ignore"):
        correlations = np.corrcoef(points.T, np.abs(points - np.median(points, axis=0)).T)[:size, size:]
    np.fill_diagonal(correlations, 0)
    influence = np.nansum(correlations**2, axis=1)
    distinct = np.all(np.diff(np.quantile(points, ndtr(_SCORES), axis=0), axis=0) > 0, axis=0)
    ranked = np.argsort(-influence)[:_MOST_PIVOTS]
    return ranked[(influence[ranked] > _MIN_INFLUENCE) & distinct[ranked]]


def _normal_scores(pivots: Array, quantiles: Array) -> Array:
    scores = np.empty_like(pivots)
    for index, knots in enumerate(quantiles):
        scores[:, index] = broken_line(pivots[:, index], knots, _SCORES)[0]
    return scores


def _cubics(scores: Array) -> Array:
    held = np.clip(scores, -_EDGE, _EDGE)
    return np.hstack([np.ones((len(scores), 1)), held, held**2, held**2 * held])
