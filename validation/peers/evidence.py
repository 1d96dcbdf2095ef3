"""Evidence on the examples of R's bridgesampling, with the data read from R."""

import numpy as np
import pymc as pm

import clinbayes as cb
from benchmarks.harness import has_r, in_r

SOURCE = "bridgesampling 1.1-2, vignettes."


def hierarchical_data():
    """The vignette's 20 simulated observations."""
    return np.array(in_r("set.seed(12345); rnorm(20, rnorm(20, 0, sqrt(0.5)), 1)"))


def hierarchical(y, null=False):
    with pm.Model() as model:
        mu, precision = 0 if null else pm.Normal("mu"), pm.Gamma("precision", 1, 1)
        pm.Normal("y", pm.Normal("theta", mu, precision**-0.5, shape=len(y)), 1, observed=y)
    return model


def t_test(differences, positive=False):
    with pm.Model() as model:
        variance = cb.priors.Improper(-1).to_pymc("variance")
        delta = pm.HalfCauchy("delta", 0.5**0.5) if positive else pm.Cauchy("delta", 0, 0.5**0.5)
        pm.Normal("y", delta * variance**0.5, variance**0.5, observed=differences)
    return model


def turtles(data, clutches):
    with pm.Model() as model:
        line = pm.Normal("a", 0, 10**0.5) + pm.Normal("b", 0, 10**0.5) * np.array(data["x"])
        if clutches:  # a uniform share is the density (1 + variance)^-2
            share = pm.Uniform("share")
            line += (share / (1 - share)) ** 0.5 * pm.Normal("z", shape=31)[np.array(data["clutch"]) - 1]
        pm.Bernoulli("y", pm.math.invprobit(line), observed=data["y"])
    return model


def compare():
    if not has_r("bridgesampling"):
        return [cb.Check("bridgesampling's examples", "skip", note="R's bridgesampling is not installed.")]

    def check(name, found, expected, error, source=SOURCE):
        return cb.Check.close(name, found.value, expected, 4 * np.hypot(found.error, error), source)

    y, sleep = hierarchical_data(), in_r("with(sleep, extra[group == 2] - extra[group == 1])")
    nests = in_r("data(turtles, package = 'bridgesampling'); as.list(turtles)")
    shared, exact = {"trusted": ["variance", "variance_prior"]}, "The BayesFactor package, as quoted there."
    # The vignettes' own values are bridge estimates, with errors of about 0.002.
    return [
        check("hierarchical normal: log evidence, H0", cb.log_evidence(hierarchical(y, null=True)), -37.53235, 0.002),
        check("hierarchical normal: log evidence, H1", cb.log_evidence(hierarchical(y)), -37.79776, 0.002),
        check("sleep: log evidence, H1", cb.log_evidence(t_test(sleep), **shared), -17.96114, 0.002),
        check(
            "sleep: log BF10",
            cb.model_bayes_factor(t_test(sleep), {"delta": 0}, **shared),
            np.log(17.25888),
            1e-4,
            exact,
        ),
        check(
            "sleep: one-sided log BF10",
            cb.model_bayes_factor(t_test(sleep, True), pm.do(t_test(sleep), {"delta": 0.0}), **shared),
            np.log(34.41694),
            1e-4,
            exact,
        ),
        check(
            "turtles: log BF01",
            cb.model_bayes_factor(turtles(nests, False), turtles(nests, True)),
            np.log(1.273),
            0.001,
            "Sinharay and Stern 2005, as quoted there.",
        ),
    ]
