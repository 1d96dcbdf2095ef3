"""EOLIA and Laplace, through the same run() that users call."""

import numpy as np
import pytest

import clinbayes as cb
from case_studies import eolia, laplace


def test_eolia_reproduces_jama():
    report = eolia.run()
    assert {check.status for check in report.checks} == {"pass"}
    assert sum("JAMA" in check.source for check in report.checks) >= 100
    # By grid integration of the paper's model.
    benefit = report.probabilities["rr < 1"]
    assert abs(benefit.value - 0.9556) < 4 * benefit.error
    assert "4.1*" in str(report)
    assert "Gelman-Rubin" in report.to_html()


def test_the_papers_model_finds_benefit_in_no_events(monkeypatch):
    monkeypatch.setattr(eolia, "DEATHS", {"ecmo": 0, "control": 0})
    monkeypatch.setattr(eolia, "PATIENTS", {"ecmo": 20, "control": 20})
    assert cb.integrate(eolia.model()).probability("rr", below=1).value == pytest.approx(0.945, abs=5e-4)


def test_laplace_reproduces_the_notes():
    report = laplace.run()
    assert {check.status for check in report.checks} == {"pass"}
    assert report.probabilities["theta > 0.5"].value == pytest.approx(1.1461e-42, rel=1e-4, abs=0)
    assert report.values["log_bf10"].value == pytest.approx(86.70615, abs=2e-5)
    assert report.tables["priors"].few[:5].tolist() == pytest.approx([0.1486, 0.5756, 0.3506, 0.3247, 0.3318], abs=5e-5)
    assert np.all(np.diff(report.tables["sequential"].gap) < 0)
    assert report.tables["sequential"]["median"].iloc[-1] == report.estimates["theta"].median
