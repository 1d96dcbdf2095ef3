"""A Report as a Word document."""

import copy
import io
import re
from collections.abc import Sequence
from typing import Any

from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Pt

from clinbayes.core.text import printable
from clinbayes.reports.render import paper
from clinbayes.reports.render.outline import Notice, NumberedFigure, NumberedTable, Paragraph, Part, outline
from clinbayes.reports.render.word import styles
from clinbayes.reports.render.word.pictures import pictures
from clinbayes.reports.report import Report

_UNBROKEN_ROWS = 16  # a table up to this long is kept on one page
_HYPHEN_AS_MINUS = re.compile(r"(?<![^\s(=\[])-(?=[\d∞])")


def to_docx(report: Report, code: bool = True) -> bytes:
    """The content of a DOCX file. Word's own styles, tables and fields are used, so that it can be edited."""
    first_page, *others = outline(report, code)
    document = styles.new_document(printable(report.title))
    _add_parts(document, first_page, one_page=True)
    ran_over = not paper.fits_one_page(first_page, [picture.height.pt for picture in document.inline_shapes])
    for parts in others:
        start = len(document.paragraphs)
        _add_parts(document, parts)
        # After a first page that ran over, a break could leave a page nearly empty.
        document.paragraphs[start].paragraph_format.page_break_before = not (ran_over and parts is others[0])
    content = io.BytesIO()
    document.save(content)
    return content.getvalue()


def _add_parts(document: Any, parts: Sequence[Part], one_page: bool = False) -> None:
    for previous, part in zip([None, *parts], parts, strict=False):
        match part:
            case Paragraph():
                first = document.add_paragraph(part.text if part.style == "code" else _typeset(part.text))
                first.style = styles.NAMES[part.style]
            case Notice():
                first = _add_notice(document, part)
            case NumberedFigure():
                first = _add_figure(document, part, parts if one_page else ())
            case NumberedTable():
                first = _add_table(document, part)
        if isinstance(previous, NumberedTable):  # a table has no space of its own after it
            first.paragraph_format.space_before = Pt(14)


def _typeset(text: str) -> str:
    """Give negative numbers a minus sign, since a line may break after a hyphen."""
    return _HYPHEN_AS_MINUS.sub("\N{MINUS SIGN}", text)


def _add_notice(document: Any, notice: Notice) -> Any:
    lead = document.add_paragraph(style=styles.NAMES[notice.style])
    lead.add_run(notice.lead, "Strong")
    lead.paragraph_format.keep_with_next = True
    for sentence in notice.sentences:
        document.add_paragraph(_typeset(sentence), styles.NAMES[notice.style])
    return lead


def _add_caption(document: Any, kind: str, number: int, text: str) -> Any:
    caption = document.add_paragraph(style="Caption")
    caption.add_run(f"{kind} ")
    styles.add_field(caption, f"SEQ {kind} \\* ARABIC", str(number))
    caption.add_run(". ")
    for run in caption.runs:
        run.bold = True
    caption.add_run(_typeset(text))
    caption.paragraph_format.keep_together = True
    return caption


def _add_figure(document: Any, part: NumberedFigure, beside: Sequence[Part]) -> Any:
    strips, width = pictures(part, beside)
    paragraphs = [document.add_paragraph(style="Figure") for _ in strips]
    for paragraph, strip in zip(paragraphs, strips, strict=True):
        picture = paragraph.add_run().add_picture(strip, width=Pt(width))._inline
        picture.docPr.set("descr", part.caption)
        picture.attrib.update({"distL": "0", "distR": "0"})  # or LibreOffice pushes it into the margin
    paragraphs[-1].paragraph_format.keep_with_next = True
    _add_caption(document, "Figure", part.number, part.caption).paragraph_format.space_after = Pt(14)
    return paragraphs[0]


def _add_table(document: Any, part: NumberedTable) -> Any:
    caption = _add_caption(document, "Table", part.number, part.caption)
    caption.paragraph_format.keep_with_next = True
    for index, columns in enumerate(paper.fit_table(part)):
        if index:
            continued = document.add_paragraph(style="Caption")
            continued.add_run(f"Table {part.number}, continued.").bold = True
            continued.paragraph_format.space_before, continued.paragraph_format.keep_with_next = Pt(14), True
        _add_columns(document, part, columns)
    return caption


def _add_columns(document: Any, part: NumberedTable, columns: paper.Columns) -> None:
    """The rows are copies of a formatted pattern, which is many times quicker than formatting each cell."""
    table = document.add_table(0, len(columns.positions), styles.TABLE)
    table.autofit = False
    for column, width in zip(table.columns, columns.widths, strict=True):
        column.width = Pt(width)
    numeric = [part.numeric[position] for position in columns.positions]
    style = document.styles[styles.CELLS[int(columns.font_size)]]
    header = _row_pattern(table, numeric, style, header=True)
    kept, free = _row_pattern(table, numeric, style), _row_pattern(table, numeric, style, keep_with_next=False)
    length = len(part.rows)
    held = length - 1 if length <= _UNBROKEN_ROWS else 2
    patterns = [header, *[kept] * held, *[free] * (length - held)]
    for pattern, texts in zip(patterns, [part.headings, *part.rows], strict=True):
        row, texts = copy.deepcopy(pattern), [texts[0], *map(_typeset, texts[1:])]  # the first is a label
        for slot, position, stacked in zip(list(row.iter(qn("w:t"))), columns.positions, columns.stacked, strict=True):
            if stacked and pattern is not header:
                slot.getparent().text = texts[position].replace(" (", "\n(", 1)
            else:
                slot.text = texts[position]
        table._tbl.append(row)


def _row_pattern(
    table: Any, numeric: Sequence[bool], style: Any, header: bool = False, keep_with_next: bool = True
) -> Any:
    row = table.add_row()
    for flag in ("w:cantSplit", "w:tblHeader") if header else ("w:cantSplit",):
        row._tr.get_or_add_trPr().append(OxmlElement(flag))
    for cell, is_number in zip(row.cells, numeric, strict=True):
        paragraph = cell.paragraphs[0]
        paragraph.style, paragraph.paragraph_format.keep_with_next = style, keep_with_next or None
        paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if is_number else None
        paragraph.add_run(" ")  # a space, so that the slot keeps a label's indent
        if header:
            cell.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM
    table._tbl.remove(row._tr)
    return row._tr
