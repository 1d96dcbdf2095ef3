"""An ordered outcome in two or more arms: the cumulative odds ratio against a control."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from clinbayes.analyses.ordinal.data import Counts, read
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings, require_positive
from clinbayes.priors import Normal, Prior, PriorLike, as_prior
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables import OptionsWithFile, Source, file_options

WEAK, SCEPTICAL = Normal(0, 2), Normal(0, 0.354)
MAX_PRIORS = 10


@reproducible
def ordinal(
    data: Source | Counts,
    *,
    levels: str | Sequence[Any],
    control: Any,
    covariates: str | Sequence[str] = (),
    prior: PriorLike | Sequence[PriorLike] = (),
    threshold: float | Sequence[float] = (),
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
    covariates
        Columns to adjust for, or terms such as ``age*sex``, ``bs(age, df=4)`` and ``factor(site)``.
    prior
        One or more priors on each log odds ratio. The first is the primary one; by default ``normal(mean=0, sd=2)``.
    threshold
        Clinically important odds ratios.
    options
        How to read a file, whose roles are ``arm``, ``level`` and ``count``; see `clinbayes.tables.read_table`.

    Examples
    --------
    >>> counts = {"usual care": [30, 20, 50], "drug": [18, 17, 65]}
    >>> report = ordinal(counts, levels="dead,ventilated,recovered", control="usual care")
    >>> print(report.estimates["or"])
    1.87 (95% equal-tailed interval 1.09 to 3.23)
    """
    settings = Settings.of(options)
    priors = [as_prior(each) for each in ([prior] if isinstance(prior, str | Prior) else prior)]
    if len(priors) > MAX_PRIORS:
        raise InputError(f"The most priors in one report is {MAX_PRIORS}.")
    for each in priors:
        if each.support[0] >= 0 or not 1e-3 <= each.spread <= 100 or abs(each.ppf(0.5)) > 10:
            raise InputError(
                f"The prior {each} is on the log odds ratio: it must allow values below 0, with its centre within "
                "±10 and an sd of 0.001 to 100, as in normal(mean=log(1.2), sd=0.5)."
            )
    priors = priors if priors[1:] else list(dict.fromkeys([*priors, WEAK, SCEPTICAL]))
    thresholds = [require_positive(x, "A threshold (an odds ratio)") for x in [1, *np.atleast_1d(threshold)]]
    patients = read(
        data, levels, control, [covariates] if isinstance(covariates, str) else covariates, **file_options(options)
    )
    from clinbayes.analyses.ordinal.report import write

    return write(patients, priors, list(dict.fromkeys(thresholds)), settings)
