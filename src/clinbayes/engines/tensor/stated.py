"""What a PyMC model states before any fit: its data, a variable's prior, and the constraints in its transforms."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import _default_transform
from pytensor.graph import ancestors

from clinbayes.core.arrays import Array, zoom_to_maximum
from clinbayes.core.distributions import Grid
from clinbayes.engines.tensor.density import in_chunks


def observations(model: pm.Model) -> dict[str, Array]:
    """The data of each observed variable."""
    return {rv.name: model.rvs_to_values[rv].eval(mode="FAST_COMPILE") for rv in model.observed_RVs}


def prior_of(model: pm.Model, name: str) -> Grid:
    """The prior that a model states for one continuous number, so that a table or figure follows an edit to it."""
    variable, point = model[name], pt.tensor(shape=(1,))
    parents = set(model.free_RVs) & set(ancestors(variable.owner.inputs))
    if variable.ndim or variable.dtype.startswith("int") or parents:
        raise ValueError(f"{name!r} must be one continuous number, whose prior depends on no other variable.")
    compiled = in_chunks(point, {name: pm.logp(variable, point[0])}, 1)

    def log_density(x: Array) -> Array:
        return compiled(x[..., None])[name]

    side = np.geomspace(1e-12, 1e12, 2000)
    nodes = np.r_[-side[::-1], 0, side]
    best = np.nanargmax(log_density(nodes))
    mode = zoom_to_maximum(log_density, *nodes.take([best - 1, best + 1], mode="clip"))
    return Grid.fit(log_density, np.r_[nodes, mode + nodes])


def lost_to_transform(model: pm.Model, rv: Any, seed: int) -> float:
    """The share of a variable's prior draws that a transform chosen by the user, such as ``ordered``, rules out."""
    transform = model.rvs_to_transforms[rv]
    usual = _default_transform(rv.owner.op, rv)
    if transform is None or (type(transform) is type(usual) and transform.name != "interval"):
        return 0.0
    try:
        with np.errstate(all="ignore"):
            moved = transform.forward(rv, *rv.owner.inputs)
            drawn, reached = pm.draw([rv, moved], 1000, random_seed=seed, mode="FAST_COMPILE")
    except NotImplementedError:  # under a flat prior
        return 0.0
    if reached.size < drawn.size and not rv.owner.op.ndim_supp:  # such as a sum fixed at 1
        return 1.0
    return float(np.isnan(reached).reshape(1000, -1).any(axis=1).mean())


def require_drawable(model: pm.Model, variables: Iterable[Any], seed: int) -> None:
    """Refuse to simulate a variable whose constraint is in its transform, since a simulation ignores that."""
    for rv in variables:
        if lost_to_transform(model, rv, seed):
            raise ValueError(
                f"Simulation ignores the constraint in the transform on {rv.name!r}. Use pm.Truncated, or build "
                "ordered values from positive gaps."
            )
