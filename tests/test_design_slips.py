"""The design commands say what they assume, and catch the slips that no data could contradict."""

import shlex

import pandas as pd
import pytest
from pytest import approx

import clinbayes as cb
from clinbayes.reports.report import Code

CURE = "interim --treatment 62/100 --control 45/100 --final 200 200 --predictive-futility 0.1"
MEANS = "interim --means 11.2 13.9 --sds 8.1 7.6 --sizes 48 50 --final 100 100"
CRM = cb.crm.Design(skeleton=[0.05, 0.12, 0.25, 0.4, 0.5], target=0.25)


@pytest.fixture
def run(cli):
    return lambda command: cli(*shlex.split(command), "--json")


def final_command(report):
    (command,) = (block for section in report.sections for block in section.blocks if isinstance(block, Code))
    return command.text.removeprefix("clinbayes ")


@pytest.mark.parametrize(
    "rule",
    [
        {"measure": "rd", "noninferiority": 0.1},
        {"measure": "rd", "margin": -0.1, "outcome": "desirable"},
        {"measure": "or", "noninferiority": 0.6, "outcome": "desirable"},
        {"measure": "rr", "noninferiority": 1.3, "prior": "normal(mean=0, sd=2)"},
    ],
)
def test_the_printed_command_gives_the_probability_that_decides_non_inferiority(run, rule):
    report = cb.interim("30/100", "30/100", final=[200, 200], **rule)
    found = run(final_command(report).replace("EVENTS/TOTAL", "30/100")).json["values"]["p_noninferior"]
    assert found == approx(report.values["posterior_probability"].value, abs=1e-3)


def test_each_design_prints_its_margins_direction_and_threshold_in_the_command():
    wanted = "--measure hr --outcome harmful --noninferiority 1.3 --certainty 0.975"
    assert wanted in final_command(cb.size(measure="hr", expected=1, noninferiority=1.3, size=600))
    assert wanted in final_command(
        cb.sequential("survival", looks=[300, 600], noninferiority=1.3, superiority=[0.999, 0.975])
    )
    assert "--threshold -1 --threshold -3" in final_command(cb.size(sd=8, expected=-4, margin=-1, relevant=-3, size=80))
    assert "--threshold 0.35 " in final_command(cb.size(benchmark=0.3, expected=0.2, noninferiority=0.05, size=80))


@pytest.mark.parametrize("command", [CURE, "interim --treatment 16/23 --final 40 --benchmark 0.4"])
def test_data_against_an_unstated_direction_are_a_concern(run, command):
    found = run(f"{command} --outcome-name seroconversion").json
    assert "A lower chance of seroconversion is taken as better." in found["answer"]
    assert any("outcome set to desirable" in concern for concern in found["concerns"])
    assert not run(f"{command} --outcome desirable").json["concerns"]
    assert not run(f"{command} --outcome harmful").json["concerns"]


@pytest.mark.parametrize(
    ("command", "ratio"),
    [
        ("size --control 0.2 --measure or --outcome desirable --size 100 --design-prior 'normal({}, sd=0.15)'", 1.4),
        ("size --measure hr --size 400 --design-prior 'normal({}, sd=0.1)'", 0.75),
        ("size --measure hr --expected 0.75 --power 0.8 --prior 'normal({}, sd=0.3)'", 1),
        ("sequential --measure hr --looks 100,200 --hazard-ratio 0.7 --prior 'normal({}, sd=0.3)'", 1),
        ("interim --ratio 0.8 --events 200 --final 400 --design-prior 'normal({}, sd=0.3)'", 0.8),
    ],
)
def test_a_ratio_typed_as_its_logarithm_is_a_concern(run, command, ratio):
    concerns = " ".join(run(command.format(f"mean={ratio}")).json["concerns"])
    assert f"Did you mean mean=log({ratio})?" in concerns and "--outcome" not in concerns
    assert not run(command.format(f"mean=log({ratio})")).json["concerns"]


def test_a_refusal_names_that_slip_first_and_a_large_logged_ratio_is_no_slip():
    with pytest.raises(cb.InputError, match=r"^The prior .* mean=log\(0.75\)"):
        cb.size(measure="hr", design_prior="normal(mean=0.75, sd=0.1)", assurance=0.8)
    assert not cb.size(measure="hr", outcome="desirable", design_prior="normal(mean=log(4), sd=0.2)", size=30).concerns


def test_the_answer_says_what_counts_as_success():
    answer = cb.size(sd=10, expected=-5, margin=2, power=0.9).answer
    assert "over 97.5% that the difference in means is below 2." in answer and "non-inferiority" in answer
    design = {"looks": [40, 80], "control": 0.3, "treatment": 0.2}
    assert "over 99% that the odds ratio is below 1 at any look." in cb.sequential(**design).answer
    answer = cb.sequential(**design, superiority=[0.999, 0.975]).answer
    assert "over 97.5% that the odds ratio is below 1 at the last look (to stop earlier, over 99.9%)." in answer
    assert "over 97.5% that the risk ratio is below 1 at the end." in cb.interim("9/50", "9/50", final=[99, 99]).answer


def test_advice_offers_the_fix_that_was_meant(run):
    assert "a benefit of that size is -4." in run(f"{MEANS} --expected 4").err
    assert run(f"{MEANS} --expected -4").status == 0
    assert "a benefit of that size is 0.8." in run("size --measure hr --expected 1.25 --power 0.8").err
    assert "for 2:1 write 0.667" in run("size --control 0.3 --treatment 0.2 --power 0.8 --allocation 2").err
    with pytest.raises(TypeError, match="Did you mean 'outcome'"):
        cb.interim("9/50", "9/50", final=[99, 99], event="harmful")


@pytest.mark.parametrize(
    ("command", "borrowed", "own"),
    [
        ("sequential --looks 40,80 --control 0.2 --treatment 0.4", "--outcome desirable", "--event desirable"),
        ("sequential --looks 40,80 --hazard-ratio 0.6", "--measure hr", "--outcome survival"),
        ("sequential --looks 80 --hazard-ratio 2 --outcome survival", "--outcome desirable", "--event desirable"),
        ("sequential --looks 80 --sd 8 --difference 4", "--outcome desirable", "--measure md --event desirable"),
        (CURE, "--event desirable --superiority 0.99", "--outcome desirable --certainty 0.99"),
    ],
)
def test_another_commands_words_for_an_option_carry_across(run, command, borrowed, own):
    assert run(f"{command} {borrowed}").json["answer"] == run(f"{command} {own}").json["answer"]


def test_words_that_disagree_are_refused(run):
    assert "disagree" in run("sequential --looks 80 --control 0.2 --outcome desirable --event harmful").err
    assert run("sequential --looks 80 --control 0.2 --outcome binary --measure hr").status == 2


def test_the_interim_figure_keeps_to_probabilities_and_the_command_has_its_own_section():
    report = cb.interim("10/50", "16/50", final=[100, 100])
    panel = report.blocks(cb.Figure)["conditional_power"].content().panels[0]
    assert panel.y.limits[0] == 0 and all(min(mark.y) >= 0 for mark in panel.marks[1:])
    assert report.sections[-1].title == "Final analysis" and "same way" in report.sections[-1].blocks[-2]


def test_more_patients_than_planned_are_a_concern(run):
    command = "boin next --outcomes '1NNN 2NNN 3NNT 3NNN 4TTN' --levels 5 --target 0.3 --patients"
    assert "15 patients, but the design plans only 9" in run(f"{command} 9").json["concerns"][0]
    assert not run(f"{command} 15").json["concerns"]


@pytest.mark.parametrize("header", ["DLT (Y/N)", "DLT (yes/no)", "DLT_YN", "Cycle 1 DLT", "DLT (1=yes)"])
def test_a_case_report_forms_header_is_the_toxicity(header):
    table = pd.DataFrame({"id": [1, 2, 3], "level": [1, 1, 2], header: [0, 0, 1]})
    assert cb.crm.read_history(CRM, table).event.tolist() == [0, 0, 1]
    with pytest.raises(cb.InputError, match="may be the outcome"):
        cb.crm.read_history(CRM, table.assign(**{"Cycle 2 DLT": [1, 0, 0]}))


def test_the_dose_report_names_skipped_doses_and_patients_left_out():
    table = pd.DataFrame({"id": ["A1", "A2", "A3", "A4"], "level": [1, 1, 1, 4], "dlt": ["0", "NE", "0", "0"]})
    report = cb.crm_next(CRM, table)
    assert "skipped dose level 2 and dose level 3" in report.answer and "no known outcome: patient A2." in report.answer
    assert "Row 2 is left out: patient A2 is not evaluable." in " ".join(str(report).split())
    page = report.to_html(code=False)
    assert "Design(target" not in page.partition("Reproducing")[0] and "evidence.." not in page


@pytest.mark.parametrize(
    "command",
    [
        "size --measure hr --expected 1.3 --size 300",
        "sequential --outcome survival --looks 100,200",
        "interim --ratio 0.7 --events 100 --final 200",
    ],
)
def test_a_hazard_ratio_for_survival_cannot_be_desirable(cli, command):
    done = cli(*command.split(), "--event", "desirable", "--outcome-name", "overall survival")
    assert done.status and "a lower ratio is better" in done.err
