"""A binary outcome with a beta prior or a mixture of them in each arm, and the exact recursion over both counts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy.special import log_expit, softmax, xlog1py, xlogy

from clinbayes.core.arrays import Array, Numeric
from clinbayes.designs.monitoring.endpoint import CountModel, Endpoint
from clinbayes.designs.monitoring.predictive import predictive_table
from clinbayes.designs.monitoring.risks import TAIL, ArmRisks, BetaPart, logit_cdf, posterior_parts
from clinbayes.designs.monitoring.rules import CONTINUE, FUTILITY, Characteristics, Rules, Trials
from clinbayes.designs.monitoring.scale import Measure
from clinbayes.engines.conjugate import log_choose
from clinbayes.priors import Prior

_STEPS = np.linspace(-3.2, 3.2, 23)
_FEW_EVENTS, _SHORT_TAIL = 8, 0.7  # few events make a long tail; with more, the steps shrink by this factor
_SPREAD = 1.4  # of the nodes, in standard deviations
_NEGLIGIBLE = 1e-50  # much lower probabilities make the arithmetic slow
_MOST_SHARED = 5_000_000  # pairs of counts, over all looks, that are tabulated once for many truths


@dataclass(frozen=True)
class Binary:
    """A prior on each arm's chance of the good outcome. Effects are odds ratios of it: above 1 is benefit.

    A prior is a beta or a mixture of betas. Both arms have ``prior``, unless there is a ``control_prior``.
    """

    prior: Prior
    margin: float = 1.0
    important: float = 1.0
    control_prior: Prior | None = None

    @property
    def endpoint(self) -> Endpoint[CountModel]:
        """The same outcome, as the exact recursion takes it."""
        model = ArmRisks(Measure("or", harmful=False), self.prior, self.control_prior or self.prior)
        return Endpoint(model, self.margin, self.important)

    def chances(self, counts: Array) -> Array:
        """The probabilities that the odds ratio is above the margin, above the important value, and below 1.

        ``counts`` is shaped (trial, arm, level), with control before treatment and bad before good. They are good to
        about 1e-4.
        """
        cuts, places = np.unique(np.log([self.margin, self.important, 1]), return_inverse=True)
        priors = self.control_prior or self.prior, self.prior
        arms = [posterior_parts(prior, counts[:, arm, 1], counts[:, arm, 0]) for arm, prior in enumerate(priors)]
        above = sum((one.weight * other.weight).T * _above(one, other, cuts) for one, other in product(*arms))
        beats, matters, helps = np.asarray(above)[places]
        return np.array([beats, matters, 1 - helps])


def _above(control: BetaPart, treatment: BetaPart, cuts: Array) -> Array:
    """P(log odds ratio > cut) for two betas: the wider one's distribution function, averaged over the narrower."""
    swapped = 1 / treatment.a + 1 / treatment.b < 1 / control.a + 1 / control.b
    a, b = np.where(swapped, treatment[1:], control[1:])
    other_a, other_b = np.where(swapped, control[1:], treatment[1:])
    steps = _STEPS * np.where(np.minimum(a, b) < _FEW_EVENTS, 1, _SHORT_TAIL)
    x = np.log(a / b) + _SPREAD * np.sqrt(1 / a + 1 / b) * np.sinh(steps)
    masses = softmax(a * log_expit(x) + b * log_expit(-x) + np.log(np.cosh(steps)), axis=1)
    direction = np.where(swapped, -1, 1)  # from the narrower arm's log odds to the other's
    below = np.array([(masses * logit_cdf(other_a, other_b, x + direction * cut)).sum(axis=1) for cut in cuts])
    return np.where(swapped.T, below, 1 - below)


def binomial(events: Array, total: Numeric, p: Numeric) -> Array:
    """The binomial probability, which is 0 for impossible counts."""
    inside = np.clip(events, 0, total)
    return (inside == events) * np.exp(log_choose(total, inside) + xlogy(inside, p) + xlog1py(total - inside, -p))


def exact(outcome: Binary | Endpoint[CountModel], rules: Rules, truth: Array) -> Trials:
    """Follow every pair of counts under fixed allocation. ``truth`` holds probabilities shaped (arm, level)."""
    endpoint, sizes = outcome.endpoint if isinstance(outcome, Binary) else outcome, rules.arms()
    return _recursion(endpoint, rules, truth, lambda look, goods: endpoint.table(goods, sizes[look]))


def exact_for_many(endpoint: Endpoint[CountModel], rules: Rules) -> Callable[[Array], Trials]:
    """`exact` as a function of the truth. Unless the trial is large, all truths share one table for each look."""
    sizes = rules.arms()
    if (np.array(sizes) + 1).prod(axis=1).sum() > _MOST_SHARED:
        return lambda truth: exact(endpoint, rules, truth)

    @cache
    def whole(look: int) -> Array:
        return endpoint.table([np.arange(total + 1) for total in sizes[look]], sizes[look])

    def part(look: int, goods: list[Array]) -> Array:
        control, treatment = (slice(each[0], each[-1] + 1) for each in goods)
        return whole(look)[:, control, treatment]

    return lambda truth: _recursion(endpoint, rules, truth, part)


def decisions_at(endpoint: Endpoint[CountModel], rules: Rules, look: int, goods: list[Array], table: Array) -> Array:
    """The rules' decision at each pair of counts, whose posterior probabilities are in the ``table``."""
    if rules.predictive and rules.thresholds[look, FUTILITY]:
        sizes, table = rules.arms(), table.copy()
        table[FUTILITY] = predictive_table(endpoint, rules.thresholds[-1, 0], sizes[-1], goods, sizes[look])
    return rules.decide(look, table)


def _recursion(
    endpoint: Endpoint[CountModel], rules: Rules, truth: Array, table: Callable[[int, list[Array]], Array]
) -> Trials:
    """``table`` gives a look's chances at the counts of the good outcome that can occur in each arm."""
    sizes = np.array(rules.arms())
    before, steps = [np.zeros(1, int)] * 2, []
    for look, more in enumerate(np.diff(sizes, axis=0, prepend=0)):
        goods, moves = [], []
        for old, total, added, p in zip(before, sizes[look], more, truth[:, 1], strict=True):
            goods.append(np.flatnonzero(binomial(np.arange(total + 1), total, p) > TAIL))
            gains = goods[-1][:, None] - old
            chances = binomial(np.arange(gains.min(), gains.max() + 1), added, p)
            moves.append((chances * (chances > _NEGLIGIBLE))[gains - gains.min()])
        before = goods
        steps.append((moves, goods, table(look, goods)))

    def follow(rules: Rules) -> Characteristics:
        running, stops = np.ones((1, 1)), []
        for look, ((control, treatment), goods, chances) in enumerate(steps):
            running, decisions = control @ running @ treatment.T, decisions_at(endpoint, rules, look, goods, chances)
            stops.append(np.bincount(decisions.ravel(), running.ravel(), CONTINUE + 1)[:CONTINUE])
            running = running * (decisions == CONTINUE)
        return Characteristics.exact(np.array(stops), rules.looks, rules.treated / rules.looks)

    return follow
