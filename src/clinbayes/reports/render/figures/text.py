"""Text that fits: measuring, wrapping, legends and the labels that say what each side favours. Lengths are points."""

import functools
import math
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from clinbayes.core.text import printable

LEADING = 1.25  # the height of a line, in font sizes
LONGEST_WORD = 24  # letters that are given room, so that a drug's name is not broken
BOX = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}


def font_size(small: bool = False) -> float:
    """The size of the figure's text, or of its notes."""
    return float(matplotlib.rcParams["font.size"]) * (0.9 if small else 1)


def width_of(text: str, size: float, bold: bool = False) -> float:
    """The width of the longest line."""
    fonts = tuple(matplotlib.rcParams["font.family"])
    return size * max(sum(_advance(letter, fonts, bold) for letter in line) for line in text.split("\n"))


@functools.cache
def _advance(letter: str, fonts: tuple[str, ...], bold: bool) -> float:
    font = FontProperties(family=list(fonts), size=1, weight="bold" if bold else "normal")
    between, bare = (text_to_path.get_text_width_height_descent(text, font, False)[0] for text in (f"|{letter}|", "||"))
    return 0.0 if unicodedata.category(letter) == "Mn" else float(between - bare)


def lines_in(text: str) -> int:
    """How many lines the text has."""
    return text.count("\n") + 1


def wrap(text: str, room: float, size: float, bold: bool = False, most: int = 8) -> str:
    """Break lines between words, or within a word that is too long. Past ``most`` lines, the middle is left out."""
    lines: list[str] = []
    for paragraph in map(printable, text.split("\n")):
        lines.append("")
        for word in re.findall(r"[^ _/:-]*[_/:]+ *|[^ _/:]+? +|[^ _/:]+?-(?=[^\W\d])|[^ _/:]+[_/:]* *| +", paragraph):
            for piece in [word] if width_of(word.rstrip(" "), size, bold) <= room else word:
                joins = unicodedata.category(piece[0]).startswith("M")
                if lines[-1] and not joins and width_of((lines[-1] + piece).rstrip(" "), size, bold) > room:
                    lines.append("")
                lines[-1] += piece
    lines = [line.strip(" ") for line in lines]
    if len(lines) > most:  # labels often differ only in their ends
        lines = [*lines[: most - 2], lines[most - 2][:-2] + "…", lines[-1]]
    return "\n".join(lines)


def add_legend(figure: Figure, entries: Mapping[str, Any], size: float | None = None) -> float:
    """Put a legend below everything, in as many columns as fit, and return its height."""
    if not entries:
        return 0
    size, room = size or font_size(), figure.bbox.width - 12
    key = 3.4 * size  # the sample and the space after it
    labels = [wrap(label, room - key, size, most=4) for label in entries]
    widths = np.array([key + width_of(label, size) + 1.5 * size for label in labels])
    fitting = (n for n in range(len(labels), 1, -1) if sum(map(max, np.array_split(widths, n))) - 1.5 * size <= room)
    across = math.ceil(len(labels) / math.ceil(len(labels) / next(fitting, 1)))
    style: dict[str, Any] = {"ncols": across, "fontsize": size, "columnspacing": 1.5, "borderaxespad": 0.2}
    legend = figure.legend(list(entries.values()), labels, loc="outside lower center", **style)
    return float(legend.get_window_extent().height) + 0.4 * size


def _least_room(text: str, size: float) -> float:
    """Enough for about three lines, with no word broken."""
    words = (width_of(word[:LONGEST_WORD], size) for word in text.split(" "))
    return max(7 * size, width_of(text, size) / 3, *words)


def favours_labels(
    names: tuple[str, str], null: float, length: float, size: float
) -> tuple[float, list[tuple[str, int]]]:
    """Where along an axis the two labels part, as near to ``null`` as they fit, and each one's text and side.

    If no effect is off the axis, every value favours the same arm, and only that label is given.
    """
    texts = {-1: f"←\N{NO-BREAK SPACE}Favours {names[0]}", 1: f"Favours {names[1]}\N{NO-BREAK SPACE}→"}
    if not 0 <= null <= length:
        side = 1 if null < 0 else -1
        return float(np.clip(null, 0, length)), [(wrap(texts[side], length - size, size), side)]
    narrowest = [wrap(text, _least_room(text, size), size) for text in texts.values()]
    least = [min(width_of(text, size) + 0.6 * size, length / 2) for text in narrowest]
    split = float(np.clip(null, least[0], length - least[1]))
    rooms = {-1: split, 1: length - split}
    return split, [(wrap(text, rooms[side] - size / 2, size, most=4), side) for side, text in texts.items()]
