"""Hierarchical models"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import expit

import clinbayes as cb
from benchmarks.harness import CLINBAYES, Row, has_r, in_process, in_r, whole_process
from case_studies import pumps, rats, surgical
from clinbayes.engines.convergence import as_columns
from clinbayes.engines.reference.gibbs import gibbs_sweeps

EFFECTIVE = 100_000
CHAINS, DRAWS, BURN_IN = 256, 2000, 200

# One long chain, so that JAGS burns in once. Both sides' draws go through the same estimator: bulk effective size.
JAGS = """
library(rjags)
seconds <- system.time({
  m <- jags.model(textConnection(d$model), d$data, d$start, n.adapt = 500, quiet = TRUE)
  update(m, 500, progress.bar = "none")
  draws <- jags.samples(m, d$names, 50000, progress.bar = "none")
})
list(seconds = seconds[["user.self"]] + seconds[["sys.self"]],
     draws = signif(do.call(rbind, lapply(draws, function(x) matrix(x, ncol = 50000))), 6))
"""
MODELS = {
    "surgical": (
        surgical.LOGIT_CONDITIONALS,
        """model { mu ~ dnorm(0, 1e-6); tau ~ dgamma(0.001, 0.001)
        for (i in 1:12) { log_odds[i] ~ dnorm(mu, tau); y[i] ~ dbin(ilogit(log_odds[i]), n[i]) } }""",
        {"y": surgical.DEATHS, "n": surgical.OPERATIONS},
        {"mu": -2, "tau": 1},
    ),
    "pumps": (
        pumps.CONDITIONALS,
        """model { alpha ~ dexp(1); beta ~ dgamma(0.1, 1)
        for (i in 1:10) { theta[i] ~ dgamma(alpha, beta); y[i] ~ dpois(theta[i] * t[i]) } }""",
        {"y": pumps.FAILURES, "t": pumps.TIMES},
        {"alpha": 1, "beta": 1},
    ),
    "rats": (
        rats.CONDITIONALS,
        """model { alpha_c ~ dnorm(0, 1e-6); beta_c ~ dnorm(0, 1e-6); sigma_precision ~ dgamma(0.001, 0.001)
        alpha_sd_precision ~ dgamma(0.001, 0.001); beta_sd_precision ~ dgamma(0.001, 0.001)
        for (i in 1:30) { alpha[i] ~ dnorm(alpha_c, alpha_sd_precision); beta[i] ~ dnorm(beta_c, beta_sd_precision)
          for (j in 1:5) { y[i, j] ~ dnorm(alpha[i] + beta[i] * x[j], sigma_precision) } } }""",
        {"y": rats.models.WEIGHTS, "x": rats.conditionals.X},
        {"alpha_c": 240, "beta_c": 6},
    ),
}


def gibbs_rows():
    """CPU seconds for a number of effective draws of the worst parameter, burn-in counted."""
    for name, (conditionals, model, data, start) in MODELS.items():
        began = time.process_time()
        draws = gibbs_sweeps(conditionals, CHAINS, DRAWS, BURN_IN, np.random.default_rng(1))
        ours = (time.process_time() - began) / _worst(np.moveaxis(as_columns(draws), 2, 0))
        theirs = None
        if has_r("rjags"):
            jags = in_r(JAGS, model=model, data=data, start=start, names=list(draws))
            theirs = EFFECTIVE * jags["seconds"] / _worst(np.array(jags["draws"])[:, None])
        yield Row(f"Gibbs on {name}, {EFFECTIVE:,} effective draws", EFFECTIVE * ours, None, "JAGS", theirs, 3)


def _worst(columns):
    return min(array_stats.ess(column) for column in columns)


def units(count):
    rng = np.random.default_rng(1)
    totals = rng.integers(20, 800, count)
    events = rng.binomial(totals, expit(rng.normal(-2.5, 0.4, count)))
    return pd.DataFrame({"unit": [f"Site {i}" for i in range(count)], "events": events, "total": totals})


def subjects(count):
    rng = np.random.default_rng(1)
    subject, visit = np.nonzero(rng.random((count, 6)) < 0.85)
    when = visit + rng.uniform(-0.2, 0.2, len(visit))
    value = rng.normal(rng.normal(50, 5, count)[subject] + rng.normal(2, 0.5, count)[subject] * when, 1.5)
    return pd.DataFrame({"subject": subject, "time": when, "value": value})


def measure():
    yield from gibbs_rows()
    with tempfile.TemporaryDirectory() as folder:
        for command, make, noun, (usual, larger, largest) in (
            ("rates", units, "units", (12, 120, 10_000)),
            ("growth", subjects, "subjects", (30, 300, 1000)),
        ):
            path = Path(folder, f"{command}.csv")
            for count in (usual, larger):
                make(count).to_csv(path, index=False)
                plain = whole_process([sys.executable, "-m", f"benchmarks.plain.{command}", path])[0]
                job = f"`{command}`, {count} {noun}"
                yield Row(job, *whole_process([*CLINBAYES, command, path]), "plain script", plain, 2)
                yield Row(f"{job}, again in Python", in_process(lambda c=command: getattr(cb, c)(path), 3))  # noqa: B023
            make(largest).to_csv(path, index=False)
            report = [*CLINBAYES, command, path, "--report", Path(folder, "report.html")]
            yield Row(
                f"`{command}`, {largest:,} {noun}, with the report",
                *whole_process(report, 1),
                note="Limit: 20 s, 1 GB" if command == "rates" else "Limit: 60 s, 2 GB",
            )
