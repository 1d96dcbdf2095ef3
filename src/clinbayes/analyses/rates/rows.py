"""Checks that the rows of a unit may be added up, and that a table agrees with its own rates."""

import re
from collections.abc import Sequence

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.tables import Sheet, kinds
from clinbayes.tables.cells import where_option
from clinbayes.tables.headers import words
from clinbayes.tables.numerals import rounding

MOST = 0.6  # A column that is events over size in this share of the rows is meant to be so in all.
MAX_STRATA = 200

_EVENTS = re.compile(r"\b(death|mortalit|infection|readmi|complication|fall|sepsis|bleed|stroke)")
_RATE = re.compile(r"%|\b(rate|percent(age)?|pct|proportion|risk|mortality|incidence|per)\b")
_OTHER_RATE = re.compile(r"adjust|standardi|expect|predict|smooth|lower|upper|target|previous|last")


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


def require_own_rates(sheet: Sheet, size_role: str, covariates: Sequence[str], events: Array, size: Array) -> None:
    """Refuse a row whose counts do not give the rate beside them, when the other rows' counts do."""
    crude = events / size
    for name in sheet.unused("unit", "events", size_role, *covariates):
        if not _RATE.search(words(name)) or _OTHER_RATE.search(words(name)) or sheet.is_confirmed(name):
            continue
        stated = sheet.glance(name)
        if (both := (stated > 0) & (crude > 0)).sum() < 3:
            continue
        computed = crude * 10 ** np.round(np.median(np.log10(stated[both] / crude[both])))
        exact = size_role == "total"
        slack = 0 if exact else computed * rounding(size.tolist()) / size
        wrong = np.abs(stated - computed) > 2 * rounding(stated.tolist()) + slack + 0.005 * computed
        if np.mean(~wrong[both]) >= MOST and wrong.any():
            problem = f"is not the {computed[wrong][0]:.3g} that the row's counts give"
            sheet.refuse(wrong, name, f"{problem}. Correct the row or, to trust the counts, give {where_option(name)}")
