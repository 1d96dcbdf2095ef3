"""A two-arm trial from its summaries."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from clinbayes.analyses.trial.data import Arms, Means, PublishedRatio, Trial
from clinbayes.analyses.trial.fast import IntegratedTrial
from clinbayes.analyses.trial.measures import MEASURES, EffectScale
from clinbayes.analyses.trial.model import counts_model, means_model, ratio_model
from clinbayes.analyses.trial.model import model as standard_model
from clinbayes.analyses.trial.panel import fit_panel
from clinbayes.analyses.trial.question import Question, QuestionOptions
from clinbayes.analyses.trial.report import report
from clinbayes.core.errors import InputError
from clinbayes.core.risks import odds_ratio_logits, risk_ratio_logs
from clinbayes.core.settings import Settings
from clinbayes.priors import PriorsLike
from clinbayes.reports.report import Report
from clinbayes.workflow.direction import require_stated_direction
from clinbayes.workflow.fit import Fit, ModelFunction, Priors, fit_analysis
from clinbayes.workflow.time_to_event import require_harmful_hazard


def question_of(data: Trial, measure: str | None, asked: QuestionOptions, outcome_name: str) -> Question:
    """An event is harmful unless the user says otherwise, but a measurement has no usual direction."""
    if not isinstance(data, Means):
        require_harmful_hazard(data.measure, outcome_name, asked.outcome == "desirable")
        require_stated_direction(data.measure, outcome_name, asked.outcome)
        return Question.of(measure or "rr", EffectScale(MEASURES[data.measure]), asked)
    if measure not in ("md", None):
        raise InputError(f"The measure for means is their difference, 'md', not {measure!r}.")
    return Question.of("md", EffectScale(MEASURES["md"], data.pooled_sd), asked, directed=False)


def from_summaries(
    data: Trial,
    question: Question,
    prior: PriorsLike,
    settings: Settings,
    model: ModelFunction[Any] | None,
    *,
    bayes_factors: bool,
    cross_check: bool,
) -> Report:
    """Under a panel of priors on the effect."""
    integral = IntegratedTrial(data)

    def fitted(priors: Priors) -> Fit:
        fit = fit_analysis(
            standard_model, data, priors, settings, fast=integral.path, own=model, needs=[question.measure]
        )
        return fit if model else replace(fit, code=_code(data))

    control_risk = (data.control.events + 0.5) / (data.control.total + 1) if isinstance(data, Arms) else None
    fit, others = fit_panel(question, prior, fitted, control_risk)
    likelihood = None if model else integral.likelihood
    return report(data, question, fit, others, likelihood, bayes_factors=bayes_factors, cross_check=cross_check)


def _code(data: Trial) -> list[Callable[..., Any]]:
    """The functions that state the standard model for these data."""
    if isinstance(data, Arms):
        return [counts_model, risk_ratio_logs if data.measure == "rr" else odds_ratio_logits]
    return [ratio_model if isinstance(data, PublishedRatio) else means_model]
