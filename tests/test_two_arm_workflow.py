"""`trial`, `proportion` and `vaccine` on the shared workflow: concerns, a user's own model, and the guards."""

import importlib
from pathlib import Path

import pymc as pm
import pytest
from pytest import approx
from scipy import stats

import clinbayes as cb

EOLIA = {"treatment": "44/124", "control": "57/125"}
PUBLISHED = {"ratio": 0.76, "ci": (0.55, 1.04), "control_risk": 0.46}
POLACK = {"vaccine": "8/2.214", "control": "162/2.222"}
SUBGROUPS = {"subgroups": Path(__file__).parent / "faults" / "vaccine-confounded.csv"}


@pytest.mark.parametrize(
    ("analysis", "given", "concern"),
    [
        ("trial", EOLIA, None),
        ("trial", EOLIA | {"expected": 0.67, "threshold": 0.8}, None),
        ("trial", EOLIA | {"prior": "normal(mean=log(0.78), sd=0.15)"}, None),
        ("trial", PUBLISHED, None),
        ("proportion", {"counts": "9/20", "threshold": 0.5}, None),
        ("proportion", {"counts": "6/25", "prior": "0.8*beta(30, 10) + 0.2*beta(1, 1)"}, None),
        ("vaccine", POLACK, None),
        ("vaccine", {"vaccine": (0, 165), "control": (7, 164)}, None),
        ("trial", {"treatment": "2/20", "control": "8/20"}, "changes with the prior"),
        ("trial", {"treatment": "50/124", "control": "52/125", "prior": "normal(-0.3, sd=0.1)"}, "changes with"),
        ("trial", EOLIA | {"prior": "normal(mean=0.75, sd=0.08)"}, "conflicts with the data"),
        ("trial", {"treatment": "0/50", "control": "3/50"}, "with one more event on treatment"),
        ("trial", {"treatment": "3/50", "control": "0/50"}, "probability of harm would fall"),
        ("trial", {"treatment": "9/9", "control": "30/30"}, "Every patient"),
        ("proportion", {"counts": "2/50", "prior": "beta(80, 20)"}, "conflicts with the data"),
        ("proportion", {"counts": "0/20"}, "only an upper limit"),
        ("vaccine", POLACK | {"prior": "beta(50, 50)"}, "conflicts with the data"),
        ("vaccine", {"vaccine": "0/1", "control": "3/1"}, "One patient decides"),
        ("vaccine", {"vaccine": "0/1", "control": "0/2"}, "no cases"),
    ],
)
def test_concerns(analysis, given, concern):
    concerns = getattr(cb, analysis)(**given).concerns
    assert concern in " ".join(concerns) if concern else not concerns


@pytest.mark.parametrize(
    ("analysis", "given"),
    [
        ("trial", {"treatment": "0/10", "control": "1/20000"}),
        ("trial", {"treatment": "8123000/120000000", "control": "8911000/119500000", "measure": "or"}),
        ("trial", PUBLISHED),
        ("proportion", {"counts": "0/1000000000", "prior": "jeffreys"}),
        ("proportion", {"counts": "9/20", "prior": "uniform(0.1, 0.4)"}),
        ("vaccine", {"vaccine": "0/3", "control": "1/1"}),
        ("vaccine", {"vaccine": "80000000/1", "control": "900000000/1"}),
    ],
)
def test_a_second_engine_agrees(analysis, given):
    report = getattr(cb, analysis)(**given, cross_check=True)
    assert report.ok and [check.status for check in report.checks if "agrees" in check.name] == ["pass"]
    if analysis != "trial":  # whose summaries have no predictive check
        assert report.tables["predictive_check"]["p"].min() > 0.01


@pytest.mark.parametrize("arms", [((0, 10), (20_000, 20_000)), ((0, 1), (7000, 20_000)), ((0, 20_000), (10**9, 10**9))])
@pytest.mark.parametrize("measure", ["rr", "or"])
def test_a_prior_far_from_the_data_is_integrated(arms, measure):
    assert cb.trial(*arms, measure=measure).ok


@pytest.mark.parametrize("halved", ["likelihood", "Deterministic"])
@pytest.mark.parametrize(
    ("analysis", "given", "function"),
    [
        ("trial", EOLIA, "standard_model"),
        ("trial", PUBLISHED, "standard_model"),
        ("vaccine", POLACK, "standard_model"),
        ("vaccine", SUBGROUPS, "standard_model"),
        ("vaccine", SUBGROUPS, "subgroup_model"),
    ],
)
def test_a_factor_in_the_model_fails_a_check(monkeypatch, analysis, given, function, halved):
    package = importlib.import_module(f"clinbayes.analyses.{analysis.replace('trial', 'trial.summaries')}")
    original, deterministic = getattr(package, function), pm.Deterministic

    def mutated(data, priors):
        with monkeypatch.context() as patch:
            if halved == "Deterministic":
                patch.setattr(pm, halved, lambda name, value, **dims: deterministic(name, value / 2, **dims))
            model = original(data, priors)
        if halved == "likelihood":
            seen = model.observed_RVs[0]
            pm.Potential("half", -pm.logp(seen, model.rvs_to_values[seen]).sum() / 2, model=model)
        return model

    monkeypatch.setattr(package, function, mutated)
    failures = getattr(cb, analysis)(**given).with_model().failures
    assert any("PyMC model's" in check.name for check in failures)


def test_the_subgroups_integral_is_the_displayed_model():
    report = cb.vaccine(**SUBGROUPS).with_model()
    assert report.ok and sum("PyMC model's" in check.name for check in report.checks) == 4


def independent_arms(data, priors):
    with pm.Model() as model:
        risks = [pm.Beta(f"risk_{name}", 1, 1) for name in ("treatment", "control")]
        for name, risk, arm in zip("tc", risks, (data.treatment, data.control), strict=True):
            pm.Binomial(name, arm.total, risk, observed=arm.events)
        pm.Deterministic("rr", risks[0] / risks[1])
    return model


def test_a_trial_under_the_users_model():
    report = cb.trial(**EOLIA, model=independent_arms)
    expected = stats.beta(58, 69).expect(stats.beta(45, 81).cdf)
    assert report.ok and report.probabilities["rr < 1"].value == approx(expected, abs=2e-3)
    assert set(report.estimates) == {"rr", "risk_treatment", "risk_control"}
    assert not {"tipping_point", "log_bf10", "nnt"} & set(report.values)
    assert "heat_map" not in report.figures and "normal(" not in report.answer


@pytest.mark.parametrize("asked", [{"bayes_factors": True}, {"expected": 0.7}, {"prior": "normal(0, sd=1)"}])
def test_what_the_users_model_cannot_give_is_refused(asked):
    with pytest.raises(cb.InputError, match=next(iter(asked))):
        cb.trial(**EOLIA, model=independent_arms, **asked)


def test_a_proportion_and_an_efficacy_under_the_users_model():
    def doubled(counts, priors):
        with pm.Model() as model:
            pm.Binomial("events", 2 * counts.total, priors["p"].to_pymc("p"), observed=2 * counts.events)
        return model

    def equal_time(data, priors):
        with pm.Model() as model:
            share = priors["share"].to_pymc("share")
            pm.Binomial("cases", data.cases.sum(), share, observed=data.cases[0, 0])
            pm.Deterministic("efficacy", 1 - share / (1 - share))
        return model

    proportion = cb.proportion("9/20", model=doubled)
    assert proportion.estimates["p"].upper == approx(stats.beta.ppf(0.975, 19, 23), abs=2e-3)
    assert "posterior" not in proportion.values
    vaccine = cb.vaccine("5/3", "20/1", prior="beta(1, 1)", model=equal_time)
    assert vaccine.estimates["efficacy"].median == approx(1 - stats.betaprime.median(6, 21), abs=2e-3)
    assert vaccine.ok and vaccine.values["posterior"] is None
