import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clinbayes as cb
from case_studies.rats import models as rats
from clinbayes.analyses.growth.fast import log_density, population
from clinbayes.analyses.growth.marginal import marginal_model
from clinbayes.analyses.growth.model import SPREADS, default_priors, model
from clinbayes.analyses.growth.reader import read
from clinbayes.analyses.growth.subjects import with_subjects
from clinbayes.engines.tensor.density import Density

# Unbalanced, with a subject seen once and one seen twice at the same time.
UNEVEN = pd.DataFrame(
    {
        "subject": list("aaaabbbcdd"),
        "time": [0, 1, 3, 7, 0, 2, 5, 4, 1, 1],
        "value": [3.1, 4.4, 5.2, 9.9, 2.0, 2.6, 5.5, 7.0, 4.1, 3.2],
    }
)
PAIRS = pd.DataFrame({"subject": list("aabbcc"), "time": [0, 2, 0, 3, 1, 2], "value": [1, 4, 2, 3, 5, 5.5]})
GROUPED = UNEVEN.assign(arm=list("xxxxyyyxyy"))


def visits_of(frame, times=None):
    return read(frame, times, "arm" if "arm" in frame else None)


def gappy_rats():
    rat, visit = np.nonzero(~np.isnan(rats.GAPPY))
    return pd.DataFrame({"subject": rat, "time": rats.DAYS[visit], "value": rats.GAPPY[rat, visit]})


def priors_of(visits, curved=False):
    return {name: prior for name, prior in default_priors(visits).items() if curved or name != "curvature"}


def normal_part(plain, values):
    """The full model is normal in all but its first four numbers, so differences give that normal law exactly."""
    size = plain.size - 4
    names = {"level": 0.0, "slope": 0.0, "curvature": 0.0, "subject_level": 0.0, "subject_slope": 0.0}
    zeros = {name: 0 * value for name, value in plain.variables(plain.start).items() if name in names}
    origin, steps = plain.unconstrain({**values, **zeros}), np.eye(plain.size)[4:]
    up, down, middle = plain(origin + steps), plain(origin - steps), plain(origin)
    precision = up[:, None] + up - middle - plain(origin + steps[:, None] + steps)
    mean = np.linalg.solve(precision, (up - down) / 2)
    integral = middle + mean @ precision @ mean / 2 - np.linalg.slogdet(precision)[1] / 2
    return origin[:4], integral, mean, np.linalg.inv(precision).reshape(size, size)


@pytest.mark.parametrize(("frame", "curved"), [(UNEVEN, False), (UNEVEN, True), (PAIRS, False), (GROUPED, True)])
def test_the_marginal_model_is_the_full_one_integrated(frame, curved):
    visits = visits_of(frame)
    priors = priors_of(visits, curved) | {"slope": cb.priors.Normal(0.5, 0.7)}
    plain, marginal = Density(model(visits, priors)), Density(marginal_model(visits, priors))
    gaps = []
    for point in np.random.default_rng(1).normal(0, 0.7, (5, 4)):
        integral = normal_part(plain, marginal.variables(point))[1]
        moved = [
            [normal_part(plain, marginal.variables(point + sign * h))[0] for h in 1e-5 * np.eye(4)] for sign in (1, -1)
        ]
        gaps.append(integral + np.linalg.slogdet(np.subtract(*moved) / 2e-5)[1] - marginal(point))
    assert np.ptp(gaps) < 1e-6


def test_subjects_are_drawn_from_the_full_models_conditional():
    visits = visits_of(UNEVEN)
    at = {"level_sd": 1.3, "slope_sd": 0.4, "sigma": 0.6, "agreement": 0.8}
    _, _, mean, covariance = normal_part(Density(model(visits, priors_of(visits, True))), at)
    curve = np.random.default_rng(1).multivariate_normal(mean[:3], covariance[:3, :3], (4, 10_000))
    values = {name: np.full((4, 10_000), value) for name, value in (at | {"correlation": 0.6}).items()}
    values |= dict(zip(("level", "slope", "curvature"), np.moveaxis(curve, 2, 0), strict=True))
    drawn = with_subjects(visits, cb.Posterior("exact", values), 1).values
    joint = np.concatenate([curve, drawn["subject_level"], drawn["subject_slope"]], axis=2).reshape(-1, 11)
    scores = np.linalg.solve(np.linalg.cholesky(covariance), (joint - mean).T)
    assert scores.mean(axis=1) == pytest.approx(0, abs=0.02)
    assert np.cov(scores) == pytest.approx(np.eye(11), abs=0.03)
    new = [(drawn[f"new_{name}"] - drawn[name]).ravel() for name in ("level", "slope")]
    assert np.cov(new) == pytest.approx(np.array([[1.69, 0.312], [0.312, 0.16]]), rel=0.04)


def test_rats_from_a_wide_file(cli, tmp_path):
    frame = pd.DataFrame(rats.WEIGHTS, pd.Index(rats.RATS, name="rat"), [f"Day {day}" for day in rats.DAYS])
    frame.to_csv(tmp_path / "rats.csv")
    done = cli("growth", tmp_path / "rats.csv", "--predict", 43, "--json")
    assert done.status == 0
    # The design is balanced, so the population's line is that of least squares on the daily means.
    line = np.polyfit(rats.DAYS, rats.WEIGHTS.mean(axis=0), 1)
    estimates, tables = done.json["estimates"], done.json["tables"]
    assert estimates["slope"]["mean"] == pytest.approx(line[0], abs=0.006)
    assert tables["new_subject"][0]["population_mean"] == pytest.approx(np.polyval(line, 43), abs=0.25)
    # Means and sds from JAGS, on the same model and priors (validation/peers/hierarchies.py).
    jags = {"level_sd": (14.777, 2.1), "slope_sd": (0.5271, 0.094), "correlation": (0.5852, 0.149)}
    for name, (mean, sd) in (jags | {"sigma": (6.107, 0.46)}).items():
        assert estimates[name]["mean"] == pytest.approx(mean, abs=0.08 * sd)
    assert len(tables["subjects"]) == len(tables["predictions"]) == 30
    assert "A quadratic curve would fit better" in done.json["concerns"][0]
    assert {"priors", "sensitivity", "predictive_check", "diagnostics"} <= set(tables)


def test_units_and_origins_only_rescale_the_answer():
    frame = gappy_rats()
    report = cb.growth(frame, curve="quadratic")
    other = visits_of(frame.assign(time=frame.time * 86_400 + 1.7e9, value=frame.value / 1000 - 5))
    seconds = population(other, priors_of(other, True), cb.Settings())
    assert report.ok and seconds.ok
    for name, factor in {"slope": 86_400e3, "curvature": 86_400**2 * 1e3, "sigma": 1e3, "correlation": 1}.items():
        error = np.hypot(report.posterior[name].error_of_mean(), factor * seconds[name].error_of_mean())
        assert factor * seconds.summary(name).mean == pytest.approx(report.estimates[name].mean, abs=4 * error)
    assert all(report.figure(name).axes for name in ("population", "curves", "slopes"))


def test_three_groups_agree_with_lme4():
    """lme4 1.1.31: lmer(value ~ diet * t + (t | subject)), t centred. The diets are made up, and of unequal size."""
    frame = gappy_rats().assign(diet=lambda data: np.array(list("aabbbc"))[data.subject % 6])
    report = cb.growth(frame, group="diet", control="B", predict=frame.time.mean() + 10)
    lmer = {
        "level[b]": (213.315, 3.818),
        "slope[b]": (6.5203, 0.2298),
        "level_difference[a]": (1.286, 5.961),
        "level_difference[c]": (-0.738, 7.712),
        "slope_difference[a]": (0.2108, 0.3511),
        "slope_difference[c]": (-0.2142, 0.4959),
    }
    for name, (estimate, se) in lmer.items():
        assert report.estimates[name].mean == pytest.approx(estimate, abs=0.1 * se)
        assert se < report.estimates[name].sd < 1.1 * se  # lme4 takes the sds as known
    assert report.probabilities["slope_difference[c] < 0"].value == pytest.approx(0.667, abs=0.02)  # Φ(0.2142 / 0.4959)
    assert list(report.tables["differences"]["mean"]) == pytest.approx([1.286 + 2.108, -0.738 - 2.142], abs=0.6)
    assert "The rate of change for diet a minus that for diet b" in report.answer
    assert all(report.figure(name).axes for name in ("population", "curves", "slopes"))


def test_an_ordinary_trial_with_noisy_measurements_has_no_concern():
    rng, time, arm = np.random.default_rng(1), np.arange(4), np.arange(300) % 2
    values = rng.normal(50, 1, (300, 1)) + rng.normal(0.1 * arm[:, None], 0.2) * time + rng.normal(0, 1, (300, 4))
    assert not cb.growth(pd.DataFrame(values).assign(id=range(300), arm=arm), group="arm").concerns


def test_a_bend_is_found_in_the_group_that_has_it():
    rng, time, bent = np.random.default_rng(1), np.arange(5), np.arange(20) % 2
    values = rng.normal(0, 2, (20, 1)) + rng.normal(time + 0.4 * bent[:, None] * (time - 2) ** 2, 0.5)
    frame = pd.DataFrame(values).assign(id=range(20), arm2=bent)
    (concern,) = cb.growth(frame, group="arm2", control=1).concerns
    assert concern.startswith("Growth curves up in arm2 1, so")
    report = cb.growth(frame, group="arm2", curve="quadratic")
    curvatures = np.polyfit(time, values.T, 2)[0]  # the design is balanced, so least squares gives the mean
    expected = curvatures[1::2].mean() - curvatures[::2].mean()
    assert report.estimates["curvature_difference"].mean == pytest.approx(expected, abs=0.003)
    assert not report.concerns


@settings(max_examples=5)
@given(st.permutations(range(10)), st.sampled_from([1e-3, 7.0]), st.sampled_from([1 / 7, 86_400.0]))
def test_renamed_groups_other_units_and_row_order_leave_the_posterior_alone(order, grams, days):
    """The curves are drawn exactly given the sds, so the density of all the unknowns is compared."""
    first, rng = visits_of(GROUPED), np.random.default_rng(1)
    changed = GROUPED.assign(arm=GROUPED.arm.replace("x", "z"), value=grams * GROUPED.value, time=days * GROUPED.time)
    second = visits_of(changed.iloc[order])
    units = {"level": grams, "slope": grams / days, "curvature": grams / days**2}
    places = [first.names.index(name) for name in second.names]
    draws = {name: rng.normal(size=(4, 2)) for name in units}
    others = {name: unit * draws[name][:, ::-1] for name, unit in units.items()}
    for name in ("level", "slope"):
        draws |= {f"subject_{name}": rng.normal(size=(4, 4)), f"{name}_sd": rng.uniform(1, 2, 4)}
        others[f"subject_{name}"] = units[name] * draws[f"subject_{name}"][:, places]
        others[f"{name}_sd"] = units[name] * draws[f"{name}_sd"]
    agreement, sigma = rng.uniform(0.2, 0.8, (2, 4))
    shared = {"agreement": agreement, "correlation": 2 * agreement - 1}
    before = log_density(first, priors_of(first, True), draws | shared | {"sigma": sigma})
    after = log_density(second, priors_of(second, True), others | shared | {"sigma": grams * sigma})
    assert np.ptp(after - before) < 1e-6


def test_a_group_may_be_given_once_and_a_subject_without_one_is_listed():
    visits = visits_of(UNEVEN.assign(arm=[None, "10", None, None, "9", None, None, None, "10", None]))
    assert (visits.names, visits.groups, list(visits.group)) == (("a", "b", "d"), ("9", "10"), [1, 0, 1])
    assert "Row 8 is left out: the subject has no 'arm'." in visits.notes


def test_the_advice_for_a_group_with_no_slope_works():
    frame = UNEVEN.assign(arm=list("xxxxyyyzyy"))
    with pytest.raises(cb.InputError, match="--where 'arm!=z'"):
        visits_of(frame)
    assert read(frame, group="arm", where="arm!=z").groups == ("x", "y")


@pytest.mark.parametrize(("spread", "noise"), [(3, 1), (0, 1), (3, 1e-3), (0, 1e-3)])
def test_three_subjects_converge_unaided(spread, noise):
    rng, time = np.random.default_rng(1), np.arange(5)
    values = rng.normal(50, spread, (3, 1)) + rng.normal(2, spread / 3, (3, 1)) * time + rng.normal(0, noise, (3, 5))
    visits = visits_of(pd.DataFrame(values).assign(id=list("abc")))
    posterior = population(visits, priors_of(visits), cb.Settings())
    assert posterior.ok
    slope = posterior.summary("slope")
    assert slope.median == pytest.approx(
        np.polyfit(time, values.mean(axis=0), 1)[0], abs=0.05 * (slope.upper - slope.lower)
    )


@pytest.mark.parametrize(("frame", "curve"), [(UNEVEN, "linear"), (UNEVEN, "quadratic"), (PAIRS, "linear")])
def test_the_guard_passes_and_fails_if_the_model_is_edited(monkeypatch, frame, curve):
    checks = cb.growth(frame, curve=curve).with_model().checks
    assert all(check.status == "pass" for check in checks) and any("density" in check.name for check in checks)

    def edited(visits, priors):
        return model(visits, priors | {"slope": cb.priors.Normal(0, priors["slope"].sd / 2)})

    monkeypatch.setattr(importlib.import_module("clinbayes.analyses.growth"), "standard_model", edited)
    assert not cb.growth(frame, curve=curve).with_model().ok


def test_the_users_model_gives_the_report_without_predictions():
    def one_line(visits, priors):
        with pm.Model() as own:
            line = pm.Normal("level", 0, 100) + pm.Normal("slope", 0, 100) * visits.time
            pm.Normal("value", line, 1, observed=visits.value)
        return own

    report = cb.growth(UNEVEN, model=one_line)
    assert report.estimates["slope"].median == pytest.approx(np.polyfit(UNEVEN.time, UNEVEN.value, 1)[0], abs=0.002)
    assert list(report.estimates) == ["slope", "level"] and "predictions" not in report.tables
    assert "LKJ" not in report.to_html()
    with pytest.raises(cb.InputError, match="slope_difference"):
        cb.growth(GROUPED, group="arm", model=one_line)
    with pytest.raises(cb.InputError, match="Leave out `predict`"):
        cb.growth(UNEVEN, model=one_line, predict=3)


def test_a_code_for_missing_is_the_one_concern_until_it_is_named():
    path = Path(__file__).parent / "faults" / "growth-minus-99.csv"
    (concern,) = cb.growth(path, curve="quadratic").concerns
    assert "--missing=-99" in concern
    assert not cb.growth(path, curve="quadratic", missing="-99").concerns


def test_a_large_study_is_checked_on_some_of_its_subjects():
    rng, time = np.random.default_rng(1), np.arange(120)
    noise = rng.standard_normal((100, 121))
    values = rng.normal(0, 3, (100, 1)) + rng.normal(1, 0.1, (100, 1)) * time + noise[:, 1:] + noise[:, :-1]
    report = cb.growth(pd.DataFrame(values).assign(id=range(100)))
    assert "The check uses 50 of the subjects" in str(report)
    assert "correlation of successive residuals" in report.concerns[0]


@given(st.permutations(range(10)))
def test_row_order_changes_no_prior_and_no_subject(order):
    first, second = visits_of(UNEVEN), visits_of(UNEVEN.iloc[order])
    assert [default_priors(second)[k].spread for k in SPREADS] == pytest.approx(
        [default_priors(first)[k].spread for k in SPREADS]
    )
    for i, name in enumerate(first.names):
        assert list(second.value[second.subject == second.names.index(name)]) == list(first.value[first.subject == i])


@pytest.mark.parametrize(
    ("headers", "times"),
    [
        (["week-1", "week-2", "week-12"], [1, 2, 12]),
        (["Day -7", "Day 0", "Day 3.5"], [-7, 0, 3.5]),
        (["HbA1c_0", "HbA1c_3", "HbA1c_6"], [0, 3, 6]),
        (["weight.8", "weight.15", "weight.22"], [8, 15, 22]),
        (["6 months", "12 months", "24 months"], [6, 12, 24]),
    ],
)
def test_a_wide_table_is_read_with_its_gaps_listed(headers, times):
    frame = pd.DataFrame([[1, 3, 2], [2, None, 7], [None] * 3], columns=headers).assign(id=list("abc"), sex="f")
    visits = visits_of(frame)
    assert list(visits.time) == [*times, times[0], times[2]]
    assert (list(visits.value), visits.names) == ([1, 3, 2, 2, 7], ("a", "b"))
    assert visits.notes[1:] == (
        "Not used: 'sex'.",
        f"Row 2 has no value in {headers[1]!r}.",
        "Row 3 is left out: it has no value.",
    )
    assert list(visits_of(frame, dict(zip(headers, (0, 1, 5), strict=True))).time) == [0, 1, 5, 0, 5]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,baseline,week 4,week 8\na,1,2,4\nb,2,2,5", [], "--time COLUMN=TIME"),
        ("id,week 1,week 2,month 6\na,1,2,4\nb,2,2,5", [], "--time COLUMN=TIME"),
        ("id,2024-01-05,2024-01-12\na,1,2\nb,2,2", [], "--time COLUMN=TIME"),
        ("id,t0,t1\na,1,2\na,2,5", [], "row 3, column 'id'"),
        ("id,t0,t1\na,1,2\nb,2,5", ["--curve", "quadratic"], "three or more distinct times"),
        ("id,t0,t1\na,1,2\nb,2,5", ["--slope-prior", "cauchy(0, 1)"], "must be normal"),
        ("id,t0,t1,t2\na,1,2,3\nb,2,5,8", [], "exactly on a line"),
        ("id,time,value\na,0,1\nb,1,2", [], "no subject measured at two times"),
        ("id,time,value\na,0,1\na,1,2", [], "fewer than two subjects"),
        ("id,time,value\na,0,1\na,1,1\nb,0,1", [], "same value throughout"),
        ("id,time,value\na,0,1\na,1,<5\nb,0,1", [], "row 3, column 'value'"),
        ("id,arm,t0,t1\na,x,1,2\nb,y,2,5\nc,y,3,3", ["--control", "x"], "--group COLUMN"),
        ("id,arm,t0,t1\na,x,1,2\nb,y,2,5\nc,y,3,3", ["--group", "arm", "--control", "z"], "'z' is not a group"),
        ("id,arm,t0,t1\na,x,1,2\nb,x,2,5", ["--group", "arm"], "2 to 12 groups"),
        ("id,arm,t0,t1\na,x,1,2\nb,y,2,5", ["--group", "arm"], "only one subject in each group"),
        ("id,arm,time,value\na,x,0,1\na,y,1,2\nb,y,0,1", ["--group", "arm"], "row 3, column 'arm'"),
        ("id,time,sbp\na,0,1\na,1,2\nb,0,1", [], "--column value=NAME"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cli, tmp_path, text, options, message):
    (tmp_path / "bad.csv").write_text(text)
    done = cli("growth", tmp_path / "bad.csv", *options)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
