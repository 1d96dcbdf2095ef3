"""Mixtures fitted to a known distribution, and effective sample sizes."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from scipy.special import expit, logit

import clinbayes as cb
from clinbayes.priors import Beta, Gamma, Mixture, Normal, StudentT, effective_sample_size, fit_mixture
from clinbayes.priors.conjugate import BETA, GAMMA, NORMAL, components, parameters

# Printed in RBesT's articles: the spondylitis prior (1.8-2) and the Crohn's disease prior (1.9-0).
S = "0.6167463*beta(19.1916387, 57.7779318) + 0.3832537*beta(3.5278745, 9.3735980)"
K = (
    "0.50104846*normal(-51.42408665, sd=19.04525409) + 0.41871594*normal(-47.25917128, sd=7.85193726) + "
    "0.08023561*normal(-55.07086416, sd=44.57325)"
)


@pytest.mark.parametrize(
    ("prior", "unit_sd", "expected"),
    [
        # Computed with RBesT 1.8-2's functions. Its articles print 37, 26, 39 and 28 for the first four.
        (S, None, 36.817),
        (f"0.8*({S}) + 0.2*beta(1, 1)", None, 25.731),
        (K, 88, 38.999),
        (f"0.8*({K}) + 0.2*normal(-50, sd=88)", 88, 28.138),
        ("0.77*beta(6.2, 50.8) + 0.23*beta(1.0, 4.7)", None, 32.604),
        ("0.2*beta(1, 1) + 0.8*beta(10, 2)", None, 7.652),
        ("0.5*normal(0, sd=2) + 0.5*normal(3, sd=4)", 10, 10.828),
        ("0.3*gamma(20, rate=4) + 0.7*gamma(50, rate=10)", None, 7.159),
        # Closed forms. RBesT gives 23.29 and 1.31 for the first two.
        ("beta(1.1, 9)", None, 10.1),
        ("beta(1.001, 9)", None, 10.001),
        ("beta(1, 9)", None, 1),
        ("uniform(0, 1)", None, 0),
        ("beta(0.5, 9)", None, 9.5),
        ("gamma(3, rate=7)", None, 7),
        ("normal(3, sd=2)", 10, 25),
        ("1*beta(4, 16) + 0*beta(0.5, 0.5) + 0*normal(0, sd=1)", None, 20),
    ],
)
def test_effective_sample_sizes(prior, unit_sd, expected):
    assert effective_sample_size(prior, unit_sd) == approx(expected, abs=2e-3)


def test_a_shape_under_one_continues_the_size_above_one():
    sizes = [effective_sample_size(f"0.9*beta(6, 50) + 0.1*beta({a}, 3)") for a in (0.9, 0.9999, 1.0001)]
    assert sizes[1] == approx(sizes[2], abs=0.01) and sizes[0] == approx(sizes[2], abs=0.1)


@pytest.mark.parametrize(
    ("prior", "unit_sd"),
    [("normal(0, sd=1)", None), ("beta(2, 3)", 1), ("0.5*beta(2, 3) + 0.5*gamma(2, rate=3)", None)],
)
def test_a_size_that_has_no_meaning_is_refused(prior, unit_sd):
    with pytest.raises(cb.InputError):
        effective_sample_size(prior, unit_sd)


shares, shapes, vague_shapes = st.floats(0.5, 0.98), st.floats(2, 80), st.one_of(st.just(1.0), st.floats(1.05, 5))


def expected_size(updates, widths=1, unit_sd=None):
    return sum(widths * np.exp(evidence) * effective_sample_size(after, unit_sd) for after, evidence in updates)


@given(shares, shapes, shapes, vague_shapes, vague_shapes, st.integers(1, 12))
def test_the_size_of_betas_is_predictively_consistent(share, a, b, c, d, n):
    prior = Mixture((share, 1 - share), (Beta(a, b), Beta(c, d)))
    updates = [cb.beta_binomial(prior, events, n) for events in range(n + 1)]
    # A negative ELIR is given as 0, and the theorem is about the ELIR itself.
    assume(all(effective_sample_size(each) > 0 for each in (prior, *(posterior for posterior, _ in updates))))
    after = expected_size(updates)
    assert after == approx(effective_sample_size(prior) + n, abs=0.02)


def test_the_sizes_of_normals_and_gammas_are_predictively_consistent():
    normals = cb.as_prior(K)
    after = expected_size((cb.normal_normal(normals, y, 88 / 10**0.5) for y in np.arange(-400, 300, 5)), 5, 88)
    assert after == approx(effective_sample_size(normals, 88) + 10, abs=0.01)
    gammas = cb.as_prior("0.8*gamma(20, rate=10) + 0.2*exponential(rate=0.5)")
    after = expected_size(cb.gamma_poisson(gammas, events, 3) for events in range(150))
    assert after == approx(effective_sample_size(gammas) + 3, abs=0.01)


@pytest.mark.parametrize(
    ("target", "family"),
    [
        (cb.Mapped(StudentT(5, -1, 0.4), expit, logit), BETA),
        (cb.Mapped(Normal(-9, 0.01), expit, logit), BETA),
        (cb.Mapped(StudentT(8, 4, 1), expit, logit), BETA),
        (StudentT(3, 1e6, 0.01), NORMAL),
        (cb.as_prior("0.7*normal(0, sd=1) + 0.3*normal(3, sd=2)"), NORMAL),
        (cb.Mapped.exp(StudentT(8, -3, 0.5)), GAMMA),
    ],
)
def test_a_fit_is_as_close_as_it_says_and_prints_exactly(target, family):
    prior, error = fit_mixture(target, family)
    levels = np.linspace(0.0005, 0.9995, 2000)
    printed = cb.as_prior(str(prior))
    assert error < 0.002 and np.abs(printed.cdf(target.ppf(levels)) - levels).max() == approx(error, abs=5e-5)
    assert str(printed) == str(prior) and len(str(prior)) < 250


@pytest.mark.parametrize(("prior", "family"), [(Beta(4, 16), BETA), (Normal(-50, 20), NORMAL), (Gamma(3, 70), GAMMA)])
def test_a_member_of_the_family_needs_one_component(prior, family):
    assert parameters(fit_mixture(prior, family).prior) == approx(parameters(prior), rel=0.002)


def test_a_fit_keeps_the_information():
    """The ELIR of a t distribution is (v + 1) / (v + 3) over its squared scale."""
    assert effective_sample_size(fit_mixture(StudentT(5, 0, 2), NORMAL).prior, 10) == approx(25 * 6 / 8, rel=0.02)
    assert len(components(fit_mixture(cb.as_prior(S), BETA).prior)) == 2


def test_a_fit_that_is_not_close_says_so():
    prior, error = fit_mixture(StudentT(0.5, 0, 1), NORMAL)
    x = stats.t(0.5).ppf(np.linspace(0.001, 0.999, 999))
    assert error > 0.002 and error == approx(np.abs(prior.cdf(x) - stats.t(0.5).cdf(x)).max(), rel=0.05)
