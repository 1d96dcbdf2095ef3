"""The exact likelihoods on the hierarchy engine, in the form of `normal_linear.Model`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.engines import hierarchy
from clinbayes.engines.hierarchy import Population, UnitLikelihoods
from clinbayes.engines.normal_linear import Pooled, axes
from clinbayes.priors import Prior


@dataclass(frozen=True, eq=False)
class Exact:
    """Studies with no moderators. A ``mu_prior`` of None fixes mu at 0."""

    likelihood: UnitLikelihoods
    mu_prior: Prior | None

    def log_evidence(self, tau_prior: Prior | None) -> float:
        """The log marginal likelihood."""
        found = hierarchy.fit(self.likelihood, Population(self.mu_prior, tau_prior)).log_evidence
        return float(found)  # type: ignore[arg-type]

    def fit(
        self, tau_prior: Prior | None, labels: Sequence[Any] | None = None, _: Mapping[str, Array] | None = None
    ) -> Pooled:
        """The posterior, with the studies' weights if there are ``labels``."""
        found = hierarchy.fit(self.likelihood, Population(self.mu_prior, tau_prior), labels)
        return Pooled(
            found.method,
            marginals=found.marginals,
            checks=found.checks,
            log_evidence=found.log_evidence,
            joint=lambda size, rng: dict(found.resample(size, rng)),
            summaries=lambda level, interval: found.units.effects.summaries(level, interval).T,
            shares=found.units.shares if labels else np.empty(0),
            **axes(labels, {}),
        )

    def fit_subsets(self, tau_prior: Prior | None, included: Array) -> list[Any]:
        """The posteriors of mu and tau from each row of flags."""
        return hierarchy.fit_subsets(self.likelihood, Population(self.mu_prior, tau_prior), included)
