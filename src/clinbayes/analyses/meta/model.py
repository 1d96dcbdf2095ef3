"""The PyMC models, and each study's exact likelihood with its baseline integrated out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import betaln, expit, log_expit

from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.arrays import Array, bisect
from clinbayes.engines.conjugate import log_choose
from clinbayes.priors import Beta, Prior

# Nearly flat in the log odds or the log risk. A tighter prior acts like a continuity correction in every
# study, and its pull on the pooled effect adds up.
BASELINES = {"or": Beta(0.01, 0.01), "rr": Beta(0.01, 1)}
_STEPS = np.linspace(-8.2, 8.2, 83)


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
        else:  # the baseline is midway between the arms' log odds, so it belongs to neither
            middle = pm.math.logit(BASELINES[studies.measure].to_pymc("baseline", dims="study"))
            half = theta / 2
            if studies.measure == "rr":  # half the log odds ratio that gives this risk ratio at this baseline
                half = half + pm.math.arcsinh(pm.math.exp(middle) * pm.math.sinh(half))
            pm.Binomial("treatment", studies.arms[1], logit_p=middle + half, observed=studies.arms[0])
            pm.Binomial("control", studies.arms[3], logit_p=middle - half, observed=studies.arms[2])
    return meta_analysis


def log_likelihoods(studies: Studies, theta: Array) -> Array:
    """The exact log likelihood at each effect (rows) of each study (columns)."""
    theta = theta[:, None]
    if studies.form == "rates":
        a, first, c, second = studies.arms
        odds = theta + np.log(first / second)
        return log_choose(a + c, a) + a * log_expit(odds) + c * log_expit(-odds)
    tables, back = np.unique(studies.arms, axis=1, return_inverse=True)
    parts = np.array_split(tables, 1 + tables.shape[1] // 4, axis=1)
    return np.hstack([_binomial(theta, part[::2, None], part[1::2, None], studies.measure) for part in parts])[:, back]


def _binomial(theta: Array, events: Array, totals: Array, measure: str) -> Array:
    """Integrate over the baseline by the trapezoid rule, on nodes that spread out from its mode.

    The axes are any nodes, then arm, effect and study.
    """
    prior, signs = BASELINES[measure], np.array([1, -1])[:, None, None]
    with np.errstate(divide="ignore"):
        log_sinh = np.abs(theta) / 2 + np.log(-np.expm1(-np.abs(theta)) / 2)

    def log_odds(middle: Array) -> tuple[Array, Array | float]:
        """Each arm's log odds, and the part of them that a risk ratio adds."""
        extra: Array | float = 0.0
        if measure == "rr":  # the model's arcsinh, which is linear long before it overflows
            capped = np.minimum(middle + log_sinh, 30)
            extra = signs * np.sign(theta) * (np.arcsinh(np.exp(capped)) + np.maximum(middle + log_sinh - 30, 0))
        return middle + signs * theta / 2 + extra, extra

    def derivatives(middle: Array) -> tuple[Array, Array]:
        """The score and the information."""
        odds, extra = log_odds(middle)
        risk, slope = expit(odds), 1 + np.tanh(extra)
        score = ((events - totals * risk) * slope).sum(axis=0) + prior.a - (prior.a + prior.b) * expit(middle)
        return score, (totals * risk * (1 - risk) * slope**2).sum(axis=0)

    reach = 40 + np.abs(theta) / 2 + 0 * events[0]
    mode = bisect(lambda x: -derivatives(x)[0], -reach, reach, steps=14 + int(np.log2(totals.max()) / 2))
    width = (1 + derivatives(mode)[1]) ** -0.5
    middle = mode + width * np.sinh(_STEPS)[:, None, None]
    odds = log_odds(middle[:, None])[0]
    terms = (events * odds + totals * log_expit(-odds)).sum(axis=1)
    terms += prior.a * middle + (prior.a + prior.b) * log_expit(-middle) - betaln(prior.a, prior.b)
    spacing, top = np.cosh(_STEPS) * (_STEPS[1] - _STEPS[0]), terms.max(axis=0)
    integral = width * np.tensordot(spacing, np.exp(np.maximum(terms - top, -100)), 1)
    return top + np.log(integral) + log_choose(totals, events).sum(axis=0)
