"""The panel of priors on the log ratio."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from clinbayes.core.errors import InputError
from clinbayes.priors import Normal, Prior, PriorLike, as_prior

WEAK_SD = 2.0
SCEPTICAL_SD = 0.354  # log(2) / 1.96
MAX_PRIORS = 30
OPINIONATED = "optimistic", "pessimistic"  # these are meant to disagree with the others

_REASONS = {
    "weak": "leaves the answer to the data, unless an arm has almost no events.",
    "sceptical": "doubts that the ratio is under 1/2 or over 2.",
    "optimistic": "is centred on the expected benefit, with a 5% chance of harm.",
    "pessimistic": "is centred on a harm as large, with a 5% chance of benefit.",
}
_SCEPTICAL_OF_EXPECTED = "is centred on no effect, with a 5% chance of the expected benefit or more."


def given_priors(given: PriorLike | Sequence[PriorLike]) -> list[Prior]:
    """Read and validate the user's priors."""
    priors = [as_prior(prior) for prior in ([given] if isinstance(given, str | Prior) else given)]
    if len(priors) > MAX_PRIORS:
        raise InputError(f"The most priors in one panel is {MAX_PRIORS}; the heat map covers 2,500 normal ones.")
    for prior in priors:
        if prior.support[0] >= 0:
            raise InputError(
                f"The prior {prior} rules out every ratio below 1. Priors are on the log of the ratio, "
                "as in normal(mean=log(0.8), sd=0.2)."
            )
        if not 1e-4 <= prior.spread <= 1e4 or abs(prior.ppf(0.5)) > 10:
            raise InputError(
                f"The prior {prior} is on the log ratio: centre it within ±10, with an sd of 0.0001 to 10000."
            )
    return priors


def panel_of(given: Sequence[Prior], expected: float | None) -> dict[str, Prior]:
    """The user's priors; the weak and sceptical ones unless two or more were given; and those of an expected effect."""
    panel = {f"prior {index}" if len(given) > 1 else "given": prior for index, prior in enumerate(given, start=1)}
    if len(given) < 2:
        panel |= {"weak": Normal(0, WEAK_SD), "sceptical": Normal(0, SCEPTICAL_SD)}
    if expected is not None:
        effect = float(f"{np.log(expected):.4g}")
        sd = float(f"{abs(effect) / ndtri(0.95):.4g}")
        panel |= {"sceptical": Normal(0, sd), "optimistic": Normal(effect, sd), "pessimistic": Normal(-effect, sd)}
    return panel


def reasons(labels: Sequence[str], expected: float | None) -> list[str]:
    """A sentence on each of these priors that the user did not choose."""
    known = _REASONS if expected is None else _REASONS | {"sceptical": _SCEPTICAL_OF_EXPECTED}
    return [f"The {label} prior {known[label]}" for label in labels if label in known]
