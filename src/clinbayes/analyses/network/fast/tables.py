"""Each arm's likelihood, smoothed by its normal error and tabulated, for every value of tau that is asked for."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss

from clinbayes.analyses.network.arms import StudyArms
from clinbayes.analyses.network.fast.links import CountLikelihood
from clinbayes.core.arrays import Array, bisect

# A table's places are even in z / (_BEND + |z|), where z is the distance from the arm's estimate in its own sds.
_CELLS, _BEND, _FURTHEST = 512, 8, 1000
_EVEN = np.linspace(-1, 1, _CELLS + 1)
_PLACES = _BEND * _EVEN / np.maximum(1 - np.abs(_EVEN), _BEND / _FURTHEST)
FAR = 20  # beyond it the places are far apart; only a common effect can hold an arm there
_IMPOSSIBLE = 1e3  # what a risk above 1 takes from a log likelihood
_LOWEST = -1e20  # a log likelihood that still adds up in single precision
_SHALLOW = 20  # log(_SHALLOW - log likelihood) is smooth enough to interpolate everywhere
_ERROR_NODES, _ERROR_WEIGHTS = leggauss(28)
_ERROR_REACH = 3.3  # the arcsinh of the furthest error, in widths from its mode
_FEW_WITHOUT = 3  # with fewer patients who have no event, a log risk meets its limit of 0 abruptly
BLOCK = 2**15  # numbers in an array: few enough to stay in the processor's cache


def cubic_weights(x: Array, count: int) -> Array:
    """The matrix that interpolates values at 0, 1, … ``count`` - 1, by the four that are nearest to each ``x``."""
    order = min(4, count)
    first = np.clip(np.floor(x).astype(int) - 1, 0, count - order)
    weights = np.zeros((x.size, count))
    for own in range(order):
        factors = [(x - first - other) / (own - other) for other in range(order) if other != own]
        weights[np.arange(x.size), first + own] = np.prod(factors, axis=0)
    return weights


def spreading(reach: float, step: float, bend: float) -> tuple[Array, Array]:
    """Nodes that spread out from 0, and the logs of their weights in the trapezoid rule."""
    even = step * np.arange(-round(reach / step), round(reach / step) + 1)
    return bend * np.sinh(even / bend), np.log(step * np.cosh(even / bend))


_COARSE, _ = spreading(20, 0.5, 3)
_REFINE = cubic_weights(3 * np.arcsinh(_PLACES / 3) / 0.5 + len(_COARSE) // 2, len(_COARSE))


class ArmTables(NamedTuple):
    """By arm and place: the log smoothed likelihood, and the expected log likelihood and risk or rate."""

    scale: Array
    smoothed: Array
    expected: Array
    fitted: Array


class SmoothedArms:
    """The tables of one network. They serve every model of its arms, however those are grouped into studies."""

    def __init__(self, arms: StudyArms) -> None:
        self.arms, self.likelihood = arms, CountLikelihood(arms)
        self.abrupt = arms.measure == "rr" and bool((arms.size - arms.events < _FEW_WITHOUT).any())
        self._tables: dict[float, ArmTables] = {}

    def at(self, tau: float) -> ArmTables:
        if tau not in self._tables:
            self._tables[tau] = self._tabulate(tau / np.sqrt(2))
        return self._tables[tau]

    def _tabulate(self, sd: float) -> ArmTables:
        estimate, scale = self.arms.estimate, np.hypot(self.arms.se, sd)
        if not sd:
            levels = estimate + scale * _PLACES[:, None]
            smoothed, (expected, log_fitted) = unsmoothed(self.likelihood, levels), self.likelihood(levels)
        elif self.abrupt:
            smoothed, expected, log_fitted = self._smooth(estimate + scale * _PLACES[:, None], sd)
        else:
            *logs, log_fitted = self._smooth(estimate + scale * _COARSE[:, None], sd)
            smoothed, expected = (_SHALLOW - np.exp(_REFINE @ np.log(_SHALLOW - each)) for each in logs)
            log_fitted = _REFINE @ log_fitted
        tables = np.maximum(smoothed, _LOWEST), np.maximum(expected, _LOWEST), np.exp(log_fitted)
        return ArmTables(scale, *(np.ascontiguousarray(table.T, np.float32) for table in tables))

    def _smooth(self, means: Array, sd: float) -> Array:
        """Integrate over each arm's error, a few places at a time. ``means`` are shaped (place, arm)."""
        parts = np.array_split(means, min(len(means), 1 + means.size * len(_ERROR_NODES) // BLOCK))
        return np.concatenate([self._over_errors(part, sd) for part in parts], axis=1)

    def _over_errors(self, means: Array, sd: float) -> Array:
        likelihood, highest = self.likelihood, self.likelihood.highest

        def slope(level: Array) -> Array:
            return likelihood.derivatives(level)[0] - (level - means) / sd**2

        # The mode lies towards the arm's estimate, and no further away than the score at the mean would take it.
        start = np.minimum(means, highest)
        reach = np.abs(start - self.arms.estimate) + 3 * (self.arms.se + sd)
        end = np.minimum(start + np.clip(sd**2 * likelihood.derivatives(start)[0], -reach, reach), highest)
        mode = bisect(lambda level: -slope(level), np.minimum(start, end), np.maximum(start, end), 14)
        width = (likelihood.derivatives(mode)[1] + sd**-2 + slope(mode) ** 2) ** -0.5
        half = (np.minimum(np.arcsinh((highest - mode) / width), _ERROR_REACH) + _ERROR_REACH) / 2
        stretched = half * (_ERROR_NODES[:, None, None] + 1) - _ERROR_REACH
        levels = mode + width * np.sinh(stretched)
        log, log_fitted = likelihood(levels)
        joint = log - ((levels - means) / sd) ** 2 / 2
        top = joint.max(axis=0)
        masses = _ERROR_WEIGHTS[:, None, None] * np.cosh(stretched) * np.exp(np.maximum(joint - top, -200))
        total = masses.sum(axis=0)
        smoothed = top + np.log(total * half * width / (sd * np.sqrt(2 * np.pi)))
        fitted = (masses * np.exp(log_fitted)).sum(axis=0) / total
        return np.array([smoothed, (masses * log).sum(axis=0) / total, np.log(fitted)])


def unsmoothed(likelihood: CountLikelihood, levels: Array) -> Array:
    """The log likelihood with no heterogeneity, under which a risk cannot pass 1."""
    return likelihood(levels)[0] - _IMPOSSIBLE * (levels > likelihood.highest)


def table_places(scores: Array, rows: Array) -> tuple[Array, Array]:
    """The cell of the flattened table that holds each score, and how far along that cell it is."""
    position = scores / (np.abs(scores) + _BEND)
    position *= _CELLS / 2 - 1e-3
    position += _CELLS / 2
    whole = np.floor(position)
    cells = whole.astype(np.intp)
    cells += (rows * (_CELLS + 1))[..., None, None]
    position -= whole
    return cells, position


def look_up(table: Array, cells: Array, along: Array) -> Array:
    """Linear interpolation at the places that `table_places` gives."""
    flat = table.ravel()
    left, found = flat.take(cells), flat[1:].take(cells)
    found -= left
    found *= along
    found += left
    return found
