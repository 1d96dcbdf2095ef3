"""Checks that each row is one study's control arm, and the studies' names."""

import re
from collections.abc import Sequence

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.tables import Sheet, kinds
from clinbayes.tables.cells import quote, where_option
from clinbayes.tables.headers import fold, words
from clinbayes.tables.measures import LABELS
from clinbayes.tables.studies import distinct_labels

_LABELS = (*LABELS, "trial name", "reference", "id")
_ARM = re.compile(r"((study|treatment|trial) )?(arm|group|treatment|treat|trt|intervention|drug)( (name|label|type))?")
_CONTROL = re.compile(r"\b(controls?|placebo|ctrl|pbo|sham|usual|standard|soc|untreated|no treatment)\b")
_TREATED = re.compile(r"\b(treat(ment|ed)?|trt|active|experimental|intervention|drug)\b")


def label_column(sheet: Sheet, roles: Sequence[str]) -> str | None:
    """The key of the column that names the studies, if there is one."""
    if sheet.has("study"):
        return "study"
    unused = {fold(header): header for header in sheet.unused(*roles)}
    named = (unused[fold(name)] for name in _LABELS if fold(name) in unused)
    first = sheet.unused()[0]
    is_text = first in unused.values() and np.isnan(sheet.glance(first)).all() and not _ARM.fullmatch(words(first))
    return next(named, first if is_text and len(set(sheet.shown(first))) == len(sheet) else None)


def one_for_each_study(sheet: Sheet, label: str | None, roles: Sequence[str]) -> Sheet:
    """Leave out totals and incomplete rows, and refuse treated arms, other outcomes and a study given twice."""
    _require_control_columns(sheet, roles)
    if label:
        sheet = sheet.without_totals(label).filled_down(label)
    if "events" in roles and len(sheet):
        sheet = sheet.without_sums(label, *roles)
    sheet = sheet.complete(*roles, nil=[role for role in roles if role == "events"])
    if not len(sheet):
        raise InputError(f"{sheet.name} has no rows of data.")

    study = [label, *_year(sheet)] if label else []
    unused = sheet.unused(*roles, *study)
    for column in kinds.named(unused, _ARM):
        _require_control_rows(sheet, column, study)
    kinds.require_one_kind(sheet, kinds.named(unused, kinds.MEASURES))
    if label:
        kinds.require_one_kind(sheet, kinds.named(unused, kinds.VISITS), study)
        _require_once(sheet, label, study)
    return sheet


def names(sheet: Sheet, label: str | None) -> tuple[str, ...]:
    """Distinct names: the labels with any year, and the row's number where those are empty or the same."""
    labels = sheet.text(label) if label else [""] * len(sheet)
    for year in _year(sheet) if label else ():
        labels = [
            name if not name or name.isdecimal() or y in name else f"{name} {y}"
            for name, y in zip(labels, sheet.text(year), strict=True)
        ]
    return tuple(distinct_labels(labels, sheet.rows))


def _year(sheet: Sheet) -> list[str]:
    return [header for header in sheet.unused() if fold(header) == "year"][:1]


def _require_control_columns(sheet: Sheet, roles: Sequence[str]) -> None:
    """In a table of both arms, a plain header such as "events" may be the treated arm's."""
    headers = [sheet.header(role) for role in roles]
    if twice := [header for header in headers if headers.count(header) > 1]:
        raise InputError(f"{sheet.name}: the column {quote(twice[0])} is used twice. Give each role its own.")
    for role, header in zip(roles, headers, strict=True):
        if sheet.is_chosen(role):
            continue
        if role in ("total", "exposure") and sheet.is_numbering(role):
            raise InputError(f"{sheet.name}: {quote(header)} only numbers the rows. Give --column {role}=NAME.")
        if _CONTROL.search(words(header)):
            continue
        rivals = [
            other
            for other in sheet.unused(*roles)
            if (_CONTROL.search(words(other)) or _TREATED.search(words(other)))
            and set(words(header).split()) < set(words(other).split())
            and np.isfinite(sheet.glance(other)).any()
        ]
        if rivals:
            raise InputError(
                f"{sheet.name} has both {quote(header)} and {quote(rivals[0])}. Say which column is the control arm's "
                f"with --column {role}=NAME."
            )


def _require_control_rows(sheet: Sheet, column: str, study: Sequence[str]) -> None:
    arms = [arm for arm in dict.fromkeys(sheet.text(column)) if arm]
    controls = [arm for arm in arms if _CONTROL.search(words(arm))]
    is_mixed = 0 < len(controls) < len(arms) or (bool(study) and kinds.splits(sheet, column, study))
    if is_mixed and not sheet.is_confirmed(column):
        raise InputError(
            f"{sheet.name} has several arms: {quote(column)} is {', '.join(map(quote, arms[:8]))}. Choose the control "
            f"arms, as in {where_option(column, (controls or arms)[0])}. If all are controls, give "
            f"{where_option(column)}."
        )


def _require_once(sheet: Sheet, label: str, study: Sequence[str]) -> None:
    """A study that counted twice would make the studies seem to agree."""
    if sheet.is_confirmed(label):
        return
    again = kinds.repeats(kinds.groups(sheet, study)) & np.array([bool(name) for name in sheet.shown(label)])
    problem = (
        "is also in an earlier row. Keep one row for each control arm, with --where COLUMN=VALUE or, if each row has "
        f"patients of its own, give {where_option(sheet.header(label))}"
    )
    sheet.refuse(again, label, problem)
