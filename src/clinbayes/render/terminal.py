"""A Report as plain text."""

import shutil
import textwrap

from clinbayes.render.cells import cell, cells, checks_table, numeric_columns, tally
from clinbayes.report import Block, Code, Report, Table
from clinbayes.text import printable

MAX_ROWS = 40


def to_text(report: Report) -> str:
    """Failures first, then the answer and the main sections."""
    width = min(max(shutil.get_terminal_size((110, 0)).columns, 60), 120)
    parts = [_heading(report.title, "=")]
    if report.failures:
        parts += [
            _heading("FAILED CHECKS: do not rely on the results below until these are resolved", "!"),
            _block(checks_table(report.failures), width),
        ]
    parts.append(_block(report.answer, width))
    for section in report.sections:
        shown = [text for block in section.blocks if not section.detail and (text := _block(block, width))]
        parts += [_heading(section.title, "-"), *shown] if shown else []
    closing = f"{tally(report.checks) if report.checks else ''} {report.method} Seed {report.settings.seed}."
    return "\n\n".join([*parts, _block(closing.strip(), width)])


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
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text

    rows = cells(table, table.rows[:MAX_ROWS])
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    least = 0
    for index, (heading, numeric) in enumerate(zip(table.columns, numeric_columns(rows), strict=True)):
        # Words may wrap, numbers never: a table too wide for the screen runs over rather than lose a digit.
        texts = [row[index] for row in rows]
        unbroken = [*heading.split(), *(texts if numeric else " ".join(texts).split()), " "]
        minimum = max(min(len(text), 40) for text in unbroken)
        least += minimum + 2
        wraps = not numeric and max(map(len, texts)) > 26
        fixed = None if wraps else max(minimum, *map(len, texts), min(len(heading), 14))
        grid.add_column(
            Text(cell(heading)), justify="right" if numeric else "left", overflow="fold", width=fixed, min_width=minimum
        )
        least += (fixed or max(minimum, 20)) - minimum
    for row in rows:
        grid.add_row(*map(Text, row))
    console = Console(width=max(width, least), color_system=None, force_jupyter=False, force_terminal=False)
    with console.capture() as captured:
        console.print(grid)
    lines = [line.rstrip() for line in captured.get().splitlines()]
    if len(table.rows) > MAX_ROWS:
        lines.append(f"… and {len(table.rows) - MAX_ROWS:,} more rows, which --report and --json hold.")
    return "\n".join(lines)
