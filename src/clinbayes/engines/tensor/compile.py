"""PyTensor graphs to functions.

A graph's data (``pm.Data``, dimension lengths, priors' parameters) become arguments, and functions are
remembered by the graph's structure. So a model of the same shape never compiles twice in one process.
"""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.compile import SharedVariable
from pytensor.compile.mode import Mode
from pytensor.graph import clone_replace, node_rewriter, rewrite_graph, vectorize_graph
from pytensor.graph.fg import FrozenFunctionGraph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor.rewriting.basic import constant_folding
from pytensor.tensor.shape import Shape

from clinbayes.core.arrays import Array
from clinbayes.engines.tensor.cache import remembered

_ONE_THREAD = threading.RLock()  # a PyTensor function keeps its working arrays between calls
_STABLE = ("canonicalize", "stabilize")  # for example log(1 - sigmoid(x)) becomes -softplus(x)


def batched(point: Any, outputs: Sequence[Any]) -> Callable[[Array], list[Array]]:
    """Evaluate ``outputs`` at many values of the vector ``point`` at once, in NumPy. Compiles in a blink."""
    graph, data = _structure(point, outputs)
    function = _compile_batched(graph)

    def evaluate(points: Array) -> list[Array]:
        with _ONE_THREAD:
            return function(*data, points)

    return evaluate


def native(point: Any, scalar: Any, gradient: bool) -> Callable[[Array], tuple[Array, ...]]:
    """Evaluate ``scalar``, and its gradient, at one point in machine code. Compiles in seconds."""
    graph, data = _structure(point, [scalar])
    # With fast math, fresh and cached machine code round differently, and a seed would not repeat its draws.
    with pytensor.config.change_flags(numba__fastmath=False):
        # The bare function, as nutpie takes it. nutpie's own wrapper cannot be cached and costs seconds.
        function = _compile_native(graph, gradient).vm.jit_fn
    function.targetoptions["nogil"] = True  # so that chains can run side by side
    return partial(function, *data)


def first_point(model: pm.Model) -> dict[str, Array]:
    """The model's initial values. Those of some distributions would otherwise call a C compiler."""
    with pytensor.config.change_flags(cxx=""):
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


def _structure(point: Any, outputs: Sequence[Any]) -> tuple[FrozenFunctionGraph, list[Array]]:
    shared = [variable for variable in graph_inputs(outputs) if isinstance(variable, SharedVariable)]
    if not all(isinstance(variable.type, pt.TensorType) for variable in shared):
        raise ValueError("The model uses a random variable that is not part of it, such as a bare `.dist()`.")
    return FrozenFunctionGraph.from_io([*shared, point], outputs), [variable.get_value() for variable in shared]


def _thaw(graph: FrozenFunctionGraph) -> tuple[list[Any], list[Any]]:
    """A fresh copy of the graph in which an invalid parameter gives -inf at that point, not an exception."""
    fresh = graph.unfreeze()
    in2out(local_check_parameter_to_ninf_switch).rewrite(fresh)
    inputs = [variable.type() for variable in fresh.inputs]
    outputs = clone_replace(fresh.outputs, dict(zip(fresh.inputs, inputs, strict=True)))
    return inputs, rewrite_graph(outputs, include=_STABLE)


@remembered
def _compile_batched(graph: FrozenFunctionGraph) -> Any:
    (*data, point), outputs = _thaw(graph)
    outputs = rewrite_graph(outputs, include=(), custom_rewrite=in2out(_known_shape, constant_folding))
    points = pt.tensor(shape=(None, *point.type.shape))
    outputs = vectorize_graph(outputs, {point: points})
    outputs = rewrite_graph(outputs, include=("canonicalize",), custom_rewrite=in2out(_as_numpy_ufuncs))
    return pytensor.function([*data, points], outputs, mode=Mode("py", None), on_unused_input="ignore")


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


@node_rewriter([pt.softplus, pt.log1mexp, pt.second, pt.clip])
def _as_numpy_ufuncs(graph: Any, node: Any) -> list[Any]:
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
