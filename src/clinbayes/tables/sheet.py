"""A table's columns as text, labels, numbers or counts."""

import functools
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clinbayes.core.errors import InputError
from clinbayes.tables.cells import Uncalculated, listing, quote
from clinbayes.tables.numerals import MISSING, fault, is_ambiguous, is_number, marks_shown, parse

_SUMMARY = re.compile(
    r"\W*((grand|sub|overall)[ -]?)?"
    r"(totals?|overall|sum|mean|average|median|pooled|summary|combined|all (studies|trials))"
    r"\W*(?:(?<=\().*)?",
    re.IGNORECASE,
)


@functools.lru_cache(4096)
def fold(name: str) -> str:
    """Reduce a header to what does not vary with case, spacing or punctuation."""
    return re.sub(r"[^\w%]|_", "", unicodedata.normalize("NFKC", name).casefold())


def matches(headers: Sequence[str], name: str) -> list[int]:
    """Return the places of the headers that equal a name or, failing that, fold to it."""
    exact, key = [i for i, header in enumerate(headers) if header == name], fold(name)
    return exact or [i for i, header in enumerate(headers) if key and fold(header) == key]


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table from `read_table`. A *key* is a role or a column's header; the role wins.

    Attributes
    ----------
    name
        The source, as messages name it.
    headers
        The columns' headers.
    rows
        Each row's number as the user sees it. A DataFrame's rows count from 1.
    """

    name: str
    headers: tuple[str, ...]
    rows: tuple[int, ...] = field(repr=False)
    _data: tuple[Sequence[str], ...] = field(repr=False)  # Whole columns, so subsets read numbers alike.
    _kept: Sequence[int] = field(repr=False)
    _roles: Mapping[str, list[int]] = field(repr=False)
    _separator: str = field(repr=False)
    _notes: list[str] = field(repr=False)
    _lost: int = 0  # Rows of data left out.
    _aside: int = 0  # Rows left out that were never data.
    _selection: str = ""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences for a report on the rows left out and the labels merged so far."""
        return tuple(dict.fromkeys(self._notes))

    @property
    def concerns(self) -> tuple[str, ...]:
        """Sentences on the reading that should change how the answer is read."""
        if self._lost > 1 and self._lost > 0.1 * (self._lost + len(self)):
            return (f"{self._lost} of {self._lost + len(self)} rows of data were left out.",)
        return ()

    def account(self, what: str, *keys: str) -> str:
        """Say what was read, from which columns, and how many rows were left out."""
        columns = listing(dict.fromkeys(map(self.header, keys)))
        out = self._lost + self._aside
        left = "no row was" if not out else "1 row was" if out == 1 else f"{out:,} rows were"
        return f"Read {what} from the columns {columns}{self._selection}; {left} left out."

    def unused(self, *keys: str) -> list[str]:
        """Return the headers of the columns that none of the keys names."""
        used = {place for key in keys for place in self._places(key)}
        return [header for i, header in enumerate(self.headers) if i not in used]

    def leave_out(self, mask: ArrayLike, reason: str, *, data: bool = True) -> "Sheet":
        """Leave out, and note, the rows where a mask is true. ``data=False`` is for rows that were never data."""
        return self._without(dict.fromkeys(np.flatnonzero(mask).tolist(), reason.rstrip(".")), data)

    def has(self, *keys: str) -> bool:
        """Whether at least one column fits each key."""
        return all(map(self._places, keys))

    def header(self, key: str) -> str:
        """Return the header of a key's column."""
        return self.headers[self._place(key)]

    def require(self, *keys: str) -> None:
        """Raise `InputError` unless exactly one column fits each key."""
        if absent := [key for key in keys if not self.has(key)]:
            options = " ".join(f"--column {key}=NAME" for key in absent if key in self._roles)
            raise InputError(
                f"{self.name} has no column for {listing(absent)}. Its columns are {listing(self.headers)}."
                + (f" Say which is which with {options}." if options else "")
            )
        for key in keys:
            if len(places := self._places(key)) > 1:
                names = [self.headers[i] for i in places]
                choose = key in self._roles and len(set(names)) > 1
                mend = f"Choose one with --column {key}=NAME" if choose else "Give each its own header"
                raise InputError(f"{self.name}: several columns fit {quote(key)}: {listing(names)}. {mend}.")

    def text(self, key: str) -> list[str]:
        """Return a column as text, with ``""`` for an empty cell. A label such as ``NA`` stays text."""
        return [" ".join(cell.split()) for cell in self._cells(key)]

    def labels(self, key: str) -> tuple[NDArray[np.intp], tuple[str, ...]]:
        """Return each row's code and the level names, in order of first appearance.

        Labels that differ only by case or spacing are one level, which this call adds to `notes`.
        An empty cell is refused; `complete` leaves such rows out.
        """
        cells = self.text(key)
        self.refuse([not cell for cell in cells], key, "needs a label. Fill it in, or remove the row")
        levels: dict[str, tuple[int, str]] = {}
        codes, header = {}, quote(self.header(key))
        for cell in dict.fromkeys(cells):
            folded = "".join(unicodedata.normalize("NFC", cell).casefold().split())
            codes[cell], first = levels.setdefault(folded, (len(levels), cell))
            if cell != first:
                self._notes.append(f"In {header}, {quote(cell)} is read as {quote(first)}.")
        return np.array([codes[cell] for cell in cells], np.intp), tuple(name for _, name in levels.values())

    def numbers(self, key: str) -> NDArray[np.float64]:
        """Return a column as finite numbers, with NaN where missing."""
        return self._parse(key, whole=False)

    def counts(self, key: str) -> NDArray[np.float64]:
        """Return a column as whole numbers from 0 up, with NaN where missing."""
        values = self._parse(key, whole=True)
        self.refuse((values < 0) | (values % 1 > 0), key, "is not a count. Write a whole number, 0 or more")
        return values

    def is_numeric(self, key: str) -> bool:
        """Whether a column holds numbers rather than labels. Stray text among numbers is refused."""
        return _mostly_numbers(self._cells(key)) and not np.isnan(self.numbers(key)).all()

    def where(self, mask: ArrayLike) -> "Sheet":
        """Keep the rows where a Boolean mask is true, without a note."""
        places = np.arange(len(self))[np.asarray(mask, bool)].tolist()
        rows, kept = tuple(self.rows[i] for i in places), [self._kept[i] for i in places]
        return replace(self, rows=rows, _kept=kept, _notes=list(self._notes))

    def complete(self, *keys: str, nil: Sequence[str] = ()) -> "Sheet":
        """Leave out, and note, each row that misses any key. ``NA`` is missing only among numbers."""
        self.require(*keys)
        for key in nil:
            self._refuse_dashes(key)
        reasons: dict[int, str] = {}
        for key in keys:
            header = quote(self.header(key))
            gaps = {i: cell for i, cell in enumerate(self._cells(key)) if cell.lower() in MISSING}
            numeric = any(gaps.values()) and _mostly_numbers(self._data[self._place(key)])
            for i, cell in gaps.items():
                if numeric or not cell:
                    reasons.setdefault(i, f"{header} is " + (f"missing ({quote(cell)})" if cell else "empty"))
        if reasons and len(reasons) == len(self):
            raise InputError(f"{self.name} has no complete row. In row {self.rows[0]}, {reasons[0]}. Fill it in.")
        return self._without(reasons)

    def without_totals(self, label_key: str) -> "Sheet":
        """Leave out, and note, the rows labelled Total, Overall, Mean or the like."""
        found = {i: cell for i, cell in enumerate(self._cells(label_key)) if _SUMMARY.fullmatch(cell)}
        return self._without({i: f"{quote(cell)} marks a summary row" for i, cell in found.items()}, False)

    def without_sums(self, label_key: str | None, *keys: str) -> "Sheet":
        """Deal with a first or last row that is the sum of the others in every one of ``keys``.

        With no label, or one such as "All sites", it is left out and noted. Otherwise it is refused, unless there
        are so few rows that chance explains it.
        """
        values = np.nan_to_num(np.column_stack([self.numbers(key) for key in keys]))
        for i in (len(self) - 1, 0) if len(self) > 2 else ():
            if values[i].any() and np.allclose(2 * values[i], values.sum(axis=0), rtol=1e-9, atol=0):
                label = self.text(label_key)[i] if label_key else "unnamed"
                if re.search(r"^$|\b(all|totals?|overall|sum|combined|pooled)\b", label, re.IGNORECASE):
                    return self._without({i: "it is the sum of the other rows"}, False)
                if len(self) > 3 and values[i].all():
                    mend = "Delete the row if it is a total; if not, move it between two others"
                    raise self.error(i, keys[0], f"and the row's other counts are the sums of the other rows. {mend}")
        return self

    def refuse(self, mask: ArrayLike, key: str, problem: str) -> None:
        """Raise `error` for the first row where a mask is true, if there is one."""
        if (places := np.flatnonzero(mask)).size:
            raise self.error(int(places[0]), key, problem)

    def error(self, index: int, key: str, problem: str) -> InputError:
        """Return an error about one cell. `problem` follows the quoted cell: ``"is negative. Write ..."``."""
        cell = self._data[self._place(key)][self._kept[index]]
        place = f"{self.name}, row {self.rows[index]}, column {quote(self.header(key))}"
        return InputError(f"{place}: {quote(cell) if cell else 'the empty cell'} {problem.rstrip('.')}.")

    def _refuse_dashes(self, key: str) -> None:
        for i, cell in enumerate(self._cells(key)):
            if cell in ("-", "--", "–", "—", "−"):
                raise self.error(
                    i, key, f"may mean 0 or a missing value. Say which with --zero={cell} or --missing={cell}"
                )

    def _places(self, key: str) -> list[int]:
        return self._roles[key] if key in self._roles else matches(self.headers, key)

    def _place(self, key: str) -> int:
        self.require(key)
        return self._places(key)[0]

    def _cells(self, key: str) -> list[str]:
        column = self._data[self._place(key)]
        cells = [column[i] for i in self._kept]
        problem = "is a formula with no saved value. Open the workbook in a spreadsheet and save it again"
        self.refuse([isinstance(cell, Uncalculated) for cell in cells], key, problem)
        return cells

    def _without(self, reasons: Mapping[int, str], data: bool = True) -> "Sheet":
        rest = self.where([i not in reasons for i in range(len(self))])
        rest._notes.extend(f"Row {self.rows[i]} is left out: {reasons[i]}." for i in sorted(reasons))
        if data:
            return replace(rest, _lost=self._lost + len(reasons))
        return replace(rest, _aside=self._aside + len(reasons))

    def _mark(self, key: str, whole: bool) -> str | None:
        """Return a column's decimal mark, or None where a cell such as 1,234 cannot be settled."""
        column = self._data[self._place(key)]
        shown = marks_shown(column)[:1]
        used = {cell[-4] for cell in column if is_ambiguous(cell)}
        if not used:
            return shown[0] if shown else "."
        usual = {",": ".", ";": ","}.get(self._separator)
        shown = shown or marks_shown(chain(*self._data))
        if len(shown) == 1:  # The separator's usual decimal mark is never read as a thousands separator.
            return None if usual in used and shown[0] != usual else shown[0]
        return (usual or ".") if not whole and used == {usual or "."} else None

    def _parse(self, key: str, whole: bool) -> NDArray[np.float64]:
        mark, values = self._mark(key, whole), []
        for i, cell in enumerate(self._cells(key)):
            value = None if mark is None and is_ambiguous(cell) else parse(cell, mark or ".")
            if (value is None and cell.lower() not in MISSING) or math.isinf(value or 0):
                raise self.error(i, key, fault(cell))
            values.append(math.nan if value is None else value)
        return np.array(values, float)


def _mostly_numbers(cells: Sequence[str]) -> bool:
    given = [is_number(cell.rstrip("% ")) for cell in cells if cell.lower() not in MISSING]
    return not given or 2 * sum(given) > len(given)
