"""What every table of studies needs: labels that tell its rows apart, and each row's estimate on its own."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv, gammaincinv

from clinbayes.core.arrays import Array


def distinct_labels(names: Sequence[str], rows: Sequence[int]) -> list[str]:
    """The names, with the row's number wherever one is empty or repeated."""
    times = Counter(names)
    return [
        f"{name} (row {row})" if name and times[name] > 1 else name or f"Row {row}"
        for name, row in zip(names, rows, strict=True)
    ]


def exact_proportions(events: Array, totals: Array, level: float) -> Array:
    """A row for each proportion, with its Clopper-Pearson confidence limits."""
    tail = (1 - level) / 2
    lower = np.where(events > 0, betaincinv(events, totals - events + 1, tail), 0)
    upper = np.where(events < totals, betaincinv(events + 1, totals - events, 1 - tail), 1)
    return np.column_stack([events / totals, lower, upper])


def exact_rates(events: Array, times: Array, level: float) -> Array:
    """A row for each rate, with its exact Poisson confidence limits."""
    tail = (1 - level) / 2
    lower = np.where(events > 0, gammaincinv(events, tail), 0)
    return np.column_stack([events, lower, gammaincinv(events + 1, 1 - tail)]) / times[:, None]
