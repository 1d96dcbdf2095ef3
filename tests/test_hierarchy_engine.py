"""The hierarchy engine, against published tables, the normal linear engine, SciPy's quadrature and NUTS."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import expit, logit

from clinbayes.core.distributions import Mapped
from clinbayes.engines import normal_linear
from clinbayes.engines.hierarchy import Outliers, Population, binomial, fit, fit_subsets, normal, poisson, tabulated
from clinbayes.engines.hierarchy.regression import Regression
from clinbayes.engines.normal_linear import OnPrecision
from clinbayes.priors import Cauchy, Gamma, HalfCauchy, HalfNormal, LogNormal, Mixture, Normal, Uniform

LEVELS = np.array([0.01, 0.1, 0.3, 0.5, 0.8, 0.975])
USUAL = Population(Normal(0, 2), HalfNormal(1))
ROBUST = Population(Normal(0, 2), HalfNormal(1), Outliers(0.05, 2))
SPONDYLITIS = [23, 12, 19, 9, 39, 6, 9, 10], [107, 44, 51, 39, 139, 20, 78, 35]
CROHN = [-51, -49, -36, -47, -90, -54], 88 / np.sqrt([74, 166, 328, 20, 25, 58])
DIET = [113, 1, 24, 248, 31, 65, 3, 28, 177, 2], [1917, 43.6, 393.5, 4715, 715, 885, 87.8, 1011, 1544, 125]


def as_rate(distribution):
    return Mapped(distribution, expit, lambda p: logit(np.clip(p, 0, 1)))


def numbers(summary):
    return [summary.mean, summary.sd, summary.median, summary.lower, summary.upper]


# The data are RBesT's. The expected values are from a separate quadrature, which JAGS confirmed.
@pytest.mark.parametrize(
    ("likelihood", "population", "tau", "new", "tolerance"),
    [
        (
            binomial(*SPONDYLITIS),
            USUAL,
            "0.3795 0.2107 0.3529 0.0440 0.8748",
            "0.2583 0.0874 0.2486 0.1109 0.4714",
            1e-4,
        ),
        (
            binomial([6, 9, 18, 7], [56, 63, 121, 123]),
            USUAL,
            "0.5195 0.3607 0.4489 0.0356 1.4253",
            "0.1308 0.0910 0.1115 0.0283 0.3796",
            2e-4,
        ),
        (
            normal(*CROHN),
            Population(Normal(0, 88), HalfNormal(44)),
            "14.42 9.79 12.47 1.33 39.04",
            "-49.82 19.42 -48.55 -92.02 -11.48",
            0.02,
        ),
        (
            poisson(*DIET),
            Population(Normal(0, 4), HalfNormal(1)),
            "0.536 0.184 0.502 0.281 0.990",
            "-3.0027 0.6022 -2.9900 -4.2505 -1.8216",
            1e-3,
        ),
    ],
    ids=["spondylitis", "colitis", "Crohn", "dietary fat"],
)
def test_historical_controls(likelihood, population, tau, new, tolerance):
    posterior = fit(likelihood, population)
    prediction = as_rate(posterior["prediction"]) if population is USUAL else posterior["prediction"]
    assert posterior.ok
    assert numbers(posterior.summary("tau")) == pytest.approx(np.array(tau.split(), float), abs=tolerance)
    assert numbers(prediction.summary()) == pytest.approx(np.array(new.split(), float), abs=tolerance)


def test_single_arms_agree_with_jags():
    """The control arms of Niel-Weise et al. 2007. JAGS had about 3,700 effective draws."""
    events = [3, 3, 9, 7, 6, 4, 3, 2, 19, 2, 7, 1, 5, 11, 0, 1, 3, 1]
    totals = [117, 35, 195, 136, 157, 139, 177, 39, 103, 122, 64, 58, 175, 180, 105, 262, 362, 69]
    posterior = fit(binomial(events, totals), Population(Normal(0, 10), HalfNormal(1)))
    assert numbers(as_rate(posterior["mu"]).summary())[2:] == pytest.approx([0.0293, 0.0166, 0.0482], rel=0.03)
    assert numbers(posterior.summary("tau"))[2:] == pytest.approx([0.95, 0.61, 1.50], rel=0.03)


def baskets(events, totals, exchangeable_only):
    outliers = None if exchangeable_only else Outliers(0.5, 0.128**-0.5, centre=-1.734)
    return fit(binomial(events, totals), Population(Normal(-1.734, 0.146**-0.5), HalfNormal(1), outliers)).units.effects


def test_imatinib_baskets():
    """Neuenschwander et al. 2016: EXNEX as sampled in bhmbasket's vignette, and the plain model by JAGS."""
    data = [2, 0, 1, 6, 7, 3, 5, 1, 0, 3], [15, 13, 12, 28, 29, 29, 26, 5, 2, 20]
    _, lower, upper, mean, _ = baskets(*data, False).summaries(transform=expit)
    assert mean == pytest.approx([0.151, 0.053, 0.127, 0.188, 0.205, 0.131, 0.177, 0.179, 0.130, 0.157], abs=0.002)
    assert lower == pytest.approx([0.039, 0.000, 0.012, 0.093, 0.106, 0.038, 0.082, 0.027, 0.001, 0.055], abs=0.003)
    assert upper == pytest.approx([0.292, 0.194, 0.267, 0.331, 0.363, 0.236, 0.310, 0.467, 0.429, 0.288], rel=0.03)
    plain = [0.149, 0.129, 0.142, 0.170, 0.178, 0.140, 0.163, 0.158, 0.149, 0.152]
    assert baskets(*data, True).moments(expit)[0] == pytest.approx(plain, abs=0.002)


@pytest.mark.parametrize(
    ("plain", "means", "chances"),
    [
        (False, [0.396, 0.048, 0.054, 0.162, 0.395, 0.278], [0.996, 0.075, 0.040, 0.456, 0.990, 0.793]),
        (True, [0.367, 0.091, 0.080, 0.158, 0.361, 0.245], [0.992, 0.189, 0.099, 0.466, 0.982, 0.760]),
    ],
)
def test_vemurafenib_baskets_agree_with_jags(plain, means, chances):
    effects = baskets([8, 0, 1, 1, 6, 2], [19, 10, 26, 8, 14, 7], plain)
    assert effects.moments(expit)[0] == pytest.approx(means, abs=0.002)
    assert effects.above(logit(0.15)) == pytest.approx(chances, abs=0.006)


def test_empty_baskets_and_a_prior_on_the_precision():
    """Thall's illustration, as sampled in trialr's vignette."""
    likelihood = binomial([0, 0, 1, 3, 5, 0, 1, 2, 0, 0], [0, 2, 1, 7, 5, 0, 2, 3, 1, 0])
    posterior = fit(likelihood, Population(Normal(-1.3863, 10**0.5), OnPrecision(Gamma(2, 20))))
    means = [0.50, 0.15, 0.77, 0.43, 0.92, 0.51, 0.50, 0.64, 0.23, 0.50]
    assert posterior.units.effects.moments(expit)[0] == pytest.approx(means, abs=0.02)


FIVE = [-0.5, -0.1, -0.7, 0.1, -0.3], [0.2, 0.25, 0.3, 0.15, 0.35]
NORMAL_CASES = {
    "ordinary": (FIVE, Normal(0, 2), HalfNormal(1)),
    "one unit": (([0.3], [0.2]), Normal(0, 2), HalfNormal(1)),
    "two units, heavy tails": (([0.3, -1], [0.2, 0.4]), Normal(0, 100), HalfCauchy(1)),
    "a giant": (([0.3, 0.1, -1, 2], [3e-5, 1, 0.5, 1]), Normal(0, 2), HalfNormal(1)),
    "giants far apart": (([0, 10, 3], [1e-3] * 3), Normal(0, 10), HalfCauchy(1)),
    "far beyond tau's prior": (([0, 1000, 300], [1, 1, 1]), Normal(0, 1000), HalfNormal(1)),
    "far beyond mu's prior": (([50, 51, 52], [1, 1, 1]), Normal(0, 0.5), Uniform(0, 2)),
    "tau near 0": (FIVE, Normal(0, 2), HalfNormal(1e-4)),
    "tau at 0": (FIVE, Normal(0, 2), None),
    "a pole at 0": (FIVE, Normal(0, 2), Gamma(0.1, 1)),
    "bounded tau": (FIVE, Normal(0, 2), Uniform(0.2, 0.5)),
    "nearly known tau": (FIVE, Normal(0, 2), LogNormal(-1, 0.01)),
    "vague": (FIVE, Normal(0, 1000), OnPrecision(Gamma(0.001, 0.001))),
    "two opinions": (FIVE, Mixture((0.5, 0.5), (Normal(0, 0.01), Normal(-1, 1))), HalfNormal(1)),
}


@pytest.mark.parametrize("case", NORMAL_CASES)
def test_normal_likelihoods_agree_with_the_normal_linear_engine(case):
    (y, se), mu, tau = NORMAL_CASES[case]
    ours = fit(normal(y, se), Population(mu, tau))
    theirs = normal_linear.Model(np.array(y, float), np.array(se, float), mu).fit(tau, range(len(y)))
    assert ours.ok
    for name in ours.marginals:
        assert ours[name].cdf(theirs[name].ppf(LEVELS)) == pytest.approx(LEVELS, abs=5e-4), name
    assert ours.log_evidence.value == pytest.approx(theirs.log_evidence.value, abs=1e-3)
    assert ours.units.shares == pytest.approx(theirs.shares, abs=1e-3)
    medians = ours.units.effects.summaries()[0]
    assert [theirs[f"theta[{i}]"].cdf(x) for i, x in enumerate(medians)] == pytest.approx([0.5] * len(y), abs=5e-4)


def test_the_evidence_with_mu_fixed_agrees_with_scipy():
    y, se = map(np.array, FIVE)
    evidence = integrate.quad(lambda t: stats.halfnorm.pdf(t) * stats.norm.pdf(y, 0, np.hypot(se, t)).prod(), 0, 9)[0]
    assert fit(normal(y, se), Population(None, HalfNormal(1))).log_evidence.value == pytest.approx(
        np.log(evidence), abs=1e-3
    )
    assert fit(normal(y, se), Population(None, None)).log_evidence.value == pytest.approx(
        stats.norm.logpdf(y, 0, se).sum()
    )


@pytest.mark.parametrize(("events", "totals"), [([0, 0, 0], [10, 25, 40]), ([1, 2, 19], [30, 40, 25])])
@pytest.mark.parametrize("mu_prior", [Normal(0, 2), Uniform(-3, 1)], ids=str)
def test_counts_with_outliers_agree_with_brute_force(events, totals, mu_prior):
    """Gauss-Legendre over mu, tau and each half of the effects' normal scores, with SciPy's own densities."""

    def rule(low, high, size):
        x, weights = np.polynomial.legendre.leggauss(size)
        return low + (high - low) * (x + 1) / 2, weights * (high - low) / 2

    (mu, by_mu), (tau, by_tau) = rule(*np.clip([-14, 9], *mu_prior.support), 70), rule(0, 6, 24)
    z, by_z = (np.r_[pair] for pair in zip(rule(-6, 0, 50), rule(0, 6, 50), strict=True))
    sds = np.array([tau, np.hypot(tau, 2)])
    theta = mu[:, None, None, None] + sds.T[:, :, None] * z  # by mu, tau, component and score
    masses = (
        stats.binom.pmf(events, totals, expit(theta)[..., None])
        * np.outer([0.95, 0.05], by_z * stats.norm.pdf(z))[..., None]
    )
    each = masses.sum(axis=(2, 3))
    joint = each.prod(axis=2) * np.outer(by_mu * mu_prior.pdf(mu), by_tau * stats.halfnorm.pdf(tau))
    masses *= (joint[..., None] / joint.sum() / each)[:, :, None, None]

    posterior = fit(binomial(events, totals), Population(mu_prior, HalfNormal(1), Outliers(0.05, 2)))
    assert posterior.log_evidence.value == pytest.approx(np.log(joint.sum()), abs=1e-3)
    assert posterior.units.outlying == pytest.approx(masses[:, :, 1].sum(axis=(0, 1, 2)), abs=5e-4)
    assert posterior.units.above_mu == pytest.approx(masses[:, :, :, z > 0].sum(axis=(0, 1, 2, 3)), abs=5e-4)
    assert posterior.units.effects.moments(expit)[0] == pytest.approx(np.tensordot(expit(theta), masses, 4), abs=2e-4)
    assert posterior.summary("mu").mean == pytest.approx(mu @ joint.sum(axis=1) / joint.sum(), abs=2e-3)


def test_nuts_agrees_and_the_log_density_is_the_models():
    import pymc as pm

    from clinbayes.engines.nuts import sample
    from clinbayes.engines.reference.models import check_density

    events, totals = np.array([3, 12, 30, 8, 55]), np.array([60, 70, 80, 90, 100])
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 2), pm.HalfNormal("tau", 1)
        theta = pm.NormalMixture("theta", [0.95, 0.05], mu, pm.math.stack([tau, pm.math.sqrt(tau**2 + 4)]), shape=5)
        pm.Binomial("events", totals, logit_p=theta + 0.3, observed=events)
    posterior = fit(binomial(events, totals, 0.3), ROBUST)
    draws = posterior.resample(32, np.random.default_rng(1))
    assert check_density("density", model, posterior.log_density, draws, normalised=True).status == "pass"
    sampled = sample(model, seed=1)
    for name in sampled.names():
        chance = sampled.probability(name, below=float(posterior[name].ppf(0.3)))
        assert chance.value == pytest.approx(0.3, abs=4 * chance.error), name


HARD = {
    "ordinary": SPONDYLITIS,
    "no events": ([0, 0, 0, 0], [10, 20, 30, 40]),
    "all events": ([10, 20], [10, 20]),
    "a giant": ([5e7, 1, 0, 9], [1e9, 10, 5, 10]),
    "one unit": ([3], [10]),
}


@pytest.mark.parametrize("case", HARD)
@pytest.mark.parametrize("population", [ROBUST, Population(Cauchy(0, 2.5), HalfCauchy(1))], ids=["robust", "Cauchy"])
def test_joint_draws_are_continuous_and_have_the_exact_marginals(case, population):
    posterior, size = fit(binomial(*HARD[case]), population), 20_000
    draws, noise = posterior.resample(size, np.random.default_rng(2)), 4 * 0.5 / size**0.5
    assert posterior.ok
    for name in ("mu", "tau", "prediction"):
        assert (draws[name][:, None] < posterior[name].ppf(LEVELS)).mean(axis=0) == pytest.approx(LEVELS, abs=noise)
    under = (draws["theta"][:, None] < posterior.units.effects.quantiles(LEVELS)).mean(axis=0)
    assert np.abs(under.T - LEVELS).max() < noise
    assert (draws["theta"] > draws["mu"][:, None]).mean(axis=0) == pytest.approx(posterior.units.above_mu, abs=noise)
    assert np.unique(draws["theta"][:, -1]).size == np.unique(draws["mu"]).size == size


def test_a_posterior_that_has_no_scale_fails_its_check():
    assert not fit(binomial([0, 0], [10, 20]), Population(Normal(0, 1000), OnPrecision(Gamma(0.001, 0.001)))).ok


def test_ten_thousand_units_agree_with_the_normal_linear_engine():
    rng = np.random.default_rng(3)
    se = rng.uniform(0.1, 1, 10_000)
    y = rng.normal(-1, np.hypot(se, 0.3))
    ours, theirs = fit(normal(y, se), USUAL), normal_linear.Model(y, se, USUAL.mu).fit(USUAL.tau, range(y.size))
    assert ours.ok
    for name in ("mu", "tau", "prediction", "theta[17]"):
        assert ours[name].cdf(theirs[name].ppf(LEVELS)) == pytest.approx(LEVELS, abs=5e-4)
    assert ours.units.effects.summaries()[:, 17] == pytest.approx(
        list(theirs.summary("theta[17]").row().values()), abs=1e-3
    )


def test_subsets_equal_separate_fits():
    events, totals = np.array([0, 3, 3, 900, 12]), np.array([20, 40, 40, 10_000, 30])
    included = np.vstack([1 - np.eye(5), np.tri(5)]).astype(bool)
    for kept, posterior in zip(included, fit_subsets(binomial(events, totals), USUAL, included), strict=True):
        alone = fit(binomial(events[kept], totals[kept]), USUAL)
        assert posterior.ok
        assert posterior.log_evidence.value == pytest.approx(alone.log_evidence.value, abs=1e-3)
        for name in posterior.marginals:
            assert posterior[name].cdf(alone[name].ppf(LEVELS)) == pytest.approx(LEVELS, abs=5e-4)


def test_a_tabulated_likelihood_is_called_once_and_may_have_a_corner():
    direct, calls = binomial([0, 5, 400], [30, 40, 1000]), []

    def cornered(effects):
        calls.append(effects)
        return direct(effects[:, None]) - np.abs(effects[:, None])

    table = tabulated(cornered, [-4, -2, -0.4], [1.4, 0.5, 0.06])
    assert fit(table, USUAL).ok
    assert len(calls) == 1
    x = np.linspace(-3, 1, 401)
    assert table(x[:, None]) == pytest.approx(cornered(x), abs=1e-4)


def test_another_scale_has_marginals_draws_and_shortest_intervals():
    posterior = fit(binomial(*SPONDYLITIS), USUAL, list("ABCDEFGH"), "study").with_scale("rate", "theta", as_rate)
    drawn = posterior.draws.posterior
    assert drawn["rate"].sel(study="F").values == pytest.approx(expit(drawn["theta"].sel(study="F").values))
    one = posterior.summary("rate[F]", 0.9, "hdi").row()
    assert posterior.units.effects.summaries(0.9, "hdi", expit)[:, 5] == pytest.approx(list(one.values()), abs=5e-4)


def test_a_new_units_density_can_be_differentiated_twice():
    y, se = CROHN
    population = Population(Normal(0, 88), HalfNormal(44))
    ours = fit(normal(y, se), population)["prediction"]
    theirs = normal_linear.Model(np.array(y, float), se, population.mu).fit(population.tau)["prediction"]
    x, masses = theirs.nodes()
    bends = [(2 * each.logpdf(x) - each.logpdf(x - 0.2) - each.logpdf(x + 0.2)) / 0.04 for each in (ours, theirs)]
    assert 88**2 * bends[0] @ masses == pytest.approx(88**2 * bends[1] @ masses, abs=0.05)
    assert ours.logpdf(theirs.ppf(1e-6)) == pytest.approx(theirs.logpdf(theirs.ppf(1e-6)), abs=0.01)


counts = st.lists(st.tuples(st.integers(0, 60), st.integers(1, 400)), min_size=1, max_size=6).map(np.array)


@given(counts, st.randoms(use_true_random=False))
def test_reordering_the_units_reorders_the_results(data, random):
    order = random.sample(range(len(data)), len(data))
    one, other = (fit(binomial(rows[:, 0], rows.sum(axis=1)), ROBUST) for rows in (data, data[order]))
    assert other.units.outlying == pytest.approx(one.units.outlying[order])
    assert other.units.effects.summaries() == pytest.approx(one.units.effects.summaries()[:, order])


@given(counts)
def test_swapping_events_and_non_events_mirrors_the_results(data):
    one, other = (fit(binomial(events, data.sum(axis=1)), ROBUST) for events in data.T)
    assert other["mu"].sf(-one["mu"].ppf(LEVELS)) == pytest.approx(LEVELS, abs=5e-4)
    assert other["tau"].cdf(one["tau"].ppf(LEVELS)) == pytest.approx(LEVELS, abs=5e-4)
    assert other.units.above_mu == pytest.approx(1 - one.units.above_mu, abs=1e-3)


@given(counts, st.floats(-15, 15))
def test_changing_the_unit_of_exposure_shifts_the_results(data, shift):
    one = fit(poisson(*data.T), USUAL)
    other = fit(poisson(data[:, 0], data[:, 1] * np.exp(shift)), Population(Normal(-shift, 2), USUAL.tau))
    assert other["theta[0]"].cdf(one["theta[0]"].ppf(LEVELS) - shift) == pytest.approx(LEVELS, abs=5e-4)
    assert other.log_evidence.value == pytest.approx(one.log_evidence.value, abs=1e-3)


def test_the_engine_imports_no_heavy_library():
    heavy = "{'pymc', 'pandas', 'scipy.stats', 'scipy.interpolate'}"
    code = f"import sys, clinbayes.engines.hierarchy; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("tau", [HalfCauchy(1), None], ids=str)
def test_moderators_agree_with_the_normal_linear_engine(tau):
    (y, se), x = map(np.array, FIVE), np.array([[1.0], [-0.5], [2], [-1], [0]])
    slopes, contrasts = [Normal(0, 1)], {"dose": np.array([0, 1.0])}
    closed_form = normal_linear.Model(y, se, USUAL.mu, x, slopes)
    ours = Regression(normal(y, se), closed_form, [USUAL.mu, *slopes], 1).fit(tau, list("ABCDE"), contrasts)
    theirs = closed_form.fit(tau, list("ABCDE"), contrasts)
    assert ours.ok
    for name in ours.marginals:
        assert ours[name].cdf(theirs[name].ppf(LEVELS)) == pytest.approx(LEVELS, abs=0.01), name
    assert ours.log_evidence.value == pytest.approx(theirs.log_evidence.value, abs=0.01)


def test_rare_outliers_expose_a_small_hospital_that_a_normal_population_hides():
    events = np.append(np.random.default_rng(5).binomial(500, 0.05, 40), 12)
    likelihood = binomial(events, [500] * 40 + [40])
    units = fit(likelihood, Population(Normal(-3, 2.5), HalfNormal(1), Outliers.rare(41))).units
    assert units.outlying[-1] > 0.9 > 0.5 > units.outlying[:-1].max()
    assert units.above_mu[-1] > 0.99 > fit(likelihood, Population(Normal(-3, 2.5), HalfNormal(1))).units.above_mu[-1]
