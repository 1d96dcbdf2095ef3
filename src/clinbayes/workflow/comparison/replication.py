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

    Parameters
    ----------
    posterior
        With None, everything is drawn from the prior.
    names
        The variables to return; by default the free, the observed and the Deterministics.

    Raises
    ------
    ValueError
        If a variable that must be drawn has a flat prior, or a constraint in its transform.
    """
    from clinbayes.engines.tensor.simulate import Simulator
    from clinbayes.engines.tensor.stated import free_ancestors, require_drawable

    free = {rv.name: rv for rv in model.free_RVs}
    if unknown := set(new) - set(free):
        raise InputError(f"{min(unknown)!r} is not a free variable of the model. Those are {', '.join(free)}.")
    known = [variable.name for variable in (*model.basic_RVs, *model.deterministics)]
    names = known if names is None else list(names)
    if unknown := set(names) - set(known):
        raise InputError(f"{min(unknown)!r} is not a variable of the model. Those are {', '.join(known)}.")

    rng = np.random.default_rng(seed)
    kept = {}
    if posterior is not None:
        values = posterior.resample(draws, rng)
        kept = {name: values[name] for name in free if name not in new}
    given = [free[name] for name in kept]
    outputs = {name: model[name] for name in names if name not in kept}
    require_drawable(model, free_ancestors(model, outputs.values(), given), seed)
    simulated = kept | dict(zip(outputs, Simulator(list(outputs.values()), given)(kept, draws, rng), strict=True))
    return {name: simulated[name] for name in names}
