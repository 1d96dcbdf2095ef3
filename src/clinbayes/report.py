"""A Report holds an analysis's results as plain values, and shows itself anywhere."""

import functools
import inspect
import os
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from clinbayes.checks import Check
from clinbayes.distributions import Estimate, Probability, Summary
from clinbayes.errors import InputError
from clinbayes.plots import Drawing
from clinbayes.posterior import Posterior
from clinbayes.settings import Settings
from clinbayes.text import with_interval

type Row = Mapping[str, Any]
type PathLike = str | os.PathLike[str]


class Later(Sequence[Row]):
    """A table's rows, computed when they are first read."""

    def __init__(self, make: Callable[[], Sequence[Row]]) -> None:
        self._make = make

    @functools.cached_property
    def _rows(self) -> Sequence[Row]:
        return self._make()

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]


@dataclass(frozen=True)
class Table:
    """Unrounded ``rows`` for programs, and the ``columns`` that a reader sees.

    A column maps its heading to a row's key, or to a function that writes the cell from the row.
    """

    name: str
    caption: str
    rows: Sequence[Row]
    columns: Mapping[str, str | Callable[[Row], str]]


def interval_cell(prefix: str = "", scale: float = 1, centre: str = "median") -> Callable[[Row], str]:
    """A column that writes ``0.77 (0.56 to 1.04)`` from the keys of `Summary.row`."""
    return lambda row: with_interval(*(scale * row[prefix + key] for key in (centre, "lower", "upper")))


@dataclass(frozen=True)
class Figure:
    """A figure, whose numbers are computed only if it is drawn."""

    name: str
    caption: str
    content: Callable[[], Drawing]


@dataclass(frozen=True)
class Code:
    """Source code, shown as written."""

    text: str

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Code":
        """The source of a model's function, so that the report shows what ran."""
        return cls(inspect.getsource(function))


type Block = str | Table | Figure | Code


@dataclass(frozen=True)
class Section:
    """Paragraphs, tables, figures and code under a heading. The terminal leaves out a ``detail`` section."""

    title: str
    blocks: Sequence[Block]
    detail: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The answer in a sentence, then everything needed to judge and reproduce it."""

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

    def figure(self, name: str) -> Any:
        """Draw one figure, as a matplotlib Figure."""
        from clinbayes import render

        if name not in self.figures:
            raise InputError(f"There is no figure {name!r}. This report has: {', '.join(self.figures)}.")
        return render.draw(self.blocks(Figure)[name].content())

    def save_figure(self, name: str, path: PathLike) -> None:
        """Write one figure as PNG, SVG or PDF, by the path's suffix."""
        from clinbayes import render

        render.save_figure(self.figure(name), path)

    def save_html(self, path: PathLike) -> None:
        """Write one self-contained HTML file."""
        from clinbayes import render

        render.write(path, self.to_html().encode())

    def save_draws(self, path: PathLike) -> None:
        """Write the posterior's draws as netCDF, which ``arviz.from_netcdf`` reads."""
        from clinbayes import render

        if self.posterior is None:
            raise InputError("This report has no single posterior, so there are no draws to save.")
        render.write(path, bytes(self.posterior.draws.to_netcdf(engine="h5netcdf")))

    def to_html(self) -> str:
        """The whole report as a web page."""
        from clinbayes import render

        return render.to_html(self)

    def to_json(self) -> str:
        """The numbers as strict JSON, unrounded."""
        from clinbayes import render

        return render.to_json(self)

    def _repr_html_(self) -> str:
        from clinbayes import render

        return render.to_html(self, page=False)

    def __repr__(self) -> str:
        from clinbayes import render

        return render.to_text(self)


def reproducible[**P](analysis: Callable[P, Report]) -> Callable[P, Report]:
    """Record the Python call in the Report that it returns."""
    brief = reprlib.Repr(maxlist=30, maxtuple=30, maxdict=30, maxstring=400, maxother=400)

    def written(value: Any) -> str:
        return "data" if hasattr(value, "columns") else brief.repr(value)

    @functools.wraps(analysis)
    def recording(*args: P.args, **keywords: P.kwargs) -> Report:
        arguments = [*map(written, args), *(f"{name}={written(value)}" for name, value in keywords.items())]
        return replace(analysis(*args, **keywords), command=f"{analysis.__name__}({', '.join(arguments)})")

    return recording
