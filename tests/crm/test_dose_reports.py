"""What a safety committee and a protocol read, from either design."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import clinbayes as cb

CRM, BOIN = cb.crm.Design(skeleton=[0.05, 0.12, 0.25, 0.4], target=0.25), cb.crm.Boin(4, 0.25)
PATIENTS = pd.DataFrame(
    {
        "Subject ID": ["B-4", "A-1", "A-2", "A-3", "B-1", "B-2", "B-3"],
        "Initials": ["QQ", "RR", "SS", "TT", "UU", "VV", "WW"],
        "cohort": [20, 10, 10, 10, 20, 20, 20],
        "level": [2, 1, 1, 1, 2, 2, 2],
        "dose (mg/m2)": [40, 20, 20, 20, 40, 40, 40],
        "dlt": [0, 0, 0, 0, 1, 0, 0],
        "evaluable": ["no", "yes", "yes", "yes", "yes", "yes", "yes"],
    }
)
both = pytest.mark.parametrize(("recommend", "design"), [(cb.crm_next, CRM), (cb.boin_next, BOIN)], ids=["CRM", "BOIN"])


@both
def test_the_report_has_the_files_doses_cohorts_and_patients(recommend, design):
    report = recommend(design, PATIENTS)
    assert report.answer.startswith("The design recommends") and "dose level 2 (40 mg/m2)" in report.answer
    assert "1 of 6 patients had a dose-limiting toxicity" in report.answer
    assert f"is {report.values['overdose_probability']:.1%}." in report.answer
    cohorts = report.tables["history"][["cohort", "amount", "treated", "patients", "events"]]
    assert cohorts.to_numpy().tolist() == [[10, 20, 3, 3, 0], [20, 40, 4, 3, 1]]
    listing = report.tables["patients"].set_index("patient")["outcome"]
    assert listing.index.tolist() == ["A-1", "A-2", "A-3", "B-4", "B-1", "B-2", "B-3"]
    assert listing[["B-4", "B-1", "B-2"]].tolist() == ["Not counted: not evaluable", "DLT", "No DLT"]
    assert not report.concerns


@both
def test_a_patients_name_stays_out_of_the_report(recommend, design):
    report = recommend(design, PATIENTS.drop(columns=["Subject ID", "cohort"])[1:])
    assert "RR" not in str(report) + report.to_json()
    assert report.tables["patients"]["patient"].str.startswith("row ").all()


@both
def test_a_cohort_with_no_known_outcome_keeps_its_place(recommend, design):
    report = recommend(design, "1NNN 2UU 3NNN")
    assert report.tables["history"][["cohort", "treated", "patients"]].to_numpy().tolist()[1] == [2, 2, 0]
    assert "Cohort 3 had a higher dose" in str(report)


def test_the_overdose_probability_is_that_of_the_recommended_dose():
    def density(b):
        return stats.norm.pdf(b, 0, 1.34**0.5) * (1 - 0.05 ** np.exp(b)) ** 3

    crossing = np.log(np.log(0.25) / np.log(0.12))
    expected = integrate.quad(density, -12, crossing)[0] / integrate.quad(density, -12, 12)[0]
    assert cb.crm_next(CRM, "1NNN").values["overdose_probability"] == pytest.approx(expected, abs=1e-5)
    untried = cb.boin_next(BOIN, "1NNN")
    assert untried.values["overdose_probability"] is None
    assert "no estimate" in untried.answer and f"{0.75**4:.1%}" in untried.answer


def test_the_grid_marks_the_right_choice():
    design = cb.crm.Boin(3, 0.3, patients=12, doses=[5, 10, 20], dose_unit="mg")
    report = cb.boin_simulate(design, [[0.1, 0.3, 0.5], [0.6, 0.7, 0.8]])
    grid, correct = report.tables["grid"].set_index(["quantity", "scenario"]), report.values["correct"]
    for key in ("truth", "selected", "patients", "events"):
        assert grid.loc[key].filter(regex=r"^dose_").to_numpy().ravel().tolist() == report.tables["doses"][key].tolist()
    marked = [word for word in str(report).split() if word.endswith("%*")]
    assert marked == ["30%*", f"{correct[0]:.1%}*", f"{correct[1]:.1%}*"]
    assert "2 (10 mg)" in str(report)


def test_a_hundred_doses():
    skeleton = np.linspace(0.01, 0.7, 100)
    design = cb.crm.Design(skeleton=skeleton, target=0.25, patients=6, start=90)
    few = cb.crm.Design(skeleton=skeleton[[89, 99]], target=0.25)
    wide, narrow = cb.crm_next(design, "90NNN 100NT").tables["doses"], cb.crm_next(few, "1NNN 2NT").tables["doses"]
    assert wide["estimate"][[89, 99]].tolist() == pytest.approx(narrow["estimate"].tolist())
    report = cb.crm_simulate(design, skeleton, trials=200)
    assert report.ok and "dose_100" in report.tables["grid_10"]
    with pytest.raises(cb.InputError, match="2 to 100"):
        cb.crm.Design(skeleton=np.linspace(0.01, 0.7, 101), target=0.25)


@both
def test_the_answer_names_the_recommended_dose_once(recommend, design):
    answer = recommend(design, "1NNN 2NNT 2NNN 2TNN").answer
    assert answer.count("dose level 2") == 1 and "At the current dose, 2 of 9 had a DLT. At the recommended" in answer


def test_a_stop_under_overdose_control_says_what_ruled_out_the_next_dose():
    curve = {"model": "logistic2", "doses": [10, 20, 40, 80], "reference_dose": 40}
    design = cb.crm.Design(**curve, target=0.25, overdose_limit=0.33, overdose=0.25, enough_at_dose=6)
    report = cb.crm_next(design, "1NNN 2NNT 2NNN")
    above = report.tables["doses"]["above"]
    assert above[1] < 0.25 < above[2] and (report.values["model_dose"], report.values["mtd"]) == (3, 2)
    assert f"ruled out, because its probability of overdose is {above[2]:.1%}" in report.answer
    assert "current, selected" in str(report) and str(report).count("  ruled out") == 2


def test_an_earlier_skip_is_told_with_the_cohorts():
    report = cb.boin_next(BOIN, "1NNN 3NNN 4NNT")
    assert "skipped" not in report.answer and "The trial skipped dose level 2" in str(report)


def test_a_skeleton_can_be_given_back_as_it_is_printed(cli):
    report = cb.crm_skeleton(target=0.25, levels=3, prior_mtd=2)
    assert "--" not in report.answer
    done = cli("crm", "next", "--target", 0.25, "--skeleton", report.answer.partition(" is ")[2].rstrip("."), "--json")
    assert [row["skeleton"] for row in done.json["tables"]["doses"]] == pytest.approx(report.values["skeleton"], 1e-5)


def test_a_finished_trial_is_told_in_full_and_drawn_beside_its_skeleton():
    """The trial of Levy et al. (Br J Cancer 2006;95:253). The slope's prior mean is 1, which gives the skeleton."""
    skeleton = [0.05, 0.1, 0.15, 0.33, 0.5]
    design = cb.crm.Design(
        skeleton=skeleton, target=0.33, model="logistic", slope_prior="exponential(rate=1)", patients=18
    )
    report = cb.crm_next(design, "1NNN 3NNT 4NNT 4NNN 4NTN 4TNT")
    assert "In all, 5 of 18 patients" in report.answer and report.values["mtd"] == 4
    assert report.tables["doses"]["prior_estimate"].tolist() == pytest.approx(skeleton, abs=1e-3)
