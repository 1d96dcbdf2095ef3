"""Directed acyclic graphs, on networkx."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import networkx as nx

from clinbayes.core.errors import InputError
from clinbayes.teaching.graphs.undirected import Nodes, disjoint_sets, statement


@dataclass(frozen=True, eq=False)
class DAG:
    """A model's graph. A node's ``kind`` is free, observed, deterministic or potential.

    A Deterministic has no factor of its own, so parents, children and blankets look through it to the random
    variables on its other side. A Potential is a factor that is always conditioned on.
    """

    graph: Any

    def _of_kind(self, kind: str) -> list[str]:
        return [node for node, own in self.graph.nodes(data="kind") if own == kind]

    @cached_property
    def stochastic(self) -> Any:
        """The networkx graph without Deterministics."""
        graph = self.graph.copy()
        for node in self._of_kind("deterministic"):
            graph.add_edges_from([(parent, child) for parent in graph.pred[node] for child in graph.succ[node]])
            graph.remove_node(node)
        return graph

    @cached_property
    def moral(self) -> Any:
        """The undirected networkx graph in which parents of a common child are joined."""
        graph = nx.moral_graph(self.stochastic)
        graph.remove_nodes_from(self._of_kind("potential"))
        return graph

    def _random(self, node: str) -> str:
        if node not in self.stochastic:
            raise InputError(f"{node!r} is not one of the random variables: {', '.join(list(self.stochastic)[:20])}.")
        return node

    def parents(self, node: str) -> set[str]:
        """The variables that its distribution depends on."""
        return set(self.stochastic.pred[self._random(node)])

    def children(self, node: str) -> set[str]:
        """The variables whose distributions depend on it."""
        return set(self.stochastic.succ[self._random(node)])

    def blanket(self, node: str) -> set[str]:
        """The Markov blanket: parents, children, and the children's other parents."""
        return set(self.moral[self._random(node)])

    def factor(self, node: str) -> str:
        """For example ``p(y | theta)``."""
        parents = ", ".join(sorted(self.parents(node)))
        if node in self._of_kind("potential"):
            return f"{node}({parents})"
        return f"p({node} | {parents})" if parents else f"p({node})"

    def factorisation(self) -> str:
        """The joint density as a product, parents first."""
        return " ".join(map(self.factor, nx.topological_sort(self.stochastic)))

    def full_conditional(self, node: str) -> list[str]:
        """The factors that hold the variable: its own, and its children's."""
        return [self.factor(each) for each in (node, *sorted(self.children(node)))]

    def local_markov(self) -> list[str]:
        """Each variable is independent of its other non-descendants, given its parents."""
        graph = self.stochastic
        others = {node: set(graph) - nx.descendants(graph, node) - self.parents(node) - {node} for node in graph}
        return [
            statement(node, rest, self.parents(node))
            for node, rest in others.items()
            if rest and not self._of_kind("potential")
        ]

    def independent(self, first: Nodes, second: Nodes, given: Nodes = ()) -> bool:
        """Whether the graph implies that ``first`` and ``second`` are independent given ``given`` (d-separation).

        Observed variables count as known only if they are listed.
        """
        one, other, known = disjoint_sets(self.graph, first, second, given)
        known |= set(self._of_kind("potential"))
        for node in nx.topological_sort(self.graph):  # a function of known variables is known
            if self.graph.nodes[node].get("kind") == "deterministic" and set(self.graph.pred[node]) <= known:
                known.add(node)
        one, other = one - known, other - known
        return not (one and other) or bool(nx.is_d_separator(self.graph, one, other, known))


def dag(source: Any, *, elements: bool = False) -> DAG:
    """The graph of a PyMC model, or of a list of ``(parent, child)`` edges.

    A vector is one node, on a plate. With ``elements`` the plates are unrolled into nodes such as ``theta[A]``.

    Examples
    --------
    >>> coins = dag([("coin", "first"), ("coin", "second")])
    >>> coins.independent("first", "second"), coins.independent("first", "second", given="coin")
    (False, True)
    """
    if hasattr(source, "free_RVs"):
        from clinbayes.teaching.graphs.models import by_element, by_variable

        return DAG(by_element(source) if elements else by_variable(source))
    graph = nx.DiGraph(source)
    if not nx.is_directed_acyclic_graph(graph):
        raise InputError(f"The edges have a cycle: {' → '.join(str(a) for a, _ in nx.find_cycle(graph))}.")
    return DAG(graph)
