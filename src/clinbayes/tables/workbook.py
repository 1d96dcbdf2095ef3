"""Rows of text cells from an XLSX workbook, with its merged cells and hidden rows."""

import io
import re
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from itertools import islice
from typing import Any
from xml.etree.ElementTree import iterparse

from openpyxl import load_workbook
from openpyxl.utils import range_boundaries

from clinbayes.core.errors import InputError
from clinbayes.tables import cells
from clinbayes.tables.cells import Merged, Page, Row, Stored, Uncalculated, as_cell, check_size, quote, quote_all
from clinbayes.tables.headers import HEAD, Wanted, find_header
from clinbayes.tables.numerals import is_number


def read_workbook(name: str, data: bytes, sheet: str | None, wanted: Wanted) -> Page:
    """Read the chosen sheet, or the only one that holds such a table as is wanted."""
    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        check_size(name, unpacked, 5 * cells.MAX_BYTES, "bytes when unpacked")
        with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions, not values.
            return _read(name, data, sheet, wanted)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A damaged workbook raises whatever its zip or XML parser does.
        raise InputError(f"{name} is not a readable XLSX workbook. {cells.SAVE_AS}") from error


def _read(name: str, data: bytes, sheet: str | None, wanted: Wanted) -> Page:
    values, formulas = (load_workbook(io.BytesIO(data), read_only=True, data_only=only) for only in (True, False))
    for page in (*values.worksheets, *formulas.worksheets):
        page.reset_dimensions()  # Some programs record a wrong extent.
    heads = {page.title: head for page in formulas.worksheets if (head := _head(page))}
    if not heads:
        return Page(name, [])
    chosen = _tables(heads, wanted) if sheet is None else [title for title in heads if title.lower() == sheet.lower()]
    if len(chosen) != 1:
        problem = "several sheets" if sheet is None else f"no sheet {quote(sheet)} with data"
        raise InputError(f"{name} has {problem}. Choose with --sheet NAME from {quote_all(heads)}.")
    title = chosen[0]
    others = [other for other in heads if other != title and sheet is None]
    notes = (f"The data are from the sheet {quote(title)}. Not read: {quote_all(others)}.",) if others else ()
    name = f"{name}, sheet {quote(title)}"
    rows = _rows(name, values[title], formulas[title])
    hidden, merged = _layout(values[title])
    _fill_merged(rows, merged)
    return Page(name, rows, cells.WORKBOOK, hidden=hidden, notes=notes)


def _head(page: Any) -> list[Row]:
    rows = ((number, [as_cell(value) for value in row]) for number, row in enumerate(page.values, 1))
    return list(islice(((number, row) for number, row in rows if any(row)), HEAD))


def _tables(heads: dict[str, list[Row]], wanted: Wanted) -> list[str]:
    """The sheets that may hold the data: not a "Read me", nor a list of variables."""
    merit = {}
    for title, head in heads.items():
        start, hits = find_header(head, wanted)
        has_numbers = any(is_number(cell) for _, row in head[start + 1 :] for cell in row)
        is_table = sum(map(bool, head[start][1])) > 1 and len(head) > start + 1
        merit[title] = is_table, min(hits, 2), hits >= 2 or has_numbers
    return [title for title in heads if merit[title] == max(merit.values())]


def _rows(name: str, values: Any, formulas: Any) -> list[Row]:
    rows, width = [], 0
    for number, (saved, typed) in enumerate(zip(values.rows, formulas.values, strict=True), 1):
        row = [_cell(cell, formula) for cell, formula in zip(saved, typed, strict=True)]
        while row and not row[-1]:
            row.pop()
        if row:
            rows.append((number, row))
            width = max(width, len(row))
            check_size(name, len(rows) - 1, cells.MAX_ROWS, "rows")
            check_size(name, len(rows) * width, cells.MAX_BYTES, "cells")
    return [(number, row + [""] * (width - len(row))) for number, row in rows]


def _cell(cell: Any, formula: object) -> str:
    if cell.value is None and formula and cell.data_type == "n":
        return Uncalculated(formula)
    text = as_cell(cell.value)
    if isinstance(text, Stored) and "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
        return f"{100 * cell.value:g}%"
    return text


def _layout(page: Any) -> tuple[frozenset[int], list[str]]:
    """The hidden rows and the merged ranges, which openpyxl gives only at the cost of loading every cell."""
    hidden, merged, number = set(), [], 0
    with page._get_source() as source:
        for _, element in iterparse(source):
            tag = element.tag.rpartition("}")[2]
            if tag == "row":
                number = int(element.get("r", number + 1))
                if element.get("hidden") in ("1", "true"):
                    hidden.add(number)
                element.clear()
            elif tag == "mergeCell":
                merged.append(element.attrib["ref"])
    return frozenset(hidden), merged


def _fill_merged(rows: list[Row], merged: list[str]) -> None:
    """Give each row the value of a cell that is merged down across it."""
    numbers = [number for number, _ in rows]
    for span in merged:
        left, top, _, bottom = range_boundaries(span)
        covered = rows[bisect_left(numbers, top) : bisect_right(numbers, bottom)]
        if covered and covered[0][0] == top and left <= len(covered[0][1]):
            value = covered[0][1][left - 1]
            for _, row in covered[1:]:
                row[left - 1] = Merged(value) if isinstance(value, Stored) else value
