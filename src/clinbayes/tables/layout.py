"""Finding the separator, the rows of data and the column of each role."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from clinbayes.core.errors import InputError
from clinbayes.tables import cells
from clinbayes.tables.cells import Page, Row, Source, quote, quote_all
from clinbayes.tables.headers import HEAD, Wanted, find_header, fold, matches, whole_header
from clinbayes.tables.numerals import is_number
from clinbayes.tables.options import Where
from clinbayes.tables.renaming import Renaming, under_old_names
from clinbayes.tables.selection import recode, select
from clinbayes.tables.sheet import Sheet
from clinbayes.tables.statistical import format_of, read_statistical

SEPARATORS = "\t;,|"
_BUGS_INDEX = re.compile(r"\[,\d+\]")  # as in the header r[,2]
_NUMBER_OF = re.compile(r"^\W*(number|num|no|nr|n|#)[\W_]+of[\W_]+", re.IGNORECASE)


def read_table(
    source: Source,
    roles: Mapping[str, Sequence[str]],
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    also: Sequence[str] = (),
    *,
    where: Where | None = None,
    missing: str | Sequence[str] | None = None,
    zero: str | Sequence[str] | None = None,
    encoding: str | None = None,
    rename: Mapping[str, str] | None = None,
) -> Sheet:
    """Read a table and find the column of each role.

    Parameters
    ----------
    source
        A CSV, TSV, XLSX, SAS, Stata or SPSS file, ``"-"`` for standard input, or a DataFrame.
    roles
        Each role's usual header names. The role's own name always counts, and wins over them.
    columns
        The user's choice of column for some roles, which wins over all names.
    sheet
        The sheet of a workbook, needed when several hold data.
    also
        Further columns that the user asked for, such as covariates. They must exist.
    where
        The rows to use: ``"COLUMN=VALUE"`` or ``"COLUMN!=VALUE"``, a list of those, or a mapping from columns to
        values. Several values for one column mean any of them, and ``*`` means that all its values are intended.
    missing, zero
        The codes that the file writes for a missing value, such as -99, and for a count of 0, such as a dash.
    encoding
        A text file's encoding, if it is not UTF-8.
    rename
        New names, by ``"COLUMN"`` or ``"COLUMN:VALUE"``. The other arguments use the new names.
    """
    chosen = _chosen(roles, columns or {})
    wanted = {fold(name): role for role, usual in roles.items() for name in (role, *usual)}
    wanted |= {fold(name): name for name in also} | {fold(name): role for role, name in chosen.items()}
    wanted.pop("", None)
    in_file = under_old_names(wanted, rename or {})

    page = _load(source, sheet, encoding, in_file)
    header, body, notes = _split(page, in_file)
    headers, data = _columns(page.name, header, body, page.separator)
    data = recode(data, missing, zero, page.quotes_text, [page.codes.get(header, {}) for header in headers])
    if rename:
        names = Renaming.read(rename, page, headers, data)
        page, headers, data = names.of_page(page, headers), names.of_headers(headers), names.of_data(data)
    for asked in (*chosen.values(), *also):
        if not matches(headers, asked):
            raise InputError(f"{page.name} has no column {quote(asked)}. Its columns are {quote_all(headers)}.")
    table = Sheet(
        page.name,
        headers,
        tuple(number for number, _ in body),
        _data=data,
        _kept=range(len(body)),
        _roles=_assign(headers, roles, chosen),
        _separator=page.separator,
        _notes=[*page.notes, *notes],
        _hidden=page.hidden,
        _chosen=frozenset(chosen),
        _titles=page.titles,
        _codes=page.codes,
    )
    return select(table, where)


def _chosen(roles: Mapping[str, Sequence[str]], columns: Mapping[str, str]) -> dict[str, str]:
    chosen = {}
    for role, choice in columns.items():
        if not (found := matches(list(roles), role)):
            raise InputError(f"--column: there is no role {quote(role)}. The roles are {quote_all(roles)}.")
        chosen[list(roles)[found[0]]] = choice
    return chosen


def _load(source: Source, sheet: str | None, encoding: str | None, wanted: Wanted) -> Page:
    if not isinstance(source, str | os.PathLike | cells.Content):
        if not hasattr(source, "iloc") or source.ndim != 2:
            raise InputError(f"Give a file's path or a pandas DataFrame, not a {type(source).__name__}.")
        return Page("DataFrame", cells.frame_rows(source))
    name, data = cells.read_bytes(source)
    if data.startswith(b"PK\x03\x04"):
        from clinbayes.tables.workbook import read_workbook

        return read_workbook(name, data, sheet, wanted)
    if sheet is not None:
        raise InputError(f"{name} is not an XLSX workbook, so it has no sheets. Leave out --sheet.")
    if function := format_of(data):
        return read_statistical(name, data, function, encoding)
    return _text_page(name, cells.text_lines(name, data, encoding), wanted)


def _text_page(name: str, lines: list[str], wanted: Wanted) -> Page:
    if lines and (declared := re.fullmatch(r'"?sep=([,;\t|:])"?[,;\s]*', lines[0], re.IGNORECASE)):
        separator, lines[0] = declared[1], "\n"
    else:
        separator = max(SEPARATORS + " ", key=lambda each: _suitability(name, lines, each, wanted))
    if separator == " ":
        lines = [line.strip() + "\n" for line in lines]
    page = Page(name, list(cells.text_rows(name, lines, separator)), separator)
    if not page.rows:
        return page
    number, header = page.rows[find_header(page.rows[:HEAD], wanted)[0]]
    return replace(page, quotes_text=lines[number - 1].count('"') >= 2 * len(header))


def _suitability(name: str, lines: list[str], separator: str, wanted: Wanted) -> tuple[int, int, int]:
    """Rank a separator by the wanted columns that it finds, then by how many rows it splits alike."""
    if separator == " ":
        lines = [line.strip() + "\n" for line in lines[: 10 * HEAD]]
    head = list(islice(cells.text_rows(name, lines, separator, strict=False), HEAD))
    start, hits = find_header(head, wanted) if head else (0, 0)
    widths = [len(row) for _, row in head[start:]] or [0]
    if separator == " ":  # Labels hold spaces too, so these separate cells only where nothing else does.
        widths = widths[:-1] if len(widths) > 1 and head[-1][1] == ["END"] else widths
        regular = set(widths[1:]) in ({widths[0]}, {widths[0] + 1})
        if not regular or set(SEPARATORS) & set(_BUGS_INDEX.sub("", lines[head[start][0] - 1])):
            return -1, 0, 0
    if widths[0] == 1 and not any(is_number(row[0]) for _, row in head[start + 1 : start + 2]):
        hits = 0  # A lone name over text is more likely a title than a table of one column.
    return hits, widths.count(widths[0]) if widths[0] > 1 else -(separator != ","), widths[0]


def _split(page: Page, wanted: Wanted) -> tuple[list[str], list[Row], list[str]]:
    """Return the header, the rows of data, and notes on all other rows."""
    rows, notes = page.rows, []
    if not rows or rows[0][0] == 0:  # Row 0 is a header that is not among the source's rows.
        header, body = (rows[0][1] if rows else []), rows[1:]
    else:
        first, last, header = whole_header(rows[:HEAD], wanted)
        body = rows[last + 1 :]
        end = _find_footnotes(header, body)
        heading = [row for _, row in rows[first : last + 1]]
        notes += [f"Row {n} is above the header, so it is not data." for n, _ in rows[:first]]
        notes += [f"Row {n} is left out: it is a note under the table." for n, _ in body[end:]]
        again = {n for n, row in body if row in heading and not any(map(is_number, row[:1]))}
        notes += [f"Row {n} is left out: it repeats the header." for n in sorted(again)]
        body = [(n, row) for n, row in body[:end] if n not in again]
    if not body:
        raise InputError(f"{page.name} has no rows of data. It needs a header row with the data under it.")
    return header, body, notes


def _find_footnotes(header: list[str], body: list[Row]) -> int:
    """Return where the data end: before final rows of one text cell that follow an empty row."""
    end = len(body)
    for i in range(len(body) - 1, 0, -1) if sum(map(bool, header)) > 1 else ():
        filled = list(filter(None, body[i][1]))
        if len(filled) > 1 or is_number(filled[0]):
            break
        if body[i][0] > body[i - 1][0] + 1 or filled == ["END"]:  # WinBUGS ends its tables so.
            end = i
    return end


def _columns(
    name: str, header: list[str], body: list[Row], separator: str
) -> tuple[tuple[str, ...], tuple[Sequence[str], ...]]:
    """Return the headers and columns, without unnamed columns that are empty or only count the rows."""
    shortest = min(len(row) for _, row in body)
    one_more = separator != "," and shortest == len(header) + 1 and any(row[-1] for _, row in body)
    if one_more and all(row[0] == str(i) for i, (_, row) in enumerate(body, 1)):
        header = ["", *header]  # R's write.table gives its row names no header cell.
    width = len(header)
    named = max((i for i, cell in enumerate(header, 1) if cell), default=0)
    cells.check_size(name, width * len(body), cells.MAX_BYTES, "cells")
    for number, row in body:
        if len(row) != width:
            if not named <= len(row) <= max(width, shortest) or any(row[width:]):
                raise InputError(f"{name}, row {number}: {_misfit(row, width, separator)}")
            row[:] = (row + [""] * width)[:width]
    kept = []
    for i, title in enumerate(header):
        column = [row[i] for _, row in body]
        counts_rows = i == 0 and any(all(c == str(n) for n, c in enumerate(column, k)) for k in (0, 1))
        if title or (any(column) and not counts_rows):
            kept.append((" ".join(title.split()) or f"column {i + 1}", column))
    return tuple(title for title, _ in kept), tuple(column for _, column in kept)


def _misfit(row: list[str], width: int, separator: str) -> str:
    if len(row) == 1:
        return f"1 cell, {quote(row[0])}, but the header has {width}. Delete the row, or give every column a cell."
    return (
        f"{len(row)} cells, but the header has {width}. Give every column a cell, even if empty, "
        f"and put quotes around any cell that holds {separator!r}."
    )


def _assign(
    headers: Sequence[str], roles: Mapping[str, Sequence[str]], chosen: Mapping[str, str]
) -> dict[str, list[int]]:
    """Return the columns that fit each role best. A better claim takes a column from the other roles."""
    places = {role: matches(headers, header) for role, header in chosen.items()}
    whole, counted = [fold(header) for header in headers], [fold(_NUMBER_OF.sub("", header)) for header in headers]
    own = {role: [role] for role in roles}
    for keys, names in ((whole, own), (whole, roles), (counted, own), (counted, roles)):
        taken = {i for found in places.values() for i in found}
        for role in roles:
            if not places.get(role):
                usual = set(map(fold, names[role]))
                places[role] = [i for i, key in enumerate(keys) if key in usual and i not in taken]
    return places
