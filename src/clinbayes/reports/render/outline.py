"""What a report's document holds, in order. The web page and the Word file each set these parts in their own way."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

from clinbayes.core.text import printable
from clinbayes.reports.methods import methods_paragraphs
from clinbayes.reports.render.cells import cell, cells, checks_table, numeric_columns, provenance, tally, today
from clinbayes.reports.report import Block, Code, Figure, Report, Section, Table

type Style = Literal["title", "heading", "subheading", "question", "answer", "body", "note", "code"]


@dataclass(frozen=True)
class Paragraph:
    """Text in one of the document's styles."""

    style: Style
    text: str


@dataclass(frozen=True)
class Notice:
    """Failed checks or concerns, set apart under a bold line."""

    style: Literal["failed", "concerns"]
    lead: str
    sentences: Sequence[str] = ()


@dataclass(frozen=True)
class NumberedTable:
    """A table's cells as text. A web page hides a ``folded`` table until it is asked for."""

    number: int
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool]
    folded: bool


@dataclass(frozen=True)
class NumberedFigure:
    """A figure with its place in the document."""

    number: int
    caption: str
    figure: Figure


type Part = Paragraph | Notice | NumberedTable | NumberedFigure
type Featured = Sequence[tuple[Section, Block]]

_LONG_TABLE, _MANY_CHECKS = 60, 15  # rows


def outline(report: Report, code: bool = True) -> list[list[Part]]:
    """The first page, the other results with the methods, and with ``code`` the technical appendix."""
    writer, featured = _Writer(), _featured(report)
    first_page = list(_first_page(report, featured, writer))
    body = [*_sections(report, featured, writer), *_methods(report)]
    body += _reproduction(report, has_intervals=any(map(_has_intervals, [*first_page, *body])))
    appendix = list(_appendix(report, featured, writer)) if code else []
    return [first_page, body, *([[_paragraph("heading", "Technical appendix"), *appendix]] if appendix else [])]


class _Writer:
    """Turns blocks into parts, and numbers the tables and figures as it goes."""

    def __init__(self) -> None:
        self._tables, self._figures = count(1), count(1)

    def part(self, block: Block, title: str, fold: int = _LONG_TABLE) -> Part:
        """A table or figure without a caption takes the ``title`` of its section."""
        if isinstance(block, str):
            return _paragraph("body", block)
        if isinstance(block, Code):
            return _code(block.text)
        caption = printable(block.caption or f"{title}.")
        if isinstance(block, Figure):
            return NumberedFigure(next(self._figures), caption, block)
        headings, rows = [cell(heading) for heading in block.columns], cells(block, block.rows)
        numeric = [False, *numeric_columns(rows)[1:]]  # the first column labels the rows
        return NumberedTable(next(self._tables), caption, headings, rows, numeric, len(rows) > fold)


def _paragraph(style: Style, text: str) -> Paragraph:
    return Paragraph(style, printable(text))


def _code(text: str) -> Paragraph:
    return Paragraph("code", "\n".join(map(printable, textwrap.dedent(text).expandtabs(4).splitlines())))


def _is_technical(section: Section, block: Block) -> bool:
    if isinstance(block, Code):
        return section.technical or block.source
    return section.technical or (isinstance(block, Figure) and block.technical)


def _has_intervals(part: Part) -> bool:
    match part:
        case Paragraph():
            return "interval" in part.text and "credible" in part.text
        case NumberedTable():
            return any("credible" in text for text in (part.caption, *part.headings))
    return False


def _is_empty(block: Block) -> bool:
    return not (block.rows if isinstance(block, Table) else block)


def _featured(report: Report) -> list[tuple[Section, Block]]:
    """The first page's figure and table: those that the report names, or else the first of each."""
    sections = sorted(report.sections, key=lambda section: (section.technical, section.detail))
    featured: list[tuple[Section, Block]] = []
    for kind, name in zip((Figure, Table), (*report.first_page, "", ""), strict=False):
        found = [(s, b) for s in sections for b in s.blocks if isinstance(b, kind) and not _is_empty(b)]
        featured += ([(section, block) for section, block in found if getattr(block, "name", "") == name] or found)[:1]
    return featured


def _first_page(report: Report, featured: Featured, writer: _Writer) -> Iterator[Part]:
    yield _paragraph("title", report.title)
    if failures := report.failures:
        yield Notice("failed", "A check failed. Do not rely on the results below until it is resolved.")
        yield writer.part(checks_table(failures), "The checks that failed.")
    if report.question:
        yield _paragraph("question", report.question)
    yield _paragraph("answer", report.answer)
    if concerns := report.concerns:
        yield Notice("concerns", "Concerns" if concerns[1:] else "Concern", [printable(each) for each in concerns])
    if (interval := report.settings.label) in report.answer:
        chance = f"{100 * report.settings.level:g}%"
        meaning = f"contains the true value with probability {chance}, given the data and the model's assumptions"
        yield _paragraph("note", f"The {interval} {meaning}.")
    for section, block in reversed(featured):  # the figure is last, since it can shrink or move to the next page
        yield writer.part(block, section.title)


def _remaining(report: Report, featured: Featured, technical: bool) -> Iterator[tuple[str, list[Block]]]:
    """Each section's title, and those of its blocks that are still to be shown in the body or in the appendix."""
    shown = {id(block) for _, block in featured}
    for section in report.sections:
        here = [block for block in section.blocks if _is_technical(section, block) == technical]
        if blocks := [block for block in here if id(block) not in shown and not _is_empty(block)]:
            yield section.title, blocks


def _sections(report: Report, featured: Featured, writer: _Writer) -> Iterator[Part]:
    for title, blocks in _remaining(report, featured, technical=False):
        yield _paragraph("heading", title)
        yield from (writer.part(block, title) for block in blocks)


def _methods(report: Report) -> Iterator[Part]:
    if "methods" in report.values:
        yield _paragraph("heading", "Methods")
        yield from (_paragraph("body", text) for text in methods_paragraphs(report))


def _reproduction(report: Report, has_intervals: bool) -> Iterator[Part]:
    settings = report.settings
    sentences = [
        f"This report was written on {today()}.",
        f"Unless marked otherwise, each interval is a {settings.label}. {settings.kind}" if has_intervals else "",
        f"The random seed was {settings.seed}." if report.seeded else "",
        tally(report.checks) if report.checks else "",
    ]
    yield _paragraph("heading", "Reproducing this report")
    if report.reading:
        yield _paragraph("body", report.reading)
    yield _paragraph("body", " ".join(filter(None, sentences)))
    if report.command:
        yield _code(report.command)
    yield _paragraph("note", ", ".join(f"{name} {version}" for name, version in provenance(report)["versions"].items()))


def _appendix(report: Report, featured: Featured, writer: _Writer) -> Iterator[Part]:
    for title, blocks in _remaining(report, featured, technical=True):
        yield _paragraph("subheading", title)
        yield from (writer.part(block, title) for block in blocks)
    if report.checks:
        yield _paragraph("subheading", "Checks")
        yield writer.part(checks_table(report.checks), "Each check and its evidence", _MANY_CHECKS)
