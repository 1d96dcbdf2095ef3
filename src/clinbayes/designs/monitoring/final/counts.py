"""The final analysis of a binary outcome."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import bdtrc

from clinbayes.core.arrays import Array
from clinbayes.designs.monitoring.endpoint import DIGITS, CountModel, Endpoint
from clinbayes.designs.monitoring.risks import log_beta_binomial
from clinbayes.designs.monitoring.truth import NOTHING, Independent, Pair, Seen, Truth
from clinbayes.engines.conjugate import log_choose
from clinbayes.priors import Prior

UNLIKELY = 1e-10  # a count or a true value with less probability than this is left out
_COUNTS_AT_ONCE, _TRUTHS_AT_ONCE = 96, 256
_SDS, _EXTRA_COUNTS = 6, 10  # how far from its mean a count can fall


@dataclass(frozen=True)
class FinalCounts:
    """More good outcomes on treatment never count against the trial."""

    endpoint: Endpoint[CountModel]
    certainty: float
    patients: Pair

    @cached_property
    def _known(self) -> Array:
        return np.full(int(self.patients[0]) + 1, -1)

    def needed(self, control: Array) -> Array:
        """For each count on control, the fewest good outcomes on treatment that succeed; one too many if none do."""
        new = np.unique(control[self._known[control] < 0])
        for block in np.split(new, np.flatnonzero(np.diff((new - new[:1]) // _COUNTS_AT_ONCE)) + 1) if new.size else []:
            self._known[block] = self._search(block)
        return self._known[control]

    def _search(self, control: Array) -> Array:
        """Look where the boundary would be under a weak prior, and further if it is not there."""
        scale, hurdles, total = self.endpoint.scale, self.endpoint.hurdles(self.certainty), int(self.patients[1])
        risks = scale.good((control[[0, -1]] + 0.5) / (self.patients[0] + 1))
        level = scale.good(scale.treated(risks, self.endpoint.margin))
        sd = 2 + total * np.sqrt((level * (1 - level)).max() * sum(1 / size for size in self.patients if size))
        low, high = np.clip(total * level + [0.5 * sd, 3 * sd], 0, total).astype(int)
        while True:
            beats = self.endpoint.model.beats(list(hurdles), control, np.arange(low, high + 1), self.patients)
            succeeds = np.all(
                [each > least for each, least in zip(beats.round(DIGITS), hurdles.values(), strict=True)], axis=0
            )
            is_lower, is_higher = low > 0 and succeeds[:, 0].any(), high < total and not succeeds[:, -1].all()
            if not (is_lower or is_higher):
                return low + (~succeeds).sum(axis=1)
            width = high - low + 1
            low, high = max(low - is_lower * width, 0), min(high + is_higher * width, total)

    def chance(self, truth: Truth, seen: Seen = NOTHING) -> float:
        """The probability of success."""
        more = np.subtract(self.patients, seen.patients).astype(int)

        def still_needed(control: Array) -> Array:
            return np.clip(self.needed(int(seen.values[0]) + control) - int(seen.values[1]), 0, more[1] + 1)

        if isinstance(truth, Independent):
            on_control, on_treatment = map(_count_chances, truth, more)
            counts, at_least = np.flatnonzero(on_control > UNLIKELY), np.r_[on_treatment[::-1].cumsum()[::-1], 0]
            return float(np.clip(on_control[counts] @ at_least[still_needed(counts)], 0, 1))

        order = np.argsort(truth.control, kind="stable")
        order = order[truth.weights[order] > UNLIKELY]
        total = 0.0
        for part in np.array_split(order, -(-order.size // _TRUTHS_AT_ONCE)):
            risks, places = np.unique(truth.control[part], return_inverse=True)
            counts = likely_counts(more[0], risks)
            at_least = _at_least(still_needed(counts), more[1], truth.treatment[part])
            total += (_binomials(counts, more[0], risks)[:, places] * at_least).sum(axis=0) @ truth.weights[part]
        return float(np.clip(total, 0, 1))

    def predictive(self, seen: Seen, model: CountModel | None = None) -> float:
        """The probability of success given the data so far, as the analysis's own model or another predicts it."""
        model = model or self.endpoint.model
        effects = list(self.endpoint.hurdles(self.certainty)) if model.scale == self.endpoint.scale else []
        return self.chance(model.belief(seen, effects, self.patients), seen)

    def beats(self, effect: float, seen: Seen, model: CountModel | None = None) -> float:
        """The posterior probability of a better effect than this."""
        control, treatment = (np.array([int(count)]) for count in seen.values)
        return float(
            np.clip((model or self.endpoint.model).beats([effect], control, treatment, seen.patients).item(), 0, 1)
        )


def likely_counts(total: int, risks: Array) -> Array:
    """The run of counts that so many patients can give, at any of these risks."""
    reach = _SDS * np.sqrt(total * risks * (1 - risks)) + _EXTRA_COUNTS
    lowest, highest = np.clip([(total * risks - reach).min(), (total * risks + reach).max()], 0, total).astype(int)
    return np.arange(lowest, highest + 1)


def _count_chances(risk: float | Prior, total: int) -> Array:
    """The probability of each count from 0 to the total."""
    counts = np.arange(total + 1)
    if isinstance(risk, Prior):
        return np.exp(log_beta_binomial(risk, counts, total))
    return _binomials(counts, total, np.array([risk]))[:, 0]


def _binomials(counts: Array, total: int, risks: Array) -> Array:
    """Shaped (count, risk)."""
    log_risk, log_rest = np.log(np.maximum([risks, 1 - risks], 1e-100))
    logs = log_choose(total, counts)[:, None] + counts[:, None] * (log_risk - log_rest) + total * log_rest
    return np.exp(np.maximum(logs, -200))


def _at_least(counts: Array, total: int, risks: Array) -> Array:
    """The chance of each count or more, shaped (count, risk)."""
    downward = np.arange(counts.max() - 1, counts.min() - 1, -1)
    terms = np.vstack([bdtrc(counts.max() - 1, total, np.clip(risks, 0, 1)), _binomials(downward, total, risks)])
    return terms.cumsum(axis=0)[counts.max() - counts]
