"""A forest plot that is too long for a page."""

import docx

import clinbayes as cb
from clinbayes.plots import Axis
from clinbayes.plots.forest import Entry, Forest

BAR = (0.8, 0.5, 1.3)


def forest(*sizes):
    entries = []
    for name, size in zip("AB", sizes, strict=True):
        studies = [Entry("study", [f"{name}{i}"], bar=BAR, weight=i + 1) for i in range(size)]
        entries += [Entry("heading", [name]), *studies, Entry("pooled", ["Pooled"], bar=BAR), Entry("heading")]
    return Forest(entries, ["Study"], [], Axis("Risk ratio", True, limits=(0.4, 1.6)), "Footnote")


def test_a_divided_plot_keeps_every_row_and_repeats_the_heading_of_a_group_that_is_cut():
    whole = forest(2, 12)
    first, second = whole.divided(2)
    assert second.entries[0].left == ["B (continued)"]
    assert [*first.entries, *second.entries[1:]] == whole.entries
    assert (first.footnote, second.footnote) == ("Continued on the next page.", "Footnote")
    assert first.heaviest == second.heaviest == 12
    assert [part.entries[0].left for part in forest(5, 5).divided(2)] == [["A"], ["B"]]


def test_word_gives_each_part_a_page_at_full_width(tmp_path):
    figure = cb.Figure("forest", "Long.", lambda: forest(35, 35))
    cb.Report("Title", "Answer.", [cb.Section("Result", [figure])], cb.Settings(), "").save_docx(tmp_path / "r.docx")
    pictures = list(docx.Document(tmp_path / "r.docx").inline_shapes)
    assert len(pictures) == 2 and all(each.height.cm < 25 and each.width.cm > 17 for each in pictures)
