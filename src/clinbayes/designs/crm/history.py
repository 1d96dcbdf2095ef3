"""A trial's patients so far, from a string such as ``1NNN 2NTN`` or from a table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_positive
from clinbayes.designs.crm.states import Plan, States
from clinbayes.designs.crm.validate import MAX_PATIENTS

if TYPE_CHECKING:
    from clinbayes.tables import Sheet, Source

LETTERS = {"toxicity": "T", "efficacy": "E"}
_ROLES = {
    "level": ["dose level"],
    "dose": ["dose mg", "amount"],
    "cohort": ["cohort number", "cohort no", "cohort id"],
    "followup": ["followup days", "days followed", "followup time", "followup weeks", "fu", "days", "weeks"],
    "patient": ["id", "patient id", "subject", "subject id", "usubjid"],
    "total": ["n", "patients", "treated", "n patients"],
}
_EVENT_NAMES = {
    "toxicity": ["dlt", "tox", "toxic", "toxicities", "outcome", "event"],
    "efficacy": ["response", "success", "responded", "outcome", "event"],
}


@dataclass(frozen=True, eq=False)
class History:
    """By patient, in order of treatment: the dose, the event, the share of follow-up done, and the cohort from 0."""

    levels: int
    dose: Array
    event: Array
    weight: Array
    cohort: Array
    notes: tuple[str, ...] = ()
    guessed: bool = False  # the table had no cohort column

    @property
    def replay(self) -> States:
        """The trial before its first cohort and after each, as if every follow-up were complete."""
        counts = np.zeros((2, self.cohort.max(initial=-1) + 2, self.levels), np.int16)
        for table, added in zip(counts, (np.ones_like(self.event), self.event), strict=True):
            np.add.at(table, (self.cohort + 1, self.dose - 1), added)
        (sizes, events), dose = counts.sum(axis=2), counts[0].argmax(axis=1) + 1
        patients, seen = counts.cumsum(axis=1, dtype=np.int16)
        return States(patients, seen, dose * (sizes > 0), events / np.maximum(sizes, 1))

    @property
    def now(self) -> States:
        """The trial as it stands. A pending patient counts in the last cohort's rate by the follow-up done."""
        last, waiting = self.replay[-1:], self.weight < 1
        latest = self.cohort == self.cohort.max(initial=0)
        rate = self.event[latest].sum() / max(self.weight[latest].sum(), 1)
        pending = tuple(zip(self.dose[waiting].tolist(), self.weight[waiting].tolist(), strict=True))
        return States(last.patients, last.events, last.dose, np.array([rate]), pending)


def read_history(
    design: Plan,
    outcomes: "Source" = "",
    window: float | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> History:
    """Read outcomes as a string, or a file or DataFrame with one row for each patient.

    With a ``window``, a patient without an event counts by the share of it that they have been followed.
    """
    outcome = getattr(design, "outcome", "toxicity")
    if isinstance(outcomes, str) and not re.search(r"\.[a-zA-Z]{3,4}$|[/\\]|^-$", outcomes):
        if window is not None or columns or sheet:
            raise InputError("--window, --column and --sheet go with a patient file, not with a string of outcomes.")
        history = _from_text(outcomes, design.levels, outcome)
    else:
        from clinbayes.tables import read_table

        table = read_table(outcomes, {outcome: _EVENT_NAMES[outcome], **_ROLES}, columns, sheet)
        history = _from_table(table, design, outcome, window)
    if len(history.dose) > MAX_PATIENTS:
        raise InputError(f"There are {len(history.dose):,} patients, and the limit is {MAX_PATIENTS:,}.")
    return history


def _from_text(text: str, levels: int, outcome: str) -> History:
    letter, patients = LETTERS[outcome], []
    for index, word in enumerate(re.findall(r"[^\s,;]+", re.sub(r"(?<=[A-Za-z])(?=\d)", " ", text))):
        place = f"Outcomes, cohort {index + 1} ({word[:30]!r})"
        if not (found := re.fullmatch(f"([0-9]{{1,6}})([N{letter}]+)", word.upper())):
            raise InputError(
                f"{place}: write the dose level, then {letter} for each patient with {outcome} and N for each "
                f"without, as in '1NNN 2N{letter}N'."
            )
        if not 1 <= int(found[1]) <= levels:
            raise InputError(f"{place}: dose levels count from 1 to {levels}.")
        patients += [(int(found[1]), mark == letter, index) for mark in found[2]]
    dose, event, cohort = np.array(patients, int).reshape(-1, 3).T
    return History(levels, dose, event, np.ones(len(dose)), cohort)


def _from_table(table: "Sheet", design: Plan, outcome: str, window: float | None) -> History:
    """No row is left out for a missing value: that patient may be the one with a toxicity."""
    levels, amounts = design.levels, getattr(design, "doses", None)
    if table.has("patient"):
        table = table.without_totals("patient")
        names = [name.casefold() for name in table.text("patient")]
        first = {name: row for row, name in reversed(list(enumerate(names)))}
        repeats = [bool(name) and first[name] != row for row, name in enumerate(names)]
        table.refuse(repeats, "patient", "appears twice. Give one row for each patient")
    if table.has("total"):
        problem = "counts patients. Give one row for each patient, or rename the column if it is something else"
        table.refuse(table.numbers("total") != 1, "total", problem)
    key = "level" if table.has("level") else "dose"
    dose, event = _doses(table, key, levels, amounts), _events(table, outcome)
    if amounts and table.has("level", "dose") and table.is_numeric("dose"):
        table.refuse(dose != _doses(table, "dose", levels, amounts), "dose", "is not its level's amount. Correct one")
    reading = f"{table.header(key)!r} is read as {'amounts' if key == 'dose' and amounts else 'dose levels, from 1'}."
    weight = np.ones(len(dose))
    if window is not None:
        time = table.numbers("followup")
        table.refuse((time < 0) | (np.isnan(time) & (event == 0)), "followup", "is not a time. Write 0 or more")
        weight = np.where(event, 1, np.minimum(time / require_positive(window, "The window"), 1))
    elif table.has("followup"):
        raise InputError(
            f"{table.name} has a follow-up column, {table.header('followup')!r}. Give the length of a full "
            "follow-up with --window, so that unfinished patients are not counted as free of events."
        )
    used = {table.header(role) for role in (outcome, *_ROLES) if table.has(role)}
    if unused := [header for header in table.headers if header not in used]:
        reading += f" Not used: {', '.join(map(repr, unused))}."
    for header in unused if window is None else ():
        if re.search(r"follow|days|weeks|time", header, re.I) and not re.search(r"age|date", header, re.I):
            raise InputError(
                f"{table.name}: {header!r} may be the time followed. If so, give --column followup={header!r} and "
                "--window, so that unfinished patients are not counted as free of events. If not, rename the column."
            )
    if table.has("cohort"):
        cohort, note = _cohorts(table, dose)
    else:
        cohort, note = _guessed_cohorts(dose, event, weight, design.cohort if outcome == "efficacy" else None)
    order = np.argsort(cohort, kind="stable")
    notes = (*table.notes, f"{reading} {note}")
    return History(levels, dose[order], event[order], weight[order], cohort[order], notes, not table.has("cohort"))


def _doses(table: "Sheet", key: str, levels: int, amounts: Sequence[float] | None) -> Array:
    values = table.numbers(key)
    if key == "dose" and amounts:
        choices, problem = amounts, "is not among --doses. Correct it or, if these are levels, add --column level=NAME"
    else:
        choices, problem = range(1, levels + 1), f"is not a dose level from 1 to {levels}. For amounts, give --doses"
    same = np.isclose(values[:, None], choices, rtol=1e-9, atol=0)
    table.refuse(~same.any(axis=1), key, problem)
    return same.argmax(axis=1) + 1


def _events(table: "Sheet", outcome: str) -> Array:
    yes = ["yes", "y", "true", *(["t", "dlt"] if outcome == "toxicity" else ["e", "success"])]
    no = ["no", "n", "false", "f", "no dlt" if outcome == "toxicity" else "failure"]
    words = dict.fromkeys(yes, "1") | dict.fromkeys(no, "0")
    cells = np.array([words.get(cell.lower(), re.sub(r"[.,]0{1,2}$", "", cell)) for cell in table.text(outcome)])
    problem = "is not 1 or 0 (or yes or no). For a patient still being followed write 0, and use --window"
    table.refuse(~np.isin(cells, ["0", "1"]), outcome, problem)
    return cells.astype(int)


def _cohorts(table: "Sheet", dose: Array) -> tuple[Array, str]:
    numbers = table.numbers("cohort")
    table.refuse(np.isnan(numbers), "cohort", "needs the cohort's number. Fill it in")
    _, first, cohort = np.unique(numbers, return_index=True, return_inverse=True)
    table.refuse(dose != dose[first][cohort], "cohort", "has patients at two doses. Give each dose its own cohort")
    return cohort, "Cohorts are taken in the order of their numbers."


def _guessed_cohorts(dose: Array, event: Array, weight: Array, size: int | None) -> tuple[Array, str]:
    """Each run at one dose is a cohort, but for the last: its run is cut by ``size``, or where the rate is highest."""
    cohort = np.cumsum(np.diff(dose, prepend=dose[0]) != 0)
    run = np.flatnonzero(cohort == cohort[-1])
    rates = np.cumsum(event[run][::-1]) / np.maximum(np.cumsum(weight[run][::-1]), 1)
    begins = run[::size][-1] if size else run[rates[::-1].argmax()]
    cohort[begins:] += begins > run[0]
    reason = f"the design has cohorts of {size}" if size else "the reading that is least likely to allow a higher dose"
    return cohort, (
        f"There is no cohort column, so rows are taken in order of treatment, and the last cohort as the last "
        f"{len(dose) - begins}: {reason}."
    )
