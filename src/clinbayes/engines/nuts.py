"""The No-U-Turn sampler through nutpie, with a verdict, since nutpie itself checks nothing."""

import ctypes
import logging
import sys
import threading
import timeit
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import nutpie
import pymc as pm
from nutpie.compiled_pyfunc import from_pyfunc

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.machine import one_thread
from clinbayes.core.posterior import Posterior
from clinbayes.core.progress import stage
from clinbayes.core.settings import SEED
from clinbayes.engines.convergence import as_columns, verdict
from clinbayes.engines.tensor.cache import nothing_on_disk
from clinbayes.engines.tensor.compile import quietly
from clinbayes.engines.tensor.density import Density, labels
from clinbayes.engines.tensor.stated import has_gradient

# Each attempt's warm-up length and target acceptance rate.
_ATTEMPTS = ((500, 0.85), (1000, 0.95), (2000, 0.99), (2000, 0.999))
_LOG = logging.getLogger(__name__)
_MAX_LENGTHENING = 4
_SLOW_GRADIENT = 25e-6  # seconds; a slower model repays threads and a progress bar


def sample(
    model: pm.Model, *, seed: int = SEED, draws: int = 2000, chains: int = 4, target_accept: float = 0.85
) -> Posterior:
    """Sample any PyMC model with NUTS, and judge R-hat, bulk and tail ESS, divergences and energy.

    After a bad verdict it tries again, up to three times, with smaller steps and up to four times the draws.
    The last verdict is in ``checks`` and ``ok``. A model with discrete variables or with no gradient, or one that
    clinbayes fails to compile, is left to ``pm.sample``.
    """
    rng = np.random.default_rng(seed)
    try:
        density = Density.of(model)
        if not density.discrete:
            return _until_converged(partial(_with_nutpie, density, rng), density.model, draws, chains, target_accept)
    except (InputError, MemoryError):
        raise
    except Exception:  # a fault of the model itself is raised again by PyMC
        _LOG.debug("Leaving the model to pm.sample.", exc_info=True)
    model = model.model if isinstance(model, Density) else model
    return _until_converged(partial(_with_pymc, model, rng), model, draws, chains, target_accept)


def _until_converged(
    run: Callable[..., Posterior], model: pm.Model, draws: int, chains: int, target_accept: float
) -> Posterior:
    length = draws
    for attempt, (tune, accept) in enumerate(_ATTEMPTS, start=1):
        accept = max(accept, target_accept)
        posterior = run(accept, draws=length, tune=tune, chains=chains)
        method = f"{posterior.method}: {chains} chains of {length:,} draws after {tune:,} of warm-up"
        method += f", target acceptance {accept:g}" + (f", at attempt {attempt}." if attempt > 1 else ".")
        judged = {rv.name: posterior.values[rv.name] for rv in model.free_RVs}
        posterior = replace(posterior, method=method, checks=verdict(as_columns(judged), posterior.stats))
        if posterior.ok:
            break
        if any(check.status == "fail" and check.name != "divergences" for check in posterior.checks):
            length = min(2 * length, _MAX_LENGTHENING * draws)
    return posterior


class _Recorder:
    """Takes one chain's draws, and meanwhile holds on to the Python state of the sampler's thread.

    Otherwise every call of the density creates and destroys one, which for a small model is two thirds of the time.
    """

    def __init__(self, length: int, *_: Any) -> None:
        self._length, self._count = length, 0
        self._thread, self._state = 0, 0

    def __call__(self, point: Array) -> dict[str, Array]:
        self._count += 1
        if self._count == 1:
            self._thread, self._state = threading.get_ident(), ctypes.pythonapi.PyGILState_Ensure()
        if self._count == self._length and self._thread == threading.get_ident():
            ctypes.pythonapi.PyGILState_Release(self._state)
        return {"point": point}


@one_thread()
def _with_nutpie(density: Density, rng: np.random.Generator, accept: float, **lengths: int) -> Posterior:
    with stage("Compiling the model"):
        gradient = density.native
    starts = density.starts(64, rng)
    slow = min(timeit.repeat(lambda: gradient(starts[0]), number=1, repeat=10)) > _SLOW_GRADIENT

    def log_density(point: Array) -> tuple[float, Array]:
        value, slope = gradient(point)
        return float(value), slope

    compiled = from_pyfunc(
        density.size,
        lambda: log_density,
        partial(_Recorder, lengths["tune"] + lengths["draws"]),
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
        with stage("" if slow else "Sampling"):  # a slow model has nutpie's own progress bar
            trace = running.wait()
    except KeyboardInterrupt:
        running.cancel()
        raise
    return density.posterior("NUTS (nutpie)", trace.posterior["point"].values, stats=_statistics(trace))


@quietly()
@nothing_on_disk()
def _with_pymc(model: pm.Model, rng: np.random.Generator, accept: float, **lengths: int) -> Posterior:
    """PyMC's own choice of samplers, through its public interface alone."""
    smooth = [has_gradient(model, rv) for rv in model.free_RVs]
    nuts = {"nuts": {"target_accept": accept}} if any(smooth) else {}
    trace = pm.sample(
        model=model, random_seed=rng, cores=1, quiet=True, compute_convergence_checks=False, **lengths, **nuts
    )
    values = {each.name: trace.posterior[each.name].values for each in (*model.free_RVs, *model.deterministics)}
    # Energy is not comparable from one draw to the next when other samplers move in between.
    stats = {name: each for name, each in _statistics(trace).items() if all(smooth) or name == "diverging"}
    return Posterior(
        "NUTS (pm.sample)" if all(smooth) else "PyMC's default samplers", values, stats=stats, **labels(model)
    )


def _statistics(trace: Any) -> dict[str, Array]:
    kept = ("diverging", "energy", "step_size", "n_steps", "depth", "logp")
    return {name: trace.sample_stats[name].values for name in kept if name in trace.sample_stats}
