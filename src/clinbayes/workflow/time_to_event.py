"""Words for a time to an event, which is named for the event (relapse) or for the time without it (survival)."""

import re

from clinbayes.core.errors import InputError
from clinbayes.tables.measures import words

# "Free" alone may name a good event, as in the time until a patient is pain-free.
_SURVIVAL = re.compile(r"\b(survival|os|[pder]fs|free (interval|time|period|duration))\b|^freedom from\b")


def names_survival(outcome_name: str) -> bool:
    """Whether an outcome is named for the time without its event, as overall survival is for death."""
    return bool(_SURVIVAL.search(" ".join(words(outcome_name))))


def event_of(outcome_name: str) -> str:
    """The event whose hazard is compared, such as ``relapse`` for ``time to relapse``."""
    if names_survival(outcome_name):
        return f"the event that ends {outcome_name}"
    return re.sub(r"(?i)^(the )?time to ", "", outcome_name)


def change_in_hazard(outcome_name: str, lower: bool | None) -> tuple[str, str]:
    """A verb and its object for a hazard that is ``lower``, or higher, or with None either."""
    if names_survival(outcome_name):
        return {True: "prolong", False: "shorten", None: "change"}[lower], outcome_name
    return {True: "lower", False: "raise", None: "change"}[lower], f"the hazard of {event_of(outcome_name)}"


def require_harmful_hazard(measure: str, outcome_name: str, desirable: bool) -> None:
    """Survival is desirable, but its hazard ratio is of the event that ends it."""
    if measure == "hr" and desirable and names_survival(outcome_name):
        raise InputError(
            f"A hazard ratio for {outcome_name} compares the hazards of the event that ends it, such as death, so a "
            "lower ratio is better. Give --outcome harmful. If the event itself is good, name it with --outcome-name."
        )
