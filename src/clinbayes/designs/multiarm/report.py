"""A multi-arm design's report."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from clinbayes.core.checks import Check
from clinbayes.core.distributions import Estimate
from clinbayes.core.settings import Settings
from clinbayes.core.text import capital, listing
from clinbayes.designs.monitoring.display import chance_cell, plus_or_minus, share
from clinbayes.designs.multiarm import figures
from clinbayes.designs.multiarm.outcomes import BinaryArms
from clinbayes.designs.multiarm.protocol import (
    describe,
    difference_text,
    direction_text,
    in_sentence,
    quantity_text,
    value_text,
)
from clinbayes.designs.multiarm.rules import ENDINGS
from clinbayes.designs.multiarm.simulation import ArmTruth, MultiarmDesign, Performance
from clinbayes.priors import Prior
from clinbayes.reports.report import Block, Report, Row, Section, Table
from clinbayes.workflow.quantities import POINTS

_WITH_CONTROL = {"superiority": "One arm wins", "inconclusive": "Several arms left"}
_IN_ANSWER = 3  # scenarios
_QUADRATURE_TOLERANCE = 1e-4
_SURELY = 3.5  # Monte Carlo errors, for a difference that raises a concern
_FAR_TAIL = 1e-4  # of a prior
_INFLATED = 1.2  # times the type I error without drift


def write(
    design: MultiarmDesign,
    labels: Sequence[str],
    truths: Sequence[ArmTruth],
    results: Mapping[ArmTruth, Performance],
    priors: Sequence[Prior | None],
    target: float | None,
    settings: Settings,
) -> Report:
    """``results`` has the user's ``truths`` and then any nulls that were added; ``target`` is a calibration's."""
    names = [in_sentence(label) for label in labels]
    rows = {truth: _row(design, number, truth, found) for number, (truth, found) in enumerate(results.items(), 1)}
    nulls = {truth: row["false_claim"] for truth, row in rows.items() if truth.is_null}
    worst = max(nulls, key=lambda truth: nulls[truth].value)
    given, added = [rows[truth] for truth in truths], [row for truth, row in rows.items() if truth not in truths]
    arms = [row for truth in truths for row in _arm_rows(design, labels, rows[truth], results[truth])]
    looks = [row for truth in truths for row in _look_rows(design, rows[truth], results[truth])]
    endings = _endings(design)

    overall: list[Block] = [Table("scenarios", _caption(design, names), given, _columns(design, given))]
    if added:
        caption = "The design's performance when all arms are alike, where a false claim is a type I error."
        overall.append(Table("null", caption, added, _columns(design, added)))
    if priors[0] != priors[1] and len({truth.values for truth in nulls}) == 1:
        overall.append(
            f"As {names[0]} and the other arms have different priors, the type I error depends on the value that they "
            "truly share. It was found at one value only."
        )
    overall.append(_endings_table(design, [*given, *added], endings))
    by_look: dict[str, Any] = {"Scenario": "scenario", "Patients with an outcome": "{size:,}".format_map}
    by_look |= {"Randomised": "{randomised:,}".format_map} if design.lag else {}
    by_look |= {label: chance_cell(ending) for ending, label in endings.items() if ending != "inconclusive"}
    stops = Table("looks", "The chance of stopping at each look.", looks, by_look)
    error = max(found.error for found in results.values())
    protocol, outcome = describe(design, names, priors), f" for {design.outcome_name}" * bool(design.outcome_name)
    aim = f"an arm that is better than {names[0]}" if design.rules.with_control else "the best arm"
    return Report(
        f"Multi-arm design{outcome}",
        " ".join([*_errors(design, names, nulls, worst, target), *_powers(design, names, truths, rows)]),
        [
            Section("Operating characteristics", overall, concerns=_concerns(design, nulls, worst, target)),
            Section("Arms", [_arms_table(design, names, arms), figures.arms(design, arms)]),
            Section("Design", protocol, concerns=_conflicts(design, names, truths, priors)),
            Section("Stops by look", [figures.stops(looks, endings), stops], detail=True),
        ],
        settings,
        f"Simulation of {design.trials:,} trials in each scenario, with posterior probabilities by quadrature.",
        values={
            "type_1_error": nulls[worst],
            "type_1_error_se": nulls[worst].error,
            "superiority": np.array(design.rules.superiority),
            "inferiority": np.array(design.rules.inferiority),
            "trials": design.trials,
        },
        checks=[
            Check.close("In every analysis, the chances of being best sum to 1", 1 + error, 1, _QUADRATURE_TOLERANCE)
        ],
        question=f"How likely is this trial to find {aim}{outcome}, and how likely is it to make a false claim?",
        first_page=("arms", "scenarios"),
        methods=_methods(design, names, protocol, target),
    )


def _methods(design: MultiarmDesign, names: Sequence[str], protocol: Sequence[Block], target: float | None) -> str:
    """The design as a protocol states it."""
    arms = f"{listing(names[1:])} with a common control, {names[0]}" if design.rules.with_control else listing(names)
    outcome = f", on {design.outcome_name}" * bool(design.outcome_name)
    sentences = [f"This Bayesian adaptive trial compares {arms}{outcome}."]
    for block in protocol:
        if isinstance(block, Table):
            rules = [key for key in block.rows[0] if key not in ("look", "size")]
            for rule in (rule for rule in rules if len({row[rule] for row in block.rows}) > 1):
                sentences.append(f"The {rule} thresholds are {listing(f'{row[rule]:g}' for row in block.rows)}.")
        else:
            sentences.append(str(block))
    if target is not None:
        sentences.append(
            f"The superiority threshold was calibrated by simulation to a type I error of {100 * target:g}%, and the "
            "operating characteristics were then found from other simulated trials."
        )
    return " ".join(sentences)


def _with_errors(numbers: Mapping[str, Estimate | None]) -> dict[str, Any]:
    return dict(numbers) | {f"{name}_se": estimate and estimate.error for name, estimate in numbers.items()}


def _row(design: MultiarmDesign, number: int, truth: ArmTruth, found: Performance) -> Row:
    numbers: dict[str, Estimate | None] = dict(zip(ENDINGS, map(found.share, found.stops.sum(axis=0)), strict=True))
    numbers |= {"false_claim": found.chance("false_claim"), "power": found.chance("power")}
    if design.rules.with_control:
        numbers["control_beaten"] = found.chance("claim")
    numbers |= {"size": found.mean("size"), "size_sd": _size_sd(design, found)}
    numbers |= {name: found.mean(name) for name in ("events", "best_arm") if name in found.sums}
    merit = design.outcome.internal(np.array(truth.values))
    can_win = (merit > merit[0]).any() if design.rules.with_control else (merit == merit.max()).sum() == 1
    numbers |= ({} if can_win else {"power": None}) | ({"best_arm": None} if truth.is_null else {})
    return {"scenario": number, "truth": truth.values, "drift": truth.drift} | _with_errors(numbers)


def _size_sd(design: MultiarmDesign, found: Performance) -> Estimate:
    """Its Monte Carlo error is by the delta method."""
    chances = found.stops.sum(axis=1) / design.trials
    squares = (design.randomised - chances @ design.randomised) ** 2
    variance = chances @ squares
    error = math.sqrt(chances @ (squares - variance) ** 2 / design.trials / (4 * variance)) if variance > 1e-9 else 0
    return Estimate(math.sqrt(variance), error)


def _arm_rows(design: MultiarmDesign, names: Sequence[str], scenario: Row, found: Performance) -> list[Row]:
    rows: list[Row] = []
    for arm, (name, truth) in enumerate(zip(names, scenario["truth"], strict=True)):
        numbers = {"patients": found.mean("patients", arm)}
        numbers |= {measure: found.chance(measure, arm) for measure in ("winner", "chosen", "dropped")}
        if design.rules.with_control:
            numbers["beats_control"] = found.chance("claimed", arm) if arm else None
        numbers["bias"] = found.mean("bias", arm) if arm else None
        rows.append({"scenario": scenario["scenario"], "arm": name, "truth": truth} | _with_errors(numbers))
    return rows


def _look_rows(design: MultiarmDesign, scenario: Row, found: Performance) -> list[Row]:
    return [
        {"scenario": scenario["scenario"], "look": look + 1, "size": size, "randomised": int(design.randomised[look])}
        | _with_errors(dict(zip(ENDINGS[:-1], map(found.share, found.stops[look]), strict=False)))
        for look, size in enumerate(design.looks)
    ]


def _endings(design: MultiarmDesign) -> dict[str, str]:
    """The ways in which this design can end, and their headings."""
    rules = design.rules
    unused = {"equivalence": rules.equivalence is None, "futility": rules.important is None}
    labels = {ending: ending.capitalize() for ending in ENDINGS if not unused.get(ending)}
    return labels | (_WITH_CONTROL if rules.with_control else {})


def _endings_table(design: MultiarmDesign, rows: Sequence[Row], endings: Mapping[str, str]) -> Table:
    keys = ["scenario", *endings, *(f"{ending}_se" for ending in endings)]
    columns: dict[str, Any] = {
        "Scenario": "scenario",
        **{label: chance_cell(ending) for ending, label in endings.items()},
    }
    caption = "How trials end."
    if design.rules.with_control:
        caption += " An arm, which may be the control, wins only when it has beaten or outlasted all the others."
    return Table("endings", caption, [{key: row[key] for key in keys} for row in rows], columns)


def _caption(design: MultiarmDesign, names: Sequence[str]) -> str:
    if design.rules.with_control:
        claims = (
            f"Power is the chance of finding an arm better than {names[0]} that truly is, and a false claim is finding "
            "one that is not."
        )
    else:
        claims = "Power is the chance that the one truly best arm wins, and any other winner is a false claim."
    return (
        f"The design's performance in each scenario, whose true values are for {listing(names)}. {claims} After ± is "
        "a Monte Carlo standard error."
    )


def _mean_cell(key: str, scale: float = 1) -> Callable[[Row], str]:
    """A mean, to the decimal place of its error."""

    def cell(row: Row) -> str:
        if row[key] is None:
            return "–"
        value, error = scale * row[key].value, scale * row[key].error
        decimals = max(0, -math.floor(math.log10(float(f"{error:.0e}")))) if error > 1e-9 else 0
        return f"{value:z,.{decimals}f}{plus_or_minus(error)}"

    return cell


def _unit(design: MultiarmDesign) -> str:
    """That of a difference, after a column's heading."""
    unit = POINTS if isinstance(design.outcome, BinaryArms) else design.units
    return f", {unit}" if unit else ""


def _columns(design: MultiarmDesign, rows: Sequence[Row]) -> dict[str, Any]:
    is_binary = isinstance(design.outcome, BinaryArms)
    columns: dict[str, Any] = {"Scenario": "scenario"}
    columns[f"True {quantity_text(design, plural=True)}"] = lambda row: ", ".join(
        value_text(design, x) for x in row["truth"]
    )
    if any(row["drift"] for row in rows):
        columns[f"Drift{_unit(design)}"] = lambda row: f"{row['drift'] * (100 if is_binary else 1):.4g}"
    if any(row["power"] for row in rows):
        columns["Power"] = chance_cell("power")
    columns["False claim"] = chance_cell("false_claim")
    columns |= {"Expected patients": _mean_cell("size"), "SD of patients": _mean_cell("size_sd")}
    return columns | ({"Expected events": _mean_cell("events")} if is_binary else {})


def _arms_table(design: MultiarmDesign, names: Sequence[str], rows: Sequence[Row]) -> Table:
    is_binary = isinstance(design.outcome, BinaryArms)
    columns: dict[str, Any] = {"Scenario": "scenario", "Arm": "arm"}
    columns[capital(quantity_text(design))] = lambda row: value_text(design, row["truth"])
    columns["Expected patients"] = _mean_cell("patients")
    if design.rules.with_control:
        columns[f"Beats {names[0]}"] = chance_cell("beats_control")
    columns |= {"Wins": chance_cell("winner"), "Chosen": chance_cell("chosen"), "Dropped": chance_cell("dropped")}
    columns[f"Bias{_unit(design)}"] = _mean_cell("bias", 100 if is_binary else 1)
    caption = (
        "What happens to each arm. The chosen arm is the likeliest to be best of those left at the end, whether or not "
        f"it has won. The bias is that of the arm's observed difference from {names[0]}."
    )
    return Table("arms", caption, rows, columns)


def _setting(design: MultiarmDesign, truth: ArmTruth) -> str:
    """For example ``risks of 25%, 20% and 30%``."""
    values = [value_text(design, value) for value in truth.values]
    quantity = design.outcome.quantity
    text = f"a {quantity} of {values[0]} in every arm" if truth.is_null else f"{quantity}s of {listing(values)}"
    return text + (f" and a drift of {difference_text(design, truth.drift, '+')}" if truth.drift else "")


def _errors(
    design: MultiarmDesign,
    names: Sequence[str],
    nulls: Mapping[ArmTruth, Estimate],
    worst: ArmTruth,
    target: float | None,
) -> list[str]:
    """The answer's sentences on the type I error."""
    sentences, thresholds = [], design.rules.superiority
    if target is not None:
        which = "superiority threshold" if len(set(thresholds)) == 1 else "final superiority threshold"
        sentences.append(f"The {which} for a type I error of {100 * target:g}% is {thresholds[-1]:.8g}.")
    claim = f"finding any arm better than {names[0]}" if design.rules.with_control else "declaring any arm the best"
    where = f"With {_setting(design, worst)}{' (the worst case tried)' if len(nulls) > 1 else ''}"
    fresh = "" if target is None else " in fresh trials"
    return [*sentences, f"{where}, the chance of {claim} (the type I error) is {share(nulls[worst])}{fresh}."]


def _powers(
    design: MultiarmDesign, names: Sequence[str], truths: Sequence[ArmTruth], rows: Mapping[ArmTruth, Row]
) -> list[str]:
    """The answer's sentences on the first scenarios in which the arms differ."""
    sentences = []
    for truth in [truth for truth in truths if not truth.is_null][:_IN_ANSWER]:
        row, best = rows[truth], names[design.outcome.internal(np.array(truth.values)).argmax()]
        if row["power"] is None:
            lack = f"no arm is better than {names[0]}" if design.rules.with_control else "no single arm is the best"
            finding = f"{lack}, and the chance of a false claim is {share(row['false_claim'])}"
        elif design.rules.with_control:
            finding = f"the chance of finding an arm that is truly better than {names[0]} is {share(row['power'])}"
        else:
            finding = f"the chance that {best} is rightly declared the best is {share(row['power'])}"
        sentences.append(
            f"With {_setting(design, truth)}, {finding}, with {row['size'].value:,.0f} patients on average."
        )
    return [*sentences, direction_text(design)] if sentences else []


def _conflicts(
    design: MultiarmDesign, names: Sequence[str], truths: Sequence[ArmTruth], priors: Sequence[Prior | None]
) -> list[str]:
    """A prior that no scenario agrees with was probably meant for something else, such as a difference."""
    values = np.array([truth.values for truth in truths])
    quantity = design.outcome.quantity
    return [
        f"The stated prior is on an arm's own {quantity}, not on a difference, and it all but rules out every true "
        f"{quantity} given for {whom}."
        for prior, own, whom in zip(priors, (values[:, 0], values[:, 1:]), (names[0], listing(names[1:])), strict=True)
        if prior is not None and np.minimum(prior.cdf(own), prior.sf(own)).max() < _FAR_TAIL
    ]


def _concerns(
    design: MultiarmDesign, nulls: Mapping[ArmTruth, Estimate], worst: ArmTruth, target: float | None
) -> list[str]:
    concerns, error = [], nulls[worst]
    steady = nulls[ArmTruth(worst.values)]
    if error.value > max(_INFLATED * steady.value, steady.value + _SURELY * math.hypot(error.error, steady.error)):
        concerns.append(
            f"The drift raises the type I error from {share(steady)} to {share(error)}. The analysis takes no "
            "account of time, so a change over time can be mistaken for a difference between arms."
        )
    if target is not None and abs(error.value - target) > _SURELY * math.sqrt(2 * target / design.trials):
        concerns.append(
            f"The type I error in fresh trials is {share(error)}, where {100 * target:g}% was wanted. No threshold "
            "came closer: with few patients the error moves in steps, and other stops can keep it low."
        )
    return concerns
