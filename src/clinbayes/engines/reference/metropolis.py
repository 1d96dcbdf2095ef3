"""Reference Metropolis-Hastings, in NumPy, with chains as the first axis. It sees only callables.

From x, propose y ~ q(y | x), and move with probability min(1, p(y) q(x | y) / (p(x) q(y | x))).
Hastings (1970), Biometrika 57:97.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.distributions import Distribution

type LogDensity = Callable[[Array], Array]  # (chain, parameter) -> (chain,)


@dataclass(frozen=True)
class Proposal:
    """``draw(x, rng)`` proposes y. ``log_density(y, x)`` is log q(y | x), or None if q is symmetric."""

    draw: Callable[[Array, np.random.Generator], Array]
    log_density: Callable[[Array, Array], Array] | None = None

    def correction(self, x: Array, y: Array) -> Numeric:
        """Hastings' term, log q(x | y) - log q(y | x)."""
        return self.log_density(x, y) - self.log_density(y, x) if self.log_density else 0


def random_walk(scale: Numeric) -> Proposal:
    """Normal steps. ``scale`` is their sd, one sd per parameter, or a Cholesky factor of their covariance."""
    stretch = np.matmul if np.ndim(scale) == 2 else np.multiply
    return Proposal(lambda x, rng: x + stretch(rng.standard_normal(x.shape), np.transpose(scale)))


def independence(*marginals: Distribution) -> Proposal:
    """Proposals that ignore the current point: one distribution for each parameter."""
    return Proposal(
        lambda x, rng: np.column_stack([each.sample(rng, len(x)) for each in marginals]),
        lambda y, x: np.sum([each.logpdf(column) for each, column in zip(marginals, y.T, strict=True)], axis=0),
    )


def accepts(log_ratio: Array, rng: np.random.Generator) -> Array:
    """True with probability min(1, ratio); never where the ratio is undefined."""
    return -rng.standard_exponential(log_ratio.shape) < log_ratio


def metropolis_hastings(
    log_density: LogDensity, start: Array, proposal: Proposal, draws: int, rng: np.random.Generator, thin: int = 1
) -> tuple[Array, float]:
    """Return draws shaped (chain, draw, parameter), and the share of proposals accepted."""
    x, log_p = start, log_density(start)
    kept, accepted = np.empty((len(x), draws, x.shape[1])), 0
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        for step in range(draws * thin):
            y = proposal.draw(x, rng)
            log_p_y = log_density(y)
            move = accepts(log_p_y - log_p + proposal.correction(x, y), rng)
            x, log_p = np.where(move[:, None], y, x), np.where(move, log_p_y, log_p)
            kept[:, step // thin] = x
            accepted += int(np.count_nonzero(move))
    return kept, accepted / (len(x) * draws * thin)


def tune_random_walk(
    log_density: LogDensity, start: Array, steps: int, rng: np.random.Generator, rounds: int = 25
) -> tuple[Array, Proposal]:
    """Burn in, shaping the steps like the chains' covariance and sizing them to accept about 30%."""
    x, dimension = start, start.shape[1]
    factor = np.eye(dimension) / np.sqrt(dimension)
    for _ in range(rounds):
        draws, rate = metropolis_hastings(log_density, x, random_walk(factor), max(steps // rounds, 2), rng)
        x = draws[:, -1]
        if rate < 0.1:
            factor = factor * max(3 * rate, 0.1)
            continue
        # Within chains, so that a straggler does not stretch everyone's steps.
        centred = (draws - draws.mean(axis=1, keepdims=True)).reshape(-1, dimension)
        covariance = centred.T @ centred / len(centred) * 2.38**2 / dimension
        factor = np.linalg.cholesky(0.7 * covariance + 0.3 * factor @ factor.T)
    return x, random_walk(factor)
