"""A sequential design's report."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from clinbayes.core.distributions import Estimate
from clinbayes.core.settings import Settings
from clinbayes.core.text import number, percent
from clinbayes.designs.monitoring import STOPS, Binary, CaseSplit, Characteristics, Ordinal
from clinbayes.designs.sequential import comparison
from clinbayes.designs.sequential.borrowing import Comparison
from clinbayes.designs.sequential.design import Scenario, SequentialDesign
from clinbayes.designs.sequential.text import chance_cell, plus_or_minus, share
from clinbayes.plots import Axis, Bars, Line, Mark, Panel, Plot, Points
from clinbayes.priors.arms import on_good_outcome
from clinbayes.reports.report import Block, Figure, Report, Row, Section, Table

MAX_DRAWN = 12
_MAX_CONTROLS, _MAX_TICKS, _MAX_POWERS = 8, 6, 3  # in the power figure, on an axis, and in the answer
_STOP_COLOURS = {"superiority": 0, "futility": 4, "harm": 1}
_FEW_EVENTS = 3  # expected in the smaller arm, under which the prior's own events matter


def write(
    plan: SequentialDesign,
    scenarios: Sequence[Scenario],
    results: Sequence[tuple[Characteristics, Characteristics]],
    target: float | None,
    replaced: float | None,
    settings: Settings,
    across: Comparison | None = None,
) -> Report:
    """``results`` holds each scenario's characteristics with binding stops, and without.

    ``target`` is the type I error of a calibration, and ``replaced`` the user's threshold that it replaced.
    ``across`` holds the error rates across control risks, if an arm has its own prior.
    """
    cases = isinstance(plan.outcome, CaseSplit)
    unit, effect = ("cases", "efficacy") if cases else ("patients", "odds_ratio")
    rows = [_row(scenario, effect, found) for scenario, (found, _) in zip(scenarios, results, strict=True)]
    nulls = [pair for scenario, pair in zip(scenarios, results, strict=True) if scenario.null]
    error = max((binding.chance("superiority") for binding, _ in nulls), key=float)
    non_binding = max((ignored.chance("superiority") for _, ignored in nulls), key=float)

    truth = _truth_columns(plan, effect)
    endings = [end for end in (*STOPS, "inconclusive") if end == "superiority" or any(r[end].value > 0 for r in rows)]
    result: list[Block] = [_scenarios_table(plan, rows, truth, endings, unit)]
    if share(non_binding) != share(error):
        result.append(
            f"If the stops for futility and harm were ignored, the type I error would be {share(non_binding)}."
        )
    result.append(_curves(rows, effect, unit, plan.rules.looks[-1]))
    looks = [
        {key: row[key] for key in row if key in ("control", "treatment", effect)}
        | {"look": look + 1, "size": size, **dict(zip(STOPS, found.stops[look], strict=True))}
        for row, (found, _) in zip(rows, results, strict=True)
        for look, size in enumerate(plan.rules.looks)
    ]
    by_look = truth | {unit.capitalize(): "size"}
    by_look |= {stop.capitalize(): lambda row, k=stop: percent(row[k]) for stop in STOPS if stop in endings}
    stops = Table("looks", "The chance of stopping at each look.", looks, by_look)
    method = "Exact recursion, with no simulation."
    if plan.trials:
        method = f"Simulation of {plan.trials:,} trials in each scenario."
    answer = [*_errors(plan, error, target, replaced, rows, across), *_powers(plan, rows, effect, unit, len(nulls))]
    return Report(
        "Sequential design",
        " ".join(answer),
        [
            Section("Operating characteristics", result),
            *([comparison.section(across, plan.arms.plain, target)] if across and plan.arms else []),
            Section("Design", _design(plan, unit), concerns=_concerns(plan, scenarios)),
            Section("Stops by look", [_stops(plan, rows, results, effect, unit), stops], detail=True),
        ],
        settings,
        method,
        values={
            "type_1_error": error,
            "type_1_error_se": error.error,
            "type_1_error_non_binding": non_binding,
            "superiority": plan.rules.thresholds[:, 0],
            "exact": not plan.trials,
            "trials": plan.trials or None,
            **(comparison.values(across) if across else {}),
        },
    )


def _errors(
    plan: SequentialDesign,
    error: Estimate,
    target: float | None,
    replaced: float | None,
    rows: Sequence[Row],
    across: Comparison | None,
) -> list[str]:
    """The answer's sentences on the type I error."""
    sentences = []
    if target is not None:
        which = "threshold" if np.ndim(plan.rules.superiority) == 0 else "final threshold"
        instead = f", in place of {replaced:g}" if replaced else ""
        found = plan.rules.thresholds[-1, 0]
        sentences.append(f"The {which} for a type I error of {100 * target:g}% is {found:g}{instead}.")
    controls = {row.get("control") for row in rows}
    where = ", at the worst of the controls" if len(controls) > 1 else ""
    if across and not where:
        where = f" at a control risk of {rows[0]['control']:g}"
    sentences.append(f"The one-sided type I error is {share(error)}{where}.")
    if across:
        sentences += [comparison.largest_error(across), *comparison.power_without(across, rows[0]["control"])]
    return sentences


def _powers(plan: SequentialDesign, rows: Sequence[Row], effect: str, unit: str, controls: int) -> list[str]:
    """The answer's sentences on the first control's scenarios that beat the margin."""
    name = effect.replace("_", " ")
    first_control = [row for row in rows if row.get("control") == rows[0].get("control")]
    hoped = [row for row in first_control if plan.beats_margin(row[effect])]
    which = " (first control)" if controls > 1 else ""
    sentences = [
        f"At an {name} of {row[effect]:.3g}{which} the power is {share(row['superiority'])}, with "
        f"{row['size'].value:,.0f} {unit} on average."
        for row in hoped[:_MAX_POWERS]
    ]
    if plan.margin != (0 if effect == "efficacy" else 1):
        sentences.append(f"The margin to beat is an {name} of {plan.margin:g}.")
    if not hoped and len(rows) > controls:
        sentences.append("No scenario is better than the margin, so there is no power to give.")
        if plan.harmful:
            sentences.append("The event is taken as harmful; for responses or cures, add --event desirable.")
    return sentences


def _concerns(plan: SequentialDesign, scenarios: Sequence[Scenario]) -> list[str]:
    """While events are few, the same beta prior adds more to the smaller arm's risk than to the larger's."""
    rules = plan.rules
    if not isinstance(plan.outcome, Binary) or rules.allocation == 0.5 or plan.arms:
        return []
    rarest = min(min(scenario.control, 1 - scenario.control) for scenario in scenarios)
    expected = rarest * rules.looks[0] * min(rules.allocation, 1 - rules.allocation)
    if expected >= _FEW_EVENTS:
        return []
    return [
        f"The smaller arm expects only {number(expected, 2)} patients with the rarer outcome at the first look. With "
        "so few, the same prior in unequal arms makes that outcome seem commoner in the smaller one. The error rates "
        "allow for this, but hold only if the trial is analysed with this prior."
    ]


def _truth_columns(plan: SequentialDesign, effect: str) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    if not isinstance(plan.outcome, CaseSplit):
        columns["Control"] = lambda row: _truth(row["control"])
    if isinstance(plan.outcome, Binary):
        columns["Treatment"] = lambda row: _truth(row["treatment"])
    return columns | {effect.replace("_", " ").capitalize(): lambda row: f"{row[effect]:.3g}"}


def _scenarios_table(
    plan: SequentialDesign, rows: Sequence[Row], truth: dict[str, Any], endings: Sequence[str], unit: str
) -> Table:
    columns = truth | {ending.capitalize(): chance_cell(ending) for ending in endings}
    columns[f"Expected {unit}"] = lambda row: f"{row['size'].value:,.1f}" + plus_or_minus(row["size"].error)
    columns["On the better arm"] = chance_cell("better_arm")
    caption = "How trials end under each truth. Superiority is the type I error at the margin, and the power beyond it."
    if plan.trials:
        caption += " After ± is a Monte Carlo standard error."
    return Table("scenarios", caption, rows, columns)


def _row(scenario: Scenario, effect: str, found: Characteristics) -> Row:
    truth = {} if scenario.control is None else {"control": scenario.control, "treatment": scenario.treatment}
    treated = found.treated
    better = Estimate(treated.value if scenario.benefit > 0 else 1 - treated.value, treated.error)
    numbers = {ending: found.chance(ending) for ending in (*STOPS, "inconclusive")}
    numbers |= {"size": found.size, "treated": treated}
    return (
        truth
        | {effect: scenario.effect, **numbers, "better_arm": better if scenario.benefit else None}
        | {f"{name}_se": estimate.error for name, estimate in numbers.items()}
    )


def _truth(chances: Any) -> str:
    first = np.ravel(chances)
    return ", ".join(f"{chance:.3g}" for chance in first[:5]) + ", …" * (first.size > 5)


def _design(plan: SequentialDesign, unit: str) -> list[Block]:
    rules, prior = plan.rules, plan.outcome.prior
    name, none = ("efficacy", 0) if isinstance(plan.outcome, CaseSplit) else ("OR", 1)
    better, worse = "<>" if plan.harmful else "><"
    rows: list[Row] = [
        {"look": look + 1, "size": size, **dict(zip(STOPS, rules.thresholds[look], strict=True))}
        for look, size in enumerate(rules.looks)
    ]
    headings = (
        f"Superiority if P({name} {better} {plan.margin:g}) is over",
        f"Futility if P({name} {better} {plan.important:g}) is under",
        f"Harm if P({name} {worse} {none}) is over",
    )
    columns: dict[str, Any] = {"Look": "look", unit.capitalize(): "size"}
    for stop, heading in zip(STOPS, headings, strict=True):
        if any(0 < row[stop] < 1 for row in rows):
            columns[heading] = lambda row, key=stop: f"{row[key]:g}" if 0 < row[key] < 1 else "–"
    blocks: list[Block] = [Table("rules", "", rows, columns)]
    match plan.outcome:
        case CaseSplit(equal_time=equal_time):
            on = "share of cases at equal person-time" if equal_time else "share of cases"
            model = f"The vaccine arm's {on} has the prior {prior}; person-time follows the allocation."
            headed = {"Cases": "cases", "Superiority: at most": "superiority", "Futility: at least": "futility"}
            headed["Harm: at least"] = "harm"
            limits = plan.outcome.boundaries(rules)
            blocks.append(Table("boundaries", "The cases in the vaccine arm that stop the trial.", limits, headed))
        case Binary():
            stated = f"in each arm has the prior {on_good_outcome(prior, plan.harmful)}"
            if plan.arms:
                stated = f"has the prior {plan.arms.treatment} on treatment and {plan.arms.control} on control"
            model = (
                f"The event is {'harmful' if plan.harmful else 'desirable'}. Its risk {stated}, and OR is its odds "
                "ratio, treatment against control."
            )
        case Ordinal():
            model = (
                f"OR is the proportional odds ratio of a better level, with the prior {prior} on its logarithm. The "
                "levels have a uniform Dirichlet prior. Posterior probabilities use a third-order approximation."
            )
    allocation = f"Treatment gets {100 * rules.allocation:.4g}% of patients, in blocks"
    if rules.adaptive:
        allocation += (
            ", until the first look. After each look those odds are multiplied by the square root of the odds that "
            f"it is better, and each arm keeps at least {100 * rules.least_share:g}%"
        )
    return [*blocks, f"{model} {allocation}. Every outcome is known by the next look, and no risk drifts over time."]


def _curves(rows: Sequence[Row], effect: str, unit: str, size: int) -> Figure:
    def content() -> Plot:
        controls, panels = list(dict.fromkeys(row.get("control") for row in rows)), []
        for key, label, top in (("superiority", "Chance of superiority", 1), ("size", f"Expected {unit}", size)):
            marks: list[Mark] = []
            for colour, control in enumerate(controls[:_MAX_CONTROLS]):
                x, y = np.array(sorted((r[effect], r[key].value) for r in rows if r.get("control") == control)).T
                name = f"Control {_truth(control)}" if controls[1:] else ""
                marks += [Line(x, y, "dotted", 0.8, colour=colour), Points(x, y, colour=colour, label=name)]
            x_axis = Axis(f"True {effect.replace('_', ' ')}", percent=effect == "efficacy")
            panels.append(Panel(marks, x_axis, Axis(label, percent=key != "size", limits=(0, 1.04 * top))))
        return Plot(panels, columns=2, height=2.9)

    return Figure("power", "Power and expected size, for up to eight controls. Only the dots are computed.", content)


def _stops(
    plan: SequentialDesign, rows: Sequence[Row], results: Sequence[tuple[Characteristics, ...]], effect: str, unit: str
) -> Figure:
    def content() -> Plot:
        looks, panels = plan.rules.looks, []
        every = math.ceil(len(looks) / _MAX_TICKS)
        x = Axis(
            unit.capitalize(), ticks={i: str(looks[i]) for i in range((len(looks) - 1) % every, len(looks), every)}
        )
        for row, (found, _) in zip(rows[:MAX_DRAWN], results, strict=False):
            so_far = found.stops.cumsum(axis=0)
            marks = [
                Bars(
                    np.arange(len(looks)),
                    so_far[:, i],
                    so_far[:, :i].sum(axis=1),
                    label=stop.capitalize(),
                    colour=_STOP_COLOURS[stop],
                )
                for i, stop in enumerate(STOPS)
            ]
            title = f"{effect.replace('_', ' ').capitalize()} {row[effect]:.3g}"
            title += f", control {_truth(row['control'])}" if rows[0].get("control") != rows[-1].get("control") else ""
            panels.append(Panel(marks, x, Axis(percent=True, limits=(0, 1)), title))
        return Plot(panels, columns=2, height=2)

    return Figure("stops", f"The share of trials stopped by each look, in up to {MAX_DRAWN} scenarios.", content)
