"""Models that users write themselves: unusual distributions and operations, constraints, and mistaken hypotheses."""

import sys

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import clinbayes as cb
from clinbayes.engines.tensor import separation, stated

Y = np.array([0.1, 0.9, -0.3, 0.5, 1.4, 0.2])


def test_effects_that_sum_to_zero():
    with pm.Model(coords={"site": "abc"}) as model:
        pm.Normal("y", pm.ZeroSumNormal("z", dims="site"), 1, observed=Y[:3])
    exact = stats.multivariate_normal(np.zeros(3), 2 * np.eye(3) - 1 / 3).logpdf(Y[:3])
    assert cb.log_evidence(model).value == pytest.approx(exact, abs=1e-3)


def test_the_deviance_of_censored_times():
    with pm.Model() as model:
        pm.Censored("t", pm.Exponential.dist(pm.Gamma("rate", 2, 10)), None, 12, observed=[2.0, 5, 7, 12, 12, 12])
    # The rate is gamma(5, 60) after three events, so p_D is 2 * 3 * (log 5 - digamma 5).
    found = cb.comparison.criteria(model, cb.integrate(model))
    assert found.p_d == pytest.approx(6 * (np.log(5) - special.digamma(5)), abs=0.04)


def test_a_truncated_distribution_whose_constant_underflows():
    with pm.Model() as model:
        pm.Truncated("y", pm.Poisson.dist(pm.Gamma("rate", 2, 1)), lower=1, observed=[1, 2, 3, 1, 4])
    rate = np.linspace(1e-4, 20, 200_000)
    density = rate**12 * np.exp(-6 * rate) / (-np.expm1(-rate)) ** 5
    found = cb.integrate(model)
    assert found.ok
    assert found.summary("rate").mean == pytest.approx(np.average(rate, weights=density), abs=1e-3)


def test_an_ordering_is_not_ignored():
    with pm.Model() as model:
        cut = pm.Normal("cut", [-1, 1], 2, transform=pm.distributions.transforms.ordered)
        pm.Normal("y", cut, 1, observed=[0.3, 0])
    for simulate in (cb.abc, cb.evidence.prior_predictive, lambda m: cb.comparison.replicate(m, None, new=["cut"])):
        with pytest.raises(ValueError, match="constraint in the transform on 'cut'"):
            simulate(model)
    assert not cb.graphs.dag(model, elements=True).independent("y[0]", "y[1]")


def effects(mean=0.0, sd=2.0, y=Y):
    with pm.Model() as model:
        mu = pm.Normal("mu", mean, sd)
        pm.Deterministic("ratio", pm.math.exp(mu))
        pm.Normal("y", mu + 0.5 * pm.Normal("z", shape=len(y)), 0.3, observed=y)
    return model


def test_draws_serve_their_own_model_alone():
    def exact(mean, sd):
        return stats.multivariate_normal(np.full(6, mean), sd**2 + 0.34 * np.eye(6)).logpdf(Y)

    draws = cb.sample(effects())
    found = cb.model_bayes_factor(effects(), effects(-0.5, 0.15), posterior=draws)
    assert found.value == pytest.approx(exact(0, 2) - exact(-0.5, 0.15), abs=4 * found.error)
    with pytest.raises(ValueError, match="another model"):
        cb.log_evidence(effects(-0.5, 0.15), posterior=draws)


@pytest.mark.parametrize("null", [{"ratio": 1}, {"nothing": 0}, {}])
def test_a_null_fixes_free_variables(null):
    with pytest.raises(ValueError, match="free variables"):
        cb.model_bayes_factor(effects(), null)


def test_a_bayes_factor_needs_the_same_data_and_a_possible_null():
    with pytest.raises(ValueError, match="different observations"):
        cb.model_bayes_factor(effects(), effects(y=np.exp(Y)))
    with pm.Model() as model:
        pm.Binomial("y", 20, pm.Beta("p", 1, 1), observed=9)
    with pytest.raises(ValueError, match="impossible"):
        cb.model_bayes_factor(model, {"p": 50})


def test_a_discrete_variable_has_a_credible_set_and_criteria():
    y = np.array([0.8, 0.6])
    with pm.Model() as model:
        pm.Normal("y", pm.Bernoulli("z", 0.3), 1, observed=y)
    posterior = cb.integrate(model)  # P(z = 1) is 0.39
    assert [cb.decisions.credible_set(posterior["z"], level) for level in (0.5, 0.95)] == [[(0, 0)], [(0, 1)]]
    terms = stats.norm([[0], [1]]).pdf(y)
    exact = np.log([0.7, 0.3] @ terms.prod(axis=1) / ([0.7, 0.3] @ terms[:, ::-1])).sum()
    assert cb.comparison.criteria(model, posterior).loo == pytest.approx(-2 * exact, abs=0.02)


def test_hypotheses_and_losses_as_people_write_them():
    assert cb.bayes_factor("beta(1, 1)", "beta(10, 12)", [0.45, 0.55]).odds() == pytest.approx(
        (1 / np.diff(stats.beta.cdf([0.45, 0.55], 10, 12))[0] - 1) / 9
    )
    assert cb.priors.weight_in_patients("beta(3, 7)") == pytest.approx(10)
    near = cb.decisions.best_estimate(cb.priors.Normal(2, 1), lambda estimate, truth: abs(estimate - truth) > 0.5)
    assert near == pytest.approx(2, abs=0.02)
    found = cb.model_bayes_factor(effects(y=Y[:2]), {"z": 0})
    laws = [stats.multivariate_normal(np.zeros(2), 4 + noise * np.eye(2)) for noise in (0.34, 0.09)]
    assert found.value == pytest.approx(laws[0].logpdf(Y[:2]) - laws[1].logpdf(Y[:2]), abs=2e-3)


def test_a_categorical_variable_may_serve_as_an_index():
    chances = np.array([0.1, 0.3, 0.6])
    with pm.Model() as model:
        pm.Binomial("y", 10, pt.as_tensor(chances)[pm.Categorical("k", [0.5, 0.3, 0.2])], observed=4)
    joint = [0.5, 0.3, 0.2] * stats.binom.pmf(4, 10, chances)
    for posterior in (cb.integrate(model), cb.sample(model, draws=1000)):
        found = posterior.probability("k", above=1.5)
        assert found.value == pytest.approx(joint[2] / joint.sum(), abs=4 * found.error)


def normal_mean(link):
    with pm.Model() as model:
        pm.Normal("y", link(pm.Normal("mu")), 1, observed=Y)
    return model


def with_named_dimensions():
    with pm.Model(coords={"patient": range(6)}) as model:
        mean = pmd.Normal("mu") * pmd.Data("x", np.ones(6), dims="patient")
        pmd.Normal("y", mean, 1, observed=pmd.Data("seen", Y, dims="patient"), dims="patient")
    return model


def assert_conjugate(posterior):
    found = posterior.probability("mu", below=0.2)
    assert found.value == pytest.approx(stats.norm(Y.sum() / 7, 7**-0.5).cdf(0.2), abs=4 * found.error)


@pytest.mark.filterwarnings("ignore:The `pymc.dims` module")
@pytest.mark.parametrize(
    "build",
    [
        lambda: normal_mean(lambda mu: pytensor.ifelse(mu > 0, abs(mu), -abs(mu))),
        lambda: normal_mean(pytensor.wrap_py([pt.dscalar], [pt.dscalar])(lambda mu: np.array(float(mu)))),
        with_named_dimensions,
    ],
    ids=["ifelse", "no gradient", "named dimensions"],
)
def test_whatever_pymc_can_fit_is_fitted(build):
    model = build()
    integral = cb.integrate(model, tolerance=1e-3)
    assert_conjugate(integral)
    assert_conjugate(cb.sample(model))
    assert cb.comparison.replicate(model, integral)["y"].mean() == pytest.approx(Y.sum() / 7, abs=0.04)


def test_sampling_survives_a_failure_of_our_compiler(monkeypatch):
    monkeypatch.delattr(separation, "FrozenFunctionGraph")
    posterior = cb.sample(normal_mean(lambda mu: mu))
    assert posterior.ok and posterior.method.startswith("NUTS (pm.sample)")
    assert_conjugate(posterior)


def test_sampling_leaves_no_thread_state_behind():
    before = set(sys._current_exceptions())
    cb.sample(normal_mean(lambda mu: mu), draws=500)
    assert set(sys._current_exceptions()) <= before


def test_a_potential_of_data_is_scaled_as_likelihood():
    def survival(censored):
        with pm.Model() as model:
            rate = pm.Gamma("rate", 6, 10)
            pm.Potential("limit", pt.switch(rate < 30, 0, -np.inf))
            if censored:
                pm.Censored("t", pm.Exponential.dist(rate), None, 12, observed=[2.0, 5, 7, 12, 12, 12])
            else:
                pm.Exponential("t", rate, observed=[2.0, 5, 7])
                pm.Potential("survivors", -3 * 12 * rate)
        return model

    assert [term.name for term in stated.prior_terms(survival(False))] == ["rate", "limit"]
    posterior = cb.integrate(survival(True))
    one, other = (cb.evidence.power_scaling(survival(form), posterior).rows[0] for form in (True, False))
    assert one == pytest.approx(other)
