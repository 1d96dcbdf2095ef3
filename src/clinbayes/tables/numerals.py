"""Numbers as people write them, and which mark is the decimal one."""

import math
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import chain
from string import ascii_lowercase

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.tables.cells import WORKBOOK, Stored

DASHES = frozenset({"-", "--", "–", "—", "−"})
# What Excel, SPSS, pandas, databases, SAS and Stata write for a missing value, and nobody uses as a label.
NEVER_LABELS = frozenset({"#n/a", "#null!", "<na>", "\\n", ".", *(f".{letter}" for letter in ascii_lowercase + "_")})
MAYBE_LABELS = frozenset({"NA", "N/A", "n/a", "NULL", "NaN", "nan"})
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "none", "missing", "nr", "nd"} | {"?", *DASHES, *NEVER_LABELS}
)
MAX_DECIMALS = 9
_PACKED_DATES = ("%Y%m%d", "%d%m%Y", "%m%d%Y", "%Y%m", "%y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S")
_SPELLING = str.maketrans("−–\u00a0\u202f\u2009’－．", "--   '-.")
_GROUPING = {".": ",", ",": "."}
_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}([{other} '])\d{{3}}(?:\1\d{{3}})*)"  # The whole part.
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, other in _GROUPING.items()
}
_PLAIN = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?")
_PLAIN_CELLS = re.compile(r"(?:(?:-?[0-9]{1,99}+(?:\.[0-9]++)?+(?:e[+-]?[0-9]{1,2}+)?+)?+(?:\t|\Z))*+")
_TWO_WAYS = re.compile(r"[+−–－-]?[1-9]\d{0,2}[.,．]\d{3}")
_CODE = re.compile(r"-9+|99+|-?(777+|888+|99+[78])")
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


def are_plain(cells: Sequence[str]) -> bool:
    """Whether every cell is empty or a number as a program writes it, which is quick to tell of a long column."""
    text = "\t".join(cells)
    return text.count("\t") < len(cells) and _PLAIN_CELLS.fullmatch(text) is not None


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


def decimal_mark(column: Sequence[str], table: Iterable[Sequence[str]], separator: str, whole: bool) -> str | None:
    """Return a column's decimal mark, or None where a cell such as 1,234 cannot be settled."""
    if are_plain(column) and any("." in cell and not is_ambiguous(cell) for cell in column):
        return "."
    shown = marks_shown(column)[:1]
    used = {cell[-4].translate(_SPELLING) for cell in column if len(cell) > 4 and is_ambiguous(cell)}
    if not used:
        return shown[0] if shown else "."
    usual = {",": ".", ";": ","}.get(separator)
    shown = shown or marks_shown(chain(*table))
    if len(shown) == 1:  # The separator's usual decimal mark is never read as a thousands separator.
        return None if usual in used and shown[0] != usual else shown[0]
    if whole or separator == WORKBOOK:  # A workbook does not show which mark its text uses.
        return None
    return (usual or ".") if used == {usual or "."} else None


def mostly_numbers(cells: Sequence[str]) -> bool:
    """Whether more than half of the cells that are not missing are numbers."""
    if are_plain(cells):
        return True
    given = {cell: times for cell, times in Counter(cells).items() if cell.lower() not in MISSING}
    return not given or 2 * sum(given[cell] for cell in given if is_number(cell.rstrip("% "))) > sum(given.values())


def match_key(cell: str) -> str | float:
    """Return what a cell is matched by: 2 is 2.0, and case and spacing do not count."""
    for mark in ".,":
        if (value := parse(cell.strip(), mark)) is not None:
            return value
    return label_key(cell)


def label_key(label: object) -> str:
    """Return what is equal in labels that differ only by case, spacing or the form of their letters."""
    return "".join(unicodedata.normalize("NFKC", str(label)).casefold().split())


def natural_key(label: str) -> tuple[int, list[str | float]]:
    """Return what labels are sorted by: numbers by value and first, and "Site 2" before "Site 10"."""
    if isinstance(key := match_key(label), float):
        return 0, [key]
    return 1, [float(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+(?:\.\d+)?)", key))]


def shared_rounding(values: Iterable[float]) -> float:
    """Return the most by which any of these numbers was rounded, if all have the same number of decimals."""
    finite = {float(value) for value in values if math.isfinite(value)}
    decimals = next((d for d in range(MAX_DECIMALS) if all(round(value, d) == value for value in finite)), MAX_DECIMALS)
    return 0.5 * 10.0**-decimals


def likely_codes(values: Array, least: int = 3) -> Array:
    """Return the numbers such as -99 or 999 that lie far from the others, if there are at ``least`` so many others."""
    distinct = np.unique(values[~np.isnan(values)])
    coded = distinct % 1 == 0
    coded[coded] = [bool(_CODE.fullmatch(f"{value:g}")) for value in distinct[coded]]
    rest = distinct[~coded]
    if rest.size < least:
        return distinct[:0]
    reach = np.ptp(rest)
    far = (distinct < rest[0] - reach) | (distinct > rest[-1] + reach)
    far |= (distinct < 0) & (rest[0] >= 0) & (rest[0] - distinct > reach / 4)
    return distinct[coded & far]


def are_packed_dates(values: Iterable[float]) -> bool:
    """Whether all the numbers are dates without their separators, such as 20240615 or 202406."""
    distinct = set(values)
    if len(distinct) < 2 or any(value % 1 or value < 1e4 for value in distinct):
        return False
    return any(all(_is_date(f"{value:.0f}", form) for value in distinct) for form in _PACKED_DATES)


def _is_date(digits: str, form: str) -> bool:
    try:
        date = datetime.strptime(digits.zfill(len(digits) + len(digits) % 2), form)
    except ValueError:
        return False
    return 1900 <= date.year < 2100 and date.strftime(form).removeprefix("0") == digits


def fault(cell: str) -> str:
    """Say why a cell could not be read as a finite number, and how to fix it."""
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
    return f"is not a number. Write one number or, if it means a missing value, give --missing={shlex.quote(cell[:50])}"
