"""Which outcome a table's events are of."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from clinbayes.analyses.network.data.columns import ROLES, ArmColumns
from clinbayes.core.errors import InputError
from clinbayes.tables import Sheet
from clinbayes.tables.cells import column_option
from clinbayes.tables.headers import fold
from clinbayes.tables.measures import words
from clinbayes.tables.outcomes import DESCRIPTIVE, EVENT_WORDS, outcome_named

_PLAIN_EVENTS = ("events", "event", "r", "d", "e", "xi", "responders")  # what programs call any outcome
_NO_OUTCOME = DESCRIPTIVE | {"id", "code", "arm", "t", "trt", "treat", "treatment", "class", "mean", "sd", "time"}


def name(sheet: Sheet, layout: ArmColumns) -> str:
    """The one label in a column called outcome, or else what the events' headers say."""
    for column in sheet.unused(*layout.keys):
        if [*words(column)] == ["outcome"] and not sheet.is_numeric(column):
            labels = set(sheet.text(column)) - {""}
            return labels.pop() if len(labels) == 1 else ""
    headers = [sheet.header(keys["events"]) for keys in layout.arms if "events" in keys]
    return outcome_named(headers, sheet.is_chosen("events"))


def require_one(sheet: Sheet, layout: ArmColumns, moderators: Sequence[str]) -> None:
    """Stop if the arms have counts of several outcomes, and none was chosen."""
    if "events" not in layout.arms[0] or sheet.is_chosen("events"):
        return
    taken = sheet.header(layout.arms[0]["events"])
    families: dict[str, list[str]] = defaultdict(list)
    for column in sheet.unused(*layout.keys, *moderators, *(role for role in ROLES if role != "events")):
        families[_stem(column) if layout.arms[1:] else column].append(column)
    rivals = [
        columns[0]
        for columns in families.values()
        if len(columns) == len(layout.arms)
        and _NO_OUTCOME.isdisjoint(words(columns[0]))
        and (_stem(taken) not in _PLAIN_EVENTS or EVENT_WORDS.intersection(words(columns[0])))
        and _are_events(sheet, layout, columns)
    ]
    if rivals:
        choices = "; ".join(column_option("events", header) for header in (taken, *rivals[:11]))
        raise InputError(f"{sheet.name} holds several outcomes. Choose one with one of these: {choices}.")


def _stem(header: str) -> str:
    return fold(header).rstrip("0123456789").removesuffix("arm")


def _are_events(sheet: Sheet, layout: ArmColumns, columns: Sequence[str]) -> bool:
    """Whether these are counts within the totals, and not a fact about each study or each treatment."""
    values = np.concatenate([sheet.glance(column) for column in columns])
    given = ~np.isnan(values)
    totals = [sheet.glance(keys["total"]) if "total" in keys else np.full(len(sheet), np.inf) for keys in layout.arms]
    if (values % 1 > 0).any() or (values < 0).any() or (values > np.concatenate(totals)).any():
        return False
    studies = np.tile(sheet.rows, len(columns)) if columns[1:] else np.array(sheet.shown(layout.shared["study"]))
    treatments = [cell for keys in layout.arms for cell in sheet.shown(keys["treatment"])]
    for labels in (studies[given], np.array(treatments)[given]):
        if len({*zip(labels, values[given], strict=True)}) == len({*labels}):
            return False
    return not sheet.is_numbering(columns[0])
