"""The rules of reading, on the readers alone. The files are invented; expected values are counted from them."""

import io
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from clinbayes.analyses.growth.reader import read as growth
from clinbayes.analyses.ordinal import read as ordinal
from clinbayes.analyses.rates.data import read as rates
from clinbayes.core.errors import InputError
from clinbayes.tables import Content, read_table

FAULTS = Path(__file__).parent / "faults"
LEVELS = "dead,ill,well"


def file(text):
    return Content("data.csv", text.replace("|", "\n").encode())


def advised(read, source):
    """The conditions of --where that a refusal advises."""
    with pytest.raises(InputError) as error:
        read(source)
    return [
        shlex.split(part.split("; ")[0].split(". ")[0].rstrip("."))[0]
        for part in str(error.value).split("--where ")[1:]
    ]


def test_row_numbers_are_no_counts_and_visits_no_patients():
    text = (FAULTS / "ordinal-row-numbers.csv").read_text(encoding="utf-8")
    for header in ("N°", "N"):
        assert ordinal(file(text.replace("N°", header)), LEVELS, "placebo").count.sum() == 80
    for header in ("record_id", "Kennung"):
        visits = file((FAULTS / "ordinal-visits.csv").read_text().replace("record_id", header))
        where = advised(lambda source: ordinal(source, LEVELS, "placebo"), visits)[0]
        assert ordinal(visits, LEVELS, "placebo", where=where).reading.startswith("Read 80 patients")


def test_an_extra_column_is_ignored_but_a_forgotten_level_is_not():
    found = ordinal(FAULTS / "ordinal-extra.csv", "dead,dependent,limited,well", "usual")
    assert found.table.tolist() == [[31, 40, 27, 22], [19, 33, 35, 34]]
    with pytest.raises(InputError, match="column 'well'"):
        ordinal(FAULTS / "ordinal-extra.csv", "dead,dependent,limited", "usual")


def test_labelled_counts_keep_their_labels():
    counts = {"a": pd.Series(["well"] * 5 + ["dead"] * 3).value_counts(), "b": {"ill": 2, "Dead": 1, "well": 4}}
    assert ordinal(counts, LEVELS, "a").table.tolist() == [[3, 0, 5], [1, 2, 4]]


def test_growth_files():
    found = growth(FAULTS / "growth-summary-rows.csv")
    assert (len(found.names), found.concerns) == (8, ())
    text = (FAULTS / "growth-summary-rows.csv").read_text().replace("Mean", "Moyenne").replace("SD", "ET")
    assert growth(file(text)).names == found.names
    assert "--missing=-99" in growth(FAULTS / "growth-minus-99.csv").concerns[0]
    assert growth(FAULTS / "growth-minus-99.csv", missing="-99").value.tolist() == found.value.tolist()
    assert growth(FAULTS / "spaces.txt").time[:3].tolist() == [0, 7, 14]
    with pytest.raises(InputError, match="looks like a date"):
        growth(FAULTS / "growth-packed-dates.csv")


@pytest.mark.parametrize(
    ("text", "events"),
    [
        ("unit,outcome,events,n|A,x,1,50|A,y,7,50|B,x,2,60|B,y,9,60", [1, 2]),
        ("unit,Art,events,n|A,x,1,50|A,y,7,50|B,x,2,60|B,y,9,60", [1, 2]),
        ("unit,events,n|A,11,151|B,22,263|C,7,97|Gesamt,40,511", [11, 22, 7]),
        ("unit,events,n|A,1,50|NA,2,60|B,3,75|C,1,9", [1, 2, 3, 1]),
        ("unit,events,n,rate %|A,1,50,2.0|B,6,60,10.0|C,3,75,4.0|D,12,40,5.0", [1, 6, 3, 12]),
    ],
)
def test_the_advice_of_a_refusal_works(text, events):
    assert rates(file(text), where=advised(rates, file(text))[0]).events.tolist() == events


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("unit,month,events,n|A,1,1,50|A,2,3,50|B,1,2,60|B,2,7,60", {}),
        ("unit,month,events,n|A,1,1,50|,2,3,50|B,1,2,60|,2,7,60", {}),
        ("unit,events,n|A,1,50|A,3,52|North total,4,102|B,2,60|B,7,61|South total,9,121", {}),
        ("unit,events,n|A,4,50|A,-,52|B,9,61", {"zero": "-"}),
        ('"unit","events","n"|"A",4,50|NA,3,9|"NA",9,61', {}),
        (
            ",2030,,2031,|unit,events,n,events,n|A,1,5,4,50|B,1,5,9,70",
            {"columns": {"events": "2031 events", "total": "2031 n"}},
        ),
    ],
)
def test_ordinary_tables_of_rates(text, options):
    found = rates(file(text), **options)
    assert (found.events.tolist(), found.concerns) == ([4, 9], ())


def test_rates_that_are_doubted():
    assert rates(FAULTS / "rates-na.csv").names == ("A", "B", "D")
    assert "total of 14" in rates(file("unit,events,n|A,4,50|B,9,61|Total,14,111")).concerns[0]
    for text, cause in (("A,-,50|B,9,61", "--zero=-"), ("A,4,50|B,9,61|A,4,50", "copy")):
        with pytest.raises(InputError, match=cause):
            rates(file(f"unit,events,n|{text}"))


def test_an_encoding_is_named():
    source = Content("data.csv", "unit,events,n\nSüd,1,5\nB,2,9".encode("cp1252"))
    with pytest.raises(InputError, match="--encoding cp1252"):
        rates(source)
    assert rates(source, encoding="cp1252").names == ("Süd", "B")


def test_a_workbook_with_a_read_me_merged_labels_and_a_hidden_row():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me first"])
    page = book.create_sheet("Data")
    for row in (["unit", "events", "n"], ["A", 1, 50], [None, 3, 52], ["B", 9, 61]):
        page.append(row)
    page.merge_cells("A2:A3")
    page.row_dimensions[4].hidden = True
    book.save(saved)
    found = rates(Content("book.xlsx", saved.getvalue()))
    assert found.events.tolist() == [4, 9] and "row 4" in found.concerns[0]


def test_a_condition_that_is_not_understood_is_refused():
    for where in ("n>=5", "n", "unit=C"):
        with pytest.raises(InputError, match="--where"):
            read_table(file("unit,n|A,5|B,6"), {}, where=where)


@pytest.fixture
def trial():
    rng = np.random.default_rng(1)
    columns = {"arm": ["a", "b"], "outcome": LEVELS.split(","), "site": ["x", "y", "z"], "sex": ["f", "m"]}
    return pd.DataFrame({name: rng.choice(values, 90) for name, values in columns.items()}).assign(
        age=rng.uniform(30, 80, 90)
    )


@pytest.mark.parametrize(
    ("usual", "rare", "is_slip"),
    [("female", "femal", True), ("north", "nroth", True), ("male", "female", False), ("site A", "site B", False),
     ("stage II", "stage III", False), ("STEMI", "NSTEMI", False)],
)  # fmt: skip
def test_a_misspelt_level_stops(trial, usual, rare, is_slip):
    trial["x"] = [rare] + [usual] * 89
    if is_slip:
        assert advised(lambda source: ordinal(source, LEVELS, "a", ["x"]), trial) == ["x=*"]
    assert len(ordinal(trial, LEVELS, "a", ["x"], where="x=*" if is_slip else None).terms) == 1


def test_the_arm_under_another_name_stops(trial):
    with pytest.raises(InputError, match="another name"):
        ordinal(trial.assign(dose=5 * (trial.arm == "b")), LEVELS, "a", ["age", "dose"])


def test_interactions_and_splines_recover_known_effects(trial):
    from clinbayes.tables import covariates, terms

    sheet = read_table(trial.rename(columns={"age": "__import__('os')"}).assign(age=trial.age), {})
    assert len(terms.parse(sheet, ["__import__('os')"])) == 1

    def effects(text, y):
        coded = covariates.design(
            sheet, terms.parse(sheet, [text]), np.ones(90), covariates.Coding(reference="largest")
        )
        slopes = np.linalg.lstsq(coded.x, y - y.mean())[0]
        return {label: weights @ slopes for label, weights in coded.effects.items()}

    extra = {"x": 0.0, "y": 0.2, "z": 0.7}
    for label, value in list(effects("age:site", trial.age * trial.site.map(extra)).items())[3:]:
        assert value == pytest.approx(extra[label.split()[-3]] - extra[label.split()[-1]])
    for label, value in effects("bs(age, df=4)", trial.age**2).items():
        assert value == pytest.approx(float(label.split()[1]) ** 2 - float(label.split()[3]) ** 2, abs=0.05)
    assert effects("log(age)", 3 * np.log(trial.age)) == pytest.approx({"log(age)": 3})
    assert len(effects("site*bs(age)", trial.age)) == 11


def test_full_width_letters_are_the_same_label():
    assert rates(file("unit,events,n|A,1,50|\uff21,3,52|B,9,61")).events.tolist() == [4, 9]
