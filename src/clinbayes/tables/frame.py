"""A user's table as a checked DataFrame, for a model of their own."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.tables.cells import Source, quote, quote_all
from clinbayes.tables.kinds import misspellings, repeats
from clinbayes.tables.layout import read_table
from clinbayes.tables.numerals import label_key
from clinbayes.tables.options import Where
from clinbayes.tables.sheet import Sheet, name_rows

type Kind = str | Sequence[str]

_OUT_OF, _EVENT_IS = "count out of ", "event is "
_LABELS = ("name", "label")
_NUMBERS = ("count", "binary", "number", "positive", "probability")
_MOST_LEVELS = 200  # that are compared for their spelling
_OPTION = re.compile(r"--(missing|zero|where|sheet|encoding)\b")


@dataclass(frozen=True)
class Reading:
    """What `read_data` read: a sentence, a note on each row left out or label merged, and any concerns."""

    sentence: str
    notes: Sequence[str] = ()
    concerns: Sequence[str] = ()

    def __str__(self) -> str:
        return self.sentence


def read_data(
    source: Source,
    columns: Mapping[str, Kind],
    *,
    sheet: str | None = None,
    where: Where | None = None,
    missing: str | Sequence[str] | None = None,
    zero: str | Sequence[str] | None = None,
    encoding: str | None = None,
) -> Any:
    """Read some columns of a text, XLSX, SAS, Stata or SPSS file into a DataFrame that is safe to give to PyMC.

    A cell that is not of its column's kind is refused. Totals, and rows with a missing value, are left out and listed
    in ``attrs["reading"]``, which is for `analyse`. The keywords are the command line's options for files.

    Parameters
    ----------
    columns
        By header, what each column holds: ``"number"``, ``"positive"``, ``"probability"``, ``"binary"`` (0 or 1),
        ``"event is VALUE"`` (two values, read as 1 and 0), ``"count"``, ``"count out of COLUMN"``, ``"label"``,
        ``"name"`` (a label that no other row has), or the list of its levels. Labels become a Categorical, in the
        order of that list or else of their first appearance.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"Arm": ["drug", "placebo"], "Deaths": [3, 7]})
    >>> data = read_data(table, {"arm": ["placebo", "drug"], "deaths": "count"})
    >>> data.arm.cat.codes.tolist()
    [1, 0]
    """
    import pandas as pd

    _require_kinds(columns)
    try:
        table = read_table(
            source, {}, sheet=sheet, also=list(columns), where=where, missing=missing, zero=zero, encoding=encoding
        )
        table = _rows_of_data(table, columns)
        data = pd.DataFrame({name: _column(table, name, kind) for name, kind in columns.items()})
    except InputError as error:
        raise InputError(_for_a_script(str(error))) from None
    sentence = table.account(f"{len(table):,} row{'s' * (len(table) != 1)}", *columns)
    data.attrs["reading"] = Reading(sentence, table.notes, tuple(map(_for_a_script, table.concerns)))
    return data


def _require_kinds(columns: Mapping[str, Kind]) -> None:
    if not isinstance(columns, Mapping) or not columns:
        raise InputError("Say what each column holds, as in {'hospital': 'name', 'deaths': 'count'}.")
    shares = [_OUT_OF + name for name, kind in columns.items() if _is_count(kind)]
    for name, kind in columns.items():
        if isinstance(kind, str):
            known = kind in (*_LABELS, *_NUMBERS, *shares) or kind.startswith(_EVENT_IS)
        else:
            known = isinstance(kind, list | tuple) and len({label_key(level) for level in kind}) == len(kind) > 0
        if not known:
            raise InputError(
                f"The column {quote(name)} cannot be read as {kind!r}. Give a list of distinct levels, "
                f"or one of {quote_all([*_LABELS, *_NUMBERS])}, or '{_OUT_OF}' and another column of counts, "
                f"or '{_EVENT_IS}' and a value."
            )


def _is_count(kind: Kind) -> bool:
    return isinstance(kind, str) and kind.startswith("count")


def _is_label(kind: Kind) -> bool:
    return not isinstance(kind, str) or kind in _LABELS


def _rows_of_data(table: Sheet, columns: Mapping[str, Kind]) -> Sheet:
    """Leave out the rows that are totals or incomplete."""
    labels = [name for name, kind in columns.items() if _is_label(kind)]
    counts = [name for name, kind in columns.items() if _is_count(kind)]
    for name in labels:
        table = _without_totals(table.filled_down(name), name, columns[name])
    if counts and len(table):
        table.require_one_kind(*columns, within=labels)
        table = table.without_sums(labels[0] if labels else None, *counts)
    table = table.complete(*columns, nil=counts)
    if not len(table):
        raise InputError(f"{table.name} has no rows of data.")
    for name in (name for name, kind in columns.items() if kind in ("number", "positive")):
        table = table.doubting_codes(name)
    unlisted = [name for name in labels if columns[name] == "label"]
    return table.noting(concerns=[doubt for name in unlisted for doubt in _slips(table, name)])


def _slips(table: Sheet, name: str) -> Iterator[str]:
    """A sentence on each level that may be a misspelling. Labels that seldom repeat are names, and may be alike."""
    if len(table.labels(name)[1]) > min(_MOST_LEVELS, len(table) / 2):
        return
    for rows, usual in misspellings(table, name):
        rare = table.where(rows)
        yield (
            f"In {quote(table.header(name))}, {quote(rare.text(name)[0])} ({name_rows(rare.rows)}) is a level of its "
            f"own, but may be a misspelling of {quote(usual)}. Correct it, or list the levels in place of 'label'."
        )


def _without_totals(table: Sheet, name: str, kind: Kind) -> Sheet:
    """A label such as "Combined" marks a summary, unless it is a listed level. In many rows it may be an arm."""
    rest = table.without_totals(name)
    removed = set(map(label_key, table.text(name))) - set(map(label_key, rest.text(name)))
    if not isinstance(kind, str):
        return table if removed & set(map(label_key, kind)) else rest
    if kind == "label" and len(table) - len(rest) > len(removed):
        doubt = (
            f"{len(table) - len(rest):,} rows were left out, since {quote(table.header(name))} marks them as summaries."
        )
        return rest.noting(concerns=[f"{doubt} If they are data, list that column's levels in place of 'label'."])
    return rest


def _column(table: Sheet, name: str, kind: Kind) -> Any:
    if isinstance(kind, str) and kind.startswith(_EVENT_IS):
        return _events(table, name, kind.removeprefix(_EVENT_IS))
    if isinstance(kind, str) and kind not in _LABELS:
        return _counts(table, name, kind) if _is_count(kind) else _numbers(table, name, kind)
    return _labels(table, name, kind)


def _labels(table: Sheet, name: str, kind: Kind) -> Any:
    import pandas as pd

    codes, found = table.labels(name)
    if kind == "name":
        table.refuse(repeats(codes.tolist()), name, "is also in an earlier row. Give each row its own name")
    if isinstance(kind, str):
        return pd.Categorical.from_codes(codes, found)

    levels = [str(level) for level in kind]
    places = {label_key(level): place for place, level in enumerate(levels)}
    codes = np.array([places.get(label_key(label), -1) for label in found])[codes]
    table.refuse(codes < 0, name, f"is none of the levels {quote_all(levels)}. Correct the cell, or the list of levels")
    if absent := [level for place, level in enumerate(levels) if place not in codes]:
        raise InputError(f"{table.name} has no complete row where {quote(table.header(name))} is {quote(absent[0])}.")
    return pd.Categorical.from_codes(codes, list(kind), ordered=True)  # or Bambi would sort them


def _events(table: Sheet, name: str, event: str) -> Any:
    codes, found = table.labels(name)
    is_event = np.array([label_key(label) == label_key(event) for label in found])
    if is_event.sum() != 1 or len(found) > 2:
        header = quote(table.header(name))
        raise InputError(f"{header} holds {quote_all(found)}, and needs {quote(event)} and at most one other value.")
    return is_event[codes].astype(np.int64)


def _counts(table: Sheet, name: str, kind: str) -> Any:
    counts = table.counts(name)
    if kind.startswith(_OUT_OF):
        total = kind.removeprefix(_OUT_OF)
        table.refuse(counts > table.counts(total), name, f"is more than the row's {quote(table.header(total))}")
    return counts.astype(np.int64)


def _numbers(table: Sheet, name: str, kind: str) -> Any:
    if kind == "binary":
        problem = f"is not 0 or 1. If the column has two other values, write '{_EVENT_IS}VALUE' in place of 'binary'"
        table.refuse(~np.isin(table.glance(name), (0, 1)), name, problem)
        return table.numbers(name).astype(np.int64)
    values = table.numbers(name)
    if kind == "positive":
        table.refuse(values <= 0, name, "must be above 0")
    if kind == "probability":
        table.refuse((values <= 0) | (values >= 1), name, "must be between 0 and 1, and neither of those")
    return values


def _for_a_script(message: str) -> str:
    """The reader's advice names options of the command line, which in a script are keywords."""
    if not (option := _OPTION.search(message)):
        return message
    return f'{message} In a script, {option[0]} VALUE is the keyword {option[1]}="VALUE" of cb.read_data.'
