"""Normal approximations to the posterior with covariates. They decide only how easily a sampler moves."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from clinbayes.analyses.rates.data import Units
from clinbayes.core.arrays import Array
from clinbayes.priors import Normal
from clinbayes.workflow.fit import Priors

_STEPS = 30
_WIDEST, _FALL = 10, 1.4  # the first sigma that is tried, and the ratio of each to the next
_LEAST_WEIGHT, _LARGEST_RESIDUAL = 1e-12, 1e6


@dataclass(frozen=True, eq=False)
class Usual:
    """The likelihood as if normal, about a pilot fit. Mu and the coefficients are ``centre + basis @ shift``.

    Priors and contrasts within units give each shift unit precision and the score ``pull``. Each unit adds its
    ``residual``, with variance 1 / ``information`` + sigma^2, through its ``loadings``, as far as it is ``usual``.
    """

    centre: Array
    basis: Array
    pull: Array
    information: Array
    residual: Array
    loadings: Array
    usual: Array
    sigma: float
    linked: Array  # each row's fitted log odds or log rate

    @property
    def least_sigma(self) -> float:
        """The data cannot tell a smaller one from 0."""
        return float(np.sum(self.information**2) ** -0.25 / 3)

    def placed(self, scores: Array, sigma: Array) -> tuple[Array, Array]:
        """Mu and the coefficients that have these standard scores given each sigma, and the log Jacobian."""
        trust = self.usual * self.information / (1 + self.information * sigma[:, None] ** 2)
        precision = 1 + trust @ self.loadings.T**2
        shift = (self.pull + trust @ (self.loadings * self.residual).T) / precision + scores / np.sqrt(precision)
        return self.centre + shift @ self.basis.T, np.linalg.slogdet(self.basis)[1] - np.log(precision).sum(axis=1) / 2


@dataclass(frozen=True, eq=False)
class Outlying:
    """Each unit's log odds or log rate, were it an outlier: normal about ``level - coefficients @ slopes``."""

    level: Array
    slopes: Array
    sd: Array


def if_usual(units: Units, priors: Priors) -> Usual:
    """The pilot fit, with a rough update of sigma at each step."""
    guess = priors["sigma"].ppf(0.5) ** 2
    fit = _step(units, priors, np.sqrt(guess))
    for _ in range(_STEPS - 1):
        shrinkage = fit.sigma**2 * fit.information / (1 + fit.information * fit.sigma**2)
        variance = (fit.usual @ (shrinkage * fit.residual) ** 2 + guess) / (fit.usual @ shrinkage + 1)
        fit = _step(units, priors, np.sqrt(variance), fit)
    return fit


def as_sigma_falls(units: Units, priors: Priors) -> Iterator[Usual]:
    """Pilot fits from a wide spread down to none. Each starts from the last, so outliers drop out one by one."""
    sigma, fit = min(priors["sigma"].ppf(0.999), _WIDEST), None
    while fit is None or sigma > fit.least_sigma / _FALL**2:
        for _ in range(_STEPS // 3 if fit is None else 3):
            fit = _step(units, priors, sigma, fit)
        assert fit is not None
        yield fit
        sigma /= _FALL


def _step(units: Units, priors: Priors, sigma: float, last: Usual | None = None) -> Usual:
    """One step of penalised quasi-likelihood, and an update of which units are outliers."""
    from scipy.linalg import eigh

    x = np.c_[np.ones(len(units.unit)), units.design]
    fixed = [priors["mu"], *(priors["coefficients"] for _ in units.terms)]
    prior_mean, prior_precision = np.array([(prior.ppf(0.5), prior.spread**-2) for prior in fixed]).T
    linked = last.linked if last else units.link((units.events + 0.5) / (units.size + units.binomial))
    weight, working = _linearised(units, linked)
    columns = np.c_[x, working]
    information, means = units.by_unit(weight), _means_by_unit(units, weight, columns)
    contrasts, trust = columns - means[units.unit], information / (1 + information * sigma**2)
    within = (weight * contrasts.T[:-1]) @ contrasts + np.c_[np.diag(prior_precision), prior_precision * prior_mean]
    between = ((last.usual if last else 1) * trust * means.T[:-1]) @ means
    centre = np.linalg.solve((within + between)[:, :-1], (within + between)[:, -1])
    residual = means @ np.r_[-centre, 1]
    effect = sigma**2 * trust * residual
    linked = linked + np.clip(x @ centre + effect[units.unit] - linked, -1, 1)
    usual = _chance_of_usual(priors, centre[0], residual, 1 / information, sigma**2)
    basis = eigh(between[:, :-1], within[:, :-1])[1]
    pull = basis.T @ within @ np.r_[-centre, 1]
    return Usual(centre, basis, pull, information, residual, (means[:, :-1] @ basis).T, usual, sigma, linked)


def if_outlying(units: Units, prior: Normal, coefficients: Array) -> Outlying:
    """Newton's method for each unit alone, at the pilot ``coefficients``."""
    case_mix = units.design @ coefficients
    level = units.link((units.by_unit(units.events) + 0.5) / (units.by_unit(units.size) + units.binomial))
    for _ in range(_STEPS):
        weight, working = _linearised(units, level[units.unit] + case_mix)
        precision = units.by_unit(weight) + prior.sd**-2
        best = (units.by_unit(weight * (working - case_mix)) + prior.mean / prior.sd**2) / precision
        level = level + np.clip(best - level, -1, 1)
    slopes = _means_by_unit(units, weight, units.design).T * units.by_unit(weight) / precision
    return Outlying(level + coefficients @ slopes, slopes, precision**-0.5)


def _linearised(units: Units, linked: Array) -> tuple[Array, Array]:
    """Each row's weight and working response, as in a generalised linear model."""
    expected = units.size * units.rate(linked)
    weight = np.maximum(expected * (units.rate(-linked) if units.binomial else 1), _LEAST_WEIGHT)
    return weight, linked + np.clip((units.events - expected) / weight, -_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)


def _means_by_unit(units: Units, weight: Array, columns: Array) -> Array:
    return np.array([units.by_unit(weight * column) / units.by_unit(weight) for column in columns.T]).T


def _chance_of_usual(priors: Priors, mu: float, residual: Array, noise: Array, variance: float) -> Array:
    if "outlier" not in priors:
        return np.ones_like(residual)
    usual = Normal(0, np.sqrt(noise + variance))
    outlying = Normal(priors["outlier"].mean - mu, np.sqrt(noise + priors["outlier"].sd ** 2))
    return expit(usual.logpdf(residual) - outlying.logpdf(residual) - logit(priors["outlier_share"]))
