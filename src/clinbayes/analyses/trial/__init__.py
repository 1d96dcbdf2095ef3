"""A two-arm trial with a binary outcome, or its published ratio, under a panel of priors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack

from clinbayes.analyses.trial.data import Arms, PublishedRatio, Trial, read
from clinbayes.analyses.trial.fast import Integral
from clinbayes.analyses.trial.model import counts_model, ratio_model
from clinbayes.analyses.trial.model import model as standard_model
from clinbayes.analyses.trial.panel import given_priors, panel_of
from clinbayes.analyses.trial.question import Question
from clinbayes.analyses.trial.report import report
from clinbayes.core.errors import InputError
from clinbayes.core.risks import odds_ratio_logits, risk_ratio_logs
from clinbayes.core.settings import Options, Settings
from clinbayes.priors import PriorLike
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables.counts import CountsLike
from clinbayes.workflow.fit import ModelFunction, fit_analysis
from clinbayes.workflow.parts.sensitivity import CONVINCING, under_panel

__all__ = ["Arms", "PublishedRatio", "standard_model", "trial"]


@reproducible
def trial(
    treatment: CountsLike | None = None,
    control: CountsLike | None = None,
    *,
    ratio: float | None = None,
    ci: Sequence[float] | None = None,
    ci_level: float | None = None,
    control_risk: float | None = None,
    patients: int | None = None,
    measure: Literal["rr", "or", "hr"] = "rr",
    outcome: Literal["harmful", "desirable"] = "harmful",
    prior: PriorLike | Sequence[PriorLike] = (),
    treatment_prior: PriorLike | None = None,
    control_prior: PriorLike | None = None,
    expected: float | None = None,
    threshold: float | Sequence[float] = (),
    certainty: float = 0.95,
    margin: float | None = None,
    loss: Sequence[float] | None = None,
    bayes_factors: bool = False,
    model: ModelFunction[Any] | None = None,
    cross_check: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Analyse a two-arm trial, from counts or from a published ratio.

    Parameters
    ----------
    treatment, control
        Events and patients in each arm, as ``"44/124"`` or ``(44, 124)``.
    ratio, ci, ci_level
        Instead of counts: a published ratio, treatment against control, and its confidence limits (by default, 95%).
    control_risk, patients
        With a published ratio: the control arm's risk, which gives absolute effects, and the trial's size.
    measure
        The ratio that priors and thresholds are on.
    outcome
        Whether an event is bad for the patient or good.
    prior
        One or more priors on the log ratio. The first is the primary one.
    treatment_prior, control_prior
        Instead of that: a beta or a mixture of betas on an arm's risk, such as `borrow` gives. An arm that is given
        none has the uniform prior or, if the other expects a risk under 0.1 or over 0.9, a weak one that allows for it.
    expected
        The ratio that the trial was designed to detect. It adds optimistic and pessimistic priors.
    threshold
        Clinically important ratios.
    certainty
        The probability that counts as a conclusion, for the tipping point.
    margin
        Ratios between ``margin`` and its inverse count as no effect, in a further Bayes factor.
    loss
        Two costs: of adopting a treatment that does no good, and of rejecting one that does. Gives the better choice.
    bayes_factors
        Show Bayes factors even under the default prior. A ``prior`` or a ``margin`` shows them anyway.
    model, cross_check
        A function of the data and the priors that replaces the PyMC model, which needs a variable named as the
        ``measure``; and whether a second engine fits the model too.

    Examples
    --------
    >>> report = trial("44/124", "57/125")
    >>> print(report.estimates["rr"])
    0.77 (95% credible interval 0.57 to 1.05)
    """
    settings = Settings.of(options)
    data = read(treatment, control, ratio, ci, ci_level, control_risk, patients, measure)
    question = Question.of(measure, outcome, threshold, expected, certainty, margin, loss)
    if model and (bayes_factors or margin or certainty != CONVINCING):
        raise InputError(
            "Bayes factors and the tipping point are derived for the standard model. With `model`, leave out "
            "`bayes_factors`, `margin` and `certainty`."
        )
    given = given_priors(prior)
    if treatment_prior is not None or control_prior is not None:
        from clinbayes.analyses.trial import borrowing

        borrowing.refuse_ratio_options(prior=given, expected=expected, margin=margin, bayes_factors=bayes_factors)
        return borrowing.with_arm_priors(data, question, treatment_prior, control_prior, settings, model, cross_check)
    panel = list(panel_of(given, expected).items())

    integral, priors = Integral(data), {"log_ratio": panel[0][1]}
    fit = fit_analysis(standard_model, data, priors, settings, fast=integral.path, own=model, needs=[measure])
    if expected is not None and "log_ratio" not in fit.priors:
        raise InputError("`expected` sets priors on 'log_ratio', and the model has none there. Use `threshold`.")
    fit, others = under_panel(fit if model else replace(fit, code=_code(data)), "log_ratio", panel, bool(given))
    # Under a vague default prior, a Bayes factor says more about that prior's width than about the data.
    tested = bool(bayes_factors or margin or given)
    likelihood = None if model else integral.likelihood
    return report(data, question, fit, others, likelihood, bayes_factors=tested, cross_check=cross_check)


def _code(data: Trial) -> list[Callable[..., Any]]:
    """The functions that state the standard model for these data."""
    if isinstance(data, PublishedRatio):
        return [ratio_model]
    return [counts_model, risk_ratio_logs if data.measure == "rr" else odds_ratio_logits]
