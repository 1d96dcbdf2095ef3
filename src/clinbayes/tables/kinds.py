"""Whether each row is what an analysis takes it for: of one kind, of one patient, and given once.

Every refusal here can be answered with ``--where``: by choosing rows, or by confirming all with ``COLUMN=*``.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from clinbayes.core.errors import InputError
from clinbayes.tables.cells import quote, quote_all, where_option
from clinbayes.tables.headers import words

if TYPE_CHECKING:
    from clinbayes.tables.sheet import Sheet


def _header(names: str) -> re.Pattern[str]:
    return re.compile(
        rf"((type|kind|name) of |study |analysis )?({names})s?( ?(name|type|code|label|id|no|num|number))?"
    )


# Headers, as `words` writes them, of columns that say what was measured, when, or in whom.
PARAMETERS = _header("param|parameter|paramcd|indicator|measure|metric|variable|analyte|(lb|vs|qs)test(cd)?|quantity")
MEASURES = _header(f"{PARAMETERS.pattern}|outcome|end ?point|event|test|question|item|scale|instrument")
VISITS = _header("a?visitn?|time ?point|(redcap )?event name|follow ?up|occasion|assessment|a?period|wave|round")
CALENDAR = _header("((calendar|fiscal|financial) )?(year|quarter|month|week|day|date)|year month|time")
PATIENTS = re.compile(
    r"((patient|pat|pt|subject|subj|participant|person|record|case|study|trial|screening|randomi[sz]ation) ?"
    r"(id|no|nr|num|number|code)|id( (no|number|patient))?|patient|subject|participant|u?subjid|pid|mrn)"
)
_ROMAN = re.compile(r"[ivx]+[abc]?")


def named(headers: Iterable[str], *patterns: re.Pattern[str]) -> list[str]:
    """Return the headers that any of the patterns describes."""
    return [header for header in headers if any(pattern.fullmatch(words(header)) for pattern in patterns)]


def groups(sheet: "Sheet", keys: Sequence[str]) -> list[Hashable]:
    """Return for each row something that is equal in the rows that agree in all the keys."""
    return list(zip(*map(sheet.shown, keys), strict=True)) if keys else [()] * len(sheet)


def repeats(items: Iterable[Hashable]) -> np.ndarray:
    """Return whether each item equals an earlier one."""
    first: dict[Hashable, int] = {}
    return np.array([first.setdefault(item, i) != i for i, item in enumerate(items)], bool)


def splits(sheet: "Sheet", column: str, within: Sequence[str]) -> bool:
    """Whether a column has different values in rows that agree in the keys ``within``."""
    pairs = {(group, cell) for group, cell in zip(groups(sheet, within), sheet.shown(column), strict=True) if cell}
    return len(pairs) > len({group for group, _ in pairs})


def require_one_kind(sheet: "Sheet", columns: Iterable[str], within: Sequence[str] = (), why: str = "") -> None:
    """Refuse the table if any of these columns `splits` its rows, and list the kinds to choose from."""
    for column in columns:
        if not sheet.is_confirmed(column) and splits(sheet, column, within):
            values = [value for value in dict.fromkeys(sheet.text(column)) if value]
            raise InputError(
                f"{sheet.name} has rows of several kinds: {quote(column)} is {quote_all(values)}{why}. "
                f"Choose one, as in {where_option(column, values[0])}. "
                f"If they do belong in one analysis, give {where_option(column)}."
            )


def require_no_copies(sheet: "Sheet", label: str, amounts: Sequence[str], suspect: ArrayLike = True) -> None:
    """Refuse a copy of an earlier row, in a table whose other rows all differ in more than their ``amounts``."""
    describing = [column for column in sheet.unused(*amounts) if not sheet.is_numbering(column)]
    if sheet.is_confirmed(label) or not (again := repeats(groups(sheet, [label, *describing]))).any():
        return
    copies = repeats(groups(sheet, [label, *describing, *amounts]))
    if (copies == again).all():
        confirm = where_option(sheet.header(label))
        problem = f"is in a copy of an earlier row. Delete the copy or, if both rows are real, give {confirm}"
        sheet.refuse(copies & np.asarray(suspect), label, problem)


def require_no_misspelling(sheet: "Sheet", key: str) -> None:
    """Refuse a rare label that is one letter away from a commoner one, as ``femal`` is from ``female``."""
    for rows, usual in misspellings(sheet, key):
        confirm = where_option(sheet.header(key))
        problem = f"may be a misspelling of {quote(usual)}. Correct it or, if both are real, give {confirm}"
        sheet.refuse(rows, key, problem)


def misspellings(sheet: "Sheet", key: str) -> Iterator[tuple[np.ndarray, str]]:
    """Yield a mask of the rows of each rare label that is a slip away from another, and that other label."""
    if sheet.is_confirmed(key):
        return
    codes, labels = sheet.labels(key)
    for (usual, often), (rare, seldom) in combinations(Counter(codes.tolist()).most_common(), 2):
        if (seldom <= 2 or 3 * seldom < often) and is_slip(labels[rare], labels[usual]):
            yield codes == rare, labels[usual]


def is_slip(first: str, second: str) -> bool:
    """Whether two labels differ by a slip in a word, and not in a number, sign, grade or initial."""
    if re.findall(r"\d+|[+<>=≤≥]|[-−]$", first) != re.findall(r"\d+|[+<>=≤≥]|[-−]$", second):
        return False
    ones, others = words(first).split(), words(second).split()
    if "".join(ones) == "".join(others):
        return not re.search(r"\d", first) and len("".join(ones)) > 3
    differing = [(a, b) for a, b in zip(ones, others, strict=False) if a != b]
    if len(ones) != len(others) or len(differing) != 1:
        return False
    short, long = sorted(differing[0], key=len)
    is_code = len(long) < (4 if first.isupper() or long.upper() in first + second else 3)
    is_negation = long in (f"a{short}", f"n{short}")  # Atypical, NSTEMI.
    is_grade = _ROMAN.fullmatch(short) and _ROMAN.fullmatch(long)
    return not (is_code or is_negation or is_grade) and _one_edit_apart(short, long)


def _one_edit_apart(short: str, long: str) -> bool:
    """Whether one letter is changed or added, or two neighbours are swapped."""
    same = next((i for i, letter in enumerate(short) if letter != long[i]), len(short))
    short, long = short[same:], long[same:]
    return long[1:] in (short, short[1:]) or (short[:2] == long[1::-1] and short[2:] == long[2:])
