"""Elicitation, against SHELF 1.12's overview vignette, SciPy's fits and closed forms."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import clinbayes as cb
from clinbayes import elicitation


def quartiles(*values):
    return dict(zip((0.25, 0.5, 0.75), values, strict=True))


@pytest.mark.parametrize(
    ("values", "shapes", "errors"),
    [
        (
            (25, 30, 35),
            (11.58800, 26.711428),
            {"beta": 4.194213e-05, "normal": 0, "gamma": 0.000126733, "lognormal": 0.0002833689},
        ),
        (
            (30, 35, 50),
            (3.76511, 6.000839),
            {"beta": 8.591167e-03, "normal": 9.495880e-03, "gamma": 0.007194602, "lognormal": 0.0061172216},
        ),
    ],
)
def test_shelfs_two_experts(values, shapes, errors):
    prior = cb.elicit(quartiles=values, support=(0, 100)).values["prior"]
    assert (prior.a, prior.b) == pytest.approx(shapes, rel=1e-3)
    for family, error in errors.items():
        assert elicitation.from_quantiles(quartiles(*values), (0, 100), family)[0].loss == pytest.approx(
            error, rel=1e-3, abs=1e-12
        )


@pytest.mark.parametrize(
    ("family", "tails", "chances"),
    [
        ("normal", (12.5, 50.4), (0.288, 0.451, 0.772)),
        ("studentt", (7.49, 55.1), (0.289, 0.453, 0.774)),
        ("gamma", (16.2, 53.2), (0.279, 0.461, 0.769)),
        ("lognormal", (17.3, 55.3), (0.274, 0.466, 0.767)),
        ("beta", (15.2, 51.2), (0.283, 0.456, 0.770)),
    ],
)
def test_shelfs_consensus(family, tails, chances):
    prior = elicitation.from_quantiles(quartiles(25, 30, 40), (0, 100), family)[0].prior
    assert prior.ppf(np.array([0.05, 0.95])) == pytest.approx(tails, abs=0.05)
    assert prior.cdf(np.array([25, 30, 40])) == pytest.approx(chances, abs=5e-4)


def test_normal_and_cauchy_share_quartiles_and_give_different_posteriors():
    normal, _, cauchy = (fit.prior for fit in elicitation.from_quantiles(quartiles(-1, 0, 1)))
    assert (normal.sd**2, cauchy.scale) == pytest.approx((2.1981, 1), abs=5e-5)
    likelihood = cb.Likelihood.normal(4, 1)
    moments = [integrate.quad(lambda x, k=k: x**k * stats.norm.pdf(4, x) / (1 + x**2), -10, 20)[0] for k in (0, 1)]
    means = [likelihood.update(prior).moments()[0] for prior in (normal, cauchy)]
    assert means == pytest.approx([4 * 2.1981 / 3.1981, moments[1] / moments[0]], abs=1e-4)
    assert means[1] - means[0] > 0.5


def test_a_range_gets_equal_tails_and_is_echoed(cli):
    result = cli("elicit", "--range", 0.02, 0.2, "--support", "proportion", "--json").json
    prior = cb.as_prior(result["values"]["prior"])
    assert (prior.a, prior.b) == pytest.approx((3.122, 32.211), abs=5e-4)
    assert [row["achieved"] for row in result["tables"]["quantiles"]] == pytest.approx([0.02, 0.2])
    assert cli("proportion", "3/20", "--prior", result["values"]["prior"]).status == 0


def test_a_ratio_gives_a_prior_that_trial_takes():
    prior = cb.elicit(range=(0.5, 2), support="ratio").values["prior"]
    assert prior.moments() == pytest.approx((0, np.log(2) / 1.959964), abs=1e-6)
    assert cb.trial(ratio=0.7, ci=(0.5, 0.98), prior=str(prior)).ok


@pytest.mark.parametrize("support", ["real", "positive", "proportion", (0, 2), "ratio"])
def test_moments_are_matched(support):
    summary = cb.elicit(mean=0.3, sd=0.1, support=support).estimates["prior"]
    assert (summary.mean, summary.sd) == pytest.approx((0.3, 0.1))


def test_published_values_get_scipys_maximum_likelihood():
    values = [0.11, 0.19, 0.25, 0.42, 0.33, 0.21]
    gamma = elicitation.from_values(values, "positive", "gamma")[0].prior
    shape, _, scale = stats.gamma.fit(values, floc=0)
    assert (gamma.shape, gamma.rate) == pytest.approx((shape, 1 / scale), rel=1e-4)
    beta = elicitation.from_values(values, "proportion")[0].prior
    assert (beta.a, beta.b) == pytest.approx(stats.beta.fit(values, floc=0, fscale=1)[:2], rel=1e-4)


def test_chips_in_bins_of_any_width_recover_their_law():
    edges = [0, 0.1, 0.15, 0.3, 0.35, 0.6, 1]
    prior = cb.elicit(bins=edges, chips=np.diff(stats.beta.cdf(edges, 4, 9)), support="proportion").values["prior"]
    assert (prior.a, prior.b) == pytest.approx((4, 9), rel=1e-6)


@given(st.floats(0.1, 3), st.floats(0.1, 3), st.floats(-6, 6), st.sampled_from(["real", "positive"]))
def test_changing_the_units_rescales_the_prior(first, second, power, support):
    values, unit = np.cumsum([2, first, second]), 10**power
    plain, scaled = (elicitation.from_quantiles(quartiles(*values * u), support)[0].prior for u in (1, unit))
    assert scaled.ppf(np.array([0.1, 0.9])) / unit == pytest.approx(plain.ppf(np.array([0.1, 0.9])), rel=1e-4, abs=1e-5)


@pytest.mark.parametrize(
    "content",
    [
        "Expert;Q1;Median;Q3;Weight\nA;-1;0;1;3\n\nB;1,5;2;2,5;1\n",
        "expert,p,value,weight\nA,0.25,-1,3\nB,0.75,2.5,1\nA,0.75,1,3\nB,0.25,1.5,1\n",
    ],
)
def test_experts_are_pooled_from_a_file(tmp_path, content):
    (tmp_path / "experts.csv").write_text(content)
    prior = cb.elicit(experts=tmp_path / "experts.csv").values["prior"]
    expected = 0.75 * stats.norm.cdf(1.2, 0, 1.482602) + 0.25 * stats.norm.cdf(1.2, 2, 0.741301)
    assert cb.as_prior(str(prior)).cdf(1.2) == pytest.approx(expected, abs=1e-5)


def test_an_inconsistent_expert_is_named_with_the_row(cli, tmp_path):
    (tmp_path / "experts.csv").write_text("expert,q1,median,q3\nA,1,2,3\nB,3,2,4\n")
    assert (
        "row 3, expert 'B': The judgements are inconsistent" in cli("elicit", "--experts", tmp_path / "experts.csv").err
    )


def test_the_bisection_questions_repeat_after_a_slip(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("30\n40\nabc\n25\n35\n"))
    done = cli("elicit", "--ask", "--json")
    assert "It must be below 30" in done.err
    assert done.json["values"]["prior"] == "normal(mean=30, sd=7.41301)"


def test_the_prior_can_be_weakened():
    report = cb.elicit(mean=0.75, sd=np.sqrt(0.75 * 0.25 / 41), support="proportion", downweight=0.5, robust=0.2)
    assert str(report.values["prior"]) == "0.8*beta(15, 5) + 0.2*beta(1, 1)"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--quartiles 3 2 4", "inconsistent"),
        ("--quartiles 25 30 35 --support proportion", "write 0.25"),
        ("--quantile 5=1 --quantile 95=2", "write 0.05"),
        ("--mean 0.5 --sd 0.6 --support proportion", "sd must be under 0.5"),
        ("--mean 0.5", "one kind"),
        ("--values 1 -2 3 --support positive", "-2 is not inside"),
        ("--bins 0 1 2 3 --chips 5 5 0", "at least three bins"),
        ("--bins 0 1 --chips 5 2", "one more"),
        ("--range 1 2 --family beta", "With this support"),
    ],
)
def test_bad_judgements_are_refused(cli, arguments, cause):
    done = cli("elicit", *arguments.split())
    assert done.status == 2
    assert cause in done.err


def test_the_legend_names_the_families_in_words():
    (legend,) = cb.elicit(quartiles=(1, 2, 4)).figure("prior").legends
    assert {text.get_text() for text in legend.get_texts()} == {"normal", "Student's t", "Cauchy"}
