"""Each row's dose level. An amount is never taken for a level, nor a level for an amount."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from shlex import quote

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.designs.crm.history.columns import DOSE_UNITS, PatientFile, found_in, words, yes_or_no
from clinbayes.designs.crm.states import Plan
from clinbayes.tables.headers import fold
from clinbayes.tables.numerals import is_ambiguous, parse

_PLACEBO = re.compile(r"^(matching )?(placebo|pbo|plc|vehicle|sham|saline)( arm| group| control)?$")
_CONTROL, _ARM = re.compile(r"^control( arm| group)?$"), re.compile(r"\b(arm|group|treatment|trt|allocation)\b")
_UNITS = {fold(unit): unit for unit in DOSE_UNITS}
_WITH_UNIT = re.compile(r"([\d.,]+) ?(\D.*)")
_NAMED_LEVEL = re.compile(r"(?:dose level|level|dl|l) ?(\d+)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Doses:
    """Each row's level, whether the column held amounts, and the unit and amounts by level that the file gives."""

    level: Array
    key: str
    are_amounts: bool
    unit: str | None = None
    amounts: dict[int, float] = field(default_factory=dict)


def dose_key(file: PatientFile) -> str:
    """The role of the column that gives the dose."""
    only_dose_chosen = "dose" in file.chosen and "level" not in file.chosen
    return "level" if file.has("level") and not only_dose_chosen else "dose"


def without_placebo(file: PatientFile, design: Plan) -> PatientFile:
    """Leave out the rows that say that the patient had a placebo, or an amount of 0."""
    key = dose_key(file)
    placebo = found_in(_PLACEBO, file.table.text(key))
    for header, cells in file.others().items():
        placebo |= found_in(_PLACEBO, cells)
        if _ARM.search(words(header)):
            placebo |= found_in(_CONTROL, cells)
        if words(header) in ("placebo", "is placebo", "on placebo"):
            placebo |= yes_or_no(cells) == 1
    file = file.leave_out(placebo, "the patient had a placebo", data=False)
    values, unit = _values(file, key)
    zero = values == 0
    has_amounts = unit or (key == "dose" and getattr(design, "doses", None))
    may_count_from_0 = not unit and _could_be_levels(_in_order(file, values) + 1, design)
    if _shares_a_cohort(file, zero) or (has_amounts and not may_count_from_0) or (has_amounts and key in file.chosen):
        return file.leave_out(zero, "a dose of 0 is a placebo", data=False)
    return file


def read_doses(file: PatientFile, design: Plan) -> Doses:
    """Read the dose column as amounts or as levels, and stop if it could be either."""
    table, key, amounts = file.table, dose_key(file), getattr(design, "doses", None)
    values, unit = _values(file, key)
    table.refuse(np.isnan(values), key, "gives no dose. Fill it in")
    if key == "dose" and amounts:
        doses = Doses(_from_amounts(file, design, values, unit), key, True, unit)
    else:
        doses = Doses(_from_levels(file, design, key, values, unit), key, False)
    if key == "level" and file.has("dose"):
        given, unit = _values(file, "dose", strict=False)
        known = ~np.isnan(given)
        if amounts:
            wrong = known & (doses.level != _places(given, amounts))
        else:
            wrong = known & _out_of_step(doses.level, given)
        table.refuse(wrong, "dose", f"is not its level's amount. Correct one, or add --ignore {_header(file, 'dose')}")
        # A column without a unit may only repeat the levels.
        stated = known & bool(unit or (given != doses.level)[known].any())
        by_level = dict(zip(doses.level[stated].tolist(), given[stated].tolist(), strict=True))
        return Doses(doses.level, key, False, unit, by_level)
    return doses


def _from_amounts(file: PatientFile, design: Plan, values: Array, unit: str | None) -> Array:
    header, level = _header(file, "dose"), _places(values, getattr(design, "doses", ()))
    problem = (
        f"is not among --doses. Correct it or, if these are levels, add --column level={header}; if 0 is a placebo, "
        f"add --column dose={header}"
    )
    file.table.refuse(level == 0, "dose", problem)
    undecided = not unit and "dose" not in file.chosen and (level != values).any()
    if undecided and _could_be_levels(_in_order(file, values), design):
        raise InputError(
            f"{file.table.name}: {file.table.header('dose')!r} may hold amounts or dose levels, and they differ. Say "
            f"which with --column dose={header} or --column level={header}."
        )
    return level


def _from_levels(file: PatientFile, design: Plan, key: str, values: Array, unit: str | None) -> Array:
    table, header, amounts = file.table, _header(file, key), getattr(design, "doses", None)
    for_amounts = "give --doses" if key == "dose" else f"give --doses and --column dose={header}"
    level = _places(values, range(1, design.levels + 1))
    table.refuse(level == 0, key, f"is not a dose level from 1 to {design.levels}. For amounts, {for_amounts}")
    named = all(map(_NAMED_LEVEL.fullmatch, table.text(key)))
    if "level" in file.chosen or named:
        return level
    ordered = _in_order(file, values)
    says_level = fold(table.header(key)) == "level" or (key == "level" and file.has("dose"))
    fits_amounts = amounts and _could_be_levels(_places(ordered, amounts), design)
    doubt = ""
    if unit:
        doubt = f"it is in {unit}"
    elif fold(table.header(key)) not in ("dose", "level", "doselevel"):
        doubt = "its header does not say that they are levels"
    elif (fits_amounts or not says_level) and not _could_be_levels(ordered, design):
        doubt = f"as levels they would skip one, or not begin at --start {getattr(design, 'start', 1)}"
    if doubt:
        raise InputError(
            f"{table.name}: {table.header(key)!r} seems to hold amounts, since {doubt}. For amounts, {for_amounts}, "
            f"with the amount at every level. For levels, add --column level={header}."
        )
    return level


def _values(file: PatientFile, key: str, strict: bool = True) -> tuple[Array, str | None]:
    """A dose column's numbers, and the unit that its header, its cells or a column of units gives."""
    table, cells = file.table, file.table.text(key)
    units = {_UNITS.get(re.sub("^(doselevel|level|dose|amount)", "", fold(table.header(key))))}
    for header, others in file.others().items():
        if key == "dose" and fold(header) in ("unit", "units", "doseunit", "doseunits", "doseu"):
            units |= {_UNITS.get(fold(cell), cell) for cell in others}
    written = [_written(cell) for cell in cells]
    units |= {unit for _, unit in written}
    if len(given := sorted(filter(None, units))) > 1:
        raise InputError(f"{table.name}: the doses are in both {given[0]} and {given[1]}. Write them in one unit.")
    if any(number != cell for (number, _), cell in zip(written, cells, strict=True)):
        values = np.array([_number(number) for number, _ in written])
    elif strict or table.is_numeric(key):
        values = table.numbers(key)
    else:
        values = np.full(len(cells), np.nan)
    return values, given[0] if given else None


def _written(cell: str) -> tuple[str, str | None]:
    """Split ``40 mg`` or ``level 2`` into its number and its unit."""
    if found := _NAMED_LEVEL.fullmatch(cell):
        return found[1], None
    if (found := _WITH_UNIT.fullmatch(cell)) and fold(found[2]) in _UNITS:
        return found[1], _UNITS[fold(found[2])]
    return cell, None


def _number(text: str) -> float:
    value = None if is_ambiguous(text) else parse(text, "," if "," in text else ".")
    return np.nan if value is None else value


def _places(values: Array, choices: Sequence[float]) -> Array:
    """Each value's place among the choices, from 1; or 0 if it is none of them."""
    same = np.isclose(values[:, None], choices, rtol=1e-9, atol=0)
    return np.where(same.any(axis=1), same.argmax(axis=1) + 1, 0)


def _in_order(file: PatientFile, values: Array) -> Array:
    return values[np.argsort(file.table.numbers("cohort"), kind="stable")] if file.has("cohort") else values


def _could_be_levels(values: Array, design: Plan) -> bool:
    """Whether a trial that began at its start, and skipped no new dose, would give these levels in this order."""
    if not len(values):
        return True
    in_range = np.isin(values, range(1, design.levels + 1)).all()
    no_gap = (np.diff(np.maximum.accumulate(values)) <= 1).all()
    return bool(in_range and no_gap and values[0] == getattr(design, "start", 1))


def _shares_a_cohort(file: PatientFile, zero: Array) -> bool:
    """Whether each row with a dose of 0 is in a cohort beside treated patients."""
    if not file.has("cohort"):
        return False
    cohort = file.table.numbers("cohort")
    return bool(np.isin(cohort[zero], cohort[~zero]).all())


def _out_of_step(level: Array, amount: Array) -> Array:
    """The rows whose amount is not the first at their level, or is below that of a lower level."""
    first = {int(level[row]): amount[row] for row in np.flatnonzero(~np.isnan(amount))[::-1]}
    falling = [high for high in first if any(low < high and first[low] > first[high] for low in first)]
    return np.isin(level, falling) | (amount != [first.get(each, np.nan) for each in level.tolist()])


def _header(file: PatientFile, key: str) -> str:
    return quote(file.table.header(key))
