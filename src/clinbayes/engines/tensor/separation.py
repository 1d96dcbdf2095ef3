"""A graph, split into its structure and its data.

Whatever does not depend on the parameters is computed once, copied, and passed as an argument. So a cache holds
structure alone, a later edit of an array cannot reach it, and new data of the same shape need no compilation.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, graph_replace, rewrite_graph
from pytensor.graph.fg import FrozenFunctionGraph
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.random.type import RandomType

from clinbayes.core.errors import InputError

# Rewrites must see these numbers, as in log(1 - p), so they stay in the structure.
_PLAIN = frozenset([0, 0.5, -0.5, 1, -1, 2, -2, np.inf, -np.inf])
# The operations that take lengths or positions, with the first such input.
_FIRST_LENGTH = dict.fromkeys(["Alloc", "Reshape", "SpecifyShape", "Split", "Subtensor", "Repeat"], 1)
_FIRST_LENGTH |= {"AllocEmpty": 0, "ARange": 0, "Eye": 0, "IncSubtensor": 2}
SHAPE_OPS = ("Shape", "Shape_i")


@dataclass(frozen=True)
class Structure:
    """A graph whose inputs are the ``data`` and then the point. It is ``cacheable`` unless data hide in its steps."""

    graph: FrozenFunctionGraph
    data: list[Any]
    cacheable: bool


@contextmanager
def without_compiler() -> Iterator[None]:
    """Run operations in Python, and record no lines of the user's script, which may hold data, in new variables."""
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE", traceback__limit=0), np.errstate(all="ignore"):
        yield


def perform(node: Any, inputs: Sequence[Any]) -> list[Any]:
    """One operation's results, computed in Python."""
    results: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.prepare_node(node, None, None, "py")  # without this, NumPy gives 0 as the reciprocal of an integer
    node.op.perform(node, list(inputs), results)
    return [result for (result,) in results]


def held_by(root: Any) -> Any:
    """What a constant or a shared variable holds now."""
    return root.get_value(borrow=True) if isinstance(root, SharedVariable) else root.data


def lowered(outputs: Sequence[Any]) -> list[Any]:
    """The same graph with any named dimensions, as in ``pymc.dims``, turned into plain axes."""
    outputs = [pt.as_tensor(output, allow_xtensor_conversion=True) for output in outputs]
    named = any(hasattr(variable.type, "dims") for variable in ancestors(outputs))
    return rewrite_graph(outputs, include=("lower_xtensor",), clone=True) if named else outputs


def is_plain(value: Any) -> bool:
    """Whether a value is one of the few numbers that formulas are made of, or an array of one such number."""
    if not isinstance(value, np.ndarray | np.generic | int | float):
        return False
    flat = np.ravel(value)
    return not flat.size or (flat[0].item() in _PLAIN and bool((flat == flat[0]).all()))


def is_library(op: Any) -> bool:
    """Whether an operation is PyTensor's or PyMC's, and wraps no function of the user's."""
    wraps = any(word in type(op).__name__ for word in ("CustomDist", "Simulator", "FromFunction"))
    inner = [getattr(op, part) for part in ("core_op", "scalar_op") if hasattr(op, part)]
    own = type(op).__module__.partition(".")[0] in ("pytensor", "pymc", "abc")
    return own and not wraps and not hasattr(op, "_random_fn") and all(map(is_library, inner))


@without_compiler()
def split(point: Any, outputs: Sequence[Any]) -> Structure:
    """Separate the graph of ``outputs`` from everything in it that does not depend on ``point``."""
    outputs = lowered(outputs)
    known, editable, varying = _fixed_values(outputs)
    lengths = _lengths(varying)
    replacements, arguments = {}, {}
    for variable in dict.fromkeys([*(each for node in varying for each in node.inputs), *outputs]):
        if variable not in known:
            continue
        value = _own_copy(variable, known[variable])
        if variable not in editable and (variable in lengths or is_plain(value) or not hasattr(variable, "ndim")):
            replacements[variable] = variable.type.make_constant(value)
        else:
            replacements[variable] = variable.type()
            arguments[replacements[variable]] = value
    outputs = graph_replace(outputs, replacements, strict=False)
    graph = FrozenFunctionGraph.from_io([*arguments, point], outputs)
    return Structure(graph, list(arguments.values()), not any(_may_hold_data(node.op) for node in varying))


def _own_copy(variable: Any, value: Any) -> Any:
    return np.array(value, variable.dtype, order="C") if isinstance(variable.type, pt.TensorType) else deepcopy(value)


def _fixed_values(outputs: Sequence[Any]) -> tuple[dict[Any, Any], set[Any], list[Any]]:
    """The values that are known without the point, those among them that come of ``pm.Data``, and the other nodes."""
    roots = [variable for variable in ancestors(outputs) if isinstance(variable, Constant | SharedVariable)]
    if any(isinstance(root.type, RandomType) for root in roots):
        raise InputError("The model uses a random variable that is not part of it, such as a bare `.dist()`.")
    known = {root: held_by(root) for root in roots}
    editable = {root for root in roots if isinstance(root, SharedVariable)}
    varying = []
    for node in toposort(outputs):
        try:
            results = perform(node, [known[each] for each in node.inputs])
        except Exception:  # an input is unknown, or the step fails and must do so where it is used
            varying.append(node)
            continue
        known.update(zip(node.outputs, results, strict=True))
        if editable.intersection(node.inputs):
            editable.update(node.outputs)
    return known, editable, varying


def _lengths(nodes: Sequence[Any]) -> set[Any]:
    """The variables that give an array's shape or a slice's ends, which PyTensor must know as it compiles."""
    lengths: set[Any] = set()
    for node in reversed(nodes):
        name = type(node.op).__name__
        if name in _FIRST_LENGTH:
            lengths.update(node.inputs[_FIRST_LENGTH[name] :])
        if name not in SHAPE_OPS and lengths.intersection(node.outputs):
            lengths.update(each for each in node.inputs if getattr(each, "ndim", 0) == 0)
    return lengths


def _may_hold_data(op: Any) -> bool:
    """A user's own operation can hold anything, and an inner graph, such as a scan's, can hold arrays."""
    if not is_library(op):
        return True
    op = getattr(op, "core_op", op)
    if not isinstance(op, HasInnerGraph):
        return False
    return any(
        _may_hold_data(variable.owner.op)
        if variable.owner
        else isinstance(variable, Constant) and np.size(variable.data) > 1 and not is_plain(variable.data)
        for variable in ancestors(op.inner_outputs)
    )
