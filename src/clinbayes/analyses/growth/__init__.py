"""Repeated measures: a line or a curve for the population, about which each subject's level and slope vary."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, Unpack

import numpy as np

from clinbayes.analyses.growth.criticism import residuals_section
from clinbayes.analyses.growth.data import Visits
from clinbayes.analyses.growth.model import CURVE, SPREADS, default_priors
from clinbayes.analyses.growth.model import model as standard_model
from clinbayes.analyses.growth.reader import read
from clinbayes.analyses.growth.report import own_report, report
from clinbayes.analyses.growth.subjects import with_subjects
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings
from clinbayes.priors import Normal, Prior, PriorLike
from clinbayes.priors.adjust import rescaled
from clinbayes.priors.choose import choose_priors
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables import OptionsWithFile, Source, file_options
from clinbayes.workflow.fit import ModelFunction, Priors, fit_analysis
from clinbayes.workflow.parts.sensitivity import under_other_priors

MAX_PREDICTIONS = 20
_OTHER_SCALES = {"half the SDs' default scales": 0.5, "twice the SDs' default scales": 2}


@reproducible
def growth(
    data: Source,
    *,
    group: str | None = None,
    control: str | int | None = None,
    curve: Literal["linear", "quadratic"] = "linear",
    predict: float | Sequence[float] = (),
    times: Mapping[str, float] | None = None,
    level_prior: PriorLike | None = None,
    slope_prior: PriorLike | None = None,
    curvature_prior: PriorLike | None = None,
    level_sd_prior: PriorLike | None = None,
    slope_sd_prior: PriorLike | None = None,
    sigma_prior: PriorLike | None = None,
    model: ModelFunction[Visits] | None = None,
    cross_check: bool = False,
    **options: Unpack[OptionsWithFile],
) -> Report:
    """Fit growth curves with correlated levels and slopes, and predict for known and new subjects.

    Parameters
    ----------
    data
        A file or DataFrame: long, with the roles ``subject``, ``time`` and ``value``, or wide, with a row for each
        subject and a column for each time, such as ``week 0`` and ``week 4``.
    group, control
        A column that puts each subject in a group with its own mean curve, and the group that the others are compared
        with; by default the first in sorted order.
    curve
        Whether the population has a curvature too.
    predict
        Times to predict at; by default the last one in the data.
    times
        For a wide table whose headers do not say so, the time of each column.
    level_prior, slope_prior, curvature_prior
        Normal priors, in the data's units, on the population's value and slope at the mean time, and on the
        coefficient of the squared distance from that time. Each group has the same priors.
    level_sd_prior, slope_sd_prior, sigma_prior
        On the sds between subjects, and on the sd of a measurement about its subject's curve.
    model, cross_check
        A function of the data and the priors that replaces the PyMC model; and whether a second engine fits it too.
    """
    settings = Settings.of(options)
    if curve not in ("linear", "quadratic"):
        raise InputError(f"The curve is 'linear' or 'quadratic', not {curve!r}.")
    visits = read(data, times, group, control, **file_options(options)).named(settings)
    at = _prediction_times(visits, predict)
    can_bend = [np.unique(members.time).size > 2 for members in visits.each_group]
    if curve == "quadratic" and not all(can_bend):
        where = " in each group" if visits.groups else ""
        raise InputError(f"A quadratic curve needs three or more distinct times{where}. Use --curve linear.")
    if curve == "linear" and curvature_prior is not None:
        raise InputError("A prior for the curvature needs --curve quadratic.")
    if model is not None and np.size(predict):
        raise InputError("Predictions assume the standard model's curve. Leave out `predict`, or leave out `model`.")
    given = level_prior, slope_prior, curvature_prior, level_sd_prior, slope_sd_prior, sigma_prior
    bent = _priors(visits, dict(zip((*CURVE, *SPREADS), given, strict=True)))
    priors = {name: prior for name, prior in bent.items() if name != "curvature" or curve == "quadratic"}

    from clinbayes.analyses.growth.fast import MARGINAL

    needs = ["slope_difference" if visits.groups else "slope"]
    fit = fit_analysis(standard_model, visits, priors, settings, fast=MARGINAL, own=model, needs=needs)
    if fit.own:
        return own_report(visits, fit, under_other_priors(fit))
    others = under_other_priors(fit, _other_scales(visits))
    quadratic = fit.posterior if curve == "quadratic" else fit.solve(bent)[1] if any(can_bend) else None
    fit = replace(fit, posterior=with_subjects(visits, fit.posterior, settings.seed))
    return report(visits, fit, others, quadratic, at, residuals_section(visits, fit, standard_model), cross_check)


def _prediction_times(visits: Visits, predict: float | Sequence[float]) -> Array:
    at = np.unique(np.asarray(predict, float)) if np.size(predict) else np.array([visits.time.max()])
    if len(at) > MAX_PREDICTIONS or not np.isfinite(at).all():
        raise InputError(f"Give at most {MAX_PREDICTIONS} times to predict at, each a finite number.")
    return at


def _priors(visits: Visits, given: Mapping[str, PriorLike | None]) -> dict[str, Prior]:
    defaults = default_priors(visits)
    priors = choose_priors(defaults, given)
    if other := [name for name in CURVE if not isinstance(priors[name], Normal)]:
        raise InputError(f"The prior for {other[0]} must be normal, as in {defaults[other[0]]}.")
    return priors


def _other_scales(visits: Visits) -> dict[str, Priors]:
    defaults = default_priors(visits)
    return {label: {name: rescaled(defaults[name], by) for name in SPREADS} for label, by in _OTHER_SCALES.items()}
