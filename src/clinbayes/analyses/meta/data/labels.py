"""The studies' labels and subgroups."""

from collections.abc import Sequence

import numpy as np

from clinbayes.analyses.meta.data import repeats, subgroups
from clinbayes.analyses.meta.data.columns import ROLES
from clinbayes.analyses.meta.data.table import StudyTable
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import Sheet
from clinbayes.tables.measures import LABELS

MAX_GROUPS = 50


def column(table: StudyTable) -> str | None:
    """The key of the column that labels the studies, if there is one."""
    for key in LABELS:
        if table.has(key):
            return key
    first = table.sheet.headers[0]
    if (division := subgroups.division(table)) and first in division:
        return division.level
    if first not in table.sheet.unused(*map(table.key, ROLES)) or repeats.for_outcomes(first):
        return None
    wordy = sum(any(map(str.isalpha, text)) for text in table.sheet.text(first))
    return first if wordy > len(table) / 2 else None


def names(table: StudyTable, key: str | None) -> list[str]:
    """Each row's study. The year is added to an author's name, and wherever it tells two studies apart."""
    found = table.sheet.text(key) if key else [""] * len(table)
    if key and table.has("year"):
        dated = [f"{name} {year}".strip() for name, year in zip(found, table.sheet.text("year"), strict=True)]
        calendar = not (table.readable("year") < 1800).any()  # and not years of follow-up
        if calendar and ("author" in key or len({*dated}) > len({*found})):
            return dated
    return found


def shown(table: StudyTable, key: str | None) -> list[str]:
    """The `names` for a report. Authors, or else other labels, replace a column that only numbers the rows."""
    if key and not table.sheet.is_chosen("study") and table.sheet.is_numbering(key):
        others = [other for other in LABELS if table.has(other) and not table.sheet.is_numbering(other)]
        authors = [other for other in others if "author" in other]
        distinct = [other for other in others if len({*table.sheet.text(other)} - {""}) == len(table)]
        key = next(iter(authors + distinct), key)
    return names(table, key)


def of_column(sheet: Sheet, key: str) -> list[str]:
    """Each row's level in a column."""
    codes, levels = sheet.labels(key)
    return [levels[code] for code in codes]


def groups(levels: Sequence[str], key: str) -> dict[str, Array]:
    """The places of each subgroup's studies."""
    distinct = dict.fromkeys(levels)
    if not 2 <= len(distinct) <= MAX_GROUPS:
        raise InputError(f"The column {key!r} makes {len(distinct)} subgroup(s). Choose one with 2 to {MAX_GROUPS}.")
    return places(levels)


def places(levels: Sequence[str]) -> dict[str, Array]:
    """Where each level occurs, in order of first appearance."""
    found: dict[str, list[int]] = {}
    for place, level in enumerate(levels):
        found.setdefault(level, []).append(place)
    return {level: np.array(where) for level, where in found.items()}
