"""What a PyMC model states before any fit: its data, a variable's prior, and the constraints in its transforms."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import _default_transform
from pytensor.compile import SharedVariable
from pytensor.gradient import NullTypeGradError
from pytensor.graph import ancestors

from clinbayes.core.arrays import Array, zoom_to_maximum
from clinbayes.core.distributions import Grid
from clinbayes.engines.tensor.density import in_chunks
from clinbayes.engines.tensor.separation import SHAPE_OPS, is_plain
from clinbayes.engines.tensor.simulate import Simulator


def observations(model: pm.Model) -> dict[str, Array]:
    """The data of each observed variable."""
    data = Simulator([model.rvs_to_values[rv] for rv in model.observed_RVs])({}, 1, np.random.default_rng(0))
    return {rv.name: values[0] for rv, values in zip(model.observed_RVs, data, strict=True)}


def likelihood_terms(model: pm.Model) -> list[Any]:
    """The observed variables, and the Potentials that depend on data.

    Data are ``pm.Data``, an observed variable, an array, or a number such as a count of censored patients. A
    Potential that is a constraint, or a formula of the parameters alone, belongs to the prior.
    """
    return [*model.observed_RVs, *(term for term in model.potentials if _holds_data(model, term))]


def prior_terms(model: pm.Model) -> list[Any]:
    """The free variables, and the Potentials that are not among the `likelihood_terms`."""
    return [*model.free_RVs, *(term for term in model.potentials if not _holds_data(model, term))]


def _holds_data(model: pm.Model, potential: Any) -> bool:
    free = set(model.free_RVs)
    parts = list(ancestors([potential], blockers=free))
    comparisons = [v for v in parts if getattr(v, "dtype", "") == "bool" and free.intersection(ancestors([v]))]
    lengths = [v for v in parts if v.owner and type(v.owner.op).__name__ in SHAPE_OPS]
    for part in ancestors([potential], blockers=[*free, *comparisons, *lengths]):
        if part in model.observed_RVs or isinstance(part, SharedVariable):
            return True
        if isinstance(part, pt.TensorConstant) and (part.data.size > 1 or not is_plain(part.data)):
            return True
    return False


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
        moved = transform.forward(rv, *rv.owner.inputs)
        drawn, reached = Simulator([rv, moved])({}, 1000, np.random.default_rng(seed))
    except NotImplementedError:  # under a flat prior
        return 0.0
    if reached.size < drawn.size and not rv.owner.op.ndim_supp:  # such as a sum fixed at 1
        return 1.0
    return float(np.isnan(reached).reshape(1000, -1).any(axis=1).mean())


def require_drawable(model: pm.Model, variables: Iterable[Any], seed: int) -> None:
    """Refuse to simulate a variable whose prior is flat, or whose transform holds a constraint."""
    for rv in variables:
        if isinstance(rv.owner.op, pm.Flat.rv_type | pm.HalfFlat.rv_type):
            raise ValueError(f"Nothing can be drawn from the flat prior of {rv.name!r}. Give it a proper one.")
        if lost_to_transform(model, rv, seed):
            raise ValueError(
                f"Simulation ignores the constraint in the transform on {rv.name!r}. Use pm.Truncated, or build "
                "ordered values from positive gaps."
            )


def has_gradient(model: pm.Model, variable: Any) -> bool:
    """Whether the log density can be differentiated with respect to a free variable."""
    if model.rvs_to_values[variable] in model.discrete_value_vars:
        return False
    try:
        model.dlogp([variable])
    except (NotImplementedError, NullTypeGradError):
        return False
    return True


def free_ancestors(model: pm.Model, outputs: Iterable[Any], given: Collection[Any] = ()) -> list[Any]:
    """The free variables that must be drawn to simulate ``outputs``, when those ``given`` are known."""
    needed = set(ancestors(outputs, blockers=given)) - set(given)
    return [rv for rv in model.free_RVs if rv in needed]
