import csv
import datetime
import io
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from clinbayes.core.errors import InputError
from clinbayes.tables import cells, read_table

ROLES = {"unit": ["ward", "site"], "events": ["deaths", "cases"], "exposure": ["bed days"]}
CLEAN = "ward,deaths,bed days\nNorth,3,1200.5\nSüd,0,-80.25\n"


def read(text, **options):
    with pytest.MonkeyPatch.context() as patch:
        data = text if isinstance(text, bytes) else text.encode()
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return read_table("-", ROLES, **options)


def workbook(formats=(), **pages):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in pages.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
        for place, number_format in formats:
            page[place].number_format = number_format
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (CLEAN, (2, 3)),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), (2, 3)),
        (CLEAN.replace("\n", "\r"), (2, 3)),
        (CLEAN.replace(",", "\t"), (2, 3)),
        (CLEAN.replace(",", " | "), (2, 3)),
        (CLEAN.replace("\n", ",,\n"), (2, 3)),
        ("sep=;\nward;deaths;bed days\nNorth;3;1.200,5\nSüd;0;−80,25", (3, 4)),
        ('WARD , Deaths,Bed_Days\n "North" ,3.0,"1,200.5"\n\n,,\nSüd, 0 ,-8.025e1', (2, 5)),
        ("Deaths, by ward, 2031\n\n;ward;;deaths;bed.days\n;North;;3;1\u202f200,5\n;Süd;;0;-80,25", (4, 5)),
        ('"",ward,deaths,bed days\n1,North,3,1200.5\n2,Süd,0,-80.25', (2, 3)),
        ("ward\tdeaths\tbed days\n1\tNorth\t3\t1200.5\n2\tSüd\t0\t-80.25", (2, 3)),
        (CLEAN + "\nSource: ward books\n", (2, 3)),
    ],
)
def test_layouts_give_the_clean_result(text, rows):
    sheet = read(text)
    assert (sheet.rows, len(sheet.headers)) == (rows, 3)
    assert sheet.text("unit") == ["North", "Süd"]
    assert sheet.counts("events").tolist() == [3, 0]
    assert sheet.numbers("exposure").tolist() == [1200.5, -80.25]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('ward,deaths\nA,"1,234"', r"standard input, row 2, column 'deaths': '1,234' may have .* Write 1234"),
        ("ward;deaths\nA;1.000", "thousands separator or a decimal mark"),
        ("ward,deaths\nA,1.000", "thousands separator or a decimal mark"),
        ('ward,deaths\nA,1.000\nB,"2,0"', "thousands separator or a decimal mark"),
        ("ward;deaths\nA;1,0\nB;2,0\nC;3.0", "row 4.*another decimal mark"),
        ("ward,deaths\nA,1\n\nB,2.5", "row 4.*not a count"),
        ("ward,deaths\nA,-1", "not a count"),
        ("ward,deaths\nA,12%", "percent sign"),
        ("ward,deaths\nA,03.04.2031", "date"),
        ("ward,deaths\nA,inf", "not finite"),
        ("ward,deaths\nA,1e999", "not finite"),
        ("ward,deaths\nA,1_0", "not a number"),
        ("ward,deaths\nA," + "x" * 999, r"'x{47}\.\.\.' is not a number"),
        ("ward,deaths\nA,1\nB,1,5", "row 3: 3 cell"),
        ("ward,deaths,note\nA,1,\nB,1,5,", "row 3: 4 cell"),
        ("ward,deaths\nA,1\nB\nC,2", "row 3: 1 cell"),
        ('deaths,ward\n1,"A\n2,B\n', "row 2: a quotation mark"),
        ('ward,deaths\nA,1\n",2\n",3\n', "row 3: a quotation mark"),
        ("ward,deaths,cases\nA,1,2", "'deaths', 'cases'. Choose one with --column events=NAME"),
        ("ward,deaths,deaths\nA,1,2", "its own header"),
        ("ward,deaths (%)\nA,1", r"columns are 'ward', 'deaths \(%\)'.*--column events=NAME"),
        ("ward,deaths\n", "no rows of data"),
        ("", "no rows of data"),
        (CLEAN.encode("cp1252"), "row 3.*CSV UTF-8"),
        (CLEAN.encode("utf-16-le"), "CSV UTF-8"),
        (b"PK\x03\x04broken", "not a readable XLSX"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(text).counts("events")


def test_decimal_mark_comes_from_the_separator_and_other_cells():
    assert read("ward,bed days\nA,1.234").numbers("exposure") == 1.234
    assert read("bed days\n1,5\n2,5").numbers("exposure").tolist() == [1.5, 2.5]
    assert read("ward;bed days\nA;1,234").numbers("exposure") == 1.234
    assert read("deaths;bed days\n1.234;0,5").counts("events") == 1234
    assert read('deaths,bed days\n"1,234",0.5').counts("events") == 1234
    assert read("ward\tbed days\nA\t1,234\nB\t0,5").where([True, False]).numbers("exposure") == 1.234


def test_choice_beats_own_name_beats_usual_name():
    text = "ward,site,Events,deaths,age\nA,B,1,2,60"
    assert read(text).header("events") == "Events"
    assert read(text).has("unit", "AGE")
    sheet = read(text, columns={"events": "DEATHS", "exposure": "site"})
    assert (sheet.header("events"), sheet.header("unit")) == ("deaths", "ward")
    with pytest.raises(InputError, match="roles are 'unit', 'events', 'exposure'"):
        read(text, columns={"dose": "age"})
    with pytest.raises(InputError, match=r"no column 'sex'\. Its columns are 'ward'"):
        read(text, also=["sex"])


def test_neither_a_title_nor_a_label_is_taken_for_the_header():
    assert read("Deaths\nplace,died\nA,1").headers == ("place", "died")
    assert read("place,died\nA,1\nSite,2").rows == (2, 3)
    assert read("Made by,Ann\nplace,age\nA,1", columns={"unit": "place"}, also=["age"]).rows == (3,)


def test_every_row_left_out_is_noted():
    whole = read("Audit\nward,deaths\nNA,1\nB,\nC,n/a\n,4\nSumner,2\nTotal (all),7\n\nDraft", where="ward=*")
    assert_array_equal(whole.counts("events"), [1, np.nan, np.nan, 4, 2, 7])
    sheet = whole.without_totals("unit").complete("unit", "events")
    assert (sheet.text("unit"), sheet.rows, len(whole.notes)) == (["NA", "Sumner"], (3, 7), 2)
    assert sheet.notes == (
        "Row 1 is above the header, so it is not data.",
        "Row 10 is left out: it is a note under the table.",
        "Row 8 is left out: 'Total (all)' marks a summary row.",
        "Row 4 is left out: 'deaths' is empty.",
        "Row 5 is left out: 'deaths' is missing ('n/a').",
        "Row 6 is left out: 'ward' is empty.",
    )
    sheet.refuse([False, False], "events", "is too many")
    with pytest.raises(InputError, match=r"row 7, column 'deaths': '2' is too many\.$"):
        sheet.refuse(sheet.counts("events") > 1, "events", "is too many")
    with pytest.raises(InputError, match=r"row 6.*needs a label"):
        whole.labels("unit")


def test_labels_and_covariates():
    sheet = read("ward,age,bmi\nWest\u00a0A,61,20\n007,NA,2O\nwest  a,70,22\nNone,55,23")
    codes, names = sheet.labels("unit")
    assert (codes.tolist(), names) == ([0, 1, 0, 2], ("West A", "007", "None"))
    assert sheet.notes == ("In 'ward', 'west a' is read as 'West A'.",)
    assert (sheet.is_numeric("age"), sheet.is_numeric("unit")) == (True, False)
    with pytest.raises(InputError, match="row 3, column 'bmi': '2O'"):
        sheet.is_numeric("bmi")


def test_text_in_a_workbook_that_may_have_a_thousands_point_is_refused():
    rows = [["ward", "bed days"], ["A", "6.530"], ["B", "7.537"], ["C", 215]]
    with pytest.raises(InputError, match="Write 6530"):
        read(workbook(Data=rows)).numbers("exposure")
    settled = read(workbook(Data=[*rows, ["D", "2.5"], ["E", 1.234]]))
    assert_array_equal(settled.numbers("exposure"), [6.53, 7.537, 215, 2.5, 1.234])


def test_a_level_takes_its_commonest_spelling_and_an_accents_form_needs_no_note():
    sheet = read("ward,deaths\nSÜD,1\nOst,1\nSu\u0308d,2\nSüd,3")
    codes, names = sheet.labels("unit")
    assert (codes.tolist(), names) == ([0, 1, 0, 0], ("Süd", "Ost"))
    assert sheet.notes == ("In 'ward', 'SÜD' is read as 'Süd'.",)


def test_a_row_of_nothing_but_dashes_is_left_out_and_full_width_numbers_are_read():
    sheet = read("ward,deaths,bed days\n,-,-\nA,1,\uff12\uff0e\uff15").complete(*ROLES, nil=["events"])
    assert (sheet.numbers("exposure").tolist(), sheet.notes) == ([2.5], ("Row 2 is left out: 'ward' is empty.",))


def test_workbooks():
    rows = [["Audit"], [], [None, "ward", "deaths", "bed days"], [None, "007", 3, 1.234], [None, 8, "4"]]
    sheet = read(workbook(Data=rows))
    assert (sheet.rows, sheet.text("unit")) == ((4, 5), ["007", "8"])
    assert_array_equal(sheet.numbers("exposure"), [1.234, np.nan])
    both = workbook(Data=rows, Key=rows)
    assert read(both, sheet="data").counts("events").tolist() == [3, 4]
    for choice in (None, "Other"):
        with pytest.raises(InputError, match="--sheet NAME from 'Data', 'Key'"):
            read(both, sheet=choice)


@pytest.mark.parametrize(
    ("value", "style", "message"),
    [("=1+1", "0", "no saved value"), (0.12, "0%", "percent"), (datetime.date(2031, 3, 4), "d-mmm", "date")],
)
def test_workbook_cells_that_are_not_plain_numbers(value, style, message):
    sheet = read(workbook([("B2", style)], Data=[["ward", "deaths"], ["A", value]]))
    assert sheet.text("unit") == ["A"]
    with pytest.raises(InputError, match=f"sheet 'Data', row 2, column 'deaths'.*{message}"):
        sheet.numbers("events")


def test_data_frames_keep_precision_and_are_not_changed():
    columns = {"deaths": pd.array([1, None], dtype="Int64"), "bed days": [0.1 + 0.2, 1.234]}
    frame = pd.DataFrame(columns, index=pd.Index([7.0, 8.0], name="Ward"))
    before = frame.copy()
    sheet = read_table(frame, ROLES)
    assert (sheet.text("unit"), sheet.complete("events").rows) == (["7", "8"], (1,))
    assert sheet.numbers("exposure").tolist() == [0.1 + 0.2, 1.234]
    pd.testing.assert_frame_equal(frame, before)


def test_limits_and_missing_files(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path / "absent.csv", ROLES)
    with pytest.raises(InputError, match="more than 1,000,000 rows"):
        read("deaths\n" + "1\n" * 1_000_001)
    monkeypatch.setattr(cells, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="more than 10 bytes"):
        read(CLEAN)


def test_a_csv_needs_neither_pandas_nor_openpyxl(tmp_path):
    (path := tmp_path / "wards.csv").write_text(CLEAN, encoding="utf-8")
    code = (
        "import sys; from clinbayes.tables import read_table;"
        "assert read_table(sys.argv[1], {}).counts('deaths').tolist() == [3, 0];"
        "assert not {'pandas', 'openpyxl'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)


LABELS = st.text("abÉ0,;|\"'", min_size=1, max_size=6)
RECORDS = st.tuples(LABELS, st.integers(0, 10**9), st.floats(allow_nan=False, allow_infinity=False))


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(RECORDS, min_size=1, max_size=6), st.sampled_from([",.", ";,", "\t.", "|."]), st.booleans())
def test_round_trip(records, marks, titled):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=marks[0])
    writer.writerows([["Audit; wards, 2031"]] * titled + [["Ward", "Deaths", "Bed days"]])
    writer.writerows((label, count, repr(value).replace(".", marks[1])) for label, count, value in records)
    sheet = read(file.getvalue())
    found = zip(sheet.text("unit"), sheet.counts("events"), sheet.numbers("exposure"), strict=True)
    assert list(found) == records
