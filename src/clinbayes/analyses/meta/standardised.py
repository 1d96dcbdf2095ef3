"""Risk differences from the binomial model of odds ratios.

A risk difference cannot itself be normal between studies whose risks are near 0 or 1. So the log odds ratio is, and
each of its values is turned into the risk difference that it would make among all the studies' patients.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

from clinbayes.analyses.meta.model import own_risks, pooled_risks, risk_differences
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Empirical, Probability
from clinbayes.core.posterior import Posterior
from clinbayes.engines.hierarchy.result import Marginals
from clinbayes.engines.normal_linear import Pooled
from clinbayes.priors import Beta
from clinbayes.tables.effects import log_odds_ratio

_REPLICATES, _MOST_POINTS, _FEWEST_POINTS = 8, 1024, 128  # points in each replicate, before mirroring
_WORK = 2**14  # studies times points
_TINY = 1e-15
_SAFE_LOGIT = 12  # a risk of this logit, and its complement, keep their digits


def as_odds_ratios(studies: Studies) -> Studies:
    """The same counts, with their log odds ratios."""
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
    """Turns log odds ratios into the ``studies``' risk differences. Tau stays on the log odds ratio."""

    studies: Studies
    seed: int

    def posterior(self, modelled: Posterior) -> Posterior:
        """The posterior with ``mu``, ``prediction`` and ``theta`` as risk differences, and the old mu as ``log_or``."""
        makers = {name: partial(modelled.__getitem__, name) for name in modelled.marginals}
        makers["log_or"] = makers["mu"]
        makers |= {name: lambda make=makers[name]: self.difference(make()) for name in ("mu", "prediction")}  # type: ignore[misc]
        for study, name in enumerate(name for name in modelled.marginals if name.startswith("theta[")):
            makers[name] = partial(self._of_study, modelled, name, study)
        method = f"{modelled.method} The studies' risks were simulated to convert odds ratios to risk differences."
        found = replace(modelled, method=method, marginals=Marginals(makers))
        if not isinstance(found, Pooled):
            return found

        def joint(size: int, rng: np.random.Generator) -> dict[str, Array]:
            draws = dict(modelled.resample(size, rng))
            return draws | {"log_or": draws["mu"]} | self._differences(draws, *self._both_risks(size, rng))

        return replace(found, joint=joint, summaries=None)

    def difference(self, log_odds_ratio: Distribution) -> Distribution:
        """The distribution of the risk difference among all the patients, from that of a log odds ratio."""
        return _points(self._average(log_odds_ratio.ppf(self._levels), self._pooled_points), log_odds_ratio)

    def at_points(self, points: Mapping[str, Array], rng: np.random.Generator) -> tuple[Array, dict[str, Array]]:
        """Made-up risks for some points of log odds ratios: their log density, and the PyMC model's variables."""
        logits = np.clip(self._both_risks(len(points["tau"]), rng), -_SAFE_LOGIT, _SAFE_LOGIT)
        pooled, own = expit(logits)
        log_density = (pooled_risks(self.studies).logpdf(pooled) + own_risks(self.studies).logpdf(own)).sum(axis=1)
        variables = {"risk": pooled, "own_risk": own, **{f"log_or_{n}": points[n] for n in ("theta", "prediction")}}
        return log_density, variables | self._differences({**points, "mu": points["log_or"]}, *logits)

    def _of_study(self, modelled: Posterior, name: str, study: int) -> Distribution:
        effects, risks = modelled[name].ppf(self._levels), self._own_points[..., study]
        return _points(risk_differences(self.studies.take(np.array([study])), effects, risks), modelled[name])

    @cached_property
    def _levels(self) -> Array:
        """Stratified probabilities and their mirror images, so that swapping the arms only changes the sign."""
        points = int(np.clip(_WORK // len(self.studies), _FEWEST_POINTS, _MOST_POINTS))
        lower = (np.arange(points) + (np.arange(_REPLICATES)[:, None] + 0.5) / _REPLICATES) / (2 * points)
        return np.array([lower, 1 - lower])

    @cached_property
    def _pooled_points(self) -> Array:
        return _logits(pooled_risks(self.studies), self._levels.shape[1:], np.random.default_rng(self.seed))

    @cached_property
    def _own_points(self) -> Array:
        return _logits(own_risks(self.studies), self._levels.shape[1:], np.random.default_rng(self.seed))

    def _both_risks(self, size: int, rng: np.random.Generator) -> list[Array]:
        return [_logits(risks(self.studies), (size,), rng) for risks in (pooled_risks, own_risks)]

    def _differences(self, log_odds_ratios: Mapping[str, Array], pooled: Array, own: Array) -> dict[str, Array]:
        found = {name: self._average(log_odds_ratios[name], pooled) for name in ("mu", "prediction")}
        return found | {"theta": risk_differences(self.studies, log_odds_ratios["theta"], own)}

    def _average(self, log_odds_ratio: Array, risks: Array) -> Array:
        sizes = self.studies.sizes.sum(axis=0)
        return risk_differences(self.studies, log_odds_ratio[..., None], risks) @ (sizes / sizes.sum())


def _logits(risks: Beta, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Draws of the logit of each study's risk, with the study as the last axis."""
    return logit(np.clip(rng.beta(risks.a, risks.b, (*shape, np.size(risks.a))), _TINY, 1 - _TINY))


def _points(values: Array, log_odds_ratio: Distribution) -> Distribution:
    by_replicate = np.hstack(list(values))
    return _Difference(by_replicate, np.ones(by_replicate.shape), log_odds_ratio=log_odds_ratio)
