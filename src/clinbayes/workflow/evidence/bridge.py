"""Bridge sampling: a normalising constant from posterior draws.

Meng and Wong's optimal bridge (1996, Statistica Sinica 6:831) joins the posterior to a normal distribution with its
mean and covariance. The posterior is first mirrored about its mean, which cancels skew (Warp-III).
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Empirical, Estimate
from clinbayes.core.machine import one_thread


@one_thread()
def bridge_sampling(log_density: Callable[[Array], Array], draws: Array, rng: np.random.Generator) -> Estimate:
    """The log of the density's integral, and its standard error.

    Parameters
    ----------
    log_density
        Unnormalised, on an unconstrained scale, for batches of points.
    draws
        Shaped (chain, draw, parameter). The first third of each chain fits the normal distribution and only the rest
        is bridged, since using the same draws for both biases the result.
    """
    fitting, kept = np.split(draws, [draws.shape[1] // 3], axis=1)
    fitting = fitting.reshape(-1, draws.shape[2])
    if len(fitting) < 2 * draws.shape[2]:
        raise ValueError("Bridge sampling needs many more draws than the model has parameters.")
    centre, factor = fitting.mean(axis=0), np.linalg.cholesky(np.atleast_2d(np.cov(fitting.T)))

    def log_ratio(offsets: Array, scores: Array) -> Array:
        mirrored = np.logaddexp(log_density(centre + offsets), log_density(centre - offsets)) - np.log(2)
        normal = -0.5 * np.einsum("...i,...i", scores, scores) - 0.5 * len(centre) * np.log(2 * np.pi)
        return mirrored - normal + np.log(np.diag(factor)).sum()

    fresh, offsets = rng.standard_normal(kept.shape), kept - centre
    posterior, proposed = log_ratio(offsets, offsets @ np.linalg.inv(factor).T), log_ratio(fresh @ factor.T, fresh)
    # Correlated draws count for less than the independent proposals.
    balance = np.log(min(1, Empirical(posterior).effective_size() / posterior.size))
    estimate = float(np.median(posterior))
    for _ in range(1000):
        forward, backward = expit(proposed - estimate + balance), expit(estimate - balance - posterior)
        step = np.log(forward.mean() / backward.mean()) - balance
        estimate += float(step)
        if abs(step) < 1e-9:
            break
    relative = (
        forward.std() / np.sqrt(forward.size) / forward.mean(),
        Empirical(backward).error_of_mean() / backward.mean(),
    )
    if not (error := float(np.hypot(*relative))) < 0.3:
        raise ValueError("The posterior is too far from normal to bridge with these draws. Ask for more draws.")
    return Estimate(estimate, error)
