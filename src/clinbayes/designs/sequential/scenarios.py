"""The truths that a design is tried under: the user's, and those along its power curve."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction
from clinbayes.designs.monitoring import CaseSplit, Ordinal
from clinbayes.designs.monitoring.endpoint import Endpoint
from clinbayes.designs.monitoring.normal import NormalArms
from clinbayes.designs.monitoring.scale import Measure
from clinbayes.designs.sequential.design import Scenario, SequentialDesign

MAX_SCENARIOS, MAX_LEVELS = 1000, 30
_OPTIONS = {
    "efficacy": ["efficacy"],
    "hr": ["hazard_ratio"],
    "md": ["control", "treatment", "difference"],
    "risk": ["treatment"],
    "mean": ["treatment"],
}
_CURVE = -1, 4.5  # in standard errors: from this side of the margin, to so far beyond the effect to beat
_EDGE = 1e-3  # how near a risk on the curve comes to 0 or 1, as a share of the control's distance from it


def scenarios(plan: SequentialDesign, **given: Any) -> list[Scenario]:
    """For each control, the null (an effect equal to the margin) and then each effect given."""
    scale, is_ordinal = plan.scale, isinstance(plan.outcome, Ordinal)
    usable = ["control", "odds_ratio"] + ["treatment"] * (not is_ordinal)
    usable = _OPTIONS.get(scale.measure, usable)
    if any(np.array(value, object).size for name, value in given.items() if name not in usable):
        options = ", ".join("--" + name.replace("_", "-") for name in usable)
        raise InputError(f"The scenarios of this outcome are set by {options} only.")
    found = []
    for control in _controls(plan, given["control"], np.size(given["treatment"]) > 0):
        effects = [plan.outcome.margin, *_effects(plan, control, given)]
        found += [scenario_at(plan, control, effect) for effect in effects]
    distinct: dict[Any, Scenario] = {}
    for scenario in found:
        distinct.setdefault((scenario.control, f"{scenario.effect:.10g}"), scenario)
    if not 1 <= len(distinct) <= MAX_SCENARIOS:
        raise InputError(f"Give 1 to {MAX_SCENARIOS:,} scenarios, starting with the control arm's truth in --control.")
    return list(distinct.values())


def scenario_at(plan: SequentialDesign, control: Any, effect: float) -> Scenario:
    """A true effect, at a true control if there is one."""
    null = effect == plan.outcome.margin
    if control is None:
        return Scenario(effect, null=null)
    if isinstance(plan.outcome, Ordinal):
        return Scenario(effect, control, tuple(Ordinal.shifted(np.array(control), effect)), null)
    treatment = float(f"{plan.scale.treated(control, effect):.14g}")
    if plan.scale.is_binary and not 0 < treatment < 1:
        raise InputError(f"At a control risk of {control:g}, {plan.scale.named(effect)} is impossible.")
    return Scenario(effect, control, treatment, null)


def _controls(plan: SequentialDesign, control: Any, has_treatment: bool) -> Sequence[Any]:
    scale, outcome = plan.scale, plan.outcome
    if isinstance(outcome, Ordinal):
        lists = control if np.iterable(control) and all(map(np.iterable, control)) else [control]
        return [_levels(each) for each in lists]
    if isinstance(outcome, CaseSplit) or scale.is_one_arm:
        return [None]
    controls = [scale.require_arm(each, "control") for each in np.ravel(control)]
    is_needed = scale.is_binary or has_treatment or isinstance(outcome.model, NormalArms)
    return controls if controls or is_needed else [None]


def _levels(given: Any) -> tuple[float, ...]:
    shares = np.array([require_fraction(share, "A level's probability") for share in np.ravel(given)])
    if not 2 <= shares.size <= MAX_LEVELS or abs(shares.sum() - 1) > 1e-3 + 1e-9:
        raise InputError(
            f"The control arm needs the probabilities of 2 to {MAX_LEVELS} levels, worst first, that sum to 1, as "
            f"in 0.15,0.1,0.75; these {shares.size} sum to {shares.sum():g}."
        )
    return tuple(shares / shares.sum())


def _effects(plan: SequentialDesign, control: Any, given: dict[str, Any]) -> list[float]:
    """On the design's own measure."""
    scale, odds = plan.scale, Measure("or", plan.scale.harmful)
    stated = np.concatenate([np.ravel(given[name]) for name in ("efficacy", "hazard_ratio", "difference")])
    effects = [scale.require(each, "A true effect") for each in stated]
    ratios = [odds.require(each, "A true effect") for each in np.ravel(given["odds_ratio"])]
    treated = [scale.require_arm(each, "treatment") for each in np.ravel(given["treatment"])]
    if scale.measure != "or":
        ratios, treated = [], [*(odds.treated(control, ratio) for ratio in ratios), *treated]
    return [*effects, *ratios, *(float(scale.between(control or 0, each)) for each in treated)]


def along_curve(plan: SequentialDesign, given: Sequence[Scenario], points: int) -> list[Scenario]:
    """The scenarios of one control, and more: from just short of the margin to where success is nearly certain."""
    outcome, scale, control = plan.outcome, plan.scale, given[0].control
    size, share = plan.rules.looks[-1], plan.rules.allocation
    if isinstance(outcome, Endpoint):
        se = outcome.rough_se(control, plan.rules.arms(whole=False)[-1])
    elif isinstance(outcome, Ordinal):  # Whitehead's formula
        se = np.sqrt(3 / (size * share * (1 - share) * (1 - np.sum(np.array(control) ** 3))))
    else:
        se = (1 - outcome.margin) / np.sqrt(size * share * (1 - share))
    ends = scale.link(np.array([outcome.margin, plan.hardest])) + scale.sign * se * np.array(_CURVE)
    linked = np.r_[ends, scale.link(np.array([each.effect for each in given]))]
    low, high = np.clip([linked.min(), linked.max()], *scale.link(_possible(plan, control)))
    more = [scenario_at(plan, control, float(effect)) for effect in scale.unlink(np.linspace(low, high, points))]
    return sorted(more, key=lambda each: each.effect)


def _possible(plan: SequentialDesign, control: Any) -> Any:
    """The lowest and highest effects that can be tried."""
    if isinstance(plan.outcome, CaseSplit):
        return np.array([-1, 1 - _EDGE])
    if plan.scale.measure == "or":
        return np.array([0.02, 50])
    if not plan.scale.is_binary:
        return plan.scale.unlink(np.array([-np.inf, np.inf]))
    risk = control or plan.scale.benchmark
    return plan.scale.between(risk, np.array([_EDGE * risk, 1 - _EDGE * (1 - risk)]))
