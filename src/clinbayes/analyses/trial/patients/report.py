"""The report on a trial's patients."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from clinbayes.analyses.trial.comparison import Comparison, asked, margin_methods, title_of, under_other_priors
from clinbayes.analyses.trial.measures import LINKS, OF_RISKS
from clinbayes.analyses.trial.opinions import opinions
from clinbayes.analyses.trial.panel import weak_prior
from clinbayes.analyses.trial.patients.averages import measure_before, of_averages
from clinbayes.analyses.trial.patients.findings import Findings
from clinbayes.analyses.trial.patients.hazards import ProportionalHazards
from clinbayes.analyses.trial.patients.model import KINDS
from clinbayes.analyses.trial.patients.outcomes import Averaged, Logistic
from clinbayes.analyses.trial.patients.repeated import of_visits
from clinbayes.analyses.trial.patients.survival import of_survival
from clinbayes.analyses.trial.patients.visits import RepeatedMeasures
from clinbayes.analyses.trial.question import Question
from clinbayes.analyses.trial.report import direction
from clinbayes.core.checks import Check
from clinbayes.core.progress import stage
from clinbayes.core.text import listing
from clinbayes.reports.report import Later, Report, Section
from clinbayes.tables.patients import Randomised
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.estimates import result_section
from clinbayes.workflow.parts.patients import patients_section, without_outcome
from clinbayes.workflow.parts.predictive import PredictiveCheck
from clinbayes.workflow.randomised import Margin, SubgroupMeasure, TrialRegression, missing_section, subgroups_section
from clinbayes.workflow.randomised.adjustment import adjusted_for, adjustment, adjustment_section
from clinbayes.workflow.reporting import write_report


def report(
    data: Randomised,
    regression: TrialRegression,
    question: Question,
    fit: Fit,
    others: Sequence[Fit],
    horizon: float | None,
    *,
    bayes_factors: bool,
    cross_check: bool,
) -> Report:
    """Nothing that is derived for the standard model is reported of the user's own."""
    comparisons = _comparisons(data, regression, question, fit)
    chosen = [each.quantity for each in comparisons]
    fit, found = (
        (fit, Findings(predictive=PredictiveCheck())) if fit.own else _findings(regression, comparisons, fit, horizon)
    )
    quantities = [*chosen, *found.quantities]
    values: dict[str, Any] = {"prior": fit.priors.get(question.scale.variable), **found.values}
    answer, choices = [], []
    for each in comparisons:
        (of_margins, margins), (choice, advice) = each.margins(fit), each.choice(fit)
        values |= each.keyed({"benefit": each.hoped_for(fit).key} | of_margins | choice)
        answer += [*margins, each.headline(fit)]
        choices += advice
    if (terms := adjusted_for(data)) and not fit.own:
        answer.append(f"{'Each' if comparisons[1:] else 'The'} {question.name} is adjusted for {listing(terms)}.")
    answer += [found.absolute, *(sentence for each in comparisons for sentence in each.beyond_thresholds(fit))]
    answer += without_outcome(data)

    methods = "" if fit.own else f"We used Bayesian {KINDS[data.kind].name}{adjustment(data)}."
    note = " ".join(filter(None, [methods, direction(question, comparisons[0].outcome)]))
    lead = [*found.lead, *filter(None, [note])]
    concerns = Later(lambda: [*comparisons[0].concerns, *found.concerns])
    drawn = [each.drawn(fit) for each in comparisons]
    result = result_section(fit, quantities, *found.blocks, *choices, lead=lead, drawn=drawn, concerns=concerns)
    sections = [result, patients_section(data), *found.sections]
    checks: list[Check] = []
    if data.subgroups:
        measure = SubgroupMeasure(question.name, chosen, question.scale.name, OF_RISKS.get(question.measure))
        section, checks = subgroups_section(regression, data.subgroups, fit, measure)
        sections.append(section)
    if regression.unseen.any() and not fit.own:
        section, values["missing_tipping_points"] = _missing(regression, found, fit, question)
        sections.append(section)

    approximations = [(each.likelihood.centre, each.likelihood.scale) for each in comparisons if each.likelihood]
    of_priors, about_priors = opinions(comparisons, fit, others, chosen, approximations, bayes_factors)
    if not fit.own:
        about_priors.append(adjustment_section(regression, fit))
    return write_report(
        fit,
        title_of(comparisons),
        " ".join(filter(None, [*answer, under_other_priors(comparisons, fit, others)])),
        quantities,
        [*sections, *about_priors],
        description=[methods],
        predictive=found.predictive,
        cross_check=cross_check,
        values=values | of_priors,
        checks=checks,
        reading=data.reading,
        question=asked(comparisons),
        first_page=() if fit.own else (found.figure, "arms"),
        methods=" ".join(filter(None, [_population(data), methods, found.methods, margin_methods(comparisons[0])])),
    )


def _population(data: Randomised) -> str:
    analysed = "all" if data.analysed.all() else f"{data.analysed.sum():,} of the"
    return f"The analysis included {analysed} {len(data):,} patients."


def _comparisons(data: Randomised, regression: TrialRegression, question: Question, fit: Fit) -> list[Comparison]:
    control, *treatments = data.arm.levels
    sizes = np.bincount(data.arm.codes, data.analysed).astype(int)
    with stage("Trying other priors"):
        likelihoods = [] if fit.own else regression.likelihoods(weak_prior(question.scale), fit.settings)
    outcome = data.outcome_name + (f" at {data.visit_labels[-1]}" if data.visits else "")
    comparisons = []
    for index, arm in enumerate(treatments):
        suffix, patients = f"[{data.arm_keys[index + 1]}]" if treatments[1:] else "", int(sizes[0] + sizes[index + 1])
        each = Comparison(question, arm, control, outcome, data.units, suffix, patients)
        if isinstance(regression, Logistic):
            before = partial(measure_before, regression, question.measure, index, seed=fit.settings.seed)
            each = replace(each, changes={"before": before})
        comparisons.append(replace(each, likelihood=likelihoods[index]) if likelihoods else each)
    return comparisons


def _findings(
    regression: TrialRegression, comparisons: Sequence[Comparison], fit: Fit, horizon: float | None
) -> tuple[Fit, Findings]:
    if isinstance(regression, ProportionalHazards):
        return of_survival(regression, comparisons, fit, horizon)
    if isinstance(regression, RepeatedMeasures):
        return fit, of_visits(regression, comparisons, fit)
    assert isinstance(regression, Averaged)
    return fit, of_averages(regression, comparisons, fit)


def _missing(regression: TrialRegression, found: Findings, fit: Fit, question: Question) -> tuple[Section, Any]:
    # Censoring is mostly by the calendar, so a near tipping point there is no concern.
    is_censoring = isinstance(regression, ProportionalHazards)
    margin = None
    if question.worst_tolerated is not None:
        margin = Margin(question.measure, question.worst_tolerated, question.harmful, LINKS[question.measure])
    return missing_section(
        regression, fit, *found.missing, certainty=question.certainty, judged=not is_censoring, margin=margin
    )
