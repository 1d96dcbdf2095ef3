"""Rows that pool other rows, known by their arithmetic, since no list of their labels is complete."""

import csv
import io
import re
from collections.abc import Sequence

import numpy as np

from clinbayes.analyses.meta import classical
from clinbayes.analyses.meta.data.table import Table
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import Content, read_table
from clinbayes.tables.cells import where_option

MODEL = re.compile(r"((random|fixed|common|equal)[ -]effects?( model)?|[rfec]e model|pooled .*)( ?\(.*)?", re.I)
_HINT = re.compile(
    r"^$|pool|\b(sub)?totals?\b|overall|summary|combined|\b(fixed|random|common|model|meta|all|reml|diamond|average"
    r"|weighted|mean|prediction|[rf]e|d[+-]?l|i-?v|m-?h)\b",
    re.IGNORECASE,
)
_YEAR = re.compile(r"\b(19|20)\d\d[a-z]?\b")
# How near a row must be to a pooled result, beyond rounding, in its own standard errors.
_CENTRE, _SPREAD, _MOST_ROUNDING = 0.06, 0.03, 0.2
_MOST_SCANNED = 300  # In longer tables, a row in the middle is tried only if its label hints at pooling.


def find(table: Table, label: str | None, names: Sequence[str], y: Array, se: Array, slack: Array) -> Array:
    """The pooled rows among estimates, each of which rounding may have moved by its ``slack``.

    A row may pool those above it or those below. Where only the arithmetic says so, the user must confirm it.
    """
    labelled = sum(map(bool, names)) > len(names) / 2
    hinted = np.array([labelled and bool(_HINT.search(name)) and not _YEAR.search(name) for name in names], bool)
    numbers, order = np.array([y, se, np.minimum(slack, _MOST_ROUNDING * se)]), np.arange(len(y))
    dated = np.array([bool(_YEAR.search(name)) for name in names], bool)
    found = np.zeros(len(y), bool)
    for direction in (order, order[::-1]):
        rest = direction[~found[direction]].tolist()
        found[_scan(rest, numbers, hinted, dated)] = True
    if label and table.sheet.is_confirmed(label):
        return found & hinted
    if doubtful := np.flatnonzero(found & ~hinted).tolist():
        key = label or table.key("estimate")
        options = [where_option(table.sheet.header(key), table.sheet.text(key)[place], "!=") for place in doubtful]
        raise InputError(
            f"{table.name}, row {table.sheet.rows[doubtful[0]]}: its estimate and interval are what pooling the rows "
            f"next to it gives. If it is a pooled result, add {' '.join(options)}. If it is a study, add "
            "--independent-rows."
        )
    return found


def without_sums(table: Table, label: str | None, roles: Sequence[str]) -> Table:
    """Deal with the rows whose events and patients are the sums of other rows'."""
    counted = [role for role in roles if role.startswith(("events", "nonevents", "total"))]
    if not counted:
        return table
    if not any(role in table.derived for role in counted):
        return table.on(table.sheet.without_sums(label, *counted))
    # The sheet's own test needs a column for each count, so they are written out, each row on its own line.
    header = table.sheet.header(label) if label else "label"
    names = table.sheet.text(label) if label else ["unnamed"] * len(table)
    cells = dict(
        zip(
            table.sheet.rows,
            zip(names, *(map("{:.0f}".format, table.numbers(role)) for role in counted), strict=True),
            strict=True,
        )
    )
    shift = max(0, 2 - min(cells))
    text = io.StringIO()
    csv.writer(text).writerows([(header, *counted), *(cells.get(row, ()) for row in range(2 - shift, max(cells) + 1))])
    confirmed = {header: "*"} if label and table.sheet.is_confirmed(label) else None
    counts = read_table(Content(table.name, text.getvalue().encode()), dict.fromkeys(counted, ()), where=confirmed)
    kept = counts.without_sums(header if label else None, *counted).rows
    return table.leave_out(~np.isin(np.add(table.sheet.rows, shift), kept), "it is the sum of other rows", data=False)


def _scan(order: Sequence[int], numbers: Array, hinted: Array, dated: Array) -> list[int]:
    """The rows that pool the studies since the last such row, or all the studies before them."""
    found: list[int] = []
    studies: list[int] = []
    start = 0
    for place in order:
        last = place == order[-1]
        if hinted[place] or last or (len(order) <= _MOST_SCANNED and not dated[place]):
            blocks = [studies[start:], studies] if start else [studies]
            if any(_pools(numbers[:, place], numbers[:, block], hinted[place]) for block in blocks):
                found.append(place)
                start = len(studies)
                continue
        studies.append(place)
    # Chance can give one match in the middle of a table; subtotals come in numbers, and a total comes at the end.
    alone = len(found) == 1 and not hinted[found[0]] and found[0] != order[-1]
    return [] if alone else found


def _pools(row: Array, block: Array, hinted: bool) -> bool:
    """Whether a row is a common-effect or random-effects summary of a block of studies."""
    (estimate, error, slack), (y, se, slacks) = row, block
    if len(y) < 2:
        return bool(hinted and len(y) and abs(estimate - y[0]) + abs(error - se[0]) <= _CENTRE * error + slack)
    common = (se**-2.0).sum() ** -0.5
    between = y.min() - slack <= estimate <= y.max() + slack
    if not between or error < 0.7 * common - slack:
        return False
    if hinted:  # by any method, such as Mantel and Haenszel's, with an interval of any kind
        centres = np.average(y, weights=se**-2.0), y.mean()
        return bool(min(centres) - error <= estimate <= max(centres) + error)
    if ((se == error) & (y != estimate)).any():  # Equal standard errors were typed, not computed.
        return False
    slack += np.average(slacks, weights=se**-2.0) / 2
    near, alike = _CENTRE * error + slack, _SPREAD * error + slack / 2
    return any(
        abs(estimate - mu) <= near and abs(error - its) <= alike for mu, its in _summaries(y, se, estimate, error, near)
    )


def _summaries(y: Array, se: Array, estimate: float, error: float, near: float) -> list[tuple[float, float]]:
    """The usual pooled estimates with their standard errors, or none if no value of tau comes near this row."""
    tau = np.linspace(0, 1, 40)[:, None] ** 2 * np.ptp(y)
    weights = 1 / (se**2 + tau**2)
    centres, errors = weights @ y / weights.sum(axis=1), weights.sum(axis=1) ** -0.5
    if not ((np.abs(centres - estimate) <= 1.5 * near) & (np.abs(errors - error) <= near + 0.1 * error)).any():
        return []
    return [(fit.mu, fit.se) for fit in classical.estimates(y, se).values()]
