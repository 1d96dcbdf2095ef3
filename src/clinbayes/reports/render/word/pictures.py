"""A figure as pictures of print quality: one, or one for each page if it is too tall to be legible on one."""

import io
import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from PIL import Image

from clinbayes.plots.forest import Forest
from clinbayes.reports.render import paper
from clinbayes.reports.render.figures import draw, figure_bytes
from clinbayes.reports.render.outline import NumberedFigure, Part

_DPI = 300  # as printed
_STRIP_HEIGHT = 0.85 * paper.TEXT_HEIGHT  # which leaves room to move a cut, and for the caption
_CUT_MOVES = _DPI // 5  # pixels either way


def pictures(part: NumberedFigure, beside: Sequence[Part]) -> tuple[list[io.BytesIO], float]:
    """PNG files, and the width in points at which to print them."""
    drawing = part.figure.content()
    figure = draw(drawing)
    width, height = 72 * figure.get_size_inches()
    printed = paper.fit_figure(width, height, part, beside)
    legible = min(paper.SMALLEST_SCALE * width, paper.TEXT_WIDTH)
    too_tall, printed = round(printed) < round(legible), max(printed, legible)
    if too_tall and isinstance(drawing, Forest):
        return _forest_pages(drawing, part, height / width), paper.TEXT_WIDTH
    whole = io.BytesIO(figure_bytes(figure, "png", _DPI * printed / width))
    return _strips(whole, math.ceil(height * printed / width / _STRIP_HEIGHT)) if too_tall else [whole], printed


def _forest_pages(forest: Forest, part: NumberedFigure, shape: float) -> list[io.BytesIO]:
    """The fewest whole plots that each fit a page at its full width. ``shape`` is the height of all over its width."""
    fewest = math.ceil(shape * paper.TEXT_WIDTH / paper.TEXT_HEIGHT)
    for count in range(fewest, 2 * fewest + 1):
        figures = [draw(each) for each in forest.divided(count)]
        sizes = [72 * figure.get_size_inches() for figure in figures]
        if all(round(paper.fit_figure(width, height, part)) >= round(paper.TEXT_WIDTH) for width, height in sizes):
            break
    return [
        io.BytesIO(figure_bytes(figure, "png", _DPI * paper.TEXT_WIDTH / width))
        for figure, (width, _) in zip(figures, sizes, strict=True)
    ]


def _strips(whole: io.BytesIO, count: int) -> list[io.BytesIO]:
    """Cut at the lightest line near each even division, so as to miss the text."""
    picture = Image.open(whole)
    lightness = np.asarray(picture.convert("L")).mean(axis=1)
    starts = [picture.height * index // count - _CUT_MOVES for index in range(1, count)]
    cuts = [start + int(lightness[start : start + 2 * _CUT_MOVES].argmax()) for start in starts]
    strips = [io.BytesIO() for _ in range(count)]
    for strip, (top, bottom) in zip(strips, pairwise([0, *cuts, picture.height]), strict=True):
        picture.crop((0, top, picture.width, bottom)).save(strip, "png")
    return strips
