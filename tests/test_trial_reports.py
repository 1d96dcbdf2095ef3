"""What a trial's report says: its conclusion, its names, and what it withholds when a fit has failed."""

import re
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import expit

import clinbayes as cb
from clinbayes.analyses.trial.patients.criticism import skewness_concerns
from clinbayes.analyses.trial.patients.hazards import ProportionalHazards
from clinbayes.analyses.trial.patients.model import regression_of
from clinbayes.core.checks import Check
from clinbayes.core.settings import Settings
from clinbayes.priors import Normal
from clinbayes.reports.report import Figure
from clinbayes.tables.patients import read_patients
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.randomised import TrialRegression
from validation.scenarios import patients as simulated

COLUMNS = {"arm": "arm", "control": "c", "endpoint": "y"}
MEASURED = COLUMNS | {"kind": "continuous"}
REPEATED = COLUMNS | {"kind": "repeated", "subject": "patient", "visit": "week"}


def arms(size, names="ct"):
    return pd.DataFrame({"arm": np.resize(list(names), size)})


def failing_when(monkeypatch, kind, condition):
    """The sampler runs as usual, but its checks fail wherever the condition holds of the regression and the priors."""
    usual = kind.posterior

    def posterior(self, priors, *arguments):
        found = usual(self, priors, *arguments)
        return replace(found, checks=(Check.that("Pareto k", False),)) if condition(self, priors) else found

    monkeypatch.setattr(kind, "posterior", posterior)


@pytest.mark.parametrize(
    "options",
    [
        {"means": (31, 33), "sds": (9, 11), "sizes": (210, 210), "outcome": "harmful"},
        {"ratio": 0.76, "ci": (0.55, 1.04), "measure": "hr", "control_risk": 0.46, "noninferiority": 1.2},
        {"treatment": "23/187", "control": "7/191", "measure": "rd", "noninferiority": 0.05},
        {"treatment": "14/24", "control": "1/6", "control_prior": "beta(19, 58)"},
    ],
)
def test_every_part_of_a_report_on_summaries_can_be_computed(options):
    """Sections are computed when they are read, so a report that is only built may still hide a fault."""
    report = cb.trial(**options).with_model()
    assert all(figure.content() for figure in report.blocks(Figure).values())
    assert all(len(table) for table in report.tables.values())
    assert report.ok


def test_a_line_at_no_effect_is_called_so_when_no_direction_was_given():
    report = cb.trial(means=(31, 33), sds=(9, 11), sizes=(210, 210))
    for name in ("posterior", "intervals", "priors"):
        marks = report.blocks(Figure)[name].content().panels[0].marks
        assert "No effect" in [getattr(mark, "label", "") for mark in marks]


def test_a_trial_that_shows_harm_says_so():
    answer = cb.trial("1052/4985", "893/4979", threshold=1.1).answer
    assert answer.startswith("The probability that treatment raises the chance of the outcome is >99.9%")
    assert "the risk ratio is below 1.1 is" in answer
    assert "the probability of harm is >99.9%" in answer


def test_the_tipping_point_of_non_inferiority_is_a_prior_centred_on_the_margin():
    """For a normal likelihood, the posterior z from the margin is the data's times sd / sqrt(sd² + se²)."""
    report = cb.trial(ratio=1, ci=(0.8, 1.25), measure="hr", noninferiority=1.3)
    se = np.log(1.25) / stats.norm.ppf(0.975)
    expected = se / np.sqrt((np.log(1.3) / se / stats.norm.ppf(0.95)) ** 2 - 1)
    assert report.values["tipping_point"]["conclusion"] == "non-inferiority"
    assert report.values["tipping_point"]["sd"] == pytest.approx(expected, rel=0.01)
    assert "sceptical" not in report.answer
    assert "non-inferiority as a hazard ratio below 1.3" in report.values["methods"]


@pytest.mark.parametrize(("outcome", "sign"), [("harmful", 1), ("desirable", -1)])
def test_missing_outcomes_are_judged_against_the_margin(outcome, sign):
    """The closed form takes the difference, and the share of one arm that is missing, as normal."""
    table = arms(1000).assign(y=np.random.default_rng(5).normal(size=1000))
    table.loc[table.index[table.arm == "t"][:100], "y"] = np.nan
    report = cb.trial(table, **MEASURED, outcome=outcome, noninferiority=0.3)
    md, share = report.estimates["md"], stats.beta(100, 400)

    def room(shift):
        return 0.3 - sign * md.mean - shift * share.mean() - 1.645 * np.hypot(md.sd, shift * share.std())

    (found,) = report.values["missing_tipping_points"]
    assert found["shift"] == pytest.approx(sign * optimize.brentq(room, 0, 5), rel=0.1)
    assert report.tables["arms"].probability[0] == report.values["p_noninferior"].value


def test_a_fit_at_the_tipping_point_just_reaches_the_conclusion_and_several_treatments_have_none():
    rng, table = np.random.default_rng(1), arms(150, "ctu")
    means, sds = table.arm.map({"c": 0, "t": 0.7, "u": 2}), table.arm.map({"c": 2, "t": 1, "u": 0.5})
    table["y"] = means + sds * np.repeat(stats.norm.ppf((rng.permutation(50) + 0.5) / 50), 3)
    two_arms = table[table.arm != "u"]
    sd = cb.trial(two_arms, **MEASURED).values["tipping_point"]["sd"]
    refitted = cb.trial(two_arms, **MEASURED, prior=Normal(0, sd))
    assert refitted.probabilities["md > 0"].value == pytest.approx(0.95, abs=0.01)
    several = cb.trial(table, **MEASURED, prior=Normal(0, sd))
    assert not [name for name in several.values if name.startswith(("tipping_point", "log_bf10"))]
    assert "heat_map" not in several.blocks(Figure)
    with pytest.raises(cb.InputError, match="trial of two arms"):
        cb.trial(table, **MEASURED, bayes_factors=True)


def test_a_tipping_point_wider_than_the_sceptical_prior_is_not_called_strongly_sceptical():
    report = cb.trial("2/119", "11/121")
    assert report.values["tipping_point"]["sd"] > 0.354
    assert "unless the prior is sceptical" in str(report)


def test_the_median_follow_up_is_that_of_the_reverse_kaplan_meier_curve():
    """R gives 32 weeks for survfit(Surv(time, 1 - cens) ~ 1, MASS::gehan)."""
    table = pd.read_csv(Path(__file__).parents[1] / "examples" / "leukaemia.csv")
    options = {"arm": "arm", "control": "placebo", "kind": "survival", "endpoint": "relapse", "time": "weeks"}
    report = cb.trial(table, **options)
    assert report.values["median_follow_up"] == 32
    assert "The median follow-up was 32 weeks." in report.answer
    uncensored = cb.trial(table.assign(relapse=1), **options, event=1)
    assert uncensored.values["median_follow_up"] is None
    assert "The longest follow-up was 35 weeks." in uncensored.answer


def test_repeated_measures_follow_the_direction_and_say_who_missed_the_last_visit():
    table = pd.concat(arms(60).assign(patient=range(60), week=week) for week in (1, 2))
    table["y"] = np.random.default_rng(3).normal(table.arm == "t")
    report = cb.trial(table[:-5], **REPEATED, outcome="desirable")
    assert "Of the 60 patients, 5 have no outcome at week 2." in report.answer
    assert report.tables["visits"].p_above.iloc[-1] == pytest.approx(report.probabilities["md > 0"].value)
    assert "P(below 0)" not in str(report)


def test_a_fit_that_failed_its_checks_is_marked_in_the_table_and_left_out_of_the_figures(monkeypatch):
    failing_when(monkeypatch, TrialRegression, lambda _, priors: priors["md"].sd < 1)
    table = arms(90, "ctu").assign(y=np.random.default_rng(2).normal(size=90))
    report = cb.trial(table, **MEASURED)
    assert "sceptical (unreliable)" in str(report)
    assert report.method.startswith("Importance sampling")
    assert "sceptical" not in report.answer
    figures = report.blocks(Figure)
    assert list(figures["intervals"].content().panels[0].y.ticks.values()) == ["t: weak", "u: weak"]
    assert [panel.title for panel in figures["priors"].content().panels] == ["t: weak", "u: weak"]


def test_hazard_ratios_before_and_after_a_change_are_withheld_if_their_fits_fail(monkeypatch):
    table = arms(200).assign(y=1)
    table["months"] = np.random.default_rng(4).weibull(np.where(table.arm == "t", 0.6, 1.6))
    failing_when(monkeypatch, ProportionalHazards, lambda regression, _: not regression.event.all())
    report = cb.trial(table, **COLUMNS, kind="survival", time="months")
    assert "the hazard ratio for t changes at about" in report.concerns[0]
    assert "early_median" not in report.tables["proportional_hazards"]


@settings(max_examples=5)
@given(seed=st.integers(0, 999))
def test_a_large_subgroups_standardised_risks_do_not_depend_on_the_order_of_rows(seed):
    rng = np.random.default_rng(seed)
    table = arms(2500).assign(x=rng.normal(size=2500), y=rng.integers(0, 2, 2500))
    values = {"log_ratio": np.array([-1.0]), "intercept": np.array([-0.5]), "slope": np.array([[2.0]])}

    def risks(rows):
        regression = regression_of(read_patients(rows, **COLUMNS, kind="binary", covariates="x"))
        return regression.standardised(values, regression.representatives(values, 1000, np.flatnonzero(rows.x > -1)))

    scores = stats.zscore(table.x)[table.x > -1]
    everyone = [expit(-0.5 + side + 2 * scores).mean() for side in (0.5, -0.5)]
    assert risks(table) == pytest.approx(risks(table.sample(frac=1, random_state=seed)), rel=1e-9)
    assert risks(table)[0] == pytest.approx(everyone, abs=1e-3)


def test_the_check_of_skewness_never_holds_all_its_repeats():
    table = arms(6000).assign(y=np.random.default_rng(3).normal(size=6000))
    table.loc[0, "y"] = 90
    regression = regression_of(read_patients(table, **MEASURED))
    priors = regression.priors(Normal(0, 10))
    fit = Fit(priors, regression.posterior(priors, Settings(), 1000), "", Settings(), None, None)
    tracemalloc.start()
    concerns, peak = list(skewness_concerns(regression, fit)), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "prediction is 90" in concerns[0]
    assert peak < 1000 * 3000 * 8 / 2  # half the bytes of one arm's repeats


def visits(rng, patients, weeks):
    table = arms(patients).reset_index(names="patient").merge(pd.DataFrame({"week": range(1, weeks + 1)}), how="cross")
    return table.assign(y=rng.normal(size=patients)[table.patient] + rng.normal(size=len(table)))


def test_the_likelihood_of_missed_visits_is_the_normal_density_of_those_seen():
    rng = np.random.default_rng(6)
    regression = regression_of(read_patients(visits(rng, 30, 5).sample(frac=0.7, random_state=1), **REPEATED))
    values = {name: rng.uniform(0.2, 1, (3, *shape)) for name, shape in regression.shapes.items()}
    eta, outcome = rng.normal(size=(3, 30)), regression.data.outcome
    expected = [
        sum(
            stats.multivariate_normal.logpdf(own[seen], mean[seen], covariance[np.ix_(seen, seen)])
            for own, mean, seen in zip(outcome, means.T, ~np.isnan(outcome), strict=True)
        )
        for means, covariance in zip(regression.means(eta, values), regression.covariance(values), strict=True)
    ]
    assert np.diff(regression.log_likelihood(eta, values)) == pytest.approx(np.diff(expected))


def test_many_visits_of_few_patients_have_the_conjugate_posterior():
    """With nobody missing, the first visit's variance is nearly RSS / chi-squared, as in any regression."""
    table = visits(np.random.default_rng(7), 30, 12)
    regression = regression_of(read_patients(table, **REPEATED))
    posterior = regression.posterior(regression.priors(Normal(0, 20)), Settings())
    first = table[table.week == 1]
    squares, levels = ((first.y - first.groupby("arm").y.transform("mean")) ** 2).sum(), np.array([0.05, 0.5, 0.95])
    assert posterior["sigma[0]"].cdf(np.sqrt(squares / stats.chi2.isf(levels, 28))) == pytest.approx(levels, abs=0.02)
    assert posterior.effective_size > 0.5 * posterior.weighted.weights.size


@pytest.mark.parametrize("stray", ["<b>placebo</b>", "plcb", "control"])
def test_a_stray_label_is_not_taken_for_a_third_arm(stray):
    table = arms(40, ["placebo", "drug"]).assign(y=np.arange(40) % 3)
    table.loc[10, "arm"] = stray
    options = {"arm": "arm", "control": "placebo", "endpoint": "y"}
    with pytest.raises(cb.InputError, match=r"row 1\d, column 'arm'.*this row alone"):
        cb.trial(table, **options, kind="count")
    counts = table.groupby(["arm", "y"]).size().reset_index(name="count")
    with pytest.raises(cb.InputError, match="this row alone"):
        cb.ordinal(counts, **options, levels="0..2")
    assert len(read_patients(table, **options, kind="count", where="arm=*").arm.levels) == 3


def test_a_damaged_patient_number_is_not_taken_for_another_patient():
    table = visits(np.random.default_rng(9), 20, 3).astype({"patient": str})
    table.loc[4, "patient"] = "#DIV/0!"
    with pytest.raises(cb.InputError, match="'#DIV/0!' is no number"):
        read_patients(table, **REPEATED)


def test_an_ordinal_count_that_is_missing_is_not_taken_for_zero():
    counts = pd.DataFrame({"arm": list("cctt"), "level": [0, 1, 0, 1], "count": [None, 20, 18, 17]})
    with pytest.raises(cb.InputError, match="Write 0 for no patients"):
        cb.ordinal(counts, levels="0,1", control="c")


def test_numbered_arms_are_named_in_sentences_and_keep_their_numbers_as_keys():
    rng = np.random.default_rng(8)
    table = arms(90, [0, 1, 2]).assign(y=rng.normal(size=90), dose=rng.uniform(1, 9, 90))
    report = cb.trial(table, **MEASURED | {"control": 0}, covariates="log(dose)")
    assert report.title == "Arm 1 and arm 2 against arm 0: y"
    assert {"md[1]", "md[2]"} <= set(report.estimates)
    assert "adjusted for log(dose)" in report.answer


LEUKAEMIA = {"arm": "arm", "control": "placebo", "endpoint": "relapse", "time": "weeks", "kind": "survival"}


def leukaemia(**options):
    return cb.trial(Path(__file__).parents[1] / "examples/leukaemia.csv", **LEUKAEMIA | options)


@pytest.mark.parametrize(
    ("name", "claim", "spared"),
    [
        ("relapse-free survival", "prolongs relapse-free survival", "event-free"),
        ("Overall Survival", "prolongs Overall Survival", "alive"),
        ("time to relapse", "lowers the hazard of relapse", "free of relapse"),
        ("death", "lowers the hazard of death", "alive"),
    ],
)
def test_a_time_to_an_event_may_be_named_for_the_event_or_for_survival(name, claim, spared):
    report = leukaemia(outcome_name=name, horizon=20, outcome="harmful")
    assert f"The probability that 6-MP {claim} is >99.9%" in report.answer
    assert f"on placebo are {spared}," in report.answer
    text = " ".join(str(report).split())
    assert f"It stays at least 95% probable that 6-MP {claim} even if" in text
    assert not re.search(r"(?i)(free of|hazard of) (time to|\S+ survival)", text)


def test_longer_survival_is_a_benefit_and_is_never_taken_for_harm():
    assert "probability of benefit is 99." in leukaemia(outcome_name="PFS").answer
    with pytest.raises(cb.InputError, match="lower ratio is better"):
        leukaemia(outcome_name="overall survival", outcome="desirable")
    with pytest.raises(cb.InputError, match="lower ratio is better"):
        cb.trial(ratio=0.7, ci=(0.55, 0.9), measure="hr", outcome="desirable", outcome_name="overall survival")


def test_becoming_free_of_a_symptom_is_an_event_that_may_be_desirable():
    report = cb.trial(ratio=1.5, ci=(1.2, 1.9), measure="hr", outcome="desirable", outcome_name="being pain-free")
    assert "raises the hazard of being pain-free is >99.9%" in report.answer


def test_survival_as_a_binary_outcome_is_not_called_death():
    data = arms(200).assign(y=lambda frame: (np.arange(200) % 10 < np.where(frame.arm == "t", 8, 3)).astype(int))
    report = cb.trial(data, **COLUMNS, kind="binary", outcome="desirable", outcome_name="overall survival")
    assert "raises the chance of overall survival" in report.answer
    assert not report.concerns


def test_death_called_desirable_is_a_concern():
    of_counts = cb.trial("10/100", "30/100", outcome="desirable", outcome_name="death")
    for report in (of_counts, leukaemia(outcome_name="death", outcome="desirable")):
        assert any("more of it was taken to be desirable" in concern for concern in report.concerns)


@pytest.mark.parametrize(
    ("column", "values", "name"),
    [
        ("alive", (0, 1), "death"),
        ("alive", (1, 0), "survival"),
        ("died", (1, 0), "death"),
        ("outcome", ("dead", "alive"), "death"),
        ("response", ("no", "yes"), "response = no"),
        ("response", ("none", "full"), "response = none"),
        ("stroke", ("1_yes", "0_no"), "stroke"),
        ("status", (2, 1), "the event"),
    ],
)
def test_the_answer_names_the_event_and_never_its_opposite(column, values, name):
    event, other = values
    data = arms(200)
    data[column] = np.where(np.arange(200) % 10 < np.where(data.arm == "t", 2, 8), event, other)
    report = cb.trial(data, arm="arm", control="c", kind="binary", endpoint=column, event=str(event))
    assert f"lowers the chance of {name} is >99.9%" in report.answer


def test_an_abbreviation_for_survival_is_written_out():
    data = pd.read_csv(Path(__file__).parents[1] / "examples/leukaemia.csv").rename(columns={"relapse": "pfs_event"})
    assert "prolongs progression-free survival is" in cb.trial(data, **LEUKAEMIA | {"endpoint": "pfs_event"}).answer


@pytest.mark.parametrize("name", ["clinical cure", "survival to discharge", "Response at week 12"])
def test_a_good_event_is_not_taken_as_harmful_by_default(name):
    with pytest.raises(cb.InputError, match="good or bad"):
        cb.trial("80/100", "65/100", outcome_name=name)
    with pytest.raises(cb.InputError, match="good or bad"):
        cb.interim("30/50", "25/50", final=(100, 100), outcome_name=name)
    assert (
        "probability of benefit is 99." in cb.trial("80/100", "65/100", outcome_name=name, outcome="desirable").answer
    )


def test_a_heavy_tail_of_weights_is_met_with_a_wider_proposal():
    """In this simulated trial, the first sample's Pareto k is 0.72 under the default seed."""
    rng = np.random.default_rng([7, 16])
    table, treated = simulated.patients(rng, 20)
    others = simulated.usual_predictor("repeated", table)
    table, options = simulated.outcomes(rng, "repeated", table, treated, -4, others)
    first, *rest = (
        simulated.analysed("repeated", table, prior=Normal(-2, 5), seed=seed, **options) for seed in (1, 2, 3)
    )
    assert first.ok
    for other in rest:
        assert other["md"].cdf(first["md"].ppf([0.025, 0.5, 0.975])) == pytest.approx([0.025, 0.5, 0.975], abs=0.02)
