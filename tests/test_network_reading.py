"""The layouts of a network's file, and the slips in one."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import clinbayes as cb
from tests.networks import DIABETES, DIETARY_FAT, PARKINSONS, PARKINSONS_CONTRASTS, SMOKING, arms


def effects(data, **options):
    """Of the common-effect model."""
    report = cb.network(data, common_effect=True, effect_prior="normal(mean=0, sd=10)", **options)
    return np.array([(each.mean, each.sd) for each in report.estimates.values()])


def wide(data, names, keep=()):
    """A row for each study, with ``names`` by column as patterns of the arm's number."""
    numbered = data.assign(arm=data.groupby("study").cumcount() + 1).set_index(["study", *keep, "arm"])
    table = numbered[list(names)].unstack()
    table.columns = [names[column].format(arm) for column, arm in table.columns]
    return table.reset_index()


def pairs(data):
    """Every two arms of each study."""
    both = data.reset_index().merge(data.reset_index(), on="study", suffixes=("1", "2"))
    return both[both.index1 < both.index2].drop(columns=["index1", "index2"])


PAIRS = pairs(PARKINSONS).eval("TE = mean1 - mean2").eval("seTE = (se1**2 + se2**2) ** 0.5")
NETMETA = PAIRS.rename(columns={"study": "studlab", "treatment1": "treat1", "treatment2": "treat2"})[
    ["studlab", "treat1", "treat2", "TE", "seTE"]
]
AGAINST = NETMETA.rename(columns={"treat1": "treatment", "treat2": "comparator", "TE": "md", "seTE": "se"})
LOGS = AGAINST.assign(lower=AGAINST.md - 1.959964 * AGAINST.se, upper=AGAINST.md + 1.959964 * AGAINST.se)
RATIOS = LOGS[["studlab", "treatment", "comparator"]].assign(
    HR=np.exp(LOGS.md), lower=np.exp(LOGS.lower), upper=np.exp(LOGS.upper)
)
BUGS_CONTRASTS = wide(PARKINSONS_CONTRASTS, {"treatment": "t[,{}]", "diff": "y[,{}]", "se": "se[,{}]"})
SAME_MEANS = {
    "gemtc": PARKINSONS.rename(columns={"se": "std.err"}),
    "wide": wide(PARKINSONS, {"treatment": "Treatment{}", "mean": "y{}", "se": "se{}"}),
    "netmeta": NETMETA,
    "comparator": AGAINST,
    "ratios with limits": RATIOS,
    "baseline of 0": PARKINSONS_CONTRASTS.fillna(0),
    "WinBUGS": BUGS_CONTRASTS.assign(V=BUGS_CONTRASTS["se[,1]"] ** 2).drop(columns=["y[,1]", "se[,1]", "study"]),
    "codes with a point": PARKINSONS.assign(treatment=PARKINSONS.treatment + ".0"),
}


@pytest.mark.parametrize("layout", SAME_MEANS)
def test_every_layout_of_means_gives_one_result(layout):
    assert effects(SAME_MEANS[layout]) == pytest.approx(effects(PARKINSONS), abs=5e-4)


SAME_COUNTS = {
    "MetaInsight": wide(SMOKING, {"treatment": "T.{}", "events": "R.{}", "patients": "N.{}"}),
    "pairs of arms": pairs(SMOKING.rename(columns={"patients": "n"})),
    "authors and years": SMOKING.assign(study="Author " + (SMOKING.study // 2).astype(str), year=SMOKING.study % 2),
    "case": SMOKING.assign(treatment=[*SMOKING.treatment[:-1], SMOKING.treatment.iloc[-1].upper()]),
}


@pytest.mark.parametrize("layout", SAME_COUNTS)
def test_every_layout_of_counts_gives_one_result(layout):
    assert effects(SAME_COUNTS[layout]) == pytest.approx(effects(SMOKING), abs=1e-9)


def test_a_winbugs_table_as_it_is_saved(tmp_path):
    table = wide(DIABETES, {"treatment": "t[,{}]", "events": "r[,{}]", "n": "n[,{}]"}, ["years"]).drop(columns="study")
    text = table.rename(columns={"years": "time[]"}).to_csv(sep=" ", index=False, na_rep="NA")
    (path := tmp_path / "data.txt").write_text(f"{text}END\n")
    assert effects(path, measure="hr") == pytest.approx(effects(DIABETES, measure="hr"), abs=1e-9)


@pytest.mark.parametrize(
    ("data", "column", "measure"), [(DIABETES, "years", "or"), (DIETARY_FAT, "person_years", "irr")]
)
def test_a_column_called_time_is_told_by_its_values(data, column, measure):
    shuffled = data.rename(columns={column: "time"}).sample(frac=1, random_state=1)
    assert cb.network(shuffled, common_effect=True).values["measure"] == measure


def edited(data, row, **cells):
    data = data.copy()
    data.loc[row, list(cells)] = list(cells.values())
    return data


DRUGS = {"1": "Placebo", "2": "Pramipexole", "3": "Ropinirole", "4": "Bromocriptine", "5": "Cabergoline"}
NAMED = PARKINSONS.assign(treatment=PARKINSONS.treatment.map(DRUGS))
# Each stops with these words, and runs with the option that its message gives.
ADVISED = {
    "disconnected": (
        NAMED[~NAMED.study.isin([3, 4, 5])],
        r"2 parts, which are \(1\) 'Placebo', 'Pramipexole', 'Ropinirole'; \(2\) 'Bromocriptine', 'Cabergoline'",
    ),
    "misspelt": (edited(NAMED, 9, treatment="Ropinerole"), "'Ropinerole' may be another spelling of 'Ropinirole'"),
    "hyphen": (NAMED.replace({"Placebo": "t-PA", "Cabergoline": "tPA"}), "another spelling"),
    "combination": (NAMED.replace({"Placebo": "A + B", "Cabergoline": "B + A"}), "another spelling"),
    "one code": (
        edited(NAMED.assign(treatment_code=PARKINSONS.treatment), 0, treatment="Sham"),
        "same 'treatment_code'",
    ),
    "copy": (pd.concat([NAMED, NAMED[:1]]), "has this arm twice"),
    "outcomes": (pd.concat([NAMED.assign(outcome="pain"), NAMED.assign(outcome="sleep")]), "rows of several kinds"),
    "no covariance": (edited(PARKINSONS_CONTRASTS, 4, se=np.nan), "contrasts are correlated"),
    "direction": (NETMETA.rename(columns={"treat1": "t1", "treat2": "t2", "TE": "md"}), "which way its contrasts run"),
    "logs or ratios": (AGAINST.assign(md=AGAINST.md.abs())[:2].rename(columns={"md": "effect"}), "Say which with"),
}


@pytest.mark.parametrize("slip", ADVISED)
def test_a_slip_stops_the_command_and_its_advice_works(cli, tmp_path, slip):
    data, words = ADVISED[slip]
    data.to_csv(path := tmp_path / "data.csv", index=False)
    done = cli("network", path)
    assert done.status == 2 and re.search(words, done.err)
    advice = re.findall(r"(--[\w-]+):? ('[^']+'|[\w=.]*\w)", done.err)
    options = [part for pair in (advice[:1] if slip == "outcomes" else advice) for part in shlex.split(" ".join(pair))]
    assert cli("network", path, *options, *["--scale", "log"] * (slip == "logs or ratios")).status == 0


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (edited(SMOKING, 0, events=999), {}, "row 1, column 'events': '999' is more than"),
        (edited(NETMETA, NETMETA.index[2], TE=-2.3), {}, "does not follow from its study's other contrasts"),
        (edited(PARKINSONS_CONTRASTS, 4, se=0.9), {}, "leave one of its arms no variance"),
        (edited(PARKINSONS_CONTRASTS, 5, diff=np.nan), {}, "2 baseline arms"),
        (pd.concat([NETMETA, NETMETA[:1]]), {}, "repeats a treatment or a comparison"),
        (arms("events n", "A, 0, 9; B, 0, 9"), {}, "nothing to compare"),
        (SMOKING.assign(age=range(50)), {"moderator": "age"}, "differs within its study"),
        (arms("mean se", "1 | A, 0, 1; B, 1, 1\n2 | A, 0, 1; C, 2, 1", "age"), {"moderator": "age"}, "cannot be told"),
        (SMOKING, {"reference": "Placebo"}, "no treatment 'Placebo'. The treatments are 'Group counselling'"),
        (SMOKING, {"measure": "md"}, "no results that give --measure md"),
        (SMOKING, {"common_effect": True, "tau_prior": "halfnormal(scale=1)"}, "no heterogeneity"),
        (SMOKING, {"baseline_risk": 7}, "For 7% write 0.07"),
        (SMOKING, {"scale": "log"}, "for contrasts"),
        (SMOKING, {"control": "Self-help"}, "use --reference"),
        (PARKINSONS, {"baseline_risk": 0.1}, "odds, risk or hazard ratio"),
        (arms("mean se", "\n".join(f"0, 0, 1; {i}, 1, 1" for i in range(1, 99))), {}, "99 treatments; the limit is 80"),
    ],
)
def test_refusals(data, options, words):
    with pytest.raises(cb.InputError, match=words):
        cb.network(data, **options)


def test_a_study_left_with_one_arm_is_left_out_and_noted():
    report = cb.network(edited(PARKINSONS, 0, mean=np.nan))
    assert report.values["studies"] == 6
    assert "2 rows were left out. This excludes one study without complete data for two treatments (" in report.reading


def test_a_split_that_would_disconnect_the_network_is_not_made():
    """One three-arm trial is a loop that cannot disagree with itself, and D hangs on one comparison."""
    report = cb.network(arms("mean se", "A, 0, 1; B, 1, 1; C, 2, 1\nC, 0, 1; D, 1, 1\nC, 0, 1; D, 2, 1"))
    assert report.tables["splits"].empty


def test_every_trial_may_have_three_arms():
    data = arms("mean se", "A, 0, 1; B, 1, 1; C, 2, 1\nA, 0, 1; B, 1, 1; D, 3, 1\nB, 0, 1; C, 1, 1; D, 2, 1")
    splits = cb.network(data, common_effect=True, effect_prior="normal(mean=0, sd=1000)").tables["splits"]
    assert len(splits) and splits.p.tolist() == pytest.approx([1] * len(splits), abs=1e-3)  # the means agree exactly
