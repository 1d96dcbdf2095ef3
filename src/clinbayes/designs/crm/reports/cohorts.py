"""The trial so far, for a safety committee: its cohorts and its patients."""

from itertools import groupby
from typing import Any

import numpy as np

from clinbayes.core.text import capital
from clinbayes.designs.crm import History
from clinbayes.designs.crm.history.record import TreatedPatient, counted
from clinbayes.designs.crm.reports import concerns, figures
from clinbayes.designs.crm.reports.describe import (
    GOALS,
    DoseDesign,
    amount_column,
    amounts,
    cell,
    dose_cell,
    first_few,
    outcome_words,
)
from clinbayes.designs.crm.reports.meeting import Meeting
from clinbayes.reports.report import Block, Figure, Section, Table


def trial_sections(meeting: Meeting, replay_rules: bool) -> list[Section]:
    """The cohorts and the patients. ``replay_rules`` adds what the design recommended after each cohort."""
    design, history, values = meeting.design, meeting.history, meeting.values
    doubts = concerns.about_history(meeting)
    if not history.listing:
        return [Section("Trial so far", ["No patient has been treated yet.", *history.notes], concerns=doubts)]
    cohorts = _cohorts(design, history, replay_rules)
    given = {patient.dose for patient in history.listing}
    if skipped := [meeting.name(level) for level in range(min(given), max(given)) if level not in given]:
        cohorts.append(f"The trial skipped {first_few(skipped)}, which no patient has had.")
    if values["patients"]:
        cohorts += [_if_ended_now(meeting)] if values["next_dose"] else []
        caption = "Each counted patient's dose and outcome, in order of treatment."
        cohorts.append(Figure("history", caption, lambda: figures.patients(design, history, values["next_dose"])))
    return [
        Section(f"{outcome_words(design).title} by cohort", cohorts, concerns=doubts),
        Section("Patient listing", [_patients(design, history), *history.notes]),
    ]


def _if_ended_now(meeting: Meeting) -> str:
    """The dose that a trial in progress would select, with its own outcomes."""
    design, selected, recommended = meeting.design, meeting.values["mtd"], meeting.rows[meeting.advised - 1]
    sentence = "If the trial ended now, the design would select no dose."
    if selected:
        row = meeting.rows[selected - 1]
        sentence = (
            f"If the trial ended now, the design would select {meeting.name(selected)} as the {GOALS[design.outcome]}. "
            f"At that dose, {row['events']} of {counted(row['patients'], 'patient')} had {outcome_words(design).one}."
        )
    if selected != meeting.advised and recommended["patients"] == recommended["pending"]:
        sentence += " No outcome is known yet at the dose recommended for the next cohort."
    return sentence


def _cohorts(design: DoseDesign, history: History, replay_rules: bool) -> list[Block]:
    rows: list[Any] = []
    for (cohort, dose), group in groupby(history.listing, lambda patient: (patient.cohort, patient.dose)):
        members = list(group)
        counting = [patient for patient in members if not patient.left_out]
        rows.append(
            {"cohort": cohort, "dose": dose, **_amount(design, history, dose), "treated": len(members)}
            | {"patients": len(counting), "events": sum(patient.event for patient in counting)}
            | {"pending": sum(patient.share < 1 for patient in counting)}
        )
    columns: dict[str, Any] = {"Cohort": cell("cohort", "g"), "Level": "dose"}
    columns |= amount_column(design, history)
    columns |= {"Treated": "treated", "Evaluable": lambda row: str(row["patients"] - row["pending"])}
    columns |= {outcome_words(design).heading: "events"} | ({"In follow-up": "pending"} if history.now.pending else {})
    caption = "The patients and outcomes of each cohort, in order of treatment."
    if history.guessed:
        caption += " The data do not name the cohorts, so these are inferred as stated under the patient listing."
    if not (replay_rules and len(history.dose)):
        return [Table("history", caption, rows, columns)]

    replay, names = history.replay, history.cohort_names
    advised = design.decide(replay).next_dose  # before the first cohort, and after each
    after = dict(zip(names, advised[1:].tolist(), strict=True))
    rows = [row | {"advised": after.get(row["cohort"]) or None} for row in rows]
    columns["Design then recommended"] = lambda row: dose_cell(
        design, row["advised"], "stop" if row["patients"] else "", history
    )
    blocks: list[Block] = [Table("history", caption, rows, columns)]
    given, before = replay.dose[1:], advised[:-1]
    departures = {
        "had a higher dose than this design recommended": (given > before) & (before > 0),
        "followed a recommendation to stop": before == 0,
    }
    for what, which in departures.items():
        if named := [str(names[index]) for index in np.flatnonzero(which)]:
            blocks.append(f"Cohort{'s' * (len(named) > 1)} {first_few(named)} {what}.")
    return blocks


def _patients(design: DoseDesign, history: History) -> Table:
    rows = [
        {"patient": patient.name, "cohort": patient.cohort, "dose": patient.dose}
        | _amount(design, history, patient.dose)
        | {"outcome": _outcome(design, patient), "followup": patient.followup}
        | {"weight": 0.0 if patient.left_out else patient.share}
        for patient in history.listing
    ]
    columns: dict[str, Any] = {"Patient": "patient", "Cohort": cell("cohort", "g"), "Level": "dose"}
    columns |= amount_column(design, history)
    if any(row["followup"] is not None for row in rows):
        columns[f"Follow-up ({history.followup_unit})" if history.followup_unit else "Follow-up"] = cell(
            "followup", "g"
        )
    return Table("patients", "Every patient who received a dose.", rows, columns | {"Outcome": "outcome"})


def _outcome(design: DoseDesign, patient: TreatedPatient) -> str:
    event = outcome_words(design).event
    if patient.left_out:
        return f"Not counted: {patient.left_out}"
    if patient.event:
        return capital(event)
    if patient.share == 0:
        return "In follow-up"
    if patient.share < 1:
        return f"No {event} so far, after {min(round(100 * patient.share), 99)}% of the window"
    return f"No {event}"


def _amount(design: DoseDesign, history: History, dose: int) -> dict[str, float | None]:
    known = amounts(design, history)
    return {"amount": known.get(dose)} if known else {}
