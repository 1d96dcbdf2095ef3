"""The PyMC model of rates by unit, and its priors."""

import numpy as np

from clinbayes.analyses.rates.data import Units
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction
from clinbayes.priors import HalfNormal, Normal, Prior, PriorLike, as_prior
from clinbayes.workflow.fit import Model, Priors

OUTLIER_SHARE, OUTLIER_SD = 0.01, 2


def model(units: Units, priors: Priors) -> Model:
    """Log odds, or log rates, that are normal across units, but for a share of outliers that are each on their own."""
    import pymc as pm

    to_rate = pm.math.invlogit if units.binomial else pm.math.exp
    with pm.Model(coords={"unit": units.names, "term": units.terms}) as hierarchy:
        mu = priors["mu"].to_pymc("mu")
        sigma = priors["sigma"].to_pymc("sigma")
        if "outlier" in priors:
            share = priors["outlier_share"]
            usual = pm.Normal.dist(0, 1)
            outlying = pm.Normal.dist((priors["outlier"].mean - mu) / sigma, priors["outlier"].sd / sigma)
            score = pm.Mixture("score", [1 - share, share], [usual, outlying], dims="unit")
            evidence = pm.logp(outlying, score) - pm.logp(usual, score)
            pm.Deterministic("p_outlier", pm.math.invlogit(pm.math.logit(share) + evidence), dims="unit")
        else:
            score = pm.Normal("score", 0, 1, dims="unit")
        effect = pm.Deterministic("effect", sigma * score, dims="unit")
        pm.Deterministic("population", to_rate(mu))
        pm.Deterministic("rate", to_rate(mu + effect), dims="unit")

        case_mix = 0
        if units.terms:
            coefficients = priors["coefficients"].to_pymc("coefficients", dims="term")
            case_mix = units.design @ coefficients
            pm.Deterministic("log_ratio", units.contrasts @ coefficients, dims="term")
            if_typical = units.size * to_rate(mu + case_mix)
            pm.Deterministic("expected", pm.math.zeros(len(units.names))[units.unit].inc(if_typical), dims="unit")

        linked = mu + effect[units.unit] + case_mix
        if units.binomial:
            pm.Binomial("events", units.size.astype(int), logit_p=linked, observed=units.events)
        else:
            pm.Poisson("events", units.size * pm.math.exp(linked), observed=units.events)
    return hierarchy


def default_priors(units: Units) -> dict[str, Prior]:
    """Centred on the pooled rate, so that a change in the unit of exposure changes nothing else."""
    priors: dict[str, Prior] = {"mu": Normal(_pooled(units), 2.5), "sigma": HalfNormal(1)}
    return priors | ({"coefficients": Normal(0, 1.5)} if units.terms else {})


def outlier_priors(units: Units, population: str, share: float | None, prior: PriorLike | None) -> Priors:
    """The share of outliers and the prior on each one's log odds or log rate. A normal population has neither."""
    if population not in ("mixture", "normal"):
        raise InputError(f"The population is 'mixture', which allows for outliers, or 'normal', not {population!r}.")
    if population == "normal":
        if share is not None or prior is not None:
            raise InputError("A normal population has no outliers. Leave out --population, or the options on outliers.")
        return {}
    outlier = Normal(_pooled(units), OUTLIER_SD) if prior is None else as_prior(prior)
    if not isinstance(outlier, Normal):
        raise InputError(f"The prior for an outlier must be normal, such as 'normal(mean=-2, sd=2)', not {outlier}.")
    share = OUTLIER_SHARE if share is None else require_fraction(share, "The share of outliers")
    return {"outlier": outlier, "outlier_share": share}


def _pooled(units: Units) -> float:
    """The log odds or log rate of all units together, with half an event added."""
    return float(units.link((np.sum(units.events) + 0.5) / (np.sum(units.size) + units.binomial)))
