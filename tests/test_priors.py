"""Priors: the families against SciPy and PyMC, the text form, and priors made from priors or data."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

import clinbayes as cb
from clinbayes import priors

SCIPY = {
    "normal(mean=1, sd=2)": stats.norm(1, 2),
    "studentt(df=5, location=1, scale=2)": stats.t(5, 1, 2),
    "cauchy(location=1, scale=2)": stats.cauchy(1, 2),
    "halfnormal(scale=0.5)": stats.halfnorm(scale=0.5),
    "halfcauchy(scale=2)": stats.halfcauchy(scale=2),
    "lognormal(meanlog=-1, sdlog=0.7)": stats.lognorm(0.7, scale=np.exp(-1)),
    "gamma(shape=2, rate=10)": stats.gamma(2, scale=0.1),
    "inversegamma(shape=3, scale=0.15)": stats.invgamma(3, scale=0.15),
    "exponential(rate=4)": stats.expon(scale=0.25),
    "beta(2, 7)": stats.beta(2, 7),
    "scaledbeta(a=2, b=7, lower=-5, upper=100)": stats.beta(2, 7, -5, 105),
    "uniform(lower=-1, upper=4)": stats.uniform(-1, 5),
}
LEVELS = np.array([0.001, 0.2, 0.5, 0.9, 0.999])
# Green's twelve hospitals.
DEATHS = [0, 18, 8, 46, 8, 13, 9, 31, 14, 8, 29, 24]
OPERATIONS = [47, 148, 119, 810, 211, 196, 148, 215, 207, 97, 256, 360]


@pytest.mark.parametrize("text", SCIPY)
def test_a_family_agrees_with_scipy_and_prints_as_typed(text):
    prior, peer = cb.as_prior(text), SCIPY[text]
    x = peer.ppf(LEVELS)
    assert str(prior) == text
    assert prior.ppf(LEVELS) == pytest.approx(x)
    assert prior.ppf(np.array([0.0, 1.0])) == pytest.approx(peer.support())
    assert prior.cdf(x) == pytest.approx(LEVELS)
    assert prior.sf(x) == pytest.approx(1 - LEVELS)
    assert prior.logpdf(np.r_[x, -7.0]) == pytest.approx(peer.logpdf(np.r_[x, -7.0]))
    expected = (None, None) if "cauchy" in text else pytest.approx((peer.mean(), peer.std()))
    assert prior.moments() == expected
    assert stats.kstest(prior.sample(np.random.default_rng(1), 2000), peer.cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    "text",
    [
        *SCIPY,
        "halft(df=4, scale=2)",
        "0.8*beta(30, 10) + 0.2*beta(1, 1)",
        "0.5*gamma(shape=2, rate=1) + 0.5*halfnormal(scale=1)",
    ],
)
def test_the_pymc_variable_has_the_same_density(text):
    prior = cb.as_prior(text)
    with pm.Model() as model:
        prior.to_pymc("x")
    check = cb.check_density(text, model, lambda at: prior.logpdf(at["x"]), {"x": prior.ppf(LEVELS)}, normalised=True)
    assert check.status == "pass"


def test_the_half_t_has_scipys_moments():
    t = stats.t(4, scale=2)
    mean = t.expect(abs)
    assert priors.HalfT(4, 2).moments() == pytest.approx((mean, np.sqrt(t.var() - mean**2)))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Normal(0, variance=4)", "normal(mean=0, sd=2)"),
        ("normal(mean=−1, precision=0.0001)", "normal(mean=-1, sd=100)"),
        ("gamma(2, scale=10)", "gamma(shape=2, rate=0.1)"),
        (" half-normal(sd=0.5) ", "halfnormal(scale=0.5)"),
        ("0.8 beta(30, 10) + .2 beta(1,1)", "0.8*beta(30, 10) + 0.2*beta(1, 1)"),
    ],
)
def test_conventions_are_converted(typed, meant):
    assert str(cb.as_prior(typed)) == meant


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("normal(0, 0.0001)", "sd=, variance= or precision="),
        ("gamma(2, 10)", "rate= or scale="),
        ("exponential(2)", "rate= or scale="),
        ("normal(0, sd=1, variance=1)", "once"),
        ("normal(mean=0, sd=-1)", "sd must be above 0"),
        ("beta(0, 1)", "a must be above 0"),
        ("beta(0,5, 0,5)", "decimal point"),
        ("uniform(2, 1)", "lower must be below upper"),
        ("0.5*beta(1, 1) + 0.2*beta(2, 2)", "sum to 1"),
        ("normal(mean=1e999, sd=1)", "cannot be read"),
        ("print('hello')", "cannot be read"),
        ("", "cannot be read"),
    ],
)
def test_ambiguous_or_impossible_priors_are_refused(text, cause):
    with pytest.raises(cb.InputError, match=cause):
        cb.as_prior(text)


def test_prior_objects_are_validated_too():
    with pytest.raises(cb.InputError, match="sd must be above 0"):
        cb.as_prior(priors.Normal(0, -1))


@given(st.floats(-1e3, 1e3), st.floats(1e-3, 1e3), st.floats(0, 1))
def test_a_printed_prior_parses_back(mean, sd, weight):
    prior = priors.robust(priors.Normal(mean, sd), priors.Cauchy(0, 1), weight)
    back = cb.as_prior(str(prior))
    assert back.weights == pytest.approx(prior.weights, abs=1e-5)
    assert back.components[0].moments() == pytest.approx((mean, sd), rel=1e-5)


def test_a_mixture_has_its_components_quantiles_and_moments():
    mixture = cb.as_prior("0.3*normal(mean=-2, sd=1) + 0.7*normal(mean=3, sd=2)")
    x = mixture.ppf(LEVELS)
    assert 0.3 * stats.norm.cdf(x, -2, 1) + 0.7 * stats.norm.cdf(x, 3, 2) == pytest.approx(LEVELS)
    assert mixture.moments() == pytest.approx((1.5, np.sqrt(0.3 * 5 + 0.7 * 13 - 1.5**2)))


@pytest.mark.parametrize("text", ["beta(30, 10)", "gamma(shape=8, rate=40)", "normal(mean=1, sd=0.2)"])
def test_downweighting_keeps_the_mean_and_scales_the_weight(text):
    prior, unit = cb.as_prior(text), 2 if "normal" in text else None
    weaker = priors.downweight(prior, 0.25)
    assert weaker.moments()[0] == pytest.approx(prior.moments()[0])
    assert priors.weight_in_patients(prior, unit) == pytest.approx(100 if unit else 40)
    assert priors.weight_in_patients(weaker, unit) == pytest.approx(25 if unit else 10)


def test_empirical_bayes_by_moments_fills_in_greens_slide():
    for ddof, expected in enumerate([(3.645, 45.78), (3.335, 41.89)]):
        prior = priors.empirical_bayes(DEATHS, OPERATIONS, ddof=ddof)
        assert (prior.a, prior.b) == pytest.approx(expected, rel=2e-4)


def test_empirical_bayes_by_likelihood_maximises_scipys_marginal_laws():
    beta = priors.empirical_bayes(DEATHS, OPERATIONS, method="likelihood")
    gamma = priors.empirical_bayes(DEATHS, exposure=OPERATIONS, method="likelihood")
    for best, marginal in [
        ((beta.a, beta.b), lambda a, b: stats.betabinom.logpmf(DEATHS, OPERATIONS, a, b)),
        ((gamma.shape, gamma.rate), lambda a, b: stats.nbinom.logpmf(DEATHS, a, b / (b + np.array(OPERATIONS)))),
    ]:
        for nudge in [(1.01, 1), (0.99, 1), (1, 1.01), (1, 0.99), (1.01, 1.01), (0.99, 0.99)]:
            assert marginal(*np.multiply(best, nudge)).sum() < marginal(*best).sum()
    with pytest.raises(cb.InputError, match="no more than chance"):
        priors.empirical_bayes([10, 11, 9], [100, 100, 100], method="likelihood")


@pytest.mark.parametrize(
    ("parameter", "law", "outcomes", "natural"),
    [
        ("proportion", lambda p: stats.binom(7, p).logpmf, np.arange(8), expit),
        ("rate", lambda rate: stats.poisson(rate).logpmf, np.arange(80), lambda x: np.exp(x) + x**3 + 3),
        ("mean", lambda mean: stats.norm(mean, 1).logpdf, np.linspace(-20, 20, 4001), np.sinh),
        ("sd", lambda sd: stats.norm(0, sd).logpdf, np.linspace(-40, 40, 8001), np.exp),
    ],
)
def test_jeffreys_prior_is_invariant_under_reparametrisation(parameter, law, outcomes, natural):
    """The root of the information on another scale, from SciPy's likelihood, is our prior times the Jacobian."""
    gaps, h = [], 1e-5
    for x in (-1.0, -0.2, 0.5, 1.3):
        score = (law(natural(x + h))(outcomes) - law(natural(x - h))(outcomes)) / (2 * h)
        information = np.average(score**2, weights=np.exp(law(natural(x))(outcomes)))
        jacobian = (natural(x + h) - natural(x - h)) / (2 * h)
        gaps.append(0.5 * np.log(information) - priors.jeffreys(parameter).logpdf(natural(x)) - np.log(jacobian))
    assert np.ptp(gaps) < 1e-6


def test_jeffreys_priors_give_the_textbook_posteriors():
    assert cb.gamma_poisson(priors.jeffreys("rate"), 3, 10)[0] == priors.Gamma(3.5, 10)
    data = np.array([1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8])
    with pm.Model() as model:
        pm.Normal("y", priors.jeffreys("mean").to_pymc("mu"), priors.jeffreys("sd").to_pymc("sd"), observed=data)
    expected = stats.t.cdf(1, len(data) - 1, data.mean(), stats.sem(data))
    assert cb.integrate(model).probability("mu", below=1).value == pytest.approx(expected, abs=2e-4)


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=5))
def test_updating_in_batches_equals_updating_once(batches):
    prior = cb.as_prior("0.8*beta(30, 10) + 0.2*beta(1, 1)")
    counts = [(events, events + misses) for events, misses in batches]
    stepwise, once = (
        cb.in_sequence(cb.beta_binomial, prior, counts)[-1][0],
        cb.beta_binomial(prior, *np.sum(counts, 0))[0],
    )
    assert stepwise.components == once.components
    assert stepwise.weights == pytest.approx(once.weights)


def test_conjugate_evidence_is_scipys_marginal_law():
    assert cb.beta_binomial(priors.Beta(2, 5), 3, 12)[1] == pytest.approx(stats.betabinom.logpmf(3, 12, 2, 5))
    assert cb.gamma_poisson(priors.Gamma(2, 5), 3, 7)[1] == pytest.approx(stats.nbinom.logpmf(3, 2, 5 / 12))
    assert cb.normal_normal(priors.Normal(1, 3), 2, 4)[1] == pytest.approx(stats.norm.logpdf(2, 1, 5))


def test_a_reader_gets_three_figures_of_a_computed_parameter_and_all_of_a_typed_one():
    from clinbayes.priors import as_prior
    from clinbayes.priors.base import brief

    assert brief(as_prior("normal(mean=log(0.8), sd=0.123456)")) == "normal(mean=-0.223, sd=0.123456)"
    assert brief(as_prior("0.8*beta(0.700102, 1) + 0.2*beta(1, 1)")) == "0.8*beta(0.700102, 1) + 0.2*beta(1, 1)"
