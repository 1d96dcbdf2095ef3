"""Copies of a PyMC model with other priors, or without its censoring."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.transforms import Interval, _default_transform, log, logodds
from pymc.model.fgraph import fgraph_from_model, model_free_rv, model_from_fgraph, model_observed_rv
from pymc.pytensorf import toposort_replace
from pymc.util import get_transformed_name

from clinbayes.engines.tensor.structure import value_of
from clinbayes.priors import Prior


def with_priors(model: pm.Model, priors: Mapping[str, Prior]) -> pm.Model:
    """The model with these priors in place of those of the free variables that they are named for."""

    def replaced(name: str, node: Any) -> Any:
        old, transform = model[name], node.op.transform
        new = priors[name].to_pymc(shape=tuple(value_of(old.shape)))
        if type(transform) is type(_default_transform(old.owner.op, old)) or hasattr(old.tag, "prior"):
            transform = _transform(priors[name])  # a transform that the user chose, such as an order, is kept
        value = new.type(name=get_transformed_name(name, transform) if transform else name)
        return model_free_rv(new, value, transform, name, *node.op.dims)

    return _edited(model, list(priors), replaced) if priors else model


def uncensored(model: pm.Model, names: list[str]) -> pm.Model:
    """The model in which these ``pm.Censored`` observed variables are seen whole."""

    def replaced(name: str, node: Any) -> Any:
        censored, data = node.inputs
        whole = censored.owner.inputs[0]
        return model_observed_rv(whole, data.astype(whole.dtype), name, *node.op.dims)

    return _edited(model, names, replaced) if names else model


def _edited(model: pm.Model, names: list[str], replaced: Callable[[str, Any], Any]) -> pm.Model:
    # PyMC refuses to copy a model that has initial values, so they are set aside and handed on.
    initial = dict(model.rvs_to_initial_values)
    model.rvs_to_initial_values.update(dict.fromkeys(initial))
    try:
        graph, nodes = fgraph_from_model(model)
    finally:
        model.rvs_to_initial_values.update(initial)
    old = [nodes[model[name]] for name in names]
    toposort_replace(graph, tuple((each, replaced(name, each.owner)) for name, each in zip(names, old, strict=True)))
    copy = model_from_fgraph(graph, mutate_fgraph=True)
    for rv, value in initial.items():
        copy.set_initval(copy[rv.name], value)
    return copy


def _transform(prior: Prior) -> Any:
    usual = {(-np.inf, np.inf): None, (0, np.inf): log, (0, 1): logodds}
    if prior.support in usual:
        return usual[prior.support]
    return Interval(*(bound if np.isfinite(bound) else None for bound in prior.support))
