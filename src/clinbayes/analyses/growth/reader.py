"""Repeated measures from a long or a wide table, validated."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from clinbayes.analyses.growth.data import TIME_UNIT, Visits
from clinbayes.analyses.growth.groups import in_order, place_of, with_a_group
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import FileOptions, Sheet, Source, kinds, read_table
from clinbayes.tables.cells import where_option
from clinbayes.tables.numerals import are_packed_dates
from clinbayes.tables.sheet import name_rows
from clinbayes.tables.summaries import without_statistics

MAX_SUBJECTS = 10_000
MAX_SHARED_TIMES, MAX_KINDS = 200, 20

ROLES = {
    "subject": ["id", "subject id", "patient", "patient id", "participant", "participant id", "usubjid", "subjid",
                "person", "child", "animal", "rat", "mouse", "name"],
    "time": ["day", "days", "week", "weeks", "month", "months", "year", "years", "hour", "hours", "age", "visit",
             "time point", "t"],
    "value": ["y", "outcome", "response", "measurement", "result", "score", "weight", "height", "length", "aval"],
}  # fmt: skip

# A header's last number, between its other text. A hyphen straight after a letter is no minus sign.
_NUMBERED = re.compile(r"(.*?)((?:(?<![^\W_])[-−])?\d+(?:[.,]\d+)?)(\D*)")
_UNITS = re.compile(r"((value|result|time) )?units?|avalu|uom")
_REPLICATE = re.compile(r"(rep(licate|eat|etition)?|reading|measurement|attempt|run)( no| number)?")
_UNNUMBERED_VISIT = re.compile(r"base|screen|birth|initial|final|follow|(?<![a-z])(pre|post|bl|end)(?![a-z])", re.I)


def read(
    source: Source,
    times: Mapping[str, float] | None = None,
    group: str | None = None,
    control: str | int | None = None,
    **options: Unpack[FileOptions],
) -> Visits:
    """Read and validate a table."""
    if control is not None and group is None:
        raise InputError("--control names one of the groups. Give their column too, with --group COLUMN.")
    grouping = [] if group is None else [group]
    sheet = read_table(source, ROLES, also=[*(times or ()), *grouping], **options)
    grouping = [sheet.column(name) for name in grouping]
    named = sheet.is_chosen("time") or sheet.is_chosen("value")
    if times and named:
        raise InputError("--time is for a wide table, and the roles time and value for a long one. Use one form.")
    if not times and not named and not sheet.has("time", "value"):
        times = _times_in_headers(sheet, grouping)
    visits = _wide(sheet, times, grouping) if times else _long(sheet, grouping)
    order = np.lexsort((visits.value, visits.time, visits.subject))
    visits = replace(visits, subject=visits.subject[order], time=visits.time[order], value=visits.value[order])
    if grouping:
        visits = replace(visits, group_label=sheet.header(*grouping), control=place_of(control, visits.groups))
    for wrong, problem in (
        (lambda: len(visits.names) < 2, "has fewer than two subjects with a measurement. Check the subject column"),
        (lambda: len(visits.names) > MAX_SUBJECTS, f"has more than the limit of {MAX_SUBJECTS:,} subjects. Split it"),
        (lambda: len(visits.names) == len(visits.groups), "has only one subject in each group. Check --group"),
        (lambda: not visits.offsets.any(), "has no subject measured at two times. Check the subject and time columns"),
        (lambda: np.ptp(visits.value) == 0, "has the same value throughout. Check the value column"),
        (
            lambda: not all(1e-30 < np.ptp(column) < 1e30 for column in (visits.time, visits.value)),
            "has times or values that span over 1e30, or under 1e-30. Check the cells, or change the units",
        ),
    ):
        if wrong():
            raise InputError(f"{sheet.name} {problem}.")
    for name, members in zip(visits.groups, visits.each_group, strict=False):
        if not members.offsets.any():
            raise InputError(
                f"In {sheet.name} the group {name!r} has no subject measured at two times, so it has no slope. "
                f"Leave it out with --where {shlex.quote(f'{group}!={name}')}."
            )
    if visits.spare and np.std(visits.project(visits.value)[2]) < 1e-6 * visits.value.std():
        raise InputError(
            f"In {sheet.name} every subject's values lie exactly on a line, so there is no noise to estimate. "
            "Give the measured values, not fitted or carried-forward ones."
        )
    return visits


def _long(sheet: Sheet, grouping: Sequence[str]) -> Visits:
    sheet = sheet.without_totals("subject").filled_down("subject")
    sheet, group_of = with_a_group(sheet, *grouping) if grouping else (sheet, {})
    sheet = sheet.complete("subject", "time", "value")
    if len({sheet.header(role) for role in ROLES}) < len(ROLES):
        raise InputError(f"{sheet.name}: the subject, time and value must be three different columns.")
    if are_packed_dates(sheet.numbers("time").tolist()) and not sheet.is_confirmed("time"):
        advice = (
            f"Give the time since a start, such as days or age; if it is one, give {where_option(sheet.header('time'))}"
        )
        raise sheet.error(0, "time", f"looks like a date, and such numbers are not evenly spaced. {advice}")
    _require_one_series(sheet, grouping)
    sheet = _without_summary_subjects(sheet).doubting_codes("value").doubting_codes("time")
    (subject, names), time, value = sheet.labels("subject"), sheet.numbers("time"), sheet.numbers("value")
    notes = sheet.notes
    if (again := kinds.repeats(zip(subject.tolist(), time.tolist(), strict=True))).any():
        rows = name_rows(sheet.where(again).rows)
        notes += (f"A subject's time is repeated in {rows}. Each is kept as a further measurement.",)
    reading = sheet.account(f"{len(value):,} measurements of {len(names):,} subjects", *ROLES, *grouping)
    group, groups = _groups(sheet, grouping, group_of)
    labels = sheet.header("time"), sheet.header("value")
    return Visits(names, subject, time, value, group, *labels, notes, reading, sheet.concerns, groups)


def _groups(sheet: Sheet, grouping: Sequence[str], group_of: Mapping[int, str]) -> tuple[Array, tuple[str, ...]]:
    """Each subject's place among the groups, and their names."""
    first_rows = np.array(sheet.rows)[np.unique(sheet.labels("subject")[0], return_index=True)[1]]
    if not grouping:
        return np.zeros(len(first_rows), int), ()
    labels = [group_of[row] for row in first_rows]
    groups = in_order(set(labels), sheet.header(*grouping))
    return np.array([groups.index(label) for label in labels]), groups


def _require_one_series(sheet: Sheet, grouping: Sequence[str]) -> None:
    """Refuse several parameters or units, and two series under one subject's name."""
    unused = sheet.unused(*ROLES, *grouping)
    kinds.require_one_kind(sheet, kinds.named(unused, kinds.PARAMETERS))
    kinds.require_one_kind(sheet, kinds.named(unused, _UNITS), ["subject"])
    occasion = ["subject", "time"]
    kinds.require_one_kind(sheet, kinds.named(unused, kinds.MEASURES), occasion)
    if 4 * kinds.repeats(kinds.groups(sheet, occasion)).sum() >= len(sheet) and not kinds.named(unused, _REPLICATE):
        labels = [name for name in unused if len(set(sheet.shown(name))) <= min(MAX_KINDS, len(sheet) / 2)]
        if not any(map(sheet.is_confirmed, labels)):
            kinds.require_one_kind(sheet, labels, occasion, ", for the same subject and time")
    kinds.require_no_copies(sheet, "subject", ["value"])


def _without_summary_subjects(sheet: Sheet) -> Sheet:
    subject, names = sheet.labels("subject")
    times, column = np.unique(sheet.numbers("time"), return_inverse=True)
    if times.size > MAX_SHARED_TIMES or not 0 < len(names) <= MAX_SUBJECTS:
        return sheet
    values = np.full((len(names), times.size), np.nan)
    values[subject, column] = sheet.numbers("value")
    return without_statistics(sheet, "subject", values, subject)


def _times_in_headers(sheet: Sheet, grouping: Sequence[str]) -> dict[str, float]:
    """The times of a wide table's columns, or none if it does not look wide. Never a guess between two readings."""
    labelling = [sheet.header(key) for key in ("subject", *grouping)]
    others = [header for header in sheet.headers if header not in labelling]
    found = {header: match for header in others if (match := _NUMBERED.fullmatch(header))}
    if len(found) < 2:
        return {}
    stems = {re.sub(r"[\W_]", "", match[1] + match[3]).casefold() for match in found.values()}
    undated = [header for header in others if header not in found and _UNNUMBERED_VISIT.search(header)]
    # Dates, ranges and 1_5 for 1.5 end in a number that is not the time.
    compound = any(re.search(r"\d[\W_]*$", match[1]) or re.search(r",\d{3}$", match[2]) for match in found.values())
    times = {header: float(match[2].replace(",", ".").replace("−", "-")) for header, match in found.items()}
    # The hyphen of Day-7 is a minus sign beside Day7, and may be one if the times then rise.
    hyphens = [times[header] for header, match in found.items() if match[1].endswith("-")]
    signed = hyphens and (len(hyphens) < len(found) or hyphens[0] > hyphens[1])
    if len(stems) > 1 or undated or compound or signed or are_packed_dates(times.values()) or stems == {"column"}:
        raise InputError(
            f"{sheet.name} looks wide, but the times of {', '.join(map(repr, [*undated, *found][:12]))} are not "
            "clear from their headers. Give each column to use as --time COLUMN=TIME or, for a long table, say "
            "which is which with --column time=NAME --column value=NAME."
        )
    return times


def _time_in(headers: Sequence[str], times: Array) -> str:
    """The unit of time that the headers share, as in ``week 0`` and ``week 4``, if their numbers are the times."""
    units = {unit[1].lower() if (unit := TIME_UNIT.search(header)) else "time" for header in headers}
    as_stated = all(re.search(rf"(?<![\d.]){time:g}(?![\d.])", h) for h, time in zip(headers, times, strict=True))
    return units.pop() if len(units) == 1 and as_stated else "time"


def _wide(sheet: Sheet, times: Mapping[str, float], grouping: Sequence[str]) -> Visits:
    stated = np.column_stack([sheet.glance(key) for key in times])
    sheet = without_statistics(sheet, "subject", stated).without_totals("subject").complete("subject")
    sheet, group_of = with_a_group(sheet, *grouping) if grouping else (sheet, {})
    sheet = sheet.doubting_codes(*times)
    if kinds.repeats(sheet.shown("subject")).any():
        kinds.require_one_kind(sheet, kinds.named(sheet.unused("subject", *times), kinds.MEASURES), ["subject"])
    headers, when = [sheet.header(key) for key in times], np.array(list(times.values()), float)
    if not np.isfinite(when).all() or len({*headers, sheet.header("subject")}) <= len(headers):
        raise InputError("Give each column of measurements once, with a finite number as its time.")
    codes, names = sheet.labels("subject")
    repeated = kinds.repeats(codes.tolist())
    sheet.refuse(repeated, "subject", "is in an earlier row too. A wide table has one row for each subject")
    values = np.column_stack([sheet.numbers(key) for key in times])
    seen = ~np.isnan(values)
    kept = seen.any(axis=1)
    notes = [
        "The table is read as wide: "
        + ", ".join(f"{h!r} is time {t:g}" for h, t in zip(headers, when, strict=True))
        + "."
    ]
    keys = "subject", *times, *grouping
    if unused := [header for header in sheet.headers if header not in map(sheet.header, keys)]:
        notes.append(f"Not used: {', '.join(map(repr, unused))}.")
    for row, present in zip(sheet.rows, seen, strict=True):
        if not present.all():
            gaps = ", ".join(repr(headers[i]) for i in np.flatnonzero(~present))
            notes.append(
                f"Row {row} has no value in {gaps}." if present.any() else f"Row {row} is left out: it has no value."
            )
    subject, column = np.nonzero(seen[kept])
    names = tuple(names[code] for code in codes[kept])
    used = sheet.leave_out(~kept, "it has no value")
    reading = used.account(f"{seen.sum():,} measurements of {len(names):,} subjects", *keys)
    group, groups = _groups(used, grouping, group_of)
    visits = Visits(names, subject, when[column], values[seen], group, _time_in(headers, when), groups=groups)
    return replace(visits, notes=(*sheet.notes, *notes), reading=reading, concerns=used.concerns)
