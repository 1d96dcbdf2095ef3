"""`interim`: published examples, closed forms, and the final analysis itself."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import clinbayes as cb

FLAT = "normal(0, sd=100)"
MIXED = "0.7*normal(-0.4, sd=0.1) + 0.3*cauchy(0, 1)"


def predicted(*counts, **keywords):
    return cb.interim(*counts, **keywords).values["predictive_probability"].value


def test_two_arms_with_uniform_priors(cli):
    out = cli("interim", "--treatment", "10/50", "--control", "16/50", "--final", 100, 100, "--json").json
    # Both were computed by exact sums in SciPy.
    assert out["values"]["predictive_probability"] == approx(0.4718, abs=5e-5)
    assert out["probabilities"]["rr < 1"] == approx(0.9112, abs=5e-5) and not out["concerns"]


def test_what_the_remaining_patients_must_show_is_where_trial_succeeds():
    uniform = dict.fromkeys(("treatment_prior", "control_prior"), "beta(1, 1)")
    for control, most in cb.interim("10/50", "16/50", final=[120, 100]).tables["needed"].to_numpy()[::3]:
        at, past = (cb.trial((10 + more, 120), (16 + control, 100), **uniform) for more in (most, most + 1))
        assert at.probabilities["rr < 1"].value > 0.975 > past.probabilities["rr < 1"].value


def test_unequal_arms_have_the_default_priors_of_their_design():
    planned = cb.size(control=0.3, treatment=0.2, size=300, allocation=2 / 3).values["methods"]
    monitored = cb.interim("20/100", "15/50", final=[200, 100]).values["methods"]
    priors = "beta(1.22, 1.22) on the risk with treatment and beta(0.78, 0.78) on that with control"
    assert priors in planned and priors in monitored and "seed" not in planned + monitored


def test_lee_and_lius_single_arm():
    design = {"final": 40, "benchmark": 0.6, "outcome": "desirable", "certainty": 0.9}
    report = cb.interim("16/23", **design, treatment_prior="beta(0.6, 0.4)", predictive_futility=0.1)
    values = report.values  # their Table 1, as the tests of the R package phase1b quote it
    assert values["posterior_probability"].value == approx(0.8359808, abs=1e-7)
    assert values["predictive_probability"].value == approx(0.5655589, abs=1e-7)
    assert values["needed"] == 12 and values["futile"] is False
    assert list(report.tables["conditional_power"].conditional_power) == approx(stats.binom.sf(11, 17, [16 / 23, 0.6]))


@pytest.mark.parametrize(("ratio", "printed"), [(0.792, 0.997), (1.025, 0.024)])
def test_rufibachs_hazard_ratios(ratio, printed):
    belief = cb.normal_normal(cb.as_prior("normal(log(0.85), sd=0.11)"), np.log(0.287), 0.658)[0]
    found = predicted(ratio=ratio, events=800, final=1600, prior=FLAT, certainty=0.9755, design_prior=belief)
    assert found == approx(printed, abs=6e-4)


def test_a_hazard_ratio_has_the_closed_forms_of_a_flat_prior():
    report = cb.interim(ratio=0.8, events=100, final=400, prior=FLAT, expected=0.7)
    z, done = -np.log(0.8) * 5, 0.25
    assert report.values["predictive_probability"].value == approx(
        stats.norm.cdf((z - 1.959964 * done**0.5) / (1 - done) ** 0.5), abs=1e-5
    )
    drifts = -np.log([0.8, 0.7, 1]) * 10
    powers = stats.norm.cdf((z * done**0.5 + drifts * (1 - done) - 1.959964) / (1 - done) ** 0.5)
    assert list(report.tables["conditional_power"].conditional_power) == approx(powers, abs=1e-5)
    assert 0.8**0.25 * report.values["needed"] ** 0.75 == approx(np.exp(-0.1959964), abs=1e-5)
    panel = report.tables["sensitivity"].set_index("label").predictive_probability
    assert panel["pessimistic"] < panel["sceptical"] < panel["weak"] < panel["optimistic"]


def test_rbests_interim_with_two_criteria():
    arms = dict.fromkeys(("treatment_prior", "control_prior"), "normal(log(20), sd=0.47)")
    data = {"means": [2.96, 3.03], "sds": [0.193 * 12**0.5, 0.207 * 14**0.5], "sizes": [12, 14], "final": [21, 21]}
    values = cb.interim(**data, **arms, certainty=0.9, relevant=-0.357).values
    assert (values["posterior_probability"].value, values["relevant_probability"]) == approx(
        (0.5900663, 0.12637), abs=1e-5
    )
    # Its article gives the future patients the pooled SD, and we give them their own arm's.
    assert values["predictive_probability"].value == approx(0.02413245, abs=1e-3)


@pytest.mark.parametrize("sizes", [(3, 5), (12, 40), (200, 180)])
def test_means_have_the_posterior_of_trial(sizes):
    data = {"means": [10 - 2 * np.sqrt(9 / sizes[0] + 4 / sizes[1]), 10], "sds": [3, 2], "sizes": sizes}
    now, final = cb.interim(**data, final=[300, 300], prior=MIXED), cb.trial(**data, prior=MIXED)
    assert now.values["posterior_probability"].value == approx(final.probabilities["md < 0"].value, abs=1e-5)
    assert now.estimates["md"].lower == approx(final.estimates["md"].lower, abs=1e-3)


def test_an_estimated_sd_agrees_with_simulating_the_rest_of_a_t_test():
    rng, draws = np.random.default_rng(1), 100_000
    sigma = 4 * np.sqrt(11 / rng.chisquare(11, draws))
    rest = rng.normal(rng.normal(8.6, sigma / 12**0.5), sigma, (18, draws))
    mean = (12 * 8.6 + rest.sum(axis=0)) / 30
    squares = 11 * 16 + 12 * (8.6 - mean) ** 2 + ((rest - mean) ** 2).sum(axis=0)
    succeeds = (10 - mean) / np.sqrt(squares / 29 / 30) > stats.t.ppf(0.975, 29)
    found = predicted(means=8.6, sds=4, sizes=12, final=30, benchmark=10, prior="normal(10, sd=1000)")
    assert found == approx(succeeds.mean(), abs=4 * 0.5 / draws**0.5)


def test_a_prior_on_the_ratio_predicts_as_trials_posterior_does():
    now = cb.trial("3/12", "7/11", prior=[MIXED, MIXED])
    final = {(t, c): cb.trial((3 + t, 15), (7 + c, 13), prior=[MIXED, MIXED]) for t in range(4) for c in range(3)}
    evidence = {key: np.exp(each.posterior.log_evidence.value) for key, each in final.items()}
    # The final counts' prior probability, times that of the interim counts given them.
    masses = np.array(
        [evidence[t, c] * stats.hypergeom.pmf([3, 7], [15, 13], [3 + t, 7 + c], [12, 11]).prod() for t, c in final]
    )
    succeeds = [each.probabilities["rr < 1"].value > 0.985 for each in final.values()]
    report = cb.interim("3/12", "7/11", final=[15, 13], prior=MIXED, certainty=0.985)
    # The baseline is pooled by the arms' sizes, whose ratio changes a little here.
    assert report.values["predictive_probability"].value == approx(masses @ succeeds / masses.sum(), abs=2e-3)
    assert 0 < sum(succeeds) < 12 and report.estimates["rr"].upper == approx(now.estimates["rr"].upper, rel=1e-3)


@given(st.integers(0, 20), st.integers(0, 10), st.sampled_from([(), "normal(0, sd=1)"]))
def test_swapping_the_arms_or_the_event_changes_nothing(treated, control, prior):
    design = {"measure": "or", "prior": prior, "certainty": 0.9}
    found = predicted((treated, 20), (control, 10), final=[40, 30], **design)
    swapped = predicted((control, 10), (treated, 20), final=[30, 40], outcome="desirable", **design)
    mirrored = predicted((20 - treated, 20), (10 - control, 10), final=[40, 30], outcome="desirable", **design)
    assert [swapped, mirrored] == approx([found, found], abs=1e-5)


@pytest.mark.parametrize("outcome", ["harmful", "desirable"])
def test_superiority_is_the_same_event_on_every_measure(outcome):
    panels = (
        cb.interim("3/40", "6/40", final=[99, 99], measure=measure, outcome=outcome).tables["sensitivity"]
        for measure in ("rr", "rd")
    )
    ratio, difference = (each.predictive_probability.to_numpy() for each in panels)
    assert difference == approx(ratio)


def test_a_settled_trial_is_said_to_be():
    assert "cannot succeed" in cb.interim("40/50", "10/50", final=[55, 55]).answer
    assert "will succeed" in cb.interim("10/50", "40/50", final=[55, 55]).answer


def test_a_prediction_that_rests_on_the_prior_is_a_concern():
    report = cb.interim(ratio=1, events=40, final=400, design_prior="normal(-0.4, sd=0.1)")
    assert "depends on the prior" in report.concerns[0]
    assert report.blocks(cb.Figure)["conditional_power"].content().panels


def test_the_terminal_needs_no_heavy_library():
    script = """
import sys
from clinbayes.cli import run
assert not run("interim --treatment 10/50 --control 16/50 --final 100 100".split())
assert not run("size --sd 8 --expected -4 --power 0.8".split())
assert not {"pymc", "pandas", "scipy.stats", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--final 100 100", "in one form"),
        ("--treatment 1/9 --control 2/9 --ratio 0.8 --final 100 100", "in one form"),
        ("--treatment 1/9 --final 100", "--benchmark"),
        ("--treatment 1/9 --control 2/9 --final 200", "for each arm"),
        ("--treatment 10/50 --control 16/50 --final 50 50", "must be larger"),
        ("--treatment 10/50 --control 16/50 --final 40 100", "must be larger"),
        ("--treatment 10/50 --control 16/50 --final 99 99 --measure hr", "do not give"),
        ("--treatment 10/50 --control 16/50 --final 99 99 --expected 1.3", "--outcome desirable"),
        ("--treatment 10/50 --control 16/50 --final 99 --benchmark 0.2", "Leave out --control"),
        ("--treatment 10/50 --final 99 --benchmark 20", "For 20% write 0.2"),
        ("--ratio -0.2 --events 100 --final 200", "above 0"),
        ("--ratio 0.8 --final 200", "--events"),
        ("--ratio 0.8 --events 100 --final 200 --control-prior beta(1,1)", "use --prior"),
        ("--means 1 2 --sds 1 --sizes 9 9 --final 20 20", "for each arm"),
        ("--means 1 2 --sds 1 1 --sizes 1 9 --final 20 20", "two patients"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cli, line, cause):
    done = cli("interim", *line.split())
    assert done.status == 2 and cause in done.err
