"""A Report as plain text."""

import shutil
import sys
import textwrap
from itertools import chain, zip_longest

from clinbayes.core.text import printable
from clinbayes.reports.render.cells import cell, cells, checks_table, numeric_columns, tally
from clinbayes.reports.report import Block, Code, Report, Table

MAX_ROWS = 40
_SPELT_OUT = {"→": ">", "−": "-", "∞": "inf", "≠": "!=", "≥": ">=", "≤": "<=", "τ": "tau", "…": "...", "–": "-"}


def to_text(report: Report) -> str:
    """Failures first, then the answer with its concerns, and the main sections."""
    width = min(max(shutil.get_terminal_size().columns, 60), 120) if sys.stdout.isatty() else 110
    parts = [_heading(report.title, "=")]
    if report.failures:
        parts += [
            _heading("FAILED CHECKS: do not rely on the results below until these are resolved", "!"),
            _block(checks_table(report.failures), width),
        ]
    parts.append(_block(report.answer, width))
    parts += [_block(f"CONCERN: {concern}", width) for concern in report.concerns]
    parts += [_block(report.reading, width)] if report.reading else []
    for section in (each for each in report.sections if not each.detail):
        shown = [text for block in section.blocks if (text := _block(block, width))]
        parts += [_heading(section.title, "~"), *shown] if shown else []
    kind = f" {report.settings.kind}" if any("credible" in part for part in parts) else ""
    seed = f" Seed {report.settings.seed}." if report.seeded else ""
    method = report.method and f"{report.method}{kind}{seed}"
    closing = [_block(text, width) for text in (method, tally(report.checks) if report.checks else "") if text]
    return _encodable("\n\n".join([*parts, *closing]))


def _encodable(text: str) -> str:
    """The text as standard output can print it, on a console that is not UTF-8."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    plain = {ord(sign): spelt for sign, spelt in _SPELT_OUT.items() if not sign.encode(encoding, "ignore")}
    return text.translate(plain).encode(encoding, "backslashreplace").decode(encoding)


def _heading(title: str, rule: str) -> str:
    return f"{printable(title)}\n{rule * min(len(title), 100)}"


def _block(block: Block, width: int) -> str:
    match block:
        case str():
            return textwrap.fill(printable(block), width, break_long_words=False, break_on_hyphens=False)
        case Code():
            return textwrap.indent("\n".join(map(printable, block.text.splitlines())), "    ")
        case Table() if block.rows:
            return "\n".join(filter(None, [_block(block.caption, width), _table(block, width)]))
    return ""


def _table(table: Table, width: int) -> str:
    """Headings and words may wrap, numbers never: a table too wide for the screen runs over."""
    rows = cells(table, table.rows[:MAX_ROWS])
    headings, numeric = [cell(heading) for heading in table.columns], numeric_columns(rows)
    least, widths = [], []
    for heading, texts, is_number in zip(headings, zip(*rows, strict=True), numeric, strict=True):
        longest = max(map(len, texts))
        body = longest if is_number else min(longest, 30)
        least.append(max(body, min(len(heading), 11), *map(len, heading.split()), 1))
        widths.append(max(longest, len(heading), 1))
    while sum(widths) + 2 * (len(widths) - 1) > width and widths != least:
        widths[max(range(len(widths)), key=lambda i: widths[i] - least[i])] -= 1

    def lines(texts: list[str], from_bottom: bool = False) -> list[str]:
        wrapped = [textwrap.wrap(text, size, break_on_hyphens=False) for text, size in zip(texts, widths, strict=True)]
        step = -1 if from_bottom else 1
        return [
            "  ".join(t.rjust(w) if n else t.ljust(w) for t, w, n in zip(line, widths, numeric, strict=True)).rstrip()
            for line in zip_longest(*(column[::step] for column in wrapped), fillvalue="")
        ][::step]

    written = [*lines(headings, True), "  ".join("-" * size for size in widths), *chain(*map(lines, rows))]
    if len(table.rows) > MAX_ROWS:
        written.append(f"… and {len(table.rows) - MAX_ROWS:,} more rows, which --report and --json hold.")
    return "\n".join(written)
