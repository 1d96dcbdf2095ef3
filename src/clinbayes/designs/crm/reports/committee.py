"""The first page for a safety committee, whatever the design: the question, the recommendation and the doses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clinbayes.core.text import capital
from clinbayes.designs.crm.history.record import counted, patient_called
from clinbayes.designs.crm.reports import concerns, figures
from clinbayes.designs.crm.reports.describe import (
    closed,
    dose_rows,
    first_few,
    goal,
    of_drug,
    outcome_words,
)
from clinbayes.designs.crm.reports.meeting import Meeting
from clinbayes.reports.report import Figure, Row, Section, Table

FIRST_PAGE = "curve", "doses"
_MOVES = {"escalate": "escalating to", "stay": "staying at", "de-escalate": "de-escalating to", "start": "starting at"}


def question(meeting: Meeting) -> str:
    """What the meeting has to decide."""
    decision, settings = meeting.values["decision"], meeting.settings
    if decision == "stop":
        return f"Should the trial go on and, if not, what is the {goal(meeting.design, settings)}?"
    return f"Which dose{of_drug(settings)} should the {'first' if decision == 'start' else 'next'} cohort receive?"


def answer(meeting: Meeting, evidence: Sequence[str]) -> str:
    """The recommendation and its rule, the outcomes so far, and the design's own ``evidence``."""
    design, values = meeting.design, meeting.values
    sentences = [_recommendation(meeting)]
    if values["decision"] != "start":
        sentences.append(f"This follows from the rule that {values['reason'][0].lower()}{values['reason'][1:]}")
    sentences += [*_outcomes(meeting), *evidence]
    if lowest := values["closed_from"]:
        row = meeting.rows[lowest - 1]
        sentences.append(
            f"{capital(meeting.name(lowest))}{' and all higher doses are' if lowest < design.levels else ' is'} "
            f"{closed(design)}: {row['events']} of {row['patients']} patients at that level had "
            f"{outcome_words(design).one}."
        )
    if values["pending"] and values["decision"] == "stop":
        sentences.append("The stop is provisional: enrolment pauses, and the rules apply again when follow-up ends.")
    return " ".join([*sentences, "The decision rests with the safety committee."])


def _recommendation(meeting: Meeting) -> str:
    values, settings = meeting.values, meeting.settings
    if values["next_dose"]:
        dose = meeting.name(values["next_dose"])
        return f"The design recommends {_MOVES[values['decision']]} {dose}{of_drug(settings)} for the next cohort."
    if values["decision"] == "wait":
        return "The design recommends waiting for follow-up before any further decision."
    if values["mtd"]:
        dose = meeting.name(values["mtd"])
        return f"The design recommends stopping the trial, with {dose} as the {goal(meeting.design, settings)}."
    return "The design recommends stopping the trial, with no dose selected."


def _outcomes(meeting: Meeting) -> list[str]:
    history, values, dose = meeting.history, meeting.values, meeting.values["current_dose"]
    if not dose:
        return []
    current, words = meeting.rows[dose - 1], outcome_words(meeting.design)
    when = "In all" if values["decision"] == "stop" and not values["pending"] else "So far"
    sentences = [f"{when}, {int(history.event.sum())} of {counted(values['patients'], 'patient')} had {words.in_full}."]
    if current["patients"] == values["patients"]:
        sentences.append(f"Every patient has been treated at {meeting.name(dose)}.")
    else:
        here = "the current dose" if values["decision"] == "stay" else f"the current {meeting.name(dose)}"
        here = meeting.name(dose) if values["decision"] == "stop" else here
        sentences.append(f"At {here}, {current['events']} of {current['patients']} had {words.one}.")
    if pending := values["pending"]:
        sentences.append(
            f"These counts are provisional, as they include {counted(pending, 'patient')} still in follow-up."
        )
    if others := [patient_called(patient.name) for patient in history.listing if patient.left_out]:
        subject = "They" if pending else "These counts"
        sentences.append(
            f"{subject} leave out {counted(len(others), 'treated patient')} with no known outcome: {first_few(others)}."
        )
    # Earlier skips are told with the cohorts.
    earlier = [patient.dose for patient in history.listing if patient.dose != dose]
    if skipped := [meeting.name(level) for level in range(max(earlier, default=dose) + 1, dose)]:
        sentences.append(f"To reach the current dose, the trial skipped {first_few(skipped)}.")
    return sentences


def doses_section(
    meeting: Meeting, results: Mapping[str, Any], estimate: str, table_caption: str, figure_caption: str
) -> Section:
    """Each dose's counts, the design's own columns of ``results``, and its status; and the figure of ``estimate``."""
    design, history, values = meeting.design, meeting.history, meeting.values

    def status(row: Row) -> str:
        kinds = {
            "current": row["dose"] == values["current_dose"],
            meeting.advice: row["dose"] == meeting.advised,
            "ruled out": meeting.fails_overdose_control(row["dose"]),
            closed(design): row["dose"] >= (values["closed_from"] or np.inf),
        }
        return ", ".join(kind for kind, applies in kinds.items() if applies)

    columns = dose_rows(design, history)[1]
    columns[f"{outcome_words(design).heading}/patients"] = "{events}/{patients}".format_map
    columns |= {"In follow-up": "pending"} if values["pending"] else {}
    table = Table("doses", table_caption, meeting.rows, {**columns, **results, "Status": status})
    figure = Figure("curve", figure_caption, lambda: figures.curve(meeting, estimate))
    return Section("Doses", [table, figure], concerns=concerns.about_dose(meeting))
