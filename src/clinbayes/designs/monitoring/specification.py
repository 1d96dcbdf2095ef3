"""From the options that `size`, `sequential` and `interim` share, to a validated `Endpoint`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction, require_positive
from clinbayes.core.text import listing
from clinbayes.designs.monitoring.endpoint import CountModel, Endpoint, NormalModel
from clinbayes.designs.monitoring.normal import NormalArms, NormalEffect, is_normal
from clinbayes.designs.monitoring.ratio import RatioOfRisks
from clinbayes.designs.monitoring.risks import ArmRisks, OneRisk
from clinbayes.designs.monitoring.scale import Measure
from clinbayes.designs.monitoring.variance import SDs
from clinbayes.engines.conjugate import is_beta
from clinbayes.priors import Beta, Normal, Prior, PriorLike, as_prior
from clinbayes.priors.approximation import rounded
from clinbayes.priors.arms import arm_priors
from clinbayes.priors.panel import WEAK_SD, WEAK_SDS, given_priors

type Numbers = float | Sequence[float]

MEASURES = ("rr", "or", "rd", "hr", "md")
_LEAST_MARGIN = 0.2  # a ratio this small is taken for a difference in risks
_NEUTRAL = 1 / 3  # the shapes of the beta whose posterior median is nearly the observed risk
_MOST_TO_ONE = 10  # an allocation up to this is taken for a ratio, and a larger one for a percentage
_VAGUE = 100  # the SD of a vague prior on a mean, in patients' SDs


def refuse(why: str, **options: Any) -> None:
    """Refuse whichever of these options were given."""
    given = [name for name, value in options.items() if value is not None and value is not False and np.size(value)]
    if given:
        raise InputError(f"{why} Leave out {listing('--' + name.replace('_', '-') for name in given)}.")


def scale_of(measure: str, direction: str, benchmark: float | None) -> Measure:
    """With a benchmark there is one arm, whose risk or mean is the effect."""
    if measure not in MEASURES:
        raise InputError(f"The measure is {listing(map(repr, MEASURES), 'or')}, not {measure!r}.")
    if direction not in ("harmful", "desirable"):
        raise InputError(f"An outcome is 'harmful' or 'desirable', not {direction!r}.")
    if benchmark is None:
        return Measure(measure, direction == "harmful")
    if measure == "hr":
        raise InputError("A hazard ratio needs two arms. For one arm, count the patients with an event by a set time.")
    scale = Measure("mean" if measure == "md" else "risk", direction == "harmful", benchmark)
    scale.require(benchmark, "The benchmark")
    return scale


def require_certainty(certainty: float) -> float:
    """Refuse a significance level given in its place."""
    if require_fraction(certainty, "The certainty") < 0.5:
        raise InputError(f"The certainty is a posterior probability of 0.5 or more, such as 0.975; not {certainty:g}.")
    return float(certainty)


def allocation_of(scale: Measure, allocation: float | None) -> float:
    """The share of patients given treatment."""
    if scale.is_one_arm:
        refuse("With a benchmark there is one arm.", allocation=allocation)
        return 1
    if allocation is not None and 1 <= allocation <= _MOST_TO_ONE:
        raise InputError(
            f"The allocation is the share of patients given treatment, between 0 and 1: for {allocation:g}:1 write "
            f"{allocation / (allocation + 1):.3g}."
        )
    return 0.5 if allocation is None else require_fraction(allocation, "The share allocated to treatment")


def sds_of(scale: Measure, sd: Numbers | None, known_sd: bool, has_arm_prior: bool) -> SDs:
    """From one value, or from two with treatment first. With a prior on one of two arms, they are taken as known."""
    if scale.measure not in ("md", "mean"):
        refuse("Only a continuous outcome has an SD.", sd=sd, known_sd=known_sd)
        return SDs()
    sds = [require_positive(each, "An SD") for each in np.ravel([] if sd is None else sd)]
    if not 1 <= len(sds) <= 2 - scale.is_one_arm:
        raise InputError("A continuous outcome needs a patient's SD: one for all, or one for each arm, as in --sd 8.")
    return SDs(sds[-1], sds[0], known_sd or (has_arm_prior and not scale.is_one_arm))


def effects_of(
    scale: Measure, margin: float | None, noninferiority: float | None, important: float | None
) -> tuple[float, float]:
    """The margin and the important effect, with their defaults."""
    if noninferiority is not None:
        refuse("--noninferiority sets the margin.", margin=margin)
        margin = _worse_by(scale, noninferiority)
    margin = _effect(scale, "--margin", scale.no_effect if margin is None else margin)
    important = _effect(scale, "--important", margin if important is None else important)
    if scale.is_better(margin, important):
        raise InputError(_wrong_side(scale, "important", important, margin))
    return margin, important


def _worse_by(scale: Measure, size: float) -> float:
    """As in `trial`: a ratio on the side of harm, or the size of a difference."""
    if scale.is_ratio:
        margin = _effect(scale, "--noninferiority", size)
    else:
        margin = round(scale.no_effect + (size if scale.harmful else -abs(size)), 12)
    if not scale.is_better(scale.no_effect, margin):
        usual = f"a ratio such as {1.25 if scale.harmful else 0.8}" if scale.is_ratio else "a positive difference"
        raise InputError(
            f"A non-inferiority margin of {size:g} tolerates no loss, as the outcome is taken to be "
            f"{'harmful' if scale.harmful else 'desirable'}. Give {usual}, or change that direction."
        )
    return scale.require(margin, "The non-inferiority margin")


def _effect(scale: Measure, option: str, effect: float) -> float:
    if scale.require(effect, option) <= _LEAST_MARGIN and scale.is_ratio:
        raise InputError(
            f"{option} is on the scale of the {scale.label}, and {effect:g} looks like a difference in risks. Give the "
            f"ratio that it amounts to{', or use --measure rd' * scale.is_binary}."
        )
    return float(effect)


def _wrong_side(scale: Measure, which: str, effect: float, margin: float) -> str:
    return (
        f"The {which} effect, {effect:g}, is no better than the margin, {margin:g}. Here benefit lies {scale.beyond} "
        f"it, as the outcome is taken to be {'harmful' if scale.harmful else 'desirable'}."
    )


def endpoint_of(
    model: CountModel | NormalModel,
    margin: float | None,
    noninferiority: float | None,
    relevant: float | None,
    relevant_certainty: float | None,
    important: float | None = None,
) -> Endpoint[Any]:
    """The model, with the effects that its decisions concern."""
    scale = model.scale
    margin, important = effects_of(scale, margin, noninferiority, important)
    if relevant is None:
        refuse("There is no --relevant effect.", relevant_certainty=relevant_certainty)
        return Endpoint(model, margin, important)
    if not scale.is_better(_effect(scale, "--relevant", relevant), margin):
        raise InputError(_wrong_side(scale, "relevant", relevant, margin))
    certainty = Endpoint.relevant_certainty if relevant_certainty is None else relevant_certainty
    return Endpoint(model, margin, important, relevant, require_fraction(certainty, "The relevant effect's certainty"))


def model_of(
    scale: Measure,
    sds: SDs,
    prior: PriorLike | None,
    treatment_prior: PriorLike | None = None,
    control_prior: PriorLike | None = None,
    allocation: float = 0.5,
) -> CountModel | NormalModel:
    """The analysis that these priors call for. The ``allocation`` shapes only the default for two arms' risks."""
    if scale.is_one_arm:
        refuse("A single arm has no control.", control_prior=control_prior)
        if treatment_prior is not None:
            refuse("A single arm has one prior.", prior=prior)
            prior = treatment_prior
    elif treatment_prior is not None or control_prior is not None:
        return _on_each_arm(scale, sds, prior, treatment_prior, control_prior)

    if scale.measure == "risk":
        return OneRisk(scale, arm_priors(prior or Beta(1, 1), None).treatment)
    if not scale.is_binary:
        stated = weak_prior(scale, sds) if prior is None else on_effect(scale, prior)
        if scale.measure == "md" and stated.support[0] >= 0:
            raise InputError(f"The prior {stated} rules out every difference below 0. Use one such as normal(0, sd=5).")
        return NormalEffect(scale, stated, sds)
    if prior is None:
        return ArmRisks(scale, neutral_prior(allocation), neutral_prior(1 - allocation))
    if is_beta(as_prior(prior)):
        arms = arm_priors(prior, prior)
        return ArmRisks(scale, arms.treatment, arms.control)
    if scale.measure == "rd":
        raise InputError(
            "With --measure rd, the priors are on the risks: betas, as --prior or as --treatment-prior and "
            "--control-prior. For a prior on a log ratio, use --measure rr or --measure or."
        )
    return RatioOfRisks(scale, on_effect(scale, prior))


def _on_each_arm(
    scale: Measure, sds: SDs, prior: PriorLike | None, treatment: PriorLike | None, control: PriorLike | None
) -> ArmRisks | NormalArms:
    if scale.measure == "hr":
        raise InputError("An arm's prior is for a continuous or binary outcome. For a hazard ratio, use --prior.")
    if None not in (treatment, control, prior):
        raise InputError("Each arm has its own prior, so --prior would not be used. Leave it out.")
    if scale.is_binary:
        if prior is not None and not is_beta(as_prior(prior)):
            refuse("With a prior on an arm, there is none on the ratio.", prior=prior)
        arms = arm_priors(treatment, control, None if prior is None else arm_priors(prior, prior).control)
        return ArmRisks(scale, arms.treatment, arms.control)
    refuse("With a prior on an arm, there is none on the difference.", prior=prior)
    stated = {arm: on_mean(each) for arm, each in enumerate((treatment, control)) if each is not None}
    centre = float(next(iter(stated.values())).ppf(0.5))
    vague = Normal(float(f"{centre:.4g}"), rounded(_VAGUE * sds.pooled, 2))
    return NormalArms(scale, stated.get(0, vague), stated.get(1, vague), sds)


def neutral_prior(share: float) -> Beta:
    """The default on the risk of an arm with this share of the patients. For half of them it is the uniform.

    The uniform adds one event to each arm, which makes a rare event seem commoner in the smaller one. Here the two arms
    still get two events between them, but beyond the neutral third, these are shared as the patients are. Equal
    observed risks then have nearly equal posterior medians, even with no events.
    """
    shape = round(_NEUTRAL + 2 * (1 - _NEUTRAL) * share, 2)
    return Beta(shape, shape)


def weak_prior(scale: Measure, sds: SDs) -> Normal:
    """The default on an effect, which leaves the answer to the data."""
    return Normal(0, WEAK_SD) if scale.is_ratio else Normal(scale.no_effect, rounded(WEAK_SDS * sds.pooled, 3))


def on_effect(scale: Measure, given: PriorLike) -> Prior:
    """Read a prior on a log ratio or a difference."""
    return given_priors(as_prior(given))["given"] if scale.is_ratio else as_prior(given)


def on_mean(given: PriorLike) -> Prior:
    """Read a prior on an arm's mean."""
    if not is_normal(prior := as_prior(given)):
        raise InputError(
            f"An arm's prior is on its mean: a normal or a mixture of normals, not {prior}. clinbayes borrow gives "
            "one, and so does clinbayes elicit --family normal."
        )
    return prior
