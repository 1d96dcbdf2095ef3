"""The check that a table of counts agrees with its own column of rates."""

import re
from collections.abc import Sequence

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.tables.cells import where_option
from clinbayes.tables.headers import words
from clinbayes.tables.numerals import shared_rounding
from clinbayes.tables.sheet import Sheet

MOST = 0.6  # A column that is events over size in this share of the rows is meant to be so in all.
_RATE = re.compile(r"%|\b(rate|percent(age)?|pct|proportion|risk|mortality|incidence|per)\b")
_OTHER_RATE = re.compile(r"adjust|standardi|expect|predict|smooth|lower|upper|target|previous|last")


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
        slack = 0 if exact else computed * shared_rounding(size.tolist()) / size
        wrong = np.abs(stated - computed) > 2 * shared_rounding(stated.tolist()) + slack + 0.005 * computed
        if np.mean(~wrong[both]) >= MOST and wrong.any():
            problem = f"is not the {computed[wrong][0]:.3g} that the row's counts give"
            sheet.refuse(wrong, name, f"{problem}. Correct the row or, to trust the counts, give {where_option(name)}")
