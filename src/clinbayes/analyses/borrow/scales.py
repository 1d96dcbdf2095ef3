"""What differs between the kinds of outcome: the scale, the default priors and the vague component."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit, ndtr, ndtri

from clinbayes.analyses.borrow.data import ControlArms
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Mapped
from clinbayes.priors import Beta, Exponential, HalfNormal, Normal, Prior, effective_sample_size
from clinbayes.priors.approximation import rounded
from clinbayes.priors.conjugate import BETA, GAMMA, NORMAL, Family
from clinbayes.tables.studies import exact_proportions, exact_rates

_LOG_ODDS_SD, _LOG_RATE_SD = 2, 4  # of the default priors on mu
_FURTHEST_SCORE = 1.5  # of the pooled log odds under that prior, which is widened for very rare or common events
_ASSUMED_PATIENTS = 100  # in a typical study, to scale the default priors when only SEs are known


@dataclass(frozen=True)
class Scale:
    """The ``quantity`` that a control arm has, the ``link`` scale where it is normal, and the ``view`` back."""

    quantity: str
    link: str
    view: Callable[[Distribution], Mapped]
    family: Family


def as_it_is(distribution: Distribution) -> Mapped:
    """The view of a mean."""
    return Mapped(distribution, np.positive, np.positive)


SCALES = {
    "binary": Scale("risk", "log odds", Mapped.expit, BETA),
    "count": Scale("rate", "log rate", Mapped.exp, GAMMA),
    "continuous": Scale("mean", "mean", as_it_is, NORMAL),
}


def default_priors(history: ControlArms) -> dict[str, Prior]:
    """Weak priors that follow the data's units. For means, that on tau has a scale of half a patient's SD.

    Means that differ by more than that widen it, since a prior that they contradict would borrow too much.
    """
    observed, size = history.observed, history.size
    if history.kind == "binary":
        pooled = logit((observed.sum() + 0.5) / (size.sum() + 1))
        return {"mu": Normal(0, max(_LOG_ODDS_SD, float(np.ceil(abs(pooled) / _FURTHEST_SCORE)))), "tau": HalfNormal(1)}
    if history.kind == "count":
        return {"mu": Normal(float(np.log((observed.sum() + 0.5) / size.sum())), _LOG_RATE_SD), "tau": HalfNormal(1)}
    between = np.sqrt(max(0, observed.var(ddof=min(1, observed.size - 1)) - np.mean(size**2)))
    sd = max(patient_sd(history), 2 * float(between))
    return {"mu": Normal(float(np.average(observed, weights=size**-2.0)), 2 * sd), "tau": HalfNormal(sd / 2)}


def patient_sd(history: ControlArms) -> float:
    """The SD of one patient's outcome or, where that is not known, a guess on the high side."""
    if history.unit_sd is not None:
        return history.unit_sd
    return float(max(np.sqrt(_ASSUMED_PATIENTS) * _typical_se(history), 2 * history.observed.std()))


def _typical_se(history: ControlArms) -> float:
    return float(np.mean(history.size**-2.0) ** -0.5)


def vague_component(history: ControlArms, prediction: Distribution) -> Prior:
    """Uniform for a risk; worth one event for a rate, and for a mean one patient, or less if studies differ widely."""
    lower, centre, upper = prediction.ppf(ndtr(np.array([-1, 0, 1])))
    if history.kind == "binary":
        return Beta(1, 1)
    if history.kind == "count":
        return Exponential(rounded(1 / centre, 3))
    sd = max(patient_sd(history), upper - lower)
    return Normal(rounded(centre, 3, sd), rounded(sd, 3))


def worth(history: ControlArms, prior: Prior) -> float:
    """A prior's effective sample size, in `worth_unit`."""
    if history.kind != "continuous":
        return effective_sample_size(prior)
    return effective_sample_size(prior, history.unit_sd or _typical_se(history))


def worth_unit(history: ControlArms) -> str:
    """What an effective sample size counts."""
    if history.kind == "count":
        return f"units of {history.unit!r}"
    return "patients" if history.kind == "binary" or history.unit_sd else "studies of typical precision"


def each_alone(history: ControlArms, level: float) -> Array:
    """Each study's estimate and exact confidence limits, shaped (study, 3)."""
    if history.kind == "continuous":
        return history.observed[:, None] + history.size[:, None] * ndtri(0.5 + level / 2) * [0, -1, 1]
    return (exact_rates if history.kind == "count" else exact_proportions)(history.observed, history.size, level)
