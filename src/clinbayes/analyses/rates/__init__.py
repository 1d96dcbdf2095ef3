"""Event rates of hospitals, wards or sites, each shrunk towards the others as far as the data warrant."""

from collections.abc import Sequence
from typing import Literal, Unpack

from clinbayes.analyses.rates.adjusted import with_covariates
from clinbayes.analyses.rates.data import Units, read
from clinbayes.analyses.rates.derived import with_new_unit
from clinbayes.analyses.rates.fast import nested_integration
from clinbayes.analyses.rates.model import default_priors, outlier_priors
from clinbayes.analyses.rates.model import model as standard_model
from clinbayes.analyses.rates.report import report
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings, require_fraction, require_positive
from clinbayes.priors import HalfNormal, PriorLike
from clinbayes.priors.choose import choose_priors
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables import OptionsWithFile, Source, file_options
from clinbayes.workflow.fit import Fit, ModelFunction, fit_analysis
from clinbayes.workflow.parts.sensitivity import under_other_priors

OTHER_SIGMA_PRIORS = {"narrow prior on the SD": HalfNormal(0.5), "wide prior on the SD": HalfNormal(2)}


@reproducible
def rates(
    data: Source,
    *,
    covariates: str | Sequence[str] = (),
    benchmark: float | None = None,
    per: float | None = None,
    population: Literal["mixture", "normal"] = "mixture",
    outlier_share: float | None = None,
    outlier_prior: PriorLike | None = None,
    mu_prior: PriorLike | None = None,
    sigma_prior: PriorLike | None = None,
    coefficient_prior: PriorLike | None = None,
    model: ModelFunction[Units] | None = None,
    cross_check: bool = False,
    **options: Unpack[OptionsWithFile],
) -> Report:
    """Estimate, rank and compare the rates of several units, and find the outliers among them.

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
    population
        A ``"mixture"`` allows for outliers, and a ``"normal"`` one does not.
    outlier_share, outlier_prior
        A unit's prior probability of being an outlier (0.01), and the normal prior on an outlier's log odds or log
        rate. A share of 0.5 gives the EXNEX model for basket trials.
    mu_prior, sigma_prior
        On the mean and the sd of the units' log odds, or log rates.
    coefficient_prior
        On each log odds ratio or log rate ratio: for a category, or for one sd of a numeric covariate.
    model, cross_check
        A function of the data and the priors that replaces the PyMC model; and whether a second engine fits it too.
    """
    settings = Settings.of(options)
    units = read(data, [covariates] if isinstance(covariates, str) else list(covariates), per, **file_options(options))
    units = units.named(settings)
    if benchmark is not None:
        (require_fraction if units.binomial else require_positive)(benchmark, "The benchmark")
    if coefficient_prior is not None and not units.terms:
        raise InputError("A prior for coefficients needs a covariate. Name one with --covariate COLUMN.")
    given = {"mu": mu_prior, "sigma": sigma_prior, "coefficients": coefficient_prior}
    priors = {
        **choose_priors(default_priors(units), given),
        **outlier_priors(units, population, outlier_share, outlier_prior),
    }

    fast = None
    if model is None:
        fast = with_covariates(units, priors, settings) if units.terms else nested_integration(priors)
    needs = ["population", "rate", *(["expected"] if units.terms else [])]
    fit = fit_analysis(standard_model, units, priors, settings, fast=fast, own=model, needs=needs)
    if fit.own:
        _require_shapes(fit, units)
        fit = with_new_unit(fit)
    others = {name: {"sigma": each} for name, each in OTHER_SIGMA_PRIORS.items() if each != fit.priors.get("sigma")}
    return report(units, fit, under_other_priors(fit, others), benchmark, cross_check)


def _require_shapes(fit: Fit, units: Units) -> None:
    shapes = {"population": ()} | dict.fromkeys(("rate", "expected", "p_outlier"), (len(units.names),))
    for name, shape in shapes.items():
        if name in fit.posterior.values and fit.posterior.values[name].shape[2:] != shape:
            need = "one number for each unit, in the order of `units.names`" if shape else "a single number"
            raise InputError(f"The model's {name!r} must be {need}.")
