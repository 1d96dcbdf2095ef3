"""The normal linear engine, against adaptive quadrature of the model written with full covariance matrices."""

from functools import cache

import numpy as np
import pytest
from scipy import integrate, stats

import clinbayes as cb
from clinbayes.engines.normal_linear import Jeffreys, Model, OnPrecision, fit
from clinbayes.priors import Cauchy, Gamma, HalfCauchy, HalfNormal, HalfT, LogNormal, Normal, Uniform

Y, SE = np.array([-0.5, -0.1, -0.7, 0.1, -0.3]), np.array([0.2, 0.25, 0.3, 0.15, 0.35])
LEVELS = np.array([0.025, 0.5, 0.975])

DATA = {
    "five": (Y, SE),
    "one": (Y[:1], SE[:1]),
    "thousandfold": (np.array([0.3, 0.31, -1.0, 2.0]), np.array([0.001, 0.004, 0.5, 1.0])),
    "conflict": (np.array([-9.0, 0.0, 12.0]), np.array([0.1, 0.2, 0.1])),
}
# Each prior beside SciPy's own density.
PRIORS = {
    "half-normal": (HalfNormal(0.5), stats.halfnorm(0, 0.5).pdf),
    "half-Cauchy": (HalfCauchy(1), stats.halfcauchy(0, 1).pdf),
    "half-t": (HalfT(3, 0.3), lambda t: 2 * stats.t.pdf(t, 3, 0, 0.3)),
    "uniform": (Uniform(0, np.e), stats.uniform(0, np.e).pdf),
    "log-normal": (LogNormal(-1, 1.5), stats.lognorm(1.5, 0, np.exp(-1)).pdf),
    "singular gamma": (Gamma(0.5, 2), stats.gamma(0.5, 0, 0.5).pdf),
    "precision": (OnPrecision(Gamma(0.001, 0.001)), lambda t: 2 * t * stats.invgamma.pdf(t * t, 0.001, 0, 0.001)),
}


def given(y, se, tau):
    """The likelihood, and the means and sds of mu, a new study and the first study, by conditioning a joint normal."""
    covariance = 4 + np.diag(se**2 + tau**2)
    cross = 4 + np.outer([0, 0, tau**2], np.eye(len(y))[0])
    gain = np.linalg.solve(covariance, cross.T).T
    variance = 4 + np.array([0, tau**2, tau**2]) - (gain * cross).sum(axis=1)
    log = -(y @ np.linalg.solve(covariance, y) + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
    return np.exp(log), gain @ y, np.sqrt(np.maximum(variance, 1e-12))


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("prior", PRIORS)
def test_quantiles_and_evidence_match_a_precise_integral(data, prior):
    (y, se), (ours, density) = DATA[data], PRIORS[prior]
    posterior = fit(y, se, Normal(0, 2), ours)
    quantiles = np.array([posterior[name].ppf(LEVELS) for name in ("mu", "prediction", "theta[0]")])
    taus = posterior["tau"].ppf(LEVELS)

    def integrand(log_tau):
        tau = np.exp(log_tau)
        likelihood, means, sds = given(y, se, tau)
        below = stats.norm._cdf((quantiles - means[:, None]) / sds[:, None])
        return tau * density(tau) * likelihood * np.r_[1, below.ravel(), tau < taus]

    cuts = [-10, -5, 1, 3, *np.log(taus)]
    total, *below = integrate.quad_vec(integrand, -40, 18, epsabs=0, epsrel=1e-7, points=cuts)[0]
    assert posterior.ok
    assert np.array(below) / total == pytest.approx(np.tile(LEVELS, 4), abs=2e-6)
    assert posterior.log_evidence.value == pytest.approx(np.log(total), abs=1e-6)


def test_jeffreys_prior():
    def density(tau):
        return np.sqrt(np.sum((tau / (SE**2 + tau**2)) ** 2)) * given(Y, SE, tau)[0]

    posterior = fit(Y, SE, Normal(0, 2), Jeffreys())
    median = float(posterior["tau"].ppf(0.5))
    assert integrate.quad(density, 0, median)[0] == pytest.approx(integrate.quad(density, median, 1e3)[0], rel=1e-5)
    assert posterior.log_evidence is None


def test_moments_that_do_not_exist_are_withheld():
    # With one study the posterior tail of tau is the half-Cauchy's times 1 / tau: a mean, but no sd.
    posterior = fit(Y[:1], SE[:1], Normal(0, 2), HalfCauchy(1))
    assert [moment is None for moment in posterior["tau"].moments()] == [False, True]
    assert posterior.summary("prediction").sd is None
    assert None not in fit(Y[:1], SE[:1], Normal(0, 2), Uniform(0, 4))["tau"].moments()


@pytest.mark.parametrize(
    "prior", [Cauchy(0, 0.707), cb.as_prior("0.7*normal(mean=1, sd=0.2) + 0.3*normal(mean=0, sd=2)")]
)
def test_other_priors_on_mu(prior):
    @cache
    def density(mu):
        return prior.pdf(mu) * np.prod(stats.norm.pdf(Y, mu, SE))

    posterior, total = fit(Y, SE, prior, None), integrate.quad(density, -3, 3, epsabs=0)[0]
    assert posterior.log_evidence.value == pytest.approx(np.log(total), abs=1e-5)
    assert posterior["mu"].cdf(-0.1) == pytest.approx(integrate.quad(density, -3, -0.1)[0] / total, abs=1e-5)


def test_regression_matches_the_joint_normal():
    x = np.array([[1.0, 0], [2, 1], [4, 0], [0, 1], [3, 1]])
    design, means, sds = np.column_stack([np.ones(5), x]), np.array([0.1, -0.2, 0]), np.array([2, 0.5, 1])
    covariance = (design * sds**2) @ design.T + np.diag(SE**2 + 0.09)
    found = Model(Y, SE, Normal(0.1, 2), x, [Normal(-0.2, 0.5), Normal(0, 1)]).given(np.array([0.3]))
    gain = (design * sds**2).T @ np.linalg.inv(covariance)
    assert found.log_likelihood.item() == pytest.approx(stats.multivariate_normal(design @ means, covariance).logpdf(Y))
    assert found.mean.ravel() == pytest.approx(means + gain @ (Y - design @ means))
    assert found.covariance[0, 0] == pytest.approx(np.diag(sds**2) - gain @ (design * sds**2))


def test_many_studies_and_a_large_offset():
    rng = np.random.default_rng(1)
    se = rng.uniform(0.1, 0.5, 3000)
    y = rng.normal(0, np.hypot(se, 0.3))
    near, far = (fit(y + shift, se, Normal(shift, 2), HalfNormal(0.5)) for shift in (0, 1e7))
    assert far.effects()[:, :4] - 1e7 == pytest.approx(near.effects()[:, :4], abs=1e-6)
    assert near["tau"].ppf(0.001) < 0.3 < near["tau"].ppf(0.999)


def test_a_t_prior_with_many_studies():
    y, prior = np.random.default_rng(1).normal(0.5, 1, 1500), Cauchy(0, 0.1)
    mu = np.linspace(0.3, 0.7, 4001)
    cdf = integrate.cumulative_simpson(prior.pdf(mu) * stats.norm.pdf(mu, y.mean(), 1500**-0.5), x=mu, initial=0)
    assert fit(y, np.ones(1500), prior, None)["mu"].cdf(mu) == pytest.approx(cdf / cdf[-1], abs=1e-4)


def test_stacked_summaries_are_each_study_s_own():
    posterior = fit(Y, SE, Normal(0, 2), HalfCauchy(1))
    for interval in ("eti", "hdi"):
        each = [list(posterior.summary(name, 0.9, interval).row().values()) for name in posterior.names("theta")]
        assert posterior.effects(0.9, interval) == pytest.approx(np.array(each), abs=1e-4)


def test_draws_are_joint():
    posterior = fit(Y, SE, Normal(0, 2), HalfNormal(0.5))
    draws = posterior.resample(20_000, np.random.default_rng(1))
    assert stats.kstest((draws["prediction"] - draws["mu"]) / draws["tau"], "norm").pvalue > 1e-3
    assert stats.kstest(draws["theta"][:, 2], posterior["theta[2]"].cdf).pvalue > 1e-3
    assert posterior.draws.posterior["theta"].shape == (4, 1000, 5)
