"""What the rows of a table are: patients, counts of an arm and level, or arms with a column for each level."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import Sheet, kinds
from clinbayes.tables.cells import listing, quote, where_option
from clinbayes.tables.counts import MAX_TOTAL
from clinbayes.tables.headers import words
from clinbayes.tables.numerals import MAYBE_LABELS, MISSING, NEVER_LABELS, match_key

NO_COUNT = "none"  # --column count=none says that each row is one patient.
MIN_PATIENTS, MAX_VISITS = 10, 20  # The shape of a column of patients whose header is not known.

_TOTAL = re.compile(r"(row |grand )?(totals?|sum)( n| patients)?|n( total)?|all|patients")
_NO_LEVEL = re.compile(r".*(\b(code|id|no|number|year|dose|age|site|cent(re|er)|arm|group|mean|median|missing)\b|%).*")
_SITE = re.compile(r"(site|cent(re|er)|hospital|clinic|study|trial) ?(id|no|code|name|number)?")


def wide(table: Sheet, levels: Sequence[str], covariates: Sequence[str]) -> tuple[Sheet, Array]:
    """The usable rows, and counts shaped (row, level), from a column for each level."""
    table = table.without_sums("arm", *levels).complete("arm", *covariates)
    counts = np.array([table.counts(level, nil=True) for level in levels]).T
    for level, column in zip(levels, counts.T, strict=True):
        table.refuse(np.isnan(column), level, "is not a count. Write 0 for no patients")
    unused = table.unused("arm", *levels, *covariates)
    occasions = kinds.named(unused, kinds.MEASURES, kinds.VISITS, kinds.CALENDAR)
    kinds.require_one_kind(table, occasions, ["arm", *covariates])
    kinds.require_no_copies(table, "arm", levels)
    _require_every_level(table, levels, counts.sum(axis=1), [name for name in unused if name not in occasions])
    return table.noting(*[f"Not used: {listing(unused)}."] * bool(unused)), counts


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


def long(
    table: Sheet, levels: Sequence[str], covariates: Sequence[str], may_count: bool
) -> tuple[Sheet, Array, Array | None]:
    """The usable rows, the level of each, and its number of patients unless each row is one."""
    codes = {match_key(name): code for code, name in enumerate(levels)}
    if "total" not in codes:
        table = table.without_totals("level")
    counted = ["count"] if may_count and table.has("count") else []
    if counted and not table.is_chosen("count") and table.is_numbering("count") and _repeat(table, ["arm", "level"]):
        table, counted = table.noting(f"{quote(table.header('count'))} only numbers the rows."), []
    table = table.complete("arm", *covariates, *counted, nil=counted)
    table = _without_gaps(table, codes)
    cells = table.text("level")
    known = {cell: codes.get(match_key(cell), -1) for cell in set(cells)}
    level = np.array([known[cell] for cell in cells], int)
    problem = f"is not among the levels ({listing(levels)}). Add it to --levels or, if it means missing, to --missing"
    table.refuse(level < 0, "level", problem)
    unused = table.unused("arm", "level", *counted, *covariates)
    if counted:
        return table, level, _counts(table, covariates, unused)
    # A table of counts under an unknown heading would otherwise be read as one patient a row.
    spare = [name for name in _of_counts(table, unused) if not kinds.named([name], kinds.PATIENTS)]
    strata = [name for name in covariates if 2 * len(set(table.shown(name))) <= len(table)]
    if may_count and spare and not _repeat(table, ["arm", "level", *strata]):
        raise InputError(
            f"{table.name} has one row for each arm and level. If {quote(spare[0])} counts patients, say so with "
            f"--column count=NAME; if each row is one patient, with --column count={NO_COUNT}."
        )
    _require_one_row_each(table, covariates, unused)
    return table, level, None


def _without_gaps(table: Sheet, codes: dict[str | float, int]) -> Sheet:
    """Leave out the rows with no outcome. Among words, "none" may be a level that --levels forgot."""
    numeric = all(isinstance(key, float) or key in MISSING for key in codes)
    gaps = MISSING if numeric else {"", *NEVER_LABELS, *map(str.lower, MAYBE_LABELS)}
    for cell in dict.fromkeys(table.text("level")):
        if cell.lower() in gaps and match_key(cell) not in codes:
            reason = f"{quote(table.header('level'))} is " + (f"missing ({quote(cell)})" if cell else "empty")
            table = table.leave_out([each == cell for each in table.text("level")], reason)
    return table


def _of_counts(table: Sheet, columns: Sequence[str]) -> list[str]:
    return [name for name in columns if np.all((values := table.glance(name)) % 1 == 0) and np.all(values >= 0)]


def _repeat(table: Sheet, keys: Sequence[str]) -> bool:
    return bool(kinds.repeats(kinds.groups(table, keys)).any())


def _counts(table: Sheet, covariates: Sequence[str], unused: Sequence[str]) -> Array:
    counts = table.counts("count")
    table.refuse(counts > MAX_TOTAL, "count", f"is over {MAX_TOTAL:,}")
    if np.all(counts == 1):
        _require_one_row_each(table, covariates, unused)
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


def _require_one_row_each(table: Sheet, covariates: Sequence[str], unused: Sequence[str]) -> None:
    """Refuse several rows for a patient, which would count as several patients."""
    patients = kinds.named(unused, kinds.PATIENTS) or [name for name in unused if _identifies(table, name)]
    sites = kinds.named([*unused, *covariates], _SITE)  # Each may number its own patients.
    for patient in patients:
        again = kinds.repeats(kinds.groups(table, [patient, *sites])) & np.array(table.shown(patient), bool)
        if table.is_confirmed(patient) or not again.any() or len(set(table.shown(patient))) == 1:
            continue
        occasions = kinds.named(unused, kinds.VISITS, kinds.CALENDAR, kinds.MEASURES) or unused
        varying = [name for name in occasions if kinds.splits(table, name, [patient]) and not table.is_numbering(name)]
        keep = "Keep one row for each"
        for name in varying[:1]:
            values = [value for value in dict.fromkeys(table.text(name)) if value]
            keep = f"Choose one of {listing(values)}, as in {where_option(name, values[-1])}"
        advice = f"{keep}. If each row is a different patient, give {where_option(patient)}"
        table.refuse(again, patient, f"is in an earlier row too, but a patient counts once. {advice}")
    if not patients:
        calendar = [name for name in kinds.named(unused, kinds.CALENDAR, kinds.MEASURES) if _is_balanced(table, name)]
        kinds.require_one_kind(table, [*kinds.named(unused, kinds.VISITS, kinds.PARAMETERS), *calendar])


def _identifies(table: Sheet, column: str) -> bool:
    """Whether many values of a column repeat a few times, each only ever in one arm."""
    times = Counter(filter(None, table.shown(column)))
    repeated = sum(count > 1 for count in times.values())
    is_shaped = repeated >= max(MIN_PATIENTS, len(times) / 2) and max(times.values()) <= MAX_VISITS
    return is_shaped and not kinds.splits(table, "arm", [column])


def _is_balanced(table: Sheet, column: str) -> bool:
    """Whether each arm has the same number of rows at every value of a column, as it has at visits."""
    times = Counter(zip(table.shown("arm"), table.shown(column), strict=True))
    sizes = {(arm, count) for (arm, _), count in times.items()}
    return len(sizes) == len({arm for arm, _ in sizes}) and min(times.values(), default=0) > 3
