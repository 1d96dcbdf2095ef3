"""BOIN's table for a protocol, and its recommendation for the next cohort."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from clinbayes.core.distributions import Probability
from clinbayes.core.settings import Options, Settings
from clinbayes.core.text import percent
from clinbayes.designs.crm import Boin, States
from clinbayes.designs.crm.closing import closing_events
from clinbayes.designs.crm.history.record import counted
from clinbayes.designs.crm.paths import MAX_SIMULATED_PATIENTS
from clinbayes.designs.crm.reports import committee, figures
from clinbayes.designs.crm.reports.cohorts import trial_sections
from clinbayes.designs.crm.reports.describe import (
    as_percent,
    cell,
    design_section,
    interval_risks,
    of_drug,
    outcome_words,
    overdose_words,
    require_design,
    risk,
    titled,
    with_event_name,
)
from clinbayes.designs.crm.reports.meeting import Meeting, decided, read_trial
from clinbayes.designs.crm.reports.methods import design_methods
from clinbayes.priors import Beta
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Figure, Report, Row, Section, Table
from clinbayes.tables import OptionsWithFile

if TYPE_CHECKING:
    from clinbayes.tables import Source

_USUAL_PATIENTS = 30  # in the table of a design with no sample size
_OWN_PATIENTS = "Each dose's interval and probability of overdose come from its own patients, under a uniform prior."
_POOLED = "Pooled estimate"
_METHOD = "All results are in closed form."


@reproducible
def boin_table(design: Boin, **options: Unpack[Options]) -> Report:
    """The numbers of toxicities at which BOIN escalates, de-escalates and eliminates, by the patients at a dose.

    Examples
    --------
    >>> boin_table(Boin(levels=5, target=0.3)).tables["boundaries"].iloc[8].astype(int).to_dict()
    {'patients': 9, 'escalate': 2, 'deescalate': 4, 'eliminate': 5}
    """
    settings = Settings.of(options)
    require_design(design, Boin)
    design = with_event_name(design, settings)
    words = outcome_words(design)
    rows = _boundaries(design, min(design.patients or _USUAL_PATIENTS, MAX_SIMULATED_PATIENTS))
    columns: dict[str, Any] = {
        "Patients at the dose": "patients",
        f"Escalate if {words.several} at most": "escalate",
        f"Stay if {words.several} are": _staying,
        f"De-escalate if {words.several} at least": "deescalate",
        f"Eliminate if {words.several} at least": "eliminate",
    }
    columns |= {f"Stop if {words.several} at level 1 at least": "stop"} if "stop" in rows[0] else {}
    caption = "The decision for each number of patients. Count every evaluable patient who has had the current dose."
    figure = Figure(
        "boundaries",
        f"The decision for each number of patients and of {words.several} at a dose.",
        lambda: figures.boundaries(design, rows),
    )
    rise, fall = design.boundaries
    return Report(
        titled("decision table of the BOIN design", settings),
        f"For a target of {as_percent(design.target)}, the design escalates when at most {percent(rise)} of the "
        f"patients at the current dose have had {words.in_full}, de-escalates when at least "
        f"{percent(fall)} have, and otherwise stays at that dose.",
        [Section("Decisions", [Table("boundaries", caption, rows, columns), figure]), design_section(design)],
        settings,
        _METHOD,
        values=_rates(design),
        question=f"When should the dose{of_drug(settings)} be raised, kept or lowered?",
        methods=design_methods(design, settings, with_levels=False),
        seeded=False,
    )


def _rates(design: Boin) -> dict[str, float]:
    return dict(zip(("escalation_boundary", "deescalation_boundary"), design.boundaries, strict=True))


def _boundaries(design: Boin, most_patients: int) -> list[Row]:
    """An eliminated dose is left too, so de-escalation never takes more toxicities than elimination."""
    rise, fall = design.boundaries
    eliminating = closing_events(most_patients, design.target).tolist()
    stopping = closing_events(most_patients, design.target, design.stop_certainty).tolist()
    return [
        {
            "patients": n,
            "escalate": int(rise * n),
            "deescalate": min(int(np.ceil(fall * n)), eliminating[n]),
            "eliminate": eliminating[n] if eliminating[n] <= n else None,
        }
        | ({"stop": stopping[n] if stopping[n] <= n else None} if design.stop_certainty < Boin.stop_certainty else {})
        for n in range(1, most_patients + 1)
    ]


def _staying(row: Row) -> str:
    first, last = row["escalate"] + 1, row["deescalate"] - 1
    return "–" if first > last else str(first) if first == last else f"{first} to {last}"


@reproducible
def boin_next(
    design: Boin,
    outcomes: "Source" = "",
    *,
    window: float | str | None = None,
    followup_unit: str | None = None,
    ignore: str | Sequence[str] = (),
    **options: Unpack[OptionsWithFile],
) -> Report:
    """The dose that BOIN recommends next or selects at the end, with each dose's estimate and overdose probability.

    The keywords are those of `crm_next`. With a ``window``, the design recommends waiting if the patients still in
    follow-up could change its decision.

    Examples
    --------
    >>> values = boin_next(Boin(levels=5, target=0.3), "1NNN 2TTT 1NNN").values
    >>> values["next_dose"], values["decision"], values["closed_from"]
    (1, 'stay', 2)
    """
    settings = Settings.of(options)
    require_design(design, Boin)
    design, history = read_trial(design, outcomes, window, followup_unit, ignore, options)
    now = history.now
    decision = decided(design, design.decide(now)) | _rates(design)
    if decision["next_dose"]:
        decision["mtd"] = int(design.select(now)[0]) or None

    results: list[Row] = []
    estimates, probabilities = {}, {}
    counts = zip(now.followed[0].tolist(), now.events[0].tolist(), _estimates(design, now), strict=True)
    for dose, (followed, events, estimate) in enumerate(counts, start=1):
        row = dict.fromkeys(("rate", "estimate", "lower", "upper", "above"))
        if followed:
            name, own = f"toxicity[{dose}]", Beta(1 + events, 1 + followed - events)
            summary = estimates[name] = own.summary(settings.level, settings.interval)
            above = Probability(float(own.sf(design.target)), 0, resolution=0.001)
            probabilities[f"{name} > {design.target:.10g}"] = above
            row |= {"rate": events / followed, "estimate": estimate, "above": above}
            row |= {"lower": summary.lower, "upper": summary.upper}
        results.append(row)
    meeting = Meeting.of(design, history, settings, decision, results)
    return Report(
        titled("dose recommendation from the BOIN design", settings),
        committee.answer(meeting, _evidence(meeting)),
        [_doses(meeting), *trial_sections(meeting, replay_rules=not now.pending), design_section(design)],
        settings,
        _METHOD,
        estimates,
        probabilities,
        meeting.values,
        reading=history.reading,
        question=committee.question(meeting),
        first_page=committee.FIRST_PAGE,
        shows_medians=False,
        methods=f"{design_methods(design, settings)} {_OWN_PATIENTS}",
        seeded=False,
    )


def _estimates(design: Boin, now: States) -> list[float]:
    """The estimates that select a dose. Eliminated doses take no part in those, and are pooled with all the rest."""
    among_open, among_all = (design.estimates(now, top)[0] for top in (design.open_doses(now), np.array([np.inf])))
    return np.where(np.isnan(among_open), among_all, among_open).tolist()


def _evidence(meeting: Meeting) -> list[str]:
    """The overdose probability of the recommended dose or, if nobody has had it, of the current one."""
    design, values, rows = meeting.design, meeting.values, meeting.rows
    if not values["current_dose"]:
        return []
    dose = meeting.advised or (1 if values["rule"] == "too_toxic" else values["current_dose"])
    words, sentences = outcome_words(design), []
    if rows[dose - 1]["above"] is None and values["next_dose"]:
        sentences.append("No outcome is known at the recommended dose, so the design has no estimate of its risk.")
        dose = values["current_dose"]
    if (row := rows[dose - 1])["above"] is not None:
        counts = f"{row['events']} of {counted(row['patients'], 'patient')}"
        where = "" if dose == values["current_dose"] else f", where {counts} had {words.one}"
        sentences.append(
            f"At {meeting.name_again(dose)}{where}, the {meeting.settings.label} for the {words.chance} is "
            f"{interval_risks()(row)}, and the {overdose_words(design, design.target)} is {row['above']}."
        )
    if values["decision"] == "stop" and values["mtd"]:
        sentences.append(f"Its estimated risk is {percent(row['estimate'])}.")
    return sentences


def _doses(meeting: Meeting) -> Section:
    design, settings = meeting.design, meeting.settings
    subject = f"The {outcome_words(design).chance} at each dose{of_drug(settings)}"
    results = {
        "Observed rate": risk("rate"),
        settings.label: interval_risks(),
        "Probability of overdose": cell("above", ""),
        _POOLED: risk("estimate"),
    }
    caption = (
        f"{subject}. The interval and the probability of overdose (a risk above {as_percent(design.target)}) come from "
        "that dose's own patients. The pooled estimate, which selects the dose at the end, averages neighbouring doses "
        "so that it never falls as the dose rises; it can lie outside the interval."
    )
    caption += " All of these leave out the patients in follow-up." if meeting.values["pending"] else ""
    figure_caption = (
        f"{subject} that has been tried. Each bar is the {settings.label} from that dose's own patients, and each "
        "dot is the estimate pooled with neighbouring doses."
    )
    return committee.doses_section(meeting, results, _POOLED, caption, figure_caption)
