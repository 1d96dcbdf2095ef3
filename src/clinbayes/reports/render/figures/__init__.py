"""Drawings as matplotlib figures, in one style. Each module here has a ``draw(drawing, figure)``."""

import io
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from clinbayes.core.errors import InputError
from clinbayes.plots import Colour, Drawing
from clinbayes.reports.render.files import write
from clinbayes.reports.report import PathLike

WIDTH = 8.0  # inches

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5f5f5f", "#c2b71e")
_STYLE: Any = {
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a user's dollar signs stay text
    "text.usetex": False,
    "svg.hashsalt": "clinbayes",
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
}


def colour(choice: Colour) -> str:
    """A mark's colour, for matplotlib."""
    return {"grey": "#8c949b", "black": "#1c2329"}[choice] if isinstance(choice, str) else _PALETTE[choice % 8]


def draw(drawing: Drawing) -> Figure:
    """Draw on a new figure, which pyplot does not know of."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(layout="constrained")
        import_module(f"{__name__}.{drawing.drawer}").draw(drawing, figure)
    return figure


def figure_bytes(figure: Figure, kind: str) -> bytes:
    """The figure as the content of a PNG, SVG or PDF file, the same on every run."""
    undated: dict[str, Any] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
    if kind not in undated:
        raise InputError(f"Figures are saved as .png, .svg or .pdf, not {kind!r}.")
    buffer = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=kind, metadata=undated[kind])
    return buffer.getvalue()


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write a figure in the format of the path's suffix."""
    write(path, figure_bytes(figure, Path(path).suffix.lower().removeprefix(".")))
