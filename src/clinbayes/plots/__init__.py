"""Figures as plain values: what to show, with no matplotlib. `clinbayes.reports.render.figures` draws them.

A ``colour`` is an index into a colour-blind-safe palette, or ``"grey"`` or ``"black"``. Marks with a
``label`` enter the legend, but a `Rule` or a `Region` has its label written beside it. Labelled series that differ only
in colour are also given different dashes, markers or hatching, so a caption should name neither those nor the colours.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar, Literal, Protocol

from clinbayes.core.arrays import Numeric

type Colour = int | Literal["grey", "black"]
type Style = Literal["solid", "dashed", "dotted", "dashdot"]


class Drawing(Protocol):
    """Anything that a module of `clinbayes.reports.render.figures`, named by ``drawer``, can draw."""

    drawer: ClassVar[str]


@dataclass(frozen=True)
class Mark:
    """What all marks share."""

    _: KW_ONLY
    label: str = ""
    colour: Colour = 0
    alpha: float = 1.0


@dataclass(frozen=True)
class Line(Mark):
    """A curve."""

    x: Numeric
    y: Numeric
    style: Style = "solid"
    width: float = 1.6


@dataclass(frozen=True)
class Band(Mark):
    """A pale area between two curves."""

    x: Numeric
    low: Numeric
    high: Numeric


@dataclass(frozen=True)
class Region(Mark):
    """A shaded area under a curve, such as a probability under a density."""

    x: Numeric
    y: Numeric


@dataclass(frozen=True)
class Points(Mark):
    """Markers; ``size`` is an area in square points."""

    x: Numeric
    y: Numeric
    size: Numeric = 22
    marker: str = "o"
    hollow: bool = False


@dataclass(frozen=True)
class Intervals(Mark):
    """A bar from ``low`` to ``high`` at each position, with a dot at ``centre``."""

    position: Numeric
    centre: Numeric
    low: Numeric
    high: Numeric
    horizontal: bool = True
    width: float = 1.6


@dataclass(frozen=True)
class Bars(Mark):
    """Bars of some ``length`` that start at ``base``."""

    position: Numeric
    length: Numeric
    base: Numeric = 0
    width: Numeric = 0.8
    horizontal: bool = False


@dataclass(frozen=True)
class Rule(Mark):
    """A reference line across the panel."""

    value: float
    vertical: bool = True
    style: Style = "dotted"
    _: KW_ONLY
    colour: Colour = "black"


@dataclass(frozen=True)
class Text(Mark):
    """Words beside a point; ``offset`` is in points, and decides which side they extend to."""

    x: float
    y: float
    text: str
    offset: tuple[float, float] = (4, 4)
    boxed: bool = False
    _: KW_ONLY
    colour: Colour = "black"


@dataclass(frozen=True)
class Heat(Mark):
    """Colours for ``z[y, x]``, with labelled contour lines. The ``label`` names the colour bar."""

    x: Numeric
    y: Numeric
    z: Numeric
    contours: Sequence[float] = ()
    limits: tuple[float, float] | None = None
    diverging: bool = False


@dataclass(frozen=True)
class Axis:
    """An axis; ``ticks`` maps positions to their text. ``favours`` names what lies below no effect, and what above.

    With ``percent``, proportions are written as percentages, with no sign if the label says "percentage points".
    """

    label: str = ""
    log: bool = False
    percent: bool = False
    limits: tuple[float | None, float | None] | None = None
    ticks: Mapping[float, str] | None = None
    favours: tuple[str, str] | None = None
    no_effect: float | None = None  # with ``favours``, by default 1 on a log axis and otherwise 0


@dataclass(frozen=True)
class Panel:
    """Marks on one pair of axes. ``at_risk`` has rows of counts to write under it, each a function of the x ticks."""

    marks: Sequence[Mark]
    x: Axis = Axis()
    y: Axis = Axis()
    title: str = ""
    at_risk: Mapping[str, Callable[[Numeric], Numeric]] = field(default_factory=dict)


@dataclass(frozen=True)
class Plot:
    """Panels in rows of ``columns``, each row ``height`` inches tall, above one legend."""

    drawer: ClassVar[str] = "plot"

    panels: Sequence[Panel]
    columns: int = 1
    height: float = 3.6


@dataclass(frozen=True)
class Network:
    """Nodes at places about one unit apart, their kinds, edges with optional weights, and labelled plates."""

    drawer: ClassVar[str] = "network"

    places: Mapping[str, tuple[float, float]]
    kinds: Mapping[str, str]
    edges: Sequence[tuple[str, str, float | None]]
    directed: bool = True
    plates: Mapping[str, Sequence[str]] = field(default_factory=dict)
