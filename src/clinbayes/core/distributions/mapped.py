"""A distribution seen on another scale."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from clinbayes.core.arrays import Numeric
from clinbayes.core.distributions.base import Distribution, Probability
from clinbayes.core.distributions.empirical import Empirical


@dataclass(frozen=True, eq=False)
class Mapped(Distribution):
    """The distribution of ``forward(X)``, for a monotone ``forward`` whose ``inverse`` accepts any number."""

    base: Distribution
    forward: Callable[[Numeric], Numeric]
    inverse: Callable[[Numeric], Numeric]
    increasing: bool = True

    @classmethod
    def exp(cls, base: Distribution) -> Self:
        """A ratio, from the distribution of its logarithm."""
        return cls(base, np.exp, _log)

    @classmethod
    def expit(cls, log_odds: Distribution) -> Self:
        """A probability, from the distribution of its log odds."""
        return cls(log_odds, special.expit, _logit)

    @classmethod
    def log(cls, ratio: Distribution) -> Distribution:
        """A ratio's logarithm. Points are moved themselves, so that their density is smoothed on that scale."""
        if isinstance(ratio, Mapped) and ratio.forward is np.exp:
            return ratio.base
        if isinstance(ratio, Empirical):
            return replace(ratio, values=np.log(np.clip(ratio.values, 1e-300, 1e300)))
        return cls(ratio, _log, np.exp)

    def _back(self, y: Numeric) -> Numeric:
        with np.errstate(all="ignore"):
            x = self.inverse(np.asarray(y, float))
        return np.where(np.isinf(y), y if self.increasing else np.negative(y), x)

    def logpdf(self, x: Numeric) -> Numeric:
        step = 1e-6 * np.where(x == 0, 1, np.abs(x))
        with np.errstate(all="ignore"):
            slope = np.abs(self._back(x + step) - self._back(x - step)) / (2 * step)
            return np.nan_to_num(self.base.logpdf(self._back(x)) + np.log(slope), nan=-np.inf)

    def cdf(self, x: Numeric) -> Numeric:
        return (self.base.cdf if self.increasing else self.base.sf)(self._back(x))

    def sf(self, x: Numeric) -> Numeric:
        return (self.base.sf if self.increasing else self.base.cdf)(self._back(x))

    def ppf(self, p: Numeric) -> Numeric:
        with np.errstate(over="ignore", divide="ignore"):
            return self.forward(self.base.ppf(p if self.increasing else 1 - np.asarray(p)))

    def between(self, low: float, high: float) -> Probability:
        return self.base.between(*sorted((float(self._back(low)), float(self._back(high)))))


def _logit(p: Numeric) -> Numeric:
    return special.logit(np.clip(p, 0, 1))


def _log(y: Numeric) -> Numeric:
    return np.log(np.maximum(y, 0))
