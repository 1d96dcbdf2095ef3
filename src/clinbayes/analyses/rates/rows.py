"""Checks that the rows of a unit may be added up."""

import re
from collections.abc import Sequence

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.tables import Sheet, kinds
from clinbayes.tables.cells import where_option

MAX_STRATA = 200

_EVENTS = re.compile(r"\b(death|mortalit|infection|readmi|complication|fall|sepsis|bleed|stroke)")


def require_addable(sheet: Sheet, size_role: str, covariates: Sequence[str], events: Array, size: Array) -> None:
    """Months and strata of a unit are added up. Different outcomes, margins and copies of a row are not."""
    unused, within = sheet.unused("unit", "events", size_role, *covariates), ["unit", *covariates]
    outcomes = [name for name in unused if len({*_EVENTS.findall(" ".join(set(sheet.shown(name))))}) > 1]
    kinds.require_one_kind(sheet, kinds.named(unused, kinds.MEASURES), ["unit"])
    if not kinds.repeats(kinds.groups(sheet, ["unit"])).any():
        return
    strata = [name for name in unused if len(set(sheet.shown(name))) <= MAX_STRATA]
    if size.mean() > 1:
        kinds.require_one_kind(sheet, [name for name in outcomes if name in strata], within)
    for name in (*strata, *covariates):
        _refuse_margin(sheet, name, events, size)
    sizes = dict(zip(kinds.groups(sheet, within), size.tolist(), strict=True))
    is_shared = [sizes[group] for group in kinds.groups(sheet, within)] == size.tolist()
    if is_shared and np.ptp(size) > 0 and len(sheet) >= 1.5 * len(sizes) and not kinds.named(unused, kinds.CALENDAR):
        labelled = [name for name in strata if 2 * len(set(sheet.shown(name))) <= len(sheet)]
        kinds.require_one_kind(sheet, labelled, within, ", each with the same denominators")
    kinds.require_no_copies(sheet, "unit", ["events", size_role], size > 1)


def _refuse_margin(sheet: Sheet, column: str, events: Array, size: Array) -> None:
    """Refuse a stratum, such as "all ages", that is the sum of the other strata in every unit."""
    values, codes = np.unique(sheet.shown(column), return_inverse=True)
    if not 3 <= values.size <= MAX_STRATA or sheet.is_confirmed(column) or not events.any():
        return
    unit = np.unique(sheet.shown("unit"), return_inverse=True)[1]
    for code in np.flatnonzero(2 * np.bincount(codes, events) == events.sum()):
        inside = codes == code
        if np.allclose(2 * np.bincount(unit, size * inside), np.bincount(unit, size), rtol=0.01):
            others = where_option(column, sheet.text(column)[int(inside.argmax())], "!=")
            sheet.refuse(inside, column, f"marks the sum of its unit's other rows. Leave such rows out with {others}")
