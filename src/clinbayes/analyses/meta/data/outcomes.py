"""Several outcomes, or several estimates, side by side in one table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from clinbayes.analyses.meta.data import compound
from clinbayes.analyses.meta.data.columns import ARMS, ROLES, arm_named, both, role_named
from clinbayes.analyses.meta.data.records import MetaRequest
from clinbayes.analyses.meta.data.table import StudyTable, rounding, some, texts
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables.cells import column_option
from clinbayes.tables.measures import measure_named, words
from clinbayes.tables.outcomes import DESCRIPTIVE, EVENT_WORDS

_PLAIN_EVENTS = frozenset({"events", "event"})
_FILLERS = frozenset({"arm", "group"})
_BOTH_ARMS = frozenset({"total", "all", "overall", "both", "combined", "pooled", "sum", "study", "trial"})
_LARGEST_SMD = 3
_NOT_AN_ESTIMATE = frozenset(
    {"se", "sd", "var", "variance", "error", "lower", "upper", "low", "high"}
    | {"lo", "hi", "lci", "uci", "lcl", "ucl", "ll", "ul", "lb"}
    | {"ub", "l", "u", "ci", "p", "weight"}
)

type Pairs = Mapping[tuple[str, ...], Mapping[str, str]]


def choose_arms(table: StudyTable, request: MetaRequest) -> StudyTable:
    """Stop if the arms' columns hold several outcomes and none was chosen. A lone outcome may have any name."""
    if request.use not in (None, "arms") or "estimate" in request.named:
        return table
    others = [role for role in ROLES if not role.startswith(("events_", "mean_", "sd_", "arm"))]
    pairs: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for header in table.sheet.unused(*map(table.key, others), *request.needed):
        arm, rest = arm_named(header)
        if arm:
            pairs[rest][arm] = header
    paired = {rest: pair for rest, pair in pairs.items() if len(pair) == len(ARMS)}
    for role, find in (("events", _event_outcomes), ("mean", _mean_outcomes)):
        if not request.named.intersection(both(role)):
            table = _one_outcome(table, role, find(table, paired))
    return _by_treatment_name(table)


def _by_treatment_name(table: StudyTable) -> StudyTable:
    """Pair the control's columns with those that have one treatment's name in its place, such as ``aspirin_total``."""
    if any(table.has(role) for role in ROLES if role.endswith("_treatment")):
        return table
    marked = {header: arm_named(header) for header in table.sheet.headers}
    found: dict[frozenset[str], dict[str, dict[str, str]]] = defaultdict(dict)
    for control, (arm, rest) in marked.items():
        if arm == "control" and (role := role_named([word for word in rest if word not in _FILLERS])):
            for header, (other, its) in marked.items():
                if not other and {*rest} < {*its}:
                    found[frozenset(its) - {*rest}][role] = {"treatment": header, "control": control}
    complete = [roles for name, roles in found.items() if len(roles) > 1 and name.isdisjoint(_BOTH_ARMS | DESCRIPTIVE)]
    for role, pair in complete[0].items() if len(complete) == 1 else ():
        for arm, header in pair.items():
            table = table if table.has(f"{role}_{arm}") else table.derive(header, {f"{role}_{arm}": None})
    return table


def _one_outcome(table: StudyTable, role: str, outcomes: Sequence[Mapping[str, str]]) -> StudyTable:
    """Each of the ``outcomes`` gives the headers of its roles."""
    if table.has(*both(role)):
        taken = {*table.sheet.headers} - {*table.sheet.unused(*map(table.key, both(role)))}
        if not any(taken.intersection(outcome.values()) for outcome in outcomes):
            outcomes = [{name: table.header(name) for name in both(role)}, *outcomes] if outcomes else []
    if len(outcomes) > 1:
        choices = [" ".join(column_option(name, header) for name, header in outcome.items()) for outcome in outcomes]
        raise InputError(f"{table.name} holds several outcomes. Choose one with one of these: {some(choices)}.")
    for name, header in outcomes[0].items() if outcomes else ():
        table = table if table.has(name) else table.derive(header, {name: None})
    return table


def _event_outcomes(table: StudyTable, pairs: Pairs) -> list[dict[str, str]]:
    """Pairs that are named as events, and any pair of counts if the events name one outcome, such as deaths."""
    outcomes = {rest: pair for rest, pair in pairs.items() if not DESCRIPTIVE.intersection(rest)}
    named = [rest for rest in outcomes if EVENT_WORDS.intersection(rest)]
    specific = bool(named) and not any(_PLAIN_EVENTS.issuperset(rest) for rest in named)
    return [
        {f"events_{arm}": pair[arm] for arm in ARMS} | _own_totals(pairs, rest)
        for rest, pair in outcomes.items()
        if (rest in named or (specific and not {"mean", "sd"}.intersection(rest))) and _counts(table, pair)
    ]


def _counts(table: StudyTable, pair: Mapping[str, str]) -> bool:
    values = np.array([table.readable(header) for header in pair.values()])
    given = values[~np.isnan(values)]
    return bool(given.size and (given % 1 == 0).all() and (given >= 0).all())


def _mean_outcomes(table: StudyTable, pairs: Pairs) -> list[dict[str, str]]:
    found = []
    for rest, pair in pairs.items():
        sds = pairs.get(tuple("sd" if word == "mean" else word for word in rest))
        if "mean" in rest and sds and not DESCRIPTIVE.intersection(rest):
            columns = {f"{role}_{arm}": headers[arm] for role, headers in (("mean", pair), ("sd", sds)) for arm in ARMS}
            found.append(columns | _own_totals(pairs, rest))
    return found


def _own_totals(pairs: Pairs, rest: tuple[str, ...]) -> dict[str, str]:
    """The totals that are named for the same outcome, as ``pain_n_t`` is beside ``pain_mean_t``."""
    outcome = {*rest} - _PLAIN_EVENTS - {"mean"}
    for other, pair in pairs.items():
        if outcome and {*other} in (outcome | {"n"}, outcome | {"total"}):
            return {f"total_{arm}": pair[arm] for arm in ARMS}
    return {}


def choose_estimate(table: StudyTable, request: MetaRequest, only_a_check: bool) -> StudyTable:
    """Find the column of estimates, and stop if several differ, unless they are only a check on the arms."""
    spare = table.sheet.unused(*(table.key(role) for role in ROLES if role != "estimate"), *request.needed)
    columns = texts(table.sheet, spare)
    intervals = [header for header, cells in columns.items() if compound.holds(compound.INTERVAL, cells)]
    usual = [header for header in columns if header not in table.sheet.unused("estimate")]
    if "estimate" in request.named:
        headers = [table.header("estimate")]
    else:
        headers = _different(table, [*dict.fromkeys([*intervals, *usual, *_named_estimates(table, spare)])], intervals)
        headers = [header for header in headers if measure_named(header)[0] == request.measure] or headers
    if len(headers) > 1 and not only_a_check:
        choices = some([column_option("estimate", header) for header in headers])
        raise InputError(f"{table.name} holds several estimates for each study. Choose with one of these: {choices}.")
    return _as_estimate(table, headers[0], intervals) if headers else table


def lettered_smd(table: StudyTable, request: MetaRequest) -> StudyTable | None:
    """The table with Cohen's d or Hedges' g as its estimates, if a column has that letter and such values."""
    headers = [header for header in table.sheet.headers if header.strip() in ("d", "g")]
    if len(headers) != 1 or request.measure not in (None, "smd") or not (table.has("se") or table.has("variance")):
        return None
    plausible = request.measure or not (np.abs(table.readable(headers[0])) > _LARGEST_SMD).any()
    return table.derive(headers[0], {"estimate": None}) if plausible else None


def logarithm_of(table: StudyTable) -> str:
    """The measure of a column of ratios, such as "OR", whose logarithms are the estimates; or ``""``."""
    estimates = table.readable("estimate")
    for header in _named_estimates(table, table.sheet.unused(table.key("estimate"))):
        (measure, scale), ratios = measure_named(header), table.readable(header)
        slack = rounding(ratios) + ratios * rounding(estimates) * 1.1
        if scale == "ratio" and not (np.abs(np.exp(estimates) - ratios) > slack).any():
            return measure
    return ""


def _as_estimate(table: StudyTable, header: str, intervals: Sequence[str]) -> StudyTable:
    if header in intervals:
        return compound.split(table, header, compound.INTERVAL, ("estimate", "lower", "upper"))
    return table.derive(header, {"estimate": None})


def _named_estimates(table: StudyTable, headers: Sequence[str]) -> list[str]:
    """Columns of numbers with headers such as "Adjusted HR"."""
    named = [h for h in headers if measure_named(h)[0] and not _NOT_AN_ESTIMATE.intersection(words(h))]
    return [header for header in named if not np.isnan(table.readable(header)).all()]


def _different(table: StudyTable, headers: Sequence[str], intervals: Sequence[str]) -> list[str]:
    """Drop each column that only repeats another, or is its logarithm."""
    if len(headers) < 2:
        return [*headers]
    preferred = "log" if table.has("se") or table.has("variance") else "ratio"
    kept: dict[str, Array] = {}
    for header in sorted(headers, key=lambda header: measure_named(header)[1] != preferred):
        values = _as_estimate(table, header, intervals).readable("estimate")
        if not any(_same(values, other) for other in kept.values()):
            kept[header] = values
    return [*kept]


def _same(one: Array, other: Array) -> bool:
    slack, other_slack = rounding(one), rounding(other)
    gaps = (
        np.abs(one - other) - np.maximum(slack, other_slack),
        np.abs(np.exp(one) - other) - slack * np.exp(one + slack) - other_slack,
        np.abs(one - np.exp(other)) - slack - other_slack * np.exp(other + other_slack),
    )
    return any(not (gap > 1e-6).any() for gap in gaps)
