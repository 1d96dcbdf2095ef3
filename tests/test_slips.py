"""Slips that people really make, each of which could change a conclusion without a word."""

import numpy as np
import pytest

import clinbayes as cb

TRIALS = "study,ai,n1i,ci,n2i\nA,12,100,20,101\nB,30,300,45,305\nC,13,150,22,152\n"
SKELETON = "--skeleton", "0.05,0.12,0.25", "--target", 0.25


@pytest.fixture
def saved(tmp_path):
    def write(content):
        (tmp_path / "data.csv").write_text(content)
        return tmp_path / "data.csv"

    return write


@pytest.mark.parametrize("label", ["", "All three"])
def test_a_row_of_sums_is_not_a_study(saved, label):
    clean, report = cb.meta(saved(TRIALS)), cb.meta(saved(f"{TRIALS}{label},55,550,87,558\n"))
    assert report.estimates["mu"] == clean.estimates["mu"]
    assert "Row 5 is left out: it is the sum of the other rows" in report.to_json()


def test_a_named_row_of_sums_is_refused(cli, saved):
    assert "row 5" in cli("meta", saved(f"{TRIALS}Gesamt,55,550,87,558\n")).err
    assert (
        "sums of the other rows" in cli("rates", saved("unit,events,total\nA,1,10\nB,2,20\nC,4,50\nRegion,7,80\n")).err
    )


def test_limits_are_read_at_the_level_in_their_header(cli, saved):
    path = saved("HR,Lower 90% CI,Upper 90% CI\n0.6,0.4,0.9\n0.8,0.64,1.0\n")
    studies = cli("meta", path, "--json").json["tables"]["studies"]
    assert studies[0]["se"] == pytest.approx(np.log(1.5) / 1.644854)


def test_an_unrecognised_follow_up_column_cannot_lead_to_a_higher_dose(cli, saved):
    path = saved("level,dlt,days_on_study\n" + "1,0,28\n" * 3 + "2,0,2\n" * 3)
    assert "may be the time followed" in cli("crm", "next", path, *SKELETON).err
    done = cli("crm", "next", path, *SKELETON, "--column", "followup=days_on_study", "--window", 28, "--json")
    assert done.json["values"]["next_dose"] == 2


def test_a_lopsided_interval_keeps_its_verdict():
    report = cb.trial(ratio=0.75, ci=(0.5, 0.99), measure="hr", prior="normal(mean=0, sd=100)")
    assert report.estimates["hr"].upper == pytest.approx(0.99, rel=1e-4)


def test_a_conflicting_prior_is_a_concern(saved):
    for report in (
        cb.trial("44/124", "57/125", prior="normal(mean=0.75, sd=0.08)"),  # a ratio typed for its logarithm
        cb.proportion("2/50", prior="beta(80, 20)"),
        cb.prevalence("30/1000", sensitivity=0.9, specificity=0.98, prior="beta(50, 50)"),
        cb.vaccine("8/2.2", "162/2.2", prior="beta(50, 50)"),
        cb.meta(saved(TRIALS), mu_prior="normal(mean=2, sd=0.01)"),
    ):
        assert "conflicts with the data" in " ".join([report.answer, *report.concerns])
    assert "conflicts" not in " ".join(cb.proportion("0/500").concerns)


def test_equal_arms_need_infinitely_many_patients():
    assert "treat is infinite" in str(cb.trial("0/20", "0/20"))


def test_a_design_says_why_it_has_no_power():
    assert "--event desirable" in cb.sequential(looks=[20, 40], control=0.3, treatment=0.5).concerns[0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("diagnose --sensitivity 0.9 --specificity 0.99 --pretest 1/1000", "write 0.001"),
        ("trial --treatment 44/124 --control 57/125 --threshold 80", "write 0.8"),
        ("trial --treatment 44/124 --control 57/125 --treatment 30/120", "given twice"),
        ("sequential --looks 20,40 --control 0.3 --treatment 0.2 --important 0.7", "--futility"),
        ("elicit --quartiles 1 2 3 --mass 0.5", "--range"),
    ],
)
def test_an_ambiguous_or_unused_option_is_refused(cli, line, cause):
    done = cli(*line.split())
    assert done.status == 2
    assert cause in done.err


def test_ratios_are_not_pooled_as_differences(cli, saved):
    ratios = saved("study,estimate,lower,upper\nA,0.92,0.87,0.97\nB,0.95,0.91,0.99\nC,0.97,0.94,1.00\n")
    assert "--measure" in cli("meta", ratios).err
    as_ratios, as_differences = (cb.meta(ratios, measure=measure).estimates["mu"].median for measure in ("hr", "md"))
    assert as_ratios < 0 < as_differences


def test_a_row_of_sums_is_not_a_subgroup(saved):
    header, rows = "subgroup,vaccine_cases,vaccine_time,control_cases,control_time\n", "a,5,12,70,12\nb,6,9,30,9\n"
    report = cb.vaccine(subgroups=saved(f"{header}All participants,11,21,100,21\n{rows}"))
    assert report.estimates["efficacy"] == cb.vaccine("11/21", "100/21").estimates["efficacy"]


@pytest.mark.parametrize("header", ["Day-7,Day0,Day14", "Day-14,Day-7,Day-1"])
def test_a_hyphen_that_may_be_a_minus_sign_is_not_guessed(cli, saved, header):
    assert "--time" in cli("growth", saved(f"id,{header}\na,1,2,4\nb,2,4,5\nc,1,3,6\n")).err


def test_one_late_response_does_not_hold_an_ineffective_dose(saved):
    design = cb.crm.Design(skeleton=[0.3, 0.5, 0.65, 0.8, 0.9], target=0.8, outcome="efficacy")
    from_file = cb.crm_next(design, saved("patient,level,response\n1,1,no\n2,1,no\n3,1,yes\n"))
    assert from_file.values == cb.crm_next(design, "1NNE").values
    assert from_file.values["next_dose"] == 2


@pytest.mark.parametrize("quantiles", [{0.25: 0.67, 0.5: 0.8, 0.75: 0.95}, {0.05: 0.5, 0.5: 0.8, 0.95: 1.2}])
def test_a_little_asymmetry_does_not_elicit_a_cauchy(quantiles):
    assert isinstance(cb.elicit(quantiles=quantiles, support="ratio").values["prior"], cb.priors.Normal)


def test_heavy_tails_that_are_judged_are_kept():
    law = cb.priors.StudentT(3, 0, 1)
    assert (
        cb.elicit(quantiles={p: round(float(law.ppf(p)), 2) for p in (0.05, 0.25, 0.5, 0.75, 0.95)}).values["prior"].df
        == 3
    )


def test_ten_chips_are_not_held_to_three_decimals():
    assert cb.elicit(bins=[0.1, 0.2, 0.3, 0.4], chips=[3, 4, 3], support="proportion").ok


def test_a_trial_with_no_event_says_first_that_it_shows_nothing():
    assert cb.trial("0/50", "0/500").concerns[0].startswith("No patient had the event")
    assert not cb.trial("0/50", "1/500").concerns


def test_levels_that_pandas_wrote_as_floats(saved):
    wide = cb.ordinal(saved("arm,0.0,1.0,2.0\na,30,20,50\nb,18,17,65\n"), levels="0..2", control="a")
    assert wide.estimates == cb.ordinal({"a": [30, 20, 50], "b": [18, 17, 65]}, levels="0..2", control="a").estimates


def test_a_count_may_be_headed_number_of(saved):
    rows = "A,3,40\nB,9,60\nC,5,55\n"
    clean = cb.rates(saved(f"unit,events,total\n{rows}")).estimates
    assert cb.rates(saved(f"Hospital,No. of deaths,Number of patients\n{rows}")).estimates == clean


def test_a_standard_error_among_sds_is_a_concern(saved):
    report = cb.borrow(saved("study,mean,sd,n\nA,5,10,50\nB,6,10,50\nC,4,10,50\nD,5,1,50\n"))
    assert report.values["unit_sd"] == pytest.approx(np.sqrt(301 / 4))
    assert "In row 5" in " ".join(report.concerns)


def test_small_studies_that_outvote_a_large_one_are_a_concern(saved):
    small = "".join(f"S{i},{y},0.3\n" for i, y in enumerate([-1.0, -0.7, -1.2, -0.5, -0.9, -0.3, -1.1, -0.8]))
    report = cb.meta(saved(f"study,yi,sei\n{small}Large,0.05,0.03\n"), measure="or")
    assert "The most precise, 'Large', holds 93%" in " ".join(report.concerns)
