"""Normal approximations to the posterior with covariates. They decide only how easily NUTS moves."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from clinbayes.analyses.rates.data import Units
from clinbayes.core.arrays import Array
from clinbayes.priors import Normal
from clinbayes.workflow.fit import Priors

_STEPS = 30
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


@dataclass(frozen=True, eq=False)
class Outlying:
    """Each unit's log odds or log rate, were it an outlier: normal about ``level - coefficients @ slopes``."""

    level: Array
    slopes: Array
    sd: Array


def if_usual(units: Units, priors: Priors) -> Usual:
    """Penalised quasi-likelihood, with a rough update of sigma and of the outliers at each step."""
    from scipy.linalg import eigh

    x = np.c_[np.ones(len(units.unit)), units.design]
    fixed = [priors["mu"], *(priors["coefficients"] for _ in units.terms)]
    prior_mean, prior_precision = np.array([(prior.ppf(0.5), prior.spread**-2) for prior in fixed]).T
    from_priors = np.c_[np.diag(prior_precision), prior_precision * prior_mean]
    linked = units.link((units.events + 0.5) / (units.size + units.binomial))
    variance = guess = priors["sigma"].ppf(0.5) ** 2
    usual = np.ones(len(units.names))
    for _ in range(_STEPS):
        weight, working = _linearised(units, linked)
        columns = np.c_[x, working]
        information, means = units.by_unit(weight), _means_by_unit(units, weight, columns)
        contrasts, trust = columns - means[units.unit], information / (1 + information * variance)
        within = (weight * contrasts.T[:-1]) @ contrasts + from_priors
        between = (usual * trust * means.T[:-1]) @ means
        centre = np.linalg.solve((within + between)[:, :-1], (within + between)[:, -1])
        residual = means @ np.r_[-centre, 1]
        effect = variance * trust * residual
        linked = linked + np.clip(x @ centre + effect[units.unit] - linked, -1, 1)
        usual = _chance_of_usual(priors, centre[0], residual, 1 / information, variance)
        variance = (usual @ effect**2 + guess) / (variance * usual @ trust + 1)
    basis = eigh(between[:, :-1], within[:, :-1])[1]
    pull = basis.T @ within @ np.r_[-centre, 1]
    return Usual(centre, basis, pull, information, residual, (means[:, :-1] @ basis).T, usual)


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
