"""Which value of a status column is the event. It is never guessed where a name or a coding leaves doubt."""

import re
import shlex
from collections.abc import Sequence

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.text import listing
from clinbayes.tables.cells import quote, quote_all, where_option
from clinbayes.tables.headers import words
from clinbayes.tables.numerals import match_key
from clinbayes.tables.patients import factors
from clinbayes.tables.patients.naming import NO, YES
from clinbayes.tables.patients.record import Factor
from clinbayes.tables.sheet import Sheet

MAX_STATUSES = 20

_ENDED, _CENSORED = {"dead", "died", "death", "deceased", "event"}, {"alive", "living", "censored", "censor", "noevent"}
_DOUBTFUL_NAME = re.compile(r"cens|cnsr|\b(alive|living|surv\w*|free|no event)\b")
_NO_ANSWER = re.compile(r"-\d+|9+|9+[78]|[78]{2,}|\?|-+|n/?[ade]|unk(nown)?|missing|not (known|done|recorded|assessed)")
_NOT_FOLLOWED = re.compile(r"lost.*|ltfu|withdr[ae]w.*|drop(ped)?.?out|censored|not evaluable")


def read_events(
    sheet: Sheet, column: str, named: Sequence[str], is_survival: bool
) -> tuple[Array, list[str], list[str]]:
    """Return 1, 0 or NaN for each row; the value or values that are the event; and notes."""
    status, header = factors.spelt_alike(sheet, column), sheet.header(column)
    if not 1 <= len(status.levels) <= MAX_STATUSES:
        raise InputError(
            f"{sheet.name}: {quote(header)} has {len(status.levels):,} different values, so it does not say who had "
            f"the event. Check --endpoint{', which is the status and not the time,' * is_survival} and --kind."
        )
    if header.upper() == "CNSR" and not (named and sheet.is_confirmed(column)):
        return _uncensored(sheet, column, named, is_survival)
    _refuse_codes(sheet, column, status, named, is_survival)
    places = _named(sheet, column, status, named) if named else _evident(sheet, column, status, is_survival)
    events = [status.levels[place] for place in places] or list(named) or ["1"]
    others = [level for level in status.levels if level not in events]
    if not others and (status.codes < 0).any() and not sheet.is_confirmed(column):
        advice = f"Write a value for no event in each or, if they are all missing, give {where_option(header)}"
        sheet.refuse(status.codes < 0, column, f"may mean no event, since every other row has the event. {advice}")
    notes = []
    if len(status.levels) > 2 and others:
        rest = f"{listing(map(quote, others))} count{'s' * (len(others) == 1)} as "
        rest += "censored" if is_survival else "no event"
        notes.append(f"In {quote(header)}, the event is {listing(map(quote, events), 'or')}; {rest}.")
    return np.where(status.codes < 0, np.nan, np.isin(status.codes, places)), events, notes


def _uncensored(
    sheet: Sheet, column: str, named: Sequence[str], is_survival: bool
) -> tuple[Array, list[str], list[str]]:
    if any(match_key(value) != 0 for value in named):
        raise InputError(
            f"In CDISC's ADaM, {sheet.header(column)} is 0 for an event and above 0 for censoring, so leave out "
            f"--event. If this file really differs, also give {where_option(sheet.header(column))}."
        )
    codes = sheet.counts(column)
    rest = "is censoring" if is_survival else "counts as no event, however short the follow-up"
    note = f"As ADaM defines it, {sheet.header(column)} is 0 for an event, and any value above 0 {rest}."
    return np.where(np.isnan(codes), np.nan, codes == 0), ["0"], [note]


def _refuse_codes(sheet: Sheet, column: str, status: Factor, named: Sequence[str], is_survival: bool) -> None:
    """Refuse a third value such as 9 or "unknown", which would be counted as no event."""
    if len(status.levels) < 3 or sheet.is_confirmed(column):
        return
    keys = [match_key(level) for level in status.levels]
    for place, level in enumerate(status.levels):
        is_unknown = _NO_ANSWER.fullmatch(level.lower()) or (not is_survival and _NOT_FOLLOWED.fullmatch(level.lower()))
        is_on_scale = level == "9" and 8 in keys
        if is_unknown and not is_on_scale and keys[place] not in map(match_key, named):
            confirm = f"{'censored' if is_survival else 'no event'}, give {where_option(sheet.header(column))}"
            advice = f"If so, give --missing={shlex.quote(level)}; to count it as {confirm}"
            sheet.refuse(status.codes == place, column, f"may mean that the outcome is unknown. {advice}")


def _named(sheet: Sheet, column: str, status: Factor, named: Sequence[str]) -> list[int]:
    places = set()
    for value in named:
        if (place := factors.place_of(sheet, column, status.levels, value)) is not None:
            places.add(place)
        elif "," in value:
            places.update(_named(sheet, column, status, [part.strip() for part in value.split(",")]))
        elif match_key(value) not in YES or not NO.issuperset(map(match_key, status.levels)):
            raise InputError(
                f"{sheet.name}: --event finds no {quote(value)} in {quote(sheet.header(column))}. "
                f"Its values are {quote_all(status.levels)}."
            )
    return sorted(places)


def _evident(sheet: Sheet, column: str, status: Factor, is_survival: bool) -> list[int]:
    keys, header = [match_key(level) for level in status.levels], sheet.header(column)
    if is_survival and len(keys) == 2 and _ENDED.intersection(keys) and _CENSORED.intersection(keys):
        return [place for place, key in enumerate(keys) if key in _ENDED]
    is_plain = (YES | NO).issuperset(keys)
    if is_plain and not _DOUBTFUL_NAME.search(f"{words(header)} {words(status.name)}"):
        return [place for place, key in enumerate(keys) if key in YES]
    sizes = np.bincount(status.codes[status.codes >= 0])
    held = listing(f"{quote(level)} ({size:,})" for level, size in zip(status.levels, sizes, strict=True))
    doubt = "Under such a name, files differ in which is the event. " * is_plain
    raise InputError(
        f"{sheet.name}: {quote(header)} holds {held}. {doubt}Say which is the event with --event VALUE"
        + ", repeated if there are several" * (len(keys) > 2)
        + "."
    )
