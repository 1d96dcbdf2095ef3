"""`multiarm` against adaptr, exact enumeration and `trial`; its invariants; and its refusals."""

import shlex
from itertools import product

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import clinbayes as cb
from clinbayes.designs.multiarm import simulation
from clinbayes.designs.multiarm.rules import ArmAllocation, Standing
from validation.scenarios import multiarm as by_patient

README = {"looks": range(300, 2001, 100), "lag": 100, "equivalence": 0.05}
README |= {"adaptive": True, "softening": 1, "least_share": 0.2}
# adaptr's "sqrt-based fixed" gives the control these shares as arms are dropped.
CONTROLLED = {"looks": range(400, 2001, 400), "with_control": True, "control_share": [0.366, 0.495, 0.7029]}
CONTROLLED |= {"futility": 0.1, "important": 0.03}


def agrees_with_adaptr(row, expected, trials):
    """Within three Monte Carlo errors of the difference. adaptr ran 1,000 trials."""
    for key, value in expected.items():
        assert row[key] == pytest.approx(value, abs=3 * row[f"{key}_se"] * np.sqrt(1 + trials / 1000)), key


@pytest.mark.parametrize(
    ("truth", "overall", "chosen", "patients"),
    [
        ((0.25, 0.25, 0.25), (0.048, 0.381, 0.571, 1749.6, 373.7, 438.7), (0.318, 0.310, 0.372), (580, 576, 593)),
        ((0.25, 0.20, 0.30), (0.731, 0.146, 0.123, 1242.3, 531.2, 285.0), (0.038, 0.962, 0), (347, 711, 184)),
    ],
)
def test_the_design_of_adaptrs_readme(truth, overall, chosen, patients):
    """Printed in the README of adaptr 1.4.0, but for the patients by arm, which were computed with it."""
    tables = cb.multiarm(truth, **README, superiority=0.9814318, trials=5000).tables
    keys = "superiority", "equivalence", "inconclusive", "size", "size_sd", "events"
    agrees_with_adaptr(tables["scenarios"].iloc[0], dict(zip(keys, overall, strict=True)), 5000)
    for arm in range(3):
        agrees_with_adaptr(tables["arms"].iloc[arm], {"chosen": chosen[arm], "patients": patients[arm]}, 5000)


def test_a_design_with_a_control_and_its_hidden_false_claims():
    """Computed with adaptr 1.4.0."""
    report = cb.multiarm([[0.3] * 4, [0.3, 0.3, 0.26, 0.22]], **CONTROLLED, trials=5000)
    keys = "superiority", "futility", "inconclusive", "control_beaten", "size", "size_sd"
    expected = (0.010, 0.306, 0.684, 0.086, 1767, 453), (0.307, 0.011, 0.682, 0.862, 1826, 368)
    rows = report.tables["scenarios"]
    for place, values in enumerate(expected):
        agrees_with_adaptr(rows.iloc[place], dict(zip(keys, values, strict=True)), 5000)
    assert report.values["type_1_error"].value == rows["false_claim"][0] == rows["control_beaten"][0]
    assert rows["false_claim"][1] == report.tables["arms"]["beats_control"][5]
    assert (report.concerns, report.ok) == ([], True)


def test_one_look_matches_an_enumeration_of_every_trial():
    size, risks, power = 14, (0.6, 0.2), 0
    for treated, cases, events in product(range(size + 1), repeat=3):
        chance = stats.binom.pmf([treated, cases, events], [size, size - treated, treated], [0.5, *risks]).prod()
        if chance:  # under uniform priors, P(better) is a hypergeometric tail
            better = stats.hypergeom.sf(events, size + 2, cases + events + 1, treated + 1)
            power += chance * (better > 0.905)
    row = cb.multiarm(risks, looks=[size], with_control=True, superiority=0.905, trials=50_000).tables["scenarios"]
    assert row["power"][0] == pytest.approx(power, abs=3 * row["power_se"][0])


def test_a_large_continuous_trial_has_the_power_of_the_z_test():
    design = {"outcome": "continuous", "event": "desirable", "sd": [10, 20], "with_control": True}
    report = cb.multiarm([50, 52], **design, looks=[3000], allocation_ratio=[1, 2], superiority=0.975, trials=20_000)
    row, error = report.tables["scenarios"].iloc[0], report.values["type_1_error"]
    assert row["power"] == pytest.approx(stats.norm.cdf(2 / np.sqrt(0.1 + 0.2) - 1.96), abs=3 * row["power_se"])
    assert error.value == pytest.approx(0.025, abs=3 * error.error)
    assert report.tables["arms"]["patients"].tolist() == pytest.approx([1000, 2000], abs=1)


def test_each_decision_is_the_one_that_trial_gives(monkeypatch):
    seen, reviews = [], simulation.reviews

    def recorded(*arguments):
        for review in reviews(*arguments):
            seen.append((review.analysed, review.standing.of(np.arange(review.trials.size))))
            yield review

    monkeypatch.setattr(simulation, "reviews", recorded)
    prior, rules = by_patient.CONTROL_PRIOR, {"superiority": 0.8, "futility": 0.3, "important": 0.1}
    cb.multiarm([0.3, 0.3], looks=[60, 200], lag=50, with_control=True, control_prior=prior, **rules, trials=100)
    (patients, well), standing = seen[0]
    assert (patients.sum(axis=0) == 60).all()
    decisions = set()
    for trial in range(25):
        control, treated = ((int(n - good), int(n)) for n, good in zip(patients[:, trial], well[:, trial], strict=True))
        better, important = by_patient.through_trial(treated, control, prior)
        expected = (False, True) if better > 0.8 else (True, better >= 0.2 and important >= 0.3)
        assert tuple(standing.active[:, trial]) == expected
        decisions.add(expected)
    assert len(decisions) == 3


@pytest.mark.parametrize("name", ["binary", "continuous"])
def test_drift_and_lag_match_trials_run_patient_by_patient(name):
    rng, trials = np.random.default_rng(1), 600
    slow = [getattr(by_patient, f"{name}_trial")(rng) for _ in range(trials)]
    row = cb.multiarm(**by_patient.DESIGNS[name], **by_patient.ADAPTIVE, trials=5000).tables["scenarios"].iloc[0]
    for key in ("false_claim", "equivalence"):
        error = row[f"{key}_se"] * np.sqrt(1 + 5000 / trials)
        assert np.mean([each[key] for each in slow]) == pytest.approx(row[key], abs=3 * error)


def test_drift_misleads_adaptive_allocation_and_not_fixed_allocation():
    design = {"truth": [0.45] * 3, "looks": range(100, 1001, 150), "drift": -0.3, "trials": 4000}
    adaptive, fixed = cb.multiarm(**design, adaptive=True, softening=1, least_share=0), cb.multiarm(**design)
    assert adaptive.values["type_1_error"].value > 3 * adaptive.tables["null"]["false_claim"][0]
    assert "The drift raises the type I error" in adaptive.concerns[0]
    assert fixed.concerns == []


@pytest.mark.parametrize("design", [{"with_control": True}, {"adaptive": True}, {"superiority": [0.999, 0.9]}])
def test_a_calibrated_threshold_is_judged_on_fresh_trials(design):
    design = {"truth": [0.3] * 3, "looks": [200, 400], "trials": 4000} | design
    report = cb.multiarm(**design, calibrate=0.05)
    error, thresholds = report.values["type_1_error"], report.values["superiority"]
    assert error.value == pytest.approx(0.05, abs=3 * np.sqrt(2) * error.error)
    assert cb.multiarm(**design | {"superiority": thresholds}).values["type_1_error"] == error
    assert thresholds[0] == design.get("superiority", thresholds[::-1])[0]
    assert report.values["inferiority"] == pytest.approx(1 - thresholds)


def test_calibrating_one_look_finds_the_normal_quantile():
    design = {"outcome": "continuous", "event": "harmful", "sd": 1, "with_control": True}
    report = cb.multiarm([0, 0], **design, looks=[2000], calibrate=0.025, trials=20_000)
    assert report.values["superiority"][0] == pytest.approx(0.975, abs=4 * report.values["type_1_error_se"])


def test_the_monte_carlo_errors_are_the_spread_between_seeds():
    design = {"truth": [0.3, 0.2, 0.3], "looks": [100, 200, 400], "adaptive": True, "superiority": 0.95}
    runs = [cb.multiarm(**design, trials=200, seed=seed).blocks(cb.Table) for seed in range(60)]
    for table, place, key in [("scenarios", 0, key) for key in ("power", "size", "size_sd")] + [("arms", 1, "bias")]:
        found = [run[table].rows[place][key] for run in runs]
        assert np.std([x.value for x in found]) == pytest.approx(np.mean([x.error for x in found]), rel=0.3)


def numbers(report):
    return report.tables["scenarios"].drop(columns=["scenario", "truth", "drift"]).astype(float).to_numpy()


@settings(max_examples=8)
@given(st.floats(-1e6, 1e6), st.sampled_from([1e-4, -3, 250]))
def test_units_and_direction_change_nothing(origin, unit):
    def run(origin, unit):
        scaled = {"sd": abs(unit), "equivalence": 0.4 * abs(unit), "drift": 0.3 * unit}
        event = "desirable" if unit > 0 else "harmful"
        truth = origin + unit * np.array([0, 0.2, 0.5])
        return cb.multiarm(truth, outcome="continuous", event=event, **scaled, looks=[60, 200], trials=200)

    assert numbers(run(origin, unit)) == pytest.approx(numbers(run(0, 1)), nan_ok=True)


def test_a_desirable_event_mirrors_a_harmful_one():
    design = {"looks": [80, 160], "with_control": True, "adaptive": True, "futility": 0.1, "trials": 500}
    harmful = cb.multiarm([0.25, 0.125, 0.5], control_prior="beta(5, 15)", **design).tables["arms"]
    desirable = cb.multiarm([0.75, 0.875, 0.5], control_prior="beta(15, 5)", event="desirable", **design).tables["arms"]
    assert harmful[["patients", "winner"]].equals(desirable[["patients", "winner"]])
    assert harmful["bias"][1] == -desirable["bias"][1]


@pytest.mark.parametrize(
    ("allocation", "expected"),
    [
        (ArmAllocation([1] * 4, 1, 0, None), [0.04, 0.16, 0.8, 0]),
        (ArmAllocation([1] * 4, 1, 0.16, None), [0.16, 0.16, 0.68, 0]),  # raising one takes another under the floor
        (ArmAllocation([2, 1, 1, 1], 0.5, 0, None), np.array([0.4, 0.4, 0.8**0.5, 0]) / (0.8 + 0.8**0.5)),
        (ArmAllocation([1] * 4, 0, 0, "sqrt"), np.array([2**0.5, 1, 1, 0]) / (2 + 2**0.5)),
        (ArmAllocation([1] * 4, 1, 0.15, (0.3, 0.4, 0.5)), [0.4, 0.15, 0.45, 0]),
        (ArmAllocation([1] * 4, 1, 0, "match"), np.array([0.8, 0.16, 0.8, 0]) / 1.76),
    ],
)
def test_shares(allocation, expected):
    standing = Standing.at_start(4, 1)
    standing.best[:, 0], standing.active[3] = [0.04, 0.16, 0.8, 0], False
    assert allocation.shares(standing)[:, 0] == pytest.approx(expected)


def test_equivalence_applies_to_a_later_control_only_if_asked():
    design = {"truth": [0.6, 0.1, 0.1], "looks": [3000, 4000], "with_control": True, "equivalence": 0.1}
    design |= {"superiority": 0.99999, "trials": 100}
    first, every = (cb.multiarm(**design, every_control=flag).tables["scenarios"] for flag in (False, True))
    assert (first["equivalence"][0], every["equivalence"][0], every["size"][0]) == (0, 1, 3000)


def test_priors_from_borrow_and_elicit_are_taken():
    history = pd.DataFrame({"study": list("ABCD"), "events": [28, 33, 30, 25], "total": [100] * 4})
    borrowed = cb.borrow(history).values["prior"]
    design = {"truth": [0.3, 0.3, 0.15], "looks": [150], "with_control": True, "superiority": 0.95, "trials": 3000}
    plain, helped = (cb.multiarm(**design, control_prior=prior).tables["scenarios"] for prior in (None, borrowed))
    assert helped["power"][0] > plain["power"][0] + 0.05
    skewed = "lognormal(meanlog=3, sdlog=0.3)"
    report = cb.multiarm(
        [20, 22], outcome="continuous", event="harmful", sd=5, looks=[50], treatment_prior=skewed, trials=100
    )
    assert "which stands for lognormal" in str(report).replace("\n", " ")


def test_a_prior_meant_for_a_difference_is_a_concern():
    design = {"outcome": "continuous", "event": "harmful", "sd": 10, "looks": [50], "trials": 100}
    assert "not on a difference" in cb.multiarm([140, 135], treatment_prior="normal(0, sd=5)", **design).concerns[0]
    with pytest.raises(cb.InputError, match="--treatment-prior"):  # Changes from baseline look just like effects.
        cb.multiarm([0, -3], prior="normal(-2, sd=1.5)", **design)


@pytest.mark.filterwarnings("ignore")
def test_results_depend_on_neither_the_workers_nor_the_other_scenarios(tmp_path):
    design = {"looks": [60, 120], "adaptive": True, "trials": simulation.BATCH + 200, "calibrate": 0.05}
    truths = [[0.3, 0.3, 0.3], [0.3, 0.2, 0.4]]
    serial, shared = (cb.multiarm(truths, **design, jobs=jobs) for jobs in (1, 2))
    where = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path, "silence_logs": 50}
    with LocalCluster(n_workers=2, processes=False, protocol="tcp://", **where) as cluster:
        clustered = cb.multiarm(truths, **design, scheduler=cluster.scheduler_address)
    for name, table in serial.tables.items():
        assert table.equals(shared.tables[name])
        assert table.equals(clustered.tables[name])
    np.testing.assert_array_equal(numbers(cb.multiarm(truths[1], **design))[0], numbers(serial)[1])


def test_the_command_gives_json_and_a_report(cli, tmp_path):
    arguments = "--truth 0.25,0.2,0.3 --looks 300,400,500 --event harmful --superiority 0.99 --inferiority 0.01"
    arguments += " --adaptive --softening 0.5 --least-share 0.2 --trials 500 --arms 'Usual care,<b>Low,High {}'"
    done = cli("multiarm", *shlex.split(arguments), "--json", "--report", tmp_path / "design.html")
    (scenario,), arms = done.json["tables"]["scenarios"], done.json["tables"]["arms"]
    assert sum(arm["patients"] for arm in arms) == pytest.approx(scenario["size"])
    assert sum(arm["winner"] for arm in arms) == pytest.approx(scenario["superiority"])
    assert sum(look["superiority"] for look in done.json["tables"]["looks"]) == pytest.approx(scenario["superiority"])
    assert (done.status, done.json["concerns"]) == (0, [])
    assert "<b>Low" in done.json["answer"]
    assert "<b>Low" not in (tmp_path / "design.html").read_text(encoding="utf-8")


BINARY, MEANS = "--truth 0.3,0.3,0.2", "--truth 50,52,55 --outcome continuous"


@pytest.mark.parametrize(
    ("wrong", "message", "advice"),
    [
        ("--truth 0.3", "2 to 20 arms", None),
        (f"{BINARY} --truth 0.3,0.2", "same number of arms", None),
        ("--truth 25,20,30", "write 0.25", "--outcome continuous --sd 10 --event harmful"),
        (f"{BINARY} --drift -0.25", "outside 0 to 1", None),
        (f"{BINARY} --sd 1", "continuous outcome", "--outcome continuous --event harmful"),
        (f"{BINARY} --arms A,B,B", "3 different names", None),
        (f"{BINARY} --lag 200", "under the 200", None),
        (f"{BINARY} --superiority 0.05", "above 0.5", None),
        (f"{BINARY} --superiority 0.6", "no evidence", "--inferiority 0.05"),
        (f"{BINARY} --superiority 0.9,0.9,0.9", "each of the 2 looks", None),
        (f"{BINARY} --futility 0.1", "against a control", "--with-control"),
        (f"{BINARY} --with-control --futility 0.9", "below 0.5", None),
        (f"{BINARY} --with-control --important 0.03", "futility rule", "--futility 0.1"),
        (f"{BINARY} --with-control --futility 0.1 --important 0.8", "looks like a ratio", None),
        (f"{BINARY} --with-control --every-control", "--equivalence", "--equivalence 0.1"),
        (f"{BINARY} --equivalence-certainty 0.8", "needs the margin", "--equivalence 0.1"),
        (f"{BINARY} --softening 0.5", "adaptive allocation", "--adaptive"),
        (f"{BINARY} --adaptive --least-share 0.4", "0 to 0.3333", None),
        (f"{BINARY} --control-share sqrt", "needs --with-control", "--with-control"),
        (f"{BINARY} --with-control --control-share match", "adaptive", "--adaptive"),
        (f"{BINARY} --with-control --control-share half", "'sqrt' or 'match'", None),
        (f"{BINARY} --control-prior 'beta(3, 7)'", "need --with-control", "--with-control"),
        (f"{BINARY} --prior 'normal(0, sd=1)'", "one arm's risk", None),
        (f"{BINARY} --calibrate 0.01", "--trials 2000", None),
        (f"{BINARY} --calibrate 0.05 --inferiority 0.3", "lower --inferiority", None),
        (f"{MEANS} --event harmful", "needs --sd", "--sd 10"),
        (f"{MEANS} --event harmful --sd 0.001", "same units", None),
    ],
)
def test_a_refusal_names_its_cause_and_its_advice_works(cli, wrong, message, advice):
    command = ["multiarm", "--looks", "100,200", "--trials", "400", *shlex.split(wrong)]
    done = cli(*command)
    assert done.status == 2
    assert message in done.err
    assert advice is None or cli(*command, *shlex.split(advice)).status == 0


def test_an_arm_that_is_only_a_number_reads_as_an_arm():
    report = cb.multiarm([0.3, 0.1], looks=[100], arms=["1", "2"], trials=100)
    assert "the chance that arm 2 is rightly declared" in report.answer
    assert report.tables["arms"]["arm"].tolist() == ["1", "2"]
