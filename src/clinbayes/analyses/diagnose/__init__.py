"""The probability of disease after one or more results of an imperfect test."""

from collections.abc import Sequence
from typing import Unpack

from clinbayes.analyses.diagnose.data import Person, read
from clinbayes.analyses.diagnose.fast import BAYES_THEOREM
from clinbayes.analyses.diagnose.model import model as standard_model
from clinbayes.analyses.diagnose.report import own_model_report, report
from clinbayes.core.settings import Options, Settings
from clinbayes.priors.chances import ChanceLike, priors_of
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.workflow.fit import ModelFunction, fit_analysis


@reproducible
def diagnose(
    *,
    sensitivity: ChanceLike,
    specificity: ChanceLike,
    pretest: ChanceLike,
    results: str | Sequence[str | bool] = "positive",
    model: ModelFunction[Person] | None = None,
    cross_check: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Find the probability of disease after a test.

    Parameters
    ----------
    sensitivity, specificity, pretest
        Each a fraction, counts such as ``"103/122"``, or a prior such as ``"beta(9, 2)"``.
    results
        One person's results in order, as ``"positive,negative"``, ``"+-"`` or ``[True, False]``.
    model, cross_check
        A function of the data and the priors that replaces the PyMC model; and whether a second engine fits it too.

    Examples
    --------
    >>> print(diagnose(sensitivity=0.95, specificity=0.95, pretest=0.01).probabilities["disease"])
    16.1%
    """
    settings, person = Settings.of(options), read(pretest, sensitivity, specificity, results)
    priors = priors_of(**person.chances)
    fit = fit_analysis(standard_model, person, priors, settings, fast=BAYES_THEOREM, own=model, needs=["disease"])
    return own_model_report(person, fit) if fit.own else report(person, fit, cross_check)
