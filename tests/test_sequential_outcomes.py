"""`sequential` with one arm, a continuous outcome, survival, predictive futility, and a search for the size."""

from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import clinbayes as cb
from clinbayes.designs.monitoring import CaseSplit, Rules
from clinbayes.designs.monitoring.calibration import PowerAtError, calibrate
from clinbayes.designs.monitoring.predictive import predictive_table
from clinbayes.designs.monitoring.scale import Measure
from clinbayes.designs.monitoring.specification import endpoint_of, model_of
from clinbayes.designs.monitoring.variance import SDs

ONE_ARM = {"benchmark": 0.2, "treatment": 0.4, "event": "desirable", "prior": "beta(0.2, 0.8)"}
FLAT = "normal(0, sd=100)"
# The prior that RBesT's article on normal endpoints fits to six placebo arms in Crohn's disease.
CROHN = cb.as_prior(
    "0.50104846*normal(-51.42408665, sd=19.04525409) + 0.41871594*normal(-47.25917128, sd=7.85193726)"
    "+ 0.08023561*normal(-55.07086416, sd=44.57325)"
)
WEAK = "normal(-50, sd=88)"


def summary(report):
    null, hoped = report.tables["scenarios"].itertuples()
    return null.superiority, hoped.superiority, report.tables["looks"].futility[: len(report.values["looks"]) - 1].sum()


def test_lee_and_lius_predictive_design(cli):
    line = "--looks 10:36 --benchmark 0.2 --treatment 0.4 --event desirable --prior beta(0.2,0.8) --superiority 0.9"
    tables = cli("sequential", *line.split(), "--success-at-end", "--predictive-futility", 0.001, "--json").json[
        "tables"
    ]
    firsts = {row["futility"]: row["patients"] for row in reversed(tables["boundaries"][:-1])}
    # The expected values here and in the next test were computed by exact sums in SciPy.
    assert [firsts[count] for count in range(10)] == [10, 17, 21, 24, 27, 29, 31, 33, 34, 35]
    assert tables["boundaries"][-1]["superiority"] == 11
    null, hoped = tables["scenarios"]
    assert (null["superiority"], hoped["superiority"], null["early"]) == approx((0.0878, 0.9062, 0.8571), abs=5e-5)
    assert null["size"] == approx(27.67, abs=5e-3)


@pytest.mark.parametrize(
    ("final", "power", "early", "futile", "expected", "size"),
    [
        (0.84, 0.65, None, [1, 2, 4, 5, 7, 9, 10], (0.0974, 0.8815, 0.8868), 20.29),
        (0.9, 1, None, [1, 2, 3, 5, 7, 9, 11], (0.0691, 0.8752, 0.8815), 21.23),
        (0.9, 1, [6, 8, 9, 10, 10, 11, 12], [1, 2, 3, 5, 7, 9, 11], (0.0909, 0.8842, 0.8798), 20.27),
    ],
)
def test_bop2(final, power, early, futile, expected, size):
    looks = np.arange(10, 41, 5)
    success = (
        {"superiority": 1 - 0.1 * (looks / 40) ** 2.1} if early else {"superiority": final, "success_at_end": True}
    )
    report = cb.sequential(**ONE_ARM, looks=looks, futility=final * (looks / 40) ** power, **success)
    assert list(report.tables["boundaries"].futility) == futile
    assert not early or list(report.tables["boundaries"].superiority) == early
    assert summary(report) == approx(expected, abs=5e-5)
    assert report.tables["scenarios"]["size"][0] == approx(size, abs=5e-3)


def test_a_harmful_event_in_one_arm_mirrors_a_response():
    design = {"looks": [10, 20, 30], "superiority": 0.95, "futility": 0.2, "harm": 0.95}
    good = cb.sequential(**design, benchmark=0.3, event="desirable").tables["boundaries"]
    bad = cb.sequential(**design, benchmark=0.7).tables["boundaries"]
    for stop in cb.monitoring.STOPS:
        assert list(bad[stop].astype(float)) == approx(list(good.patients - good[stop].astype(float)), nan_ok=True)


def test_gerber_and_gsponers_design():
    design = {"looks": [30, 60, 90, 120], "allocation": 2 / 3, "sd": 7, "known_sd": True, "event": "desirable"}
    rules = {"superiority": 0.8, "relevant": 7, "futility": 0.2, "important": 2}
    prior = cb.priors.Normal(3, 7 * np.sqrt(1 / 5 + 1 / 2))
    tables = cb.sequential("continuous", **design, **rules, prior=prior, difference=[2, 7]).tables
    assert list(tables["boundaries"].superiority) == approx([7.86, 7.43, 7.29, 7.21], abs=5e-3)
    assert list(tables["boundaries"].futility) == approx([-0.729, 0.195, 0.565, 0.775], abs=5e-4)
    # The paper interpolates these between 60 differences.
    assert list(tables["scenarios"].superiority) == approx([0.0020, 0.0170, 0.6372], abs=3e-3)
    assert list(tables["scenarios"].futility) == approx([0.8035, 0.3349, 0.0024], abs=3e-3)
    assert list(tables["scenarios"]["size"]) == approx([68.1, 97.6, 75.4], abs=0.3)
    # Without that interpolation, success at a look is the probability of a box.
    high, low, stages = tables["boundaries"].superiority, tables["boundaries"].futility, np.arange(1, 5)
    means = 49 * (1 / 10 + 1 / 20) / np.maximum.outer(stages, stages)
    boxes = (
        stats.multivariate_normal([7] * (k + 1), means[: k + 1, : k + 1], seed=1).cdf(
            [*high[:k], 99], lower_limit=[*low[:k], high[k]]
        )
        for k in range(4)
    )
    assert tables["scenarios"].superiority[2] == approx(sum(boxes), abs=5e-5)


@pytest.mark.parametrize(
    ("prior", "size", "errors", "powers"),
    [
        (WEAK, 80, [0.00460] * 5, [0.82967] * 5),
        (WEAK, 60, [0.01829, 0.01741, 0.01656, 0.01536, 0.01423], [0.80532, 0.79974, 0.79407, 0.78538, 0.77649]),
        (CROHN, 60, [0.13138, 0.08039, 0.02162, 0.00081, 0.00089], [0.93626, 0.95573, 0.96408, 0.88912, 0.52014]),
        (
            cb.priors.robust(CROHN, WEAK),
            60,
            [0.08143, 0.06320, 0.02001, 0.00190, 0.00546],
            [0.85124, 0.89142, 0.92789, 0.87991, 0.57081],
        ),
    ],
)
def test_the_crohn_tables(prior, size, errors, powers):
    """The expected values were computed with RBesT's functions."""
    design = {"sd": 88, "allocation": 40 / size, "relevant": -50, "treatment_prior": WEAK, "control_prior": prior}
    means = [-120, -100, -80, -50, -20]
    report = cb.sequential("continuous", **design, looks=[size], superiority=0.95, control=means, difference=-70)
    assert list(report.tables["scenarios"].superiority) == approx(np.c_[errors, powers].ravel(), abs=5e-5)
    fixed = cb.size(**design, size=size, certainty=0.95, control=-100, expected=-70).values
    assert (fixed["type_1_error"], fixed["power"]) == approx((errors[1], powers[1]), abs=5e-5)


def test_survival_has_pococks_boundary_and_its_power():
    # For five looks at one-sided 2.5%, Pocock's (1977) constant is 2.413.
    report = cb.sequential("survival", looks=range(100, 501, 100), prior=FLAT, calibrate=0.025, hazard_ratio=0.75)
    assert stats.norm.ppf(report.values["superiority"][0]) == approx(2.413, abs=5e-4)
    looks = np.arange(1, 6)
    walk = np.sqrt(np.minimum.outer(looks, looks) / np.maximum.outer(looks, looks))
    misses = stats.multivariate_normal(-np.log(0.75) * np.sqrt(25 * looks), walk, seed=1).cdf([2.413] * 5)
    assert report.tables["scenarios"].superiority[1] == approx(1 - misses, abs=2e-4)


def test_an_estimated_sd_agrees_with_simulated_t_tests():
    looks, trials = np.array([15, 30, 45]), 40_000
    rules = {"superiority": 0.985, "futility": 0.4}
    rows = cb.sequential("continuous", looks=looks, benchmark=0, sd=1, treatment=-0.4, prior=FLAT, **rules)
    noise = np.random.default_rng(1).standard_normal((45, trials))
    for row in rows.tables["scenarios"].itertuples():
        tests = [stats.ttest_1samp(noise[:n] + row.treatment, 0, alternative="greater").pvalue for n in looks]
        ended = np.array([(each > 0.985) | (each < 0.4) for each in tests[:-1]] + [np.ones(trials, bool)])
        wins = np.take_along_axis(np.array(tests), ended.argmax(axis=0)[None], 0) > 0.985
        assert row.superiority == approx(wins.mean(), abs=4 * wins.std() / trials**0.5)


def test_vague_priors_on_the_arms_are_a_vague_prior_on_the_difference():
    design = {"looks": [30, 60, 90], "sd": 5, "difference": -3, "predictive_futility": 0.2, "harm": 0.9}
    arms = cb.sequential("continuous", **design, control=0, control_prior="normal(0, sd=900)", plausible=[-1, 1])
    one = cb.sequential("continuous", **design, known_sd=True, prior="normal(0, sd=1000)")
    columns = ["superiority", "futility", "harm", "size"]
    assert arms.tables["scenarios"][columns].to_numpy() == approx(one.tables["scenarios"][columns].to_numpy(), abs=1e-3)


@pytest.mark.parametrize("priors", [{"prior": "beta(1, 2)"}, {"prior": "cauchy(-0.3, 0.5)", "measure": "rr"}])
def test_predictive_futility_stops_where_interim_says(priors):
    counts = np.array(list(product(range(6), repeat=2)))
    found = [cb.interim((t, 5), (c, 5), final=[20, 20], certainty=0.9, **priors).values for t, c in counts]
    is_futile = [each["predictive_probability"].value < 0.25 for each in found]
    design = {"looks": [10, 40], "superiority": 0.9, "success_at_end": True, "predictive_futility": 0.25}
    report = cb.sequential(**design, **priors, control=0.5, treatment=0.3)
    expected = stats.binom.pmf(counts, 5, [0.3, 0.5]).prod(axis=1) @ is_futile
    assert report.tables["scenarios"].futility[1] == approx(expected)


@pytest.mark.parametrize("priors", [{}, {"prior": "normal(mean=0, sd=2)", "noninferiority": 1.3}])
def test_a_large_trials_predictive_table_is_what_interim_gives(priors):
    """`interim` sums over the remaining patients, where the table applies Bayes' rule to the final counts."""
    model = model_of(Measure("rr", harmful=True), SDs(), priors.get("prior"))
    endpoint, goods = endpoint_of(model, None, priors.get("noninferiority"), None, None), np.arange(1900, 2150)
    table = predictive_table(endpoint, 0.975, (4500, 4500), [goods + 250 * bool(priors), goods], (3000, 3000))
    for row in (0, 100):
        column = np.argmin(abs(table[row] - 0.1))
        counts = (3000 - goods[column], 3000), (3000 - goods[row] - 250 * bool(priors), 3000)
        expected = cb.interim(*counts, final=[4500, 4500], **priors).values["predictive_probability"].value
        assert 0.05 < expected < 0.15 and table[row, column] == approx(expected, abs=1e-5)


def test_the_quick_verdict_of_a_search_is_that_of_a_full_calibration():
    quick, outcome, verdicts = PowerAtError(0.8, 0.025), CaseSplit(cb.priors.Beta(0.5, 0.5)), []
    for cases in range(30, 70):
        rules = Rules([cases // 2, cases], futility=0.2)
        null, hoped = outcome.trials(rules, 0), outcome.trials(rules, 0.6)
        verdicts.append(hoped(calibrate([null], rules, 0.025)).chance("superiority").value >= 0.8)
        assert quick.is_reached([null], hoped, rules) == verdicts[-1]
    assert 5 < sum(verdicts) < 35


def test_a_non_inferiority_design_never_claims_superiority_and_an_exact_one_gives_no_seed():
    report = cb.sequential("survival", looks=[300, 600], noninferiority=1.3, hazard_ratio=1)
    headings = [heading for table in report.blocks(cb.Table).values() for heading in table.columns]
    text = " ".join([report.answer, report.values["methods"], *headings]).lower()
    assert "stops for non-inferiority" in text and "superior" not in text and "seed" not in text


def test_survivals_futility_boundary_is_where_interim_says():
    prior = "0.8*normal(-0.2, sd=0.15) + 0.2*studentt(3, 0, scale=1)"
    report = cb.sequential("survival", looks=[150, 400], prior=prior, predictive_futility=0.1, superiority=0.98)
    at_limit = cb.interim(
        ratio=report.tables["boundaries"].futility[0], events=150, final=400, prior=prior, certainty=0.98
    )
    assert at_limit.values["predictive_probability"].value == approx(0.1, abs=1e-6)


@pytest.mark.parametrize(
    ("outcome", "design", "fixed"),
    [
        ("survival", {"hazard_ratio": 0.7}, {"measure": "hr", "expected": 0.7}),
        ("continuous", {"difference": -4, "sd": 8}, {"expected": -4, "sd": 8}),
        ("binary", {"control": 0.1, "treatment": 0.1, "measure": "rd", "noninferiority": 0.15}, None),
        ("binary", {"control": 0.5, "treatment": 0.2, "measure": "rr", "relevant": 0.55, "allocation": 0.75}, None),
    ],
)
def test_one_look_needs_the_size_of_a_fixed_design(outcome, design, fixed):
    searched = cb.sequential(outcome, looks=[1], superiority=0.975, power=0.8, **design).values
    single = cb.size(power=0.8, **(fixed or design)).values
    assert searched["size"] == single["size"]
    assert searched["type_1_error"].value == approx(single["type_1_error"], abs=1e-5)


def test_a_search_calibrates_at_each_size():
    design = {"control": 0.5, "treatment": 0.25, "calibrate": 0.025}
    found = cb.sequential(looks=[0.5, 1], power=0.8, **design)
    size = found.values["size"]
    smaller = cb.sequential(looks=[2 * int(size / 4), size - 2], **design)
    assert found.tables["scenarios"].superiority[1] >= 0.8 > smaller.tables["scenarios"].superiority[1]
    assert found.values["type_1_error"].value <= 0.025 and found.values["looks"][0] == approx(size / 2, abs=1)


def test_the_power_curve_is_computed_between_the_scenarios():
    report = cb.sequential("survival", looks=[200], hazard_ratio=0.7, superiority=0.975, prior=FLAT)
    curve = report.blocks(cb.Figure)["power"].content().panels[0].marks[1]
    assert len(curve.x) > 30 and curve.y.min() < 0.01 and curve.y.max() > 0.99
    assert curve.y == approx(stats.norm.cdf(-np.log(curve.x) * np.sqrt(50) - 1.959964), abs=1e-4)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--outcome continuous --difference 3", "--sd 8"),
        ("--outcome continuous --sd 3 --treatment 3", "--control"),
        ("--outcome continuous --sd 3 --looks 2,40", "too few patients"),
        ("--outcome continuous --sd 3 --control 1 --control-prior beta(2,8)", "mixture of normals"),
        ("--outcome survival --odds-ratio 0.7", "--hazard-ratio"),
        ("--outcome survival --trials 1000", "Leave out --trials"),
        ("--outcome survival --benchmark 0.3", "needs two arms"),
        ("--outcome survival --looks 9999,10000", "closest looks"),
        ("--outcome survival --hazard-ratio 1.3 --power 0.8", "give --event desirable"),
        ("--outcome survival --hazard-ratio 0.7 --power 0.8 --looks 2,1", "spacing"),
        ("--outcome cases --predictive-futility 0.1", "Leave out --predictive-futility"),
        ("--benchmark 0.3 --control 0.3", "--treatment only"),
        ("--control 0.3 --prior normal(0,sd=1)", "--measure rr"),
        ("--control 0.3 --allocation 1", "for 1:1 write 0.5"),
        ("--control 0.3 --futility 0.1 --predictive-futility 0.1", "one futility rule"),
        ("--control 0.3 --futility 0.9", "below 0.5"),
        ("--control 0.3 --noninferiority 1.3", "Say which ratio --noninferiority is"),
        ("--control 0.3 --predictive-futility 0.1 --adaptive", "fixed allocation"),
        ("--control 0.3 --relevant 1.2", "benefit lies below"),
        ("--control 0.3 --looks 10:36:5", "a step that ends on it"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cli, line, cause):
    looks = [] if "--looks" in line else ["--looks", "50,100"]
    done = cli("sequential", *looks, *line.split())
    assert done.status == 2 and cause in done.err
