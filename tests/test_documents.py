"""The first page, the Word document, and tables saved for a spreadsheet."""

import csv
import html
import io
import re
import zipfile
from dataclasses import replace

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from docx.shared import Length
from PIL import Image

import clinbayes as cb
from clinbayes.plots import Axis, Line, Panel, Plot

FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1+1", "\r=1+1", ' =HYPERLINK("x")']
STUDIES = "study,estimate,se\nA,-0.9,0.2\nB,-0.1,0.3\nC,0.4,0.25\n"


def model_function():
    return "only in the appendix"


def table(name, rows=({"label": "a", "value": -1.5},), caption=None):
    return cb.Table(name, caption or f"Caption of {name}.", rows, {key: key for key in rows[0]})


def figure(name):
    return cb.Figure(name, f"Caption of {name}.", lambda: Plot([Panel([Line([0, 1], [0, 1])], Axis("x"))]))


def holding(*blocks, **fields):
    return cb.Report("The title", "The answer.", [cb.Section("Findings", blocks)], cb.Settings(), "", **fields)


def word(report, folder, **options):
    report.save_docx(folder / "r.docx", **options)
    return docx.Document(folder / "r.docx")


@pytest.fixture(params=["html", "docx"])
def text_of(request, tmp_path):
    def text(report, **options):
        if request.param == "html":
            return html.unescape(re.sub("<[^>]*>", "", report.to_html(**options).partition("</style>\n<article")[2]))
        return "\n".join(p.text for p in word(report, tmp_path, **options).element.body.xpath(".//w:p"))

    return text


def test_the_first_page_comes_first_and_is_not_repeated(text_of):
    blocks = [cb.Code.of(model_function), table("t1"), figure("f1"), table("t2"), figure("f2"), cb.Code("y ~ x")]
    report = replace(
        holding(question="Does it work?", reading="Read 3 rows.", first_page=("f2", "t2"), methods="We modelled."),
        sections=[cb.Section("Findings", blocks, concerns=["Take care."])],
    )
    text = text_of(report)
    order = ["The title", "Does it work?", "The answer.", "Take care.", "Table 1. Caption of t2."]
    order += ["Figure 1. Caption of f2.", "Table 2. Caption of t1.", "Figure 2. Caption of f1."]
    order += [
        "y ~ x",
        "Methods",
        "We modelled.",
        "The software was",
        "Read 3 rows.",
        "Technical appendix",
        "only in the appendix",
    ]
    assert sorted(order, key=text.index) == order
    assert [text.count(each) for each in order] == [1] * len(order)


def test_equations_graphs_and_the_table_of_checks_are_left_out_with_the_code(text_of):
    model = cb.Section("Model", ["The model in words.", cb.Code("y ~ x"), figure("graph")], technical=True)
    report = holding(table("t1"), figure("f1"), checks=[cb.Check.close("an engine's check", 1, 1, 0.1)])
    report = replace(report, sections=[*report.sections, model])
    whole, short = text_of(report), text_of(report, code=False)
    assert "The check passed." in short
    for technical in ("The model in words.", "y ~ x", "Caption of graph.", "an engine's check"):
        assert technical not in short and whole.index(technical) > whole.index("Technical appendix")


def test_word_cannot_part_a_minus_from_its_number_and_leaves_other_hyphens(tmp_path):
    sentence = "It is -1.8 (-3 to -0.2) for 6-MP in COVID-19, on days 1-5."
    document = word(holding(sentence, cb.Code("--threshold -10")), tmp_path)
    texts = [paragraph.text for paragraph in document.paragraphs]
    assert "It is −1.8 (−3 to −0.2) for 6-MP in COVID-19, on days 1-5." in texts and "--threshold -10" in texts


@pytest.mark.parametrize(("height", "breaks"), [(3, 1), (24, 0)])
def test_a_first_page_stands_alone_unless_it_runs_over(tmp_path, height, breaks):
    drawn = cb.Figure("f", "F.", lambda: Plot([Panel([Line([0, 1], [0, 1])], Axis("x"))], height=height))
    document = word(holding(drawn, "More."), tmp_path)
    assert sum(bool(paragraph.paragraph_format.page_break_before) for paragraph in document.paragraphs) == breaks


def test_the_first_table_is_the_default_and_source_code_can_be_left_out(text_of):
    text = text_of(holding(table("t1"), table("t2"), cb.Code("y ~ x"), cb.Code.of(model_function)), code=False)
    assert text.index("Caption of t1") < text.index("Findings") < text.index("Caption of t2") < text.index("y ~ x")
    assert "ppendix" not in text


def test_displaying_the_model_runs_its_guard_and_a_failure_comes_first(text_of):
    failed = cb.Check.close("the fast path's density", 1, 2, 0.1)
    text = text_of(holding(on_display=lambda: ([], [failed])))
    assert text.index("the fast path's density") < text.index("The answer.")


def test_word_gets_real_headings_tables_figures_and_page_numbers(tmp_path):
    document = word(holding(table("t1"), figure("f1"), "A paragraph."), tmp_path)
    styles = {paragraph.text: paragraph.style.name for paragraph in document.paragraphs}
    assert (styles["The title"], styles["Findings"]) == ("Title", "Heading 1")
    assert styles["Table 1. Caption of t1."] == styles["Figure 1. Caption of f1."] == "Caption"
    assert [field.split()[1] for field in document.element.xpath("//w:instrText/text()")] == ["Table", "Figure"]
    assert [[cell.text for cell in row.cells] for row in document.tables[0].rows] == [
        ["label", "value"],
        ["a", "−1.50"],
    ]
    assert len(document.element.xpath("//w:tr[1]//w:tblHeader")) == len(document.element.xpath("//w:tblHeader")) == 1
    assert "PAGE" in document.sections[0].footer._element.xml
    assert document.element.xpath("//wp:docPr/@descr") == ["Caption of f1."]
    assert document.core_properties.author == document.core_properties.last_modified_by == "clinbayes"
    with zipfile.ZipFile(tmp_path / "r.docx") as package:
        pixels = Image.open(io.BytesIO(package.read("word/media/image1.png"))).width
    assert pixels / document.inline_shapes[0].width.inches >= 299


def test_a_wide_table_is_continued_within_the_margins_and_loses_no_cell(tmp_path):
    rows = [{"arm": f"arm {i}", **{f"c{j}": f"{i}.{j} (0.123 to 4.567)" for j in range(25)}} for i in range(3)]
    document = word(holding(table("wide", rows)), tmp_path)
    page, found = document.sections[0], [{} for _ in rows]
    for part in document.tables:
        width = Length(sum(column.width for column in part.columns))
        assert width.pt <= Length(page.page_width - page.left_margin - page.right_margin).pt + 1
        headings, *body = [[cell.text for cell in row.cells] for row in part.rows]
        assert headings[0] == "arm"
        for row, texts in zip(found, body, strict=True):
            row.update(zip(headings, (text.replace("\n", " ") for text in texts), strict=True))
    assert len(document.tables) > 1 and found == rows


def test_a_figure_too_tall_for_a_page_is_continued_and_not_shrunk_out_of_sight(tmp_path):
    tall = cb.Figure("tall", "Tall.", lambda: Plot([Panel([Line([0, 1], [0, 1])], Axis("x"))], height=24))
    strips = list(word(holding(tall), tmp_path).inline_shapes)
    assert all(strip.height.cm < 25 and strip.width.cm > 12 for strip in strips)
    whole = holding(tall).figure("tall").get_size_inches()
    assert sum(strip.height / strip.width for strip in strips) == pytest.approx(whole[1] / whole[0], rel=0.01)


def test_a_users_text_stays_text_in_a_document(text_of):
    label = "<w:p>&amp; 死亡 {PAGE}\x00\x0b\x1b\ud800\uffff."
    blocks = [label, table("t", [{label: label}], label), cb.Code(label)]
    report = replace(holding(*blocks, question=label, reading=label), title=label, answer=label, command=label)
    text = text_of(report)
    assert text.count("<w:p>&amp; 死亡 {PAGE}") == 10
    assert not re.search("[\x00\x0b\x1b\ud800\uffff]", text)


def test_a_label_is_never_a_formula_and_a_negative_number_is_a_number(tmp_path):
    rows = [{"=label": label, "value": np.float64(-1 / 3), "n": np.int64(-2), "none": np.nan} for label in FORMULAS]
    report = holding(table("=rows", rows))
    report.save_tables(tmp_path / "t.xlsx")
    header, *body = openpyxl.load_workbook(tmp_path / "t.xlsx")["rows"].rows
    assert (header[0].value, header[0].data_type) == ("=label", "s")
    assert [(row[0].value.strip(), row[0].data_type) for row in body] == [(each.strip(), "s") for each in FORMULAS]
    assert [cell.value for cell in body[0][1:]] == [pytest.approx(-1 / 3, rel=1e-14), -2, None]

    report.save_tables(tmp_path / "csv")
    header, *body = csv.reader(io.StringIO((tmp_path / "csv" / "rows.csv").read_text("utf-8-sig")))
    assert header[0] == "'=label" and all(row[0].startswith("'") for row in body)
    assert [row[1:] for row in body] == [[repr(-1 / 3), "-2", ""]] * len(FORMULAS)


def test_names_that_hold_labels_stay_in_the_folder_and_stay_apart(tmp_path):
    names = ["../up", str(tmp_path / "absolute"), "a/b", "a\\b", "A:B", "..", "history", "死" * 200, "死" * 201, "x\0"]
    report = holding(*(table(name, [{"place": place}]) for place, name in enumerate(names)))
    report.save_tables(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert sorted(pd.read_csv(path).place[0] for path in (tmp_path / "out").glob("[!.]*.csv")) == list(range(10))
    report.save_tables(tmp_path / "t.xlsx")
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    assert [sheet["A2"].value for sheet in book] == list(range(10))
    assert max(map(len, book.sheetnames)) <= 31 and "history" not in book.sheetnames


def test_a_command_writes_word_and_its_unrounded_tables(cli, tmp_path):
    for _ in range(2):  # the second run replaces the first's tables
        assert cli("proportion", "9/20", "--tables", tmp_path / "out").status == 0
    for name, frame in cb.proportion("9/20").tables.items():
        saved = pd.read_csv(tmp_path / "out" / f"{name}.csv")
        pd.testing.assert_frame_equal(saved[list(numbers := frame.select_dtypes(float))], numbers)
    assert cli("proportion", "9/20", "--report", tmp_path / "r.docx", "--no-code").status == 0
    text = " ".join(docx.Document(tmp_path / "r.docx").element.xpath("//w:t/text()"))
    assert "checks passed" in text and "with PyMC" in text and "appendix" not in text


@pytest.mark.parametrize(("name", "option"), [("studies.csv", "--tables"), ("forest.png", "--figures")])
def test_an_input_in_the_output_folder_is_not_replaced(cli, tmp_path, name, option):
    (tmp_path / name).write_text(STUDIES)
    done = cli("meta", tmp_path / name, "--measure", "md", "--tau-prior", "halfnormal(scale=0.5)", option, tmp_path)
    assert done.status == 2 and "is the input file" in done.err
    assert (tmp_path / name).read_text() == STUDIES


def test_python_does_not_replace_the_data_either(tmp_path):
    data = pd.read_csv(io.StringIO(STUDIES))
    data.to_excel(tmp_path / "data.xlsx", index=False)
    (tmp_path / "link.xlsx").symlink_to(tmp_path / "data.xlsx")
    (tmp_path / "studies.csv").write_text(STUDIES)
    report = cb.meta(tmp_path / "data.xlsx", measure="md", tau_prior="halfnormal(scale=0.5)")
    for path, cause in (("link.xlsx", "is the input file"), (".", "may be data")):
        with pytest.raises(cb.InputError, match=cause):
            report.save_tables(tmp_path / path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.xlsx", "link.xlsx", "studies.csv"]
    assert (tmp_path / "studies.csv").read_text() == STUDIES and pd.read_excel(tmp_path / "data.xlsx").equals(data)


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--no-code"], "goes with --report"), (["--tables", "t.csv"], "ends in .xlsx"), (["--tables", ""], "empty")],
)
def test_an_output_option_that_cannot_apply_is_refused(cli, options, cause):
    done = cli("proportion", "9/20", *options)
    assert done.status == 2 and cause in done.err
