"""A study in several rows. Strata hold different patients; outcomes, visits and shared controls hold the same ones."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np

from clinbayes.analyses.meta.data.table import StudyTable, some
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.errors import InputError
from clinbayes.core.text import listing
from clinbayes.tables.cells import where_option
from clinbayes.tables.headers import fold
from clinbayes.tables.measures import measure_named, words

_OUTCOME_WORDS = frozenset({"outcome", "outcomes", "endpoint", "endpoints"})
_REPEAT_WORDS = _OUTCOME_WORDS | frozenset(
    {"end", "measure", "scale", "instrument", "time", "timepoint", "follow", "followup", "fu"}
    | {"visit", "day", "days", "week", "weeks", "month", "months", "years", "analysis"}
    | {"model", "adjustment", "adjusted"}
)
_STRATUM_WORDS = frozenset(
    {"stratum", "strata", "subgroup", "sex", "gender", "site", "centre", "center", "cohort"} | {"region", "country"}
)
_INDEPENDENT = "If the rows hold different patients, add --independent-rows."
_MOST_NAMED = 3
_MOST_COMPARED = 30  # rows of one study

type Columns = Mapping[str, Sequence[str]]


def names_outcomes(header: str) -> bool:
    """Whether a header names the outcome of each row."""
    return bool(_OUTCOME_WORDS.intersection(words(header)))


def is_stratum(header: str) -> bool:
    """Whether a header names a division of a study's patients."""
    return bool(_STRATUM_WORDS.intersection(words(header)))


def repeated(names: Sequence[str], within: Sequence[str] = ()) -> list[list[int]]:
    """The places of each study that has several rows, or several ``within`` one subgroup."""
    studies: dict[tuple[str, str], list[int]] = {}
    for place, name in enumerate(names):
        if name:
            studies.setdefault((fold(name), within[place] if within else ""), []).append(place)
    return [places for places in studies.values() if len(places) > 1]


def telling(columns: Columns, places: Sequence[int]) -> Columns:
    """The columns that tell these rows apart, with those that name outcomes or times first."""
    found = [header for header, cells in columns.items() if len({fold(cells[place]) for place in places}) > 1]
    found.sort(key=lambda header: (not for_outcomes(header), len({*columns[header]})))
    return {header: columns[header] for header in found}


def selection(columns: Columns, places: Sequence[int]) -> str:
    """Advice on choosing among these rows by the first of the columns."""
    for header, cells in columns.items():
        choices = [where_option(header, value) for value in dict.fromkeys(cells[place] for place in places)]
        return f"Choose with one of these: {some(choices)}."
    return ""


def shared_patients(studies: Studies, places: Sequence[int]) -> str:
    """What the numbers of one study's rows show of patients who are counted twice, if anything."""
    numbers = studies.arms if studies.arms.size else np.array([studies.estimate, studies.se])
    half = len(numbers) // 2
    for first, second in combinations(places[:_MOST_COMPARED], 2):
        same = numbers[:, first] == numbers[:, second]
        if same.all():
            return "the same numbers"
        if studies.one_arm and same[-1]:
            return "groups of the same size"
        if studies.arms.size and same[half:].all():
            return "the same control arm"
        if studies.arms.size and same[half - 1] and same[-1]:
            return "arms of the same sizes"
    return ""


def require_independent(
    table: StudyTable, spare: Columns, studies: Studies, rows: Sequence[Sequence[int]], names: Sequence[str]
) -> None:
    """Stop at a study whose ``rows`` seem to hold the same patients."""
    mostly_repeats = len(rows) > 1 and 2 * sum(map(len, rows)) > len(studies)
    for places in rows:
        columns = telling(spare, places)
        stratified = any(map(is_stratum, columns))
        sign = "" if stratified else shared_patients(studies, places)
        by_name = [header for header in columns if for_outcomes(header)]
        # Estimates show nothing of the patients, so there only a column of strata vouches for them.
        unknown = not studies.arms.size and mostly_repeats and not stratified
        if by_name or sign or (unknown and columns):
            how = f"with {sign}" if sign and not by_name else f"which differ in {next(iter(columns))!r}"
            numbers = [str(table.sheet.rows[place]) for place in places[:_MOST_COMPARED]]
            advice = selection(columns, places) or "Keep one of these rows, or merge them."
            raise InputError(
                f"{table.name}: {names[places[0]]!r} is in rows {listing(numbers)}, {how}, so its patients would "
                f"count more than once. {advice} {_INDEPENDENT}"
            )


def for_outcomes(header: str) -> bool:
    """Whether a header names outcomes, times or ways of analysis, which are different looks at the same patients."""
    return bool(_REPEAT_WORDS.intersection(words(header)))


def unverified(spare: Columns, rows: Sequence[Sequence[int]], names: Sequence[str]) -> list[str]:
    """A concern if a study has several estimates, and nothing shows that they are of different patients."""
    found = [names[places[0]] for places in rows if not any(map(is_stratum, telling(spare, places)))]
    if not found:
        return []
    return [
        f"These studies have several estimates, so the interval is too narrow if they share patients: {some(found, 5)}."
    ]


def in_several_groups(names: Sequence[str], levels: Sequence[str]) -> str:
    """A clause that names the studies that are in more than one subgroup, or nothing if there are none."""
    found = [f"“{names[places[0]]}”" for places in repeated(names) if len({levels[place] for place in places}) > 1]
    if not found:
        return ""
    subject = listing(found) if len(found) <= _MOST_NAMED else f"{len(found):,} studies"
    return f"{subject} {'is' if len(found) == 1 else 'are'} in more than one subgroup"


def note(names: Sequence[str], rows: Iterable[Sequence[int]]) -> list[str]:
    """Say which studies have several rows."""
    shared = sorted({names[places[0]] for places in rows})
    return [f"Rows that share a label are taken as independent studies: {some(shared, 40)}."] if shared else []


def mixed_outcomes(table: StudyTable, spare: Columns, asked: Sequence[str]) -> list[str]:
    """Stop if a column shows that the rows hold different measures. Return a concern if it shows different outcomes."""
    concerns = []
    for header, cells in spare.items():
        if fold(header) in map(fold, asked) or len({*map(fold, cells)} - {""}) < 2:
            continue
        if len(stated_measures(cells)) > 1:
            advice = selection({header: cells}, range(len(cells)))
            raise InputError(
                f"{table.name}: the column {header!r} shows that the rows hold different measures. {advice}"
            )
        if fold(header) in _OUTCOME_WORDS:
            kinds = some([*map(repr, dict.fromkeys(filter(None, cells)))], 4)
            concerns.append(f"Different outcomes are pooled, by the column {header!r}: {kinds}.")
    return concerns


def stated_measures(cells: Sequence[str]) -> set[str]:
    """The measures that a column names, if it names one in every row."""
    found = set()
    for cell in {*cells} - {""}:
        measure = measure_named(cell)[0] if len(words(cell)) <= 3 and " or " not in cell else ""
        if not measure:
            return set()
        found.add(measure)
    return found
