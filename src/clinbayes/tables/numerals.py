"""Numbers as people write them, and which mark is the decimal one."""

import math
import re
from collections import Counter
from collections.abc import Iterable

from clinbayes.tables.cells import Stored

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "missing", "nr", "nd", "\\n"}
    | {".", "-", "--", "–", "—", "−", "?"}
)
_SPELLING = str.maketrans("−–\u00a0\u202f\u2009’", "--   '")
_GROUPING = {".": ",", ",": "."}
_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}([{other} '])\d{{3}}(?:\1\d{{3}})*)"  # The whole part.
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, other in _GROUPING.items()
}
_PLAIN = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?")
_TWO_WAYS = re.compile(r"[+−–-]?[1-9]\d{0,2}[.,]\d{3}")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}\b|\d\d?[- ][A-Za-z]{3}\b|[A-Za-z]{3}-\d\d$")


def parse(cell: str, mark: str) -> float | None:
    """Return a cell's value under a decimal mark, or None if it has none."""
    if isinstance(cell, Stored) or cell.isdecimal() or (mark == "." and _PLAIN.fullmatch(cell)):
        return float(cell)
    cell = cell.translate(_SPELLING)
    if not _PATTERNS[mark].fullmatch(cell):
        return None
    return float(cell.replace(_GROUPING[mark], "").replace(" ", "").replace("'", "").replace(mark, "."))


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return parse(cell, ".") is not None or parse(cell, ",") is not None


def is_ambiguous(cell: str) -> bool:
    """Whether a cell's value depends on the decimal mark, as that of 1,234 does."""
    return not isinstance(cell, Stored) and _TWO_WAYS.fullmatch(cell) is not None


def marks_shown(cells: Iterable[str]) -> list[str]:
    """Return the decimal marks that unambiguous cells show, the commoner first."""
    typed = Counter(cell for cell in cells if ("." in cell or "," in cell) and not isinstance(cell, Stored))
    votes: Counter[str] = Counter()
    for cell, times in typed.items():
        if not is_ambiguous(cell):
            votes[next((mark for mark in ".," if parse(cell, mark) is not None), "")] += times
    return [mark for mark, _ in votes.most_common() if mark]


def fault(cell: str) -> str:
    """Say why a cell could not be read as a finite number, and how to mend it."""
    if is_ambiguous(cell):
        whole = re.sub("[.,]", "", cell)
        return f"may have a thousands separator or a decimal mark. Write {whole}, or {cell}0 for the decimal"
    if "%" in cell:
        return "has a percent sign. Write a plain number, in the unit that the analysis expects"
    if _DATE.match(cell):
        return "looks like a date. Format the column as numbers and type the value again"
    value = parse(cell, ".") or parse(cell, ",") or 0.0
    if math.isinf(value) or cell.lower().lstrip("+-−") in ("inf", "infinity"):
        return "is not finite. Write a finite number, or leave the cell empty"
    if is_number(cell):
        return "has another decimal mark than the rest of the column. Use one mark throughout"
    return "is not a number. Write one number, or leave the cell empty if it is missing"
