"""The PyMC models, and each study's exact likelihood with its baseline integrated out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, logsumexp

from clinbayes.analyses.meta.studies import Studies
from clinbayes.arrays import Array, bisect
from clinbayes.engines.conjugate import log_choose
from clinbayes.priors import Normal, Prior

BASELINE = Normal(0, 10)
_STEPS = np.linspace(-5, 5, 51)


def model(
    studies: Studies,
    likelihood: str,
    mu_prior: Prior,
    tau_prior: Prior,
    covariates: Array | None = None,
    slope_priors: Sequence[Prior] = (),
) -> Any:
    """The model that `meta` integrates."""
    import pymc as pm

    with pm.Model(coords={"study": studies.labels}) as meta_analysis:
        mean = mu_prior.to_pymc("mu")
        for j, prior in enumerate(slope_priors):
            mean = mean + prior.to_pymc(f"slope_{j}") * np.asarray(covariates)[:, j]
        z = pm.Normal("z", dims="study")
        theta = pm.Deterministic("theta", mean + tau_prior.to_pymc("tau") * z, dims="study")
        if likelihood == "normal":
            pm.Normal("estimate", theta, studies.se, observed=studies.estimate)
        elif likelihood == "poisson":  # given a study's total events, the baseline rate drops out
            events, time = studies.arms[::2], studies.arms[1::2]
            pm.Binomial("events", events.sum(axis=0), logit_p=theta + np.log(time[0] / time[1]), observed=events[0])
        else:
            baseline = BASELINE.to_pymc("baseline", dims="study")
            for sign, arm, (events, total) in (1, "treatment", studies.arms[:2]), (-1, "control", studies.arms[2:]):
                if studies.measure == "or":  # the baseline is midway between the log odds
                    risk = pm.math.sigmoid(baseline + sign * theta / 2)
                else:  # the baseline is the log odds of the larger risk
                    risk = pm.math.sigmoid(baseline) * pm.math.exp(pm.math.minimum(sign * theta, 0))
                pm.Binomial(arm, total, risk, observed=events)
    return meta_analysis


def log_likelihoods(studies: Studies, theta: Array) -> Array:
    """The exact log likelihood at each effect (rows) of each study (columns)."""
    theta = theta[:, None]
    if studies.form == "rates":
        a, first, c, second = studies.arms
        odds = theta + np.log(first / second)
        return log_choose(a + c, a) + a * log_expit(odds) + c * log_expit(-odds)
    parts = np.array_split(studies.arms, 1 + len(studies) // 4, axis=1)
    return np.hstack([_binomial(theta, *part, studies.measure == "or") for part in parts])


def _binomial(theta: Array, a: Array, n1: Array, c: Array, n0: Array, odds: bool) -> Array:
    """Integrate over the baseline by the trapezoid rule, on nodes that spread out from its mode."""
    events, totals = np.array([a, c])[:, None], np.array([n1, n0])[:, None]
    shift = np.array([theta, -theta]) / 2 if odds else np.minimum([theta, -theta], 0)
    share, rest = np.exp(np.minimum(shift, 0)), -np.expm1(np.minimum(shift, 0))

    def risks(baseline: Array) -> tuple[Array, Array | float]:
        """Each arm's risk, and the slope of its log odds in the baseline."""
        if odds:
            return expit(baseline + shift), 1.0
        other = expit(-baseline)
        return (1 - other) * share, other / (rest + other * share)

    def descent(baseline: Array) -> Array:
        risk, slope = risks(baseline)
        return baseline / BASELINE.sd**2 - ((events - totals * risk) * slope).sum(axis=0)

    reach = 40 + odds * np.abs(theta) / 2 + 0 * a
    mode = bisect(descent, -reach, reach, steps=14 + int(np.log2(totals.max()) / 2))
    risk, slope = risks(mode)
    width = (1 + (totals * risk * (1 - risk) * slope**2).sum(axis=0)) ** -0.5
    baseline = (mode + width * np.sinh(_STEPS)[:, None, None])[:, None]
    if odds:
        log_q = log_expit(-baseline - shift)
        terms = events * (baseline + shift) + totals * log_q
    else:
        log_q = np.log(rest + expit(-baseline) * share)
        terms = events * (log_expit(baseline) + shift) + (totals - events) * log_q
    spacing = np.log(np.cosh(_STEPS) * (_STEPS[1] - _STEPS[0]))[:, None, None]
    integral = logsumexp(terms.sum(axis=1) + BASELINE.logpdf(baseline[:, 0]) + spacing, axis=0)
    return integral + np.log(width) + log_choose(totals, events).sum(axis=0)
