"""A trial from its patients: a regression on the arms, covariates and centres, for each kind of outcome."""

from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes.analyses.trial.measures import MEASURES, EffectScale
from clinbayes.analyses.trial.panel import fit_panel
from clinbayes.analyses.trial.patients.model import KINDS, regression_of
from clinbayes.analyses.trial.patients.model import model as standard_model
from clinbayes.analyses.trial.patients.report import report
from clinbayes.analyses.trial.patients.survival import require_horizon
from clinbayes.analyses.trial.question import Question, QuestionOptions
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings
from clinbayes.core.text import listing
from clinbayes.priors import PriorsLike
from clinbayes.reports.report import Report
from clinbayes.tables.patients import Randomised
from clinbayes.workflow.direction import require_stated_direction
from clinbayes.workflow.fit import Fit, ModelFunction, Priors, fit_analysis
from clinbayes.workflow.randomised.adjustment import adjustment
from clinbayes.workflow.time_to_event import names_survival, require_harmful_hazard

__all__ = ["from_patients", "standard_model"]


def from_patients(
    data: Randomised,
    horizon: float | None,
    measure: str | None,
    asked: QuestionOptions,
    prior: PriorsLike,
    settings: Settings,
    model: ModelFunction[Any] | None,
    bayes_factors: bool,
    cross_check: bool,
) -> Report:
    """See `trial` for the arguments."""
    _require_suited(data, measure, bool(prior), bool(model))
    require_horizon(data, horizon)
    main = replace(data, subgroups=())
    regression, measure = regression_of(main, horizon), measure or KINDS[data.kind].measures[0]
    name = MEASURES[measure]
    if data.kind == "binary":
        name = "conditional odds ratio" if adjustment(data) else "odds ratio"
    scale = EffectScale(name, regression.unit if measure == "md" else None)
    require_harmful_hazard(measure, data.outcome_name, asked.outcome == "desirable")
    question = Question.of(measure, scale, asked, directed=measure == "hr" and names_survival(data.outcome_name))
    if question.guessed:
        require_stated_direction(measure, data.outcome_name, asked.outcome)

    def fitted(priors: Priors) -> Fit:
        priors = regression.priors(priors[regression.effect])
        path, two_arms = regression.path(priors), len(data.arm.levels) == 2
        fit = fit_analysis(
            standard_model, main, priors, settings, fast=path, own=model, needs=[measure], elementwise=two_arms
        )
        return fit if model else replace(fit, code=[type(regression).observe])

    on_control = data.outcome[(data.arm.codes == 0) & data.analysed]
    control_risk = (np.sum(on_control) + 0.5) / (on_control.size + 1) if data.kind == "binary" else None
    fit, others = fit_panel(question, prior, fitted, control_risk)
    return report(
        data, regression, question, fit, others, horizon, bayes_factors=bayes_factors, cross_check=cross_check
    )


def _require_suited(data: Randomised, measure: str | None, has_prior: bool, own: bool) -> None:
    measures = KINDS[data.kind].measures
    if measure not in (*measures, None):
        raise InputError(
            f"The measure for a {data.kind} outcome is {listing(map(repr, measures), 'or')}, not {measure!r}."
        )
    if has_prior and measure in ("rr", "rd"):
        raise InputError(
            f"With a file of patients, a prior is on the log of the conditional odds ratio, not on the "
            f"{MEASURES[measure]}. State it on that scale, and leave out --measure or give --measure or."
        )
    if own and data.subgroups:
        raise InputError("Subgroups are analysed with the standard model. With `model`, leave out `subgroups`.")
