"""Event rates of hospitals, wards or sites, each shrunk towards the others as far as the data warrant."""

from collections.abc import Sequence
from typing import Unpack

from clinbayes.analyses.rates.data import read
from clinbayes.analyses.rates.model import default_priors, fit
from clinbayes.analyses.rates.report import write
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings, require_fraction, require_positive
from clinbayes.priors import HalfNormal, PriorLike
from clinbayes.priors.choose import choose_priors
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables import OptionsWithFile, Source, file_options
from clinbayes.workflow.comparison.sensitivity import under_priors


@reproducible
def rates(
    data: Source,
    *,
    covariates: str | Sequence[str] = (),
    benchmark: float | None = None,
    per: float | None = None,
    mu_prior: PriorLike | None = None,
    sigma_prior: PriorLike | None = None,
    coefficient_prior: PriorLike | None = None,
    **options: Unpack[OptionsWithFile],
) -> Report:
    """Estimate, rank and compare the rates of several units.

    Parameters
    ----------
    data
        A file or DataFrame with the roles ``unit``, ``events``, and ``total`` or ``exposure``.
    covariates
        Columns to adjust for, or terms such as ``age*sex`` and ``bs(age, df=4)``. They may
        differ between the rows of a unit.
    benchmark
        The rate that each unit is compared with; by default the population's.
    per
        Give rates, and read the benchmark, per this much exposure.
    mu_prior, sigma_prior
        On the mean and the sd of the units' log odds, or log rates.
    coefficient_prior
        On each log odds ratio or log rate ratio: for a category, or for one sd of a numeric covariate.
    """
    settings = Settings.of(options)
    units = read(data, [covariates] if isinstance(covariates, str) else list(covariates), per, **file_options(options))
    if benchmark is not None:
        (require_fraction if units.binomial else require_positive)(benchmark, "The benchmark")
    if coefficient_prior is not None and not units.terms:
        raise InputError("A prior for coefficients needs a covariate. Name one with --covariate COLUMN.")
    given = {"mu": mu_prior, "sigma": sigma_prior, "coefficients": coefficient_prior}
    priors = choose_priors(default_priors(units), given)
    posterior = fit(units, priors, settings.seed)
    fits = {f"sigma ~ {priors['sigma']}": posterior}
    for other in map(HalfNormal, (0.5, 2)):
        if other != priors["sigma"]:
            fits[f"sigma ~ {other}"] = under_priors(
                posterior, priors, {"sigma": other}, lambda changed: fit(units, changed, settings.seed)
            )
    return write(units, priors, fits, benchmark, settings)
