"""The operating characteristics of a design with interim looks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.core.parallel import spread
from clinbayes.core.settings import Options, Settings
from clinbayes.designs import monitoring
from clinbayes.designs.monitoring import CaseSplit, Ordinal, Rules
from clinbayes.designs.monitoring.endpoint import Endpoint
from clinbayes.designs.monitoring.ratio import RatioOfRisks
from clinbayes.designs.monitoring.slips import blaming, require_direction
from clinbayes.designs.monitoring.specification import Numbers, allocation_of, endpoint_of, model_of, refuse, sds_of
from clinbayes.designs.sequential.borrowing import compare
from clinbayes.designs.sequential.design import (
    SequentialDesign,
    in_own_terms,
    levels_or_cases,
    outcome_scale,
    trials_for,
)
from clinbayes.designs.sequential.report import Targets, write
from clinbayes.designs.sequential.scenarios import scenarios
from clinbayes.designs.sequential.sizing import smallest_looks, with_power
from clinbayes.priors import PriorLike
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report


@reproducible
def sequential(
    outcome: Literal["binary", "continuous", "survival", "ordinal", "cases", "harmful", "desirable"] | None = None,
    *,
    looks: Sequence[float],
    control: Numbers | Sequence[Sequence[float]] = (),
    treatment: Numbers = (),
    odds_ratio: Numbers = (),
    difference: Numbers = (),
    hazard_ratio: Numbers = (),
    efficacy: Numbers = (),
    sd: Numbers | None = None,
    known_sd: bool = False,
    benchmark: float | None = None,
    measure: Literal["or", "rr", "rd", "hr", "md"] | None = None,
    event: Literal["harmful", "desirable"] | None = None,
    superiority: Numbers = 0.99,
    success_at_end: bool = False,
    futility: Numbers = 0,
    predictive_futility: Numbers | None = None,
    harm: Numbers = 1,
    futility_cases: Sequence[int] = (),
    margin: float | None = None,
    noninferiority: float | None = None,
    relevant: float | None = None,
    relevant_certainty: float | None = None,
    important: float | None = None,
    prior: PriorLike | None = None,
    treatment_prior: PriorLike | None = None,
    control_prior: PriorLike | None = None,
    plausible: Sequence[float] | None = None,
    allocation: float | None = None,
    adaptive: bool = False,
    least_share: float | None = None,
    calibrate: float | None = None,
    power: float | None = None,
    trials: int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    **options: Unpack[Options],
) -> Report:
    """Find a design's type I error, power and expected size.

    An effect is a binary event's ``measure``, a mean difference, a hazard ratio, the odds ratio of a better ordinal
    level, or an efficacy. For a single arm it is that arm's risk or mean.

    Parameters
    ----------
    outcome
        Its kind: by default binary, or what the ``measure`` implies. A direction, as `size` takes, means ``event``.
    looks, superiority, futility, harm, futility_cases, allocation, adaptive, least_share
        See `clinbayes.monitoring.Rules`. For survival the looks count events. By default the allocation is 0.5, and
        the least share is 0.2.
    control
        One or more true risks or means on control; or one or more lists of the levels' probabilities, worst first.
    treatment, odds_ratio, difference, hazard_ratio, efficacy
        The true risks or means on treatment, or the true effects. Each is tried with each control, as is the null.
    sd, known_sd
        A patient's SD, for a continuous outcome, or that on treatment and that on control; and whether the analysis
        takes it as known, which it does anyway if an arm has its own prior.
    benchmark
        The risk or mean that a single arm must beat.
    measure
        That of a binary outcome's effects, and of a prior on a log ratio. By default, the odds ratio. ``"hr"`` and
        ``"md"`` choose a survival and a continuous outcome.
    event
        Whether an event or a higher value is bad for the patient, which is the default, or good.
    success_at_end
        Judge superiority at the last look only.
    predictive_futility
        Stop if the predictive probability of superiority at the last look is below this.
    margin, noninferiority, important
        The effect that superiority must beat (by default none), or the loss that it may allow; and the effect that
        futility concerns (by default the margin).
    relevant, relevant_certainty
        A second effect that superiority must beat, and with what probability (by default 0.5).
    prior
        Any prior on the log ratio or the mean difference, or a beta on each arm's risk. For an ordinal outcome, a
        normal. For cases, a beta on the vaccine arm's share; the default is at equal person-time, as in `vaccine`.
    treatment_prior, control_prior
        A prior on that arm's risk or mean, such as `borrow` gives. The report then has the type I error and power at
        every plausible value on control, beside those with no borrowing.
    plausible
        The lowest and highest of those values. By default, the central 99% of the control arm's prior.
    calibrate
        A one-sided type I error to find the superiority threshold for: at the worst control or plausible value.
    power
        A power to find the size for, in the first scenario that beats the margin. The looks then give only the spacing.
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
    _require_used(important, futility, predictive_futility, least_share, adaptive)
    kind, direction, chosen = in_own_terms(outcome, event, measure, sd is not None)
    scale = outcome_scale(kind, direction, chosen, benchmark)
    require_direction(scale, settings)
    allocation = allocation_of(scale, allocation)
    rules = Rules(
        looks if power is None else smallest_looks(looks, allocation, scale.unit),  # type: ignore[arg-type]
        _at_end(superiority, np.size(looks)) if success_at_end else superiority,
        futility if predictive_futility is None else predictive_futility,
        harm,
        futility_cases,
        allocation,
        adaptive,
        Rules.least_share if least_share is None else least_share,
        predictive=predictive_futility is not None,
    )

    arm_priors = {"treatment_prior": treatment_prior, "control_prior": control_prior}
    sds = sds_of(scale, sd, known_sd, any(arm_priors.values()))
    judged: Endpoint[Any] | Ordinal | CaseSplit
    plain = None
    if kind in ("ordinal", "cases"):
        why = "That is for a continuous, survival or binary outcome."
        refuse(why, predictive_futility=predictive_futility, relevant=relevant, relevant_certainty=relevant_certainty)
        refuse(why, **arm_priors)
        judged = levels_or_cases(scale, rules, prior, margin, noninferiority, important)
    else:
        model = model_of(scale, sds, prior, treatment_prior, control_prior, allocation)
        judged = endpoint_of(model, margin, noninferiority, relevant, relevant_certainty, important)
        if scale.measure == "or" and measure is None:
            _require_measure(model, noninferiority, relevant, bool(np.size(odds_ratio)))
        if any(arm_priors.values()) and not scale.is_one_arm:
            plain = replace(judged, model=model_of(scale, sds, prior))
    if plausible is not None and plain is None:
        raise InputError("The plausible values are used when an arm has its own prior. Give --control-prior too.")
    plan = SequentialDesign(judged, scale, rules, trials_for(judged, rules, trials), settings.seed, plain)
    effects = {"odds_ratio": odds_ratio, "difference": difference, "hazard_ratio": hazard_ratio, "efficacy": efficacy}
    truths = scenarios(plan, control=control, treatment=treatment, **effects)

    with blaming(plan.slips):
        plan, found = (plan, None) if power is None else with_power(plan, looks, truths, power, calibrate, plausible)
        comparison = compare(plan, truths, plausible, not np.size(odds_ratio), calibrate) if plain else None
        if comparison:
            plan = replace(plan, rules=comparison.borrowing.rules)
        elif calibrate is not None:
            plan = replace(plan, rules=monitoring.calibrate(plan.nulls(truths), plan.rules, calibrate))
    is_replaced = calibrate is not None and not np.array_equal(superiority, Rules.superiority)
    targets = Targets(calibrate, rules.thresholds[-1, 0] if is_replaced else None, power, found)
    return write(plan, truths, spread(plan.run, truths, jobs, scheduler), targets, settings, comparison)


def _require_used(
    important: float | None, futility: Numbers, predictive: Numbers | None, least_share: float | None, adaptive: bool
) -> None:
    """Refuse an option that the other rules would leave unused."""
    if important is not None and not np.any(futility):
        raise InputError("The important effect is used by the futility rule alone. Give --futility too.")
    if least_share is not None and not adaptive:
        raise InputError("The least share is used by adaptive allocation alone. Give --adaptive too.")
    if predictive is not None and np.any(futility):
        raise InputError("Give one futility rule: --futility or --predictive-futility.")


def _require_measure(model: object, noninferiority: float | None, relevant: float | None, has_odds: bool) -> None:
    """Refuse a ratio of unstated kind, which `size` and `interim` would take for a risk ratio."""
    if isinstance(model, RatioOfRisks):
        raise InputError("Say which ratio the prior is on: --measure rr or --measure or.")
    if (noninferiority, relevant) != (None, None) and not has_odds:
        option = "--relevant" if noninferiority is None else "--noninferiority"
        raise InputError(f"Say which ratio {option} is: --measure rr or --measure or.")


def _at_end(superiority: Numbers, looks: int) -> list[float]:
    if np.size(superiority) != 1:
        raise InputError("With --success-at-end, give one superiority threshold.")
    return [1.0] * (looks - 1) + [np.ravel(superiority).item()]
