"""A multi-arm design's figures, from the rows of its tables."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby, islice

import numpy as np

from clinbayes.core.text import capital
from clinbayes.designs.multiarm.protocol import in_sentence, quantity_text, value_text
from clinbayes.designs.multiarm.simulation import MultiarmDesign
from clinbayes.plots import Axis, Bars, Panel, Plot
from clinbayes.reports.report import Figure, Row

_MAX_DRAWN, _MAX_TICKS = 6, 6
_COLOURS = {"superiority": 0, "equivalence": 2, "futility": 4}


def arms(design: MultiarmDesign, rows: Sequence[Row]) -> Figure:
    """Where the patients go, and which arm the trial favours."""
    control = in_sentence(rows[0]["arm"]) if design.rules.with_control else None
    key, label = ("beats_control", f"chance of beating {control}") if control else ("winner", "chance of winning")

    def content() -> Plot:
        panels, most = [], max(row["patients"].value for row in rows)
        for title, own in _scenarios(rows).items():
            names = [f"{row['arm']} ({value_text(design, row['truth'])})" for row in own]
            y = Axis(limits=(len(own) - 0.4, -0.6), ticks=dict(enumerate(names)))
            axes = Axis("Expected patients", limits=(0, 1.05 * most)), Axis(capital(label), percent=True, limits=(0, 1))
            for colour, (measure, x) in enumerate(zip(("patients", key), axes, strict=True)):
                lengths = [float(row[measure] or 0) for row in own]
                bars = Bars(np.arange(len(own)), lengths, horizontal=True, colour=colour)
                panels.append(Panel([bars], x, y, title if measure == "patients" else ""))
        return Plot(panels, columns=2, height=1 + 0.25 * len(own))

    truth = f"The true {quantity_text(design)} is in brackets."
    return Figure("arms", f"Each arm's expected number of patients and its {label}{_limit(rows)}. {truth}", content)


def stops(rows: Sequence[Row], endings: Mapping[str, str]) -> Figure:
    """How soon trials end, and why."""

    def content() -> Plot:
        panels = []
        for title, own in _scenarios(rows).items():
            every, base, marks = math.ceil(len(own) / _MAX_TICKS), np.zeros(len(own)), []
            for ending in filter(endings.__contains__, _COLOURS):
                so_far = np.cumsum([row[ending].value for row in own])
                marks.append(Bars(np.arange(len(own)), so_far, base, label=endings[ending], colour=_COLOURS[ending]))
                base = base + so_far
            ticks: dict[float, str] = {i: f"{own[i]['size']:,}" for i in range((len(own) - 1) % every, len(own), every)}
            x, y = Axis("Patients with an outcome", ticks=ticks), Axis("Trials stopped", percent=True, limits=(0, 1))
            panels.append(Panel(marks, x, y, title))
        return Plot(panels, columns=min(2, len(panels)), height=2.4)

    return Figure("stops", f"The share of trials that have stopped by each look{_limit(rows)}.", content)


def _scenarios(rows: Sequence[Row]) -> dict[str, list[Row]]:
    groups = islice(groupby(rows, lambda row: row["scenario"]), _MAX_DRAWN)
    return {f"Scenario {number}": list(own) for number, own in groups}


def _limit(rows: Sequence[Row]) -> str:
    return f", in the first {_MAX_DRAWN} scenarios" if rows[-1]["scenario"] > _MAX_DRAWN else ""
