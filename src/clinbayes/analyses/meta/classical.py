"""The usual frequentist estimates, for comparison."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from clinbayes.core.arrays import Array, zoom_to_maximum
from clinbayes.engines.normal_linear import Model
from clinbayes.priors import Normal


class Classical(NamedTuple):
    """An estimate of tau, and the weighted least-squares estimate of mu with its standard error."""

    tau: float
    mu: float
    se: float


def _least_squares(y: Array, variance: Array, design: Array) -> tuple[Array, Array]:
    covariance = np.linalg.inv((design.T / variance) @ design)
    return covariance @ (design.T @ (y / variance)), covariance


def _design(y: Array, covariates: Array | None) -> Array:
    return np.column_stack([np.ones(y.size), *([] if covariates is None else [covariates / covariates.std(axis=0)])])


def cochran(y: Array, se: Array, covariates: Array | None = None) -> tuple[float, int, float]:
    """Cochran's Q, its degrees of freedom, and how fast its expectation rises with tau²."""
    design = _design(y, covariates)
    beta, covariance = _least_squares(y, se**2, design)
    slope = (se**-2.0).sum() - np.trace(covariance @ (design.T / se**4) @ design)
    return float((((y - design @ beta) / se) ** 2).sum()), y.size - design.shape[1], float(slope)


def estimates(y: Array, se: Array, covariates: Array | None = None) -> dict[str, Classical]:
    """The common-effect, DerSimonian-Laird and REML estimates; only the first if no study is spare."""
    design, (q, df, slope) = _design(y, covariates), cochran(y, se, covariates)
    taus = {"Common effect": 0.0}
    if df:
        # The restricted likelihood is the marginal likelihood under flat priors on the coefficients.
        flat = Normal(0, 1e9 * (np.abs(y).max() + se.max()))
        restricted = Model(y, se, flat, design[:, 1:], [flat] * (design.shape[1] - 1)).log_likelihood
        top = np.arcsinh(3 * np.ptp(y) / se.min())
        best = zoom_to_maximum(lambda x: restricted(se.min() * np.sinh(x)), 0, top)
        taus |= {"DerSimonian-Laird": (max(q - df, 0) / slope) ** 0.5, "REML": float(se.min() * np.sinh(best))}
    fits = {name: _least_squares(y, se**2 + tau**2, design) for name, tau in taus.items()}
    return {
        name: Classical(taus[name], beta[0], np.sqrt(covariance[0, 0])) for name, (beta, covariance) in fits.items()
    }


def subgroup_test(y: Array, se: Array, groups: Sequence[Array]) -> float:
    """The p-value of Cochran's Q between the subgroups' DerSimonian-Laird estimates, as in RevMan."""
    fits = [estimates(y[places], se[places]) for places in groups]
    pooled = [each.get("DerSimonian-Laird", each["Common effect"]) for each in fits]
    q, df, _ = cochran(np.array([each.mu for each in pooled]), np.array([each.se for each in pooled]))
    return float(chdtrc(df, q))
