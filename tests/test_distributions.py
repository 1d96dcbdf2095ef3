"""Summaries of every kind of distribution, against SciPy's closed forms."""

import numpy as np
import pytest
from scipy import stats

import clinbayes as cb
from clinbayes.core.distributions import Grid
from clinbayes.core.text import percent, with_interval
from clinbayes.priors import Beta, Cauchy, Normal

GAMMA = stats.gamma(4, scale=0.5)
rng = np.random.default_rng(1)


@pytest.mark.parametrize(
    ("law", "tolerance"),
    [
        (cb.priors.Gamma(4, 2), 1e-5),
        (Grid.fit(GAMMA.logpdf, np.geomspace(1e-6, 60, 50)), 3e-3),
        (cb.Empirical(GAMMA.ppf((rng.permutation(40_000) + 0.5) / 40_000).reshape(4, -1)), 0.02),
    ],
)
def test_summaries_of_a_gamma(law, tolerance):
    summary = law.summary()
    assert (summary.median, summary.lower, summary.upper) == pytest.approx(GAMMA.ppf([0.5, 0.025, 0.975]), rel=2e-4)
    assert (summary.mean, summary.sd) == pytest.approx((2, 1), rel=1e-3)
    assert summary.mode == pytest.approx(1.5, abs=tolerance)
    lower, upper = law.interval(0.9, "hdi")
    assert GAMMA.cdf(upper) - GAMMA.cdf(lower) == pytest.approx(0.9, abs=1e-4)
    assert GAMMA.pdf(lower) == pytest.approx(GAMMA.pdf(upper), rel=tolerance)
    assert law.probability(above=1, below=3).value == pytest.approx(GAMMA.cdf(3) - GAMMA.cdf(1), abs=1e-4)


def test_interval_kinds_differ_and_are_labelled():
    odds_ratio = cb.Mapped.exp(Normal(np.log(0.35), 0.6))
    equal, shortest = odds_ratio.summary(), odds_ratio.summary(interval="hdi")
    assert (equal.lower, equal.upper) == pytest.approx((0.108, 1.134), abs=5e-4)
    assert (shortest.lower, shortest.upper) == pytest.approx((0.063, 0.951), abs=5e-4)
    assert "95% credible interval" in str(equal)
    assert "95% shortest" in str(shortest)
    assert equal.mode == pytest.approx(0.35 * np.exp(-0.36), rel=1e-4)


def test_the_shortest_interval_can_touch_a_bound():
    assert Beta(1, 21).interval(0.95, "hdi") == pytest.approx((0, 1 - 0.05 ** (1 / 21)))


def test_moments_that_do_not_exist_are_withheld():
    assert cb.Mapped.exp(cb.priors.StudentT(5, 0, 1)).moments() == (None, None)
    assert cb.Empirical(Cauchy(0, 1).sample(np.random.default_rng(1), (4, 4000))).moments() == (None, None)
    assert Grid.fit(Cauchy(0, 1).logpdf, np.sinh(np.linspace(-40, 40, 400))).moments() == (None, None)


def test_a_sampled_probability_is_never_zero_or_one():
    law = cb.Empirical(np.random.default_rng(1).normal(size=(4, 100)))
    none, every = law.probability(above=50), law.probability(below=50)
    assert 0 < none.value < none.error
    assert 0.99 < every.value < 1
    assert str(none).startswith("<0.") and str(every).startswith(">99")


def test_the_error_of_a_sampled_probability_allows_for_autocorrelation():
    noise = np.random.default_rng(1).normal(size=(200, 4, 1000))
    for step in range(1, 1000):
        noise[..., step] = 0.9 * noise[..., step - 1] + np.sqrt(1 - 0.81) * noise[..., step]
    found = [cb.Empirical(chains).probability(below=1) for chains in noise]
    assert np.std([p.value for p in found]) == pytest.approx(np.mean([p.error for p in found]), rel=0.15)


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((0.7712, 0.5631, 1.0404), "0.77 (0.56 to 1.04)"),
        ((0.49029, 0.48890, 0.49169), "0.4903 (0.4889 to 0.4917)"),
        ((0.0325, 0.0012, 0.1611), "0.033 (0.001 to 0.161)"),
        ((-0.0001, -21.9, 1.84), "0.00 (-21.90 to 1.84)"),
        ((0.876, 0.813, 0.938), "0.88 (0.81 to 0.94)"),
        ((-2.9, -5.8, 0.0021), "-2.90 (-5.80 to 0.002)"),
        ((16.2, 2.41, 252.3), "16.2 (2.4 to 252)"),
        ((1234.52, 1233.1, 1235.9), "1,234.5 (1,233.1 to 1,235.9)"),
        ((3e-7, 1.1e-8, 2.5e-6), "3.0e-07 (1.1e-08 to 2.5e-06)"),
    ],
)
def test_an_interval_gets_the_digits_it_needs(numbers, text):
    assert with_interval(*numbers) == text


def test_percentages_stop_short_of_certainty():
    assert [percent(p) for p in (0, 0.00099, 0.9526, 0.9996, 1)] == ["<0.1%", "<0.1%", "95.3%", ">99.9%", ">99.9%"]
