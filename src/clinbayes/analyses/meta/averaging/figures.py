"""The figures of publication bias."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from clinbayes.analyses.meta.averaging.result import Averaging
from clinbayes.analyses.meta.figures import MAX_ROWS, effect_axis
from clinbayes.analyses.meta.first_page import subject
from clinbayes.plots import Axis, Band, Line, Mark, Panel, Plot, Points, Rule, Style
from clinbayes.reports.report import Figure, Row

_CONTOURS: dict[float, Style] = {0.1: "dotted", 0.05: "solid", 0.01: "dashed"}  # by two-sided p-value


def contour_funnel(averaging: Averaging) -> Figure:
    """The studies against the limits of significance (Peters and others 2008)."""

    def content() -> Plot:
        studies, shown = averaging.studies, averaging.studies.shown
        se = np.linspace(0, 1.08 * studies.se.max(), 60)
        edges = np.r_[-se[::-1], se]
        reach = -ndtri(0.025) * edges
        marks: list[Mark] = [Band(shown(reach), np.abs(edges), se[-1], colour="grey", label="Not significant")]
        for p, style in _CONTOURS.items():
            marks.append(Line(shown(-ndtri(p / 2) * edges), np.abs(edges), style, 1, colour="grey", label=f"p = {p:g}"))
        unadjusted, adjusted = shown(averaging.usual.median), shown(averaging.estimates["mu_adjusted"].median)
        marks.append(Rule(unadjusted, style="dashdot", colour=1, label="Unadjusted"))
        marks.append(Rule(adjusted, style="solid", colour=0, label="Adjusted"))
        size = 22 if len(studies) < MAX_ROWS else 4
        marks.append(Points(shown(studies.estimate), studies.se, size, colour="black"))
        ends = np.r_[studies.estimate, reach[0], reach[-1], averaging.estimates["mu_adjusted"].median]
        margin = 0.05 * np.ptp(ends)
        axis = effect_axis(averaging.result, (ends.min() - margin, ends.max() + margin))
        return Plot([Panel(marks, axis, Axis("Standard error", percent=studies.in_points, limits=(se[-1], 0)))])

    caption = (
        f"Funnel plot of the {subject(averaging.result)} in each study, with contours of two-sided significance. "
        "If studies seem to be missing from the shaded region, "
        "where they would not be significant, that suggests publication bias. A gap elsewhere suggests another cause."
    )
    return Figure("contour_funnel", caption, content)


def weight_function(averaging: Averaging, rows: Sequence[Row]) -> Figure:
    """The steps are drawn equally wide, since the narrow ones matter most."""

    def content() -> Plot:
        x = np.repeat(np.arange(len(rows) + 1), 2)[1:-1]
        mean, lower, upper = (np.repeat([row[key] for row in rows], 2) for key in ("mean", "lower", "upper"))
        ticks: dict[float, str] = dict(enumerate(f"{p:g}" for p in [rows[0]["p_from"], *(row["p_to"] for row in rows)]))
        across = Axis("One-sided p-value, in the favoured direction", limits=(0, len(rows)), ticks=ticks)
        up = Axis("Relative chance of publication", percent=True, limits=(0, 1.04))
        return Plot([Panel([Band(x, lower, upper), Line(x, mean)], across, up)], height=3)

    caption = f"The weight function, averaged over all the models: its mean and {averaging.result.settings.label}."
    return Figure("weight_function", caption, content, technical=True)
