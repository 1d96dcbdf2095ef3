"""Vaccine efficacy, from cases and person-time in two arms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from clinbayes.analyses.vaccine import fast
from clinbayes.analyses.vaccine import subgroups as pooling
from clinbayes.analyses.vaccine.data import Arm, ArmLike, Strata, Subgroups, read_arms, read_subgroups
from clinbayes.analyses.vaccine.fast import SharePrior
from clinbayes.analyses.vaccine.model import model
from clinbayes.analyses.vaccine.report import write
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings
from clinbayes.engines.conjugate import is_beta
from clinbayes.priors import Beta, HalfNormal, Normal, Prior, PriorLike, as_prior
from clinbayes.priors.chances import require_efficacy, unit_priors
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables import OptionsWithFile, Source, file_options

__all__ = ["Arm", "Strata", "model", "vaccine"]

# These are on the share of cases at equal person-time, so what they say of efficacy does not depend on the study.
REFERENCE_PRIORS = Beta(0.5, 0.5), Beta(1, 1), Beta(0.700102, 1)
MU_PRIOR, TAU_PRIOR = Normal(0, 4), HalfNormal(0.5)


@reproducible
def vaccine(
    vaccine: ArmLike | None = None,
    control: ArmLike | None = None,
    *,
    prior: PriorLike | Sequence[PriorLike] = (),
    threshold: float | Sequence[float] = (),
    subgroups: Source | None = None,
    tau_prior: PriorLike | None = None,
    **options: Unpack[OptionsWithFile],
) -> Report:
    """Estimate vaccine efficacy: one minus the ratio of the arms' rates.

    Parameters
    ----------
    vaccine, control
        Cases and person-time, as ``"8/2.214"`` or ``(8, 2.214)``. Without them, ``subgroups`` are the strata.
    prior
        One or more beta priors on the vaccine arm's share of cases. The first is primary. The default is Jeffreys'
        prior on the share that equal person-time would give.
    threshold
        Efficacies, as fractions, to give the probabilities either side of. 0.3 and 0 are always given.
    subgroups
        A file or DataFrame with a row for each subgroup.
    tau_prior
        The prior on the sd of log rate ratios between subgroups; by default, ``"halfnormal(scale=0.5)"``.

    Examples
    --------
    >>> print(vaccine("8/2.214", "162/2.222", prior="beta(0.700102, 1)").estimates["efficacy"].text(100, "%"))
    94.8% (95% equal-tailed interval 90.3% to 97.6%)
    """
    settings, reading = Settings.of(options), file_options(options)
    thresholds = list(dict.fromkeys(require_efficacy(x, "A threshold") for x in [*np.atleast_1d(threshold), 0.3, 0]))
    unused = [name for name, value in {"tau-prior": tau_prior, **reading}.items() if value]
    if subgroups is None and unused:
        raise InputError(f"--{unused[0].removesuffix('s')} needs a file of --subgroups.")
    hierarchy = {"mu": MU_PRIOR, "tau": _tau_prior(tau_prior)}
    table = None if subgroups is None else read_subgroups(subgroups, **reading)
    data, factor = _overall(vaccine, control, table)
    fits = [(each, fast.fit(data, each)) for each in _priors(prior, data)]
    report = write(data, "subgroup" if factor == "all" else factor or "", fits, thresholds, settings)
    if table is None:
        return report

    pooled = pooling.fit(table, hierarchy, settings.seed)
    result, *others = report.sections
    sections = [replace(result, concerns=pooling.unadjusted(table, factor)), *others]
    sections += pooling.sections(table, hierarchy, pooled, int(data.cases.sum()), thresholds[0], settings)
    method = f"{report.method} Subgroups by {pooled.method}"
    return replace(
        report,
        sections=sections,
        method=method,
        checks=[*report.checks, *pooled.checks],
        posterior=replace(pooled, method=method, marginals=fits[0][1].marginals),
        reading=table.reading,
    )


def _overall(vaccine: ArmLike | None, control: ArmLike | None, table: Subgroups | None) -> tuple[Strata, str | None]:
    """The counts behind the overall efficacy, and the factor by which they are stratified."""
    if vaccine is not None and control is not None:
        return read_arms(vaccine, control), None
    if table is None or vaccine is not None or control is not None:
        raise InputError("Give both arms (--vaccine 8/2.214 --control 162/2.222), or a file of --subgroups.")
    factor = pooling.stratifying_factor(table)
    return table.by_factor()[factor], factor


def _priors(given: PriorLike | Sequence[PriorLike], data: Strata) -> list[SharePrior]:
    """The user's priors, joined by the reference ones unless there are two or more."""
    stated = [SharePrior(prior, data.time_ratio) for prior in unit_priors(given, ())]
    for prior in stated:
        if not is_beta(prior.share):
            raise InputError(
                f"The prior {prior.share} is on the vaccine arm's share of cases: use a beta, or a mixture of them."
            )
    return stated if len(stated) > 1 else list(dict.fromkeys([*stated, *map(SharePrior, REFERENCE_PRIORS)]))


def _tau_prior(given: PriorLike | None) -> Prior:
    prior = TAU_PRIOR if given is None else as_prior(given)
    if prior.support[0] < 0:
        raise InputError(f"The prior {prior} is on an sd, which cannot be negative. Use halfnormal(scale=0.5).")
    return prior
