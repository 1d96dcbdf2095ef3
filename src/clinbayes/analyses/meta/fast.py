"""The posterior by numerical integration."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Empirical
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.engines import normal_linear
from clinbayes.engines.normal_linear import NormalMixture, TauPrior
from clinbayes.engines.normal_linear.mixture import as_normals
from clinbayes.priors import Normal, Prior
from clinbayes.workflow.fit import FastPath, Fit, Priors

if TYPE_CHECKING:  # The normal likelihood does without these imports.
    from clinbayes.analyses.meta.standardised import Standardised
    from clinbayes.engines.hierarchy import UnitLikelihoods

_ZERO = Empirical(np.zeros((1, 2)))
_PRIOR_LEVELS = (np.arange(400) + 0.5) / 400


@dataclass(frozen=True, eq=False)
class MetaQuestion:
    """Studies and priors: everything that one fit of the standard model needs.

    A question that follows from another has a ``source`` of its exact likelihood, so that this is tabulated once.
    """

    studies: Studies
    priors: Priors
    seed: int
    source: Callable[[], "UnitLikelihoods"] | None = None

    @property
    def mu_prior(self) -> Prior:
        return self.priors[self.studies.centre]

    @property
    def tau_prior(self) -> TauPrior:
        return self.priors["tau"]

    @cached_property
    def slope_priors(self) -> list[Normal]:
        slopes = self.priors.get("slopes")
        return [*map(Normal, slopes.mean, slopes.sd)] if slopes else []

    @cached_property
    def modelled(self) -> Self:
        """The question on the scale of the model, its priors and tau. It differs only for binomial risk differences."""
        if not self.studies.standardised:
            return self
        from clinbayes.analyses.meta.standardised import as_odds_ratios

        return replace(self, studies=as_odds_ratios(self.studies), priors={"mu": self.mu_prior, "tau": self.tau_prior})

    @cached_property
    def approximate(self) -> Self:
        """The `modelled` question with the normal likelihood."""
        return replace(self.modelled, studies=replace(self.modelled.studies, likelihood="normal"))

    @cached_property
    def engine(self) -> Any:
        """The engine for this likelihood, which fits under any prior on tau."""
        return self._engine(self.mu_prior)

    @cached_property
    def likelihood(self) -> "UnitLikelihoods":
        """The exact one."""
        from clinbayes.analyses.meta.likelihoods import exact_likelihood

        return self.source() if self.source else exact_likelihood(self.modelled.studies)

    @cached_property
    def standardised(self) -> "Standardised":
        from clinbayes.analyses.meta.standardised import Standardised

        return Standardised(self.studies, self.seed)

    def _engine(self, mu_prior: Prior | None) -> Any:
        studies = self.studies
        if studies.likelihood != "normal" and not studies.contrasts:
            from clinbayes.analyses.meta.exact import Exact

            return Exact(self.likelihood, mu_prior)
        normal = normal_linear.Model(studies.estimate, studies.se, mu_prior, studies.covariates, self.slope_priors)
        if studies.likelihood == "normal":
            return normal
        from clinbayes.engines.hierarchy.regression import Regression

        return Regression(self.likelihood, normal, [*([mu_prior] if mu_prior else []), *self.slope_priors], self.seed)

    @property
    def contrasts(self) -> dict[str, Array]:
        """Each moderator's effect, as weights on mu and the slopes."""
        return {name: np.r_[0, row] for name, row in self.studies.contrasts.items()}

    def fit(self, whole: bool = False) -> Posterior:
        """The posterior. Only the ``whole`` one has the studies' own effects and the moderators'."""
        parts = (self.studies.labels, self.contrasts) if whole else ()
        return self._as_reported(self.engine.fit(self.tau_prior or None, *parts))

    def fit_each(self, subsets: Sequence[Array]) -> Iterator[Posterior]:
        """The posteriors from the studies at each set of places, in one pass where the engine can do so."""
        if self.studies.likelihood == "normal" or self.studies.contrasts:
            return (self.take(places).fit() for places in subsets)
        included = np.array([np.bincount(places, minlength=len(self.studies)) for places in subsets])
        found = self.engine.fit_subsets(self.tau_prior or None, included)
        return (self.take(places)._as_reported(each) for places, each in zip(subsets, found, strict=True))

    def _as_reported(self, posterior: Posterior) -> Posterior:
        if not self.tau_prior:
            posterior = replace(posterior, marginals=ChainMap({"tau": _ZERO}, posterior.marginals))  # type: ignore[arg-type]
        return self.standardised.posterior(posterior) if self.studies.standardised else posterior

    def null_evidence(self) -> float:
        """The log marginal likelihood if mu is 0."""
        return self._engine(None).log_evidence(self.tau_prior or None)

    def take(self, places: Array) -> Self:
        """The same question of some of the studies."""

        def source() -> "UnitLikelihoods":
            from clinbayes.analyses.meta.likelihoods import of_some

            return of_some(self.likelihood, places)

        return replace(self, studies=self.studies.take(places), source=source)

    def without(self, study: int) -> Self:
        """The same question of all the studies but one."""
        return self.take(np.delete(np.arange(len(self.studies)), study))

    def under(self, priors: Priors) -> Self:
        """The same question under other priors."""
        return self if priors is self.priors else replace(self, priors=priors, source=lambda: self.likelihood)

    def before(self, name: str) -> Distribution | None:
        """The distribution of ``mu`` or ``prediction`` under the priors alone, if they are proper."""
        found: Distribution = self.mu_prior
        if name == "prediction" and self.tau_prior:
            if not isinstance(self.tau_prior, Prior):
                return None
            mu, tau = as_normals(self.mu_prior), np.minimum(self.tau_prior.ppf(_PRIOR_LEVELS), 1e100)[:, None]
            weights, means, sds = np.broadcast_arrays(mu.weights / tau.size, mu.means, np.hypot(mu.sds, tau))
            found = NormalMixture(weights.ravel(), means.ravel(), sds.ravel())
        return self.standardised.difference(found) if self.studies.standardised else found


def integration(question: MetaQuestion) -> FastPath[Studies]:
    """The fast path. Refits under other priors leave out the studies' own effects."""

    def solve(_: Studies, priors: Priors, __: Settings) -> Posterior:
        return question.under(priors).fit(whole=priors is question.priors)

    def guard(_: Studies, fit: Fit) -> list[Check]:
        from clinbayes.analyses.meta.guard import compare

        return compare(question.under(fit.priors), fit)

    return FastPath("numerical integration", solve, guard)
