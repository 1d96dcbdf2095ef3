"""The points of a joint posterior: variables that are computed on demand, and points that carry weights."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.settings import SEED

RESAMPLED = (4, 4000)  # the chains and draws that stand for weighted points
_BLOCK_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Deferred:
    """A variable of ``shape`` that is too large to keep at every point: ``function`` of the last axis of ``inputs``."""

    function: Callable[[Array], Array]
    inputs: Array
    shape: tuple[int, ...]

    def columns(self, chosen: slice) -> Array:
        """Some of the flattened elements at every point, in bounded memory."""
        flat = self.inputs.reshape(-1, self.inputs.shape[-1])
        step = max(1, _BLOCK_CELLS // int(np.prod(self.shape)))
        parts = (self.function(flat[start : start + step]) for start in range(0, len(flat), step))
        kept = np.concatenate([part.reshape(len(part), -1)[:, chosen].copy() for part in parts])
        return kept.reshape(*self.inputs.shape[:-1], -1)


class Variables(Mapping[str, Array]):
    """Arrays by name that share their leading axes. A `Deferred` one is computed when it is first asked for."""

    def __init__(self, entries: Mapping[str, Any]) -> None:
        self._entries = dict(entries.entries if isinstance(entries, Variables) else entries)
        self._block: tuple[tuple[str, int], Array] | None = None

    @property
    def entries(self) -> dict[str, Any]:
        """Each variable as an array, or still deferred."""
        return self._entries

    def __getitem__(self, name: str) -> Array:
        entry = self.entries[name]
        if isinstance(entry, Deferred):
            entry = self.entries[name] = entry.function(entry.inputs)
        return entry

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __or__(self, other: Mapping[str, Array]) -> "Variables":
        return Variables(self.entries | Variables(other).entries)

    def __ror__(self, other: Mapping[str, Array]) -> "Variables":
        return Variables(other) | self

    def __repr__(self) -> str:
        return f"<Values of {', '.join(self)}>"

    @property
    def leading(self) -> tuple[int, ...]:
        """The lengths of the first two axes: chains and draws, or replicates and points."""
        first = next(iter(self.entries.values()))
        return np.shape(first.inputs if isinstance(first, Deferred) else first)[:2]

    def shape(self, name: str) -> tuple[int, ...]:
        """A variable's own shape, after the first two axes."""
        entry = self.entries[name]
        return entry.shape if isinstance(entry, Deferred) else np.shape(entry)[2:]

    def element(self, name: str, index: tuple[int, ...]) -> Array:
        """One element at every point. Those of a deferred variable are computed a block of neighbours at a time."""
        entry = self.entries[name]
        if not isinstance(entry, Deferred):
            return entry[:, :, *index]
        width = max(1, _BLOCK_CELLS // int(np.prod(self.leading)))
        block, place = divmod(int(np.ravel_multi_index(index, entry.shape)), width)
        if self._block is None or self._block[0] != (name, block):
            self._block = (name, block), entry.columns(slice(block * width, (block + 1) * width))
        return self._block[1][..., place].copy()

    def take(self, index: Any) -> "Variables":
        """Every variable at an index into the leading axes."""
        return Variables(
            {
                name: replace(entry, inputs=entry.inputs[index]) if isinstance(entry, Deferred) else entry[index]
                for name, entry in self.entries.items()
            }
        )


class OnDemand(Variables):
    """Draws of the variables ``names``, which are all made when one is first asked for."""

    def __init__(self, names: Collection[str], make: Callable[[], dict[str, Any]]) -> None:
        self._names, self._make, self._block = names, make, None

    @cached_property
    def entries(self) -> dict[str, Any]:
        return self._make()

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names


@dataclass(frozen=True, eq=False)
class Weighted:
    """Points shaped (replicate, point, ...), which mean nothing without their ``weights``."""

    points: Variables
    weights: Array
    order_by: Array | None = None

    @property
    def effective_size(self) -> float:
        """Kish's effective sample size."""
        return float(self.weights.sum() ** 2 / (self.weights**2).sum())

    def with_points(self, points: Variables, without: Collection[str]) -> "Weighted":
        """Other variables at the same points, which are then resampled in the same way."""
        kept = Variables({name: entry for name, entry in points.entries.items() if name not in without})
        return Weighted(kept, self.weights, self._first)

    @property
    def _first(self) -> Array:
        if self.order_by is not None:
            return self.order_by
        name = next(iter(self.points))
        return self.points.element(name, (0,) * len(self.points.shape(name)))

    @cached_property
    def chosen(self) -> tuple[Array, ...]:
        """The points that serve as equally weighted draws. They are evenly spread over the first quantity."""
        order = np.argsort(self._first, axis=None, kind="stable")
        picks = stratified(self.weights.ravel()[order], int(np.prod(RESAMPLED)), np.random.default_rng(SEED))
        return np.unravel_index(order[picks].reshape(RESAMPLED), self.weights.shape)


class Resampled(Variables):
    """Equally weighted draws from weighted points, made when first needed, with ``extra`` variables at those draws."""

    def __init__(self, source: Weighted, extra: Mapping[str, Array]) -> None:
        self.source, self.extra, self._block = source, dict(extra), None

    @cached_property
    def entries(self) -> dict[str, Any]:
        return self.source.points.take(self.source.chosen).entries | self.extra

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self.source.points, *self.extra]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return name in self.source.points or name in self.extra

    def shape(self, name: str) -> tuple[int, ...]:
        return np.shape(self.extra[name])[2:] if name in self.extra else self.source.points.shape(name)


def stratified(weights: Array, size: int, rng: np.random.Generator) -> Array:
    """Positions in a random order, each as often as its weight asks, so that none repeats while an equal is unused."""
    total = np.cumsum(weights)
    return np.searchsorted(total, (rng.permutation(size) + rng.random()) / size * total[-1], "right")
