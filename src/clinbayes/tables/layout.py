"""Finding the separator, the header row and the column of each role."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

from clinbayes.core.errors import InputError
from clinbayes.tables import cells
from clinbayes.tables.cells import Row, Source, listing, quote
from clinbayes.tables.numerals import is_number
from clinbayes.tables.options import Where
from clinbayes.tables.selection import recode, select
from clinbayes.tables.sheet import Sheet, fold, matches

HEAD = 50  # The header is sought in this many non-empty rows.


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
) -> Sheet:
    """Read a table and find the column of each role.

    Parameters
    ----------
    source
        A CSV, TSV or XLSX file, ``"-"`` for standard input, or a DataFrame.
    roles
        Each role's usual header names. The role's own name always counts, and wins over them.
    columns
        The user's choice of column for some roles, which wins over all names.
    sheet
        The sheet of a workbook, needed when several hold data.
    also
        Further columns that the user asked for, such as covariates. They must exist.
    """
    chosen = {}
    for role, choice in (columns or {}).items():
        if not (found := matches(list(roles), role)):
            raise InputError(f"--column: there is no role {quote(role)}. The roles are {listing(roles)}.")
        chosen[list(roles)[found[0]]] = choice
    wanted = {fold(name): role for role, usual in roles.items() for name in (role, *usual)}
    wanted |= {fold(name): name for name in also} | {fold(name): role for role, name in chosen.items()}
    wanted.pop("", None)

    name, rows, separator = _load(source, sheet, encoding, wanted)
    start = _find_header(rows[:HEAD], wanted)[0] if rows and rows[0][0] else 0  # Row 0 is a DataFrame's.
    if len(rows) < start + 2:
        raise InputError(f"{name} has no rows of data. It needs a header row with the data under it.")
    header, body = rows[start][1], rows[start + 1 :]
    end = len(body) if rows[0][0] == 0 else _find_footnotes(header, body)
    notes = [f"Row {n} is left out: it is above the header." for n, _ in rows[:start]]
    notes += [f"Row {n} is left out: it is a note under the table." for n, _ in body[end:]]
    headers, data = _columns(name, header, body[:end], separator)
    for asked in (*chosen.values(), *also):
        if not matches(headers, asked):
            raise InputError(f"{name} has no column {quote(asked)}. Its columns are {listing(headers)}.")
    places = _assign(headers, roles, chosen)
    data = recode(data, missing, zero)
    table = Sheet(name, headers, tuple(n for n, _ in body[:end]), data, range(end), places, separator, notes)
    return select(table, where)


def _load(
    source: Source, sheet: str | None, encoding: str | None, wanted: Mapping[str, str]
) -> tuple[str, list[Row], str]:
    """Return the source's name, its non-empty rows and its separator, if it has one."""
    if not isinstance(source, str | os.PathLike | cells.Content):
        if not hasattr(source, "iloc") or source.ndim != 2:
            raise InputError(f"Give a file's path or a pandas DataFrame, not a {type(source).__name__}.")
        return "DataFrame", cells.frame_rows(source), ""
    name, data = cells.read_bytes(source)
    if data.startswith(b"PK\x03\x04"):
        return *cells.workbook_rows(name, data, sheet), ""
    if sheet is not None:
        raise InputError(f"{name} is not an XLSX workbook, so it has no sheets. Leave out --sheet.")
    lines = cells.text_lines(name, data, encoding)

    def fit(separator: str) -> tuple[int, int, int]:
        head = list(islice(cells.text_rows(name, lines, separator, strict=False), HEAD))
        start, hits = _find_header(head, wanted) if head else (0, 0)
        widths = [len(row) for _, row in head[start:]] or [0]
        if widths[0] == 1 and not any(is_number(row[0]) for _, row in head[start + 1 : start + 2]):
            hits = 0  # A lone name over text is more likely a title than a table of one column.
        return hits, widths.count(widths[0]) if widths[0] > 1 else -(separator != ","), widths[0]

    if lines and (declared := re.fullmatch(r'"?sep=([,;\t|:])"?[,;\s]*', lines[0], re.IGNORECASE)):
        separator, lines[0] = declared[1], "\n"
    else:
        separator = max("\t;,|", key=fit)
    return name, list(cells.text_rows(name, lines, separator)), separator


def _find_header(head: list[Row], wanted: Mapping[str, str]) -> tuple[int, int]:
    """Return the header's place and how many wanted columns it names."""
    filled = [sum(map(bool, row)) for _, row in head]
    hits = [len({wanted[key] for cell in row if (key := fold(cell)) in wanted}) for _, row in head]
    best = hits.index(max(hits))
    if hits[best] < 2:  # One usual name may be a title, or a label such as "Total": go by shape.
        width = Counter(reversed(filled)).most_common(1)[0][0]
        wide = [i for i, count in enumerate(filled) if 2 * count > width or (i == 0 and not head[0][1][0] and hits[0])]
        named = (i for i in wide if hits[i] and filled[i] > max(filled[:i], default=0))
        best = next((i for i in named if not any(map(is_number, head[i][1]))), wide[0])
    return best, hits[best]


def _find_footnotes(header: list[str], body: list[Row]) -> int:
    """Return where the data end: before final rows of one text cell that follow an empty row."""
    end = len(body)
    for i in range(len(body) - 1, 0, -1) if sum(map(bool, header)) > 1 else ():
        filled = list(filter(None, body[i][1]))
        if len(filled) > 1 or is_number(filled[0]):
            break
        if body[i][0] > body[i - 1][0] + 1:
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
                raise InputError(
                    f"{name}, row {number}: {len(row)} cell(s), but the header has {width}. Give every "
                    f"column a cell, even if empty, and put quotes around any cell that holds {separator!r}."
                )
            row[:] = (row + [""] * width)[:width]
    kept = []
    for i, title in enumerate(header):
        column = [row[i] for _, row in body]
        counts_rows = i == 0 and any(all(c == str(n) for n, c in enumerate(column, k)) for k in (0, 1))
        if title or (any(column) and not counts_rows):
            kept.append((" ".join(title.split()) or f"column {i + 1}", column))
    return tuple(title for title, _ in kept), tuple(column for _, column in kept)


def _assign(
    headers: Sequence[str], roles: Mapping[str, Sequence[str]], chosen: Mapping[str, str]
) -> dict[str, list[int]]:
    """Return the columns that fit each role best. A better claim takes a column from the other roles."""
    places = {role: matches(headers, header) for role, header in chosen.items()}
    keys = [fold(header) for header in headers]
    for names in ({role: [role] for role in roles}, roles):
        taken = {i for found in places.values() for i in found}
        for role in roles:
            if not places.get(role):
                usual = set(map(fold, names[role]))
                places[role] = [i for i, key in enumerate(keys) if key in usual and i not in taken]
    return places
