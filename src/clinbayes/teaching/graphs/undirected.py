"""Undirected graphs, given as a networkx Graph or a list of edges."""

from collections.abc import Iterable
from typing import Any

import networkx as nx

from clinbayes.core.errors import InputError

type Nodes = str | Iterable[str]


def disjoint_sets(graph: Any, *groups: Nodes) -> list[set[str]]:
    """Names as sets of the graph's nodes. A vector's name stands for all its elements."""
    sets = []
    for group in groups:
        nodes: set[str] = set()
        for name in [group] if isinstance(group, str) else group:
            found = {name} if name in graph else {node for node in graph if str(node).startswith(f"{name}[")}
            if not found:
                raise InputError(f"{name!r} is not in the graph, which has {', '.join(map(str, list(graph)[:20]))}.")
            nodes |= found
        sets.append(nodes)
    if sum(map(len, sets)) > len(set().union(*sets)):
        raise InputError("A variable may be in only one of the sets.")
    return sets


def separated(graph: Any, first: Nodes, second: Nodes, given: Nodes = ()) -> bool:
    """Whether every path from ``first`` to ``second`` passes through ``given``: the global Markov property."""
    graph = nx.Graph(graph)
    one, other, known = disjoint_sets(graph, first, second, given)
    graph.remove_nodes_from(known)
    return not any(part & one and part & other for part in nx.connected_components(graph))


def cliques(graph: Any) -> list[tuple[str, ...]]:
    """The maximal complete subgraphs, over which the joint density factorises."""
    return sorted(tuple(sorted(clique)) for clique in nx.find_cliques(nx.Graph(graph)))


def markov_statements(graph: Any) -> dict[str, list[str]]:
    """The ``"pairwise"`` and ``"local"`` Markov properties, in words."""
    graph = nx.Graph(graph)
    return {
        "pairwise": [statement(a, [b], set(graph) - {a, b}) for a, b in sorted(map(sorted, nx.non_edges(graph)))],
        "local": [
            statement(node, others, graph[node]) for node in sorted(graph) if (others := nx.non_neighbors(graph, node))
        ],
    }


def statement(node: str, others: Iterable[str], given: Iterable[str]) -> str:
    """Write ``a ⊥ b, c | d``."""
    known = ", ".join(sorted(given))
    return f"{node} ⊥ {', '.join(sorted(others))}" + (f" | {known}" if known else "")
