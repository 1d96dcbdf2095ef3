"""Weighted points, reweighting and deferred Deterministics, against the beta posterior of 2 events in 20."""

import pickle
import tracemalloc

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import clinbayes as cb
from clinbayes.core.distributions import Mapped
from clinbayes.core.settings import Settings
from clinbayes.priors import Beta, Normal

EXACT = stats.beta(3, 19)


@pytest.fixture(scope="module")
def integral():
    with pm.Model() as model:
        pm.Binomial("y", 20, pm.Beta("p", 1, 1, shape=2), observed=[2, 5])
    return cb.integrate(model, tolerance=1e-3)


def test_the_values_of_an_integral_need_no_weights(integral):
    row = cb.comparison.summary_rows(integral.values["p"], Settings())[0]
    assert [row["lower"], row["upper"]] == pytest.approx(EXACT.interval(0.95), abs=1e-3)
    assert integral.values["p"].mean(axis=(0, 1)) == pytest.approx([3 / 22, 6 / 22], abs=3e-3)
    lowest = EXACT.expect(stats.beta(6, 16).sf)
    assert cb.comparison.rank_rows(integral.values["p"])[0]["p_lowest"] == pytest.approx(lowest, abs=0.01)
    assert cb.published.means(integral, {"p[0]": ("0.136", 0)}, "3 / 22")[0].status == "pass"


def test_derived_quantities_are_right_and_joint(integral):
    found = integral.derive(drawn=special.logit(integral.values["p"]), exact=lambda v: special.logit(v["p"]))
    assert np.array_equal(found.values["drawn"], found.values["exact"])
    for name in ("drawn[1]", "exact[1]"):
        below = found.probability(name, below=-1)
        assert below.value == pytest.approx(stats.beta(6, 16).cdf(special.expit(-1)), abs=4 * below.error)
    assert found.probability("exact[1]", below=-1).error < 1e-3
    with pytest.raises(cb.InputError, match="computed from `values`"):
        integral.derive(wrong=integral.weighted.points["p"])


def test_reweighting_gives_the_posterior_under_another_prior(integral):
    draws = cb.Posterior("Draws.", {"p": EXACT.rvs((4, 4000, 1), random_state=1)}, marginals={"p[0]": Beta(3, 19)})
    for posterior in (integral, draws):
        other = posterior.reweighted(lambda v: stats.beta(3, 3).logpdf(v["p"][..., 0]))
        assert other.summary("p[0]").mean == pytest.approx(5 / 26, abs=3e-3)
        assert other.values["p"][..., 0].mean() == pytest.approx(5 / 26, abs=3e-3)
        assert (other.marginals, other.checks, other.log_evidence) == ({}, (), None)
    share = special.beta(5, 21) ** 2 / special.beta(3, 19) / special.beta(7, 23)  # (E w)^2 / E w^2
    assert other.effective_size / draws.effective_size == pytest.approx(share, abs=0.02)


def test_marginals_give_joint_draws_or_none(integral):
    log_ratio = Normal(0, 1)
    linked = cb.Posterior("", marginals={"log_ratio": log_ratio, "ratio": Mapped.exp(log_ratio)}).draws.posterior
    assert np.allclose(np.exp(linked["log_ratio"]), linked["ratio"])
    with pytest.raises(ValueError, match="no joint draws"):
        _ = cb.Posterior("", marginals={"a": Normal(0, 1), "b": Normal(0, 2)}).draws
    with pytest.raises(ValueError, match="joint draws lack it"):
        _ = cb.Posterior("", integral.values, marginals={"a": log_ratio}).draws


def test_a_long_deterministic_is_computed_when_asked_for():
    x = np.linspace(1, 2, 2000)
    with pm.Model() as model:
        p = pm.Beta("p", 1, 1)
        pm.Deterministic("scaled", p * pm.Data("x", x))
        pm.Binomial("y", 20, p, observed=2)
    tracemalloc.start()
    posterior = cb.integrate(model, tolerance=1e-3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.1 * posterior.weighted.weights.size * x.nbytes
    pm.set_data({"x": -x}, model=model)
    copy = pickle.loads(pickle.dumps(posterior))
    assert copy.summary("scaled[1999]").median == pytest.approx(2 * EXACT.median(), abs=1e-3)
    drawn = posterior.resample(5, np.random.default_rng(1))
    assert drawn["scaled"] == pytest.approx(drawn["p"][:, None] * x)
