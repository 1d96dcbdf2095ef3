"""Fitting tables and figures to an A4 page. Lengths are in points, and text is measured roughly, without a font."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

from clinbayes.reports.render.outline import Notice, NumberedFigure, NumberedTable, Paragraph, Part

PAGE_WIDTH, PAGE_HEIGHT, MARGIN = 595.3, 841.9, 54.0
TEXT_WIDTH, TEXT_HEIGHT = PAGE_WIDTH - 2 * MARGIN, PAGE_HEIGHT - 2 * MARGIN
FONT_SIZES = {"title": 20, "heading": 14, "subheading": 11, "question": 12, "answer": 11.5, "body": 10.5, "note": 9}
CELL_PADDING = 4
TABLE_FONT = 9
SMALL_TABLE_FONT = 8

_LINE, _GAP = 1.35, 10  # a line's height in ems, and the space between parts
_WRAPS_FROM = 13  # ems, about 30 letters
_SLACK = 1.12  # so that no word breaks in bold type, or in a wider font than the one asked for
SMALLEST_SCALE = 0.62  # of a figure, below which its labels are hard to read
_WORTH_TRYING = 0.7  # of the room that a figure needs, since the heights of text are overestimates
_ESTIMATE = re.compile(r"\S+ \(\S+ to \S+\)")


@dataclass(frozen=True)
class Columns:
    """The columns of a table that are set side by side, by position, with their widths.

    A ``stacked`` column is too narrow for an estimate beside its interval.
    """

    positions: Sequence[int]
    widths: Sequence[float]
    font_size: float
    stacked: Sequence[bool]


@dataclass(frozen=True)
class _Needs:
    """A column's width in ems: with estimates above their intervals, with numbers whole, and with nothing wrapped."""

    least: float
    comfortable: float
    unwrapped: float
    numbers: float  # the longest number or estimate, or 0 for words alone


def fit_table(table: NumberedTable) -> list[Columns]:
    """One set of columns, or for a table too wide even in small type, several that each repeat the first column."""
    columns = zip(table.headings, zip(*table.rows, strict=True), table.numeric, strict=True)
    needs = [_needs(heading, set(texts), numeric) for heading, texts, numeric in columns]
    if sum(_points(each.comfortable, TABLE_FONT) for each in needs) <= TEXT_WIDTH:
        return [_spread(needs, range(len(needs)), TABLE_FONT)]
    return [_spread(needs, positions, SMALL_TABLE_FONT) for positions in _side_by_side(needs)]


def fit_figure(width: float, height: float, figure: NumberedFigure, beside: Sequence[Part] = ()) -> float:
    """The width at which to print a figure. It shrinks to share its page with ``beside`` if it stays legible."""
    alone = min(1, TEXT_WIDTH / width, (TEXT_HEIGHT - _height(figure) - 5 * _GAP) / height)
    shared = (TEXT_HEIGHT - sum(map(_height, beside)) - 2 * _GAP) / height
    may_fit = shared >= _WORTH_TRYING * SMALLEST_SCALE
    return width * (min(alone, max(shared, SMALLEST_SCALE)) if may_fit else alone)


def fits_one_page(parts: Sequence[Part], pictures: Sequence[float]) -> bool:
    """Whether the parts, with pictures of these heights, are sure to fit on a page."""
    return sum(map(_height, parts)) + sum(pictures) <= TEXT_HEIGHT


def _ems(text: str) -> float:
    return sum(map(_letter_ems, text))


def _letter_ems(letter: str) -> float:
    if letter in " .,:;()[]'ijltfr-":
        return 0.32
    if letter in "mwMW%→∞…" or unicodedata.east_asian_width(letter) in "WF":
        return 1 if letter > "~" else 0.85
    return 0.64 if letter.isupper() else 0.53


def _points(ems: float, font_size: float) -> float:
    return ems * font_size + 2 * CELL_PADDING


def _needs(heading: str, texts: set[str], numeric: bool) -> _Needs:
    longest = max(map(_ems, texts))
    pieces = {piece for text in texts for piece in re.split(r" (?=\()" if numeric else " ", text)}
    # A heading may take about three lines, or five at a pinch.
    unbroken = _SLACK * max(map(_ems, [*pieces, *heading.split()]))
    least = max(unbroken, _ems(heading) / 4, min(longest / 3, _WRAPS_FROM), 1)
    least = min(least, 2 * _WRAPS_FROM)
    comfortable = max(least, longest if numeric else min(longest, _WRAPS_FROM), _ems(heading) / 2.5)
    numbers = max((_ems(text) for text in texts if numeric or _ESTIMATE.fullmatch(text)), default=0)
    return _Needs(least, comfortable, max(comfortable, longest, 1.05 * _ems(heading)), numbers)


def _side_by_side(needs: Sequence[_Needs]) -> list[list[int]]:
    """The fewest sets, of about equal numbers of columns, that each fit the page."""
    others, sets = range(1, len(needs)), [[0]]
    for count in others:
        sets = [[0, *batch] for batch in batched(others, math.ceil(len(others) / count))]
        if all(sum(_points(needs[at].least, SMALL_TABLE_FONT) for at in each) <= TEXT_WIDTH for each in sets):
            break
    return sets


def _spread(needs: Sequence[_Needs], positions: Sequence[int], font_size: float) -> Columns:
    """Give each column its least, then share what is left among those that would use it."""
    chosen = [needs[position] for position in positions]
    widths = [_points(each.least, font_size) for each in chosen]
    for wishes in ([each.comfortable for each in chosen], [each.unwrapped for each in chosen]):
        wanted = [_points(wish, font_size) - width for wish, width in zip(wishes, widths, strict=True)]
        share = min(1, (TEXT_WIDTH - sum(widths)) / (sum(wanted) or 1))
        widths = [width + share * more for width, more in zip(widths, wanted, strict=True)]
    spare = (TEXT_WIDTH - sum(widths)) / len(widths)
    widths = [width + spare for width in widths]
    stacked = [round(_points(each.numbers, font_size) - width) > 0 for each, width in zip(chosen, widths, strict=True)]
    return Columns(positions, widths, font_size, stacked)


def _height(part: Part) -> float:
    """Of a figure, only the caption is counted."""
    match part:
        case Paragraph():
            return _text_height(part.text, FONT_SIZES[part.style], 0.93 * TEXT_WIDTH) + _GAP
        case Notice():
            return sum(_height(Paragraph("body", text)) for text in (part.lead, *part.sentences))
        case NumberedFigure():
            return _height(Paragraph("note", part.caption))
    rows = (
        max(_text_height(row[at], set_.font_size, width) for at, width in zip(set_.positions, set_.widths, strict=True))
        for set_ in fit_table(part)
        for row in (part.headings, *part.rows)
    )
    return _height(Paragraph("note", part.caption)) + sum(height + CELL_PADDING for height in rows)


def _text_height(text: str, font_size: float, width: float) -> float:
    return _LINE * font_size * max(1, math.ceil(_ems(text) * font_size / (width - CELL_PADDING)))
