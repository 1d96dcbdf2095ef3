"""Calibration scenarios for `trial` and `proportion`.

A scenario draws the truth from the prior, simulates data, fits through the public function, and returns
the posterior probability below the truth for each quantity. If the analysis is right, each is uniform.
"""

import numpy as np
from scipy.special import expit

import clinbayes as cb
from clinbayes.core.risks import odds_ratio_logits, risk_ratio_logs

SIZES = [1, 3, 10, 50, 400, 20_000]


def proportion(rng):
    prior = cb.as_prior(rng.choice(["beta(1, 1)", "0.8*beta(3, 30) + 0.2*beta(1, 1)", "uniform(0.1, 0.6)"]).item())
    p, total = prior.sample(rng), rng.choice(SIZES)
    return {"p": cb.proportion((rng.binomial(total, p), total), prior=prior).posterior["p"].cdf(p)}


def trial_counts(rng):
    measure, prior = rng.choice(["rr", "or"]).item(), cb.priors.Normal(0, rng.choice([0.3, 2]).item())
    effect, totals = prior.sample(rng), rng.choice(SIZES, 2)
    truth = effect, rng.logistic(), totals[0] / totals.sum()
    risks = np.exp(risk_ratio_logs(*truth)) if measure == "rr" else expit(odds_ratio_logits(*truth))
    fit = cb.trial(*zip(rng.binomial(totals, risks), totals, strict=True), measure=measure, prior=prior).posterior
    return {"log ratio": fit["log_ratio"].cdf(effect), "risk difference": fit["rd"].cdf(risks[0] - risks[1])}


def trial_ratio(rng):
    prior = cb.as_prior("studentt(df=4, location=-0.2, scale=0.4)")
    effect, se = prior.sample(rng), rng.choice([0.02, 0.2, 1.0])
    lower, ratio, upper = np.exp(rng.normal(effect, se) + se * np.array([-1.959964, 0, 1.959964]))
    return {"log ratio": cb.trial(ratio=ratio, ci=(lower, upper), prior=prior).posterior["log_ratio"].cdf(effect)}


# Each scenario, with the number of data sets in a full run.
SCENARIOS = {proportion: 500, trial_counts: 500, trial_ratio: 500}
