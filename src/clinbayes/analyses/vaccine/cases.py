"""Cases over person-time in two arms, and the efficacy that their split implies."""

import re
from typing import Any, NamedTuple

import numpy as np

from clinbayes.core.distributions import Distribution, Mapped
from clinbayes.core.errors import InputError
from clinbayes.priors import Prior
from clinbayes.tables.counts import MAX_TOTAL

type ArmLike = str | tuple[float, float]


class Arm(NamedTuple):
    """Cases, and the person-time in which they arose."""

    cases: int
    time: float


def as_arm(value: ArmLike, what: str) -> Arm:
    """Read ``"8/2.214"`` or ``(8, 2.214)``."""
    if isinstance(value, str) and re.search(r",|\..*/", value):
        raise InputError(
            f"{what} {value!r}: cases are a whole number, and person-time takes a decimal point; neither takes a "
            "thousands separator."
        )
    try:
        cases, time = map(float, value.split("/") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        raise InputError(f"{what} {value!r}: write cases/person-time, as in 8/2.214.") from None
    if not (cases.is_integer() and 0 <= cases <= MAX_TOTAL):
        raise InputError(f"{what} {value!r}: cases are a whole number from 0 to {MAX_TOTAL:,}.")
    if not 0 < time < np.inf:
        raise InputError(f"{what} {value!r}: person-time must be a finite number above 0.")
    return Arm(int(cases), time)


def model(vaccine: Arm, control: Arm, prior: Prior) -> Any:
    """The model in PyMC. Given their total, Poisson cases split binomially between the arms."""
    import pymc as pm

    with pm.Model() as split:
        share = prior.to_pymc("share")
        pm.Binomial("vaccine_cases", vaccine.cases + control.cases, share, observed=vaccine.cases)
        pm.Deterministic("efficacy", 1 - share / (1 - share) * control.time / vaccine.time)
    return split


def efficacy(share: Distribution, vaccine: Arm, control: Arm) -> Distribution:
    """The law of one minus the rate ratio, from that of the vaccine arm's share of the cases."""
    times = vaccine.time / control.time
    return Mapped(
        share,
        lambda p: 1 - p / (1 - p) / times,
        lambda e: 1 / (1 + 1 / (times * np.maximum(1 - e, 0))),
        increasing=False,
    )
