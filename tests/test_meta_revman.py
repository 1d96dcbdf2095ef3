"""RevMan's exports, with invented data. The estimates in them are worked by hand from RevMan's published formulas."""

import zipfile
from math import exp
from pathlib import Path

import numpy as np
import pytest

import clinbayes as cb

FAULTS = Path(__file__).parent / "faults"
HEADER = (FAULTS / "revman-filler.csv").read_text().splitlines()[0]
SETTINGS = "Analysis group,Analysis number,Analysis name,Effect measure,Overall estimates,Swap event and non-event\n"


def export(*rows):
    """The data rows of analysis 1.1, with zeros for whatever a row leaves out."""
    blank = {"Analysis group": 1, "Analysis number": 1, "Analysis name": "Falls", "Subgroup": "", "Weight": ""}
    filled = [blank | {"Study": f"S{i}"} | row for i, row in enumerate(rows)]
    return "\n".join([HEADER, *(",".join(str(row.get(key, 0)) for key in HEADER.split(",")) for row in filled)])


def counts(*cells, **more):
    return dict(zip(("Experimental cases", "Experimental N", "Control cases", "Control N"), cells, strict=True)) | more


def shown(estimate, se, ratio=True, z=1.959964):
    values = [estimate, estimate - z * se, estimate + z * se]
    return {
        key: round(exp(x) if ratio else x, 6) for key, x in zip(("Mean", "CI start", "CI end"), values, strict=True)
    }


@pytest.fixture
def file(tmp_path):
    def write(rows, settings=None):
        if settings is None:
            (path := tmp_path / "rows.csv").write_text(rows, encoding="utf-8")
            return path
        with zipfile.ZipFile(path := tmp_path / "review.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("CD000001-analysis-data/CD000001-data-rows.csv", rows)
            archive.writestr("CD000001-analysis-data/CD000001-overall-estimates-and-settings.csv", SETTINGS + settings)
        return path

    return write


@pytest.mark.parametrize(
    ("name", "measure", "studies", "centre"),
    [("revman-filler.csv", "rr", 5, 0.487), ("revman-measure.csv", "ratio", 3, 0.718)],
)
def test_known_answers(name, measure, studies, centre):
    values = cb.meta(FAULTS / name).values
    assert (values["measure"], values["studies"]) == (measure, studies)
    assert values["ratio"]["median"] == pytest.approx(centre, abs=0.01)


MEANS = {"Experimental mean": 8, "Experimental SD": 4, "Experimental N": 50}
MEANS |= {"Control mean": 10, "Control SD": 4, "Control N": 50}


@pytest.mark.parametrize(
    ("row", "measure", "estimate", "se"),
    [
        (counts(10, 50, 25, 50), "or", -1.386294, 0.452769),
        (counts(10, 50, 25, 50), "rr", -0.916291, 0.316228),
        (counts(10, 50, 25, 50), "rr", 0.470004, 0.158114),  # of non-events
        (counts(10, 50, 25, 50), "or", -1.305495, 0.417227),  # Peto's
        (counts(20, 50, 20, 50), "rr", 0, 0.244949),  # Only the interval tells the measure.
        (counts(0, 50, 5, 50), "rd", -0.1, 0.045573),
        (MEANS, "md", -2, 0.8),
        (MEANS, "smd", -0.496164, 0.203178),
        ({"GIV Mean": 0.9, "GIV SE": 0.2, "Variance": 7}, None, 0.9, 0.2),
        ({"GIV Mean": 0.9, "GIV SE": 0.2, "Variance": 7}, "ratio", 0.9, 0.2),
        (counts(10, 50, 25, 50, **{"O-E": -5, "Variance": 10}), "hr", -0.5, 0.316228),
    ],
)
@pytest.mark.parametrize("z", [1.959964, 2.575829])
def test_the_reading_is_the_one_that_gives_revman_s_estimate(file, row, measure, estimate, se, z):
    own = shown(estimate, se, measure in ("or", "rr", "hr", "ratio"), z)
    report = cb.meta(file(export(row | own, {"Mean": ""})), likelihood="normal")
    assert report.values["measure"] == measure
    assert report.tables["studies"][["estimate", "se"]].to_numpy().ravel() == pytest.approx([estimate, se], abs=2e-4)
    assert "1 row was left out" in report.reading


def test_counts_that_do_not_give_revman_s_estimate_stop(file):
    good = counts(10, 50, 25, 50) | shown(-0.916291, 0.316228)
    path = file(export(good, good | {"Control cases": 15}))
    with pytest.raises(cb.InputError, match=r"row 3, column 'Mean'.*risk ratio 0\.6.*--where 'Study!=S1'"):
        cb.meta(path)
    assert cb.meta(path, where="Study!=S1").values["studies"] == 1


def test_a_zip_gives_the_measure_and_the_swap(file):
    given = export({"GIV Mean": -0.3, "GIV SE": 0.2} | shown(-0.3, 0.2))
    assert cb.meta(file(given, "1,1,Falls,Rate Ratio,true,false")).values["measure"] == "irr"
    with pytest.raises(cb.InputError, match="holds the rate ratio"):
        cb.meta(file(given, "1,1,Falls,Rate Ratio,true,false"), measure="or")
    for own in ({}, shown(0.470004, 0.158114)):
        report = cb.meta(file(export(counts(10, 50, 25, 50) | own), "1,1,Falls,Risk Ratio,true,true"))
        assert report.tables["studies"].estimate[0] == pytest.approx(np.log(40 / 25))
        assert "swapped" in report.reading


def test_revman_5_s_swap_and_its_check(file):
    header = "Comparison Number,Outcome Number,Name,Data Type,Effect Measure,Events 1,Total 1,Events 2,Total 2"
    text = f"{header},Effect Estimate,SE\n1,1,Cure,DIC,RR,10,50,25,50,1.6,\n1,1,Ash,,,10,50,25,50,{{}},0.158\n"
    assert cb.meta(file(text.format(1.6))).tables["studies"].events_treatment[0] == 40
    with pytest.raises(cb.InputError, match="is not what the row's counts give"):
        cb.meta(file(text.format(0.9)))


def test_zips_that_cannot_be_read(tmp_path):
    for name, content, message in (
        ("notes.txt", "x", "nor a RevMan"),
        ("a-data-rows.csv", " " * 51_000_000, "unpacked"),
    ):
        with zipfile.ZipFile(path := tmp_path / "other.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(name, content)
        with pytest.raises(cb.InputError, match=message):
            cb.meta(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(cb.InputError, match="not a readable zip"):
        cb.meta(path)


def test_the_file_of_pooled_results_names_the_right_one():
    with pytest.raises(cb.InputError, match=r"no studies.*data-rows\.csv"):
        cb.meta(FAULTS / "revman-summary.csv", analysis="1.1")


def test_overlapping_subgroups_are_pooled_apart():
    path = FAULTS / "revman-overlap.csv"
    report = cb.meta(path, threshold=0.8)
    assert np.exp(report.tables["subgroups"]["median"]).tolist() == pytest.approx([0.728, 0.697], abs=0.01)
    assert "mu" not in report.estimates
    assert "no overall result" in report.to_html()
    drawn = [text.get_text() for text in report.figure("studies_forest").texts]
    assert "30/400" in drawn and drawn.count("Subgroup pooled") == 2 and "Pooled" not in drawn
    alone = cb.meta(path, where="Subgroup=Living at home", threshold=0.8)
    assert report.probabilities["rr[Living at home] < 0.8"].value == pytest.approx(
        alone.probabilities["rr < 0.8"].value
    )
    assert cb.meta(path, independent_rows=True).values["studies"] == 6


@pytest.mark.parametrize(
    ("weight", "settings", "overall"),
    [(50, None, True), (100, None, False), (0, None, False), ("", "1,1,Falls,Odds Ratio,false,false", False)],
)
def test_there_is_a_total_only_where_revman_shows_one(file, weight, settings, overall):
    rows = export(*(counts(10, 50, 25, 50, Subgroup=name, Weight=weight) for name in ("Men", "Women")))
    assert ("mu" in cb.meta(file(rows, settings)).estimates) == overall


def test_an_export_that_has_been_through_r(file):
    lines = (FAULTS / "revman-filler.csv").read_text().replace(",,", ",NA,").replace(",0,0,", ",NA,NA,").splitlines()
    header = ",".join(f'"{name}"' for name in ["", *lines[0].replace(" ", ".").replace("-", ".").split(",")])
    text = "\n".join([header, *(f'"{i}",{line}NA' for i, line in enumerate(lines[1:], 1))])
    assert cb.meta(file(text)).answer == cb.meta(FAULTS / "revman-filler.csv").answer
