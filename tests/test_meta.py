"""`meta` as users call it. Unless a comment says otherwise, expected values are from bayesmeta 3.4."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clinbayes as cb
from case_studies import eolia, meta_analysis

Y, SE = np.array([-0.5, -0.1, -0.7, 0.1, -0.3]), np.array([0.2, 0.25, 0.3, 0.15, 0.35])
PRIORS = {"mu_prior": "normal(mean=0, sd=2)", "tau_prior": "halfnormal(scale=0.5)"}

# Invented studies: label, events and total on treatment, and on control.
FIVE = [("Ash", 12, 101, 19, 99), ("Box", 8, 64, 14, 66), ("Oak", 0, 30, 4, 31), ("Élm", 21, 210, 30, 205)]
FIVE += [("Yew", 5, 48, 6, 47)]
ODDS_RATIOS = [(0.57, 0.4, 0.26, 1.24), (0.53, 0.48, 0.21, 1.37), (0.1, 1.51, 0.01, 1.95), (0.65, 0.3, 0.36, 1.17)]
ODDS_RATIOS += [(0.79, 0.64, 0.23, 2.81)]
SHOWN = [(*counts, *ratio) for counts, ratio in zip(FIVE, ODDS_RATIOS, strict=True)]
MEANS = [
    ("Ash", -8.1, 7.2, 40, -3.0, 7.9, 41),
    ("Box", -6.4, 6.8, 55, -4.1, 6.1, 52),
    ("Yew", -9.9, 8.5, 32, -2.7, 8.8, 30),
]


def lines(header, pattern, rows):
    return "\n".join(filter(None, [header, *(pattern.format(*row) for row in rows)])) + "\n"


REVMAN_5 = (
    "Comparison Number,Outcome Number,Subgroup Number,Name,Data Type,Effect Measure,Events 1,Mean 1,SD 1,Total 1,"
    "Events 2,Mean 2,SD 2,Total 2,Effect Estimate,SE,CI Start,CI End\n1,0,0,Drug,,,,,,,,,,,,,,\n"
    "1,1,0,Death,DIC,OR,46,,,453,73,,,448,0.58,,0.39,0.86\n1,1,1,Adults,,,20,,,165,33,,,165,0.55,,0.3,1.01\n"
    + lines("", "1,1,1,{},,,{},0,0,{},{},0,0,{},{},{},{},{}", SHOWN[:2])
    + "1,1,2,Children,,,26,,,288,40,,,283,0.6,,0.36,1.02\n"
    + lines("", "1,1,2,{},,,{},0,0,{},{},0,0,{},{},{},{},{}", [*SHOWN[2:], ("Unreported", *[0] * 8)])
    + "1,2,0,Pressure,CON,MD,,,,127,,,,123,-3.97,,-5.75,-2.18\n"
    + lines("", "1,2,0,{},,,0,{},{},{},0,{},{},{},{:.1f},1.7,,", [(*row, row[1] - row[4]) for row in MEANS])
    + "1,3,0,Survival,IV,Hazard Ratio,,,,0,,,,0,0.8,,0.7,1\n"
    + lines(
        "", "1,3,0,S,,,0,0,0,0,0,0,0,0,{},{},{},{}", np.c_[np.exp(Y), SE, np.exp(Y - 1.96 * SE), np.exp(Y + 1.96 * SE)]
    )
)
REVMAN_WEB = (
    "Analysis group,Analysis number,Analysis name,Subgroup,Applicability,Study,GIV Mean,GIV SE,Experimental mean,"
    "Experimental SD,Experimental cases,Experimental N,Control mean,Control SD,Control cases,Control N,O-E,Variance,"
    "Mean,CI start,CI end\n"
    + lines("", "1,1,Death,,SUBGROUP_AND_OVERALL,{},0.0,0.0,0.0,0.0,{},{},0.0,0.0,{},{},0.0,0.0,0.0,0.0,0.0", FIVE)
    + "1,1,Death,Old,SUBGROUP_ONLY,Ash,0.0,0.0,0.0,0.0,5,50,0.0,0.0,9,50,0.0,0.0,0.0,0.0,0.0\n"
    + lines("", "1,2,Pressure,,SUBGROUP_AND_OVERALL,{},0.0,0.0,{},{},0,{},{},{},0,{},0.0,0.0,0.0,0.0,0.0", MEANS)
    + lines("", "1,3,Survival,,SUBGROUP_AND_OVERALL,S,{},{},0,0,0,9,0,0,0,9,0,0,0,0,0", np.c_[Y, SE])
    + lines("", "1,4,Relapse,,SUBGROUP_AND_OVERALL,S,0,0,0,0,3,9,0,0,4,9,{},{},0,0,0", np.c_[Y / SE**2, SE**-2])
)


@pytest.fixture
def file(tmp_path):
    def write(text):
        (path := tmp_path / "studies.csv").write_text(text, encoding="utf-8")
        return path

    return write


def limits(summary):
    return [
        summary[key] if isinstance(summary, dict) else getattr(summary, key) for key in ("median", "lower", "upper")
    ]


def test_effect_sizes_match_metafor():
    table, means = ([12, 0, 5], [101, 30, 5], [19, 0, 3], [99, 31, 9]), (-8.1, 7.2, 10, -3, 7.9, 7)
    for found, expected in [
        (cb.effects.log_odds_ratio(*table), [-0.56614206, 0.03226086, 3.01693448, 0.39962591, 2.01606868, 1.61906721]),
        (cb.effects.log_risk_ratio(*table), [-0.479533, 0.0317487, 0.96281075, 0.34053328, 1.98405946, 0.44818054]),
        (cb.effects.risk_difference(*table), [-0.07310731, 0.00050403, 0.56666667, 0.05102076, 0.03150478, 0.18836529]),
        (
            cb.effects.log_rate_ratio([7, 0], [80.5, 20], [15, 3], [77, 25]),
            [-0.80659181, -1.7227666, 0.45773771, 1.51185789],
        ),
        (cb.effects.mean_difference(*means), [-5.1, 3.75495863]),
        (cb.effects.hedges_g(*means), [-0.64637169, 0.50511907]),
    ]:
        assert np.ravel(found[:2]) == pytest.approx(expected, abs=1e-8)


def test_classical_estimates_match_metafor():
    data = {"yi": Y, "sei": SE, "x": [1, 2, 4, 0, 9]}
    plain, adjusted = (cb.meta(data, moderator=names).tables["classical"][1:] for names in ((), "x"))
    expected = [[-0.2608712, 0.1600364, 0.2636921, 0.5679716], [-0.2591377, 0.1568211, 0.2544972, 0.5504763]]
    assert plain[["estimate", "se", "tau", "i2"]].to_numpy() == pytest.approx(np.array(expected), abs=1e-6)
    expected = [[-0.2895605, 0.1662144, 0.2669476], [-0.2892835, 0.1641020, 0.2603624]]
    assert adjusted[["estimate", "se", "tau"]].to_numpy() == pytest.approx(np.array(expected), abs=1e-6)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ({"estimate": Y, "se": SE}, {}),
        ({"yi": Y, "vi": SE**2}, {}),
        ({"TE": Y, "seTE": SE}, {"measure": "or"}),
        ({"effect": Y, "lower": Y - 1.644854 * SE, "upper": Y + 1.644854 * SE}, {"ci_level": 0.9}),
        ({"HR": np.exp(Y), "lower": np.exp(Y - 1.96 * SE), "upper": np.exp(Y + 1.96 * SE)}, {}),
        ({"estimate": np.exp(Y), "lower": np.exp(Y - 1.96 * SE), "upper": np.exp(Y + 1.96 * SE)}, {"measure": "rr"}),
        ({"OR": np.exp(Y), "se": SE}, {}),
        ({"estimate": np.exp(Y), "se": SE}, {"measure": "or", "scale": "ratio"}),
        ({"b": Y, "v": SE**2}, {"columns": {"estimate": "b", "variance": "v"}}),
    ],
)
def test_every_way_to_give_estimates(data, options):
    report = cb.meta(data, **options, **PRIORS)
    assert [*limits(report.estimates["mu"]), report.estimates["tau"].median] == pytest.approx(
        [-0.247, -0.658, 0.112, 0.277], abs=0.003
    )


@pytest.mark.parametrize(("count", "expected"), [(2, [-0.414, -1.082, 0.310]), (1, [-0.573, -1.589, 0.545])])
def test_very_few_studies(count, expected):
    report = cb.meta({"estimate": [-0.6, -0.2][:count], "se": [0.25, 0.3][:count]}, **PRIORS)
    assert limits(report.estimates["mu"]) == pytest.approx(expected, abs=0.003)
    assert "comes mostly from its prior" in str(report)


SHEET = lines(
    "Record,Study ID,died,N_drug,lost,N_usual",
    "7,{},{},{},{},{}",
    [*FIVE[:4], ("Gum", *["NA"] * 4), ("Box", *FIVE[4][1:])],
)
ROLES = ["events_treatment=died", "total_treatment=N_drug", "events_control=lost", "total_control=N_usual"]


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        (lines("slab,ai,bi,ci,di", "{},{},{},{},{}", [(s, a, n - a, c, m - c) for s, a, n, c, m in FIVE]), [], "Oak"),
        (
            lines(
                "studlab,event.e,n.e,event.c,n.c",
                "{},{},{},{},{}",
                [*FIVE, ("Total", 46, 453, 73, 448), ("RE Model", 1, 2, 1, 2)],
            ),
            [],
            "Row 7",
        ),
        (SHEET, [f"--column={role}" for role in ROLES], "Row 6 is left out"),
        (SHEET, [f"--column={role}" for role in ROLES], "share a label"),
        (REVMAN_5, ["--analysis", "1.1"], "'Children' is a pooled row"),
        (REVMAN_WEB, ["--analysis", "death"], "SUBGROUP_ONLY"),
    ],
    ids=["metafor", "meta", "gaps", "repeats", "RevMan 5", "RevMan Web"],
)
def test_counts_in_each_layout(cli, file, text, options, said):
    found = cli("meta", file(text), *options, "--likelihood", "normal", "--json").json
    estimates, notes = found["estimates"], " ".join(found["notes"])
    assert limits(estimates["mu"]) == pytest.approx([-0.5272, -1.0488, -0.0332], abs=0.003)
    assert limits(estimates["prediction"])[1:] == pytest.approx([-1.3712, 0.2681], abs=0.003)
    assert estimates["tau"]["median"] == pytest.approx(0.1867, abs=0.003)
    assert found["values"]["ratio"]["median"] == pytest.approx(np.exp(-0.5272), abs=0.003)
    assert said in notes
    assert "0.5 is added to each count of the study Oak" in notes


@pytest.mark.parametrize("text", [REVMAN_5, REVMAN_WEB], ids=["RevMan 5", "RevMan Web"])
def test_other_analyses_of_revman(file, text):
    means = cb.meta(file(text), analysis="1.2", mu_prior="normal(mean=0, sd=20)", tau_prior="halfnormal(scale=5)")
    found = [*limits(means.estimates["mu"]), means.estimates["tau"].median]
    assert found == pytest.approx([-4.358, -9.206, -0.029, 2.377], abs=0.01)
    for analysis in ["1.3", "1.4"][: 1 + (text is REVMAN_WEB)]:
        report = cb.meta(file(text), analysis=analysis, **PRIORS)
        assert limits(report.estimates["mu"]) == pytest.approx([-0.247, -0.658, 0.112], abs=0.003)
    with pytest.raises(cb.InputError, match=r"1\.1 Death; 1\.2 Pressure"):
        cb.meta(file(text))
    with pytest.raises(cb.InputError, match="holds means"):
        cb.meta(file(text), analysis="1.2", measure="or")


def test_the_measure_is_the_one_that_gives_the_file_s_own_estimates():
    frame = pd.DataFrame(FIVE, columns=["slab", "ai", "n1i", "ci", "n2i"]).drop(2)
    frame["yi"] = np.log(frame.ai / frame.n1i / (frame.ci / frame.n2i))
    assert cb.meta(frame).values["measure"] == "rr"
    assert cb.meta(frame.drop(columns="yi")).values["measure"] == "or"


def test_subgroups_are_analyses_of_their_own_rows(file):
    rows = cb.meta(file(REVMAN_5), analysis="1.1", subgroup="subgroup", likelihood="normal").tables["subgroups"]
    frame = pd.DataFrame(FIVE, columns=["slab", "ai", "n1i", "ci", "n2i"])
    fits = [cb.meta(part, likelihood="normal").posterior["mu"] for part in (frame[:2], frame[2:])]
    assert rows.subgroup.tolist() == ["Adults", "Children"]
    assert rows["median"].tolist() == pytest.approx([fit.ppf(0.5) for fit in fits])
    assert fits[0].expect(lambda mu: fits[1].cdf(mu + rows.difference_upper[1])) == pytest.approx(0.975, abs=1e-3)


def test_refits_are_analyses_of_their_own_rows():
    frame = pd.DataFrame({"study": list("abcde"), "yi": Y, "sei": SE, "year": [5, 1, 4, 2, 3]})
    report = cb.meta(frame, leave_one_out=True, cumulative="year", **PRIORS)

    def median(rows, **priors):
        return pytest.approx(cb.meta(rows, **PRIORS | priors).estimates["mu"].median)

    assert report.tables["leave_one_out"]["median"][3] == median(frame.drop(3))
    assert report.tables["cumulative"].study.tolist() == list("bdeca")
    assert report.tables["cumulative"]["median"][1] == median(frame.loc[[1, 3]])
    for row in report.tables["sensitivity"][:-1].itertuples():
        assert row.median == median(frame, mu_prior=row.mu_prior, tau_prior=row.tau_prior)


def test_bayes_factors_are_ratios_of_densities():
    # Savage and Dickey's identity, which takes no second fit.
    report = cb.meta({"yi": Y, "sei": SE}, **PRIORS)
    for key, name, prior in (("log_bf10", "mu", "mu_prior"), ("log_bf_heterogeneity", "tau", "tau_prior")):
        ratio = cb.as_prior(PRIORS[prior]).logpdf(1e-5) - report.posterior[name].logpdf(1e-5)
        assert report.values[key] == pytest.approx(ratio, abs=1e-3)


@given(st.permutations(range(5)), st.floats(1e-6, 1e6), st.booleans())
def test_units_order_and_sign_change_nothing(order, unit, flip):
    frame = pd.DataFrame({"estimate": Y, "se": SE, "dose": [1, 2, 4, 0, 9], "site": list("abcab")})
    other = frame.assign(estimate=(-unit if flip else unit) * Y, se=unit * SE, dose=7 + frame.dose * 1000).loc[order]
    one, two = (cb.meta(data, moderator=["dose", "site"]) for data in (frame, other))
    for name, factor in (("mu", 1), ("tau", 1), ("prediction", 1), ("dose", 1000)):
        assert two.estimates[name].sd * factor / unit == pytest.approx(one.estimates[name].sd, rel=1e-5)
    assert abs(two.estimates["mu"].median) / unit == pytest.approx(abs(one.estimates["mu"].median), rel=1e-5)
    assert two.values["log_bf10"] == pytest.approx(one.values["log_bf10"], abs=1e-5)


def test_defaults_follow_the_units_of_means():
    frame = pd.DataFrame(MEANS, columns=["study", "m1i", "sd1i", "n1i", "m2i", "sd2i", "n2i"])
    grams = frame.assign(**{name: 1000 * frame[name] for name in ("m1i", "sd1i", "m2i", "sd2i")})
    for measure, factor in (("md", 1000), ("smd", 1)):
        small, large = (limits(cb.meta(data, measure=measure).estimates["mu"]) for data in (frame, grams))
        assert large == pytest.approx(factor * np.array(small), rel=1e-6)


def test_moderators_recover_effects_that_precise_studies_fix():
    dose, site = np.arange(12.0), np.array(list("abc") * 4)
    y = 1 + 0.05 * dose + 0.3 * (site == "b") - 0.2 * (site == "c")
    found = cb.meta({"yi": y, "sei": [1e-3] * 12, "dose": dose, "site": site}, moderator=["dose", "site"]).estimates
    medians = [found[name].median for name in ("mu", "dose", "site[b]", "site[c]")]
    assert medians == pytest.approx([y.mean(), 0.05, 0.3, -0.2], abs=1e-4)


def test_the_prediction_becomes_a_prior_of_trial():
    data = {"log_rr": Y, "se": SE}
    whole, half = (cb.meta(data, trial_prior=weight) for weight in (1, 0.5))
    prior, x = cb.as_prior(str(whole.values["trial_prior"])), np.linspace(-2, 2, 41)
    assert prior.cdf(x) == pytest.approx(whole.posterior["prediction"].cdf(x), abs=0.005)
    assert half.values["trial_prior"].moments()[1] == pytest.approx(prior.moments()[1] * 2**0.5, rel=1e-4)
    assert "--measure rr" in str(whole)
    assert cb.trial(ratio=1, ci=(0.5, 2), prior=prior).estimates["rr"].median < 0.9
    assert cb.meta(data, robust=0.2).values["trial_prior"].weights[-1] == pytest.approx(0.2)


@pytest.mark.parametrize("prior", ["jeffreys", "gamma(shape=0.001, rate=0.001) on precision", "uniform(0, 4)"])
def test_unusual_priors_on_tau_give_a_whole_report(cli, file, prior):
    found = cli("meta", file("yi,sei\n-0.6,0.25\n"), "--tau-prior", prior, "--interval", "hdi", "--json")
    assert found.status == 0
    assert (found.json["values"]["log_bf10"] is None) == (prior == "jeffreys")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("yi,se\n-0.5,0.2\n0.1,0\n", "", "row 3, column 'se'"),
        ("estimate,sd\n-0.5,0.2\n0.1,0.3\n", "", "Say which is which"),
        ("estimate,se,variance\n-0.5,0.2,0.2\n0.1,0.3,0.3\n", "", "not the square"),
        ("estimate,se\n0.5,0.2\n0.9,0.3\n", "--measure or", "--scale ratio"),
        ("estimate,lower,upper\n0.57,0.26,1.24\n0.65,0.36,1.17\n", "", "For ratios, add --measure"),
        ("OR,lower,upper\n0.57,0.26,12.4\n", "", "typing slip"),
        ("OR,lower,upper\n0.57,1.24,0.26\n", "", "not below"),
        ("OR,se\n0.57,0.2\n", "--measure rr", "holds or"),
        ("rd,se\n-5,2\n", "", "0.05 for 5"),
        ("ai,n1i,ci,n2i\n12,10,3,10\n", "", "more than the arm's total"),
        ("ai,n1i,ci,n2i\n2.7,10,3,10\n", "", "not a count"),
        ("ai,n1i,ci,n2i\n0,0,3,10\n", "", "above 0"),
        ("ai,n1i,ci\n2,10,3\n", "", "total_control"),
        ("ai,n1i,ci,n2i\n2,10,3,10\n", "--measure md", "holds counts"),
        ("ai,n1i,ci,n2i\n2,10,3,10\n", "--likelihood poisson", "person-time"),
        ("ai,n1i,ci,n2i\n2,10,3,10\n", "--measure rd --threshold 5", "write 0.05"),
        ("ai,n1i,ci,n2i\n2,10,3,10\n", "--threshold -0.2", "odds ratio itself"),
        ("ai,n1i,ci,n2i\n2,10,3,10\n", "--trial-prior 50", "fraction"),
        ("ai,n1i,ci,n2i\n2,10,3,10\n", "--tau-prior jeffreys", "--likelihood normal"),
        ("yi,se\n-0.5,0.2\n", "--tau-prior normal(0,sd=1)", "negative"),
        ("yi,se\n-0.5,0.2\n", "--tau-prior beta(0.5,0.5)", "infinite"),
        ("yi,se\n-0.5,0.2\n", "--mu-prior uniform(-1,1)", "is normal"),
        ("yi,se\n-0.5,0.2\n", "--leave-one-out", "at least two"),
        ("yi,se\n-0.5,0.2\n", "--moderator dose", "no column"),
        ("yi,se,a,b\n-0.5,0.2,1,2\n0,1,2,4\n1,1,3,6\n", "--moderator a --moderator b", "determined by the others"),
        ("yi,se\n1e200,0.2\n", "", "proportion"),
    ],
)
def test_bad_input_is_refused(cli, file, text, options, message):
    found = cli("meta", file(text), *options.split())
    assert (found.status, found.out) == (2, "")
    assert message in found.err


def test_the_report_says_which_likelihood_and_why():
    sparse = {"study": ["a", "empty"], "ai": [12, 0], "n1i": [101, 30], "ci": [19, 0], "n2i": [99, 30]}
    assert "exact binomial, because 1 of 2 studies has a count under 5" in str(cb.meta(sparse))
    assert "0.5 is added to each count of the study empty" in str(cb.meta(sparse, likelihood="normal"))
    assert "normal, because no count is under 5" in str(cb.meta(pd.DataFrame(sparse)[:1]))


@pytest.mark.parametrize(("count", "name", "columns"), [(2, "forest", 5), (40, "forest", 5), (40, "shrunken", 6)])
def test_forest_text_never_overlaps(count, name, columns):
    rng = np.random.default_rng(1)
    labels = [f"$x$ <b>{'long name ' * (i % 7)}{i}" for i in range(count)]
    data = {"study": labels, "ai": rng.integers(5, 90, count), "n1i": 10_000, "ci": 40, "n2i": 9000}
    figure = cb.meta(data).figure(name)
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in [*figure.texts, *figure.axes[0].get_xticklabels()]]
    assert len(boxes) > columns * count
    assert all(box.count_overlaps(boxes) == 1 and box.x0 >= 0 and box.x1 <= figure.bbox.x1 for box in boxes)


def test_every_figure_is_drawn():
    frame = pd.DataFrame({"study": ["<i>", *"bcde"], "log_or": Y, "se": SE, "x": [1, 2, 4, 0, 9], "g": list("ababb")})
    report = cb.meta(frame, moderator=["x", "g"], leave_one_out=True)
    assert report.with_model().figures == [
        "forest",
        "shrunken",
        "bubble",
        "bubble_2",
        "leave_one_out",
        "heterogeneity",
        "funnel",
        "dag",
    ]
    page = report.to_html()
    assert page.count("data:image/svg") == 8
    assert "&lt;i&gt;" in page
    assert "Subgroup pooled" in [text.get_text() for text in cb.meta(frame, subgroup="g").figure("forest").texts]


def test_the_normal_likelihood_imports_nothing_heavy(file):
    code = (
        "import sys, clinbayes as cb; str(cb.meta(sys.argv[1]));"
        "print([m for m in ('pymc', 'pandas', 'scipy.stats', 'scipy.interpolate', 'matplotlib') if m in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", code, file("yi,vi\n-1,1\n0,2\n")], capture_output=True, text=True)
    assert done.stdout.strip() == "[]"


def test_the_case_study_reproduces_both_papers():
    report = meta_analysis.run()
    assert {check.status for check in report.checks} == {"pass"}
    assert sum("J Stat Softw" in check.source for check in report.checks) == 26
    assert sum("Pediatr Transplant" in check.source for check in report.checks) == 12
    assert report.probabilities["mu > 0"].value == pytest.approx(6.187e-5, rel=0.05)  # Röver 2020


def test_eolia_s_data_derived_priors():
    # By a separate grid integration of the same reconstruction.
    ours = [limits(row) for row in eolia.data_derived().blocks[-1].rows if row["source"] == "ours"]
    expected = [[0.709, 0.567, 0.926], [0.724, 0.567, 0.943], [0.740, 0.568, 0.972]]
    assert np.array(ours) == pytest.approx(np.array(expected), abs=1e-3)


def test_an_effect_has_one_number_of_decimals_throughout():
    report = cb.meta({"or": [0.2, 0.5, 0.45, 0.6], "lower": [0.05, 0.4, 0.35, 0.45], "upper": [0.8, 0.625, 0.58, 0.8]})
    pooled = "{median:.2f} ({lower:.2f} to {upper:.2f})".format(**report.values["ratio"])
    assert str(report).count(pooled) >= 3  # in the summary, among the estimates, and as stated among other priors
    assert "0.20 (0.05 to 0.80)" in str(report)


def test_the_answer_gives_a_moderators_effect():
    data = {"log_or": [-0.1, -0.3, -0.5, -0.7, -0.9, -1.1], "se": [0.1] * 6, "site": [*"aaabbb"]}
    answer = cb.meta(data, moderator="site", independent_rows=True).answer
    assert "the odds ratio is multiplied by 0.55 (" in answer  # exp(-0.9 + 0.3), from the two sites' means
    assert answer.endswith("where site is b rather than a.")


HAZARDS = {"HR": [0.61, 0.90, 0.50], "lower": [0.41, 0.55, 0.28], "upper": [0.90, 1.48, 0.89]}


def test_a_hazard_ratio_for_survival_is_of_death():
    with pytest.raises(cb.InputError, match="Give --outcome harmful"):
        cb.meta(HAZARDS, outcome="desirable", outcome_name="progression-free survival")
    report = cb.meta(HAZARDS, outcome="harmful", outcome_name="overall survival", treatment_name="chemotherapy")
    assert "overall survival is longer with chemotherapy" in report.answer


def test_the_answer_compares_the_subgroups():
    data = {"log_or": [-0.5, -0.5, 0.1, 0.1], "se": [0.2] * 4, "site": [*"aabb"]}
    report = cb.meta(data, subgroup="site", independent_rows=True)
    # Each subgroup has no heterogeneity and a variance of 0.02, so z = 0.6 / 0.2.
    assert report.values["subgroup_p"] == pytest.approx(0.0026998, rel=1e-4)
    assert "By site, the pooled odds ratio is" in report.answer and "p = 0.003" in report.answer


def test_the_table_and_the_concern_agree_on_an_outlier():
    data = {"study": [*"ABCDEF"], "log_or": [0.1, -0.1, 0.05, 0.0, -0.06, 3.0], "se": [0.1, 0.12, 0.2, 0.15, 0.1, 0.3]}
    report = cb.meta(data, independent_rows=True)
    table = report.tables["predictive_check"]
    assert table["study"][table["outlier"]].tolist() == ["F"]
    assert sum("is an outlier" in concern for concern in report.concerns) == 1


def test_studies_without_events_or_data_are_named_as_such():
    data = {"study": [*"ABCD"], "ai": [0, 4, 9, None], "n1i": [349, 50, 80, 40], "ci": [0, 7, 12, 3], "n2i": [151] * 4}
    report = cb.meta(data)
    assert "In 1 of the studies, neither arm had an event." in report.answer
    assert "The study “D” had no usable data" in report.answer
    assert "Not estimable" in str(report) and report.figure("forest").axes and report.figure("funnel").axes


def test_mean_differences_on_unlike_scales_are_doubted():
    arms = {"m1i": [1, 9, 60], "sd1i": [0.4, 8, 70], "m2i": [1.2, 10, 75], "sd2i": [0.5, 9, 66]}
    report = cb.meta(arms | {"n1i": [20, 30, 40], "n2i": [21, 31, 41]})
    assert any("different scales" in concern for concern in report.concerns)


def test_the_forest_plot_has_one_bar_for_a_study_and_the_first_table_has_the_subgroups():
    data = {"study": range(1, 6), "source": ["Ash", "Box", "Elm", "Oak", "Yew"], "site": list("aabbb")}
    report = cb.meta(data | {"log_or": Y, "se": SE}, subgroup="site")
    plain, shrunken = ({text.get_text() for text in report.figure(name).texts} for name in ("forest", "shrunken"))
    assert {*data["source"]} <= plain and "Shrunken\n(95% CrI)" in shrunken - plain
    summary = report.tables["summary"].set_index("name")["median"]
    assert [summary["mu[a]"], summary["mu[b]"]] == pytest.approx([*np.exp(report.tables["subgroups"]["median"])])
