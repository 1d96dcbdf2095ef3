"""The forest plot of the historical arms, and the mixture over the density that it stands for."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from clinbayes.analyses.borrow.prior import Borrowed
from clinbayes.core.decimals import intervals_alike
from clinbayes.core.distributions import Summary
from clinbayes.plots import Axis, Band, Line, Mark, Panel, Plot
from clinbayes.plots.forest import Entry, Forest
from clinbayes.reports.report import Figure, Row
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.quantities import Quantity

MAX_ROWS = 200
_ALONE, _SHRUNKEN = ("estimate", "ci_lower", "ci_upper"), ("median", "lower", "upper")
_TAIL = 0.004  # of the prediction, left out of its figure on each side


def forest(fit: Fit, rows: Sequence[Row], prediction: Quantity, typical: Summary | None, positive: bool) -> Figure:
    """``rows`` are those of the table of studies, and ``typical`` is the population's median."""
    quantity, scale = prediction.title.rpartition(" in a new")[0], prediction.scale

    def content() -> Forest:
        new = [getattr(prediction.summary(fit), key) for key in _SHRUNKEN]
        own = [[row[key] for key in _ALONE] for row in rows]
        shrunken = [[row[key] for key in _SHRUNKEN] for row in rows] if typical else []
        centre = [[getattr(typical, key) for key in _SHRUNKEN]] if typical else []
        bars = [(mid, low, high) for mid, low, high in (*own, *shrunken, *centre, new)]
        texts = intervals_alike(bars, scale)
        by_bar = dict(zip(bars, texts, strict=True))

        def written(bar: Sequence[float] | None) -> str:
            return by_bar[bar[0], bar[1], bar[2]].replace("-", "−") if bar else ""

        entries = [
            Entry("study", [row["study"], row["data"]], [written(bar), written(other)], bar, other, row["precision"])
            for row, bar, other in zip_longest(rows, own, shrunken)
        ]
        entries.append(Entry("heading"))
        entries += [Entry("pooled", ["Typical arm", ""], ["", written(bar)], bar) for bar in centre]
        entries.append(Entry("prediction", [f"New {fit.settings.control} arm", ""], ["", written(new)], new))
        alone = np.array(own)
        core = np.r_[alone[:, 0], new]
        reach = 0.3 * np.ptp(core)  # so that one wide interval does not squeeze the rest
        low, high = max(min(alone.min(), new[1]), core.min() - reach), min(max(alone.max(), new[2]), core.max() + reach)
        low, high = low - 0.1 * reach, high + 0.1 * reach
        limits = max(low, 0) if positive else low, min(high, 1) if prediction.percent else high
        axis = Axis(
            quantity + f", {prediction.unit}" * bool(prediction.unit), percent=prediction.percent, limits=limits
        )
        unit = ", %" * prediction.percent
        return Forest(entries, ["Study", "Data"], [f"Study alone{unit}", f"Shrunken{unit}"], axis)

    caption = (
        f"{quantity} in each earlier {fit.settings.control} arm. Squares are the studies' own estimates, with "
        f"{100 * fit.settings.level:g}% confidence intervals. Circles are those estimates shrunken by what the other "
        "studies show, the diamond is the typical arm, and the bar is the prediction for a new one; each has a "
        f"{fit.settings.label}."
    )
    return Figure("forest", caption, content)


def mixture(fit: Fit, found: Borrowed, prediction: Quantity) -> Figure:
    """The prediction's density, the mixture's, and the robust prior's."""

    def content() -> Plot:
        exact = fit.posterior["prediction"]
        x = np.linspace(exact.ppf(_TAIL), exact.ppf(1 - _TAIL), 400)
        marks: list[Mark] = [
            Band(x, 0, exact.pdf(x)),
            Line(x, exact.pdf(x), label="Prediction"),
            Line(x, found.mixture.pdf(x), "dashed", colour="black", label="Mixture"),
        ]
        if found.prior is not found.mixture:
            marks.append(Line(x, found.prior.pdf(x), colour=1, label="With the robust component"))
        axis = Axis(prediction.title, percent=prediction.percent, limits=(x[0], x[-1]))
        return Plot([Panel(marks, axis, Axis(limits=(0, None), ticks={}))], height=2.8)

    return Figure(
        "prior", f"The prediction for a new {fit.settings.control} arm, and the prior that stands for it.", content
    )
