"""The figures of a trial's panel of priors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clinbayes.analyses.trial.comparison import Comparison
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Mapped
from clinbayes.core.text import capital
from clinbayes.plots import Axis, Heat, Mark, Panel, Plot, Points, Text
from clinbayes.reports.blocks import intervals_plot, updating_panel
from clinbayes.reports.report import Figure
from clinbayes.workflow.fit import Fit

HEAT_MAP_SIZE = 50


def _limits(distributions: Sequence[Distribution], marked: Array, log: bool) -> tuple[float, float]:
    """Wide enough for every distribution and marked value. With ``log`` all are logarithms, and the limits are not."""
    ends = np.r_[*(each.ppf(np.array([5e-4, 1 - 5e-4])) for each in distributions), marked]
    limits = np.array([ends.min() - 0.1 * np.ptp(ends), ends.max() + 0.1 * np.ptp(ends)])
    low, high = np.exp(np.clip(limits, -25, 25)) if log else limits
    return low, high


def _favours(comparisons: Sequence[Comparison]) -> tuple[str, str] | None:
    return (replace(comparisons[0], arm="treatment") if comparisons[1:] else comparisons[0]).quantity.favours


def intervals(comparisons: Sequence[Comparison], fits: Sequence[Fit]) -> Figure:
    """The measure's interval under each prior."""

    def content() -> Plot:
        first, thresholds = comparisons[0].quantity, np.array(comparisons[0].question.thresholds)
        summaries = {each.about(fit.label): each.quantity.summary(fit) for each in comparisons for fit in fits}
        drawn = [Mapped.log(each.distribution) if first.ratio else each.distribution for each in summaries.values()]
        limits = _limits(drawn, np.log(thresholds) if first.ratio else thresholds, first.ratio)
        label = replace(first, label=capital(comparisons[0].question.name)).heading
        axis = Axis(label, first.ratio, first.percent, limits, favours=_favours(comparisons), no_effect=first.no_effect)
        return intervals_plot(summaries, axis, thresholds)

    return Figure("intervals", f"The median and {fits[0].settings.label} under each prior.", content)


def densities(comparisons: Sequence[Comparison], fits: Sequence[Fit]) -> Figure:
    """Each prior on the effect beside its posterior."""

    def content() -> Plot:
        scale, pairs = comparisons[0].question.scale, [(each, fit) for each in comparisons for fit in fits]
        limits = _limits([fit.posterior[each.effect] for each, fit in pairs], np.zeros(1), scale.is_ratio)
        x = Axis(
            capital(scale.name),
            log=scale.is_ratio,
            limits=limits,
            favours=_favours(comparisons),
            no_effect=scale.shown(0),
        )
        panels = [
            updating_panel(
                fit.priors[scale.variable],
                fit.posterior[each.effect],
                x,
                each.about(fit.label),
                [scale.shown(0)],
                (each.hoped_for(fits[0]).side, scale.shown(0), str(each.benefit(fit, fits[0]))),
            )
            for each, fit in pairs
        ]
        return Plot(panels, columns=2, height=2)

    return Figure("priors", "Each prior and its posterior.", content, technical=True)


def heat_map(comparison: Comparison, fits: Sequence[Fit]) -> Figure:
    """The probability of the conclusion over normal priors' means and SDs."""
    return Figure(
        "heat_map",
        f"How the conclusion depends on the prior. Each of the {HEAT_MAP_SIZE**2:,} points is a normal prior, which is "
        "more confident the lower it lies. Diamonds mark this report's priors.",
        lambda: Plot([_heat_panel(comparison, fits)], height=4.6),
        technical=True,
    )


def _heat_panel(comparison: Comparison, fits: Sequence[Fit]) -> Panel:
    question, scale, likelihood = comparison.question, comparison.question.scale, comparison.likelihood
    assert likelihood is not None
    priors = {fit.label: fit.priors[scale.variable] for fit in fits}
    places = {label: (float(prior.ppf(0.5)), prior.spread) for label, prior in priors.items()}
    reach = 1.3 * max(
        abs(likelihood.centre),
        2 * likelihood.scale,
        abs(question.doubted or 0),
        *(abs(mean) for mean, _ in places.values()),
    )
    means = np.linspace(-reach, reach, HEAT_MAP_SIZE)
    narrowest, widest = min(0.1 * scale.unit, likelihood.scale / 3), max(2.5 * scale.unit, 3 * likelihood.scale)
    sds = np.geomspace(narrowest, widest, HEAT_MAP_SIZE)
    below, hoped_below = likelihood.sweep(means, sds, question.doubted or 0), comparison.hoped_for(fits[0]).side == "<"
    label = f"Probability of {'non-inferiority' if question.doubted else question.conclusion(hoped_below)}"
    chances, contours = below if hoped_below else 1 - below, (0.05, 0.5, question.certainty)
    marks: list[Mark] = [Heat(scale.shown(means), sds, chances, contours, (0, 1), True, label=label)]
    for name, (mean, sd) in places.items():
        if narrowest <= sd <= widest:
            at = scale.shown(mean), sd
            marks += [Points(*at, colour=4, marker="D"), Text(*at, name, (0, -6), boxed=True)]
    x, y = (
        Axis(f"Prior median of the {scale.name}", log=scale.is_ratio),
        Axis(f"Prior SD of the {scale.meaning}", log=True),
    )
    return Panel(marks, x, y)
