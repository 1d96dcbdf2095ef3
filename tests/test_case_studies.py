"""EOLIA and Laplace, through the same run() that users call, and the guards on the case studies' closed forms."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import clinbayes as cb
from case_studies import adaptive_trial, eolia, laplace, meta_analysis
from clinbayes.engines.tensor.density import Density
from clinbayes.templates import meta_analysis as meta_template


def test_eolia_reproduces_jama():
    report = eolia.run()
    assert {check.status for check in report.checks} == {"pass"}
    assert sum("JAMA" in check.source for check in report.checks) >= 100
    # By grid integration of the paper's model.
    benefit = report.probabilities["rr < 1"]
    assert abs(benefit.value - 0.9556) < 4 * benefit.error
    assert "4.1*" in str(report)
    assert sum(check.name.endswith("Metropolis agrees with integration") for check in report.checks) == 5
    assert report.concerns == [] and "priors" in report.figures
    assert {rv.name for rv in report.model.free_RVs} == {"control_risk", "log_rr"}


def test_the_papers_model_finds_benefit_in_no_events():
    model = eolia.model(data=eolia.DATA.assign(deaths=0, patients=20))
    assert cb.integrate(model).probability("rr", below=1).value == pytest.approx(0.945, abs=5e-4)


def test_laplace_reproduces_the_notes():
    report = laplace.run()
    assert {check.status for check in report.checks} == {"pass"}
    assert report.probabilities["theta > 0.5"].value == pytest.approx(1.1461e-42, rel=1e-4, abs=0)
    assert report.values["log_bf10"].value == pytest.approx(86.70615, abs=2e-5)
    assert report.tables["priors"].few[:5].tolist() == pytest.approx([0.1486, 0.5756, 0.3506, 0.3247, 0.3318], abs=5e-5)
    assert np.all(np.diff(report.tables["sequential"].gap) < 0)
    assert report.tables["sequential"]["median"].iloc[-1] == report.estimates["theta"].median
    assert report.concerns == [] and "Gelman-Rubin" in report.to_html()


def tilted(build, variable):
    """The model function, with a factor that its closed form knows nothing of."""

    def edited(data):
        with build(data) as model:
            pm.Potential("tilt", -model[variable] / 2)
        return model

    return edited


def test_laplaces_closed_form_is_checked_against_the_template(monkeypatch):
    monkeypatch.setattr(laplace.template, "model", tilted(laplace.template.model, "theta"))
    fit = cb.fit_analysis(
        laplace.model, laplace.DATA, {"theta": laplace.PRIOR}, cb.Settings(), fast=laplace.CLOSED_FORM
    )
    assert [check.status for check in fit.guard(fit)] == ["fail"]


def test_the_meta_analysis_checks_its_closed_form_and_conditionals_against_the_template(monkeypatch):
    monkeypatch.setattr(meta_template, "model", tilted(meta_template.model, "tau"))
    checks = meta_analysis.cross_checks("Death", meta_analysis.fit_endpoint("Death", cb.Settings()))
    failed = {check.name for check in checks if check.status == "fail"}
    assert {"Death: the closed form is the model's", "Death: Gibbs: the conditional of tau is the model's"} <= failed


def test_the_meta_analysis_counts_give_the_templates_estimates():
    template = cb.read_data(meta_template.FILE, meta_template.COLUMNS)
    ours = meta_analysis.models.estimates("Acute rejection")
    pd.testing.assert_frame_equal(ours[["estimate", "se"]], template[["estimate", "se"]], atol=1e-6, rtol=0)


def test_a_model_that_concatenates_constants_is_evaluated_in_batches_like_pymc():
    model = adaptive_trial.attacc.model([[4, 0, 5], [2, 3, 8]])
    density, by_pymc = Density(model), model.compile_logp(mode="FAST_COMPILE")
    points = np.random.default_rng(0).normal(size=(3, 3))
    expected = [by_pymc({"hazard_logodds__": point[:2], "log_or": point[2:]}) for point in points]
    assert density(points) == pytest.approx(np.array(expected))
