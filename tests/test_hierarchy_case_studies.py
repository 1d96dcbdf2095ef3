"""Surgical, pumps and rats. Each run() checks itself against BUGS; these add the answers to its questions."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import clinbayes as cb
from case_studies import pumps, rats, surgical
from case_studies.rats.models import GAPPY, WEIGHTS


def unsettled(report):
    return [check for check in report.checks if check.status != "pass"]


def test_surgical():
    report = surgical.run()
    assert unsettled(report) == report.concerns == []
    assert sum("BUGS" in check.source for check in report.checks) == 51
    # Closed forms for the blanks in Green's slides 7, 8 and 50.
    assert report.values["pooled"] == pytest.approx(0.07392, abs=5e-6)
    assert report.values["tail_of_highest"] == pytest.approx(0.000285, abs=5e-7)
    assert list(vars(report.values["empirical_bayes"]).values()) == pytest.approx([3.645, 45.78], rel=2e-4)
    means = report.tables["means"].set_index("hospital").loc[["A", "H"]]
    assert list(means["Beta(4, 46)"]) == pytest.approx([4 / 97, 35 / 265], abs=0.001)
    # Slide 52 and the logit-normal sigma, by quadrature.
    assert list(means["Beta hierarchy"]) == pytest.approx([0.01379, 0.14370], abs=0.001)
    sigma = report.estimates["sigma"]
    assert (sigma.median, sigma.lower, sigma.upper) == pytest.approx((0.381, 0.161, 0.779), rel=0.08)
    assert "differ by more than chance" in report.answer
    assert "H to be worst" in report.answer

    # Under a fixed prior, leaving a hospital out leaves its prior predictive law: a beta-binomial.
    loo = report.tables["comparison"].set_index("model")["loo"]
    for model, shape in {"Independent": (1, 1), "Beta(4, 46)": (4, 46)}.items():
        exact = -2 * stats.betabinom(surgical.OPERATIONS, *shape).logpmf(surgical.DEATHS).sum()
        assert loo[model] == pytest.approx(exact, abs=0.05)
    assert loo["Common rate"] > loo["Logit-normal"]
    assert all(report.figure(name).axes for name in ("ranks", "shrinkage"))


def test_pumps():
    report = pumps.run()
    assert unsettled(report) == report.concerns == []
    # Given alpha and beta, a new pump's count is negative binomial.
    alpha, beta = (report.posterior.values[name] for name in ("alpha", "beta"))
    none = report.probabilities["new_failures < 1"]
    assert none.value == pytest.approx(np.mean((beta / (beta + pumps.NEW_TIME)) ** alpha), abs=4 * none.error)
    assert all(report.figure(name).axes for name in ("rates", "shrinkage"))


def test_rats():
    assert (WEIGHTS.sum(), np.isnan(GAPPY).sum()) == (36_398, 58)
    report = rats.run()
    assert unsettled(report) == []
    assert {"Bambi agrees with NUTS", "Gibbs agrees with NUTS"} <= {check.name for check in report.checks}
    (concern,) = report.concerns  # the lesson of the case
    assert "curvature about the straight line" in concern
    # The design is balanced, so the population's curve is that of least squares on the daily means.
    curve, line = (np.polyfit(rats.DAYS, WEIGHTS.mean(axis=0), degree) for degree in (2, 1))
    assert report.estimates["curvature"].mean == pytest.approx(curve[0], abs=3e-4)
    assert report.probabilities["curvature < 0"].value > 0.999
    new = report.tables["week_6"].set_index("rat").loc["New"]
    assert new["linear_mean"] == pytest.approx(np.polyval(line, 43), abs=1.5)
    assert new["quadratic_mean"] == pytest.approx(np.polyval(curve, 43), abs=1.5)
    table = report.tables["comparison"].set_index("model")
    assert (table.loc["Linear", ["dic", "waic", "loo"]] > table.loc["Quadratic", ["dic", "waic", "loo"]] + 50).all()
    assert report.figure("curves").axes


def test_other_data_keep_the_conditionals_and_fail_the_published_checks(monkeypatch):
    monkeypatch.setattr(pumps, "FAILURES", pumps.FAILURES + 1)
    monkeypatch.setattr(pumps, "DATA", pumps.DATA.assign(failures=pumps.FAILURES))
    fit = cb.gibbs(pumps.model(), pumps.CONDITIONALS)
    assert fit.ok
    assert {check.status for check in cb.published.means(fit, pumps.PUBLISHED, "")} == {"fail"}


def test_a_new_prior_leaves_one_conditional_stale(monkeypatch):
    monkeypatch.setattr(pumps, "bugs_priors", lambda: (pm.Exponential("alpha", 0.5), pm.Gamma("beta", 0.1, 1)))
    report = pumps.run()
    assert [check.name for check in report.failures if not check.published] == [
        "Gibbs: the conditional of alpha is the model's"
    ]
    assert set(report.tables["engines"].engine) == {"NUTS", "Metropolis"}


def test_conditionals_for_another_model_are_reported():
    checks = cb.check_conditionals(rats.model(GAPPY), rats.CONDITIONALS)
    failed = {check.name.split()[3] for check in checks if check.status == "fail"}
    assert failed == {"alpha", "beta", "sigma_precision"}
