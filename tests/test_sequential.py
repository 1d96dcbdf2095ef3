"""`sequential`, `cb.monitoring` and the adaptive trial's case study."""

from itertools import product

import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import integrate, stats

import clinbayes as cb
from case_studies import adaptive_trial
from clinbayes.analyses.ordinal.data import Patients
from clinbayes.analyses.ordinal.model import model
from clinbayes.designs.monitoring import Binary, CaseSplit, Ordinal, Rules, exact, simulate
from clinbayes.designs.monitoring.scale import Measure
from clinbayes.designs.monitoring.specification import model_of
from clinbayes.designs.monitoring.variance import SDs
from clinbayes.priors import Beta, Normal

PFIZER = (
    "sequential --outcome cases --looks 32,62,92,120,164 --superiority 0.995,0.995,0.995,0.995,0.986 --margin 0.3 "
    "--futility-cases 15,26,35 --prior beta(0.700102,1) --efficacy 0.5,0.6 --json"
)


def test_the_protocols_boundaries_and_power(cli):
    out = cli(*PFIZER.split()).json
    assert [row["superiority"] for row in out["tables"]["boundaries"]] == [6, 15, 25, 35, 53]
    assert [row["superiority"] for row in out["tables"]["scenarios"]] == approx([0.021, 0.439, 0.866], abs=5e-4)
    assert out["values"]["exact"] and out["values"]["type_1_error_non_binding"] > out["values"]["type_1_error"]


def test_unequal_allocation_moves_the_split_of_cases():
    report = cb.sequential(
        "cases", looks=[40], efficacy=0.6, allocation=2 / 3, superiority=0.975, prior="beta(0.5, 0.5)"
    )
    most = max(k for k in range(41) if stats.beta(k + 0.5, 40.5 - k).cdf(2 / 3) > 0.975)
    assert list(report.tables["scenarios"]["superiority"]) == approx(stats.binom(40, [2 / 3, 0.8 / 1.8]).cdf(most))


@given(st.integers(0, 30), st.integers(0, 30), st.sampled_from([0.05, 0.25, 0.5, 2 / 3, 0.9]))
def test_the_default_prior_on_efficacy_does_not_depend_on_the_allocation(vaccine, control, allocation):
    def density(angle):  # Jeffreys' prior on the share at equal person-time is uniform in this angle
        odds = np.tan(angle) ** 2 * allocation / (1 - allocation)
        return stats.binom.pmf(vaccine, vaccine + control, odds / (1 + odds))

    def below(rate_ratio):
        return integrate.fixed_quad(density, 0, np.arctan(np.sqrt(rate_ratio)), n=200)[0]

    found = CaseSplit(Beta(0.5, 0.5), 0.3, 0.5, equal_time=True).chances(vaccine, vaccine + control, allocation)
    whole = below(np.inf)
    assert found == approx([below(0.7) / whole, below(0.5) / whole, 1 - below(1) / whole], abs=1e-7)


def test_a_split_of_cases_stops_where_vaccine_reaches_the_threshold():
    report = cb.sequential("cases", looks=[12], allocation=0.9, superiority=0.9)
    most = report.tables["boundaries"]["superiority"][0]
    efficacies = [cb.vaccine((k, 9000), (12 - k, 1000), level=0.8).estimates["efficacy"] for k in (most, most + 1)]
    assert efficacies[0].lower > 0 > efficacies[1].lower


@pytest.mark.parametrize("allocation", [0.1, 0.3, 0.7, 0.8])
def test_the_default_priors_do_not_lean_with_unequal_arms(allocation):
    model, treated = model_of(Measure("or", True), SDs(), None, allocation=allocation), round(600 * allocation)
    # The arms have the same risk. With no events, uniform priors give about the allocation itself, and not a half.
    for risk, within in ((0, abs(allocation - 0.5) / 5), (1 / 60, 0.01), (0.1, 0.002)):
        counts = (round(risk * treated), treated), (round(risk * (600 - treated)), 600 - treated)
        final = cb.trial(*counts, treatment_prior=model.treatment, control_prior=model.control)
        assert final.probabilities["rr < 1"].value == approx(0.5, abs=within)


def test_the_recursion_agrees_with_listing_every_trial():
    def lower(treated, control, size):
        first, second = (stats.beta(1 + k, 2 + size - k) for k in (treated, control))
        return integrate.fixed_quad(lambda p: first.cdf(p) * second.pdf(p), 0, 1, n=20)[0].round(12)  # one is 0.9

    chance = {(t, c, n): lower(t, c, n) for n in (3, 6) for t in range(n + 1) for c in range(n + 1)}
    power = size = 0
    for t1, c1, t2, c2 in product(range(4), repeat=4):
        mass = stats.binom.pmf([t1, c1, t2, c2], 3, [0.2, 0.6, 0.2, 0.6]).prod()
        early = not 0.3 <= chance[t1, c1, 3] <= 0.9
        power += mass * ((chance[t1, c1, 3] if early else chance[t1 + t2, c1 + c2, 6]) > 0.9)
        size += mass * (6 if early else 12)
    report = cb.sequential(looks=[6, 12], control=0.6, treatment=0.2, superiority=0.9, futility=0.3, prior="beta(1, 2)")
    row = report.tables["scenarios"].iloc[1]
    assert (row["superiority"], row["size"]) == approx((power, size))


def test_simulation_agrees_with_the_recursion_and_states_its_error():
    outcome, truth = Binary(Beta(1, 1), important=1.3), np.array([[0.4, 0.6], [0.33, 0.67]])
    rules = Rules([100, 250, 400], 0.98, 0.15, 0.9, allocation=0.6)
    known, found = (
        exact(outcome, rules, truth)(rules),
        simulate(outcome, rules, truth, 20_000, np.random.default_rng(1))(rules),
    )
    pairs = [(found.chance(stop), known.chance(stop)) for stop in cb.monitoring.STOPS] + [(found.size, known.size)]
    assert all(abs(ours.value - right.value) < 4 * ours.error for ours, right in pairs)
    assert found.size.error < 1 and found.treated.value == approx(0.6)


@given(st.integers(0, 300), st.integers(0, 60), st.sampled_from([0.5, 1, 4]))
def test_both_binary_rules_agree_and_swapping_arms_mirrors_them(control, treated, shape):
    outcome, sizes = Binary(Beta(shape, shape), 1, 1.2), np.array([control, treated])
    goods = [np.unique([0, size // 3, size]) for size in sizes]
    pairs = np.array(list(product(*goods)))
    counts = np.stack([sizes - pairs, pairs], axis=-1)
    chances = outcome.chances(counts)
    assert chances == approx(outcome.endpoint.table(goods, sizes).reshape(3, -1), abs=1e-4)
    assert chances[0] == approx(outcome.chances(counts[:, ::-1])[2], abs=1e-4)


def test_binary_probabilities_are_the_pymc_posteriors():
    with pm.Model() as arms:
        good = pm.Beta("good", 2, 1, shape=2)
        pm.Binomial("seen", [20, 12], good, observed=[11, 11])
        pm.Deterministic("log_or", pm.math.logit(good[1]) - pm.math.logit(good[0]))
    law = cb.integrate(arms)["log_or"]
    found = Binary(Beta(2, 1), 0.8, 2).chances(np.array([[[9, 11], [1, 11]]]))[:, 0]
    assert found == approx([law.sf(np.log(0.8)), law.sf(np.log(2)), law.cdf(0)], abs=3e-4)


@pytest.mark.parametrize(
    ("counts", "within"),
    [
        ([[38, 37, 225], [25, 27, 248]], 5e-4),
        ([[10, 8, 32], [3, 6, 41]], 5e-4),
        ([[4, 4, 4], [4, 4, 4]], 1e-3),
        ([[3, 2, 5], [0, 1, 9]], 2e-3),
        ([[5, 0, 0], [0, 0, 5]], 2e-3),
        ([[100, 80, 320], [6, 7, 37]], 5e-4),
        ([[0, 0, 30], [0, 0, 5]], 5e-3),
    ],
)
def test_the_ordinal_approximation_is_close_to_the_pymc_posterior(counts, within):
    counts, prior = np.array(counts), Normal(0.1, 2)
    law = cb.integrate(model(Patients.of("ab", "xyz", counts), {"log_or": prior}), tolerance=5e-4)["log_or[b]"]
    found = Ordinal(prior, 0.8, 1.2).chances(counts[None])[:, 0]
    assert found == approx([law.sf(np.log(0.8)), law.sf(np.log(1.2)), law.cdf(0)], abs=within)


def test_ordinal_power_agrees_with_whiteheads_formula():
    control = np.array([0.2, 0.3, 0.1, 0.4])
    row = cb.sequential("ordinal", looks=[800], control=control, odds_ratio=1.4, superiority=0.975).tables["scenarios"]
    middle = Ordinal.shifted(control, np.sqrt(1.4))
    power = stats.norm.cdf(np.log(1.4) * np.sqrt(800 * (1 - (middle**3).sum()) / 12) - 1.96)
    assert np.all(np.abs(row["superiority"] - [0.025, power]) < 4 * row["superiority_se"])


def test_calibration_finds_pococks_boundary():
    # Pocock's (1977) constant for five looks at one-sided 2.5% is z = 2.413.
    report = cb.sequential(looks=[1000, 2000, 3000, 4000, 5000], control=0.4, calibrate=0.025)
    assert stats.norm.ppf(report.values["superiority"][0]) == approx(2.413, abs=0.01)
    assert 0.0248 < report.values["type_1_error"].value <= 0.025


def test_calibration_keeps_the_interim_thresholds_and_holds_on_fresh_trials():
    report = cb.sequential(looks=[100, 200], control=0.3, superiority=[0.999, 0.9], adaptive=True, calibrate=0.05)
    error = report.values["type_1_error"]
    assert "in place of 90%" in report.answer
    assert report.values["superiority"][0] == 0.999 and abs(error.value - 0.05) < 4 * np.sqrt(2) * error.error


def test_adaptive_allocation_favours_the_better_arm_within_its_limit():
    # The lead is certain by the first look, so the better arm gets half of 200 and then 80% of 600.
    design = {"looks": [200, 800], "superiority": 1, "adaptive": True, "trials": 1000}
    rows = cb.sequential(control=0.5, treatment=[0.1, 0.9], **design).tables["scenarios"]
    assert list(rows["better_arm"][1:]) == approx([0.725, 0.725], abs=0.002)
    assert list(rows["treated"]) == approx([0.5, 0.725, 0.275], abs=0.02)


def test_a_desirable_event_mirrors_a_harmful_one():
    design = {"looks": [100, 200], "futility": 0.1, "harm": 0.9}
    bad = cb.sequential(control=0.3, treatment=0.2, margin=1.25, important=0.8, **design).tables["scenarios"]
    good = cb.sequential(control=0.7, treatment=0.8, margin=0.8, important=1.25, event="desirable", **design)
    columns = ["superiority", "futility", "harm", "size"]
    assert good.tables["scenarios"][columns].to_numpy() == approx(bad[columns].to_numpy())


def test_results_do_not_depend_on_the_workers_or_the_other_scenarios():
    design = {"looks": [60, 120], "control": [[0.2, 0.3, 0.5], [0.5, 0.3, 0.2]], "adaptive": True, "trials": 300}
    alone = cb.sequential("ordinal", odds_ratio=[2], **design)
    shared = cb.sequential("ordinal", odds_ratio=[0.7, 2], jobs=2, **design).tables["scenarios"]
    assert alone.tables["scenarios"].equals(shared.query("odds_ratio != 0.7").reset_index(drop=True))
    assert "<figure" in alone.to_html()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--control 30", "For 30% write 0.3"),
        ("--control 0.3 --treatment 20", "For 20% write 0.2"),
        ("--control 0.3 --superiority 99", "For 99% write 0.99"),
        ("--control 0.3 --superiority 0.025", "above 0.5"),
        ("--control 0.3 --futility 1", "strictly between"),
        ("--control 0.3 --superiority 0.9,0.9,0.9", "each of the 2 looks"),
        ("--control 0.3 --calibrate 2.5", "For 2.5% write 0.025"),
        ("--control 0.3 --superiority 0.6,0.9 --calibrate 0.025", "earlier looks"),
        ("--control 0.3 --futility 0.1 --important 1.2", "benefit lies below"),
        ("--control 0.3 --looks 1,000,2,000", "thousands"),
        ("--control 0.3 --looks 1e9", "at most 100,000"),
        ("--control 0.3 --trials 0", "simulate 100 to"),
        ("--control 0.3 --efficacy 0.5", "set by --control"),
        ("--treatment 0.3", "--control"),
        ("--outcome ordinal", "--control"),
        ("--outcome ordinal --control 0.2,0.3,0.4", "sum to 0.9"),
        ("--outcome ordinal --control 20,30,50", "For 20% write 0.2"),
        ("--outcome cases --efficacy 60", "For 60% write 0.6"),
        ("--outcome cases --adaptive", "fixed allocation"),
        ("--outcome cases --trials 1000", "Leave out --trials"),
        ("--outcome cases --event desirable", "binary outcome"),
        ("--outcome ordinal --control 0.5,0.5 --event harmful", "worst first"),
        ("--control 0.3 --least-share 0.2", "--adaptive"),
        ("--control 0.3 --margin 0.1", "difference in risks"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cli, line, cause):
    looks = [] if "--looks" in line else ["--looks", "50,100"]
    done = cli("sequential", *looks, *line.split())
    assert done.status == 2 and cause in done.err


def test_case_study():
    report = adaptive_trial.run()
    assert {check.status for check in report.checks} == {"pass"}
    assert report.estimates["or[Tocilizumab]"].median == approx(252 / 98 * 142 / 255, rel=0.01)
    assert "cannot be reproduced" in report.to_html() and "our assumptions" in str(report)
    # Without futility, five looks at 0.99 have the error of a Pocock boundary at z = 2.326.
    looks = np.arange(1, 6)
    walk = stats.multivariate_normal(cov=np.sqrt(np.minimum.outer(looks, looks) / np.maximum.outer(looks, looks)))
    null = report.tables["scenarios"].iloc[0]
    assert null["superiority"] == approx(1 - walk.cdf([2.326] * 5), abs=4 * null["superiority_se"])


def test_the_case_study_fails_a_check_if_it_simulates_another_model(monkeypatch):
    attacc = adaptive_trial.attacc
    original = attacc.model

    def edited(counts):
        with original(counts) as changed:
            pm.Potential("doubt", -(changed["log_or"] ** 2).sum())
        return changed

    monkeypatch.setattr(attacc, "model", edited)
    assert attacc.same_model_check(attacc.first_look(), np.random.default_rng(1)).status == "fail"
