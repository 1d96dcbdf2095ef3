"""Normal approximations to a posterior, on the unconstrained scale, each with a measure of how good it is."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor
from arviz_stats.base import array_stats
from scipy.optimize import minimize

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import SEED
from clinbayes.engines.proposals import evenness
from clinbayes.engines.tensor.compile import quietly
from clinbayes.engines.tensor.density import Density

_BLOCK, _MOST_BLOCKS = 2000, 150


def normal_approximation(model: pm.Model, *, seed: int = SEED, draws: int = 20_000) -> Posterior:
    """The normal law at the mode, with the inverse of the curvature there as its covariance."""
    density, rng = _continuous(model), np.random.default_rng(seed)

    def downhill(point: Array) -> tuple[float, Array]:
        value, slope = density.native(point)
        return (-float(value), -slope) if np.isfinite(value) else (np.inf, np.zeros_like(point))

    mode = min(
        (minimize(downhill, x, jac=True, method="L-BFGS-B") for x in density.starts(4, rng)), key=lambda r: r.fun
    ).x
    steps = np.full(density.size, 1e-5)
    for _ in range(4):  # Newton's steps finish the search, and size the differences to the posterior's own scale
        curvature = np.array([downhill(mode + h)[1] - downhill(mode - h)[1] for h in np.diag(steps)]) / (
            2 * steps[:, None]
        )
        curvature = (curvature + curvature.T) / 2
        if not (np.all(np.isfinite(curvature)) and np.linalg.eigvalsh(curvature).min() > 0):
            raise ValueError("The posterior has no smooth peak to approximate. Use sample.")
        mode, steps = mode - np.linalg.solve(curvature, downhill(mode)[1]), 1e-3 / np.sqrt(np.diag(curvature))
    return _judged(density, "Normal approximation at the mode.", mode, np.linalg.inv(curvature), draws, rng)


@quietly()
def variational(model: pm.Model, *, seed: int = SEED, draws: int = 20_000, full_rank: bool = True) -> Posterior:
    """PyMC's ADVI, run until it settles: the step size shrinks whenever the fit stops improving."""
    density, rate = _continuous(model), pytensor.shared(0.05)
    inference = (pm.FullRankADVI if full_rank else pm.ADVI)(model=model, random_seed=seed)
    inference.fit(_BLOCK, obj_optimizer=pm.adam(learning_rate=rate), progressbar=False)
    fitted = inference.approx.groups[0]
    moments = pytensor.function([], [fitted.mean, fitted.cov], mode="FAST_COMPILE")
    mean, covariance = moments()
    for block in range(2, _MOST_BLOCKS + 1):  # noqa: B007
        inference.refine(_BLOCK, progressbar=False)
        before, sd_before = mean.copy(), np.sqrt(np.diag(covariance))
        mean, covariance = moments()
        sd = np.sqrt(np.diag(covariance))
        # With a tiny step nothing moves anyway, so the loss must also have stopped falling.
        earlier, later = inference.hist[-2 * _BLOCK :].reshape(2, -1)
        level = earlier.mean() - later.mean() < 2 * later.std() / np.sqrt(_BLOCK / 2)
        moved = max(np.max(np.abs(mean - before) / sd), np.max(np.abs(np.log(sd / sd_before))))
        if level and moved < 0.04:
            break
        rate.set_value(rate.get_value() / (3 if level else 1))
    order = np.concatenate([np.arange(mean.size)[fitted.ordering[value.name][1]] for value in model.value_vars])
    method = f"Variational Bayes ({'full-rank' if full_rank else 'mean-field'} ADVI, {block * _BLOCK:,} steps)."
    posterior = _judged(
        density, method, mean[order], covariance[np.ix_(order, order)], draws, np.random.default_rng(seed)
    )
    settled = Check.that(
        "ADVI has settled", level and moved < 0.04, moved, "a last move under 0.04 sd", advice="Use sample."
    )
    return replace(posterior, checks=(settled, *posterior.checks))


def _continuous(model: pm.Model) -> Density:
    if model.discrete_value_vars:
        raise ValueError("A normal approximation needs continuous variables. Use sample or integrate.")
    return Density(model)


def _judged(
    density: Density, method: str, mean: Array, covariance: Array, draws: int, rng: np.random.Generator
) -> Posterior:
    """Weigh the draws by the true density. Even weights, with no heavy tail, mean a good approximation."""
    scores = rng.standard_normal((4, draws // 4, density.size))
    points = mean + scores @ np.linalg.cholesky(covariance).T
    log_weights = (density(points) + 0.5 * (scores**2).sum(axis=-1)).ravel()
    efficiency = evenness(log_weights)
    # Weights that are all but equal have no tail to speak of.
    tail = 0.0 if efficiency > 0.99 else float(array_stats.psislw(-log_weights[np.isfinite(log_weights)])[1])
    advice = "The approximation is poor, and its intervals may be too narrow. Use sample."
    return density.posterior(
        method,
        points,
        checks=(
            Check.that(
                "the approximation's efficiency", efficiency > 0.7, efficiency, "over 0.7; 1 is exact", advice=advice
            ),
            Check.that("the approximation's tails (Pareto k)", tail < 0.7, tail, "under 0.7", advice=advice),
        ),
    )
