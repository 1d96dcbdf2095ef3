"""The trial's figures."""

from collections.abc import Sequence

import numpy as np

from clinbayes.analyses.trial.data import MEASURES
from clinbayes.analyses.trial.question import Question
from clinbayes.core.distributions import Mapped
from clinbayes.engines.likelihood import Likelihood
from clinbayes.plots import Axis, Heat, Mark, Panel, Plot, Points, Text
from clinbayes.reports.blocks import intervals_plot, updating_panel
from clinbayes.reports.report import Figure
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.quantities import Quantity

HEAT_MAP_SIZE = 50


def _axis(fits: Sequence[Fit], ratio: Quantity) -> Axis:
    """Wide enough for every posterior and threshold."""
    tails = np.array([5e-4, 1 - 5e-4])
    ends = np.r_[*(Mapped.log(ratio.within(fit.posterior)).ppf(tails) for fit in fits), np.log(ratio.thresholds)]
    low, high = np.exp(np.clip([ends.min() - 0.1 * np.ptp(ends), ends.max() + 0.1 * np.ptp(ends)], -25, 25))
    side = "left" if ratio.side == "<" else "right"
    return Axis(f"{ratio.title} (benefit is {side} of 1)", log=True, limits=(low, high))


def intervals(fit: Fit, others: Sequence[Fit], ratio: Quantity) -> Figure:
    """The ratio's interval under each prior."""

    def content() -> Plot:
        fits = [fit, *others]
        return intervals_plot({each.label: ratio.summary(each) for each in fits}, _axis(fits, ratio), ratio.thresholds)

    return Figure("intervals", f"The median and {fit.settings.label} under each prior.", content)


def densities(fits: Sequence[Fit], ratio: Quantity) -> Figure:
    """Each prior on the log ratio beside its posterior."""

    def content() -> Plot:
        x = _axis(fits, ratio)
        panels = [
            updating_panel(fit.priors["log_ratio"], fit.posterior["log_ratio"], x, fit.label, [1]) for fit in fits
        ]
        return Plot(panels, columns=2, height=2)

    return Figure("priors", "Each prior and its posterior.", content)


def heat_map(likelihood: Likelihood, fits: Sequence[Fit], question: Question) -> Figure:
    """The probability of benefit over normal priors' means and sds."""

    def content() -> Plot:
        priors = {fit.label: fit.priors["log_ratio"] for fit in fits}
        places = {label: (float(prior.ppf(0.5)), prior.spread) for label, prior in priors.items()}
        reach = 1.3 * max(abs(likelihood.centre), 2 * likelihood.scale, *(abs(mean) for mean, _ in places.values()))
        means = np.linspace(-reach, reach, HEAT_MAP_SIZE)
        sds = np.geomspace(min(0.1, likelihood.scale / 3), max(2.5, 3 * likelihood.scale), HEAT_MAP_SIZE)
        below = likelihood.sweep(means, sds, 0)
        contours = (0.05, 0.5, 0.8, 0.9, question.certainty, 0.99)
        chance = below if question.harmful else 1 - below
        marks: list[Mark] = [Heat(np.exp(means), sds, chance, contours, (0, 1), True, label="Probability of benefit")]
        for name, (mean, sd) in places.items():
            if sds[0] <= sd <= sds[-1]:
                marks += [
                    Points(np.exp(mean), sd, colour=4, marker="D"),
                    Text(np.exp(mean), sd, name, (0, -6), boxed=True),
                ]
        x = Axis(f"Prior median of the {MEASURES[question.measure]}", log=True)
        return Plot([Panel(marks, x, Axis("Prior SD of the log ratio", log=True))], height=4.6)

    return Figure(
        "heat_map",
        f"The probability of benefit under {HEAT_MAP_SIZE**2:,} normal priors. Lower priors are more opinionated; "
        "diamonds mark those of the panel.",
        content,
    )
