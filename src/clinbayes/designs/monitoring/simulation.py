"""Simulated trials, which advance together."""

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Estimate
from clinbayes.core.errors import InputError
from clinbayes.designs.monitoring.binary import Binary
from clinbayes.designs.monitoring.ordinal import Ordinal
from clinbayes.designs.monitoring.rules import CONTINUE, HARM, Characteristics, Rules, Trials

MIN_TRIALS = 100
MAX_ANALYSES = 10_000_000  # trials times looks
_BATCH = 2000  # trials analysed at once: few enough to stay in the processor's cache


def require_trials(trials: int, rules: Rules) -> None:
    """Refuse too few trials, or too many for the number of looks."""
    looks = len(rules.looks)
    if trials % 1 or not MIN_TRIALS <= trials <= MAX_ANALYSES // looks:
        most = MAX_ANALYSES // looks
        raise InputError(f"With {looks} looks, simulate {MIN_TRIALS} to {most:,} trials, not {trials:,}.")


def simulate(outcome: Binary | Ordinal, rules: Rules, truth: Array, trials: int, rng: np.random.Generator) -> Trials:
    """Run every trial to its last look, so that any thresholds can be applied afterwards.

    ``truth`` holds probabilities shaped (arm, level), with control before treatment and the worst level first.
    """
    looks = len(rules.looks)
    require_trials(trials, rules)
    counts = np.zeros((int(trials), *truth.shape), int)
    chances, shares = np.empty((looks, 3, len(counts))), np.empty((looks, len(counts)))
    for look, (more, treated) in enumerate(np.diff([rules.looks, rules.treated], prepend=0).T):
        if rules.adaptive and look:
            worse = np.clip(chances[look - 1, HARM], 0, 1)
            weights = rules.allocation * np.sqrt(1 - worse), (1 - rules.allocation) * np.sqrt(worse)
            treated = rng.binomial(more, np.clip(weights[0] / sum(weights), rules.least_share, 1 - rules.least_share))
        for arm, patients in enumerate((more - treated, treated)):
            counts[:, arm] += rng.multinomial(patients, truth[arm], len(counts))
        distinct, places = np.unique(counts, axis=0, return_inverse=True)
        batches = (outcome.chances(distinct[start : start + _BATCH]) for start in range(0, len(distinct), _BATCH))
        chances[look] = np.hstack(list(batches))[:, places.ravel()]
        shares[look] = counts[:, 1].sum(axis=1) / rules.looks[look]

    def follow(rules: Rules) -> Characteristics:
        decisions = np.array([rules.decide(look, chances[look]) for look in range(looks)])
        over = decisions != CONTINUE
        over[-1] = True
        last_look, each = over.argmax(axis=0), np.arange(len(counts))
        tally = np.zeros((looks, CONTINUE + 1))
        np.add.at(tally, (last_look, decisions[last_look, each]), 1)
        size, share = _mean(np.array(rules.looks)[last_look]), _mean(shares[last_look, each])
        return Characteristics(tally[:, :CONTINUE] / len(counts), size, share, len(counts))

    return follow


def _mean(values: Array) -> Estimate:
    """With its standard error, which the shift makes exactly 0 for equal values."""
    return Estimate(float(values.mean()), float(np.std(values - values[0], ddof=1) / np.sqrt(values.size)))
