"""A sequential design's report."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from clinbayes.core.distributions import Estimate
from clinbayes.core.settings import Settings
from clinbayes.core.text import number, percent
from clinbayes.designs.monitoring import STOPS, Binary, CaseSplit, Characteristics, Ordinal
from clinbayes.designs.sequential.design import Design, Scenario
from clinbayes.plots import Axis, Bars, Line, Mark, Panel, Plot, Points
from clinbayes.priors import Beta
from clinbayes.reports.report import Block, Figure, Report, Row, Section, Table

MAX_DRAWN = 12


def write(
    plan: Design,
    scenarios: Sequence[Scenario],
    results: Sequence[tuple[Characteristics, Characteristics]],
    target: float | None,
    settings: Settings,
) -> Report:
    """``results`` holds each scenario's characteristics with binding stops, and without."""
    cases = isinstance(plan.outcome, CaseSplit)
    unit, effect = ("cases", "efficacy") if cases else ("patients", "odds_ratio")
    rows = [_row(scenario, effect, found) for scenario, (found, _) in zip(scenarios, results, strict=True)]
    nulls = [pair for scenario, pair in zip(scenarios, results, strict=True) if scenario.null]
    error, loose = (max((pair[i].chance("superiority") for pair in nulls), key=float) for i in (0, 1))
    answer = f"The one-sided type I error is {_share(error)}" + (
        ", at the worst of the controls." if nulls[1:] else "."
    )
    if target is not None:
        which = "threshold" if np.ndim(plan.rules.superiority) == 0 else "final threshold"
        answer = f"The {which} for a type I error of {100 * target:g}% is {plan.rules.thresholds[-1, 0]:g}. {answer}"
    sign = -1 if plan.harmful else 1
    hoped = [
        row
        for row in rows
        if row.get("control") == rows[0].get("control") and sign * (row[effect] - plan.margin) > 1e-9
    ]
    for row in hoped[:3]:
        answer += (
            f" At an {effect.replace('_', ' ')} of {row[effect]:.3g}{' (first control)' * bool(nulls[1:])} the "
            f"power is {_share(row['superiority'])}, with {row['size'].value:,.0f} {unit} on average."
        )

    if plan.margin != (0 if cases else 1):
        answer += f" The margin to beat is an {effect.replace('_', ' ')} of {plan.margin:g}."
    if not hoped and len(rows) > len(nulls):
        answer += " No scenario is better than the margin, so there is no power to give."
        answer += " The event is taken as harmful; for responses or cures, add --event desirable." * (
            isinstance(plan.outcome, Binary) and plan.harmful
        )

    truth: dict[str, Any] = {} if cases else {"Control": lambda row: _truth(row["control"])}
    truth |= {"Treatment": lambda row: _truth(row["treatment"])} if isinstance(plan.outcome, Binary) else {}
    truth[effect.replace("_", " ").capitalize()] = lambda row: f"{row[effect]:.3g}"
    endings = [
        stop for stop in (*STOPS, "inconclusive") if stop == "superiority" or any(row[stop].value > 0 for row in rows)
    ]
    columns = truth | {stop.capitalize(): _cell(stop) for stop in endings}
    columns[f"Expected {unit}"] = lambda row: f"{row['size'].value:,.1f}" + _error(row["size"].error)
    columns["On the better arm"] = _cell("better_arm")
    caption = "How trials end under each truth. Superiority is the type I error at the margin, and the power beyond it."
    caption += " After ± is a Monte Carlo standard error." if plan.trials else ""
    result: list[Block] = [Table("scenarios", caption, rows, columns)]
    if _share(loose) != _share(error):
        result.append(f"If the stops for futility and harm were ignored, the type I error would be {_share(loose)}.")
    looks = [
        {key: row[key] for key in row if key in ("control", "treatment", effect)}
        | {"look": look + 1, "size": size, **dict(zip(STOPS, found.stops[look], strict=True))}
        for row, (found, _) in zip(rows, results, strict=True)
        for look, size in enumerate(plan.rules.looks)
    ]
    by_look = truth | {unit.capitalize(): "size"}
    by_look |= {stop.capitalize(): lambda row, k=stop: percent(row[k]) for stop in STOPS if stop in endings}
    stops = Table("looks", "The chance of stopping at each look.", looks, by_look)
    method = (
        f"Simulation of {plan.trials:,} trials in each scenario."
        if plan.trials
        else "Exact recursion, with no simulation."
    )
    values = {"type_1_error": error, "type_1_error_se": error.error, "type_1_error_non_binding": loose}
    return Report(
        "Sequential design",
        answer,
        [
            Section("Operating characteristics", [*result, _curves(rows, effect, unit, plan.rules.looks[-1])]),
            Section("Design", _design(plan, unit)),
            Section("Stops by look", [_stops(plan, rows, results, effect, unit), stops], detail=True),
        ],
        settings,
        method,
        values=values
        | {"superiority": plan.rules.thresholds[:, 0], "exact": not plan.trials, "trials": plan.trials or None},
    )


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


def _error(error: float) -> str:
    return f" ± {number(error, 1)}" if error > 1e-9 else ""


def _share(chance: Estimate) -> str:
    if not 0.001 <= chance.value <= 0.999:
        return percent(chance.value, min(0.03, max(0.001, 3 * chance.error)))
    return f"{100 * chance.value:.{2 if chance.value < 0.1 else 1}f}%{_error(100 * chance.error)}"


def _cell(key: str) -> Callable[[Row], str]:
    return lambda row: "–" if row[key] is None else _share(row[key])


def _truth(chances: Any) -> str:
    first = np.ravel(chances)
    return ", ".join(f"{chance:.3g}" for chance in first[:5]) + ", …" * (first.size > 5)


def _design(plan: Design, unit: str) -> list[Block]:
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
        case CaseSplit():
            model = f"The vaccine arm's share of cases has the prior {prior}; person-time follows the allocation."
            headed = {"Cases": "cases", "Superiority: at most": "superiority", "Futility: at least": "futility"}
            headed["Harm: at least"] = "harm"
            limits = plan.outcome.boundaries(rules)
            blocks.append(Table("boundaries", "The cases in the vaccine arm that stop the trial.", limits, headed))
        case Binary(Beta(a, b)):
            model = (
                f"The event is {'harmful' if plan.harmful else 'desirable'}. Its risk in each arm has the prior "
                f"{Beta(b, a) if plan.harmful else prior}, and OR is its odds ratio, treatment against control."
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
            for colour, control in enumerate(controls[:8]):
                x, y = np.array(sorted((r[effect], r[key].value) for r in rows if r.get("control") == control)).T
                name = f"Control {_truth(control)}" if controls[1:] else ""
                marks += [Line(x, y, "dotted", 0.8, colour=colour), Points(x, y, colour=colour, label=name)]
            x_axis = Axis(f"True {effect.replace('_', ' ')}", percent=effect == "efficacy")
            panels.append(Panel(marks, x_axis, Axis(label, percent=key != "size", limits=(0, 1.04 * top))))
        return Plot(panels, columns=2, height=2.9)

    return Figure("power", "Power and expected size, for up to eight controls. Only the dots are computed.", content)


def _stops(
    plan: Design, rows: Sequence[Row], results: Sequence[tuple[Characteristics, ...]], effect: str, unit: str
) -> Figure:
    def content() -> Plot:
        looks, panels = plan.rules.looks, []
        x = Axis(
            unit.capitalize(),
            ticks={i: str(n) for i, n in enumerate(looks) if (len(looks) - 1 - i) % -(-len(looks) // 6) == 0},
        )
        for row, (found, _) in zip(rows[:MAX_DRAWN], results, strict=False):
            so_far = found.stops.cumsum(axis=0)
            marks = [
                Bars(
                    np.arange(len(looks)),
                    so_far[:, i],
                    so_far[:, :i].sum(axis=1),
                    label=stop.capitalize(),
                    colour=(0, 4, 1)[i],
                )
                for i, stop in enumerate(STOPS)
            ]
            title = f"{effect.replace('_', ' ').capitalize()} {row[effect]:.3g}"
            title += f", control {_truth(row['control'])}" if rows[0].get("control") != rows[-1].get("control") else ""
            panels.append(Panel(marks, x, Axis(percent=True, limits=(0, 1)), title))
        return Plot(panels, columns=2, height=2)

    return Figure("stops", f"The share of trials stopped by each look, in up to {MAX_DRAWN} scenarios.", content)
