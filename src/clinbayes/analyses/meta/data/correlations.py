"""Tables of correlations, each with the size of its sample."""

import numpy as np

from clinbayes.analyses.meta.data.layouts import CORRELATIONS
from clinbayes.analyses.meta.data.records import MetaRequest
from clinbayes.analyses.meta.data.table import StudyTable
from clinbayes.core.errors import InputError
from clinbayes.tables.headers import fold


def _with_role(table: StudyTable) -> StudyTable:
    """A column named r is otherwise taken for events."""
    if table.has("correlation") or not table.has("events") or fold(table.header("events")) != "r":
        return table
    return table.derive(table.header("events"), {"correlation": None})


def are_meant(table: StudyTable, request: MetaRequest) -> bool:
    """Whether a table that has neither arms nor estimates holds correlations, and not counts of events."""
    table = _with_role(table)
    if request.measure or "events" in request.named or not table.has(*CORRELATIONS.roles):
        return False
    sizes = np.abs(table.readable("correlation"))
    return bool(((sizes > 0) & (sizes < 1)).any())


def arranged(table: StudyTable, request: MetaRequest) -> StudyTable:
    """The table with both roles, if no option contradicts that."""
    request.forbid("Correlations are pooled from their values and their samples' sizes.", "control", "use")
    table = _with_role(table)
    if not table.has(*CORRELATIONS.roles):
        raise InputError(
            f"{table.name} needs a column of correlations and one of their samples' sizes. Name them with "
            "--column correlation=NAME --column total=NAME."
        )
    return table


def require_possible(table: StudyTable) -> None:
    """Refuse the rows that have no Fisher's z, or no standard error for it."""
    table.refuse(np.abs(table.numbers("correlation")) >= 1, "correlation", "is not between -1 and 1. Correct it")
    table.refuse(table.numbers("total") <= 3, "total", "is too small, as a correlation needs 4 people. Correct it")
