"""The templates as they are written, and the adaptations that an analyst would make of them."""

import importlib.util
import re
import runpy
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from clinbayes import templates

ROOT = Path(__file__).parent.parent
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")


@pytest.fixture
def adapted(cli, tmp_path):
    """Write a template, replace its data and some of its text, and run it."""

    def run(name, *edits, data=None):
        assert cli("template", name, tmp_path).status == 0
        script = tmp_path / f"{name}.py"
        source = script.read_text(encoding="utf-8")
        for old, new in edits:
            assert old in source
            source = source.replace(old, new)
        script.write_text(source, encoding="utf-8")
        if data is not None:
            script.with_suffix(".csv").write_text(data, encoding="utf-8")
        report = runpy.run_path(script)["run"]()
        assert [check.name for check in report.checks if check.status != "pass"] == []
        assert "Metropolis" in set(report.tables["engines"]["engine"])
        return report

    return run


def interval(summary):
    return summary.median, summary.lower, summary.upper


def words_of(report):
    return set(re.findall(r"[a-z]+", str(report).lower()))


# The command


def test_the_script_runs_from_any_folder_beside_the_users_own_case_studies(tmp_path):
    (tmp_path / "case_studies").mkdir()
    (tmp_path / "case_studies" / "__init__.py").touch()
    for arguments in (
        ["-m", "clinbayes", "template", "laplace", "my study"],
        ["my study/laplace.py", "--report", "a.html"],
    ):
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
    assert "0.4903 (95% credible interval 0.4889 to 0.4917)" in done.stdout  # Beta(241946, 251528)
    assert "def model(data" in (tmp_path / "a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("suffix", ["py", "csv"])
def test_neither_file_is_written_if_one_exists(cli, tmp_path, suffix):
    mine = tmp_path / f"eolia.{suffix}"
    mine.write_text("mine")
    done = cli("template", "eolia", tmp_path)
    assert (done.status, list(tmp_path.iterdir()), mine.read_text()) == (2, [mine], "mine")
    assert "may hold your edits" in done.err


def test_an_unknown_name_lists_every_template_on_a_line(cli, tmp_path):
    done = cli("template", "../nothing", tmp_path)
    scripts = sorted(file.name[:-3] for file in files(templates).iterdir() if re.fullmatch(r"[a-z]\w+\.py", file.name))
    assert [line.split()[0] for line in done.err.splitlines()] == [*scripts, "Error:"]
    assert (done.status, list(tmp_path.iterdir())) == (2, [])


@pytest.mark.parametrize("name", templates.SOURCES)
def test_a_script_is_short_marks_its_edits_and_hides_no_module(name):
    source = (files(templates) / f"{name}.py").read_text(encoding="utf-8")
    assert len(source.splitlines()) <= 55
    assert source.count("# EDIT:") >= 3
    assert importlib.util.find_spec(name) is None  # Python looks in a script's folder first
    assert f"| `{name}` |" in TUTORIAL


# The examples


def example(name):
    return pd.read_csv(files(templates) / f"{name}.csv")


def marginal_odds_ratio():
    """Pressure is joined to the lipoprotein ratio alone, so the table collapses onto those two."""
    (a, b), (c, d) = example("coronary").groupby(["pressure", "lipoprotein"]).men.sum().unstack().to_numpy()
    return a * d / (b * c)


def toxicity_on_a_grid():
    """The third dose's median risk."""
    doses, slope = example("crm"), np.linspace(0, 4, 8001)
    risk = special.expit(3 + slope[:, None] * (special.logit(doses.guess.to_numpy()) - 3))
    mass = np.cumsum(np.exp(-slope) * stats.binom.pmf(doses.events, doses.patients, risk).prod(axis=1))
    return risk[np.searchsorted(mass, mass[-1] / 2), 2]


# A quantity's median, its tolerance and its source. Surgical and Pumps allow for priors that differ from BUGS's.
KNOWN = {
    "adaptive_trial": ("or[Tocilizumab]", 252 * 142 / (98 * 255), 0.02),  # the crude odds ratio
    "coronary": ("odds_ratio[lipoprotein:pressure]", marginal_odds_ratio(), 0.02),
    "crm": ("risk[40 mg]", toxicity_on_a_grid(), 0.002),
    "diagnostic_tests": ("sensitivity", stats.beta(104, 20).median(), 0.005),  # the known positives alone
    "indomethacin": ("rr", 0.519, 0.015),  # standardised from R's glm
    "leuk": ("exp(log_hr[6-MP])", np.exp(-1.509), 0.015),  # R's coxph with Breslow's ties, less the prior's pull
    "meta_analysis": ("exp(mu)", np.exp(-1.5734819), 0.005),  # Röver, J Stat Softw 2020;93(6)
    "monte_carlo": ("mu", -2.558, 0.03),  # the BUGS manual, as are the next three
    "pumps": ("theta[4]", 0.1157, 0.005),
    "rats": ("beta_c", 6.186, 0.015),
    "surgical": ("population", 0.07258, 0.002),
    "vaccine": ("efficacy", 1 - stats.betaprime(8.5, 162.5).median() * 2.222 / 2.214, 0.0005),  # nearly conjugate
}


@pytest.mark.parametrize("name", KNOWN)
def test_an_example_passes_its_checks_with_no_concern(adapted, name):
    quantity, known, tolerance = KNOWN[name]
    report = adapted(name)
    assert not report.concerns
    assert report.estimates[quantity].median == pytest.approx(known, abs=tolerance)


def test_a_title_given_in_python_replaces_the_scripts():
    from clinbayes.templates import laplace

    assert laplace.run(title="Births in Lyon").title == "Births in Lyon"


def test_a_long_vector_is_headed_by_its_two_ends(adapted):
    assert re.match(r"Of 5 estimates, the lowest .*: 10 mg', .* the highest .*: 80 mg'", adapted("crm").answer)


def test_eolias_model_gives_the_papers_numbers_although_it_is_not_the_papers(adapted):
    """Goligher et al., JAMA 2018;320:2251, Table 2, within its rounding and Monte Carlo error."""
    report = adapted("eolia")
    published = {
        "Weakly informative": (0.77, 0.56, 1.04, 96, 85, 60),  # the paper's sd is 10, and it misprints 0.77 as 0.78
        "Enthusiastic": (0.74, 0.57, 0.95, 99, 94, 73),
        "Sceptical": (0.84, 0.64, 1.07, 93, 73, 39),
    }
    for row in report.tables["sensitivity"].to_dict("records"):
        expected = published.pop(row["name"])
        assert [row["median"], row["lower"], row["upper"]] == pytest.approx(expected[:3], abs=0.015)
        assert [100 * float(row[f"rr < {x}"]) for x in (1, 0.9, 0.8)] == pytest.approx(expected[3:], abs=2)
    assert not published
    assert not report.concerns


def test_logistic_agrees_with_glm(adapted):
    """R 4.2.2: glm(pancreatitis ~ arm + risk + age + sex, binomial). Weak priors move it by a fraction of an SE."""
    report = adapted("logistic")
    for name, estimate, se in [("arm[indomethacin]", -0.76787, 0.25667), ("risk", 0.43644, 0.13891)]:
        expected = estimate + se * np.array([0, -1.96, 1.96])
        assert np.log(interval(report.estimates[f"exp({name})"])) == pytest.approx(expected, abs=0.15 * se)
    assert "indomethacin against placebo" in report.answer
    assert not report.concerns


def test_survival_agrees_with_survreg(adapted):
    """R's survival 3.5.3: survreg(Surv(time, event) ~ arm), with the delta method for the log hazard ratio."""
    report, estimate, se = adapted("survival"), -0.66069, 0.20428
    expected = estimate + se * np.array([0, -1.96, 1.96])
    assert np.log(interval(report.estimates["exp(log_hr[treatment])"])) == pytest.approx(expected, abs=0.15 * se)
    assert report.estimates["shape"].median == pytest.approx(1.42332, abs=0.03)
    assert not report.concerns


def test_bivariate_agrees_with_jags(adapted):
    """JAGS, with the same priors and the model in its usual form."""
    report = adapted("bivariate")
    assert interval(report.estimates["summary[sensitivity]"]) == pytest.approx((0.912, 0.817, 0.961), abs=0.01)
    assert interval(report.estimates["summary[specificity]"]) == pytest.approx((0.788, 0.724, 0.841), abs=0.005)
    assert interval(report.estimates["rho"]) == pytest.approx((-0.66, -0.88, -0.22), abs=0.04)
    sds = [report.estimates[f"sd[{rate}]"].median for rate in ("sensitivity", "specificity")]
    assert sds == pytest.approx([1.54, 0.63], abs=0.03)
    assert not report.concerns


# Adaptations


def test_surgical_becomes_seeds_by_the_tutorials_edits(adapted):
    """The means are the BUGS manual's. The tolerance is their rounding and both runs' Monte Carlo errors."""
    data = (ROOT / "examples" / "seeds.csv").read_text(encoding="utf-8")
    edits = [
        ["".join(line[1:] for line in block.splitlines(True) if line[0] == sign) for sign in "-+"]
        for block in re.findall(r"```diff\n(.*?)```", TUTORIAL, re.DOTALL)
    ]
    report = adapted("surgical", *edits, data=data)
    means = [report.estimates[name].mean for name in ("alpha0", "alpha1", "alpha2", "alpha12", "sigma")]
    assert means == pytest.approx([-0.55, 0.08, 1.35, -0.83, 0.28], abs=0.03)
    assert report.answer.startswith("Interaction is estimated at -0.8")
    assert not words_of(report) & {"hospital", "deaths", "mortality", "operations"}


def test_rats_becomes_a_comparison_of_two_groups_slopes(adapted):
    """In a balanced study, the difference is that of the subjects' own least-squares slopes, with its t interval."""
    rng, weeks, supplemented = np.random.default_rng(1), np.arange(0, 10, 2), np.arange(24) % 2
    lines = rng.normal(4500, 400, (24, 1)) + rng.normal(180 + 25 * supplemented, 30)[:, None] * (weeks - 4)
    grams = np.round(lines + rng.normal(0, 80, lines.shape))
    table = pd.DataFrame(
        {"infant": np.repeat(np.arange(24) + 1, 5), "week": np.tile(weeks, 24), "weight": grams.ravel()}
    )
    table["feed"] = np.where(supplemented, "supplement", "usual").repeat(5)
    report = adapted(
        "rats",
        ('"day": "number"', '"week": "number", "feed": ["usual", "supplement"]'),
        ("CENTRE = 22", "CENTRE = 4"),
        ("data.day", "data.week"),
        ("data.rat", "data.infant"),
        ('"rat"', '"infant"'),
        (
            "mean = alpha[subject] + beta[subject] * time",
            'treated = pm.Data("treated", data.feed.cat.codes)\n'
            '        level, difference = pm.Normal("level", 0, 1000), pm.Normal("difference", 0, 200)\n'
            "        mean = alpha[subject] + beta[subject] * time + (level + difference * time) * treated",
        ),
        ('{"beta_c": "Mean gain per day",', '{"difference": "Extra gain per week", "beta_c": "Usual gain per week",'),
        ("Mean weight on day", "Usual weight in week"),
        ('"Growth curves",', '"Growth by feed", thresholds={"difference": 0},'),
        data=table.to_csv(index=False),
    )
    slopes = np.polyfit(weeks, grams.T, 1)[0]
    lower, upper = stats.ttest_ind(slopes[1::2], slopes[::2]).confidence_interval()
    expected = (lower + upper) / 2, lower, upper
    assert interval(report.estimates["difference"]) == pytest.approx(expected, abs=0.05 * (upper - lower))
    assert report.answer.startswith("Extra gain per week is estimated at")
    assert not words_of(report) & {"rat", "rats", "day"}
    assert not report.concerns


def test_eolia_becomes_another_trial_with_other_thresholds_and_priors(adapted):
    """RECOVERY's dexamethasone comparison (NEJM 2021;384:693) is so large that the normal approximation holds."""
    report = adapted(
        "eolia",
        ('["Control", "ECMO"]', '["Usual care", "Dexamethasone"]'),
        ('"Weakly informative": cb.priors.Normal(0, sd=2)', '"Neutral": cb.priors.Normal(0, sd=0.5)'),
        ("np.log(0.67), sd=0.25", "np.log(0.85), sd=0.1"),
        ("sd=0.24", "sd=0.1"),
        ("[1, 0.9, 0.8]", "[0.95, 0.85]"),
        data="Deaths by day 28\n\nArm;Deaths;Patients\nDexamethasone;482;2104\nUsual care;1110;4321\nTotal;1592;6425\n",
    )
    estimate, variance = np.log(482 / 2104 * 4321 / 1110), 1 / 482 - 1 / 2104 + 1 / 1110 - 1 / 4321
    rows = report.tables["sensitivity"].set_index("name")
    for label, mean, sd in [("Neutral", 0, 0.5), ("Enthusiastic", np.log(0.85), 0.1), ("Sceptical", 0, 0.1)]:
        precision = 1 / variance + sd**-2
        normal = stats.norm((estimate / variance + mean / sd**2) / precision, precision**-0.5)
        for threshold in (0.95, 0.85):
            assert float(rows.loc[label, f"rr < {threshold}"]) == pytest.approx(normal.cdf(np.log(threshold)), abs=0.01)
    assert report.title == "Deaths: Dexamethasone against Usual care"
    assert re.search(r"below 0.95 is .*; under all 3 priors it is between .* under the Neutral prior", report.answer)
    assert "'Total' marks a summary row" in " ".join(str(report).split())
    assert not words_of(report) & {"ecmo", "eolia"}


def test_a_third_arm_gets_its_own_hazard_ratio(adapted):
    """The new arm is the control's patients again, so its ratio is 1."""
    data = example("survival")
    data = pd.concat([data, data[data.arm == "control"].assign(arm="again")])
    report = adapted("survival", ('["control", "treatment"]', '["control", "treatment", "again"]'), data=data.to_csv())
    assert report.estimates["exp(log_hr[again])"].median == pytest.approx(1, abs=0.02)
    assert report.title == "Survival: treatment and again against control"


@pytest.mark.parametrize("patients", [(20, 20), (500, 50)])
def test_no_events_are_no_evidence_of_benefit(adapted, patients):
    report = adapted("eolia", data="arm,deaths,patients\nControl,0,{}\nECMO,0,{}\n".format(*patients))
    assert report.probabilities["rr < 1"].value == pytest.approx(0.5, abs=0.01)
