"""A sheet, with the roles that have no column of their own, such as both halves of ``12/50``."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import Sheet
from clinbayes.tables.numerals import parse


class Derived(NamedTuple):
    """The column that a role's numbers come from, and those numbers by row. With none, it is read as it is."""

    header: str
    values: Mapping[int, float] | None = None


@dataclass(frozen=True, eq=False)
class StudyTable:
    """The methods of `Sheet` that take a role, for derived roles too."""

    sheet: Sheet
    derived: Mapping[str, Derived] = field(default_factory=dict)
    _parsed: dict[str, Array] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.sheet)

    @property
    def name(self) -> str:
        return self.sheet.name

    def key(self, role: str) -> str:
        """What the sheet calls a role's column."""
        return self.derived[role].header if role in self.derived else role

    def has(self, *roles: str) -> bool:
        return self.sheet.has(*map(self.key, roles))

    def header(self, role: str) -> str:
        return self.sheet.header(self.key(role))

    def numbers(self, role: str) -> Array:
        """A role's numbers, with NaN where missing. Those of events and patients must be counts."""
        if role not in self._parsed:
            self._parsed[role] = self._parse(role)
        return self._parsed[role]

    def _parse(self, role: str) -> Array:
        values = self.derived[role].values if role in self.derived else None
        if values is not None:
            return np.array([values[row] for row in self.sheet.rows], float)
        counted = role.startswith(("events", "nonevents", "total"))
        return (self.sheet.counts if counted else self.sheet.numbers)(self.key(role))

    def readable(self, role: str) -> Array:
        """The numbers of a column that serves only as a check, with NaN for text such as "Not estimable"."""
        if not self.has(role):
            return np.full(len(self), np.nan)
        if role in self.derived and self.derived[role].values is not None:
            return self.numbers(role)
        with suppress(InputError):  # Several columns fit.
            return self.sheet.glance(self.key(role))
        return np.full(len(self), np.nan)

    def refuse(self, mask: ArrayLike, role: str, problem: str) -> None:
        self.sheet.refuse(mask, self.key(role), problem)

    def spare(self, roles: Iterable[str]) -> dict[str, list[str]]:
        """The cells of the columns that none of these roles uses, by header."""
        return texts(self.sheet, self.sheet.unused(*map(self.key, roles)))

    def derive(self, header: str, values: Mapping[str, Array | None]) -> Self:
        """The table with these roles taken from a column."""
        added = {
            role: Derived(header, None if column is None else dict(zip(self.sheet.rows, column.tolist(), strict=True)))
            for role, column in values.items()
        }
        return replace(self, derived={**self.derived, **added})

    def on(self, sheet: Sheet) -> Self:
        """The same roles, for some of the rows."""
        return replace(self, sheet=sheet)

    def leave_out(self, mask: Array, reason: str, *, data: bool = True) -> Self:
        return self.on(self.sheet.leave_out(mask, reason, data=data)) if mask.any() else self


def texts(sheet: Sheet, headers: Iterable[str]) -> dict[str, list[str]]:
    """The cells of these columns. One that cannot be read is passed over, as nobody has asked for it yet."""
    found = {}
    for header in headers:
        with suppress(InputError):
            found[header] = sheet.text(header)
    return found


def number(text: str) -> float:
    """A number with any decimal mark, or NaN."""
    value = parse(text.replace(",", ".").replace("·", "."), ".")
    return np.nan if value is None else value


def rounding(values: Array) -> Array:
    """How far rounding may have moved each value: to the decimals that all share, or to two significant figures."""
    values, units = np.nan_to_num(values), 10.0 ** -np.arange(8)
    multiples = values[..., None] / units
    whole = np.abs(multiples - multiples.round()) <= 1e-12 * np.abs(multiples)
    own = (whole * units).max(axis=-1)
    return np.maximum(own.min(initial=1), np.minimum(own, np.abs(values) / 10)) / 2


def some(items: Sequence[str], most: int = 12) -> str:
    """The first few items of a list of choices."""
    return "; ".join(items[:most]) + (f"; and {len(items) - most:,} more" if len(items) > most else "")
