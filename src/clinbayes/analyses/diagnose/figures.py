"""Who gets each result, and the probability of disease at every pre-test probability."""

from collections.abc import Mapping

import numpy as np

from clinbayes.analyses.diagnose.data import Person, Tally
from clinbayes.analyses.diagnose.fast import Inputs, share_with_disease
from clinbayes.core.arrays import Array
from clinbayes.core.text import capital, number
from clinbayes.plots import Axis, Band, Bars, Line, Mark, Panel, Plot, Rule, Text

_EDGE, _GRID = 1e-6, 201


def people_text(count: float) -> str:
    """An expected number of people."""
    return number(count, 2) if count < 10 else f"{count:,.0f}"


def people(counts: Array, disease: str) -> Plot:
    """``counts`` has a row for each result, with the people who have the disease and those who do not."""
    ticks = {0.0: capital(disease or "disease"), 1.0: f"No {disease or 'disease'}"}
    panels = []
    for title, pair in zip(("Test positive", "Test negative"), counts, strict=True):
        marks: list[Mark] = [Bars(i, count, horizontal=True, colour=1 - i) for i, count in enumerate(pair)]
        marks += [Text(count, i, people_text(count), (4, 0)) for i, count in enumerate(pair)]
        y = Axis(limits=(1.6, -0.6), ticks=ticks)
        panels.append(Panel(marks, Axis("People", limits=(0, 1.2 * pair.max())), y, title))
    return Plot(panels, columns=2, height=1.7)


def curves(person: Person, inputs: Inputs, tallies: Mapping[str, Tally], level: float, disease: str) -> Plot:
    """On a plain and on a log axis, a curve for each of the labelled ``tallies``."""
    given = person.pretest.mean
    plain, logarithmic = np.linspace(_EDGE, 1 - _EDGE, _GRID), np.geomspace(min(given / 10, 1e-3), 1 - _EDGE, _GRID)
    axes = (
        Axis("Pre-test probability", percent=True, limits=(0, 1)),
        Axis("Pre-test probability (log scale)", log=True, percent=True, limits=(logarithmic[0], 1)),
    )
    panels = []
    for pretest, x in zip((plain, logarithmic), axes, strict=True):
        marks: list[Mark] = [Rule(given, label="This person")]
        varied = {name: values[0] for name, values in inputs.items()} | {"pretest": pretest[:, None]}
        for colour, (label, tally) in enumerate(tallies.items()):
            with_disease = pretest * person.sensitivity.moment(tally.positive, tally.negative)
            without = (1 - pretest) * person.specificity.moment(tally.negative, tally.positive)
            low, high = np.quantile(share_with_disease(varied, tally), [0.5 - level / 2, 0.5 + level / 2], axis=1)
            marks.append(Band(pretest, low, high, colour=colour))
            marks.append(Line(pretest, with_disease / (with_disease + without), colour=colour, label=label))
        panels.append(Panel(marks, x, Axis(f"Probability of {disease}", percent=True, limits=(0, 1.01))))
    return Plot(panels, columns=2, height=3)
