"""Sampled fits have three units, or are of one file of wards, so that two models are compiled."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import clinbayes as cb
from clinbayes.analyses.rates.data import read
from clinbayes.analyses.rates.model import default_priors, fit, model, standardised_model
from clinbayes.engines.tensor import compile
from clinbayes.engines.tensor.density import Density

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
    sigma = np.geomspace(1e-7 if min(events) > 1e5 else 1e-3, 6, 160)[:, None]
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
def test_hard_data_converge_unaided_to_the_exact_posterior(events, totals):
    units = units_of(three(events, totals))
    priors = default_priors(units)
    posterior = fit(units, priors, 1)
    assert posterior.ok
    for name, (grid, mass) in by_quadrature(events, totals, priors["mu"]).items():
        for level in (0.025, 0.5, 0.975):
            found = posterior.probability(name, below=np.interp(level, mass.cumsum() - mass / 2, grid))
            assert found.value == pytest.approx(level, abs=4 * found.error + 0.002)


@pytest.mark.parametrize(("role", "covariates"), [("total", []), ("exposure", ["age", "risk"])])
def test_the_change_of_variables_keeps_the_models_density(role, covariates):
    units = units_of(STRATA.rename(columns={"total": role}), covariates)
    priors = default_priors(units) | {"mu": cb.priors.StudentT(4, -1, 2)}
    plain, scores = Density(model(units, priors)), Density(standardised_model(units, priors))
    points = np.random.default_rng(1).normal(size=(6, 1, scores.size))

    def mapped(at):
        return plain.unconstrain(scores.variables(at))

    step = 1e-5 * np.eye(scores.size)
    jacobian = np.linalg.slogdet((mapped(points + step) - mapped(points - step)) / 2e-5)[1]
    assert np.ptp(plain(mapped(points))[:, 0] + jacobian - scores(points)[:, 0]) < 1e-6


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
    mine = {"mu": [-2.0], "sigma": [1.0], "effect": effect, "coefficients": [np.linalg.solve(units.contrasts, slopes)]}
    other = {"Intercept": [-2 - centre @ slopes], "age": slopes[:1], "risk": [slopes[1:]], "1|unit": effect}
    totals = []
    for each, values in (
        (model(units, default_priors(units)), mine),
        (theirs.backend.model, other | {"1|unit_sigma": [1.0]}),
    ):
        density = Density(each)
        totals.append(density.factors(density.unconstrain(values))[each.observed_RVs[0].name].sum())
    assert totals[0] == pytest.approx(totals[1])


def test_the_command_lists_what_it_leaves_out_and_does_not_compile_twice(cli, tmp_path):
    fit(units := units_of(three([3, 9, 20], [90, 90, 90])), default_priors(units), 1)
    compiled = compile._compile_native.cache_info().misses
    path = tmp_path / "sites.csv"
    path.write_text(
        "Site;Deaths;N\nNorth;200;10000\nSouth;500;10000\nEast;;40\nWest;900;10000\nNew;0;0\nTotal;1600;30040\n"
    )
    done = cli("rates", path, "--benchmark", 0.05, "--json")
    assert (done.status, compile._compile_native.cache_info().misses) == (0, compiled)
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
    daily, report = (cb.rates(WARDS, covariates="specialty", per=per) for per in (1, 1000))
    assert daily.ok and report.ok
    for name, factor in (("population", 1000), ("sigma", 1)):
        error = np.hypot(*(r.posterior[name].error_of_quantile(0.5) * f for r, f in ((daily, factor), (report, 1))))
        assert report.estimates[name].median == pytest.approx(factor * daily.estimates[name].median, abs=4 * error)
    assert report.tables["coefficients"]["term"].item().startswith("specialty: ")
    assert all(report.figure(name).axes for name in ("caterpillar", "ranks", "funnel", "shrinkage"))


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
        ("unit,events,total,x\na,2,10,1\nb,1,10,1", ["--covariate", "x"], "the same in every row"),
        ("unit,events,total,x,z\na,2,9,1,2\nb,1,9,2,4\nc,1,9,4,8", ["--covariate=x", "--covariate=z"], "determined by"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cli, tmp_path, text, options, message):
    (tmp_path / "bad.csv").write_text(text)
    done = cli("rates", tmp_path / "bad.csv", *options)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
