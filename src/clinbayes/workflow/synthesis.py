"""The default priors of a synthesis of studies, which are the same for two treatments and for a network."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.engines.normal_linear import OnPrecision
from clinbayes.priors import HalfCauchy, HalfNormal, Prior, PriorLike, as_prior, general_tau_prior, require_scale
from clinbayes.priors.heterogeneity import empirical_parts

WIDE = 4  # the sd, in units, of the default priors on an effect
FEW_FOR_TAU = 10  # with fewer studies, the result is also shown under an empirical prior on tau


class Unit(NamedTuple):
    """The size of a large effect, on which the default priors are built, and what it is."""

    size: float
    basis: str


UNIT_OF_RATIOS = Unit(1.0, "1 on this scale")  # of their logarithms, and of standardised differences


def unit_of_means(sds: Array, sizes: Array) -> Unit:
    """From each arm's standard deviation and number of patients."""
    return Unit(float(np.sqrt(np.average(sds**2, weights=sizes - 1))), "the patients' pooled SD")


def unit_of_estimates(se: Array, spread: float) -> Unit:
    """From the estimates' standard errors, and their sd between studies."""
    size = max(4 * np.median(se), 2 * spread)
    return Unit(float(size), "the larger of 4 median standard errors and 2 sds of the estimates")


def default_tau_prior(size: float) -> Prior:
    """For effects whose unit is ``size``."""
    return HalfNormal(size / 2)


def other_tau_priors(size: float, measure: str, few: bool) -> dict[str, Prior]:
    """By label, a narrower, a wider and a heavy-tailed prior and, if the studies are ``few``, any empirical one."""
    others: dict[str, Prior] = {
        "low heterogeneity": HalfNormal(size / 4),
        "high heterogeneity": HalfNormal(size),
        "heavy-tailed heterogeneity": HalfCauchy(size / 2),
    }
    empirical = general_tau_prior(measure) if few else None
    return others | ({"as in Cochrane reviews": empirical} if empirical else {})


def empirical_in_words(used: Iterable[Mapping[str, object]]) -> str:
    """To follow a sentence of the methods: the distribution and source of each empirical prior on tau among these."""
    return "".join(f" {part.in_words()}" for priors in used for part in empirical_parts(priors.get("tau")))


def read_tau_prior(given: PriorLike, measure: str) -> Prior:
    """A prior on the sd of a ``measure``, or one followed by ``on precision``."""
    text = str(given) if isinstance(given, OnPrecision) else given
    stem = re.sub(r"\s+on\s+precision\s*$", "", text) if isinstance(text, str) else text
    prior = as_prior(stem)
    require_scale(prior, (measure or "unnamed") if stem == text else "")
    if prior.support[0] < 0:
        raise InputError(f"The prior {prior} lets tau be negative. Use a halfnormal, or leave out the option.")
    return prior if stem == text else OnPrecision(prior)


def require_in_proportion(effect: Prior | None, tau: Prior | None, least: float, most: float, scale: str) -> None:
    """Refuse a prior that is absurd beside the ``least`` standard error and the ``most`` that an effect could be."""
    if effect and not (1e-6 * least < effect.spread < 1e9 * most and abs(effect.ppf(0.5)) < 1e3 * most):
        raise InputError(f"The prior {effect} is out of all proportion to the data. It is on the {scale}.")
    if tau and (tau.cdf(1e-9 * least) > 0.99 or tau.cdf(1e9 * most) < 1e-3):
        raise InputError(f"The prior {tau} is out of all proportion to the data. Tau is an sd of the {scale}.")
