"""A two-arm trial with a binary outcome, or its published ratio, under a panel of priors."""

from collections.abc import Sequence
from typing import Literal, Unpack

from clinbayes.analyses.trial.data import Arms, PublishedRatio, read
from clinbayes.analyses.trial.model import model, ratio_model
from clinbayes.analyses.trial.panel import Question, fit_panel
from clinbayes.analyses.trial.report import write
from clinbayes.core.settings import Options, Settings
from clinbayes.priors import PriorLike
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables.counts import CountsLike

__all__ = ["Arms", "PublishedRatio", "model", "ratio_model", "trial"]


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
    expected: float | None = None,
    threshold: float | Sequence[float] = (),
    certainty: float = 0.95,
    margin: float | None = None,
    loss: Sequence[float] | None = None,
    bayes_factors: bool = False,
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

    Examples
    --------
    >>> report = trial("44/124", "57/125")
    >>> print(report.estimates["rr"])
    0.77 (95% equal-tailed interval 0.56 to 1.05)
    """
    settings = Settings.of(options)
    data = read(treatment, control, ratio, ci, ci_level, control_risk, patients, measure)
    question = Question.of(measure, outcome, threshold, expected, certainty, margin, loss)
    return write(data, question, *fit_panel(data, question, prior, settings), settings, bayes_factors)
