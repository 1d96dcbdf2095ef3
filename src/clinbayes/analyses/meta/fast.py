"""The posterior by numerical integration, and its comparison with the PyMC model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from clinbayes.analyses.meta.standardised import Standardised, as_odds_ratios
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Empirical
from clinbayes.core.settings import Settings
from clinbayes.engines import normal_linear
from clinbayes.engines.normal_linear import Jeffreys, NormalMixture, OnPrecision, Pooled, TauPrior
from clinbayes.engines.normal_linear.mixture import as_normals
from clinbayes.priors import Normal, Prior
from clinbayes.workflow.fit import FastPath, Fit, Priors
from clinbayes.workflow.guard import POINTS, same_model

_ZERO = Empirical(np.zeros((1, 2)))
_PRIOR_LEVELS = (np.arange(400) + 0.5) / 400


@dataclass(frozen=True, eq=False)
class Question:
    """Studies and priors: everything that one fit of the standard model needs."""

    studies: Studies
    priors: Priors
    seed: int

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
        return replace(self, studies=as_odds_ratios(self.studies), priors={"mu": self.mu_prior, "tau": self.tau_prior})

    @cached_property
    def approximate(self) -> Self:
        """The `modelled` question with the normal likelihood."""
        return replace(self.modelled, studies=replace(self.modelled.studies, likelihood="normal"))

    @cached_property
    def engine(self) -> Any:
        """The engine for this likelihood, which fits under any prior on tau."""
        return self._engine(self.mu_prior)

    def _engine(self, mu_prior: Prior | None) -> Any:
        studies, priors = self.studies, (mu_prior, self.studies.covariates, self.slope_priors)
        if studies.likelihood == "normal":
            return normal_linear.Model(studies.estimate, studies.se, *priors)
        from clinbayes.analyses.meta.exact import Exact

        exact = Exact(self.modelled.studies, *priors, self.seed)
        return Standardised(exact, studies, self.seed) if studies.standardised else exact

    @property
    def contrasts(self) -> dict[str, Array]:
        """Each moderator's effect, as weights on mu and the slopes."""
        return {name: np.r_[0, row] for name, row in self.studies.contrasts.items()}

    def fit(self, whole: bool = False) -> Pooled:
        """The posterior. Only the ``whole`` one has the studies' own effects and the moderators'."""
        posterior = self.engine.fit(self.tau_prior or None, *((self.studies.labels, self.contrasts) if whole else ()))
        return posterior if self.tau_prior else replace(posterior, marginals={**posterior.marginals, "tau": _ZERO})

    def null_evidence(self) -> float:
        """The log marginal likelihood if mu is 0."""
        return self._engine(None).log_evidence(self.tau_prior or None)

    def take(self, places: Array) -> Self:
        """The same question of some of the studies."""
        return replace(self, studies=self.studies.take(places))

    def under(self, priors: Priors) -> Self:
        """The same question under other priors."""
        return self if priors is self.priors else replace(self, priors=priors)

    def before(self, name: str) -> Distribution | None:
        """The distribution of ``mu`` or ``prediction`` under the priors alone, if they are proper."""
        found: Distribution = self.mu_prior
        if name == "prediction" and self.tau_prior:
            if not isinstance(self.tau_prior, Prior):
                return None
            mu, tau = as_normals(self.mu_prior), np.minimum(self.tau_prior.ppf(_PRIOR_LEVELS), 1e100)[:, None]
            parts = np.broadcast_arrays(mu.weights / tau.size, mu.means, np.hypot(mu.sds, tau))
            found = NormalMixture(*map(np.ravel, parts))
        return self.engine.difference(found) if self.studies.standardised else found


def integration(question: Question) -> FastPath[Studies]:
    """The fast path. Refits under other priors leave out the studies' own effects."""

    def solve(_: Studies, priors: Priors, __: Settings) -> Pooled:
        return question.under(priors).fit(whole=priors is question.priors)

    return FastPath("numerical integration", solve, lambda _, fit: _guard(question.under(fit.priors), fit))


def _guard(question: Question, fit: Fit) -> list[Check]:
    """The engine integrates most variables out, so points are made up for them around the posterior's."""
    studies, rng, tau_prior = question.studies, fit.settings.rng(), question.tau_prior
    drawn = fit.posterior.resample(POINTS, rng)
    # Far from the scale of the data, tau would cost z its digits.
    of_tau = fit.posterior["tau"]
    levels = of_tau.cdf(np.array([1e-3 * studies.se.min(), 10 * (studies.se.max() + np.ptp(studies.estimate))]))
    mu, tau = drawn[studies.centre], of_tau.ppf(rng.uniform(*(levels if levels[0] < levels[1] else (0, 1)), POINTS))
    points = {studies.centre: mu, "tau": tau, "z": rng.standard_normal((POINTS, len(studies)))}
    points["z_new"] = rng.standard_normal(POINTS)
    beta = mu[:, None]
    if studies.contrasts:
        points["effect"] = drawn["effect"]
        points["slopes"] = np.linalg.solve([*studies.contrasts.values()], drawn["effect"].T).T
        beta = np.column_stack([mu, points["slopes"]])
    theta, prediction = beta @ studies.design.T + tau[:, None] * points["z"], mu + tau * points["z_new"]

    # The engine's density is of tau and theta, and the model's is of z and perhaps of the precision.
    log_density = len(studies) * np.log(tau) + Normal(0, 1).logpdf(points["z_new"])
    log_density += tau_prior.logpdf(tau, studies.se) if isinstance(tau_prior, Jeffreys) else tau_prior.logpdf(tau)  # type: ignore[union-attr]
    if isinstance(tau_prior, OnPrecision):
        points["tau_precision"], log_density = tau**-2.0, log_density + 3 * np.log(tau)
    if studies.likelihood == "normal":
        of_the_rest, more = question.engine.log_density(tau, beta, theta), {}
    else:
        of_the_rest, more = question.engine.at_points(tau, beta, theta, prediction, rng)
    points |= {"theta": theta, "prediction": prediction} | more
    return same_model(fit, lambda _: log_density + of_the_rest, points)
