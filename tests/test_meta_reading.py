"""How `meta` reads a table: it stops at two readings, checks what is said twice, and takes a row for a study.

The files are invented. Each is compared with the clean table that it stands for, and the centres with metafor's.
"""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clinbayes as cb
from clinbayes.analyses.meta.data import MetaRequest, read
from clinbayes.tables import Content

FAULTS = Path(__file__).parent / "faults"
COUNTS = "study,events_treatment,total_treatment,events_control,total_control"
CLEAN = f"{COUNTS}\nA,12,50,20,52\nB,8,40,14,41\nC,30,1200,45,1190\n"
# Their common-effect estimate is 0.706 (0.606 to 0.823), and DerSimonian and Laird's is 0.745 (0.508 to 1.094).
RATIOS = ["A,0.50,0.39,0.64", "B,0.90,0.65,1.25", "C,1.10,0.80,1.51", "D,0.62,0.42,0.92"]


def reading(text, file_options=None, **request):
    return read(Content("studies.csv", text.encode()), MetaRequest(**request), file_options or {})


def numbers(text, **request):
    studies = reading(text, **request).studies
    return np.array([studies.estimate, studies.se])


@pytest.fixture
def file(tmp_path):
    def write(text):
        if text.endswith(".csv"):
            return FAULTS / text
        (path := tmp_path / "studies.csv").write_text(text, encoding="utf-8")
        return path

    return write


@pytest.mark.parametrize(
    ("name", "options", "studies", "centre"),
    [
        ("meta-no-filter.csv", "--where outcome=death", 3, 0.576),
        ("meta-dash.csv", "--zero=-", 4, 0.30),
        ("meta-dash.csv", "--missing=-", 2, 0.77),
        ("meta-arm-rows.csv", "--control placebo", 3, 0.599),
        ("meta-empty-arm.csv", "", 3, 0.577),
        ("meta-ratio-se.csv", "", 3, 3.0),
    ],
)
def test_known_answers(cli, name, options, studies, centre):
    found = cli("meta", FAULTS / name, *options.split(), "--json").json
    median = found["values"]["ratio"]["median"]
    assert (found["values"]["studies"], median) == (studies, pytest.approx(centre, rel=0.03))
    assert found["reading"].startswith(f"Read {studies} studies from the column")


@pytest.mark.parametrize(
    ("name", "control", "clean"),
    [
        ("meta-arm-order.csv", "Placebo", f"{COUNTS}\nA,31,152,36,149\nB,44,310,66,305\nC,18,205,47,210"),
        ("meta-two-row-header.csv", None, f"{COUNTS}\nA,31,152,36,149\nB,44,310,66,305"),
        ("meta-subtotals.csv", None, f"{COUNTS}\nA,31,152,36,149\nB,44,310,66,305\nC,12,88,14,90\nD,9,61,13,60"),
        ("meta-slash.csv", None, f"{COUNTS}\nA,12,50,20,50\nB,8,40,14,41"),
        ("meta-interval-cell.csv", None, "HR,lower,upper\n0.75,0.55,1.02\n0.61,0.41,0.90"),
        ("meta-pooled-row.csv", None, "HR,lower,upper\n0.61,0.41,0.90\n0.90,0.55,1.48\n0.80,0.50,1.28"),
        ("meta-ratio-se.csv", None, "HR,se\n3.0,0.35\n2.5,0.4\n4.0,0.45"),
    ],
)
def test_a_file_gives_what_its_clean_form_gives(name, control, clean):
    assert numbers((FAULTS / name).read_text(), control=control) == pytest.approx(numbers(clean))


@pytest.mark.parametrize(
    ("text", "control"),
    [
        ('Trial,Placebo n/N,Aspirin n/N\nA,20/52 (38%),12 / 50\nB,14/41,8/40\nC,"45/1,190",30/1 200\nD,NR,NR', None),
        ("Trial,Drug,Usual care\nA,12/50,20/52\nB,8/40,14/41\nC,30/1200,45/1190\nBoth,50/1290,79/1283", None),
        ("study,stroke_events_t,n_t,stroke_events_c,n_c\nA,12,50,20,52\nB,8,40,14,41\nC,30,1200,45,1190", None),
        ("study,rx,r,n\nA,0,20,52\nB,1,8,40\nA,1,12,50\nC,1,30,1200\nC,0,45,1190\nB,0,14,41", "0"),
        ("study,arm,events,n\nA,x,12,50\n,usual,20,52\nB,y,8,40\n,usual,14,41\nC,x,30,1200\n,usual,45,1190", "usual"),
        (
            "study,pair,ai,n1i,ci,n2i\nA,x vs sham,12,50,20,52\nB,sham vs x,14,41,8,40\nC,x vs sham,30,1200,45,1190",
            "sham",
        ),
        (f"{COUNTS},OR\nA,12,50,20,52,0.51\nB,8,40,14,41,0.48\nC,30,1200,45,1190,0.65", None),
        (f"{COUNTS},women_t,women_c\nA,12,50,20,52,3,4\nB,8,40,14,41,5,6\nC,30,1200,45,1190,7,8", None),
    ],
)
def test_ways_to_write_counts(text, control):
    found, clean = numbers(text, control=control), numbers(CLEAN)
    assert np.sort(found) == pytest.approx(np.sort(clean))


@pytest.mark.parametrize(
    "text",
    [
        'Study,Mean difference (95% CI)\nA,-1.2 (-2.0--0.4)\nB,"0.5 [−0.5, 1.5]"\nC,Not estimable',
        "Study;MD\nA;-1,2 (95% CI -2,0 to -0,4)\nB;0·5 (–0·5–1·5)",
        "Study,MD,95% CI\nA,-1.2,-2.0 to -0.4\nB,0.5,(-0.5; 1.5)",
        "_meta_studylabel,_meta_es,_meta_se,_meta_cil,_meta_ciu\nA,-1.2,.40817,-2,-.4\nB,.5,.51021,-.5,1.5",
        "Study,MD (90% CI)\nA,-1.2 (-1.87138 to -0.52862)\nB,0.5 (-0.33923 to 1.33923)",
    ],
)
def test_ways_to_write_estimates(text):
    assert numbers(text) == pytest.approx(np.array([[-1.2, 0.5], [0.8 / 1.96, 1 / 1.96]]), abs=1e-4)


def test_one_limit_shows_the_scale_of_a_standard_error():
    assert numbers("HR,SE,lower\n3.0,1.05,1.51\n2.5,1.00,1.14")[1] == pytest.approx([0.35, 0.4])


def test_short_names_for_means():
    common_effect = cb.meta(FAULTS / "meta-hint.csv").tables["classical"].estimate[0]
    assert common_effect == pytest.approx(-1.69, abs=0.005)


def test_means_with_their_sds_in_one_cell():
    text = "study,Treatment mean (SD),n_t,Control mean (SD),n_c\nA,10.2 (3.1),21,12.9 ± 3.4,20"
    assert numbers(text).ravel() == pytest.approx([-2.7, (3.1**2 / 21 + 3.4**2 / 20) ** 0.5])


SIDE_BY_SIDE = "study,exp_ar_events,exp_deaths,exp_total,cont_ar_events,cont_deaths,cont_total\nA,14,6,61,15,7,40"


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        (SIDE_BY_SIDE, 2),
        ("study,deaths_t,strokes_t,n_t,deaths_c,strokes_c,n_c\nA,14,6,61,15,7,40", 2),
        ("study,HR,Adjusted HR,se\nA,0.7,0.8,0.2\nB,0.5,0.6,0.3", 2),
        ("study,OS HR,PFS HR\nA,0.75 (0.55-1.02),0.61 (0.41-0.90)", 2),
        ("study,x1i,n1i,t1i,x2i,n2i,t2i\nA,9,50,80,15,50,70", 2),
        ("meta-no-filter.csv", 3),
        ("study,week,yi,sei\nA,4,-0.5,0.2\nA,12,-0.3,0.2\nB,4,-0.1,0.3\nB,12,0.1,0.3", 3),
        ("study,what,ai,n1i,ci,n2i\nA,pain,9,50,15,51\nA,nausea,19,50,12,51", 3),
        ("study,dose,ai,n1i,ci,n2i\nA,low dose,9,48,15,51\nA,high dose,6,50,15,51", 3),
        ("outcome,ai,n1i,ci,n2i\ndeath,9,50,15,51\ncure,19,50,12,51", 3),
        ("study,type,estimate,lower,upper\nA,OR,0.75,0.55,1.02\nB,HR,0.61,0.41,0.90", 2),
        ("meta-arm-order.csv", 2),
        ("meta-arm-rows.csv", 2),
        ("meta-dash.csv", 2),
        ("study,treat1,treat2,TE,seTE\nA,x,y,-0.5,0.2\nB,y,x,0.3,0.2", 2),
        (f"{COUNTS},OR,se\nA,12,50,20,52,1.98,0.44", 2),
        (f"{COUNTS},HR,se\nA,12,50,20,52,0.6,0.4", 2),
        ("m1,s1,n1,m2,s2,n2,MD,se\n8,0.57,50,10,0.57,50,-2.0,0.80", 2),
        ("study,MD,se,lower,upper\nA,-1.2,3.1,-2.0,-0.4", 2),
        ("\n".join(["study,HR,lower,upper", *RATIOS, "Gesamt,0.71,0.61,0.82"]), 2),
    ],
)
def test_two_readings_stop_and_each_choice_works(cli, file, text, answers):
    path = file(text)
    stopped = cli("meta", path)
    assert (stopped.status, stopped.out) == (2, "")
    value = r"(?:'[^']*'|[\w=.-]*[\w-])"
    choices = re.findall(
        rf"(?:--(?:(?:column|where|control|measure|use) {value}|independent-rows|\w+=-) ?)+", stopped.err
    )
    medians = {
        cli("meta", path, *shlex.split(choice), "--json").json["estimates"]["mu"]["median"] for choice in choices
    }
    assert len(medians) == answers


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("study,HR,lower,upper\nB,0.90,0.55,1.48\nC,0.80,0.50,1.28\nD+L pooled ES,0.73,0.57,0.95", "", "its label"),
        ("study,Drug,Placebo\nA,12/50 (42%),20/50 (40%)", "", "percentage"),
        ("meta-one-arm.csv", "--control placebo --measure or", "arm=NAME"),
        ("ai,bi,n1i,ci,di,n2i\n5,40,50,8,42,50", "", "not the sum of the arm's events and non-events"),
        ("study,arm,events,n\nA,x,5,50\nA,y,6,50\nA,z,7,50", "--control z", "Choose two arms"),
        ("study,HR\nA,0.75 (0.55-1.02)\nB,0.61 (0.41-0.90)\nC,0.8", "", "row 4"),
        (CLEAN, "--threshold 80", "write 0.8"),
        ("meta-hint.csv", "--measure smd --threshold 5", "standard deviations"),
        (CLEAN, "--scale log", "Leave out --scale"),
        (CLEAN, "--ci-level 0.9", "Leave out --ci-level"),
        ("yi,sei\n-0.5,0.2", "--ci-level 0.9", "Leave out --ci-level"),
        ("meta-interval-cell.csv", "--ci-level 0.9", "names a 95% interval"),
        (CLEAN, "--control placebo", "Leave out --control"),
        ("meta-arm-order.csv", "--control sham", "Check --control"),
        ("ai,n1i,ci,n2i,x\n5,50,8,50,3", "--column sd_treatment=x", "no use for sd_treatment"),
        ("meta-no-filter.csv", "--subgroup outcome --leave-one-out", "needs an overall result"),
    ],
)
def test_what_cannot_be_honoured_stops(cli, file, text, options, message):
    found = cli("meta", file(text), *options.split())
    assert (found.status, found.out) == (2, "")
    assert message in found.err


@pytest.mark.parametrize("pooled", ["0.71,0.61,0.82", "0.75,0.51,1.09"], ids=["common", "random"])
@pytest.mark.parametrize("top", [False, True])
def test_a_pooled_row_is_never_a_study(pooled, top):
    def table(label):
        row = f"{label},{pooled}"
        return "\n".join(["study,HR,lower,upper", *([row, *RATIOS] if top else [*RATIOS, row])])

    for label in ("I-V pooled ES", "Total (95% CI)", "Overall (I2 = 82%)", "Meta-analysis", "All", "REML", ""):
        assert reading(table(label)).studies.labels == list("ABCD")
    for label in ("Synthèse", "This review", "Cochrane 2019"):
        with pytest.raises(cb.InputError, match="what pooling the rows next to it gives"):
            reading(table(label))


def test_a_trial_with_a_pooled_row_s_name_is_kept():
    assert len(reading("\n".join(["study,HR,lower,upper", *RATIOS, "ALL-HEART,0.72,0.45,1.15"])).studies) == 5


def test_outcomes_as_subgroups_are_never_pooled():
    path = FAULTS / "meta-no-filter.csv"
    report, alone = cb.meta(path, subgroup="outcome"), cb.meta(path, where={"outcome": "cure"})
    assert "mu" not in report.estimates
    assert report.estimates["mu[cure]"].median == pytest.approx(alone.estimates["mu"].median)


@given(st.lists(st.booleans(), min_size=3, max_size=3), st.permutations(range(6)))
def test_the_order_of_arms_and_rows_changes_nothing(flips, order):
    arms = [(("x", 12, 50), ("sham", 20, 52)), (("x", 8, 40), ("sham", 14, 41)), (("x", 30, 1200), ("sham", 45, 1190))]
    cells = [[",".join(map(str, arm)) for arm in pair] for pair in arms]
    wide = [
        ",".join([name, *(pair[::-1] if flip else pair)]) for name, pair, flip in zip("ABC", cells, flips, strict=True)
    ]
    long = [f"{name},{arm}" for name, pair in zip("ABC", cells, strict=True) for arm in pair]
    for lines in (["study,arm1,r1,n1,arm2,r2,n2", *wide], ["study,arm,events,n", *(long[i] for i in order)]):
        studies = reading("\n".join(lines), control="sham").studies
        assert studies.take(np.argsort(studies.labels)).arms.tolist() == reading(CLEAN).studies.arms.tolist()


ARMS = "events_treatment,total_treatment,events_control,total_control"
BY_AGE, BY_SEX = ["young,5,110,12,105", "old,9,90,18,97"], ["men,8,120,16,118", "women,6,80,14,84"]
BY_FACTOR = [f"age,{row}" for row in BY_AGE] + [f"sex,{row}" for row in BY_SEX]


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("factor,subgroup", BY_FACTOR, "divides one trial's patients in several ways"),
        ("Subgroup,Level", BY_FACTOR, "divides one trial's patients in several ways"),
        ("factor,subgroup", [BY_FACTOR[0], f",{BY_AGE[1]}", BY_FACTOR[2], f",{BY_SEX[1]}"], "in several ways"),
        ("study,variable,subgroup", [f"Alder,{row}" for row in BY_FACTOR], "divides the patients of 'Alder'"),
        ("subgroup", BY_AGE + BY_SEX, "'young' and 'old' add up to the same numbers as 'men' and 'women'"),
        ("study,subgroup", [f"Alder,{row}" for row in BY_AGE + BY_SEX], "the patients of 'Alder' would count"),
    ],
)
def test_a_trial_divided_in_two_ways_stops_and_the_advice_counts_it_once(cli, file, header, rows, message):
    path = file("\n".join([f"{header},{ARMS}", *rows]))
    found = cli("meta", path)
    assert found.status == 2 and message in found.err
    if not rows[1].startswith(","):
        advice = re.search(r"--where [^;.]+", found.err)[0]
        assert "2 studies of 402 patients" in cli("meta", path, *shlex.split(advice)).out


def test_one_trials_subgroups_are_studies_only_if_asked():
    with pytest.raises(cb.InputError, match="subgroups of one trial"):
        cb.meta("examples/invented_vaccine.csv")
    report = cb.meta("examples/invented_vaccine.csv", independent_rows=True)
    assert report.tables["studies"]["study"].tolist() == ["18 to 49", "50 to 69", "70 and over"]


def test_estimates_labelled_by_subgroup_are_doubted():
    assert "labelled as subgroups" in reading("\n".join(["subgroup,HR,lower,upper", *RATIOS])).concerns[0]


def test_ratios_beside_their_logarithms_name_the_measure_and_authors_replace_row_numbers():
    rows = [
        f"{i},Author {i},{1980 + i},{ratio},{np.log(ratio)},0.04" for i, ratio in enumerate([1.2, 0.8, 2, 1.5, 3], 1)
    ]
    studies = reading("\n".join(["study,author,year,or,yi,vi", *rows]), independent_rows=True).studies
    assert (studies.measure, studies.labels[0]) == ("or", "Author 1 1981")
    assert studies.estimate[2] == pytest.approx(np.log(2))


def test_metadats_short_headers():
    assert numbers("trial,OmE,V\nA,-2,16").ravel().tolist() == [-0.125, 0.25]
    assert numbers(CLEAN.replace(COUNTS, "study,x.nrt,n.nrt,x.ctrl,n.ctrl")) == pytest.approx(numbers(CLEAN))
