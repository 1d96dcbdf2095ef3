"""The report's sentences, table and figure on what borrowing does to the error rates."""

from typing import Any

import numpy as np

from clinbayes.core.settings import Settings
from clinbayes.designs.monitoring import wording
from clinbayes.designs.monitoring.display import chance_cell, largest_error, share
from clinbayes.designs.sequential.borrowing import BorrowingTradeOff
from clinbayes.plots import Axis, Line, Mark, Panel, Plot, Rule
from clinbayes.reports.report import Block, Figure, Row, Section, Table


def worst_case(found: BorrowingTradeOff, settings: Settings) -> str:
    """The answer's sentence."""
    scale, is_risk = found.scale, found.scale.is_binary
    worst = wording.level(is_risk, float(f"{found.borrowing.worst_risk:.{2 if is_risk else 4}g}"), settings)
    return (
        f"{largest_error(scale, found.plausible, found.borrowing.largest, settings)}, at a {scale.arm_noun} of "
        f"{worst}; with no borrowing it reaches {share(found.plain.largest)}."
    )


def power_without(found: BorrowingTradeOff, control: float) -> list[str]:
    """The answer's sentence on what borrowing does to the power at one control risk."""
    place = int(np.argmin(np.abs(found.risks - control)))
    power, plain = found.borrowing.powers[place], found.plain.powers[place]
    if power is None or plain is None:
        return []
    change = "raises" if power.value > plain.value else "lowers"
    return [f"For {found.effect}, borrowing {change} the power from {share(plain)} to {share(power)}."]


def values(found: BorrowingTradeOff) -> dict[str, Any]:
    """For programs."""
    return {
        "type_1_error_largest": found.borrowing.largest,
        "type_1_error_largest_at": found.borrowing.worst_risk,
        "type_1_error_largest_no_borrowing": found.plain.largest,
        "superiority_no_borrowing": found.plain.rules.thresholds[:, 0],
        "plausible": found.plausible,
    }


def section(found: BorrowingTradeOff, plain: str, target: float | None, settings: Settings) -> Section:
    """``plain`` describes the prior with no borrowing, and ``target`` is the type I error of a calibration."""
    noun, span = found.scale.arm_noun, wording.span(found.scale, found.plausible, settings)
    words = (
        f"The plausible {noun}s on {settings.control} are {span} ({found.source}). The design is compared over that "
        f"range with one that does not borrow, whose prior is {plain}."
    )
    if target is not None:
        words += (
            f" Each design's threshold holds the type I error at all of those {noun}s; with no borrowing it is "
            f"{wording.threshold(found.plain.rules.thresholds[-1, 0])}. Borrowing gains little or no power under so "
            "strict a condition, unless the range is narrow."
        )
    blocks: list[Block] = [_table(found, settings), words, _figure(found, target, settings)]
    return Section("What borrowing gains and costs", blocks, methods=words)


def _table(found: BorrowingTradeOff, settings: Settings) -> Table:
    rows: list[Row] = [
        {
            "control": found.risks[place],
            "type_1_error": found.borrowing.errors[place],
            "type_1_error_no_borrowing": found.plain.errors[place],
            "treatment": None if np.isnan(found.treated[place]) else found.treated[place],
            "power": found.borrowing.powers[place],
            "power_no_borrowing": found.plain.powers[place],
        }
        for place in np.flatnonzero(found.tabulated).tolist()
    ]
    columns: dict[str, Any] = {
        f"True {found.scale.arm_noun} on {settings.control}": lambda row: wording.level(
            found.scale.is_binary, row["control"], settings
        ),
        "Type I error": chance_cell("type_1_error"),
        "Type I error, no borrowing": chance_cell("type_1_error_no_borrowing"),
    }
    if found.effect:
        columns |= {
            "Power": chance_cell("power", is_fine=False),
            "Power, no borrowing": chance_cell("power_no_borrowing", is_fine=False),
        }
    power = f" The power is for {found.effect}." if found.effect else ""
    return Table("borrowing", f"Error rates with and without borrowing.{power}", rows, columns)


def _figure(found: BorrowingTradeOff, target: float | None, settings: Settings) -> Figure:
    def panel(attribute: str, label: str, rules: list[Mark], top: float | None) -> Panel:
        with_it, without = (
            np.array([np.nan if each is None else each.value for each in getattr(curve, attribute)])
            for curve in (found.borrowing, found.plain)
        )
        marks = [
            Line(found.risks, with_it, label="With the stated priors"),
            Line(found.risks, without, "dashed", colour=1, label="No borrowing"),
        ]
        x = Axis(
            f"True {found.scale.arm_noun} on {settings.control}", percent=found.scale.is_binary, limits=found.plausible
        )
        return Panel([*rules, *marks], x, Axis(label, percent=True, limits=(0, top)))

    def content() -> Plot:
        panels = [
            panel("errors", "Type I error", [Rule(target, vertical=False, label="Target")] if target else [], None)
        ]
        panels += [panel("powers", "Power", [], 1.04)] if found.effect else []
        return Plot(panels, columns=2, height=2.9)

    power = f", and the power for {found.effect}," if found.effect else ""
    return Figure(
        "borrowing", f"The type I error{power} at each plausible {found.scale.arm_noun} on {settings.control}.", content
    )
