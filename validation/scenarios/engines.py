"""Calibration scenarios for importance sampling, on regressions with unscaled covariates.

A fit that fails its own checks is left out. That depends on the data alone, so the others' ranks stay uniform.
"""

import numpy as np
import pymc as pm
from scipy.special import expit

import clinbayes as cb

SIZES = [20, 60, 300]
PRIOR_SDS = np.array([1.5, 1, 0.03, 0.005, 0.5])


def covariates(rng):
    """An intercept, the arm, age, a blood count and a score."""
    size = rng.choice(SIZES)
    return np.column_stack([np.ones(size), np.arange(size) % 2, rng.normal([60, 250, 0], [10, 60, 1], (size, 3))])


def ranks(model, truth, rng):
    posterior = cb.importance(model, seed=int(rng.integers(2**31)))
    return {name: posterior[name].cdf(value) for name, value in truth.items()} if posterior.ok else {}


def importance_logistic(rng):
    design, slopes = covariates(rng), rng.normal(0, PRIOR_SDS)
    events = rng.binomial(1, expit(design @ slopes))
    with pm.Model() as model:
        log_odds = pm.Data("x", design) @ pm.Normal("b", 0, PRIOR_SDS)
        pm.Bernoulli("y", logit_p=log_odds, observed=pm.Data("events", events))
    return ranks(model, {"b[1]": slopes[1], "b[2]": slopes[2]}, rng)


def importance_linear(rng):
    design, slopes, sigma = covariates(rng), rng.normal(0, PRIOR_SDS), abs(rng.normal(0, 2))
    outcome = rng.normal(design @ slopes, sigma)
    with pm.Model() as model:
        mean = pm.Data("x", design) @ pm.Normal("b", 0, PRIOR_SDS)
        pm.Normal("y", mean, pm.HalfNormal("sigma", 2), observed=pm.Data("outcome", outcome))
    return ranks(model, {"b[1]": slopes[1], "sigma": sigma}, rng)


SCENARIOS = {importance_logistic: 400, importance_linear: 400}
