"""What an analyst would write without clinbayes: correlated intercepts and slopes, with PyMC's defaults."""

import sys

import arviz as az
import pandas as pd
import pymc as pm

data = pd.read_csv(sys.argv[1])
subject, names = pd.factorize(data["subject"])
time, value = (data["time"] - data["time"].mean()).to_numpy(), data["value"].to_numpy()
with pm.Model():
    mean = pm.Normal("mean", [value.mean(), 0], [2.5 * value.std(), 2.5 * value.std() / time.std()])
    sds = pm.HalfStudentT.dist(nu=3, sigma=[value.std(), value.std() / time.std()])
    factor, _, _ = pm.LKJCholeskyCov("factor", n=2, eta=2, sd_dist=sds)
    lines = pm.Deterministic("lines", mean + pm.Normal("z", shape=(len(names), 2)) @ factor.T)
    sigma = pm.HalfStudentT("sigma", nu=3, sigma=value.std())
    pm.Normal("value", lines[subject, 0] + lines[subject, 1] * time, sigma, observed=value)
    draws = pm.sample(chains=4, random_seed=1, quiet=True)
print(az.summary(draws, var_names=["mean", "sigma", "lines"], ci_prob=0.95))
