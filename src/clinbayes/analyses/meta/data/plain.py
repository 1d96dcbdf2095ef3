"""A table that somebody typed, or that R or Stata wrote."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clinbayes.analyses.meta.data import (
    agreement,
    arms,
    assembly,
    compound,
    control,
    correlations,
    estimates,
    labels,
    layouts,
    one_arm,
    outcomes,
    pooled,
    repeats,
    subgroups,
)
from clinbayes.analyses.meta.data.layouts import Layout
from clinbayes.analyses.meta.data.names import of_table
from clinbayes.analyses.meta.data.records import MetaReading, MetaRequest
from clinbayes.analyses.meta.data.table import StudyTable
from clinbayes.analyses.meta.studies import FORMULAS, ONE_ARM, Studies
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import Sheet, effects
from clinbayes.tables.measures import MEASURES, measure_named


def read(sheet: Sheet, request: MetaRequest) -> MetaReading:
    """The studies of a table with a row for each study, or for each arm."""
    request.forbid(f"{sheet.name} is not a RevMan export, so it has no analyses.", "analysis")
    table = StudyTable(sheet)
    label, control_name = labels.column(table), request.control
    table, layout, request = _arranged(_without_summaries(table, label), label, request)
    given = dict(zip(table.sheet.rows, labels.shown(table, label), strict=True))
    table = assembly.complete(table, layout, request.needed)
    excluded = assembly.excluded([*given.values()], [given[row] for row in table.sheet.rows])
    if not request.independent_rows:
        subgroups.require_one_division(table, label, labels.names(table, label), layout.roles)
    roles = assembly.column_notes(table, layout)
    notes: list[str] = []
    if layout.form == "estimates":
        table, studies = _from_estimates(table, layout, label, request, notes)
    elif layout is layouts.CORRELATIONS:
        studies = _from_correlations(table, label, request, notes)
    else:
        table, studies = _from_raw_data(table, layout, label, request, notes)

    names = labels.names(table, label)
    spare = table.spare([*layout.roles, label or "study", "estimate", "se", "variance", "lower", "upper"])
    concerns = repeats.mixed_outcomes(table, spare, request.needed)
    levels = labels.of_column(table.sheet, request.subgroup) if request.subgroup else []
    groups = labels.groups(levels, request.subgroup) if request.subgroup else {}
    apart = "" if request.independent_rows else _require_one_row_each(table, studies, names, spare, levels, request)
    rows = repeats.repeated(names, levels if apart else ())
    notes += repeats.note(names, rows)
    if layout.form not in FORMULAS and not request.independent_rows:
        concerns += repeats.unverified(spare, rows, names) + subgroups.unverified(table, label)
    account = assembly.account(table, layout, len({*names}) if apart and all(names) else len(studies))
    return MetaReading(
        studies,
        table.sheet,
        account,
        notes,
        concerns,
        groups,
        apart,
        names=of_table(table, layout.roles, control_name),
        grouped_by=table.sheet.title(request.subgroup) if request.subgroup else "",
        excluded=excluded,
        roles=roles,
    )


def _arranged(table: StudyTable, label: str | None, request: MetaRequest) -> tuple[StudyTable, Layout, MetaRequest]:
    """The table with a row for each study, its layout, and what remains of the request."""
    if request.measure in ONE_ARM:
        table = compound.split_one_arm(table)
        return table, one_arm.layout(table, label, request), request
    if request.measure == "cor":
        return correlations.arranged(table, request), layouts.CORRELATIONS, request
    table = _with_roles(table, request)
    if layouts.has_arms(table) or _has_estimates(table, request):
        return table, _layout(table, request), request
    if correlations.are_meant(table, request):
        return correlations.arranged(table, request), layouts.CORRELATIONS, request
    if found := outcomes.lettered_smd(table, request):
        request = replace(request, measure="smd")
        return found, _layout(found, request), request
    if one_arm.is_meant(table, label, request):
        return table, one_arm.layout(table, label, request), request
    if control.has_arm_rows(table):
        table, request = control.join_arm_rows(table, label, request), replace(request, control=None)
    return table, _layout(table, request), request


def _without_summaries(table: StudyTable, label: str | None) -> StudyTable:
    """Leave out the rows whose label says that they are totals or pooled results."""
    if not label:
        return table
    if (division := subgroups.division(table)) and division.factor:
        table = table.on(table.sheet.filled_down(division.factor))
    table = table.on(table.sheet.filled_down(label).without_totals(label))
    models = np.array([bool(pooled.MODEL.fullmatch(text)) for text in table.sheet.text(label)], bool)
    table = table.leave_out(models, "it is a pooled row", data=False)
    assembly.require_size(table)
    return table


def _with_roles(table: StudyTable, request: MetaRequest) -> StudyTable:
    """Find the roles that the headers alone do not give."""
    table = outcomes.choose_arms(compound.split_arms_and_limits(table), request)
    if table.has("o_minus_e", "V") and not table.has("variance"):
        table = table.derive(table.header("V"), {"variance": None})
    raw = layouts.has_arms(table) and request.use in (None, "arms") and request.measure != "hr"
    return outcomes.choose_estimate(table, request, only_a_check=raw)


def _has_estimates(table: StudyTable, request: MetaRequest) -> bool:
    present = any(table.has(*layout.roles) for layout in layouts.LAYOUTS if layout not in layouts.ARM_LAYOUTS)
    return present and request.use != "arms"


def _layout(table: StudyTable, request: MetaRequest) -> Layout:
    """Raw data come before estimates, which then check them. Two forms of raw data need a choice."""
    found = layouts.candidates(table, request)
    raw = [layout for layout in found if layout.form != "estimates"]
    if request.measure in FORMULAS["counts"] or request.measure in FORMULAS["rates"]:
        raw = [layout for layout in raw if layout.form != "logrank"] or raw
    if len(raw) > 1 and table.has("estimate"):
        named = measure_named(table.header("estimate"))[0]
        raw = [layout for layout in raw if named == layout.measures[0] or named in FORMULAS.get(layout.form, ())] or raw
    if len(raw) > 1:
        layouts.refuse_choice(table.name, raw)
    layout = (raw or found)[0]
    checking = {"study", "arm", "estimate", "se", "variance", "lower", "upper"}
    related = {*layout.roles, *checking, *(role.rsplit("_", 1)[0] for role in layout.roles)}
    if idle := sorted(role for role in request.named - related if not role.startswith(("total", "nonevents"))):
        raise InputError(f"{table.name} is read as {layout.form}, with no use for {idle[0]}. Leave out that --column.")
    return layout


def _from_estimates(
    table: StudyTable, layout: Layout, label: str | None, request: MetaRequest, notes: list[str]
) -> tuple[StudyTable, Studies]:
    used = [*layout.roles, label or "study"]
    stated = [found for found in map(repeats.stated_measures, table.spare(used).values()) if len(found) == 1]
    repeats.mixed_outcomes(table, table.spare(used), request.needed)
    known = min(stated[0]) if stated else "" if request.measure else outcomes.logarithm_of(table)
    found, measure, slack = estimates.read(table, layout, request, known, notes)
    if layout == layouts.WITH_SE and table.has("variance") and request.use != "se":
        estimates.check_variances(table)
    names = labels.names(table, label)
    studies = assembly.studies(table, layout, labels.shown(table, label), found, np.empty(0), measure)
    if not request.independent_rows:
        summaries = pooled.find(table, label, names, found.estimate, found.se, slack)
        table = table.leave_out(summaries, "it is a pooled row, by its label and its numbers", data=False)
        studies = studies.take(np.flatnonzero(~summaries))
    table = table.on(table.sheet.noting(concerns=estimates.doubts(table, measure, request)))
    turned = control.control_first(table, used, request.control)
    notes += _turned_note(table, turned)
    return table, replace(studies, estimate=np.where(turned, -studies.estimate, studies.estimate))


def _from_correlations(table: StudyTable, label: str | None, request: MetaRequest, notes: list[str]) -> Studies:
    request.forbid(f"The effects are computed from the correlations in {table.name}.", "scale", "ci_level")
    correlations.require_possible(table)
    values = arms.validated(table, layouts.CORRELATIONS.roles)
    notes.append("Correlations are pooled as Fisher's z, with the standard error 1/√(n − 3).")
    names = labels.shown(table, label)
    return assembly.studies(table, layouts.CORRELATIONS, names, effects.fisher_z(*values), values, "cor")


def _from_raw_data(
    table: StudyTable, layout: Layout, label: str | None, request: MetaRequest, notes: list[str]
) -> tuple[StudyTable, Studies]:
    advice = "" if not table.has("estimate") else " To pool the table's own estimates, add --use estimates."
    request.forbid(f"The effects are computed from the {layout.form} in {table.name}.{advice}", "scale", "ci_level")
    table = arms.without_empty(table, layout)
    if not request.independent_rows:
        table = pooled.without_sums(table, label, layout.roles)
    values = arms.read(table, layout)
    if layout in layouts.ONE_ARM_LAYOUTS:
        (measure,) = layout.measures
        found = FORMULAS[layout.form][measure](*values)
        return table, assembly.studies(table, layout, labels.shown(table, label), found, values, measure)
    turned = control.control_first(table, [*layout.roles, label or "study"], request.control)
    own = _own_measure(table, layout, values, turned, request)
    measure = request.measure or own or layout.measures[0]
    if layout.form == "logrank":
        found = effects.from_logrank(np.where(turned, -values[0], values[0]), values[1])
        notes.append(f"Each log {MEASURES[measure]} is O−E over its variance.")
    else:
        values = arms.turned(values, turned)
        found = FORMULAS[layout.form][measure](*values)
    if own:
        notes.append(f"The effects are computed from the {layout.form}, which agree with {table.header('estimate')!r}.")
    notes += _turned_note(table, turned)
    return table, assembly.studies(table, layout, labels.shown(table, label), found, values, measure)


def _turned_note(table: StudyTable, turned: Array) -> list[str]:
    return [f"Row {table.sheet.rows[i]} is turned round: its first arm is the control." for i in np.flatnonzero(turned)]


def _own_measure(table: StudyTable, layout: Layout, values: Array, turned: Array, request: MetaRequest) -> str:
    """The measure of the table's own estimates, which the raw data must reproduce. It is ``""`` if there are none."""
    theirs = table.readable("estimate")
    if request.use == "arms" or not np.nan_to_num(theirs).any():
        return ""
    header = table.header("estimate")
    named, scale = measure_named(header)
    choose = "--use estimates to pool the estimates, or --use arms to compute them"
    if named and named not in layout.measures:
        if request.measure:
            return ""
        raise InputError(f"{table.name} holds {layout.form}, and in {header!r} another measure. Add {choose}.")
    orders = [values, arms.turned(values, turned)] if turned.any() else [values]
    ways = [way for order in orders for way in agreement.ways(layout.form, order)]
    ways = [way for way in ways if way.measure == named] or ways
    match = agreement.best(_shown(table, scale), ways)
    for place in np.flatnonzero(match.wrong)[:1]:
        gives = agreement.described(match.way, place, logged=scale == "log" or bool((theirs < 0).any()))
        problem = f"is not what the row's {layout.form} give: {gives}. Correct the row, or add {choose}"
        table.refuse(match.wrong, "estimate", problem)
    return named or match.way.measure


def _shown(table: StudyTable, scale: str) -> agreement.OwnEstimates:
    """The table's own estimates, with their limits or, for those that are not ratios, limits from their spread."""
    y = table.readable("estimate")
    if table.has("lower", "upper") or scale == "ratio":
        return agreement.OwnEstimates(y, table.readable("lower"), table.readable("upper"), scale)
    margin = 1.96 * (table.readable("se") if table.has("se") else np.sqrt(table.readable("variance")))
    margin[margin == 0] = np.nan
    return agreement.OwnEstimates(y, y - margin, y + margin, scale)


def _require_one_row_each(
    table: StudyTable,
    studies: Studies,
    names: Sequence[str],
    spare: repeats.Columns,
    levels: Sequence[str],
    request: MetaRequest,
) -> str:
    """Stop if patients are counted twice, unless the subgroups keep them apart; then say why they stay apart."""
    if not any(names) and studies.arms.size:
        # With no labels, a study is known by the sizes of its arms, which a few may share by chance.
        sizes = studies.arms[[-1 if studies.one_arm else len(studies.arms) // 2 - 1, -1]]
        by_size = [f"The study of {first:g} and {second:g}" for first, second in sizes.T]
        rows = repeats.repeated(by_size)
        throughout = len(rows) > 1 and sum(map(len, rows)) == len(studies)
        telling = repeats.for_outcomes if throughout else repeats.names_outcomes
        spare = {header: cells for header, cells in spare.items() if telling(header) and len({*cells}) > 1}
        names = by_size if spare else names
    repeats.require_independent(table, spare, studies, repeats.repeated(names, levels), names)
    try:
        repeats.require_independent(table, spare, studies, repeats.repeated(names) if levels else [], names)
    except InputError:
        return repeats.in_several_groups(names, levels)
    return ""
