"""Model averaging and publication bias, against RoBMA, metafor and plain quadrature."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

import clinbayes as cb
from clinbayes.analyses.meta.averaging.counts import steadied
from clinbayes.analyses.meta.averaging.data import Literature
from clinbayes.analyses.meta.averaging.fast import log_likelihood
from clinbayes.analyses.meta.averaging.forms import Form, Selection
from clinbayes.analyses.meta.studies import FORMULAS, Studies

BEM = "examples/precognition.csv"  # Bem, J Pers Soc Psychol 2011;100:407-25
# fmt: off
# Lui, Psychol Bull 2015;141:404-46.
LUI = {
    "r": [0.21, 0.29, 0.22, 0.26, 0.23, 0.54, 0.56, 0.29, 0.26, 0.02, -0.06, 0.38, 0.25,
          0.08, 0.17, 0.33, 0.36, 0.13],
    "n": [115, 283, 80, 109, 61, 107, 79, 121, 166, 208, 265, 51, 60, 73, 350, 93, 188, 490],
}
# fmt: on
ESTIMATES = pd.DataFrame({"yi": [0.45, 0.10, 0.62, -0.05, 0.31], "sei": [0.20, 0.12, 0.30, 0.15, 0.14]})
SPARSE = {"ai": [0, 2, 1, 6], "n1i": [40, 60, 50, 90], "ci": [3, 5, 4, 11], "n2i": [41, 59, 52, 88]}
PROBABILITIES = ("p_effect", "p_heterogeneity", "p_bias")


def probabilities(report):
    return [report.values[key] for key in PROBABILITIES]


def limits(summary):
    return np.array([summary.lower, summary.median, summary.upper])


@pytest.fixture(scope="module")
def bem():
    return cb.meta(BEM, bias="positive")


def test_bem_agrees_with_robma(bem):
    """Printed in RoBMA 3.6.1's README. Its two algorithms differ by up to 0.009 in these probabilities."""
    assert bem.ok
    assert probabilities(bem) == pytest.approx([0.324, 0.125, 0.942], abs=0.005)
    mu, tau = bem.estimates["mu_adjusted"], bem.estimates["tau_adjusted"]
    assert (mu.mean, *limits(mu)) == pytest.approx((0.037, -0.041, 0, 0.213), abs=0.006)
    assert (tau.mean, *limits(tau)) == pytest.approx((0.010, 0, 0, 0.113), abs=0.006)
    weights = bem.tables["weight_function"]["mean"].tolist()
    assert weights == pytest.approx([1, 0.935, 0.780, 0.768, 0.786, 0.801], abs=0.01)


@pytest.mark.parametrize(
    ("bias", "printed", "tolerance"),
    [
        ("none", -3.28, 0.015),
        ("PET", 15.75, 0.015),
        ("PEESE", 15.65, 0.015),
        ("selection at one-sided p of 0.05", 13.70, 0.05),  # RoBMA takes its p-values from Student's t
    ],
)
def test_bems_marginal_likelihoods_are_robmas(bem, bias, printed, tolerance):
    """From its vignette on custom ensembles. They are densities of z, and ours are of twice z."""
    models = bem.tables["models"]
    (ours,) = models[~models.effect & ~models.heterogeneity & (models.bias == bias)].log_evidence
    assert ours + 9 * np.log(2) == pytest.approx(printed, abs=tolerance)


def test_lui_agrees_with_robma():
    """Printed in RoBMA's tutorial, where effects are twice Fisher's z."""
    report = cb.meta(LUI, bias="positive")
    assert probabilities(report) == pytest.approx([0.552, 1, 0.844], abs=0.005)
    assert np.exp(report.tables["components"].log_bf[:3]).tolist() == pytest.approx([1.231, 19060, 5.420], rel=0.02)
    for name, printed in {"mu_adjusted": (0.195, -0.008, 0.598), "tau_adjusted": (0.330, 0.166, 0.597)}.items():
        found = report.estimates[name]
        assert 2 * np.array([found.mean, found.lower, found.upper]) == pytest.approx(printed, abs=0.012)
    assert report.values["adjusted_cor"]["upper"] == pytest.approx(np.tanh(report.estimates["mu_adjusted"].upper))
    assert "cannot tell whether there is an effect" in report.answer


def studies_of(estimate, se):
    return Studies([""] * len(se), np.array(estimate), np.array(se), np.zeros(len(se)), np.empty(0), "estimates", "")


@pytest.mark.parametrize(
    ("cuts", "mu", "variance", "weights", "statistic"),
    [((0.025,), 0.3220, 0.1148, [0.2275], 3.1072), ((0.025, 0.05), 0.2675, 0.1289, [0.5008, 0.1535], 3.8443)],
)
def test_the_likelihood_peaks_where_metafors_does(cuts, mu, variance, weights, statistic):
    """Lui as d: printed in RoBMA's tutorial, and reproduced with metafor's selmodel."""
    r, n = np.array(LUI["r"]), np.array(LUI["n"])
    d = 2 * r / np.sqrt(1 - r**2)
    studies = studies_of(d, np.sqrt(4 / n + d**2 / (2 * n)))

    def best(bias, start):
        def deviance(x):
            values = {"mu": x[:1], "tau": x[1:2], "drops": -np.diff(np.r_[1, x[2:], 0])[None]}
            return -2 * log_likelihood(Literature(studies, 1, Form(True, True, bias), 0), values)[0]

        return optimize.minimize(deviance, start, bounds=[(0.01, 1)] * len(start), tol=1e-12)

    plain, selected = best(None, [0.3, 0.3]), best(Selection(cuts), [0.3, 0.3, *[0.5] * len(cuts)])
    assert [selected.x[0], selected.x[1] ** 2, *selected.x[2:]] == pytest.approx([mu, variance, *weights], abs=2e-4)
    assert plain.fun - selected.fun == pytest.approx(statistic, abs=2e-4)


def test_four_models_agree_with_quadrature():
    y, se, of_tau = ESTIMATES.yi.to_numpy(), ESTIMATES.sei.to_numpy(), stats.invgamma(1, scale=0.15)

    def evidence(mu_variance):
        def given(tau):
            covariance = np.diag(se**2 + tau**2) + mu_variance
            return np.exp(-y @ np.linalg.solve(covariance, y) / 2) / np.sqrt(np.linalg.det(covariance))

        return given(0), integrate.quad(lambda tau: given(tau) * of_tau.pdf(tau), 0, 50, points=[0.1, 1])[0]

    after = np.array([evidence(0), evidence(1)])
    after /= after.sum()
    report = cb.meta(ESTIMATES, measure="smd", average=True, threshold=0.2)
    assert (report.values["p_effect"], report.values["p_heterogeneity"]) == pytest.approx(
        (after[1].sum(), after[:, 1].sum()), abs=1e-5
    )
    assert "p_bias" not in report.values
    sides = report.probabilities["mu_averaged < 0"].value + report.probabilities["mu_averaged > 0"].value
    assert sides == pytest.approx(after[1].sum(), abs=1e-5)
    assert report.estimates["mu"].median == cb.meta(ESTIMATES, measure="smd").estimates["mu"].median


def test_the_lattice_agrees_with_the_closed_forms_on_the_unadjusted_average():
    four, all_36 = (
        cb.meta(ESTIMATES, measure="or", scale="log", **o) for o in ({"average": True}, {"bias": "positive"})
    )
    for name in ("mu_averaged", "mu_averaged_if_effect"):
        assert limits(all_36.estimates[name]) == pytest.approx(limits(four.estimates[name]), abs=0.005)


@pytest.mark.parametrize("measure", ["or", "rd"])
def test_sparse_counts_are_averaged_by_their_exact_likelihood(measure):
    priors = {"mu_prior": "studentt(df=3, location=0, scale=0.6)", "tau_prior": "inversegamma(shape=1, scale=0.2)"}
    stated, report = cb.meta(SPARSE, **priors), cb.meta(SPARSE, average=True, measure=measure)
    evidence = report.tables["models"].set_index(["effect", "heterogeneity"]).log_evidence
    assert report.ok and report.values["likelihood"] == "binomial"
    assert evidence[True, True] - evidence[False, True] == pytest.approx(stated.values["log_bf10"], abs=1e-3)


@settings(max_examples=3)
@given(st.floats(-6, 6), st.permutations(range(5)), st.sampled_from([1, -1]))
def test_units_order_and_direction_do_not_matter(log_unit, order, sign):
    unit = 10**log_unit
    usual = cb.meta(ESTIMATES, measure="md", bias="positive")
    changed = (ESTIMATES * [sign * unit, unit]).iloc[order]
    report = cb.meta(changed, measure="md", bias="positive" if sign > 0 else "negative", independent_rows=True)
    assert probabilities(report) == pytest.approx(probabilities(usual), abs=1e-6)
    expected = limits(usual.estimates["mu_adjusted"])[::sign] * sign
    assert limits(report.estimates["mu_adjusted"]) / unit == pytest.approx(expected, abs=1e-3)


def test_a_null_effect_under_strong_selection_is_found_out():
    rng = np.random.default_rng(1)
    se = rng.uniform(0.1, 0.4, 600)
    y = rng.normal(0, np.hypot(se, 0.1))
    kept = (y / se > 1.96) | (rng.random(600) < 0.05)
    report = cb.meta({"yi": y[kept], "sei": se[kept]}, measure="md", bias="positive", independent_rows=True)
    assert report.estimates["mu"].lower > 0
    assert report.values["p_bias"] > 0.99 and report.values["p_effect"] < 0.5


@pytest.mark.parametrize("measure", ["or", "rr"])
def test_counts_with_no_bias_give_a_level_funnel(measure):
    rng = np.random.default_rng(1)
    size, risk = rng.integers(40, 300, 50_000), 0.3
    treated = 0.15 if measure == "rr" else 0.15 / 0.85  # a ratio of a half
    arms = np.array([rng.binomial(size, treated), size, rng.binomial(size, risk), size], float)
    usual = FORMULAS["counts"][measure](*arms)
    steady = steadied(Studies([""] * size.size, *usual, arms, "counts", measure), np.log(0.5))
    slopes = [np.polyfit(each.se, each.estimate, 1, w=1 / each.se)[0] for each in (usual, steady)]
    assert slopes[0] < -0.3 and abs(slopes[1]) < 0.1


def test_risk_ratios_that_truly_differ_give_a_level_funnel():
    rng = np.random.default_rng(1)
    size, risk = rng.integers(30, 400, 100_000), rng.uniform(0.1, 0.35, 100_000)
    treated = risk * np.exp(rng.normal(-0.7, 0.2, size.size))
    arms = np.array([rng.binomial(size, treated), size, rng.binomial(size, risk), size], float)
    studies = Studies([""] * size.size, *FORMULAS["counts"]["rr"](*arms), arms, "counts", "rr")
    data = Literature(studies, -1, Form(True, True), -0.7)
    on_se, on_size = (
        np.polyfit(x, data.estimate, 1, w=1 / np.hypot(data.se, 0.2))[0] for x in (data.se, data.smallness)
    )
    assert on_se < -0.1 and abs(on_size) < 0.05


def test_the_report_states_its_priors_and_others(bem):
    document = json.loads(bem.to_json())
    assert [row["prior"] for row in document["tables"]["averaging_priors"]] == [
        "normal(mean=0, sd=1)",
        "inversegamma(shape=1, scale=0.15)",
        "halfcauchy(scale=1)",
        "halfcauchy(scale=5)",
    ]
    rows = bem.tables["averaging_sensitivity"].set_index("prior")
    for option, prior in (("mu_prior", "normal(mean=0, sd=2)"), ("tau_prior", "rhodes()")):
        afresh = cb.meta(BEM, bias="positive", **{option: prior})
        assert rows.loc[prior, list(PROBABILITIES)].tolist() == pytest.approx(probabilities(afresh), abs=0.003)
    assert all(bem.figure(name).axes for name in ("contour_funnel", "weight_function"))


@pytest.mark.parametrize(
    ("data", "options", "concern"),
    [
        (ESTIMATES[:3], {"measure": "smd", "bias": "positive"}, "too few to tell whether there is .*publication bias"),
        (ESTIMATES[:1], {"measure": "smd", "average": True}, "One study is too few to tell"),
        (BEM, {"bias": "negative"}, "6 of the 6 significant studies lie on the other side.*taken as positive"),
        (SPARSE, {"bias": "negative"}, "3 of the 4 studies have a count under 5"),
        ({"smd": [5.1, 6.5, 4.2], "se": [0.9, 1, 0.8]}, {"average": True}, "larger than the default prior"),
    ],
)
def test_concerns(data, options, concern):
    assert pd.Series(cb.meta(data, **options).concerns).str.contains(concern).any()


def test_an_ordinary_average_has_no_concern():
    assert not cb.meta("examples/invented_trials.csv", average=True).concerns


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (BEM, {"bias": "up"}, "positive or negative"),
        (BEM, {"bias": False}, "positive or negative"),
        (BEM, {"average": True, "tau_prior": "jeffreys"}, "plausible values of tau"),
        (BEM, {"bias": "positive", "model": print}, "standard model alone"),
        ("examples/invented_trials.csv", {"average": True, "moderator": "dose"}, "takes no moderator"),
        ({"events": [3, 5], "total": [20, 30]}, {"average": True}, "one arm has no effect"),
        (pd.concat([ESTIMATES] * 201), {"bias": "positive", "independent_rows": True}, "up to 1,000"),
        ({"r": [0.3, 1.2], "n": [50, 60]}, {}, "between -1 and 1"),
        ({"r": [0.3, 0.2], "n": [50, 3]}, {}, "needs 4 people"),
        (ESTIMATES, {"measure": "cor"}, "--column correlation=NAME"),
        (LUI, {"threshold": 30}, "between -1 and 1"),
    ],
)
def test_what_cannot_apply_is_refused(data, options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.meta(data, **options)


def test_correlations_are_pooled_as_metafor_pools_them():
    """The expected mean was computed by metafor's rma, with measure ZCOR."""
    report = cb.meta(LUI, threshold=0.2)
    assert report.tables["classical"].set_index("method").estimate["REML"] == pytest.approx(0.253800, abs=1e-5)
    assert report.values["cor"]["median"] == pytest.approx(np.tanh(report.estimates["mu"].median))
    assert report.probabilities["cor > 0.2"].value == pytest.approx(report.posterior["mu"].sf(np.arctanh(0.2)))
    named = cb.meta({"rho": LUI["r"], "n": LUI["n"]}, columns={"correlation": "rho"}, threshold=0.2)
    assert named.answer == report.answer
    assert cb.meta({"r": [0, 1, 1], "n": [20, 30, 40]}).values["measure"] == "proportion"


def test_an_adjustment_for_a_bias_in_doubt_says_so(bem):
    level_funnel = {"log_or": [-0.5, -0.45, -0.55, -0.5, -0.5], "se": [0.1, 0.15, 0.2, 0.25, 0.3]}
    assert (
        "If there is none, the adjustment understates"
        in cb.meta(level_funnel, bias="negative", independent_rows=True).answer
    )
    assert "If there is none" not in bem.answer


def test_the_unadjusted_estimate_is_the_forest_plot_s_and_a_huge_bayes_factor_has_no_exponent():
    report = cb.meta({"log_or": [0.9, 1.0, 1.1, 0.95, 1.05, 1.0] * 3, "se": [0.1, 0.2, 0.15] * 6}, bias="positive")
    first, usual = (report.tables[name].set_index("name")["text"] for name in ("averaged_summary", "summary"))
    assert first["mu"] == usual["mu"] and f"Without the adjustment, the odds ratio is {usual['mu']}" in report.answer
    assert ">1,000" in str(report) and "e+" not in str(report)
