"""The figures of dose finding."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clinbayes.core.text import capital
from clinbayes.designs.crm import Design, History, Pathway
from clinbayes.designs.crm.reports.describe import DoseDesign, as_percent, dose_axis, level_axis, outcome_words, written
from clinbayes.designs.crm.reports.meeting import Meeting
from clinbayes.plots import Axis, Band, Bars, Intervals, Line, Mark, Panel, Plot, Points, Rule, Text
from clinbayes.reports.report import Row

_MOVES = {"Fall": 0, "Stop": 1, "Rise": 2, "Stay": 6}  # each one's colour
_MOST_BESIDE_NONE = 10  # doses, for the label of level 1 to fit beside that of no dose


def curve(meeting: Meeting, label: str) -> Plot:
    """Estimates, called ``label``, and intervals by dose, over the observed rates and any prior."""
    design, advised = meeting.design, meeting.advised
    dose, estimate, lower, upper, prior, rate = (
        np.array([row.get(key) for row in meeting.rows], float)
        for key in ("dose", "estimate", "lower", "upper", "prior_estimate", "rate")
    )
    marks: list[Mark] = [Rule(design.target, vertical=False, label=f"Target, {as_percent(design.target)}")]
    if isinstance(design, Design) and design.overdose_above != design.target:
        limit = design.overdose_above
        marks.append(Rule(limit, vertical=False, style="dashed", label=f"Overdose, above {as_percent(limit)}"))
    if advised:
        marks.append(Band([advised - 0.3, advised + 0.3], -1, 2, colour=2, label=f"{capital(meeting.advice)} dose"))
    if not np.isnan(prior).all():
        marks.append(Line(dose, prior, style="dashed", colour="grey", label="Before the trial"))
    marks += [
        Line(dose, estimate, width=1),
        Intervals(dose, estimate, lower, upper, horizontal=False, label=label),
        Points(dose + min(0.02 * design.levels, 0.25), rate, 30, "x", colour=1, label="Observed rate"),
    ]
    y = Axis(capital(outcome_words(design).chance), percent=True, limits=(-0.03, 1.03))
    return Plot([Panel(marks, dose_axis(design, meeting.history), y)], height=3)


def boundaries(design: DoseDesign, rows: Sequence[Row]) -> Plot:
    """BOIN's decision for each number of patients and toxicities at a dose."""
    treated = np.array([row["patients"] for row in rows])
    # The fewest toxicities that give each decision, and one more than there can be.
    firsts = np.array(
        [
            [0, row["escalate"] + 1, row["deescalate"], row["eliminate"] or row["patients"] + 1, row["patients"] + 1]
            for row in rows
        ]
    )
    kinds = {
        "Escalate": _MOVES["Rise"],
        "Stay": _MOVES["Stay"],
        "De-escalate": _MOVES["Fall"],
        "Eliminate": _MOVES["Stop"],
    }
    marks = [
        Bars(treated, firsts[:, i + 1] - firsts[:, i], firsts[:, i] - 0.5, colour=colour, label=label)
        for i, (label, colour) in enumerate(kinds.items())
    ]
    ticks = {float(n): str(n) for n in range(0, len(rows) + 1, 3 * (len(rows) // 45 + 1))}
    return Plot(
        [
            Panel(
                marks,
                Axis("Patients at the dose", ticks=ticks),
                Axis(f"Patients with {outcome_words(design).one}", ticks=ticks),
            )
        ]
    )


def patients(design: DoseDesign, history: History, next_dose: int | None) -> Plot:
    """Each patient's dose and outcome, in order."""
    order, event, waiting = np.arange(len(history.dose)) + 1, history.event == 1, history.weight < 1
    name = outcome_words(design).event
    kinds: list[tuple[Any, dict[str, Any]]] = [
        (~event & ~waiting, {"label": f"No {name}"}),
        (waiting, {"label": "In follow-up", "hollow": True}),
        (event, {"label": capital(name), "marker": "X", "colour": 1}),
    ]
    marks: list[Mark] = [Line(order, history.dose, width=0.6, colour="grey")]
    marks += [Points(order[which], history.dose[which], 50, **look) for which, look in kinds if which.any()]
    marks += [Points([len(order) + 1], [next_dose], 70, ">", colour=2, label="Recommended dose")] if next_dose else []
    ticks = {float(n): str(n) for n in order[:: len(order) // 20 + 1]}
    return Plot([Panel(marks, Axis("Patient, in order", ticks=ticks), dose_axis(design, history))], height=2.8)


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


def shares(design: DoseDesign, rows: Sequence[Row], right_doses: Sequence[int]) -> Plot:
    """For each scenario, how often each design selects each dose, and where it treats its patients."""
    names = list(dict.fromkeys(row["design"] for row in rows))
    width, panels = 0.8 / len(names), []
    for scenario, right in enumerate(right_doses, start=1):
        title = f"Scenario {scenario}: " + (f"level {right} is right" if right else "no dose is right")
        own = [row for row in rows if row["scenario"] == scenario]
        for key, y in (("selected", Axis("Selected", percent=True)), ("patients", Axis("Mean patients"))):
            marks: list[Mark] = []
            doses = np.arange(0 if key == "selected" else 1, design.levels + 1)
            for index, name in enumerate(names):
                values = [row[key] for row in own if row["design"] == name]
                values = [max(1 - sum(values), 0), *values] if key == "selected" else values
                places = doses + (index + 0.5) * width - 0.4
                marks.append(Bars(places, values, width=width, colour=index, label=name))
            ticks = {0: "None", **(level_axis(design.levels).ticks or {})}
            if design.levels > _MOST_BESIDE_NONE:
                del ticks[1]
            ticks = {dose: text + "*" * (dose == right) for dose, text in ticks.items() if dose >= doses[0]}
            panels.append(Panel(marks, Axis("Dose level", ticks=ticks), y, title if key == "selected" else ""))
    return Plot(panels, columns=2, height=2.1)
