"""Prevalence from a survey with an imperfect test."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from clinbayes.analyses.prevalence.data import Survey
from clinbayes.analyses.prevalence.fast import nested_integration
from clinbayes.analyses.prevalence.model import model as standard_model
from clinbayes.analyses.prevalence.report import report
from clinbayes.core.settings import Options, Settings, require_fraction
from clinbayes.priors import PriorsLike
from clinbayes.priors.chances import ChanceLike, as_chance, priors_of, unit_priors
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables.counts import CountsLike, as_counts
from clinbayes.workflow.fit import ModelFunction, fit_analysis
from clinbayes.workflow.parts.sensitivity import under_other_priors


@reproducible
def prevalence(
    counts: CountsLike,
    *,
    sensitivity: ChanceLike,
    specificity: ChanceLike,
    prior: PriorsLike = (),
    threshold: float | Sequence[float] = (),
    model: ModelFunction[Survey] | None = None,
    cross_check: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Estimate a prevalence, allowing for false positives and false negatives.

    Parameters
    ----------
    counts
        Positive results and people tested, as ``"50/3330"`` or ``(50, 3330)``.
    sensitivity, specificity
        Each a fraction, validation counts (correct results out of samples), or a prior.
    prior
        One or more priors on the prevalence. The first is the primary one; by default, uniform.
        Name each before a colon, or by a mapping's key.
    threshold
        Prevalences to give the probabilities either side of.
    model, cross_check
        A function of the data and the priors that replaces the PyMC model; and whether a second engine fits it too.

    Examples
    --------
    >>> print(prevalence("4/500", sensitivity=0.9, specificity=0.98).estimates["prevalence"])
    0.0023 (95% credible interval 0.0001 to 0.0115)
    """
    settings = Settings.of(options)
    survey = Survey(
        as_counts(counts, "The survey"),
        as_chance(sensitivity, "The sensitivity", certain=True),
        as_chance(specificity, "The specificity", certain=True),
    )
    thresholds = [require_fraction(x, "A threshold") for x in np.atleast_1d(threshold)]
    panel = unit_priors(prior)
    (label, primary), *rest = panel.items()
    priors = {"prevalence": primary, **priors_of(sensitivity=survey.sensitivity, specificity=survey.specificity)}

    fast = nested_integration(survey, list(panel.values()))
    fit = fit_analysis(standard_model, survey, priors, settings, fast=fast, own=model, needs=["prevalence"])
    fit = replace(fit, label=label) if fit.priors.get("prevalence") is primary else fit
    others = under_other_priors(fit, {name: {"prevalence": each} for name, each in rest})
    return report(survey, fit, others, thresholds, cross_check)
