"""The PyMC models, and each study's exact likelihood with its baseline integrated out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import betaln, expit, log_expit

from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.arrays import Array, Numeric, bisect
from clinbayes.core.risks import odds_ratio_logits, risk_ratio_logs, softplus
from clinbayes.engines.conjugate import log_choose
from clinbayes.priors import Beta, Prior

# On each study's pooled risk, and nearly flat in its log odds or its logarithm. A tighter prior acts like a continuity
# correction in every study, and its pull on the pooled effect adds up.
BASELINES = {"or": Beta(0.01, 0.01), "rr": Beta(0.01, 1)}
_STEPS = np.linspace(-8.2, 8.2, 83)
_LARGEST_EFFECT, _LARGEST_LOGIT = 500, 200  # beyond these no likelihood changes, and exponentials would overflow


def model(studies: Studies, likelihood: str, priors: Mapping[str, Prior], covariates: Array | None = None) -> Any:
    """The model that `meta` integrates. The priors are on ``mu``, ``tau``, and ``slope_0`` and so on."""
    import pymc as pm

    with pm.Model(coords={"study": studies.labels}) as meta_analysis:
        mean = mu = priors["mu"].to_pymc("mu")
        for j, covariate in enumerate([] if covariates is None else covariates.T):
            mean = mean + priors[f"slope_{j}"].to_pymc(f"slope_{j}") * covariate
        z = pm.Normal("z", dims="study")
        theta = pm.Deterministic("theta", mean + priors["tau"].to_pymc("tau") * z, dims="study")
        if likelihood == "normal":
            pm.Normal("estimate", theta, studies.se, observed=studies.estimate)
            return meta_analysis

        events, sizes = studies.arms[::2], studies.arms[1::2]
        if likelihood == "poisson":  # given a study's total events, the baseline rate drops out
            pm.Binomial("events", events.sum(axis=0), logit_p=theta + np.log(sizes[0] / sizes[1]), observed=events[0])
            return meta_analysis

        # The baseline is the pooled risk, weighted by the arms' sizes, so it belongs to neither arm.
        baseline = BASELINES["rr" if studies.measure == "rr" else "or"].to_pymc("baseline", dims="study")
        effect = theta, pm.math.logit(baseline), sizes[0] / sizes.sum(axis=0)
        if studies.measure == "rr":
            treated, control = map(pm.math.exp, risk_ratio_logs(*effect, pm.math))
        else:
            treated, control = map(pm.math.sigmoid, odds_ratio_logits(*effect, pm.math))
        pm.Binomial("treatment", sizes[0], treated, observed=events[0])
        pm.Binomial("control", sizes[1], control, observed=events[1])

        if studies.measure == "rd":
            # Theta is a log odds ratio, told by how each study's events split between its arms. Their total tells
            # the risk at which that ratio becomes a difference, which is averaged over all the patients.
            risk = pm.Beta("risk", risk_priors(studies), risk_priors(studies), dims="study")
            pm.Binomial("events", sizes.sum(axis=0), risk, observed=events.sum(axis=0))
            differences = risk_differences(studies, mu, pm.math.logit(risk), pm.math)
            pm.Deterministic("rd", (differences * sizes.sum(axis=0)).sum() / sizes.sum())
    return meta_analysis


def risk_priors(studies: Studies) -> Array:
    """Each study's part, by size, of the one event and one non-event that a uniform prior is worth."""
    return studies.arms[1::2].sum(axis=0) / studies.arms[1::2].sum()


def risk_differences(studies: Studies, log_odds_ratio: Numeric, risk_logit: Numeric, math: Any = np) -> Numeric:
    """What an odds ratio means in each study, at the logit of its pooled risk."""
    share = studies.arms[1] / studies.arms[1::2].sum(axis=0)
    log_odds_ratio = math.clip(log_odds_ratio, -_LARGEST_EFFECT, _LARGEST_EFFECT)
    treated, control = odds_ratio_logits(log_odds_ratio, risk_logit, share, math)
    sigmoid = expit if math is np else math.sigmoid
    return sigmoid(treated) - sigmoid(control)


def log_likelihoods(studies: Studies, theta: Array) -> Array:
    """The exact log likelihood at each effect (rows) of each study (columns)."""
    theta = theta[:, None]
    if studies.form == "rates":
        a, first, c, second = studies.arms
        odds = theta + np.log(first / second)
        return log_choose(a + c, a) + a * log_expit(odds) + c * log_expit(-odds)
    theta = np.clip(theta, -_LARGEST_EFFECT, _LARGEST_EFFECT)
    tables, back = np.unique(studies.arms, axis=1, return_inverse=True)
    parts = np.array_split(tables, 1 + tables.shape[1] // 2, axis=1)
    columns = [_binomial(theta, part[::2], part[1::2], studies.measure) for part in parts if part.size]
    return np.hstack(columns)[:, back]


def _binomial(theta: Array, events: Array, totals: Array, measure: str) -> Array:
    """Integrate over the baseline's logit by the trapezoid rule, on nodes that spread out from its mode.

    Counts are by arm and study. The other arrays' axes are any nodes, then effect and study.
    """
    prior, share = BASELINES[measure], totals[0] / totals.sum(axis=0)

    def log_joint(logit: Array) -> Array:
        total = prior.a * logit - (prior.a + prior.b) * softplus(logit)
        effect = theta, np.clip(logit, -_LARGEST_LOGIT, _LARGEST_LOGIT), share
        if measure == "or":
            for log_odds, hits, size in zip(odds_ratio_logits(*effect), events, totals, strict=True):
                total = total + hits * log_odds - size * softplus(log_odds)
        else:
            for log_risk, hits, size in zip(risk_ratio_logs(*effect), events, totals, strict=True):
                total = total + hits * log_risk + (size - hits) * np.log(np.maximum(-np.expm1(log_risk), 1e-300))
        return total

    # At any odds ratio, the likeliest pooled risk is the observed one.
    mode = np.log((events.sum(axis=0) + prior.a) / ((totals - events).sum(axis=0) + prior.b)) + np.zeros_like(theta)
    if measure == "rr":
        steps = 10 + int(np.log2(totals.max()) / 2)
        mode = bisect(lambda x: log_joint(x - 1e-5) - log_joint(x + 1e-5), mode - 12, mode + 12, steps)
    step = totals.sum(axis=0) ** -0.5
    curvature = (2 * log_joint(mode) - log_joint(mode - step) - log_joint(mode + step)) / step**2
    width = (1 + np.maximum(curvature, 0)) ** -0.5
    terms = log_joint(mode + width * np.sinh(_STEPS)[:, None, None])
    spacing, top = np.cosh(_STEPS) * (_STEPS[1] - _STEPS[0]), terms.max(axis=0)
    integral = width * np.tensordot(spacing, np.exp(np.maximum(terms - top, -100)), 1)
    return top + np.log(integral) + log_choose(totals, events).sum(axis=0) - betaln(prior.a, prior.b)
