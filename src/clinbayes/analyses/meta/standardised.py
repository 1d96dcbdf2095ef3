"""Risk differences from the binomial model of odds ratios.

A risk difference cannot itself be normal between studies whose risks are near 0 or 1. So the log odds ratio is, and
each of its values is turned into the risk difference that it would make among all the studies' patients.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.special import logit

from clinbayes.analyses.meta.model import risk_differences, risk_priors
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Empirical, Probability
from clinbayes.engines.normal_linear import Pooled
from clinbayes.priors import Prior
from clinbayes.tables.effects import log_odds_ratio

_REPLICATES, _MOST_POINTS, _FEWEST_POINTS = 8, 1024, 128  # points in each replicate, before mirroring
_WORK = 2**14  # studies times points
_TINY = 1e-15


@lru_cache(maxsize=1)
def as_odds_ratios(studies: Studies) -> Studies:
    """The same counts, with their log odds ratios. Refits get the same object, and so share its likelihoods."""
    estimate, se, corrected = log_odds_ratio(*studies.arms)
    return replace(studies, estimate=estimate, se=se, corrected=corrected, measure="or")


@dataclass(frozen=True, eq=False)
class _Difference(Empirical):
    """Points of a risk difference. It has the sign of the log odds ratio, whose probability is known exactly."""

    log_odds_ratio: Any = None

    def between(self, low: float, high: float) -> Probability:
        if {low, high} <= {-np.inf, 0, np.inf}:
            return self.log_odds_ratio.between(low, high)
        return super().between(low, high)


@dataclass(frozen=True, eq=False)
class Standardised:
    """An engine for risk differences, around one for the ``studies``' odds ratios. Tau stays on the log odds ratio."""

    odds_ratios: Any
    studies: Studies
    seed: int

    def log_evidence(self, tau_prior: Prior | None) -> float:
        """The log marginal likelihood of the odds ratios' model."""
        return self.odds_ratios.log_evidence(tau_prior)

    def fit(
        self, tau_prior: Any, labels: Sequence[Any] | None = None, contrasts: Mapping[str, Array] | None = None
    ) -> Pooled:
        """The posterior, with ``mu``, ``prediction`` and ``theta`` as risk differences."""
        modelled = self.odds_ratios.fit(tau_prior, labels, contrasts)
        marginals = {name: self.difference(modelled[name]) for name in ("mu", "prediction")}
        if labels:
            own_risks = self._own_risks(self._levels.shape[1:], np.random.default_rng(self.seed))
            for study, name in enumerate(modelled.names("theta")):
                marginals[name] = self._of_study(modelled[name], study, own_risks[..., study])

        def joint(size: int, rng: np.random.Generator) -> dict[str, Array]:
            draws, risks = modelled.joint(size, rng), self._risks((size,), rng)
            differences = {name: self._average(draws[name], risks) for name in ("mu", "prediction")}
            theta = risk_differences(self.studies, draws["theta"], self._own_risks((size,), rng))
            return draws | differences | {"theta": theta, "log_or": draws["mu"]}

        method = f"{modelled.method} Risk differences are taken at {self._levels.size:,} points."
        return replace(
            modelled, method=method, marginals={**modelled.marginals, **marginals}, joint=joint, modelled=modelled
        )

    def difference(self, log_odds_ratio: Distribution) -> Distribution:
        """The distribution of the risk difference among all the patients, from that of a log odds ratio."""
        return _points(self._average(log_odds_ratio.ppf(self._levels), self._risk_points), log_odds_ratio)

    def _of_study(self, log_odds_ratio: Distribution, study: int, risks: Array) -> Distribution:
        effects = log_odds_ratio.ppf(self._levels)
        return _points(risk_differences(self.studies.take(np.array([study])), effects, risks), log_odds_ratio)

    @cached_property
    def _levels(self) -> Array:
        """Stratified probabilities and their mirror images, so that swapping the arms only changes the sign."""
        points = int(np.clip(_WORK // len(self.studies), _FEWEST_POINTS, _MOST_POINTS))
        lower = (np.arange(points) + (np.arange(_REPLICATES)[:, None] + 0.5) / _REPLICATES) / (2 * points)
        return np.array([lower, 1 - lower])

    @cached_property
    def _risk_points(self) -> Array:
        return self._risks(self._levels.shape[1:], np.random.default_rng(self.seed))

    def _risks(self, shape: tuple[int, ...], rng: np.random.Generator, prior: Any = None) -> Array:
        """Draws of the logit of each study's pooled risk, with the study as the last axis."""
        events, totals = self.studies.arms[::2].sum(axis=0), self.studies.arms[1::2].sum(axis=0)
        prior = risk_priors(self.studies) if prior is None else prior
        risks = rng.beta(events + prior, totals - events + prior, (*shape, len(self.studies)))
        return logit(np.clip(risks, _TINY, 1 - _TINY))

    def _own_risks(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """For a study on its own, Jeffreys' prior; its part of the shared prior would rule out any unseen event."""
        return self._risks(shape, rng, prior=0.5)

    def _average(self, log_odds_ratio: Array, risks: Array) -> Array:
        sizes = self.studies.arms[1::2].sum(axis=0)
        return risk_differences(self.studies, log_odds_ratio[..., None], risks) @ (sizes / sizes.sum())


def _points(values: Array, log_odds_ratio: Distribution) -> Distribution:
    by_replicate = np.hstack(list(values))
    return _Difference(by_replicate, np.ones(by_replicate.shape), log_odds_ratio=log_odds_ratio)
