"""A patient file, step by step. No row is left out for a missing value: that patient may be the one with an event."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.designs.crm.history import rows
from clinbayes.designs.crm.history.columns import (
    EVENT_NAMES,
    FORM_NAMES,
    ROLES,
    PatientFile,
    or_ignore,
    words,
    yes_or_no,
)
from clinbayes.designs.crm.history.doses import Doses, read_doses, without_placebo
from clinbayes.designs.crm.history.follow_up import shares_followed, unit_followed
from clinbayes.designs.crm.history.outcomes import Outcomes, PatientStatus, events, is_about_status, read_outcomes
from clinbayes.designs.crm.history.record import History, TreatedPatient, counted, patient_called
from clinbayes.designs.crm.states import Plan
from clinbayes.designs.crm.validate import MAX_PATIENTS
from clinbayes.tables import Content, Source, read_table
from clinbayes.tables.cells import read_bytes


def from_table(
    design: Plan,
    source: Source,
    window: float | str | None,
    followup_unit: str | None,
    ignore: Sequence[str],
    options: Mapping[str, Any],
) -> History:
    """``options`` are the keywords of `read_table`."""
    file, concerns = _selected(design, source, ignore, options)
    everyone = len(file.table)
    file = without_placebo(file, design)
    placebos = everyone - len(file.table)
    if not len(file.table):
        raise InputError(f"{file.table.name} has no patient who had the drug. Check the dose column.")
    doses = read_doses(file, design)
    numbers = _cohort_numbers(file, doses.level)
    rows.require_one_trial(file, doses.level.tolist())
    rows.require_one_row_each(file, (doses.level if numbers is None else numbers).tolist())
    followed = shares_followed(file, window, followup_unit, doses.level)
    outcomes = read_outcomes(file, followed)
    share = np.ones(len(file.table)) if followed is None else np.where(outcomes.event, 1, followed)
    if getattr(design, "waits_for_outcomes", False):  # so it must know of everyone who is still being followed
        share[outcomes.unknown[PatientStatus.ONGOING]] = 0
        outcomes = replace(outcomes, unknown=outcomes.unknown | {PatientStatus.ONGOING: np.zeros(len(share), bool)})

    treated, known = file, np.ones(len(file.table), bool)
    for reason, mask in outcomes.reasons():
        by_patient = np.array([_of_patient(reason, name) for name in rows.names(treated)])
        for each in dict.fromkeys(by_patient[mask & known].tolist()):
            these = mask & (by_patient == each)
            file = file.leave_out(these[known], each)
            known &= ~these
    dose, event, weight = doses.level[known], outcomes.event[known], share[known]
    if numbers is None:
        cohort, note = _guessed_cohorts(dose, event, weight, design.cohort if file.outcome == "efficacy" else None)
        concerns += _order_concerns(design, doses.level)
        cohort_names = np.full(len(known), np.nan)
        cohort_names[known] = cohort + 1
    else:
        cohort = np.unique(numbers[known], return_inverse=True)[1]
        note, cohort_names = "Cohorts are taken in the order of their numbers.", numbers
    order = np.argsort(cohort, kind="stable")
    keys = [doses.key, *outcomes.keys, *(role for role in ("cohort", "followup") if file.has(role))]
    return History(
        design.levels,
        dose[order],
        event[order],
        weight[order],
        cohort[order],
        notes=(*file.table.notes, *outcomes.notes, f"{_how_read(file, doses, keys)} {note}"),
        guessed=numbers is None,
        reading=_account(file, keys, placebos),
        concerns=(*concerns, *_unknown_concerns(file, outcomes), *file.table.concerns),
        dose_unit=doses.unit,
        amounts=doses.amounts,
        listing=_listing(treated, doses.level, cohort_names, outcomes, share),
        followup_unit=None if window is None else unit_followed(file, window, followup_unit),
    )


def _of_patient(reason: str, name: str) -> str:
    """A reason for leaving a row out, with the patient's identifier if there is one."""
    return reason if name.startswith("row ") else reason.replace("the patient", patient_called(name), 1)


def _listing(
    file: PatientFile, dose: Array, cohort: Array, outcomes: Outcomes, shares: Array
) -> tuple[TreatedPatient, ...]:
    """Every row, by cohort. A patient who is left out has no cohort unless the file gives it."""
    names = rows.names(file)
    times = file.table.numbers("followup") if file.has("followup") else np.full(len(dose), np.nan)
    return tuple(
        TreatedPatient(
            names[row],
            _plain(cohort[row]),
            int(dose[row]),
            bool(outcomes.event[row]),
            outcomes.left_out(row),
            float(shares[row]),
            _plain(times[row]),
        )
        for row in np.argsort(cohort, kind="stable").tolist()
    )


def _plain(number: float) -> float | None:
    return None if np.isnan(number) else int(number) if float(number).is_integer() else float(number)


def _selected(
    design: Plan, source: Source, ignore: Sequence[str], options: Mapping[str, Any]
) -> tuple[PatientFile, list[str]]:
    """The rows that the user chose, without any summary rows; and the concerns about that choice."""
    outcome = getattr(design, "outcome", "toxicity")
    if isinstance(source, str | os.PathLike):
        source = Content(*read_bytes(source))  # standard input can be read only once

    def read(**changes: Any) -> PatientFile:
        for names in (EVENT_NAMES, FORM_NAMES):
            table = read_table(source, {outcome: names[outcome], **ROLES}, also=ignore, **{**options, **changes})
            if table.has(outcome):
                break
        file = PatientFile.of(table, outcome, options.get("columns") or (), ignore)
        for key in rows.identifiers(file):
            table = table.without_totals(key)
        return replace(file, table=table)

    file = read()
    if len(file.table) > 2 * MAX_PATIENTS:
        raise InputError(f"There are {len(file.table):,} rows, and the limit is {MAX_PATIENTS:,} patients.")
    if options.get("where") and outcome == "toxicity":
        return file, _toxicities_dropped(read(where=None), file)
    return file, []


def _toxicities_dropped(whole: PatientFile, chosen: PatientFile) -> list[str]:
    """Refuse a ``where`` that hides a toxicity of this trial. One that may choose another trial gets a concern."""
    table, toxic = whole.table, events(whole) == 1
    kept = np.isin(table.rows, chosen.table.rows)
    dropped = toxic & ~kept
    if not dropped.any():
        return []
    others = whole.others()
    separating = {header: cells for header, cells in others.items() if _separates(cells, kept, dropped)}
    if any(rows.TRIAL.fullmatch(words(header)) for header in separating):
        return []
    if not toxic[kept].any() and kept.sum() == (events(whole) == 0).sum() and not separating:
        table.refuse(dropped, "toxicity", "is a toxicity that --where leaves out. Every toxicity counts")
    for header, cells in separating.items():
        if is_about_status(header) or not np.isnan(yes_or_no(cells)).any():
            problem = "is why --where leaves out a toxicity, but every toxicity counts. Run without --where"
            table.refuse(dropped, header, f"{problem}. {or_ignore(header)}")
    for key, cells in rows.identifiers(whole).items():
        names = np.array(cells)
        hidden = dropped & np.isin(names, names[kept]) & ~np.isin(names, names[kept & toxic])
        problem = "has a toxicity that --where leaves out. Give one row for each patient, with any toxicity in it"
        table.refuse(hidden, key, f"{problem}. {or_ignore(table.header(key))}")
    return [
        f"The rows chosen leave out {counted(dropped.sum(), 'row')} with a toxicity. Check that none is this trial's."
    ]


def _separates(cells: Sequence[str], kept: Array, dropped: Array) -> bool:
    """Whether no dropped row has a value that a kept row has."""
    values = np.array(cells)
    return not np.isin(values[dropped], values[kept]).any()


def _cohort_numbers(file: PatientFile, dose: Array) -> Array | None:
    if not file.has("cohort"):
        return None
    numbers = file.table.numbers("cohort")
    file.table.refuse(np.isnan(numbers), "cohort", "needs the cohort's number. Fill it in")
    _, first, cohort = np.unique(numbers, return_index=True, return_inverse=True)
    file.table.refuse(dose != dose[first][cohort], "cohort", "has patients at two doses. Give each dose its own cohort")
    return numbers


def _guessed_cohorts(dose: Array, event: Array, weight: Array, size: int | None) -> tuple[Array, str]:
    """Each run at one dose is a cohort, but for the last: its run is cut by ``size``, or where the rate is highest."""
    if not len(dose):
        return dose, ""
    cohort = np.cumsum(np.diff(dose, prepend=dose[0]) != 0)
    run = np.flatnonzero(cohort == cohort[-1])
    if size:
        begins, reason = run[::size][-1], f"the design has cohorts of {size}"
    else:
        backwards = run[::-1]
        rates_from = (np.cumsum(event[backwards]) / np.maximum(np.cumsum(weight[backwards]), 1))[::-1]
        begins, reason = run[rates_from.argmax()], "that reading is the least likely to allow a higher dose"
    cohort[begins:] += begins > run[0]
    last = "patient" if begins == len(dose) - 1 else f"{len(dose) - begins} patients"
    return cohort, (
        "There is no cohort column, so the rows are taken in order of treatment, and consecutive patients at one dose "
        f"form a cohort. The last cohort is taken to be the last {last}, because {reason}."
    )


def _order_concerns(design: Plan, dose: Array) -> list[str]:
    start = getattr(design, "start", 1)
    if dose[0] == start:
        return []
    return [
        f"The first row is at dose level {dose[0]}, but the design starts at level {start}. If the rows are not in "
        "order of treatment, add a cohort column; otherwise give --start."
    ]


def _unknown_concerns(file: PatientFile, outcomes: Outcomes) -> list[str]:
    concerns = []
    if ongoing := outcomes.unknown[PatientStatus.ONGOING].sum():
        concerns.append(
            f"The decision is provisional: it takes no account of {counted(ongoing, 'patient')} still being "
            "followed, not even in the sample size."
        )
    if file.outcome == "efficacy" and (withdrawn := outcomes.unknown[PatientStatus.WITHDRAWN].sum()):
        concerns.append(
            f"Leaving out {counted(withdrawn, 'patient')} who withdrew overstates efficacy if they left for lack of it."
        )
    return concerns


def _account(file: PatientFile, keys: Sequence[str], placebos: int) -> str:
    account = file.table.account(counted(len(file.table), "patient"), *keys)
    return f"{account} That includes {counted(placebos, 'patient')} on placebo." if placebos else account


def _how_read(file: PatientFile, doses: Doses, keys: Sequence[str]) -> str:
    table = file.table
    content = "amounts" if doses.are_amounts else "dose levels, counted from 1"
    sentence = f"The column {table.header(doses.key)!r} is read as {content}."
    checked = [role for role in ROLES if file.has(role)]
    if unused := table.unused(*keys, *checked, *rows.identifiers(file)):
        sentence += f" Not used: {', '.join(map(repr, unused))}."
    return sentence
