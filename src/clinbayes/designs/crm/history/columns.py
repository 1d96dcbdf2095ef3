"""The columns of a patient file: their usual names, and what their headers and cells say."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from shlex import quote
from typing import Self

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import Sheet
from clinbayes.tables.headers import matches

_MASSES = ("mg", "g", "mcg", "µg", "ug", "ng", "IU", "ml", "Gy", "MBq", "mCi")
DOSE_UNITS = [f"{mass}{per}{day}" for mass in _MASSES for per in ("", "/kg", "/m2") for day in ("", "/day")]
DAYS = {"hours": 1 / 24, "days": 1.0, "weeks": 7.0, "months": 365.25 / 12}  # in each unit of time

EVENT_NAMES = {
    "toxicity": ["dlt", "dlts", "tox", "toxic", "toxicities", "dose limiting toxicity", "outcome", "event"],
    "efficacy": ["response", "success", "responded", "outcome", "event"],
}
_CODINGS = "", "y/n", "yes/no", "0/1", "1/0", "1=yes", "1=yes 0=no", "0=no 1=yes", "flag"
_PERIODS = "", "cycle 1", "c1", "first cycle", "in cycle 1"
# As a case report form heads them. They are sought only if no column has a plain name.
FORM_NAMES = {
    outcome: [
        f"{timed} {coding}"
        for name in (outcome, *names)
        for period in _PERIODS
        for timed in (f"{period} {name}", f"{name} {period}")
        for coding in _CODINGS
    ]
    for outcome, names in EVENT_NAMES.items()
}
ROLES = {
    "level": ["dose level"],
    "dose": ["amount", *(f"{name} {unit}" for name in ("dose", "amount", "dose level") for unit in DOSE_UNITS)],
    "cohort": ["cohort number", "cohort no", "cohort id"],
    "followup": [
        *("followup time", "fu", "days followed", "weeks followed", "days", "weeks"),
        *(f"{name} {unit}" for name in ("followup", "fu") for unit in DAYS),
    ],
    "patient": ["id"],
    "total": [
        "n",
        "patients",
        "treated",
        "n patients",
        "n treated",
        "npts",
        "no of patients",
        "number of patients",
        "number treated",
        "subjects",
        "enrolled",
        "count",
        "freq",
        "frequency",
    ],
}
_YES = {"1", "yes", "y", "true", "t", "checked"}
_NO = {"0", "no", "n", "false", "f", "unchecked"}


@dataclass(frozen=True, eq=False)
class PatientFile:
    """A table, with what the user said about its columns.

    Attributes
    ----------
    chosen
        The roles that the user gave a column.
    ignored
        The headers of the columns that the user said have no bearing.
    """

    table: Sheet
    outcome: str
    chosen: frozenset[str]
    ignored: frozenset[str]

    @classmethod
    def of(cls, table: Sheet, outcome: str, chosen: Iterable[str], ignore: Iterable[str]) -> Self:
        """Take the user's names in any case or spacing."""
        roles = [outcome, *ROLES]
        return cls(
            table,
            outcome,
            frozenset(roles[i] for role in chosen for i in matches(roles, role)),
            frozenset(table.headers[i] for name in ignore for i in matches(table.headers, name)),
        )

    def has(self, role: str) -> bool:
        """Whether a column that is not ignored has the role."""
        return self.table.has(role) and self.table.header(role) not in self.ignored

    def others(self) -> dict[str, list[str]]:
        """The cells, in lower case, of the columns that have no role and are not ignored."""
        found = {}
        for header in self.table.unused(self.outcome, *ROLES):
            with suppress(InputError):  # a repeated header, or formulas without values, in a column that nobody needs
                if header not in self.ignored:
                    found[header] = [cell.casefold() for cell in self.table.text(header)]
        return found

    def leave_out(self, mask: Array, reason: str, *, data: bool = True) -> Self:
        """See `Sheet.leave_out`."""
        return replace(self, table=self.table.leave_out(mask, reason, data=data)) if mask.any() else self


def words(header: str) -> str:
    """A header as words in lower case: ``DoseLevel_1`` gives ``dose level 1``."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header))).casefold()


def yes_or_no(cells: Iterable[str]) -> Array:
    """1 for yes, 0 for no, and NaN for anything else."""
    plain = (re.sub(r"(?<=\d)[.,]0{1,2}$", "", cell.casefold()) for cell in cells)
    return np.array([1 if cell in _YES else 0 if cell in _NO else np.nan for cell in plain], float)


def found_in(pattern: re.Pattern[str], cells: Iterable[str]) -> Array:
    """Which cells hold the pattern."""
    return np.array([bool(pattern.search(words(cell))) for cell in cells], bool)


def or_ignore(header: str) -> str:
    """The advice that ends a refusal about a column which may be harmless."""
    return f"If the column has no bearing on that, add --ignore {quote(header)}"
