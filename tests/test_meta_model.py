"""The model that `meta` shows is the one that ran, and a user's own model takes its place."""

import inspect
import sys

import numpy as np
import pymc as pm
import pytest

import clinbayes as cb
from clinbayes.analyses.meta import observe, standard_model

PACKAGE, SOURCE = sys.modules["clinbayes.analyses.meta"], inspect.getsource(inspect.getmodule(standard_model))
X = {"dose": [1, 2, 4, 0, 9], "site": list("abcab")}
ESTIMATES = {"log_or": [-0.5, -0.1, -0.7, 0.1, -0.3], "se": [0.2, 0.25, 0.3, 0.15, 0.35]} | X
COUNTS = {
    "ai": [12, 8, 0, 21, 5],
    "n1i": [101, 64, 30, 210, 48],
    "ci": [19, 14, 4, 30, 6],
    "n2i": [99, 66, 61, 205, 47],
}
RATES = dict(zip(("x1i", "t1i", "x2i", "t2i"), COUNTS.values(), strict=True))

# By name: the data, the options, and an expression of the model that only they reach.
CASES = {
    "normal": (ESTIMATES, {}, "studies.se"),
    "t prior": (ESTIMATES, {"mu_prior": "studentt(df=3, location=0, scale=1)"}, 'pm.Normal("z_new")'),
    "jeffreys": (ESTIMATES, {"tau_prior": "jeffreys"}, 'priors["tau"].to_pymc("tau")'),
    "precision": (
        ESTIMATES,
        {"tau_prior": "gamma(shape=0.001, rate=0.001) on precision"},
        'pm.Normal("z", dims="study")',
    ),
    "regression": (ESTIMATES, {"moderator": ["dose", "site"]}, "studies.covariates @ slopes"),
    "or": (COUNTS, {}, "pm.math.clip(logit, -LARGEST_LOGIT, LARGEST_LOGIT)"),
    "rr": (COUNTS | X, {"measure": "rr", "moderator": "dose"}, "np.array([*studies.contrasts.values()])"),
    "rd": (COUNTS, {"measure": "rd"}, "risk_differences(studies, prediction, risk, pm.math)"),
    "proportion": ({"xi": COUNTS["ai"], "ni": COUNTS["n1i"]} | X, {"moderator": "site"}, "studies.covariates @ slopes"),
    "rate": ({"xi": COUNTS["ai"], "ti": COUNTS["n1i"]}, {}, "pm.math.exp(theta)"),
    "irr": (RATES, {}, "np.log(studies.sizes[0] / studies.sizes[1])"),
}


def guards(data, options):
    return [check.status for check in cb.meta(data, **options).with_model().checks if "PyMC model's" in check.name]


@pytest.mark.parametrize("case", CASES)
def test_the_fast_path_is_the_model_and_notices_a_changed_one(case, monkeypatch):
    data, options, expression = CASES[case]
    assert guards(data, options) == ["pass", "pass"]
    assert SOURCE.count(expression) == 1
    changed = {}
    exec(SOURCE.replace(expression, f"(0.5 * {expression})"), changed)
    monkeypatch.setattr(PACKAGE, "standard_model", changed["model"])
    assert "fail" in guards(data, options)


def common_effect(studies, priors):
    with pm.Model() as model:
        mu = priors["mu"].to_pymc("mu")
        observe(studies, pm.Deterministic("theta", mu * np.ones(len(studies))))
    return model


def test_the_report_is_of_the_users_own_model():
    report = cb.meta(ESTIMATES, model=common_effect, threshold=0.8)
    precision = np.sum(np.array(ESTIMATES["se"]) ** -2.0) + 4**-2  # the conjugate normal update
    mean = np.sum(np.array(ESTIMATES["log_or"]) / np.square(ESTIMATES["se"])) / precision
    assert [report.estimates["mu"].mean, report.estimates["mu"].sd] == pytest.approx([mean, precision**-0.5], abs=2e-3)
    assert report.tables["studies"]["median"].tolist() == pytest.approx([mean] * 5, abs=2e-3)
    assert report.ok
    assert list(report.estimates) == ["mu"]
    assert report.values["log_bf10"] is None
    for untrue in ("new study", "Weight", "The likelihood is", "integrated numerically", "tau ="):
        assert untrue not in str(report)
    assert not {"New study", "Weight"} & {text.get_text() for text in report.figure("forest").texts}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"leave_one_out": True}, "standard model alone"),
        ({"bayes_factors": True}, "standard model alone"),
        ({"subgroup": "site"}, "standard model alone"),
        ({"trial_prior": 1}, "no 'prediction'"),
        ({"moderator": "dose"}, "no 'effect'"),
        ({"tau_prior": "halfnormal(scale=1)"}, "does not use the prior"),
    ],
)
def test_what_an_own_model_cannot_give_is_refused(options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.meta(ESTIMATES, model=common_effect, **options)


def test_a_second_engine_agrees():
    report = cb.meta({key: values[:1] for key, values in ESTIMATES.items()}, cross_check=True)
    assert [check.status for check in report.checks if "agrees" in check.name] == ["pass"]


def test_interactions_and_splines_recover_effects_that_precise_studies_fix():
    dose, site = np.arange(12.0), np.array(list("ab") * 6)
    data = {"yi": 0.05 * dose + 0.1 * dose * (site == "b"), "sei": [1e-3] * 12, "dose": dose, "site": site}
    assert cb.meta(data, moderator="dose*site").estimates["dose × site[b]"].median == pytest.approx(0.1, abs=1e-4)
    curved = cb.meta(data | {"yi": (dose / 10) ** 2}, moderator="bs(dose)")
    effects = [curved.estimates[f"dose[{value}]"].median for value in (0.55, 10.45)]  # against the quantile 3.85
    assert effects == pytest.approx((np.array([0.55, 10.45]) ** 2 - 3.85**2) / 100, abs=2e-3)
    assert curved.figure("bubble").axes
