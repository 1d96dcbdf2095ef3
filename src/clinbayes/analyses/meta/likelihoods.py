"""Each study's exact likelihood as a function of its one effect, with any baseline integrated out."""

from functools import partial

import numpy as np
from scipy.special import betaln

from clinbayes.analyses.meta.model import BASELINES, LARGEST_EFFECT, LARGEST_LOGIT
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.arrays import Array, bisect
from clinbayes.core.risks import odds_ratio_logits, risk_ratio_logs, softplus
from clinbayes.engines import hierarchy
from clinbayes.engines.conjugate import log_choose
from clinbayes.engines.hierarchy import UnitLikelihoods
from clinbayes.engines.hierarchy.grids import Marks

_STEPS = np.linspace(-8.2, 8.2, 83)  # a baseline's nodes are at the sinh of these, in widths from its mode


def exact_likelihood(studies: Studies) -> UnitLikelihoods:
    """That of counts or rates, in one arm or two."""
    events, sizes = studies.events, studies.sizes
    if studies.one_arm:
        return (hierarchy.binomial if studies.counted == "binomial" else hierarchy.poisson)(events[0], sizes[0])
    if studies.counted == "poisson":
        return hierarchy.binomial(events[0], events.sum(axis=0), np.log(sizes[0] / sizes[1]))
    return hierarchy.tabulated(partial(log_likelihoods, studies), studies.estimate, studies.se)


def of_some(likelihood: UnitLikelihoods, places: Array) -> UnitLikelihoods:
    """The likelihood of the studies at these places, from the same table."""
    used, kinds = np.unique(likelihood.kinds[places], return_inverse=True)
    marks = Marks(*(each[used] for each in likelihood.marks))
    return UnitLikelihoods(lambda theta, kind: likelihood.function(theta, used[kind]), marks, kinds)


def at_points(
    studies: Studies, likelihood: UnitLikelihoods, theta: Array, rng: np.random.Generator
) -> tuple[Array, dict[str, Array]]:
    """The log density of the counts at each point. Where the model has baselines, they are made up and returned."""
    if studies.form != "counts":
        return likelihood(theta).sum(axis=1), {}
    logit = rng.normal(-2, 0.5, theta.shape)
    log = _log_joint(theta, studies.events, studies.sizes, studies.measure, logit)
    return (log + np.log1p(logit**2) / 2).sum(axis=1), {"baseline_score": np.arcsinh(logit)}


def log_likelihoods(studies: Studies, theta: Array) -> Array:
    """Two binomial arms' log likelihood at each effect (rows) of each study (columns)."""
    theta = np.clip(theta[:, None], -LARGEST_EFFECT, LARGEST_EFFECT)
    tables, back = np.unique(studies.arms, axis=1, return_inverse=True)
    parts = np.array_split(tables, 1 + tables.shape[1] // 2, axis=1)
    columns = [_over_baselines(theta, part[::2], part[1::2], studies.measure) for part in parts if part.size]
    return np.hstack(columns)[:, back]


def _over_baselines(theta: Array, events: Array, totals: Array, measure: str) -> Array:
    """Integrate over the baseline's logit by the trapezoid rule, on nodes that spread out from its mode.

    Counts are by arm and study. The other arrays' axes are any nodes, then effect and study.
    """
    prior, log_joint = BASELINES[measure], partial(_log_joint, theta, events, totals, measure)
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


def _log_joint(theta: Array, events: Array, totals: Array, measure: str, logit: Array) -> Array:
    """The log density of both arms' counts and of the baseline's ``logit``, without its constants."""
    prior, share = BASELINES[measure], totals[0] / totals.sum(axis=0)
    total = prior.a * logit - (prior.a + prior.b) * softplus(logit)
    effect = theta, np.clip(logit, -LARGEST_LOGIT, LARGEST_LOGIT), share
    if measure == "or":
        for log_odds, hits, size in zip(odds_ratio_logits(*effect), events, totals, strict=True):
            total = total + hits * log_odds - size * softplus(log_odds)
    else:
        for log_risk, hits, size in zip(risk_ratio_logs(*effect), events, totals, strict=True):
            total = total + hits * log_risk + (size - hits) * np.log(np.maximum(-np.expm1(log_risk), 1e-300))
    return total
