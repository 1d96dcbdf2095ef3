"""Slips that `meta` and `network` must notice, and the words of their reports. All the data are invented."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import clinbayes as cb

ARMS = pd.DataFrame(
    {
        "study": np.repeat([*"PQRS"], 2),
        "treatment": ["Placebo", "A", "Placebo", "A", "Placebo", "B", "A", "C"],
        "events": [20, 12, 25, 14, 18, 11, 15, 13],
        "n": 100,
    }
)
COUNTS = {"events_t": [12, 14, 11], "n_t": [100, 110, 90], "events_c": [20, 25, 18], "n_c": [100, 110, 90]}
RATIOS = [1.2, 0.8, 1.5, 1.1, 0.9, 1.3, 1.6, 1.05]


def network(data, **options):
    return cb.network(data, common_effect=True, **options)


def about(report, words):
    return [concern for concern in report.concerns if words in concern]


def test_several_outcomes_need_a_choice_which_then_names_the_outcome():
    long = ARMS.rename(columns={"events": "death"}).assign(stroke=[5, 3, 6, 2, 7, 4, 1, 8])
    wide = long.assign(arm=[1, 2] * 4).pivot(index="study", columns="arm")
    wide.columns = [f"{name}{arm}" for name, arm in wide.columns]
    for data, end in ((long, ""), (wide.reset_index(), "1")):
        with pytest.raises(cb.InputError, match=f"several outcomes.*events=death{end}; --column events=stroke{end}"):
            network(data)
        assert "risk of stroke" in network(data, columns={"events": f"stroke{end}"}).answer
    described = long.drop(columns="stroke").assign(number=[1, 2, 1, 2, 1, 3, 2, 4], centres=np.repeat([3, 5, 8, 2], 2))
    assert "risk of death" in network(described).answer


def test_py_is_person_time_and_an_unused_time_is_noted():
    data = ARMS.assign(n=[100, 200] * 4, py=[190, 410, 300, 590, 95, 205, 400, 790])
    assert network(data).values["measure"] == "irr"
    notes = [block for section in network(data, measure="or").sections for block in section.blocks]
    assert any("'py' is read as person-time, which this measure does not use" in str(note) for note in notes)


def test_a_treatment_that_a_missing_result_removes_is_named():
    (concern,) = about(network(ARMS.assign(events=[*ARMS.events[:-1], None])), "not in the analysis")
    assert "'C'" in concern and "study 'S'" in concern


def test_a_study_without_events_is_excluded_in_the_account_and_the_methods():
    report = network(ARMS.assign(events=[0, 0, *ARMS.events[2:]]))
    assert report.values["studies"] == 3 and re.match("Read 3 studies.*2 rows were left out", report.reading)
    for text in (report.reading, report.values["methods"]):
        assert "one study in which no patient had the event ('P')" in text


@pytest.mark.parametrize(("run", "arms"), [(cb.meta, {}), (network, {"treat1": [*"AB"] * 4, "treat2": "C"})])
def test_ratios_under_a_log_header(run, arms):
    data = pd.DataFrame({"study": [*"PQRSTUVW"], "logOR": RATIOS, "se": 0.3, **arms})
    assert about(run(data), "--scale ratio")
    assert not about(run(data, scale="log"), "--scale")
    logs, ratios = run(data.assign(logOR=np.log(RATIOS))), run(data, scale="ratio")
    assert logs.answer == ratios.answer and not about(logs, "--scale")


def test_standard_errors_typed_as_sds():
    clean = ARMS.drop(columns="events").assign(mean=[50, 45, 52, 46, 49, 44, 47, 45], sd=[10, 11, 9, 10, 12, 11, 9, 8])
    slip = clean.assign(sd=[1, 1.1, *clean.sd[2:]])
    rescaled = slip.assign(mean=[5, 4.5, *clean["mean"][2:]])
    for data, expected in ((clean, 0), (slip, 1), (rescaled, 0)):
        pairs = data.assign(treatment=["Placebo", "A"] * 4)
        for report in (network(data, measure="smd"), cb.meta(pairs, control="Placebo", measure="smd")):
            assert len(about(report, "'P' may give standard errors")) == expected


def test_the_advice_for_a_disconnected_network_of_pairs_works(cli, tmp_path):
    data = {"treat1": [*"ABX"], "treat2": [*"CCY"], "lnOR": [-0.2, 0.3, 0.1], "selnOR": 0.2}
    pd.DataFrame(data).to_csv(path := tmp_path / "pairs.csv", index=False)
    advice = " ".join(cli("network", path).err.split()).partition("For the first, give ")[2].rstrip(".")
    assert cli("network", path, "--common-effect", *shlex.split(advice)).status == 0


@pytest.mark.parametrize(("run", "data"), [(cb.meta, COUNTS), (network, ARMS)])
def test_death_is_not_desirable(run, data):
    assert about(run(data, outcome="desirable", outcome_name="death"), "wrong way round")
    assert not about(run(data, outcome="harmful", outcome_name="death"), "wrong way round")
    report = run(data, outcome="desirable", outcome_name="death-free survival")
    assert not about(report, "wrong way round") and "chance of" in report.answer and "risk" not in report.answer


def test_two_names_for_a_placebo():
    data = ARMS.assign(treatment=["Placebo/Control", *ARMS.treatment[1:]])
    with pytest.raises(cb.InputError, match="another spelling"):
        network(data)
    assert network(data, where="treatment=*").values["treatments"] == 5


def test_an_empirical_prior_is_described_or_refused():
    """The values are those of Turner et al. (2015) for any setting."""
    for report in (cb.meta(COUNTS, tau_prior="turner()"), cb.meta(COUNTS), cb.network(ARMS, tau_prior="turner()")):
        assert len(re.findall(r"mean -2.56 and SD 1.74, [^.]*\(Turner et al", report.values["methods"])) == 1
    with pytest.raises(cb.InputError, match="Leave out the option"):
        cb.meta({"md": [-3, 20, 8], "se": [5, 6, 7]}, tau_prior="turner()")


def test_averaging_leads_the_methods_and_explains_the_other_bayes_factors():
    report = cb.meta(COUNTS, average=True, bayes_factors=True)
    assert report.values["methods"].startswith("We pooled the odds ratios (treatment versus control) by Bayesian model")
    (factors,) = (section for section in report.sections if section.title == "Bayes factors")
    assert "main result differ" in factors.blocks[-1]


def test_all_the_other_treatments_are_called_so():
    rows = [(name, arm, mean, 1) for name in "ABCDEFG" for arm, mean in (("Placebo", 0), (name, 10))]
    report = network(pd.DataFrame(rows, columns=["study", "treatment", "mean", "se"]))
    assert "higher with all 7 other treatments" in report.answer


def test_headers_that_name_the_treatment_and_the_outcome():
    def renamed(*headers):
        return dict(zip(headers, COUNTS.values(), strict=True))

    named = cb.meta(renamed("aspirin_arm_event", "aspirin_arm_total", "control_arm_event", "control_arm_total"))
    assert named.estimates["mu"].median == cb.meta(COUNTS).estimates["mu"].median
    with pytest.raises(cb.InputError):
        cb.meta(renamed("all_events", "all_total", "control_events", "control_total"))
    chosen = {"events_treatment": "stroke_t", "events_control": "stroke_c"}
    assert "for stroke" in cb.meta(renamed("stroke_t", "n_t", "stroke_c", "n_c"), columns=chosen).answer
