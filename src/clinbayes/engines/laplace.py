"""Importance sampling from a Laplace fit, for a posterior that is nearly normal. It needs no compiler.

Points from a t distribution around the mode are weighted by the model's own density. Weights judge only the places
that the proposal visits, so the far tails are probed and a second mode is searched for as well.
"""

from dataclasses import replace

import numpy as np
import pymc as pm
from scipy.special import softmax

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import SEED
from clinbayes.engines.adaptation import adapted, draw
from clinbayes.engines.peaks import ONE_MODE, Peak, find_peak, has_second_peak, one_mode
from clinbayes.engines.quadrature import weighted
from clinbayes.engines.student import Student
from clinbayes.engines.tensor.density import Density
from clinbayes.engines.weights import described, evenness, extended, size_check, tail_check

MAX_PARAMETERS = 150
MIN_EFFECTIVE_DRAWS = 4000
MIN_EFFICIENCY = 0.2

_REPLICATES = 64  # groups of points, whose spread gives every result its error
_BATCH, _MORE = 4608, 1024
_FAR, _MAX_FAR_MASS = 6, 1e-3  # in the proposal's SDs; and the share of mass that may lie beyond
_ADVICE = "The posterior is too far from normal for importance sampling. Use sample."


def importance(model: pm.Model | Density, *, seed: int = SEED) -> Posterior:
    """Fit a PyMC model whose posterior is nearly normal, as in most regressions, without compiling it.

    A check fails if the weights are uneven, a tail is heavy or there is a second mode. If there is no smooth peak
    to start from, a check fails and the posterior is empty.

    Returns
    -------
    Posterior
        Every variable and Deterministic, and ``log_evidence``, which has a meaning only if the priors are proper.
    """
    density, rng = Density.of(model), np.random.default_rng(seed)
    if not applies(density):
        raise ValueError(f"importance takes up to {MAX_PARAMETERS} free numbers, all continuous. Use sample.")
    peak = find_peak(density, rng)
    if peak is None:
        failed = Check.that("a smooth peak", False, advice=_ADVICE)
        return Posterior("Importance sampling found no peak to start from.", checks=(failed,))
    proposal, scores, log_weights = adapted(density, Student(peak.mode, peak.frame), rng)
    if evenness(log_weights) >= MIN_EFFICIENCY:
        first, most = draw(density, proposal, _BATCH, rng), MIN_EFFECTIVE_DRAWS / MIN_EFFICIENCY
        scores, log_weights = extended(first, lambda _: draw(density, proposal, _MORE, rng), MIN_EFFECTIVE_DRAWS, most)
    checks = _checks(density, peak, proposal, log_weights, rng)
    points = proposal.place(scores).reshape(_REPLICATES, -1, density.size)
    posterior = weighted(density, points, log_weights.reshape(_REPLICATES, -1), "points")
    method = f"Importance sampling from a Laplace fit: {described(log_weights)}."
    return replace(posterior, method=method, checks=checks)


def applies(density: Density) -> bool:
    """Whether importance sampling can be tried at all."""
    return not density.discrete and density.size <= MAX_PARAMETERS


def second_mode(posterior: Posterior) -> list[Check]:
    """The failed check, if this engine or `integrate` found a second mode."""
    return [check for check in posterior.checks if check.name == ONE_MODE and check.status == "fail"]


def _checks(
    density: Density, peak: Peak, proposal: Student, log_weights: Array, rng: np.random.Generator
) -> tuple[Check, ...]:
    """The checks from the cheapest to the dearest. After uneven weights, the rest are not worth their time."""
    size = size_check(log_weights, MIN_EFFECTIVE_DRAWS, _ADVICE)
    if size.status == "fail":
        return (size,)
    far = _far_mass(density, proposal)
    return (
        size,
        tail_check(log_weights, _ADVICE),
        Check.that("mass in the far tails", far < _MAX_FAR_MASS, far, f"under {_MAX_FAR_MASS}", advice=_ADVICE),
        one_mode(has_second_peak(density, peak, rng)),
    )


def _far_mass(density: Density, proposal: Student) -> float:
    """The largest share of mass beyond the proposal's reach, on lines through its centre.

    Each parameter has two lines: on one the others stay fixed, and on the other they follow it by regression.
    """
    directions = np.vstack([np.linalg.inv(proposal.frame).T, proposal.frame])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    edges = np.r_[np.linspace(0, _FAR, 5), _FAR * np.array([1.3, 1.8, 3, 6, 20, 100])]
    middles, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    distances = np.r_[middles, -middles]
    heights = density(proposal.place(distances[:, None, None] * directions))
    shares = softmax(heights + np.log(np.tile(widths, 2))[:, None], axis=0)
    return float(shares[np.abs(distances) > _FAR].sum(axis=0).max())
