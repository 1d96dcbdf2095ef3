"""A trial's table of subgroups, in which age, sex and so on each divide the same patients."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clinbayes.analyses.meta.data import repeats
from clinbayes.analyses.meta.data.table import StudyTable
from clinbayes.core.errors import InputError
from clinbayes.core.text import listing
from clinbayes.tables import kinds
from clinbayes.tables.cells import where_option

_FACTOR = re.compile(r"((subgroup|stratification|baseline) )?(factor|variable|characteristic)s?|subgroup (type|by)")
_SUBGROUP = re.compile(r"(sub ?groups?|stratum|strata)( (name|label|level))?")
_LEVEL = re.compile(r"levels?|category")
_ROUNDING = 0.005  # of a sum of person-time
_INDEPENDENT = "If every row holds different patients, add --independent-rows."


class Division(NamedTuple):
    """The columns that name each row's subgroup and, if there is one, the factor that the subgroup is a level of."""

    level: str
    factor: str | None


def division(table: StudyTable) -> Division | None:
    """Beside another such column, "subgroup" may hold either the factors or their levels. Levels are more varied."""
    headers = table.sheet.unused()
    factors, subgroups, levels = (kinds.named(headers, pattern) for pattern in (_FACTOR, _SUBGROUP, _LEVEL))
    if factors and (subgroups or levels):
        return Division([*subgroups, *levels][0], factors[0])
    if subgroups and levels:
        factor, level = sorted([subgroups[0], levels[0]], key=lambda header: len({*table.sheet.shown(header)}))
        return Division(level, factor)
    return Division(subgroups[0], None) if subgroups else None


def require_one_division(table: StudyTable, label: str | None, names: Sequence[str], roles: Sequence[str]) -> None:
    """Stop if a study is divided in several ways, or if the whole table is one trial's subgroups."""
    if not (found := division(table)):
        return
    is_one_trial = label in (None, found.level)
    for places in [[*range(len(table))]] if is_one_trial else repeats.repeated(names):
        whose = "one trial's patients" if is_one_trial else f"the patients of {names[places[0]]!r}"
        if found.factor:
            _require_one_factor(table, found.factor, places, whose)
        _require_different_sums(table, found.level, places, roles, whose)
    if is_one_trial and found.factor and not table.sheet.is_confirmed(found.factor):
        raise InputError(
            f"{table.name} names no studies, and {str(found.factor)!r} and {str(found.level)!r} show that its rows are "
            "the subgroups of one trial. Analyse that trial with 'clinbayes trial' or 'clinbayes vaccine --subgroups'. "
            "If a column does name the studies, give --column study=NAME. To pool the subgroups as if they were "
            "studies, add --independent-rows."
        )


def _require_one_factor(table: StudyTable, factor: str, places: Sequence[int], whose: str) -> None:
    cells, folded = table.sheet.text(factor), table.sheet.shown(factor)
    if len({folded[place] for place in places} - {""}) > 1:
        advice = repeats.selection({str(factor): cells}, [place for place in places if cells[place]])
        raise InputError(
            f"{table.name}: the column {str(factor)!r} divides {whose} in several ways, so each would count more than "
            f"once. {advice} {_INDEPENDENT}"
        )


def _require_different_sums(
    table: StudyTable, level: str, places: Sequence[int], roles: Sequence[str], whose: str
) -> None:
    """Two runs of subgroups that add up to the same counts, from groups of other sizes, hold the same patients."""
    counted = [role for role in roles if role.startswith(("events", "nonevents", "total", "time"))]
    if len(counted) < 2:
        return
    counts = np.array([table.numbers(role)[list(places)] for role in counted]).T
    sums, slack = np.cumsum(counts, axis=0), np.array([_ROUNDING * role.startswith("time") for role in counted])
    ends = np.searchsorted(sums[:, -1], 2 * sums[:, -1] * (1 - slack[-1])).clip(max=len(places) - 1)
    doubled = (np.abs(sums[ends] - 2 * sums) <= 2 * slack * sums).all(axis=1)
    for last in np.flatnonzero(doubled).tolist():
        first, second = slice(last + 1), slice(last + 1, ends[last] + 1)
        if last and len(counts[second]) > 1 and {*counts[first, -1]} != {*counts[second, -1]}:
            cells = table.sheet.text(level)
            one, other = ([cells[place] for place in places[run]] for run in (first, second))
            raise InputError(
                f"{table.name}: the subgroups {listing(map(repr, one))} add up to the same numbers as "
                f"{listing(map(repr, other))}, so {whose} would count more than once. Keep one set of subgroups, as "
                f"with {' '.join(where_option(level, name) for name in one)}. {_INDEPENDENT}"
            )


def unverified(table: StudyTable, label: str | None) -> list[str]:
    """A concern for estimates that are labelled only by subgroup, since they show nothing of their patients."""
    found = division(table)
    if not found or found.factor or label != found.level or table.sheet.is_confirmed(found.level):
        return []
    return ["The rows are labelled as subgroups and not as studies, so the interval is too narrow if they overlap."]
