"""Network meta-analysis, against published results and exact ones.

The published ones are those of the NICE Technical Support Documents (TSD; Dias et al. 2011) and of Dias et al.
(Stat Med 2010;29:932), as multinma 0.8.0's tests quote them. All came from samplers, and DIC differs by about 1.5
between programs.
"""

import functools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import clinbayes as cb
from case_studies import smoking
from clinbayes.engines.weights import pareto_k
from clinbayes.reports.render.cells import cells, numeric_columns
from clinbayes.reports.render.outline import NumberedTable
from clinbayes.reports.render.paper import fit_table
from tests.networks import BCG, DIABETES, DIETARY_FAT, PARKINSONS, PARKINSONS_CONTRASTS, SMOKING, THROMBOLYTICS, arms

FIXED = {"effect_prior": "normal(mean=0, sd=100)", "common_effect": True}
RANDOM = {"effect_prior": "normal(mean=0, sd=100)", "tau_prior": "uniform(0, 5)"}


def moments(report, *treatments):
    return np.array([(e.mean, e.sd) for e in (report.estimates[f"d[{name}]"] for name in treatments)])


def limits(summary):
    return [summary.median, summary.lower, summary.upper]


def table(report, name):
    """One table, without computing the others."""
    wanted = {"fit": "Fit of the model", "ranks": "Ranks", "splits": "Inconsistency", "league": "League table"}
    blocks = [block for s in report.sections if s.title.startswith(wanted.get(name, "Result")) for block in s.blocks]
    return pd.DataFrame(list(next(block for block in blocks if getattr(block, "name", "") == name).rows))


def assert_fit(values, deviance, parameters, dic):
    assert values["residual_deviance"] == pytest.approx(deviance, abs=0.5)
    assert [values["pd"], values["dic"]] == pytest.approx([parameters, dic], abs=1.5)


@functools.cache
def thrombolytics():
    return cb.network(THROMBOLYTICS, reference="SK", outcome="harmful", **FIXED)


def test_the_template_has_the_published_model():
    model, rng = smoking.template.model(smoking.DATA, smoking.priors), np.random.default_rng(1)
    baseline, d, z = rng.normal(-2, 1, 24), rng.normal(size=3), rng.normal(size=50)
    effects = SMOKING.treatment.map(dict(zip(model.coords["treatment"], d, strict=True))).fillna(0)
    risks = special.expit(baseline[SMOKING.study - 1] + effects + 2.5 * z / np.sqrt(2))
    point = {"baseline": baseline, "d": d, "z": z, "tau_interval__": 0.0}
    found = model.compile_logp([model["events"]], mode="FAST_COMPILE")(point)
    assert found == pytest.approx(stats.binom.logpmf(SMOKING.events, SMOKING.patients, risks).sum())


def test_smoking_cessation():
    report = smoking.analysis()
    checks = smoking.published.of_report(report)
    assert len(checks) >= 49 and [check.name for check in checks if check.status != "pass"] == []
    assert report.concerns == []
    assert report.tables["ranks"].sucra.tolist() == pytest.approx([0.879, 0.691, 0.394, 0.036], abs=0.01)  # gemtc


def test_thrombolytics():
    report = thrombolytics()
    published = [(0.002, 0.030), (-0.177, 0.043), (-0.049, 0.046), (-0.124, 0.060), (-0.476, 0.101), (-0.203, 0.221)]
    found = moments(report, "t-PA", "Acc t-PA", "SK + t-PA", "r-PA", "PTCA", "UK")
    assert found == pytest.approx(np.array(published), abs=0.004)
    assert_fit(report.values, 105.9, 58, 163.9)
    assert_fit(table(report, "fit").iloc[2], 99.7, 65, 164.7)  # unrelated mean effects
    order = ["SK", "t-PA", "Acc t-PA", "SK + t-PA", "r-PA", "TNK", "PTCA", "UK", "ASPAC"]
    ranks = table(report, "ranks").set_index("treatment").mean_rank[order]
    assert ranks.tolist() == pytest.approx([7.45, 7.48, 3.18, 6.00, 4.42, 3.50, 1.12, 3.89, 7.96], abs=0.06)  # multinma


# The second against the first: the direct mean and SD, the indirect mean and SD, and p. Dias et al. keep
# part of a three-arm trial as indirect evidence, so the four splits that this changes are from gemtc 1.0.2.
SPLITS = {
    ("SK", "t-PA"): (-0.003, 0.031, 0.326, 0.256, 0.20),  # gemtc
    ("SK", "Acc t-PA"): (-0.158, 0.048, -0.247, 0.092, 0.39),
    ("SK", "r-PA"): (-0.060, 0.089, -0.175, 0.081, 0.34),
    ("SK", "PTCA"): (-0.666, 0.185, -0.393, 0.120, 0.22),
    ("SK", "UK"): (-0.369, 0.518, -0.168, 0.244, 0.73),
    ("SK", "ASPAC"): (0.006, 0.039, 0.443, 0.255, 0.08),  # gemtc
    ("t-PA", "PTCA"): (-0.545, 0.417, -0.475, 0.108, 0.88),
    ("t-PA", "UK"): (-0.295, 0.347, -0.144, 0.290, 0.74),
    ("t-PA", "ASPAC"): (0.016, 0.039, 0.447, 0.244, 0.08),  # gemtc
    ("Acc t-PA", "SK + t-PA"): (0.115, 0.056, 0.683, 0.698, 0.41),  # gemtc
    ("Acc t-PA", "r-PA"): (0.019, 0.066, 0.135, 0.101, 0.34),
    ("Acc t-PA", "PTCA"): (-0.216, 0.118, -0.477, 0.174, 0.21),
    ("Acc t-PA", "UK"): (0.143, 0.356, -0.136, 0.288, 0.55),
    ("Acc t-PA", "ASPAC"): (1.409, 0.415, 0.165, 0.057, 0.001),
}


def test_the_thrombolytics_splits_find_the_conflict_that_dic_misses():
    rows = table(thrombolytics(), "splits")
    assert len(rows) == len(SPLITS)
    for row in rows.itertuples():
        sign = 1 if (row.comparator, row.treatment) in SPLITS else -1
        *published, p = SPLITS[(row.comparator, row.treatment)[::sign]]
        found = [sign * row.direct_mean, row.direct_sd, sign * row.indirect_mean, row.indirect_sd]
        assert found == pytest.approx(published, abs=0.015)
        assert row.p == pytest.approx(p, abs=0.005 + 0.06 * p**0.5)
    assert 0.0005 < rows.p[0] < 0.002
    (concern,) = thrombolytics().concerns
    assert "conflict for ASPAC against Acc t-PA" in concern


@pytest.mark.parametrize(
    ("data", "fixed_fit", "random_fit"),
    [(PARKINSONS, (13.3, 11.0, 24.3), (13.6, 12.4, 26.0)), (PARKINSONS_CONTRASTS, (6.3, 4, 10.3), (6.6, 5.5, 12.1))],
    ids=["arms", "contrasts"],
)
def test_parkinsons(data, fixed_fit, random_fit):
    """The effects are from separate linear algebra. Ignoring the three-arm trial's covariance gives -0.6285 for 4."""
    fixed, random = cb.network(data, **FIXED), cb.network(data, **RANDOM)
    exact = [(-1.8112, 0.3323), (-0.4780, 0.4865), (-0.5237, 0.4785), (-0.8237, 0.5218)]
    assert moments(fixed, 2, 3, 4, 5) == pytest.approx(np.array(exact), abs=5e-4)
    exact = [(-1.8472, 0.5389), (-0.4970, 0.6637), (-0.5282, 0.6508), (-0.8282, 0.8010)]
    assert moments(random, 2, 3, 4, 5) == pytest.approx(np.array(exact), abs=5e-4)
    assert limits(random.estimates["tau"]) == pytest.approx([0.2770, 0.0121, 1.5457], abs=5e-4)
    for report, published in ((fixed, fixed_fit), (random, random_fit)):
        assert [report.values[key] for key in ("residual_deviance", "pd", "dic")] == pytest.approx(published, abs=0.1)
        assert [check.status for check in report.with_model().checks] == ["pass"] * (1 + 2 * (report is random))


def test_diabetes_with_hazard_ratios():
    names = ["Placebo", "Beta Blocker", "CCB", "ACE Inhibitor", "ARB"]
    fixed, random = (cb.network(DIABETES, reference="Diuretic", measure="hr", **each) for each in (FIXED, RANDOM))
    published = [(-0.25, 0.06), (-0.06, 0.06), (-0.25, 0.05), (-0.36, 0.05), (-0.45, 0.06)]
    assert moments(fixed, *names) == pytest.approx(np.array(published), abs=0.007)
    by_jags = [(-0.289, 0.088), (-0.075, 0.087), (-0.243, 0.083), (-0.402, 0.086), (-0.476, 0.109)]
    assert moments(random, *names) == pytest.approx(np.array(by_jags), abs=0.005)
    assert random.estimates["tau"].mean == pytest.approx(0.128, abs=0.003)
    assert_fit(fixed.values, 78.25, 27.0, 105.2)
    assert_fit(random.values, 53.7, 38.0, 91.7)
    assert "fits badly" in next(s for s in fixed.sections if s.title == "Fit of the model").concerns[0]
    assert random.with_model().ok


def test_absolute_risks_from_a_hazard_ratio():
    """The TSD's baseline is a log rate with mean -4.2 and precision 1.11, which this beta matches over three years."""
    risks = 1 - np.exp(-3 * np.exp(stats.norm(-4.2, 1.11**-0.5).ppf((np.arange(9999) + 0.5) / 9999)))
    size = risks.mean() * (1 - risks.mean()) / risks.var() - 1
    baseline = cb.priors.Beta(size * risks.mean(), size * (1 - risks.mean()))
    report = cb.network(DIABETES, reference="Diuretic", measure="hr", baseline_risk=baseline, **RANDOM)
    found = table(report, "risks").set_index("treatment")["mean"]
    published = {"Diuretic": 0.065, "Placebo": 0.05, "Beta Blocker": 0.061, "CCB": 0.052, "ARB": 0.042}
    assert found[list(published)].to_dict() == pytest.approx(published, abs=0.0015)


def test_dietary_fat_with_rates_and_a_treatment_twice_in_one_trial():
    fixed, random = cb.network(DIETARY_FAT, **FIXED), cb.network(DIETARY_FAT, **RANDOM)
    assert (random.values["measure"], random.values["data_points"]) == ("irr", 21)
    assert moments(fixed, "Reduced Fat")[0] == pytest.approx([-0.01, 0.054], abs=0.005)
    assert limits(random.estimates["d[Reduced Fat]"])[1:] == pytest.approx([-0.19, 0.16], abs=0.012)
    assert random.estimates["tau"].upper == pytest.approx(0.43, abs=0.015)
    assert_fit(fixed.values, 22.32, 10.9, 33.2)  # printed as 23.32, which does not add up to the DIC
    assert_fit(random.values, 21.5, 13.3, 34.8)
    assert random.with_model().ok


def test_bcg_with_and_without_latitude():
    plain, adjusted = cb.network(BCG, **RANDOM), cb.network(BCG, moderator="latitude", **RANDOM)
    assert moments(plain, "Vaccinated")[0] == pytest.approx([-0.762, 0.22], abs=0.006)
    assert limits(plain.estimates["tau"]) == pytest.approx([0.649, 0.39, 1.17], abs=0.015)
    assert limits(plain.posterior.summary("prediction[Vaccinated]"))[1:] == pytest.approx([-2.27, 0.72], abs=0.05)
    assert_fit(plain.values, 26.1, 23.5, 49.6)
    assert moments(adjusted, "Vaccinated")[0] == pytest.approx([-0.763, 0.126], abs=0.006)
    slope = adjusted.estimates["effect[latitude]"]
    assert [slope.mean, slope.sd] == pytest.approx([-0.032, 0.009], abs=0.001)
    assert limits(adjusted.estimates["tau"]) == pytest.approx([0.272, 0.03, 0.75], abs=0.02)
    assert_fit(adjusted.values, 30.4, 21.1, 51.5)
    assert adjusted.with_model().ok


@pytest.mark.parametrize(("measure", "events"), [("or", (9, 1)), ("rr", (40, 33)), ("rr", (39, 40))])
def test_one_study_has_its_exact_posterior(measure, events):
    """Under a flat prior on an arm's log odds or log risk, its risk has a beta distribution."""
    risks = np.random.default_rng(1).beta(events, 40 - np.array(events) + (measure == "rr"), (10**6, 2))
    exact = np.diff(special.logit(risks) if measure == "or" else np.log(risks))
    found = cb.network(arms("events n", "A, {}, 40; B, {}, 40".format(*events)), measure=measure, **FIXED)
    levels = np.array([0.025, 0.5, 0.975])
    assert found.posterior["d[B]"].cdf(np.quantile(exact, levels)) == pytest.approx(levels, abs=0.005)


def test_a_common_effect_is_exact_however_badly_it_fits():
    """With rates, each study's split of its events is binomial. Here the two lie over 100 standard errors apart."""
    data = arms("events person_years", "A, 100000, 1; B, 110000, 1\nA, 20000, 1; B, 90000, 1")
    exact = special.logit(stats.beta(200_000, 120_000).ppf([0.5, 0.025, 0.975]))
    assert limits(cb.network(data, **FIXED).estimates["d[B]"]) == pytest.approx(exact, abs=2e-4)


def test_heterogeneity_that_no_study_informs_is_a_concern():
    assert "say almost nothing of heterogeneity" in cb.network(PARKINSONS[PARKINSONS.study < 3]).concerns[0]


def test_so_is_a_prior_on_tau_that_hides_a_clear_effect():
    """With a common effect, the ratio of C is its one study's: exp(-0.4), with limits 1.96 standard errors away."""
    data = pd.DataFrame({"treatment": list("BBC"), "comparator": "A", "log_hr": [0, 0.1, -0.4], "se": 0.1})
    assert "the hazard ratio for C would be 0.67 (0.55 to 0.82)" in cb.network(data, reference="A").concerns[0]


@pytest.mark.parametrize("names", ["ABCD", "DCBA", "CADB"])
def test_a_split_takes_both_arms_out_of_a_larger_trial_whatever_their_names(names):
    """By van Valkenhoef's rule. The indirect effect of B against A is along A-C, C-D and D-B, by weighted means."""
    text = "A, 0, 1; B, 1, 1; C, 5, 1; D, 8, 1\nA, 0, 1; C, 2, 1\nC, 0, 1; D, 1, 1\nD, 0, 1; B, 4, 1"
    data = arms("mean se", text.translate(str.maketrans("ABCD", names))).sample(frac=1, random_state=1)
    rows = table(cb.network(data, reference=names[0], common_effect=True, effect_prior="normal(0, sd=500)"), "splits")
    (row,) = rows[(rows.treatment == names[1]) & (rows.comparator == names[0])].itertuples()
    found = [row.direct_mean, row.direct_sd, row.indirect_mean, row.indirect_sd]
    assert found == pytest.approx([1, 2**0.5, 2 + (3 + 1) / 2 + 4, 5**0.5], abs=0.001)


def test_a_split_from_the_whole_networks_draws_is_the_exact_one():
    """With rates and a common effect, the direct ratio is beta-distributed odds, and so is each step of the rest."""
    data = arms("events person_years", "A, 9, 1; B, 14, 1\nA, 100, 1; C, 130, 1\nC, 120, 1; B, 105, 1")
    row = table(cb.network(data, reference="A", **FIXED), "splits").set_index(["treatment", "comparator"]).loc["B", "A"]
    risks = np.random.default_rng(1).beta([14, 130, 105], [9, 100, 120], (10**6, 3))
    direct, first, second = special.logit(risks).T
    for name, exact in (("direct", direct), ("indirect", first + second)):
        found = row[[f"{name}_{key}" for key in ("median", "lower", "upper")]].tolist()
        assert found == pytest.approx(np.quantile(exact, [0.5, 0.025, 0.975]), abs=0.12 * exact.std())
    assert row.p == pytest.approx(2 * np.mean(direct < first + second), abs=0.03)


@pytest.mark.parametrize("shape", [-0.3, 0.3, 0.9])
def test_pareto_k_is_that_of_arviz(shape):
    from arviz_stats.base import array_stats

    log_weights = np.log(stats.genpareto(shape).rvs(20_000, random_state=1))
    assert pareto_k(log_weights) == pytest.approx(array_stats.psislw(-log_weights)[1], abs=1e-6)
    assert pareto_k(log_weights) == pytest.approx(shape, abs=0.2)


def test_weights_that_are_tied_have_no_tail_unless_a_few_dwarf_them():
    assert pareto_k(np.zeros(1000)) == 0
    assert pareto_k(np.r_[np.zeros(997), 900, 901, 902]) == np.inf


def test_the_answers_weights_are_checked_for_a_heavy_tail():
    assert {check.name: check.status for check in thrombolytics().checks}["Pareto k"] == "pass"


@pytest.mark.parametrize("count", [6, 8, 10, 12])
def test_the_square_league_table_fits_across_a_page(count):
    rows = [
        {"study": study, "treatment": name, "mean": mean, "se": 0.2}
        for study in range(1, count)
        for name, mean in (("Placebo", 0), (f"Budesonide+{chr(64 + study) * 4}", -study / 5))
    ]
    report = cb.network(pd.DataFrame(rows), common_effect=True)
    square = next(section for section in report.sections if section.title == "League table").blocks[0]
    texts = cells(square, square.rows)
    (columns,) = fit_table(NumberedTable(1, "", list(square.columns), texts, numeric_columns(texts), False))
    assert columns.stacked == [False, *[True] * count]  # each estimate is above its interval


def test_a_split_leaves_out_a_pair_of_arms_with_no_events():
    data = arms("events n", "A, 0, 50; B, 0, 50; C, 4, 50\nA, 5, 60; C, 7, 60\nB, 6, 70; C, 9, 70")
    assert table(cb.network(data, common_effect=True), "splits").empty


def test_a_hazard_ratio_for_survival_cannot_be_desirable():
    data = pd.DataFrame({"treatment": ["B"], "comparator": "A", "log_hr": -0.4, "se": 0.1})
    with pytest.raises(cb.InputError, match="--outcome harmful"):
        cb.network(data, outcome="desirable", outcome_name="overall survival")


def league(report):
    rows = table(report, "league")
    return {(row.treatment, row.comparator): (row.median, row.lower, row.upper) for row in rows.itertuples()}


@functools.cache
def usual(name):
    data = {"counts": SMOKING[SMOKING.study < 9], "means": PARKINSONS, "contrasts": PARKINSONS_CONTRASTS}[name]
    return data, league(cb.network(data))


@pytest.mark.parametrize("name", ["counts", "means", "contrasts"])
@settings(max_examples=5)
@given(seed=st.integers(0, 1000))
def test_no_contrast_depends_on_the_reference_or_the_order_of_rows(name, seed):
    data, expected = usual(name)
    shuffled = data.sample(frac=1, random_state=seed)
    found = league(cb.network(shuffled, reference=shuffled.treatment.iloc[0]))
    assert found.keys() == expected.keys()
    assert np.array([found[pair] for pair in expected]) == pytest.approx(np.array([*expected.values()]), abs=1e-6)


@settings(max_examples=5)
@given(names=st.permutations("12345"), unit=st.sampled_from([0.001, 60]))
def test_nor_on_the_treatments_names_or_the_unit(names, unit):
    data, expected = usual("means")
    renamed = dict(zip("12345", names, strict=True))
    changed = data.assign(treatment=data.treatment.map(renamed), mean=unit * data["mean"], se=unit * data.se)
    found = league(cb.network(changed))
    for (treatment, comparator), summary in expected.items():
        assert np.array(found[renamed[treatment], renamed[comparator]]) / unit == pytest.approx(summary, abs=1e-4)


MEANS = arms("mean sd n", "A, 5, 2, 20; B, 4, 2.5, 22\nA, 7, 3, 50; B, 7.2, 3, 48\nA, 6, 2, 31; B, 4.1, 1.8, 30")
ESTIMATES = pd.DataFrame({"study": list("abcd"), "yi": [-5, -1, 2, -7], "sei": [2, 3, 2.5, 4]})


@pytest.mark.parametrize(
    ("data", "options", "tolerance"),
    [
        (MEANS, {"measure": "md"}, 1e-4),
        (MEANS, {"measure": "smd"}, 1e-4),
        (ESTIMATES, {}, 1e-4),
        (BCG.drop(columns="latitude"), {"measure": "or"}, 0.015),
        (BCG.drop(columns="latitude"), {"measure": "rr"}, 0.015),
    ],
)
def test_two_treatments_agree_with_meta(data, options, tolerance):
    if data is ESTIMATES:
        pooled, data = cb.meta(data), data.assign(treatment="B", comparator="A")
    else:
        pooled = cb.meta(data, control=data.treatment[0], **options)
    ours = cb.network(data, **options)
    effect, tau = ours.estimates.values()
    assert limits(effect) == pytest.approx(limits(pooled.estimates["mu"]), abs=tolerance)
    assert limits(tau) == pytest.approx(limits(pooled.estimates["tau"]), abs=tolerance)
    assert ours.values["effect_prior"] == pooled.values["mu_prior"]


def test_it_says_when_the_prior_alone_bounds_an_effect():
    data = arms("events n", "A, 5, 50; B, 0, 50\nA, 3, 80; B, 0, 75; C, 1, 80\nA, 7, 90; C, 0, 90\nC, 0, 9; D, 0, 9")
    report = cb.network(data, reference="A", common_effect=True)
    assert report.concerns[0].startswith("The prior alone bounds the effect of B and D against")
    assert report.ok and np.isfinite(report.values["dic"])
    assert "had the event ('4')" in report.reading


def test_a_study_that_fits_badly_is_named():
    data = arms("mean se", "A, 0, 0.1; B, 1, 0.1\n" * 30 + "A, 0, 0.3; B, 3, 0.3")
    report = cb.network(data, common_effect=True)
    assert report.tables["poor_fits"].study.tolist() == ["31"]
    assert "does not fit the study '31'" in report.concerns[0]


def test_empirical_priors_keep_to_their_scales():
    assert "rhodes()" in set(cb.network(MEANS, measure="smd").tables["sensitivity"].tau_prior)
    with pytest.raises(cb.InputError, match="odds ratio"):
        cb.network(SMOKING, measure="rr", tau_prior="turner()")


def test_the_command(cli, tmp_path):
    PARKINSONS.to_csv(path := tmp_path / "arms.csv", index=False)
    found = cli("network", path, "--reference", "2", "--outcome", "harmful", "--json").json
    assert set(found["estimates"]) == {"d[1]", "d[3]", "d[4]", "d[5]", "tau"}
    assert (found["concerns"], found["tables"]["ranks"][0]["treatment"]) == ([], "2")
    assert (len(found["tables"]["league"]), len(found["tables"]["splits"])) == (10, 4)  # gemtc splits 4 too
    assert "ranks" not in cli("network", path, "--json").json["tables"]
    done = cli("network", path, "--outcome", "desirable", "--figures", tmp_path, "--figure-format", "svg")
    assert done.status == 0 and {"network", "forest", "ranks", "splits"} <= {file.stem for file in tmp_path.iterdir()}
