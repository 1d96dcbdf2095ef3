"""The control arms of earlier trials, read from a table with a row for each."""

from dataclasses import dataclass
from typing import Literal, Unpack

import numpy as np

from clinbayes.analyses.borrow import rows
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_positive
from clinbayes.core.text import listing, number
from clinbayes.tables import FileOptions, Sheet, Source, read_table
from clinbayes.tables.counts import MAX_TOTAL
from clinbayes.tables.stated_rates import require_own_rates

type Kind = Literal["binary", "continuous", "count"]

MAX_STUDIES = 1000
_SE_DISAGREES = 1.5  # by this factor from SD / sqrt(n); an adjusted mean's SE differs less
_ODD_SD = 4  # times the median SD, or that share of it
_NO_TOTAL = f"must make a total of 1 to {MAX_TOTAL:,} with the events. Correct the row"
_NO_SPREAD = "must be above 0. Correct it or, if it is a code, give --missing=CODE"


def _headers(names: str, others: str) -> list[str]:
    """The ``names``, also as a table of both arms heads the control arm's columns, and the ``others``."""
    plain, arms = names.split(", "), ("control", "controls", "placebo", "ctrl", "c")
    of_control = [both for name in plain for arm in arms for both in (f"{name} {arm}", f"{arm} {name}")]
    return [*plain, *of_control, *others.split(", ")]


# The short names are those of metafor and RBesT.
ROLES = {
    "study": [],
    "events": _headers(
        "events, event, responders, responses, deaths, cases, r",
        "successes, failures, remissions, count, x, xi, ci, xci, x2i, r2, cpos",
    ),
    "nonevents": _headers("nonevents, nonresponders", "di, cneg"),
    "total": _headers("total, n, patients", "subjects, participants, size, sample size, ni, n2i, nci, n2"),
    "exposure": _headers(
        "exposure, person years, patient years, person time",
        "patient days, person days, person months, patient months, pyears, py, ti, t2i",
    ),
    "mean": _headers("mean", "mean change, estimate, y, yi, mi, m2i"),
    "se": _headers("se", "sem, sei, y se, standard error, std error, stderr"),
    "sd": _headers("sd", "sdi, sd2i, standard deviation, std dev"),
}
_LAYOUTS: dict[Kind, list[tuple[str, ...]]] = {
    "binary": [("events", "total"), ("events", "nonevents")],
    "count": [("events", "exposure")],
    "continuous": [("mean", "se"), ("mean", "sd", "total")],
}


@dataclass(frozen=True, eq=False)
class ControlArms:
    """One control arm from each study.

    Attributes
    ----------
    observed, size
        Events and totals if ``binary``, events and exposures if ``count``, means and their SEs if ``continuous``.
    patients, unit_sd
        In all the arms, and the SD of one patient's continuous outcome; each None if it is not known.
    unit
        The header of the column of exposures.
    """

    kind: Kind
    studies: tuple[str, ...]
    observed: Array
    size: Array
    patients: int | None = None
    unit_sd: float | None = None
    unit: str = ""
    reading: str = ""
    notes: tuple[str, ...] = ()
    concerns: tuple[str, ...] = ()


def read(source: Source, kind: Kind | None, unit_sd: float | None, **options: Unpack[FileOptions]) -> ControlArms:
    """Read and validate a table."""
    sheet = read_table(source, ROLES, **options)
    kind, roles = _layout(sheet, kind)
    if unit_sd is not None and kind != "continuous":
        raise InputError("--unit-sd is the SD of a continuous outcome, and these are events. Leave it out.")
    label = rows.label_column(sheet, roles)
    sheet = rows.one_for_each_study(sheet, label, roles)
    if len(sheet) > MAX_STUDIES:
        raise InputError(f"{sheet.name} has {len(sheet):,} studies, and the limit is {MAX_STUDIES:,}.")
    if kind == "continuous":
        sheet = sheet.doubting_codes("mean")
        observed, size = sheet.numbers("mean"), _standard_errors(sheet, roles)
        patients = _patients(sheet)
        sheet = _doubting_spreads(sheet, roles[1], size, patients)
        unit_sd = _unit_sd(sheet, size, patients) if unit_sd is None else require_positive(unit_sd, "--unit-sd")
    else:
        observed, size = _events(sheet, roles[1])
        patients = size if kind == "binary" else None
    used = [label, *roles] if label else roles
    return ControlArms(
        kind,
        rows.names(sheet, label),
        observed,
        size,
        None if patients is None else int(patients.sum()),
        unit_sd,
        sheet.header("exposure") if kind == "count" else "",
        sheet.account(f"{len(sheet):,} control arm{'s' * (len(sheet) > 1)}", *used),
        sheet.notes,
        sheet.concerns,
    )


def _layout(sheet: Sheet, kind: Kind | None) -> tuple[Kind, tuple[str, ...]]:
    """The kind of outcome and the roles of its columns. Those that the user named decide between two readings."""
    if kind not in (None, *_LAYOUTS):
        raise InputError(f"The kind of outcome is {listing(map(repr, _LAYOUTS), 'or')}, not {kind!r}.")
    allowed = [(each, roles) for each, layouts in _LAYOUTS.items() for roles in layouts if kind in (None, each)]
    found = [(each, roles) for each, roles in allowed if sheet.has(*roles)]
    if not found:
        needs = listing((" + ".join(roles) for _, roles in allowed), "or")
        raise InputError(
            f"{sheet.name} needs columns for {needs}. Its columns are {', '.join(map(repr, sheet.headers[:40]))}. "
            "Say which is which, as in --column events=NAME --column total=NAME."
        )
    most_chosen = max(sum(map(sheet.is_chosen, roles)) for _, roles in found)
    found = [(each, roles) for each, roles in found if sum(map(sheet.is_chosen, roles)) == most_chosen]
    if len(readings := dict(found)) > 1:
        choices = listing((f"--kind {each} ({' + '.join(roles)})" for each, roles in readings.items()), "or")
        raise InputError(f"{sheet.name} can be read in more than one way. Choose {choices}.")
    sheet.require(*found[0][1])
    return found[0]


def _events(sheet: Sheet, size_role: str) -> tuple[Array, Array]:
    sheet.refuse_merged(size_role)
    if size_role == "nonevents":
        events, others = sheet.counts("events"), sheet.counts("nonevents")
        sheet.refuse((events + others == 0) | (events + others > MAX_TOTAL), size_role, _NO_TOTAL)
        return events, events + others
    events, size = sheet.counts("events"), sheet.counts("total") if size_role == "total" else sheet.numbers("exposure")
    sheet.refuse(size <= 0, size_role, _NO_SPREAD)
    sheet.refuse(events > MAX_TOTAL, "events", f"is above the limit of {MAX_TOTAL:,}. Check the cell")
    if size_role == "total":
        sheet.refuse(size > MAX_TOTAL, "total", f"is above the limit of {MAX_TOTAL:,}. Check the cell")
        fix = f"Correct one of them or, if events can recur, give --column exposure={sheet.header('total')!r}"
        sheet.refuse(events > size, "events", f"is more than the total. {fix}")
        _require_sum(sheet, events, size)
    require_own_rates(sheet, size_role, (), events, size)
    return events, size


def _require_sum(sheet: Sheet, events: Array, totals: Array) -> None:
    if sheet.has("nonevents") and not sheet.is_chosen("total"):
        choose = f"--column total={sheet.header('total')!r} or --column nonevents={sheet.header('nonevents')!r}"
        problem = f"is not the sum of the events and the nonevents. Correct the row, or choose with {choose}"
        sheet.refuse(np.abs(events + sheet.glance("nonevents") - totals) > 0, "total", problem)


def _patients(sheet: Sheet) -> Array | None:
    """Each arm's size, if every row has one."""
    if not sheet.has("total") or np.isnan(sheet.glance("total")).any():
        return None
    patients = sheet.counts("total")
    sheet.refuse(patients == 0, "total", _NO_SPREAD)
    return patients


def _standard_errors(sheet: Sheet, roles: tuple[str, ...]) -> Array:
    spread = sheet.numbers(roles[1])
    sheet.refuse(spread <= 0, roles[1], _NO_SPREAD)
    if roles[1] == "sd":
        return spread / np.sqrt(sheet.counts("total").clip(1))
    if sheet.has("sd", "total") and not sheet.is_chosen("se"):
        with np.errstate(all="ignore"):
            ratio = sheet.glance("sd") / np.sqrt(sheet.glance("total")) / spread
        choose = f"--column se={sheet.header('se')!r} or --column sd={sheet.header('sd')!r}"
        problem = f"is not the row's SD over the root of its size. Correct the row, or choose with {choose}"
        sheet.refuse((ratio > _SE_DISAGREES) | (ratio < 1 / _SE_DISAGREES), "se", problem)
    return spread


def _doubting_spreads(sheet: Sheet, role: str, se: Array, patients: Array | None) -> Sheet:
    """An SE typed among SDs gives its study far too much weight, and an SD among SEs far too little."""
    if patients is None or len(sheet) < 3:
        return sheet
    sds = se * np.sqrt(patients)
    ratios = sds / np.median(sds)
    odd = np.flatnonzero((ratios > _ODD_SD) | (ratios < 1 / _ODD_SD))
    doubts = [
        f"In row {sheet.rows[i]}, {sheet.header(role)!r} implies an SD of {number(sds[i])} between patients, where the "
        f"typical one is {number(np.median(sds))}. Check that an SE and an SD have not been confused."
        for i in odd[:1]
    ]
    return sheet.noting(concerns=doubts)


def _unit_sd(sheet: Sheet, se: Array, patients: Array | None) -> float | None:
    """The pooled SD within the arms."""
    if patients is not None:
        return float(np.sqrt(np.average(patients * se**2, weights=patients)))
    if sheet.has("sd") and np.all(sheet.glance("sd") > 0):
        return float(np.sqrt(np.mean(sheet.glance("sd") ** 2)))
    return None
