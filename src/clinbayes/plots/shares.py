"""Stacked bars of ordered categories, as a plain value. `clinbayes.reports.render.figures.shares` draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from clinbayes.core.arrays import Array


@dataclass(frozen=True)
class Shares:
    """A bar for each group; ``shares`` is shaped (group, level), with the worst level first."""

    drawer: ClassVar[str] = "shares"

    groups: Sequence[str]
    levels: Sequence[str]
    shares: Array
