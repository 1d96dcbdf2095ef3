"""`trial` with a file of patients, against frequentist and Bayesian fits computed in R, and against closed forms."""

import functools
import shlex

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import expit

import clinbayes as cb

INDOMETHACIN = {"arm": "arm", "control": "placebo", "endpoint": "pancreatitis", "kind": "binary"}
ADJUSTED = INDOMETHACIN | {"covariates": ["age", "sex", "risk"]}
LEUKAEMIA = {"arm": "arm", "control": "placebo", "endpoint": "relapse", "time": "weeks", "kind": "survival"}
VISITS = {"arm": "arm", "control": "placebo", "endpoint": "change", "kind": "repeated"}
VISITS |= {"subject": "patient", "visit": "week", "baseline": "baseline"}
SIMULATED = {"arm": "arm", "control": "c", "endpoint": "y"}


@functools.cache
def example(name):
    return pd.read_csv(f"examples/{name}.csv")


def interval(summary):
    return summary.median, summary.lower, summary.upper


def arms(size, names="ct"):
    return pd.DataFrame({"arm": np.resize(list(names), size)})


def test_the_adjusted_indomethacin_trial_agrees_with_rstanarm():
    report = cb.trial("examples/indomethacin.csv", **ADJUSTED)
    found = report.estimates
    assert interval(found["rd"]) == pytest.approx((-0.0824, -0.1362, -0.0301), abs=0.003)
    assert interval(found["rr"]) == pytest.approx((0.518, 0.326, 0.788), abs=0.02)
    assert interval(found["conditional_or"]) == pytest.approx((0.462, 0.269, 0.756), abs=0.02)
    assert report.tables["probabilities"].before[0] == pytest.approx(0.5, abs=1e-3)
    assert report.ok
    assert report.concerns == []
    assert "benefit" not in str(report), "nobody said whether pancreatitis is bad"


def test_random_sites_agree_with_rstanarm_and_with_the_pymc_model():
    report = cb.trial(example("indomethacin"), **ADJUSTED, centre="site").with_model()
    assert interval(report.estimates["rd"]) == pytest.approx((-0.0787, -0.1320, -0.0260), abs=0.003)
    assert interval(report.estimates["conditional_or"]) == pytest.approx((0.466, 0.276, 0.783), abs=0.02)
    assert report.ok


def test_the_sd_of_centres_agrees_with_a_grid():
    """Each centre is integrated out by Gauss-Hermite quadrature, on a grid of the other three parameters."""
    events, size = np.array([[0, 1], [2, 6], [5, 9], [1, 1], [7, 10]]), 10
    rows = [(c, arm, int(i < events[c, a])) for c in range(5) for a, arm in enumerate("ct") for i in range(size)]
    report = cb.trial(pd.DataFrame(rows, columns=["site", "arm", "y"]), **SIMULATED, kind="binary", centre="site")
    a, b, tau = np.meshgrid(np.linspace(-5, 4, 37), np.linspace(-1, 4, 31), np.arange(0.025, 4.5, 0.05), indexing="ij")
    nodes, weights = np.polynomial.hermite_e.hermegauss(41)
    risks = [expit((a + side * b)[..., None] + tau[..., None] * nodes) for side in (-0.5, 0.5)]
    mass = stats.norm.pdf(a, 0, 2.5) * stats.norm.pdf(b, 0, 2) * stats.norm.pdf(tau)
    for counts in events:
        mass *= np.prod([p**k * (1 - p) ** (size - k) for p, k in zip(risks, counts, strict=True)], axis=0) @ weights
    mass /= mass.sum()
    for cut in (1, 1.5, 2):
        assert report.posterior["centre_sd"].cdf(cut) == pytest.approx(mass[tau < cut].sum(), abs=0.015)
    assert report.posterior.summary("log_ratio").mean == pytest.approx((mass * b).sum(), abs=0.02)


def test_shrunken_subgroups_agree_with_jags():
    columns = ["sex", "sod", "pancreatic_stent", "trainee"]
    report = cb.trial(example("indomethacin"), **INDOMETHACIN, measure="or", subgroups=columns)
    table = report.tables["subgroups"].set_index(["subgroup", "level"])
    jags = {("sex", "male"): (0.50, 0.26, 0.99), ("pancreatic_stent", "0"): (0.44, 0.20, 0.81)}
    for key, expected in jags.items():
        assert np.log(table.loc[key, ["median", "lower", "upper"]].to_numpy(float)) == pytest.approx(
            np.log(expected), abs=0.08
        )
    assert table.loc[("sex", "female"), "separate_median"] == pytest.approx(0.454, abs=0.02)  # by glm
    counted = example("indomethacin").query("sex == 'male'").groupby("arm").pancreatitis
    for side, arm in (("treatment", "indomethacin"), ("control", "placebo")):
        assert table.loc[("sex", "male"), f"patients_{side}"] == counted.size()[arm]
        assert table.loc[("sex", "male"), f"events_{side}"] == counted.sum()[arm]
    assert table.loc["sex"].p_interaction.sum() == pytest.approx(1)
    assert report.concerns == []
    assert report.figure("subgroups").axes


def test_an_effect_that_reverses_between_subgroups_is_a_concern():
    rng, table = np.random.default_rng(1), arms(400).assign(sex=np.repeat(["f", "m"], 200))
    table["y"] = rng.normal(np.where(table.sex == "f", 1, -1) * (table.arm == "t"))
    assert "differs by sex" in " ".join(cb.trial(table, **SIMULATED, kind="continuous", subgroups="sex").concerns)


def test_conditional_and_standardised_odds_ratios_differ_under_separation():
    """The streptomycin trial (BMJ 1948;2:769), in which all 16 patients in good condition improved."""
    counts = {
        "c": {"good": (8, 8), "fair": (9, 20), "poor": (0, 24)},
        "t": {"good": (8, 8), "fair": (14, 17), "poor": (16, 30)},
    }
    rows = [(arm, level, int(i < k)) for arm in counts for level, (k, n) in counts[arm].items() for i in range(n)]
    found = cb.trial(
        pd.DataFrame(rows, columns=["arm", "x", "y"]), **SIMULATED, kind="binary", covariates="x"
    ).estimates
    # rstanarm's priors are twice as wide as ours, which matters where a coefficient is infinite.
    assert interval(found["rd"]) == pytest.approx((0.395, 0.257, 0.523), abs=0.03)
    assert found["or"].median == pytest.approx(5.37, rel=0.12)
    assert 2 * found["or"].median < found["conditional_or"].median < 16.7


def test_unequal_variances_give_welchs_interval_from_patients_and_from_summaries():
    rng, table = np.random.default_rng(2), arms(200, "cttt")
    table["y"] = rng.normal(50 + 5 * (table.arm == "t"), np.where(table.arm == "t", 5, 20))
    treated, control = (table.y[table.arm == arm] for arm in "tc")
    welch = stats.ttest_ind(treated, control, equal_var=False).confidence_interval()
    summaries = {"means": (treated.mean(), control.mean()), "sds": (treated.std(), control.std()), "sizes": (150, 50)}
    for report, error in ((cb.trial(table, **SIMULATED, kind="continuous"), 0.2), (cb.trial(**summaries), 0.02)):
        assert interval(report.estimates["md"])[1:] == pytest.approx(tuple(welch), abs=error)


def test_the_means_of_small_arms_have_the_behrens_fisher_distribution():
    report = cb.trial(means=(3, 1), sds=(2, 1), sizes=(6, 9), prior="normal(0, sd=1000)").with_model()
    control = stats.t.ppf((np.arange(2000) + 0.5) / 2000, 8, 1, 1 / 3)
    assert report.probabilities["md < 0"].value == pytest.approx(
        stats.t.cdf(control, 5, 3, 2 / 6**0.5).mean(), abs=1e-3
    )
    assert report.ok


def test_a_rate_ratio_with_exposure_agrees_with_maximum_likelihood():
    rng, table = np.random.default_rng(3), arms(400)
    treated = (table.arm == "t").to_numpy()
    table["years"] = rng.uniform(0.2, np.where(treated, 4, 1.5))
    table["y"] = rng.poisson(3 * table.years * 0.7**treated * rng.gamma(1.5, 1 / 1.5, 400))

    def deviance(p):
        mean, shape = table.years * np.exp(p[0] + p[1] * treated), np.exp(p[2])
        return -stats.nbinom.logpmf(table.y, shape, shape / (shape + mean)).sum()

    best = optimize.minimize(deviance, np.zeros(3))
    ours = cb.trial(table, **SIMULATED, kind="count", exposure="years").posterior.summary("log_ratio")
    assert ours.median == pytest.approx(best.x[1], abs=0.01)
    assert ours.sd == pytest.approx(best.hess_inv[1, 1] ** 0.5, rel=0.06)


def test_counts_that_are_mostly_zero_need_no_sampler():
    table = arms(120).assign(y=np.random.default_rng(0).poisson(0.3, 120))
    report = cb.trial(table, **SIMULATED, kind="count")
    crude = table.y[table.arm == "t"].sum() / table.y[table.arm == "c"].sum()
    assert report.estimates["irr"].median == pytest.approx(crude, rel=0.04)
    assert report.method.startswith("Importance sampling")


def test_the_leukaemia_trial_agrees_with_cox_and_kaplan_meier():
    report = cb.trial(example("leukaemia"), **LEUKAEMIA, horizon=23, prior="normal(0, sd=100)")
    log_hr = report.posterior.summary("log_ratio")
    assert -1.66 < log_hr.median < -1.50  # Cox gives -1.51 to -1.63, by the rule for ties
    assert log_hr.sd == pytest.approx(0.412, abs=0.02)
    # The areas under Kaplan-Meier's curves are 17.91 and 8.67. The prior takes half an event from each.
    assert report.estimates["rmst_difference"].mean == pytest.approx(17.91 - 8.67, abs=0.2)
    assert report.estimates["survival_treatment"].mean == pytest.approx(0.448, abs=0.03)
    at_risk = [text.get_text() for text in report.figure("survival").axes[0].texts]
    assert at_risk[:6] == ["Number at risk", "placebo", "6-MP", "21", "14", "8"]


def test_crossing_curves_are_a_concern_and_strata_are_not():
    rng, table = np.random.default_rng(4), arms(400)
    options = SIMULATED | {"kind": "survival", "time": "months"}
    crossing = table.assign(y=1, months=rng.weibull(np.where(table.arm == "t", 0.6, 1.6)))
    assert "not proportional" in cb.trial(crossing, **options).concerns[0]
    stage = rng.integers(0, 2, 400)
    hazard = np.where(table.arm == "t", 0.5, 1) * np.where(stage, 30, 1)
    staged = table.assign(y=1, stage=stage, months=rng.exponential(1 / hazard))
    report = cb.trial(staged, **options, strata="stage").with_model()
    assert report.estimates["hr"].lower < 0.5 < report.estimates["hr"].upper < 0.65
    assert report.ok


def test_repeated_measures_agree_with_mmrm_and_rbmi():
    report = cb.trial("examples/antidepressant.csv", **VISITS)
    visits = report.tables["visits"]
    assert list(visits.visit) == ["1", "2", "4", "6"]
    assert list(visits["median"]) == pytest.approx([0.092, -1.403, -2.225, -2.802], abs=0.04)
    assert list(visits.sd) == pytest.approx([0.683, 0.924, 1.000, 1.114], rel=0.04)
    assert [report.estimates[f"mean_{arm}"].mean for arm in ("treatment", "control")] == pytest.approx(
        [-7.64, -4.83], abs=0.03
    )
    jumped = report.values["jump_to_reference"]  # as printed in the vignette of rbmi
    assert (jumped.mean, jumped.sd) == pytest.approx((-2.126, 1.123), abs=0.05)
    assert report.concerns == []


def test_the_tipping_point_of_missing_measurements_has_a_closed_form():
    rng, table = np.random.default_rng(5), arms(2000)
    table["y"] = rng.normal(0.4 * (table.arm == "t"))
    table.loc[table.index[table.arm == "t"][:200], "y"] = np.nan
    report = cb.trial(table, **SIMULATED, kind="continuous")
    md, share = report.estimates["md"], stats.beta(200, 800)

    def margin(shift):
        return md.mean + shift * share.mean() - 1.645 * np.hypot(md.sd, shift * share.std())

    (found,) = report.values["missing_tipping_points"]
    assert found["shift"] == pytest.approx(optimize.brentq(margin, -5, 0), rel=0.1)


def test_missing_outcomes_that_could_undo_the_result_are_a_concern():
    outcomes = np.r_[np.ones(30), np.zeros(70), np.ones(17), np.zeros(83), np.full(80, np.nan)]
    table = pd.DataFrame({"arm": ["c"] * 100 + ["t"] * 180, "y": outcomes})
    assert any("missing outcomes could change" in each for each in cb.trial(table, **SIMULATED, kind="binary").concerns)


def test_the_tipping_point_and_bayes_factor_agree_with_those_from_counts():
    patients = cb.trial(example("indomethacin"), **INDOMETHACIN).values
    counts = cb.trial("27/295", "52/307", measure="or").values
    assert patients["tipping_point"]["sd"] == pytest.approx(counts["tipping_point"]["sd"], rel=0.01)
    assert float(patients["log_bf10"]) == pytest.approx(float(counts["log_bf10"]), abs=0.03)


@pytest.mark.parametrize(
    "prior", ["uniform(-0.3, 1)", "cauchy(0, 0.05)", "0.5*normal(0, sd=0.05) + 0.5*normal(-1, sd=0.1)"]
)
def test_an_awkward_prior_gives_the_result_from_counts(prior):
    patients = cb.trial(example("indomethacin"), **INDOMETHACIN, prior=prior).posterior["log_ratio"]
    counts = cb.trial("27/295", "52/307", measure="or", prior=prior).posterior["log_ratio"]
    levels = np.array([0.1, 0.5, 0.9])
    assert patients.cdf(counts.ppf(levels)) == pytest.approx(levels, abs=0.03)


def test_several_arms_are_named_and_their_labels_stay_text(cli, tmp_path):
    rng, names = np.random.default_rng(6), ["c", "<b>low</b>", "__import__('os')"]
    table = arms(150, names).assign(**{"y ~ x": rng.integers(0, 2, 150), "I(age)": rng.normal(size=150)})
    table.to_csv(tmp_path / "trial.csv", index=False)
    options = shlex.split(
        "--arm arm --control c --kind binary --covariate I(age) --measure rd --noninferiority 0.1 --json"
    )
    done = cli("trial", tmp_path / "trial.csv", *options, "--endpoint", "y ~ x", "--report", tmp_path / "r.html")
    assert done.status == 0
    for arm in names[1:]:
        assert done.json["values"][f"p_noninferior[{arm}]"] == done.json["probabilities"][f"rd[{arm}] < 0.1"]
        assert f"conditional_or[{arm}]" in done.json["estimates"]
    assert "<b>low" not in (tmp_path / "r.html").read_text()


def test_a_sceptical_prior_shrinks_each_of_several_effects_as_it_would_one():
    """With equal arms and one variance, the exchangeable prior gives each contrast the two-arm closed form."""
    table = arms(500, "ctuvw")
    table["y"] = np.tile(np.repeat([-1.0, 1.0], 5), 50) + table.arm.map({"c": 0, "t": 0.3, "u": 2, "v": 2, "w": 2})
    report = cb.trial(table, **SIMULATED, kind="continuous", prior="normal(0, sd=0.4)").with_model()
    assert report.estimates["md[t]"].mean == pytest.approx(0.3 * 0.16 / (0.16 + 2 / 97), abs=0.02)
    assert report.tables["posteriors"]["md[t]_mean"].between(0.2, 0.31).all()
    assert report.ok


def test_many_small_centres_need_no_sampler():
    rng, table = np.random.default_rng(8), arms(300).assign(pair=np.arange(300) // 2)
    times = rng.exponential(np.exp(rng.normal(size=150)[table.pair] + 0.7 * (table.arm == "t")))
    table = table.assign(y=(times < 1).astype(int), days=np.minimum(times, 1))
    report = cb.trial(table, **SIMULATED, kind="survival", time="days", centre="pair")
    assert report.method.startswith("Importance sampling")
    assert report.estimates["hr"].lower < np.exp(-0.7) < report.estimates["hr"].upper


def test_slips_in_the_choice_of_columns_are_caught():
    rng, table = np.random.default_rng(9), arms(200).assign(id=np.arange(1, 201))
    table = table.assign(y=rng.normal(size=200), before=rng.normal(size=200), died=rng.integers(0, 2, 200))
    table = table.assign(change=table.y - table.before, later=rng.normal(1.0 * (table.arm == "t")))
    measured = SIMULATED | {"kind": "continuous"}
    for options, message in (
        (measured | {"baseline": "before", "covariates": "change"}, "exactly"),
        (measured | {"centre": "id"}, "one patient"),
        (SIMULATED | {"kind": "survival", "endpoint": "died", "time": "id"}, "numbers the patients"),
    ):
        with pytest.raises(cb.InputError, match=message):
            cb.trial(table, **options)
    assert "before randomisation" in cb.trial(table, **measured, covariates="later").concerns[0]
    assert "outcome set to desirable" in cb.trial(table, **measured, noninferiority=1).concerns[0]


def test_no_events_favour_neither_arm_of_unequal_size():
    report = cb.trial(arms(330, "tcccccccccc").assign(y=0), **SIMULATED, kind="binary")
    assert report.probabilities["rr < 1"].value == pytest.approx(0.5, abs=0.1)
    assert "No patient had the event" in report.concerns[0]


def test_one_wild_value_is_a_concern_but_mild_skewness_in_a_large_trial_is_not():
    rng, table = np.random.default_rng(7), arms(1000)
    table["y"] = rng.gamma(4, 10, 1000)
    assert cb.trial(table, **SIMULATED, kind="continuous").concerns == []
    table.loc[3, "y"] = 4321
    assert "prediction is 4,321" in " ".join(cb.trial(table, **SIMULATED, kind="continuous").concerns)


def test_the_users_own_model_of_the_patients_runs():
    def linear_risks(data, priors):
        with pm.Model() as model:
            risks = pm.Beta("risks", 1, 1, shape=2)
            pm.Bernoulli("outcome", risks[data.arm.codes], observed=data.outcome)
            pm.Deterministic("rr", risks[1] / risks[0])
        return model

    report = cb.trial(example("leukaemia"), **LEUKAEMIA | {"kind": "binary", "time": None}, model=linear_risks)
    expected = np.median(
        stats.beta.rvs(10, 13, size=10**5, random_state=1) / stats.beta.rvs(22, 1, size=10**5, random_state=2)
    )
    assert report.estimates["rr"].median == pytest.approx(expected, abs=0.01)


@settings(max_examples=3)
@given(seed=st.integers(0, 999), unit=st.sampled_from([1e-4, 7, 1e5]))
@pytest.mark.parametrize("kind", ["binary", "continuous", "count", "survival", "repeated"])
def test_units_row_order_and_the_choice_of_control_change_nothing(kind, seed, unit):
    from validation.scenarios.patients import FIXED, outcomes, patients, usual_predictor

    rng = np.random.default_rng(seed)
    table, treated = patients(rng, 60)
    table, options = outcomes(rng, kind, table, treated, FIXED[kind], usual_predictor(kind, table))
    options |= {"kind": kind, "arm": "arm", "endpoint": "y", "covariates": ["score", "female"]}
    variable, rescaled = ("md", ["y"]) if kind in ("continuous", "repeated") else ("log_ratio", [])
    other = table.sample(frac=1, random_state=seed).assign(female=lambda rows: rows.female.map({0: "m", 1: "f"}))
    for column in ["score", *rescaled, *other.columns.intersection(["time", "years"])]:
        other[column] *= unit
    first = cb.trial(table, control="placebo", **options).posterior.summary(variable)
    second = cb.trial(other, control="drug", **options).posterior.summary(variable)
    scale = unit if rescaled else 1
    assert (-second.mean / scale, second.sd / scale) == pytest.approx((first.mean, first.sd), abs=0.06 * first.sd)


@pytest.mark.parametrize(
    ("arguments", "key", "expected"),
    [
        # Wald's normal approximation to the difference, and to the log ratio.
        ("--treatment 23/187 --control 7/191 --measure rd --noninferiority 0.05", "rd < 0.05", 0.094),
        (
            "--treatment 164/187 --control 184/191 --measure rd --noninferiority 0.05 --outcome desirable",
            "rd > -0.05",
            0.094,
        ),
        ("--ratio 1 --ci 0.8 1.25 --measure hr --noninferiority 1.25", "hr < 1.25", 0.975),
        ("--means 74 75 --sds 20 20 --sizes 200 200 --noninferiority 5 --outcome desirable", "md > -5", 0.977),
    ],
)
def test_the_probability_of_non_inferiority(cli, arguments, key, expected):
    result = cli("trial", *arguments.split(), "--json").json
    assert result["values"]["p_noninferior"] == result["probabilities"][key] == pytest.approx(expected, abs=0.012)
    assert result["answer"].startswith("The probability that treatment is non-inferior")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("--treatment 5/50 --control 7/50 --noninferiority 0.05", "--measure rd"),
        ("--treatment 5/50 --control 7/50 --measure rd --noninferiority 5", "write 0.05"),
        ("--treatment 5/50 --control 7/50 --measure rd --prior normal(0,sd=0.05)", "not on the risk difference"),
        ("--treatment 5/50 --control 7/50 --covariate age", "--covariate cannot be used"),
        ("--means 1 2 --sds 1 1", "two sizes"),
        ("--means 1 2 --sds 1 1 --sizes 9 9 --measure rr", "'md'"),
        ("FILE --kind survival --time weeks --horizon 30", "beyond the follow-up on 'placebo'"),
        ("FILE --kind survival --time weeks --horizon 0.5", "in the unit of 'weeks'"),
        ("FILE --kind survival --time weeks --measure rr", "'hr'"),
        ("FILE --kind binary --horizon 10", "--kind survival"),
        ("FILE --kind binary --measure rr --prior normal(0,sd=1)", "conditional odds ratio"),
        ("FILE --kind binary --ratio 0.5", "--ratio cannot be used"),
    ],
)
def test_an_option_that_would_mislead_is_refused(cli, arguments, advice):
    file = "examples/leukaemia.csv --arm arm --control placebo --endpoint relapse"
    done = cli("trial", *arguments.replace("FILE", file).split())
    assert done.status == 2
    assert advice in done.err
