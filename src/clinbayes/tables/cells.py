"""Rows of text cells from a file, standard input or a DataFrame."""

import csv
import io
import os
import re
import sys
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clinbayes.core.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

type Source = str | os.PathLike[str] | Content | DataFrame
type Row = tuple[int, list[str]]  # The row's number as the user sees it, and its cells.

MAX_BYTES = 50_000_000
MAX_ROWS = 1_000_000
SAVE_AS = "Save it as CSV UTF-8 or XLSX."


@dataclass(frozen=True)
class Content:
    """A file that is already in memory, such as a member of a zip, and its name for messages."""

    name: str
    data: bytes


class Stored(str):
    """A number that its source holds as a number, so that its decimal mark is never in doubt."""


class Uncalculated(str):
    """A formula that was saved without its value."""


def quote(text: object) -> str:
    """Quote and shorten a user's text for a message."""
    text = str(text)
    return repr(text if len(text) <= 50 else text[:47] + "...")


def listing(names: Iterable[str]) -> str:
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
                yield start + 1, cells
            start = reader.line_num
    except csv.Error:
        if strict:
            problem = 'a quotation mark (") is not closed, or a cell is too long. Mend that cell.'
            raise InputError(f"{name}, row {start + 1}: {problem}") from None


def _cell(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, float | int | Real):
        return "" if value is None else str(value).strip()
    return Stored(str(value).removesuffix(".0"))


def frame_rows(frame: "DataFrame") -> list[Row]:
    """Return a DataFrame's header, as row 0, and its non-empty rows."""
    check_size("DataFrame", len(frame), MAX_ROWS, "rows")
    named = [(i, name) for i, name in enumerate(frame.index.names) if name is not None]
    series = [(name, frame.index.get_level_values(i)) for i, name in named if name not in frame.columns]
    series += frame.items()
    header = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name, _ in series]
    columns = [
        ["" if gap else _cell(value) for value, gap in zip(values.tolist(), values.isna(), strict=True)]
        for _, values in series
    ]
    body = [(i, list(cells)) for i, cells in enumerate(zip(*columns, strict=True), 1) if any(cells)]
    return [(0, [name.strip() for name in header]), *body]


def workbook_rows(name: str, data: bytes, sheet: str | None) -> tuple[str, list[Row]]:
    """Return the name and non-empty rows of the chosen sheet, or of the only one with anything in it."""
    from openpyxl import load_workbook

    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        check_size(name, unpacked, 5 * MAX_BYTES, "bytes when unpacked")
        with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions, not values.
            values, formulas = (
                load_workbook(io.BytesIO(data), read_only=True, data_only=only) for only in (True, False)
            )
            for page in (*values.worksheets, *formulas.worksheets):
                page.reset_dimensions()  # Some programs record a wrong extent.
            titles = [page.title for page in formulas.worksheets if any(any(map(_cell, r)) for r in page.values)]
            chosen = [title for title in titles if sheet is None or title.lower() == sheet.lower()]
            if not titles:
                return name, []
            if len(chosen) != 1:
                problem = "several sheets" if sheet is None else f"no sheet {quote(sheet)} with data"
                raise InputError(f"{name} has {problem}. Choose with --sheet NAME from {listing(titles)}.")
            name = f"{name}, sheet {quote(chosen[0])}"
            return name, _page_rows(name, values[chosen[0]], formulas[chosen[0]])
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A damaged workbook raises whatever its zip or XML parser does.
        raise InputError(f"{name} is not a readable XLSX workbook. {SAVE_AS}") from error


def _page_rows(name: str, values: Any, formulas: Any) -> list[Row]:
    rows, width = [], 0
    for number, (cells, typed) in enumerate(zip(values.rows, formulas.values, strict=True), 1):
        row = [_cell(cell.value) for cell in cells]
        for i, (cell, formula) in enumerate(zip(cells, typed, strict=True)):
            if cell.value is None and formula and cell.data_type == "n":
                row[i] = Uncalculated(formula)
            elif isinstance(row[i], Stored) and "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
                row[i] = f"{100 * cell.value:g}%"
        while row and not row[-1]:
            row.pop()
        if row:
            rows.append((number, row))
            width = max(width, len(row))
            check_size(name, len(rows) - 1, MAX_ROWS, "rows")
            check_size(name, len(rows) * width, MAX_BYTES, "cells")
    return [(number, row + [""] * (width - len(row))) for number, row in rows]
