"""A sequential design's report."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from clinbayes.core.distributions import Estimate
from clinbayes.core.settings import Settings
from clinbayes.core.text import capital, listing, percent
from clinbayes.designs.monitoring import STOPS, Characteristics, Ordinal, wording
from clinbayes.designs.monitoring.display import (
    chance_cell,
    count_cell,
    effect_axis,
    false_success,
    margin_rule,
    plus_or_minus,
    share,
)
from clinbayes.designs.monitoring.endpoint import Endpoint
from clinbayes.designs.monitoring.scale import Measure
from clinbayes.designs.monitoring.search import Sizes
from clinbayes.designs.sequential import comparison
from clinbayes.designs.sequential.borrowing import BorrowingTradeOff
from clinbayes.designs.sequential.design import Scenario, SequentialDesign
from clinbayes.designs.sequential.rules_text import design_section
from clinbayes.designs.sequential.scenarios import along_curve
from clinbayes.plots import Axis, Bars, Line, Mark, Panel, Plot, Points
from clinbayes.reports.report import Block, Figure, Report, Row, Section, Table, number_cell

MAX_DRAWN = 12
_MAX_CONTROLS, _MAX_TICKS, _MAX_POWERS, _MAX_LOOKS = 4, 6, 3, 6  # in the power figure, on an axis, and in the answer
_EXACT_POINTS, _SIMULATED_POINTS, _CURVE_TRIALS = 33, 12, 2000  # of a power curve
_STOP_COLOURS = {"superiority": 0, "futility": 4, "harm": 1}


class Targets(NamedTuple):
    """A calibration's type I error and the user's threshold that it replaced; a search's power and what it found."""

    error: float | None
    replaced: float | None
    power: float | None
    sizes: Sizes | None


def write(
    plan: SequentialDesign,
    scenarios: Sequence[Scenario],
    results: Sequence[tuple[Characteristics, Characteristics]],
    targets: Targets,
    settings: Settings,
    across: BorrowingTradeOff | None = None,
) -> Report:
    """``results`` holds each scenario's characteristics with binding stops, and without.

    ``across`` holds the error rates across control risks, if an arm has its own prior.
    """
    unit, effect = plan.scale.unit, _key(plan.scale)
    rows = [_row(plan.scale, scenario, found) for scenario, (found, _) in zip(scenarios, results, strict=True)]
    nulls = [pair for scenario, pair in zip(scenarios, results, strict=True) if scenario.null]
    error = max((binding.chance("superiority") for binding, _ in nulls), key=float)
    non_binding = max((ignored.chance("superiority") for _, ignored in nulls), key=float)

    truth = _truth_columns(plan, rows[0], settings)
    endings = [end for end in (*STOPS, "inconclusive") if end == "superiority" or any(r[end].value > 0 for r in rows)]
    result: list[Block] = [_scenarios_table(plan, rows, truth, endings, settings)]
    if share(non_binding) != share(error):
        ignored = listing(stop for stop in plan.stops_in_use if stop != "superiority")
        result.append(f"If the stops for {ignored} were ignored, the type I error would be {share(non_binding)}.")
    result.append(_curves(plan, scenarios, rows, settings))
    looks = [
        {key: row[key] for key in row if key in ("control", "treatment", effect)}
        | {"look": look + 1, "size": size, **dict(zip(STOPS, found.stops[look], strict=True))}
        for row, (found, _) in zip(rows, results, strict=True)
        for look, size in enumerate(plan.rules.looks)
    ]
    by_look = truth | {unit.capitalize(): count_cell("size")}
    for stop in plan.stops_in_use:
        by_look[plan.stop_name(stop).capitalize()] = partial(_stop_cell, plan, stop)
    stops = Table("looks", "The chance of stopping at each look.", looks, by_look)
    method = "Exact recursion, with no simulation."
    if plan.trials:
        method = f"Simulation of {plan.trials:,} trials in each scenario."
    answer = [
        *_size(plan, targets),
        _success(plan, settings),
        *_powers(plan, rows, len(nulls), settings),
        *_errors(plan, error, targets, rows, across, settings),
    ]
    borrowing = []
    if across and plan.plain:
        borrowing = [
            comparison.section(across, wording.priors_in_words(plan.plain.model, settings), targets.error, settings)
        ]
    design = design_section(plan, settings)
    return Report(
        wording.title("Sequential design", plan.scale, settings),
        " ".join(answer),
        [
            Section(
                "Operating characteristics",
                result,
                concerns=_about_direction(plan, scenarios),
                methods=_evaluation(plan, targets, error),
            ),
            *borrowing,
            replace(design, methods=""),
            Section("Stops by look", [_stops(plan, rows, results, settings), stops], detail=True),
        ],
        settings,
        method,
        values={
            "type_1_error": error,
            "type_1_error_se": error.error,
            "type_1_error_non_binding": non_binding,
            "superiority": plan.rules.thresholds[:, 0],
            "size": plan.rules.looks[-1],
            "looks": plan.rules.looks,
            "exact": not plan.trials,
            "trials": plan.trials or None,
            **({"size_lasting": targets.sizes.lasting} if targets.sizes else {}),
            **(comparison.values(across) if across else {}),
        },
        question=f"How often would this trial of {wording.comparison(plan.scale, settings)} succeed, and how soon?",
        first_page=("power", "scenarios"),
        methods=design.methods,
        seeded=bool(plan.trials),
    )


def _about_direction(plan: SequentialDesign, scenarios: Sequence[Scenario]) -> list[str]:
    """A concern if every effect given is no benefit in the default direction."""
    given = [scenario.effect for scenario in scenarios if not scenario.null]
    if not (given and plan.scale.harmful) or any(map(plan.beats_margin, given)):
        return []
    return ["Lower is taken as better; for responses, cures or good scores, add --event desirable."]


def _stop_cell(plan: SequentialDesign, stop: str, row: Row) -> str:
    """A dash at a look where the rule does not apply."""
    threshold = plan.rules.thresholds[row["look"] - 1, STOPS.index(stop)]
    return percent(row[stop]) if row[stop] > 1e-9 or 0 < threshold < 1 else "–"


def _evaluation(plan: SequentialDesign, targets: Targets, error: Estimate) -> str:
    """For a protocol: how the threshold and the size were chosen, and what the error rate assumes."""
    sentences = []
    if targets.error is not None:
        sentences.append(f"The threshold was calibrated to a one-sided type I error of {100 * targets.error:g}%.")
    if targets.power is not None:
        sentences.append(f"The size is the smallest found to give {100 * targets.power:g}% power.")
    binding = ", with every stop taken as binding" * any(stop != "superiority" for stop in plan.stops_in_use)
    return " ".join([*sentences, f"The one-sided type I error is {share(error)}{binding}."])


def _key(scale: Measure) -> str:
    """A row's key for the true effect."""
    if scale.is_one_arm:
        return "treatment"
    return "difference" if scale.measure == "md" else scale.label.replace(" ", "_")


def _size(plan: SequentialDesign, targets: Targets) -> list[str]:
    """The answer's sentences on the size, and on any search for it."""
    *interims, size = plan.rules.looks
    looks = (
        f", with {'interim looks' if interims[1:] else 'an interim look'} at {listing(f'{n:,}' for n in interims)}"
        if 0 < len(interims) <= _MAX_LOOKS
        else ""
    )
    if len(interims) > _MAX_LOOKS:
        looks = f", with {len(interims)} interim looks"
    if targets.power is None or targets.sizes is None:
        return [f"The trial has {'up to ' * bool(interims)}{size:,} {plan.scale.unit}{looks}."]
    sentences = [f"A power of {100 * targets.power:g}% needs up to {size:,} {plan.scale.unit}{looks}."]
    if targets.sizes.lasting > size:
        sentences.append(f"Some larger designs fall short of it, until {targets.sizes.lasting:,}.")
    return sentences


def _success(plan: SequentialDesign, settings: Settings) -> str:
    """The answer's words on what counts as success."""
    outcome, (*earlier, last) = plan.outcome, plan.rules.thresholds[:, 0]
    hurdles = outcome.hurdles(last) if isinstance(outcome, Endpoint) else {outcome.margin: last}
    in_use = [threshold for threshold in earlier if threshold < 1]
    when = " at the last look" if earlier else ""
    if set(earlier) == {last}:
        when = " at any look"
    elif in_use:
        limits = " to ".join(dict.fromkeys(wording.threshold(each) for each in (min(in_use), max(in_use))))
        when += f" (to stop earlier, over {limits})"
    return wording.success(plan.scale, hurdles, settings, when)


def _errors(
    plan: SequentialDesign,
    error: Estimate,
    targets: Targets,
    rows: Sequence[Row],
    across: BorrowingTradeOff | None,
    settings: Settings,
) -> list[str]:
    """The answer's sentences on the type I error."""
    sentences = []
    if targets.error is not None:
        which = "The threshold" if np.ndim(plan.rules.superiority) == 0 else "The final threshold"
        instead = f", in place of {wording.threshold(targets.replaced)}," if targets.replaced else ""
        sentences.append(f"{which} was chosen{instead} to hold false successes to {100 * targets.error:g}%.")
    controls = {row.get("control") for row in rows}
    where = f", in the worst of the scenarios for {settings.control}" if len(controls) > 1 else ""
    if across and not where:
        where = f" at a {plan.scale.arm_noun} of {_truth(plan, rows[0]['control'], settings)} on {settings.control}"
    sentences.append(false_success(error, where))
    if across:
        sentences += [comparison.worst_case(across, settings), *comparison.power_without(across, rows[0]["control"])]
    return sentences


def _powers(plan: SequentialDesign, rows: Sequence[Row], controls: int, settings: Settings) -> list[str]:
    """The answer's sentences on the first control's scenarios that beat the margin."""
    scale, effect = plan.scale, _key(plan.scale)
    first_control = [row for row in rows if row.get("control") == rows[0].get("control")]
    hoped = [row for row in first_control if plan.beats_margin(row[effect])]

    def truth(row: Row) -> str:
        words = wording.named(scale, row[effect], settings)
        if "control" not in row or scale.is_one_arm or isinstance(plan.outcome, Ordinal):
            return words + f" (in the first scenario for {settings.control})" * (controls > 1)
        treatment, control = (_truth(plan, row[arm], settings) for arm in ("treatment", "control"))
        return f"{words} ({treatment} on {settings.treatment}, {control} on {settings.control})"

    sentences = [
        f"At {truth(row)}, the chance of success (power) is {share(row['superiority'])}, with "
        f"{row['size'].value:,.0f} {scale.unit} on average."
        for row in hoped[:_MAX_POWERS]
    ]
    if not hoped and len(rows) > controls:
        sentences.append("No scenario is better than the margin, so there is no power to give.")
    return sentences


def _truth_columns(plan: SequentialDesign, first: Row, settings: Settings) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    if "control" in first and not plan.scale.is_one_arm:
        noun = "Levels" if isinstance(plan.outcome, Ordinal) else plan.scale.arm_noun.capitalize()
        columns[f"{noun} on {settings.control}"] = lambda row: _truth(plan, row["control"], settings)
        if not isinstance(plan.outcome, Ordinal):
            columns[f"{noun} on {settings.treatment}"] = lambda row: _truth(plan, row["treatment"], settings)
    effect, factor = _key(plan.scale), wording.factor(plan.scale)
    return columns | {wording.heading(plan.scale, settings): number_cell(effect, factor)}


def _scenarios_table(
    plan: SequentialDesign, rows: Sequence[Row], truth: dict[str, Any], endings: Sequence[str], settings: Settings
) -> Table:
    columns = truth | {plan.stop_name(end).capitalize(): chance_cell(end, end == "superiority") for end in endings}
    columns[f"Expected {plan.scale.unit}"] = lambda row: f"{row['size'].value:,.1f}" + plus_or_minus(row["size"].error)
    if plan.rules.adaptive:
        columns["On the better arm"] = chance_cell("better_arm", is_fine=False)
    elif len(plan.rules.looks) > 1:
        columns["Stopped early"] = chance_cell("early", is_fine=False)
    caption = (
        f"How often the trial ends in each way, for each true effect on {settings.outcome}. The chance of "
        f"{plan.stop_name('superiority')} is the type I error at "
        f"{wording.named(plan.scale, plan.outcome.margin, settings)}, and the power at better effects."
    )
    if plan.trials:
        caption += " After ± is a Monte Carlo standard error."
    return Table("scenarios", caption, rows, columns)


def _row(scale: Measure, scenario: Scenario, found: Characteristics) -> Row:
    truth = {} if scenario.control is None else {"control": scenario.control, "treatment": scenario.treatment}
    treated, helps = found.treated, scale.is_better(scenario.effect, scale.no_effect)
    differs = (helps or scale.is_better(scale.no_effect, scenario.effect)) and not scale.is_one_arm
    better = Estimate(treated.value if helps else 1 - treated.value, treated.error)
    numbers = {ending: found.chance(ending) for ending in (*STOPS, "inconclusive", "early")}
    numbers |= {"size": found.size, "treated": treated}
    return (
        truth
        | {_key(scale): scenario.effect, **numbers, "better_arm": better if differs else None}
        | {f"{name}_se": estimate.error for name, estimate in numbers.items()}
    )


def _truth(plan: SequentialDesign, values: Any, settings: Settings) -> str:
    """An arm's risk or mean, or the first of its levels' probabilities."""
    first, is_risk = np.ravel(values), plan.scale.is_binary
    return ", ".join(wording.level(is_risk, each, settings) for each in first[:5]) + ", …" * (first.size > 5)


def _curves(plan: SequentialDesign, scenarios: Sequence[Scenario], rows: Sequence[Row], settings: Settings) -> Figure:
    scale, quick = plan.scale, replace(plan, trials=min(plan.trials, _CURVE_TRIALS))
    controls = list(dict.fromkeys(scenario.control for scenario in scenarios))

    def content() -> Plot:
        marks: dict[str, list[Mark]] = {
            key: [margin_rule(scale, plan.outcome.margin)] for key in ("superiority", "size")
        }
        for colour, control in enumerate(controls[:_MAX_CONTROLS]):
            given = [scenario for scenario in scenarios if scenario.control == control]
            along = along_curve(plan, given, _SIMULATED_POINTS if plan.trials else _EXACT_POINTS)
            curve = [_row(scale, scenario, quick.lay_out(scenario)(plan.rules)) for scenario in along]
            dots = [row for row in rows if row.get("control") == control]
            name = f"{capital(settings.control)} {_truth(plan, control, settings)}" if controls[1:] else ""
            for key, found in marks.items():
                line, points = (np.array([(r[_key(scale)], r[key].value) for r in each]).T for each in (curve, dots))
                found += [Line(*line, colour=colour, label=name), Points(*points, colour=colour)]
        power = Axis("Chance of success", percent=True, limits=(0, 1.04))
        size = Axis(f"Expected {scale.unit}", limits=(0, 1.04 * plan.rules.looks[-1]))
        x = effect_axis(scale, settings)
        return Plot([Panel(marks["superiority"], x, power), Panel(marks["size"], x, size)], columns=2, height=2.9)

    caption = (
        f"The chance that the trial succeeds, and its average size, at each true effect of {settings.treatment}. The "
        "dots are the scenarios in the table."
    )
    if plan.trials:
        error = percent(0.5 / quick.trials**0.5)
        caption += f" Each point of a curve is from {quick.trials:,} trials, with a standard error of up to {error}."
    if controls[_MAX_CONTROLS:]:
        caption += f" The first {_MAX_CONTROLS} scenarios for {settings.control} are shown."
    return Figure("power", caption, content)


def _stops(
    plan: SequentialDesign, rows: Sequence[Row], results: Sequence[tuple[Characteristics, ...]], settings: Settings
) -> Figure:
    effect, unit = _key(plan.scale), plan.scale.unit

    def content() -> Plot:
        looks, panels = plan.rules.looks, []
        every = math.ceil(len(looks) / _MAX_TICKS)
        x = Axis(
            unit.capitalize(), ticks={i: f"{looks[i]:,}" for i in range((len(looks) - 1) % every, len(looks), every)}
        )
        for row, (found, _) in zip(rows[:MAX_DRAWN], results, strict=False):
            so_far = found.stops.cumsum(axis=0)
            marks = [
                Bars(
                    np.arange(len(looks)),
                    so_far[:, i],
                    so_far[:, :i].sum(axis=1),
                    label=plan.stop_name(stop).capitalize(),
                    colour=_STOP_COLOURS[stop],
                )
                for i, stop in enumerate(STOPS)
                if stop in plan.stops_in_use
            ]
            title = f"{capital(plan.scale.label)} {wording.amount(plan.scale, row[effect], settings)}"
            if rows[0].get("control") != rows[-1].get("control"):
                title += f", {settings.control} {_truth(plan, row['control'], settings)}"
            panels.append(Panel(marks, x, Axis("Trials stopped", percent=True, limits=(0, 1)), title))
        return Plot(panels, columns=2, height=2)

    which = f"the first {MAX_DRAWN} scenarios" if rows[MAX_DRAWN:] else "each scenario"
    return Figure("stops", f"The share of trials that have stopped by each look, in {which}.", content)
