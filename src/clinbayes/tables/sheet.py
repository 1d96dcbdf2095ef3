"""A table's columns as text, labels, numbers or counts."""

import math
import re
import shlex
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clinbayes.core.errors import InputError
from clinbayes.core.text import listing
from clinbayes.tables import kinds, numerals, summaries
from clinbayes.tables.cells import Gap, Merged, Nil, Quoted, Uncalculated, quote, quote_all, where_option
from clinbayes.tables.headers import Column, matches
from clinbayes.tables.numerals import DASHES, MAYBE_LABELS, MISSING, NEVER_LABELS, mostly_numbers

MANY_LEFT_OUT = 0.1  # The share of rows that, if they are two or more, is a concern.
MIN_NUMBERED = 5  # Fewer consecutive numbers may well be counts.
_FEW_ROWS = 3  # More than this, left out for one reason, share a sentence.
_NOT_A_COUNT = "Write a whole number, 0 or more, or give --missing=CODE if it is a code for a missing value"
_CODE = re.compile(r"-9+|99+|-?(777+|888+|99+[78])")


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
    _selection: tuple[str, ...] = ()
    _hidden: frozenset[int] = field(default=frozenset(), repr=False)
    _chosen: frozenset[str] = frozenset()  # The roles given by --column.
    _confirmed: frozenset[int] = frozenset()  # The places of the columns whose values --where names.
    _doubts: tuple[str, ...] = ()
    _totals: tuple[int, ...] = field(default=(), repr=False)  # Rows left out as totals, by their place in the data.
    _titles: Mapping[str, str] = field(default_factory=dict, repr=False)  # By header, the column's label.
    _codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False)  # By header, each label's code.

    def __len__(self) -> int:
        return len(self.rows)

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

    def unused(self, *keys: str) -> list[str]:
        """Return the headers of the columns that none of the keys names. Each is a key to its own column."""
        used = {place for key in keys for place in self._places(key)}
        return [Column.at(header, i) for i, header in enumerate(self.headers) if i not in used]

    def column(self, name: str) -> Column:
        """Return a key to the column with this header, even if a role has the same name."""
        places = matches(self.headers, name)
        if not places:
            raise InputError(f"{self.name} has no column {quote(name)}. Its columns are {quote_all(self.headers)}.")
        if len(places) > 1:
            raise InputError(f"{self.name}: several columns fit {quote(name)}. Give each its own header.")
        return Column.at(self.headers[places[0]], places[0])

    def is_chosen(self, role: str) -> bool:
        """Whether the user named a role's column."""
        return role in self._chosen

    def is_confirmed(self, key: str) -> bool:
        """Whether ``--where`` names the values of a column, or ``*`` for all. Doubts about it are then settled."""
        return self._place(key) in self._confirmed

    def noting(self, *notes: str, concerns: Iterable[str] = ()) -> "Sheet":
        """Add sentences to `notes` and to `concerns`."""
        return replace(self, _notes=[*self._notes, *notes], _doubts=(*self._doubts, *concerns))

    def leave_out(self, mask: ArrayLike, reason: str, *, data: bool = True) -> "Sheet":
        """Leave out, and note, the rows where a mask is true. ``data=False`` is for rows that were never data."""
        return self._without(dict.fromkeys(np.flatnonzero(mask).tolist(), reason.rstrip(".")), data)

    def has(self, *keys: str) -> bool:
        """Whether at least one column fits each key."""
        return all(map(self._places, keys))

    def header(self, key: str) -> str:
        """Return the header of a key's column."""
        return self.headers[self._place(key)]

    def title(self, key: str) -> str:
        """Return a column's name for a report: the label that a SAS, Stata or SPSS file gives it, or its header."""
        return self._titles.get(self.header(key), self.header(key))

    def codes(self, key: str) -> Mapping[str, str]:
        """Return the code behind each of a column's value labels, if a Stata or SPSS file gives it any."""
        return self._codes.get(self.header(key), {})

    def label_for(self, key: str, value: str) -> str:
        """Return the value label that a user means by its code, or else the value as it is."""
        meant = {numerals.match_key(code): label for label, code in self.codes(key).items()}
        meant |= {numerals.match_key(label): label for label in self.codes(key)}
        return meant.get(numerals.match_key(value), value)

    def require(self, *keys: str) -> None:
        """Raise `InputError` unless exactly one column fits each key."""
        if absent := [key for key in keys if not self.has(key)]:
            options = " ".join(f"--column {key}=NAME" for key in absent if key in self._roles)
            raise InputError(
                f"{self.name} has no column for {quote_all(absent)}. Its columns are {quote_all(self.headers)}."
                + (f" Say which is which with {options}." if options else "")
            )
        for key in keys:
            if len(places := self._places(key)) > 1:
                names = [self.headers[i] for i in places]
                choose = key in self._roles and len(set(names)) > 1
                fix = f"Choose one with --column {key}=NAME" if choose else "Give each its own header"
                raise InputError(f"{self.name}: several columns fit {quote(key)}: {quote_all(names)}. {fix}.")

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
            folded = "".join(unicodedata.normalize("NFKC", cell).casefold().split())
            codes[cell], first = levels.setdefault(folded, (len(levels), cell))
            if cell != first:
                self._notes.append(f"In {header}, {quote(cell)} is read as {quote(first)}.")
        return np.array([codes[cell] for cell in cells], np.intp), tuple(name for _, name in levels.values())

    def gaps(self, key: str) -> NDArray[np.bool_]:
        """Return whether each row's value is missing, as `complete` judges it."""
        mask = np.zeros(len(self), bool)
        mask[list(self._gaps(key, zero_applies=True))] = True
        return mask

    def copying(self, key: str, sources: Iterable[int]) -> "Sheet":
        """Give each row, in one column, the cell of the row at its place in ``sources``."""
        data, cells = list(self._data), self._cells(key)
        column = data[self._place(key)] = list(data[self._place(key)])
        for row, source in zip(self._kept, sources, strict=True):
            column[row] = cells[source]
        return replace(self, _data=tuple(data))

    def numbers(self, key: str) -> NDArray[np.float64]:
        """Return a column as finite numbers, with NaN where missing."""
        return self._parse(key, whole=False)

    def counts(self, key: str, *, nil: bool = False) -> NDArray[np.float64]:
        """Return a column as whole numbers from 0 up, with NaN where missing. With ``nil``, a dash is refused."""
        if nil:
            self._refuse_dashes(key)
        self.refuse_merged(key)
        values = self._parse(key, whole=True)
        self.refuse((values < 0) | (values % 1 > 0), key, "is not a count. " + _NOT_A_COUNT)
        return values

    def glance(self, key: str) -> NDArray[np.float64]:
        """Return a column's numbers, with or without a percent sign, and NaN for anything else. It never refuses."""
        column = self._data[self._place(key)]
        mark = numerals.decimal_mark(column, self._data, self._separator, whole=False) or "."
        values = np.array([numerals.parse(_unsigned(column[i]), mark) for i in self._kept], float)
        return np.where(np.isfinite(values), values, np.nan)

    def shown(self, key: str) -> list[str]:
        """Return a column that the analysis only looks at, folded for comparison. It never refuses."""
        column = self._data[self._place(key)]
        return [" ".join(column[i].casefold().split()) for i in self._kept]

    def is_numeric(self, key: str) -> bool:
        """Whether a column holds numbers rather than labels. Stray text among numbers is refused."""
        return mostly_numbers(self._cells(key)) and not np.isnan(self.numbers(key)).all()

    def is_numbering(self, key: str) -> bool:
        """Whether a column only numbers the rows: 1, 2, 3 and so on, or in any order if the rows are many."""
        numbers = [int(cell) for cell in self._data[self._place(key)] if cell.isdecimal() and len(cell) < 10]
        if len(numbers) >= 2 * MIN_NUMBERED:
            numbers.sort()
        consecutive = all(b == a + 1 for a, b in pairwise(numbers))
        return len(numbers) >= MIN_NUMBERED and consecutive and (numbers[0] <= 1 or len(numbers) >= 2 * MIN_NUMBERED)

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
        for key in nil:
            self._refuse_dashes(key)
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
        for code in likely_codes(values):
            rows = sorted({self.rows[i % len(self)] for i in np.flatnonzero(values == code)})
            concerns.append(
                f"The value {code:g} in {name_rows(rows)} is far from all others, and looks like a code for a missing "
                f"value. It was analysed as a number; if it is a code, give --missing={code:g}."
            )
        return self.noting(concerns=concerns)

    def refuse_merged(self, key: str) -> None:
        """Refuse an amount in a cell that is merged across rows, since it would count in each."""
        merged = [isinstance(cell, Merged) for cell in self._cells(key)]
        self.refuse(merged, key, "is merged with the cell above, so it would count twice. Give each row its own")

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
            if cell in DASHES:
                raise self.error(i, key, f"may mean 0 or a missing value. Say which: --zero={cell} or --missing={cell}")

    def _gaps(self, key: str, zero_applies: bool) -> dict[int, str]:
        """Return the places of a column's missing cells, and what each holds."""
        cells = self._cells(key)
        gaps = {i: cell for i, cell in enumerate(cells) if cell.lower() in MISSING}
        if any(gaps.values()) and not mostly_numbers(self._data[self._place(key)]):
            doubtful = [i for i, cell in gaps.items() if cell in MAYBE_LABELS and not isinstance(cells[i], Quoted)]
            codes = self._missing_labels(key, {cells[i]: i for i in reversed(doubtful)})
            coded = {i for i in doubtful if cells[i] in codes}
            gaps = {i: cell for i, cell in gaps.items() if not cell or cell.lower() in NEVER_LABELS or i in coded}
        if not zero_applies:
            gaps |= {i: "the code for no events" for i, cell in enumerate(cells) if isinstance(cell, Nil)}
        return {i: cell.code if isinstance(cell, Gap) else cell for i, cell in gaps.items()}

    def _missing_labels(self, key: str, doubtful: Mapping[str, int]) -> set[str]:
        """Return those of labels such as NA that the file also writes among numbers, and refuse any other."""
        if self.is_confirmed(key):
            return set()
        for cell, i in doubtful.items():
            if not any(cell in column and mostly_numbers(column) for column in self._data):
                options = f"--missing {shlex.quote(cell)} or, for a label, {where_option(self.header(key))}"
                raise self.error(i, key, f"may be a label or a missing value. Say which with {options}")
        return set(doubtful)

    def _places(self, key: str) -> list[int]:
        if isinstance(key, Column):
            return [key.place]
        return self._roles[key] if key in self._roles else matches(self.headers, key)

    def _place(self, key: str) -> int:
        self.require(key)
        return self._places(key)[0]

    def _cells(self, key: str) -> list[str]:
        column = self._data[self._place(key)]
        cells = [column[i] for i in self._kept]
        if Uncalculated in set(map(type, cells)):
            problem = "is a formula with no saved value. Open the workbook in a spreadsheet and save it again"
            self.refuse([isinstance(cell, Uncalculated) for cell in cells], key, problem)
        return cells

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

    def _parse(self, key: str, whole: bool) -> NDArray[np.float64]:
        mark, values = numerals.decimal_mark(self._data[self._place(key)], self._data, self._separator, whole), []
        cells = self._cells(key)
        if mark == "." and numerals.are_plain(cells):
            return np.array([float(cell or "nan") for cell in cells], float)
        codes = {label: code for label, code in self.codes(key).items() if not numerals.is_number(label)}
        for i, cell in enumerate(codes.get(cell, cell) for cell in cells):
            value = None if mark is None and numerals.is_ambiguous(cell) else numerals.parse(cell, mark or ".")
            if (value is None and cell.lower() not in MISSING) or math.isinf(value or 0):
                raise self.error(i, key, numerals.fault(cell))
            values.append(math.nan if value is None else value)
        return np.array(values, float)


def likely_codes(values: NDArray[np.float64], least: int = 3) -> NDArray[np.float64]:
    """Return the numbers such as -99 or 999 that lie far from the others, if there are at ``least`` so many others."""
    distinct = np.unique(values[~np.isnan(values)])
    coded = distinct % 1 == 0
    coded[coded] = [bool(_CODE.fullmatch(f"{value:g}")) for value in distinct[coded]]
    rest = distinct[~coded]
    if rest.size < least:
        return distinct[:0]
    reach = np.ptp(rest)
    far = (distinct < rest[0] - reach) | (distinct > rest[-1] + reach)
    far |= (distinct < 0) & (rest[0] >= 0) & (rest[0] - distinct > reach / 4)
    return distinct[coded & far]


def name_rows(numbers: Sequence[int]) -> str:
    """Write ``rows 3, 4 and 9``."""
    more = [f"{len(numbers) - 10:,} more"] if len(numbers) > 10 else []
    return f"row{'s' * (len(numbers) > 1)} {listing([*map(str, numbers[:10]), *more])}"


def _unsigned(cell: str) -> str:
    return cell.rstrip("% ") if cell.endswith("%") else cell
