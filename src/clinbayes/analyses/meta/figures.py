"""The meta-analysis's figures."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from clinbayes.analyses.meta.first_page import subject
from clinbayes.analyses.meta.moderators import Moderator
from clinbayes.analyses.meta.result import LIMITS, Result
from clinbayes.analyses.meta.studies import Studies
from clinbayes.analyses.meta.study_table import NOT_ESTIMABLE, alone
from clinbayes.core.arrays import Array
from clinbayes.core.text import capital
from clinbayes.plots import Axis, Band, Drawing, Intervals, Line, Mark, Panel, Plot, Points, Rule
from clinbayes.plots.forest import Entry, Forest
from clinbayes.reports.report import Figure, Row
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.estimates import posterior_figure
from clinbayes.workflow.quantities import Quantity

MAX_ROWS = 200
_CURVE_POINTS = 25


def effect_axis(result: Result, limits: Sequence[float] | None = None) -> Axis:
    """The measure as it is shown, between ``limits`` of the analysis scale."""
    studies = result.studies
    ends = None if limits is None else tuple(studies.shown(np.array(limits)).tolist())
    return Axis(result.heading, studies.logged, studies.percent, ends, favours=result.favours)


def _null(studies: Studies, vertical: bool = True) -> list[Mark]:
    return [] if studies.one_arm else [Rule(studies.shown(0.0), vertical, label="No effect")]


def _limits(studies: Studies, bars: Array, core: Sequence[float] | Array) -> tuple[float, float]:
    """Room for no effect, the ``core`` and every estimate, and for the intervals unless they are very long."""
    kept = np.r_[core, bars[np.isfinite(bars[:, 0]), 0], [] if studies.one_arm else [0]]
    low, high = kept.min(), kept.max()
    span = high - low
    low, high = max(min(low, bars.min()), low - 0.3 * span), min(max(high, bars.max()), high + 0.3 * span)
    low, high = low - 0.04 * span, high + 0.04 * span
    if studies.measure == "proportion":  # The axis is linear, so it may as well reach an end that is near.
        first, last = studies.shown(np.array([low, high]))
        return -np.inf if first < last / 5 else low, np.inf if 1 - last < (1 - first) / 5 else high
    return (max(low, -12), min(high, 12)) if studies.ratio and low < 12 and high > -12 else (low, high)


def _written(result: Result, bar: Sequence[float] | Array) -> str:
    return result.text(bar[0], bar[1], bar[2], sign=False).replace("-", "−")


def forest_caption(result: Result, shrunken: bool = False) -> str:
    """What the forest plot's marks mean."""
    about = f"{capital(subject(result))} in each study"
    if len(result.studies) > MAX_ROWS:
        return f"{about}: its own estimate, and that estimate shrunken by what the other studies show, in rank order."
    circles = "Circles are those estimates shrunken by what the other studies show. " * shrunken
    new = " and the bar is the prediction for a new study, each" if "prediction" in result.names else ","
    return (
        f"{about} and pooled. {_squares(result)} {circles}The diamond is the pooled result{new} with its {result.kind}."
    ) + f" The line is at the pooled {result.studies.name}." * result.studies.one_arm


def _squares(result: Result) -> str:
    sized, level = "" if result.fit.own else " sized by weight,", 100 * result.settings.level
    return f"Squares are the studies' own estimates,{sized} with {level:g}% confidence intervals."


@dataclass(frozen=True)
class _Rows:
    """Makes the entries of a forest plot for one result. With ``shrunken`` bars, those have a column of their own."""

    result: Result
    write: Callable[[Sequence[float] | Array], str]
    shrunken: Array | None = None

    @cached_property
    def own(self) -> Array:
        return alone(self.result.studies, self.result.settings.level)

    @cached_property
    def arms(self) -> dict[str, list[str]]:
        return self.result.studies.arm_texts(self.result.settings)

    def studies(self, places: Iterable[int]) -> Iterator[Entry]:
        studies, shares = self.result.studies, self.result.shares
        empty = studies.without_events
        for i in places:
            left = [studies.labels[i], *(texts[i] for texts in self.arms.values())]
            own, bar = (NOT_ESTIMABLE, None) if empty[i] else (self.write(self.own[i]), studies.shown(self.own[i]))
            right, circle = [own], None
            if self.shrunken is not None:
                right, circle = [own, self.write(self.shrunken[i])], studies.shown(self.shrunken[i])
            yield Entry("study", left, [*right, *self._weight(i)], bar, circle, 1 if shares is None else shares[i])

    def pooled(self, label: str, bar: Sequence[float], places: Any = slice(None)) -> Entry:
        studies, totals = self.result.studies, [""] * len(self.arms)
        if studies.counted:
            totals = ["{:.0f}/{:.10g}".format(*half) for half in studies.arms[:, places].sum(axis=1).reshape(-1, 2)]
        return Entry("pooled", [label, *totals], [*self._texts(bar), *self._weight(places)], studies.shown(bar))

    def prediction(self, bar: Sequence[float]) -> Entry:
        return Entry("prediction", ["New study"], self._texts(bar), self.result.studies.shown(bar))

    def headings(self) -> tuple[list[str], list[str]]:
        """Those of the columns on the left and on the right."""
        result, studies = self.result, self.result.studies
        level, unit = f"{100 * result.settings.level:g}%", ", %" * (studies.measure == "proportion")
        under = {"binomial": "events/total", "poisson": "events/time", "": "mean (SD), n"}[studies.counted]
        right = [f"{studies.name.capitalize()}{unit}\n({level} interval)"]
        if self.shrunken is not None:
            right = [f"Study alone{unit}\n({level} CI)", f"Shrunken{unit}\n({level} CrI)"]
        left = ["Study", *(f"{heading}\n{under}" for heading in self.arms)]
        return left, right + ["Weight"] * (result.shares is not None)

    def _texts(self, bar: Sequence[float]) -> list[str]:
        return [self.write(bar)] if self.shrunken is None else ["", self.write(bar)]

    def _weight(self, places: Any) -> list[str]:
        shares = self.result.shares
        return [] if shares is None else [f"{shares[places].sum():.1%}".replace("100.0", "100")]


def forest(
    result: Result, spread: Sequence[Quantity], groups: Sequence[tuple[Array, Row]], rows: Sequence[Row] | None = None
) -> Drawing:
    """A journal's forest plot, with the shrunken estimates of any ``rows``; or for many studies a caterpillar plot."""
    studies = result.studies
    shrunken = None if rows is None else np.array([[row[key] for key in LIMITS] for row in rows])
    make = _Rows(result, partial(_written, result), shrunken)
    pooled, *new = ([*result.limits(result.posterior[name]).values()] for name in result.shown)
    axis = effect_axis(result, _limits(studies, make.own, np.ravel([pooled, *new])))
    if shrunken is not None and len(studies) > MAX_ROWS:
        return _caterpillar(studies, make.own, shrunken, axis)
    entries = [] if groups else [*make.studies(range(len(studies))), Entry("heading")]
    for places, row in groups:
        subtotal = make.pooled("Subgroup pooled", [row[key] for key in LIMITS], places)
        entries += [Entry("heading", [row["heading"]]), *make.studies(places), subtotal, Entry("heading")]
    entries += [make.pooled("Pooled", pooled), *map(make.prediction, new)]
    line = float(studies.shown(pooled[0])) if studies.one_arm else None
    return Forest(entries, *make.headings(), axis, _footnote(result, spread), line)


def separate_forest(first: Result, results: Mapping[str, Result]) -> Figure:
    """The studies of subgroups that have no overall result. Numbers are written as for the ``first``."""

    def content() -> Forest:
        makers = {name: _Rows(result, partial(_written, first)) for name, result in results.items()}
        pooled = {name: [*first.limits(result.posterior["mu"]).values()] for name, result in results.items()}
        entries: list[Entry] = []
        for name, make in makers.items():
            subtotal = make.pooled("Subgroup pooled", pooled[name])
            entries += [Entry("heading", [name]), *make.studies(range(len(make.own))), subtotal, Entry("heading")]
        bars = np.vstack([make.own for make in makers.values()])
        axis = effect_axis(first, _limits(first.studies, bars, np.ravel([*pooled.values()])))
        return Forest(entries[:-1], *_Rows(first, str).headings(), axis)

    caption = (
        f"{capital(subject(first))} in each study and subgroup. {_squares(first)} Each diamond is one subgroup's "
        f"pooled result, with its {first.kind}. The weights are within each subgroup."
    )
    return Figure("studies_forest", caption, content)


def _caterpillar(studies: Studies, own: Array, shrunken: Array, axis: Axis) -> Plot:
    order, rank, shown = np.argsort(shrunken[:, 0]), np.arange(1, len(own) + 1), studies.shown
    marks: list[Mark] = [Points(shown(own[order, 0]), rank, 3, colour="grey", label="Study alone")]
    marks += [Line(shown(shrunken[order, i]), rank, width=0.3, alpha=0.5) for i in (1, 2)]
    marks += [Line(shown(shrunken[order, 0]), rank, label="Shrunken, with its interval"), *_null(studies)]
    return Plot([Panel(marks, axis, Axis("Rank"))], height=6)


def _footnote(result: Result, spread: Sequence[Quantity]) -> str:
    scale = result.question.modelled.studies.scale
    styles: list[tuple[str, Callable[[float], str]]] = [
        ("tau" if result.fit.own else f"SD of the {scale}", result.tau_text),
        ("I²", "{:.0%}".format),
    ]
    texts = []
    for quantity, (symbol, write) in zip(spread, styles, strict=False):
        found = quantity.summary(result.fit)
        texts.append(f"{symbol} = {write(found.median)} ({write(found.lower)} to {write(found.upper)})")
    return f"Heterogeneity: {', '.join(texts)}" if texts else ""


def refits(result: Result, name: str, title: str, heading: str, rows: Sequence[Row]) -> Figure:
    """The pooled effect of each refit."""

    def content() -> Drawing:
        bars, shown = np.array([[row[key] for key in LIMITS] for row in rows]), result.studies.shown
        studies, typical = result.studies, np.median(bars, axis=0)
        axis, write = effect_axis(result, _limits(studies, bars, typical)), partial(_written, result)
        if len(rows) > MAX_ROWS:
            middle, low, high = shown(bars.T)
            return Plot([Panel([Intervals(np.arange(len(bars)), middle, low, high, width=0.3)], axis, Axis("Refit"))])
        entries = [
            Entry("study", [row["study"]], [write(bar), result.tau_text(row["tau_median"])], shown(bar))
            for row, bar in zip(rows, bars, strict=True)
        ]
        pooled = f"Pooled {studies.name}{', %' * (studies.measure == 'proportion')}"
        line = float(shown(result.posterior["mu"].ppf(0.5))) if studies.one_arm else None
        return Forest(entries, [heading], [pooled, "Tau"], axis, line=line)

    return Figure(name, f"{title}: the pooled {result.studies.name}, with its {result.kind}.", content)


def funnel(result: Result) -> Figure:
    """Estimates against their standard errors, with the limits that the standard model's heterogeneity adds."""

    def content() -> Plot:
        own = result.fit.own
        modelled = result if own else replace(result, question=result.question.modelled)
        studies = modelled.studies
        if not studies.without_events.all():
            studies = studies.take(np.flatnonzero(~studies.without_events))
        centre = float(result.posterior["mu" if own else result.studies.centre].ppf(0.5))
        shown, se = studies.shown, np.linspace(0, 1.08 * studies.se.max(), 60)
        marks: list[Mark] = [*_null(studies), Rule(shown(centre), style="solid", colour=0, label="Pooled")]
        for side in (-result.z, result.z):
            marks.append(Line(shown(centre + side * se), se, "dashed", 1, colour="grey", label="Sampling error alone"))
            if not own:
                total = np.hypot(se, result.posterior["tau"].ppf(0.5))
                marks.append(Line(shown(centre + side * total), se, "dashed", 1, label="With heterogeneity"))
        marks.append(Points(shown(studies.estimate), studies.se, 22 if len(studies) < MAX_ROWS else 4, colour="black"))
        return Plot(
            [Panel(marks, effect_axis(modelled), Axis("Standard error", percent=studies.in_points, limits=(se[-1], 0)))]
        )

    caption = f"Funnel plot, with limits for {100 * result.settings.level:g}% of studies. "
    if result.studies.one_arm:
        caption += "Fewer events mean a larger standard error, so a lopsided plot does not show publication bias."
    else:
        caption += "A gap on one side among the small studies may be publication bias."
    return Figure("funnel", caption, content)


def heterogeneity(fit: Fit, tau: Sequence[Quantity]) -> list[Figure]:
    """Tau before and after the data, if the model has it."""
    caption = (
        "The between-study SD (tau) before and after the data. Where the curves agree, the data add little to the "
        "prior."
    )
    return [replace(posterior_figure(fit, tau, "heterogeneity"), caption=caption, technical=True)] if tau else []


def bubble(result: Result, moderators: Sequence[Moderator], index: int) -> Figure:
    """The studies against one moderator, with the fitted effect at the average of the others."""
    moderator, studies, shown = moderators[index], result.studies, result.studies.shown
    block = moderator.block
    name = next(iter(block.effects)) if moderator.linear else moderator.name

    def content() -> Plot:
        distinct, first = np.unique(np.asarray(block.values), return_index=True)
        x = distinct if block.levels else np.linspace(distinct[0], distinct[-1], _CURVE_POINTS)
        rows, start = (
            np.zeros((len(x), 1 + len(studies.contrasts))),
            sum(m.block.x.shape[1] for m in moderators[:index]),
        )
        rows[:, 0] = 1
        for place, column in enumerate(block.x[first].T, start=1 + start):
            rows[:, place] = np.interp(x, distinct, column)
        fit = result.question.engine.fit(result.question.tau_prior, None, {str(i): row for i, row in enumerate(rows)})
        middle, low, high = shown(np.array([[*result.limits(fit[f"effect[{i}]"]).values()] for i in range(len(x))]).T)
        shares = np.asarray(result.shares)
        areas = 8 + min(350, 7000 / len(studies)) * shares / shares.max()
        marks = [
            *_null(studies, False),
            Points(block.values, shown(studies.estimate), areas, hollow=True, colour="grey"),
        ]
        if block.levels:
            marks.append(Intervals(x + 0.15, middle, low, high, horizontal=False))
            axis = Axis(capital(name), limits=(-0.5, len(x) - 0.4), ticks=dict(enumerate(block.levels)))
        else:
            marks, axis = [*marks, Band(x, low, high), Line(x, middle)], Axis(capital(name))
        return Plot([Panel(marks, axis, replace(effect_axis(result), favours=None))])

    caption = f"Studies, sized by weight, against {name}, and the fitted {studies.name} with its {result.kind}."
    return Figure(f"bubble_{index + 1}" if index else "bubble", caption, content)
