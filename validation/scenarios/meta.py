"""Calibration scenarios for `meta`; see `trial` for what a scenario is."""

import numpy as np
from scipy.special import expit, logit

import clinbayes as cb
from clinbayes.core.risks import odds_ratio_logits, risk_ratio_logs

TAU_PRIORS = ["halfnormal(scale=0.5)", "halfcauchy(scale=0.3)", "uniform(0, 2)", "lognormal(meanlog=-1, sdlog=1)"]
MU_PRIORS = ["normal(mean=0, sd=1)", "normal(mean=-0.3, sd=0.3)", "studentt(df=4, location=0, scale=0.5)"]
ONE_ARM_PRIORS = ["normal(mean=-3, sd=2)", "normal(mean=0, sd=1)"]
SLOPE_PRIOR = cb.priors.Normal(0, 0.5)


def _truth(rng, count, moderated, tau_priors=TAU_PRIORS, mu_priors=MU_PRIORS):
    """The studies' effects, and a function that fits data and ranks the truth."""
    priors = {"mu_prior": rng.choice(mu_priors).item(), "tau_prior": rng.choice(tau_priors).item()}
    mu, tau = (float(cb.as_prior(prior).sample(rng)) for prior in priors.values())
    x, slope = rng.normal(size=count), SLOPE_PRIOR.sample(rng) * moderated
    theta = rng.normal(mu + slope * (x - x.mean()), tau)
    truth = {"mu": mu, "tau": tau, "prediction": rng.normal(mu, tau), "theta[Row 1]": theta[0]}
    if moderated:
        priors |= {"moderator": "x", "moderator_prior": SLOPE_PRIOR}
        truth["effect[x]"] = slope

    def ranks(data, **options):
        fit = cb.meta(data | {"x": x}, **priors, **options, independent_rows=True).posterior
        return {name: float(fit[name].cdf(value)) for name, value in truth.items()}

    return theta, ranks


def meta_estimates(rng, moderated=False):
    theta, ranks = _truth(rng, rng.choice([1, 2, 5, 30][moderated:]), moderated)
    se = 10 ** rng.uniform(-3, 0.3, theta.size)
    return ranks({"yi": rng.normal(theta, se), "sei": se})


def meta_regression(rng):
    return meta_estimates(rng, moderated=True)


def meta_counts(rng, moderated=False):
    """Baselines run from no events at all to very common ones, evenly in log odds, as the model's prior nearly is."""
    theta, ranks = _truth(rng, rng.choice([1, 2, 5, 15][moderated:]), moderated, TAU_PRIORS[::2])
    measure, totals = rng.choice(["or", "rr"]).item(), rng.choice([3, 20, 100, 500], (2, theta.size))
    share = totals[0] / totals.sum(axis=0)
    if measure == "rr":  # evenly in the log risk
        risks = np.exp(risk_ratio_logs(theta, logit(np.exp(rng.uniform(-14, 0, theta.size))), share))
    else:
        risks = expit(odds_ratio_logits(theta, rng.uniform(-14, 14, theta.size), share))
    events = rng.binomial(totals, risks)
    data = {"ai": events[0], "n1i": totals[0], "ci": events[1], "n2i": totals[1]}
    return ranks(data, measure=measure, likelihood="binomial")


def meta_counts_regression(rng):
    return meta_counts(rng, moderated=True)


def meta_rates(rng):
    theta, ranks = _truth(rng, rng.choice([1, 2, 5, 15]), False)
    time, total = rng.uniform(10, 100, (2, theta.size)), rng.choice([0, 1, 3, 10, 100], theta.size)
    events = rng.binomial(total, expit(theta + np.log(time[0] / time[1])))
    return ranks({"x1i": events, "t1i": time[0], "x2i": total - events, "t2i": time[1]}, likelihood="poisson")


def meta_proportions(rng, moderated=False):
    theta, ranks = _truth(rng, rng.choice([1, 2, 5, 15][moderated:]), moderated, mu_priors=ONE_ARM_PRIORS)
    totals = rng.choice([3, 20, 100, 5000], theta.size)
    return ranks({"xi": rng.binomial(totals, expit(theta)), "ni": totals}, measure="proportion")


def meta_proportions_regression(rng):
    return meta_proportions(rng, moderated=True)


def meta_one_arm_rates(rng):
    theta, ranks = _truth(rng, rng.choice([1, 2, 5, 15]), False, TAU_PRIORS[::2], ONE_ARM_PRIORS)
    time = 10 ** rng.uniform(0, 3, theta.size)
    return ranks({"xi": rng.poisson(time * np.exp(theta)), "ti": time}, measure="rate")


SCENARIOS = {meta_estimates: 500, meta_regression: 500, meta_counts: 500, meta_rates: 500, meta_counts_regression: 200}
SCENARIOS |= {meta_proportions: 500, meta_one_arm_rates: 500, meta_proportions_regression: 200}
