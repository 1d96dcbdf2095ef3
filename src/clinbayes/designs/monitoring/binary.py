"""A binary outcome with a beta prior or a mixture of them in each arm, and the exact recursion over both counts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv, betaln, expit, log_expit, logit, softmax, xlog1py, xlogy

from clinbayes.core.arrays import Array, Numeric
from clinbayes.designs.monitoring.rules import CONTINUE, Characteristics, Rules, Trials
from clinbayes.engines.conjugate import log_choose
from clinbayes.priors import Prior
from clinbayes.priors.conjugate import parameters

_TAIL = 1e-11  # of a distribution, left out on each side
_STEPS = np.linspace(-3.2, 3.2, 23)
_FEW_EVENTS, _SHORT_TAIL = 8, 0.7  # few events make a long tail; with more, the steps shrink by this factor
_SPREAD = 1.4  # of the nodes, in standard deviations
_WIDEST_STEP, _STEP_IN_SDS = 0.4, 0.6  # of an even grid of log odds
_NEGLIGIBLE = -200  # a log density; much lower ones make the arithmetic slow
_MOST_SHARED = 5_000_000  # pairs of counts, over all looks, that are tabulated once for many truths


class _Component(NamedTuple):
    """One component of an arm's posterior: its weight and shapes, each a column with a row for each set of counts."""

    weight: Array
    a: Array
    b: Array


@dataclass(frozen=True)
class Binary:
    """A prior on each arm's chance of the good outcome. Effects are odds ratios of it: above 1 is benefit.

    A prior is a beta or a mixture of betas. Both arms have ``prior``, unless there is a ``control_prior``.
    """

    prior: Prior
    margin: float = 1.0
    important: float = 1.0
    control_prior: Prior | None = None

    @cached_property
    def _cuts(self) -> tuple[Array, Array]:
        """The distinct log odds ratios of interest, and which of them each stop concerns."""
        return np.unique(np.log([self.margin, self.important, 1]), return_inverse=True)

    @cached_property
    def _parameters(self) -> tuple[Array, Array]:
        return parameters(self.control_prior or self.prior), parameters(self.prior)

    def _posterior(self, arm: int, good: Array, bad: Array) -> list[_Component]:
        """Each component is updated, and reweighted by how well it predicted the counts."""
        weights, prior_a, prior_b = self._parameters[arm][..., None, None]
        a, b = prior_a + good[:, None], prior_b + bad[:, None]
        if len(weights) == 1:
            return [_Component(np.ones_like(a[0]), a[0], b[0])]
        weights = softmax(np.log(weights) + betaln(a, b) - betaln(prior_a, prior_b), axis=0)
        return [_Component(*each) for each in zip(weights, a, b, strict=True) if each[0].max() > _TAIL]

    def chances(self, counts: Array) -> Array:
        """The probabilities that the odds ratio is above the margin, above the important value, and below 1.

        ``counts`` is shaped (trial, arm, level), with control before treatment and bad before good. They are good to
        about 1e-4.
        """
        cuts, places = self._cuts
        arms = [self._posterior(arm, counts[:, arm, 1], counts[:, arm, 0]) for arm in (0, 1)]
        above = sum((one.weight * other.weight).T * _above(one, other, cuts) for one, other in product(*arms))
        return _by_stop(np.asarray(above)[places])

    def table(self, goods: list[Array], patients: Array) -> Array:
        """`chances` at every pair of the control and treatment arms' counts of the good outcome, to about 1e-9."""
        every_count = np.arange(goods[1].min(), goods[1].max() + 1)
        control = self._posterior(0, goods[0], patients[0] - goods[0])
        treatment = self._posterior(1, every_count, patients[1] - every_count)
        low = min(logit(betaincinv(a, b, _TAIL).min()) for _, a, b in control)
        high = max(-logit(betaincinv(b, a, _TAIL).min()) for _, a, b in control)
        least_variance = min((1 / a + 1 / b).min() for _, a, b in (*control, *treatment))
        step = min(_WIDEST_STEP, _STEP_IN_SDS * np.sqrt(least_variance))
        x = np.arange(low, high + step, step)
        masses = sum(step * w * _density(a, b, x) for w, a, b in control)
        cuts, places = self._cuts
        beyond = [np.sum([w * _beyond(a, b, x + cut) for w, a, b in treatment], axis=0) for cut in cuts]
        return _by_stop(np.array([masses @ each[goods[1] - every_count[0]].T for each in beyond])[places])


def _density(a: Array, b: Array, x: Array) -> Array:
    """Of a beta variable's logit."""
    return np.exp(np.maximum(a * log_expit(x) + b * log_expit(-x) - betaln(a, b), _NEGLIGIBLE))


def _beyond(a: Array, b: Array, x: Array) -> Array:
    """P(logit > x), where each row has one more good outcome and one fewer bad. Each such step adds a known term."""
    log_terms = a[:-1] * log_expit(x) + b[1:] * log_expit(-x) - betaln(a[:-1], b[:-1]) - np.log(a[:-1])
    terms = np.exp(np.maximum(log_terms, _NEGLIGIBLE))
    return np.cumsum(np.vstack([_cdf(b[0], a[0], -x), terms]), axis=0)


def _above(control: _Component, treatment: _Component, cuts: Array) -> Array:
    """P(log odds ratio > cut) for two betas: the wider one's distribution function, averaged over the narrower."""
    swapped = 1 / treatment.a + 1 / treatment.b < 1 / control.a + 1 / control.b
    a, b = np.where(swapped, treatment[1:], control[1:])
    other_a, other_b = np.where(swapped, control[1:], treatment[1:])
    steps = _STEPS * np.where(np.minimum(a, b) < _FEW_EVENTS, 1, _SHORT_TAIL)
    x = np.log(a / b) + _SPREAD * np.sqrt(1 / a + 1 / b) * np.sinh(steps)
    masses = softmax(a * log_expit(x) + b * log_expit(-x) + np.log(np.cosh(steps)), axis=1)
    direction = np.where(swapped, -1, 1)  # from the narrower arm's log odds to the other's
    below = np.array([(masses * _cdf(other_a, other_b, x + direction * cut)).sum(axis=1) for cut in cuts])
    return np.where(swapped.T, below, 1 - below)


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
    sizes = _sizes(rules)
    return _recursion(rules, truth, lambda look, goods: outcome.table(goods, sizes[look]))


def exact_for_many(outcome: Binary, rules: Rules) -> Callable[[Array], Trials]:
    """`exact` as a function of the truth. Unless the trial is large, all truths share one table for each look."""
    sizes = _sizes(rules)
    if (sizes + 1).prod(axis=1).sum() > _MOST_SHARED:
        return lambda truth: exact(outcome, rules, truth)

    @cache
    def whole(look: int) -> Array:
        return outcome.table([np.arange(total + 1) for total in sizes[look]], sizes[look])

    def part(look: int, goods: list[Array]) -> Array:
        control, treatment = (slice(each[0], each[-1] + 1) for each in goods)
        return whole(look)[:, control, treatment]

    return lambda truth: _recursion(rules, truth, part)


def _sizes(rules: Rules) -> Array:
    """The patients on control and on treatment at each look."""
    return np.c_[rules.looks - rules.treated, rules.treated]


def _recursion(rules: Rules, truth: Array, table: Callable[[int, list[Array]], Array]) -> Trials:
    """``table`` gives a look's chances at the counts of the good outcome that can occur in each arm."""
    sizes = _sizes(rules)
    before, steps, tables = [np.zeros(1, int)] * 2, [], []
    for look, more in enumerate(np.diff(sizes, axis=0, prepend=0)):
        goods, moves = [], []
        for old, total, added, p in zip(before, sizes[look], more, truth[:, 1], strict=True):
            goods.append(np.flatnonzero(binomial(np.arange(total + 1), total, p) > _TAIL))
            gains = goods[-1][:, None] - old
            moves.append(binomial(np.arange(gains.min(), gains.max() + 1), added, p)[gains - gains.min()])
        before = goods
        steps.append(moves)
        tables.append(table(look, goods))

    def follow(rules: Rules) -> Characteristics:
        running, stops = np.ones((1, 1)), []
        for look, (control, treatment) in enumerate(steps):
            running, decisions = control @ running @ treatment.T, rules.decide(look, tables[look])
            stops.append(np.bincount(decisions.ravel(), running.ravel(), CONTINUE + 1)[:CONTINUE])
            running = running * (decisions == CONTINUE)
        return Characteristics.exact(np.array(stops), rules.looks, rules.treated / rules.looks)

    return follow
