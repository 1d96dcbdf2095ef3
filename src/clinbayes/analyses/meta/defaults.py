"""The likelihood and the priors that an analysis has unless others are given, and the priors it is refitted under."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.errors import InputError
from clinbayes.engines.normal_linear import CommonEffect, Jeffreys
from clinbayes.priors import (
    Normal,
    Prior,
    PriorLike,
    as_prior,
)
from clinbayes.workflow.fit import Priors
from clinbayes.workflow.synthesis import (
    FEW_FOR_TAU,
    UNIT_OF_RATIOS,
    WIDE,
    Unit,
    default_tau_prior,
    other_tau_priors,
    read_tau_prior,
    require_in_proportion,
    unit_of_estimates,
    unit_of_means,
)

SPARSE = 5
LARGE_DIFFERENCE = 0.5  # beyond it, normal risk differences could pass -1 or 1
MAX_EXACT_STUDIES = 1000
_NAMES = {"normal": "normal", "binomial": "exact binomial", "poisson": "exact Poisson"}


class Choices(NamedTuple):
    """``why`` is the reason for the likelihood, and ``defaults`` are those of mu and tau whose prior was not given."""

    why: str
    unit: Unit
    defaults: Sequence[str]
    bayes_factors: bool
    cross_check: bool


def choose_likelihood(studies: Studies, asked: str, own_scale: bool = False) -> tuple[str, str]:
    """The likelihood, and a sentence that says why. ``own_scale`` is whether priors or moderators were given."""
    exact = studies.counted
    if asked not in ("auto", "normal", exact or "normal"):
        raise InputError(
            f"The likelihood for these data is auto{', normal or ' + exact if exact else ' or normal'}, not {asked!r}. "
            "The binomial needs counts of patients; the poisson needs events over person-time."
        )
    likelihood, why = _likelihood(studies, asked, own_scale)
    if likelihood != "normal" and len(studies) > MAX_EXACT_STUDIES:
        raise InputError(f"The {likelihood} likelihood takes {MAX_EXACT_STUDIES:,} studies. Use --likelihood normal.")
    sentence = f"The likelihood is the {_NAMES[likelihood]}, {why}."
    if likelihood == "binomial" and studies.measure == "rd":
        if own_scale:
            raise InputError(
                f"{sentence} It models odds ratios, so it takes no prior or moderator on the risk difference. Leave "
                "those out, or use --measure or; --likelihood normal takes them, but is unreliable for rare events."
            )
        sentence += " It models odds ratios, which are turned into risk differences among all these patients."
    return likelihood, sentence


def _likelihood(studies: Studies, asked: str, own_scale: bool) -> tuple[str, str]:
    sparse = sparse_studies(studies) if studies.counted else 0
    counted = f"{sparse} of {len(studies)} studies {'has' if sparse == 1 else 'have'} a count under {SPARSE}"
    if asked != "auto":
        return asked, "as asked" + (f", although {counted}" if sparse and asked == "normal" else "")
    if not studies.counted:
        return "normal", f"as the data are {studies.form}"
    if studies.one_arm:
        return studies.counted, "as each study has one arm"
    if sparse:
        return studies.counted, f"because {counted}"
    if studies.measure == "rd" and not own_scale and np.abs(studies.estimate).max() > LARGE_DIFFERENCE:
        return studies.counted, f"because a risk difference is beyond ±{LARGE_DIFFERENCE}"
    return "normal", f"because no count is under {SPARSE}"


def sparse_studies(studies: Studies) -> int:
    """How many studies have a small count."""
    cells = studies.events
    if studies.counted == "binomial":
        cells = np.vstack([cells, studies.sizes - cells])
    return int((cells < SPARSE).any(axis=0).sum())


def unit(studies: Studies) -> Unit:
    """Risks and rates differ between studies more than their ratios do, so their unit is larger."""
    if studies.one_arm:
        return Unit(2.0, "2 on this scale")
    if studies.ratio or studies.measure == "smd" or studies.standardised:
        return UNIT_OF_RATIOS
    if studies.measure == "cor":
        return Unit(0.5, "0.5, which is like a standardised difference of 1")
    if studies.form == "counts":
        risk = (studies.events.sum() + 0.5) / (studies.sizes.sum() + 1)
        return Unit(float(risk * (1 - risk)), "p(1 − p) at the overall risk, which is like 1 in log odds")
    if studies.form == "means":
        return unit_of_means(studies.arms[1::3], studies.arms[2::3])
    return unit_of_estimates(studies.se, studies.estimate.std())


def read_priors(studies: Studies, size: float, mu_prior: PriorLike | None, tau_prior: PriorLike | None) -> Priors:
    """The priors given, or the defaults for effects of this ``size``."""
    largest = 0 if studies.ratio or studies.measure in ("smd", "cor") else float(np.abs(studies.estimate).max())
    least, most = studies.se.min(), max(size, largest)
    if mu_prior is None:
        mu: Prior = Normal(_overall(studies), size) if studies.one_arm else Normal(0, WIDE * most)
    else:
        mu = as_prior(mu_prior)
    tau = default_tau_prior(size) if tau_prior is None else _tau_prior(studies, tau_prior)
    stated = tau if isinstance(tau, Prior) and tau_prior is not None else None
    require_in_proportion(None if mu_prior is None else mu, stated, least, most, studies.scale)
    return {studies.centre: mu, "tau": tau}


def _overall(studies: Studies) -> float:
    """The crude log odds or log rate, with one event added, and one patient without it.

    A prior with any fixed centre would depend on the unit of time, or pull a rare event towards 50%. One that is wide
    enough to do neither would conclude from no events that the event is all but impossible.
    """
    events, size = studies.events.sum() + 1, studies.sizes.sum()
    return float(np.log(events / (size + 2 - events if studies.measure == "proportion" else size)))


def _tau_prior(studies: Studies, given: PriorLike) -> Prior | Jeffreys:
    if isinstance(given, str | Jeffreys) and re.fullmatch(r"jeffreys'?(\(\))?", str(given).strip().lower()):
        if studies.likelihood != "normal":
            raise InputError("Jeffreys' prior on tau belongs to the normal likelihood. Add --likelihood normal.")
        return Jeffreys(studies.se)
    return read_tau_prior(given, studies.measure)


def are_few(studies: Studies) -> bool:
    """Whether evidence on tau from other reviews could matter."""
    return studies.spare < FEW_FOR_TAU


def other_priors(studies: Studies, priors: Priors, size: float) -> dict[str, Priors]:
    """By label, one prior changed at a time: first a wider one on the mean, and last the common effect."""
    mu, centre = priors[studies.centre], _overall(studies) if studies.one_arm else 0
    changes: dict[str, Priors] = {
        "weaker": {studies.centre: Normal(centre, 2.5 * mu.spread)},
        "narrower" if studies.one_arm else "sceptical": {studies.centre: Normal(centre, size / 2)},
    }
    taus = other_tau_priors(size, "or" if studies.standardised else studies.measure, are_few(studies))
    changes |= {label: {"tau": tau} for label, tau in taus.items()}
    changes["no heterogeneity"] = {"tau": CommonEffect()}
    return {label: each for label, each in changes.items() if any(each[name] != priors[name] for name in each)}
