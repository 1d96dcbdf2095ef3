"""Draws a `clinbayes.plots.forest.Forest`. Lengths are points.

Unless a width is chosen, text keeps its size and the figure grows to fit. In a narrow figure the text shrinks, and
then each side's columns are stacked in one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from clinbayes.core.text import printable
from clinbayes.plots.forest import Entry, Forest
from clinbayes.plots.sizes import WIDTH, FigureSize
from clinbayes.reports.render.figures import colour
from clinbayes.reports.render.figures.axes import fit_ticks, style_axis
from clinbayes.reports.render.figures.text import (
    LEADING,
    LONGEST_WORD,
    add_legend,
    favours_labels,
    lines_in,
    width_of,
    wrap,
)

_SIZES = (8.5, 8, 7.5, 7, 6.5, 6)
_PLOT, _MARGIN = 216, 5
_PLOT_SHARE = 0.26  # of a chosen width, at least
_MANY, _MANY_DOUBLE = 20, 40  # rows of one bar or of two, beyond which they are closer


@dataclass(frozen=True)
class _Columns:
    """Wrapped text, with each column's heading first, and whether each row is bold."""

    left: list[list[str]]
    right: list[list[str]]
    bold: list[bool]
    size: float
    spanning: Mapping[int, str]  # by row, the headings that run on over the plot

    @property
    def gap(self) -> float:
        return self.size

    @property
    def widths(self) -> list[float]:
        return [
            max(width_of(text, self.size, bold) for text, bold in zip(column, self.bold, strict=True))
            for column in (*self.left, *self.right)
        ]

    @property
    def taken(self) -> float:
        """All of the figure's width but the plot's."""
        return sum(width + self.gap for width in self.widths) + 2 * _MARGIN

    @property
    def heights(self) -> np.ndarray:
        headings = [self.spanning.get(row, "") for row in range(len(self.bold))]
        rows = zip(*self.left, *self.right, headings, strict=True)
        return LEADING * self.size * np.array([max(map(lines_in, row)) for row in rows])


def draw(forest: Forest, figure: Figure, size: FigureSize) -> None:
    """Lay the columns out by the width of their text."""
    columns = _columns(forest, size)
    font, line = columns.size, LEADING * columns.size
    width = figure.bbox.width if size.width else max(figure.bbox.width, columns.taken + _PLOT)
    figure.set_layout_engine("none")
    figure.set_figwidth(width / 72)
    widths = columns.widths
    widths.insert(len(columns.left), plot := width - columns.taken)
    starts = _MARGIN + np.cumsum([0, *widths]) + columns.gap * np.arange(len(widths) + 1)
    start = starts[len(columns.left)]
    axes = figure.add_axes((start / width, 0, plot / width, 1))
    style_axis(axes, "x", forest.x)
    axes.tick_params(labelsize=font)
    axes.set(yticks=[], xlabel="")
    axes.spines["left"].set_visible(False)
    fit_ticks(axes, font)
    null = float(forest.x.log) if forest.line is None else forest.line
    axes.axvline(null, color=colour("black"), linewidth=0.7, zorder=1)

    notes = _notes(forest, font, width, start + plot / 2, axes.transData.transform((null, 0))[0])
    under = [line * max(lines_in(text) for text, _, _ in note) + 3 for note in notes]
    bottom = add_legend(figure, _key(forest), font) + sum(under) + line + 10
    top, rows = columns.heights[0] + 2 * _MARGIN, columns.heights[1:]
    many = _MANY if all(entry.shrunken is None for entry in forest.entries) else _MANY_DOUBLE
    spare = font * (0.95 if len(rows) <= many and not size.width else 0.5)
    fixed = top + rows.sum() + bottom + font
    height = 72 * size.tall((fixed + spare * len(rows)) / 72, (fixed + 0.15 * font * len(rows)) / 72)
    rows = rows + (height - fixed) / len(rows)
    middles = font / 2 + rows.cumsum() - rows / 2
    figure.set_figheight(height / 72)
    axes.set(position=(start / width, bottom / height, plot / width, 1 - (top + bottom) / height))
    axes.set_ylim(height - top - bottom, 0)

    def write(x: float, y: float, text: str, **style: Any) -> None:
        if text.strip():
            figure.text(x / width, y / height, text, fontsize=font, color=colour("black"), **style)

    for place, (heading, *texts) in [*enumerate(columns.left), *enumerate(columns.right, len(columns.left) + 1)]:
        x, side = (starts[0], "left") if place == 0 else (starts[place] + widths[place], "right")
        write(x, height - top + 3, heading, ha=side, va="bottom", weight="bold")
        for text, middle, bold in zip(texts, middles, columns.bold[1:], strict=True):
            write(x, height - top - middle, text, ha=side, va="center", weight="bold" if bold else "normal")
    for index, text in columns.spanning.items():
        over: dict[str, Any] = {"va": "center", "weight": "bold", "bbox": {"color": "white", "pad": 0}}
        write(starts[0], height - top - middles[index - 1], text, **over)
    for note, down in zip(notes, np.cumsum([0, *under]), strict=False):
        for text, x, side in note:
            write(x, bottom - line - 9 - down, text, ha=side, va="top")
    across = [_MARGIN / width, 1 - _MARGIN / width]
    figure.add_artist(Line2D(across, [1 - top / height] * 2, color=colour("black"), linewidth=0.7))
    row, heaviest = min(float(np.median(rows)), 2.2 * font), forest.heaviest
    for middle, entry in zip(middles, forest.entries, strict=True):
        _marks(axes, middle, row, entry, 0.16 * row + 0.24 * row * np.sqrt(entry.weight / heaviest))


def _columns(forest: Forest, size: FigureSize) -> _Columns:
    """The first arrangement that leaves room for the plot, or else the narrowest."""
    if size.width is None:
        return _arranged(forest, 72 * WIDTH, _SIZES[0], names=0.33)
    width = 72 * size.width
    side_by_side = [(font, 0.25, None) for font in _SIZES[:-1]]
    stacked = [(font, 0.32, 0.4) for font in _SIZES[3:]]
    for font, names, numbers in [*side_by_side, *stacked, (_SIZES[-1], 0.32, 0.33)]:
        columns = _arranged(forest, width, font, names, numbers)
        if columns.taken <= (1 - _PLOT_SHARE) * width:
            break
    return columns


def _arranged(forest: Forest, width: float, font: float, names: float, numbers: float | None = None) -> _Columns:
    """``names`` is the first column's greatest share of the width. With one for ``numbers``, the sides are stacked."""
    bold = [True, *(entry.kind != "study" for entry in forest.entries)]
    spanning = {
        row: wrap(entry.left[0], 0.55 * width, font, bold=True)
        for row, entry in enumerate(forest.entries, start=1)
        if entry.kind == "heading" and entry.left and not any(entry.left[1:])
    }
    left = _cells(forest.left, [() if row in spanning else entry.left for row, entry in enumerate(forest.entries, 1)])
    right = _cells(forest.right, [entry.right for entry in forest.entries])

    def wrapped(column: list[str], room: float) -> list[str]:
        return [wrap(text, room, font, heavy, most=20) for text, heavy in zip(column, bold, strict=True)]

    def narrow(column: list[str]) -> list[str]:
        """A long heading is wrapped to the width of its numbers."""
        words = [*column[1:], *(word[:LONGEST_WORD] for word in column[0].split())]
        return wrapped(column, max(7 * font, *(width_of(word, font, bold=True) for word in words)) + 1)

    if numbers is None:
        left, right = [wrapped(left[0], names * width), *map(narrow, left[1:])], [*map(narrow, right)]
    else:
        left, right = [wrapped(_stacked(left), names * width)], right and [wrapped(_stacked(right), numbers * width)]
    return _Columns(left, right, bold, font, spanning)


def _cells(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[list[str]]:
    return [list(column) for column in zip_longest(headings, *(map(printable, row) for row in rows), fillvalue="")]


def _stacked(columns: list[list[str]]) -> list[str]:
    """One column, with the first cell of each row above the others."""
    rows = ([cell.replace("\n", " ") for cell in row] for row in zip(*columns, strict=True))
    return [f"{first}\n{'; '.join(filter(None, rest))}".strip("\n") for first, *rest in rows]


def _notes(forest: Forest, font: float, width: float, middle: float, null: float) -> list[list[tuple[str, float, str]]]:
    """Rows under the ticks, of texts with their places and alignments."""
    label = wrap(forest.x.label, 2 * (min(middle, width - middle) - _MARGIN), font)
    notes = [[(label, middle, "center")]]
    if forest.x.favours:
        split, labels = favours_labels(forest.x.favours, null - _MARGIN, width - 2 * _MARGIN, font)
        notes.append([(text, _MARGIN + split + 4 * side, "left" if side > 0 else "right") for text, side in labels])
    if forest.footnote:
        notes.append([(wrap(forest.footnote, width - 2 * _MARGIN, font), _MARGIN, "left")])
    return notes


def _key(forest: Forest) -> dict[str, Line2D]:
    if all(entry.shrunken is None for entry in forest.entries):
        return {}
    style: dict[str, Any] = {"linewidth": 0.9, "markeredgewidth": 0}
    return {
        f"{forest.unit} alone": Line2D([], [], marker="s", markersize=5, color=colour("black"), **style),
        "Shrunken": Line2D([], [], marker="o", markersize=4, color=colour(0), markerfacecolor="w", linewidth=0.9),
    }


def _marks(axes: Any, y: float, row: float, entry: Entry, size: float) -> None:
    if entry.kind == "study":
        shift = 0 if entry.shrunken is None else 0.17 * row
        if entry.bar is not None:
            _interval(axes, y - shift, entry.bar, colour("black"), marker="s", markersize=size, markeredgewidth=0)
        if shift:
            hollow = {"marker": "o", "markersize": 0.19 * row, "markerfacecolor": "w", "markeredgewidth": 0.8}
            _interval(axes, y + 0.22 * row, entry.shrunken, colour(0), **hollow)
    elif entry.kind == "pooled":
        (centre, low, high), half = entry.bar, 0.36 * row
        axes.fill([low, centre, high, centre], [y, y - half, y, y + half], color=colour(0), linewidth=0, zorder=3)
    elif entry.kind == "prediction":
        axes.fill_between(entry.bar[1:], y - 0.14 * row, y + 0.14 * row, color=colour(1), linewidth=0, zorder=3)


def _interval(axes: Any, y: float, bar: Any, ink: str, **marker: Any) -> None:
    """An arrowhead marks a limit that is off the axis."""
    ends = np.clip(bar, *axes.get_xlim())
    style = {"color": ink, "linewidth": 0.9, "clip_on": False}
    axes.plot(ends[[1, 0, 2]], [y] * 3, markevery=[1], **marker, **style)
    for end, true, head in zip(ends[1:], bar[1:], "<>", strict=True):
        if end != true:
            axes.plot(end, y, head, markersize=4, markeredgewidth=0, **style)
