"""The PyMC models. Given their total, a stratum's Poisson cases split binomially between the arms."""

import numpy as np

from clinbayes.analyses.vaccine.data import Strata, Subgroups
from clinbayes.workflow.fit import Model, Priors


def model(data: Strata, priors: Priors) -> Model:
    """One efficacy, common to all strata. The prior is on the vaccine arm's share of the cases."""
    import pymc as pm

    with pm.Model() as split:
        share = priors["share"].to_pymc("share")
        log_ratio = pm.math.logit(share) - np.log(data.time_ratio)
        log_odds = log_ratio + np.log(data.time_ratios)
        pm.Binomial("vaccine_cases", data.cases.sum(axis=1), logit_p=log_odds, observed=data.cases[:, 0])
        pm.Deterministic("efficacy", 1 - pm.math.exp(log_ratio))
    return split


def subgroup_model(data: Subgroups, priors: Priors) -> Model:
    """An efficacy for each subgroup. Factors divide the same people, so they share no parameter."""
    import pymc as pm

    cases = data.strata.cases
    with pm.Model(coords={"factor": data.factors, "subgroup": data.labels}) as pooled:
        mu = priors["mu"].to_pymc("mu", dims="factor")
        tau = priors["tau"].to_pymc("tau", dims="factor")
        score = pm.Normal("score", 0, 1, dims="subgroup")
        log_ratio = pm.Deterministic("log_ratio", mu[data.factor] + tau[data.factor] * score, dims="subgroup")
        log_odds = log_ratio + np.log(data.strata.time_ratios)
        pm.Binomial("vaccine_cases", cases.sum(axis=1), logit_p=log_odds, observed=cases[:, 0], dims="subgroup")
        pm.Deterministic("efficacy", 1 - pm.math.exp(log_ratio), dims="subgroup")
    return pooled
