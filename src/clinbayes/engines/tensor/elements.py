"""Which elements of its parents each element of a variable is built from."""

from functools import reduce
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pytensor.graph.traversal import ancestors
from pytensor.tensor.elemwise import CAReduce, Elemwise
from pytensor.tensor.random.op import RandomVariable

from clinbayes.core.arrays import Array
from clinbayes.engines.tensor.separation import SHAPE_OPS, perform

_REARRANGING = {
    "DimShuffle",
    "Subtensor",
    "AdvancedSubtensor",
    "AdvancedSubtensor1",
    "Reshape",
    "SpecifyShape",
    "ViewOp",
}


def sources(variable: Any, parents: dict[Any, tuple[Array, Array]]) -> Array:
    """For each element of a variable, the set of its parents' elements that it is built from.

    ``parents`` gives each parent's value and its elements' names. The sets follow the arithmetic through elementwise
    steps, sums and fixed indexing. Any other step is taken to mix everything, which may add an edge but loses none.
    """
    sets = {parent: _each(lambda name: frozenset([name]), 1, names) for parent, (_, names) in parents.items()}
    between = [v for v in ancestors([variable], blockers=parents) if v is not variable and v not in parents]
    random = any(v.owner and isinstance(v.owner.op, RandomVariable | pm.SymbolicRandomVariable) for v in between)
    if random or not parents:
        return _everything(list(sets.values()))
    computed = [v for v in between if hasattr(v.type, "dtype")]
    function = pytensor.function(list(parents), computed, mode=pytensor.Mode("py", None), on_unused_input="ignore")
    with np.errstate(all="ignore"):
        value = dict(zip(computed, function(*(v.astype(p.dtype) for p, (v, _) in parents.items())), strict=True))
    value |= {parent: known for parent, (known, _) in parents.items()}

    def follow(v: Any) -> Array | None:
        if v in sets or v.owner is None or type(v.owner.op).__name__ in SHAPE_OPS:
            return sets.get(v)
        inputs = [follow(each) for each in v.owner.inputs]
        if all(each is None for each in inputs):
            return None
        result = _through(v.owner, inputs, value)
        sets[v] = np.broadcast_to(np.asarray(result, object), np.shape(value[v]) if v in value else np.shape(result))
        return sets[v]

    found = follow(variable)
    return _everything([]) if found is None else found


def _through(node: Any, inputs: list[Array | None], value: dict[Any, Array]) -> Array:
    """The sets after one step, given those of its inputs."""
    op, used = node.op, [each for each in inputs if each is not None]
    if isinstance(op, Elemwise) or (isinstance(op, RandomVariable) and not any([op.ndim_supp, *op.ndims_params])):
        return reduce(lambda a, b: _each(frozenset.union, 2, a, b), used)
    if isinstance(op, CAReduce):
        return np.bitwise_or.reduce(used[0], axis=op.axis and tuple(op.axis), initial=frozenset())
    if type(op).__name__ in _REARRANGING and len(used) == 1 and inputs[0] is not None:
        positions = np.arange(used[0].size).reshape(used[0].shape)
        indices = [value.get(each, getattr(each, "data", None)) for each in node.inputs[1:]]
        return used[0].ravel()[perform(node, [positions, *indices])[0]]
    return _everything(used)


def _each(function: Any, arity: int, *arrays: Array) -> Array:
    return np.asarray(np.frompyfunc(function, arity, 1)(*arrays), object)


def _everything(arrays: list[Array]) -> Array:
    return np.asarray(frozenset().union(*(each for array in arrays for each in array.flat)), object)
