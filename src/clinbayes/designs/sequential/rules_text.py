"""The report's section on the design itself: thresholds, the results that stop the trial, and the model."""

from typing import Any

import numpy as np

from clinbayes.core.settings import Settings
from clinbayes.core.text import listing
from clinbayes.designs.monitoring import STOPS, CaseSplit, Ordinal, Rules, wording
from clinbayes.designs.monitoring.binary import decisions_at
from clinbayes.designs.monitoring.display import count_cell
from clinbayes.designs.monitoring.endpoint import Endpoint
from clinbayes.designs.monitoring.normal import NormalEffect
from clinbayes.designs.monitoring.recursion import boundaries
from clinbayes.designs.monitoring.risks import OneRisk
from clinbayes.designs.sequential.design import SequentialDesign
from clinbayes.reports.report import Block, Row, Section, Table, number_cell

_MOST_LISTED = 10  # looks in a sentence


def design_section(plan: SequentialDesign, settings: Settings) -> Section:
    """What a protocol states."""
    rules, outcome = plan.rules, plan.outcome
    blocks: list[Block] = [_thresholds(plan, settings)]
    also: list[str] = []
    command: list[Block] = []
    if isinstance(outcome, CaseSplit):
        vaccine = settings.treatment_name or "vaccine"
        on = "share of cases at equal person-time" if outcome.equal_time else "share of cases"
        headed = {"Cases": "cases"}
        for stop in plan.stops_in_use:
            headed[f"{plan.stop_name(stop).capitalize()}: at {'most' if stop == 'superiority' else 'least'}"] = stop
        caption = f"The cases in the {vaccine} arm that stop the trial."
        blocks.append(Table("boundaries", caption, outcome.boundaries(rules), headed))
        model = f"The {vaccine} arm's {on} has the prior {outcome.prior}; person-time follows the allocation."
    elif isinstance(outcome, Ordinal):
        model = (
            f"OR is the proportional odds ratio of a better level, with the prior {outcome.prior} on its logarithm. "
            "The levels have a uniform Dirichlet prior. Posterior probabilities use a third-order approximation."
        )
    else:
        if outcome.relevant is not None:
            needs = f"P({plan.scale.name} {plan.scale.side} {wording.amount(plan.scale, outcome.relevant, settings)})"
            also = [f"Success also needs {needs} to be over {wording.threshold(outcome.relevant_certainty)}."]
        if isinstance(outcome.model, OneRisk | NormalEffect):
            blocks.append(_stopping_results(plan, outcome, settings))
        model = wording.analysis(outcome.model, settings)
        command = wording.same_analysis(outcome, rules.thresholds[-1, 0])
    model = f"{model} {_conduct(rules, settings)}"
    methods = " ".join([*_rules_in_words(plan, settings), *also, model])
    return Section("Design", [*blocks, *also, model, *command], concerns=plan.slips, methods=methods)


def _conditions(plan: SequentialDesign, settings: Settings) -> dict[str, str]:
    """For each stop that is in use, its condition up to the threshold."""
    scale, outcome = plan.scale, plan.outcome

    def claim(side: str, effect: float) -> str:
        return f"{scale.name} {side} {wording.amount(scale, effect, settings)}"

    hope = "final success" if plan.rules.predictive else claim(scale.side, outcome.important)
    conditions = (
        f"P({claim(scale.side, outcome.margin)}) is over",
        f"P({hope}) is under",
        f"P({claim('>' if scale.harmful else '<', scale.no_effect)}) is over",
    )
    in_use = ((plan.rules.thresholds > 0) & (plan.rules.thresholds < 1)).any(axis=0)
    return {stop: condition for stop, condition, used in zip(STOPS, conditions, in_use, strict=True) if used}


def _rules_in_words(plan: SequentialDesign, settings: Settings) -> list[str]:
    """The looks and the stopping rules, for a protocol."""
    rules, unit = plan.rules, plan.scale.unit
    sizes = [f"{size:,}" for size in rules.looks]
    when = f"after {listing(sizes)}"
    if len(sizes) > _MOST_LISTED:
        when = f"{len(sizes)} times, from {sizes[0]} to {sizes[-1]}"
    sentences = [f"The trial is analysed {when} {unit}, by the posterior probabilities (P) of the {plan.scale.label}."]
    for stop, condition in _conditions(plan, settings).items():
        looks: dict[float, list[str]] = {}
        for size, threshold in zip(sizes, rules.thresholds[:, STOPS.index(stop)], strict=True):
            if 0 < threshold < 1:
                looks.setdefault(threshold, []).append(size)
        parts = (
            wording.threshold(threshold) + (f" at {listing(at)} {unit}" if len(at) <= _MOST_LISTED else "")
            for threshold, at in looks.items()
        )
        sentences.append(f"It stops for {plan.stop_name(stop)} if {condition} {', or '.join(parts)}.")
    if len(rules.futility_cases):
        limits = listing(map(str, rules.futility_cases))
        sentences.append(f"It stops for futility if the cases on {settings.treatment} reach {limits}, look by look.")
    return sentences


def _thresholds(plan: SequentialDesign, settings: Settings) -> Table:
    rows: list[Row] = [
        {"look": look + 1, "size": size, **dict(zip(STOPS, thresholds, strict=True))}
        for look, (size, thresholds) in enumerate(zip(plan.rules.looks, plan.rules.thresholds, strict=True))
    ]
    columns: dict[str, Any] = {"Look": "look", plan.scale.unit.capitalize(): count_cell("size")}
    for stop, condition in _conditions(plan, settings).items():
        heading = f"{plan.stop_name(stop).capitalize()} if {condition}"
        columns[heading] = lambda row, k=stop: wording.threshold(row[k]) if 0 < row[k] < 1 else "–"
    return Table("rules", "The rules for stopping at each look. P is a probability given the data.", rows, columns)


def _stopping_results(plan: SequentialDesign, endpoint: Endpoint[Any], settings: Settings) -> Table:
    """The rules as counts or as estimates, for a design in which one number decides."""
    scale, rules = plan.scale, plan.rules
    limits = _counts if scale.is_binary else _estimates
    rows = [
        {scale.unit: size, **dict(zip(STOPS, limits(endpoint, rules, look), strict=True))}
        for look, size in enumerate(rules.looks)
    ]
    lower, higher = ("at most", "at least") if scale.is_binary else ("below", "above")
    better, worse = (lower, higher) if scale.harmful else (higher, lower)
    columns: dict[str, Any] = {scale.unit.capitalize(): count_cell(scale.unit)}
    for stop, side in zip(STOPS, (better, worse, worse), strict=True):
        if any(row[stop] is not None for row in rows):
            columns[f"{plan.stop_name(stop).capitalize()}: {side}"] = stop if scale.is_binary else number_cell(stop)
    what = f"numbers of {wording.counted(scale)}" if scale.is_binary else f"observed values of the {scale.label}"
    if not scale.is_binary and (unit := wording.unit(scale, settings)):
        what += f" ({unit})"
    is_estimated = isinstance(endpoint.model, NormalEffect) and not endpoint.model.sds.known
    return Table(
        "boundaries", f"The {what} that stop the trial{', if the SD is as planned' * is_estimated}.", rows, columns
    )


def _counts(endpoint: Endpoint[OneRisk], rules: Rules, look: int) -> list[int | None]:
    patients = rules.arms()[look]
    goods = [np.zeros(1, int), np.arange(patients[1] + 1)]
    decisions = decisions_at(endpoint, rules, look, goods, endpoint.table(goods, patients))[0]
    edges: list[int | None] = []
    for index, edge in enumerate((np.min, np.max, np.max)):
        stopping = np.flatnonzero(decisions == index)
        events = patients[1] - stopping if endpoint.scale.harmful else stopping
        edges.append(int(events[stopping == edge(stopping)][0]) if stopping.size else None)
    return edges


def _estimates(endpoint: Endpoint[NormalEffect], rules: Rules, look: int) -> list[float | None]:
    limits, scale = boundaries(endpoint, rules, look, np.ones(1))[:, 0], endpoint.scale
    in_use = (0 < threshold < 1 for threshold in rules.thresholds[look])
    return [float(scale.unlink(scale.sign * x)) if used else None for x, used in zip(limits, in_use, strict=True)]


def _conduct(rules: Rules, settings: Settings) -> str:
    if rules.allocation == 1:
        return "There is one arm, and every result is known by the next look."
    allocation = f"The share allocated to {settings.treatment} is {100 * rules.allocation:.4g}%, in blocks"
    if rules.adaptive:
        allocation += (
            ", until the first look. After each look those odds are multiplied by the square root of the odds that "
            f"it is better, and each arm keeps at least {100 * rules.least_share:g}%"
        )
    return f"{allocation}. Every result is known by the next look, and nothing drifts over time."
