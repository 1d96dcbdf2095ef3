"""Array types, and the two searches that run on whole arrays at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Numeric = Any  # a number, or an array of numbers that broadcasts


def bisect(increasing: Callable[[Array], Array], low: Numeric, high: Numeric, steps: int = 64) -> Array:
    """Find, element by element, where an increasing function crosses zero between ``low`` and ``high``."""
    low, high = np.asarray(low, float), np.asarray(high, float)
    for _ in range(steps):
        middle = (low + high) / 2
        under = increasing(middle) < 0
        low, high = np.where(under, middle, low), np.where(under, high, middle)
    return (low + high) / 2


def zoom_to_maximum(
    function: Callable[[Array], Array], low: Numeric, high: Numeric, points: int = 33, rounds: int = 6
) -> Array:
    """Maximise on ever finer grids. ``function`` takes the grid as a first axis before those of the limits."""
    for _ in range(rounds):
        grid = np.linspace(low, high, points)
        best = np.nan_to_num(function(grid), nan=-np.inf).argmax(axis=0)
        low, middle, high = (
            np.take_along_axis(grid, np.clip(best + shift, 0, points - 1)[None], 0)[0] for shift in (-1, 0, 1)
        )
    return middle
