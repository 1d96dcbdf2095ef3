"""The direction of benefit, beside what the outcome's name says of it."""

import re

from clinbayes.core.errors import InputError
from clinbayes.tables.measures import words
from clinbayes.tables.outcomes import DEATH
from clinbayes.workflow.time_to_event import names_survival

_SPARED_DEATH = frozenset({"free", "without", "no", "non", "not", "avoided", "prevented", "time", "days", "age"})
_GOOD = re.compile(
    r"\b(alive|surviv|cure|respon[sd]|remission|recover|success|heal(ed|ing)|improve|resolution|eradicat|clearance|"
    r"discharge|live birth|pregnan|abstinen|cessation|relief|free)"
)


def require_stated_direction(measure: str, outcome_name: str, outcome: str | None) -> None:
    """Where an outcome is harmful by default, refuse to assume that of one whose name suggests a benefit."""
    is_of_death = measure == "hr" and names_survival(outcome_name)
    if outcome is None and not is_of_death and _GOOD.search(" ".join(words(outcome_name))):
        raise InputError(f"Say whether {outcome_name} is good or bad, with --outcome desirable or --outcome harmful.")


def death_as_desirable(outcome_name: str, desirable: bool) -> list[str]:
    """A direction of benefit that the outcome's name contradicts."""
    found = words(outcome_name)
    if not desirable or DEATH.isdisjoint(found) or _SPARED_DEATH.intersection(found):
        return []
    return [
        f"The outcome is {outcome_name}, yet more of it was taken to be desirable. If it is harmful, every statement "
        "of which treatment is better is the wrong way round."
    ]
