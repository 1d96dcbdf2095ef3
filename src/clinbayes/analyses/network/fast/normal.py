"""A network of means or estimates. Given tau everything is normal, which leaves one integral and no sampling."""

from dataclasses import dataclass

import numpy as np

from clinbayes.analyses.network.fast.coefficients import LinearPart
from clinbayes.analyses.network.fast.solved import NO_HETEROGENEITY, Deviance
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution
from clinbayes.engines.normal_linear import MAX_ERROR, NormalMixture
from clinbayes.engines.normal_linear.tau import integrate
from clinbayes.priors import Normal, Prior

_NEGLIGIBLE = 1e-12  # a node's mass


@dataclass(frozen=True, eq=False)
class NormalGivenTau:
    """At increasing ``nodes`` of tau with posterior ``masses``, the coefficients' mean and covariance."""

    coefficients: LinearPart
    nodes: Array
    masses: Array
    mean: Array
    covariance: Array
    tau: Distribution
    method: str
    checks: tuple[Check, ...] = ()

    def along(self, row: Array) -> Distribution:
        return NormalMixture(self.masses, self.mean @ row, np.sqrt(self.covariance @ row @ row))

    def predicted(self, row: Array) -> Distribution:
        finite = sum(moment is not None for moment in self.tau.moments())
        return NormalMixture(self.masses, self.mean @ row, np.sqrt(self.covariance @ row @ row + self.nodes**2), finite)

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        levels = (rng.permutation(size) + 0.5) / size
        places, beta = np.searchsorted(np.cumsum(self.masses), levels), rng.standard_normal((size, self.mean.shape[1]))
        for place in np.unique(places):
            frame = np.linalg.cholesky(self.covariance[place])
            beta[places == place] = self.mean[place] + beta[places == place] @ frame.T
        return self.tau.ppf(levels), beta

    def deviance(self) -> Deviance:
        arms, design = self.coefficients.arms, self.coefficients.design
        weights = _weights(self.coefficients, self.nodes)
        totals = arms.by_study(weights)[:, arms.study]

        def centred(values: Array) -> Array:
            return values - arms.by_study(weights * values)[..., arms.study] / totals

        pooling = arms.se**2 * weights
        residual = pooling * centred(arms.estimate - self.mean @ design.T)
        variance = 1 / totals
        for column in np.linalg.cholesky(self.covariance).transpose(2, 0, 1):
            variance += centred(column @ design.T) ** 2
        squares = residual**2 + pooling * (pooling * variance + self.nodes[:, None] ** 2 / 2)
        # With contrasts, a study's level is not data. It would add exactly 1.
        mean = arms.by_study(self.masses @ squares / arms.se**2) - arms.relative
        return Deviance(mean, arms.by_study((self.masses @ residual / arms.se) ** 2))


def solve(coefficients: LinearPart, tau_prior: Prior | None) -> NormalGivenTau:
    """With no prior on tau, the effects are common to all studies."""
    arms = coefficients.arms
    if not tau_prior:
        _, mean, covariance = coefficients.given(arms.estimate, _weights(coefficients, np.zeros(1)))
        method = "Exact calculation of the posterior distribution, which is multivariate normal."
        return NormalGivenTau(coefficients, np.zeros(1), np.ones(1), mean, covariance, NO_HETEROGENEITY, method)

    def log_likelihood(tau: Array) -> Array:
        return coefficients.given(arms.estimate, _weights(coefficients, tau)).log_likelihood

    first, second = arms.pairs
    largest = max(arms.se.max(), np.abs(arms.estimate[second] - arms.estimate[first]).max())
    integral = integrate(log_likelihood, tau_prior, arms.se.min(), largest)
    kept = np.flatnonzero(integral.masses > _NEGLIGIBLE)
    kept = kept[np.argsort(integral.nodes[kept])]
    nodes, masses = integral.nodes[kept], integral.masses[kept] / integral.masses[kept].sum()
    _, mean, covariance = coefficients.given(arms.estimate, _weights(coefficients, nodes))
    advice = "The prior on tau is too wide for these data. Choose one with a lighter tail."
    check = Check.that("integration error", integral.error < MAX_ERROR, integral.error, "under 0.001", advice=advice)
    method = "Numerical integration over tau, with the exact normal posterior of the effects at each value."
    return NormalGivenTau(coefficients, nodes, masses, mean, covariance, integral.distribution, method, (check,))


def log_density(coefficients: LinearPart, tau: Array, beta: Array, baseline: Array, errors: Array | None) -> Array:
    """At each point, that of the data and all but tau, from the same conditional distributions as the posterior."""
    arms, weights = coefficients.arms, _weights(coefficients, tau)
    log, mean, covariance = coefficients.given(arms.estimate, weights)
    gap = (beta - mean)[..., None]
    log -= ((gap * np.linalg.solve(covariance, gap)).sum(axis=(1, 2)) + np.linalg.slogdet(covariance)[1]) / 2
    residual, totals = arms.estimate - beta @ coefficients.design.T, arms.by_study(weights)
    log += Normal(arms.by_study(weights * residual) / totals, totals**-0.5).logpdf(baseline).sum(axis=1)
    if errors is None:
        return log
    shares = weights * tau[:, None] ** 2 / 2
    of_errors = Normal(shares * (residual - baseline[:, arms.study]), arms.se * np.sqrt(shares))
    return log + of_errors.logpdf(errors).sum(axis=1)


def _weights(coefficients: LinearPart, tau: Array) -> Array:
    return 1 / (coefficients.arms.se**2 + tau[:, None] ** 2 / 2)
