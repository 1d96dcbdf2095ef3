"""The choice of an engine for a model: the cheapest one that passes its own checks."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import pymc as pm

from clinbayes.core.checks import Check
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import SEED
from clinbayes.engines import laplace, quadrature
from clinbayes.engines.tensor.density import Density

QUICK_TOLERANCE = 1e-3  # of integration; ample for a report, and beside a sampler
_FEW_OBSERVATIONS = 50  # integration takes about 100 times as many points as importance sampling


class Solved(NamedTuple):
    """A posterior, and the short name of the engine that gave it: "integration", "importance sampling" or "NUTS"."""

    engine: str
    posterior: Posterior


def solve(model: pm.Model | Density, seed: int = SEED) -> Solved:
    """Try integration (up to four free numbers) and importance sampling, the cheaper first, and then NUTS.

    A second mode that any engine finds stays as a failed check, since chains that all miss it would pass their own.
    """
    density = Density.of(model)
    second_mode: list[Check] = []
    for attempt in _without_compiling(density, seed):
        if attempt.posterior.ok:
            return attempt
        if second_mode := laplace.second_mode(attempt.posterior):
            break
    from clinbayes.engines.nuts import sample

    posterior = sample(density, seed=seed)
    return Solved("NUTS", replace(posterior, checks=(*posterior.checks, *second_mode)))


def _without_compiling(density: Density, seed: int) -> Iterator[Solved]:
    engines: dict[str, Callable[[], Posterior]] = {}
    if density.size <= quadrature.MAX_PARAMETERS:
        engines["integration"] = lambda: quadrature.integrate(density, seed=seed, tolerance=QUICK_TOLERANCE)
    if laplace.applies(density):
        engines["importance sampling"] = lambda: laplace.importance(density, seed=seed)
    for name in engines if density.width <= _FEW_OBSERVATIONS else reversed(engines):
        yield Solved(name, engines[name]())
