"""Importance sampling: right where it passes its checks, and failing them on posteriors that it cannot do."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, gammaln

import clinbayes as cb
from case_studies import rats, surgical
from clinbayes.engines.choice import solve
from clinbayes.engines.tensor.density import Density


def regression(design, y, prior_sd):
    """Conjugate: precision ~ Gamma(2, 1), and each slope ~ Normal(0, prior_sd / sqrt(precision))."""
    with pm.Model() as model:
        precision = pm.Gamma("precision", 2, 1)
        slopes = pm.Normal("b", 0, pm.Data("prior_sd", prior_sd) / precision**0.5, shape=len(prior_sd))
        pm.Normal("y", pm.Data("x", design) @ slopes, tau=precision, observed=pm.Data("outcome", y))
    return model


def closed_form(design, y, prior_sd):
    """The normal-gamma posterior and evidence (Murphy 2012, Machine Learning, section 7.6.3)."""
    scaled = design * prior_sd
    covariance = np.linalg.inv(scaled.T @ scaled + np.eye(len(prior_sd)))
    mean = covariance @ scaled.T @ y
    shape, rate = 2 + len(y) / 2, 1 + (np.sum((y - scaled @ mean) ** 2) + mean @ mean) / 2
    evidence = (np.linalg.slogdet(covariance)[1] - len(y) * np.log(2 * np.pi)) / 2 + gammaln(shape)
    slope = stats.t(2 * shape, mean[1] * prior_sd[1], prior_sd[1] * np.sqrt(covariance[1, 1] * rate / shape))
    return {"precision": stats.gamma(shape, scale=1 / rate), "b[1]": slope}, evidence - shape * np.log(rate)


def unscaled(rows, columns):
    """An intercept, a calendar year, a platelet count and some standard covariates."""
    rng = np.random.default_rng(1)
    design = rng.normal(size=(rows, columns))
    y = design.sum(axis=1) + rng.normal(size=rows)
    design[:, :3] = [1, 2015, 250_000] + design[:, :3] * [0, 3, 60_000]
    return design, y, np.r_[1e4, 10, 1e-2, np.full(columns - 3, 10.0)]


def assert_matches(posterior, marginals):
    assert posterior.ok
    for name, marginal in marginals.items():
        for level in (0.025, 0.5, 0.975):
            found = posterior.probability(name, below=marginal.ppf(level))
            assert abs(found.value - level) < 4 * found.error < 0.045


@pytest.mark.parametrize(("rows", "columns"), [(15, 4), (1000, 99)])
def test_a_regression_on_unscaled_covariates_has_its_closed_form(rows, columns):
    data = unscaled(rows, columns)
    density, (marginals, evidence) = Density(regression(*data)), closed_form(*data)
    posterior = cb.importance(density)
    assert_matches(posterior, marginals)
    assert posterior.effective_size >= 4000
    assert abs(posterior.log_evidence.value - evidence) < 4 * posterior.log_evidence.error < 0.08
    assert "native" not in vars(density)  # nothing was compiled


@settings(max_examples=5)
@given(st.floats(-6, 6), st.permutations(range(30)))
def test_units_and_the_order_of_rows_do_not_matter(log_unit, order):
    design, y, prior_sd = unscaled(30, 4)
    units = np.array([1, 1, 1, 10**log_unit])
    posterior = cb.importance(regression(design[order] * units, y[order], prior_sd / units))
    assert_matches(posterior, closed_form(design, y, prior_sd)[0])


def test_a_skewed_logistic_regression_has_its_closed_form():
    events, totals = np.array([1, 2, 3, 9, 5]), np.array([12, 10, 30, 10, 9])
    with pm.Model() as model:  # a logistic prior on the log odds is a uniform one on the risk
        pm.Binomial("y", totals, logit_p=pm.Logistic("log_odds", shape=5), observed=events)
    posterior = cb.importance(model).derive(risk=lambda values: expit(values["log_odds"]))
    assert_matches(posterior, {f"risk[{i}]": stats.beta(1 + events[i], 1 + totals[i] - events[i]) for i in range(5)})


def eight_schools(centred):
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        effect = pm.Normal("effect", mu, tau, shape=8) if centred else mu + tau * pm.Normal("z", shape=8)
        pm.Normal("y", effect, np.array([15.0, 10, 16, 11, 9, 11, 10, 18]), observed=[28, 8, -3, 7, -1, 1, 18, 12])
    return model


def squared(height=100.0):
    with pm.Model() as model:
        mean = pm.Normal("theta", 0.5, 10) ** 2 + pm.Normal("other", 0, 0.1, shape=5).sum()
        pm.Normal("y", mean, 1, observed=height)
    return model


def label_switching():
    y = np.random.default_rng(1).normal(np.repeat([-3, 8], [15, 25]))
    with pm.Model() as model:
        means, sds = pm.Normal("mu", 0, 20, shape=2), pm.HalfNormal("sd", 5, shape=2)
        pm.NormalMixture("y", pm.Dirichlet("w", np.ones(2)), means, sds, observed=y)
    return model


def heavy_tail(df, others):
    with pm.Model() as model:
        pm.StudentT("heavy", nu=df)
        pm.Normal("light", shape=others)
    return model


def failures(posterior):
    return [check.name for check in posterior.checks if check.status == "fail"]


HARD = {
    "centred schools": lambda: eight_schools(centred=True),
    "surgical": surgical.logit_normal,
    "rats": rats.model,
    "a Cauchy tail": lambda: heavy_tail(1, 5),
    "one t tail among many normal ones": lambda: heavy_tail(3, 40),
}


@pytest.mark.parametrize("name", HARD)
def test_funnels_and_heavy_tails_are_rejected(name):
    density = Density(HARD[name]())
    assert not any(cb.importance(density, seed=seed).ok for seed in range(3))


def test_non_centred_schools_are_rejected_unless_both_tails_are_right():
    y, se = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    tau = np.geomspace(1e-4, 1e3, 800)
    mass = np.array([stats.multivariate_normal(cov=25 + np.diag(se**2 + t**2)).pdf(y) for t in tau])
    mass *= stats.halfcauchy.pdf(tau, scale=5) * tau
    cuts = np.interp([0.025, 0.975], (np.cumsum(mass) - mass / 2) / mass.sum(), tau)
    density = Density(eight_schools(centred=False))
    for seed in range(6):
        posterior = cb.importance(density, seed=seed)
        assert not posterior.ok or posterior["tau"].cdf(cuts) == pytest.approx([0.025, 0.975], abs=0.01)


@pytest.mark.parametrize("model", [squared, lambda: squared(900.0), label_switching])
def test_a_second_mode_is_found_although_the_weights_look_fine(model):
    assert failures(cb.importance(model())) == ["one mode"]


def test_a_discrete_model_is_refused():
    with pm.Model() as model:
        pm.Poisson("n", 10)
    with pytest.raises(ValueError, match="continuous"):
        cb.importance(model)


def test_the_normal_approximation_of_a_normal_posterior_is_exact_and_compiles_nothing():
    with pm.Model() as model:
        line = pm.Flat("a") + pm.Flat("b") * np.array([2019.0, 2021])
        pm.Normal("y", line, 0.5, observed=[1000, 1001])
    density = Density(model)
    assert_matches(cb.normal_approximation(density), {"b": stats.norm(0.5, 0.5 / np.sqrt(2))})
    assert "native" not in vars(density)


def test_solve_takes_the_cheapest_engine_that_passes():
    assert solve(regression(*unscaled(12, 3))).engine == "integration"
    assert solve(regression(*unscaled(600, 3))).engine == "importance sampling"
    assert solve(regression(*unscaled(40, 4))).engine == "importance sampling"


def test_solve_falls_back_to_nuts_and_keeps_a_second_mode_that_its_chains_miss():
    with pm.Model() as model:  # every chain starts beside the positive root
        theta = pm.Normal("theta", 0, 100, initval=30)
        pm.Normal("y", theta**2 + pm.Normal("other", 0, 0.1, shape=5).sum(), 1, observed=900.0)
    engine, posterior = solve(model)
    assert (engine, failures(posterior)) == ("NUTS", ["one mode"])
