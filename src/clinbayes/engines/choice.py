"""The choice of an engine for a model: the cheapest one that passes its own checks."""

from typing import NamedTuple

import pymc as pm

from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import SEED
from clinbayes.engines.quadrature import MAX_PARAMETERS, integrate
from clinbayes.engines.tensor.density import Density

QUICK_TOLERANCE = 1e-3  # of integration; ample for a report, and beside a sampler


class Solved(NamedTuple):
    """A posterior, and the short name of the engine that gave it: "integration", "importance sampling" or "NUTS"."""

    engine: str
    posterior: Posterior


def solve(model: pm.Model | Density, seed: int = SEED) -> Solved:
    """Integrate a model of up to four free numbers, and sample any other."""
    density = Density.of(model)
    if density.size <= MAX_PARAMETERS and (found := integrate(density, seed=seed, tolerance=QUICK_TOLERANCE)).ok:
        return Solved("integration", found)
    from clinbayes.engines.nuts import sample

    return Solved("NUTS", sample(density, seed=seed))
