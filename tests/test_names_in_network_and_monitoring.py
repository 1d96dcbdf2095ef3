"""The user's names, the first page and the methods, in network, interim, size and sequential."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import clinbayes as cb
from clinbayes.reports.report import Figure
from tests.networks import PARKINSONS, arms

NAMES = {"treatment_name": "ddI", "control_name": "sham", "outcome_name": "relapse", "units": "mmHg"}
DESIGNS = {
    "interim": lambda: cb.interim("10/50", "16/50", final=[80, 80], **NAMES),
    "interim means": lambda: cb.interim(means=[11, 14], sds=[8, 7], sizes=[48, 50], final=[80, 80], **NAMES),
    "interim survival": lambda: cb.interim(ratio=0.8, events=200, final=400, **NAMES),
    "size": lambda: cb.size(control=0.3, treatment=0.2, size=90, allocation=2 / 3, **NAMES),
    "sequential": lambda: cb.sequential(looks=[40, 80], control=[0.3, 0.4], treatment=0.2, futility=0.1, **NAMES),
    "borrowing": lambda: cb.sequential(looks=[30], control=0.3, treatment=0.1, control_prior="beta(6, 14)", **NAMES),
}
TECHNICAL = r"\b(tau|mu|posterior|log)\b|--\w|normal\(|beta\("


@pytest.mark.parametrize("name", DESIGNS)
def test_names_take_the_place_of_the_generic_words(name):
    report = DESIGNS[name]()
    captions = [figure.caption for figure in report.blocks(Figure).values()]
    text = " ".join(" ".join([str(report), report.question, report.values["methods"], *captions]).split())
    assert all(word in text for word in ("ddI", "sham", "relapse")) and "DdI" not in text
    assert re.findall(r"(?<!--)\b(?:[Tt]reatment|[Cc]ontrol(?! Clin)|the outcome)\b", text) == []
    assert report.question.endswith("?") and not re.search(TECHNICAL, report.answer)


def test_a_risk_difference_is_shown_in_points_and_stored_as_a_fraction():
    report = cb.interim("10/50", "16/50", final=[80, 80], measure="rd", noninferiority=0.05)
    assert f"is {100 * report.estimates['rd'].median:.1f} percentage points (95%" in report.answer
    assert "below 5 percentage points" in report.answer and "rd < 0.05" in report.probabilities


def test_an_interim_prior_keeps_its_name_even_if_it_is_a_usual_one():
    priors = ["Protocol: normal(0, sd=1)", "sceptical: normal(0, sd=0.1)", "normal(0, sd=0.5)"]
    report = cb.interim(ratio=0.8, events=200, final=400, prior=priors)
    rows = report.tables["sensitivity"].set_index("label").prior
    assert list(rows.index) == ["analysis", "sceptical", "normal(mean=0, sd=0.5)", "weak"]
    assert "sd=0.1)" in rows["sceptical"] and "Protocol (analysis)" in str(report)
    with pytest.raises(cb.InputError, match="another name"):
        cb.interim(ratio=0.8, events=200, final=400, prior=[priors[0], "analysis: normal(0, sd=2)"])


def test_a_network_of_counts_gives_risks_at_the_median_of_the_reference():
    data = arms("events n", "A, 20, 200; B, 8, 200\nA, 40, 200; B, 20, 200\nA, 100, 200; C, 130, 200")
    report = cb.network(data, reference="A", outcome="harmful", common_effect=True, outcome_name="relapse")
    risks = next(block for block in report.sections[0].blocks if getattr(block, "name", "") == "risks")
    expected = expit(logit(0.2) + np.array([report.estimates["d[B]"].median, 0, report.estimates["d[C]"].median]))
    assert [row["median"] for row in risks.rows] == pytest.approx(expected, abs=0.002)
    assert "lower with B, and higher with C" in report.answer and "typical 20.0% with A" in report.answer
    assert "risk of relapse" in report.answer and not re.search(TECHNICAL, report.answer)
    assert "common-effect" in report.values["methods"] and "could not be checked" in report.values["methods"]


def test_a_network_of_means_has_units_and_calls_a_code_a_treatment():
    report = cb.network(PARKINSONS, outcome="harmful", outcome_name="off-time", units="hours")
    assert re.search(r"Against treatment 1, the mean difference in off-time ranges from \S+ hours \(95%", report.answer)
    assert report.blocks(Figure)["forest"].content().x.favours == ("the row's treatment", "treatment 1")


def test_a_network_takes_the_name_of_its_outcome_from_the_file():
    data = arms("events n", "A, 20, 200; B, 8, 200")
    assert "risk of death" in cb.network(data.rename(columns={"events": "Deaths"}), common_effect=True).answer
    both = pd.concat([data.assign(Outcome="stroke"), data.assign(Outcome="bleeding")])
    assert "risk of stroke" in cb.network(both, where="Outcome=stroke", common_effect=True).answer
