"""`read_data` gives PyMC what the file says, or refuses."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clinbayes as cb
from clinbayes.tables import Content

COLUMNS = {"site": "name", "arm": ["placebo", "drug"], "events": "count out of n", "n": "count", "time": "positive"}
CLEAN = "site,arm,events,n,time\nZ,drug,3,40,1.5\nB,placebo,7,52,2.5\nA,drug,0,31,4\n"


def read(text, columns=COLUMNS, **options):
    return cb.read_data(Content("data.csv", text.encode()), columns, **options)


def test_counts_are_whole_and_labels_keep_their_order():
    data = read(CLEAN)
    assert (data.events.dtype, data.time.tolist()) == ("int64", [1.5, 2.5, 4])
    assert (list(data.site.cat.categories), data.arm.cat.codes.tolist()) == (["Z", "B", "A"], [1, 0, 1])
    assert str(data.attrs["reading"]).startswith("Read 3 rows from the columns 'site'")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        "Table 1\n\n" + CLEAN.replace("site,arm", "Site,ARM").replace("A,drug", "A, Drug"),
        CLEAN + "Total,,10,123,8\n",
        CLEAN + "All sites,,10,123,8\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_files_data(text):
    pd.testing.assert_frame_equal(read(text), read(CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",3,", ",2.7,", "is not a count"),
        (",3,", ",41,", "is more than the row's 'n'"),
        (",3,", ",-,", 'the keyword zero="VALUE"'),
        ("A,drug", "A,active", "is none of the levels"),
        ("placebo", "drug", "no complete row where 'arm' is 'placebo'"),
        ("A,", "z,", "is also in an earlier row"),
        ("2.5", "0", "must be above 0"),
        ("events", "deaths", "has no column 'events'"),
    ],
)
def test_what_pymc_would_misread_is_refused(old, new, message):
    with pytest.raises(cb.InputError, match=message):
        read(CLEAN.replace(old, new))


def test_the_advice_on_a_dash_works():
    assert read(CLEAN.replace(",0,", ",-,"), zero="-").events.tolist() == [3, 7, 0]


def test_an_event_coded_1_and_2_is_refused():
    with pytest.raises(cb.InputError, match="'2' is not 0 or 1"):
        read("time,status\n4,1\n9,2\n", {"time": "positive", "status": "binary"})


@pytest.mark.parametrize("kind", ["integer", "count out of nothing", ["a", "A"], [], float])
def test_an_unknown_kind_is_refused(kind):
    with pytest.raises(cb.InputError, match="cannot be read as"):
        read(CLEAN, {"events": kind})


def test_incomplete_rows_are_left_out_and_reach_the_report():
    import pymc as pm

    data = read(CLEAN + "C,drug,,18,1\n,placebo,2,25,1\n")
    assert (len(data), data.site.cat.codes.min()) == (3, 0)
    with pm.Model() as model:
        pm.Binomial("events", data.n, pm.Beta("p", 1, 1), observed=data.events)
    report = cb.analyse(model, reading=data.attrs["reading"])
    assert report.reading.endswith("2 rows were left out.")
    assert any("2 of the 5 rows" in concern for concern in report.concerns)
    assert "Row 5 is left out: 'events' is empty." in str(report)


@given(st.permutations(CLEAN.splitlines()[1:]))
def test_the_order_of_rows_never_flips_listed_levels(rows):
    data = read("\n".join([CLEAN.splitlines()[0], *rows]))
    assert data.events[data.arm.cat.codes == 0].tolist() == [7]


def test_two_outcomes_are_not_added_together():
    text = "arm,outcome,events\nplacebo,death,7\ndrug,death,3\nplacebo,stroke,12\ndrug,stroke,5\n"
    columns = {"arm": ["placebo", "drug"], "events": "count"}
    with pytest.raises(cb.InputError, match='the keyword where="VALUE"'):
        read(text, columns)
    assert read(text, columns, where="outcome=stroke").events.tolist() == [12, 5]


def test_an_arm_named_like_a_summary_is_a_concern_until_it_is_listed():
    text = "arm,y\nSingle,1.2\nCombined,2.5\nSingle,0.7\nCombined,3.1\n"
    (concern,) = read(text, {"arm": "label", "y": "number"}).attrs["reading"].concerns
    assert "list that column's levels" in concern
    assert len(read(text, {"arm": ["Single", "Combined"], "y": "number"})) == 4


def test_an_event_is_named_when_it_is_not_coded_1():
    assert read("status\n1\n2\n2\n", {"status": "event is 2"}).status.tolist() == [0, 1, 1]
    assert read("status\nDead\nalive\n", {"status": "event is dead"}).status.tolist() == [1, 0]
    for content in ("status\n0\n1\n2\n", "status\n0\n1\n"):
        with pytest.raises(cb.InputError, match="at most one other value"):
            read(content, {"status": "event is 2"})


def test_levels_listed_as_numbers_stay_numbers():
    assert (read("dose\n10\n20\n", {"dose": [20, 10]}).dose == 10).tolist() == [True, False]


def test_a_level_that_may_be_a_misspelling_is_a_concern():
    text = "sex,age\n" + "female,30\nmale,41\n" * 3 + "femal,52\n"
    (concern,) = read(text, {"sex": "label", "age": "number"}).attrs["reading"].concerns
    assert "'femal' (row 8)" in concern
    assert not read(text, {"sex": ["female", "male", "femal"], "age": "number"}).attrs["reading"].concerns
