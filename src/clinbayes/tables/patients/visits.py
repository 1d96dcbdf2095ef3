"""Repeated measures with a row for each visit: the visits' order, and which of them is the baseline."""

import re

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables.cells import quote, quote_all, where_option
from clinbayes.tables.numerals import match_key
from clinbayes.tables.patients import factors
from clinbayes.tables.patients.record import Factor
from clinbayes.tables.sheet import Sheet

MAX_VISITS = 20

_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.4375, "year": 365.25}
_UNITS = {"hour": "h|hr|hour", "day": "d|day", "week": "w|wk|week", "month": "m|mo|mth|month", "year": "y|yr|year"}
_NUMBER = re.compile(r"(?:(?<![^\s(])-)?\d+(?:\.\d+)?")
_SCREENING = re.compile(r"(screen(ing)?|run.?in)\b.*")
_BASELINE = re.compile(
    r"(?!.*\b(post|after|from)\b).*\bbase ?line\b.*|bl|base|pre(.?(treatment|test|dose))?|randomi[sz]ation"
)
_LAST_SEEN = re.compile(
    r"end ?point|end of (treatment|study).*|eo[ts]|(last|final)\b.*|early .*|unsched.*|.*\blocf\b.*"
)


def in_time_order(sheet: Sheet, column: str) -> Factor:
    """The visits from first to last, by their numbers, a column such as AVISITN, or their wording."""
    visit, header = factors.factor(sheet, column), sheet.header(column)
    for level in () if sheet.is_confirmed(column) else visit.levels:
        if _LAST_SEEN.fullmatch(level.lower()):
            raise InputError(
                f"{sheet.name}: the visit {quote(level)} may fall at a different time for each patient. Leave it out "
                f"with {where_option(header, level, '!=')} or, if it is a planned visit, give {where_option(header)}."
            )
    times = factors.stated_order(sheet, column, visit) or _worded(visit.levels)
    if unplaced := [level for level, time in zip(visit.levels, times, strict=True) if time is None]:
        raise InputError(
            f"{sheet.name}: the order of the visits {quote_all(visit.levels)} is not clear. Number them in a column "
            f"named {quote(header + 'N')}, or leave a visit out, as in {where_option(header, unplaced[0], '!=')}."
        )
    return factors.sorted_by(visit, [time or 0 for time in times])


def baseline_place(sheet: Sheet, column: str, visits: tuple[str, ...], named: str) -> int | None:
    """The place of the visit that the user ``named`` as the baseline or, if none, that is called so or numbered 0."""
    if named:
        if (place := factors.place_of(sheet, column, visits, named)) is None:
            raise InputError(
                f"{sheet.name}: --baseline {quote(named)} is neither a column nor a visit. "
                f"The columns are {quote_all(sheet.headers)}, and the visits are {quote_all(visits)}."
            )
        return place
    called = [place for place, visit in enumerate(visits) if _BASELINE.fullmatch(visit.lower())]
    before = [place for place, visit in enumerate(visits) if _is_before_treatment(visit)]
    return max(called or before, default=None)


def repeats_baseline(first_visit: Array, baseline: Array) -> bool:
    """Whether a visit's values are the baseline itself, or changes from it that are all 0."""
    both = ~np.isnan(first_visit + baseline)
    return bool(both.any() and (np.allclose(first_visit[both], baseline[both]) or not first_visit[both].any()))


def _is_before_treatment(visit: str) -> bool:
    numbers = _NUMBER.findall(visit)
    return bool(_SCREENING.fullmatch(visit.lower()) or (len(numbers) == 1 and float(numbers[0]) <= 0))


def _worded(visits: tuple[str, ...]) -> list[float | None]:
    """Times from labels that differ only in numbers, or that each have a number and a unit. None where unclear."""
    keys = [match_key(visit) for visit in visits]
    if all(isinstance(key, float) for key in keys):
        return [float(key) for key in keys]
    labels = [visit.lower() for visit in visits]
    first = {label: -2e9 for label in labels if _SCREENING.fullmatch(label)}
    first |= {label: -1e9 for label in labels if _BASELINE.fullmatch(label)}
    later = [label for label in labels if label not in first]
    if len({_NUMBER.sub("#", label).replace(" ", "") for label in later}) == 1:
        later.sort(key=lambda label: [float(number) for number in _NUMBER.findall(label)])
        times: dict[str, float | None] = {label: place for place, label in enumerate(later)}
    else:
        times = {label: _in_days(label) for label in later}
    return [first.get(label, times.get(label)) for label in labels]


def _in_days(label: str) -> float | None:
    number = _NUMBER.pattern
    found = [
        float(match[1] or match[2]) * _DAYS[unit]
        for unit, names in _UNITS.items()
        for match in re.finditer(rf"(?<![a-z])(?:{names})s?[ _]?({number})|({number})[ _-]?(?:{names})s?\b", label)
    ]
    return found[0] if len(found) == 1 else None
