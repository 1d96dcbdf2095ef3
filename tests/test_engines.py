"""Every engine on targets whose answers are known in closed form or by SciPy's quadrature."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import logsumexp

import clinbayes as cb
from clinbayes.engines.tensor import cache, compile
from clinbayes.engines.tensor.density import Density
from clinbayes.priors import Gamma, Normal
from clinbayes.templates import diagnostic_tests

Y = np.array([2.1, 3.4, 1.9, 5.0, 2.8, 3.9, 2.2, 4.1])


def normal_gamma(y=Y, rate=1.0):
    """Conjugate: precision ~ Gamma(2, rate), mu ~ Normal(0, precision / 4)."""
    with pm.Model() as model:
        precision = Gamma(2, rate).to_pymc("precision")
        mu = pm.Normal("mu", 0, tau=precision / 4)
        pm.Normal("y", mu, tau=precision, observed=pm.Data("data", y))
        pm.Deterministic("sd", precision**-0.5)
    return model


def exact(y=Y):
    count = len(y) + 0.25
    shape, rate = 2 + len(y) / 2, 1 + (np.sum(y**2) - y.sum() ** 2 / count) / 2
    marginals = {
        "precision": Gamma(shape, rate),
        "mu": cb.priors.StudentT(2 * shape, y.sum() / count, np.sqrt(rate / shape / count)),
    }
    return cb.Posterior("Closed form.", marginals=marginals)


def conditionals(prior_rate=1.0, walk=False):
    def precision(s):
        law = Gamma(2 + (len(Y) + 1) / 2, prior_rate + (((Y - s["mu"][:, None]) ** 2).sum(1) + s["mu"] ** 2 / 4) / 2)
        return cb.Unnormalised(law.logpdf, positive=True) if walk else law

    def mu(s):
        return Normal(Y.sum() / (len(Y) + 0.25), (s["precision"] * (len(Y) + 0.25)) ** -0.5)

    return cb.Conditionals(
        {"precision": precision, "mu": mu}, lambda n, rng: {"precision": rng.gamma(2, size=n), "mu": rng.normal(size=n)}
    )


def multiplicative(hastings):
    """A log-normal step for the precision, which is not symmetric."""

    def draw(x, rng):
        return np.column_stack(
            [x[:, 0] * np.exp(0.7 * rng.normal(size=len(x))), x[:, 1] + 0.8 * rng.normal(size=len(x))]
        )

    return cb.Proposal(draw, (lambda y, x: -np.log(y[:, 0])) if hastings else None)


ENGINES = {
    "integrate": cb.integrate,
    "NUTS": cb.sample,
    "random walk": cb.metropolis,
    "independence": lambda model: cb.metropolis(model, proposal=cb.independence(Gamma(2, 3), cb.priors.Cauchy(3, 0.5))),
    "any proposal": lambda model: cb.metropolis(model, proposal=multiplicative(hastings=True)),
    "Gibbs": lambda model: cb.gibbs(model, conditionals()),
    "Metropolis-within-Gibbs": lambda model: cb.gibbs(model, conditionals(walk=True)),
}


@pytest.mark.parametrize("engine", ENGINES)
def test_an_engine_finds_the_conjugate_posterior(engine):
    posterior, truth = ENGINES[engine](normal_gamma()), exact()
    assert posterior.ok
    for level in (0.05, 0.5, 0.9):
        mu = posterior.probability("mu", below=truth["mu"].ppf(level))
        sd = posterior.probability("sd", above=truth["precision"].ppf(level) ** -0.5)
        for found in (mu, sd):
            assert abs(found.value - level) < 4 * found.error < (4e-4 if engine == "integrate" else 0.05)
    assert az.summary(posterior.draws, round_to="none").loc["mu", "mean"] == pytest.approx(
        truth["mu"].location, abs=0.03
    )


@pytest.mark.parametrize("engine", ["integrate", "NUTS", "random walk"])
def test_a_seed_fixes_the_result(engine):
    first, again, other = (ENGINES[engine](normal_gamma(), seed=seed).values["mu"] for seed in (3, 3, 4))
    assert np.array_equal(first, again)
    assert first[0, 0] != other[0, 0]


def test_cross_check_passes_a_right_model_and_lists_every_engine():
    report = cb.cross_check(normal_gamma(), conditionals=conditionals(), seed=1)
    assert report.ok
    engines = list(report.tables["engines"].engine.unique())
    assert engines == ["integration", "NUTS", "importance sampling", "Gibbs", "Metropolis"]


def test_cross_check_fails_on_a_wrong_conditional_and_does_not_use_it():
    report = cb.cross_check(normal_gamma(), conditionals=conditionals(prior_rate=1.01))
    assert [check.name for check in report.failures] == ["Gibbs: the conditional of precision is the model's"]
    assert "Gibbs" not in set(report.tables["engines"].engine)
    with pytest.raises(ValueError, match="precision"):
        cb.gibbs(normal_gamma(rate=2), conditionals())


def test_cross_check_fails_on_a_dropped_hastings_term():
    wrong = cb.metropolis(normal_gamma(), proposal=multiplicative(hastings=False))
    assert wrong.ok  # convergence diagnostics cannot see it
    report = cb.cross_check(normal_gamma(), others={"wrong": wrong})
    assert [check.name for check in report.failures] == ["wrong agrees with integration"]


def test_conditionals_for_other_variables_are_reported():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("centre"), observed=Y)
    assert [check.status for check in cb.check_conditionals(model, conditionals())] == ["fail"]


def test_new_data_and_priors_do_not_compile_again():
    cb.sample(normal_gamma(), draws=500)
    before = compile._compile_native.cache_info().misses, compile._compile_batched.cache_info().misses
    other = Y[:5] * 10
    posterior = cb.sample(normal_gamma(other))
    assert (compile._compile_native.cache_info().misses, compile._compile_batched.cache_info().misses) == before
    found = posterior.probability("mu", below=exact(other)["mu"].ppf(0.3))
    assert abs(found.value - 0.3) < 4 * found.error


def test_sample_reports_failure_on_a_funnel_after_trying_harder():
    with pm.Model() as funnel:
        pm.Normal("x", 0, pm.math.exp(pm.Normal("v", 0, 6)), shape=6)
    posterior = cb.sample(funnel, draws=50)
    assert not posterior.ok
    assert "attempt 4" in posterior.method


def test_an_index_past_the_end_is_refused_not_sampled():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("u", shape=3)[pm.Data("group", [1, 2, 3])], observed=[0.0, 1, 2])
    with pytest.raises(ValueError, match="past the end"):
        cb.sample(model)


def two_arms(treated, control, sd=10.0):
    with pm.Model() as model:
        risk, ratio = pm.Uniform("risk"), pm.Deterministic("rr", pm.math.exp(Normal(0, sd).to_pymc("log_rr")))
        for name, (events, total), p in (("control", control, risk), ("treated", treated, risk * ratio)):
            pm.Binomial(name, pm.Data(f"n_{name}", total), p, observed=pm.Data(f"y_{name}", events))
    return model


def two_arms_by_grid(treated, control, sd=10.0):
    """P(RR < 1) and the log evidence, by the midpoint rule over the triangles either side of RR = 1."""
    u = (np.arange(1500) + 0.5) / 1500
    halves = []
    for lower in (True, False):
        larger, log_ratio = u[:, None] ** 2, 80 * u**3
        risks = (larger * np.exp(-log_ratio), larger)[:: 1 if lower else -1]
        jacobian = 2 * u[:, None] * 240 * u**2 * (1 if lower else np.exp(-log_ratio))
        terms = stats.binom.logpmf(*treated, risks[0]) + stats.binom.logpmf(*control, risks[1])
        halves.append(logsumexp(terms + stats.norm.logpdf(log_ratio, 0, sd), b=jacobian / 1500**2))
    return np.exp(halves[0] - logsumexp(halves)), logsumexp(halves)


@pytest.mark.parametrize(
    "arms",
    [((44, 124), (57, 125)), ((0, 20), (0, 20)), ((20, 20), (19, 20)), ((1, 30), (0, 30)), ((790, 8500), (850, 8500))],
)
def test_integrate_reaches_its_tolerance_with_an_honest_error(arms):
    posterior, (chance, evidence) = cb.integrate(two_arms(*arms)), two_arms_by_grid(*arms)
    found = posterior.probability("rr", below=1)
    assert posterior.ok
    assert abs(found.value - chance) < min(2e-4, 4 * found.error + 1e-5)
    assert posterior.log_evidence.value == pytest.approx(evidence, abs=4 * posterior.log_evidence.error + 1e-5)


def test_the_stated_error_of_integration_is_the_real_one():
    density, cut = Density(normal_gamma()), exact()["mu"].ppf(0.2)
    found = [cb.integrate(density, seed=seed, tolerance=1e-2).probability("mu", below=cut) for seed in range(25)]
    real = np.sqrt(np.mean([(p.value - 0.2) ** 2 for p in found]))
    assert 0.6 < real / np.mean([p.error for p in found]) < 1.5


def test_integrate_finds_a_posterior_far_from_its_start_in_awkward_units():
    with pm.Model() as model:
        line = pm.Normal("a", 0, 1e7) + pm.Normal("b", 0, 1e3) * np.array([2019.0, 2021])
        pm.Normal("y", line, 0.01, observed=[1e6, 1e6 + 1])
    posterior = cb.integrate(model)
    assert posterior.ok
    assert posterior.probability("b", below=0.51).value == pytest.approx(stats.norm.cdf(np.sqrt(2)), abs=2e-4)


@pytest.mark.parametrize("distance", [3, 30])
def test_a_second_mode_fails_a_check(distance):
    with pm.Model() as model:
        pm.Normal("y", abs(pm.Normal("x", 0.5, 50)), 0.2, observed=float(distance))
    assert "one mode" in [check.name for check in cb.integrate(model).checks if check.status == "fail"]


def test_integrate_refuses_a_large_model():
    with pm.Model() as model:
        pm.Normal("x", shape=5)
    with pytest.raises(ValueError, match="model has 5"):
        cb.integrate(model)


def test_a_discrete_variable_works_in_every_engine():
    with pm.Model() as model:
        pm.Binomial("seen", pm.Poisson("n", 10), 0.4, observed=3)
    report = cb.cross_check(model)
    assert report.ok
    # The unseen are Poisson with mean 6.
    assert report.posterior.probability("n", below=9).value == pytest.approx(stats.poisson.cdf(5, 6), abs=2e-4)


def test_the_batched_density_is_pymcs_even_beside_an_invalid_point():
    with pm.Model(coords={"site": ["a", "b"]}) as model:
        shares, p = pm.Dirichlet("shares", np.ones(3)), pm.Beta("p", 2, 2, dims="site")
        pm.Binomial("y", 10, 3 * shares[0] * p, observed=[3, 4])
    density, peer = Density(model), model.compile_logp(mode="FAST_COMPILE")
    points = np.random.default_rng(1).normal(0, 2, (40, 4))
    expected = [float(peer({"shares_simplex__": x[:2], "p_logodds__": x[2:]})) for x in points]
    assert np.isinf(expected).any() and np.isfinite(expected).any()
    assert density(points) == pytest.approx(expected)
    assert density.unconstrain(density.variables(points)) == pytest.approx(points)
    assert density.posterior("", points[None]).names("p") == ["p[a]", "p[b]"]


def test_a_fingerprint_sees_an_edit_but_not_a_rewording():
    def reworded():
        with pm.Model() as model:
            tau = pm.Gamma("tau", 2, 1)
            pm.Normal("weights", pm.Normal("centre", 0, 2 / pm.math.sqrt(tau)), tau**-0.5, observed=Y[::-1])
        return model

    published, check = cb.published.fingerprint(normal_gamma()), cb.Check("a number", "pass")
    for model, status in [(reworded(), "pass"), (normal_gamma(rate=1.001), "skip"), (normal_gamma(Y + 1e-3), "skip")]:
        assert cb.published.if_unchanged([check], published, model)[0].status == status


def test_a_damaged_or_foreign_cache_file_is_never_used(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "folder", lambda: tmp_path)

    def density_at_zero(mean):
        compile._compile_batched.cache_clear()
        with pm.Model() as model:
            pm.Normal("x", mean, 1.0)
        return Density(model)(np.zeros(1))

    for mean in (1.5, 1.5, 0.0):  # a miss, a hit, and another structure
        assert density_at_zero(mean) == pytest.approx(stats.norm.logpdf(mean))
    one, other = tmp_path.iterdir()
    contents = one.read_bytes(), other.read_bytes()
    one.write_bytes(contents[1])
    other.write_bytes(contents[0])
    assert density_at_zero(2.5) == pytest.approx(stats.norm.logpdf(2.5))
    for stored in (one, other):
        stored.write_bytes(stored.read_bytes()[:-100])
    assert density_at_zero(2.5) == pytest.approx(stats.norm.logpdf(2.5))


def test_a_prior_is_read_from_the_model():
    with pm.Model() as model:
        scale = pm.Gamma("scale", alpha=3, beta=200)
        pm.Normal("effect", 0, scale)
        pm.Normal("far", 5000, 2)
    p = np.array([0.001, 0.3, 0.975])
    assert cb.prior_of(model, "scale").ppf(p) == pytest.approx(stats.gamma(3, scale=1 / 200).ppf(p), rel=1e-4)
    assert cb.prior_of(model, "far").ppf(p) == pytest.approx(stats.norm(5000, 2).ppf(p), abs=1e-3)
    with pytest.raises(ValueError, match="no other variable"):
        cb.prior_of(model, "effect")


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_integrate_reaches_a_tail_that_turns_along_one_axis(seed):
    """Near a prevalence of 0, the specificity stops following it. The reference is `prevalence`'s exact sum."""
    model = diagnostic_tests.model(cb.read_data(diagnostic_tests.FILE, diagnostic_tests.COLUMNS))
    exact = cb.prevalence("50/3330", sensitivity="103/122", specificity="399/401").posterior["prevalence"]
    found = cb.integrate(model, seed=seed, tolerance=1e-3).probability("prevalence", below=exact.ppf(0.025))
    assert found.value == pytest.approx(0.025, abs=3 * found.error)
