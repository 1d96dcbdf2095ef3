"""`rates` and `growth` against JAGS, on the same models and priors."""

import numpy as np
import pandas as pd

import clinbayes as cb
from benchmarks.harness import has_r, in_r
from case_studies import pumps, surgical
from case_studies.rats import models as rats

RUN = """
library(rjags)
starts <- lapply(1:2, function(i) list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = i))
m <- jags.model(textConnection(d$model), d$data, starts, n.chains = 2, quiet = TRUE)
update(m, 2000, progress.bar = "none")
s <- summary(coda.samples(m, d$names, 30000, progress.bar = "none"))$statistics
sapply(d$names, function(name) unname(s[name, c("Mean", "SD", "Time-series SE")]), simplify = FALSE)
"""
RATES = """model { mu ~ dnorm(centre, 1 / 2.5^2); sigma ~ dnorm(0, 1) T(0,)
  for (i in 1:length(y)) { outlier[i] ~ dbern(0.01); usual[i] ~ dnorm(mu, sigma^-2); alone[i] ~ dnorm(centre, 1 / 2^2)
    x[i] <- ifelse(outlier[i], alone[i], usual[i]); y[i] ~ LIKELIHOOD } }"""
GROWTH = """model { level ~ dnorm(centre, (2.5 * s)^-2); slope ~ dnorm(0, (2.5 * s / h)^-2)
  level_sd ~ dt(0, s^-2, 3) T(0,); slope_sd ~ dt(0, (s / h)^-2, 3) T(0,); sigma ~ dt(0, s^-2, 3) T(0,)
  u ~ dbeta(2, 2); correlation <- 2 * u - 1
  for (i in 1:max(who)) { a[i] ~ dnorm(level, level_sd^-2)
    b[i] ~ dnorm(slope + correlation * slope_sd * (a[i] - level) / level_sd, slope_sd^-2 / (1 - correlation^2)) }
  for (j in 1:length(y)) { y[j] ~ dnorm(a[who[j]] + b[who[j]] * t[j], sigma^-2) } }"""


def against_jags(label, report, model, data, names):
    for name, (mean, sd, error) in in_r(RUN, model=model, data=data, names=names).items():
        ours = report.posterior[name]
        tolerance = 4 * np.hypot(error, 0 if name in report.posterior.marginals else ours.error_of_mean())
        yield cb.Check.close(f"{label}: mean of {name}", ours.summary().mean, mean, tolerance, f"JAGS (sd {sd:.3g})")


def compare() -> list[cb.Check]:
    if not has_r("rjags"):
        return [cb.Check("rates and growth agree with JAGS", "skip", note="R with rjags is not installed.")]
    checks = []
    for role, events, size, likelihood in (
        ("total", surgical.DEATHS, surgical.OPERATIONS, "dbin(ilogit(x[i]), n[i])"),
        ("exposure", pumps.FAILURES, pumps.TIMES, "dpois(exp(x[i]) * n[i])"),
    ):
        report = cb.rates(pd.DataFrame({"unit": range(len(events)), "events": events, role: size}))
        data = {"y": events, "n": size, "centre": report.values["priors"]["mu"].mean}
        checks += against_jags(f"rates, {role}", report, RATES.replace("LIKELIHOOD", likelihood), data, ["mu", "sigma"])
    for label, weights in (
        ("rats", rats.WEIGHTS),
        ("rats with gaps", rats.GAPPY),
        ("two days", rats.WEIGHTS[:, [0, 4]]),
    ):
        who, visit = np.nonzero(~np.isnan(weights))
        frame = pd.DataFrame({"subject": who, "time": rats.DAYS[visit], "value": weights[who, visit]})
        within = frame.time - frame.groupby("subject").time.transform("mean")
        data = {"who": who + 1, "t": (frame.time - frame.time.mean()).to_numpy(), "y": frame.value.to_numpy()}
        data |= {"centre": frame.value.mean(), "s": frame.value.std(ddof=0), "h": within.std(ddof=0)}
        names = ["level", "slope", "level_sd", "slope_sd", "correlation", "sigma"]
        checks += against_jags(f"growth, {label}", cb.growth(frame), GROWTH, data, names)
    return checks
