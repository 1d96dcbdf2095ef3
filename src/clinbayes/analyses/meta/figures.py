"""The meta-analysis's figures."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from clinbayes.analyses.meta.question import Moderator
from clinbayes.analyses.meta.result import LIMITS, Result
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Summary
from clinbayes.core.text import number
from clinbayes.plots import Axis, Band, Drawing, Intervals, Line, Mark, Panel, Plot, Points, Rule
from clinbayes.plots.forest import Entry, Forest
from clinbayes.priors import Prior
from clinbayes.reports.blocks import updating_panel
from clinbayes.reports.report import Figure, Row

MAX_ROWS = 200


def _axis(result: Result, limits: Sequence[float] | None = None) -> Axis:
    ends = None if limits is None else tuple(result.studies.shown(np.array(limits)).tolist())
    return Axis(result.studies.name.capitalize(), log=result.studies.ratio, limits=ends)


def _limits(result: Result, bars: Array, core: Sequence[float] | Array) -> tuple[float, float]:
    """Room for no effect, the ``core`` and every estimate, and for the intervals unless they are very long."""
    low, high = min(0, *core, bars[:, 0].min()), max(0, *core, bars[:, 0].max())
    span = high - low
    low, high = max(min(low, bars.min()), low - 0.3 * span), min(max(high, bars.max()), high + 0.3 * span)
    low, high = low - 0.04 * span, high + 0.04 * span
    return (max(low, -12), min(high, 12)) if result.studies.ratio and low < 12 and high > -12 else (low, high)


def _writer(result: Result, bars: Array) -> Callable[..., str]:
    """Writes intervals with one number of decimals throughout, as journals do."""
    width = np.median(np.ptp(result.studies.shown(bars), axis=1))
    decimals = int(np.clip(1 - np.floor(np.log10(width / 2)), 2 * result.studies.ratio, 12))

    def write(*values: float) -> str:
        texts = [
            f"{x:.2g}"
            if abs(x) >= 1e7 or (result.studies.ratio and not 10**-decimals <= x < 1e4)
            else f"{x:z.{decimals}f}"
            for x in result.studies.shown(np.array(values))
        ]
        return "{} ({} to {})".format(*(text.replace("-", "−") for text in texts))

    return write


def forest_caption(result: Result) -> str:
    """What the forest plot's marks mean."""
    if len(result.studies) > MAX_ROWS:
        return "Every study's estimate alone and shrunken, in order of the shrunken effect."
    return (
        f"Squares are the studies alone, sized by weight, with {100 * result.settings.level:g}% confidence intervals. "
        f"Circles, the diamond and the bar are posterior medians, each with its {result.kind}."
    )


def forest(
    result: Result, rows: Sequence[Row], estimates: Mapping[str, Summary], groups: Sequence[tuple[Array, Row]]
) -> Drawing:
    """A journal's forest plot or, for more studies than a page holds, a caterpillar plot."""
    studies, shown = result.studies, result.studies.shown
    alone = np.array([[row[key] for key in ("estimate", "ci_lower", "ci_upper")] for row in rows])
    shrunken = np.array([[row[key] for key in LIMITS] for row in rows])
    pooled, new = ([getattr(estimates[name], key) for key in LIMITS] for name in ("mu", "prediction"))
    axis = _axis(result, _limits(result, alone, [*pooled, *new]))
    if len(rows) > MAX_ROWS:
        order, rank = np.argsort(shrunken[:, 0]), np.arange(1, len(rows) + 1)
        marks: list[Mark] = [Points(shown(alone[order, 0]), rank, 3, colour="grey", label="Alone")]
        marks += [Line(shown(shrunken[order, i]), rank, width=0.3, alpha=0.5) for i in (1, 2)]
        marks += [Line(shown(shrunken[order, 0]), rank, label="Shrunken, with its interval"), Rule(shown(0.0))]
        return Plot([Panel(marks, axis, Axis("Rank"))], height=6)
    arms, write = studies.arm_texts(), _writer(result, alone)
    blank = [""] * len(arms)

    def study(i: int) -> Entry:
        left = [studies.labels[i], *(texts[i] for texts in arms.values())]
        right = [write(*alone[i]), write(*shrunken[i]), f"{rows[i]['weight']:.1%}"]
        return Entry("study", left, right, shown(alone[i]), shown(shrunken[i]), rows[i]["weight"])

    entries = [] if groups else [*map(study, range(len(rows))), Entry("heading")]
    for places, row in groups:
        bar, weight = [row[key] for key in LIMITS], f"{result.fit.shares[places].sum():.1%}"
        subtotal = Entry("pooled", ["Subgroup alone", *blank], ["", write(*bar), weight], shown(bar))
        entries += [Entry("heading", [row["subgroup"]]), *map(study, places), subtotal, Entry("heading")]
    totals = blank
    if studies.form in ("counts", "rates"):
        totals = ["{:.0f}/{:.10g}".format(*half) for half in studies.arms.sum(axis=1).reshape(2, 2)]
    entries.append(Entry("pooled", ["Pooled", *totals], ["", write(*pooled), "100%"], shown(pooled)))
    entries.append(Entry("prediction", ["New study"], ["", write(*new)], shown(new)))
    tau, i2, level = estimates["tau"], estimates["i2"], f"{100 * result.settings.level:g}%"
    under = {"counts": "\nevents/total", "rates": "\nevents/time", "means": "\nmean (sd), n"}.get(studies.form, "")
    return Forest(
        entries,
        ["Study", *(heading + under for heading in arms)],
        [f"Alone\n({level} CI)", f"Posterior\n({level} CrI)", "Weight"],
        axis,
        f"Heterogeneity: τ = {number(tau.median, 2)} ({number(tau.lower, 2)} to {number(tau.upper, 2)}), "
        f"I² = {i2.median:.0%} ({i2.lower:.0%} to {i2.upper:.0%})",
    )


def refits(result: Result, name: str, title: str, heading: str, rows: Sequence[Row]) -> Figure:
    """The pooled effect of each refit."""

    def content() -> Drawing:
        bars, shown = np.array([[row[key] for key in LIMITS] for row in rows]), result.studies.shown
        axis, write = _axis(result, _limits(result, bars, np.median(bars, axis=0))), _writer(result, bars)
        if len(rows) > MAX_ROWS:
            middle, low, high = shown(bars.T)
            return Plot([Panel([Intervals(np.arange(len(bars)), middle, low, high, width=0.3)], axis, Axis("Refit"))])
        entries = [
            Entry("study", [row["study"]], [write(*bar), number(row["tau_median"], 2)], shown(bar))
            for row, bar in zip(rows, bars, strict=True)
        ]
        return Forest(entries, [heading], [f"Pooled {result.studies.name}", "τ"], axis)

    return Figure(name, f"{title}: the pooled effect, with its {result.kind}.", content)


def funnel(result: Result) -> Figure:
    """Estimates against their standard errors."""

    def content() -> Plot:
        studies, shown = result.studies, result.studies.shown
        centre, tau = (float(result.fit[name].ppf(0.5)) for name in ("mu", "tau"))
        se = np.linspace(0, 1.08 * studies.se.max(), 60)
        marks: list[Mark] = [Rule(shown(0.0)), Rule(shown(centre), style="solid", colour=0, label="Pooled")]
        for side in (-result.z, result.z):
            marks.append(Line(shown(centre + side * se), se, "dashed", 1, colour="grey", label="Sampling error alone"))
            marks.append(Line(shown(centre + side * np.hypot(se, tau)), se, "dashed", 1, label="With heterogeneity"))
        marks.append(Points(shown(studies.estimate), studies.se, 22 if len(studies) < 200 else 4, colour="black"))
        return Plot([Panel(marks, _axis(result), Axis("Standard error", limits=(se[-1], 0)))])

    caption = f"Funnel plot, with limits for {100 * result.settings.level:g}% of studies. "
    return Figure("funnel", caption + "A gap on one side among the small studies may be publication bias.", content)


def heterogeneity(result: Result) -> Figure:
    """Tau before and after the data."""

    def content() -> Plot:
        prior, law = result.question.tau_prior, result.fit["tau"]
        top = 1.5 * min(float(law.ppf(0.99)), 5 * float(law.ppf(0.75)))
        axis = Axis(f"Tau, the sd of the {result.studies.scale} between studies", limits=(0, top))
        if isinstance(prior, Prior):
            return Plot([updating_panel(prior, law, axis)], height=2.8)
        x = np.linspace(0, top, 300)[1:]
        return Plot([Panel([Band(x, 0, law.pdf(x)), Line(x, law.pdf(x))], axis, Axis(ticks={}))], height=2.8)

    return Figure("heterogeneity", "Tau before and after the data. Where the curves agree, it is the prior's.", content)


def bubble(result: Result, moderators: Sequence[Moderator], index: int) -> Figure:
    """The studies against one moderator, with the fitted effect at the average of the others."""
    moderator, studies, shown = moderators[index], result.studies, result.studies.shown

    def content() -> Plot:
        before, size = 1 + sum(m.covariates.shape[1] for m in moderators[:index]), moderator.covariates.shape[1]
        values = moderator.values
        if moderator.levels:
            x, first = np.unique(values, return_index=True)
            at = moderator.covariates[first]
        else:
            x = np.linspace(values.min(), values.max(), 25)
            at = (x - values.mean())[:, None]
        rows = np.zeros((len(x), 1 + len(result.question.slope_priors)))
        rows[:, 0], rows[:, before : before + size] = 1, at
        fit = result.question.engine.fit(result.question.tau_prior, None, {str(i): row for i, row in enumerate(rows)})
        middle, low, high = shown(np.array([list(result.limits(fit[str(i)]).values()) for i in range(len(x))]).T)
        areas = 8 + min(350, 7000 / len(studies)) * result.fit.shares / result.fit.shares.max()
        marks: list[Mark] = [
            Rule(shown(0.0), False),
            Points(values, shown(studies.estimate), areas, hollow=True, colour="grey"),
        ]
        if moderator.levels:
            marks.append(Intervals(x + 0.15, middle, low, high, horizontal=False))
            axis = Axis(moderator.name, limits=(-0.5, len(x) - 0.4), ticks=dict(enumerate(moderator.levels)))
        else:
            marks, axis = [*marks, Band(x, low, high), Line(x, middle)], Axis(moderator.name)
        return Plot([Panel(marks, axis, _axis(result))])

    caption = f"Studies, sized by weight, against {moderator.name}, and the fitted effect with its {result.kind}."
    return Figure(f"bubble_{index + 1}" if index else "bubble", caption, content)
