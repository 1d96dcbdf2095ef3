"""The exact likelihoods, against the PyMC model and against plain sums on even grids."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit, logsumexp, softmax

import clinbayes as cb
from clinbayes.analyses.meta import Studies, standard_model
from clinbayes.analyses.meta.likelihoods import log_likelihoods
from clinbayes.engines.tensor.density import Density
from clinbayes.priors import HalfNormal, Normal


def studies(measure, *tables):
    arms, zeros = np.array(tables, float).T, np.zeros(len(tables))
    form = "rates" if measure == "irr" else "counts"
    return Studies(
        [str(i) for i in range(len(tables))],
        zeros,
        zeros + 1,
        zeros,
        arms,
        form,
        measure,
        "poisson" if measure == "irr" else "binomial",
    )


def counts(*tables):
    return dict(zip(("ai", "n1i", "ci", "n2i"), zip(*tables, strict=True), strict=True))


@pytest.mark.parametrize("measure", ["or", "rr"])
def test_the_baseline_is_integrated_out_of_the_pymc_model(measure):
    four = studies(measure, (3, 20, 9, 25), (0, 30, 0, 10), (0, 10, 10, 10), (19, 20, 20, 20))
    density = Density(standard_model(four, {"mu": Normal(0, 1), "tau": HalfNormal(1)}))
    scores = np.arange(-9, 4, 0.002)
    for theta in (-2.0, 0.0, 0.7):
        # The points are mu, log tau, each z, a new z and each baseline's score.
        terms = density.factors(np.column_stack(np.broadcast_arrays(theta, *[0] * 6, *[scores] * 4)))
        log = (terms["treatment"] + terms["control"] + terms["baseline_score"]).T
        expected = np.log(np.trapezoid(np.exp(log), scores))
        assert log_likelihoods(four, np.array([theta]))[0] == pytest.approx(expected, abs=1e-5)


def test_the_risk_ratio_model_has_that_risk_ratio():
    huge = studies("rr", (600_000, 1_000_000, 800_000, 1_000_000))
    theta = np.log(0.75) + np.linspace(-1e-3, 1e-3, 21)
    assert log_likelihoods(huge, theta).argmax() == 10


@pytest.mark.parametrize("likelihood", ["normal", "poisson"])
def test_the_whole_posterior_is_the_pymc_model_s(likelihood):
    tables = (1, 120.5, 9, 100), (6, 80, 4, 95)
    report = cb.meta(
        dict(zip(("x1i", "t1i", "x2i", "t2i"), zip(*tables, strict=True), strict=True)), likelihood=likelihood
    )
    theirs = cb.integrate(pm.do(report.model, {"z_new": 0.0}), tolerance=2e-3)
    for ours, name in (("mu", "mu"), ("tau", "tau"), ("theta[Row 1]", "theta[Row 1]")):
        for level in (0.025, 0.5, 0.975):
            below = theirs.probability(name, below=report.posterior[ours].ppf(level))
            assert below.value == pytest.approx(level, abs=4 * below.error + 3e-4)
    evidence = theirs.log_evidence
    assert report.posterior.log_evidence.value == pytest.approx(evidence.value, abs=4 * evidence.error + 3e-4)


def test_regression_and_bayes_factors_match_sums_on_a_grid():
    a, c, x = np.array([0, 2, 5, 1, 9]), np.array([4, 6, 5, 0, 3]), np.array([-2.0, -1, 0, 1, 2])
    report = cb.meta(
        {"x1i": a, "t1i": [50] * 5, "x2i": c, "t2i": [50] * 5, "x": x},
        moderator="x",
        mu_prior="normal(mean=0, sd=1)",
        moderator_prior="normal(mean=0, sd=1)",
    )
    line, taus = np.linspace(-3, 3, 61), np.r_[0, np.arange(0.05, 2.5, 0.1)]
    z, weights = np.polynomial.hermite_e.hermegauss(24)
    mu, slope, tau = np.meshgrid(line, line, taus, indexing="ij")
    log = stats.norm.logpdf(slope)
    for i in range(5):
        share = expit((mu + slope * x[i])[..., None] + tau[..., None] * z)
        log += np.log((share ** a[i] * (1 - share) ** c[i]) @ weights)
    tau_prior, mu_prior = np.log(0.1 * stats.halfnorm.pdf(taus[1:], 0, 0.5)), np.log(0.1 * stats.norm.pdf(mu[..., :1]))
    full = log[..., 1:] + tau_prior + mu_prior
    for name, values in (("mu", mu), ("x", slope), ("tau", tau)):
        mean = np.sum(softmax(full) * values[..., 1:])
        sd = np.sqrt(np.sum(softmax(full) * (values[..., 1:] - mean) ** 2))
        assert [report.estimates[name].mean, report.estimates[name].sd] == pytest.approx([mean, sd], abs=0.005)
    null, common = logsumexp(log[30, :, 1:] + tau_prior), logsumexp(log[..., :1] + mu_prior)
    assert report.ok
    assert report.values["log_bf10"] == pytest.approx(logsumexp(full) - null, abs=0.01)
    assert report.values["log_bf_heterogeneity"] == pytest.approx(logsumexp(full) - common, abs=0.01)
    # The mean of a new study is mu's, and its variance is mu's plus the mean of tau².
    mu, tau, new = (report.estimates[name] for name in ("mu", "tau", "prediction"))
    assert [new.mean, new.sd**2] == pytest.approx([mu.mean, mu.sd**2 + tau.mean**2 + tau.sd**2], abs=0.003)


@pytest.mark.parametrize("measure", ["or", "rr"])
@pytest.mark.parametrize(
    "tables",
    [[(0, 10, 10, 10)], [(20, 20, 19, 20), (1, 1, 0, 1)], [(0, 30, 0, 60), (2, 50, 9, 45), (900, 9000, 1200, 9100)]],
)
def test_swapping_the_arms_inverts_the_effect(measure, tables):
    one, other = (cb.meta(counts(*t), measure=measure) for t in (tables, [(*t[2:], *t[:2]) for t in tables]))
    assert one.ok
    assert one.values["likelihood"] == "binomial"
    assert one.estimates["mu"].lower == pytest.approx(-other.estimates["mu"].upper, abs=1e-4)
    assert one.estimates["tau"].median == pytest.approx(other.estimates["tau"].median, abs=1e-4)


@pytest.mark.parametrize("measure", ["or", "rr"])
def test_no_events_at_all_leave_the_prior(measure):
    report = cb.meta(counts((0, 30, 0, 30), (0, 12, 0, 12)), measure=measure)
    assert report.ok
    assert report.probabilities["mu < 0"].value == pytest.approx(0.5, abs=1e-6)
    assert report.estimates["mu"].sd == pytest.approx(4, rel=0.03)


@pytest.mark.parametrize("measure", ["or", "rr"])
def test_double_zero_studies_are_kept_and_do_not_pull_the_effect_to_null(measure):
    informative = [(2, 200, 9, 200), (1, 150, 6, 150)]
    few, many = (cb.meta(counts(*informative, *[(0, 30, 0, 30)] * extra), measure=measure) for extra in (0, 30))
    assert len(many.tables["studies"]) == 32
    assert many.estimates["mu"].median == pytest.approx(few.estimates["mu"].median, abs=0.05)


def test_large_counts_agree_with_the_normal_likelihood():
    data = counts((3100, 15200, 3600, 14900), (1200, 8800, 1400, 9000), (4400, 31000, 6600, 30500))
    exact, normal = (cb.meta(data, likelihood=name).tables["studies"] for name in ("binomial", "normal"))
    for column in ("median", "lower", "upper", "weight"):
        assert exact[column].to_numpy() == pytest.approx(normal[column].to_numpy(), abs=2e-3)


def test_priors_that_the_data_contradict_beyond_computing_fail_a_check():
    data = counts((10_000, 100_000, 50_000, 100_000), (50_000, 100_000, 10_000, 100_000))
    assert not cb.meta(data, likelihood="binomial", tau_prior="uniform(0, 0.001)").ok


def test_draws_are_joint():
    posterior = cb.meta(counts((0, 30, 4, 31), (8, 64, 14, 66))).posterior
    draws = posterior.resample(4000, np.random.default_rng(1))
    assert draws["theta"][:, 0].mean() == pytest.approx(posterior.summary("theta[Row 1]").mean, abs=0.06)
    assert np.corrcoef(draws["mu"], draws["theta"][:, 0])[0, 1] > 0.5


@pytest.mark.parametrize("measure", ["or", "rd"])
def test_refits_from_the_shared_table_are_analyses_of_their_own_rows(measure):
    tables = [(0, 30, 4, 31), (8, 64, 14, 66), (2, 200, 1, 90), (0, 12, 0, 12)]
    report = cb.meta(counts(*tables), measure=measure, leave_one_out=True, cumulative=True)
    for name, rows in (("leave_one_out", [tables[0], *tables[2:]]), ("cumulative", tables[:2])):
        alone = cb.meta(counts(*rows), measure=measure).posterior["mu"]
        found = report.tables[name].loc[1, ["lower", "median", "upper"]].to_numpy(float)
        assert alone.cdf(found) == pytest.approx([0.025, 0.5, 0.975], abs=1e-3)
