"""Cells that hold several numbers, as papers print them: ``12/50``, ``10.2 (3.1)`` and ``0.75 (0.55-1.02)``."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from clinbayes.analyses.meta.data.columns import ARMS, arm_named
from clinbayes.analyses.meta.data.table import StudyTable, number, rounding, some, texts
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables.cells import column_option
from clinbayes.tables.measures import words
from clinbayes.tables.numerals import MISSING

_NUMBER = r"([-−–+]?(?:\d+(?:[.,·]\d+)?|\.\d+))"
_COUNT = r"(\d{1,3}(?:[,. ]\d{3})+|\d+)"
_LIMITS = rf"{_NUMBER} ?(?:to|[-−–—;,]) ?{_NUMBER}"
INTERVAL = re.compile(rf"{_NUMBER}[ ,;]*[(\[] ?(?:\d\d ?% ?CI[:,]? ?)?{_LIMITS} ?[)\]]\**", re.IGNORECASE)
_RANGE = re.compile(rf"[(\[]? ?{_LIMITS} ?[)\]]?")
FRACTION = re.compile(rf"{_COUNT} ?(?:/|of) ?{_COUNT}(?: ?\([\d.,]+ ?%?\))?")
_MEAN_SD = re.compile(rf"{_NUMBER} ?(?:\(|±|\+/-) ?{_NUMBER} ?\)?")
_EXAMPLES = {INTERVAL: "0.75 (0.55 to 1.02)", _RANGE: "0.55 to 1.02", FRACTION: "12/50", _MEAN_SD: "10.2 (3.1)"}
_NO_VALUE = MISSING | {"not estimable", "ne", "(excluded)"}


def holds(pattern: re.Pattern[str], cells: Sequence[str]) -> bool:
    """Whether most of the first cells that are not empty have this form."""
    given = [cell for cell in cells[:50] if cell.lower() not in _NO_VALUE]
    return 2 * sum(pattern.fullmatch(cell) is not None for cell in given) > len(given)


def split(table: StudyTable, header: str, pattern: re.Pattern[str], roles: Sequence[str]) -> StudyTable:
    """The table with a role for each number in a column's cells."""
    cells = table.sheet.text(header)
    found = [pattern.fullmatch(cell) for cell in cells]
    odd = [not match and cell.lower() not in _NO_VALUE for match, cell in zip(found, cells, strict=True)]
    table.sheet.refuse(odd, header, f"is not like the column's other cells. Write it like {_EXAMPLES[pattern]}")
    if pattern is not FRACTION:
        unclear = [bool(re.search(r"(?<![\d.,])[1-9]\d{0,2},\d{3}(?![\d.])", cell)) for cell in cells]
        table.sheet.refuse(
            unclear, header, "may have a thousands separator or a decimal comma. Write it without either"
        )
    read = _count if pattern is FRACTION else number
    values: Array = np.array([[*map(read, match.groups())] if match else [np.nan] * len(roles) for match in found])
    if pattern is FRACTION:
        stated = np.array([number("".join(re.findall(r"\(([\d.,]+)", cell))) for cell in cells])
        wrong = np.abs(100 * values[:, 0] / values[:, 1] - stated) > 2 * rounding(stated) + 1e-9
        wrong &= np.abs(values[:, 0] / values[:, 1] - stated) > 2 * rounding(stated)  # nor is it a proportion
        table.sheet.refuse(wrong, header, "has a percentage that its counts do not give. Correct one of them")
    return table.derive(header, dict(zip(roles, values.T, strict=True)))


def _count(text: str) -> float:
    return float(re.sub(r"\D", "", text))


def split_one_arm(table: StudyTable) -> StudyTable:
    """Give roles to both halves of the events, if they are written as ``12/50``."""
    if table.has("events") and holds(FRACTION, table.sheet.text("events")):
        return split(table, table.header("events"), FRACTION, ("events", "total"))
    return table


def split_arms_and_limits(table: StudyTable) -> StudyTable:
    """Give roles to the columns of fractions, of means with their sds, and of confidence limits."""
    columns = texts(table.sheet, table.sheet.unused())
    fractions = [header for header, cells in columns.items() if holds(FRACTION, cells)]
    spreads = [header for header, cells in columns.items() if "sd" in words(header) and holds(_MEAN_SD, cells)]
    for pattern, headers, first, second in (
        (FRACTION, fractions, "events", "total"),
        (_MEAN_SD, spreads, "mean", "sd"),
    ):
        if table.has(first) and table.header(first) in headers:
            table = split(table, table.header(first), pattern, (first, second))
        for arm, header in _by_arm(table, headers, first).items():
            table = split(table, header, pattern, (f"{first}_{arm}", f"{second}_{arm}"))
    ranges = [
        header for header, cells in columns.items() if {"ci", "interval"} & {*words(header)} and holds(_RANGE, cells)
    ]
    if table.has("lower") and not table.has("upper") and holds(_RANGE, table.sheet.text("lower")):
        ranges = [table.header("lower")]
    if len(ranges) == 1 and not table.has("upper"):
        table = split(table, ranges[0], _RANGE, ("lower", "upper"))
    return table


def _by_arm(table: StudyTable, headers: Sequence[str], role: str) -> Mapping[str, str]:
    """Which of these columns belongs to each arm."""
    if len(headers) < len(ARMS):
        return {}
    known = {arm: table.header(f"{role}_{arm}") for arm in ARMS if table.has(f"{role}_{arm}")}
    if len(known) == len(ARMS):
        return {arm: header for arm, header in known.items() if header in headers}
    if len(headers) == len(ARMS):
        arm_of = {header: arm_named(header)[0] for header in headers} | {header: arm for arm, header in known.items()}
        first, second = (arm_of[header] for header in headers)
        if first != second:
            reverse = first == "control" or second == "treatment"
            return dict(zip(ARMS, headers[::-1] if reverse else headers, strict=True))
    choose = " ".join(column_option(f"{role}_{arm}", "NAME") for arm in ARMS)
    raise InputError(
        f"{table.name} has an arm's results in each of these columns: {some([*map(repr, headers)])}. "
        f"Say which two to compare with {choose}."
    )
