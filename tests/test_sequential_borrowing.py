"""`sequential` with a prior on each arm.

The expected error rates were computed with RBesT 1.8-2's functions, from priors that its articles print.
"""

import numpy as np
import pytest
from pytest import approx

import clinbayes as cb
from clinbayes.designs.monitoring import Binary, Rules, exact
from clinbayes.designs.monitoring.binary import exact_for_many
from clinbayes.priors import Beta

S = "0.6167463*beta(19.1916387, 57.7779318) + 0.3832537*beta(3.5278745, 9.3735980)"
ROBUST = f"0.8*({S}) + 0.2*beta(1, 1)"
DESIGN = {"looks": [30], "allocation": 0.8, "superiority": 0.95, "event": "desirable"}
SPONDYLITIS = DESIGN | {"treatment_prior": "beta(0.5, 1)", "control_prior": ROBUST}
RISKS = [0.1, 0.25, 0.4, 0.5, 0.7, 0.9]


def across(report, risks, column):
    return report.tables["borrowing"].set_index("control").loc[risks, column].tolist()


@pytest.mark.parametrize(
    ("prior", "errors", "powers"),
    [
        (S, [0.00003, 0.01974, 0.19004, 0.38782, 0.72151, 0.98470], [0.41810, 0.79083, 0.94669]),
        (ROBUST, [0.00003, 0.01795, 0.12526, 0.18992, 0.18695, 0.12141], [0.40672, 0.66852, 0.69582]),
    ],
)
def test_the_spondylitis_design(prior, errors, powers):
    report = cb.sequential(**SPONDYLITIS | {"control_prior": prior}, control=RISKS, treatment=0.4)
    assert across(report, RISKS, "type_1_error") == approx(errors, abs=1e-5)
    assert across(report, RISKS[:3], "power") == approx(powers, abs=1e-5)
    uniform = [0.00003, 0.00992, 0.03399, 0.04149, 0.05464, 0.07165]
    assert across(report, RISKS, "type_1_error_no_borrowing") == approx(uniform, abs=1e-5)
    assert across(report, RISKS[:3], "power_no_borrowing") == approx([0.29053, 0.33930, 0.37126], abs=1e-5)
    assert report.values["type_1_error"].value == approx(max(errors), abs=1e-5)


@pytest.mark.parametrize(
    ("prior", "controls", "errors", "powers"),
    [
        ("beta(4, 16)", 20, [0.07, 1.65, 6.06, 13.35, 26.10, 44.88], [81.52, 87.21, 93.19, 97.87, 99.68, 99.99]),
        ("beta(1, 1)", 40, [1.93, 2.54, 2.42, 2.61, 2.83, 2.61], [90.10, 81.66, 79.64, 79.64, 81.66, 90.10]),
    ],
)
def test_schmidlis_designs(prior, controls, errors, powers):
    risks, size = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6], 40 + controls
    design = {"looks": [size], "allocation": 40 / size, "superiority": 0.975, "event": "desirable"}
    report = cb.sequential(**design, control_prior=prior, control=risks, treatment=0.4)
    assert 100 * np.array(across(report, risks, "type_1_error")) == approx(errors, abs=0.006)
    assert 100 * np.array(across(report, risks, "power")) == approx(powers, abs=0.006)


def test_the_counts_that_succeed():
    outcome = Binary(Beta(0.5, 1), control_prior=cb.as_prior(ROBUST))
    table = outcome.endpoint.table([np.arange(7), np.arange(25)], np.array([6, 24]))[0]
    assert ((table <= 0.95).sum(axis=1) - 1).tolist() == [9, 10, 12, 16, 20, 23, 24]
    assert table[1, 14] == approx(0.9913233, abs=1e-7)  # as printed
    counts = np.array([[[6 - c, c], [24 - t, t]] for c in range(7) for t in range(25)])
    assert outcome.chances(counts)[0] == approx(table.ravel(), abs=2e-4)


def test_the_answer_has_the_largest_error_wherever_it_lies():
    report = cb.sequential(**SPONDYLITIS, control=0.25, treatment=0.55)
    dense = cb.sequential(**SPONDYLITIS, control=np.arange(0.5, 0.7, 0.002)).values["type_1_error"].value
    assert report.values["type_1_error_largest"].value == approx(dense, abs=1e-5) and dense > 0.18992
    assert f"reaches {dense:.1%}" in report.answer and "2.4% to 97.5%" in report.answer
    assert report.figure("borrowing") and not report.concerns


def test_a_harmful_event_mirrors_a_desirable_one():
    mirrored = "0.8*(0.6167463*beta(57.7779318, 19.1916387) + 0.3832537*beta(9.373598, 3.5278745)) + 0.2*beta(1, 1)"
    priors = {"treatment_prior": "beta(1, 0.5)", "control_prior": mirrored}
    report = cb.sequential(**DESIGN | {"event": "harmful"}, **priors, control=0.75, treatment=0.45)
    assert report.tables["scenarios"].superiority.tolist() == approx([0.01795, 0.66852], abs=1e-5)
    assert across(report, [0.5, 0.6], "type_1_error") == approx([0.18992, 0.12526], abs=1e-5)


def test_calibration_holds_at_every_plausible_risk():
    wide = cb.sequential(**SPONDYLITIS, control=0.25, calibrate=0.05)
    narrow = cb.sequential(**SPONDYLITIS, control=0.25, calibrate=0.05, plausible=[0.15, 0.35])
    for report in (wide, narrow):
        threshold, risks = report.values["superiority"][0], np.linspace(*report.values["plausible"], 60)
        at, under = (cb.sequential(**SPONDYLITIS | {"superiority": threshold - x}, control=risks) for x in (0, 2e-6))
        assert at.values["type_1_error"].value <= 0.05 < under.values["type_1_error"].value
    assert narrow.values["superiority"] < wide.values["superiority"]


def test_simulation_and_shared_tables_agree_with_the_recursion():
    outcome, rules = Binary(Beta(1, 1), 0.9, 1.2, cb.as_prior(ROBUST)), Rules([40, 80], 0.97, 0.1, allocation=0.7)
    truth = np.array([[0.55, 0.45], [0.45, 0.55]])
    stops = exact(outcome, rules, truth)(rules).stops
    assert exact_for_many(outcome.endpoint, rules)(truth)(rules).stops == approx(stops, abs=1e-8)
    simulated = cb.monitoring.simulate(outcome, rules, truth, 20_000, np.random.default_rng(1))(rules).stops
    assert simulated == approx(stops, abs=0.012)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--control-prior normal(0,sd=1)", "mixture of betas"),
        ("--control-prior beta(2,8) --treatment-prior beta(1,1) --prior beta(1,1)", "would not be used"),
        ("--control-prior beta(2,8) --outcome ordinal", "binary outcome"),
        ("--plausible 0.1,0.4", "--control-prior"),
        ("--control-prior beta(2,8) --plausible 0.4,0.1", "lowest and the highest"),
        ("--control-prior beta(2,8) --plausible 0.4,0.6", "outside"),
        ("--control-prior beta(200,800) --plausible 0.01,0.99 --calibrate 0.025 --event desirable", "--plausible"),
    ],
)
def test_refusals(cli, arguments, cause):
    found = cli("sequential", "--looks", 60, "--control", 0.2, *arguments.split())
    assert found.status == 2 and cause in found.err
