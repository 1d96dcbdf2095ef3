"""A prior on each arm's risk, for a trial or a design that borrows."""

from dataclasses import dataclass

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.priors import Beta, Mixture, Prior, PriorLike, as_prior
from clinbayes.priors.approximation import rounded
from clinbayes.priors.conjugate import LEAST_SHAPE, components

_MOST_EVENTS, _MOST_PATIENTS = 1e5, 1e10  # that a component may be worth
FLAT = Beta(1, 1)
_RARE = 0.1


@dataclass(frozen=True)
class ArmPriors:
    """On the risk of the event as the user states it. Both arms have the ``plain`` prior when nothing is borrowed."""

    treatment: Prior
    control: Prior
    plain: Prior


def arm_priors(treatment: PriorLike | None, control: PriorLike | None, plain: Prior | None = None) -> ArmPriors:
    """At least one arm's prior is given. The other arm has ``plain`` or, by default, a weak prior that suits it."""
    stated = {arm: _validated(prior) for arm, prior in enumerate((treatment, control)) if prior is not None}
    otherwise = plain or _weak_beside(next(iter(stated.values())))
    return ArmPriors(stated.get(0, otherwise), stated.get(1, otherwise), plain or FLAT)


def _weak_beside(other: Prior) -> Prior:
    """The uniform, unless the other arm's risk is known to be low or high.

    The uniform adds an event to its arm, so an arm with none would seem far worse than one known to have few. For a
    rare outcome, half the weight therefore goes to the beta that is worth one such event and has the other arm's
    median. The uniform half takes over if the outcome turns out not to be rare.
    """
    median = float(other.ppf(0.5))
    rarer = min(median, 1 - median)
    if rarer >= _RARE or all(part.a + part.b <= FLAT.a + FLAT.b for _, part in components(other)):
        return FLAT
    shape = rounded(np.log(0.5) / np.log1p(-max(rarer, 1 / _MOST_PATIENTS)), 3)
    return Mixture((0.5, 0.5), (Beta(1, shape) if median < 0.5 else Beta(shape, 1), FLAT))


def _validated(given: PriorLike) -> Prior:
    prior = as_prior(given)
    for _, part in components(prior):
        if not isinstance(part, Beta):
            raise InputError(
                f"An arm's prior is on its risk: a beta or a mixture of betas, not {part}. clinbayes borrow gives one "
                "from events out of totals."
            )
        if not LEAST_SHAPE <= min(part.a, part.b) <= _MOST_EVENTS or max(part.a, part.b) > _MOST_PATIENTS:
            raise InputError(
                f"In an arm's prior, a beta's smaller shape is {LEAST_SHAPE} to {_MOST_EVENTS:,.0f}, and its larger "
                f"one is up to {_MOST_PATIENTS:g}; not {part}."
            )
    return prior


def on_good_outcome(prior: Prior, harmful: bool) -> Prior:
    """A prior on the event's risk, as one on the chance of the good outcome."""
    if not harmful:
        return prior
    if isinstance(prior, Beta):
        return Beta(prior.b, prior.a)
    return Mixture.of((weight, Beta(part.b, part.a)) for weight, part in components(prior))
