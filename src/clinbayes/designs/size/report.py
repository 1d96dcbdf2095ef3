"""The report on a sample size."""

from typing import Any

import numpy as np

from clinbayes.core.settings import Settings
from clinbayes.core.text import number, percent, with_interval
from clinbayes.designs.monitoring import wording
from clinbayes.designs.monitoring.display import chance_cell, count_cell, false_success, largest_error, share
from clinbayes.designs.monitoring.normal import NormalEffect
from clinbayes.designs.monitoring.rules import split
from clinbayes.designs.monitoring.search import Sizes
from clinbayes.designs.monitoring.slips import other_way, unlogged_ratios
from clinbayes.designs.size.design import FixedDesign
from clinbayes.plots import Axis, Line, Mark, Panel, Plot, Points, Rule
from clinbayes.priors import Prior
from clinbayes.reports.report import Figure, Report, Section, Table

_MULTIPLES = 0.5, 0.75, 1, 1.25, 1.5, 2  # of the size, in the table
_CURVE_POINTS, _EVERY_SIZE = 60, 160  # a curve with no more sizes than the latter shows them all
_INFLATED = 2  # a type I error this many times the nominal one is a concern
_IMPOSSIBLE = 0.01  # of a design prior


def write(design: FixedDesign, size: int, searched: tuple[float, Sizes] | None, settings: Settings) -> Report:
    """``searched`` holds the target and the sizes that were found for it."""
    endpoint, assumed = design.endpoint, design.assumed
    values: dict[str, Any] = {
        "size": size,
        assumed.chance_name: design.chance(size),
        "type_1_error": design.power(size, endpoint.margin),
    }
    if endpoint.scale.unit == "events":
        values["patients"] = design.patients_for(size)
    else:
        values["size_control"], values["size_treatment"] = split(size, design.allocation)
        values["analysed"] = sum(design.analysed(size))
    if searched:
        values["size_lasting"] = searched[1].lasting
    if assumed.is_uncertain:
        values |= {"assurance_limit": design.limit, "power": design.power(size, assumed.typical_effect)}
    if design.borrows:
        keys = "type_1_error_largest", "type_1_error_largest_at", "plausible"
        values |= dict(zip(keys, design.largest_error(size), strict=True))
    target = searched[0] if searched else None
    planned = _design(design, size, values, settings)
    sections = [
        Section("Chance of success by size", [_table(design, size, settings), _curve(design, size, target, settings)]),
        Section(
            "Design",
            [*planned, *wording.same_analysis(endpoint, design.certainty)],
            concerns=_concerns(design, values, settings),
        ),
    ]
    trial = f"a trial of {wording.comparison(endpoint.scale, settings)}"
    return Report(
        wording.title("Sample size", endpoint.scale, settings),
        " ".join(_answer(design, values, target, settings)),
        sections,
        settings,
        "Exact sums over the counts." if endpoint.scale.is_binary else "Numerical integration, with no simulation.",
        values=values,
        question=f"How large must {trial} be?" if target else f"How likely is {trial} to succeed?",
        methods=" ".join([*planned, _result_in_words(design, values, target, settings)]),
        seeded=False,
    )


def _result_in_words(design: FixedDesign, values: dict[str, Any], target: float | None, settings: Settings) -> str:
    """For a protocol."""
    name = design.assumed.chance_name
    meaning = "Assurance is the power averaged over the design prior (O'Hagan et al., Pharm Stat 2005;4:187). "
    smallest = f", the smallest size with {100 * target:g}% {name}" if target else ""
    return (
        f"{meaning * design.assumed.is_uncertain}With {_size_in_words(design, values, settings)}{smallest}, the {name} "
        f"is {share(values[name])} and the one-sided type I error is {share(values['type_1_error'])}."
    )


def _size_in_words(design: FixedDesign, values: dict[str, Any], settings: Settings) -> str:
    size, scale = values["size"], design.endpoint.scale
    if scale.unit == "events":
        return f"{size:,} events" + (f" (about {values['patients']:,} patients)" if values["patients"] else "")
    control, treatment = values["size_control"], values["size_treatment"]
    details = [
        f"{control:,} in each arm"
        if control == treatment
        else f"{treatment:,} on {settings.treatment}, {control:,} on {settings.control}"
    ]
    details = details * (not scale.is_one_arm) + [f"{values['analysed']:,} with an outcome"] * bool(design.dropout)
    return f"{size:,} patients" + (f" ({'; '.join(details)})" if details else "")


def _answer(design: FixedDesign, values: dict[str, Any], target: float | None, settings: Settings) -> list[str]:
    assumed, scale = design.assumed, design.endpoint.scale
    name, size = assumed.chance_name, _size_in_words(design, values, settings)
    truth = "averaged over the plausible true effects" if assumed.is_uncertain else f"if {assumed.in_words(settings)}"
    chance = f"chance of success ({name}) is {share(values[name])}, {truth}."
    if target is None:
        sentences = [f"With {size}, the trial's {chance}"]
    else:
        sentences = [f"The smallest trial with {100 * target:g}% {name} has {size}.", f"Its {chance}"]
        if values["size_lasting"] > values["size"]:
            sentences.append(
                f"Counts are whole numbers, so some larger trials fall just short, until {values['size_lasting']:,} "
                "patients."
            )
    sentences.append(wording.success(scale, design.endpoint.hurdles(design.certainty), settings))
    if assumed.is_uncertain:
        sentences.append(
            f"In a very large trial, the assurance would approach {percent(values['assurance_limit'])}. At the central "
            f"assumption, {wording.named(scale, assumed.typical_effect, settings)}, the power is "
            f"{share(values['power'])}."
        )
    if not design.borrows:
        return [*sentences, false_success(values["type_1_error"])]
    at = wording.level(scale.is_binary, assumed.typical_control, settings)
    return [
        *sentences,
        false_success(values["type_1_error"], f" at a {scale.arm_noun} of {at} on {settings.control}"),
        largest_error(scale, values["plausible"], values["type_1_error_largest"], settings) + ".",
    ]


def _concerns(design: FixedDesign, values: dict[str, Any], settings: Settings) -> list[str]:
    endpoint, assumed, concerns = design.endpoint, design.assumed, design.slips
    scale, nominal = endpoint.scale, 1 - design.certainty
    if design.is_foregone:
        concerns.append("The analysis prior meets the rule for success before any data are seen.")
    elif values["type_1_error"] > _INFLATED * nominal:
        concerns.append(
            f"The type I error is well above the {100 * nominal:.3g}% that a certainty of {100 * design.certainty:g}% "
            "suggests. A higher certainty or a weaker analysis prior would lower it."
        )
    if scale.is_better(endpoint.margin, assumed.typical_effect) and not unlogged_ratios(scale, [assumed.effect]):
        concerns.append(
            f"The assumed {scale.label}, {wording.amount(scale, assumed.typical_effect, settings)}, is worse than the "
            f"margin. {other_way(scale, assumed.typical_effect)}"
        )
    if isinstance(assumed.effect, Prior) and scale.measure in ("rr", "rd"):
        with np.errstate(divide="ignore"):
            possible = scale.link(scale.between(assumed.typical_control, np.array([0.0, 1.0])))
        if (outside := 1 - np.diff(assumed.effect.cdf(possible)).item()) > _IMPOSSIBLE:
            concerns.append(
                f"The design prior puts {percent(outside)} on effects that would take the risk on "
                f"{settings.treatment} past 0% or 100%, where it is held. A prior on the odds ratio cannot do so."
            )
    return concerns


def _design(design: FixedDesign, size: int, values: dict[str, Any], settings: Settings) -> list[str]:
    endpoint, scale = design.endpoint, design.endpoint.scale
    rule = wording.success_rule(endpoint, design.certainty, settings)
    if scale.measure == "risk":
        needed = design.final(size).needed(np.zeros(1, int))[0]
        rule += f" That takes {wording.count_needed(scale, needed, values['analysed'])}."
    elif isinstance(endpoint.model, NormalEffect):
        needed = scale.unlink(scale.sign * design.final(size).needed(np.ones(1))[0])
        as_planned = "" if endpoint.model.sds.known else ", if the SD is as planned"
        limit = wording.with_unit(number(needed), wording.unit(scale, settings))
        rule += f" That takes an observed {scale.label} {scale.beyond} {limit}{as_planned}."
    assumed = f"For planning only, {design.assumed.in_words(settings)}."
    if isinstance(design.assumed.effect, Prior):
        linked = design.assumed.effect.ppf(np.array([0.5, 0.025, 0.975]))
        median, lower, upper = wording.factor(scale) * np.asarray(scale.unlink(linked))
        unit = wording.unit(scale, settings)
        assumed += (
            f" Under that design prior, the median {scale.label}{f' ({unit})' * bool(unit)} is "
            f"{with_interval(median, lower, upper, kind='95% interval')}."
        )
    if design.dropout:
        assumed += f" Results will be missing for {100 * design.dropout:g}% of each arm, completely at random."
    if design.assumed.event_risk:
        risk = design.assumed.event_risk
        assumed += f" On {settings.control}, {100 * risk:g}% have an event by the end of follow-up."
    return [rule, wording.analysis(endpoint.model, settings), assumed]


def _near(design: FixedDesign, wanted: Any) -> list[int]:
    """The nearest sizes that can be run."""
    sizes = design.sizes
    places = np.clip(np.round((np.array(wanted) - sizes.start) / sizes.step), 0, len(sizes) - 1).astype(int)
    return [sizes[place] for place in places]


def _table(design: FixedDesign, size: int, settings: Settings) -> Table:
    name, others = design.assumed.chance_name, [multiple * size for multiple in _MULTIPLES if multiple != 1]
    rows = [
        {"size": each, name: design.chance(each), "type_1_error": design.power(each, design.endpoint.margin)}
        for each in sorted({size, *_near(design, others)})
    ]
    columns: dict[str, Any] = {
        design.endpoint.scale.unit.capitalize(): count_cell("size"),
        name.capitalize(): chance_cell(name, is_fine=False),
        "Type I error": chance_cell("type_1_error"),
    }
    caption = (
        f"The chance of success ({name}) and of a false success (type I error), by the size of a trial of "
        f"{wording.comparison(design.endpoint.scale, settings)}."
    )
    return Table("sizes", caption, rows, columns)


def _curve(design: FixedDesign, size: int, target: float | None, settings: Settings) -> Figure:
    assumed, unit = design.assumed, design.endpoint.scale.unit

    def content() -> Plot:
        points = _EVERY_SIZE if 2 * size <= _EVERY_SIZE * design.sizes.step else _CURVE_POINTS
        sizes = sorted({size, *_near(design, np.linspace(0, 2 * size, points + 1)[1:])})
        marks: list[Mark] = [
            Line(sizes, [design.chance(each) for each in sizes], label=assumed.chance_name.capitalize())
        ]
        if assumed.is_uncertain:
            powers = [design.power(each, assumed.typical_effect) for each in sizes]
            centre = wording.named(assumed.scale, assumed.typical_effect, settings)
            marks.append(Line(sizes, powers, "dashdot", colour=2, label=f"Power at {centre}"))
            marks.append(Rule(design.limit, vertical=False, style="dashed", colour="grey", label="Limit of assurance"))
        errors = [design.power(each, design.endpoint.margin) for each in sizes]
        marks += [Line(sizes, errors, "dashed", colour=1, label="Type I error"), Points([size], [design.chance(size)])]
        marks += [Rule(target, vertical=False, label="Target")] if target else []
        x = Axis("Patients enrolled" if design.dropout else unit.capitalize(), limits=(0, sizes[-1]))
        return Plot([Panel(marks, x, Axis("Chance of success", percent=True, limits=(0, 1.02)))])

    return Figure("curve", f"The chance of success at each size. The dot is at {size:,} {unit}.", content)
