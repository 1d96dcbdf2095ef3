"""Pooled proportions and rates."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import clinbayes as cb

ONE_ARM = Path(__file__).parent / "faults" / "meta-one-arm.csv"
# Catheter-related infections in the control arms of 18 trials (Niel-Weise et al., Intensive Care Med 2007;33:2058-68).
INFECTIONS = {
    "xi": [3, 3, 9, 7, 6, 4, 3, 2, 19, 2, 7, 1, 5, 11, 0, 1, 3, 1],
    "ni": [117, 35, 195, 136, 157, 139, 177, 39, 103, 122, 64, 58, 175, 180, 105, 262, 362, 69],
}
RATES = {"xi": [0, 4, 7, 12], "ti": [31.5, 66, 120, 80.2]}


def limits(row):
    return [row[key] for key in ("median", "lower", "upper")]


def test_infections_match_jags_and_metafor():
    report = cb.meta(INFECTIONS, mu_prior="normal(mean=0, sd=10)", tau_prior="halfnormal(scale=1)")
    # JAGS 4.3.2 with these priors, from at least 3,741 effective draws.
    assert limits(report.values["proportion"]) == approx([0.0293, 0.0166, 0.0482], rel=0.02)
    assert limits(report.estimates["tau"].row()) == approx([0.95, 0.61, 1.50], abs=0.02)
    assert limits(report.values["predicted_proportion"])[1:] == approx([0.0035, 0.194], rel=0.05)
    # metafor's tests of Stijnen et al., Stat Med 2010, Table II: the binomial model's estimate is 0.0294.
    default = cb.meta(INFECTIONS)
    assert default.values["proportion"]["median"] == approx(0.0294, abs=1e-3)
    assert not default.concerns
    reml = default.tables["classical"].iloc[-1]
    assert [reml.estimate, reml.se, reml.tau**2] == approx([-3.3018, 0.2378, 0.6629], abs=2e-4)


def test_the_report_speaks_of_a_proportion(cli):
    found = cli("meta", ONE_ARM, "--threshold", 0.05, "--leave-one-out", "--bayes-factors")
    assert found.status == 0
    assert "the pooled proportion is 4." in found.out
    assert "below 5%" in found.out
    assert not any(words in found.out for words in ("no effect", "an effect", "odds ratio", "Treatment"))
    report = cb.meta(ONE_ARM, threshold=0.05)
    assert report.probabilities["proportion < 0.05"].value == approx(report.posterior["mu"].cdf(np.log(0.05 / 0.95)))
    texts = [text.get_text() for text in report.figure("forest").texts]
    exact = stats.binomtest(4, 66).proportion_ci()
    assert f"6.1 ({100 * exact.low:.1f} to {100 * exact.high:.1f})" in texts


@settings(max_examples=5)
@given(st.floats(1e-4, 1e6))
def test_the_unit_of_time_changes_nothing(factor):
    one, other = (cb.meta(RATES | {"ti": np.array(RATES["ti"]) * each}) for each in (1, factor))
    assert factor * np.array(limits(other.values["rate"])) == approx(limits(one.values["rate"]), rel=1e-3)
    assert other.estimates["tau"].median == approx(one.estimates["tau"].median, abs=1e-3)


def test_counting_the_other_outcome_gives_the_complement():
    events, totals = np.array([0, 4, 7, 2]), np.array([31, 66, 120, 45])
    one, other = (cb.meta({"event": each, "n": totals}).posterior["mu"] for each in (events, totals - events))
    levels = np.array([0.025, 0.5, 0.975])
    assert other.sf(-one.ppf(levels)) == approx(levels, abs=1e-3)  # the engine's stated accuracy


@pytest.mark.parametrize(("size", "measure"), [("ni", "proportion"), ("ti", "rate")])
@pytest.mark.parametrize("total", [60, 6e6])
def test_no_events_rule_out_no_more_than_an_exact_interval_does(size, measure, total):
    report = cb.meta({"xi": [0, 0, 0], size: [total / 3] * 3})
    assert 1.5 < total * report.values[measure]["upper"] < 3.7  # Jeffreys' limit is 2.5 events, and the exact one 3.7
    assert "only an upper limit" in report.concerns[0]


@pytest.mark.parametrize(
    "text",
    [
        "study,events,n,events_pbo,n_pbo\nA,1,50,4,50\nB,3,60,9,61\n",
        "study,deaths,n,tote,anzahl\nA,1,50,4,50\nB,3,60,9,61\n",
        "study,xi,ni,control\nA,1,50,4\nB,3,60,9\n",
        "study,events,n,events.1\nA,1,50,4\nB,3,60,9\n",
        "study,events,n,other\nA,1,50,4/50\nB,3,60,9/61\n",
        "arm,events,n\ndrug,1,50\nplacebo,4,50\n",
    ],
)
def test_two_arms_are_never_pooled_as_one_unasked(cli, tmp_path, text):
    (path := tmp_path / "arms.csv").write_text(text)
    found = cli("meta", path)
    assert (found.status, found.out) == (2, "")
    assert "--measure proportion" in found.err
    assert cb.meta(path, measure="proportion").values["studies"] == 2


def test_a_row_for_each_arm_needs_a_choice():
    data = {"study": list("AABB"), "arm": ["drug", "placebo"] * 2, "events": [1, 4, 3, 9], "n": [50, 51, 60, 61]}
    with pytest.raises(cb.InputError, match="--control placebo"):
        cb.meta(data)
    with pytest.raises(cb.InputError, match="--where arm=placebo"):
        cb.meta(data, measure="proportion")
    assert cb.meta(data, where={"arm": "placebo"}).tables["studies"].events.tolist() == [4, 9]


def test_descriptions_of_the_studies_are_not_a_second_arm():
    data = {
        "year": [2001, 2010],
        "age": [61, 70],
        "dose": [10, 20],
        "country": ["UK", "US"],
        "xi": [1, 3],
        "ni": [50, 60],
    }
    assert cb.meta(data).values["measure"] == "proportion"


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (INFECTIONS, {"threshold": 5}, "write 0.05"),
        (RATES, {"threshold": 0}, "cannot be 0"),
        (RATES | {"ni": [40, 70, 130, 90]}, {}, "--measure rate"),
        ({"xi": [5], "ni": [4]}, {}, "more than the total"),
        (INFECTIONS, {"trial_prior": 1}, "clinbayes borrow"),
        (INFECTIONS, {"measure": "or"}, "compares two arms"),
    ],
)
def test_bad_input_is_refused(data, options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.meta(data, **options)


def test_a_row_is_a_total_only_if_its_person_time_is_one_too():
    data = {"xi": [2, 3, 4, 9], "ti": [20.5, 31, 44.2, 60]}
    assert cb.meta(data).values["studies"] == 4
    with pytest.raises(cb.InputError, match="sums of the other rows"):
        cb.meta(data | {"ti": [20.5, 31, 44.2, 95.7]})
