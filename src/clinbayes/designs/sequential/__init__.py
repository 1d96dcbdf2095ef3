"""The operating characteristics of a two-arm design with interim looks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Unpack

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.core.parallel import spread
from clinbayes.core.settings import Options, Settings
from clinbayes.designs.monitoring import Rules
from clinbayes.designs.sequential.borrowing import compare
from clinbayes.designs.sequential.design import design, scenarios, with_arm_priors
from clinbayes.designs.sequential.report import write
from clinbayes.priors import PriorLike
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report

type Numbers = float | Sequence[float]


@reproducible
def sequential(
    outcome: Literal["binary", "ordinal", "cases"] = "binary",
    *,
    looks: Sequence[int],
    control: Numbers | Sequence[Sequence[float]] = (),
    treatment: Numbers = (),
    odds_ratio: Numbers = (),
    efficacy: Numbers = (),
    event: Literal["harmful", "desirable"] | None = None,
    superiority: Numbers = 0.99,
    futility: Numbers = 0,
    harm: Numbers = 1,
    futility_cases: Sequence[int] = (),
    margin: float | None = None,
    important: float | None = None,
    prior: PriorLike | None = None,
    treatment_prior: PriorLike | None = None,
    control_prior: PriorLike | None = None,
    plausible: Sequence[float] | None = None,
    allocation: float = 0.5,
    adaptive: bool = False,
    least_share: float | None = None,
    calibrate: float | None = None,
    trials: int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    **options: Unpack[Options],
) -> Report:
    """Find a design's type I error, power and expected size.

    An effect is the odds ratio of a binary event, the odds ratio of a better ordinal level, or an efficacy.

    Parameters
    ----------
    looks, superiority, futility, harm, futility_cases, allocation, adaptive, least_share
        See `clinbayes.monitoring.Rules`. The least share is 0.2 by default.
    control
        One or more true risks on control; or one or more lists of the levels' probabilities, worst first.
    treatment, odds_ratio, efficacy
        The true risks on treatment, or the true effects. Each is tried with each control, as is the null.
    event
        Whether a binary event is bad for the patient, which is the default, or good.
    margin, important
        The effect that superiority must beat (by default none), and that futility concerns (by default the margin).
    prior
        A beta on each arm's risk or on the vaccine arm's share of cases, or a normal on the ordinal log odds ratio.
        The default for cases is on the share at equal person-time, as in `vaccine`.
    treatment_prior, control_prior
        A beta or a mixture of betas on that arm's risk of a binary event, such as `borrow` gives. The report then has
        the type I error and power at every plausible control risk, beside those with no borrowing.
    plausible
        The lowest and highest of those risks. By default, the central 99% of the control arm's prior.
    calibrate
        A one-sided type I error to find the superiority threshold for: at the worst control or plausible risk.
    trials
        How many trials to simulate in each scenario. By default 10,000, or none if there is an exact answer.
    jobs, scheduler
        Where the scenarios run; see `clinbayes.core.parallel.spread`. The results do not depend on it.

    Examples
    --------
    >>> report = sequential(looks=[200, 400, 600], control=0.3, treatment=0.2, calibrate=0.025)
    >>> print(f"{report.values['type_1_error'].value:.3f}")
    0.025
    """
    settings = Settings.of(options)
    if important is not None and not np.any(futility):
        raise InputError("The important effect is used by the futility rule alone. Give --futility too.")
    if least_share is not None and not adaptive:
        raise InputError("The least share is used by adaptive allocation alone. Give --adaptive too.")
    least_share = Rules.least_share if least_share is None else least_share
    rules = Rules(looks, superiority, futility, harm, futility_cases, allocation, adaptive, least_share)
    plan = design(outcome, rules, event, margin, important, prior, trials, settings.seed)
    if treatment_prior is not None or control_prior is not None:
        plan = with_arm_priors(plan, treatment_prior, control_prior, prior)
    elif plausible is not None:
        raise InputError("The plausible risks are used when an arm has its own prior. Give --control-prior too.")
    truths = scenarios(plan, control, treatment, odds_ratio, efficacy)

    comparison = None
    if plan.arms:
        comparison = compare(plan, truths, plausible, not np.size(odds_ratio), calibrate)
        plan = replace(plan, rules=comparison.borrowing.rules)
    elif calibrate is not None:
        plan = plan.calibrated(truths, calibrate)
    is_replaced = calibrate is not None and not np.array_equal(superiority, Rules.superiority)
    replaced = rules.thresholds[-1, 0] if is_replaced else None
    return write(plan, truths, spread(plan.run, truths, jobs, scheduler), calibrate, replaced, settings, comparison)
