"""Simulated annealing: Metropolis-Hastings with the acceptance ratio raised to the power 1 / T."""

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.settings import require_positive
from clinbayes.engines.reference.metropolis import LogDensity, Proposal, accepts


def anneal(
    log_density: LogDensity,
    start: Array,
    proposal: Proposal,
    steps: int,
    rng: np.random.Generator,
    first: float = 10,
    last: float = 0.1,
) -> Array:
    """Paths shaped (chain, step, parameter), cooling by T(t) = first × (last / first)^(t / steps)."""
    x, log_p, path = start, log_density(start), []
    for temperature in np.geomspace(
        require_positive(first, "A temperature"), require_positive(last, "A temperature"), steps + 1
    )[1:]:
        y = proposal.draw(x, rng)
        log_p_y = log_density(y)
        move = accepts((log_p_y - log_p + proposal.correction(x, y)) / temperature, rng)
        x, log_p = np.where(move[:, None], y, x), np.where(move, log_p_y, log_p)
        path.append(x)
    return np.stack(path, axis=1)
