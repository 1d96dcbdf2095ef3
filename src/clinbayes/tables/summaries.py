"""Rows that summarise other rows, found by their arithmetic, since no list of labels is complete.

A match with a telling label is left out. Any other is refused, unless chance would often give such a match.
"""

import math
import re
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables.cells import quote, where_option
from clinbayes.tables.numerals import shared_rounding

if TYPE_CHECKING:
    from clinbayes.tables.sheet import Sheet

SUMMARY = re.compile(
    r"\W*((grand|sub|overall)[ -]?)?"
    r"(totals?|overall|sum|mean|average|median|pooled|summary|combined|all (studies|trials))"
    r"\W*(?:(?<=\().*)?",
    re.IGNORECASE,
)
TOTAL = re.compile(r"\b((sub)?totals?|sum)\b", re.IGNORECASE)
_MAY_BE_TOTAL = re.compile(r"^$|\b(all|both|overall|combined|pooled)\b", re.IGNORECASE)
_STATISTIC = re.compile(
    r"\b(mean|average|avg|median|sd|stdev|std|sem?|min(imum)?|max(imum)?|n|count|total|sum)\b", re.I
)

RARE = 0.005  # A match is put down to chance if more than this share of such tables would show one.
EDGE = 12  # This many rows at each end of a table may be statistics whatever their labels.
MAX_CANDIDATES = 500

_STATISTICS: dict[str, Callable[[Array], Array]] = {
    "mean": lambda x: np.nanmean(x, axis=0),
    "median": lambda x: np.nanmedian(x, axis=0),
    "SD": lambda x: np.nanstd(x, axis=0, ddof=1),
    "population SD": lambda x: np.nanstd(x, axis=0),
    "standard error": lambda x: np.nanstd(x, axis=0, ddof=1) / np.sqrt(np.isfinite(x).sum(axis=0)),
    "variance": lambda x: np.nanvar(x, axis=0, ddof=1),
    "number": lambda x: np.isfinite(x).sum(axis=0),
    "sum": lambda x: np.nansum(x, axis=0),
    "minimum": lambda x: np.nanmin(x, axis=0),
    "maximum": lambda x: np.nanmax(x, axis=0),
}


def without_sums(sheet: "Sheet", label_key: str | None, keys: Sequence[str], counts: Array | None = None) -> "Sheet":
    """See `Sheet.without_sums`. ``counts`` has a column for each key, for cells that are not plain numbers."""
    if len(sheet) < 3:
        return sheet
    counts = np.column_stack([sheet.numbers(key) for key in keys]) if counts is None else counts
    values = np.abs(np.nan_to_num(counts))
    labels = sheet.text(label_key) if label_key else ["unnamed"] * len(sheet)
    named = np.array([bool(TOTAL.search(label)) for label in labels])
    for column in sheet.unused(*keys):
        cells = sheet.shown(column)
        totals = {cell for cell in set(cells) if TOTAL.search(cell) and SUMMARY.fullmatch(cell)}
        named |= [cell in totals for cell in cells]
    hinted = named | [bool(_MAY_BE_TOTAL.search(label)) for label in labels]

    found, doubtful = _sums(values, named, hinted)
    if doubtful and not (label_key and sheet.is_confirmed(label_key)):
        problem = "and the row's other counts are the sums of the other rows, or of those next to it"
        raise _doubt(sheet, doubtful, label_key, keys[0], problem)
    return sheet.leave_out(np.isin(np.arange(len(sheet)), found), "it is the sum of the other rows", data=False)


def wrong_totals(sheet: "Sheet", totals: "Sheet", places: Array, keys: Sequence[str]) -> list[str]:
    """Return a concern if one of the ``totals``, which stood at these places, is not the sum of rows next to it."""
    values = np.column_stack([sheet.glance(key) for key in keys])
    if not len(sheet) or np.isnan(values).any() or len(totals) > MAX_CANDIDATES:
        return []
    running = np.vstack([np.zeros(len(keys)), values.cumsum(axis=0)])
    slack = _slack(values) * (len(values) + 1) + 1e-9 * running[-1]
    for place, stated in zip(places, np.column_stack([totals.glance(key) for key in keys]), strict=True):
        runs = np.vstack([np.abs(running - running[place]), running[-1]])
        wrong = np.abs(runs - stated) > slack + np.where(slack > 1e-3, shared_rounding(stated), 0)
        if wrong.any(axis=1).all():
            k = int(np.argmax(wrong[np.argmin(wrong.sum(axis=1))]))
            return [
                f"The file gives a total of {stated[k]:,.10g} for {quote(sheet.header(keys[k]))}, which its rows do "
                "not add up to. A row may be missing or mistyped."
            ]
    return []


def without_statistics(sheet: "Sheet", label_key: str, values: Array, owner: Array | None = None) -> "Sheet":
    """Deal with subjects that are the mean, SD, number, minimum or the like of those before or after them.

    ``values`` has a row for each subject, and ``owner`` gives the subject of each row of a long table.
    """
    owner = np.arange(len(sheet)) if owner is None else owner
    cells, first_rows = sheet.text(label_key), np.unique(owner, return_index=True)[1]
    labels = [cells[i] for i in first_rows]
    numbered = np.array([bool(re.search(r"\d", label)) for label in labels])
    odd = ~numbered & (3 * numbered.sum() > len(labels))  # "Moyenne" among P1, P2 and P3.
    hinted = np.array([not label or bool(_STATISTIC.search(label)) for label in labels], bool) & ~numbered
    found: dict[int, str] = {}
    doubtful: dict[int, str] = {}
    for order in (np.arange(len(labels)), np.arange(len(labels))[::-1]):
        rest = [i for i in order.tolist() if i not in found]
        for i, statistic, chance in _statistics(values, rest, odd | hinted):
            in_block = odd[i] and (hinted[i] or i - 1 in found or chance < RARE)
            if in_block or (hinted[i] and chance < 0.1) or SUMMARY.fullmatch(labels[i]):
                found[i] = statistic
            elif odd[i] or chance < RARE / (2 * EDGE):
                doubtful[i] = statistic
    for i in np.flatnonzero(odd).tolist():
        if i - 1 in found and i not in found and labels[i] and not SUMMARY.fullmatch(labels[i]):
            doubtful.setdefault(i, "summary")
    if (unsure := [i for i in doubtful if i not in found]) and not sheet.is_confirmed(label_key):
        problem = f"looks like the {doubtful[unsure[0]]} of other rows"
        raise _doubt(sheet, first_rows[unsure].tolist(), label_key, label_key, problem)
    for statistic in dict.fromkeys(found.values()):
        mask = np.isin(owner, [i for i in found if found[i] == statistic])
        sheet, owner = sheet.leave_out(mask, f"it is the {statistic} of other rows", data=False), owner[~mask]
    return sheet


def _doubt(sheet: "Sheet", places: Sequence[int], label_key: str | None, key: str, problem: str) -> InputError:
    """An error about rows that may be summaries, with the options that settle it either way."""
    labels = sheet.text(label_key) if label_key else []
    names = list(dict.fromkeys(labels[i] for i in places)) if labels else []
    if label_key is None:
        advice = "Delete the row if it is a summary; if not, add a column of labels"
    else:
        header = sheet.header(label_key)
        removes_no_more = sum(label in names for label in labels) == len(places) or key == label_key
        leave_out = f"give {' '.join(where_option(header, name, '!=') for name in names[:10])}"
        advice = (
            f"If it is a summary, {leave_out if removes_no_more else 'delete it'}; if not, give {where_option(header)}"
        )
    return sheet.error(places[0], key, f"{problem}. {advice}")


def _slack(values: Array) -> Array:
    """How far each column's numbers may have been rounded. Whole numbers are taken as exact."""
    return np.array([0 if (half := shared_rounding(column.tolist())) == 0.5 else half for column in values.T])


def _sums(values: Array, named: Array, hinted: Array) -> tuple[list[int], list[int]]:
    """The rows that are sums and say so, and those that do not say so but are no coincidence."""
    slack, everything = _slack(values), list(range(len(values)))
    found: set[int] = set()
    for order in (everything, everything[::-1]):
        rest = [i for i in order if i not in found]
        found |= {i for i, _ in _runs(values, rest, slack, named, hinted, lambda i, run: True)}
    rest = [i for i in everything if i not in found]
    if len(rest) < 3:
        return sorted(found), []

    is_half = np.abs(2 * values[rest] - values[rest].sum(axis=0)) <= slack * len(rest) + 1e-9 * values[rest]
    for i in np.array(rest)[is_half.all(axis=1) & values[rest].any(axis=1)].tolist():
        if hinted[i]:
            return sorted({*found, i}), []
        at_an_end = i in (rest[0], rest[-1]) and len(rest) > 3 and values[i].all()
        if at_an_end or _chance(values, i, [j for j in rest if j != i], slack) * len(rest) < RARE:
            return sorted(found), [i]

    def is_rare(i: int, run: list[int]) -> bool:
        return _chance(values, i, run, slack) * len(rest) < RARE

    nowhere, anywhere = np.zeros(len(values), bool), np.ones(len(values), bool)
    for order in (rest, rest[::-1]):
        blocks = list(_runs(values, order, slack, nowhere, anywhere, lambda i, run: bool(values[i].all())))
        if len(blocks) > 1 and len({j for i, run in blocks for j in (i, *run)}) == len(rest):  # Subtotals throughout.
            return sorted(found), sorted(i for i, _ in blocks)
        if any(is_rare(i, run) for i, run in blocks):
            return sorted(found), sorted(i for i, run in blocks if is_rare(i, run))
    return sorted(found), []


def _runs(
    values: Array, order: list[int], slack: Array, named: Array, tried: Array, accept: Callable[[int, list[int]], bool]
) -> Iterator[tuple[int, list[int]]]:
    """Yield each tried row that is the sum of two or more rows just before it, or of one if it is named a total."""
    lead = int(np.argmax(values.sum(axis=0)))  # The column of sizes, whose running sum finds the start of the run.
    rows, margins = values.tolist(), slack.tolist()
    kept: list[int] = []
    running, leading = [[0.0] * len(margins)], [0.0]
    for i in order:
        row, run = rows[i], None
        if tried[i] and row[lead] > 0:
            near = bisect_left(leading, leading[-1] - row[lead])
            for start in range(max(near - 1, 0), min(near + 3, len(kept) - (0 if named[i] else 1))):
                parts = zip(running[-1], running[start], row, margins, strict=True)
                terms = len(kept) - start + 1
                if all(abs(end - begin - x) <= margin * terms + 1e-12 * end for end, begin, x, margin in parts):
                    run = kept[start:]
                    break
        if run and accept(i, run):
            yield i, run
        else:
            kept.append(i)
            running.append([total + x for total, x in zip(running[-1], row, strict=True)])
            leading.append(running[-1][lead])


def _chance(values: Array, i: int, run: list[int], slack: Array) -> float:
    """Roughly, the probability that an ordinary row would match the sum of some run as well as this one does.

    The largest column must land on one of the running sums, and each other on a count with Poisson spread.
    """
    block = values[[i, *run]]
    chance = 1.0
    distinct = np.unique(block, axis=1, return_index=True)[1]  # Equal arms are one coincidence, not two.
    for rank, k in enumerate(sorted(distinct.tolist(), key=lambda k: -values[i, k])):
        step = 2 * slack[k] * len(block) or math.gcd(*(int(x) for x in block[:, k]))
        spread = block[1:, k].mean() * 2 if rank == 0 else 2.5 * math.sqrt(values[i, k])
        chance *= min(1.0, step / spread) if spread else 1.0
    return chance


def _statistics(values: Array, order: list[int], marked: Array) -> Iterator[tuple[int, str, float]]:
    """Yield each row that is a statistic of the rows before it, or of their last block, and the chance of that."""
    tried = {*order[-EDGE:], *[i for i in order if marked[i]][:MAX_CANDIDATES]}
    data: list[int] = []
    start, after_summary = 0, False
    for i in order:
        runs = [data[start:], data] if start else [data]
        matches = [match for run in runs if i in tried and len(run) > 1 and (match := _match(values[i], values[run]))]
        if matches:
            yield i, *matches[0]
        if matches and (marked[i] or matches[0][1] < RARE):
            after_summary = True
        elif not (marked[i] and after_summary):
            start, after_summary = len(data) if after_summary else start, False
            data.append(i)


def _match(row: Array, others: Array) -> tuple[str, float] | None:
    """The statistic of the other rows that a row equals, to its rounding, and the chance that a subject would."""
    seen = np.isfinite(row) & (np.isfinite(others).sum(axis=0) > 1)
    if seen.sum() < 2:
        return None
    row, others = row[seen], others[:, seen]
    # The statistic may be of the values before they were rounded.
    margin = (
        1.001 * shared_rounding(row.tolist())
        + shared_rounding(others[:50].ravel().tolist()) / len(others)
        + 1e-9 * np.abs(row)
    )
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Of columns without a value.
        for name, statistic in _STATISTICS.items():
            if np.all(np.abs(statistic(others) - row) <= margin):
                spread = np.nanstd(others, axis=0)
                if np.all(np.abs(row - np.nanmean(others, axis=0)) > 4 * spread + margin) and len(others) > 3:
                    return name, 0.0
                spread[1:] = np.fmin(spread[1:], np.nanstd(np.diff(others), axis=0))  # Given the value before.
                return name, float(np.prod(np.fmin(1, 2 * margin / (2.5 * spread))))
    return None
