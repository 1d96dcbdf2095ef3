"""Counts by unit, validated, and the design matrix of any covariates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, Unpack

import numpy as np
from scipy.special import expit, logit

from clinbayes.analyses.rates.rows import require_addable
from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.distributions import Distribution, Mapped
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings, require_positive
from clinbayes.core.text import capital
from clinbayes.tables import FileOptions, Sheet, Source, read_table, terms
from clinbayes.tables.counts import MAX_TOTAL
from clinbayes.tables.covariates import Coding, design, with_concerns
from clinbayes.tables.headers import words
from clinbayes.tables.stated_rates import require_own_rates

MAX_UNITS, MAX_ROWS, MAX_TERMS = 10_000, 50_000, 50
CODING = Coding(reference="largest", limit=MAX_TERMS)

ROLES = {
    "unit": ["hospital", "ward", "site", "centre", "center", "clinic", "provider", "practice", "surgeon", "region",
             "pump", "basket", "trust", "facility", "district", "cohort", "name", "id"],
    "events": ["event", "deaths", "cases", "failures", "infections", "complications", "falls", "count", "observed",
               "numerator", "responders", "responses", "r", "y", "observed deaths", "observed events"],
    "total": ["totals", "n", "patients", "operations", "procedures", "admissions", "trials", "denominator"],
    "exposure": ["time", "person time", "person years", "patient years", "patient days", "bed days", "catheter days",
                 "days", "hours", "years", "expected", "expected deaths", "expected events"],
}  # fmt: skip
# A header that holds one of these words gives the report its word for a unit.
NOUNS = {"hospital", "ward", "site", "centre", "center", "clinic", "provider", "practice", "surgeon", "region", "pump",
         "basket", "cohort", "trust", "facility", "county", "state", "country", "district", "area", "board", "team",
         "physician", "doctor", "consultant", "department", "laboratory", "study", "trial", "histology"}  # fmt: skip
_NO_NAME_FOR_TOTAL = {"n", "totals", "denominator"}
_NO_NAME = {"event", "count", "observed", "numerator", "r", "y", "observed events"}  # headers that only mean events


@dataclass(frozen=True, eq=False)
class Units:
    """One row for each unit and pattern of covariates. ``size`` is a total or, unless ``binomial``, an exposure.

    Attributes
    ----------
    design
        Shaped (row, term), centred on the average patient.
    contrasts
        Shaped (term, term). Each row weighs the coefficients into one reported effect.
    outcome, exposure, per
        What the report calls the events and the exposure, and how much exposure a rate is for.
    """

    names: tuple[str, ...]
    unit: Array
    events: Array
    size: Array
    binomial: bool
    design: Array
    terms: tuple[str, ...]
    contrasts: Array
    outcome: str
    exposure: str
    per: float
    notes: tuple[str, ...]
    reading: str = ""
    concerns: tuple[str, ...] = ()
    noun: str = "unit"
    covariates: tuple[str, ...] = ()  # as the user wrote them

    @property
    def nouns(self) -> str:
        """The plural of the file's word for a unit."""
        return _plural(self.noun)

    @property
    def rate_unit(self) -> str:
        """Such as ``per 1,000 bed days`` or ``per year``; nothing for a percentage."""
        if self.binomial:
            return ""
        plural = self.exposure if self.exposure.endswith("s") else f"units of {self.exposure}"
        singular = self.exposure[:-1] if self.exposure.endswith("s") else f"unit of {self.exposure}"
        return f"per {singular}" if self.per == 1 else f"per {self.per:,.10g} {plural}"

    @property
    def size_heading(self) -> str:
        """Such as ``Operations`` or ``Bed days``."""
        return "Total" if words(self.exposure) in _NO_NAME_FOR_TOTAL else capital(self.exposure)

    @property
    def measure(self) -> str:
        """Such as ``infections per 1,000 bed days``."""
        return f"{self.outcome} {self.rate_unit}".strip()

    def named(self, settings: Settings) -> Self:
        """With the user's names for the events and the exposure, in place of the file's headers."""
        return replace(self, outcome=settings.outcome_name or self.outcome, exposure=settings.units or self.exposure)

    def link(self, rate: Numeric) -> Numeric:
        """Log odds, or log rates."""
        return logit(rate) if self.binomial else np.log(rate)

    def rate(self, linked: Numeric) -> Numeric:
        """The inverse of `link`."""
        return expit(linked) if self.binomial else np.exp(linked)

    def as_rate(self, linked: Distribution) -> Distribution:
        """The distribution of a rate, from that of its log odds or logarithm."""
        return Mapped(linked, self.rate, lambda rate: self.link(np.clip(rate, 0, 1 if self.binomial else np.inf)))

    def by_unit(self, values: Array) -> Array:
        """Add up each unit's rows."""
        return np.bincount(self.unit, values)

    def simulate(self, rate: Array, size: Array, rng: np.random.Generator) -> Array:
        """Counts at these rates."""
        return (
            rng.binomial(size.astype(np.int64), rate) if self.binomial else rng.poisson(np.minimum(rate * size, 1e18))
        )


def read(
    source: Source, covariates: Sequence[str] = (), per: float | None = None, **options: Unpack[FileOptions]
) -> Units:
    """Read and validate a table."""
    sheet = read_table(source, ROLES, also=terms.plain(covariates), **options)
    size_role = _size_role(sheet)
    binomial = size_role == "total"
    if per is not None and binomial:
        raise InputError("--per goes with an exposure. Events out of a total are shown as percentages.")
    parsed = terms.parse(sheet, covariates)
    sheet, events, size = _counts(sheet, size_role, terms.columns(parsed))
    size = size / require_positive(1 if per is None else per, "--per")
    unit, names = sheet.labels("unit")
    if len(names) < 2:
        raise InputError(f"{sheet.name} has fewer than two units to compare. For one, use clinbayes proportion.")
    if len(names) > MAX_UNITS:
        raise InputError(f"{sheet.name} has {len(names):,} units, and the limit is {MAX_UNITS:,}. Split the file.")
    coded = design(sheet, parsed, size, CODING)
    if coded.confounds(unit) == len(names) - 1:
        raise InputError(
            f"{sheet.name}: the covariates are the unit under another name, or determine it. Leave one out."
        )
    # Rows that the model cannot tell apart enter the likelihood only through their sums.
    patterns, row = np.unique(np.c_[unit, coded.x], axis=0, return_inverse=True)
    if len(patterns) > MAX_ROWS:
        raise InputError(f"{sheet.name} has over {MAX_ROWS:,} distinct rows. Round or group the covariates.")
    if (repeated := np.flatnonzero(np.bincount(unit) > 1)).size:
        example = names[repeated[0]]
        sheet = sheet.noting(f"Rows with the same label, such as {example!r}, are one unit: their counts are added up.")
    sheet = with_concerns(sheet, parsed)
    noun = next((word for word in words(sheet.header("unit")).split() if word in NOUNS), "unit")
    outcome, exposure = (sheet.header(role).replace("_", " ") for role in ("events", size_role))
    rows = f" in {len(sheet):,} rows" if repeated.size else ""
    return Units(
        names=names,
        unit=patterns[:, 0].astype(int),
        events=np.bincount(row, events),
        size=np.bincount(row, size),
        binomial=binomial,
        design=patterns[:, 1:],
        terms=tuple(coded.effects),
        contrasts=np.array(list(coded.effects.values())),
        outcome="events" if words(outcome) in _NO_NAME else outcome,
        exposure="expected events" if words(exposure) == "expected" else exposure,
        per=per or 1,
        notes=sheet.notes,
        reading=sheet.account(
            f"{len(names):,} {_plural(noun)}{rows}", "unit", "events", size_role, *terms.columns(parsed)
        ),
        concerns=sheet.concerns,
        noun=noun,
        covariates=tuple(covariates),
    )


def _plural(noun: str) -> str:
    return f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"


def _counts(sheet: Sheet, size_role: str, covariates: Sequence[str]) -> tuple[Sheet, Array, Array]:
    """The usable rows, and the events and size of each."""
    sheet.require("unit", "events", size_role)
    used = [sheet.header(key) for key in ("unit", "events", size_role, *covariates)]
    if twice := [header for header in used if used.count(header) > 1]:
        raise InputError(f"{sheet.name}: the column {twice[0]!r} is used twice. Give each role and covariate its own.")
    if not sheet.is_chosen(size_role) and sheet.is_numbering(size_role):
        raise InputError(
            f"{sheet.name}: {used[2]!r} only numbers the rows. Name the {size_role} with --column {size_role}=NAME."
        )
    sheet = sheet.without_totals("unit").without_sums("unit", "events", size_role).filled_down("unit")
    sheet = sheet.complete("unit", "events", size_role, *covariates, nil=["events"])
    sheet.refuse_merged(size_role)
    events, size = sheet.counts("events"), sheet.counts("total") if size_role == "total" else sheet.numbers("exposure")
    sheet.refuse(size < 0, size_role, "is negative. Correct it or, if it is a code, give --missing=CODE")
    sheet.refuse(events > MAX_TOTAL, "events", f"is above the limit of {MAX_TOTAL:,}. Check the cell")
    if size_role == "total":
        sheet.refuse(size > MAX_TOTAL, "total", f"is above the limit of {MAX_TOTAL:,}. Give it as an exposure")
        fix = f"Correct one of them or, if events can recur, use --column exposure={used[2]!r}"
        sheet.refuse(events > size, "events", f"is more than the total. {fix}")
    sheet.refuse((size == 0) & (events > 0), size_role, "leaves no time for this row's events. Correct it")
    sheet, events, size = sheet.leave_out(size == 0, f"{used[2]!r} is 0", data=False), events[size > 0], size[size > 0]
    require_addable(sheet, size_role, covariates, events, size)
    require_own_rates(sheet, size_role, covariates, events, size)
    return sheet, events, size


def _size_role(sheet: Sheet) -> str:
    roles = ("total", "exposure")
    found = list(filter(sheet.is_chosen, roles)) or list(filter(sheet.has, roles))
    if len(found) == 1:
        return found[0]
    raise InputError(
        f"{sheet.name} has {'both a total and an exposure' if found else 'no column for a total or an exposure'}. "
        f"Its columns are {', '.join(map(repr, sheet.headers[:40]))}. Use --column total=NAME for patients who each "
        "have at most one event, or --column exposure=NAME for time at risk."
    )
