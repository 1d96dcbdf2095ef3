"""What the user asked to have read, and what was read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction
from clinbayes.core.text import listing
from clinbayes.tables import Sheet
from clinbayes.tables.measures import MEASURES

USES = ("arms", "estimates", "se", "limits")


@dataclass(frozen=True)
class MetaRequest:
    """The keywords of `meta` that bear on reading. ``named`` are the roles whose column the user chose.

    ``needed`` are further columns that every study must have, as it must those of the ``moderators``.
    """

    named: frozenset[str] = frozenset()
    needed: Sequence[str] = ()
    moderators: Sequence[str] = ()
    subgroup: str | None = None
    analysis: str | None = None
    measure: str | None = None
    scale: str | None = None
    ci_level: float | None = None
    control: str | None = None
    use: str | None = None
    independent_rows: bool = False

    def __post_init__(self) -> None:
        for name, value, choices in (
            ("The measure", self.measure, tuple(MEASURES)),
            ("The scale of the estimates", self.scale, ("log", "ratio")),
            ("--use", self.use, USES),
        ):
            if value not in (None, *choices):
                raise InputError(f"{name} is {listing(choices, 'or')}, not {value!r}.")
        if self.ci_level is not None:
            require_fraction(self.ci_level, "The confidence level")

    def forbid(self, reason: str, *names: str) -> None:
        """Refuse the first of these options that was given, since it would have no effect."""
        for name in names:
            if getattr(self, name) is not None:
                raise InputError(f"{reason} Leave out --{name.replace('_', '-')}.")


@dataclass(frozen=True, eq=False)
class MetaReading:
    """The studies, and their rows of the table.

    ``groups`` are the places of each subgroup's studies. ``apart`` says why those must not be pooled, if they must not.
    ``names`` are the file's, as keywords of `Settings.named`, and ``favoured_below`` is the arm that the file says a
    lower value favours, if it says so. ``grouped_by`` is the header of the subgroups' column, and the sentence
    ``excluded`` names the studies that had no usable data. ``roles`` says which column was read as what.
    """

    studies: Studies
    sheet: Sheet
    account: str
    notes: Sequence[str]
    concerns: Sequence[str]
    groups: Mapping[str, Array]
    apart: str = ""
    title: str = ""
    names: Mapping[str, str] = field(default_factory=dict)
    favoured_below: str = ""
    grouped_by: str = ""
    excluded: str = ""
    roles: Sequence[str] = ()
