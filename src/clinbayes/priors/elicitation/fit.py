"""Fit each suitable family to the judgements. Every function returns the fits, best first."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np
from scipy.optimize import least_squares, minimize
from scipy.special import expit, logit, ndtri

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction, require_positive
from clinbayes.priors import Beta, Gamma, LogNormal, Normal, Prior, ScaledBeta, StudentT
from clinbayes.priors.elicitation.families import Family, Support, as_support

type SupportLike = str | Sequence[float] | Support

MAX_VALUES = 100_000


@dataclass(frozen=True, eq=False)
class FittedPrior:
    """A fitted prior, the cumulative ``probabilities`` asked for at ``values`` (on the prior's scale), and the loss.

    The loss is the sum of squared differences in those probabilities, or for published values the deviance.
    ``firmness`` is how many observations the judgements are taken to be worth, and ``rounding`` is how coarsely
    their probabilities were given.
    """

    prior: Prior
    probabilities: Array
    values: Array
    loss: float
    firmness: float = 25
    rounding: float = 0

    @property
    def misfit(self) -> float:
        """The worst gap between a probability achieved and the one asked for, in standard errors of that many."""
        p = np.clip(self.probabilities, 0.025, 0.975)
        gaps = np.abs(self.prior.cdf(self.values) - self.probabilities) - self.rounding
        return float((gaps / np.sqrt(p * (1 - p) / self.firmness)).max(initial=0))


def from_quantiles(
    quantiles: Mapping[float, float], support: SupportLike = "real", family: str | None = None
) -> list[FittedPrior]:
    """Least squares on cumulative probabilities, as SHELF does.

    Examples
    --------
    >>> print(from_quantiles({0.25: -1, 0.5: 0, 0.75: 1})[0].prior)
    normal(mean=0, sd=1.4826)
    """
    support = as_support(support)
    if len(quantiles) < 2:
        raise InputError("Give at least two quantiles.")
    probabilities = np.array([require_fraction(p, "A quantile's probability") for p in sorted(quantiles)])
    values = np.array([quantiles[p] for p in probabilities], float)
    for index in np.flatnonzero(~(np.diff(values) > 0))[:1]:
        raise InputError(
            f"The judgements are inconsistent: the {100 * probabilities[index + 1]:g}% quantile "
            f"({values[index + 1]:g}) must be above the {100 * probabilities[index]:g}% quantile ({values[index]:g})."
        )
    return _by_probabilities(probabilities, support.inward(values), support, family)


def from_range(
    low: float, high: float, mass: float = 0.95, support: SupportLike = "real", family: str | None = None
) -> list[FittedPrior]:
    """Put ``mass`` between two values, with equal tails."""
    tail = round((1 - require_fraction(mass, "The range's probability")) / 2, 12)
    return from_quantiles({tail: low, 1 - tail: high}, support, family)


def from_chips(
    edges: Sequence[float], chips: Sequence[float], support: SupportLike = "real", family: str | None = None
) -> list[FittedPrior]:
    """The histogram (roulette) method. It fits the cumulative share of chips at each edge, so bins may be any width."""
    support, counts = as_support(support), np.asarray(chips, float)
    if len(edges) != len(counts) + 1 or not np.all(np.diff(edges) > 0):
        raise InputError("Give the bins' edges in increasing order, one more of them than there are piles of chips.")
    if not (np.all(counts >= 0) and np.count_nonzero(counts) >= 3):
        raise InputError("Chips cannot be negative, and a spread needs some in at least three bins. Use narrower bins.")
    shares = np.r_[0, np.cumsum(counts)] / counts.sum()
    half_a_chip = 0 if (counts % 1).any() else min(0.5 / counts.sum(), 0.05)
    fits = _by_probabilities(shares, support.inward(edges, ends=True), support, family)
    return [replace(fit, rounding=half_a_chip) for fit in fits]


def from_moments(mean: float, sd: float, support: SupportLike = "real", family: str | None = None) -> list[FittedPrior]:
    """Match a mean and sd exactly."""
    support = as_support(support)
    support.inward(mean)
    if require_positive(sd, "The sd") ** 2 >= (limit := (mean - support.lower) * (support.upper - mean)):
        raise InputError(
            f"The judgements are inconsistent: with a mean of {mean:g}, the sd must be under {limit**0.5:.3g}."
        )
    families = {name: each for name, each in support.families(family).items() if name != "cauchy"}
    if support.ratio and "normal" in families:  # only a normal logarithm leaves the ratio with a mean
        families = {"normal": lambda *moments: Normal(*astuple(Support(0).families()["lognormal"](*moments)))}  # type: ignore[call-overload]
    elif support.ratio or not families:
        raise InputError(f"A {family} prior has no mean and sd to match here. Give quantiles instead.")
    return [FittedPrior(each(mean, sd), np.zeros(0), np.zeros(0), 0.0) for each in families.values()]


def from_values(values: Sequence[float], support: SupportLike = "real", family: str | None = None) -> list[FittedPrior]:
    """Maximum likelihood on values from the literature."""
    support = as_support(support)
    x = np.sort(support.inward(values))
    if not 3 <= len(np.unique(x)) <= len(x) <= MAX_VALUES:
        raise InputError(f"Give 3 to {MAX_VALUES:,} different values; for just two, give them as a range.")
    quartiles = np.array([0.25, 0.5, 0.75])
    fits = []
    for each in support.families(family).values():
        shaped = _unconstrained(each, support, x.mean(), x.std())

        def deviance(free: Array, shaped: Callable[[Array], Prior] = shaped) -> float:
            return float(np.nan_to_num(-2 * shaped(free).logpdf(x).sum(), nan=1e300, posinf=1e300))

        with np.errstate(all="ignore"):
            found = minimize(deviance, np.zeros(2), method="BFGS", jac="3-point")
        # Sample quartiles are noisy, so they are allowed three standard errors, not one.
        fits.append(FittedPrior(shaped(found.x), quartiles, np.quantile(x, quartiles), found.fun, min(len(x) / 9, 25)))
    return sorted(fits, key=lambda fit: fit.loss)


def _by_probabilities(probabilities: Array, values: Array, support: Support, family: str | None) -> list[FittedPrior]:
    # A straight line on normal scores gives the search its start.
    usable = np.isfinite(values)
    scores = ndtri(np.clip(probabilities[usable], 1e-3, 1 - 1e-3))
    sd = np.polyfit(scores, values[usable], 1)[0] if np.ptp(scores) else np.ptp(values[usable])
    centre = np.interp(0, scores, values[usable])
    fits = []
    for each in support.families(family).values():
        shaped = _unconstrained(each, support, centre, sd)

        def gaps(free: Array, shaped: Callable[[Array], Prior] = shaped) -> Array:
            return np.nan_to_num(shaped(free).cdf(values) - probabilities, nan=1)

        with np.errstate(all="ignore"):
            tries = [least_squares(gaps, start, method="lm", xtol=1e-13, ftol=1e-13) for start in ([0, 0], [0.5, -1])]
        found = min(tries, key=lambda result: round(result.cost, 14))
        fits.append(FittedPrior(shaped(np.round(found.x, 9)), probabilities, values, 2 * found.cost))
    # Heavy tails absorb any asymmetry a little better, so they must be earned: three judgements cannot show them.
    credit = 0 if np.unique(probabilities[probabilities % 1 > 0]).size <= 3 else 1 / 4
    return sorted(fits, key=lambda fit: round(fit.loss * (credit if isinstance(fit.prior, Normal) else 1), 10))


def _unconstrained(family: Family, support: Support, mean: float, sd: float) -> Callable[[Array], Prior]:
    """The family as a function of two free numbers with no units, which at (0, 0) has about this mean and sd."""
    match family(mean, sd):
        case Beta() | ScaledBeta():
            width = support.upper - support.lower
            share = np.clip((mean - support.lower) / width, 1e-9, 1 - 1e-9)
            size = max(share * (1 - share) * (width / sd) ** 2 - 1, 1)

            def beta(free: Array) -> Prior:
                moved = expit(logit(share) + free[0] / np.sqrt(max(size * share * (1 - share), 1)))
                return family(
                    support.lower + width * moved, width * np.sqrt(moved * (1 - moved) / (1 + size * np.exp(free[1])))
                )

            return beta
        case Gamma() | LogNormal():
            return lambda free: family(mean * np.exp(free[0] * min(sd / mean, 1)), sd * np.exp(free[1]))
        case Normal() | StudentT() | _:
            return lambda free: family(round(mean / sd + free[0], 12) * sd, sd * np.exp(free[1]))
