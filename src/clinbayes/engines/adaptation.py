"""A t proposal for importance sampling, moved by pilot samples to the posterior's mean and spread."""

import numpy as np
from scipy.special import softmax

from clinbayes.core.arrays import Array
from clinbayes.engines.proposals import LogDensity
from clinbayes.engines.student import Student
from clinbayes.engines.weights import evenness

_PILOT, _MOST_PILOTS = 1024, 4
_HOPELESS, _AMPLE = 0.002, 0.6  # a pilot's efficiency


def draw(density: LogDensity, proposal: Student, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Random scores of the proposal, and their log weights."""
    scores = proposal.draw_scores(count, rng)
    return scores, density(proposal.place(scores)) - proposal.logpdf(scores)


def adapted(density: LogDensity, proposal: Student, rng: np.random.Generator) -> tuple[Student, Array, Array]:
    """The better proposal, with the last pilot sample."""
    count = _PILOT * (1 + len(proposal.centre) // 20)
    for _ in range(_MOST_PILOTS - 1):
        scores, log_weights = draw(density, proposal, count, rng)
        efficiency = evenness(log_weights)
        if not efficiency > _HOPELESS:
            return proposal, scores, log_weights
        better = _matched(proposal, scores, softmax(log_weights))
        if efficiency > _AMPLE:
            return better, scores, log_weights
        proposal = better
    return proposal, *draw(density, proposal, count, rng)


def _matched(proposal: Student, scores: Array, weights: Array) -> Student:
    """Match the weighted moments, discounting as much of the change in shape as noise would explain."""
    size, noise = scores.shape[1], weights @ weights
    mean = weights @ scores
    covariance = (weights * (scores - mean).T) @ (scores - mean)
    sphere = np.eye(size) * np.trace(covariance) / size
    change = np.sum((covariance - sphere) ** 2) / sphere[0, 0] ** 2
    trusted = max(0, 1 - size * (size + 1) * noise / change) if change > 0 else 0
    shape = np.linalg.cholesky(sphere + trusted * (covariance - sphere))
    return Student(proposal.place(mean), proposal.frame @ shape)
