"""An ordinal outcome from a table: of patients, which the trials' shared reader takes, or of counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clinbayes.analyses.ordinal import rows as layouts
from clinbayes.analyses.ordinal.data import MAX_ARMS, Patients, control_first, with_everyone
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import FileOptions, Sheet, Source, read_table, terms
from clinbayes.tables.cells import quote, where_option
from clinbayes.tables.covariates import Coding, design, with_concerns
from clinbayes.tables.numerals import match_key
from clinbayes.tables.patients import Factor, Randomised, baseline, factors
from clinbayes.tables.patients.reader import patients_of
from clinbayes.tables.patients.request import Request
from clinbayes.tables.patients.rows import Roster
from clinbayes.tables.selection import select

ROLES = {
    "arm": ["treatment", "group", "trt", "treat", "allocation", "intervention", "TRTP", "TRT01P"],
    "level": ["outcome", "score", "category", "response", "grade", "AVAL"],
    "count": ["counts", "n", "freq", "frequency", "patients"],
}
MAX_TERMS = 60
MAX_LISTED = 200_000  # Counts of more patients are not turned into a row for each.

CODING = Coding("{name}, per unit", "{name}: {level} v {reference}", two_values="levels", limit=MAX_TERMS)


def from_table(source: Source, levels: Sequence[str], request: Request, options: FileOptions) -> Patients:
    """Read a table with a row for each patient, each arm, or each arm and level."""
    given = _roles(request, options)
    roles = {role: name for role, name in given.items() if (role, name) != ("count", layouts.NO_COUNT)}
    may_count, where = len(roles) == len(given), options.get("where")
    file = read_table(
        source, ROLES, also=terms.plain(request.covariates), **options | {"columns": roles, "where": None}
    )
    table = select(file, where)
    request = replace(
        request,
        arm=table.column(table.header("arm")),
        endpoint=(),
        centre=request.centre and table.column(request.centre),
        describe=tuple(map(table.column, request.describe)),
    )
    parsed = baseline.covariate_terms(table, request)
    described = baseline.described(table, request, parsed)
    taken = [role for role in ROLES if table.has(role) and (role != "count" or may_count)]
    if twice := [name for name in described if name not in table.unused(*taken)]:
        raise InputError(
            f"{table.name}: {quote(twice[0])} is the arm, level or count, so it cannot describe a patient."
        )
    if cells := _cells(table, levels, described, may_count):
        return _from_counts(*cells, levels, request, parsed)

    def with_levels(data: Randomised, roster: Roster, _: Request) -> Randomised:
        return replace(data, outcome=roster.by_patient(layouts.levels_of(roster.observations, levels)))

    request = replace(request, endpoint=(table.column(table.header("level")),))
    table = layouts.of_patients(table, levels, described, may_count)
    return Patients.in_trial(patients_of(file, table, where, request, with_levels, CODING, MAX_ARMS), levels)


def outcome_name(patients: Patients) -> str:
    """The header of the outcome's column, unless it is one that any file might have."""
    header = patients.trial.endpoint if patients.trial else ""
    return "" if header.casefold() in map(str.casefold, ["level", *ROLES["level"]]) else header


def _roles(request: Request, options: FileOptions) -> dict[str, str]:
    """--arm and --endpoint name columns as they do for any trial, and as --column does."""
    if request.is_wide:
        raise InputError("Give one --endpoint.")
    named, given = {"arm": request.arm, "level": "".join(request.endpoint)}, dict(options.get("columns") or {})
    if twice := [role for role in given if named.get(role)]:
        raise InputError(f"The {twice[0]}'s column is named twice. Leave out --column {twice[0]}=NAME.")
    return given | {role: name for role, name in named.items() if name}


def _cells(
    table: Sheet, levels: Sequence[str], described: Sequence[str], may_count: bool
) -> tuple[Sheet, list[str], Array, Array, Array] | None:
    """For a table of counts: the usable rows, the outcome's columns, and each group's row, level and size."""
    table = table.without_totals("arm").filled_down("arm")
    headers = {match_key(header): header for header in table.headers}
    wide = [headers.get(match_key(name), name) for name in levels]
    if not table.is_chosen("level") and all(map(table.has, wide)):
        keys: list[str] = [table.column(name) for name in wide]
        table, counts = layouts.wide(table, keys, described)
        rows, level = np.indices(counts.shape).reshape(2, -1)
        return table, keys, rows, level, counts.ravel()
    if not (may_count and layouts.has_counts(table)):
        return None
    table, level, count = layouts.long(table, levels, described)
    return table, ["level", "count"], np.arange(len(table)), level, count


def _from_counts(
    table: Sheet,
    keys: Sequence[str],
    rows: Array,
    level: Array,
    count: Array,
    levels: Sequence[str],
    request: Request,
    parsed: Sequence[terms.Term],
) -> Patients:
    if not count.any():
        raise InputError(f"{table.name} holds no patients: every count is 0.")
    codes, found = table.labels("arm")
    arms, order = control_first(found, table.label_for("arm", request.control))
    factors.require_no_stray_arm(table, "arm")
    arm, adjusted = order[codes][rows], terms.columns(parsed)
    coded = design(table, parsed, np.bincount(rows, count), CODING)
    patients = with_everyone(Patients.grouped(arms, levels, arm, level, count, coded.x[rows], coded.effects))
    baseline.require_distinct_from_arm(table, coded, codes, parsed)
    _refuse_total_arm(table, patients)
    reading = table.account(f"{int(count.sum()):,} patients in {len(arms)} arms", "arm", *keys, *adjusted)
    if request.centre or request.subgroups or request.describe or any(table.gaps(name).any() for name in adjusted):
        if count.sum() > MAX_LISTED:
            raise InputError(
                f"{table.name} counts over {MAX_LISTED:,} patients, which is the limit for centres, subgroups, the "
                "baseline table and covariates with missing values."
            )
        each = np.repeat(np.arange(count.size), count.astype(int))
        listed = Factor(table.title("arm"), tuple(arms), arm[each])
        trial = Randomised("ordinal", listed, "outcome", level[each].astype(float), coded, reading=reading)
        trial = replace(trial, notes=table.notes, concerns=table.concerns)
        return Patients.in_trial(
            baseline.with_baseline(trial, table.taking(rows[each]), request, parsed, CODING), levels
        )
    table = with_concerns(table, parsed)
    return replace(patients, notes=table.notes, reading=reading, concerns=table.concerns)


def _refuse_total_arm(table: Sheet, patients: Patients) -> None:
    counts, header = patients.table, table.header("arm")
    for arm, row in zip(patients.arms, counts, strict=True):
        if len(counts) > 2 and np.array_equal(2 * row, counts.sum(axis=0)) and not table.is_confirmed("arm"):
            raise InputError(
                f"{table.name}: {quote(arm)} is the sum of the other arms at every level. If it is a total, give "
                f"{where_option(header, arm, '!=')}; if not, give {where_option(header)}."
            )
