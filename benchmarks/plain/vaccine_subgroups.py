"""What an analyst would write without clinbayes: partially pooled efficacy, with PyMC's defaults."""

import sys

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

rows = pd.read_csv(sys.argv[1])
factor, factors = pd.factorize(rows["factor"])
with pm.Model():
    mu, tau = pm.Normal("mu", 0, 4, shape=len(factors)), pm.HalfNormal("tau", 0.5, shape=len(factors))
    log_ratio = mu[factor] + tau[factor] * pm.Normal("z", shape=len(rows))
    pm.Deterministic("efficacy", 1 - pm.math.exp(log_ratio))
    log_odds = log_ratio + np.log(rows.vaccine_time / rows.control_time).to_numpy()
    pm.Binomial(
        "cases", (rows.vaccine_cases + rows.control_cases).to_numpy(), logit_p=log_odds, observed=rows.vaccine_cases
    )
    draws = pm.sample(chains=4, random_seed=1, quiet=True)
print(az.summary(draws, var_names=["efficacy"], ci_prob=0.95))
