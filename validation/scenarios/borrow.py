"""Calibration scenarios for `borrow`, and for `trial` with a prior on each arm."""

import numpy as np
import pandas as pd
from scipy.special import expit

import clinbayes as cb
from clinbayes.priors import HalfNormal, Normal

SIZES = [5, 30, 200, 5000]
ARM_PRIORS = ["beta(0.5, 1)", "beta(4, 16)", "0.5*beta(19, 58) + 0.3*beta(3.5, 9.4) + 0.2*beta(1, 1)"]


def _history(rng, centre, inverse_link, simulate):
    """The last effect is the new trial's. The mixture is judged as the prediction is."""
    mu_prior, tau_prior = Normal(centre, 1), HalfNormal(0.5)
    mu, tau, studies = mu_prior.sample(rng), tau_prior.sample(rng), rng.choice([1, 3, 8, 20])
    truths = inverse_link(rng.normal(mu, tau, studies + 1))
    data = pd.DataFrame(simulate(truths[:-1], rng.choice(SIZES, studies)))
    report = cb.borrow(
        data.assign(study=[f"Trial {i}" for i in range(studies)]), mu_prior=mu_prior, tau_prior=tau_prior
    )
    return {
        "tau": report.posterior["tau"].cdf(tau),
        "prediction": report.posterior["prediction"].cdf(truths[-1]),
        "mixture": cb.as_prior(report.values["mixture"]).cdf(truths[-1]),
    }


def borrow_binary(rng):
    return _history(rng, -1, expit, lambda risks, n: {"events": rng.binomial(n, risks), "n": n})


def borrow_count(rng):
    return _history(rng, -2, np.exp, lambda rates, time: {"events": rng.poisson(rates * time), "exposure": time})


def borrow_continuous(rng):
    return _history(rng, 10, np.positive, lambda means, n: {"mean": rng.normal(means, 2 / n**0.5), "sd": 2, "n": n})


def trial_arm_priors(rng):
    priors = [cb.as_prior(text.item()) for text in rng.choice(ARM_PRIORS, 2)]
    (treated, control), totals = (prior.sample(rng) for prior in priors), rng.choice(SIZES, 2)
    counts = zip(rng.binomial(totals, [treated, control]), totals, strict=True)
    fit = cb.trial(*counts, treatment_prior=priors[0], control_prior=priors[1]).posterior
    return {
        "risk ratio": fit["rr"].cdf(treated / control),
        "odds ratio": fit["or"].cdf(treated / control * (1 - control) / (1 - treated)),
        "risk difference": fit["rd"].cdf(treated - control),
    }


# Each scenario, with the number of data sets in a full run.
SCENARIOS = {borrow_binary: 400, borrow_count: 400, borrow_continuous: 400, trial_arm_priors: 300}
