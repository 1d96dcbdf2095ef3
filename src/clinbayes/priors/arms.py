"""A prior on each arm's risk, for a trial or a design that borrows."""

from dataclasses import dataclass

from clinbayes.core.errors import InputError
from clinbayes.priors import Beta, Mixture, Prior, PriorLike, as_prior
from clinbayes.priors.conjugate import components

LEAST_SHAPE, MOST_SHAPE = 0.05, 1e6


@dataclass(frozen=True)
class ArmPriors:
    """On the risk of the event as the user states it. Both arms have the ``plain`` prior when nothing is borrowed."""

    treatment: Prior
    control: Prior
    plain: Prior


def arm_priors(treatment: PriorLike | None, control: PriorLike | None, plain: Prior) -> ArmPriors:
    """An arm that is given no prior has the ``plain`` one."""
    return ArmPriors(_of_arm(treatment, plain), _of_arm(control, plain), plain)


def _of_arm(given: PriorLike | None, plain: Prior) -> Prior:
    prior = plain if given is None else as_prior(given)
    for _, part in components(prior):
        if not (isinstance(part, Beta) and all(LEAST_SHAPE <= shape <= MOST_SHAPE for shape in (part.a, part.b))):
            raise InputError(
                f"An arm's prior is on its risk: a beta or a mixture of betas, with shapes of {LEAST_SHAPE} to "
                f"{MOST_SHAPE:,.0f}; not {part}. clinbayes borrow gives one from events out of totals."
            )
    return prior


def on_good_outcome(prior: Prior, harmful: bool) -> Prior:
    """A prior on the event's risk, as one on the chance of the good outcome."""
    if not harmful:
        return prior
    if isinstance(prior, Beta):
        return Beta(prior.b, prior.a)
    return Mixture.of((weight, Beta(part.b, part.a)) for weight, part in components(prior))
