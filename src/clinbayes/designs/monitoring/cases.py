"""A vaccine trial that looks after set numbers of cases, and asks how they split between the arms."""

from dataclasses import dataclass

import numpy as np

from clinbayes.core.arrays import Array, Numeric
from clinbayes.designs.monitoring.binary import binomial
from clinbayes.designs.monitoring.rules import CONTINUE, STOPS, Characteristics, Rules, Trials
from clinbayes.priors import Beta


@dataclass(frozen=True)
class CaseSplit:
    """A beta prior on the vaccine arm's share of cases, and the efficacies that superiority and futility concern.

    Person-time is taken to accrue in the ratio of the allocation.
    """

    prior: Beta
    margin: float = 0.0
    important: float = 0.0

    def chances(self, vaccine: Numeric, cases: Numeric, allocation: float = 0.5) -> Array:
        """The probabilities that efficacy is above the margin, above the important value, and below 0."""
        after = Beta(self.prior.a + vaccine, self.prior.b + cases - vaccine)
        margin, important = share(self.margin, allocation), share(self.important, allocation)
        return np.array([after.cdf(margin), after.cdf(important), after.sf(allocation)])

    def boundaries(self, rules: Rules) -> list[dict[str, int | None]]:
        """At each look, the most vaccine cases that stop for superiority, and the fewest for futility and harm."""
        rows = []
        for look, cases in enumerate(rules.looks):
            decisions = _decide(rules, look, self.chances(np.arange(cases + 1), cases, rules.allocation))
            row: dict[str, int | None] = {"cases": cases}
            for index, stop in enumerate(STOPS):
                counts = np.flatnonzero(decisions == index)
                row[stop] = int(counts[0 if index else -1]) if counts.size else None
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


def _decide(rules: Rules, look: int, chances: Array) -> Array:
    decisions = rules.decide(look, chances)
    for least in rules.futility_cases[look : look + 1]:
        beyond = decisions[int(least) :]
        beyond[beyond == CONTINUE] = STOPS.index("futility")
    return decisions
