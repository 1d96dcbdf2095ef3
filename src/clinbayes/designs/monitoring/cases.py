"""A vaccine trial that looks after set numbers of cases, and asks how they split between the arms."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaln

from clinbayes.core.arrays import Array, Numeric
from clinbayes.designs.monitoring.binary import binomial
from clinbayes.designs.monitoring.rules import CONTINUE, STOPS, Characteristics, Rules, Trials
from clinbayes.priors import Beta

_NEGLIGIBLE = 1e-14  # a term of a series, as a share of its sum


@dataclass(frozen=True)
class CaseSplit:
    """A beta prior on the vaccine arm's share of cases, and the efficacies that superiority and futility concern.

    Person-time is taken to accrue in the ratio of the allocation. With ``equal_time``, the prior is on the share that
    the vaccine arm would have at equal person-time, so that the prior on efficacy does not depend on the allocation.
    """

    prior: Beta
    margin: float = 0.0
    important: float = 0.0
    equal_time: bool = False

    def chances(self, vaccine: Numeric, cases: Numeric, allocation: float = 0.5) -> Array:
        """The probabilities that efficacy is above the margin, above the important value, and below 0."""
        a, b = self.prior.a + vaccine, self.prior.b + cases - vaccine
        margin, important = share(self.margin, allocation), share(self.important, allocation)
        if not self.equal_time or allocation == 0.5:
            after = Beta(a, b)
            return np.array([after.cdf(margin), after.cdf(important), after.sf(allocation)])
        cuts = np.reshape([margin, important, allocation], (3,) + (1,) * np.ndim(b))
        time_ratio, power = allocation / (1 - allocation), self.prior.a + self.prior.b
        if time_ratio > 1:
            below = _tilted_cdf(cuts, a, b, 1 - 1 / time_ratio, power)
        else:  # the same, for the control arm's share
            below = 1 - _tilted_cdf(1 - cuts, b, a, 1 - time_ratio, power)
        return np.array([below[0], below[1], 1 - below[2]])

    def boundaries(self, rules: Rules) -> list[dict[str, int | None]]:
        """At each look, the most vaccine cases that stop for superiority, and the fewest for futility and harm."""
        rows = []
        for look, cases in enumerate(rules.looks):
            decisions = _decide(rules, look, self.chances(np.arange(cases + 1), cases, rules.allocation))
            row: dict[str, int | None] = {"cases": cases}
            for index, stop in enumerate(STOPS):
                counts = np.flatnonzero(decisions == index)
                edge = np.max if stop == "superiority" else np.min
                row[stop] = int(edge(counts)) if counts.size else None
            rows.append(row)
        return rows

    def trials(self, rules: Rules, efficacy: float) -> Trials:
        """Follow every split of the cases under a true efficacy, exactly."""
        chances = [self.chances(np.arange(cases + 1), cases, rules.allocation) for cases in rules.looks]
        p = share(efficacy, rules.allocation)
        steps = [binomial(np.arange(more + 1), more, p) for more in np.diff(rules.looks, prepend=0)]

        def follow(rules: Rules) -> Characteristics:
            running, stops = np.ones(1), []
            for look, step in enumerate(steps):
                running, decisions = np.convolve(running, step), _decide(rules, look, chances[look])
                stops.append(np.bincount(decisions, running, CONTINUE + 1)[:CONTINUE])
                running = running * (decisions == CONTINUE)
            return Characteristics.exact(np.array(stops), rules.looks, np.full(len(steps), rules.allocation))

        return follow


def share(efficacy: float, allocation: float) -> float:
    """The chance that a case is in the vaccine arm."""
    return allocation * (1 - efficacy) / (1 - allocation * efficacy)


def _tilted_cdf(x: Array, a: Numeric, b: Numeric, tilt: float, power: float) -> Array:
    """The distribution function of a share s whose density is that of beta(a, b) times (1 - tilt * s) ** -power.

    A beta prior at equal person-time gives this posterior. By the binomial series, it is a mixture of beta(a + k, b).
    """
    cdf = betainc(a, b, x)
    log_drop = a * np.log(x) + b * np.log1p(-x) - np.log(a) - betaln(a, b)  # from this k's cdf to the next one's
    weight = np.ones(np.shape(a + b))
    total, weighted, k = weight, weight * cdf, 0
    while (weight > _NEGLIGIBLE * total).any():
        cdf = cdf - np.exp(log_drop)
        log_drop = log_drop + np.log(x * (a + b + k) / (a + k + 1))
        weight = weight * tilt * (power + k) / (k + 1) * (a + k) / (a + b + k)
        total, weighted, k = total + weight, weighted + weight * cdf, k + 1
    return np.clip(weighted / total, 0, 1)


def _decide(rules: Rules, look: int, chances: Array) -> Array:
    decisions = rules.decide(look, chances)
    for least in rules.futility_cases[look : look + 1]:
        beyond = decisions[int(least) :]
        beyond[beyond == CONTINUE] = STOPS.index("futility")
    return decisions
