"""The trial's figures."""

from collections.abc import Sequence

import numpy as np

from clinbayes.analyses.trial.data import MEASURES
from clinbayes.analyses.trial.panel import Member, Question
from clinbayes.core.distributions import Mapped
from clinbayes.core.settings import Settings
from clinbayes.engines.likelihood import Likelihood
from clinbayes.plots import Axis, Heat, Mark, Panel, Plot, Points, Text
from clinbayes.reports.blocks import intervals_plot, updating_panel
from clinbayes.reports.report import Figure

HEAT_MAP_SIZE = 50


def _axis(fits: Sequence[Member], question: Question) -> Axis:
    """Wide enough for every posterior and threshold."""
    ends = np.r_[
        *(fit.posterior["log_ratio"].ppf(np.array([5e-4, 1 - 5e-4])) for fit in fits), np.log(question.thresholds)
    ]
    low, high = np.exp(np.clip([ends.min() - 0.1 * np.ptp(ends), ends.max() + 0.1 * np.ptp(ends)], -25, 25))
    side = "left" if question.harmful else "right"
    return Axis(f"{MEASURES[question.measure].capitalize()} (benefit is {side} of 1)", log=True, limits=(low, high))


def posterior(fit: Member, question: Question) -> Figure:
    """The primary prior and its posterior."""
    return Figure(
        "posterior",
        "The primary prior and its posterior. Dotted lines mark no effect and any thresholds.",
        lambda: Plot(
            [updating_panel(fit.prior, fit.posterior["log_ratio"], _axis([fit], question), rules=question.thresholds)],
            height=2.8,
        ),
    )


def panel(fits: Sequence[Member], question: Question, settings: Settings) -> list[Figure]:
    """Every prior's interval, and every prior beside its posterior."""

    def intervals() -> Plot:
        ratios = {fit.name: Mapped.exp(fit.posterior["log_ratio"]) for fit in fits}
        summaries = {name: ratio.summary(settings.level, settings.interval) for name, ratio in ratios.items()}
        return intervals_plot(summaries, _axis(fits, question), question.thresholds)

    def densities() -> Plot:
        x = _axis(fits, question)
        panels = [updating_panel(fit.prior, fit.posterior["log_ratio"], x, fit.name, [1]) for fit in fits]
        return Plot(panels, columns=2, height=2)

    return [
        Figure("intervals", f"The median and {settings.label} under each prior.", intervals),
        Figure("priors", "Each prior and its posterior.", densities),
    ]


def heat_map(likelihood: Likelihood, fits: Sequence[Member], question: Question) -> Figure:
    """The probability of benefit over normal priors' means and sds."""

    def content() -> Plot:
        places = {fit.name: (float(fit.prior.ppf(0.5)), fit.prior.spread) for fit in fits}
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
        return Plot([Panel(marks, x, Axis("Prior sd of the log ratio", log=True))], height=4.6)

    return Figure(
        "heat_map",
        f"The probability of benefit under {HEAT_MAP_SIZE**2:,} normal priors. Lower priors are more opinionated; "
        "diamonds mark those of the panel.",
        content,
    )
