"""An ordered outcome in two or more arms: the cumulative odds ratio against a control."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from clinbayes.analyses.ordinal.data import Counts, Patients, from_counts, level_names
from clinbayes.analyses.ordinal.files import from_table, outcome_name
from clinbayes.analyses.ordinal.model import COVARIATE_PRIOR, REFERENCE_PRIORS
from clinbayes.analyses.ordinal.model import model as standard_model
from clinbayes.analyses.ordinal.regression import ProportionalOdds
from clinbayes.analyses.ordinal.report import report
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings, require_positive
from clinbayes.priors import Prior, PriorsLike, named_priors
from clinbayes.priors.parse import with_references
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Later, Report
from clinbayes.tables import FileOptions, OptionsWithFile, Source, file_options
from clinbayes.tables.patients.request import Request
from clinbayes.workflow.fit import ModelFunction, fit_analysis
from clinbayes.workflow.parts.sensitivity import under_other_priors

MAX_PRIORS = 10


@reproducible
def ordinal(
    data: Source | Counts,
    *,
    levels: str | Sequence[Any],
    control: Any,
    arm: str | None = None,
    endpoint: str | None = None,
    covariates: str | Sequence[str] = (),
    centre: str | None = None,
    subgroups: str | Sequence[str] = (),
    describe: str | Sequence[str] = (),
    prior: PriorsLike = (),
    threshold: float | Sequence[float] = (),
    model: ModelFunction[Patients] | None = None,
    cross_check: bool = False,
    **options: Unpack[OptionsWithFile],
) -> Report:
    """Estimate each arm's odds ratio of a better outcome, under proportional odds.

    Parameters
    ----------
    data
        A file or DataFrame of patients or of counts; or each arm's counts, as a list in the order of ``levels``,
        or labelled by level, as from ``value_counts()``.
    levels
        The outcome's levels from worst to best. ``"6..0"`` stands for a run of whole numbers.
    control
        The arm that the others are compared with.
    arm, endpoint
        The columns of the arm and of the level, if their headers are not the usual ones.
    covariates
        Columns to adjust for, or terms such as ``age*sex``, ``bs(age, df=4)`` and ``factor(stage)``.
    centre
        The column of centres, whose effects are random.
    subgroups
        Columns of categories, or cuts such as ``age>65``.
    describe
        More columns for the baseline table.
    prior
        One or more priors on each log odds ratio. The first is the primary one; by default ``normal(mean=0, sd=2)``.
        Name each before a colon, or by a mapping's key.
    threshold
        Clinically important odds ratios.
    model, cross_check
        A function of the data and the priors that replaces the PyMC model; and whether a second engine fits it too.
    options
        How to read a file, whose roles are ``arm``, ``level`` and ``count``; see `clinbayes.tables.read_table`.

    Examples
    --------
    >>> counts = {"usual care": [30, 20, 50], "drug": [18, 17, 65]}
    >>> report = ordinal(counts, levels="dead,ventilated,recovered", control="usual care")
    >>> print(report.estimates["or"])
    1.87 (95% credible interval 1.09 to 3.23)
    """
    settings, given = Settings.of(options), _priors(prior)
    (label, primary), *panel = with_references(given, REFERENCE_PRIORS).items()
    thresholds = [require_positive(x, "A threshold (an odds ratio)") for x in [1, *np.atleast_1d(threshold)]]
    columns = {"arm": arm, "endpoint": endpoint, "centre": centre, "subgroups": subgroups, "describe": describe}
    patients = read(data, levels, control, covariates, columns, **file_options(options))
    settings = settings.named(outcome_name=outcome_name(patients))
    named = patients.named(settings)
    trial = named.trial
    if model and trial and trial.subgroups:
        raise InputError("Subgroups are analysed with the standard model. Leave out `model` or `subgroups`.")

    regression = ProportionalOdds(replace(trial, subgroups=()), len(patients.levels)) if trial else None
    priors, fast = {"log_or": primary, "slope": COVARIATE_PRIOR}, None
    if regression and patients.centres:  # The general engines are slow with random effects.
        priors = regression.priors(primary)
        fast = regression.path(priors)
    how: Any = {"fast": fast, "own": model, "needs": ["log_or"], "elementwise": len(patients.arms) == 2}
    fit = fit_analysis(standard_model, patients.occupied(), priors, settings, **how)
    if len(fit.posterior.names("log_or")) != len(patients.arms) - 1:
        raise InputError("The model's 'log_or' must have one element for each arm but the control.")
    fit = replace(fit, label=label) if fit.priors.get("log_or") is primary else fit
    others = under_other_priors(fit, {name: {"log_or": each} for name, each in panel})
    # The sceptical prior is there to doubt any effect, so its disagreement is a concern only if the user chose it.
    judged = Later(lambda: (each for each in others if each.label in given or each.label != "sceptical"))
    return report(named, patients.arms, regression, fit, others, judged, list(dict.fromkeys(thresholds)), cross_check)


def read(
    data: Source | Counts,
    levels: str | Sequence[Any],
    control: Any,
    covariates: str | Sequence[str] = (),
    named: Mapping[str, Any] | None = None,
    **options: Unpack[FileOptions],
) -> Patients:
    """Validate counts by arm, or a table. ``named`` has the other options that name its columns."""
    names, named = level_names(levels), {"covariates": covariates, **(named or {})}
    if not isinstance(data, Mapping):
        return from_table(data, names, Request.of(kind="ordinal", control=control, **named), options)
    if given := [name for name, value in (named | dict(options)).items() if value]:
        raise InputError(f"The option {given[0]!r} is for a file, and does not apply to counts. Leave it out.")
    return from_counts(data, names, control)


def _priors(prior: PriorsLike) -> dict[str, Prior]:
    priors = named_priors(prior)
    if len(priors) > MAX_PRIORS:
        raise InputError(f"The most priors in one report is {MAX_PRIORS}.")
    for each in priors.values():
        if each.support[0] >= 0 or not 1e-3 <= each.spread <= 100 or abs(each.ppf(0.5)) > 10:
            raise InputError(
                f"The prior {each} is on the log odds ratio: it must allow values below 0, with its centre within "
                "±10 and an sd of 0.001 to 100, as in normal(mean=log(1.2), sd=0.5)."
            )
    return priors
