"""Regressions with up to two sets of random effects, by importance sampling in NumPy.

Newton's method gives a normal approximation for each value of the random effects' SDs, and weights make it exact.
The general engines would need a compiler for such a funnel, and their finite differences cost too much with many
centres or patients.
"""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from clinbayes.core.arrays import Array
from clinbayes.core.posterior import Posterior
from clinbayes.engines.adaptation import adapted, draw
from clinbayes.engines.regression.cells import StandardScores
from clinbayes.engines.regression.joint import Joint, OutcomeFamily, in_chunks
from clinbayes.engines.regression.marginal import likelihood_of
from clinbayes.engines.regression.predictor import Coefficients, Predictor, Values
from clinbayes.engines.student import Student
from clinbayes.engines.weights import MAX_PARETO_K, Sample, described, effective, pareto_k, size_check, tail_check

__all__ = [
    "FEWER_DRAWS",
    "USUAL_DRAWS",
    "Coefficients",
    "Joint",
    "OutcomeFamily",
    "Predictor",
    "StandardScores",
    "Values",
    "in_chunks",
    "likelihood_of",
    "weighted_draws",
]

USUAL_DRAWS, FEWER_DRAWS = 10_000, 4_000  # effective; the second for a large trial, and for a secondary fit
_LEAST_DRAWS = 1_000  # effective, to pass the check
_DEAR = 4  # points for each effective draw that is wanted, beyond which fewer will do
_LARGE = 5_000  # rows
_REPLICATES, _BATCH = 64, 1024
_MOST_POINTS, _MOST_NUMBERS, _MOST_CELLS = 2**17, 2e7, 1e9  # points; times parameters; times rows
_MOST_ADAPTED = 100  # parameters
_WIDER = 0.7  # over the root of the number of parameters, so that the cost in efficiency is the same for any number
_ADVICE = "The posterior is too far from normal for importance sampling."


def weighted_draws(density: StandardScores, rng: np.random.Generator, wanted: int = USUAL_DRAWS) -> Posterior:
    """Draw until the weighted points are worth ``wanted`` independent ones, or would cost too much."""
    rows = density.joint.predictor.rows
    wanted = min(wanted, FEWER_DRAWS) if rows > _LARGE else wanted
    most = max(2 * wanted, min(_MOST_POINTS, _MOST_NUMBERS / density.size, _MOST_CELLS / rows))
    proposal = Student(np.zeros(density.size), np.eye(density.size))
    first = draw(density, proposal, _BATCH, rng)
    # A proposal that was made wide on purpose is left so, as it might settle on one of two modes.
    if effective(first[1]) < 0.6 * _BATCH and density.size <= _MOST_ADAPTED and density.target is density.joint:
        proposal = adapted(density, proposal, rng)[0]
        first = draw(density, proposal, _BATCH, rng)
    scores, log_weights = _continued(density, proposal, first, wanted, most, rng)
    if effective(log_weights) >= _LEAST_DRAWS and pareto_k(log_weights) >= MAX_PARETO_K:
        # The proposal suits the bulk of the posterior but not a tail, so the sample is replaced from a wider one.
        proposal = replace(proposal, frame=proposal.frame * (1 + _WIDER / np.sqrt(density.size)))
        scores, log_weights = _continued(density, proposal, draw(density, proposal, _BATCH, rng), wanted, most, rng)

    points, scales, _ = density.place(proposal.place(scores))
    values = density.joint.values(points, scales)[0]
    return Posterior(
        f"Importance sampling from Laplace fits: {described(log_weights)}.",
        {name: each.reshape(_REPLICATES, -1, *each.shape[1:]) for name, each in values.items()},
        softmax(log_weights).reshape(_REPLICATES, -1),
        checks=(size_check(log_weights, _LEAST_DRAWS, _ADVICE), tail_check(log_weights, _ADVICE)),
        **density.joint.predictor.labels(),
    )


def _continued(
    density: StandardScores, proposal: Student, first: Sample, wanted: int, most: float, rng: np.random.Generator
) -> Sample:
    """The scores and log weights of the ``first`` batch, and of as many more as are needed."""
    batches, log_weights = [first], first[1]
    while not _enough(log_weights, wanted) and log_weights.size < most and not _hopeless(log_weights, most):
        batches.append(draw(density, proposal, _BATCH * (1 + len(batches) // 16), rng))
        log_weights = np.append(log_weights, batches[-1][1])
    return np.vstack([scores for scores, _ in batches]), log_weights


def _hopeless(log_weights: Array, most: float) -> bool:
    """Whether, after a fifth of the most points, all of them would be worth under half of what is needed."""
    return log_weights.size > most / 5 and effective(log_weights) * most / log_weights.size < _LEAST_DRAWS / 2


def _enough(log_weights: Array, wanted: int) -> bool:
    return effective(log_weights) >= (wanted if log_weights.size < _DEAR * wanted else min(wanted, FEWER_DRAWS))
