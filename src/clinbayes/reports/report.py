"""A Report holds an analysis's results as plain values, and shows itself anywhere."""

import functools
import inspect
import os
import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from clinbayes.core.checks import Check
from clinbayes.core.decimals import Interval, intervals_alike, numbers_alike
from clinbayes.core.distributions import Estimate, Probability, Summary
from clinbayes.core.errors import InputError
from clinbayes.core.machine import one_thread
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.plots import Drawing

type Row = Mapping[str, Any]
type PathLike = str | os.PathLike[str]


class Later[T](Sequence[T]):
    """A table's rows, or a section's blocks or concerns, computed when they are first read."""

    def __init__(self, make: Callable[[], Iterable[T]]) -> None:
        self._make = make

    @functools.cached_property
    def _items(self) -> list[T]:
        with one_thread():
            return list(self._make())

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]


@dataclass(frozen=True)
class Table:
    """Unrounded ``rows`` for programs, and the ``columns`` that a reader sees.

    A column maps its heading to a row's key, or to a function that writes the cell from the row.
    """

    name: str
    caption: str
    rows: Sequence[Row]
    columns: Mapping[str, str | Callable[[Row], str]]


@dataclass(frozen=True)
class QuantityColumn:
    """A column of one quantity, whose cells are written together so that they have the same decimals."""

    write: Callable[[Sequence[Row]], list[str]]

    def __call__(self, row: Row) -> str:
        return self.write([row])[0]


def interval_cell(prefix: str = "", scale: float = 1, centre: str = "median") -> QuantityColumn:
    """A column that writes ``0.77 (0.56 to 1.04)`` from the keys of `Summary.row`, or a dash if they hold None."""

    def interval(row: Row) -> Interval:
        return row[prefix + centre], row[prefix + "lower"], row[prefix + "upper"]

    def write(rows: Sequence[Row]) -> list[str]:
        texts = iter(intervals_alike([interval(row) for row in rows if row[prefix + centre] is not None], scale))
        return ["–" if row[prefix + centre] is None else next(texts) for row in rows]

    return QuantityColumn(write)


def number_cell(key: str, scale: float = 1, digits: int = 3) -> QuantityColumn:
    """A column of numbers, most of which get ``digits`` significant figures."""
    return QuantityColumn(lambda rows: numbers_alike([row[key] and scale * row[key] for row in rows], digits))


@dataclass(frozen=True)
class Figure:
    """A figure, whose numbers are computed only if it is drawn. A document puts a ``technical`` one in its appendix."""

    name: str
    caption: str
    content: Callable[[], Drawing]
    technical: bool = False


@dataclass(frozen=True)
class Code:
    """Equations or a command, shown as written. A document puts ``source`` code in its appendix."""

    text: str
    source: bool = False

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Code":
        """The source of a model's function, so that the report shows what ran."""
        return cls(inspect.getsource(function), source=True)


type Block = str | Table | Figure | Code


@dataclass(frozen=True)
class Section:
    """Paragraphs, tables, figures and code under a heading. The terminal leaves out a ``detail`` section.

    ``concerns`` are whole sentences on whatever in the section should change how the answer is read. They are shown
    directly under the answer. ``methods`` says what the section did, in the past tense, for a manuscript. A document
    puts a ``technical`` section in its appendix.
    """

    title: str
    blocks: Sequence[Block]
    detail: bool = False
    concerns: Sequence[str] = ()
    methods: str = ""
    technical: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The answer in a sentence, then everything needed to judge and reproduce it.

    ``reading`` says what was read from a table: how many patients or studies, from which columns, and how many rows
    were left out. ``build_model`` gives the PyMC model. ``on_display`` gives the sections and checks that are added
    when that model is displayed, which a report that only prints its answer does not wait for.

    The first page has the ``question``, the answer, the concerns, and the figure and table named in ``first_page``.
    ``methods`` opens the methods paragraph, to which the sections, the engine and the software are added. The whole
    is ``values["methods"]``.
    """

    title: str
    answer: str
    sections: Sequence[Section]
    settings: Settings
    method: str
    estimates: Mapping[str, Summary] = field(default_factory=dict)
    probabilities: Mapping[str, Probability] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)
    checks: Sequence[Check] = ()
    posterior: Posterior | None = None
    command: str = ""
    reading: str = ""
    build_model: Callable[[], Any] | None = None
    on_display: Callable[[], tuple[Sequence[Section], Sequence[Check]]] | None = None
    question: str = ""
    first_page: Sequence[str] = ()
    methods: str = ""
    shows_medians: bool = True  # if not, ``methods`` says what the point estimates are
    seeded: bool = True  # if not, no result depends on the seed

    def __post_init__(self) -> None:
        object.__setattr__(self, "title", self.settings.title or self.title)
        if self.methods or self.method:
            from clinbayes.reports.methods import methods_paragraphs

            object.__setattr__(self, "values", {**self.values, "methods": " ".join(methods_paragraphs(self))})

    @functools.cached_property
    def model(self) -> Any:
        """The PyMC model, or None for a report that fits none, such as an elicited prior."""
        return self.build_model() if self.build_model else None

    def with_model(self) -> "Report":
        """The report that displays its model. A fast path is compared with that model now, which adds checks."""
        if self.on_display is None:
            return self
        sections, checks = self.on_display()
        return replace(self, sections=[*self.sections, *sections], checks=[*self.checks, *checks], on_display=None)

    @functools.cached_property
    def concerns(self) -> list[str]:
        """Sentences that qualify the answer. An ordinary analysis has none."""
        return list(dict.fromkeys(concern for section in self.sections for concern in section.concerns))

    @property
    def failures(self) -> list[Check]:
        """The checks that failed."""
        return [check for check in self.checks if check.status == "fail"]

    @property
    def ok(self) -> bool:
        """Whether no check failed."""
        return not self.failures

    def blocks[T: (Table, Figure)](self, kind: type[T]) -> dict[str, T]:
        """The tables or the figures, by name."""
        return {b.name: b for section in self.sections for b in section.blocks if isinstance(b, kind)}

    @functools.cached_property
    def tables(self) -> dict[str, Any]:
        """Every table as a DataFrame, unrounded."""
        import pandas as pd

        return {
            name: pd.DataFrame(
                {key: cell.value if isinstance(cell, Estimate) else cell for key, cell in row.items()}
                for row in table.rows
            )
            for name, table in self.blocks(Table).items()
        }

    @property
    def figures(self) -> list[str]:
        """The figures' names."""
        return list(self.blocks(Figure))

    def figure(self, name: str, *, size: str | None = None, dpi: float | None = None) -> Any:
        """Draw one figure, as a matplotlib Figure. ``size`` is a width, ``"85mm"``, or with a height, ``"7x5in"``."""
        from clinbayes.plots.sizes import FigureSize
        from clinbayes.reports import render

        figures = (self if name in self.figures else self.with_model()).blocks(Figure)
        if name not in figures:
            raise InputError(f"There is no figure {name!r}. This report has: {', '.join(figures)}.")
        return render.draw(figures[name].content(), FigureSize.read(size, dpi))

    def save_figure(self, name: str, path: PathLike, *, size: str | None = None, dpi: float | None = None) -> None:
        """Write one figure as PNG, TIFF, SVG or PDF, by the path's suffix, with ``size`` as in `figure`."""
        from clinbayes.reports import render

        render.save_figure(self.figure(name, size=size, dpi=dpi), path, dpi)

    def save_html(self, path: PathLike, *, code: bool = True) -> None:
        """Write one self-contained HTML file. ``code=False`` leaves out the technical appendix."""
        from clinbayes.reports import render

        render.write(path, self.to_html(code=code).encode())

    def save_docx(self, path: PathLike, *, code: bool = True) -> None:
        """Write the report for Word. ``code=False`` leaves out the technical appendix."""
        from clinbayes.reports import render

        render.write(path, render.to_docx(self.with_model(), code=code))

    def save_tables(self, path: PathLike) -> None:
        """Write the tables, unrounded: as sheets if the path ends in ``.xlsx``, or else as CSV files in that folder."""
        from clinbayes.reports import render

        render.save_tables(self, path)

    def save_draws(self, path: PathLike) -> None:
        """Write the posterior's draws as netCDF, which ``arviz.from_netcdf`` reads."""
        from clinbayes.reports import render

        if self.posterior is None:
            raise InputError("This report has no single posterior, so there are no draws to save.")
        render.write(path, bytes(self.posterior.draws.to_netcdf(engine="h5netcdf")))

    def to_html(self, *, code: bool = True) -> str:
        """The whole report as a web page. ``code=False`` leaves out the technical appendix."""
        from clinbayes.reports import render

        return render.to_html(self.with_model(), code=code)

    def to_json(self) -> str:
        """The numbers as strict JSON, unrounded."""
        from clinbayes.reports import render

        return render.to_json(self)

    def __reduce__(self) -> tuple[Any, ...]:
        from clinbayes.reports.pickling import pickled

        return _unpickled, (pickled({each.name: getattr(self, each.name) for each in fields(self)}),)

    def _repr_html_(self) -> str:
        from clinbayes.reports import render

        return render.to_html(self.with_model(), page=False)

    def __repr__(self) -> str:
        from clinbayes.reports import render

        return render.to_text(self)


def _unpickled(content: bytes) -> Report:
    return Report(**pickle.loads(content))
