"""A patient's columns as categories or numbers: arms, centres, strata and subgroups."""

import operator
import re
import shlex
from collections.abc import Sequence

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables.cells import quote, quote_all, where_option
from clinbayes.tables.covariates import in_order
from clinbayes.tables.kinds import require_no_misspelling
from clinbayes.tables.numerals import likely_codes, match_key
from clinbayes.tables.patients import adam
from clinbayes.tables.patients.record import Factor
from clinbayes.tables.sheet import Sheet

MAX_ARMS, MAX_CENTRES, MAX_STRATA, MAX_SUBGROUP_LEVELS = 12, 2000, 50, 20
MAX_NUMBERS_AS_LEVELS = 8  # A column with more distinct numbers is a measurement.
STRAY = 10  # Among three arms or more, one that is this many times smaller than another may be a slip.
UNKNOWN = "unknown"

_CUT = re.compile(r"(.+?)\s*(<=|>=|<|>|≤|≥)\s*(-?\d*\.?\d+)")
_WHOLE = re.compile(r"^(-?\d+)\.0+$")
_AS_FACTOR = re.compile(r"factor\s*\((.+)\)")
_ABOVE, _FROM = (operator.gt, "≤", ">"), (operator.ge, "<", "≥")
_SIDES = {">": _ABOVE, "<=": _ABOVE, "≤": _ABOVE, ">=": _FROM, "≥": _FROM, "<": _FROM}


def factor(sheet: Sheet, column: str) -> Factor:
    """A column's categories, sorted. Numbers that are equal, as 2 and 2.0 are, are one category."""
    if adam.is_flag(sheet, column):
        return Factor(sheet.title(column), ("N", "Y"), (~sheet.gaps(column)).astype(int))
    known = ~sheet.gaps(column)
    found, labels = (sheet if known.all() else sheet.where(known)).labels(column)
    first: dict[str | float, str] = {}
    for label in sorted(labels, key=len):
        first.setdefault(match_key(label), _WHOLE.sub(r"\1", label))
    places = {key: place for place, key in enumerate(first)}
    merged = np.array([places[match_key(label)] for label in labels], int)[found]
    codes = np.full(len(sheet), -1)
    codes[known], levels = in_order(merged, list(first.values()))
    alphabetical = Factor(sheet.title(column), levels, codes)
    return sorted_by(alphabetical, stated_order(sheet, column, alphabetical) or range(len(levels)))


def sorted_by(found: Factor, ranks: Sequence[float]) -> Factor:
    """With the levels in the order of their ranks."""
    order = np.argsort(ranks, kind="stable")
    return Factor(found.name, tuple(found.levels[i] for i in order), np.r_[order.argsort(), -1][found.codes])


def stated_order(sheet: Sheet, column: str, found: Factor) -> list[float]:
    """Each level's number, if the file gives one: the code behind its label, or a column such as AVISITN."""
    codes = [match_key(sheet.codes(column).get(level, "")) for level in found.levels]
    if all(isinstance(code, float) for code in codes):
        return list(map(float, codes))
    for name in (sheet.header(column) + ending for ending in ("N", "NUM", " number")):
        if sheet.has(name):
            pairs = np.c_[found.codes, sheet.glance(name)]
            levels, numbers = np.unique(pairs[(found.codes >= 0) & ~np.isnan(pairs[:, 1])], axis=0).T
            if len(levels) == len(found.levels) == len(set(levels)) == len(set(numbers)):
                return list(numbers)
    return []


def spelt_alike(sheet: Sheet, column: str) -> Factor:
    """As `factor`, but refuse a label that looks like a slip for another."""
    require_no_misspelling(sheet.where(~sheet.gaps(column)), column)
    return factor(sheet, column)


def measurements(sheet: Sheet, column: str) -> Array:
    """A column's numbers, with NaN where missing. What looks like a code for missing, such as -99, is refused."""
    values = sheet.numbers(column)
    for code in () if sheet.is_confirmed(column) else likely_codes(values, least=2):
        advice = f"If it is, give --missing={code:g}; if it is a real value, give {where_option(sheet.header(column))}"
        sheet.refuse(values == code, column, f"is far from all others, and may be a code for missing. {advice}")
    return values


def place_of(sheet: Sheet, column: str, levels: Sequence[str], value: str) -> int | None:
    """Which level the user means by a value."""
    keys, key = [match_key(level) for level in levels], match_key(sheet.label_for(column, value))
    return keys.index(key) if key in keys else None


def arms(sheet: Sheet, column: str, control: str, limit: int = MAX_ARMS) -> Factor:
    """The arms, with the control first and the others sorted."""
    arm = factor(sheet, column)
    if not 2 <= len(arm.levels) <= limit:
        raise InputError(
            f"{sheet.name}: there must be 2 to {limit} arms, but {quote(sheet.header(column))} holds "
            f"{quote_all(arm.levels) or 'none'}. Check --arm and --where."
        )
    require_no_stray_arm(sheet, column)
    if (first := place_of(sheet, column, arm.levels, control)) is None:
        problem = f"The control {quote(control)} is not an arm" if control else "Name the control with --control LEVEL"
        raise InputError(f"{problem}. The arms are {quote_all(arm.levels)}.")
    return sorted_by(arm, [place != first for place in range(len(arm.levels))])


def require_no_stray_arm(sheet: Sheet, column: str) -> None:
    """Refuse a label that looks like a slip: a misspelling, or a third arm with far fewer rows than another."""
    require_no_misspelling(sheet, column)
    arm = factor(sheet, column)
    sizes = np.bincount(arm.codes)
    fewest, most = sizes.min(), sizes.max()
    if len(sizes) > 2 and (fewest == 1 < most - 1 or STRAY * fewest <= most) and not sheet.is_confirmed(column):
        problem = (
            f"is in {'this row alone' if fewest == 1 else f'only {fewest:,} rows'}, while "
            f"{quote(arm.levels[sizes.argmax()])} is in {most:,}, so it may be a slip and not an arm. Correct it or, "
            f"if it is an arm, give {where_option(sheet.header(column))}"
        )
        sheet.refuse(arm.codes == sizes.argmin(), column, problem)


def crossed(sheet: Sheet, columns: Sequence[str], what: str, limit: int) -> tuple[Factor, list[str]]:
    """The combinations that occur, as centres or strata, and notes. Patients whose value is unknown share a level."""
    parts = [factor(sheet, column) for column in columns]
    combinations, codes = np.unique(np.column_stack([part.codes for part in parts]), axis=0, return_inverse=True)
    name = " × ".join(part.name for part in parts)
    if not 2 <= len(combinations) <= limit:
        raise InputError(
            f"{sheet.name}: there must be 2 to {limit:,} {what}, but {quote(name)} makes {len(combinations):,}. "
            "Choose another column, or leave the option out."
        )
    levels = tuple(
        ", ".join((*part.levels, UNKNOWN)[code] for part, code in zip(parts, row, strict=True)) for row in combinations
    )
    notes = [
        f"{quote(part.name)} is missing for {patients(unknown)}, and {quote(UNKNOWN)} is one of the {what}."
        for part in parts
        if (unknown := int((part.codes < 0).sum()))
    ]
    return Factor(name, levels, codes.ravel()), notes


def subgroup_column(sheet: Sheet, text: str) -> str:
    """The column of a subgroup that is written as ``sex``, ``age>65`` or ``factor(stage)``."""
    form = None if text in sheet.headers else _CUT.fullmatch(text) or _AS_FACTOR.fullmatch(text)
    return sheet.column(form[1] if form else text)


def subgroup(sheet: Sheet, text: str) -> Factor:
    """The subgroups that a column's categories, or a stated cut of its numbers, make."""
    column = subgroup_column(sheet, text)
    if text not in sheet.headers and (cut := _CUT.fullmatch(text)):
        values, (is_upper, lower, upper) = measurements(sheet, column), _SIDES[cut[2]]
        codes = np.where(np.isnan(values), -1, is_upper(values, float(cut[3])))
        found = Factor(sheet.title(column), (f"{lower} {cut[3]}", f"{upper} {cut[3]}"), codes)
    else:
        if sheet.is_numeric(column) and not _AS_FACTOR.fullmatch(text):
            _refuse_measurement(sheet, column)
        found = spelt_alike(sheet, column)
    if not 2 <= (count := np.unique(found.codes[found.codes >= 0]).size) <= MAX_SUBGROUP_LEVELS:
        raise InputError(
            f"{sheet.name}: --subgroup {quote(text)} must divide the patients into 2 to {MAX_SUBGROUP_LEVELS} groups, "
            f"but makes {count:,}."
        )
    return found


def _refuse_measurement(sheet: Sheet, column: str) -> None:
    values = measurements(sheet, column)
    if (count := np.unique(values[~np.isnan(values)]).size) > MAX_NUMBERS_AS_LEVELS:
        cut, each = shlex.quote(f"{column}>{np.nanmedian(values):g}"), shlex.quote(f"factor({column})")
        raise InputError(
            f"{sheet.name}: {quote(column)} has {count:,} different numbers, too many to be subgroups. Give the cut "
            f"that the protocol states, as in --subgroup {cut}"
            + (f"; or, if they are categories, --subgroup {each}." if count <= MAX_SUBGROUP_LEVELS else ".")
        )


def patients(count: int) -> str:
    """Write ``1 patient`` or ``1,200 patients``."""
    return f"{count:,} patient{'' if count == 1 else 's'}"
