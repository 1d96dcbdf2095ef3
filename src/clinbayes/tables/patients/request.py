"""What the user asked to read, checked against the kind of outcome and the file's columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from clinbayes.core.errors import InputError
from clinbayes.core.text import listing
from clinbayes.tables.cells import quote, quote_all
from clinbayes.tables.headers import Column
from clinbayes.tables.patients.record import OutcomeKind
from clinbayes.tables.sheet import Sheet

KINDS = tuple(kind for kind in get_args(OutcomeKind.__value__) if kind != "ordinal")  # It has its own command.

_SUITS = {
    "event": ("binary", "survival"),
    "time": ("survival",),
    "strata": ("survival",),
    "exposure": ("count",),
    "visit": ("repeated",),
    "baseline": ("continuous", "repeated"),
}
_INSTEAD = {"baseline": " Give the column to --covariate.", "strata": " Give the column to --covariate or --centre."}
_MEANINGS = {
    "arm": "each patient's arm",
    "endpoint": "the outcome",
    "time": "each patient's time to the event or to censoring",
    "subject": "the patient whom each row belongs to",
    "visit": "each row's visit",
}
_SINGLE = ("arm", "time", "exposure", "subject", "visit", "centre")


@dataclass(frozen=True)
class Request:
    """The options of `read_patients`, with "" for one that was not given. `checked` turns names into columns."""

    kind: str = ""
    arm: str = ""
    control: str = ""
    endpoint: tuple[str, ...] = ()
    event: tuple[str, ...] = ()
    time: str = ""
    exposure: str = ""
    subject: str = ""
    visit: str = ""
    baseline: str = ""
    covariates: tuple[str, ...] = ()
    centre: str = ""
    strata: tuple[str, ...] = ()
    subgroups: tuple[str, ...] = ()
    describe: tuple[str, ...] = ()

    @classmethod
    def of(cls, **given: Any) -> "Request":
        """From keywords that may be None, numbers, or one value in place of several."""
        fields: dict[str, Any] = {}
        for name, value in given.items():
            values = _several(value)
            if isinstance(getattr(cls, name), tuple):
                fields[name] = values
            elif len(values) > 1:
                raise InputError(f"--{name} takes one value, not {quote_all(values)}.")
            else:
                fields[name] = "".join(values)
        return cls(**fields)

    @property
    def names(self) -> list[str]:
        """Names that are probably headers, which help to find the header row."""
        return [name for name in (*(getattr(self, role) for role in _SINGLE), *self.endpoint, *self.strata) if name]

    @property
    def is_wide(self) -> bool:
        """Whether each visit has its own column."""
        return len(self.endpoint) > 1

    @property
    def is_long(self) -> bool:
        """Whether each visit has its own row."""
        return self.kind == "repeated" and not self.is_wide

    def checked(self, sheet: Sheet) -> "Request":
        """Refuse an option that is missing or does not suit the kind, and find each one's column."""
        self._require_suitable()
        needed = ["arm", "endpoint", *["time"] * (self.kind == "survival"), *["subject", "visit"] * self.is_long]
        if absent := [role for role in needed if not getattr(self, role)]:
            asked = listing(f"{_MEANINGS[role]} (--{role} COLUMN)" for role in absent)
            raise InputError(
                f"Say which column holds {asked}. {sheet.name} has the columns {quote_all(sheet.headers)}."
            )
        found: dict[str, Any] = {role: sheet.column(name) for role in _SINGLE if (name := getattr(self, role))}
        found |= {role: tuple(map(sheet.column, getattr(self, role))) for role in ("endpoint", "strata", "describe")}
        if self.baseline and (sheet.has(self.baseline) or not self.is_long):  # Otherwise it names a visit.
            found["baseline"] = sheet.column(self.baseline)
        request = replace(self, **found)
        request._require_distinct()
        return request

    def roles(self) -> list[tuple[str, Column]]:
        """Each option that gives a column a part of its own, with that column."""
        single = [(role, getattr(self, role)) for role in (*_SINGLE, "baseline")]
        pairs = [*single, *(("endpoint", column) for column in self.endpoint)]
        return [(role, column) for role, column in pairs if isinstance(column, Column)]

    def refuse_reuse(self, option: str, columns: Sequence[str], but: Sequence[str] = ()) -> None:
        """Refuse columns that already have a part, other than the parts in ``but``."""
        for role, column in self.roles():
            if column in columns and role not in but:
                raise InputError(f"{quote(column)} is given to --{role}, so it cannot be given to --{option} too.")

    def _require_suitable(self) -> None:
        if self.kind not in KINDS:
            problem = f"There is no kind {quote(self.kind)}" if self.kind else "Say what kind of outcome it is"
            advice = " For an ordered outcome, use clinbayes ordinal." if self.kind == "ordinal" else ""
            raise InputError(f"{problem}: give --kind {listing(KINDS, 'or')}.{advice}")
        for option, kinds in _SUITS.items():
            if getattr(self, option) and self.kind not in kinds:
                raise InputError(
                    f"--{option} is for --kind {listing(kinds, 'or')}, and does not apply to --kind {self.kind}."
                    + _INSTEAD.get(option, " Leave it out.")
                )
        if self.is_wide and (self.kind != "repeated" or self.visit):
            raise InputError(
                "Give one --endpoint. Several are for --kind repeated with a column for each visit, and no --visit."
            )

    def _require_distinct(self) -> None:
        seen: dict[str, str] = {}
        for role, column in self.roles():
            if column in seen:
                raise InputError(f"{quote(column)} is given to both --{seen[column]} and --{role}. Correct one.")
            seen[column] = role
        self.refuse_reuse("strata", self.strata)


def _several(value: Any) -> tuple[str, ...]:
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(dict.fromkeys(str(each).strip() for each in values if each is not None))
