"""The figures of dose finding."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clinbayes.designs.crm import Design, History, Pathway
from clinbayes.designs.crm.reports.describe import ESTIMATES, dose_axis, written
from clinbayes.plots import Axis, Bars, Intervals, Line, Mark, Panel, Plot, Points, Rule, Text
from clinbayes.reports.report import Row

_MOVES = {"Fall": 0, "Stop": 1, "Rise": 2, "Stay": 6}  # each one's colour


def curve(design: Design, rows: list[Any]) -> Plot:
    """Estimates and intervals by dose, over the prior and the observed rates."""
    dose, estimate, lower, upper, prior, treated, events = (
        np.array([row[key] for row in rows])
        for key in ("dose", "estimate", "lower", "upper", "prior_median", "patients", "events")
    )
    tried = treated > 0
    marks: list[Mark] = [
        Rule(design.target, vertical=False, label="Target"),
        Line(dose, prior, style="dashed", colour="grey", label="Prior median"),
        Line(dose, estimate, width=1),
        Intervals(dose, estimate, lower, upper, horizontal=False, label=ESTIMATES[str(design.estimate)].capitalize()),
        Points(dose[tried] + 0.08, events[tried] / treated[tried], 30, "x", colour=1, label="Observed rate"),
    ]
    y = Axis(f"Probability of {design.outcome}", percent=True, limits=(-0.03, 1.03))
    return Plot([Panel(marks, dose_axis(design.levels), y)])


def patients(design: Design, history: History, next_dose: int | None) -> Plot:
    """Each patient's dose and outcome, in order."""
    order, event, waiting = np.arange(len(history.dose)) + 1, history.event == 1, history.weight < 1
    kinds: list[tuple[Any, dict[str, Any]]] = [
        (~event & ~waiting, {"label": "No event"}),
        (waiting, {"label": "In follow-up", "hollow": True}),
        (event, {"label": design.outcome.capitalize(), "marker": "X", "colour": 1}),
    ]
    marks: list[Mark] = [Line(order, history.dose, width=0.6, colour="grey")]
    marks += [Points(order[which], history.dose[which], 50, **look) for which, look in kinds if which.any()]
    marks += [Points([len(order) + 1], [next_dose], 70, ">", colour=2, label="Next dose")] if next_dose else []
    ticks = {float(n): str(n) for n in order[:: len(order) // 20 + 1]}
    return Plot([Panel(marks, Axis("Patient", ticks=ticks), dose_axis(design.levels))], height=2.8)


def tree(design: Design, pathways: Sequence[Pathway], leaves: Sequence[Pathway]) -> Plot:
    """Decisions from left to right, each at the middle of the ``leaves`` that follow it."""
    height = {
        path.cohorts: np.mean([i for i, leaf in enumerate(leaves) if leaf.cohorts[: len(path.cohorts)] == path.cohorts])
        for path in pathways
    }
    doses = {path.cohorts: path.next_dose for path in pathways}
    marks: list[Mark] = []
    for path in pathways:
        x, y = len(path.cohorts), float(height[path.cohorts])
        words = f"Level {path.next_dose}"
        if not path.next_dose:
            words = f"Stop: level {path.selected}" if path.selected else "Stop: no dose"
        colour, label = _MOVES["Stay"], "Stay" if path.cohorts else ""
        if not path.next_dose:
            colour, label = _MOVES["Stop"], "Stop"
        if path.cohorts:
            before = path.cohorts[:-1]
            if path.next_dose and path.next_dose != doses[before]:
                label = "Rise" if path.next_dose > doses[before] else "Fall"
                colour = _MOVES[label]
            corners = [x - 1, x - 0.6, x - 0.6, x], [height[before], height[before], y, y]
            marks += [Line(*corners, width=0.6, colour="grey")]
            marks += [Text(x - 0.57, y, written(design, *path.cohorts[-1]), (1, 0), boxed=True)]
        marks += [Points([x], [y], 30, colour=colour, label=label), Text(x, y, words, (6, 0), boxed=True)]
    depth = max(len(path.cohorts) for path in pathways)
    x_axis = Axis(limits=(-0.1, depth + 0.6), ticks={k: f"After cohort {k}" if k else "Now" for k in range(depth + 1)})
    return Plot([Panel(marks, x_axis, Axis(limits=(len(leaves), -1), ticks={}))], height=1 + 0.17 * len(leaves))


def shares(design: Design, rows: Sequence[Row], scenarios: int) -> Plot:
    """For each scenario, how often each design selects each dose, and where it treats its patients."""
    names = list(dict.fromkeys(row["design"] for row in rows))
    width, panels = 0.8 / len(names), []
    for scenario in range(1, scenarios + 1):
        own = [row for row in rows if row["scenario"] == scenario]
        for key, y in (("selected", Axis("Selected", percent=True)), ("patients", Axis("Mean patients"))):
            marks: list[Mark] = []
            doses = np.arange(0 if key == "selected" else 1, design.levels + 1)
            for index, name in enumerate(names):
                values = [row[key] for row in own if row["design"] == name]
                values = [max(1 - sum(values), 0), *values] if key == "selected" else values
                places = doses + (index + 0.5) * width - 0.4
                marks.append(Bars(places, values, width=width, colour=index, label=name))
            x = Axis("Dose level", ticks={dose: str(dose or "None") for dose in doses.tolist()})
            truth = ", ".join(f"{row['truth']:g}" for row in own[: design.levels])
            panels.append(Panel(marks, x, y, f"Scenario {scenario}: {truth}"[:60] if key == "selected" else ""))
    return Plot(panels, columns=2, height=2.1)
