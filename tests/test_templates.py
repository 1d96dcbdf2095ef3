"""The tutorial's walk: copy a case study out, then change its data, a prior and the likelihood."""

import runpy

import numpy as np
import pytest
from scipy import stats


@pytest.fixture
def edited(cli, tmp_path):
    def run(name, *edits):
        script = tmp_path / f"{name}.py"
        assert cli("template", name, tmp_path).status == 0
        source = script.read_text(encoding="utf-8")
        for old, new in edits:
            assert source.count(old) == 1
            source = source.replace(old, new)
        script.write_text(source, encoding="utf-8")
        return runpy.run_path(script)["run"]()

    return run


def statuses(report, published):
    return {check.status for check in report.checks if check.published == published}


FEW_BIRTHS = "241_945, 493_472", "30, 50"
MORE_FAILURES = "[5, 1, 5, 14,", "[50, 1, 5, 14,"


def test_new_data_and_a_new_prior_skip_the_published_checks_and_raise_no_alarm(edited):
    report = edited("laplace", FEW_BIRTHS, ("\nPRIOR = Beta(1, 1)", "\nPRIOR = Beta(10, 10)"))
    assert (statuses(report, True), statuses(report, False)) == ({"skip"}, {"pass"})
    assert report.probabilities["theta > 0.5"].value == pytest.approx(stats.beta.sf(0.5, 40, 30))


def test_a_new_likelihood_retires_the_closed_form(edited):
    likelihood = 'pm.Binomial("girls", n=BIRTHS, p=theta, observed=GIRLS)\n    return laplace'
    report = edited("laplace", FEW_BIRTHS, (likelihood, likelihood.replace("p=theta", "p=0.9 * theta")))
    assert [check.name for check in report.failures] == ["the closed form is the model's"]
    law = stats.beta(31, 21)
    assert report.probabilities["theta < 0.5"].value == pytest.approx(law.cdf(0.45) / law.cdf(0.9), abs=1e-3)


def test_conditionals_follow_new_data(edited):
    report = edited("pumps", MORE_FAILURES)
    assert (statuses(report, True), statuses(report, False)) == ({"skip"}, {"pass"})
    assert report.tables["pumps"]["mean"][0] == pytest.approx(50 / 94.3, rel=0.03)


def test_a_new_prior_leaves_one_conditional_stale(edited):
    report = edited("pumps", MORE_FAILURES, ('"alpha", lam=1', '"alpha", lam=0.5'))
    assert [check.name for check in report.failures] == ["Gibbs: the conditional of alpha is the model's"]
    assert "Gibbs" not in set(report.tables["engines"].engine)
    assert statuses(report, True) == {"skip"}


def test_a_number_outside_the_density_raises_no_alarm(edited):
    report = edited("eolia", ("BASELINE = 46", "BASELINE = 30"))
    assert (statuses(report, True), statuses(report, False)) == ({"skip"}, {"pass"})
    assert set(report.tables["arr"].source) == {"ours"}


def test_the_table_of_priors_follows_the_model(edited):
    report = edited("eolia", ('pm.Normal("log_rr", mu', 'pm.StudentT("log_rr", nu=3, mu'))
    assert (statuses(report, True), statuses(report, False)) == ({"skip"}, {"pass"})
    sceptical = report.tables["priors"].set_index("prior").loc["Sceptical"]
    assert float(sceptical["RR < 0.67"]) == pytest.approx(stats.t(3, 0, 0.24).cdf(np.log(0.67)), abs=1e-4)


def test_a_mended_conditional_brings_gibbs_back(edited):
    report = edited("pumps", ('"alpha", lam=1', '"alpha", lam=0.5'), ("sum(axis=1) - 1", "sum(axis=1) - 0.5"))
    assert statuses(report, False) == {"pass"}
    assert "Gibbs" in set(report.tables["engines"].engine)


def test_a_template_never_overwrites_and_lists_its_choices(cli, tmp_path):
    (tmp_path / "eolia.py").write_text("my edits")
    assert "may hold your edits" in cli("template", "eolia", tmp_path).err
    assert (tmp_path / "eolia.py").read_text() == "my edits"
    assert "eolia, laplace" in cli("template", "nothing", tmp_path).err
