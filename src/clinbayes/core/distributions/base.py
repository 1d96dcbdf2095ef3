"""Summaries, written once for every kind of distribution."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtr, softmax

from clinbayes.core.arrays import Array, Numeric, zoom_to_maximum
from clinbayes.core.errors import InputError
from clinbayes.core.settings import IntervalKind, Settings
from clinbayes.core.text import decimals_for, number, percent, with_interval

type Moments = tuple[float | None, float | None]


@dataclass(frozen=True)
class Estimate:
    """A computed number and its numerical standard error (0 for a closed form)."""

    value: float
    error: float = 0.0

    def __float__(self) -> float:
        return float(self.value)

    def __str__(self) -> str:
        return f"{self.value:.7g}" + (f" ± {number(self.error, 2)}" if self.error else "")


@dataclass(frozen=True)
class Probability(Estimate):
    """A probability, which prints as a bound where it is closer to 0 or 1 than the method can resolve."""

    resolution: float = 0.0

    def __str__(self) -> str:
        if self.resolution == 0 and 0 < self.value < 0.001:
            return f"{100 * self.value:.2g}%" if self.value >= 1e-5 else f"{self.value:.2e}"
        return percent(self.value, min(0.5, max(0.001, self.resolution)))


@dataclass(frozen=True)
class Summary:
    """The median, an interval, and the mean and sd (None where the tails are too heavy to give them)."""

    median: float
    lower: float
    upper: float
    mean: float | None
    sd: float | None
    kind: str
    distribution: "Distribution" = field(repr=False, compare=False)

    @property
    def mode(self) -> float:
        """The most probable value."""
        return self.distribution.mode()

    def row(self, prefix: str = "") -> dict[str, float | None]:
        """The five numbers by name, for a table's row."""
        return {prefix + name: getattr(self, name) for name in ("median", "lower", "upper", "mean", "sd")}

    def text(self, scale: float = 1, unit: str = "") -> str:
        """For a sentence: ``0.77 (95% credible interval 0.56 to 1.04)``."""
        limits = scale * self.median, scale * self.lower, scale * self.upper
        return with_interval(*limits, unit, self.kind, decimals=decimals_for(*limits, percent=scale == 100))

    def __str__(self) -> str:
        return self.text()


class Distribution(ABC):
    """The distribution of one number. A subclass gives the density, the cumulative probability and the quantiles."""

    @abstractmethod
    def logpdf(self, x: Numeric) -> Numeric:
        """The log density."""

    @abstractmethod
    def cdf(self, x: Numeric) -> Numeric:
        """P(X <= x)."""

    @abstractmethod
    def ppf(self, p: Numeric) -> Numeric:
        """The quantile."""

    def sf(self, x: Numeric) -> Numeric:
        """P(X > x)."""
        return 1 - self.cdf(x)

    def pdf(self, x: Numeric) -> Numeric:
        """The density."""
        return np.exp(self.logpdf(x))

    def sample(self, rng: np.random.Generator, size: int | tuple[int, ...] | None = None) -> Numeric:
        """Independent draws."""
        return self.ppf(rng.random(size))

    def nodes(self, points: int = 1401) -> tuple[Array, Array]:
        """Values and masses whose weighted sums are expectations: the trapezoid rule on normal scores."""
        scores = np.linspace(-7, 7, points)
        return self.ppf(ndtr(scores)), softmax(-(scores**2) / 2)

    def expect(self, function: Callable[[Array], Array]) -> Numeric:
        """The expectation of a function, which keeps the values on its last axis."""
        values, masses = self.nodes()
        return function(values) @ masses

    def moments(self) -> Moments:
        """The mean and sd, each None if its integral has not settled at the extreme quantiles."""
        values, masses = self.nodes()
        with np.errstate(over="ignore", invalid="ignore"):
            distance = np.abs(values - self.ppf(0.5))
            first, second = (
                bool(np.isfinite(terms.sum()) and terms[[0, -1]].max() <= 1e-3 * terms.max())
                for terms in (masses * distance, masses * distance**2)
            )
            mean = masses @ values
            sd = np.sqrt(masses @ (values - mean) ** 2)
        return float(mean) if first else None, float(sd) if second else None

    def mode(self) -> float:
        """The value of highest density."""
        with np.errstate(all="ignore"):
            return float(self.ppf(zoom_to_maximum(lambda p: self.logpdf(self.ppf(p)), 0, 1, points=129)))

    def interval(self, level: float = 0.95, kind: IntervalKind = "eti") -> tuple[float, float]:
        """The equal-tailed (``"eti"``) or the shortest (``"hdi"``) interval."""

        def shortness(tail: Array) -> Array:
            return self.ppf(tail) - self.ppf(np.minimum(tail + level, 1))

        with np.errstate(all="ignore"):
            tail = float(zoom_to_maximum(shortness, 0, 1 - level)) if kind == "hdi" else (1 - level) / 2
            lower, upper = self.ppf(np.array([tail, min(tail + level, 1)]))
        return float(lower), float(upper)

    def summary(self, level: float = 0.95, interval: IntervalKind = "eti") -> Summary:
        """The median, interval, mean and sd."""
        kind = Settings(level=level, interval=interval).label
        return Summary(float(self.ppf(0.5)), *self.interval(level, interval), *self.moments(), kind, self)

    def probability(self, *, below: float | None = None, above: float | None = None) -> Probability:
        """P(X < below), P(X > above), or with both the probability of lying between them."""
        low, high = -np.inf if above is None else above, np.inf if below is None else below
        if (below is None and above is None) or not low < high:
            raise InputError("Give a number as `below`, as `above`, or both with `above` the smaller.")
        return self.between(low, high)

    def between(self, low: float, high: float) -> Probability:
        """P(low < X < high), taken from the nearer tail so that tiny values keep their digits."""
        if self.cdf(low) > 0.5:
            return Probability(float(self.sf(low) - self.sf(high)))
        return Probability(float(self.cdf(high) - self.cdf(low)))

    def curve(self, tail: float = 0.001, points: int = 300) -> tuple[Array, Array]:
        """Values between two extreme quantiles, and their densities, for a plot."""
        x = np.linspace(self.ppf(tail), self.ppf(1 - tail), points)
        return x, self.pdf(x)
