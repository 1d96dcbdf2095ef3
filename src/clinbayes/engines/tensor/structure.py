"""The role of each variable of a PyMC model, and the priors that it states."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors
from pytensor.scalar import Mul, TrueDiv
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot

from clinbayes import priors
from clinbayes.core.arrays import Array
from clinbayes.engines.tensor.density import Density
from clinbayes.priors import Prior

# By PyMC's name of a family, our prior from its parameters as PyTensor holds them.
_FAMILIES: dict[str, Callable[..., Prior]] = {
    "Normal": priors.Normal,
    "StudentT": priors.StudentT,
    "Cauchy": priors.Cauchy,
    "HalfNormal": lambda _, scale: priors.HalfNormal(scale),
    "HalfStudentT": priors.HalfT,
    "HalfCauchy": priors.HalfCauchy,
    "LogNormal": priors.LogNormal,
    "Gamma": lambda shape, scale: priors.Gamma(shape, _tidy(1 / scale)),
    "Exponential": lambda scale: priors.Exponential(_tidy(1 / scale)),
    "Beta": priors.Beta,
    "Uniform": priors.Uniform,
}


def family(rv: Any) -> str:
    """PyMC's name of a random variable's distribution."""
    return getattr(rv.owner.op, "_print_name", [type(rv.owner.op).__name__])[0]


def parameters(rv: Any) -> list[Any]:
    """The parameters of a random variable's distribution, without its size and generator."""
    try:
        return list(rv.owner.op.dist_params(rv.owner))
    except (AttributeError, TypeError, ValueError):  # a distribution that declares no signature
        return [each for each in rv.owner.inputs if hasattr(each.type, "dtype")]


def value_of(expression: Any) -> Array:
    """The value of an expression that depends on no random variable."""
    return np.asarray(expression.data if hasattr(expression, "data") else expression.eval(mode="FAST_COMPILE"))


def shapes_of(model: pm.Model) -> dict[str, tuple[int, ...]]:
    """The shape of each free variable and Deterministic."""
    density = Density(model)
    return {name: np.shape(values) for name, values in density.variables(density.start).items()}


def depends_on(model: pm.Model, expressions: list[Any]) -> set[str]:
    """The free variables that these expressions are computed from, not counting those variables' own parents."""
    free = set(model.free_RVs)
    return {each.name for each in ancestors(expressions, blockers=free) if each in free}


def unit_effects(model: pm.Model) -> list[str]:
    """The free variables that are drawn from a population, directly or as standard scores that an sd multiplies."""
    scaled, informed = _scaled_by_unknowns(model), set(ancestors([*model.observed_RVs, *model.potentials]))

    def is_score(rv: Any) -> bool:
        """A single number is a score only as a new unit's. If the data depend on it, it is a coefficient."""
        return rv.name in scaled and (rv.ndim > 0 or rv not in informed) and _is_standard(model, rv)

    return [rv.name for rv in model.free_RVs if (depends_on(model, parameters(rv)) and rv.ndim) or is_score(rv)]


def top_level(model: pm.Model) -> list[str]:
    """The free variables whose distributions are the model's priors: those that depend on no other."""
    effects = unit_effects(model)
    return [rv.name for rv in model.free_RVs if rv.name not in effects and not depends_on(model, parameters(rv))]


def stated_prior(model: pm.Model, name: str) -> Prior | None:
    """The prior of a `top_level` variable, or None if it is not of one of our families."""
    rv = model[name]
    if prior := getattr(rv.tag, "prior", None):
        return prior
    if family(rv) not in _FAMILIES:
        return None
    values = [_tidy(value_of(each)) for each in parameters(rv)]
    if family(rv) in ("Uniform", "StudentT", "HalfStudentT") and np.ndim(values[0]):
        return None  # the elements differ in their bounds or tails
    return _FAMILIES[family(rv)](*values) if family(rv) != "Uniform" or not np.ndim(values[1]) else None


def censoring(model: pm.Model, name: str) -> tuple[Array, Array] | None:
    """The lower and upper bounds of a ``pm.Censored`` variable. None for any other, or if they are unknowns."""
    rv = model[name]
    if family(rv) != "Censored" or depends_on(model, rv.owner.inputs[1:]):
        return None
    _, lower, upper = rv.owner.inputs
    return value_of(lower), value_of(upper)


def _tidy(values: Any) -> Any:
    """One number if all are the same, rounded so that an inverted rate prints as it was typed."""
    values = np.asarray(values, float)
    return float(f"{values.flat[0]:.12g}") if np.all(values == values.flat[0]) else values


def _is_standard(model: pm.Model, rv: Any) -> bool:
    if family(rv) not in ("Normal", "StudentT", "ZeroSumNormal"):
        return False
    location_and_scale = parameters(rv)[-2:] if family(rv) != "ZeroSumNormal" else parameters(rv)[:1]
    if depends_on(model, location_and_scale):
        return False
    *location, scale = map(value_of, location_and_scale)
    return not np.any(location) and bool(np.all(scale == 1))


def _scaled_by_unknowns(model: pm.Model) -> set[str]:
    """The free variables that are a factor of a product whose other unknowns are all positive, as SDs are."""
    positive = {rv.name for rv in model.free_RVs if model.rvs_to_transforms[rv] is not None}
    found = set()
    for variable in ancestors([*model.basic_RVs, *model.deterministics, *model.potentials]):
        if not _is_product(variable):
            continue
        for factor in variable.owner.inputs:
            others = [each for each in variable.owner.inputs if each is not factor]
            exponential = any(str(getattr(each.owner, "op", "")) == "Exp" for each in map(_unindexed, others))
            if (unknowns := depends_on(model, others)) and (exponential or unknowns <= positive):
                found.add(_unindexed(factor).name)
    return found


def _is_product(variable: Any) -> bool:
    op = getattr(variable.owner, "op", None)
    op = op.core_op if isinstance(op, Blockwise) else op
    return isinstance(op, Dot) or (isinstance(op, Elemwise) and isinstance(op.scalar_op, Mul | TrueDiv))


def _unindexed(variable: Any) -> Any:
    """The variable that an expression only indexes or reshapes."""
    while variable.owner and (
        isinstance(variable.owner.op, DimShuffle) or type(variable.owner.op).__name__.endswith("Subtensor")
    ):
        variable = variable.owner.inputs[0]
    return variable
