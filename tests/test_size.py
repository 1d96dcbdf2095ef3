"""`size`: published examples, closed forms, and the final analysis itself."""

import re
import shlex
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import integrate, stats

import clinbayes as cb
from clinbayes.designs.monitoring.ratio import RatioOfRisks
from clinbayes.designs.monitoring.risks import ArmRisks
from clinbayes.designs.monitoring.scale import Measure

# Rufibach, Jordan and Abt (2016), as the vignette of the R package bpp has it. Success is two-sided 0.049.
RUFIBACH = {"measure": "hr", "prior": "normal(0, sd=100)", "certainty": 0.9755}
BELIEF = "normal(log(0.85), sd=0.11)"
SPONDYLITIS = "0.6167463*beta(19.1916387, 57.7779318) + 0.3832537*beta(3.5278745, 9.3735980)"
MIXED = "0.7*normal(-0.4, sd=0.1) + 0.3*cauchy(0, 1)"


@pytest.mark.parametrize(
    ("evidence", "printed"), [(None, 0.702), ((np.log(0.396), 0.837), 0.740), ((np.log(0.287), 0.658), 0.783)]
)
def test_the_published_assurance(evidence, printed):
    belief = cb.normal_normal(cb.as_prior(BELIEF), *evidence)[0] if evidence else BELIEF
    assert cb.size(**RUFIBACH, design_prior=belief, size=1600).values["assurance"] == approx(printed, abs=5e-4)


def test_the_events_for_an_assurance_are_those_of_the_closed_form():
    events = np.arange(1, 5000)
    se = 2 / np.sqrt(events)
    assurance = stats.norm.cdf((-stats.norm.ppf(0.9755) * se - np.log(0.85)) / np.hypot(se, 0.11))
    for target, computed in ((0.7, 1579), (0.8, 3585)):
        values = cb.size(**RUFIBACH, design_prior=BELIEF, assurance=target).values
        assert values["size"] == events[assurance >= target][0] == computed
    assert (values["assurance_limit"], values["type_1_error"]) == approx((0.930, 0.0245), abs=3e-4)
    assert cb.size(**RUFIBACH, expected=0.85, size=1600).values["power"] == approx(0.900, abs=5e-4)


def test_an_assurance_above_the_limit_has_no_size(cli):
    done = cli("size", "--measure", "hr", "--design-prior", BELIEF, "--assurance", 0.95)
    assert done.status == 2 and "No sample size" in done.err and "0.930" in done.err


def test_heavy_tails_in_both_priors():
    prior, belief, se = cb.as_prior(MIXED), stats.t(2, -0.3, 0.1), np.sqrt(1 / (300 * 0.75 * 0.25))
    values = cb.size(
        measure="hr", prior=prior, design_prior="studentt(2, -0.3, scale=0.1)", size=300, allocation=0.75
    ).values
    critical = se * stats.norm.ppf(values["type_1_error"])
    final = cb.trial(ratio=np.exp(critical), ci=np.exp(critical + 1.959964 * se * np.array([-1, 1])), prior=prior)
    assert final.probabilities["rr < 1"].value == approx(0.975, abs=2e-5)
    expected = integrate.quad(lambda x: belief.pdf(x) * stats.norm.cdf((critical - x) / se), -np.inf, np.inf)[0]
    assert values["assurance"] == approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("design", "analysis", "key", "null"),
    [
        ({"prior": MIXED}, {"prior": [MIXED, MIXED]}, "rr < 1", 0.6),
        ({"measure": "rd", "noninferiority": 0.2, "prior": "beta(1, 2)"}, None, "rd < 0.2", 0.8),
    ],
)
def test_power_and_type_1_error_are_those_of_analysing_every_trial(design, analysis, key, null):
    analysis = analysis or {"measure": "rd", "threshold": 0.2} | dict.fromkeys(
        ("treatment_prior", "control_prior"), "beta(1, 2)"
    )
    counts = np.array(list(product(range(7), range(4))))
    succeeds = [cb.trial((t, 6), (c, 3), **analysis).probabilities[key].value > 0.9 for t, c in counts]
    values = cb.size(**design, control=0.6, treatment=0.3, size=9, allocation=2 / 3, certainty=0.9).values
    chances = [stats.binom.pmf(counts, [6, 3], [risk, 0.6]).prod(axis=1) @ succeeds for risk in (0.3, null)]
    assert [values["power"], values["type_1_error"]] == approx(chances) and 0 < sum(succeeds) < len(counts)


@given(
    st.sampled_from(["rr", "or"]),
    st.sampled_from([MIXED, "normal(0, sd=2)", "normal(0.1, sd=0.2)"]),
    st.lists(st.sampled_from([6, 40, 3000]), min_size=2, max_size=2),
    st.sampled_from([0.004, 0.3, 0.99]),
    st.sampled_from([1, 1.2]),
)
def test_a_prior_on_the_ratio_gives_the_posterior_of_trial(measure, prior, sizes, risk, margin):
    events = np.round(np.multiply(sizes, [risk, 0.99 * risk])).astype(int)
    final = cb.trial((events[1], sizes[1]), (events[0], sizes[0]), measure=measure, prior=[prior, prior])
    goods = [np.array([each]) for each in sizes - events]
    found = RatioOfRisks(Measure(measure, True), cb.as_prior(prior)).beats([margin], *goods, tuple(sizes))
    assert found.item() == approx(final.posterior["log_ratio"].cdf(np.log(margin)), abs=3e-4)


@given(
    st.sampled_from([("rd", 0.05), ("rd", -0.1), ("rr", 1.3), ("rr", 0.8)]),
    st.lists(st.sampled_from([6, 60, 3000]), min_size=2, max_size=2),
    st.sampled_from([0.001, 0.1, 0.5, 0.94]),
    st.booleans(),
)
def test_a_margin_with_priors_on_the_arms_gives_the_posterior_of_trial(margin, sizes, risk, harmful):
    (measure, effect), prior = margin, cb.priors.Beta(0.6, 0.6)
    scale = Measure(measure, harmful)
    events = np.round(np.multiply(sizes, [risk, scale.treated(risk, effect)])).astype(int)
    arms = {"treatment_prior": prior, "control_prior": prior}
    final = cb.trial((events[1], sizes[1]), (events[0], sizes[0]), **arms).posterior[measure]
    goods = [np.array([each]) for each in (sizes - events if harmful else events)]
    found = ArmRisks(scale, prior, prior).beats([effect], *goods, tuple(sizes))
    assert found.item() == approx(scale.better(final, effect), abs=3e-4)


def test_the_probability_of_success_with_history():
    # Computed with RBesT's functions.
    design = {"size": 30, "allocation": 0.8, "certainty": 0.95, "outcome": "desirable", "control": SPONDYLITIS}
    design |= {"treatment": "beta(12, 8)", "treatment_prior": "beta(0.5, 1)"}
    assert cb.size(**design, control_prior=SPONDYLITIS).values["assurance"] == approx(0.80815, abs=1e-5)
    robust = cb.size(**design, control_prior=cb.priors.robust(SPONDYLITIS))
    assert robust.values["assurance"] == approx(0.69992, abs=1e-5)
    assert robust.values["type_1_error_largest"] > 0.19 and "plausible risks on control" in robust.answer


def test_assurance_is_power_averaged_over_the_design_prior():
    design, belief = {"control": 0.3, "size": 400, "measure": "or"}, cb.priors.Normal(-0.5, 0.25)
    effects, masses = belief.nodes(31)
    powers = [cb.size(**design, expected=np.exp(each)).values["power"] for each in effects]
    assert cb.size(**design, design_prior=belief).values["assurance"] == approx(masses @ powers, abs=1e-5)


def test_one_arms_power_is_a_saw():
    def power(patients):
        counts = np.arange(patients + 1)
        return stats.binom.pmf(counts, patients, 0.4) @ (stats.beta.sf(0.2, 1 + counts, 1 + patients - counts) > 0.95)

    enough = np.array([power(patients) >= 0.9 for patients in range(1, 120)])
    report = cb.size(benchmark=0.2, expected=0.4, outcome="desirable", certainty=0.95, power=0.9)
    assert report.values["size"] == 1 + enough.argmax()
    assert report.values["size_lasting"] == 2 + np.flatnonzero(~enough)[-1] > report.values["size"]
    assert "fall just short" in report.answer


def test_two_arms_smallest_size_is_that_of_trying_them_all():
    design = {"control": 0.65, "treatment": 0.35}
    enough = np.array([cb.size(**design, size=size).values["power"] >= 0.72 for size in range(40, 110, 2)])
    values = cb.size(**design, power=0.72).values
    assert (values["size"], values["size_lasting"]) == (40 + 2 * enough.argmax(), 42 + 2 * np.flatnonzero(~enough)[-1])


def test_a_continuous_outcome_has_the_power_of_the_z_and_t_tests():
    flat = {"prior": "normal(0, sd=1000)", "outcome": "desirable"}
    known = cb.size(**flat, sd=[8, 6], known_sd=True, expected=0, noninferiority=3, size=150, allocation=2 / 3).values
    assert known["power"] == approx(stats.norm.cdf(3 / np.sqrt(64 / 100 + 36 / 50) - 1.959964), abs=1e-5)
    assert known["type_1_error"] == approx(0.025, abs=1e-5)
    estimated = cb.size(**flat, sd=1, benchmark=0, expected=0.6, size=20).values["power"]
    assert estimated == approx(stats.nct.sf(stats.t.ppf(0.975, 19), 19, 0.6 * np.sqrt(20)), abs=1e-3)


@pytest.mark.parametrize(("patients", "prior"), [(4, "normal(0, sd=1)"), (8, "normal(0, sd=0.7)"), (40, MIXED)])
def test_the_stated_difference_is_where_trial_succeeds(patients, prior):
    # With few patients and a normal prior, a very large difference is not convincing either.
    report = cb.size(sd=[1.5, 1], expected=-1, size=2 * patients, prior=prior, certainty=0.8)
    needed = float(re.search(r"observed difference in means below (\S+),", " ".join(str(report).split()))[1])
    final = cb.trial(means=[needed, 0], sds=[1.5, 1], sizes=[patients] * 2, prior=[prior, prior])
    assert final.probabilities["md < 0"].value == approx(0.8, abs=2e-3)


@given(st.sampled_from([1e-4, 1, 1e5]), st.booleans())
def test_units_and_direction_change_nothing(unit, harmful):
    sign, outcome = (-1, "harmful") if harmful else (1, "desirable")
    belief = cb.priors.StudentT(3, sign * 4 * unit, unit)
    assert cb.size(sd=8 * unit, design_prior=belief, outcome=outcome, size=100).values["assurance"] == approx(
        cb.size(sd=8, design_prior="studentt(3, -4, scale=1)", size=100).values["assurance"]
    )


def test_dropout_adds_patients_and_not_events():
    design = {"control": 0.3, "treatment": 0.2}
    lossy = cb.size(**design, size=500, dropout=0.2).values
    assert (lossy["analysed"], lossy["power"]) == (400, cb.size(**design, size=400).values["power"])
    survival = cb.size(measure="hr", expected=0.5, control=0.36, dropout=0.2, size=224).values
    assert survival["patients"] == approx(224 / 0.8 / ((0.36 + 0.2) / 2), abs=2)


def test_priors_are_taken_as_other_commands_print_them(cli):
    elicited = cli("elicit", "--range", 0.55, 0.95, "--support", "ratio", "--robust", 0.2, "--json").json
    done = cli("size", "--control", 0.3, "--design-prior", elicited["values"]["prior"], "--size", 800, "--json").json
    assert 0.025 < done["values"]["assurance"] < done["values"]["assurance_limit"] < 1


def test_metas_prediction_can_be_both_priors():
    trials = {"study": list("abcd"), "yi": [-0.05, -0.6, -0.1, -0.45], "sei": [0.15, 0.2, 0.12, 0.3]}
    prior = cb.meta(pd.DataFrame(trials), measure="or", trial_prior=1).values["trial_prior"]
    design = {"measure": "or", "control": 0.3, "design_prior": prior, "size": 600}
    assert cb.size(**design, prior=prior).values["assurance"] > 0.2
    assert cb.size(**design).values["assurance_limit"] == approx(cb.as_prior(prior).cdf(0))


def test_an_ordinary_report_has_a_curve_and_no_concerns_and_its_command_runs(cli):
    report = cb.size(control=0.3, treatment=0.2, power=0.8, allocation=0.667)
    assert not report.concerns and report.values["size"] % 3 == 0
    assert len(report.blocks(cb.Figure)["curve"].content().panels[0].marks[0].x) > 50
    command = report.sections[-1].blocks[-1].text.removeprefix("clinbayes ").replace("EVENTS/TOTAL", "20/100")
    assert cli(*shlex.split(command)).status == 0


def test_an_eager_analysis_prior_is_a_concern():
    assert "well above" in cb.size(measure="hr", expected=0.7, prior="normal(-0.3, sd=0.17)", size=100).concerns[0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--control 0.3 --expected 0.7", "one of --size"),
        ("--control 0.3 --size 100", "one of --expected"),
        ("--expected 0.7 --size 100", "--control 0.3"),
        ("--control 0.3 --expected 1.4 --power 0.8", "--outcome desirable"),
        ("--control 0.8 --expected 1.4 --size 100", "impossible"),
        ("--control 0.3 --expected 0.7 --power 80", "For 80% write 0.8"),
        ("--control 0.3 --expected 0.7 --assurance 0.8", "use --power"),
        ("--control 0.3 --design-prior normal(-1,sd=1) --power 0.8", "Use --assurance"),
        ("--control 0.3 --expected 0.999 --power 0.8", "up to 100,000"),
        ("--control 0.3 --expected 0.7 --size 100 --certainty 0.025", "such as 0.975"),
        ("--control 0.3 --expected 1 --size 100 --noninferiority 0.05", "--measure rd"),
        ("--control 0.3 --expected 1 --size 100 --noninferiority 0.8", "tolerates no loss"),
        ("--control 0.3 --expected 0.7 --size 1", "too few outcomes"),
        ("--control 0.3 --expected 0.7 --size 100 --known-sd", "Leave out --known-sd"),
        ("--measure hr --expected 0.7 --power 0.8 --dropout 0.1", "--control 0.4"),
        ("--measure hr --expected 0.7 --power 0.8 --prior normal(-0.4,sd=0.1)", "with no data"),
        ("--measure hr --design-prior lognormal(0,sdlog=1) --size 100", "log of the ratio"),
        ("--measure md --expected -3 --size 100", "--sd 8"),
        ("--benchmark 0.2 --expected 0.1 --size 30 --allocation 0.5", "one arm"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cli, line, cause):
    done = cli("size", *line.split())
    assert done.status == 2 and cause in done.err
