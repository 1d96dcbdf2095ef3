"""Rows that pool other rows, known by their arithmetic, since no list of their labels is complete."""

import re
from collections.abc import Sequence

import numpy as np

from clinbayes.analyses.meta import classical
from clinbayes.analyses.meta.data.table import StudyTable
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import summaries
from clinbayes.tables.cells import where_option

MODEL = re.compile(r"((random|fixed|common|equal)[ -]effects?( model)?|[rfec]e model|pooled .*)( ?\(.*)?", re.I)
# A label's hint at pooling is strong, or weak if a trial's name may hold the word too, as ALL-HEART does.
_NONE, _WEAK, _STRONG = range(3)
_HINTS = {
    _STRONG: re.compile(r"pool|\b(sub)?totals?\b|overall|summary|diamond|meta-?analys|predicti", re.IGNORECASE),
    _WEAK: re.compile(
        r"^$|\b(combined|fixed|random|common|model|all|reml|average|weighted|mean|[rf]e|d[+-]?l|i-?v|m-?h)\b",
        re.IGNORECASE,
    ),
}
_YEAR = re.compile(r"\b(19|20)\d\d[a-z]?\b")
# How near a row must be to a pooled result, beyond rounding, in its own standard errors.
_CENTRE, _SPREAD, _MOST_ROUNDING = 0.06, 0.03, 0.2
_TAU_GRID = np.linspace(0, 1, 200) ** 2  # times the range of the estimates
_SCREEN_GRID = np.linspace(0, 1, 25) ** 2
_MOST_SCANNED = 300  # In longer tables, a row in the middle is tried only if its label hints at pooling.


def find(table: StudyTable, label: str | None, names: Sequence[str], y: Array, se: Array, slack: Array) -> Array:
    """The pooled rows among estimates, each of which rounding may have moved by its ``slack``.

    A row may pool those above it or those below. Where only the arithmetic says so, the user must confirm it.
    """
    hints = np.array([*map(_hint, names)])
    if (hints > _NONE).sum() > _MOST_SCANNED or not any(names):
        hints[:] = _NONE
    hinted = hints > _NONE
    numbers, order = np.array([y, se, np.minimum(slack, _MOST_ROUNDING * se)]), np.arange(len(y))
    dated = np.array([bool(_YEAR.search(name)) for name in names], bool)
    found = np.zeros(len(y), bool)
    for direction in (order, order[::-1]):
        rest = direction[~found[direction]].tolist()
        found[_scan(rest, numbers, hints, dated)] = True
    if label and table.sheet.is_confirmed(label):
        return found & hinted
    if doubtful := np.flatnonzero(np.where(found, ~hinted, hints == _STRONG)).tolist():
        key = label or table.key("estimate")
        options = [where_option(table.sheet.header(key), table.sheet.text(key)[place], "!=") for place in doubtful]
        sign = "its estimate and interval are what pooling the rows next to it gives"
        raise InputError(
            f"{table.name}, row {table.sheet.rows[doubtful[0]]}: "
            f"{sign if found[doubtful[0]] else 'its label is that of a pooled result, though not of these rows'}. "
            f"If it is a pooled result, add {' '.join(options)}. If it is a study, add --independent-rows."
        )
    return found


def _hint(name: str) -> int:
    found = (strength for strength, pattern in _HINTS.items() if pattern.search(name))
    return _NONE if _YEAR.search(name) else next(found, _NONE)


def without_sums(table: StudyTable, label: str | None, roles: Sequence[str]) -> StudyTable:
    """Deal with the rows whose events, and patients or person-time, are the sums of other rows'."""
    counted = [role for role in roles if role.startswith(("events", "nonevents", "total", "time"))]
    if not counted:
        return table
    if not any(role in table.derived for role in counted):
        return table.on(table.sheet.without_sums(label, *counted))
    counts = np.column_stack([table.numbers(role) for role in counted])
    return table.on(summaries.without_sums(table.sheet, label, [*map(table.key, counted)], counts))


def _scan(order: Sequence[int], numbers: Array, hints: Array, dated: Array) -> list[int]:
    """The rows that pool the studies since the last such row, or all the studies before them."""
    found: list[int] = []
    studies: list[int] = []
    start, possible = 0, _possible(numbers, order)
    for position, place in enumerate(order):
        tried = place == order[-1] or (len(order) <= _MOST_SCANNED and not dated[place])
        if hints[place] or (tried and place in possible):
            blocks = [studies[start:], studies] if start else [studies]
            if any(_pools(numbers[:, place], numbers[:, block], hints[place]) for block in blocks):
                found.append(place)
                start, rest = len(studies), order[position + 1 :]
                possible = _possible(numbers, rest) | _possible(numbers, [*studies, *rest])
                continue
        studies.append(place)
    # Chance can give a match in the middle of a table, but subtotals come in numbers, and a total leaves them out.
    unlabelled = [place for place in found if not hints[place] and place != order[-1]]
    if not unlabelled:
        return found
    end, sure = order[-1], [place for place in found if place not in unlabelled]
    if _pools(numbers[:, end], numbers[:, [place for place in order[:-1] if place not in sure]], hints[end]):
        return [*sure, end]
    return found if len(found) > 1 else []


def _possible(numbers: Array, order: Sequence[int]) -> set[int]:
    """The rows that may pool all those before them, whatever their labels: a quick screen for `_pools`.

    A summary's standard error rises with tau, so it says which tau a row stands for, and so where its centre must be.
    """
    if len(order) < 3:
        return set()
    y, se, slack = numbers[:, order]
    y, count, spread = y - y.mean(), np.arange(2, len(y)), np.ptp(y)

    def before(values: Array) -> Array:
        return np.cumsum(values, axis=-1)[..., 1:-1]

    weights = 1 / (se**2 + (spread * _SCREEN_GRID[:, None]) ** 2)
    totals = before(weights)
    centres, errors = before(weights * y) / totals, totals**-0.5
    # DerSimonian and Laird's tau² is under Q / slope. At REML's, tr(P) = y'PPy bounds it by the plain variance.
    squares, variance = before(weights[0] ** 2), np.abs(before(y * y) - before(y) ** 2 / count) / (count - 1)
    q = np.abs(before(weights[0] * y * y) - centres[0] ** 2 * totals[0])
    largest = np.maximum(q / np.abs(totals[0] - squares / totals[0]), variance + np.sqrt(variance) * se.max())
    leeway = slack[2:] + slack.max() / 2 + (slack / se).max() * spread * np.sqrt(squares) / totals[0] / 2
    near = _CENTRE * se[2:] + leeway + np.abs(np.diff(centres, axis=0)) > np.abs(centres[:-1] - y[2:])
    reach = _SPREAD * se[2:] + leeway
    near &= (errors[:-1] <= se[2:] + reach) & (errors[1:] >= se[2:] - reach)
    near &= (spread * _SCREEN_GRID[:-1, None]) ** 2 <= 1.1 * largest
    return {order[2 + place] for place in np.flatnonzero(near.any(axis=0)).tolist()}


def _pools(row: Array, block: Array, hint: int) -> bool:
    """Whether a row is a common-effect or random-effects summary of a block of studies."""
    (estimate, error, slack), (y, se, slacks) = row, block
    if len(y) < 2:
        return bool(hint and len(y) and abs(estimate - y[0]) + abs(error - se[0]) <= _CENTRE * error + slack)
    weights = se**-2.0
    if not y.min() - slack <= estimate <= y.max() + slack or error < 0.7 * weights.sum() ** -0.5 - slack:
        return False
    if hint == _STRONG:  # by any method, such as Mantel and Haenszel's, with an interval of any kind
        least, most = sorted([weights @ y / weights.sum(), y.mean()])
        return bool(least - error <= estimate <= most + error)
    if not hint and (se == error).sum() > 1:  # Equal standard errors were typed, not computed.
        return False
    slack += weights @ slacks / weights.sum() / 2
    leeway = error * (4 if hint else 1)
    centres, errors = _summaries(y, se)
    # Rounding moves the weights too, which matters where the studies differ much.
    reweighted = np.linalg.norm(weights * slacks / se * (y - estimate)) / weights.sum() / 2
    near = np.abs(centres - estimate) <= _CENTRE * leeway + slack + reweighted
    return bool((near & (np.abs(errors - error) <= _SPREAD * leeway + slack / 2)).any())


def _summaries(y: Array, se: Array) -> tuple[Array, Array]:
    """The common-effect, DerSimonian-Laird and REML estimates, and their standard errors. REML's tau is from a grid."""
    q, df, slope = classical.cochran(y, se)
    tau = np.append(_TAU_GRID * (y.max() - y.min()), (max(q - df, 0) / slope) ** 0.5)
    weights = 1 / (se**2 + tau[:, None] ** 2)
    total = weights.sum(axis=1)
    centres = weights @ y / total
    restricted = (np.log(weights) - weights * (y - centres[:, None]) ** 2).sum(axis=1) - np.log(total)
    chosen = [0, -1, restricted.argmax()]
    return centres[chosen], total[chosen] ** -0.5
