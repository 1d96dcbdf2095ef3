"""Case studies, and first runs"""

import pkgutil
import sys

import case_studies
from benchmarks.harness import CLINBAYES, Row, cold, has_r, in_r, whole_process

JAGS_PROGRAM = (
    "suppressMessages(library(rjags)); d <- read.csv('examples/wards.csv'); m <- jags.model(textConnection('model {"
    "mu ~ dnorm(-6, 0.1); sigma ~ dnorm(0, 1) T(0,); for (i in 1:10) { u[i] ~ dnorm(mu, pow(sigma, -2)); "
    "y[i] ~ dpois(t[i] * exp(u[i])) } }'), list(y = d$infections, t = d$bed_days), n.chains = 4, quiet = TRUE); "
    "summary(coda.samples(m, c('mu', 'sigma', 'u'), 2000, progress.bar = 'none'))"
)


EFFECTIVE = 100_000
JAGS_MIXTURE = """
library(rjags); wards <- read.csv('examples/wards.csv')
m <- jags.model(textConnection('model { mu ~ dnorm(-6, 0.16); sigma ~ dnorm(0, 1) T(0,)
  for (i in 1:10) { outlier[i] ~ dbern(0.01); usual[i] ~ dnorm(mu, pow(sigma, -2)); alone[i] ~ dnorm(-6, 0.25)
    u[i] <- ifelse(outlier[i], alone[i], usual[i]); y[i] ~ dpois(t[i] * exp(u[i])) } }'),
  list(y = wards$infections, t = wards$bed_days), quiet = TRUE)
seconds <- system.time(draws <- coda.samples(m, c('mu', 'sigma', 'u'), 50000, progress.bar = 'none'))[['elapsed']]
seconds / min(effectiveSize(draws))
"""


def _more_for_effective_draws():
    """JAGS's seconds of sampling for that many effective draws of the worst parameter, in the model with outliers."""
    return EFFECTIVE * in_r(JAGS_MIXTURE)


def measure():
    jags = whole_process(["Rscript", "-e", JAGS_PROGRAM])[0] if has_r("rjags") else None
    rates = [*CLINBAYES, "rates", "examples/wards.csv"]
    yield Row("`rates`, 10 units", *whole_process(rates), "Rscript and JAGS, 8,000 draws", jags, 1 / 1.5)
    precise = jags and jags + _more_for_effective_draws()
    yield Row(
        "`rates`, 10 units", *whole_process(rates), f"Rscript and JAGS, {EFFECTIVE:,} effective draws", precise, 10
    )
    for job, command in {
        "`rates`": rates,
        "`growth`": [*CLINBAYES, "growth", "examples/infants.csv"],
        "`trial`": [*CLINBAYES, "trial", "--treatment", "44/124", "--control", "57/125"],
        "`eolia`": [sys.executable, "-m", "case_studies.eolia"],
    }.items():
        yield Row(f"{job}, with an empty compile cache", *cold(command))
    for found in pkgutil.iter_modules(case_studies.__path__):
        yield Row(f"`{found.name}`", *whole_process([sys.executable, "-m", f"case_studies.{found.name}"], 1))
