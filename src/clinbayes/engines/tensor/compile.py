"""PyTensor graphs to functions.

A graph's data (observations, covariates, priors' parameters) become arguments, and functions are
remembered by the graph's structure. So a model of the same shape never compiles twice in one process.
"""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from inspect import unwrap
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.compile import SharedVariable
from pytensor.compile.mode import Mode
from pytensor.conditional.op import IfElse
from pytensor.graph import clone_replace, node_rewriter, rewrite_graph, vectorize_graph
from pytensor.graph.fg import FrozenFunctionGraph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.traversal import graph_inputs
from pytensor.raise_op import Assert
from pytensor.tensor.basic import Alloc, Join
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.rewriting.basic import constant_folding
from pytensor.tensor.shape import Shape
from pytensor.tensor.special import LogSumExp

from clinbayes.core.arrays import Array
from clinbayes.core.machine import one_thread
from clinbayes.engines.tensor.cache import nothing_on_disk, remembered
from clinbayes.engines.tensor.separation import split, without_compiler

LOCK = threading.RLock()  # a PyTensor function keeps its working arrays between calls
_STABLE = ("canonicalize", "stabilize")  # for example log(1 - sigmoid(x)) becomes -softplus(x)


class Batched:
    """Evaluates ``outputs`` at many values of the vector ``point`` at once, in NumPy, with the data as they are now.

    It compiles in a blink, on first use. What PyTensor cannot batch is evaluated point by point.
    """

    def __init__(self, point: Any, outputs: Sequence[Any]) -> None:
        self._structure = split(point, outputs)
        self._functions: dict[bool, Any] = {}
        self._batches = True

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_functions": {}}

    def __call__(self, points: Array) -> list[Array]:
        data = self._structure.data
        with LOCK, one_thread():
            if self._batches:
                try:
                    return self._function(batch=True)(*data, points)
                except IndexError:
                    raise
                except Exception:  # a true fault of the model is raised again below
                    self._batches = False
            function = self._function(batch=False)
            with without_compiler():
                return [np.array(part) for part in zip(*(function(*data, point) for point in points), strict=True)]

    def _function(self, batch: bool) -> Any:
        if batch not in self._functions:
            build = _compile_batched if self._structure.cacheable else unwrap(_compile_batched)
            with without_compiler():
                self._functions[batch] = build(self._structure.graph, batch)
        return self._functions[batch]


def native(point: Any, scalar: Any, gradient: bool, start: Array) -> Callable[[Array], tuple[Array, ...]]:
    """Evaluate ``scalar``, and its gradient, at one point such as ``start``, in machine code. Compiles in seconds."""
    structure = split(point, [scalar])

    def ready(build: Callable[..., Any]) -> Callable[[Array], tuple[Array, ...]]:
        # With fast math, fresh and cached machine code round differently, and a seed would not repeat its draws.
        with pytensor.config.change_flags(numba__fastmath=False, traceback__limit=0), quietly():
            # The bare function, as nutpie takes it. nutpie's own wrapper cannot be cached and costs seconds.
            function = build(structure.graph, gradient).vm.jit_fn
            function.targetoptions["nogil"] = True  # so that chains can run side by side
            function(*structure.data, start)
        return partial(function, *structure.data)

    if structure.cacheable:
        with suppress(Exception):  # Numba raises whatever a damaged or unwritable cache gives it
            return ready(_compile_native)
    with nothing_on_disk():
        return ready(unwrap(_compile_native))


def first_point(model: pm.Model) -> dict[str, Array]:
    """The model's initial values. Those of some distributions would otherwise call a C compiler."""
    with without_compiler():
        return model.initial_point(random_seed=0)


@contextmanager
def quietly() -> Iterator[None]:
    """Silence PyMC's running commentary, and its notice that a Simulator is called from machine code."""
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Numba will use object mode")
            yield
    finally:
        logger.setLevel(level)


def largest_array(outputs: Sequence[Any]) -> int:
    """How many numbers the largest constant or data array in these graphs holds."""
    arrays = [
        variable.get_value(borrow=True) if isinstance(variable, SharedVariable) else getattr(variable, "data", 0)
        for variable in graph_inputs(outputs)
    ]
    return max(getattr(array, "size", 1) for array in arrays)


def _thaw(graph: FrozenFunctionGraph) -> tuple[list[Any], list[Any]]:
    """A fresh copy of the graph in which an invalid parameter gives -inf at that point, not an exception."""
    fresh = graph.unfreeze()
    in2out(local_check_parameter_to_ninf_switch).rewrite(fresh)
    inputs = [variable.type() for variable in fresh.inputs]
    outputs = clone_replace(fresh.outputs, dict(zip(fresh.inputs, inputs, strict=True)))
    return inputs, rewrite_graph(outputs, include=_STABLE)


@remembered
def _compile_batched(graph: FrozenFunctionGraph, batch: bool) -> Any:
    (*data, point), outputs = _thaw(graph)
    if batch:
        for_batches = in2out(_known_shape, _as_switch, _plain_log_sum, constant_folding)
        outputs = rewrite_graph(outputs, include=(), custom_rewrite=for_batches)
        points = pt.tensor(shape=(None, *point.type.shape))
        point, outputs = points, vectorize_graph(outputs, {point: points})
    without_loops = in2out(as_numpy_ufuncs, _one_join, _one_fill)
    outputs = rewrite_graph(outputs, include=("canonicalize",), custom_rewrite=without_loops)
    return pytensor.function([*data, point], outputs, mode=Mode("py", None), on_unused_input="ignore")


@remembered
def _compile_native(graph: FrozenFunctionGraph, gradient: bool) -> Any:
    inputs, outputs = _thaw(graph)
    outputs += [pt.grad(outputs[0], inputs[-1])] if gradient else []
    return pm.compile(inputs, outputs, mode="NUMBA", on_unused_input="ignore")


@node_rewriter([Shape])
def _known_shape(graph: Any, node: Any) -> list[Any] | None:
    """Left as a computation, a shape would be batched too, and then could not size an array."""
    shape = node.inputs[0].type.shape
    return None if None in shape else [pt.constant(shape, dtype="int64")]


@node_rewriter([IfElse])
def _as_switch(graph: Any, node: Any) -> list[Any] | None:
    """Points of one batch take different branches, so both are computed, if they have one shape."""
    condition, *branches = node.inputs
    pairs = list(zip(branches[: len(node.outputs)], branches[len(node.outputs) :], strict=True))
    if any(None in first.type.shape or first.type != second.type for first, second in pairs):
        return None
    return [pt.switch(condition, first, second) for first, second in pairs]


@node_rewriter([LogSumExp])
def _plain_log_sum(graph: Any, node: Any) -> list[Any]:
    """As one operation, the sum in a mixture's density would loop over the points."""
    (terms,), axis = node.inputs, node.op.axis
    top = terms.max(axis=axis, keepdims=True)
    top = pt.switch(pt.isinf(top), 0, top)
    total = pt.log(pt.exp(terms - top).sum(axis=axis)) + top.sum(axis=axis)
    return [total.astype(node.outputs[0].dtype)]


@node_rewriter([Blockwise])
def _one_join(graph: Any, node: Any) -> list[Any] | None:
    """Concatenating a batch with a constant would loop over the points, so the constant is repeated instead."""
    batched = [part for part in node.inputs if part.ndim and not part.type.broadcastable[0]]
    if not isinstance(node.op.core_op, Join) or node.op.batch_ndim(node) != 1 or not batched:
        return None
    parts = [pt.broadcast_to(part, (batched[0].shape[0], *tuple(part.shape)[1:])) for part in node.inputs]
    return [pt.concatenate(parts, axis=node.op.core_op.axis + 1)]


@node_rewriter([Blockwise])
def _one_fill(graph: Any, node: Any) -> list[Any] | None:
    """Filling an array whose length is computed would loop over the points, though they all give the same length.

    If they do not, the assertion fails, and the graph is evaluated point by point.
    """
    if not isinstance(node.op.core_op, Alloc) or node.op.batch_ndim(node) != 1:
        return None
    value, *lengths = node.inputs
    points = pt.max([part.shape[0] for part in node.inputs])
    shape = [Assert("The points' arrays differ in length.")(each[0], pt.eq(each, each[0]).all()) for each in lengths]
    value = pt.expand_dims(value, tuple(range(1, 2 + len(shape) - value.ndim)))
    return [node.outputs[0].type.filter_variable(pt.alloc(value, points, *shape))]


@node_rewriter([pt.softplus, pt.log1mexp, pt.second, pt.clip])
def as_numpy_ufuncs(graph: Any, node: Any) -> list[Any]:
    """Without a compiler these four run as Python loops, a hundred times slower than their equivalents."""
    x, *rest = node.inputs
    match type(node.op.scalar_op).__name__:
        case "Softplus":
            result = pt.maximum(x, 0) + pt.log1p(pt.exp(-abs(x)))
        case "Log1mexp":
            result = pt.switch(x < -0.7, pt.log1p(-pt.exp(x)), pt.log(-pt.expm1(x)))
        case "Second":
            result = pt.switch(pt.isnan(x), rest[0], rest[0])
        case _:
            result = pt.minimum(pt.maximum(x, rest[0]), rest[1])
    return [result.astype(node.outputs[0].dtype)]
