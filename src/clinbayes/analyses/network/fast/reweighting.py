"""A node split of counts, from the whole network's draws.

A split changes only the studies that have both its treatments. Where those are a small part of the evidence, as in a
large network, the whole network's draws serve: each gets a gap, and a weight from those few studies alone.
"""

import numpy as np
from scipy.special import softmax

from clinbayes.analyses.network.fast.coefficients import LinearPart, treatment_rows
from clinbayes.analyses.network.fast.counts import WeightedDraws, mirrored
from clinbayes.analyses.network.fast.fits import Centre, LaplaceFits
from clinbayes.analyses.network.fast.studies import Baselines, StudyLikelihoods
from clinbayes.analyses.network.loops import NodeSplit
from clinbayes.core.arrays import Array
from clinbayes.engines.student import Student
from clinbayes.engines.weights import Sample, effective, extended

_WIDEST = 1.5  # the most that a split may multiply a variance by; at 2, the weights' own variance is infinite
_FIRST = 1.8  # points in the first batch for each effective draw, which is usually enough
_TAIL = 0.025
_GAP = Student(np.zeros(1), np.eye(1))


def reweighted(whole: WeightedDraws, model: LinearPart, split: NodeSplit, least: int) -> WeightedDraws | None:
    """The posterior of a split's ``model``, or None if that is too far from the ``whole`` network's.

    Even in the tails of the indirect effect, it is worth at ``least`` so many independent draws.
    """
    wanted, available = least, len(whole.beta)
    middle = int(np.quantile(whole.nearest, 0.5, method="lower"))
    if _FIRST * wanted > available or _widening(whole.fits.at(middle), model) > _WIDEST:
        return None
    arms, smoothed = whole.fits.studies.arms, whole.fits.studies.smoothed
    before = StudyLikelihoods(smoothed, arms.within(split.studies))
    changed = split.studies[arms.study[model.arms.origin[model.arms.starts]]]
    after = LaplaceFits(smoothed, model.within(changed), whole.fits)
    rng, used = np.random.default_rng([whole.seed, 2]), 0

    def draw(count: float) -> Sample:
        nonlocal used
        scores = mirrored(_GAP, count, rng)
        taken, used = slice(used, used + len(scores)), used + len(scores)
        nearest, beta = whole.nearest[taken], whole.beta[taken]
        both, logs = np.column_stack([scores, beta]), whole.log_weights[taken] - _GAP.logpdf(scores)
        for node in np.unique(nearest).tolist():
            here, centre = nearest == node, after.carried(after.at(middle), node)
            mean, sd = _gap_given(centre, beta[here])
            both[here, 0] = mean + sd * scores[here, 0]
            logs[here] += after.log_density(centre, both[here]) + np.log(sd)
            logs[here] -= _log_density(whole.fits, before, node, beta[here])
        return both, logs

    def more(missing: float) -> Sample:
        return draw(min(1.1 * missing, available - used))

    sample, rows = draw(_FIRST * wanted), treatment_rows(arms)
    while True:
        sample = beta, log_weights = extended(sample, more, wanted, available)
        indirect = beta[:, 1:] @ (rows[split.treatment] - rows[split.comparator])
        shortfall = least / min(_worth_in_tails(indirect, log_weights), effective(log_weights))
        if shortfall <= 1:
            break
        if not shortfall * used < available:
            return None
        wanted = int(1.2 * shortfall * effective(log_weights))
    taus, nearest = whole.taus[:used], whole.nearest[:used]
    return WeightedDraws(after, whole.nodes, taus, nearest, beta, log_weights, least, whole.seed)


def _worth_in_tails(values: Array, log_weights: Array) -> float:
    """How many independent draws would put as many in the thinner tail."""
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL], weights=softmax(log_weights), method="inverted_cdf")
    return min(effective(log_weights[tail]) for tail in (values <= low, values >= high)) / _TAIL


def _widening(centre: Centre, model: LinearPart) -> float:
    """The largest factor by which the split multiplies the variance of a contrast, by a normal approximation."""
    values, weights = (each[model.arms.origin] for each in centre.baselines)
    covariance, to_scores = model.given(values, weights[None]).covariance[0, 1:, 1:], np.linalg.inv(centre.frame)
    return float(np.linalg.eigvalsh(to_scores @ covariance @ to_scores.T).max())


def _gap_given(centre: Centre, beta: Array) -> tuple[Array, float]:
    """The mean and sd of the gap in a Laplace fit, given the other coefficients."""
    to_scores = np.linalg.inv(centre.frame)
    precision = to_scores[:, 0] @ to_scores
    return centre.mode[0] - (beta - centre.mode[1:]) @ precision[1:] / precision[0], precision[0] ** -0.5


def _log_density(whole: LaplaceFits, some: StudyLikelihoods, node: int, beta: Array) -> Array:
    """The terms of the whole network's log density that come from ``some`` studies and from the prior."""
    centre, places = whole.at(node), some.arms.origin
    baselines = Baselines(*(each[places] for each in centre.baselines))
    of_studies = some(centre.tau, whole.coefficients.design[places] @ beta.T, baselines)
    return of_studies.sum(axis=0) + whole.coefficients.log_prior(beta)
