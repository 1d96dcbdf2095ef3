"""Forward simulation of a PyMC graph, for many draws at once, in NumPy and with no compiler.

The graph is followed step by step. A value that differs between draws has the draw as its first axis, and one that
does not is computed once. A step that cannot take such an axis is repeated for each draw.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.distributions.truncated import TruncatedRV
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode
from pytensor.compile.ops import TypeCastingOp
from pytensor.conditional.op import IfElse
from pytensor.graph import Apply, graph_replace, rewrite_graph, vectorize_graph
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.random.basic import BinomialRV, CategoricalRV, MultinomialRV
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType

from clinbayes.core.arrays import Array
from clinbayes.core.machine import one_thread
from clinbayes.engines.tensor.compile import LOCK, as_numpy_ufuncs
from clinbayes.engines.tensor.separation import SHAPE_OPS, held_by, is_library, lowered, perform, without_compiler

_CELLS = 2**18  # numbers per intermediate array
_FIRST_BATCH = 16  # draws that show how large the intermediate arrays are


class _Value(NamedTuple):
    array: Any
    varies: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape in one draw."""
        return np.shape(self.array)[self.varies :]

    def at(self, draw: int) -> Any:
        return self.array[draw, ...] if self.varies else self.array

    def aligned(self, ndim: int) -> Array:
        """With a first axis for the draw, and ``ndim`` more to broadcast against."""
        lead = len(self.array) if self.varies else 1
        return np.reshape(self.array, (lead, *[1] * (ndim - len(self.shape)), *self.shape))


class Simulator:
    """Draws ``outputs``, given values of the variables ``given``. Every other random variable is drawn afresh."""

    def __init__(self, outputs: Sequence[Any], given: Sequence[Any] = ()) -> None:
        with without_compiler():
            self._inputs = {variable.name: variable.type() for variable in given}
            replacements = dict(zip(given, self._inputs.values(), strict=True))
            self._outputs = lowered(graph_replace(list(outputs), replacements, strict=False) if outputs else [])
        self._steps: dict[Any, Any] = {}

    def __call__(self, given: Mapping[str, Array], draws: int, rng: np.random.Generator) -> list[Array]:
        """Each output, with the draw as its first axis, as it is in ``given``."""
        results: list[Array] = []
        start, size = 0, _FIRST_BATCH
        with LOCK, one_thread(), without_compiler():
            while start < draws and self._outputs:
                part = slice(start, min(draws, start + size))
                batch = _Batch(part.stop - start, rng, self._steps)
                inputs = {v: _Value(np.asarray(given[name][part], v.dtype), True) for name, v in self._inputs.items()}
                values = batch.evaluate(self._outputs, inputs)
                results = results or [np.empty((draws, *v.shape), np.asarray(v.array).dtype) for v in values]
                for result, value in zip(results, values, strict=True):
                    result[part] = value.array
                start, size = part.stop, max(_FIRST_BATCH, _CELLS // batch.width)
        return results


class _Batch:
    """One pass through a graph for ``size`` draws. ``steps`` keeps what later passes can use again."""

    def __init__(self, size: int, rng: np.random.Generator, steps: dict[Any, Any]) -> None:
        self.size, self.rng, self.steps = size, rng, steps
        self.width = 1  # the most numbers that one draw has needed in one array

    def evaluate(self, outputs: Sequence[Any], inputs: Mapping[Any, _Value]) -> list[_Value]:
        known = dict(inputs)

        def value(variable: Any) -> _Value:
            return known[variable] if variable in known else _Value(held_by(variable))

        for node in toposort(outputs, blockers=inputs):
            results = self._step(node, [value(each) for each in node.inputs])
            known.update(zip(node.outputs, results, strict=True))
            self.width = max([self.width, *(int(np.prod(each.shape)) for each in results if each.varies)])
        return [value(output) for output in outputs]

    def _step(self, node: Any, inputs: list[_Value]) -> list[_Value]:
        op = node.op
        if isinstance(op, TypeCastingOp):
            return inputs[:1]
        if type(op).__name__ in SHAPE_OPS:
            return [_Value(np.array(inputs[0].shape[op.i] if hasattr(op, "i") else inputs[0].shape, "int64"))]
        if isinstance(op, RandomVariable):
            return [inputs[0], _Value(self._random(op, inputs[1].array, inputs[2:]), True)]
        if isinstance(op, TruncatedRV) and _needs_rejection(op):
            return self._truncated(node, inputs)
        if isinstance(op, OpFromGraph):
            return self.evaluate(op.inner_outputs, dict(zip(op.inner_inputs, inputs, strict=True)))
        return self._computed(node, inputs)

    def _computed(self, node: Any, inputs: list[_Value]) -> list[_Value]:
        if isinstance(node.op, HasInnerGraph | IfElse):
            return self._looped(node, inputs)
        if not any(each.varies for each in inputs):
            return [_Value(result) for result in perform(node, [each.array for each in inputs])]
        with suppress(Exception):  # a true fault of the model is raised again by the loop
            return self._vectorised(node, inputs)
        return self._looped(node, inputs)

    def _vectorised(self, node: Any, inputs: list[_Value]) -> list[_Value]:
        """Run PyTensor's own batched form of one step."""
        key = node, tuple(each.varies for each in inputs)
        if key not in self.steps:
            self.steps[key] = _batched_form(node, inputs)
        stand_ins, outputs = self.steps[key]
        arrays = {stand_in: _Value(each.array) for stand_in, each in zip(stand_ins, inputs, strict=True)}
        return [_Value(result.array, True) for result in self.evaluate(outputs, arrays)]

    def _looped(self, node: Any, inputs: list[_Value]) -> list[_Value]:
        if node not in self.steps:
            stand_ins = [each.type() for each in node.inputs]
            outputs = _applied_to(node, stand_ins)
            self.steps[node] = pytensor.function(stand_ins, outputs, mode=Mode("py", None), on_unused_input="ignore")
        random = [isinstance(each.type, RandomType) for each in node.inputs]

        def run(draw: int) -> list[Any]:
            pairs = zip(inputs, random, strict=True)
            return self.steps[node](*(self.rng.spawn(1)[0] if is_rng else each.at(draw) for each, is_rng in pairs))

        if not any(random) and not any(each.varies for each in inputs):
            return [_Value(result) for result in run(0)]
        columns = zip(*map(run, range(self.size)), strict=True)
        return [
            _Value(None) if isinstance(output.type, RandomType) else _Value(np.array(column), True)
            for output, column in zip(node.outputs, columns, strict=True)
        ]

    def _random(self, op: Any, size: Any, parameters: list[_Value]) -> Array:
        size = None if size is None else tuple(int(length) for length in size)
        if not is_library(op):  # a user's function may not broadcast
            draws = [op.rng_fn(self.rng, *(each.at(i) for each in parameters), size) for i in range(self.size)]
            return np.asarray(draws, op.dtype)
        cores = list(zip(parameters, op.ndims_params, strict=True))
        if size is None:
            size = np.broadcast_shapes(*(each.shape[: len(each.shape) - core] for each, core in cores))
        arrays = [each.aligned(len(size) + core) for each, core in cores]
        return np.asarray(_draw(op, self.rng, arrays, (self.size, *size)), op.dtype)

    def _truncated(self, node: Any, inputs: list[_Value]) -> list[_Value]:
        """Rejection sampling, which draws again only the elements that fell outside the limits."""
        op = node.op
        _, size, *parameters, lower, upper = inputs[: 4 + len(op.base_rv_op.ndims_params)]
        shape = np.broadcast_shapes(*(each.shape for each in (*parameters, lower, upper)))
        shape = (self.size, *(shape if size.array is None else size.array))
        *arrays, low, high = (
            np.broadcast_to(each.aligned(len(shape) - 1), shape).ravel() for each in (*parameters, lower, upper)
        )
        draws, pending = np.empty(low.size, op.base_rv_op.dtype), np.arange(low.size)
        for _ in range(op.max_n_steps):
            tries = max(1, _CELLS // 8 // pending.size)
            tried = _draw(op.base_rv_op, self.rng, [each[pending] for each in arrays], (tries, pending.size))
            inside = (tried >= low[pending]) & (tried <= high[pending])
            draws[pending] = tried[inside.argmax(axis=0), np.arange(pending.size)]
            if not (pending := pending[~inside.any(axis=0)]).size:
                drawn = _Value(draws.reshape(shape), True)
                return [_Value(None) if isinstance(each.type, RandomType) else drawn for each in node.outputs]
        raise ValueError("A truncated distribution has too little mass between its limits to be simulated.")


def _needs_rejection(op: Any) -> bool:
    """PyMC inverts the cumulative distribution where it can, and otherwise rejects draws in a slow scan."""
    base = op.base_rv_op
    simple = isinstance(base, RandomVariable) and is_library(base) and not any(base.ndims_params)
    return simple and any(type(node.op).__name__ == "Scan" for node in toposort(op.inner_outputs))


def _applied_to(node: Any, inputs: Sequence[Any]) -> list[Any]:
    return Apply(node.op, inputs, [output.type() for output in node.outputs]).outputs


def _batched_form(node: Any, inputs: Sequence[_Value]) -> tuple[list[Any], list[Any]]:
    """Stand-ins for a step's inputs, and its outputs in terms of them with a first axis for the draw."""
    stand_ins = [
        pt.tensor(dtype=variable.dtype, shape=(None, *value.shape)) if value.varies else variable.type()
        for variable, value in zip(node.inputs, inputs, strict=True)
    ]
    single = [variable.type() for variable in node.inputs]
    outputs = vectorize_graph(_applied_to(node, single), dict(zip(single, stand_ins, strict=True)))
    if isinstance(node.op, Elemwise) and not getattr(node.op.scalar_op, "nfunc_spec", None):
        outputs = rewrite_graph(outputs, include=(), custom_rewrite=in2out(as_numpy_ufuncs))
    return stand_ins, outputs


def _draw(op: Any, rng: np.random.Generator, parameters: Sequence[Array], size: tuple[int, ...]) -> Array:
    """Draws of this ``size``. PyTensor's own categorical and multinomial functions loop in Python."""
    if isinstance(op, CategoricalRV):
        totals = np.cumsum(parameters[0], axis=-1)
        return (rng.random((*size, 1)) * totals[..., -1:] >= totals[..., :-1]).sum(axis=-1)
    if isinstance(op, MultinomialRV | BinomialRV):  # pm.Data may hold a total as a float
        draw = rng.multinomial if isinstance(op, MultinomialRV) else rng.binomial
        return draw(np.asarray(parameters[0]).astype(np.int64), parameters[1], size)
    return op.rng_fn(rng, *parameters, size)
