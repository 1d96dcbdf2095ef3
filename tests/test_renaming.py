"""A renamed column or value gives the result of a file that was edited in the same way."""

import pandas as pd
import pytest

import clinbayes as cb
from clinbayes.tables import read_table

CODED = "Trial 7\nid,rx,y,k:1\n" + "".join(f"{i},{i % 3 + 1},{int(i % 5 < 2)},{40 + i * 7 % 31}\n" for i in range(60))
NAMES = {"rx": "arm", "rx:1": "placebo", "rx:2.0": "low dose", "RX:3": "high dose", "k:1": "Karnofsky score"}


@pytest.fixture
def coded(tmp_path):
    (path := tmp_path / "coded.csv").write_text(CODED)
    return path


def test_a_report_is_that_of_the_edited_file(coded, cli):
    edited = pd.read_csv(coded, skiprows=1).rename(columns={"rx": "arm", "k:1": "Karnofsky score"})
    edited["arm"] = edited.arm.map({1: "placebo", 2: "low dose", 3: "high dose"})
    options = {"arm": "arm", "control": "placebo", "endpoint": "y", "kind": "binary", "outcome": "harmful"}
    expected = cb.trial(edited, covariates=["Karnofsky score"], **options)
    arguments = [f"--{key}={value}" for key, value in options.items()] + ["--covariate=Karnofsky score"]
    done = cli("trial", coded, *arguments, *(f"--rename={old}={new}" for old, new in NAMES.items()))
    assert "".join(expected.answer.split()) in "".join(done.out.split())
    assert "high dose" in expected.answer and coded.read_text() == CODED


def test_names_are_swapped_at_once_and_a_missing_value_stays_missing():
    table = pd.DataFrame({"arm": ["A", "B", "-99"], "y": [1, 0, 1]})
    sheet = read_table(table, {}, missing="-99", rename={"arm:A": "B", "arm:B": "A"})
    assert list(sheet.text("arm"))[:2] == ["B", "A"] and not sheet.text("arm")[2]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ({"arms": "arm"}, "no single column for 'arms'"),
        ({"rx:4": "placebo"}, "finds no '4' in 'rx'"),
        ({"rx": "y"}, "two columns the name 'y'"),
        ({"rx": " "}, "give 'rx' a name"),
    ],
)
def test_a_name_that_cannot_apply_is_refused(coded, names, cause):
    with pytest.raises(cb.InputError, match=cause):
        read_table(coded, {}, rename=names)
