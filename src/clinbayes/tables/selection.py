"""The user's own say in the reading: which rows to keep, and which codes mean missing or zero."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.tables.cells import listing, quote
from clinbayes.tables.options import Where
from clinbayes.tables.sheet import Sheet


def _several(values: object) -> list[str]:
    if values is None:
        return []
    return [str(v) for v in values] if isinstance(values, Iterable) and not isinstance(values, str) else [str(values)]


def recode(data: Sequence[Sequence[str]], missing: object, zero: object) -> tuple[Sequence[str], ...]:
    """Replace the codes for missing and for zero."""
    codes = dict.fromkeys(_several(missing), "") | dict.fromkeys(_several(zero), "0")
    return tuple([codes.get(cell, cell) for cell in column] if codes else column for column in data)


def select(sheet: Sheet, where: Where | None) -> Sheet:
    """Keep the rows that meet every condition."""
    wanted: dict[str, list[str]] = {}
    if isinstance(where, Mapping):
        wanted = {column: _several(values) for column, values in where.items()}
    else:
        for condition in _several(where):
            column, _, value = condition.partition("=")
            wanted.setdefault(column.strip(), []).append(value.strip())
    for column, values in wanted.items():
        cells = sheet.text(column)
        keep = np.isin([cell.casefold() for cell in cells], [value.casefold() for value in values])
        if not keep.any():
            raise InputError(
                f"--where: {quote(column)} is never {listing(values)}, but {listing(dict.fromkeys(cells))}."
            )
        sheet = replace(sheet.where(keep), _selection=f"{sheet._selection}, where {column} is {listing(values)}")
    return sheet
