"""The No-U-Turn sampler through nutpie, with a verdict, since nutpie itself checks nothing."""

import ctypes
import sys
import timeit
from dataclasses import replace
from typing import Any

import numpy as np
import nutpie
import pymc as pm
from nutpie.compiled_pyfunc import from_pyfunc

from clinbayes.core.arrays import Array
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import SEED
from clinbayes.engines.convergence import as_columns, verdict
from clinbayes.engines.tensor.density import Density

# Each attempt's warm-up length and target acceptance rate.
_ATTEMPTS = ((500, 0.85), (1000, 0.95), (2000, 0.99), (2000, 0.999))
_MAX_LENGTHENING = 4
_SLOW_GRADIENT = 25e-6  # seconds; a slower model repays threads and a progress bar


def sample(
    model: pm.Model, *, seed: int = SEED, draws: int = 2000, chains: int = 4, target_accept: float = 0.85
) -> Posterior:
    """Sample any PyMC model with NUTS, and judge R-hat, bulk and tail ESS, divergences and energy.

    After a bad verdict it tries again, up to three times, with smaller steps and up to four times the draws.
    The last verdict is in ``checks`` and ``ok``. A model with discrete variables uses PyMC's own samplers.
    """
    density = Density.of(model)
    rng = np.random.default_rng(seed)
    length = draws
    for attempt, (tune, accept) in enumerate(_ATTEMPTS, start=1):
        accept = max(accept, target_accept)
        run = _with_pymc if density.discrete else _with_nutpie
        points, stats = run(density, rng, accept, draws=length, tune=tune, chains=chains)
        sampler = "PyMC's default samplers" if density.discrete else "NUTS (nutpie)"
        method = f"{sampler}: {chains} chains of {length:,} draws after {tune:,} of warm-up"
        method += f", target acceptance {accept:g}" + (f", at attempt {attempt}." if attempt > 1 else ".")
        posterior = density.posterior(method, points, stats=stats)
        judged = {name: posterior.values[name] for name in (rv.name for rv in density.model.free_RVs)}
        posterior = replace(posterior, checks=verdict(as_columns(judged), stats))
        if posterior.ok:
            break
        if any(check.status == "fail" and check.name != "divergences" for check in posterior.checks):
            length = min(2 * length, _MAX_LENGTHENING * draws)
    return posterior


def _with_nutpie(
    density: Density, rng: np.random.Generator, accept: float, **lengths: int
) -> tuple[Array, dict[str, Array]]:
    gradient = density.native
    starts = density.starts(64, rng)
    slow = min(timeit.repeat(lambda: gradient(starts[0]), number=1, repeat=10)) > _SLOW_GRADIENT

    def log_density(point: Array) -> tuple[float, Array]:
        value, slope = gradient(point)
        return float(value), slope

    def for_this_thread() -> Any:
        # Hold on to the sampler thread's Python state. Without this, every call creates and destroys one,
        # which for a small model is two thirds of the time.
        ctypes.pythonapi.PyGILState_Ensure()
        return log_density

    compiled = from_pyfunc(
        density.size,
        for_this_thread,
        lambda *_: lambda point: {"point": point},
        [np.dtype(float)],
        [(density.size,)],
        ["point"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).choice(starts),
    )
    running = nutpie.sample(
        compiled,
        seed=int(rng.integers(2**31)),
        target_accept=accept,
        cores=None if slow else 1,
        progress_bar=slow and sys.stderr.isatty(),
        blocking=False,  # a blocking run would swallow Ctrl-C and return its partial chains
        save_warmup=False,
        **lengths,
    )
    try:
        trace = running.wait()
    except KeyboardInterrupt:
        running.cancel()
        raise
    return trace.posterior["point"].values, _statistics(trace)


def _with_pymc(
    density: Density, rng: np.random.Generator, accept: float, **lengths: int
) -> tuple[Array, dict[str, Array]]:
    nuts = {"nuts": {"target_accept": accept}} if density.model.continuous_value_vars else {}
    trace = pm.sample(
        model=density.model, random_seed=rng, cores=1, quiet=True, compute_convergence_checks=False, **lengths, **nuts
    )
    values = {rv.name: trace.posterior[rv.name].values for rv in density.model.free_RVs}
    # Energy is not comparable from one draw to the next when other samplers move in between.
    return density.unconstrain(values), {k: v for k, v in _statistics(trace).items() if k == "diverging"}


def _statistics(trace: Any) -> dict[str, Array]:
    kept = ("diverging", "energy", "step_size", "n_steps", "depth", "logp")
    return {name: trace.sample_stats[name].values for name in kept if name in trace.sample_stats}
