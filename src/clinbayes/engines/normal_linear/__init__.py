"""The normal linear model with known standard errors and one unknown between-study standard deviation.

    estimate[i] ~ Normal(theta[i], se[i])        theta[i] ~ Normal(mu + covariates[i] @ slopes, tau)

Given tau everything is normal, so each posterior is a mixture of normals over the nodes of one integral
(Röver 2020, Journal of Statistical Software 93(6)). Time and memory are linear in the number of studies.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Estimate
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import IntervalKind
from clinbayes.engines.normal_linear.mixture import NormalMixture, as_normals
from clinbayes.engines.normal_linear.priors import CommonEffect, Jeffreys, OnPrecision
from clinbayes.engines.normal_linear.tau import Integral, integrate
from clinbayes.priors import Normal, Prior

__all__ = ["CommonEffect", "Jeffreys", "Model", "NormalMixture", "OnPrecision", "Pooled", "TauPrior", "fit"]

type TauPrior = Prior | Jeffreys | CommonEffect | None  # None fixes tau at 0

MAX_ERROR = 1e-3
_MANY = 1000  # studies


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pooled(Posterior):
    """A posterior of ``mu``, ``tau``, ``prediction`` and ``theta[study]`` whose draws are joint.

    ``shares`` are the studies' posterior mean shares of the precision. ``summaries`` gives `effects` at once.
    """

    shares: Array = field(default_factory=lambda: np.empty(0))
    summaries: Callable[[float, IntervalKind], Array] | None = None
    joint: Callable[[int, np.random.Generator], dict[str, Array]] | None = None

    def resample(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        return self.joint(size, rng) if self.joint else dict(super().resample(size, rng))

    def effects(self, level: float = 0.95, interval: IntervalKind = "eti") -> Array:
        """A row for each study's own effect: the median, limits, mean and sd."""
        if self.summaries:
            return self.summaries(level, interval)
        return np.array([list(self.summary(n, level, interval).row().values()) for n in self.names("theta")], float)


class Given(NamedTuple):
    """By tau and component of mu's prior: the log marginal likelihood, and the coefficients' mean and covariance."""

    log_likelihood: Array
    mean: Array
    covariance: Array


class Model:
    """Data and the priors on the coefficients. A ``mu_prior`` of None fixes mu at 0."""

    def __init__(
        self,
        estimate: Numeric,
        se: Numeric,
        mu_prior: Prior | None,
        covariates: Array | None = None,
        slope_priors: Sequence[Normal] = (),
    ) -> None:
        self.y, self.se = np.asarray(estimate, float), np.asarray(se, float)
        first = int(mu_prior is None)
        self._mu_prior = mu_prior or Normal(0, 1)
        mu = as_normals(self._mu_prior)
        self.design = np.column_stack([np.ones(self.y.size), *([] if covariates is None else [covariates])])[:, first:]
        self._means = np.array([[mean, *(prior.mean for prior in slope_priors)] for mean in mu.means])[:, first:]
        self._sds = np.array([[sd, *(prior.sd for prior in slope_priors)] for sd in mu.sds])[:, first:]
        self._log_weights = np.log(mu.weights) - np.log(self._sds).sum(axis=1)
        # Sums of squares are taken about a rough fit, so that a large common offset costs no digits.
        self._rough = np.linalg.lstsq(self.design / self.se[:, None], self.y / self.se)[0]
        residual = self.y - self.design @ self._rough
        products = (self.design[:, :, None] * self.design[:, None]).reshape(self.y.size, -1)
        self._terms = np.column_stack([residual**2, self.design * residual[:, None], products])
        self._large = max(self.se.max(), np.abs(self.y).max(), np.abs(mu.means).max())

    def given(self, tau: Array) -> Given:
        """The closed form at each value of tau."""
        size, sums, logs = self.design.shape[1], [], []
        for part in np.array_split(tau, 1 + tau.size * self.y.size // 2**16) if self.y.size > 200 else [tau]:
            precision = 1 / (part[:, None] ** 2 + self.se**2)
            sums.append(precision @ self._terms)
            logs.append(np.log(precision).sum(axis=1))
        total, offset, strength = np.concatenate(sums)[:, None], self._means - self._rough, self._sds**-2.0
        matrix = total[..., 1 + size :].reshape(tau.size, 1, size, size) + strength[..., None] * np.eye(size)
        pull = total[..., 1 : 1 + size] + strength * offset
        if size > 1:
            covariance, log_determinant = np.linalg.inv(matrix), np.linalg.slogdet(matrix)[1]
        else:
            covariance, log_determinant = 1 / matrix, np.log(matrix).sum(axis=(2, 3))
        shift = (covariance * pull[..., None, :]).sum(axis=-1)
        squares = total[..., 0] + (strength * offset**2).sum(axis=1) - (shift * pull).sum(axis=-1)
        log = np.concatenate(logs)[:, None] - log_determinant - squares - self.y.size * np.log(2 * np.pi)
        return Given(log / 2 + self._log_weights, self._rough + shift, covariance)

    def log_likelihood(self, tau: Array) -> Array:
        """The log probability density of the estimates given tau alone."""
        return np.logaddexp.reduce(self.given(tau).log_likelihood, axis=1)

    def integral(self, prior: Prior | Jeffreys) -> Integral:
        """The integral over tau."""
        scales = self.se.min(), self._large
        if isinstance(prior, Jeffreys):
            return integrate(lambda tau: self.log_likelihood(tau) + prior.logpdf(tau, self.se), None, *scales)
        return integrate(self.log_likelihood, prior, *scales)

    def log_evidence(self, tau_prior: Prior | None) -> float:
        """The log marginal likelihood."""
        return self.integral(tau_prior).log_evidence if tau_prior else float(self.log_likelihood(np.zeros(1))[0])

    def fit(
        self, tau_prior: TauPrior, labels: Sequence[Any] | None = None, contrasts: Mapping[str, Array] | None = None
    ) -> Pooled:
        """The posterior, with ``theta`` if there are ``labels``.

        Each of the ``contrasts`` weighs (mu, *slopes) into one element of the variable ``effect``.
        """
        integral = self.integral(tau_prior) if isinstance(tau_prior, Prior | Jeffreys) else None
        nodes, masses = (integral.nodes, integral.masses) if integral else (np.zeros(1), np.ones(1))
        parts, contrasts = self._components(nodes, masses), contrasts or {}
        rows = {"mu": np.eye(self.design.shape[1])[0]} | {f"effect[{name}]": row for name, row in contrasts.items()}
        marginals: dict[str, Distribution] = {
            name: NormalMixture(parts.weights, parts.mean @ row, np.sqrt(parts.covariance @ row @ row))
            for name, row in rows.items()
        }
        finite = sum(moment is not None for moment in integral.distribution.moments()) if integral else 2
        spread = np.sqrt(parts.covariance[:, 0, 0] + parts.tau**2)
        marginals["prediction"] = NormalMixture(parts.weights, parts.mean[:, 0], spread, finite)
        extra: dict[str, Any] = {}
        if labels is not None:
            theta, shares = self._own_effects(parts)
            for label, means, sds in zip(labels, theta.means, theta.sds, strict=True):
                marginals[f"theta[{label}]"] = NormalMixture(theta.weights, means, sds)
            extra = {"shares": shares, "summaries": theta.summaries}
        if integral:
            marginals["tau"] = integral.distribution
            advice = "The prior on tau is too wide for these data. Choose one with a lighter tail."
            settled = integral.error < MAX_ERROR
            extra["checks"] = (Check.that("integration error", settled, integral.error, "under 0.001", advice=advice),)
        if not isinstance(tau_prior, Jeffreys):
            extra["log_evidence"] = Estimate(integral.log_evidence if integral else self.log_evidence(None))
        return Pooled(
            "Numerical integration over the between-study SD." if integral else "Closed form.",
            marginals=marginals,
            joint=lambda size, rng: self._draw(marginals.get("tau"), contrasts, size, rng),
            **axes(labels, contrasts),
            **extra,
        )

    def log_density(self, tau: Array, beta: Array, theta: Array) -> Array:
        """At each point, the log density of the estimates, (mu, *slopes) and theta given tau, up to a constant.

        It is put together from the same conditional distributions as the posterior.
        """
        log, mean, covariance = self.given(tau)
        gap = (beta[:, None] - mean)[..., None]
        squares = (gap * np.linalg.solve(covariance, gap)).sum(axis=(2, 3))
        of_beta = np.logaddexp.reduce(log - (squares + np.linalg.slogdet(covariance)[1]) / 2, axis=1)
        rounding = self._mu_prior.logpdf(beta[:, 0]) - as_normals(self._mu_prior).logpdf(beta[:, 0])
        of_beta += np.clip(rounding, -MAX_ERROR, MAX_ERROR)  # a t prior is a mixture of normals only so nearly
        return of_beta + self._theta_given(tau, beta).logpdf(theta).sum(axis=1)

    def _components(self, nodes: Array, masses: Array) -> "_Components":
        log, mean, covariance = self.given(nodes)
        shares = softmax(log, axis=1)
        if shares.shape[1] > 1 and self.y.size > _MANY:  # the likelihood rules, so one normal does for each tau
            centre = np.einsum("tc,tcp->tp", shares, mean)[:, None]
            covariance = covariance + (mean - centre)[..., None] * (mean - centre)[..., None, :]
            mean, covariance, shares = centre, np.einsum("tc,tcpq->tpq", shares, covariance)[:, None], np.ones((1, 1))
        weights = masses[:, None] * shares
        at = np.nonzero(weights > 1e-16)
        return _Components(weights[at] / weights[at].sum(), nodes[at[0]], mean[at], covariance[at])

    def _own_effects(self, parts: "_Components") -> tuple[NormalMixture, Array]:
        """Every study's effect, and its mean share of the precision."""
        weights, tau, mean, covariance = (each[parts.weights > 1e-9] for each in parts)
        weights = weights / weights.sum()
        precision = 1 / (self.se[:, None] ** 2 + tau**2)
        pooling = self.se[:, None] ** 2 * precision
        spread = self._terms[:, 1 + mean.shape[1] :] @ covariance.reshape(tau.size, -1).T
        means = self.y[:, None] + pooling * (self.design @ mean.T - self.y[:, None])
        sds = np.sqrt(pooling * (tau**2 + pooling * spread))
        return NormalMixture(weights, means, sds), precision @ (weights / precision.sum(axis=0))

    def _theta_given(self, tau: Array, beta: Array) -> Normal:
        pooling = self.se**2 / (self.se**2 + tau[:, None] ** 2)
        return Normal(self.y + pooling * (beta @ self.design.T - self.y), tau[:, None] * np.sqrt(pooling))

    def _draw(
        self, of_tau: Distribution | None, contrasts: Mapping[str, Array], size: int, rng: np.random.Generator
    ) -> dict[str, Array]:
        tau = of_tau.sample(rng, size) if of_tau else np.zeros(size)
        log, mean, covariance = self.given(tau)
        at = np.arange(size), (log + rng.gumbel(size=log.shape)).argmax(axis=1)
        noise = np.linalg.cholesky(covariance[at]) @ rng.standard_normal((size, mean.shape[-1], 1))
        beta = mean[at] + noise[..., 0]
        theta = self._theta_given(tau, beta).sample(rng)
        return coefficients(beta, contrasts) | {"tau": tau, "prediction": rng.normal(beta[:, 0], tau), "theta": theta}


class _Components(NamedTuple):
    """The posterior as normal distributions of (mu, *slopes), each with its weight and its tau."""

    weights: Array
    tau: Array
    mean: Array
    covariance: Array


def coefficients(beta: Array, contrasts: Mapping[str, Array]) -> dict[str, Array]:
    """The variables ``mu`` and ``effect``, from draws of (mu, *slopes)."""
    return {"mu": beta[:, 0]} | ({"effect": beta @ np.transpose([*contrasts.values()])} if contrasts else {})


def axes(labels: Sequence[Any] | None, contrasts: Mapping[str, Array]) -> dict[str, Any]:
    """The ``dims`` and ``coords`` of a `Pooled`."""
    named = {"theta": ("study", labels), "effect": ("moderator", [*contrasts])}
    named = {variable: axis for variable, axis in named.items() if axis[1] is not None and len(axis[1])}
    return {"dims": {variable: [axis] for variable, (axis, _) in named.items()}, "coords": dict(named.values())}


def fit(
    estimate: Numeric, se: Numeric, mu_prior: Prior, tau_prior: TauPrior, labels: Sequence[Any] | None = None
) -> Pooled:
    """Pool estimates. A ``tau_prior`` of None gives the common-effect model; `Model` also takes covariates.

    Examples
    --------
    >>> from clinbayes.priors import HalfNormal
    >>> print(fit([-0.6, -0.2], [0.25, 0.3], Normal(0, 2), HalfNormal(0.5)).summary("mu"))
    -0.41 (95% credible interval -1.08 to 0.31)
    """
    return Model(estimate, se, mu_prior).fit(tau_prior, range(np.size(se)) if labels is None else labels)
