"""Finding the header, of one row or two, and matching names to it."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, zip_longest

from clinbayes.tables.cells import Row
from clinbayes.tables.numerals import is_number

HEAD = 50  # The header is sought in this many non-empty rows.

type Wanted = Mapping[str, str]  # From each folded name that is sought to the role that it fits.


class Column(str):
    """A header that knows its place, so that it names its own column whatever else has that name."""

    place: int

    @classmethod
    def at(cls, header: str, place: int) -> "Column":
        """Return the header at a place."""
        column = cls(header)
        column.place = place
        return column


@functools.lru_cache(4096)
def fold(name: str) -> str:
    """Reduce a header to what does not vary with case, spacing or punctuation. ``N°`` is ``No``, and not ``N``."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return "no" if re.fullmatch(r"\W*n\W*[°#]\W*", name) else re.sub(r"[^\w%]|_", "", name)


def words(header: str) -> str:
    """Write a header as lower-case words: ``visitName`` and ``VISIT_NAME`` are ``visit name``."""
    return " ".join(re.findall(r"[^\W\d_]+|\d+|%", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).casefold()))


def matches(headers: Sequence[str], name: str) -> list[int]:
    """Return the places of the headers that equal a name or, failing that, fold to it."""
    exact, key = [i for i, header in enumerate(headers) if header == name], fold(name)
    return exact or [i for i, header in enumerate(headers) if key and fold(header) == key]


def find_header(head: list[Row], wanted: Wanted) -> tuple[int, int]:
    """Return the header's place and how many wanted columns it names."""
    filled = [sum(map(bool, row)) for _, row in head]
    hits = [_hits(row, wanted) for _, row in head]
    best = hits.index(max(hits))
    if hits[best] < 2:  # One usual name may be a title, or a label such as "Total": go by shape.
        width = Counter(reversed(filled)).most_common(1)[0][0]
        wide = [i for i, count in enumerate(filled) if 2 * count > width or (i == 0 and not head[0][1][0] and hits[0])]
        named = (i for i in wide if hits[i] and filled[i] > max(filled[:i], default=0))
        best = next((i for i in named if not any(map(is_number, head[i][1]))), wide[0])
    return best, hits[best]


def whole_header(head: list[Row], wanted: Wanted) -> tuple[int, int, list[str]]:
    """Return the places of the header's first and last rows, and its names."""
    place = find_header(head, wanted)[0]
    number, found = head[place]
    if place and head[place - 1][0] == number - 1:
        above = head[place - 1][1]
        names = _joined(above, found, wanted)
        names_more = sum(map(bool, above)) > 1 and _hits(names, wanted) > _hits(found, wanted)
        if names_more or len(_repeated(names)) < len(_repeated(found)):
            return place - 1, place, names
    if place + 2 < len(head) and _continues(found, head[place + 1][1], head[place + 2][1]):
        return place, place + 1, _joined(found, head[place + 1][1], wanted)
    return place, place, found


def _hits(row: Sequence[str], wanted: Wanted) -> int:
    return len({wanted[key] for cell in row if (key := fold(cell)) in wanted})


def _repeated(row: Sequence[str]) -> set[str]:
    return {name for name, times in Counter(map(fold, row)).items() if name and times > 1}


def _latest(left: str, cell: str) -> str:
    return cell or left


def _joined(upper: Sequence[str], lower: Sequence[str], wanted: Wanted) -> list[str]:
    """Name each column by its lower cell, after the heading that spans it where that tells columns apart."""
    upper = [*upper, *[""] * len(lower)][: len(lower)]
    spanning: list[str] = list(accumulate(upper, _latest))
    repeated, names = _repeated(lower), []
    for own, heading, cell in zip(upper, spanning, lower, strict=True):
        both = f"{heading} {cell}".strip()
        needs_heading = fold(cell) in repeated or (fold(both) in wanted and fold(cell) not in wanted)
        names.append(both if cell and needs_heading else cell or own)
    return names


def _continues(upper: Sequence[str], lower: Sequence[str], data: Sequence[str]) -> bool:
    """Whether the row under a header divides headings that span several columns."""
    columns = list(zip_longest(upper, lower, data, fillvalue=""))
    spanned = set()
    for i in range(1, len(columns)):
        (top, cell, value), (left_top, left_cell, _) = columns[i], columns[i - 1]
        if cell and value and left_cell and top in ("", left_top) and (left_top or i - 1 in spanned):
            spanned |= {i - 1, i}
    if not spanned or not any(map(is_number, data)):
        return False
    others_are_whole = all(cell in ("", top) for i, (top, cell, _) in enumerate(columns) if i not in spanned)
    words_over_numbers = all(is_number(columns[i][2]) and not is_number(columns[i][1]) for i in spanned)
    return (others_are_whole and len(spanned) < len(columns)) or (words_over_numbers and bool(_repeated(lower)))
