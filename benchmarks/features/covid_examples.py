"""Diagnostic tests, vaccines, ordinal outcomes and sequential designs"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import clinbayes as cb
from benchmarks.harness import CLINBAYES, Row, has_r, in_process, in_r, whole_process
from case_studies.vaccine import SUBGROUPS
from validation.peers.covid_examples import patients

LOOKS = [600, 1200, 1800, 2400, 3000]
RULES = cb.monitoring.Rules(LOOKS, 0.99, 0.1, 0.9, adaptive=True)
CONTROL = [0.125, 0.125, 0.75]

# Seconds for one trial under the null, refitted at each look until it stops. 5,000 draws leave JAGS an error of at
# least 0.0014 on a probability of 0.99, which is more than ours.
JAGS = """
library(rjags); set.seed(1)
code <- if (length(d$p) == 2) "model { for (a in 1:2) { q[a] ~ dbeta(1, 1); y[a, 2] ~ dbin(q[a], n[a]) }
  b <- logit(q[2]) - logit(q[1]) }" else "model { b ~ dnorm(0, 0.25); h[1] ~ dbeta(1, 2); h[2] ~ dbeta(1, 1)
  for (a in 1:2) { up[a, 1] <- ilogit(logit(1 - h[1]) + (a - 1.5) * b)
    up[a, 2] <- ilogit(logit((1 - h[1]) * (1 - h[2])) + (a - 1.5) * b)
    y[a, ] ~ dmulti(c(1 - up[a, 1], up[a, 1] - up[a, 2], up[a, 2]), n[a]) } }"
system.time(for (trial in 1:20) {
  y <- matrix(0, 2, length(d$p))
  for (look in 1:5) {
    y <- y + t(rmultinom(2, 300, d$p))
    m <- jags.model(textConnection(code), list(y = y, n = rowSums(y)), n.adapt = 500, quiet = TRUE)
    b <- jags.samples(m, "b", 5000, progress.bar = "none")$b
    if (mean(b > 0) > 0.99 || mean(b > log(1.2)) < 0.1 || mean(b < 0) > 0.9) break
  }
})[["elapsed"]] / 20
"""


def simulations():
    binary = cb.monitoring.Binary(cb.priors.Beta(1, 1), important=1.2)
    ordinal = cb.monitoring.Ordinal(cb.priors.Normal(0, 2), important=1.2)
    for name, outcome, p in (("binary", binary, [0.25, 0.75]), ("ordinal", ordinal, CONTROL)):

        def run(outcome=outcome, p=p):
            return cb.monitoring.simulate(outcome, RULES, np.array([p, p]), 10_000, np.random.default_rng(1))(RULES)

        jags = 10_000 * in_r(JAGS, p=p) if has_r("rjags") else None
        job = f"10,000 adaptive {name} trials of five looks"
        yield Row(job, in_process(run, 3), None, "JAGS at each look", jags, 100, "Under 5 s is wanted; JAGS ran 20.")


def commands():
    test = "--sensitivity 103/122 --specificity 399/401"
    design, larger = (
        f"sequential --looks {','.join(str(times * look) for look in LOOKS)} --futility 0.1 --harm 0.9"
        for times in (1, 10)
    )
    ordinal = f"{design} --outcome ordinal --control 0.125,0.125,0.75 --odds-ratio 1.5 --adaptive"
    lines = {
        "`diagnose`": f"diagnose {test} --pretest 0.01",
        "`diagnose`, ten results": f"diagnose {test} --pretest 0.01 --results +-+-+-+-+-",
        "`prevalence`": f"prevalence 50/3330 {test}",
        "`prevalence`, ten times the people": f"prevalence 500/33300 {test}",
        "`vaccine`": "vaccine --vaccine 8/2.214 --control 162/2.222",
        "`vaccine`, ten times the cases": "vaccine --vaccine 80/22.14 --control 1620/22.22",
        "`sequential`, binary, exact and calibrated": f"{design} --control 0.3 --treatment 0.25 --calibrate 0.025",
        "`sequential`, the same with 30,000 patients": f"{larger} --control 0.3 --treatment 0.28 --calibrate 0.025",
        "`sequential`, ordinal, two scenarios": ordinal,
        "`sequential`, the same with 100,000 trials": f"{ordinal} --trials 100000",
    }
    for job, line in lines.items():
        yield Row(job, *whole_process([*CLINBAYES, *line.split()]))


def sampled(folder):
    def beside(job, ours, plain, target=2):
        theirs = whole_process([sys.executable, "-m", *plain])[0]
        return Row(job, *whole_process([*CLINBAYES, *ours]), "plain PyMC or Bambi", theirs, target)

    for size, covariates in ((400, []), (4000, ["age", "site"])):
        patients(size, 7).to_csv(path := folder / "patients.csv", index=False)
        ours = ["ordinal", path, "--levels=0..6", "--control=placebo", *(f"--covariate={name}" for name in covariates)]
        plain = ["benchmarks.plain.ordinal", path, " + ".join(["outcome ~ 0 + arm", *covariates])]
        yield beside(f"`ordinal`, {size:,} patients, {len(covariates)} covariates", ours, plain)
    for copies in (1, 10):
        table = pd.concat(SUBGROUPS.assign(factor=SUBGROUPS.factor + str(copy)) for copy in range(copies))
        table.to_csv(path := folder / "subgroups.csv", index=False)
        plain = ["benchmarks.plain.vaccine_subgroups", path]
        yield beside(f"`vaccine`, {len(table)} subgroups", ["vaccine", "--subgroups", path], plain, 5)


def in_python():
    test = {"sensitivity": "103/122", "specificity": "399/401"}
    counts = {"usual": [30, 20, 50], "drug": [18, 17, 65]}
    calls = {
        "diagnose": lambda: cb.diagnose(**test, pretest=0.01),
        "prevalence": lambda: cb.prevalence("50/3330", **test),
        "vaccine": lambda: cb.vaccine("8/2.214", "162/2.222"),
        "ordinal": lambda: cb.ordinal(counts, levels="1..3", control="usual"),
        "sequential": lambda: cb.sequential(looks=LOOKS, control=0.3, treatment=0.25),
    }
    for name, call in calls.items():
        yield Row(f"`{name}` in Python", in_process(call))


def measure():
    yield from simulations()
    yield from commands()
    yield from in_python()
    with TemporaryDirectory() as folder:
        yield from sampled(Path(folder))
