"""Exports of RevMan 5 and RevMan Web, which hold many analyses, pooled rows, and zeros as filler."""

from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.tables import Sheet
from clinbayes.tables.sheet import fold

_FIVE, _WEB = ("Comparison Number", "Outcome Number"), ("Analysis group", "Analysis number")
_MEASURES = {
    **{name: name for name in ("or", "rr", "rd", "md", "smd", "hr")},
    **{"petoor": "or", "petooddsratio": "or", "oddsratio": "or", "riskratio": "rr", "riskdifference": "rd"},
    **{"hazardratio": "hr", "rateratio": "irr", "meandifference": "md", "stdmeandifference": "smd"},
}


@dataclass(frozen=True)
class Chosen:
    """The rows of one analysis, and what the export says of them."""

    sheet: Sheet
    title: str = ""
    measure: str = ""
    subgroups: dict[int, str] = field(default_factory=dict)  # by row number
    notes: tuple[str, ...] = ()


def choose(sheet: Sheet, analysis: str | None, by_subgroup: bool) -> Chosen | None:
    """The study rows of the analysis with this number or name. None if the sheet is not RevMan's."""
    five = sheet.has(*_FIVE)
    if not five and not sheet.has(*_WEB):
        if analysis is not None:
            raise InputError(f"{sheet.name} is not a RevMan export, so it has no analyses. Leave out --analysis.")
        return None
    comparison, outcome = (sheet.counts(header) for header in (_FIVE if five else _WEB))
    sheet.refuse(np.isnan(comparison + outcome), (_FIVE if five else _WEB)[1], "needs the analysis's two numbers")
    numbers = np.array([f"{a:.0f}.{b:.0f}" for a, b in zip(comparison, outcome, strict=True)])
    header = "Name" if five else "Analysis name"
    titles: dict[str, str] = {}
    for number, title in zip(numbers.tolist(), sheet.text(header) if sheet.has(header) else numbers, strict=True):
        if not number.endswith(".0"):
            titles.setdefault(number, title)
    fits = [n for n, title in titles.items() if analysis in (None, n) or title.casefold() == str(analysis).casefold()]
    if len(fits) != 1:
        listed = "; ".join(f"{number} {title}" for number, title in titles.items())
        raise InputError(f"{sheet.name} holds these analyses: {listed}. Choose one with --analysis NUMBER.")
    rows, title = sheet.where(numbers == fits[0]), f"{fits[0]} {titles[fits[0]]}"
    return _five(rows, title) if five else _web(rows, title, by_subgroup)


def _five(sheet: Sheet, title: str) -> Chosen:
    """The outcome and each subgroup open with a pooled row, known by a data type, no SE, or the others' total."""
    blank = np.zeros(len(sheet))
    groups = sheet.text("Subgroup Number") if sheet.has("Subgroup Number") else ["0"] * len(sheet)
    typed = [bool(text) for text in sheet.text("Data Type")] if sheet.has("Data Type") else blank
    totals = np.nan_to_num(sheet.numbers("Total 1")) if sheet.has("Total 1") else blank
    no_se = ~(sheet.numbers("SE") > 0) if sheet.has("SE") else blank
    names, pooled = sheet.text("Name"), np.zeros(len(sheet), bool)
    subgroups: dict[int, str] = {}
    for group, run in groupby(range(len(sheet)), groups.__getitem__):
        first, *rest = run
        pooled[first] = pooled[0] or typed[first] or no_se[first] or totals[first] == totals[rest].sum() > 0
        if group != "0":
            subgroups |= {sheet.rows[i]: names[first] if pooled[first] else group for i in (first, *rest)}
    measure = _MEASURES.get(fold(sheet.text("Effect Measure")[0]), "") if sheet.has("Effect Measure") else ""
    notes = [f"Row {sheet.rows[i]} is left out: {names[i]!r} is a pooled row." for i in np.flatnonzero(pooled)]
    return Chosen(sheet.where(~pooled), title, measure, subgroups, tuple(notes))


def _web(sheet: Sheet, title: str, by_subgroup: bool) -> Chosen:
    """A study may be entered once for the overall result and again for its subgroups."""
    other = "OVERALL_ONLY" if by_subgroup else "SUBGROUP_ONLY"
    spare = np.array(sheet.text("Applicability") if sheet.has("Applicability") else [""] * len(sheet)) == other
    spare &= not spare.all()
    notes = [f"Row {sheet.rows[i]} is left out: it is marked {other}." for i in np.flatnonzero(spare)]
    return Chosen(sheet.where(~spare), title, notes=tuple(notes))
