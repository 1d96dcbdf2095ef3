"""A design with a prior on each arm, across the true control risks, beside the same design with no borrowing.

An informative prior is right about some control risks and wrong about others, so the type I error is a curve.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Estimate
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction
from clinbayes.designs import monitoring
from clinbayes.designs.monitoring import Binary, Rules, Trials
from clinbayes.designs.monitoring.binary import exact_for_many
from clinbayes.designs.sequential.design import Scenario, SequentialDesign
from clinbayes.priors.arms import on_good_outcome

PLAUSIBLE = 0.99  # the central share of the control arm's prior whose risks are plausible

_EXACT_RISKS, _SIMULATED_RISKS = 41, 9  # spread over the range
_TABULATED = 10  # round risks, at most
_ZOOMS, _ZOOM_POINTS = 2, 9
_EDGE = 1e-6  # how near a true risk may be to 0 or 1
_OTHER_ADVICE = ", narrow the control risks with --plausible LOW,HIGH, or give the control prior a vague component"


@dataclass(frozen=True)
class Curve:
    """One design's type I error and power at each control risk. The power is None where the effect is impossible."""

    rules: Rules
    errors: Sequence[Estimate]
    powers: Sequence[Estimate | None]
    largest: Estimate
    worst_risk: float


@dataclass(frozen=True)
class Comparison:
    """The design as stated, and with the ``plain`` prior in both arms.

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


def compare(
    plan: SequentialDesign,
    scenarios: Sequence[Scenario],
    plausible: Sequence[float] | None,
    by_difference: bool,
    target: float | None,
) -> Comparison:
    """With a ``target``, each design's threshold is first set to hold the type I error at every plausible risk."""
    assert plan.arms
    controls = [scenario.control for scenario in scenarios]
    (low, high), source = _plausible(plan, controls, plausible)
    tabulated = np.unique(np.r_[low, _round_numbers(low, high), controls, high].round(10))
    first, last = np.arcsin(np.sqrt([low, high]))  # the scale on which a count's noise is the same at every risk
    even = np.sin(np.linspace(first, last, _SIMULATED_RISKS if plan.trials else _EXACT_RISKS)) ** 2
    risks = np.unique(np.r_[even, tabulated].round(10))
    treated, effect = _alternative(plan, scenarios, risks, by_difference)

    outcome = plan.outcome
    assert isinstance(outcome, Binary)
    plain = replace(
        plan, outcome=Binary(on_good_outcome(plan.arms.plain, plan.harmful), outcome.margin, outcome.important)
    )
    curves = [_curve(each, risks, treated, target) for each in (plan, plain)]
    return Comparison(curves[0], curves[1], (low, high), source, risks, np.isin(risks, tabulated), treated, effect)


def _plausible(
    plan: SequentialDesign, controls: Sequence[float], given: Sequence[float] | None
) -> tuple[tuple[float, float], str]:
    if given is not None:
        ends = [require_fraction(risk, "A plausible risk") for risk in np.ravel(given)]
        if len(ends) != 2 or ends[0] >= ends[1]:
            raise InputError("--plausible is the lowest and the highest risk on control, as in 0.1,0.4.")
        if min(controls) < ends[0] or max(controls) > ends[1]:
            raise InputError("A risk in --control lies outside --plausible. Widen that range, or leave the risk out.")
        return (ends[0], ends[1]), "as given"
    assert plan.arms
    central = np.clip(plan.arms.control.ppf(np.array([1 - PLAUSIBLE, 1 + PLAUSIBLE]) / 2), _EDGE, 1 - _EDGE)
    low, high = (_two_figures(float(risk)) for risk in central)
    source = f"the central {PLAUSIBLE:.0%} of the control arm's prior"
    widened = min(controls) < low or max(controls) > high
    return (min(low, *controls), max(high, *controls)), source + ", and the risks given" * widened


def _two_figures(risk: float) -> float:
    """Of its distance from the nearer of 0 and 1."""
    return float(f"{risk:.2g}") if risk < 0.5 else round(1 - float(f"{1 - risk:.2g}"), 10)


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
    if not by_difference:
        return expit(logit(risks) + np.log(hoped.effect)), f"an odds ratio of {hoped.effect:.3g}"
    difference = hoped.treatment - hoped.control
    treated = (risks + difference).round(10)
    return np.where((treated > 0) & (treated < 1), treated, np.nan), f"a difference in risk of {difference:+.3g}"


def _curve(plan: SequentialDesign, risks: Array, treated: Array, target: float | None) -> Curve:
    lay_out = _layout(plan)

    def null(risk: float, stream: int = 0) -> Trials:
        return lay_out(risk, float(expit(logit(risk) + np.log(plan.margin))), stream)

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
    if plan.trials:
        return lambda control, treatment, stream: plan.lay_out(Scenario(np.nan, 0, control, treatment), stream)
    assert isinstance(plan.outcome, Binary)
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
