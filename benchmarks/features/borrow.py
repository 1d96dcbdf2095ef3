"""Historical borrowing"""

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import clinbayes as cb
from benchmarks.harness import CLINBAYES, Row, has_r, in_process, in_r, whole_process
from clinbayes.templates import spondylitis

EFFECTIVE = 100_000

# One long chain, so that JAGS burns in once. The faster of the two usual forms of the model is the peer.
JAGS = """
library(rjags)
seconds <- system.time({
  m <- jags.model(textConnection(d$model), d$data, n.adapt = 500, quiet = TRUE)
  update(m, 500, progress.bar = "none")
  draws <- jags.samples(m, "new", 100000, progress.bar = "none")
})
list(seconds = seconds[["elapsed"]], draws = signif(as.vector(draws$new), 6))
"""
MODEL = """model { mu ~ dnorm(0, 0.25); tau ~ dnorm(0, 1) T(0, ); new ~ dnorm(mu, tau^-2)
for (i in 1:length(y)) { %s; y[i] ~ dbin(ilogit(theta[i]), n[i]) } }"""
EFFECTS = ("theta[i] ~ dnorm(mu, tau^-2)", "z[i] ~ dnorm(0, 1); theta[i] <- mu + tau * z[i]")


def jags_seconds(data):
    """For the effective draws of the new trial's effect. It fits no mixture to them."""
    counts = {"y": data.responders.to_numpy(), "n": data.patients.to_numpy()}
    runs = [in_r(JAGS, model=MODEL % effects, data=counts) for effects in EFFECTS]
    return min(EFFECTIVE * run["seconds"] / array_stats.ess(np.array(run["draws"])[None]) for run in runs)


def measure():
    data = pd.read_csv(spondylitis.FILE)
    ours = in_process(lambda: cb.borrow(data), 21)
    theirs = jags_seconds(data) if has_r("rjags") else None
    note = f"JAGS: {EFFECTIVE:,} effective draws of the new trial's effect, and no mixture"
    yield Row("`borrow` in Python, 8 studies, with the mixture and its size", ours, None, "JAGS", theirs, 30, note)
    yield Row("`borrow`, 8 studies", *whole_process([*CLINBAYES, "borrow", spondylitis.FILE]))

    prior = cb.borrow(data).values["prior"]
    design = {"looks": [30], "allocation": 0.8, "superiority": 0.95, "event": "desirable", "control_prior": prior}
    seconds = in_process(lambda: cb.sequential(**design, control=0.25, treatment=0.55))
    yield Row("`sequential` in Python, with that prior and without, across the control risks", seconds)
    trial = [*CLINBAYES, "trial", "--treatment", "14/24", "--control", "1/6", "--control-prior", prior]
    yield Row("`trial` with that prior", *whole_process(trial))
