"""Each kind of outcome, read into the fields that it has in the record."""

from dataclasses import replace

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.text import listing
from clinbayes.tables import kinds
from clinbayes.tables.cells import quote, quote_all, where_option
from clinbayes.tables.headers import Column
from clinbayes.tables.patients import adam, visits
from clinbayes.tables.patients.events import read_events
from clinbayes.tables.patients.factors import measurements, patients
from clinbayes.tables.patients.naming import event_name
from clinbayes.tables.patients.record import Randomised
from clinbayes.tables.patients.request import Request
from clinbayes.tables.patients.rows import Roster, how_to_choose


def with_outcome(data: Randomised, roster: Roster, request: Request) -> Randomised:
    """Add the outcome, with its times, visits and baseline. A missing baseline is still NaN."""
    if isinstance(request.baseline, Column):
        name = adam.name_of(roster.patients, request.baseline)
        data = replace(data, baseline=measurements(roster.patients, request.baseline), baseline_name=name)
    readers = {"binary": _events, "survival": _survival, "count": _counts, "continuous": _numbers}
    data = readers.get(request.kind, _long if request.is_long else _wide)(data, roster, request)
    if request.kind in ("continuous", "repeated"):
        _require_spread(data, roster.patients.name)
    return data


def _noting(data: Randomised, *notes: str) -> Randomised:
    return replace(data, notes=[*data.notes, *notes])


def _events(data: Randomised, roster: Roster, request: Request) -> Randomised:
    sheet, column, is_survival = roster.observations, request.endpoint[0], data.kind == "survival"
    values, events, notes = read_events(sheet, column, request.event, is_survival)
    is_parameter = sheet.header(column).upper() == "CNSR"  # whose name is already that of the event
    name = event_name(data.endpoint, [] if is_parameter else events, is_survival)
    data = replace(data, outcome=roster.by_patient(values), event=listing(events, "or"), event_name=name)
    return _noting(data, *notes)


def _survival(data: Randomised, roster: Roster, request: Request) -> Randomised:
    data = _timed(_events(data, roster, request), roster, request.time)
    if not np.any(data.time) or not np.nansum(data.outcome):
        raise InputError(
            f"{roster.patients.name} has no event, or no time above 0, so hazards cannot be compared. "
            "Check --endpoint, --event and --time."
        )
    return data


def _counts(data: Randomised, roster: Roster, request: Request) -> Randomised:
    rows, (column,) = roster.observations, request.endpoint
    counts = rows.counts(column, nil=True)
    measurements(rows, column)
    data = replace(data, outcome=roster.by_patient(counts))
    if not request.exposure:
        return data
    unexposed = rows.numbers(request.exposure) == 0
    rows.refuse(unexposed & (counts > 0), request.exposure, "is no exposure, yet the row has events. Correct it")
    if unexposed.any():
        data = replace(data, outcome=roster.by_patient(np.where(unexposed, np.nan, counts)))
        data = _noting(data, f"The outcome counts as missing for {patients(unexposed.sum())} with no exposure.")
    return _timed(data, roster, request.exposure)


def _timed(data: Randomised, roster: Roster, column: str) -> Randomised:
    """Add the follow-up or exposure, without which an outcome is missing."""
    rows = roster.observations
    values = measurements(rows, column)
    rows.refuse(values < 0, column, "is negative. Correct it or, if it is a code for missing, give it to --missing")
    time = roster.by_patient(values)
    if untimed := int((np.isnan(time) & data.analysed).sum()):
        data = _noting(data, f"The outcome counts as missing for {patients(untimed)} with no {quote(column)}.")
    outcome = np.where(np.isnan(time), np.nan, data.outcome)
    time = np.where(np.isnan(outcome), 0, time)
    return replace(data, outcome=outcome, time=time, time_name=adam.time_name(rows, column))


def _numbers(data: Randomised, roster: Roster, request: Request) -> Randomised:
    return replace(data, outcome=roster.by_patient(measurements(roster.observations, *request.endpoint)))


def _wide(data: Randomised, roster: Roster, request: Request) -> Randomised:
    rows = roster.observations
    outcome = roster.by_patient(np.column_stack([measurements(rows, column) for column in request.endpoint]))
    data = replace(data, outcome=outcome, visits=tuple(map(rows.title, request.endpoint)), visit_name="visit")
    _require_visits(data, rows.name, "")
    return data


def _long(data: Randomised, roster: Roster, request: Request) -> Randomised:
    rows, column = roster.observations, request.visit
    values = measurements(rows, *request.endpoint)
    unplanned = rows.gaps(column) & ~np.isnan(values)
    if not adam.is_adam(rows):
        rows.refuse(unplanned, column, f"is no visit. Fill it in, or give {where_option(column, '', '!=')}")
    elif unplanned.any():
        data = _noting(data, f"The rows with no {column} are not used, {unplanned.sum():,} in all.")
    seen = ~unplanned & ~np.isnan(values)
    if not seen.any():
        raise InputError(f"{rows.name} has no value of {quote(*request.endpoint)} at any visit. Check --endpoint.")
    rows, owner, values = rows.where(seen), roster.owner[seen], values[seen]
    visit = visits.in_time_order(rows, column)
    if len(visit.levels) > 2 * visits.MAX_VISITS:  # Before a table of patients by visits is made.
        _require_visits(replace(data, visits=visit.levels), rows.name, column)
    if (again := kinds.repeats((owner * len(visit.levels) + visit.codes).tolist())).any():
        unused = rows.unused(*(column for _, column in request.roles()))
        advice = how_to_choose(rows, [request.subject, column], unused) or "Keep one row for each patient and visit"
        rows.refuse(again, column, f"is in an earlier row of the same {quote(request.subject)} too. {advice}")
    outcome = np.full((len(data), len(visit.levels)), np.nan)
    outcome[owner, visit.codes] = values
    data = replace(data, outcome=outcome, visits=visit.levels, visit_name=visit.name)
    named = "" if isinstance(request.baseline, Column) else request.baseline
    data = _after_baseline(data, visits.baseline_place(rows, column, visit.levels, named))
    _require_visits(data, rows.name, column)
    return data


def _after_baseline(data: Randomised, place: int | None) -> Randomised:
    """Keep the visits after the baseline's ``place``, whose values are the baseline unless a column gave it."""
    following = 0 if place is None else place + 1
    is_given = data.baseline is not None and following < len(data.visits)
    if is_given and visits.repeats_baseline(data.outcome[:, following], np.asarray(data.baseline)):
        place = following
    if place is None:
        return data
    before, values = data.visits[: place + 1], data.outcome[:, place]
    if data.baseline is None and np.nanmax(values) > np.nanmin(values):  # Changes from baseline are all 0 there.
        data = replace(data, baseline=values, baseline_name=f"{data.endpoint} at baseline")
        data = _noting(data, f"The values where {quote(data.visit_name)} is {quote(before[-1])} are the baseline.")
        before = before[:-1]
    if before:
        data = _noting(data, f"Visits before treatment are not outcomes: {quote_all(before)}.")
    return replace(data, outcome=data.outcome[:, place + 1 :], visits=data.visits[place + 1 :])


def _require_visits(data: Randomised, source: str, column: str) -> None:
    if not 2 <= len(data.visits) <= visits.MAX_VISITS:
        advice = "For one, use --kind continuous" if len(data.visits) < 2 else "Use the planned visits, or fewer"
        raise InputError(
            f"{source}: there must be 2 to {visits.MAX_VISITS} visits after baseline, but there are "
            f"{len(data.visits):,} ({quote_all(data.visits)}). {advice}."
        )
    for arm, visit in np.argwhere(data.arm.indicators.T @ ~np.isnan(data.outcome) == 0):
        option = f" with {where_option(column, data.visits[visit], '!=')}" if column else ""
        raise InputError(
            f"{source}: nobody in the arm {quote(data.arm.levels[arm])} has a value at the visit "
            f"{quote(data.visits[visit])}. Leave that visit out{option}."
        )


def _require_spread(data: Randomised, source: str) -> None:
    distinct: Array = np.unique(data.outcome[~np.isnan(data.outcome)])
    if 0 < distinct.size <= 2 and data.analysed.sum() > distinct.size:
        advice = "For an event, use --kind binary" if distinct.size == 2 else "Check --endpoint and --where"
        values = " and ".join(f"{value:g}" for value in distinct)
        raise InputError(f"{source}: {quote(data.endpoint)} is only ever {values}, so it is no measurement. {advice}.")
