"""Approximate Bayesian computation: inference from simulated data, with no likelihood."""

from collections.abc import Callable

import numpy as np
import pymc as pm
from pymc.distributions.simulator import SimulatorRV

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import SEED
from clinbayes.engines.tensor.cache import nothing_on_disk
from clinbayes.engines.tensor.compile import quietly
from clinbayes.engines.tensor.density import labels
from clinbayes.engines.tensor.simulate import Simulator
from clinbayes.engines.tensor.stated import observations, require_drawable

_BATCH_CELLS = 2**20


def abc(
    model: pm.Model,
    summary: Callable[[Array], Array] | None = None,
    *,
    seed: int = SEED,
    simulations: int = 1_000_000,
    draws: int = 1000,
) -> Posterior:
    """Simulate from the prior, and keep the ``draws`` whose data come closest to those observed.

    ``summary`` takes data sets as rows and returns their statistics as rows; by default the data are compared
    whole. The answer is the posterior given those statistics alone. A model with a ``pm.Simulator`` is instead
    run by PyMC's sequential Monte Carlo, with the Simulator's own distance.
    """
    require_drawable(model, model.free_RVs, seed)
    if any(isinstance(rv.owner.op, SimulatorRV) for rv in model.observed_RVs):
        return _sequential(model, seed, draws)
    if model.potentials or not model.observed_RVs or not 100 <= draws <= simulations:
        raise ValueError("ABC needs observed data, no Potential, and from 100 draws to as many as are simulated.")
    seen = np.concatenate(list(observations(model).values()), axis=None)
    size = min(simulations, max(100, _BATCH_CELLS // seen.size))
    simulate = _forward(model, size, seed)

    def statistics(data: Array) -> Array:
        return np.reshape(summary(data) if summary else data, (len(data), -1))

    kept: dict[str, Array] = {}
    scale = None
    for _ in range(batches := -(-simulations // size)):
        values, data = simulate()
        gaps = statistics(data) - statistics(seen[None])
        if scale is None:  # each statistic in units of its usual gap among the nearer simulations
            scale = np.nanquantile(np.where(gaps == 0, np.nan, np.abs(gaps)), 0.1, axis=0)
        values[""] = np.sqrt(np.sum((gaps / np.nan_to_num(scale, nan=1)) ** 2, axis=1))
        pool = {name: np.concatenate([kept[name], part]) if kept else part for name, part in values.items()}
        nearest = np.argsort(pool[""], kind="stable")[:draws]
        kept = {name: part[nearest] for name, part in pool.items()}
    exact = kept.pop("")[-1] == 0
    # If the tolerance matters, the nearer half of the draws differs from the further half.
    columns = np.concatenate([kept[rv.name].reshape(draws, -1) for rv in model.free_RVs], axis=1)
    near, far = np.array_split(columns, 2)
    change = max(
        np.max(np.abs(near.mean(0) - far.mean(0)) / columns.std(0)), np.max(np.abs(np.log(near.std(0) / far.std(0))))
    )
    limit = 0.1 + 8 / np.sqrt(draws)  # four standard errors above a negligible change
    check = Check.that(
        "a tighter tolerance changes little",
        exact or change < limit,
        change,
        f"under {limit:.2f} sd",
        advice="Simulate more.",
    )
    order = np.random.default_rng(seed).permutation(draws)
    method = f"Rejection ABC: the nearest {draws:,} of {batches * size:,} simulations."
    return Posterior(method, {name: part[order][None] for name, part in kept.items()}, checks=(check,), **labels(model))


def _forward(model: pm.Model, size: int, seed: int) -> Callable[[], tuple[dict[str, Array], Array]]:
    """A function that draws ``size`` sets of variables from the prior, each with a data set as one row."""
    named = [*model.free_RVs, *model.deterministics]
    simulator, rng = Simulator([*named, *model.observed_RVs]), np.random.default_rng(seed)

    def simulate() -> tuple[dict[str, Array], Array]:
        parts = simulator({}, size, rng)
        values = {variable.name: part for variable, part in zip(named, parts, strict=False)}
        return values, np.concatenate([part.reshape(size, -1) for part in parts[len(named) :]], axis=1)

    return simulate


@quietly()
@nothing_on_disk()
def _sequential(model: pm.Model, seed: int, draws: int) -> Posterior:
    from arviz_stats.base import array_stats

    trace = pm.sample_smc(
        draws, model=model, chains=2, cores=1, random_seed=seed, progressbar=False, compute_convergence_checks=False
    )
    values = {name: part.values for name, part in trace.posterior.data_vars.items()}
    rhat = max(np.max(array_stats.rhat(values[rv.name], chain_axis=0, draw_axis=1)) for rv in model.free_RVs)
    check = Check.that("two runs agree (R-hat)", rhat < 1.05, rhat, "under 1.05", advice="Ask for more draws.")
    return Posterior(
        f"Sequential ABC (PyMC's Simulator): 2 runs of {draws:,}.", values, checks=(check,), **labels(model)
    )
