"""A PyMC model as NumPy functions of one flat, unconstrained vector."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import replace_vars_in_graphs
from pytensor.graph import graph_replace

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.points import Deferred, Variables
from clinbayes.core.posterior import Posterior
from clinbayes.engines.tensor import compile

_CELLS = 2**16  # numbers per intermediate array: small enough to stay in the processor's cache
_MOST_KEPT = 2**20  # numbers of one Deterministic; a larger one is computed when it is asked for
_FEW = 8  # a Deterministic of so few elements is kept at any number of points


class Density:
    """The model's log density and variables at points of shape (..., size), with its data as they are now.

    A discrete variable is read by rounding, which gives it a continuous density of the same total mass.
    ``terms`` limits the log density to those of some variables.
    """

    def __init__(self, model: pm.Model, terms: Sequence[Any] | None = None) -> None:
        if not model.free_RVs:
            raise InputError("The model has no unobserved random variable.")
        self.model, self._terms = model, terms
        first = compile.first_point(model)
        self._shapes = [first[value.name].shape for value in model.value_vars]
        self.start = np.concatenate([first[value.name].ravel() for value in model.value_vars]).astype(float)
        self.size = self.start.size
        kinds = [value in model.discrete_value_vars for value in model.value_vars]
        self.whole = np.repeat(kinds, [int(np.prod(shape)) for shape in self._shapes])  # which elements are discrete
        self.discrete = any(kinds)
        self.point = pt.tensor(shape=(self.size,))
        self._values = dict(zip(model.value_vars, _split(self.point, self._shapes, model.value_vars), strict=True))

    @classmethod
    def of(cls, model: "pm.Model | Density") -> "Density":
        """Engines take either, so that several can share the work of reading one model."""
        return model if isinstance(model, Density) else cls(model)

    def _of_point(self, outputs: Sequence[Any]) -> list[Any]:
        return graph_replace([_plain(output) for output in outputs], self._values, strict=False)

    def function(self, outputs: Mapping[str, Any]) -> Callable[[Array], dict[str, Array]]:
        """Compile named expressions of the model's variables for batches of points."""
        expressions = self.model.replace_rvs_by_values(list(outputs.values()))
        on_point = self._of_point(expressions)
        width = max(self.size, compile.largest_array(on_point))
        return in_chunks(self.point, dict(zip(outputs, on_point, strict=True)), width)

    @cached_property
    def width(self) -> int:
        """Roughly the largest array that one point needs."""
        return max(self.size, compile.largest_array([*self.model.named_vars.values(), *self.model.values_to_rvs]))

    @cached_property
    def _logp(self) -> Any:
        return self._of_point([self.model.logp(self._terms)])[0]

    @cached_property
    def _batched_logp(self) -> Callable[[Array], dict[str, Array]]:
        return in_chunks(self.point, {"logp": self._logp}, max(self.size, compile.largest_array([self._logp])))

    def __call__(self, points: Array) -> Array:
        """The log density, with constants and Jacobians; -inf where it is undefined."""
        try:
            logp = self._batched_logp(points)["logp"]
        except IndexError:
            possible = self._possible(points)
            logp = np.where((possible == points).all(axis=-1), self._batched_logp(possible)["logp"], -np.inf)
        return np.where(logp < np.inf, logp, -np.inf)  # +inf comes of a normalising constant that underflowed

    @cached_property
    def _discrete_priors(self) -> list[Callable[[Array], dict[str, Array]]]:
        discrete = [rv for rv in self.model.free_RVs if self.model.rvs_to_values[rv] in self.model.discrete_value_vars]
        terms = [self._of_point([self.model.logp([rv])])[0] for rv in discrete]
        return [in_chunks(self.point, {"logp": term}, self.width) for term in terms]

    def _possible(self, points: Array) -> Array:
        """Move to the start each point whose discrete values the prior rules out, since they may serve as indices."""
        for prior in self._discrete_priors:
            points = np.where(np.isfinite(prior(points)["logp"])[..., None], points, self.start)
        return points

    @cached_property
    def native(self) -> Any:
        """One point's ``(log density, gradient)`` in machine code; a discrete model has no gradient."""
        # Machine code does not check bounds, so a wrong index must be caught here.
        try:
            self(self.start)
        except IndexError as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"The model indexes past the end of an array (count from 0): {cause}") from None
        return compile.native(self.point, self._logp, gradient=not self.discrete, start=self.start)

    @cached_property
    def variables(self) -> Callable[[Array], dict[str, Array]]:
        """The free variables on their own scale, and the Deterministics."""
        return self.function({v.name: v for v in [*self.model.free_RVs, *self.model.deterministics]})

    @cached_property
    def factors(self) -> Callable[[Array], dict[str, Array]]:
        """Each variable's and Potential's own log density, element by element, with no Jacobian."""
        factors = [*self.model.basic_RVs, *self.model.potentials]
        terms = self._of_point(self.model.logp(factors, jacobian=False, sum=False))
        return in_chunks(self.point, dict(zip((f.name for f in factors), terms, strict=True)), self.width)

    def unconstrain(self, values: Mapping[str, Array]) -> Array:
        """The points at which the free variables take these values; the inverse of `variables`."""
        free, transforms = self.model.free_RVs, self.model.rvs_to_transforms
        example = self.variables(self.start)
        shapes = [example[rv.name].shape for rv in free]
        lead = np.shape(values[free[0].name])[: np.ndim(values[free[0].name]) - len(shapes[0])]
        natural = np.concatenate([np.reshape(values[rv.name], (*lead, -1)) for rv in free], axis=-1)
        point = pt.tensor(shape=natural.shape[-1:])
        forward = [rv if transforms[rv] is None else transforms[rv].forward(rv, *rv.owner.inputs) for rv in free]
        joined = pt.concatenate([_plain(part).ravel().astype("float64") for part in forward])
        joined = replace_vars_in_graphs([joined], dict(zip(free, _split(point, shapes, free), strict=True)))[0]
        return in_chunks(point, {"point": joined}, self.size)(natural)["point"]

    def starts(self, count: int, rng: np.random.Generator) -> Array:
        """Scattered starting points at which the density is positive."""
        for spread in (1, 0.1, 10, 0):
            points = self.start + spread * rng.uniform(-1, 1, (20 * count, self.size))
            for tried in (points[:count], points):
                if len(valid := tried[np.isfinite(self(tried))]) >= count:
                    return valid[:count]
        raise InputError(
            "The model's density is zero or undefined wherever it was tried. "
            "Look for a missing value (NaN) among the predictors, and check the data against the priors."
        )

    def posterior(self, method: str, points: Array, **fields: Any) -> Posterior:
        """Label the model's variables at points of shape (chain, draw, size). Large Deterministics are deferred."""
        points = self._possible(points)
        shapes = {name: value.shape for name, value in self.variables(self.start).items()}
        most = max(_FEW, _MOST_KEPT * self.size // points.size)
        large = {v.name: v for v in self.model.deterministics if np.prod(shapes[v.name]) > most}
        small = self.function({name: self.model[name] for name in shapes if name not in large}) if large else None
        values: dict[str, Any] = (small or self.variables)(points)
        for name, variable in large.items():
            values[name] = Deferred(partial(_only, self.function({name: variable}), name), points, shapes[name])
        ordered = {name: values[name] for name in shapes}
        return Posterior(method, Variables(ordered) if large else ordered, **labels(self.model), **fields)


def labels(model: pm.Model) -> dict[str, Any]:
    """A Posterior's ``dims`` and ``coords``."""
    return {
        "dims": {name: axes for name, axes in model.named_vars_to_dims.items() if None not in axes},
        "coords": {axis: values for axis, values in model.coords.items() if values is not None},
    }


def _plain(variable: Any) -> Any:
    return pt.as_tensor(variable, allow_xtensor_conversion=True)


def _split(point: Any, shapes: Sequence[tuple[int, ...]], like: Sequence[Any]) -> list[Any]:
    """Cut a flat vector into variables of these shapes and of the types of ``like``."""
    parts, start = [], 0
    for shape, variable in zip(shapes, like, strict=True):
        size = int(np.prod(shape))
        part = point[start : start + size].reshape(shape) if shape else point[start]
        part = part if variable.dtype.startswith("float") else pt.floor(part + 0.5)
        parts.append(variable.type.filter_variable(part.astype(variable.dtype)))
        start += size
    return parts


@dataclass(frozen=True)
class _Chunked:
    function: compile.Batched
    ndims: Mapping[str, int]
    step: int

    def __call__(self, points: Array) -> dict[str, Array]:
        flat = np.asarray(points, float).reshape(-1, np.shape(points)[-1])
        results: dict[str, Array] = {}
        for start in range(0, len(flat), self.step):
            with np.errstate(all="ignore"):
                parts = self.function(flat[start : start + self.step])
            for (name, ndim), part in zip(self.ndims.items(), parts, strict=True):
                if name not in results:
                    results[name] = np.empty((len(flat), *part.shape[part.ndim - ndim :]), part.dtype)
                results[name][start : start + self.step] = part
        return {name: part.reshape(np.shape(points)[:-1] + part.shape[1:]) for name, part in results.items()}


def in_chunks(point: Any, outputs: Mapping[str, Any], width: int) -> Callable[[Array], dict[str, Array]]:
    """Compile for any number of points, in bounded memory. An output that ignores the point is repeated."""
    ndims = {name: output.ndim for name, output in outputs.items()}
    return _Chunked(compile.Batched(point, list(outputs.values())), ndims, max(16, _CELLS // width))


def _only(function: Callable[[Array], dict[str, Array]], name: str, points: Array) -> Array:
    return function(points)[name]
