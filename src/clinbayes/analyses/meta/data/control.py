"""Tables in which a column names the control: with a row for each arm, or with the arms in any order."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from clinbayes.analyses.meta.data import arms, labels, repeats
from clinbayes.analyses.meta.data.columns import ARMS, arm_named
from clinbayes.analyses.meta.data.records import MetaRequest
from clinbayes.analyses.meta.data.table import StudyTable, some
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables.cells import where_option
from clinbayes.tables.headers import fold
from clinbayes.tables.measures import CONTROL_WORDS, words
from clinbayes.tables.numerals import is_number, match_key

_ONE_ARM = (("mean", "sd", "total"), ("events", "time"), ("events", "total"))
_ARM_NAMES = frozenset(
    {"group", "grp", "arm", "treatment", "treat", "trt", "tx", "t", "drug", "intervention", "name", "label", "first"}
)


def has_arm_rows(table: StudyTable) -> bool:
    """Whether a table has the columns for one arm's results."""
    return any(table.has(*roles) for roles in _ONE_ARM)


def join_arm_rows(table: StudyTable, label: str | None, request: MetaRequest) -> StudyTable:
    """From a row for each arm to a row for each study: its treated arm's, with the control's numbers added."""
    forms = [roles for roles in _ONE_ARM if table.has(*roles)]
    roles = [*dict.fromkeys(role for form in forms for role in form)]
    if not label or (request.control is None and len({*labels.names(table, label)}) == len(table)):
        raise InputError(
            f"{table.name} has one arm's results for each study, and this analysis compares two arms. If there "
            "is a row for each arm, give --column study=NAME --column arm=NAME --control NAME. If both arms are in "
            "one row, name their columns, as in --column events_treatment=NAME. To pool the events of one arm, give "
            "--measure proportion or --measure rate."
        )
    arm = _arm_column(table, label, roles, request.control)
    table = table.on(table.sheet.complete(label, arm))
    table = table.on(
        table.sheet.complete(*map(table.key, forms[0]), nil=[table.key("events")] * ("events" in forms[0]))
    )
    values = arms.validated(table, roles)
    if ("events", "total") in forms:
        table.refuse(table.numbers("events") > table.numbers("total"), "events", "is more than the total. Correct one")
    is_control = np.array([_same_name(name, request.control) for name in table.sheet.text(arm)])
    partner = _partners(table, label, arm, roles, is_control)
    joined = table
    for role, column in zip(roles, values, strict=True):
        joined = joined.derive(table.header(role), {f"{role}_treatment": column, f"{role}_control": column[partner]})
    alone = partner == np.arange(len(table))
    joined = joined.leave_out(alone, "its study has no other arm")
    return joined.on(joined.sheet.where(~is_control[~alone]))


def _same_name(name: str, control: str | None) -> bool:
    return control is not None and match_key(name) == match_key(control)


def _arm_column(table: StudyTable, label: str, roles: Sequence[str], control: str | None) -> str:
    spare = table.spare([*roles, label])
    usual = [header for header in spare if header not in table.sheet.unused("arm")]
    holding = [header for header, cells in spare.items() if any(_same_name(cell, control) for cell in cells)]
    holding = [header for header in holding if header in usual] or holding
    if len(holding) == 1:
        return holding[0]
    if len(holding) > 1 or not usual:
        raise InputError(f"{table.name} has a row for each arm. Give --column arm=NAME and --control NAME.")
    choices = some([f"--control {shlex.quote(name)}" for name in dict.fromkeys(spare[usual[0]]) if name])
    raise InputError(
        f"{table.name} has a row for each arm. Say which is the control with one of these: {choices}. To pool the "
        "events of one arm alone, choose its rows with --where."
    )


def _partners(table: StudyTable, label: str, arm: str, roles: Sequence[str], is_control: Array) -> Array:
    """For each row, the place of its study's other arm, or its own place if there is none."""
    spare, names = table.spare([*roles, label, arm]), labels.names(table, label)
    strata = [cells for header, cells in spare.items() if repeats.is_stratum(header)]
    studies = defaultdict(list)
    for place, name in enumerate(names):
        studies[fold(name), *(cells[place] for cells in strata)].append(place)
    partner = np.arange(len(table))
    for places in studies.values():
        if len(places) > 1 and (len(places), is_control[places].sum()) != (len(ARMS), 1):
            _refuse_rows(table, names[places[0]], places, arm, spare)
        partner[places] = places[::-1]
    return partner


def _refuse_rows(
    table: StudyTable, study: str, places: Sequence[int], arm: str, spare: Mapping[str, list[str]]
) -> None:
    names = [table.sheet.text(arm)[place] for place in places]
    advice = f"Choose two arms by giving {where_option(table.sheet.header(arm), 'NAME')} for each."
    commonest = max(names, key=names.count)
    same_arm = [place for place, name in zip(places, names, strict=True) if name == commonest]
    if len(same_arm) > 1:
        advice = repeats.selection(repeats.telling(spare, same_arm), same_arm) or "Give each study its own label."
    raise InputError(
        f"{table.name}: {study!r} needs one row for the control and one for the treatment, but has rows for "
        f"{some([*map(repr, names)])}. {advice}"
    )


def control_first(table: StudyTable, roles: Sequence[str], control: str | None) -> Array:
    """The rows whose first arm is the control, by the columns that name the arms."""
    found = _arm_names(table.spare(roles))
    if found is None:
        if control is not None:
            raise InputError(f"{table.name} has no column that names the arms. Leave out --control.")
        return np.zeros(len(table), bool)
    header, first, second = found
    if control is None:
        _require_one_order(table, header, first, second)
        return np.zeros(len(table), bool)
    leads, follows = (np.array([_same_name(name, control) for name in names], bool) for names in (first, second))
    problem = f"is not one of a pair of arms in which one is {control!r}. Check --control, or choose rows with --where"
    table.sheet.refuse(leads == follows if second else [not leads.any()], header, problem)
    return leads


def _require_one_order(table: StudyTable, header: str, first: Sequence[str], second: Sequence[str]) -> None:
    both_sides = {*map(fold, first)} & {*map(fold, second)} - {""}
    doubtful = [name for name in first if _is_control(name)] or [name for name in first if fold(name) in both_sides]
    if doubtful:
        names = sorted(dict.fromkeys(filter(None, (*first, *second))), key=lambda name: not _is_control(name))
        raise InputError(
            f"{table.name}: the column {header!r} shows that the first arm, which would be read as the treatment, is "
            f"{doubtful[0]!r} in row {table.sheet.rows[first.index(doubtful[0])]}. Name the control, and the rows that "
            f"have it first are turned round: {some([f'--control {shlex.quote(name)}' for name in names])}."
        )


def _is_control(name: str) -> bool:
    """Whether a name is only a word for a control, such as "placebo" or "usual care"."""
    found = {*words(name)} - {"care", "arm", "group", "of", "treatment", "as", "first"}
    return bool(found) and found <= CONTROL_WORDS


def _arm_names(spare: Mapping[str, list[str]]) -> tuple[str, list[str], list[str]] | None:
    """The header that names each row's first arm, those names, and the second arm's if the table has them."""
    wordy = {header: cells for header, cells in spare.items() if any(cell and not is_number(cell) for cell in cells)}
    sides: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for header, cells in wordy.items():
        halves = [re.split(r" (?:vs?\.?|versus) ", cell, flags=re.IGNORECASE) for cell in cells]
        if all(len(half) == len(ARMS) for half in halves):
            return header, [half[0] for half in halves], [half[1] for half in halves]
        arm, rest = _side(header)
        if arm and _ARM_NAMES.issuperset(rest):
            sides[rest][arm] = header
    for pair in sorted(sides.values(), key=len, reverse=True):
        if "treatment" in pair:
            return pair["treatment"], wordy[pair["treatment"]], wordy.get(pair.get("control", ""), [])
    return None


def _side(header: str) -> tuple[str, tuple[str, ...]]:
    """As `arm_named`, but a number wins, since ``treatment2`` names the second arm."""
    found = words(header)
    for marks, arm in (({"1", "a", "first"}, "treatment"), ({"2", "b", "second"}, "control")):
        if marks.intersection(found):
            return arm, tuple(word for word in found if word not in marks)
    return arm_named(header)
