"""A table's columns, found by role or header, and read as text, numbers or counts."""

import math
import shlex
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clinbayes.core.errors import InputError
from clinbayes.tables import numerals
from clinbayes.tables.cells import Gap, Merged, Nil, Quoted, Uncalculated, quote, quote_all, where_option
from clinbayes.tables.headers import Column, matches
from clinbayes.tables.numerals import DASHES, MAYBE_LABELS, MISSING, NEVER_LABELS, mostly_numbers

MIN_NUMBERED = 5  # Fewer consecutive numbers may well be counts.
_NOT_A_COUNT = "Write a whole number, 0 or more, or give --missing=CODE if it is a code for a missing value"


@dataclass(frozen=True, eq=False)
class TypedColumns:
    """The part of a `Sheet` that reads cells and changes nothing. A *key* is a role or a header; the role wins.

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
    _: KW_ONLY
    _data: tuple[Sequence[str], ...] = field(repr=False)  # Whole columns, so subsets read numbers alike.
    _kept: Sequence[int] = field(repr=False)
    _roles: Mapping[str, list[int]] = field(repr=False)
    _separator: str = field(repr=False)
    _chosen: frozenset[str] = frozenset()  # The roles given by --column.
    _confirmed: frozenset[int] = frozenset()  # The places of the columns whose values --where names.
    _titles: Mapping[str, str] = field(default_factory=dict, repr=False)  # By header, the column's label.
    _codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False)  # By header, each label's code.

    def __len__(self) -> int:
        return len(self.rows)

    def has(self, *keys: str) -> bool:
        """Whether at least one column fits each key."""
        return all(map(self._places, keys))

    def header(self, key: str) -> str:
        """Return the header of a key's column."""
        return self.headers[self._place(key)]

    def title(self, key: str) -> str:
        """Return a column's name for a report: the label that a SAS, Stata or SPSS file gives it, or its header."""
        return self._titles.get(self.header(key), self.header(key))

    def column(self, name: str) -> Column:
        """Return a key to the column with this header, even if a role has the same name."""
        places = matches(self.headers, name)
        if not places:
            raise InputError(f"{self.name} has no column {quote(name)}. Its columns are {quote_all(self.headers)}.")
        if len(places) > 1:
            raise InputError(f"{self.name}: several columns fit {quote(name)}. Give each its own header.")
        return Column.at(self.headers[places[0]], places[0])

    def unused(self, *keys: str) -> list[str]:
        """Return the headers of the columns that none of the keys names. Each is a key to its own column."""
        used = {place for key in keys for place in self._places(key)}
        return [Column.at(header, i) for i, header in enumerate(self.headers) if i not in used]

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

    def is_chosen(self, role: str) -> bool:
        """Whether the user named a role's column."""
        return role in self._chosen

    def is_confirmed(self, key: str) -> bool:
        """Whether ``--where`` names the values of a column, or ``*`` for all. Doubts about it are then settled."""
        return self._place(key) in self._confirmed

    def codes(self, key: str) -> Mapping[str, str]:
        """Return the code behind each of a column's value labels, if a Stata or SPSS file gives it any."""
        return self._codes.get(self.header(key), {})

    def label_for(self, key: str, value: str) -> str:
        """Return the value label that a user means by its code, or else the value as it is."""
        meant = {numerals.match_key(code): label for label, code in self.codes(key).items()}
        meant |= {numerals.match_key(label): label for label in self.codes(key)}
        return meant.get(numerals.match_key(value), value)

    def text(self, key: str) -> list[str]:
        """Return a column as text, with ``""`` for an empty cell. A label such as ``NA`` stays text."""
        return [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in self._cells(key)]

    def shown(self, key: str) -> list[str]:
        """Return a column that the analysis only looks at, folded for comparison. It never refuses."""
        column = self._data[self._place(key)]
        return [" ".join(column[i].casefold().split()) for i in self._kept]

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

    def gaps(self, key: str) -> NDArray[np.bool_]:
        """Return whether each row's value is missing, as `complete` judges it."""
        mask = np.zeros(len(self), bool)
        mask[list(self._gaps(key, zero_applies=True))] = True
        return mask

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


def _unsigned(cell: str) -> str:
    return cell.rstrip("% ") if cell.endswith("%") else cell
