"""Uneven grids on which the trapezoid rule converges quickly, and interpolation between their nodes."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from clinbayes.core.arrays import Array

_AT_MARK, _GROWTH = 0.8, 0.4  # the spacing, in steps: this share of a mark's width, plus this share of its distance
_BLUR = softmax(-0.5 * (np.arange(-7, 8) / 1.5) ** 2)
_DERIVATIVE = np.array([1, -9, 45, 0, -45, 9, -1]) / 60
_MARGIN = 14  # nodes past each end, of which the two filters above use up ten
_STENCIL = 6  # the nodes under an interpolating polynomial


class Marks(NamedTuple):
    """Places where a function changes quickly, and the distance over which it does."""

    centres: Array
    widths: Array

    def joined(self, *others: "Marks") -> "Marks":
        """These marks and others."""
        return Marks(*map(np.hstack, zip(self, *others, strict=True)))


class GridNodes(NamedTuple):
    """Increasing values, and their weights in an integral."""

    x: Array
    spacing: Array


def place(marks: Marks, step: float, low: float, high: float, through_zero: bool = False) -> GridNodes:
    """Nodes from under ``low`` to over ``high``, closest at the marks and smoothly further apart away from them."""
    order = np.argsort(marks.centres)
    centres, gaps = marks.centres[order], marks.widths[order] * _AT_MARK / _GROWTH
    # Each mark's gap is lowered to what any neighbour asks for there. Between marks the gap rises to a ridge.
    from_left = np.minimum.accumulate(gaps - centres) + centres
    from_right = np.minimum.accumulate((gaps + centres)[::-1])[::-1] - centres
    gaps = np.maximum(np.minimum(from_left, from_right), gaps.min())
    ridges = np.maximum((gaps[:-1] + gaps[1:] + np.diff(centres)) / 2, np.maximum(gaps[:-1], gaps[1:]))
    rises, falls = np.log(ridges / gaps[:-1]), np.log(ridges / gaps[1:])
    at_marks = np.append(0, np.cumsum(rises + falls))
    first = -np.log1p(max(centres[0] - low, 0) / gaps[0])
    last = at_marks[-1] + np.log1p(max(high - centres[-1], 0) / gaps[-1])
    pace = step * _GROWTH
    position = first + pace * np.arange(-_MARGIN, (last - first) / pace + _MARGIN + 1)
    nearest = np.searchsorted(at_marks[:-1] + rises, position)
    beyond = position - at_marks[nearest]
    x = np.convolve(centres[nearest] + np.sign(beyond) * gaps[nearest] * np.expm1(np.abs(beyond)), _BLUR, "valid")
    if through_zero:
        closest = np.abs(x).argmin()
        x = x - x[closest] * np.exp(-0.5 * ((np.arange(x.size) - closest) / 3) ** 2)
    return GridNodes(x[3:-3], np.convolve(x, _DERIVATIVE, "valid"))


def stencils(x: Array, at: Array) -> tuple[Array, Array]:
    """For each value, the indices of the nodes around it and their Lagrange weights, on a new last axis."""
    size = min(_STENCIL, x.size)
    first = np.clip(np.searchsorted(x, at) - size // 2, 0, x.size - size)
    own = np.eye(size, dtype=bool)
    windows = x[np.arange(x.size - size + 1)[:, None] + np.arange(size)]
    divisors = np.where(own, 1, windows[:, :, None] - windows[:, None, :]).prod(axis=2)
    distances = at[..., None] - windows[first]
    distances[distances == 0] = 1e-100
    weights = distances.prod(axis=-1, keepdims=True) / distances / divisors[first]
    return first[..., None] + np.arange(size), weights


def interpolate(x: Array, logs: Array, at: Array) -> Array:
    """Interpolate log densities along their first axis. Beside a cliff, overshooting is limited."""
    if x.size == 1:
        return np.repeat(logs, at.size, axis=0)
    indices, weights = stencils(x, at)
    smooth = np.einsum("as,as...->a...", weights, logs[indices])
    right = np.clip(np.searchsorted(x, at), 1, x.size - 1)
    return np.minimum(smooth, np.maximum(logs[:-1], logs[1:])[right - 1] + 1)


def subdivide(x: Array, parts: int) -> Array:
    """The nodes, with each interval cut into equal parts."""
    return np.interp(np.arange((x.size - 1) * parts + 1) / parts, np.arange(x.size), x)


def curvature(x: Array, values: Array) -> Array:
    """Minus the second derivative along the first axis, at every node but the two ends."""
    x = x.reshape(-1, *[1] * (values.ndim - 1))
    slopes = np.diff(values, axis=0) / np.diff(x, axis=0)
    return -2 * np.diff(slopes, axis=0) / (x[2:] - x[:-2])
