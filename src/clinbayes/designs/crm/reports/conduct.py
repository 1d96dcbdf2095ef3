"""The meeting that picks the next dose."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from clinbayes.core.checks import Check
from clinbayes.core.distributions import Probability
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.core.text import percent
from clinbayes.designs.crm import Design, History, rules
from clinbayes.designs.crm.reports import committee, scrutiny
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
)
from clinbayes.designs.crm.reports.fitting import Trial, after_the_data, before_the_data, dose_names, fit_trial
from clinbayes.designs.crm.reports.meeting import Meeting, decided, read_trial
from clinbayes.designs.crm.reports.methods import design_methods, method_name
from clinbayes.designs.crm.states import DoseEstimates
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Code, Report, Row, Section
from clinbayes.tables import OptionsWithFile
from clinbayes.workflow.fit import Fit, ModelFunction
from clinbayes.workflow.parts.predictive import PredictiveCheck
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.reporting import write_report

if TYPE_CHECKING:
    from clinbayes.tables import Source

ERROR = 1e-5  # a bound on the error of a tail probability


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
    """The recommended dose and the rule that decided it, with each dose's estimate and overdose probability.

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
    require_design(design)
    design, history = read_trial(design, outcomes, window, followup_unit, ignore, options)
    trial = Trial(replace(design, estimate="mean") if model else design, history.now)
    return _report(trial, history, fit_trial(trial, Settings.of(options), model), window is not None, cross_check)


def _report(trial: Trial, history: History, fit: Fit, timed: bool, cross_check: bool) -> Report:
    design, settings = trial.design, fit.settings
    estimates, (prior, prior_estimates) = after_the_data(trial, fit), before_the_data(design, fit)
    results = _dose_results(trial, fit, estimates, prior, prior_estimates)
    meeting = Meeting.of(design, history, settings, _decision(trial, fit, estimates), results)
    sections = [
        _doses(design, meeting),
        *trial_sections(meeting, replay_rules=not (timed or fit.own)),
        design_section(design, with_model=not fit.own),
        *scrutiny.sections(trial, fit, meeting.rows, prior),
    ]
    report = write_report(
        fit,
        titled(f"dose recommendation from {method_name(design)}", settings),
        committee.answer(meeting, _evidence(design, meeting)),
        [Quantity(name) for name in (dose_names(design) if fit.own else fit.posterior.names())],
        sections,
        description=[Code(repr(design), source=True)],
        predictive=PredictiveCheck() if fit.own else None,
        cross_check=cross_check,
        values=meeting.values,
        checks=[] if fit.own else [_agreement(design, fit.posterior, meeting.rows)],
        reading=history.reading,
        question=committee.question(meeting),
        first_page=committee.FIRST_PAGE,
        methods=design_methods(design, settings, timed),
    )
    probabilities = {
        f"{name} > {limit:.10g}": _probability(fit, name, limit, above[0, i])
        for i, name in enumerate(dose_names(design))
        for limit, above in estimates.above.items()
    }
    return replace(report, probabilities=probabilities, shows_medians=False)


def _decision(trial: Trial, fit: Fit, estimates: DoseEstimates) -> Row:
    design, now = trial.design, trial.now
    return decided(design, rules.decide(design, now, estimates) if fit.own else design.decide(now)) | {
        "model_dose": int(rules.nearest(estimates.estimate, design.target)[0]),
        "estimate": design.estimate,
        "stop_probability": float(rules.stop_probability(design, estimates)[0]),
    }


def _probability(fit: Fit, dose: str, limit: float, integrated: float) -> Probability:
    """A tail probability, with the error of the engine that gave it."""
    return fit.posterior.probability(dose, above=limit) if fit.own else _integrated(integrated)


def _integrated(value: float) -> Probability:
    return Probability(float(value), ERROR, resolution=ERROR)


def _dose_results(
    trial: Trial, fit: Fit, estimates: DoseEstimates, prior: Posterior, prior_estimates: DoseEstimates
) -> Iterator[Row]:
    """A row for each dose, before and after the data."""
    limit, intervals = trial.design.overdose_above, (fit.settings.level, fit.settings.interval)
    patients, events = trial.now.patients[0].tolist(), trial.now.events[0].tolist()
    before = replace(fit, posterior=prior)
    for i, name in enumerate(dose_names(trial.design)):
        yield {
            "rate": events[i] / patients[i] if patients[i] else None,
            "estimate": estimates.estimate[0, i],
            **fit.posterior.summary(name, *intervals).row(),
            "prior_estimate": prior_estimates.estimate[0, i],
            **prior.summary(name, *intervals).row("prior_"),
            "prior above": _probability(before, name, limit, prior_estimates.above[limit][0, i]),
            "above": _probability(fit, name, limit, estimates.above[limit][0, i]),
        }


def _doses(design: Design, meeting: Meeting) -> Section:
    chance, limit, settings = outcome_words(design).chance, design.overdose_above, meeting.settings
    estimate = f"Estimated {chance.partition(' ')[0]}"
    results = {estimate: risk("estimate"), settings.label: interval_risks()}
    caption = (
        f"The {chance} at each dose{of_drug(settings)}, estimated from the patients at all doses together. The target "
        f"is {as_percent(design.target)}."
    )
    if design.outcome == "toxicity":
        results["Probability of overdose"] = cell("above", "")
        caption += f" An overdose is a risk above {as_percent(limit)}."
        if design.overdose:
            caption += f" A dose is ruled out if its probability of overdose exceeds {as_percent(design.overdose)}."
    else:
        results[f"Probability above {as_percent(limit)}"] = cell("above", "")
    if meeting.values["pending"]:
        caption += " A patient in follow-up counts by the share of the window completed."
    figure_caption = (
        f"The estimated {chance} at each dose{of_drug(settings)}, with its {settings.label}, beside the rates "
        "observed and the same estimate before the trial."
    )
    return committee.doses_section(meeting, results, estimate, caption, figure_caption)


def _evidence(design: Design, meeting: Meeting) -> list[str]:
    """What the model says of the recommended dose or, if there is none, of the dose that came nearest to serving."""
    values, rows, dose, toxic = meeting.values, meeting.rows, meeting.advised, design.outcome == "toxicity"
    row = rows[(dose or (1 if toxic else design.levels)) - 1]
    sentence = (
        f"At {meeting.name_again(row['dose'])}, the estimated {outcome_words(design).chance} is "
        f"{percent(row['estimate'])} ({meeting.settings.label} {interval_risks()(row)})"
    )
    if values["rule"] == "too_toxic":
        sentence += (
            f", and the {overdose_words(design, design.stop_beyond)} is {_integrated(values['stop_probability'])}"
        )
    elif toxic:
        sentence += f", and the {overdose_words(design, design.overdose_above)} is {row['above']}"
    elif values["rule"] == "ineffective":
        sentence += (
            f", and it is {_integrated(values['stop_probability'])} likely to be below {as_percent(design.stop_beyond)}"
        )
    if not dose or dose == values["model_dose"] or not values["patients"]:
        return [f"{sentence}."]
    best = rows[values["model_dose"] - 1]
    untried = "" if best["patients"] else ", which no patient has had"
    sentences = [
        f"{sentence}.",
        f"Without the safety rules, the model would choose {meeting.name(best['dose'])}{untried}.",
    ]
    if design.overdose and meeting.fails_overdose_control(best["dose"]):
        sentences.append(
            f"That dose is ruled out, because its probability of overdose is {best['above']} and the design allows at "
            f"most {as_percent(design.overdose)}."
        )
    return sentences


def _agreement(design: Design, posterior: Posterior, rows: list[Any]) -> Check:
    """The tail probabilities that decide, against the separate and cruder rule that gives the intervals."""
    tails = [posterior[name].sf(design.overdose_above) for name in posterior.names(design.outcome)]
    gap = max(abs(tail - row["above"].value) for tail, row in zip(tails, rows, strict=True))
    return Check.close("two integration rules agree", gap, 0, 0.01, "The largest gap in a tail probability.")
