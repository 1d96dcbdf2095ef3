"""Rates by unit. Expected values are from brute-force grids, Bambi, and published tables."""

import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import clinbayes as cb
from clinbayes.analyses import rates
from clinbayes.analyses.rates import standard_model
from clinbayes.analyses.rates.adjusted import with_covariates
from clinbayes.analyses.rates.data import read
from clinbayes.analyses.rates.figures import _limits
from clinbayes.analyses.rates.model import default_priors, outlier_priors
from clinbayes.analyses.rates.scores import SAMPLED_SCORES, model_of_scores
from clinbayes.core.settings import Settings
from clinbayes.engines.tensor.density import Density
from validation.false_alarms import share_with_an_alarm

OUTLIER = Path(__file__).parent / "faults" / "rates-outlier.csv"
WARDS = Path(__file__).parents[1] / "examples" / "wards.csv"
STRATA = pd.DataFrame(
    {
        "unit": list("aabbccdd"),
        "events": [1, 4, 0, 9, 3, 3, 7, 2],
        "total": [20, 31, 12, 60, 25, 18, 44, 9],
        "age": [50, 71, 48, 66, 59, 80, 62, 55],
        "risk": ["low", "high", "mid", "high", "low", "mid", "high", "low"],
    }
)


def three(events, totals):
    return pd.DataFrame({"unit": ["a", "b", "c"], "events": events, "total": totals})


def units_of(frame, covariates=()):
    return read(frame, covariates)


def by_quadrature(events, totals, prior):
    """Marginals of mu and sigma on a grid, each unit integrated out. Huge counts use their normal limit."""
    sigma = np.geomspace(1e-7 if min(events) > 1e5 else 1e-3, 6, 500 if min(events) > 1e5 else 160)[:, None]
    mu = prior.mean + np.sinh(np.linspace(-14, 14, 701)) * 12 / np.sinh(14)
    log = prior.logpdf(mu) + stats.halfnorm.logpdf(sigma) + np.log(sigma * np.gradient(mu))
    z, weights = special.roots_hermitenorm(50)
    for r, n in zip(events, totals, strict=True):
        if r > 1e5:
            log = log + stats.norm(mu, np.sqrt(sigma**2 + 1 / r + 1 / (n - r))).logpdf(special.logit(r / n))
        else:
            x = mu[:, None] + sigma[..., None] * z
            log = log + np.log(np.exp(r * x - n * np.logaddexp(0, x)) @ weights + 1e-300)
    mass = special.softmax(log)
    return {"mu": (mu, mass.sum(axis=0)), "sigma": (sigma[:, 0], mass.sum(axis=1))}


@pytest.mark.parametrize(
    ("events", "totals"),
    [([1, 5, 12], [40, 60, 80]), ([0, 0, 0], [40, 60, 80]), ([10**7] * 3, [10**8] * 3),
     ([10**6, 10**7, 2 * 10**7], [10**8] * 3)],
    ids=["three units", "no events", "no spread", "very large counts"],
)  # fmt: skip
def test_hard_data_give_the_exact_posterior(events, totals):
    report = cb.rates(three(events, totals), population="normal")
    assert report.ok and "p_outlier" not in report.tables["units"] and "outlier" not in report.answer
    for name, (grid, mass) in by_quadrature(events, totals, report.values["priors"]["mu"]).items():
        for level in (0.025, 0.5, 0.975):
            found = report.posterior.probability(name, below=np.interp(level, mass.cumsum() - mass / 2, grid))
            assert found.value == pytest.approx(level, abs=0.002)


def test_a_small_hospital_with_many_deaths_is_named():
    report = cb.rates(OUTLIER)
    row = report.tables["units"].set_index("unit").loc["H40"]
    assert row.p_above > 0.99 and row.p_outlier > 0.99 and row["lower"] > 0.1
    assert "Hospital H40 is clearly above" in report.answer and "H40 is probably an outlier" in report.answer
    assert report.ok and not report.concerns


@pytest.mark.parametrize("sigma", [0, 0.3])
def test_false_alarms_are_rare_when_no_unit_is_an_outlier(sigma):
    assert share_with_an_alarm(40, sigma, files=60) <= 0.05


def test_a_large_file_with_no_outlier_has_no_concern():
    totals = np.random.default_rng(1).integers(20, 800, 1000)
    events = np.random.default_rng(2).binomial(totals, 0.05)
    report = cb.rates(pd.DataFrame({"site": [f"s{i}" for i in range(1000)], "events": events, "total": totals}))
    assert report.ok and not report.concerns and len(report.tables["extremes"]) == 20


def basket(responders, patients, **options):
    frame = pd.DataFrame({"basket": list("abcdefghij"[: len(patients)]), "responders": responders, "n": patients})
    return cb.rates(frame, mu_prior=cb.priors.Normal(-1.735, 0.146**-0.5), benchmark=0.15, **options).tables["units"]


EXNEX = {"outlier_share": 0.5, "outlier_prior": cb.priors.Normal(-1.734, 0.128**-0.5)}


def test_the_imatinib_basket_trial():
    """EXNEX is from the vignette of the R package bhmbasket, and the normal population from JAGS. Both are sampled."""
    counts = [2, 0, 1, 6, 7, 3, 5, 1, 0, 3], [15, 13, 12, 28, 29, 29, 26, 5, 2, 20]
    published = {
        "mean": ([0.151, 0.053, 0.127, 0.188, 0.205, 0.131, 0.177, 0.179, 0.130, 0.157], 0.002),
        "lower": ([0.039, 0.000, 0.012, 0.093, 0.106, 0.038, 0.082, 0.027, 0.001, 0.055], 0.002),
        "upper": ([0.292, 0.194, 0.267, 0.331, 0.363, 0.236, 0.310, 0.467, 0.429, 0.288], 0.01),
    }
    found = basket(*counts, **EXNEX)
    for key, (values, tolerance) in published.items():
        assert list(found[key]) == pytest.approx(values, abs=tolerance)
    means = [0.149, 0.129, 0.142, 0.170, 0.178, 0.140, 0.163, 0.158, 0.149, 0.152]
    assert list(basket(*counts, population="normal")["mean"]) == pytest.approx(means, abs=0.002)


@pytest.mark.parametrize(
    ("options", "means", "above"),
    [
        (EXNEX, [0.396, 0.048, 0.054, 0.162, 0.395, 0.278], [0.996, 0.075, 0.040, 0.456, 0.990, 0.793]),
        (
            {"population": "normal"},
            [0.367, 0.091, 0.08, 0.158, 0.361, 0.245],
            [0.992, 0.189, 0.099, 0.466, 0.982, 0.76],
        ),
    ],
)
def test_the_vemurafenib_basket_trial(options, means, above):
    """From 100,000 draws of JAGS, whose error in a probability is up to 0.003."""
    found = basket([8, 0, 1, 1, 6, 2], [19, 10, 26, 8, 14, 7], **options)
    assert list(found["mean"]) == pytest.approx(means, abs=0.002)
    assert list(found["p_above"]) == pytest.approx(above, abs=0.006)


def by_brute_force(units, priors):
    """Each unit's P(outlier) and P(above), and the coefficient's mean, from sums over a grid of every unknown."""
    level, slope = np.linspace(-7, 2, 901), np.linspace(0, 1.8, 31)
    mu, sigma = level[300:520:2] + 0.005, np.arange(0.015, 2, 0.03)
    linked = level[:, None, None] + slope[:, None] * units.design[:, 0]
    rows = stats.binom.logpmf(units.events, units.size, special.expit(linked))
    likelihood = np.exp(rows @ np.eye(len(units.names))[units.unit])
    usual = 0.99 * special.softmax(stats.norm.logpdf(level, mu[:, None, None], sigma[:, None]), axis=-1)
    outlying, above = 0.01 * 0.01 * priors["outlier"].pdf(level), level > mu[:, None, None]
    total = np.tensordot(usual + outlying, likelihood, 1)
    mass = total.prod(axis=-1) * priors["coefficients"].pdf(slope)
    mass *= (priors["mu"].pdf(mu)[:, None] * priors["sigma"].pdf(sigma))[..., None]
    mass /= mass.sum()
    parts = np.tensordot(outlying, likelihood, 1), np.tensordot((usual + outlying) * above, likelihood, 1)
    return *(np.tensordot(mass, part / total, 3) for part in parts), mass.sum(axis=(0, 1)) @ slope


@pytest.fixture(scope="module")
def adjusted():
    """The last hospital may be an outlier, or the spread may be wide: the posterior has both explanations."""
    events = [8, 19, 10, 22, 6, 17, 9, 24, 7, 20, 11, 18, 9, 21, 4, 7]
    frame = pd.DataFrame({"hospital": np.repeat(list("ABCDEFGH"), 2), "events": events, "total": [250] * 14 + [20] * 2})
    frame["urgent"] = [0, 1] * 8
    return frame, cb.rates(frame, covariates="urgent")


@pytest.mark.parametrize("engine", ["Importance sampling", "NUTS"])
def test_an_outlier_with_covariates(adjusted, engine, monkeypatch):
    frame, report = adjusted
    if engine == "NUTS":  # as when the weights fail their checks
        monkeypatch.setattr(rates, "with_covariates", lambda *_: SAMPLED_SCORES)
        report = cb.rates(frame, covariates="urgent")
    assert engine in report.method
    outlying, above, slope = by_brute_force(units_of(frame, ["urgent"]), report.values["priors"])
    assert 0.5 < outlying[-1] < 0.95 and report.with_model().ok
    assert list(report.tables["units"].p_outlier) == pytest.approx(outlying, abs=0.03)
    assert list(report.tables["units"].p_above) == pytest.approx(above, abs=0.03)
    assert report.tables["coefficients"]["mean"].item() == pytest.approx(slope, abs=0.01)
    assert {"rate", "effect", "log_ratio", "coefficients", "new_unit"} <= set(report.posterior.draws.posterior)
    assert all(report.figure(name).axes for name in ("caterpillar", "ranks", "funnel", "shrinkage"))


@pytest.mark.parametrize("role", ["total", "exposure"])
def test_importance_sampling_agrees_with_the_integral_when_the_covariate_can_have_no_effect(role):
    """The expected values are from nested integration, a separate engine that is tested against grids above."""
    events = [0, 3, 9, 14, 6, 2, 41, 30, 7, 12, 1, 0, 25, 33, 5, 9, 16, 11, 60, 48]
    frame = pd.DataFrame({"unit": np.repeat(list("abcdefghij"), 2), "events": events, role: [180, 220] * 10})
    exact = cb.rates(frame)
    report = cb.rates(frame.assign(x=[0, 1] * 10), covariates="x", coefficient_prior=cb.priors.Normal(0, 1e-4))
    assert "Importance sampling" in report.method and "diagnostics" in report.tables
    assert [check.status for check in report.on_display()[1]] == ["pass", "pass"]
    for name in ("mu", "sigma", "rate[a]", "rate[f]", "rate[j]"):
        for level in (0.025, 0.5, 0.975):
            found = report.posterior.probability(name, below=exact.posterior[name].ppf(level))
            assert found.value == pytest.approx(level, abs=4 * np.sqrt(level * (1 - level) / 3000))


def test_many_units_with_equal_rates_need_no_nuts():
    """Draws of sigma then come so near 0 that the effects are lost in rounding."""
    events = np.random.default_rng(1).binomial(2500, 0.05, 50)
    frame = pd.DataFrame({"unit": np.arange(50) // 2, "events": events, "total": 2500, "x": [0, 1] * 25})
    units = units_of(frame, ["x"])
    priors = default_priors(units) | outlier_priors(units, "mixture", None, None)
    assert {with_covariates(units, priors, Settings(seed=seed)).name for seed in (1, 2, 3)} == {"importance sampler"}


def test_rival_explanations_are_left_to_nuts():
    """Two units agree closely and the third is far off: it is an outlier, or the spread is wide."""
    frame = pd.DataFrame(
        {"unit": list("aabbcc"), "events": np.repeat([5e4, 5e4, 5e5], 2), "total": 5e6, "x": [0, 1] * 3}
    )
    units = units_of(frame, ["x"])
    priors = default_priors(units) | outlier_priors(units, "mixture", None, None)
    assert with_covariates(units, priors, Settings()).name == "NUTS fit"


def test_the_funnels_limits_are_smooth_and_within_half_an_event_of_the_binomials():
    sizes = np.arange(40.0, 400)
    limits = _limits(units_of(STRATA), np.array([0.1]), sizes, 0.95)
    assert np.abs(limits * sizes - stats.binom.ppf([[0.025], [0.975]], sizes, 0.1)).max() <= 0.5
    assert np.all(np.diff(limits[0]) > 0) and np.all(np.diff(limits[1]) < 0)


@pytest.mark.parametrize("role", ["total", "exposure"])
def test_the_change_of_variables_keeps_the_models_density(role):
    units = units_of(STRATA.rename(columns={"total": role}), ["age", "risk"])
    priors = default_priors(units) | {"mu": cb.priors.StudentT(4, -1, 2)}
    plain, scores = Density(standard_model(units, priors)), Density(model_of_scores(units, priors))
    points = np.random.default_rng(1).normal(size=(6, 1, scores.size))

    def mapped(at):
        values = dict(scores.variables(at))
        return plain.unconstrain(values | {"score": values["usual_effect"] / values["sigma"][..., None]})

    step = 1e-5 * np.eye(scores.size)
    jacobian = np.linalg.slogdet((mapped(points + step) - mapped(points - step)) / 2e-5)[1]
    assert np.ptp(plain(mapped(points))[:, 0] + jacobian - scores(points)[:, 0]) < 1e-6


@pytest.mark.parametrize(
    "piece",
    ['priors["mu"].to_pymc("mu")', 'priors["outlier"].sd', "sigma * score", "to_rate(mu + effect)", "to_rate(mu)",
     "effect[units.unit]", "pm.math.logit(share)", "units.design @ coefficients", "units.contrasts @ coefficients",
     "to_rate(mu + case_mix)"],
)  # fmt: skip
def test_a_factor_put_into_the_model_fails_a_check(piece, monkeypatch, request):
    source, namespace = inspect.getsource(standard_model), dict(standard_model.__globals__)
    assert source.count(piece) == 1
    exec(source.replace(piece, f"({piece}) / 2"), namespace)
    monkeypatch.setattr(rates, "standard_model", namespace["model"])
    if "coefficients" in piece or "case_mix" in piece:
        report = cb.rates(request.getfixturevalue("adjusted")[0], covariates="urgent")
    else:
        report = cb.rates(three([1, 5, 12], [40, 60, 80]))
    assert report.ok and not all(check.status == "pass" for check in report.on_display()[1])


def test_a_second_engine_agrees():
    report = cb.rates(WARDS, cross_check=True)
    assert report.ok and [check.status for check in report.checks if "agrees" in check.name] == ["pass"]


def test_a_users_model_gives_the_whole_report():
    import pymc as pm

    def exchangeable(units, priors):
        with pm.Model(coords={"unit": units.names}) as model:
            population = pm.Beta("population", 2, 10)
            rate = pm.Beta("rate", 30 * population, 30 * (1 - population), dims="unit")
            pm.Binomial("events", units.size.astype(int), rate, observed=units.events)
        return model

    events, totals = np.array([1, 12]), np.array([40, 80])
    report = cb.rates(pd.DataFrame({"ward": ["a", "b"], "events": events, "n": totals}), model=exchangeable)
    grid = np.linspace(0.0005, 0.9995, 1000)[:, None]
    mass = stats.beta(2, 10).pdf(grid[:, 0]) * stats.betabinom(totals, 30 * grid, 30 - 30 * grid).pmf(events).prod(1)
    mass /= mass.sum()
    assert report.ok and set(report.estimates) == {"population", "new_unit"}
    assert list(report.tables["units"]["mean"]) == pytest.approx(mass @ (30 * grid + events) / (30 + totals), abs=0.002)
    assert report.estimates["new_unit"].mean == pytest.approx(mass @ grid[:, 0], abs=0.004)
    assert not any(word in repr(report) for word in ("outlier", "sigma", "log odds"))
    assert report.figure("funnel").axes


def test_json_keeps_its_tables_and_needs_neither_pymc_nor_pandas():
    program = (
        "import json, sys, clinbayes as cb; report = cb.rates(sys.argv[1], per=1000, benchmark=3); repr(report);"
        "tables = set(json.loads(report.to_json())['tables']);"
        "assert tables >= {'units', 'priors', 'sensitivity', 'predictive_check', 'diagnostics'}, tables;"
        "assert not {'pymc', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, WARDS], check=True)


def test_the_likelihood_with_covariates_is_that_of_bambis_mixed_model():
    import bambi

    units = units_of(STRATA, ["age", "risk"])
    assert units.terms == ("age", "risk: low against high", "risk: mid against high")
    theirs = bambi.Model(
        "p(events, total) ~ age + risk + (1|unit)",
        STRATA,
        family="binomial",
        center_predictors=False,
        noncentered=False,
    )
    theirs.build()
    effect, slopes = np.array([[0.3, -0.2, 0.1, 0.5]]), np.array([0.03, -0.4, 0.6])
    centre = np.average(np.c_[STRATA.age, STRATA.risk == "low", STRATA.risk == "mid"], axis=0, weights=STRATA.total)
    mine = {"mu": [-2.0], "sigma": [1.0], "score": effect, "coefficients": [np.linalg.solve(units.contrasts, slopes)]}
    other = {"Intercept": [-2 - centre @ slopes], "age": slopes[:1], "risk": [slopes[1:]], "1|unit": effect}
    totals = []
    for each, values in (
        (standard_model(units, default_priors(units)), mine),
        (theirs.backend.model, other | {"1|unit_sigma": [1.0]}),
    ):
        density = Density(each)
        totals.append(density.factors(density.unconstrain(values))[each.observed_RVs[0].name].sum())
    assert totals[0] == pytest.approx(totals[1])


def test_the_command_lists_what_it_leaves_out(cli, tmp_path):
    path = tmp_path / "sites.csv"
    path.write_text(
        "Site;Deaths;N\nNorth;200;10000\nSouth;500;10000\nEast;;40\nWest;900;10000\nNew;0;0\nTotal;1600;30040\n"
    )
    done = cli("rates", path, "--benchmark", 0.05, "--json")
    assert done.status == 0
    rows = done.json["tables"]["units"]
    assert [(row["unit"], row["rank_lower"], row["rank_upper"]) for row in rows] == [
        ("North", 1, 1),
        ("South", 2, 2),
        ("West", 3, 3),
    ]
    # With counts this large there is next to no shrinkage.
    assert [row["median"] for row in rows] == pytest.approx([0.02, 0.05, 0.09], abs=3e-4)
    assert [row["p_above"] for row in rows] == pytest.approx([0, 0.5, 1], abs=0.04)
    assert {"population", "sigma", "new_unit"} == set(done.json["estimates"])
    assert all(f"Row {row} is left out" in " ".join(done.json["notes"]) for row in (4, 6, 7))


def test_the_unit_of_exposure_only_rescales_the_answer():
    daily, report = (cb.rates(WARDS, per=per) for per in (1, 1000))
    assert report.ok and not report.concerns
    assert "No ward is likely to be an outlier." in report.answer
    for name, factor in (("median", 1000), ("p_outlier", 1), ("p_above", 1)):
        assert list(report.tables["units"][name]) == pytest.approx(factor * daily.tables["units"][name], rel=0.002)


@given(st.permutations(range(8)), st.sampled_from([1e-3, 1, 8760]))
def test_row_order_and_units_change_nothing_that_is_fitted(order, factor):
    frame = STRATA.rename(columns={"total": "exposure"})
    first, second = units_of(frame), units_of(frame.assign(exposure=frame.exposure * factor).iloc[order])
    assert dict(zip(first.names, first.events, strict=True)) == dict(zip(second.names, second.events, strict=True))
    assert default_priors(second)["mu"].mean == pytest.approx(default_priors(first)["mu"].mean - np.log(factor))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("unit,events,total\na,12,10\nb,1,10", [], "row 2, column 'events': '12' is more than the total"),
        ("unit,events,total\na,2.7,10\nb,1,10", [], "is not a count"),
        ("unit,events,exposure\na,2,0\nb,1,10", [], "row 2, column 'exposure'"),
        ("unit,events,exposure\na,2,-3\nb,1,10", [], "is negative"),
        ("unit,events,total\na,2,10", [], "fewer than two units"),
        ("unit,events\na,2\nb,1", [], "--column exposure=NAME"),
        ("unit,events,n,days\na,2,9,9\nb,1,9,9", [], "both a total and an exposure"),
        ("unit,events,total\na,2,10\nb,1,10", ["--benchmark", "10"], "For 10% write 0.1"),
        ("unit,events,total\na,2,10\nb,1,10", ["--per", "1000"], "goes with an exposure"),
        ("unit,events,total\na,2,10\nb,1,10", ["--covariate", "unit"], "used twice"),
        ("unit,events,total\na,2,10\nb,1,10", ["--sigma-prior", "normal(0, sd=1)"], "negative values"),
        ("unit,events,total\na,2,10\nb,1,10", ["--mu-prior", "beta(1, 9)"], "any number"),
        ("unit,events,total\na,2,10\nb,1,10", ["--outlier-share", "50"], "For 50% write 0.5"),
        ("unit,events,total\na,2,10\nb,1,10", ["--outlier-prior", "beta(1, 9)"], "must be normal"),
        ("unit,events,total\na,2,10\nb,1,10", ["--population=normal", "--outlier-share=0.1"], "has no outliers"),
        ("unit,events,total,x\na,2,10,1\nb,1,10,1", ["--covariate", "x"], "the same in every row"),
        ("unit,events,total,x,z\na,2,9,1,2\nb,1,9,2,4\nc,1,9,4,8", ["--covariate=x", "--covariate=z"], "determined by"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cli, tmp_path, text, options, message):
    (tmp_path / "bad.csv").write_text(text)
    done = cli("rates", tmp_path / "bad.csv", *options)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
