"""Numerical integration of a small model's own log density.

Scrambled Sobol points from a heavy-tailed proposal, fitted to the posterior, are weighted by the density.
Independent scrambles give every result its error.
"""

from dataclasses import replace

import numpy as np
import pymc as pm
from scipy.special import logsumexp, softmax

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Estimate
from clinbayes.core.machine import one_thread
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import SEED
from clinbayes.engines.peaks import one_mode
from clinbayes.engines.proposals import Elliptical, refine
from clinbayes.engines.tensor.density import Density
from clinbayes.engines.weights import evenness

MAX_PARAMETERS = 4
TOLERANCE = 2e-4
REPLICATES = 16
_FIRST_POINTS, _MOST_POINTS = 2**11, 2**18  # in each replicate


@one_thread()
def integrate(model: pm.Model, *, seed: int = SEED, tolerance: float = TOLERANCE) -> Posterior:
    """Integrate a PyMC model of up to four free numbers.

    Points are added until three standard errors of the parameters' tail probabilities are within
    ``tolerance``. Failing that, or if the weights degenerate or there is a second mode, a check fails.

    Returns
    -------
    Posterior
        Every variable and Deterministic, and ``log_evidence``, which has a meaning only if the priors are
        proper; `clinbayes.log_evidence` checks that they are.
    """
    density = Density.of(model)
    if density.size > MAX_PARAMETERS:
        raise ValueError(
            f"integrate takes up to {MAX_PARAMETERS} free numbers, and this model has {density.size}. Use sample."
        )
    from scipy.stats import qmc

    rng = np.random.default_rng(seed)
    rough = Elliptical.fit(density, rng)
    proposal = refine(rough, density, rng)
    sequences = [qmc.Sobol(density.size, rng=rng) for _ in range(REPLICATES)]
    points, log_weights = np.empty((REPLICATES, 0, density.size)), np.empty((REPLICATES, 0))
    while True:
        size = max(_FIRST_POINTS, points.shape[1])
        placed = [proposal.place(sequence.random(size) + 2.0**-31) for sequence in sequences]  # never exactly 0
        more, log_proposal = map(np.array, zip(*placed, strict=True))
        points = np.concatenate([points, more], axis=1)
        log_weights = np.concatenate([log_weights, density(more) - log_proposal], axis=1)
        error = 3 * _tail_error(points, log_weights)
        # Indicators converge no faster than 1/n, so stop early where the tolerance is out of reach.
        if not tolerance < error < 10 * tolerance * _MOST_POINTS / points.shape[1] or points.shape[1] >= _MOST_POINTS:
            break
    posterior = weighted(density, points, log_weights, "scrambled Sobol points")
    second = _second_mode(density, rough, points, log_weights, rng)
    return replace(
        posterior,
        checks=(
            Check.that("integration error", error <= tolerance, error, f"{tolerance:g} or less", advice="Use sample."),
            *posterior.checks,
            one_mode(second),
        ),
    )


def weighted(density: Density, points: Array, log_weights: Array, rule: str) -> Posterior:
    """The posterior and evidence from importance weights shaped (replicate, point)."""
    weights = softmax(log_weights)
    shares = weights.sum(axis=1) * len(weights)
    evidence = logsumexp(log_weights) - np.log(weights.size)
    even = evenness(log_weights)
    return density.posterior(
        f"Numerical integration over {weights.size:,} {rule}.",
        points,
        weights=weights,
        log_evidence=Estimate(float(evidence), float(shares.std(ddof=1) / np.sqrt(len(shares)))),
        checks=(
            Check.that("integration weights", even >= 0.01, even, "efficiency 0.01 or more", advice="Use sample."),
        ),
    )


def _tail_error(points: Array, log_weights: Array) -> float:
    """The standard error of cumulative probabilities around the quartiles, for the worst parameter.

    A diagonal is probed too, since Deterministics cut across the axes, where Sobol points do less well.
    """
    weights = softmax(log_weights, axis=1)
    errors = []
    columns = list(np.moveaxis(points, 2, 0))
    quartiles = [np.quantile(x[0], [0.25, 0.5, 0.75], weights=weights[0], method="inverted_cdf") for x in columns]
    spreads = np.ptp(quartiles, axis=1)
    for x in [*columns, points @ (1 / np.where(spreads > 0, spreads, 1))]:
        cuts = np.quantile(x[0], np.linspace(0.2, 0.8, 5), weights=weights[0], method="inverted_cdf")
        below = np.array([np.einsum("rp,rp->r", weights, x < cut) for cut in cuts])
        errors.append(np.sqrt(below.var(axis=1, ddof=1).mean() / len(weights)))
    return float(np.max(errors))


def _second_mode(
    density: Density, proposal: Elliptical, points: Array, log_weights: Array, rng: np.random.Generator
) -> bool:
    """Climb from points in and far from the posterior, and look for a valley between two summits."""
    inside = rng.choice(points[0], 24, p=softmax(log_weights[0]))
    spreads = np.geomspace(1, 1000, 24)[:, None]
    far = proposal.centre + spreads * rng.standard_normal(inside.shape) @ proposal.factor.T
    here = np.concatenate([inside, far, density.start + spreads * rng.standard_normal(inside.shape)])
    height, step, rows = density(here), np.ones(len(here)), np.arange(len(here))
    for _ in range(60):
        sizes = step[:, None] * np.exp(rng.standard_normal((len(here), 24)))
        tried = here[:, None] + sizes[..., None] * rng.standard_normal((*sizes.shape, density.size)) @ proposal.factor.T
        heights = density(tried)
        best = heights.argmax(axis=1)
        rose = heights[rows, best] > height
        here[rose], height[rose] = tried[rows, best][rose], heights[rows, best][rose]
        step = np.where(rose, sizes[rows, best], step / 3)
    # A summit is a climb that has stopped, and it matters if it is within e^-12 of the highest.
    summits = (step < 1e-3) & (height > height.max() - 12)
    top = here[height.argmax()]

    def lowest(start: Array, end: Array) -> Array:
        return density(np.linspace(start, end, 100)).min(axis=0)

    # A ridge may bend, so the way to the top may also go by any one of the posterior's points.
    bends = rng.choice(points[0], 100, p=softmax(log_weights[0]))
    # A climb can stall against a wall where the density drops to zero; that is no summit.
    direct = lowest(here, top)
    return any(
        np.minimum(lowest(here[index], bends), lowest(bends, top)).max() < height[index] - 0.5
        for index in np.flatnonzero(summits & np.isfinite(direct) & (direct < height - 0.5))
    )
