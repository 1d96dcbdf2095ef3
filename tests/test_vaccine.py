from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import integrate, stats

import clinbayes as cb
from case_studies import vaccine as case_study
from clinbayes.analyses import vaccine
from clinbayes.analyses.vaccine import fast, panel, subgroups
from clinbayes.analyses.vaccine.data import read_subgroups
from clinbayes.engines.tensor.density import Density

CONFOUNDED = Path(__file__).parent / "faults" / "vaccine-confounded.csv"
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
    model, report = vaccine.standard_model(vaccine.Strata.of(*arms), {"share": prior}), cb.vaccine(*arms, prior=prior)
    share, levels = report.values["posterior"], np.linspace(0.1, 0.9, 5)
    at = {"share": share.ppf(levels)}
    assert cb.check_density("", model, lambda point: share.logpdf(point["share"]), at).status == "pass"
    density = Density(model)
    assert report.posterior["efficacy"].sf(density.variables(density.unconstrain(at))["efficacy"]) == approx(levels)


@pytest.mark.parametrize(("on", "off"), [(0, 7), (7, 0), (0, 0)])
def test_no_cases_in_an_arm(on, off):
    report = cb.vaccine((on, 2), (off, 1), prior="jeffreys")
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
        ("--vaccine 8/2 --control 9/2 --tau-prior halfnormal(scale=1)", "--tau-prior needs a file"),
        ("--vaccine 8/2 --control 9/2 --sheet one", "--sheet needs a file"),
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
        ("a,1,1,2,1\nb,-,1,5,1\nc,2,1,9,1", "--zero"),
    ],
)
def test_bad_subgroups_are_refused(cli, tmp_path, rows, cause):
    (tmp_path / "s.csv").write_text(HEADER + rows)
    done = cli("vaccine", "--subgroups", tmp_path / "s.csv")
    assert done.status == 2 and cause in done.err


def test_pooled_subgroups_match_a_sum_over_a_grid():
    data = read_subgroups(case_study.SUBGROUPS)
    report = cb.vaccine(subgroups=case_study.SUBGROUPS, threshold=0.9)
    step = 0.02
    theta = np.log(0.1) + step * (np.arange(-350, 250) + 0.5)
    mu, tau = theta[150:450:2, None, None], np.arange(0.02, 2.5, 0.04)[:, None]
    population = stats.norm.pdf(theta, mu, tau)
    population /= population.sum(axis=-1, keepdims=True)
    expected = np.empty(len(data.names))
    for index, strata in enumerate(data.by_factor().values()):
        odds = np.exp(theta)[:, None] * strata.time_ratios
        likelihood = stats.binom.pmf(strata.cases[:, 0], strata.cases.sum(axis=1), odds / (1 + odds))
        each, over = population @ likelihood, population @ (likelihood * (theta < np.log(0.1))[:, None])
        mass = each.prod(axis=-1) * (stats.norm(0, 4).pdf(mu) * stats.halfnorm(0, 0.5).pdf(tau))[..., 0]
        expected[data.factor == index] = np.tensordot(mass / mass.sum(), over / each, 2)
    assert list(report.tables["subgroups"]["efficacy > 0.9"]) == approx(expected, abs=0.002)


@given(st.floats(0.01, 100))
def test_with_no_cases_no_reference_prior_depends_on_person_time(time):
    rows = cb.vaccine((0, time), (0, 1)).tables["priors"]
    assert [float(p) for p in rows["efficacy > 0"]] == approx([0.5, 0.5, 0.5**0.700102], abs=1e-4)


def test_one_vaccinated_case_claims_no_efficacy():
    def density(ratio):  # Jeffreys' prior as a density of the rate ratio, times the chance that the case was vaccinated
        return stats.betaprime.pdf(ratio, 0.5, 0.5) * 20 * ratio / (1 + 20 * ratio)

    below, above = integrate.quad(density, 0, 1)[0], integrate.quad(density, 1, np.inf)[0]
    report = cb.vaccine("1/10000", "0/500")
    assert report.ok and report.estimates["efficacy"].median < 0
    assert report.probabilities["efficacy > 0"].value == approx(below / (below + above), abs=1e-5)
    assert "<figure" in report.to_html()


def test_with_equal_person_time_the_default_is_jeffreys_prior():
    expected = 1 - stats.betaprime.ppf(0.975, 3.5, 11.5)
    assert [cb.vaccine((3, time), (11, 7)).estimates["efficacy"].lower for time in (7, 7.000001)] == approx(
        [expected] * 2, abs=2e-5
    )


@pytest.mark.parametrize("name", ["share", "equal_time_share"])
def test_the_stratified_integral_is_the_pymc_model(name):
    data = vaccine.Strata(np.array([[1, 6], [9, 2]]), np.array([[1.0, 3], [8, 1]]))
    prior = cb.as_prior("0.5*beta(2, 8) + 0.5*beta(1, 1)")
    prior = prior if name == "share" else panel.at_equal_time(prior, data.time_ratio)
    ours = fast.solve(data, prior)
    theirs, levels = cb.integrate(vaccine.standard_model(data, {"share": prior})), np.array([0.025, 0.5, 0.975])
    assert theirs["efficacy"].cdf(ours["efficacy"].ppf(levels)) == approx(levels, abs=3e-4)
    assert ours.log_evidence.value == approx(theirs.log_evidence.value, abs=3e-4)


def test_the_answer_is_stratified_and_the_draws_are_labelled():
    """Every stratum has an efficacy of 90%, and the limits are Wald's from the conditional likelihood."""
    report = cb.vaccine(subgroups=CONFOUNDED)
    found = report.estimates["efficacy"]
    se = (3 * 70 / 73 + 24 * 160 / 184 + 190 * 100 / 290) ** -0.5
    assert (found.median, found.lower, found.upper) == approx(
        1 - 0.1 * np.exp(np.array([0, 1.96, -1.96]) * se), abs=1e-3
    )
    assert report.ok and not report.concerns and "3 subgroups" in report.reading
    draws = report.posterior.draws["posterior"]
    assert list(draws["efficacy"].subgroup.values) == ["young", "middle", "old"]
    assert draws["efficacy"].values == approx(1 - np.exp(draws["log_ratio"].values))


def test_the_confounding_factor_is_chosen_wherever_it_stands():
    age = pd.read_csv(CONFOUNDED).assign(factor="age")
    sex = pd.DataFrame(
        [("f", 100, 92500, 170, 57500, "sex"), ("m", 117, 92500, 160, 57500, "sex")], columns=age.columns
    )
    for parts in ([age, sex], [sex, age]):
        data = read_subgroups(pd.concat(parts, ignore_index=True))
        assert subgroups.stratifying_factor(data) == "age"
        assert not subgroups.unadjusted(data, "age")
        assert "not adjusted for 'age'" in subgroups.unadjusted(data, None)[0]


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


def test_other_counts_fail_the_case_studys_published_checks(monkeypatch):
    edited = case_study.ENDPOINTS["With or without"].assign(vaccine_time=1.5)
    monkeypatch.setitem(case_study.ENDPOINTS, "With or without", edited)
    failed = [check.name for check in case_study.run().failures]
    assert failed == [f"With or without: {cell}" for cell in ("crude", "lower", "upper")]
