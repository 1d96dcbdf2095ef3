"""What the rows of a table are: patients, counts of an arm and level, or arms with a column for each level."""

import re
from collections.abc import Sequence

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import Sheet, kinds
from clinbayes.tables.cells import quote, quote_all, where_option
from clinbayes.tables.counts import MAX_TOTAL
from clinbayes.tables.headers import words
from clinbayes.tables.numerals import MAYBE_LABELS, MISSING, NEVER_LABELS, match_key
from clinbayes.tables.patients.rows import require_one_row_each

NO_COUNT = "none"  # --column count=none says that each row is one patient.

_TOTAL = re.compile(r"(row |grand )?(totals?|sum)( n| patients)?|n( total)?|all|patients")
_NO_LEVEL = re.compile(r".*(\b(code|id|no|number|year|dose|age|site|cent(re|er)|arm|group|mean|median|missing)\b|%).*")


def wide(table: Sheet, levels: Sequence[str], covariates: Sequence[str]) -> tuple[Sheet, Array]:
    """The usable rows, and counts shaped (row, level), from a column for each level."""
    table = table.without_sums("arm", *levels).complete("arm")
    counts = np.array([table.counts(level, nil=True) for level in levels]).T
    for level, column in zip(levels, counts.T, strict=True):
        table.refuse(np.isnan(column), level, "is not a count. Write 0 for no patients")
    unused = table.unused("arm", *levels, *covariates)
    occasions = kinds.named(unused, kinds.MEASURES, kinds.VISITS, kinds.CALENDAR)
    kinds.require_one_kind(table, occasions, ["arm", *covariates])
    kinds.require_no_copies(table, "arm", levels)
    _require_every_level(table, levels, counts.sum(axis=1), [name for name in unused if name not in occasions])
    return table.noting(*[f"Not used: {quote_all(unused)}."] * bool(unused)), counts


def _require_every_level(table: Sheet, levels: Sequence[str], total: Array, unused: Sequence[str]) -> None:
    """Check a column of totals or, without one, that no counts stand next to the levels' own."""
    spare = [name for name in _of_counts(table, unused) if not table.is_confirmed(name)]
    if any(np.array_equal(table.glance(name), total) for name in spare):
        return
    places = [table.headers.index(table.header(level)) for level in levels]
    for name in spare:
        is_beside = min(places) - 1 <= table.headers.index(name) <= max(places) + 1
        if _TOTAL.fullmatch(words(name)) or (is_beside and not _NO_LEVEL.fullmatch(words(name))):
            advice = f"If a level is missing, add it to --levels; to ignore the column, give {where_option(name)}"
            problem = f"is neither the row's total nor under one of the levels. {advice}"
            table.refuse(table.glance(name) != total, name, problem)


def has_counts(table: Sheet) -> bool:
    """Whether a column counts the patients in each row. One that numbers the rows, or is always 1, does not."""
    if not table.has("count") or np.all(table.glance("count") == 1):
        return False
    return table.is_chosen("count") or not (table.is_numbering("count") and _repeat(table, ["arm", "level"]))


def long(table: Sheet, levels: Sequence[str], covariates: Sequence[str]) -> tuple[Sheet, Array, Array]:
    """The usable rows, and the level and the number of patients of each."""
    table = _without_totals(table, levels).complete("arm")
    table = table.leave_out(np.isnan(levels_of(table, levels)), f"{quote(table.header('level'))} is missing")
    table.refuse(np.isnan(table.counts("count", nil=True)), "count", "is not a count. Write 0 for no patients")
    unused = table.unused("arm", "level", "count", *covariates)
    return table, levels_of(table, levels).astype(int), _counts(table, covariates, unused)


def of_patients(table: Sheet, levels: Sequence[str], covariates: Sequence[str], may_count: bool) -> Sheet:
    """The rows of a table of patients. One of counts under an unknown heading is refused."""
    table = _without_totals(table, levels)
    unused = table.unused("arm", "level", *["count"] * table.has("count"), *covariates)
    spare = [
        name for name in _of_counts(table.without_totals("arm"), unused) if not kinds.named([name], kinds.PATIENTS)
    ]
    strata = [name for name in covariates if 2 * len(set(table.shown(name))) <= len(table)]
    if may_count and spare and not _repeat(table.filled_down("arm"), ["arm", "level", *strata]):
        raise InputError(
            f"{table.name} has one row for each arm and level. If {quote(spare[0])} counts patients, say so with "
            f"--column count=NAME; if each row is one patient, with --column count={NO_COUNT}."
        )
    return table


def levels_of(table: Sheet, levels: Sequence[str]) -> Array:
    """Each row's level, or NaN if it has none. Among words, "none" may be a level that --levels forgot."""
    codes = {match_key(table.label_for("level", name)): code for code, name in enumerate(levels)}
    numeric = all(isinstance(key, float) or key in MISSING for key in codes)
    gaps = MISSING if numeric else {"", *NEVER_LABELS, *map(str.lower, MAYBE_LABELS)}
    cells = table.text("level")
    known = {cell: codes.get(match_key(cell), np.nan if cell.lower() in gaps else -1) for cell in set(cells)}
    level = np.array([known[cell] for cell in cells], float)
    problem = f"is not among the levels ({quote_all(levels)}). Add it to --levels or, if it means missing, to --missing"
    table.refuse(level < 0, "level", problem)
    return level


def _without_totals(table: Sheet, levels: Sequence[str]) -> Sheet:
    return table if "total" in map(match_key, levels) else table.without_totals("level")


def _of_counts(table: Sheet, columns: Sequence[str]) -> list[str]:
    return [name for name in columns if np.all((values := table.glance(name)) % 1 == 0) and np.all(values >= 0)]


def _repeat(table: Sheet, keys: Sequence[str]) -> bool:
    return bool(kinds.repeats(kinds.groups(table, keys)).any())


def _counts(table: Sheet, covariates: Sequence[str], unused: Sequence[str]) -> Array:
    counts = table.counts("count", nil=True)
    table.refuse(counts > MAX_TOTAL, "count", f"is over {MAX_TOTAL:,}")
    if np.all(counts == 1):
        require_one_row_each(table, "arm", unused)
        return counts
    occasions = kinds.named(unused, kinds.MEASURES, kinds.VISITS, kinds.CALENDAR)
    kinds.require_one_kind(table, occasions, ["arm", "level", *covariates])
    strata = [name for name in unused if not kinds.named([name], kinds.PATIENTS) and not table.is_numbering(name)]
    if not table.is_chosen("count") and _repeat(table, ["arm", "level", *covariates, *strata]):
        raise InputError(
            f"{table.name} repeats an arm and level, so {quote(table.header('count'))} may not count patients. If it "
            f"does, say so with --column count=NAME; if each row is one patient, with --column count={NO_COUNT}."
        )
    return counts
