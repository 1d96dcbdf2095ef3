"""Every decomposable graph for a contingency table, by its exact marginal likelihood.

Under the hyper-Dirichlet prior (Dawid and Lauritzen 1993, Annals of Statistics 21:1272) the marginal likelihood
is a product over cliques divided by one over separators, each a Dirichlet-multinomial term of a margin.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np
from scipy.special import gammaln, softmax

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_positive

MAX_VARIABLES = 6  # 18,154 graphs; seven variables have 617,675


@dataclass(frozen=True, eq=False)
class Ranking:
    """Graphs from best to worst: row i of ``edges`` says which of the ``pairs`` graph i joins."""

    names: tuple[str, ...]
    pairs: list[tuple[str, str]]
    edges: Array
    log_evidence: Array

    @property
    def probabilities(self) -> Array:
        """Each graph's posterior probability, all being equally probable beforehand."""
        return softmax(self.log_evidence)

    def edge_probabilities(self) -> dict[tuple[str, str], float]:
        """The posterior probability that each pair is joined."""
        return dict(zip(self.pairs, (self.probabilities @ self.edges).tolist(), strict=True))

    def graph(self, rank: int = 0) -> Any:
        """A networkx graph; rank 0 is the best."""
        graph = nx.empty_graph(self.names)
        graph.add_edges_from(pair for pair, joined in zip(self.pairs, self.edges[rank], strict=True) if joined)
        return graph


def rank_decomposable(counts: Array, names: Sequence[str], prior_weight: float = 1) -> Ranking:
    """Rank the graphs for a table with one axis per name. The prior spreads ``prior_weight`` evenly over the cells."""
    counts = np.asarray(counts, float)
    if not 2 <= counts.ndim == len(set(names)) == len(names) <= MAX_VARIABLES:
        raise InputError(f"Give a table of 2 to {MAX_VARIABLES} axes, with a different name for each.")
    if not np.all((counts >= 0) & (counts == np.round(counts))):
        raise InputError("The table's cells are counts: whole numbers, 0 or more.")
    weight, axes = require_positive(prior_weight, "The prior's weight"), range(counts.ndim)

    def margin_score(members: int) -> float:
        margin = counts.sum(axis=tuple(axis for axis in axes if not members >> axis & 1))
        each = weight / margin.size
        return float(gammaln(weight) - gammaln(weight + counts.sum()) + np.sum(gammaln(margin + each) - gammaln(each)))

    margins, pairs = [margin_score(members) for members in range(2**counts.ndim)], list(combinations(axes, 2))
    edges = np.arange(2 ** len(pairs))[:, None] >> np.arange(len(pairs)) & 1
    bits = np.array([[1 << b if axis == a else 1 << a if axis == b else 0 for axis in axes] for a, b in pairs])
    scores = np.array([_score(neighbours, margins) for neighbours in (edges @ bits).tolist()])
    order = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
    return Ranking(tuple(names), [(names[a], names[b]) for a, b in pairs], edges[order] == 1, scores[order])


def _score(neighbours: list[int], margins: list[float]) -> float:
    """Peel off a node whose neighbours are all joined, again and again; only a decomposable graph runs out.

    Sets of nodes are the bits of an integer.
    """
    total, left = 0.0, set(range(len(neighbours)))
    while left:
        alive = sum(1 << node for node in left)
        for node in left:
            near = neighbours[node] & alive
            if all(near & ~neighbours[other] == 1 << other for other in left if near >> other & 1):
                total += margins[near | 1 << node] - margins[near]
                left.remove(node)
                break
        else:
            return -np.inf
    return total
