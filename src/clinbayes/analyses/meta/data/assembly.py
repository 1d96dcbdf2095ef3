"""The steps that every table takes on its way to validated studies."""

from collections.abc import Sequence

import numpy as np

from clinbayes.analyses.meta.data.layouts import Layout
from clinbayes.analyses.meta.data.table import StudyTable
from clinbayes.analyses.meta.studies import FORMULAS, Studies
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.text import listing
from clinbayes.tables.effects import Effects
from clinbayes.tables.studies import distinct_labels

MAX_STUDIES = 50_000
_MOST_NAMED = 5


def complete(table: StudyTable, layout: Layout, needed: Sequence[str]) -> StudyTable:
    """The rows that have every number of a layout, and a value in each further column that is needed."""
    events = [table.key(role) for role in layout.roles if role.startswith(("events", "nonevents"))]
    split = [role for role in layout.roles if role in table.derived and table.derived[role].values is not None]
    whole = [table.key(role) for role in layout.roles if role not in split]
    for role in split:
        table = table.leave_out(np.isnan(table.numbers(role)), f"{table.header(role)!r} has no value")
    require_size(table)
    return table.on(table.sheet.complete(*whole, *needed, nil=[key for key in events if key in whole]))


def require_size(table: StudyTable) -> None:
    """Refuse a table with no studies or too many."""
    if not 0 < len(table) <= MAX_STUDIES:
        why = "".join(f" {note}" for note in table.sheet.notes[-1:] if not len(table))
        raise InputError(f"{table.name} has {len(table):,} studies. A meta-analysis takes 1 to {MAX_STUDIES:,}.{why}")


def studies(
    table: StudyTable, layout: Layout, names: Sequence[str], found: Effects, values: Array, measure: str
) -> Studies:
    """The record of the studies, if their standard errors can be computed with."""
    y, se = found.estimate, found.se
    odd = ~((se > 1e-30) & (np.abs(y) + se < 1e30))
    odd |= se < 1e-7 * max(se.max(), np.ptp(y), 1e-5 * np.abs(y).max())
    problem = "gives a standard error out of all proportion to the data. Check values and units"
    table.refuse(odd, layout.roles[1], problem)
    raw = layout.form in FORMULAS
    arms, form = (values, layout.form) if raw else (np.empty((0, len(table))), "estimates")
    corrected = np.broadcast_to(found.corrected, len(table))
    return Studies(distinct_labels(names, table.sheet.rows), y, se, corrected, arms, form, measure)


def account(table: StudyTable, layout: Layout, count: int) -> str:
    """The sentence on what was read."""
    what = "1 study" if count == 1 else f"{count:,} studies"
    return table.sheet.account(what, *map(table.key, layout.roles))


def column_notes(table: StudyTable, layout: Layout) -> list[str]:
    """Say which role each column was given, where its header is not that role's name."""
    renamed = [f"{table.header(role)!r} as {role}" for role in layout.roles if table.header(role) != role]
    return [f"Columns read: {listing(renamed)}."] if renamed else []


def excluded(before: Sequence[str], after: Sequence[str]) -> str:
    """A sentence that names the studies of which no row is left."""
    kept = {*after}
    lost = [name for name in dict.fromkeys(before) if name and name not in kept]
    if not lost:
        return ""
    subject = f"The {'study' if len(lost) == 1 else 'studies'} {listing(f'“{name}”' for name in lost)}"
    if len(lost) > _MOST_NAMED:
        subject = f"A further {len(lost):,} studies"
    return f"{subject} had no usable data, and {'was' if len(lost) == 1 else 'were'} left out."
