"""Rows of text cells from a file, standard input or a DataFrame."""

import csv
import io
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from clinbayes.core.errors import InputError
from clinbayes.core.inputs import protect

if TYPE_CHECKING:
    from pandas import DataFrame

type Source = str | os.PathLike[str] | Content | DataFrame
type Row = tuple[int, list[str]]  # The row's number as the user sees it, and its cells.

MAX_BYTES = 50_000_000
MAX_ROWS = 1_000_000
SAVE_AS = "Save it as CSV UTF-8 or XLSX."
WORKBOOK = "cell"  # In place of a separator.


@dataclass(frozen=True)
class Content:
    """A file that is already in memory, such as a member of a zip, and its name for messages."""

    name: str
    data: bytes


@dataclass(frozen=True)
class Page:
    """The non-empty rows of a source, and what else it shows about them.

    Attributes
    ----------
    quotes_text
        Whether the file puts all its text in quotes, as R does.
    hidden
        The numbers of the rows that a workbook hides or filters out.
    titles, codes
        By header, the label that a SAS, Stata or SPSS file gives a column; and the code behind each value's label.
    """

    name: str
    rows: list[Row]
    separator: str = ""
    quotes_text: bool = False
    hidden: frozenset[int] = frozenset()
    notes: tuple[str, ...] = ()
    titles: Mapping[str, str] = field(default_factory=dict)
    codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


class Stored(str):
    """A number that its source holds as a number, so that its decimal mark is never in doubt."""


class Uncalculated(str):
    """A formula that was saved without its value."""


class Merged(Stored):
    """A number that a workbook shows once, in a cell that is merged with the one above."""


class Quoted(str):
    """Text that its source marks as text, so that ``NA`` is a label."""


class Nil(Stored):
    """A 0 that the file writes with the code given to ``--zero``."""


class Gap(str):
    """An empty cell that the file writes with a code for missing."""

    code: str

    @classmethod
    def of(cls, code: str) -> "Gap":
        """Return an empty cell that remembers its code."""
        gap = cls()
        gap.code = code
        return gap


def where_option(header: str, value: str = "*", relation: str = "=") -> str:
    """Write a ``--where`` option as it is typed in a shell."""
    return f"--where {shlex.quote(f'{header}{relation}{value}')}"


def column_option(role: str, header: str) -> str:
    """Write a ``--column`` option as it is typed in a shell."""
    return f"--column {shlex.quote(f'{role}={header}')}"


def quote(text: object) -> str:
    """Quote and shorten a user's text for a message."""
    text = str(text)
    return repr(text if len(text) <= 50 else text[:47] + "...")


def quote_all(names: Iterable[str]) -> str:
    """Quote the first few names for a message."""
    first = list(islice(names, 41))
    return ", ".join(map(quote, first[:40])) + (", ..." if len(first) > 40 else "")


def check_size(name: str, size: int, limit: int, unit: str) -> None:
    """Refuse a table past a size limit."""
    if size > limit:
        raise InputError(f"{name} has more than {limit:,} {unit}. Keep only the rows and columns you need.")


def read_bytes(source: str | os.PathLike[str] | Content) -> tuple[str, bytes]:
    """Return the name and content of a file, or of standard input for ``-``."""
    if isinstance(source, Content):
        check_size(source.name, len(source.data), MAX_BYTES, "bytes")
        return source.name, source.data
    name = "standard input" if os.fspath(source) == "-" else os.fspath(source)
    try:
        if os.fspath(source) == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(os.path.expanduser(name)).open("rb") as file:  # noqa: PTH111 (Path's own can raise)
                data = file.read(MAX_BYTES + 1)
            protect(file.name)
    except OSError as error:
        raise InputError(f"Cannot read {name!r}: {error.strerror}. Check the file's path.") from None
    check_size(name, len(data), MAX_BYTES, "bytes")
    return name, data


def text_lines(name: str, data: bytes, encoding: str | None = None) -> list[str]:
    """Decode a text file and split it into lines."""
    advice = (
        "Name its encoding: --encoding cp1252 for a CSV from Excel on Windows in western Europe or America, "
        f"or --encoding utf-16 for Excel's Unicode Text. Or {SAVE_AS[0].lower()}{SAVE_AS[1:]}"
    )
    try:
        text = data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"--encoding: {quote(encoding)} is not known. Try cp1252, latin-1 or utf-16.") from None
    except UnicodeError as error:
        row = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"{name}, row {row}: the file is not {encoding or 'UTF-8'} text. {advice}") from None
    if "\0" in text:
        raise InputError(f"{name} is not {encoding or 'UTF-8'} text. {advice}")
    check_size(name, max(text.count("\n"), text.count("\r")) - 1, MAX_ROWS, "rows")
    return io.StringIO(text, newline=None).readlines()


def text_rows(name: str, lines: list[str], separator: str, strict: bool = True) -> Iterator[Row]:
    """Yield the non-empty rows, each numbered by the line it starts on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            if strict and reader.line_num > start + 1:  # A stray quote would swallow the rows under it.
                unpadded = (re.sub('" +', '"', line) for line in lines[start : reader.line_num])
                record = next(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
                if any(cell.startswith(separator) and "\n" in cell for cell in record):  # Ditto marks.
                    raise csv.Error
            if any(cells := [cell.strip() for cell in cells]):
                if "NA" in cells and '"NA"' in lines[start]:
                    cells = [Quoted(cell) for cell in cells]
                yield start + 1, cells
            start = reader.line_num
    except csv.Error:
        if strict:
            problem = 'a quotation mark (") is not closed, or a cell is too long. Fix that cell.'
            raise InputError(f"{name}, row {start + 1}: {problem}") from None


def as_cell(value: object) -> str:
    """Return a value from a workbook or a DataFrame as a cell."""
    if isinstance(value, bool) or not isinstance(value, float | int | Real):
        return "" if value is None else str(value).strip()
    return Stored(str(value).removesuffix(".0"))


def _frame_cell(value: object) -> str:
    return Quoted(value.strip()) if isinstance(value, str) else as_cell(value)


def frame_rows(frame: "DataFrame") -> list[Row]:
    """Return a DataFrame's header, as row 0, and its non-empty rows."""
    check_size("DataFrame", len(frame), MAX_ROWS, "rows")
    named = [(i, name) for i, name in enumerate(frame.index.names) if name is not None]
    series = [(name, frame.index.get_level_values(i)) for i, name in named if name not in frame.columns]
    series += frame.items()
    header = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name, _ in series]
    columns = [
        ["" if gap else _frame_cell(value) for value, gap in zip(values.tolist(), values.isna(), strict=True)]
        for _, values in series
    ]
    body = [(i, list(cells)) for i, cells in enumerate(zip(*columns, strict=True), 1) if any(cells)]
    return [(0, [name.strip() for name in header]), *body]
