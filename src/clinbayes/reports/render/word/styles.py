"""An empty Word document with a report's page, styles and properties, which a reader can change in one place."""

from datetime import UTC, datetime
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Pt, RGBColor

from clinbayes.reports.render import paper
from clinbayes.reports.render.cells import today

NAMES = {
    "title": "Title",
    "heading": "Heading 1",
    "subheading": "Heading 2",
    "question": "Question",
    "answer": "Answer",
    "body": "Body Text",
    "note": "Note",
    "code": "Source Code",
    "failed": "Failed Check",
    "concerns": "Concern",
}
TABLE = "Report Table"
CELLS = {paper.TABLE_FONT: "Table Text", paper.SMALL_TABLE_FONT: "Table Text Small"}

_INK, _GREY, _BLUE = "1C2329", "4A5560", "0B4F7A"
_LONGEST_PROPERTY = 255


def new_document(title: str) -> Any:
    """An A4 document with numbered pages, whose properties name no person or machine."""
    document: Any = docx.Document()
    _add_styles(document.styles)
    page = document.sections[0]
    page.page_width, page.page_height = Pt(paper.PAGE_WIDTH), Pt(paper.PAGE_HEIGHT)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Pt(paper.MARGIN)
    page.footer_distance = Pt(paper.MARGIN / 2)
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer.add_run(f"{today()}, page ")
    add_field(footer, "PAGE", "1")

    properties = document.core_properties
    properties.title, properties.comments = title[:_LONGEST_PROPERTY], ""
    properties.author = properties.last_modified_by = "clinbayes"
    properties.created = properties.modified = datetime.now(UTC)
    # The library's template has a preview of some other page, and would open in Word's compatibility mode.
    relations = document.part.package.rels
    for key in [key for key, relation in relations.items() if relation.reltype == RELATIONSHIP_TYPE.THUMBNAIL]:
        del relations[key]
    for mode in document.settings.element.xpath('.//w:compatSetting[@w:name="compatibilityMode"]'):
        mode.set(qn("w:val"), "15")
    return document


def add_field(paragraph: Any, instruction: str, value: str) -> Any:
    """Add a number that Word keeps up to date, and return its run."""
    run = paragraph.add_run(value)
    marks = [paragraph.add_run()._r for _ in range(4)]
    begin, code, separate, end = marks
    for mark, kind in ((begin, "begin"), (separate, "separate"), (end, "end")):
        mark.append(OxmlElement("w:fldChar", {qn("w:fldCharType"): kind}))
    code.append(OxmlElement("w:instrText"))
    code[-1].text = instruction
    end.addprevious(run._r)
    return run


def _add_styles(styles: Any) -> None:
    sizes = paper.FONT_SIZES
    _style(styles, "Normal", sizes["body"])
    _style(styles, NAMES["body"], sizes["body"], after=7, spacing=1.1)
    _style(styles, NAMES["title"], sizes["title"], after=10, colour=_BLUE, heading=True)
    _style(styles, NAMES["heading"], sizes["heading"], before=16, after=6, colour=_BLUE, heading=True, level=0)
    _style(styles, NAMES["subheading"], sizes["subheading"], before=10, after=4, colour=_BLUE, heading=True, level=1)
    _style(styles, NAMES["question"], sizes["question"], after=10, heading=True)
    _style(styles, NAMES["answer"], sizes["answer"], after=10, spacing=1.1, box=("0072B2", "EDF5FA"))
    _style(styles, NAMES["concerns"], sizes["body"], before=4, after=5, box=("E69F00", "FDF6E3"))
    _style(styles, NAMES["failed"], sizes["body"], after=8, box=("D55E00", "FDF0E8"))
    _style(styles, NAMES["note"], sizes["note"], before=4, after=6, colour=_GREY)
    code = _style(styles, NAMES["code"], 7, before=4, after=10, box=("C9D1D8", "F5F7F9"), font="Consolas")
    code.keep_together = True
    _style(styles, "Caption", sizes["note"], before=6, after=6)
    _style(styles, "Footer", sizes["note"], colour=_GREY)
    _style(styles, "Figure", sizes["body"], before=8).alignment = WD_ALIGN_PARAGRAPH.CENTER
    for size, name in CELLS.items():
        _style(styles, name, size, before=2, after=2)
    styles.element.append(_table_style())


def _style(
    styles: Any,
    name: str,
    size: float,
    *,
    before: float = 0,
    after: float = 0,
    spacing: float = 1.0,
    colour: str = _INK,
    font: str = "Calibri",
    heading: bool = False,
    level: int | None = None,
    box: tuple[str, str] | None = None,
) -> Any:
    """Define a paragraph style afresh, and return its format. A ``box`` is the colours of a left rule and a ground."""
    style = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
    for inherited in style.element.xpath("w:pPr | w:rPr"):
        style.element.remove(inherited)
    style.font.name, style.font.size, style.font.color.rgb = font, Pt(size), RGBColor.from_string(colour)
    style.font.bold = heading or None
    layout, properties = style.paragraph_format, style.element.get_or_add_pPr()
    if box:
        rule = f'w:val="single" w:sz="24" w:space="6" w:color="{box[0]}"'
        padding = f'w:val="single" w:sz="4" w:space="4" w:color="{box[1]}"'
        borders = f"<w:top {padding}/><w:left {rule}/><w:bottom {padding}/><w:right {padding}/>"
        properties.append(parse_xml(f"<w:pBdr {nsdecls('w')}>{borders}</w:pBdr>"))
        properties.append(parse_xml(f'<w:shd {nsdecls("w")} w:val="clear" w:color="auto" w:fill="{box[1]}"/>'))
        layout.left_indent, layout.right_indent = Pt(9), Pt(4)
    if level is not None:
        properties.append(OxmlElement("w:outlineLvl", {qn("w:val"): str(level)}))
    layout.space_before, layout.space_after, layout.line_spacing = Pt(before), Pt(after), spacing
    layout.keep_with_next, layout.widow_control = heading or None, True
    return layout


def _table_style() -> Any:
    """A journal's table: rules above, below and under the bold headings, and none between columns."""
    rule, padding = f'w:val="single" w:space="0" w:color="{_INK}"', f'w:w="{20 * paper.CELL_PADDING}" w:type="dxa"'
    return parse_xml(f"""
        <w:style {nsdecls("w")} w:type="table" w:customStyle="1" w:styleId="ReportTable">
          <w:name w:val="{TABLE}"/><w:basedOn w:val="TableNormal"/>
          <w:tblPr>
            <w:tblBorders>
              <w:top {rule} w:sz="8"/><w:bottom {rule} w:sz="8"/>
              <w:insideH w:val="single" w:sz="2" w:space="0" w:color="DDE2E6"/>
            </w:tblBorders>
            <w:tblCellMar><w:left {padding}/><w:right {padding}/></w:tblCellMar>
          </w:tblPr>
          <w:tblStylePr w:type="firstRow">
            <w:rPr><w:b/></w:rPr>
            <w:tcPr><w:tcBorders><w:bottom {rule} w:sz="4"/></w:tcBorders></w:tcPr>
          </w:tblStylePr>
        </w:style>""")
