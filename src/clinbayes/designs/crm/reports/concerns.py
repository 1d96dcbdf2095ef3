"""What the meeting should know before it takes the advice. An ordinary history gives none of these."""

from collections.abc import Sequence

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.text import percent
from clinbayes.designs.crm import Design
from clinbayes.designs.crm.closing import own_probability
from clinbayes.designs.crm.history.record import counted
from clinbayes.designs.crm.reports.describe import as_percent, closed, dose_name, outcome_words
from clinbayes.designs.crm.reports.meeting import Meeting, advised
from clinbayes.reports.report import Row

SURPRISE = 0.02  # a two-sided predictive p-value under this is a conflict
_OWN_CERTAINTY, _LEAST_EVENTS = 0.9, 2  # for a dose's own toxicity to be well above the target


def about_history(meeting: Meeting) -> list[str]:
    """How the patients were read leaves the decision in doubt."""
    design, history, values = meeting.design, meeting.history, meeting.values
    concerns = list(history.concerns)
    if history.guessed and values["rule"] == "coherence":
        concerns.append(
            "The data name no cohorts, and the recommendation rests on a guess at who is in the last cohort."
        )
    if design.patients and values["patients"] > design.patients:
        concerns.append(
            f"The data have {counted(values['patients'], 'patient')}, but the design plans only {design.patients:,}, "
            "at which it stops. Check the planned size and the data: a larger trial might go on."
        )
    return concerns


def about_dose(meeting: Meeting) -> list[str]:
    """The advised dose's own patients speak against it, or did so earlier."""
    design, history, dose = meeting.design, meeting.history, meeting.advised
    if design.outcome != "toxicity" or not dose:
        return []
    concerns, now = [], history.now
    patients, events = now.patients[0, dose - 1], now.events[0, dose - 1]
    above = float(own_probability(now.observed[0, dose - 1], events, design.target))
    if events >= _LEAST_EVENTS and above > _OWN_CERTAINTY:
        concerns.append(
            f"At the {meeting.advice} {meeting.name(dose)}, {events} of {patients} patients had "
            f"{outcome_words(design).one}. On their outcomes alone, its risk is {percent(above)} likely to be above "
            f"the target of {as_percent(design.target)}."
        )
    highest = design.open_doses(history.replay)  # before the first cohort, and after each
    if (after := np.flatnonzero(highest < dose)).size:
        concerns.append(
            f"The outcomes up to cohort {history.cohort_names[after[0] - 1]} {closed(design)} "
            f"{meeting.name(highest[after[0]] + 1)} and all above it, but more patients had it, and "
            "their outcomes reopen it. If the protocol closes a dose for good, this recommendation does not stand."
        )
    return concerns


def about_prior(design: Design, stated: Row, weaker: Row) -> list[str]:
    """A weaker prior advises a lower dose or, for efficacy, a higher one; or none."""
    dose, other = advised(stated), advised(weaker)
    more_cautious = other < dose if design.outcome == "toxicity" else other > dose or not other
    if not (dose and more_cautious):
        return []
    instead = dose_name(design, other) if other else "stopping with no dose"
    return [
        "The recommendation depends on the prior: if the beliefs held before the trial had half the weight, the "
        f"design would advise {instead}."
    ]


def p_values(repeats: Array, observed: Array) -> Array:
    """Two-sided predictive p-values, from repeats along the first axis."""
    tail = np.minimum((repeats <= observed).mean(axis=0), (repeats >= observed).mean(axis=0))
    return np.minimum(1, 2 * tail)


def about_fit(design: Design, rows: Sequence[Row]) -> list[str]:
    """The doses whose events the fitted curve does not explain, allowing for the number of doses checked."""
    return [
        f"The model fits {dose_name(design, row['dose'])} badly: {row['observed']} of its patients had "
        f"{outcome_words(design).one}, where the model expects {row['lower']} to {row['upper']}."
        for row in rows
        if row["p"] < SURPRISE / len(rows)
    ]
