"""Draws a `clinbayes.plots.Network`."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from clinbayes.core.text import printable
from clinbayes.plots import Network
from clinbayes.reports.render.figures import WIDTH, colour


def draw(network: Network, figure: Figure) -> None:
    """Nodes are boxed text, so that edges stop at their borders whatever the names' lengths."""
    axes = figure.add_subplot()
    axes.set_axis_off()
    x, y = np.array(list(network.places.values())).T
    span = max(np.ptp(x) + 1.1, 5.5)
    middle = (x.min() + x.max()) / 2
    axes.set(xlim=(middle - span / 2, middle + span / 2), ylim=(y.min() - 0.6, y.max() + 0.4))
    figure.set_size_inches(WIDTH, 0.75 * (np.ptp(y) + 1) + 0.2)
    room = 72 * WIDTH / span * (1 if network.directed else 2)  # points between neighbours
    size = min(9.5, 1.5 * room / max(len(str(node)) + 2 for node in network.places))
    boxes = {}
    for node, place in network.places.items():
        kind = network.kinds[node]
        box = {
            "boxstyle": "round,pad=0.5,rounding_size=0.95" if kind in ("free", "observed") else "square,pad=0.45",
            "facecolor": "#d3d9de" if kind in ("observed", "potential") else "white",
            "edgecolor": colour("black"),
        }
        boxes[node] = axes.text(*place, printable(str(node)), ha="center", va="center", bbox=box, size=size, zorder=3)
    for start, end, weight in network.edges:
        a, b = network.places[start], network.places[end]
        arrow = {
            "arrowstyle": "-|>" if network.directed else "-",
            "patchA": boxes[start].get_bbox_patch(),
            "patchB": boxes[end].get_bbox_patch(),
            "color": colour("black" if weight is None else 0),
            "linewidth": 1 if weight is None else 0.4 + 3.5 * weight,
            "mutation_scale": 13,
        }
        axes.annotate("", b, a, arrowprops=arrow, zorder=2)
        if weight is not None:
            label = f"{weight:.2f}" if weight < 0.995 else ">0.99"
            at = np.average([a, b], axis=0, weights=[0.6, 0.4])
            axes.text(
                at[0], at[1], label, ha="center", va="center", size=8, bbox={"color": "white", "pad": 1}, zorder=3
            )
    for label, members in network.plates.items():
        corners = np.array([network.places[node] for node in members])
        low, high = corners.min(axis=0) - (0.52, 0.55), corners.max(axis=0) + np.array([0.52, 0.33])
        axes.add_patch(Rectangle(tuple(low), *(high - low), fill=False, edgecolor=colour("grey")))
        corner: Any = {"ha": "right", "va": "bottom", "size": 8, "bbox": {"color": "white", "pad": 0.5}, "zorder": 2.5}
        axes.text(high[0] - 0.04, low[1] + 0.04, printable(label), color=colour(6), **corner)
