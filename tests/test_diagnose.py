"""`diagnose` and `prevalence`."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from scipy.special import logsumexp

import clinbayes as cb
from case_studies import diagnostic_tests
from clinbayes.analyses.prevalence.data import Survey
from clinbayes.analyses.prevalence.likelihood import integrand
from clinbayes.engines.tensor.density import Density
from clinbayes.priors.chances import as_chance
from clinbayes.tables.counts import Counts

TEST = ["--sensitivity", "103/122", "--specificity", "399/401"]
fractions = st.floats(0.01, 0.99)


def test_known_rates_follow_bayes_theorem(cli):
    out = cli("diagnose", "--sensitivity", 0.99, "--specificity", 0.99, "--pretest", 0.0001, "--json").json
    assert out["probabilities"]["disease"] == approx(99 / 10_098)
    assert out["estimates"]["ppv"]["lower"] == out["estimates"]["ppv"]["upper"] == approx(99 / 10_098)
    positive, _, everyone = out["tables"]["people"]
    assert (positive["disease"], positive["no_disease"], everyone["total"]) == approx((0.99, 99.99, 10_000))


def test_repeats_share_the_uncertain_rates():
    # Second moments of beta(9, 3) and beta(2, 10); squaring the means would give 0.692.
    ill, well = 0.1 * 9 * 10 / (12 * 13), 0.9 * 2 * 3 / (12 * 13)
    report = cb.diagnose(sensitivity="8/10", specificity="9/10", pretest="beta(1, 9)", results="++")
    assert report.probabilities["disease"].value == approx(ill / (ill + well), abs=1e-8)


def test_diagnose_is_its_pymc_model():
    inputs = {"pretest": 0.2, "sensitivity": "8/10", "specificity": 0.9}
    density = Density(cb.diagnose(**inputs, results="+-+").model)
    logits = np.linspace(-15, 15, 601)
    well, ill = (np.exp(density(np.c_[np.full(601, state), logits])).sum() for state in (0, 1))
    assert cb.diagnose(**inputs, results="+-+").probabilities["disease"].value == approx(ill / (ill + well))


def test_the_interval_carries_the_uncertainty():
    # With one uncertain input, the predictive value's quantiles are those of its beta law, transformed.
    found = cb.diagnose(sensitivity=0.8, specificity="399/401", pretest=0.01).estimates["ppv"]
    false = stats.beta(3, 400).ppf([0.975, 0.5, 0.025])
    assert (found.lower, found.median, found.upper) == approx(0.008 / (0.008 + 0.99 * false), abs=1e-3)


@given(fractions, fractions, fractions)
def test_swapping_the_labels_mirrors_the_answer(sensitivity, specificity, pretest):
    one = cb.diagnose(sensitivity=sensitivity, specificity=specificity, pretest=pretest, results="++-")
    other = cb.diagnose(sensitivity=specificity, specificity=sensitivity, pretest=1 - pretest, results="+--")
    assert one.probabilities["disease"].value == approx(1 - other.probabilities["disease"].value)


def test_a_perfect_test_settles_it():
    report = cb.diagnose(sensitivity=1, specificity=1, pretest=0.3)
    assert (report.probabilities["disease"].value, report.probabilities["disease | negative"].value) == (1, 0)
    assert "<figure" in report.to_html()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("diagnose --sensitivity 95 --specificity 0.9 --pretest 0.1", "For 95% write 0.95"),
        ("diagnose --sensitivity 95% --specificity 0.9 --pretest 0.1", "0.95 for 95%"),
        ("diagnose --sensitivity 0.9 --specificity 0.9 --pretest 1", "strictly between 0 and 1"),
        ("diagnose --sensitivity 12/10 --specificity 0.9 --pretest 0.1", "more events than"),
        ("diagnose --sensitivity uniform(70,90) --specificity 0.9 --pretest 0.1", "not percentages"),
        ("diagnose --sensitivity 0.9 --specificity nan --pretest 0.1", "specificity"),
        ("diagnose --sensitivity 0.9 --specificity 0.9 --pretest 0.1 --results maybe", "positive,negative"),
        ("diagnose --sensitivity 1 --specificity 1 --pretest 0.1 --results +-", "mixed results"),
        ("prevalence 1.5/100 --sensitivity 0.9 --specificity 0.9", "whole numbers"),
        ("prevalence 5/100 --sensitivity 0.9 --specificity 99.5", "For 99.5% write 0.995"),
        ("prevalence 5/100 --sensitivity 0.9 --specificity 0.9 --threshold 5", "For 5% write 0.05"),
        ("prevalence 5/100 --sensitivity 9/10 --sensitivity 8/10 --specificity 0.9", "given twice"),
        ("prevalence 5/100 --sensitivity beta(0.1,0.1) --specificity 0.9", "shapes of 0.5"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cli, line, cause):
    done = cli(*line.split())
    assert done.status == 2 and cause in done.err


def test_closed_forms_do_not_load_pymc():
    code = """import sys, clinbayes as cb
cb.diagnose(sensitivity="9/10", specificity=0.9, pretest="beta(1, 9)"); cb.vaccine("8/2.2", "162/2.2")
cb.prevalence("4/500", sensitivity=0.9, specificity=0.98); cb.sequential(looks=[20, 40], control=0.3)
assert not {"pymc", "pandas", "scipy.stats", "matplotlib"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_prevalence_below_the_false_positive_rate(cli):
    done = cli("prevalence", "4/500", "--sensitivity", 0.9, "--specificity", 0.98, "--json")
    found = done.json["estimates"]["prevalence"]
    assert done.status == 0 and done.json["values"]["rogan_gladen"] < 0
    assert (found["median"], found["lower"], found["upper"]) == approx((0.0023, 0.0001, 0.0115), abs=5e-5)


@pytest.mark.parametrize(("positive", "tested"), [(0, 1), (0, 10**6), (20, 20), (3 * 10**8, 10**9), (900, 1000)])
def test_known_rates_give_a_truncated_beta(positive, tested):
    report = cb.prevalence((positive, tested), sensitivity=0.85, specificity=1)
    apparent, levels = stats.beta(positive + 1, tested - positive + 1), np.array([0.025, 0.5, 0.975])
    exact = apparent.ppf(levels * apparent.cdf(0.85)) / 0.85
    assert report.ok and report.posterior["prevalence"].cdf(exact) == approx(levels, abs=2e-4)


@pytest.mark.parametrize(
    ("survey", "sensitivity", "specificity"),
    [
        ((50, 3330), (103, 122), (399, 401)),
        ((5000, 10**6), (100, 100), (400, 400)),
        ((500_000, 10**6), (10, 10), (10, 10)),
        ((0, 20), (18, 20), (20, 20)),
    ],
)
def test_uncertain_rates_agree_with_solving_for_the_prevalence(survey, sensitivity, specificity):
    # Draw the three rates from their own beta laws, solve for the prevalence, and weigh by the Jacobian.
    rng = np.random.default_rng(0)
    apparent, sens, spec = (rng.beta(k + 1, n - k + 1, 10**6) for k, n in (survey, sensitivity, specificity))
    solved = (apparent + spec - 1) / (sens + spec - 1)
    weights = ((solved > 0) & (solved < 1)) / np.abs(sens + spec - 1)
    report = cb.prevalence(survey, sensitivity=sensitivity, specificity=specificity)
    for name, draws in (("prevalence", solved), ("sensitivity", sens), ("specificity", spec)):
        found = report.estimates[name]
        below = [np.average(draws < end, weights=weights) for end in (found.lower, found.median, found.upper)]
        assert below == approx([0.025, 0.5, 0.975], abs=0.004)
    assert report.ok


def test_a_survey_that_contradicts_the_validation_is_fitted_and_flagged():
    # Given no positives, and so almost no prevalence, the specificity is beta(901 + n, 101).
    report = cb.prevalence("0/1000000", sensitivity="103/122", specificity="900/1000")
    assert report.ok and "No prevalence explains" in report.concerns[0]
    assert report.estimates["specificity"].mean == approx(1 - 101 / 1_001_002, abs=1e-7)


@pytest.mark.parametrize("sensitivity", ["8/10", "uniform(0.6, 0.9)", "0.7*beta(30, 3) + 0.3*beta(2, 2)"])
def test_the_likelihood_is_the_pymc_models(sensitivity):
    survey, test = Counts(7, 30), (as_chance(sensitivity, ""), as_chance("18/20", ""))
    density, z, grid = (
        Density(cb.prevalence(survey, sensitivity=sensitivity, specificity="18/20").model),
        np.array([-3.0, 0, 2]),
        np.arange(-18, 18, 0.3),
    )
    points = np.stack(np.meshgrid(z, grid, grid, indexing="ij"), axis=-1)
    exact = logsumexp(density(points), axis=(1, 2)) + 2 * np.log(0.3) - stats.logistic.logpdf(z)
    assert logsumexp(integrand(Survey(survey, *test), z, np.zeros((2, 3)))[2], axis=1) == approx(exact, abs=1e-4)


def test_other_priors_on_the_prevalence():
    # With a perfect test the posterior is conjugate, or for a uniform prior truncated.
    priors = ["jeffreys", "beta(40, 60)", "uniform(0.1, 0.2)"]
    rows = cb.prevalence("3/50", sensitivity=1, specificity=1, prior=priors).tables["priors"]
    flat = stats.beta(4, 48)
    exact = [stats.beta(3.5, 47.5).median(), stats.beta(43, 107).median(), flat.ppf(flat.cdf([0.1, 0.2]).mean())]
    assert list(rows["median"]) == approx(exact, rel=2e-4)
    assert rows["conflict_p"][1] < 0.001 < rows["conflict_p"][2]


def test_santa_clara_by_command(cli, tmp_path):
    done = cli("prevalence", "50/3330", *TEST, "--interval", "hdi", "--json", "--report", tmp_path / "r.html")
    found = done.json["estimates"]["prevalence"]
    # Gelman and Carpenter give (0, 1.8%), from draws.
    assert done.status == 0 and (found["lower"], found["upper"]) == approx((0, 0.018), abs=0.0012)


def test_case_study():
    report = diagnostic_tests.run()
    assert {check.status for check in report.checks} == {"pass"}
    ours = cb.prevalence("50/3330", sensitivity="103/122", specificity="399/401").posterior
    assert {c.status for c in cb.agreement({"nested": ours, "NUTS": report.posterior}, ["prevalence"])} == {"pass"}
    medians = report.tables["hierarchical"].query("quantity == 'prevalence'")["median"]
    assert list(medians) == approx([0.0126, 0.016], abs=6e-4)  # JAGS, and the paper


def test_several_results_are_counted_in_the_answer():
    report = cb.diagnose(sensitivity=0.9, specificity=0.9, pretest=0.5, results="+-+")
    assert report.answer.startswith("After 2 positive results and 1 negative result, the probability")
