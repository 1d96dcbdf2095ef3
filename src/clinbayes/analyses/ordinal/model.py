"""The PyMC model of proportional odds."""

from typing import Any

import numpy as np
from scipy.special import softmax

from clinbayes.analyses.ordinal.data import Patients
from clinbayes.engines.regression.contrasts import contrasts_to_pymc
from clinbayes.priors import Beta, Normal
from clinbayes.priors.panel import SCEPTICAL_SD, WEAK_SD
from clinbayes.workflow.fit import Model, Priors

COVARIATE_PRIOR = Normal(0, 2)
REFERENCE_PRIORS = {"weak": Normal(0, WEAK_SD), "sceptical": Normal(0, SCEPTICAL_SD)}  # on each arm's log odds ratio
NO_LIMIT = 1e3  # on the logit scale, below the worst level and above the best


def model(data: Patients, priors: Priors) -> Model:
    """The log odds of a level above each threshold are the arm's and the covariates' effects, less that threshold."""
    import pymc as pm

    arms, levels, rows = len(data.arms), len(data.levels), data.rows
    with pm.Model(coords={"arm": data.arms[1:], "term": list(data.terms)}) as ordered:
        threshold = add_thresholds(levels)

        # The arms are centred by their sizes. Otherwise that prior would count for more in the smaller arm.
        log_or = contrasts_to_pymc(priors["log_or"], "log_or", arms - 1, dims="arm")
        eta = (np.eye(arms) - data.shares)[rows.arm, 1:] @ log_or
        if data.terms:
            slope = priors["slope"].to_pymc("slope", shape=rows.x.shape[1])
            pm.Deterministic("covariate_log_or", np.array([*data.terms.values()]) @ slope, dims="term")
            eta += rows.x @ slope
        if data.centres:
            ordered.add_coord("centre_of", data.centres)
            centre = priors["centre_sd"].to_pymc("centre_sd") * pm.Normal("centre", 0, 1, dims="centre_of")
            eta += centre[rows.centre]

        if rows.grouped:  # a count at each level, for each kind of patient
            log_chances = _log_probability(slice(None), eta[:, None], threshold)
            pm.CustomDist("outcome", rows.outcome.sum(axis=1), log_chances, **MULTINOMIAL, observed=rows.outcome)
        else:  # each patient's level
            pm.CustomDist("outcome", eta, threshold, **ORDERED_LOGISTIC, observed=rows.outcome)
    return ordered


def hazard_prior(levels: int) -> Beta:
    """For the average patient the levels are uniform Dirichlet: each takes a beta share of those not yet placed."""
    return Beta(np.ones(levels - 1), np.arange(levels - 1.0, 0, -1))


def add_thresholds(levels: int) -> Any:
    """Add to the current model the log odds, for the average patient, of each level or a worse one."""
    import pymc as pm

    log_above = pm.math.cumsum(pm.math.log1p(-hazard_prior(levels).to_pymc("hazard")))
    return pm.Deterministic("threshold", pm.math.log1mexp(log_above) - log_above)


def _log_probability(level: Any, eta: Any, threshold: Any) -> Any:
    """F(upper) - F(lower) = F(upper) (1 - F(lower)) (1 - exp(lower - upper)), with no difference to lose digits."""
    import pymc as pm

    limits = pm.math.concatenate([[-NO_LIMIT], threshold.ravel(), [NO_LIMIT]])
    lower, upper, odds = limits[:-1], limits[1:], pm.math.exp(eta)
    tails = (1 + odds * pm.math.exp(-upper)[level]) * (1 + pm.math.exp(lower)[level] / odds)
    return pm.math.log1mexp(lower - upper)[level] - pm.math.log(tails)


# PyMC's own distributions, in quicker forms: pm.OrderedLogistic works out every level's probability for every patient,
# and pm.Multinomial spends most of its time on checks and on a constant, which is left out here.
ORDERED_LOGISTIC: dict[str, Any] = {
    "class_name": "OrderedLogistic",
    "signature": "(),(k)->()",
    "dtype": "int64",
    "logp": _log_probability,
    "random": lambda eta, threshold, rng, size: np.searchsorted(threshold.ravel(), rng.logistic(eta, size=size)),
}
MULTINOMIAL: dict[str, Any] = {
    "class_name": "MultinomialFromLogs",
    "signature": "(),(k)->(k)",
    "dtype": "int64",
    "logp": lambda counts, _, log_chances: (counts * log_chances).sum(axis=-1),
    "random": lambda patients, log_chances, rng, size: rng.multinomial(patients, softmax(log_chances, axis=-1), size),
}
