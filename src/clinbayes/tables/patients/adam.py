"""What the columns of CDISC's analysis data model (ADaM) mean."""

import re
from dataclasses import replace

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables.cells import quote, quote_all, where_option
from clinbayes.tables.patients.request import Request
from clinbayes.tables.sheet import Sheet

_POPULATIONS = {"ITTFL": "intention-to-treat population", "FASFL": "full analysis set", "RANDFL": "randomised set"}
_POPULATION_FLAG = re.compile(r"(M?ITT|FAS|RAND|SAF|EFF|PPROT|PP|COMPL|ENRL)[RP]?FL", re.IGNORECASE)
_RECORD_FLAG = re.compile(r"ANL\d\dFL", re.IGNORECASE)
_VALUES = {"AVAL": "{}", "AVALC": "{}", "CHG": "Change in {}", "PCHG": "Percent change in {}"}
_NAMES = _VALUES | {"CNSR": "{}", "BASE": "Baseline {}"}
_OBSERVED = ("", "average")  # The mean of a visit's replicates is derived, but not imputed.


def is_adam(sheet: Sheet) -> bool:
    """Whether the file has ADaM's names."""
    return any(map(sheet.has, ("USUBJID", "PARAMCD", "AVAL", "TRT01P", "TRTP")))


def with_defaults(request: Request, sheet: Sheet) -> Request:
    """Fill the options that were not given with ADaM's columns."""

    def first(*names: str) -> str:
        return next(filter(sheet.has, names), "")

    if not is_adam(sheet):
        return request
    is_adtte = sheet.has("CNSR", "AVAL") and (not request.endpoint or request.time)
    kind = request.kind or ("survival" if is_adtte else "")
    request = replace(
        request,
        kind=kind,
        arm=request.arm or first("TRTP", "TRT01P"),
        subject=request.subject or first("USUBJID"),
    )
    if not request.endpoint and (endpoint := first(*["CNSR"] * (kind in ("survival", "binary")), "AVAL")):
        request = replace(request, endpoint=() if (kind, endpoint) == ("survival", "AVAL") else (endpoint,))
    if kind == "survival":
        request = replace(request, time=request.time or first("AVAL"))
    if request.is_long:
        request = replace(request, visit=request.visit or first("AVISIT", "AVISITN"))
    is_value = any(name.upper() in _VALUES for name in request.endpoint)
    if (
        kind in ("continuous", "repeated")
        and is_value
        and sheet.has("BASE")
        and len(set(sheet.text("BASE")) - {""}) > 1
    ):
        request = replace(request, baseline=request.baseline or "BASE")
    return request


def require_one_parameter(sheet: Sheet, request: Request) -> None:
    """Refuse a file of several parameters, or the times of a time-to-event file taken as measurements."""
    for column in filter(sheet.has, ("PARAMCD", "PARAM")):
        codes = [code for code in dict.fromkeys(sheet.text(column)) if code]
        if len(codes) > 1 and not sheet.is_confirmed(column):
            header = sheet.header(column)
            raise InputError(
                f"{sheet.name} holds {len(codes):,} parameters: {quote(header)} is {quote_all(codes)}. "
                f"Choose one, as in {where_option(header, codes[0])}."
            )
        break
    if sheet.has("CNSR") and "AVAL" in map(str.upper, request.endpoint) and np.nansum(sheet.glance("CNSR")):
        raise InputError(
            f"In {sheet.name}, AVAL is a time that CNSR says is censored for some patients. "
            "Give --kind survival, and leave out --endpoint."
        )


def outside_population(sheet: Sheet) -> tuple[Array, str]:
    """The rows outside the widest randomised population that the file flags, unless --where chose one; and why."""
    if not _is_chosen(sheet, _POPULATION_FLAG):
        for flag in filter(sheet.has, _POPULATIONS):
            if (inside := _is_set(sheet, flag)).any():
                return ~inside, f"not in the {_POPULATIONS[flag]} ({sheet.header(flag)})"
    return np.zeros(len(sheet), bool), ""


def observations(sheet: Sheet) -> Sheet:
    """Without the rows that are imputed, or not flagged for analysis."""
    if not is_adam(sheet):
        return sheet
    if sheet.has("DTYPE") and (imputed := ~np.isin(sheet.shown("DTYPE"), _OBSERVED) & ~sheet.gaps("DTYPE")).any():
        methods = quote_all(sorted(set(sheet.where(imputed).text("DTYPE"))))
        rows = f"rows that DTYPE marks as imputed or derived ({methods})"
        if sheet.is_confirmed("DTYPE"):
            doubt = f"The analysis takes as observed the {rows}, {imputed.sum():,} in all, so it overstates precision."
            sheet = sheet.noting(concerns=[doubt])
        elif imputed.all():
            raise InputError(f"{sheet.name} has only {rows}. To analyse them, give {where_option('DTYPE')}.")
        else:
            sheet = sheet.where(~imputed).noting(f"The {rows} are not used, {imputed.sum():,} in all.")
    if sheet.has("ANL01FL") and not _is_chosen(sheet, _RECORD_FLAG):
        flagged = _is_set(sheet, "ANL01FL")
        if flagged.any() and not flagged.all():
            note = f"The rows that ANL01FL does not flag for analysis are not used, {(~flagged).sum():,} in all."
            sheet = sheet.where(flagged).noting(note)
    return sheet


def name_of(sheet: Sheet, column: str) -> str:
    """A column's name for the report. That of AVAL, CHG, BASE or CNSR comes from the parameter."""
    pattern = _NAMES.get(sheet.header(column).upper())
    parameter = _only_value(sheet, "PARAM") or _only_value(sheet, "PARAMCD")
    if sheet.header(column).upper() == "CNSR":  # It marks the event, and not the time to it.
        parameter = re.sub(r"(?i)^time to | *\((day|week|month|year)s?\)$", "", parameter)
    return pattern.format(parameter) if pattern and parameter else sheet.title(column)


def time_name(sheet: Sheet, column: str) -> str:
    """The name of a column of times. That of AVAL is its unit, if the file has one."""
    if sheet.header(column).upper() != "AVAL":
        return sheet.title(column)
    in_name = re.search(r"\((day|week|month|year)s?\)", _only_value(sheet, "PARAM").lower())
    stated = _only_value(sheet, "AVALU").lower() or (f"{in_name[1]}s" if in_name else "")
    return stated or ("days" if _counts_days(sheet) else "time")


def _counts_days(sheet: Sheet) -> bool:
    """Whether AVAL is the number of days from STARTDT to ADT."""
    if not sheet.has("STARTDT", "ADT"):
        return False
    try:
        start, end = (np.array(sheet.text(column), "datetime64[D]") for column in ("STARTDT", "ADT"))
    except ValueError:
        return False
    return bool(np.all(np.abs((end - start).astype(float) - sheet.glance("AVAL")) <= 1))


def is_flag(sheet: Sheet, column: str) -> bool:
    """Whether a column is a flag that is Y or empty, where empty means no."""
    return sheet.header(column).upper().endswith("FL") and set(sheet.shown(column)) == {"y", ""}


def _only_value(sheet: Sheet, column: str) -> str:
    values = set(sheet.text(column)) - {""} if sheet.has(column) else set()
    return values.pop() if len(values) == 1 else ""


def _is_set(sheet: Sheet, flag: str) -> Array:
    return np.isin(sheet.shown(flag), ("y", "yes", "1"))


def _is_chosen(sheet: Sheet, flags: re.Pattern[str]) -> bool:
    return any(sheet.is_confirmed(column) for column in sheet.unused() if flags.fullmatch(column))
