"""Tables of one arm's proportions or rates, and how they are told from tables of two arms."""

from itertools import permutations

import numpy as np

from clinbayes.analyses.meta.data import compound, labels
from clinbayes.analyses.meta.data.columns import ROLES, arm_named
from clinbayes.analyses.meta.data.layouts import ONE_ARM_LAYOUTS, Layout, refuse_choice
from clinbayes.analyses.meta.data.records import MetaRequest
from clinbayes.analyses.meta.data.table import StudyTable, some
from clinbayes.analyses.meta.studies import ONE_ARM
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables.cells import where_option
from clinbayes.tables.measures import words

# Words for what describes a study, and so cannot be another arm's events or size.
_DESCRIPTIVE = frozenset(
    {"year", "yr", "age", "dose", "id", "pmid", "duration", "follow", "followup", "weeks", "months", "days"}
    | {"quality", "score", "latitude", "percent", "pct", "male", "males", "men", "female", "females", "women"}
)
_COUNTED = frozenset({"events", "event", "cases", "deaths", "death", "died", "dead", "responders", "n", "total"})
_YEARS = 1900, 2100


def is_meant(table: StudyTable, label: str | None, request: MetaRequest) -> bool:
    """Whether a table that lacks two arms in a row is of one arm, and not of a row for each of two."""
    if not any(table.has(*layout.roles) for layout in ONE_ARM_LAYOUTS) or request.control is not None:
        return False
    names = [name for name in labels.names(table, label) if name]
    return request.measure is None and len({*names}) == len(names)


def layout(table: StudyTable, label: str | None, request: MetaRequest) -> Layout:
    """The columns of a proportion or of a rate, if nothing suggests that the table compares two arms."""
    request.forbid("One arm is pooled, with no control.", "control")
    if request.use not in (None, "arms"):
        raise InputError("A proportion or a rate is pooled from its counts. Leave out --use.")
    fitting = [each for each in ONE_ARM_LAYOUTS if request.measure in (None, *each.measures)]
    found = [each for each in fitting if table.has(*each.roles)]
    if not found:
        table.sheet.require(*map(table.key, fitting[0].roles))
    found = [each for each in found if each.roles[1] in request.named] or found
    if len(found) > 1:
        refuse_choice(table.name, found)
    _require_one_arm_each(table, label, request)
    if request.measure not in ONE_ARM and (signs := _signs_of_a_second_arm(table, found[0], label, request)):
        events, size = found[0].roles
        options = " ".join(f"--column {role}_{arm}=NAME" for arm in ("treatment", "control") for role in found[0].roles)
        raise InputError(
            f"{table.name} has one arm in {table.header(events)!r} and {table.header(size)!r}, and may have another: "
            f"see {some([*map(repr, signs)])}. To compare two arms in a row, give {options}; with a row for each arm, "
            f"give --column study=NAME --control NAME. To pool this arm alone, add --measure {found[0].measures[0]}."
        )
    return found[0]


def _require_one_arm_each(table: StudyTable, label: str | None, request: MetaRequest) -> None:
    """Stop if a study's treated and control patients would be pooled as if they were alike."""
    if not table.has("arm") or request.independent_rows or _is_asked_for(table, table.header("arm"), request):
        return
    pairs = {(name, arm) for name, arm in zip(labels.names(table, label), table.sheet.text("arm"), strict=True) if name}
    if len(pairs) > len({name for name, _ in pairs}):
        choices = some([where_option(table.header("arm"), arm) for arm in dict.fromkeys(table.sheet.text("arm"))])
        raise InputError(
            f"{table.name} has several arms of a study. Choose with one of these: {choices}. To pool them all as "
            "separate studies, add --independent-rows."
        )


def _is_asked_for(table: StudyTable, header: str, request: MetaRequest) -> bool:
    return header not in table.sheet.unused(*request.needed)


def _signs_of_a_second_arm(table: StudyTable, layout: Layout, label: str | None, request: MetaRequest) -> list[str]:
    """The other columns that name an arm, or that are named or numbered as its events and size would be."""
    spare = table.spare([*layout.roles, label or "study", *request.needed])
    own_words = {word for role in layout.roles for word in words(table.header(role))}
    signs = [header for header, cells in spare.items() if compound.holds(compound.FRACTION, cells)]
    if table.has("arm") and len({*spare.get(table.header("arm"), ())}) > 1:
        signs.append(table.header("arm"))
    described = table.sheet.unused("estimate", "se", "variance", "lower", "upper")
    numbers = {header: table.readable(header) for header in spare if header in described}
    numbers = {header: values for header, values in numbers.items() if _may_be_of_an_arm(header, values)}
    no_role = table.sheet.unused(*(role for role in ROLES if role.endswith(("_treatment", "_control"))))
    signs += [h for h in numbers if h not in no_role or arm_named(h)[0] or (own_words | _COUNTED) & {*words(h)}]
    for (first, events), (second, size) in permutations(numbers.items(), 2):
        if not (events % 1 > 0).any() and (layout.roles[1] == "time" or not (events > size).any()):
            signs += [first, second]
    return [*dict.fromkeys(signs)]


def _may_be_of_an_arm(header: str, values: Array) -> bool:
    given = values[~np.isnan(values)]
    if not given.size or given.min() < 0 or _DESCRIPTIVE.intersection(words(header)):
        return False
    return not _YEARS[0] <= given.min() <= given.max() <= _YEARS[1]
