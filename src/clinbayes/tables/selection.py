"""The user's own say in the reading: which rows to keep, and which codes mean missing or zero."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.tables.cells import Gap, Nil, Quoted, quote, quote_all
from clinbayes.tables.numerals import match_key
from clinbayes.tables.options import Where
from clinbayes.tables.sheet import Sheet

EVERY_VALUE = "*"
_CONDITION = re.compile(r"(.*?[^\s<>!=])\s*(!=|==?)(.*)", re.DOTALL)


def recode(
    data: Sequence[Sequence[str]],
    missing: object,
    zero: object,
    quotes_text: bool,
    labelled: Sequence[Mapping[str, str]],
) -> tuple[Sequence[str], ...]:
    """Replace the codes for missing and for zero. Where a file quotes its text, as R does, a bare NA is missing.

    ``labelled`` has for each column the code behind each label, which is matched too.
    """
    gaps, nils = ({match_key(code) for code in _several(codes)} for codes in (missing, zero))
    if gaps & nils:
        raise InputError("The same code is given to --missing and to --zero. Give it to one of them.")
    if not (gaps or nils or quotes_text):
        return tuple(data)

    def recoded(column: Sequence[str], behind: Mapping[str, str]) -> list[str]:
        keys = {cell: match_key(cell) for cell in set(column) if cell and (gaps or nils)}
        new: dict[str, str] = {cell: Gap.of(cell) for cell, key in keys.items() if key in gaps}
        new |= {label: Gap.of(code) for label, code in behind.items() if match_key(code) in gaps}
        new |= {cell: Nil("0") for cell, key in keys.items() if key in nils}
        bare = Gap.of("NA")
        return [
            new.get(cell, bare if quotes_text and cell == "NA" and not isinstance(cell, Quoted) else cell)
            for cell in column
        ]

    return tuple(map(recoded, data, labelled))


def select(sheet: Sheet, where: Where | None) -> Sheet:
    """Keep the rows that meet every condition."""
    conditions: dict[tuple[int, bool], list[str]] = {}
    for name, equal, value in parse_conditions(where):
        conditions.setdefault((sheet.column(name).place, equal), []).append(value)
    keep, selection = np.ones(len(sheet), bool), []
    for (place, equal), values in conditions.items():
        if equal and EVERY_VALUE in values:
            continue
        column = sheet.unused()[place]
        sheet = sheet.filled_down(column)
        keep &= _among(sheet, column, values) == equal
        selection.append(f"{quote(column)} is {'' if equal else 'not '}{' or '.join(map(quote, values))}")
    if not keep.any():
        raise InputError(f"{sheet.name} has no row where {' and '.join(selection)}. Leave out a --where.")
    confirmed = frozenset(place for place, equal in conditions if equal)
    return replace(sheet.where(keep), _selection=tuple(selection), _confirmed=confirmed)


def _several(values: object) -> list[str]:
    if isinstance(values, Iterable) and not isinstance(values, str):
        return [str(value).strip() for value in values]
    return [] if values is None else [str(values).strip()]


def parse_conditions(where: Where | None) -> list[tuple[str, bool, str]]:
    """Each condition's column, whether it asks for equality, and its value."""
    if isinstance(where, Mapping):
        if empty := [str(name) for name, values in where.items() if not _several(values)]:
            raise InputError(f"where: give at least one value for {quote_all(empty)}.")
        return [(str(name), True, value) for name, values in where.items() for value in _several(values)]
    found = []
    for text in _several(where):
        if not (parts := _CONDITION.fullmatch(text)):
            raise InputError(f"--where {quote(text)}: write COLUMN=VALUE or COLUMN!=VALUE.")
        found.append((parts[1], parts[2] != "!=", parts[3].strip()))
    return found


def _among(sheet: Sheet, column: str, values: Sequence[str]) -> np.ndarray:
    """Which rows hold one of the values. A value that no row holds is a typing error."""
    cells = sheet.text(column)
    keys = {cell: match_key(cell) for cell in dict.fromkeys(cells)}
    values = [sheet.label_for(column, value) for value in values]
    for value in values:
        if match_key(value) not in keys.values():
            raise InputError(
                f"{sheet.name}: --where finds no {quote(value)} in {quote(column)}. Its values are {quote_all(keys)}."
            )
    sought = set(map(match_key, values))
    return np.array([keys[cell] in sought for cell in cells], bool)
