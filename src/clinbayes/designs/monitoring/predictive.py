"""The predictive probability of final success at every pair of an interim look's counts.

Given an arm's final count, its interim count is hypergeometric whatever the risk. So Bayes' rule needs only the prior
probability of each final pair of counts. Only the final counts that the interim ones can lead to are summed, and their
number grows as the square root of the size.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import softmax

from clinbayes.core.arrays import Array
from clinbayes.designs.monitoring.endpoint import CountModel, Endpoint
from clinbayes.designs.monitoring.final.counts import UNLIKELY, FinalCounts, likely_counts
from clinbayes.designs.monitoring.ratio import RatioOfRisks
from clinbayes.designs.monitoring.risks import ArmRisks, OneRisk, log_beta_binomial
from clinbayes.designs.monitoring.truth import Pair, Seen
from clinbayes.engines.conjugate import log_choose

_LOOKS_KEPT = 8  # a calibration reuses each at every threshold
_TILE = 96  # final counts in each arm whose prior probabilities are computed together
_NEGLIGIBLE = -200  # a log probability; much lower ones make the arithmetic slow

type Ends = tuple[tuple[int, int], ...]  # each arm's lowest and highest count


class _IndependentArms(NamedTuple):
    """``finals`` holds each arm's final counts. The others are shaped (interim count, final count)."""

    finals: list[Array]
    control: Array
    treatment_at_least: Array

    def chances(self, needed: Array) -> Array:
        """From the count on treatment that each final count on control needs."""
        places = np.clip(needed - self.finals[1][0], 0, self.finals[1].size)
        return self.control @ self.treatment_at_least[:, places].T


class _LinkedArms(NamedTuple):
    """The same under a prior on the ratio, which adds a factor for the ``dependence`` of the final counts."""

    finals: list[Array]
    control: Array
    treatment: Array
    dependence: Array
    total: Array

    def chances(self, needed: Array) -> Array:
        """From the count on treatment that each final count on control needs."""
        succeeding = self.dependence * (self.finals[1] >= needed[:, None])
        return self.control @ succeeding @ self.treatment.T / self.total


def predictive_table(
    endpoint: Endpoint[CountModel], certainty: float, final: Pair, goods: list[Array], patients: Pair
) -> Array:
    """Shaped (control count, treatment count). ``goods`` are runs of counts of the good outcome in these patients."""
    model, ends = endpoint.model, tuple((int(each[0]), int(each[-1])) for each in goods)
    ahead: _IndependentArms | _LinkedArms
    if isinstance(model, RatioOfRisks):
        ahead = _linked(model, (endpoint.margin, endpoint.hardest), final, ends, patients)
    else:
        ahead = _independent(model, final, ends, patients)
    return ahead.chances(_final_analysis(endpoint, certainty, final).needed(ahead.finals[0]))


_final_analysis = lru_cache(32)(FinalCounts)  # the looks and the truths share its boundary


@lru_cache(_LOOKS_KEPT)
def _independent(model: ArmRisks | OneRisk, final: Pair, ends: Ends, patients: Pair) -> _IndependentArms:
    """A higher count now makes higher final counts likelier, so the two extreme counts bound those that matter."""
    finals, moves = [], []
    for prior, total, (lowest, highest), so_far in zip(model.on_good, final, ends, patients, strict=True):
        every = np.arange(total + 1)
        log_prior = log_beta_binomial(prior, every, total)
        extremes = np.vstack([_moves((each, each), so_far, every, total, log_prior) for each in (lowest, highest)])
        likely = np.flatnonzero(extremes.max(axis=0) > UNLIKELY)
        finals.append(np.arange(likely[0], likely[-1] + 1))
        moves.append(_moves((lowest, highest), so_far, finals[-1], total, log_prior[finals[-1]]))
    at_least = np.pad(moves[1][:, ::-1].cumsum(axis=1)[:, ::-1], ((0, 0), (0, 1)))
    return _IndependentArms(finals, moves[0], at_least)


@lru_cache(_LOOKS_KEPT)
def _linked(model: RatioOfRisks, effects: tuple[float, ...], final: Pair, ends: Ends, patients: Pair) -> _LinkedArms:
    """The posteriors at the four extreme pairs of counts bound the final counts that matter."""
    beliefs = [
        model.belief(Seen((control, treated), patients), effects, patients) for control, treated in product(*ends)
    ]
    finals = []
    for arm, (lowest, highest) in enumerate(ends):
        risks = np.concatenate([belief[arm][belief.weights > UNLIKELY] for belief in beliefs])
        gains = likely_counts(int(final[arm] - patients[arm]), risks)
        finals.append(np.arange(lowest + gains[0], highest + gains[-1] + 1))

    tile = _prior_predictive(model, effects, final)
    rows, columns = (range(each[0] // _TILE, each[-1] // _TILE + 1) for each in finals)
    within = tuple(slice(each[0] % _TILE, each[0] % _TILE + each.size) for each in finals)
    logs = np.block([[tile(row, column) for column in columns] for row in rows])[within]

    # A factor for each arm is taken out, so that nothing underflows.
    log_control = logs.max(axis=1)
    logs -= log_control[:, None]
    log_treatment = logs.max(axis=0)
    dependence = np.exp(np.maximum(logs - log_treatment, _NEGLIGIBLE))
    control, treatment = map(_moves, ends, patients, finals, final, (log_control, log_treatment))
    return _LinkedArms(finals, control, treatment, dependence, control @ dependence @ treatment.T)


@lru_cache(1)
def _prior_predictive(model: RatioOfRisks, effects: tuple[float, ...], final: Pair) -> Callable[[int, int], Array]:
    """The log probability of the final pairs of counts, in tiles that the looks and the truths share."""

    @cache
    def tile(row: int, column: int) -> Array:
        control, treatment = (
            np.arange(place * _TILE, min((place + 1) * _TILE, total + 1))
            for place, total in zip((row, column), final, strict=True)
        )
        return model.log_evidence(effects, control, treatment, final)

    return tile


def _moves(ends: tuple[int, int], so_far: float, finals: Array, total: float, log_prior: Array) -> Array:
    """The weight of each of an arm's final counts, shaped (interim count, final count)."""
    more, gains = total - so_far, np.arange(finals[0] - ends[1], finals[-1] - ends[0] + 1)
    log_ways = np.where((gains >= 0) & (gains <= more), log_choose(more, np.clip(gains, 0, more)), -np.inf)
    logs = sliding_window_view(log_ways, finals.size)[::-1] + (log_prior - log_choose(total, finals))
    return softmax(np.maximum(logs - logs.max(axis=1, keepdims=True), _NEGLIGIBLE), axis=1)
