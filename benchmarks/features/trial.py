"""Trials and proportions"""

import sys

import clinbayes as cb
from benchmarks.harness import CLINBAYES, Row, has_r, in_process, in_r, whole_process
from case_studies import eolia

# Seconds for each effective draw of the indicator RR < 1, sampling alone.
JAGS = """
library(rjags)
m <- jags.model(textConnection("model { pc ~ dunif(0, 1); l ~ dnorm(0, 0.01); rr <- exp(l)
  yc ~ dbin(pc, 125); yt ~ dbin(min(pc * rr, 1), 124) }"), list(yc = 57, yt = 44), quiet = TRUE)
update(m, 1000, progress.bar = "none")
seconds <- system.time(draws <- coda.samples(m, "rr", 500000, progress.bar = "none"))[["elapsed"]]
seconds / effectiveSize(as.numeric(as.matrix(draws) < 1))[[1]]
"""


def measure():
    counts = ["--treatment", "44/124", "--control", "57/125"]
    priors = [f"--prior=normal(mean=log({median}), sd={sd})" for median, sd in eolia.PRIORS.values()]
    plain = "plain PyMC", whole_process([sys.executable, "-m", "benchmarks.plain.eolia"])[0]
    yield Row("`trial`, EOLIA's five priors", *whole_process([*CLINBAYES, "trial", *counts, *priors]), *plain, 4)
    yield Row("EOLIA case study, two engines", *whole_process([sys.executable, "-m", "case_studies.eolia"]), *plain, 1)

    def probability():
        return cb.integrate(eolia.model(), tolerance=5e-4).probability("rr", below=1)

    found = probability()
    assert found.error <= 1e-4
    jags = in_r(JAGS) * found.value * (1 - found.value) / 1e-4**2 if has_r("rjags") else None
    yield Row("`integrate`, P(RR < 1) to a standard error of 1e-4", in_process(probability), None, "JAGS", jags, 50)

    def fit():
        return cb.trial("44/124", "57/125")

    heat_map = fit().blocks(cb.Figure)["heat_map"].content
    yield Row("50 by 50 heat map", in_process(heat_map), None, "one more `trial` fit", in_process(fit), 1)
    large = "8123/120000", "8911/119500"
    yield Row(
        "`trial`, 240,000 patients",
        *whole_process([*CLINBAYES, "trial", "--treatment", large[0], "--control", large[1]]),
    )
    yield Row("`trial`, published ratio", *whole_process([*CLINBAYES, "trial", "--ratio", 0.76, "--ci", 0.55, 1.04]))
    yield Row("`proportion`", *whole_process([*CLINBAYES, "proportion", "9/20"]))
    yield Row("`proportion` in Python", in_process(lambda: cb.proportion("9/20")))
