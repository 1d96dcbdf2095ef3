"""The meeting that picks the next dose."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from clinbayes.core.checks import Check
from clinbayes.core.distributions import Probability
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.designs.crm import Design, History, read_history, rules
from clinbayes.designs.crm.reports import concerns, figures, scrutiny
from clinbayes.designs.crm.reports.describe import (
    ESTIMATES,
    GOALS,
    cell,
    decided,
    design_section,
    dose_name,
    dose_rows,
    require_design,
    with_unit,
)
from clinbayes.designs.crm.reports.fitting import Trial, after_the_data, before_the_data, dose_names, fit_trial
from clinbayes.designs.crm.states import DoseEstimates
from clinbayes.reports.blocks import before_and_after
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Block, Figure, Report, Row, Section, Table
from clinbayes.tables import OptionsWithFile, file_options
from clinbayes.workflow.fit import Fit, ModelFunction
from clinbayes.workflow.parts.predictive import PredictiveCheck
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.reporting import write_report

if TYPE_CHECKING:
    from clinbayes.tables import Source

ERROR = 1e-5  # a bound on the error of a tail probability
_MOST_LISTED = 10


@reproducible
def crm_next(
    design: Design,
    outcomes: "Source" = "",
    *,
    window: float | str | None = None,
    followup_unit: str | None = None,
    ignore: str | Sequence[str] = (),
    model: ModelFunction[Trial] | None = None,
    cross_check: bool = False,
    **options: Unpack[OptionsWithFile],
) -> Report:
    """The next dose and the rule that decided it, with each dose's estimate, interval and overdose probability.

    Parameters
    ----------
    outcomes
        A string such as ``"1NNN 2NTN"``, or a file or DataFrame with one row for each patient.
    window, followup_unit
        The length of a full follow-up, such as ``28`` or ``"4 weeks"``, for time-to-event weights from a follow-up
        column; and that column's unit, if its header does not give it.
    ignore
        Columns that look as if they identify patients or say whose outcome is known, but do not.
    model, cross_check
        A function of the trial and the priors that replaces the whole PyMC model, to whose posterior means the rules
        are applied; and whether a second engine fits the model too.

    Examples
    --------
    >>> design = Design(skeleton=[0.05, 0.12, 0.25, 0.40, 0.55], target=0.25)
    >>> values = crm_next(design, "1NNN").values
    >>> values["model_dose"], values["next_dose"], values["mtd"], values["rule"]
    (4, 2, 1, 'no_skipping')
    """
    settings = Settings.of(options)
    require_design(design)
    history = read_history(
        design, outcomes, window, followup_unit=followup_unit, ignore=ignore, **file_options(options)
    )
    design = with_unit(design, history)
    trial = Trial(replace(design, estimate="mean") if model else design, history.now)
    return _report(trial, history, fit_trial(trial, settings, model), window, cross_check)


def _report(trial: Trial, history: History, fit: Fit, window: float | str | None, cross_check: bool) -> Report:
    design, settings = trial.design, fit.settings
    estimates, (prior, prior_estimates) = after_the_data(trial, fit), before_the_data(design, fit)
    values = _values(trial, fit, estimates) | {"patients": len(history.dose)}
    rows = _dose_results(trial, fit, estimates, prior, prior_estimates)
    doubts = concerns.about_dose(design, history, concerns.advised(values))
    so_far = _history(design, history, values["next_dose"], window, replay_rules=not fit.own)
    sections = [
        Section("Doses", _doses(design, rows, settings), concerns=doubts),
        Section("Trial so far", so_far, concerns=history.concerns),
        *scrutiny.sections(trial, fit, rows, prior),
        design_section(design, with_model=not fit.own),
    ]
    answer = _answer(design, values, rows)
    if history.guessed and values["rule"] == "coherence":
        answer += " The last cohort is a guess: add a cohort column."
    report = write_report(
        fit,
        f"Dose finding: the {GOALS[design.outcome]}",
        answer,
        [Quantity(name) for name in (dose_names(design) if fit.own else fit.posterior.names())],
        sections,
        description=[repr(design)],
        predictive=PredictiveCheck() if fit.own else None,
        cross_check=cross_check,
        values=values,
        checks=[] if fit.own else [_agreement(design, fit.posterior, rows)],
        reading=history.reading,
    )
    probabilities = {
        f"{name} > {limit:.10g}": _probability(fit, name, limit, above[0, i])
        for i, name in enumerate(dose_names(design))
        for limit, above in estimates.above.items()
    }
    return replace(report, probabilities=probabilities)


def _values(trial: Trial, fit: Fit, estimates: DoseEstimates) -> dict[str, Any]:
    design, now = trial.design, trial.now
    highest_open = int(rules.open_doses(design, now)[0])
    return decided(design, rules.decide(design, now, estimates) if fit.own else design.decide(now)) | {
        "model_dose": int(rules.nearest(estimates.estimate, design.target)[0]),
        "closed_from": highest_open + 1 if highest_open < design.levels else None,
        "estimate": design.estimate,
        "stop_probability": float(rules.stop_probability(design, estimates)[0]),
        "pending": len(now.pending),
    }


def _probability(fit: Fit, dose: str, limit: float, integrated: float) -> Probability:
    """A tail probability, with the error of the engine that gave it."""
    return fit.posterior.probability(dose, above=limit) if fit.own else _integrated(integrated)


def _integrated(value: float) -> Probability:
    return Probability(float(value), ERROR, resolution=ERROR)


def _dose_results(
    trial: Trial, fit: Fit, estimates: DoseEstimates, prior: Posterior, prior_estimates: DoseEstimates
) -> list[Any]:
    """A row for each dose, before and after the data."""
    design, now, limit = trial.design, trial.now, trial.design.overdose_above
    intervals = fit.settings.level, fit.settings.interval
    rows = dose_rows(design)[0]
    for i, (row, name) in enumerate(zip(rows, dose_names(design), strict=True)):
        row |= {"patients": int(now.patients[0, i]), "events": int(now.events[0, i])}
        row |= {"estimate": estimates.estimate[0, i], **fit.posterior.summary(name, *intervals).row()}
        row |= prior.summary(name, *intervals).row("prior_")
        row["prior above"] = _probability(
            replace(fit, posterior=prior), name, limit, prior_estimates.above[limit][0, i]
        )
        row["above"] = _probability(fit, name, limit, estimates.above[limit][0, i])
    return rows


def _doses(design: Design, rows: list[Any], settings: Settings) -> list[Block]:
    columns = dose_rows(design)[1] | {"Events/patients": "{events}/{patients}".format_map}
    columns[ESTIMATES[str(design.estimate)].capitalize()] = cell("estimate")
    columns.setdefault("Posterior mean", cell("mean"))
    columns[settings.label] = "{lower:.3f} to {upper:.3f}".format_map
    columns[f"P(above {design.overdose_above:g})"] = before_and_after("above")
    caption = f"The probability of {design.outcome} at each dose. The last column is before → after the data."
    curve = Figure("curve", f"Each estimate with its {settings.label}.", lambda: figures.curve(design, rows))
    return [Table("doses", caption, rows, columns), curve]


def _answer(design: Design, values: Row, rows: list[Any]) -> str:
    rule, reason = values["rule"], values["reason"]
    if values["next_dose"]:
        action = f"Give {dose_name(design, values['next_dose'])} next."
    elif values["mtd"]:
        action = f"Stop the trial, and select {dose_name(design, values['mtd'])}."
    else:
        action = "Stop the trial, with no dose."
    sentences = [action, f"The rule that decided: {reason[0].lower()}{reason[1:]}"]
    if rule in ("too_toxic", "ineffective"):
        sentences.append(f"That probability is {_integrated(values['stop_probability'])}.")
    elif closed := values["closed_from"]:
        counts = "{events} of {patients}".format_map(rows[closed - 1])
        sentences.append(f"Doses from level {closed} up are closed: {counts} patients at that level had a toxicity.")
    elif rule == "no_safe_dose":
        sentences.append(f"The lowest dose's probability of overdose is {rows[0]['above']}.")
    if rule not in ("too_toxic", "ineffective", "no_safe_dose"):
        sentences += _selection(design, values, rows)
    if values["pending"]:
        sentences.append(f"This is provisional, with {values['pending']} still in follow-up.")
    return " ".join(sentences)


def _selection(design: Design, values: Row, rows: list[Any]) -> list[str]:
    """The model's own choice, and the dose that the rules would select if that differs."""
    best = rows[values["model_dose"] - 1]
    untried = "" if best["patients"] else "; no patient has had that dose"
    sentences = [
        f"The model's estimate of the {GOALS[design.outcome]} is {dose_name(design, best['dose'])}, with a "
        f"{ESTIMATES[str(design.estimate)]} of {best['estimate']:.3f}{untried}."
    ]
    if values["next_dose"] and values["patients"] and values["mtd"] != values["model_dose"]:
        selected = dose_name(design, values["mtd"]) if values["mtd"] else "no dose"
        sentences.append(f"If the trial ended now, it would select {selected}.")
    return sentences


def _agreement(design: Design, posterior: Posterior, rows: list[Any]) -> Check:
    """The tail probabilities that decide, against the separate and cruder rule that gives the intervals."""
    tails = [posterior[name].sf(design.overdose_above) for name in posterior.names(design.outcome)]
    gap = max(abs(tail - row["above"].value) for tail, row in zip(tails, rows, strict=True))
    return Check.close("two integration rules agree", gap, 0, 0.01, "The largest gap in a tail probability.")


def _history(
    design: Design, history: History, next_dose: int | None, window: float | str | None, replay_rules: bool
) -> list[Block]:
    if not len(history.dose):
        return ["No patient has a known outcome yet.", *history.notes]
    replay = history.replay
    sizes, events = np.diff(replay.patients.sum(axis=1)).tolist(), np.diff(replay.events.sum(axis=1)).tolist()
    rows: list[Any] = [
        {"cohort": index + 1, "dose": dose, "patients": sizes[index], "events": events[index]}
        for index, dose in enumerate(replay.dose[1:].tolist())
    ]
    columns: dict[str, Any] = {"Cohort": "cohort", "Level": "dose", "Patients": "patients", "Events": "events"}
    notes = list(history.notes)
    if window is None and replay_rules:
        advised = design.decide(replay).next_dose  # before the first cohort, and after each
        rows = [row | {"advised": dose or None} for row, dose in zip(rows, advised[1:].tolist(), strict=True)]
        columns["Rules then advise"] = lambda row: f"level {row['advised']}" if row["advised"] else "stop"
        if higher := [str(index + 1) for index in np.flatnonzero(replay.dose[1:] > advised[:-1])]:
            listed = ", ".join(higher[:_MOST_LISTED]) + ("…" if len(higher) > _MOST_LISTED else "")
            notes.append(
                f"Given a higher dose than these rules advise, or treated after a stop: cohort {listed}. Check the "
                "outcomes and the design."
            )
    elif window is not None:
        waiting = ", ".join(f"{share:.2f} at level {dose}" for dose, share in history.now.pending) or "none"
        notes.append(f"A patient in follow-up counts by the share of the window ({window}) done: {waiting}.")
    figure = Figure("history", "Each patient's dose and outcome.", lambda: figures.patients(design, history, next_dose))
    return [Table("history", "", rows, columns), *notes, figure]
