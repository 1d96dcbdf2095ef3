"""What an analyst would write without clinbayes: EOLIA under five priors, with PyMC's defaults."""

import arviz as az
import numpy as np
import pymc as pm

for median, sd in [(1, 10), (0.67, 0.25), (0.78, 0.15), (1, 0.24), (1, 0.15)]:
    with pm.Model():
        control_risk = pm.Uniform("control_risk", 0, 1)
        rr = pm.Deterministic("rr", pm.math.exp(pm.Normal("log_rr", np.log(median), sd)))
        pm.Binomial("control", 125, control_risk, observed=57)
        pm.Binomial("ecmo", 124, control_risk * rr, observed=44)
        draws = pm.sample(chains=4, random_seed=1, quiet=True)
    print(az.summary(draws, var_names=["rr"], ci_prob=0.95))
