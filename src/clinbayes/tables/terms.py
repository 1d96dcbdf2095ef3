"""What a user writes for a covariate, parsed against a table's headers. Nothing in it is ever evaluated."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from clinbayes.core.errors import InputError
from clinbayes.tables.cells import quote
from clinbayes.tables.headers import Column
from clinbayes.tables.sheet import Sheet

LOGS_AND_ROOTS = ("log", "log2", "log10", "sqrt")
MAX_INTERACTING, MIN_DF, MAX_DF = 3, 3, 10

_CALL = re.compile(r"(factor|as\.factor|C|log|log2|log10|sqrt)\s*\((.+)\)")
_SPLINE = re.compile(r"bs\s*\((.+?)(?:,\s*(?:df\s*=\s*)?(\d{1,4})\s*)?\)")
_FORMS = "Write a column, or a term such as age*sex, bs(age, df=4), log(dose) or factor(site)."


@dataclass(frozen=True)
class Variable:
    """A column, as it is or through a function: ``factor``, ``bs`` with ``df`` coefficients, a log or a root."""

    column: Column
    function: str = ""
    df: int = 0


type Term = tuple[Variable, ...]  # Two or more variables are their interaction.


def plain(covariates: Sequence[str]) -> list[str]:
    """Return the covariates that can only be headers, for the ``also`` of `read_table`."""
    return [text for text in covariates if not re.search(r"[:*(]", text)]


def parse(sheet: Sheet, covariates: Sequence[str]) -> list[Term]:
    """Return each term once. An interaction brings its main effects, without which it would depend on origins."""
    terms: dict[frozenset[Variable], Term] = {}
    for text in covariates:
        variables = _variables(sheet, text.strip())
        if len({variable.column for variable in variables}) < len(variables) or len(variables) > MAX_INTERACTING:
            raise InputError(f"{quote(text)}: an interaction is of 2 to {MAX_INTERACTING} different columns.")
        for order in range(1, len(variables) + 1):
            for term in combinations(variables, order):
                terms.setdefault(frozenset(term), term)
    return list(terms.values())


def columns(terms: Sequence[Term]) -> list[str]:
    """Return the keys of the columns that the terms use."""
    return list(dict.fromkeys(variable.column for term in terms for variable in term))


def _is_header(sheet: Sheet, text: str) -> bool:
    return text.casefold() in map(str.casefold, sheet.headers)


def _variables(sheet: Sheet, text: str) -> list[Variable]:
    if _is_header(sheet, text):
        return [Variable(sheet.column(text))]
    try:
        return [_variable(sheet, part.strip()) for part in re.split(r"[:*](?![^(]*\))", text)]
    except InputError as error:
        raise InputError(f"{error} {_FORMS}") from None


def _variable(sheet: Sheet, text: str) -> Variable:
    if _is_header(sheet, text):
        return Variable(sheet.column(text))
    if call := _CALL.fullmatch(text):
        return Variable(sheet.column(call[2].strip()), call[1] if call[1] in LOGS_AND_ROOTS else "factor")
    if spline := _SPLINE.fullmatch(text):
        if not MIN_DF <= (df := int(spline[2] or MIN_DF)) <= MAX_DF:
            raise InputError(f"{quote(text)}: a spline has {MIN_DF} to {MAX_DF} degrees of freedom.")
        return Variable(sheet.column(spline[1].strip()), "bs", df)
    if re.search(r"\^|[+/]\s*\d", text):  # Folding would read age^2 as a column called age2.
        raise InputError(f"{sheet.name} has no column {quote(text)}.")
    return Variable(sheet.column(text))
