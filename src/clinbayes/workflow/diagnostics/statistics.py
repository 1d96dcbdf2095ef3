"""Statistics of draws shaped (chain, draw)."""

import math
from collections.abc import Sequence

import numpy as np
from arviz_stats.base import array_stats
from scipy.linalg import solve_toeplitz

from clinbayes.core.arrays import Array
from clinbayes.core.posterior import Posterior
from clinbayes.reports.report import Later, Row, Table


def gelman_rubin(draws: Array) -> float:
    """((N - 1) W / N + B / N) / W, as in Hejblum's notes: the square of the original R-hat."""
    return float(array_stats.rhat(draws, method="identity") ** 2)


def autocorrelation(draws: Array, lags: int = 30) -> Array:
    """Each chain's autocorrelation at lags 0 to ``lags``."""
    return array_stats.autocorr(np.asarray(draws, float))[..., : lags + 1]


def geweke(draws: Array, first: float = 0.1, last: float = 0.5) -> Array:
    """Each chain's z-score for the mean of its first tenth against that of its last half.

    Geweke (1992), in Bayesian Statistics 4. Each mean's variance comes from an autoregression chosen by AIC.
    """
    steps = draws.shape[1] - 1
    early, late = draws[:, : math.ceil(first * steps) + 1], draws[:, math.floor((1 - last) * steps) :]
    variance = sum(np.array([_variance_of_mean(chain) for chain in part]) for part in (early, late))
    return (early.mean(axis=1) - late.mean(axis=1)) / np.sqrt(variance)


def _variance_of_mean(chain: Array) -> float:
    """The spectral density at zero of the best Yule-Walker autoregression, over the chain's length."""
    size = chain.size
    if np.ptp(chain) == 0:
        return np.nan
    covariance = array_stats.autocov(np.asarray(chain, float))
    fits = []
    for order in range(min(size - 2, int(10 * np.log10(size))) + 1):
        slopes = solve_toeplitz(covariance[:order], covariance[1 : order + 1]) if order else np.zeros(0)
        noise = covariance[0] - slopes @ covariance[1 : order + 1]
        fits.append((size * np.log(noise) + 2 * order, noise / (size - order - 1) / (1 - slopes.sum()) ** 2))
    return float(min(fits)[1])


def diagnostics_table(posterior: Posterior, names: Sequence[str] = (), name: str = "diagnostics") -> Table:
    """R-hat, Gelman-Rubin, effective sample sizes, Monte Carlo error and Geweke, by quantity."""
    quantities = posterior.names(*names)

    @np.errstate(all="ignore")
    def row(quantity: str) -> Row:
        draws = posterior.points(quantity).astype(float)
        return {
            "quantity": quantity,
            "rhat": float(array_stats.rhat(draws)),
            "gelman_rubin": gelman_rubin(draws),
            "ess_bulk": float(array_stats.ess(draws)),
            "ess_tail": float(array_stats.ess(draws, method="tail", prob=(0.05, 0.95))),
            "mcse": float(array_stats.mcse(draws)),
            "geweke": float(max(geweke(draws[:4]), key=abs)),
        }

    return Table(
        name,
        "R-hat (split, by ranks) should be under 1.01, and effective sample sizes (ESS) over 400. Geweke's z is "
        "the most extreme of the first four chains; values up to about 3 are ordinary.",
        Later(lambda: list(map(row, quantities))),
        {
            "Quantity": "quantity",
            "R-hat": lambda row: f"{row['rhat']:.3f}",
            "Gelman-Rubin": lambda row: f"{row['gelman_rubin']:.3f}",
            "Bulk ESS": "ess_bulk",
            "Tail ESS": "ess_tail",
            "Monte Carlo error of mean": "mcse",
            "Geweke z": lambda row: f"{row['geweke']:z.1f}",
        },
    )
