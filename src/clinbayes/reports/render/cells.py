"""What the terminal and the web page have in common: cells, the checks' table and the provenance."""

import platform
import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date
from numbers import Integral, Real
from typing import Any

import numpy as np

import clinbayes
from clinbayes.core.checks import Check
from clinbayes.core.text import number, printable
from clinbayes.reports.report import QuantityColumn, Report, Row, Table

_LIBRARIES = ("numpy", "scipy", "pymc", "pytensor", "nutpie", "arviz_stats", "bambi", "networkx")


def cell(value: Any, digits: int = 3) -> str:
    """Write one value for a reader."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}" if abs(int(value)) > 9999 else str(value)
    if value is None or isinstance(value, Real):
        return number(None if value is None else float(value), digits)
    return printable(str(value))


def cells(table: Table, rows: Sequence[Row]) -> list[list[str]]:
    """Write rows in the table's columns."""
    columns = [_column(column, rows) for column in table.columns.values()]
    return [list(texts) for texts in zip(*columns, strict=True)]


def _column(column: str | Callable[[Row], str], rows: Sequence[Row]) -> list[str]:
    if isinstance(column, QuantityColumn):
        return column.write(rows)
    return [cell(column(row) if callable(column) else row[column]) for row in rows]


def numeric_columns(rows: list[list[str]]) -> list[bool]:
    """Which columns hold numbers, and so align to the right."""
    return [
        all(re.match(r"[-+<>–∞]|\d[\d.,e%/+-]*( |$|\*)|$", text) for text in column)
        for column in zip(*rows, strict=True)
    ]


def checks_table(checks: Sequence[Check]) -> Table:
    """Checks with their evidence."""
    return Table(
        "checks",
        "",
        [vars(check) for check in checks],
        {
            "Check": "name",
            "Result": "status",
            "Observed": lambda row: cell(row["observed"], 4),
            "Expected": lambda row: cell(row["expected"], 4),
            "Tolerance": lambda row: cell(row["tolerance"], 2),
            "Source": lambda row: " ".join(filter(None, (row["source"], row["note"]))),
        },
    )


def tally(checks: Sequence[Check]) -> str:
    """For example ``All 12 checks passed.``, followed by the reasons for any skips."""
    count = Counter(check.status for check in checks)
    if count["pass"] == len(checks):
        return "The check passed." if len(checks) == 1 else f"All {len(checks)} checks passed."
    reasons = Counter(check.note for check in checks if check.status == "skip")
    # A reason that another one quotes is given once.
    whole = {reason: max((other for other in reasons if reason in other), key=len) for reason in reasons}
    merged = Counter(whole[reason] for reason in reasons.elements())
    skips = "".join(f" {number_skipped} skipped: {reason}" for reason, number_skipped in merged.items())
    return f"Checks: {count['pass']} passed, {count['fail']} failed.{skips}"


def today() -> str:
    """Such as ``4 January 2027``."""
    day = date.today()
    return f"{day.day} {day:%B %Y}"


def provenance(report: Report) -> dict[str, Any]:
    """What is needed to reproduce the report. Versions are those of the libraries in use."""
    versions = {"clinbayes": clinbayes.__version__, "python": platform.python_version()}
    versions |= {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    settings = {name: getattr(report.settings, name) for name in ("seed", "level", "interval")}
    return settings | {"method": report.method, "command": report.command, "versions": versions}
