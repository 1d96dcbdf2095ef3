"""One analysis of RevMan's, read so that it gives RevMan's own estimate for each study.

An export has the columns of every form of data. Those that an analysis does not use hold zeros or left-over numbers,
so the form, the measure and any swap of events are those that reproduce the estimates shown.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from clinbayes.analyses.meta.data import agreement, arms, assembly, estimates, labels, layouts, repeats
from clinbayes.analyses.meta.data.agreement import OwnEstimates, Way
from clinbayes.analyses.meta.data.columns import both
from clinbayes.analyses.meta.data.export import POOLED_ROW, Analysis, Setup
from clinbayes.analyses.meta.data.layouts import COUNTS, LOGRANK, MEANS, WITH_SE, Layout
from clinbayes.analyses.meta.data.names import favoured_below, is_name
from clinbayes.analyses.meta.data.records import MetaReading, MetaRequest
from clinbayes.analyses.meta.data.table import StudyTable, some
from clinbayes.analyses.meta.studies import FORMULAS, Studies
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import effects
from clinbayes.tables.cells import where_option
from clinbayes.tables.effects import Effects
from clinbayes.tables.headers import fold
from clinbayes.tables.measures import MEASURES, RATIOS, words

_LAYOUTS = {layout.form: layout for layout in (COUNTS, MEANS, WITH_SE, LOGRANK)}
_TELLING = {
    "means": both("mean", "sd"),
    "logrank": ("o_minus_e",),
    "counts": both("events"),
    "estimates": ("estimate",),
}
_PETO_BIAS = 2  # standard errors, past which Peto's approximation is not used


def read(analysis: Analysis, request: MetaRequest) -> MetaReading:
    """The studies of an analysis."""
    table = StudyTable(analysis.sheet)
    request.forbid(f"RevMan gives the arms and the standard errors in {table.name}.", "control", "ci_level")
    if request.use == "limits":
        raise InputError(f"RevMan computes the limits in {table.name} from the other columns. Leave out --use.")
    own_groups = fold(request.subgroup or "") == "subgroup"
    way = _way(table, analysis, request)
    layout = _LAYOUTS[way.form]
    given = table.sheet.text(analysis.label)
    table = table.leave_out(~_usable(table, layout), "RevMan has no usable data in it")
    table = assembly.complete(
        table, layout, [key for key in request.needed if not own_groups or key != request.subgroup]
    )
    roles = assembly.column_notes(table, layout)
    notes: list[str] = []
    found, values, measure = _effects(table, layout, way, analysis, request, notes)
    names = table.sheet.text(analysis.label)
    studies = assembly.studies(table, layout, names, found, values, measure)

    levels = [analysis.subgroups[row] for row in table.sheet.rows]
    apart, concerns = ("", []) if request.independent_rows else _pooling(table, studies, names, levels, analysis.setup)
    if apart and request.subgroup and not own_groups:
        raise InputError(f"{table.name} has no overall result to divide, as {apart}. Leave out --subgroup.")
    if request.subgroup and not apart:
        levels = levels if own_groups else labels.of_column(table.sheet, request.subgroup)
        groups = labels.groups(levels, request.subgroup)
    else:
        groups = labels.places(levels) if apart else {}
    notes += repeats.note(names, repeats.repeated(names, levels if apart else ()))
    account = assembly.account(table, layout, len({*names}) if apart else len(studies))
    if any(POOLED_ROW in note for note in table.sheet.notes):
        account += " That count includes RevMan's own totals, which are not studies."
    if way.swapped:
        account += " Events and non-events are swapped, as in RevMan."
    favoured = favoured_below(*analysis.setup.sides, *analysis.setup.arms)
    named = _names(analysis, way.swapped)
    return MetaReading(
        studies,
        table.sheet,
        account,
        notes,
        concerns,
        groups,
        apart,
        analysis.title,
        named,
        favoured,
        grouped_by=request.subgroup or "",
        excluded=assembly.excluded(given, names),
        roles=roles,
    )


def _names(analysis: Analysis, swapped: bool) -> dict[str, str]:
    """An analysis's name is a heading, and so it is quoted in a sentence. One that names the comparison is not used."""
    treatment, control = (label if is_name(label) else "" for label in analysis.setup.arms)
    name = analysis.title.partition(" ")[2]
    is_comparison = {"versus", "vs"}.intersection(words(name)) or (treatment and name.startswith(treatment))
    outcome = f"{'the absence of ' * bool(swapped)}“{name}”" if is_name(name) and not is_comparison else ""
    units = analysis.setup.units if analysis.setup.measure == "md" and analysis.setup.units != "NA" else ""
    return {"treatment_name": treatment, "control_name": control, "outcome_name": outcome, "units": units}


def _usable(table: StudyTable, layout: Layout) -> Array:
    sizes = [role for role in layout.roles if role.startswith(("total", "sd", "se", "variance"))]
    return np.all([table.numbers(role) != 0 for role in sizes], axis=0)


def _shown(table: StudyTable, header: str) -> OwnEstimates:
    """RevMan's own estimates, without the zeros that stand for none."""
    estimate, lower, upper = (table.readable(key) for key in (header, "lower", "upper"))
    none = (lower == upper) | (np.isnan(lower) & (not np.nan_to_num(estimate).any()))
    estimate, lower, upper = np.where(none, np.nan, [estimate, lower, upper])
    return OwnEstimates(estimate, lower, upper, "ratio")


def _way(table: StudyTable, analysis: Analysis, request: MetaRequest) -> Way:
    """How the analysis turns its numbers into estimates."""
    setup, shown = analysis.setup, _shown(table, analysis.shown)
    ways = [way for way in _ways(table, analysis, request) if _allowed(way, setup, request)]
    if not ways:
        _require_numbers(table)
        raise InputError(f"{table.name} has no usable data for analysis {analysis.title}. Choose another analysis.")
    if np.isnan(shown.estimate).all():
        return _by_filled_columns(table, ways)
    match = agreement.best(shown, ways)
    for place in np.flatnonzero(match.wrong)[:1]:
        _require_numbers(table)
        gives = agreement.described(match.way, place)
        row = where_option(table.header(analysis.label), table.sheet.text(analysis.label)[place], "!=")
        problem = f"is not what the row's {match.way.form} give: {gives}. Export the review again, or add {row}"
        table.refuse(match.wrong, analysis.shown, problem)
    return match.way


def _require_numbers(table: StudyTable) -> None:
    """Name a cell that is no number, as that is the likely cause when no reading fits."""
    for role in filter(table.has, (role for layout in _LAYOUTS.values() for role in layout.roles)):
        table.numbers(role)


def _ways(table: StudyTable, analysis: Analysis, request: MetaRequest) -> Iterator[Way]:
    for layout in _LAYOUTS.values():
        if not table.has(*layout.roles):
            continue
        values = np.array([table.readable(role) for role in layout.roles])
        sizes = [role.startswith(("total", "sd", "se", "variance")) for role in layout.roles]
        values[:, ~(values[sizes] > 0).all(axis=0)] = np.nan
        if np.isnan(values).any(axis=0).all():
            continue
        if layout is WITH_SE:
            yield from _given_ways(table, analysis, values, request.use not in (None, "arms"))
        else:
            yield from (way for way in agreement.ways(layout.form, values) if way.variant in ("", "Peto"))
        if layout is COUNTS:
            swapped = agreement.ways("counts", arms.non_events(values), swapped=True)
            yield from (way for way in swapped if way.variant in ("", "Peto"))


def _given_ways(table: StudyTable, analysis: Analysis, values: Array, asked: bool) -> Iterator[Way]:
    """RevMan Web holds a ratio as its logarithm. RevMan 5 holds only the estimate that it shows."""
    as_shown = table.has(analysis.shown) and table.header("estimate") == table.header(analysis.shown)
    if as_shown and _filled(table)[:1] != ["estimates"] and analysis.setup.form != "estimates" and not asked:
        return  # The estimates would only be checked against themselves.
    yield Way("estimates", "", Effects(*values))
    yield Way("estimates", "ratio", Effects(np.log(values[0]) if as_shown else values[0], values[1]), "exp" * as_shown)


def _filled(table: StudyTable) -> list[str]:
    """The forms of data whose columns are not all zeros."""
    return [form for form, roles in _TELLING.items() if np.nan_to_num([*map(table.readable, roles)]).any()]


def _allowed(way: Way, setup: Setup, request: MetaRequest) -> bool:
    """Whether a way fits RevMan's settings, and the user's choice of data."""
    if request.use and (way.form in FORMULAS) != (request.use == "arms"):
        return False
    if setup.form not in ("", way.form) and not request.use:
        return False
    if way.form == "counts" and setup.swapped not in (None, way.swapped):
        return False
    if way.form in FORMULAS:
        return setup.measure in ("", way.measure)
    return not setup.measure or way.form == "estimates" or setup.measure in RATIOS


def _by_filled_columns(table: StudyTable, ways: Sequence[Way]) -> Way:
    """With no estimates to go by, the form whose columns are not all zeros. All events may truly be zero."""
    found = [way for form in _filled(table) or ["counts"] for way in ways if way.form == form]
    if not found:
        raise InputError(f"{table.name}: no study in this analysis has usable data. Choose another analysis.")
    return found[0]


def _effects(
    table: StudyTable, layout: Layout, way: Way, analysis: Analysis, request: MetaRequest, notes: list[str]
) -> tuple[Effects, Array, str]:
    """The effects, the numbers that they come from, and their measure."""
    setup = analysis.setup
    if layout is WITH_SE:
        found, measure = _given(table, way, analysis, request, notes)
        return found, np.empty(0), measure
    request.forbid(f"The effects are computed from the {layout.form} in {table.name}.", "scale")
    if request.measure not in (None, *layout.measures):
        layouts.refuse_measure(table.name, layout, request.measure)
    values = arms.read(table, layout, fewest=1)
    if layout is LOGRANK:
        measure = request.measure or setup.measure or way.measure
        doubt = "" if request.measure or setup.measure else " For Peto odds ratios, add --measure or."
        notes.append(f"Each log {MEASURES[measure]} is O−E over its variance.{doubt}")
        return effects.from_logrank(*values), values, measure
    measure = request.measure or way.measure
    values = arms.non_events(values) if way.swapped else values
    found = FORMULAS[layout.form][measure](*values)
    if layout is COUNTS:
        found = _as_revman(found, values, measure, way.variant == "Peto" and not request.measure, notes)
    return found, values, measure


def _as_revman(found: Effects, values: Array, measure: str, peto: bool, notes: list[str]) -> Effects:
    """Where RevMan's formulas for counts differ from the usual ones."""
    risks = values[::2] / values[1::2]
    if measure == "rd":
        return found._replace(estimate=risks[0] - risks[1])
    if measure == "rr":
        return found._replace(estimate=np.where((risks == 1).all(axis=0), 0.0, found.estimate))
    if not peto:
        return found
    theirs = effects.peto_log_odds_ratio(*values)
    sound = np.abs(theirs.estimate - found.estimate) <= _PETO_BIAS * found.se
    biased = (~sound & np.isfinite(theirs.estimate)).any()
    notes.append(f"Each study's odds ratio is Peto's, as in RevMan{', except where that is far off' * int(biased)}.")
    return Effects(
        np.where(sound, theirs.estimate, found.estimate), np.where(sound, theirs.se, found.se), found.corrected & ~sound
    )


def _given(
    table: StudyTable, way: Way, analysis: Analysis, request: MetaRequest, notes: list[str]
) -> tuple[Effects, str]:
    """Estimates that were typed into RevMan. Its own estimates show whether they are ratios, but not of what."""
    setup = analysis.setup
    known = not np.isnan(_shown(table, analysis.shown).estimate).all()
    measure = request.measure or setup.measure or way.measure or ("ratio" if setup.logged and not known else "")
    if request.measure and setup.measure not in ("", "ratio", request.measure):
        raise InputError(
            f"{table.name} holds the {MEASURES[setup.measure]}, not {request.measure}. Leave out --measure."
        )
    if known and (measure in RATIOS) != (way.measure in RATIOS) and not (request.scale and measure in RATIOS):
        if way.measure in RATIOS:
            raise InputError(f"{table.name}: RevMan shows these estimates as ratios. Give --measure or, rr, hr or irr.")
        raise InputError(
            f"{table.name}: RevMan pooled these estimates as differences, but the measure is a ratio. Say what was "
            "typed in with --scale log or --scale ratio."
        )
    scale = request.scale or ("ratio" if way.variant else "log")
    if request.scale and way.measure in RATIOS and request.scale != ("ratio" if way.variant else "log"):
        raise InputError(f"{table.name}: RevMan's own estimates show the scale. Leave out --scale.")
    as_typed = replace(request, measure=measure or None, scale=scale if measure in RATIOS else request.scale)
    if measure == "ratio":
        notes.append("The export does not say which ratio this is. Name it with --measure, or give the whole zip.")
    if not measure and known:
        request.forbid(f"{table.name}: RevMan pooled these estimates as differences.", "scale")
        y, se = arms.validated(table, WITH_SE.roles)
        return Effects(y, estimates.against_limits(table, "se", se, False, 0.95, request, notes)), ""
    return estimates.read(table, WITH_SE, as_typed, "", notes)[0], measure


def _pooling(
    table: StudyTable, studies: Studies, names: Sequence[str], levels: Sequence[str], setup: Setup
) -> tuple[str, list[str]]:
    """Why the subgroups must stay apart, if they must, and any concerns about pooling the rows."""
    weights, groups = table.readable("Weight"), labels.places(levels)
    unweighted = not np.nan_to_num(weights).any() and (weights == 0).any()
    # RevMan's weights add up to 100 over whatever it pools.
    subtotals_only = np.nansum(weights) > 150
    no_total = not setup.total if setup.total is not None else unweighted or subtotals_only
    within = repeats.repeated(names, levels)
    shared = [names[places[0]] for places in within if repeats.shared_patients(studies, places)]
    concerns = []
    if within and unweighted:
        raise InputError(
            f"{table.name}: RevMan does not pool this analysis, and {names[within[0][0]]!r} is in it more than once. "
            "Choose among the rows with --where or, if they hold different patients, add --independent-rows."
        )
    if shared:
        concerns.append(
            "As in RevMan, these studies are counted more than once, with what may be the same patients: "
            f"{some(shared, 5)}. Unless the review divided the patients between the rows, the interval is too narrow."
        )
    if overlap := repeats.in_several_groups(names, levels):
        return overlap, concerns
    if len(groups) > 1 and no_total:
        return "RevMan shows no total for this analysis", concerns
    if no_total and len(studies) > 1:
        concerns.append("RevMan shows no total for this analysis, so the review's authors chose not to pool it.")
    return "", concerns
