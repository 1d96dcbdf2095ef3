"""The user's names for a file's columns and values, which replace the file's own before anything else is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from clinbayes.core.errors import InputError
from clinbayes.tables.cells import Page, Quoted, quote, quote_all
from clinbayes.tables.headers import Wanted, fold, matches
from clinbayes.tables.numerals import match_key

type Columns = Sequence[Sequence[str]]
type Names = Mapping[str | float, str]  # by the `match_key` of the old value


@dataclass(frozen=True)
class Renaming:
    """By a column's place, its new header and the new names of its values."""

    headers: Mapping[int, str] = field(default_factory=dict)
    values: Mapping[int, Names] = field(default_factory=dict)

    @classmethod
    def read(cls, given: Mapping[str, str], page: Page, headers: Sequence[str], data: Columns) -> Self:
        """From ``{"COLUMN": NAME, "COLUMN:VALUE": NAME}``, in the file's own names. Each must be in the file."""
        new_headers: dict[int, str] = {}
        new_values: dict[int, dict[str | float, str]] = {}
        for old, new in given.items():
            if not (name := str(new).strip()):
                raise InputError(f"--rename: give {quote(old)} a name.")
            place, value = _find(str(old), page.name, headers)
            if value is None:
                new_headers[place] = name
                continue
            labels = {match_key(code): label for label, code in page.codes.get(headers[place], {}).items()}
            key = match_key(labels.get(match_key(value), value))
            if key not in map(match_key, held := dict.fromkeys(filter(None, data[place]))):
                raise InputError(
                    f"{page.name}: --rename finds no {quote(value)} in {quote(headers[place])}. "
                    f"Its values are {quote_all(held)}."
                )
            new_values.setdefault(place, {})[key] = name
        return cls(new_headers, new_values)

    def of_headers(self, headers: Sequence[str]) -> tuple[str, ...]:
        """The headers, which must still differ."""
        renamed = tuple(self.headers.get(place, header) for place, header in enumerate(headers))
        for name in self.headers.values():
            if len(matches(renamed, name)) > 1:
                raise InputError(f"--rename would give two columns the name {quote(name)}. Choose another.")
        return renamed

    def of_data(self, data: Columns) -> tuple[Sequence[str], ...]:
        """The cells. Two values may get one name, which merges them."""
        return tuple(_with_names(column, self.values.get(place, {})) for place, column in enumerate(data))

    def of_page(self, page: Page, headers: Sequence[str]) -> Page:
        """A SAS, Stata or SPSS file's labels under the new names. A new header replaces the column's label."""
        codes = {}
        for place, header in enumerate(headers):
            names, behind = self.values.get(place, {}), page.codes.get(header, {})
            codes[self.headers.get(place, header)] = {names.get(match_key(k), k): code for k, code in behind.items()}
        replaced = {headers[place] for place in self.headers}
        return replace(page, codes=codes, titles={k: title for k, title in page.titles.items() if k not in replaced})


def under_old_names(wanted: Wanted, given: Mapping[str, str]) -> Wanted:
    """What to look for in the header row, which still has the file's own names."""
    names = {fold(str(old)): fold(str(new)) for old, new in given.items()}
    return {**wanted, **{old: wanted[new] for old, new in names.items() if new in wanted}}


def _find(old: str, file: str, headers: Sequence[str]) -> tuple[int, str | None]:
    """The column's place, and the value if one is named. A header may itself hold a colon."""
    splits = [(old[:at], old[at + 1 :].strip()) for at, letter in enumerate(old) if letter == ":"]
    for column, value in [(old, None), *splits] if old in headers or not splits else [*splits, (old, None)]:
        if len(found := matches(headers, column.strip())) == 1:
            return found[0], value
    raise InputError(f"{file}: --rename finds no single column for {quote(old)}. Its columns are {quote_all(headers)}.")


def _with_names(column: Sequence[str], names: Names) -> Sequence[str]:
    if not names:
        return column
    new = {cell: Quoted(names[key]) for cell in set(column) if (key := match_key(cell)) in names}
    return [new.get(cell, cell) for cell in column]
