"""Risk differences from the binomial model of odds ratios.

A risk difference cannot itself be normal between studies whose risks are near 0 or 1. So the log odds ratio is, and
each of its values is turned into the risk difference that it would make among all the studies' patients.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.special import expit, logit

from clinbayes.analyses.meta.model import own_risks, pooled_risks, risk_differences
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Empirical, Probability
from clinbayes.engines.normal_linear import Pooled
from clinbayes.priors import Beta, Prior
from clinbayes.tables.effects import log_odds_ratio

_REPLICATES, _MOST_POINTS, _FEWEST_POINTS = 8, 1024, 128  # points in each replicate, before mirroring
_WORK = 2**14  # studies times points
_TINY = 1e-15
_SAFE_LOGIT = 12  # a risk of this logit, and its complement, keep their digits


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
        marginals["log_or"] = modelled["mu"]
        if labels:
            risks = _logits(own_risks(self.studies), self._levels.shape[1:], np.random.default_rng(self.seed))
            for study, name in enumerate(modelled.names("theta")):
                marginals[name] = self._of_study(modelled[name], study, risks[..., study])

        def joint(size: int, rng: np.random.Generator) -> dict[str, Array]:
            draws = modelled.joint(size, rng)
            return draws | {"log_or": draws["mu"]} | self._differences(draws, *self._both_risks(size, rng))

        method = f"{modelled.method} Risk differences are taken at {self._levels.size:,} points."
        return replace(modelled, method=method, marginals={**modelled.marginals, **marginals}, joint=joint)

    def at_points(
        self, tau: Array, beta: Array, theta: Array, prediction: Array, rng: np.random.Generator
    ) -> tuple[Array, dict[str, Array]]:
        """The log density, and the further variables of the PyMC model; see `Exact.at_points`."""
        log_density, more = self.odds_ratios.at_points(tau, beta, theta, prediction, rng)
        logits = np.clip(self._both_risks(tau.size, rng), -_SAFE_LOGIT, _SAFE_LOGIT)
        for name, risks, values in zip(("risk", "own_risk"), (pooled_risks, own_risks), expit(logits), strict=True):
            more[name] = values
            log_density = log_density + risks(self.studies).logpdf(values).sum(axis=1)
        more |= self._differences({"mu": beta[:, 0], "theta": theta, "prediction": prediction}, *logits)
        return log_density, more | {"log_or_theta": theta, "log_or_prediction": prediction}

    def _both_risks(self, size: int, rng: np.random.Generator) -> list[Array]:
        return [_logits(risks(self.studies), (size,), rng) for risks in (pooled_risks, own_risks)]

    def _differences(self, log_odds_ratios: Mapping[str, Array], pooled: Array, own: Array) -> dict[str, Array]:
        found = {name: self._average(log_odds_ratios[name], pooled) for name in ("mu", "prediction")}
        return found | {"theta": risk_differences(self.studies, log_odds_ratios["theta"], own)}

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
        return _logits(pooled_risks(self.studies), self._levels.shape[1:], np.random.default_rng(self.seed))

    def _average(self, log_odds_ratio: Array, risks: Array) -> Array:
        sizes = self.studies.sizes.sum(axis=0)
        return risk_differences(self.studies, log_odds_ratio[..., None], risks) @ (sizes / sizes.sum())


def _logits(risks: Beta, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Draws of the logit of each study's risk, with the study as the last axis."""
    return logit(np.clip(rng.beta(risks.a, risks.b, (*shape, np.size(risks.a))), _TINY, 1 - _TINY))


def _points(values: Array, log_odds_ratio: Distribution) -> Distribution:
    by_replicate = np.hstack(list(values))
    return _Difference(by_replicate, np.ones(by_replicate.shape), log_odds_ratio=log_odds_ratio)
