"""A design with a prior on each arm, across the true control risks or means, beside the same design with no borrowing.

An informative prior is right about some control risks and wrong about others, so the type I error is a curve.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Estimate
from clinbayes.core.errors import InputError
from clinbayes.designs import monitoring
from clinbayes.designs.monitoring import Rules, Trials
from clinbayes.designs.monitoring.binary import exact_for_many
from clinbayes.designs.monitoring.endpoint import Endpoint
from clinbayes.designs.monitoring.plausible import PLAUSIBLE, central_range, spread_over
from clinbayes.designs.monitoring.scale import Measure
from clinbayes.designs.sequential.design import Scenario, SequentialDesign

_EXACT_RISKS, _SIMULATED_RISKS = 41, 9  # spread over the range
_TABULATED = 10  # round risks, at most
_ZOOMS, _ZOOM_POINTS = 2, 9
_OTHER_ADVICE = ", narrow the control values with --plausible LOW,HIGH, or give the control prior a vague component"


@dataclass(frozen=True)
class Curve:
    """One design's type I error and power at each control risk. The power is None where the effect is impossible."""

    rules: Rules
    errors: Sequence[Estimate]
    powers: Sequence[Estimate | None]
    largest: Estimate
    worst_risk: float


@dataclass(frozen=True)
class BorrowingTradeOff:
    """The design as stated, and with the ``plain`` prior in both arms.

    For a continuous outcome, the risks are means.

    Attributes
    ----------
    plausible, source
        The range of control risks that the largest error is taken over, and where it came from.
    risks, tabulated, treated
        The control risks, which of them a table shows, and the risk on treatment at which each power is found.
    effect
        In words, what those powers are for; empty if no scenario is better than the margin.
    """

    borrowing: Curve
    plain: Curve
    plausible: tuple[float, float]
    source: str
    risks: Array
    tabulated: Array
    treated: Array
    effect: str
    scale: Measure


def compare(
    plan: SequentialDesign,
    scenarios: Sequence[Scenario],
    plausible: Sequence[float] | None,
    by_difference: bool,
    target: float | None,
) -> BorrowingTradeOff:
    """With a ``target``, each design's threshold is first set to hold the type I error at every plausible risk."""
    assert plan.plain
    (low, high), source, risks, tabulated = _controls(plan, scenarios, plausible)
    treated, effect = _alternative(plan, scenarios, risks, by_difference)
    curves = [_curve(each, risks, treated, target) for each in (plan, replace(plan, outcome=plan.plain))]
    shown = np.isin(risks, tabulated)
    return BorrowingTradeOff(curves[0], curves[1], (low, high), source, risks, shown, treated, effect, plan.scale)


def calibrated_across(
    plan: SequentialDesign, scenarios: Sequence[Scenario], plausible: Sequence[float] | None, target: float
) -> Rules:
    """The rules with the threshold that `compare` would find."""
    _, _, risks, _ = _controls(plan, scenarios, plausible)
    return _curve(plan, risks, np.full(risks.size, np.nan), target).rules


def _controls(
    plan: SequentialDesign, scenarios: Sequence[Scenario], plausible: Sequence[float] | None
) -> tuple[tuple[float, float], str, Array, Array]:
    """The plausible range, its source, the values to try, and those to tabulate."""
    controls = [scenario.control for scenario in scenarios]
    (low, high), source = _plausible(plan, controls, plausible)
    tabulated = np.unique(np.r_[low, _round_numbers(low, high), controls, high].round(10))
    even = spread_over(plan.scale, low, high, _SIMULATED_RISKS if plan.trials else _EXACT_RISKS)
    return (low, high), source, np.unique(np.r_[even, tabulated].round(10)), tabulated


def _plausible(
    plan: SequentialDesign, controls: Sequence[float], given: Sequence[float] | None
) -> tuple[tuple[float, float], str]:
    if given is not None:
        ends = [plan.scale.require_arm(value, "control") for value in np.ravel(given)]
        if len(ends) != 2 or ends[0] >= ends[1]:
            raise InputError("--plausible is the lowest and the highest value on control, as in 0.1,0.4.")
        if min(controls) < ends[0] or max(controls) > ends[1]:
            raise InputError("A value in --control lies outside --plausible. Widen that range, or leave the value out.")
        return (ends[0], ends[1]), "as given"
    assert isinstance(plan.outcome, Endpoint)
    low, high = central_range(plan.outcome.model)
    source = f"the central {PLAUSIBLE:.0%} of the prior"
    widened = min(controls) < low or max(controls) > high
    return (min(low, *controls), max(high, *controls)), source + ", and the values given" * widened


def _round_numbers(low: float, high: float) -> Array:
    """Multiples of 1, 2 or 5 times a power of ten, strictly inside a range."""
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10((high - low) / _TABULATED))
    step = steps[np.argmax(steps >= (high - low) / _TABULATED)]
    return step * np.arange(np.floor(low / step) + 1, np.ceil(high / step))


def _alternative(
    plan: SequentialDesign, scenarios: Sequence[Scenario], risks: Array, by_difference: bool
) -> tuple[Array, str]:
    """The first effect that beats the margin, carried to each control risk on the scale that it was given on."""
    hoped = next((each for each in scenarios if plan.beats_margin(each.effect)), None)
    if hoped is None:
        return np.full(risks.size, np.nan), ""
    if not plan.scale.is_binary:
        return risks + hoped.effect, plan.scale.named(hoped.effect)
    if not by_difference:
        shift = logit(hoped.treatment) - logit(hoped.control)
        return expit(logit(risks) + shift), f"an odds ratio of {np.exp(shift):.3g}"
    difference = hoped.treatment - hoped.control
    treated = (risks + difference).round(10)
    return np.where(
        (treated > 0) & (treated < 1), treated, np.nan
    ), f"a risk difference of {100 * difference:.3g} percentage points"


def _curve(plan: SequentialDesign, risks: Array, treated: Array, target: float | None) -> Curve:
    lay_out = _layout(plan)

    def null(risk: float, stream: int = 0) -> Trials:
        return lay_out(risk, float(plan.scale.treated(risk, plan.outcome.margin)), stream)

    def errors_under(rules: Rules) -> dict[float, Estimate]:
        def error(risk: float) -> Estimate:
            return null(risk)(rules).chance("superiority")

        errors = {float(risk): error(risk) for risk in risks}
        return errors if plan.trials else _near_the_peak(errors, error)

    rules = plan.rules
    if target is not None and plan.trials:  # on other simulated trials than those that judge it
        rules = monitoring.calibrate([null(risk, stream=1) for risk in risks], rules, target, _OTHER_ADVICE)
    errors = errors_under(rules)

    # An exact design is calibrated at its worst risk. That risk moves with the threshold, so this is repeated.
    worst: list[Trials] = []
    while target is not None and not plan.trials and (not worst or errors[_peak(errors)].value > target):
        worst.append(null(_peak(errors)))
        rules = monitoring.calibrate(worst, plan.rules, target, _OTHER_ADVICE)
        errors = errors_under(rules)

    powers = [
        None if np.isnan(other) else lay_out(risk, other, 0)(rules).chance("superiority")
        for risk, other in zip(risks, treated, strict=True)
    ]
    return Curve(rules, [errors[float(risk)] for risk in risks], powers, errors[_peak(errors)], _peak(errors))


def _layout(plan: SequentialDesign) -> Callable[[float, float, int], Trials]:
    """From the true risks on control and on treatment, and a simulation's stream, what can happen."""
    if plan.trials or not plan.scale.is_binary:
        return lambda control, treatment, stream: plan.lay_out(Scenario(np.nan, control, treatment), stream)
    assert isinstance(plan.outcome, Endpoint)
    exact = exact_for_many(plan.outcome, plan.rules)
    return lambda control, treatment, _: exact(plan.bad_and_good(control, treatment))


def _peak(errors: dict[float, Estimate]) -> float:
    """The risk with the largest error."""
    return max(errors, key=lambda risk: errors[risk].value)


def _near_the_peak(errors: dict[float, Estimate], error: Callable[[float], Estimate]) -> dict[float, Estimate]:
    """The errors with more risks beside the one that has the largest."""
    errors = dict(errors)
    for _ in range(_ZOOMS):
        risks = sorted(errors)
        top = risks.index(_peak(errors))
        between = np.linspace(risks[max(top - 1, 0)], risks[min(top + 1, len(risks) - 1)], _ZOOM_POINTS)[1:-1]
        errors |= {float(risk): error(risk) for risk in between}
    return errors
