"""Data simulated from a model, before or after its fit."""

from collections.abc import Collection
from typing import Any

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import SEED


def replicate(
    model: Any,
    posterior: Posterior | None,
    *,
    new: Collection[str] = (),
    draws: int = 4000,
    seed: int = SEED,
    names: Collection[str] | None = None,
) -> dict[str, Array]:
    """Simulate a PyMC model's variables, observed ones included, with the draw as the first axis.

    Free variables take their posterior values, except those in ``new``, which are drawn afresh given their
    parents: naming the unit effects predicts for new units. The model may hold other covariates than the one fitted.
    """
    import pymc as pm
    from pytensor.compile.mode import Mode

    from clinbayes.engines.tensor.stated import require_drawable

    free = {rv.name: rv for rv in model.free_RVs}
    if unknown := set(new) - set(free):
        raise InputError(f"{min(unknown)!r} is not a free variable of the model. Those are {', '.join(free)}.")
    new = new if posterior else list(free)
    require_drawable(model, (free[name] for name in new), seed)
    values = posterior.resample(draws, np.random.default_rng(seed)) if posterior else {}
    kept = {name: values[name] for name in free if name not in new}
    outputs = [*model.observed_RVs, *model.deterministics, *(free[name] for name in new)]
    simulate = pm.compile(
        [free[name] for name in kept], outputs, random_seed=seed, mode=Mode("py", None), on_unused_input="ignore"
    )
    results = [simulate(*(value[i] for value in kept.values())) for i in range(draws)]
    drawn = kept | {v.name: np.array(each) for v, each in zip(outputs, zip(*results, strict=True), strict=True)}
    return drawn if names is None else {name: drawn[name] for name in names}
