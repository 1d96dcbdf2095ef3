"""The bridge from a PyMC model to a networkx graph."""

from functools import reduce
from itertools import product
from typing import Any

import networkx as nx
import numpy as np
import pymc as pm
import pytensor
from pymc.model_graph import ModelGraph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.elemwise import CAReduce, Elemwise
from pytensor.tensor.random.op import RandomVariable

from clinbayes.core.arrays import Array
from clinbayes.engines.tensor.density import Density

MAX_ELEMENTS = 20_000
_ELEMENTWISE = {"log", "logodds", "interval", "log_exp_m1", "circular"}  # transforms
_REARRANGING = {
    "DimShuffle",
    "Subtensor",
    "AdvancedSubtensor",
    "AdvancedSubtensor1",
    "Reshape",
    "SpecifyShape",
    "ViewOp",
}


def by_variable(model: pm.Model) -> Any:
    """One node for each variable, with its ``kind`` and the label of its ``plate``. Fixed data are left out."""
    kinds = {
        "free": model.free_RVs,
        "observed": model.observed_RVs,
        "deterministic": model.deterministics,
        "potential": model.potentials,
    }
    graph, values = nx.DiGraph(), _values(model)
    for kind, variables in kinds.items():
        for variable in variables:
            axes = [*model.named_vars_to_dims.get(variable.name, ()), *[None] * variable.ndim]
            sizes = zip(axes, values[variable.name].shape, strict=False)
            plate = " × ".join(f"{axis} ({size})" if axis else f"{size}" for axis, size in sizes)
            graph.add_node(variable.name, kind=kind, plate=plate)
    parents = ModelGraph(model).make_compute_graph()
    graph.add_edges_from((parent, node) for node in list(graph) for parent in sorted(parents[node]) if parent in graph)
    return graph


def by_element(model: pm.Model) -> Any:
    """One node for each number. A multivariate or ordered variable stays whole, as its elements are dependent."""
    whole, values = by_variable(model), _values(model)
    if sum(value.size for value in values.values()) > MAX_ELEMENTS:
        raise ValueError(f"The model has more than {MAX_ELEMENTS:,} elements to unroll.")
    nodes = {}
    for name, kind in whole.nodes(data="kind"):
        shape, axes = values[name].shape, [*model.named_vars_to_dims.get(name, ()), *[None] * values[name].ndim]
        labels = [model.coords.get(axis) or range(size) for axis, size in zip(axes, shape, strict=False)]
        joint = kind in ("free", "observed") and model[name].owner.op.ndim_supp != 0
        transform = model.rvs_to_transforms.get(model[name])
        joint |= transform is not None and transform.name not in _ELEMENTWISE
        names = [f"{name}[{', '.join(map(str, at))}]" if at and not joint else name for at in product(*labels)]
        nodes[name] = np.reshape(np.array(names, object), shape)
    graph = nx.DiGraph()
    for name, kind in whole.nodes(data="kind"):
        graph.add_nodes_from(nodes[name].flat, kind=kind, plate="")
        parents = {model[parent]: (values[parent], nodes[parent]) for parent in whole.pred[name]}
        sources = np.broadcast_to(_sources(model[name], parents), nodes[name].shape)
        for node, own in zip(nodes[name].flat, sources.flat, strict=True):
            graph.add_edges_from((parent, node) for parent in sorted(own))
    return graph


def _values(model: pm.Model) -> dict[str, Array]:
    """Every variable at the initial point."""
    density = Density(model)
    return density.function({v.name: v for v in (*model.basic_RVs, *model.deterministics, *model.potentials)})(
        density.start
    )


def _sources(variable: Any, parents: dict[Any, tuple[Array, Array]]) -> Array:
    """For each element of a variable, the set of its parents' elements that it is built from.

    The sets follow the arithmetic through elementwise steps, sums and fixed indexing. Any other step is taken
    to mix everything, which may add an edge but never loses one.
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
        if v in sets or v.owner is None or type(v.owner.op).__name__ in ("Shape", "Shape_i"):
            return sets.get(v)
        op, inputs = v.owner.op, [follow(each) for each in v.owner.inputs]
        if not (used := [each for each in inputs if each is not None]):
            return None
        if isinstance(op, Elemwise) or (isinstance(op, RandomVariable) and not any([op.ndim_supp, *op.ndims_params])):
            result = reduce(lambda a, b: _each(frozenset.union, 2, a, b), used)
        elif isinstance(op, CAReduce):
            result = np.bitwise_or.reduce(used[0], axis=op.axis and tuple(op.axis), initial=frozenset())
        elif type(op).__name__ in _REARRANGING and len(used) == 1 and inputs[0] is not None:
            moved: list[list[Any]] = [[None]]
            positions = np.arange(used[0].size).reshape(used[0].shape)
            op.perform(
                v.owner,
                [positions, *(value.get(each, getattr(each, "data", None)) for each in v.owner.inputs[1:])],
                moved,
            )
            result = used[0].ravel()[moved[0][0]]
        else:
            result = _everything(used)
        sets[v] = np.broadcast_to(np.asarray(result, object), np.shape(value[v]) if v in value else np.shape(result))
        return sets[v]

    found = follow(variable)
    return _everything([]) if found is None else found


def _each(function: Any, arity: int, *arrays: Array) -> Array:
    return np.asarray(np.frompyfunc(function, arity, 1)(*arrays), object)


def _everything(arrays: list[Array]) -> Array:
    return np.asarray(frozenset().union(*(each for array in arrays for each in array.flat)), object)
