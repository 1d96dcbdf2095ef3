"""A prior for a new trial's control arm, from the control arms of earlier trials."""

from typing import Unpack

from clinbayes.analyses.borrow.data import ControlArms, Kind, read
from clinbayes.analyses.borrow.fast import NESTED_QUADRATURE
from clinbayes.analyses.borrow.model import model as standard_model
from clinbayes.analyses.borrow.report import report
from clinbayes.analyses.borrow.scales import default_priors
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings
from clinbayes.priors import PriorLike
from clinbayes.priors.choose import choose_priors
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables import OptionsWithFile, Source, file_options
from clinbayes.workflow.fit import ModelFunction, fit_analysis


@reproducible
def borrow(
    data: Source,
    *,
    kind: Kind | None = None,
    mu_prior: PriorLike | None = None,
    tau_prior: PriorLike | None = None,
    robust: float = 0.2,
    unit_sd: float | None = None,
    model: ModelFunction[ControlArms] | None = None,
    cross_check: bool = False,
    **options: Unpack[OptionsWithFile],
) -> Report:
    """Derive the meta-analytic-predictive prior for a new control arm, and its effective sample size.

    Parameters
    ----------
    data
        A row for each earlier control arm: events and a total, events and an exposure, or a mean with its SE or with
        its SD and total.
    kind
        ``"binary"``, ``"count"`` or ``"continuous"``, if the columns allow more than one.
    mu_prior, tau_prior
        On the mean and the SD of the arms' log odds, log rates or means.
    robust
        The weight of a vague component, which takes over if the new trial disagrees with history; 0 for none.
    unit_sd
        The SD of one patient's continuous outcome. By default it comes from the table.
    model, cross_check
        A function of the data and the priors that replaces the PyMC model; and whether a second engine fits it too.

    Examples
    --------
    >>> import pandas as pd
    >>> arms = pd.DataFrame({"events": [6, 9, 18, 7], "n": [56, 63, 121, 123]})
    >>> print(f"{borrow(arms).estimates['prediction'].median:.3f}")
    0.112
    """
    settings = Settings.of(options)
    if not 0 <= robust < 1:
        raise InputError(f"--robust is the vague component's weight, from 0 to under 1, such as 0.2; not {robust:g}.")
    history = read(data, kind, unit_sd, **file_options(options))
    priors = choose_priors(default_priors(history), {"mu": mu_prior, "tau": tau_prior})
    needs = ["prediction", "tau"]
    fit = fit_analysis(standard_model, history, priors, settings, fast=NESTED_QUADRATURE, own=model, needs=needs)
    return report(history, fit, robust, cross_check, defaults=mu_prior is None and tau_prior is None)
