"""The three choices that every analysis takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, Self, TypedDict

import numpy as np

from clinbayes.core.errors import InputError

type IntervalKind = Literal["eti", "hdi"]

SEED = 1


class Options(TypedDict, total=False):
    """The keywords ``seed``, ``level`` and ``interval``; see `Settings`."""

    seed: int
    level: float
    interval: IntervalKind


@dataclass(frozen=True)
class Settings:
    """The random seed, and the level and kind (``"eti"`` equal-tailed, ``"hdi"`` shortest) of intervals."""

    seed: int = SEED
    level: float = 0.95
    interval: IntervalKind = "eti"

    def __post_init__(self) -> None:
        require_fraction(self.level, "The interval's level")
        if self.interval not in ("eti", "hdi"):
            raise InputError(f"The interval is 'eti' (equal-tailed) or 'hdi' (shortest), not {self.interval!r}.")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"The seed must be a whole number, 0 or more, not {self.seed!r}.")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """The settings among an analysis's keywords."""
        return cls(**{name: value for name, value in options.items() if name in Options.__annotations__})

    @property
    def label(self) -> str:
        """For example ``95% credible interval``."""
        return f"{100 * self.level:g}% {'shortest ' if self.interval == 'hdi' else ''}credible interval"

    @property
    def kind(self) -> str:
        """The sentence that says, once in a report, which kind its intervals are."""
        return f"Credible intervals are {'the shortest' if self.interval == 'hdi' else 'equal-tailed'}."

    def rng(self) -> np.random.Generator:
        """A fresh generator from the seed."""
        return np.random.default_rng(self.seed)


def require_fraction(value: float, what: str) -> float:
    """Refuse anything not strictly between 0 and 1, with a hint if it looks like a percentage."""
    if not 0 < value < 1:
        hint = f" For {value:g}% write {value / 100:g}." if 1 < value < 100 else ""
        hint += " Decimals take a point, as in 0.3: a comma separates values." if value == 0 else ""
        raise InputError(f"{what} must lie strictly between 0 and 1, not {value:g}.{hint}")
    return float(value)


def require_positive(value: float, what: str) -> float:
    """Refuse anything that is not a finite number above 0."""
    if not 0 < value < np.inf:
        raise InputError(f"{what} must be a finite number above 0, not {value:g}.")
    return float(value)
