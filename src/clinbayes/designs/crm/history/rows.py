"""A row must be one patient of one trial."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from shlex import quote

from clinbayes.core.errors import InputError
from clinbayes.designs.crm.history.columns import PatientFile, or_ignore, words, yes_or_no
from clinbayes.tables.headers import fold

_PERSON = (
    "patient|pat|pt|p|u?subj(ect)?|sub|participant|record|person|case|volunteer|animal|child|infant|"
    "screen(ing)?|rand(omi[sz]ation)?|enroll?ment|registration|hospital(?=n)|study(?=.)|trial(?=.)"
)
_IDENTIFIER = re.compile(rf"(unique)?(?!p$)({_PERSON})+(id|identifier|no|nr|num|number|code|key)?|id|uid|mrn|upn")
_NAME = re.compile(r"(patient|subject)?(name|initials)|surname|pseudonym")  # two patients may share one
_PERSONAL = re.compile(rf"{_NAME.pattern}|mrn|hospital.*")
_VISIT = re.compile(r"\b(a?visit\w*|cycle|time ?point|event name|repeat instance)\b|^(study )?(week|day)$")
TRIAL = re.compile(
    r"(study |treatment |dosing )?(drug|agent|compound|schedule|regimen|arm|treatment|study|trial|protocol)"
    r"( name| id)?|studyid"
)
_ONE_ROW = "Give one row for each patient, or choose one visit with --where COLUMN=VALUE"
_LEAST_PATIENTS = 3  # for a column with an unknown header to look like an identifier


def identifiers(file: PatientFile) -> dict[str, list[str]]:
    """The columns that identify patients, by key. The user's choice stands alone."""
    found = {"patient": [cell.casefold() for cell in file.table.text("patient")]} if file.has("patient") else {}
    if "patient" in file.chosen:
        return found
    others = file.others()
    for header, cells in others.items():
        names_the_trial = fold(header).startswith(("study", "trial")) and len(set(cells)) == 1
        if _IDENTIFIER.fullmatch(fold(header)) and any(cells) and not names_the_trial:
            found[header] = cells
    return found or {header: cells for header, cells in others.items() if _NAME.fullmatch(fold(header)) and any(cells)}


def names(file: PatientFile) -> list[str]:
    """Each patient's identifier in the trial, or else the row. A name or a hospital number never enters a report."""
    keys = [key for key in identifiers(file) if key == "patient" or not _PERSONAL.fullmatch(fold(key))]
    cells = file.table.text(keys[0]) if keys else [""] * len(file.table)
    return [cell or f"row {row}" for cell, row in zip(cells, file.table.rows, strict=True)]


def require_one_trial(file: PatientFile, dose: Sequence[int]) -> None:
    """Refuse a file that pools drugs, schedules or studies at a dose."""
    for header, cells in file.others().items():
        labelled = {(level, cell) for level, cell in zip(dose, cells, strict=True) if cell}
        if TRIAL.fullmatch(words(header)) and len(labelled) > len(set(dose)) and len(set(cells)) < len(cells):
            first = next(filter(None, file.table.text(header)))
            raise InputError(
                f"{file.table.name}: {header!r} differs between patients at one dose, so the file may hold several "
                f"trials. Choose one, as in --where {quote(f'{header}={first}')}. {or_ignore(header)}."
            )


def require_one_row_each(file: PatientFile, groups: Sequence[Hashable]) -> None:
    """Refuse rows that are visits or counts. ``groups`` holds each row's dose and, if it is given, its cohort."""
    table = file.table
    if file.has("total"):
        problem = f"counts patients. Give one row for each patient. {or_ignore(table.header('total'))}"
        table.refuse(yes_or_no(table.text("total")) != 1, "total", problem)
    named = identifiers(file)
    for key, cells in named.items():
        advice = f"{_ONE_ROW}. {or_ignore(table.header(key))}"
        first = {cell: row for row, cell in reversed(list(enumerate(cells)))}
        repeats = [bool(cell) and first[cell] != row for row, cell in enumerate(cells)]
        table.refuse(repeats, key, f"appears twice. {advice}")
    if any(all(cells) for cells in named.values()):
        return
    for key, cells in named.items():
        blank = [any(cells) and not cell for cell in cells]
        table.refuse(
            blank, key, f"may be another visit of the patient above. Fill it in. {or_ignore(table.header(key))}"
        )
    for header, cells in file.others().items():
        if (_VISIT.search(words(header)) and len(set(cells)) > 1) or _repeats_within(cells, groups):
            raise InputError(
                f"{table.name}: no column identifies the patients, and {header!r} suggests that each has several "
                f"rows. {_ONE_ROW}. {or_ignore(header)}."
            )


def _repeats_within(cells: Sequence[str], groups: Sequence[Hashable]) -> bool:
    """Whether every label repeats and keeps to one group, as a patient with visits does, and a group has several."""
    counts = Counter(cells)
    keeps_to_a_group = len(set(zip(cells, groups, strict=True))) == len(counts)
    return keeps_to_a_group and len(counts) >= max(_LEAST_PATIENTS, 2 * len(set(groups))) and min(counts.values()) > 1
