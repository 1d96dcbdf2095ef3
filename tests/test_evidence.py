"""Evidence, Bayes factors, decisions and prior checks, against closed forms and published values."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import gammaln, logsumexp

import clinbayes as cb
from case_studies.surgical import models as surgical
from clinbayes import decisions, evidence
from clinbayes.priors import Beta, Gamma, Normal

COUNTS = np.array([0, 1, 5, 2, 14, 0, 3, 7])


def binomial(events, total, prior=None):
    with pm.Model() as model:
        pm.Binomial("y", total, (prior or Beta(1, 1)).to_pymc("p"), observed=events)
    return model


def poisson_rates():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 0.7, 0.5, shape=8), observed=COUNTS)
    return model


def test_constants_are_kept():
    assert cb.log_evidence(binomial(3, 12)).value == pytest.approx(np.log(1 / 13), abs=1e-5)
    assert cb.log_evidence(binomial(2, 10)).value == pytest.approx(np.log(1 / 11), abs=1e-5)
    laplace = cb.model_bayes_factor(binomial(241945, 493472), {"p": 0.5})
    assert laplace.value == pytest.approx(86.70615, abs=2e-5)
    assert "decisive" in str(laplace)


def test_a_large_model_is_bridged():
    found = cb.log_evidence(poisson_rates())
    assert abs(found.value - stats.nbinom.logpmf(COUNTS, 0.7, 1 / 3).sum()) < 4 * found.error < 0.05


def test_over_50_seeds_of_nuts_the_stated_error_is_the_real_one():
    model, truth = poisson_rates(), stats.nbinom.logpmf(COUNTS, 0.7, 1 / 3).sum()
    scores = [(e.value - truth) / e.error for e in (cb.log_evidence(model, seed=seed, draws=600) for seed in range(50))]
    assert 0.7 < np.sqrt(np.mean(np.square(scores))) < 1.35  # the 99.9% range for 50 standard normal scores


def test_over_50_seeds_of_correlated_draws_the_stated_error_is_the_real_one():
    shapes, scores = np.array([0.5, 1, 2, 3, 9]), []
    for seed in range(50):
        rng = np.random.default_rng(seed)
        draws = np.log(rng.gamma(shapes, size=(4, 300, 5))).repeat(5, axis=1)
        found = evidence.bridge_sampling(lambda x: (shapes * x - np.exp(x)).sum(-1), draws, rng)
        scores.append((found.value - gammaln(shapes).sum()) / found.error)
    assert 0.7 < np.sqrt(np.mean(np.square(scores))) < 1.35


def flat():
    return pm.Flat("x")


def constrained():
    x = pm.Normal("x")
    pm.Potential("positive", pm.math.switch(x > 0, 0, -np.inf))
    return x


@pytest.mark.parametrize(
    ("prior", "reason"),
    [
        (flat, "'x' has a flat, improper prior"),
        (lambda: pm.HalfFlat("x"), "flat"),
        (constrained, "Potential 'positive'"),
        (
            lambda: pm.Normal("x", shape=3, transform=pm.distributions.transforms.ordered, initval=[-1, 0, 1]).sum(),
            "8[1-6]%",
        ),
        (lambda: pm.Normal("x", default_transform=pm.distributions.transforms.log, initval=1), "transform on 'x'"),
        (lambda: pm.CustomDist("x", logp=lambda x: -(x**2) / 2), "unnormalised"),
    ],
)
def test_a_flat_or_unnormalised_prior_is_refused(prior, reason):
    with pm.Model() as model:
        pm.Normal("y", prior(), observed=0.3)
    with pytest.raises(ValueError, match=reason):
        cb.log_evidence(model)


def test_truncated_and_hand_written_proper_priors_are_accepted():
    for prior, expected in [
        (lambda: pm.TruncatedNormal("x", 0, 1, lower=0), np.log(2 * stats.norm.cdf(0.15 / 0.5**0.5))),
        (lambda: pm.CustomDist("x", logp=lambda x: pm.logp(pm.Normal.dist(), x)), 0),
    ]:
        with pm.Model() as model:
            pm.Normal("y", prior(), observed=0.3)
        assert cb.log_evidence(model).value == pytest.approx(stats.norm.logpdf(0.3, 0, 2**0.5) + expected, abs=1e-4)


def test_the_default_t_test_with_a_shared_improper_prior():
    y = np.array([0.4, 1.9, -0.3, 1.1, 2.2, 0.8, 1.5])  # invented
    with pm.Model() as model:
        sd = cb.priors.jeffreys("sd").to_pymc("sd")
        pm.Normal("y", pm.Cauchy("delta", 0, 0.707) * sd, sd, observed=y)
    t, df = y.mean() / stats.sem(y), len(y) - 1
    expected = stats.cauchy(0, 0.707).expect(
        lambda d: stats.nct.pdf(t, df, d * np.sqrt(len(y))), lb=-8, ub=8
    ) / stats.t.pdf(t, df)
    assert cb.model_bayes_factor(model, {"delta": 0}, trusted=["sd", "sd_prior"]).odds() == pytest.approx(
        expected, rel=1e-3
    )


def test_a_point_null_in_a_tail_is_exact_and_never_smoothed():
    assert cb.bayes_factor(Normal(0, 1), Normal(0.6, 0.1), null=0).odds() == pytest.approx(6.566e6, rel=1e-4)
    with pytest.raises(ValueError, match="exact posterior"):
        cb.bayes_factor(Normal(0, 1), cb.Empirical(np.random.default_rng(1).normal(0.6, 0.1, (4, 100))), null=0)


def test_one_sided_and_interval_hypotheses():
    prior, posterior, after = Beta(1, 1), Beta(15, 7), stats.beta(15, 7)
    assert cb.bayes_factor(prior, posterior, (0, 0.5)).odds() == pytest.approx(after.sf(0.5) / after.cdf(0.5))
    assert cb.bayes_factor(prior, posterior, 0.5, (0.5, 1)).odds() == pytest.approx(2 * after.sf(0.5) / after.pdf(0.5))
    inside = after.cdf(0.55) - after.cdf(0.45)
    assert cb.bayes_factor(prior, posterior, (0.45, 0.55)).odds() == pytest.approx((1 - inside) / inside / 9)


def test_jeffreys_scale_odds_and_model_probabilities():
    words = [evidence.jeffreys_scale(np.log(factor)) for factor in (1, 3.1, 3.2, 1 / 11, 32, 101, np.inf)]
    assert words == ["slight", "slight", "substantial", "strong", "very strong", "decisive", "decisive"]
    assert evidence.BayesFactor(np.log(6)).probability(prior=0.25) == pytest.approx(2 / 3)
    assert evidence.bayes_factor_text(5000) == "1e+2171"
    found = evidence.model_probabilities({"a": -1000, "b": -1000 + np.log(3)}, prior={"a": 0.6, "b": 0.4})
    assert found == pytest.approx({"a": 1 / 3, "b": 2 / 3})


@pytest.mark.parametrize(("prior", "conflict"), [(Beta(30, 10), True), (Beta(1, 1), False), (Beta(2, 5), False)])
def test_prior_checks_find_a_conflict_only_where_there_is_one(prior, conflict):
    model = binomial(24, 100, prior)
    (scaled,) = evidence.power_scaling(model, cb.integrate(model)).rows
    (predicted,) = evidence.prior_predictive(model).rows
    assert ("conflicts" in scaled["reading"]) == conflict
    tail = stats.betabinom(100, prior.a, prior.b)
    assert predicted["p"] == pytest.approx(min(1, 2 * tail.cdf(24), 2 * tail.sf(23)), abs=0.09)  # four errors
    assert (predicted["p"] < 0.05) == conflict


def test_each_loss_gives_its_estimate():
    law, peer = Gamma(4, 2), stats.gamma(4, scale=0.5)
    for loss, expected in [
        ("quadratic", 2),
        ("absolute", peer.median()),
        ("zero-one", 1.5),
        (decisions.Asymmetric(under=9, over=1), peer.ppf(0.9)),
        (lambda estimate, truth: (estimate / truth - 1) ** 2, 1),  # E[1/x] / E[1/x²]
        (lambda estimate, truth: np.exp(estimate - truth) - (estimate - truth), 4 * np.log(1.5)),  # LINEX
    ]:
        assert decisions.best_estimate(law, loss) == pytest.approx(expected, rel=1e-5)
    with pytest.raises(cb.InputError, match="no mean"):
        decisions.best_estimate(cb.priors.Cauchy(0, 1))


def test_the_best_action_has_the_least_expected_loss():
    losses = {"treat": lambda p: 10 * (p < 0.3), "wait": lambda p: 3 * p, "refer": lambda p: 2}
    decision = decisions.best_action(Beta(10, 12), losses)
    assert decision.action == "treat"
    assert decision.expected_loss == pytest.approx(
        {"treat": 10 * stats.beta.cdf(0.3, 10, 12), "wait": 30 / 22, "refer": 2}, abs=1e-3
    )
    assert decisions.best_action(
        {"a": np.array([1, 3]), "b": np.array([2, 0])}, {"x": lambda d: d["a"] * d["b"]}
    ).expected_loss == {"x": 1}


@pytest.mark.parametrize("centre", [4, 400])
def test_a_credible_set_may_be_several_intervals(centre):
    two = cb.as_prior(f"0.5*normal(mean=-{centre}, sd=1) + 0.5*normal(mean={centre}, sd=1)")
    expected = np.add.outer([-centre, centre], [-1.959964, 1.959964])
    assert np.array(decisions.credible_set(two)) == pytest.approx(expected, abs=5e-3)


def test_credible_sets_at_the_bounds_and_with_one_mode():
    edge = stats.beta.ppf(0.45, 0.5, 0.5)
    assert np.ravel(decisions.credible_set(Beta(0.5, 0.5), 0.9)) == pytest.approx([0, edge, 1 - edge, 1], abs=1e-3)
    assert np.ravel(decisions.credible_set(Normal(0, 1))) == pytest.approx([-1.959964, 1.959964], abs=1e-5)


def test_the_beta_hierarchy_of_the_hospitals_matches_its_marginal_form():
    """SciPy's beta-binomial integrates the twelve rates out, which leaves a grid over a and b."""
    a, b = np.meshgrid(np.geomspace(0.01, 10, 150), np.geomspace(0.05, 40, 150))
    terms = stats.betabinom.logpmf(surgical.DEATHS, surgical.OPERATIONS, a[..., None], b[..., None]).sum(axis=-1)
    expected = logsumexp(terms - a - b, b=a * b * np.log(1000) * np.log(800) / 149**2)
    found = cb.log_evidence(surgical.beta_hierarchy())
    assert abs(found.value - expected) < 4 * found.error < 0.1
