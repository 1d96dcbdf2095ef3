"""Which families suit a quantity, each as a function of a mean and a spread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.errors import InputError
from clinbayes.core.text import listing
from clinbayes.priors import Beta, Cauchy, Gamma, LogNormal, Normal, Prior, ScaledBeta, StudentT

type Family = Callable[[float, float], Prior]  # from a mean and sd; for the Cauchy, a centre and scale


@dataclass(frozen=True)
class Support:
    """The possible values. A ``ratio`` is judged as a ratio, and its prior is on the logarithm."""

    lower: float = -np.inf
    upper: float = np.inf
    ratio: bool = False

    def inward(self, values: Numeric, ends: bool = False) -> Array:
        """Judged values on the prior's scale. They must lie inside the support, or with ``ends`` on its edge too."""
        values = np.asarray(values, float)
        edge = (values == self.lower) | (values == self.upper)
        wrong = ~np.isfinite(values) | (values < self.lower) | (values > self.upper) | (edge & (not ends))
        if wrong.any():
            value = values[wrong].flat[0]
            hint = f" For {value:g}% write {value / 100:g}." if self.upper == 1 and 1 < value < 100 else ""
            raise InputError(f"{value:g} is not inside the support, {self.lower:g} to {self.upper:g}.{hint}")
        with np.errstate(divide="ignore"):
            return np.log(values) if self.ratio else values

    def outward(self, values: Numeric) -> Array:
        """Values of the prior on the scale of the judgements."""
        with np.errstate(over="ignore"):
            return np.exp(values) if self.ratio else np.asarray(values)

    def families(self, only: str | None = None) -> dict[str, Family]:
        """The families with this support, the usual one first; or ``only`` the one named."""
        line: dict[str, Family] = {
            "normal": Normal,
            "studentt": lambda mean, sd: StudentT(3, mean, sd / np.sqrt(3)),
            "cauchy": Cauchy,
        }
        positive: dict[str, Family] = {"gamma": _gamma, "lognormal": _lognormal}
        bounded: dict[str, Family] = {"beta": self._beta} if np.isfinite(self.upper) else {}
        if only is None:
            return line if self.ratio or self.lower == -np.inf else bounded or positive
        known = line | (positive if self.lower >= 0 and not self.ratio else {}) | bounded
        if only not in known:
            raise InputError(f"With this support the family is {listing(known, 'or')}, not {only!r}.")
        return {only: known[only]}

    def _beta(self, mean: float, sd: float) -> Prior:
        width = self.upper - self.lower
        share = (mean - self.lower) / width
        size = share * (1 - share) * (width / sd) ** 2 - 1
        shapes = share * size, (1 - share) * size
        return Beta(*shapes) if (self.lower, self.upper) == (0, 1) else ScaledBeta(*shapes, self.lower, self.upper)


_NAMED = {"real": Support(), "positive": Support(0), "proportion": Support(0, 1), "ratio": Support(0, ratio=True)}


def as_support(support: str | Sequence[float] | Support) -> Support:
    """Read ``"real"``, ``"positive"``, ``"proportion"``, ``"ratio"``, or two limits."""
    if isinstance(support, Support):
        return support
    if isinstance(support, str) and support.lower() in _NAMED:
        return _NAMED[support.lower()]
    try:
        lower, upper = map(float, support.split(",") if isinstance(support, str) else support)
    except ValueError:
        lower = upper = np.nan
    if Support(lower, upper) in _NAMED.values() or -np.inf < lower < upper < np.inf:
        return Support(lower, upper)
    raise InputError(f"The support is {', '.join(_NAMED)}, or two limits such as 0,100; not {support!r}.")


def _gamma(mean: float, sd: float) -> Prior:
    return Gamma((mean / sd) ** 2, mean / sd**2)


def _lognormal(mean: float, sd: float) -> Prior:
    variance = np.log1p((sd / mean) ** 2)
    return LogNormal(np.log(mean) - variance / 2, np.sqrt(variance))
