"""Priors on the vaccine arm's share of cases."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clinbayes.core.arrays import Numeric
from clinbayes.core.errors import InputError
from clinbayes.engines.conjugate import is_beta
from clinbayes.priors import Beta, Prior, PriorsLike
from clinbayes.priors.chances import unit_priors
from clinbayes.priors.parse import with_references

# These are on the share of cases at equal person-time, so what they say of efficacy does not depend on the study.
JEFFREYS = Beta(0.5, 0.5)
REFERENCE_PRIORS = {"Jeffreys": JEFFREYS, "uniform": Beta(1, 1), "BNT162b2": Beta(0.700102, 1)}


def rescaled_share(share: Numeric, factor: float) -> Numeric:
    """The vaccine arm's share of cases if its person-time were multiplied by ``factor``."""
    return share * factor / (share * factor + (1 - share))


@dataclass(frozen=True)
class AtEqualTime(Prior):
    """The prior on a study's share of cases that follows from one ``stated`` for equal person-time.

    ``time_ratio`` is the study's person-time on vaccine over that on control.
    """

    stated: Prior
    time_ratio: float

    @property
    def support(self) -> tuple[float, float]:
        return 0, 1

    def equal_time_share(self, share: Numeric) -> Numeric:
        """The share that equal person-time would have given."""
        return rescaled_share(np.clip(share, 0, 1), 1 / self.time_ratio)

    def logpdf(self, x: Numeric) -> Numeric:
        slope = self.time_ratio / (x + self.time_ratio * (1 - x)) ** 2
        return self.stated.logpdf(self.equal_time_share(x)) + np.log(slope)

    def cdf(self, x: Numeric) -> Numeric:
        return self.stated.cdf(self.equal_time_share(x))

    def ppf(self, p: Numeric) -> Numeric:
        return rescaled_share(self.stated.ppf(p), self.time_ratio)

    def to_pymc(self, name: str | None = None, **keywords: Any) -> Any:
        """The stated prior is the free variable, and the study's share is a Deterministic."""
        import pymc as pm

        stated = self.stated.to_pymc(f"equal_time_{name}", **keywords)
        return pm.Deterministic(name, rescaled_share(stated, self.time_ratio))

    def text(self, digits: int = 6) -> str:
        return self.stated.text(digits)


def at_equal_time(stated: Prior, time_ratio: float) -> Prior:
    """The prior on a study's share, which is the stated one if its person-time is equal."""
    return stated if time_ratio == 1 else AtEqualTime(stated, time_ratio)


def as_stated(prior: Prior) -> Prior:
    """The beta distribution, or the mixture of them, behind a prior."""
    return prior.stated if isinstance(prior, AtEqualTime) else prior


def panel_of(given: PriorsLike, time_ratio: float) -> dict[str, Prior]:
    """By label, the user's priors, joined by the reference ones unless there are two or more."""
    stated = unit_priors(given, {})
    for prior in stated.values():
        if not is_beta(prior):
            raise InputError(
                f"The prior {prior} is on the vaccine arm's share of cases: use a beta, or a mixture of them."
            )
    references = {label: at_equal_time(prior, time_ratio) for label, prior in REFERENCE_PRIORS.items()}
    return with_references(stated, references)
