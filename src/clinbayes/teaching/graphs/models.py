"""The bridge from a PyMC model to a networkx graph."""

from itertools import product
from typing import Any

import networkx as nx
import numpy as np
import pymc as pm
from pymc.model_graph import ModelGraph

from clinbayes.core.arrays import Array
from clinbayes.engines.tensor.density import Density
from clinbayes.engines.tensor.elements import sources

MAX_ELEMENTS = 20_000
_ELEMENTWISE = {"log", "logodds", "interval", "log_exp_m1", "circular"}  # transforms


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
        parts = np.broadcast_to(sources(model[name], parents), nodes[name].shape)
        for node, own in zip(nodes[name].flat, parts.flat, strict=True):
            graph.add_edges_from((parent, node) for parent in sorted(own))
    return graph


def _values(model: pm.Model) -> dict[str, Array]:
    """Every variable at the initial point."""
    density = Density(model)
    return density.function({v.name: v for v in (*model.basic_RVs, *model.deterministics, *model.potentials)})(
        density.start
    )
