"""Normal approximations to a posterior, on the unconstrained scale, each with a measure of how good it is."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pymc as pm

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import SEED
from clinbayes.engines.peaks import find_peak
from clinbayes.engines.tensor.advi import BLOCK, advi_blocks
from clinbayes.engines.tensor.density import Density
from clinbayes.engines.weights import MAX_PARETO_K, evenness, pareto_k

_MOST_BLOCKS = 150
_SETTLED = 0.04  # the most that a mean, in SDs, or a log SD may move in ADVI's last block of steps
_MIN_EFFICIENCY = 0.7


def normal_approximation(model: pm.Model, *, seed: int = SEED, draws: int = 20_000) -> Posterior:
    """The normal distribution at the mode, with the inverse of the curvature there as its covariance."""
    density, rng = _continuous(model), np.random.default_rng(seed)
    peak = find_peak(density, rng, rounds=30)
    if peak is None:
        raise ValueError("The posterior has no smooth peak to approximate. Use sample.")
    return _judged(density, "Normal approximation at the mode.", peak.mode, peak.frame, draws, rng)


def variational(model: pm.Model, *, seed: int = SEED, draws: int = 20_000, full_rank: bool = True) -> Posterior:
    """PyMC's ADVI, run until it settles: the step size shrinks whenever the fit stops improving."""
    density = _continuous(model)
    for blocks, (before, fit) in enumerate(pairwise(advi_blocks(density.model, seed, full_rank)), start=2):
        moved = max(np.max(np.abs(fit.mean - before.mean) / fit.sd), np.max(np.abs(np.log(fit.sd / before.sd))))
        # With a tiny step nothing moves anyway, so the loss must also have stopped falling.
        settled = fit.level and moved < _SETTLED
        if settled or blocks == _MOST_BLOCKS:
            break
    method = f"Variational Bayes ({'full-rank' if full_rank else 'mean-field'} ADVI, {blocks * BLOCK:,} steps)."
    frame = np.linalg.cholesky(fit.covariance)
    posterior = _judged(density, method, fit.mean, frame, draws, np.random.default_rng(seed))
    check = Check.that("ADVI has settled", settled, moved, f"a last move under {_SETTLED} sd", advice="Use sample.")
    return replace(posterior, checks=(check, *posterior.checks))


def _continuous(model: pm.Model) -> Density:
    density = Density.of(model)
    if density.discrete:
        raise ValueError("A normal approximation needs continuous variables. Use sample or integrate.")
    return density


def _judged(
    density: Density, method: str, mean: Array, frame: Array, draws: int, rng: np.random.Generator
) -> Posterior:
    """Weigh the draws by the true density. Even weights, with no heavy tail, mean a good approximation."""
    scores = rng.standard_normal((4, draws // 4, density.size))
    points = mean + scores @ frame.T
    log_weights = (density(points) + 0.5 * (scores**2).sum(axis=-1)).ravel()
    efficiency = evenness(log_weights)
    k = 0.0 if efficiency > 0.99 else pareto_k(log_weights)  # weights that are all but equal have no tail
    advice = "The approximation is poor, and its intervals may be too narrow. Use sample."
    even, wanted = efficiency > _MIN_EFFICIENCY, f"over {_MIN_EFFICIENCY}; 1 is exact"
    checks = (
        Check.that("the approximation's efficiency", even, efficiency, wanted, advice=advice),
        Check.that("the approximation's tails (Pareto k)", k < MAX_PARETO_K, k, f"under {MAX_PARETO_K}", advice=advice),
    )
    return density.posterior(method, points, checks=checks)
