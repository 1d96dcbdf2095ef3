"""Reading a trial's patients so far, from a string such as ``1NNN 2NTN`` or from a table."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from clinbayes.core.errors import InputError
from clinbayes.designs.crm.history.record import History
from clinbayes.designs.crm.history.strings import from_string
from clinbayes.designs.crm.states import Plan
from clinbayes.designs.crm.validate import MAX_PATIENTS

if TYPE_CHECKING:
    from clinbayes.tables import Source

__all__ = ["History", "read_history"]

_PATH = re.compile(r"\.[a-zA-Z]{3,4}$|[/\\]|^-$")


def read_history(
    design: Plan,
    outcomes: "Source" = "",
    window: float | str | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    *,
    followup_unit: str | None = None,
    ignore: str | Sequence[str] = (),
    **options: Any,
) -> History:
    """Read outcomes as a string, or a file or DataFrame with one row for each patient.

    With a ``window``, a patient without an event counts by the share of it that they have been followed. The
    keywords are those of `crm_next`.
    """
    options |= {"columns": columns, "sheet": sheet}
    if isinstance(outcomes, str) and not _PATH.search(outcomes):
        if window is not None or followup_unit or ignore or any(options.values()):
            raise InputError(
                "--window, --column, --where and the like go with a patient file, not with a string of outcomes."
            )
        history = from_string(outcomes, design.levels, getattr(design, "outcome", "toxicity"))
    else:
        from clinbayes.designs.crm.history.table import from_table

        ignored = [ignore] if isinstance(ignore, str) else list(ignore)
        history = from_table(design, outcomes, window, followup_unit, ignored, options)
    if len(history.dose) > MAX_PATIENTS:
        raise InputError(f"There are {len(history.dose):,} patients, and the limit is {MAX_PATIENTS:,}.")
    return history
