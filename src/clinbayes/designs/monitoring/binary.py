"""A binary outcome with a beta prior in each arm, and the exact recursion over both arms' counts."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv, betaln, expit, log_expit, logit, softmax, xlog1py, xlogy

from clinbayes.core.arrays import Array, Numeric
from clinbayes.designs.monitoring.rules import CONTINUE, Characteristics, Rules, Trials
from clinbayes.engines.conjugate import log_choose
from clinbayes.priors import Beta

_TAIL = 1e-11  # of a distribution, left out on each side
_STEPS = np.linspace(-3.2, 3.2, 23)
_FEW_EVENTS, _SHORT_TAIL = 8, 0.7  # few events make a long tail; with more, the steps shrink by this factor
_SPREAD = 1.4  # of the nodes, in standard deviations
_WIDEST_STEP, _STEP_IN_SDS = 0.4, 0.6  # of an even grid of log odds


@dataclass(frozen=True)
class Binary:
    """A beta prior on each arm's chance of the good outcome. Effects are odds ratios of it: above 1 is benefit."""

    prior: Beta
    margin: float = 1.0
    important: float = 1.0

    @property
    def _cuts(self) -> tuple[Array, Array]:
        """The distinct log odds ratios of interest, and which of them each stop concerns."""
        return np.unique(np.log([self.margin, self.important, 1]), return_inverse=True)

    def chances(self, counts: Array) -> Array:
        """The probabilities that the odds ratio is above the margin, above the important value, and below 1.

        ``counts`` is shaped (trial, arm, level), with control before treatment and bad before good. The wider arm's
        distribution function is averaged over the narrower arm's log odds, to about 1e-4.
        """
        shapes = counts + np.array([self.prior.b, self.prior.a])
        variances = (1 / shapes).sum(axis=2)
        narrow, rows = variances.argmin(axis=1), np.arange(len(counts))
        b, a = shapes[rows, narrow].T[..., None]
        other_b, other_a = shapes[rows, 1 - narrow].T[..., None]
        steps = _STEPS * np.where(np.minimum(a, b) < _FEW_EVENTS, 1, _SHORT_TAIL)
        x = np.log(a / b) + _SPREAD * np.sqrt(1 / a + 1 / b) * np.sinh(steps)
        masses = softmax(a * log_expit(x) + b * log_expit(-x) + np.log(np.cosh(steps)), axis=1)
        cuts, places = self._cuts
        direction = np.where(narrow, -1, 1)[:, None]  # from the narrower arm's log odds to the other's
        below = np.array([(masses * _cdf(other_a, other_b, x + direction * cut)).sum(axis=1) for cut in cuts])
        return _by_stop(np.where(narrow, below, 1 - below)[places])

    def table(self, goods: list[Array], patients: Array) -> Array:
        """`chances` at every pair of the control and treatment arms' counts of the good outcome, to about 1e-9."""
        (a, b), (other_a, other_b) = (
            (self.prior.a + good[:, None], self.prior.b + total - good[:, None])
            for good, total in zip(goods, patients, strict=True)
        )
        low, high = logit(betaincinv(a, b, _TAIL).min()), -logit(betaincinv(b, a, _TAIL).min())
        least_variance = min((1 / a + 1 / b).min(), (1 / other_a + 1 / other_b).min())
        step = min(_WIDEST_STEP, _STEP_IN_SDS * np.sqrt(least_variance))
        x = np.arange(low, high + step, step)
        masses = step * np.exp(a * log_expit(x) + b * log_expit(-x) - betaln(a, b))
        cuts, places = self._cuts
        return _by_stop(np.array([masses @ _cdf(other_b, other_a, -x - cut).T for cut in cuts])[places])


def _cdf(a: Array, b: Array, x: Array) -> Array:
    """The distribution function of a beta variable's logit, which keeps its digits far to the right."""
    tail = betainc(np.where(x > 0, b, a), np.where(x > 0, a, b), expit(-np.abs(x)))
    return np.where(x > 0, 1 - tail, tail)


def _by_stop(above: Array) -> Array:
    return np.array([above[0], above[1], 1 - above[2]])


def binomial(events: Array, total: Numeric, p: Numeric) -> Array:
    """The binomial probability, which is 0 for impossible counts."""
    inside = np.clip(events, 0, total)
    return (inside == events) * np.exp(log_choose(total, inside) + xlogy(inside, p) + xlog1py(total - inside, -p))


def exact(outcome: Binary, rules: Rules, truth: Array) -> Trials:
    """Follow every pair of counts under fixed allocation. ``truth`` holds probabilities shaped (arm, level)."""
    sizes = np.c_[rules.looks - rules.treated, rules.treated]
    before, steps, tables = [np.zeros(1, int)] * 2, [], []
    for patients, more in zip(sizes, np.diff(sizes, axis=0, prepend=0), strict=True):
        goods, moves = [], []
        for old, total, added, p in zip(before, patients, more, truth[:, 1], strict=True):
            goods.append(np.flatnonzero(binomial(np.arange(total + 1), total, p) > _TAIL))
            gains = goods[-1][:, None] - old
            moves.append(binomial(np.arange(gains.min(), gains.max() + 1), added, p)[gains - gains.min()])
        before = goods
        steps.append(moves)
        tables.append(outcome.table(goods, patients))

    def follow(rules: Rules) -> Characteristics:
        running, stops = np.ones((1, 1)), []
        for look, (control, treatment) in enumerate(steps):
            running, decisions = control @ running @ treatment.T, rules.decide(look, tables[look])
            stops.append(np.bincount(decisions.ravel(), running.ravel(), CONTINUE + 1)[:CONTINUE])
            running = running * (decisions == CONTINUE)
        return Characteristics.exact(np.array(stops), rules.looks, rules.treated / rules.looks)

    return follow
