"""Graphs laid out for drawing, with no system program."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np

from clinbayes.plots import Network


def circular(graph: Any, labels: Mapping[str, str]) -> Network:
    """An undirected graph's nodes on a ring."""
    graph = nx.relabel_nodes(nx.Graph(graph), labels)
    places = {node: (2.0 * x, 1.8 * y) for node, (x, y) in nx.circular_layout(sorted(graph)).items()}
    return Network(places, dict.fromkeys(graph, "free"), list(graph.edges(data="weight")), directed=False)


def layered(graph: Any) -> Network:
    """Parents above children. Each plate has a lane of its own, so that its box holds nothing else."""
    depth: dict[str, int] = {}
    for level, nodes in enumerate(nx.topological_generations(graph)):
        depth |= dict.fromkeys(nodes, level)
    plate = {node: label or "" for node, label in graph.nodes(data="plate")}
    top = min((depth[node] for node in graph if plate[node]), default=np.inf)
    if top == 0:  # a vector with no parents moves down, under the scalars that it works beside
        depth = {node: level + bool(plate[node] or level) for node, level in depth.items()}
        top = 1
    lanes: dict[str | None, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for node in graph:
        lanes[None if depth[node] < top else plate[node]][depth[node]].append(node)
    above = lanes.pop(None, {})
    places: dict[str, tuple[float, float]] = {}
    left = 0.0
    for rows in lanes.values():
        width = max(map(len, rows.values()))
        for level, row in rows.items():
            places |= {node: (left + (width - len(row)) / 2 + i, -float(level)) for i, node in enumerate(row)}
        left += width + 0.15
    for level, row in sorted(above.items(), reverse=True):
        row.sort(key=lambda node: np.mean([places[child][0] for child in graph.succ[node]] or [left]))
        places |= {node: ((left - 0.15 - len(row)) / 2 + i, -float(level)) for i, node in enumerate(row)}
    plates = {label: [node for row in rows.values() for node in row] for label, rows in lanes.items() if label}
    return Network(
        places, dict(graph.nodes(data="kind", default="free")), [(a, b, None) for a, b in graph.edges], True, plates
    )
