"""What a report calls an event. A column's name serves only if the event is that column's "yes"."""

import re
from collections.abc import Sequence

from clinbayes.core.text import listing
from clinbayes.tables.headers import words
from clinbayes.tables.numerals import match_key
from clinbayes.tables.outcomes import DEATH

YES, NO = {1.0, "yes", "y", "true", "t"}, {0.0, "no", "n", "false", "f"}

_STATUS = "event", "status", "cens", "censor", "censored", "cnsr"  # names of columns, and not of outcomes
_ALIVE = "alive", "living", "survived", "survival", "survivor"
_SURVIVAL = {
    "os": "overall survival",
    "pfs": "progression-free survival",
    "dfs": "disease-free survival",
    "efs": "event-free survival",
}


def event_name(column: str, events: Sequence[str], is_survival: bool) -> str:
    """Such as ``death`` for ``alive`` = 0, or ``response = none``. With no ``events``, the column names the event."""
    name, keys = words(column), {match_key(event) for event in events}
    if is_survival and (abbreviation := re.sub(r" (event|status)$", "", name)) in _SURVIVAL:
        return _SURVIVAL[abbreviation]
    if keys and (keys <= DEATH or (name in _ALIVE and keys <= NO)):
        return "death"
    if name in _ALIVE and keys <= YES and not is_survival:
        return "survival"
    if name in _STATUS:
        return "the event"
    if not all(_affirms(event, name) for event in events):
        return f"{column} = {listing(events, 'or')}"
    return "death" if name in DEATH else column


def _affirms(event: str, name: str) -> bool:
    """Whether a value says that what its column names has happened. A code such as 2 is taken to."""
    key, said = match_key(event), words(event).split()
    if isinstance(key, float):
        return key != 0
    return key in YES or said == name.split() or "yes" in said or key in ("event", "present")
