"""Repeated measures: a line or a curve for the population, about which each subject's level and slope vary."""

from collections.abc import Mapping, Sequence
from typing import Literal, Unpack

import numpy as np

from clinbayes.analyses.growth.data import read
from clinbayes.analyses.growth.model import SPREADS, default_priors, fit, with_subjects
from clinbayes.analyses.growth.report import write
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings
from clinbayes.priors import HalfT, Normal, PriorLike
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables import OptionsWithFile, Source, file_options
from clinbayes.workflow.comparison.sensitivity import choose_priors, under_priors

MAX_PREDICTIONS = 20


@reproducible
def growth(
    data: Source,
    *,
    curve: Literal["linear", "quadratic"] = "linear",
    predict: float | Sequence[float] = (),
    times: Mapping[str, float] | None = None,
    level_prior: PriorLike | None = None,
    slope_prior: PriorLike | None = None,
    curvature_prior: PriorLike | None = None,
    level_sd_prior: PriorLike | None = None,
    slope_sd_prior: PriorLike | None = None,
    sigma_prior: PriorLike | None = None,
    **options: Unpack[OptionsWithFile],
) -> Report:
    """Fit growth curves with correlated levels and slopes, and predict for known and new subjects.

    Parameters
    ----------
    data
        A file or DataFrame: long, with the roles ``subject``, ``time`` and ``value``, or wide, with a row for each
        subject and a column for each time, such as ``week 0`` and ``week 4``.
    curve
        Whether the population has a curvature too.
    predict
        Times to predict at; by default the last one in the data.
    times
        For a wide table whose headers do not say so, the time of each column.
    level_prior, slope_prior, curvature_prior
        Normal priors, in the data's units, on the population's value and slope at the mean time, and on the
        coefficient of the squared distance from that time.
    level_sd_prior, slope_sd_prior, sigma_prior
        On the sds between subjects, and on the sd of a measurement about its subject's curve.
    """
    settings = Settings.of(options)
    if curve not in ("linear", "quadratic"):
        raise InputError(f"The curve is 'linear' or 'quadratic', not {curve!r}.")
    visits = read(data, times, **file_options(options))
    at = np.unique(np.asarray(predict, float)) if np.size(predict) else np.array([visits.time.max()])
    if len(at) > MAX_PREDICTIONS or not np.isfinite(at).all():
        raise InputError(f"Give at most {MAX_PREDICTIONS} times to predict at, each a finite number.")
    can_bend = np.unique(visits.time).size > 2
    if curve == "quadratic" and not can_bend:
        raise InputError("A quadratic curve needs three or more distinct times. Use --curve linear.")
    if curve == "linear" and curvature_prior is not None:
        raise InputError("A prior for the curvature needs --curve quadratic.")
    given = {"level": level_prior, "slope": slope_prior, "curvature": curvature_prior}
    spreads = dict(zip(SPREADS, (level_sd_prior, slope_sd_prior, sigma_prior), strict=True))
    defaults = default_priors(visits)
    bent = choose_priors(defaults, given | spreads)
    if other := [name for name in given if not isinstance(bent[name], Normal)]:
        raise InputError(f"The prior for {other[0]} must be normal, as in {defaults[other[0]]}.")
    priors = {name: prior for name, prior in bent.items() if name != "curvature" or curve == "quadratic"}

    posterior = fit(visits, priors, settings.seed)
    fits = {"As stated": with_subjects(visits, posterior, settings.seed)}
    for label, factor in (("Half", 0.5), ("Twice", 2)):
        others = {name: HalfT(3, factor * defaults[name].whole.scale) for name in SPREADS}  # type: ignore[attr-defined]
        fits[f"{label} the sds' default scales"] = under_priors(
            posterior, priors, others, lambda changed: fit(visits, changed, settings.seed)
        )
    quadratic = posterior if curve == "quadratic" else fit(visits, bent, settings.seed) if can_bend else None
    return write(visits, priors, fits, quadratic, at, settings)
