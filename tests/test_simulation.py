"""The batched simulator behind `replicate`, against SciPy's distributions and closed forms."""

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import special, stats

import clinbayes as cb
from clinbayes.workflow.comparison import replicate

DRAWS = 2000
COVARIANCE = np.array([[1, 0.8], [0.8, 1]])


def unbroadcast(m, rng, size):
    return rng.normal(float(np.ravel(m)[0]), 1, size)


def walk(m, size):
    def step(last, rng):
        rng, move = pm.Normal.dist(rng=rng, return_next_rng=True)
        return last + move, rng

    rng = pytensor.shared(np.random.default_rng())
    path, _ = pytensor.scan(step, outputs_info=[m, rng], n_steps=3, return_updates=False)
    return path[-1]


# Each variable given a parameter m, and its exact mean.
CASES = {
    "normal": (lambda m: pm.Normal("y", m * np.arange(3), 1), lambda m: m * np.arange(3)),
    "censored": (lambda m: pm.Censored("y", pm.Exponential.dist(m), None, 1, shape=2), lambda m: -np.expm1(-m) / m),
    "weibull": (lambda m: pm.Weibull("y", 2, m, shape=2), lambda m: m * special.gamma(1.5)),
    "inverted": (lambda m: pm.Truncated("y", pm.Exponential.dist(m), lower=1, shape=2), lambda m: 1 + 1 / m),
    "rejected": (lambda m: pm.Truncated("y", pm.Poisson.dist(m), lower=1, shape=2), lambda m: -m / np.expm1(-m)),
    "truncated": (lambda m: pm.TruncatedNormal("y", m, 1, lower=0), lambda m: stats.truncnorm(-m, np.inf, m).mean()),
    "mixture": (lambda m: pm.NormalMixture("y", [0.3, 0.7], [m, -m], 1, shape=3), lambda m: -0.4 * m),
    "inflated": (lambda m: pm.ZeroInflatedPoisson("y", 0.6, m, shape=3), lambda m: 0.6 * m),
    "hurdle": (lambda m: pm.HurdlePoisson("y", 0.6, m, shape=3), lambda m: -0.6 * m / np.expm1(-m)),
    "ordered": (
        lambda m: pm.OrderedLogistic("y", m * np.ones(3), np.array([0.0, 2])),
        lambda m: special.expit(m) + special.expit(m - 2),
    ),
    "multinomial": (lambda m: pm.Multinomial("y", 8, [m / 4, 1 - m / 4]), lambda m: np.array([2 * m, 8 - 2 * m])),
    "dirichlet": (lambda m: pm.Dirichlet("y", [m, 1]), lambda m: np.array([m, 1]) / (m + 1)),
    "multivariate": (lambda m: pm.MvNormal("y", [m, 0], m * COVARIANCE, shape=(3, 2)), lambda m: np.array([m, 0])),
    "random": (lambda m: pm.CustomDist("y", m, random=unbroadcast, shape=2), lambda m: m),
    "dist": (lambda m: pm.CustomDist("y", m, dist=lambda m, size: 2 * pm.Poisson.dist(m, size=size)), lambda m: 2 * m),
    "scan": (lambda m: pm.CustomDist("y", m, dist=walk), lambda m: m),
}


@pytest.mark.parametrize("case", CASES)
def test_each_draw_follows_its_own_parameter(case):
    build, mean = CASES[case]
    with pm.Model() as model:
        build(pm.Gamma("m", 2, 1))
    posterior = cb.Posterior("Two values.", {"m": np.tile([0.5, 3.0], (1, DRAWS // 2))})
    drawn = replicate(model, posterior, new=["y"], draws=DRAWS, names=["m", "y"])
    for m in (0.5, 3.0):
        y = drawn["y"][drawn["m"] == m]
        assert y.shape[1:] == tuple(model["y"].shape.eval(mode="FAST_COMPILE")) and (y.std(axis=0) > 0).all()
        assert (np.abs(y.mean(axis=0) - mean(m)) < 4.5 * y.std(axis=0) / np.sqrt(len(y))).all()


def test_the_prior_is_drawn_jointly_and_repeatably():
    with pm.Model(coords={"unit": range(5)}) as model:
        p = pm.Beta("p", 1, 1)
        pm.Deterministic("odds", p / (1 - p))
        pm.Binomial("y", pm.Data("n", np.full(5, 9)), p, observed=[1, 2, 3, 4, 5], dims="unit")
    drawn = replicate(model, None)
    assert drawn["odds"] == pytest.approx(drawn["p"] / (1 - drawn["p"]))
    # A beta-binomial(9, 1, 1) count is uniform, and two of them correlate at 9 / 11.
    assert stats.chisquare(np.bincount(drawn["y"][:, 0])).pvalue > 0.001
    assert np.corrcoef(drawn["y"].T)[0, 1] == pytest.approx(9 / 11, abs=0.02)
    assert np.array_equal(drawn["y"], replicate(model, None)["y"])


def test_a_flat_prior_stops_only_what_depends_on_it():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("a") + pm.Normal("b"), observed=1.0)
    assert list(replicate(model, None, names=["b"])) == ["b"]
    with pytest.raises(ValueError, match="flat prior of 'a'"):
        replicate(model, None)
    with pytest.raises(cb.InputError, match="'c' is not a variable"):
        replicate(model, None, names=["c"])


def test_a_total_held_as_data_can_be_simulated():
    with pm.Model() as model:
        pm.Binomial("y", pm.Data("n", 124), pm.Beta("p", 1, 1), observed=44)
    assert replicate(model, None, draws=4000)["y"].mean() == pytest.approx(62, abs=2.5)
