"""Markov chains on finitely many states, which are numbered from 0."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.errors import InputError


@dataclass(frozen=True, eq=False)
class MarkovChain:
    """``transitions[i][j]`` is the probability of moving from state i to state j."""

    transitions: Numeric

    def __post_init__(self) -> None:
        matrix = self._matrix
        if matrix.shape != (len(matrix),) * 2 or not (
            np.all(matrix >= 0) and np.allclose(matrix.sum(axis=1), 1, 0, 1e-9)
        ):
            raise InputError("A transition matrix is square, with rows of probabilities that each sum to 1.")

    @cached_property
    def _matrix(self) -> Array:
        return np.array(self.transitions, float, ndmin=1)

    @cached_property
    def _graph(self) -> Any:
        return nx.from_numpy_array(self._matrix, create_using=nx.DiGraph)

    @property
    def irreducible(self) -> bool:
        """Whether every state can be reached from every other."""
        return bool(nx.is_strongly_connected(self._graph))

    @property
    def recurrent_classes(self) -> list[list[int]]:
        """The sets of states that are never left once entered. All other states are transient."""
        return sorted(map(sorted, nx.attracting_components(self._graph)))

    def period(self, state: int = 0) -> int:
        """The greatest common divisor of the possible return times; 1 is aperiodic, 0 is no return."""
        members = next(part for part in nx.strongly_connected_components(self._graph) if state in part)
        within = self._graph.subgraph(members)
        steps = nx.shortest_path_length(within, state)
        return math.gcd(*(steps[a] + 1 - steps[b] for a, b in within.edges))

    def after(self, steps: int, start: int | Numeric) -> Array:
        """The distribution after some steps, from a state or from a first distribution."""
        if steps < 0:
            raise InputError("The number of steps cannot be negative.")
        power = np.linalg.matrix_power(self._matrix, steps)
        return power[start] if np.ndim(start) == 0 else np.asarray(start) @ power

    def stationary(self) -> Array:
        """The distribution that one step leaves unchanged."""
        if len(self.recurrent_classes) > 1:
            raise InputError(
                f"Each recurrent class has a stationary distribution of its own: {self.recurrent_classes}."
            )
        size = len(self._matrix)
        return np.linalg.solve(self._matrix.T - np.eye(size) + 1, np.ones(size))

    def simulate(self, steps: int, start: int, rng: np.random.Generator, chains: int = 1) -> Array:
        """Paths shaped (chain, steps + 1)."""
        totals = np.cumsum(self._matrix, axis=1)[:, :-1]
        paths = np.full((steps + 1, chains), start)
        for step, u in enumerate(rng.random((steps, chains, 1))):
            paths[step + 1] = (totals[paths[step]] <= u).sum(axis=1)
        return paths.T
