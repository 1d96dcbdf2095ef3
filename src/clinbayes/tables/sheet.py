"""The rows of a table that an analysis uses, and the account of those that it leaves out or changes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clinbayes.core.errors import InputError
from clinbayes.core.text import listing
from clinbayes.tables import kinds, numerals, summaries
from clinbayes.tables.cells import Gap, quote
from clinbayes.tables.numerals import DASHES
from clinbayes.tables.typed import TypedColumns

MANY_LEFT_OUT = 0.1  # The share of rows that, if they are two or more, is a concern.
_FEW_ROWS = 3  # More than this, left out for one reason, share a sentence.


@dataclass(frozen=True, eq=False, kw_only=True)
class Sheet(TypedColumns):
    """A table from `read_table`. A *key* is a role or a column's header; the role wins."""

    _notes: list[str] = field(repr=False)
    _lost: int = 0  # Rows of data left out.
    _aside: int = 0  # Rows left out that were never data.
    _selection: tuple[str, ...] = ()
    _hidden: frozenset[int] = field(default=frozenset(), repr=False)
    _doubts: tuple[str, ...] = ()
    _totals: tuple[int, ...] = field(default=(), repr=False)  # Rows left out as totals, by their place in the data.

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences for a report on the rows left out and the labels merged so far."""
        return tuple(dict.fromkeys(self._notes))

    @property
    def concerns(self) -> tuple[str, ...]:
        """Sentences on the reading that should change how the answer is read."""
        found, given = list(self._doubts), self._lost + len(self)
        if self._lost > max(1, MANY_LEFT_OUT * given):
            found.append(
                f"{self._lost:,} of the {given:,} rows of data were left out. "
                "The answer may not hold if they differ from the rest."
            )
        if hidden := [row for row in self.rows if row in self._hidden]:
            found.append(
                f"The workbook hides or filters out {name_rows(hidden)}, which the analysis includes. "
                "To use only some rows, choose them with --where COLUMN=VALUE."
            )
        return tuple(found)

    def account(self, what: str, *keys: str) -> str:
        """Say what was read, from which columns, and how many rows were left out."""
        out = self._lost + self._aside
        left = {0: "no row was", 1: "1 row was"}.get(out, f"{out:,} rows were")
        return f"{self.source_of(what, *keys)}; {left} left out."

    def source_of(self, what: str, *keys: str) -> str:
        """Begin a sentence that says what was read, and from which columns and rows."""
        headers = [quote(header) for header in dict.fromkeys(map(self.header, keys))]
        source = f" from the column{'s' * (len(headers) > 1)} {listing(headers)}" if headers else ""
        selection = f", where {' and '.join(self._selection)}" if self._selection else ""
        hidden = sum(row in self._hidden for row in self.rows)
        included = f", including {hidden:,} hidden row{'s' * (hidden > 1)}" if hidden else ""
        return f"Read {what}{source}{selection}{included}"

    def noting(self, *notes: str, concerns: Iterable[str] = ()) -> "Sheet":
        """Add sentences to `notes` and to `concerns`."""
        return replace(self, _notes=[*self._notes, *notes], _doubts=(*self._doubts, *concerns))

    def leave_out(self, mask: ArrayLike, reason: str, *, data: bool = True) -> "Sheet":
        """Leave out, and note, the rows where a mask is true. ``data=False`` is for rows that were never data."""
        return self._without(dict.fromkeys(np.flatnonzero(mask).tolist(), reason.rstrip(".")), data)

    def labels(self, key: str) -> tuple[NDArray[np.intp], tuple[str, ...]]:
        """Return each row's code and the level names, in order of first appearance.

        Labels that differ only by case or spacing are one level, under its commonest spelling, and this call adds
        that to `notes`. An empty cell is refused; `complete` leaves such rows out.
        """
        cells = self.text(key)
        self.refuse([not cell for cell in cells], key, "needs a label. Fill it in, or remove the row")
        times, spellings = Counter(cells), defaultdict(list)
        for cell in times:
            spellings[numerals.label_key(cell)].append(cell)
        codes = {cell: code for code, alike in enumerate(spellings.values()) for cell in alike}
        names = tuple(max(alike, key=times.__getitem__) for alike in spellings.values())
        for cell, code in codes.items():
            if cell != names[code]:
                self._notes.append(f"In {quote(self.header(key))}, {quote(cell)} is read as {quote(names[code])}.")
        return np.array([codes[cell] for cell in cells], np.intp), names

    def copying(self, key: str, sources: Iterable[int]) -> "Sheet":
        """Give each row, in one column, the cell of the row at its place in ``sources``."""
        data, cells = list(self._data), self._cells(key)
        column = data[self._place(key)] = list(data[self._place(key)])
        for row, source in zip(self._kept, sources, strict=True):
            column[row] = cells[source]
        return replace(self, _data=tuple(data))

    def where(self, mask: ArrayLike) -> "Sheet":
        """Keep the rows where a Boolean mask is true, without a note."""
        return self.taking(np.arange(len(self))[np.asarray(mask, bool)])

    def taking(self, indices: ArrayLike) -> "Sheet":
        """Keep the rows at some places, which may repeat, without a note."""
        places = np.asarray(indices).tolist()
        rows, kept = tuple(self.rows[i] for i in places), [self._kept[i] for i in places]
        return replace(self, rows=rows, _kept=kept, _notes=list(self._notes))

    def complete(self, *keys: str, nil: Sequence[str] = ()) -> "Sheet":
        """Leave out, and note, each row that misses any key.

        The keys in ``nil`` count events. There a dash may mean 0, so it is refused until the user says which.
        """
        self.require(*keys)
        if nil:  # A row with nothing but dashes, such as a row of units, is left out whatever they mean.
            is_blank = np.all([[cell in DASHES or not cell for cell in self._cells(key)] for key in keys], axis=0)
            doubted = self.where(~is_blank) if is_blank.any() and set(keys) - set(nil) else self
            for key in nil:
                doubted._refuse_dashes(key)
        reasons: dict[int, str] = {}
        for key in keys:
            for i, cell in self._gaps(key, zero_applies=not nil or key in nil).items():
                state = f"missing ({quote(cell)})" if cell else "empty"
                reasons.setdefault(i, f"{quote(self.header(key))} is {state}")
        if reasons and len(reasons) == len(self):
            raise InputError(f"{self.name} has no complete row. In row {self.rows[0]}, {reasons[0]}. Fill it in.")
        return self._without(reasons)

    def filled_down(self, key: str) -> "Sheet":
        """Repeat labels that are written once, on the first row of each block, as merged cells are in a CSV."""
        cells = self._cells(key)
        blank = [not cell and not isinstance(cell, Gap) for cell in cells]
        labels = [cell for cell in cells if cell]
        heads = sum(not first and second for first, second in pairwise(blank))
        if heads < 2 or blank[0] or 2 * heads <= len(labels) or len(set(labels)) < len(labels):
            return self
        if heads < len(labels) and 2 * sum(blank) < len(cells):
            self.refuse(blank, key, "may stand for the label above it. Fill it in, or delete the row")
        data = list(self._data)
        column = data[self._place(key)] = list(data[self._place(key)])
        for (above, row), empty in zip(pairwise(self._kept), blank[1:], strict=True):
            column[row] = column[above] if empty else column[row]
        note = f"In {quote(self.header(key))}, an empty cell is read as the label above it."
        return replace(self, _data=tuple(data)).noting(note)

    def without_totals(self, label_key: str) -> "Sheet":
        """Leave out, and note, the rows labelled Total, Overall, Mean or the like."""
        cells = self._cells(label_key)
        found = {i: cell for i, cell in enumerate(cells) if summaries.SUMMARY.fullmatch(cell)}
        totals = [self._kept[i] for i, cell in found.items() if summaries.TOTAL.search(cell)]
        rest = self._without({i: f"{quote(cell)} marks a summary row" for i, cell in found.items()}, data=False)
        return replace(rest, _totals=(*self._totals, *totals))

    def without_sums(self, label_key: str | None, *keys: str) -> "Sheet":
        """Deal with the rows that are, in every one of ``keys``, the sum of their neighbours or of all other rows.

        With no label, or one such as "All sites", such a row is left out and noted. Otherwise it is refused, unless
        chance explains it. A row that `without_totals` left out, and that is no such sum, is a concern.
        """
        rest = summaries.without_sums(self, label_key, keys)
        if self._selection or not self._totals:
            return rest
        totals = replace(self, _kept=self._totals, rows=(0,) * len(self._totals))
        return rest.noting(
            concerns=summaries.wrong_totals(rest, totals, np.searchsorted(rest._kept, self._totals), keys)
        )

    def require_one_kind(self, *used: str, within: Sequence[str] = ()) -> None:
        """Refuse rows that an unused column, such as outcome or visit, shows to be of several kinds.

        With ``within``, only rows that agree in those keys are compared, such as the rows of one study.
        """
        kinds.require_one_kind(self, kinds.named(self.unused(*used), kinds.MEASURES, kinds.VISITS), within)

    def doubting_codes(self, *keys: str) -> "Sheet":
        """Add a concern for numbers such as -99 or 999 that lie far from all others in these columns."""
        values = np.concatenate([self.numbers(key) for key in keys])
        concerns = []
        for code in numerals.likely_codes(values):
            rows = sorted({self.rows[i % len(self)] for i in np.flatnonzero(values == code)})
            concerns.append(
                f"The value {code:g} in {name_rows(rows)} is far from all others, and looks like a code for a missing "
                f"value. It was analysed as a number; if it is a code, give --missing={code:g}."
            )
        return self.noting(concerns=concerns)

    def _without(self, reasons: Mapping[int, str], data: bool = True) -> "Sheet":
        rest = self.where([i not in reasons for i in range(len(self))])
        by_reason: dict[str, list[str]] = {}
        for i in sorted(reasons):
            by_reason.setdefault(reasons[i], []).append(str(self.rows[i]))
        for reason, rows in by_reason.items():
            if len(rows) > _FEW_ROWS:
                rest._notes.append(f"Rows {listing(rows)} are left out: in each, {reason}.")
            else:
                rest._notes.extend(f"Row {row} is left out: {reason}." for row in rows)
        if data:
            return replace(rest, _lost=self._lost + len(reasons))
        return replace(rest, _aside=self._aside + len(reasons))


def name_rows(numbers: Sequence[int]) -> str:
    """Write ``rows 3, 4 and 9``."""
    more = [f"{len(numbers) - 10:,} more"] if len(numbers) > 10 else []
    return f"row{'s' * (len(numbers) > 1)} {listing([*map(str, numbers[:10]), *more])}"
