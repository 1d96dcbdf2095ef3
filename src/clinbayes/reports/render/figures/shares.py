"""Draws a `clinbayes.plots.shares.Shares`, on a colour scale that keeps the levels' order."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from clinbayes.core.text import printable
from clinbayes.plots import Axis
from clinbayes.plots.shares import Shares
from clinbayes.reports.render.figures import WIDTH
from clinbayes.reports.render.figures.plot import style_axis


def draw(bars: Shares, figure: Figure) -> None:
    """One bar under another, with the percentage in each part that has room for it."""
    axes = figure.add_subplot()
    handles: list[Any] = []
    starts = bars.shares.cumsum(axis=1) - bars.shares
    for share, start, tone in zip(bars.shares.T, starts.T, np.linspace(0, 1, len(bars.levels)), strict=True):
        handles.append(
            axes.barh(range(len(share)), share, 0.7, start, color=colormaps["cividis"](tone), ec="w", lw=0.5)
        )
        texts = [f"{part:.0%}" if part >= 0.045 else "" for part in share]
        axes.bar_label(handles[-1], texts, label_type="center", fontsize=8.5, color="white" if tone < 0.55 else "black")
    style_axis(axes, "x", Axis("Share of patients", percent=True, limits=(0, 1)))
    style_axis(axes, "y", Axis(limits=(len(bars.groups) - 0.5, -0.5), ticks=dict(enumerate(bars.groups))))
    labels = [printable(level[:40]) for level in bars.levels]
    across = max(1, min(len(labels), 100 // (8 + max(map(len, labels)))))
    figure.legend(handles, labels, loc="outside lower center", ncols=across)
    figure.set_size_inches(WIDTH, 0.9 + 0.5 * len(bars.groups) + 0.22 * math.ceil(len(labels) / across))
