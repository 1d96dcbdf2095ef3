"""`ordinal` against MASS::polr, and the Santa Clara models against JAGS."""

import numpy as np
import pandas as pd

import clinbayes as cb
from benchmarks.harness import has_r, in_r
from case_studies.diagnostic_tests import models as study

POLR = """
x <- as.data.frame(d$rows); x$outcome <- factor(x$outcome); x$arm <- relevel(factor(x$arm), "placebo")
fit <- MASS::polr(outcome ~ arm + age + site, x, Hess = TRUE)
list(estimate = as.list(coef(fit)), se = as.list(sqrt(diag(vcov(fit)))))
"""
# The validation samples of the simple model: correct results, and all results.
POOLED = {"specificity": (399, 401), "sensitivity": (103, 122)}
SIMPLE = """model { p ~ dunif(0, 1); sens ~ dunif(0, 1); spec ~ dunif(0, 1)
  se[1] ~ dbin(sens, se[2]); sp[1] ~ dbin(spec, sp[2]); y ~ dbin(p * sens + (1 - p) * (1 - spec), n) }"""
HIERARCHY = """model { p ~ dunif(0, 1)
  for (k in 1:2) { mu[k] ~ dnorm(4, 1 / 4); sigma[k] ~ dnorm(0, 1 / 0.09) T(0, ); site[k] ~ dnorm(0, 1)
    rate[k] <- ilogit(mu[k] + sigma[k] * site[k]) }
  for (j in 1:length(kind)) { z[j] ~ dnorm(0, 1)
    studies[j, 1] ~ dbin(ilogit(mu[kind[j]] + sigma[kind[j]] * z[j]), studies[j, 2]) }
  y ~ dbin(p * rate[2] + (1 - p) * (1 - rate[1]), n) }"""
JAGS = """
library(rjags)
start <- list(p = 0.01, .RNG.name = "base::Mersenne-Twister", .RNG.seed = 1)
m <- jags.model(textConnection(d$model), d$data, start, quiet = TRUE); update(m, 2000, progress.bar = "none")
p <- as.numeric(as.matrix(coda.samples(m, "p", 200000, progress.bar = "none")))
list(median = median(p), error = 0.5 / sqrt(effectiveSize(as.numeric(p < median(p)))[[1]]))
"""


def patients(size, levels, seed=1):
    """A simulated trial of two doses, with effects of age and site."""
    rng = np.random.default_rng(seed)
    arm, site = rng.choice(["placebo", "low", "high"], size), rng.choice(["north", "south", "east"], size)
    age = rng.integers(30, 90, size)
    eta = 0.3 * (arm == "low") + 0.7 * (arm == "high") - 0.03 * (age - 60) + 0.4 * (site == "south")
    outcome = np.searchsorted(np.linspace(-1.7, 1.7, levels - 1), rng.logistic(eta))
    return pd.DataFrame({"arm": arm, "age": age, "site": site, "outcome": outcome})


def polr():
    rows = patients(10_000, 7)
    theirs = in_r(POLR, rows=rows.to_dict("list"))
    ours = cb.ordinal(rows, levels="0..6", control="placebo", covariates=["age", "site"])
    for arm in ("low", "high"):
        estimate, se, found = theirs["estimate"][f"arm{arm}"], theirs["se"][f"arm{arm}"], ours.estimates[f"or[{arm}]"]
        for end, z in (("lower", -1.96), ("median", 0), ("upper", 1.96)):
            # 0.15 standard errors is four Monte Carlo errors of a 2.5% quantile from 5,000 effective draws.
            name, value = f"ordinal: log OR of the {arm} dose, {end}", np.log(getattr(found, end))
            yield cb.Check.close(name, value, estimate + z * se, 0.15 * se, "MASS::polr, on 10,000 patients.")


def jags():
    survey, (specificity, sensitivity) = {"y": study.POSITIVE, "n": study.TESTED}, study.STUDIES.values()
    pooled = {"se": POOLED["sensitivity"], "sp": POOLED["specificity"]}
    studies = {"studies": specificity + sensitivity, "kind": [1] * len(specificity) + [2] * len(sensitivity)}
    fits = {
        "prevalence": (SIMPLE, pooled, cb.prevalence((study.POSITIVE, study.TESTED), **POOLED).posterior),
        "Santa Clara, hierarchical": (HIERARCHY, studies, cb.sample(study.hierarchy(0.3), target_accept=0.95)),
    }
    for name, (model, data, ours) in fits.items():
        theirs = in_r(JAGS, model=model, data=survey | data)
        below = ours.probability("prevalence", below=theirs["median"])
        tolerance, source = 4 * np.hypot(below.error, theirs["error"]), f"JAGS's median, {theirs['median']:.4f}."
        yield cb.Check.close(f"{name}: probability below the peer's median", below.value, 0.5, tolerance, source)


def compare() -> list[cb.Check]:
    checks = []
    for package, peer in (("MASS", polr), ("rjags", jags)):
        absent = cb.Check(f"agreement with {package}", "skip", note=f"R's {package} is not installed.")
        checks += peer() if has_r(package) else [absent]
    return checks
