"""Priors from other priors and from data: down-weighted, robust and empirical Bayes, and a prior's weight."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from scipy.special import betaln, gammaln, xlogy

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.errors import InputError
from clinbayes.priors.base import Prior
from clinbayes.priors.bounded import Beta, Uniform
from clinbayes.priors.mixture import Mixture
from clinbayes.priors.parse import PriorLike, as_prior
from clinbayes.priors.unbounded import Gamma, Half, LogNormal, Normal, StudentT


def downweight(prior: PriorLike, weight: float) -> Prior:
    """The prior with the same centre and ``weight`` (above 0, up to 1) times the information.

    Examples
    --------
    >>> print(downweight("beta(30, 10)", 0.5))
    beta(15, 5)
    """
    if not 0 < weight <= 1:
        raise InputError(f"The weight given to a prior is a fraction above 0 and up to 1, not {weight:g}.")
    prior = as_prior(prior)
    return _stretched(prior, weight, float(prior.ppf(0.5)))


def rescaled(prior: Prior, factor: float) -> Prior | None:
    """The prior with ``factor`` times the spread: weaker above 1, and stronger below. None if its bounds fix it.

    Examples
    --------
    >>> print(rescaled(Normal(1, 2), 0.5), rescaled(Gamma(1, 4), 2), rescaled(Beta(8, 4), 2))
    normal(mean=1, sd=1) exponential(rate=2) beta(2, 1)
    """
    if isinstance(prior, Gamma) and np.all(prior.shape <= 1):  # like a half-normal, it peaks at 0
        return Gamma(prior.shape, prior.rate / factor)
    if isinstance(prior, Uniform) and prior.lower == 0:
        return rescaled(Beta(1, 1), factor) if prior.upper == 1 else Uniform(0, factor * prior.upper)
    try:
        return _stretched(prior, factor**-2, prior.ppf(0.5))
    except InputError:
        return None


def _stretched(prior: Prior, weight: float, centre: Numeric) -> Prior:
    wider = weight**-0.5
    match prior:
        case Normal(mean, sd):
            return Normal(centre + wider * (mean - centre), wider * sd)
        case StudentT(df, location, scale):
            return StudentT(df, centre + wider * (location - centre), wider * scale)
        case LogNormal(meanlog, sdlog):
            return LogNormal(meanlog, wider * sdlog)
        case Half(whole):
            half: Any = _stretched(whole, weight, 0)
            return Half(half)
        case Beta(a, b):
            return Beta(weight * a, weight * b)
        case Gamma(shape, rate):
            return Gamma(weight * shape, weight * rate)
        case Mixture():
            return replace(prior, components=tuple(_stretched(part, weight, centre) for part in prior.components))
    raise InputError(f"{prior} has fixed bounds and cannot be down-weighted. Mix it with a vague prior instead.")


def robust(prior: PriorLike, vague: PriorLike | None = None, weight: float = 0.2) -> Mixture:
    """Mix in a ``vague`` prior, which takes over if the data conflict with the informative one.

    For a proportion the vague prior is uniform by default. Otherwise it must be given, as it depends on the units.

    Examples
    --------
    >>> print(robust("beta(30, 10)"))
    0.8*beta(30, 10) + 0.2*beta(1, 1)
    """
    prior = as_prior(prior)
    if isinstance(vague, int | float):
        raise InputError(f"The second argument is the vague prior. For its share, write weight={vague:g}.")
    if vague is None and not (prior.support[0] >= 0 and prior.support[1] <= 1):
        raise InputError("Give the vague prior to mix in; on a log ratio, normal(mean=0, sd=2) is usual.")
    if not 0 <= weight <= 1:
        raise InputError(f"The vague prior's weight is a fraction from 0 to 1, not {weight:g}.")
    return Mixture.of([(1 - weight, prior), (weight, as_prior(vague or Beta(1, 1)))])


def weight_in_patients(prior: PriorLike, unit_sd: float | None = None) -> float:
    """How many observations hold as much information as the prior.

    With ``unit_sd``, the standard error from one observation, it is (unit_sd / spread)². Without, it is the
    a + b of the beta distribution with the same mean and sd for a proportion, and for a rate the exposure of the gamma.
    """
    prior = as_prior(prior) if isinstance(prior, str) else prior
    if unit_sd is not None:
        return (unit_sd / prior.spread) ** 2
    mean, sd = prior.moments()
    if prior.support[0] < 0 or mean is None or sd is None:
        raise InputError(f"To weigh {prior}, give unit_sd, the standard error from one observation.")
    return mean * (1 - mean) / sd**2 - 1 if prior.support[1] <= 1 else mean / sd**2


def empirical_bayes(
    events: Numeric,
    totals: Numeric = None,
    *,
    exposure: Numeric = None,
    method: Literal["moments", "likelihood"] = "moments",
    ddof: int = 0,
) -> Beta | Gamma:
    """Fit the prior to the units' own data: a beta to events out of ``totals``, a gamma to those over ``exposure``.

    ``"moments"`` matches the mean and variance (divisor n - ``ddof``) of the crude rates. ``"likelihood"``
    maximises the marginal likelihood, which allows for the noise in them. Both use the data twice, so the
    intervals that follow are too narrow.
    """
    if (totals is None) == (exposure is None) or method not in ("moments", "likelihood"):
        raise InputError("Give either totals or exposure, and the method 'moments' or 'likelihood'.")
    y, n = np.asarray(events, float), np.asarray(exposure if totals is None else totals, float)
    if y.shape != n.shape or y.size < 2 or not np.all((y >= 0) & (n > 0) & (y <= (np.inf if totals is None else n))):
        raise InputError(
            "Give two or more units, each with 0 or more events and a total or exposure that can hold them."
        )
    mean, variance = np.mean(y / n), np.var(y / n, ddof=ddof)
    if variance == 0 or (totals is not None and variance >= mean * (1 - mean)):
        raise InputError("No prior has the spread of these rates. Use the full hierarchical model.")
    size = mean / variance if totals is None else mean * (1 - mean) / variance - 1
    first, second = mean * size, size if totals is None else (1 - mean) * size
    if method == "likelihood":
        from scipy.optimize import minimize

        def loss(logs: Array) -> float:
            a, b = np.exp(logs)
            if totals is None:
                return -np.sum(gammaln(a + y) - gammaln(a) + xlogy(a, b) - xlogy(a + y, b + n))
            return -np.sum(betaln(a + y, b + n - y) - betaln(a, b))

        start = np.log([first, second])
        found = minimize(loss, start, method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-10, "maxiter": 2000})
        first, second = np.exp(found.x)
        if second > 1000 * n.sum():
            raise InputError("The units differ no more than chance, so the best prior is a point. Use a common rate.")
    return (Gamma if totals is None else Beta)(float(first), float(second))
