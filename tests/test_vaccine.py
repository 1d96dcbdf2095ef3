import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import clinbayes as cb
from case_studies import vaccine as case_study
from clinbayes.analyses import vaccine
from clinbayes.analyses.vaccine import subgroups
from clinbayes.engines.tensor.density import Density

HEADER = "subgroup,vaccine_cases,vaccine_time,control_cases,control_time\n"


@pytest.mark.parametrize(
    ("arms", "printed"), [(("8/2.214", "162/2.222"), (0.903, 0.976)), (("9/2.332", "169/2.345"), (0.899, 0.973))]
)
def test_polacks_table_2(cli, arms, printed):
    out = cli("vaccine", "--vaccine", arms[0], "--control", arms[1], "--prior", "beta(0.700102, 1)", "--json").json
    assert (out["estimates"]["efficacy"]["lower"], out["estimates"]["efficacy"]["upper"]) == approx(printed, abs=5e-4)
    assert out["probabilities"]["efficacy > 0.3"] > 0.9999


def test_the_closed_form_is_the_pymc_model():
    arms, prior = (vaccine.Arm(3, 2.0), vaccine.Arm(7, 1.0)), cb.as_prior("0.5*beta(2, 8) + 0.5*beta(1, 1)")
    model, report = vaccine.model(*arms, prior), cb.vaccine(*arms, prior=prior)
    share, levels = report.values["posterior"], np.linspace(0.1, 0.9, 5)
    at = {"share": share.ppf(levels)}
    assert cb.check_density("", model, lambda point: share.logpdf(point["share"]), at).status == "pass"
    density = Density(model)
    assert report.posterior["efficacy"].sf(density.variables(density.unconstrain(at))["efficacy"]) == approx(levels)


@pytest.mark.parametrize(("on", "off"), [(0, 7), (7, 0), (0, 0)])
def test_no_cases_in_an_arm(on, off):
    report = cb.vaccine((on, 2), (off, 1), interval="eti")
    found, odds = report.estimates["efficacy"], stats.betaprime(on + 0.5, off + 0.5)
    assert (found.lower, found.median, found.upper) == approx(1 - odds.ppf([0.975, 0.5, 0.025]) / 2)
    assert (found.mean is None) == (off == 0)
    assert "<figure" in report.to_html() and report.to_json()


@given(st.integers(0, 300), st.integers(0, 300), st.floats(0.2, 5), st.sampled_from([1e-3, 365.25]))
def test_units_change_nothing_and_swapping_inverts_the_ratio(on, off, time, unit):
    one = cb.vaccine((on, time), (off, 1), prior=["jeffreys"] * 2).estimates["efficacy"]
    other = cb.vaccine((off, unit), (on, time * unit), prior=["jeffreys"] * 2).estimates["efficacy"]
    assert (1 - one.lower) * (1 - other.upper) == approx(1, rel=1e-5)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--vaccine 8/2.2", "both arms"),
        ("--vaccine 8.5/2.2 --control 9/2", "whole number"),
        ("--vaccine 1.000/2.2 --control 9/2", "whole number"),
        ("--vaccine 8/2,214 --control 9/2", "decimal point"),
        ("--vaccine -8/2 --control 9/2", "from 0"),
        ("--vaccine 8/0 --control 9/2", "above 0"),
        ("--vaccine 8/2214 --control 9/2.222", "same unit"),
        ("--vaccine 8/2 --control 9/2 --threshold 30", "For 30% write 0.3"),
        ("--vaccine 8/2 --control 9/2 --prior uniform(0.2,0.4)", "use a beta"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cli, line, cause):
    done = cli("vaccine", *line.split())
    assert done.status == 2 and cause in done.err


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,1,1,2,1\nb,1,0,2,1", "row 3, column 'vaccine_time'"),
        ("a,1,1,2,1\nA,1,1,2,1", "twice"),
        ("a,1,1,2,1", "2 to"),
    ],
)
def test_bad_subgroups_are_refused(cli, tmp_path, rows, cause):
    (tmp_path / "s.csv").write_text(HEADER + rows)
    done = cli("vaccine", "--subgroups", tmp_path / "s.csv")
    assert done.status == 2 and cause in done.err


def test_the_rescaled_subgroup_model_is_the_plain_hierarchy():
    data = subgroups.read(case_study.SUBGROUPS, None, None)
    density = Density(subgroups.sampled_model(data, cb.priors.HalfNormal(0.5)))

    def natural(point):
        found = density.variables(point)
        return np.concatenate([found["tau"], found["mu"], found["log_ratio"]], axis=-1)

    gaps = []
    for point in np.random.default_rng(0).normal(size=(3, density.size)):
        tau, mu, theta = np.split(natural(point), [5, 10])
        odds = np.exp(theta) * data.times[:, 0] / data.times[:, 1]
        plain = stats.halfnorm(0, 0.5).logpdf(tau).sum() + stats.norm(0, 4).logpdf(mu).sum()
        plain += stats.norm(mu[data.factor], tau[data.factor]).logpdf(theta).sum()
        plain += stats.binom(data.cases.sum(axis=1), odds / (1 + odds)).logpmf(data.cases[:, 0]).sum()
        nudge = 1e-6 * np.eye(density.size)
        jacobian = np.linalg.slogdet((natural(point + nudge) - natural(point - nudge)) / 2e-6)[1]
        gaps.append(density(point) - plain - jacobian)
        shown = Density(subgroups.model(data, cb.priors.HalfNormal(0.5)))
        terms = shown.factors(shown.unconstrain({"mu": mu, "tau": tau, "log_ratio": theta}))
        assert sum(term.sum() for term in terms.values()) == approx(plain)
    assert np.ptp(gaps) < 1e-5


def test_large_subgroups_keep_their_own_efficacy():
    table = case_study.SUBGROUPS.assign(vaccine_time=1, control_time=1, control_cases=200_000)
    table = table.assign(vaccine_cases=[20_000] * 6 + [40_000, 60_000] * 3)
    report = cb.vaccine(subgroups=table)
    assert report.ok and list(report.tables["subgroups"]["median"]) == approx(1 - table.vaccine_cases / 2e5, abs=5e-4)


def test_case_study():
    report = case_study.run()
    assert {check.status for check in report.checks} == {"pass"}
    assert report.estimates["efficacy"].median == approx(0.9484, abs=1e-4)
    rows = report.tables["subgroups"].set_index("subgroup")
    assert rows["alone_median"]["Brazil"] < 0.9 < rows["median"]["Brazil"] < rows["median"]["Argentina"]
    assert "<figure" in report.to_html()


def test_an_edited_case_study_skips_the_published_checks(monkeypatch):
    monkeypatch.setitem(case_study.ENDPOINTS, "No prior infection", (8, 1.5, 162, 2.222))
    report = case_study.run()
    assert report.ok and {c.status for c in report.checks if c.source.startswith(("Polack", "Protocol"))} == {"skip"}
