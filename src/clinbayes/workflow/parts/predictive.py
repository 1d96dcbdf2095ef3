"""The predictive check as a section, with its figure and its concerns."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from clinbayes.core.text import number, p_value
from clinbayes.plots import Axis, Band, Intervals, Line, Panel, Plot, Points
from clinbayes.reports.report import Block, Figure, Later, Row, Section, Table
from clinbayes.workflow.comparison.discrepancies import FEW
from clinbayes.workflow.comparison.predictive import (
    Repeats,
    Statistics,
    repeats_of,
    statistic_row,
    table_of,
    why_not_simulated,
)
from clinbayes.workflow.fit import Fit

FALSE_ALARM = 0.02  # shared among all the statistics of a report
_METHODS = "We compared the data with replicates simulated from the fitted model (a posterior predictive check)."
_DRAWN_REPEATS, _MOST_PANELS, _CURVE_POINTS = 400, 6, 80


@dataclass(frozen=True)
class PredictiveCheck:
    """What is particular to one analysis's predictive check.

    Attributes
    ----------
    new
        Free variables to draw afresh from their population. By default those with one element for each observation,
        which would otherwise follow any data.
    statistics
        Further statistics of each observed variable, by label.
    suited
        Whether to include the statistics that suit the kind of variable.
    detail
        Whether the terminal leaves the section out. Its concerns are always shown.
    repeats
        A fast path's own simulation of the repeats. It needs no PyMC, so the terminal and the JSON hold the check.
    judged
        Whether a misfit is a concern. It is not where the answer holds without the model's fit, as for a large trial.
    labels
        By observed variable, what a reader sees in place of its name.
    """

    new: Collection[str] | None = None
    statistics: Statistics = field(default_factory=dict)
    suited: bool = True
    detail: bool = False
    repeats: Callable[[Fit], list[Repeats]] | None = None
    judged: bool = True
    labels: Mapping[str, str] = field(default_factory=dict)


def predictive_section(fit: Fit, check: PredictiveCheck) -> Section:
    """Nothing is simulated until the section or its concerns are read."""
    blocks = Later(lambda: _blocks(fit, check))

    def concerns() -> Iterator[str]:
        return (concern for block in blocks if isinstance(block, Table) for concern in _concerns(block.rows))

    doubts = Later(concerns) if check.judged else ()
    return Section("Predictive check", blocks, check.detail, doubts, _METHODS, technical=True)


def _blocks(fit: Fit, check: PredictiveCheck) -> list[Block]:
    if check.repeats:
        return _compared(fit, check, check.repeats(fit), new=False)
    if reason := why_not_simulated(fit.model):
        return [f"There is no predictive check, because {reason}", table_of([], fit.settings)]
    new = _one_for_each_observation(fit) if check.new is None else check.new
    try:
        repeats = repeats_of(fit.model, fit.posterior, new, fit.settings.seed)
    except (NotImplementedError, ValueError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        return [
            f"There is no predictive check, because the data cannot be simulated: {cause}.",
            table_of([], fit.settings),
        ]
    return _compared(fit, check, repeats, bool(new))


def _compared(fit: Fit, check: PredictiveCheck, repeats: Sequence[Repeats], new: bool) -> list[Block]:
    labels = {} if fit.own else check.labels
    with np.errstate(all="ignore"):
        rows = [
            statistic_row(each.variable, statistic, fit.settings, labels.get(each.variable, ""))
            for each in repeats
            for statistic in (*(each.suited() if check.suited else ()), *each.measured(check.statistics))
        ]
    blocks: list[Block] = [table_of(rows, fit.settings)]
    if new:
        blocks.append("Each repeat has new units, drawn from the fitted population.")
    named = [replace(each, variable=labels.get(each.variable, each.variable)) for each in repeats]
    return blocks + _figure(named, fit.settings.level)


def _one_for_each_observation(fit: Fit) -> list[str]:
    from clinbayes.engines.tensor.stated import observations
    from clinbayes.engines.tensor.structure import unit_effects, value_of

    shapes = {seen.shape for seen in observations(fit.model).values() if seen.ndim}
    return [name for name in unit_effects(fit.model) if tuple(value_of(fit.model[name].shape)) in shapes]


def _concerns(rows: Sequence[Row]) -> Iterator[str]:
    """One sentence for each observed variable, on its worst statistic."""
    failed = sorted((row for row in rows if row["p"] < FALSE_ALARM / len(rows)), key=_excess, reverse=True)
    for variable in dict.fromkeys(row["variable"] for row in failed):
        row = next(row for row in failed if row["variable"] == variable)
        subject = row["quantity"].removesuffix(f": {row['statistic']}")
        seen, lower, upper = (_written(row[key]) for key in ("observed", "lower", "upper"))
        yield (
            f"The model fails its predictive check on {subject!r}, so its estimates and intervals may mislead: the "
            f"{row['statistic']} is {seen}, where the model expects {lower} to {upper} (p {p_value(row['p'])})."
        )


def _excess(row: Row) -> float:
    """How far a statistic lies outside its interval, in widths of that interval."""
    beyond = max(row["observed"] - row["upper"], row["lower"] - row["observed"])
    return beyond / ((row["upper"] - row["lower"]) or 1)


def _written(value: float) -> str:
    return f"{value:,}" if isinstance(value, int | np.integer) else number(value)


def _figure(repeats: Sequence[Repeats], level: float) -> list[Block]:
    # Only what is drawn is kept, since the repeats of a large study take much memory.
    tails = [0.5 - level / 2, 0.5 + level / 2]
    with np.errstate(all="ignore"):
        panels = [panel for each in repeats for panel in _panels(each, tails)]
    if not panels:
        return []
    caption = f"The data seen, beside the central {100 * level:g}% of repeats simulated from the fitted model."
    return [Figure("predictive_check", caption, lambda: Plot(panels[:_MOST_PANELS], columns=2, height=2.7))]


def _panels(repeats: Repeats, tails: Sequence[float]) -> Iterator[Panel]:
    variable, sets = repeats.variable, repeats.flat[: _DRAWN_REPEATS + 1]
    if sets.shape[1] > FEW and np.unique(sets[0]).size > 2:
        ordered = np.sort(sets, axis=1)
        low, high = np.quantile(ordered[1:, [0, -1]], 0.5, axis=0)
        x = np.linspace(min(low, ordered[0, 0]), max(high, ordered[0, -1]), _CURVE_POINTS)
        shares = np.array([np.searchsorted(each, x, "right") for each in ordered]) / sets.shape[1]
        marks = [Band(x, *np.quantile(shares[1:], tails, axis=0)), Line(x, shares[0], colour="black", label="Observed")]
        yield Panel(marks, Axis(variable), Axis("Share at or below", percent=True))
    if groups := repeats.by_prediction:
        means = np.array([sets[:, group].mean(axis=1) for group in groups]).T
        place, (lower, middle, upper) = (
            np.arange(1, len(groups) + 1),
            np.quantile(means[1:], [tails[0], 0.5, tails[1]], 0),
        )
        expected = Intervals(place, middle, lower, upper, horizontal=False, label="Repeats")
        x_axis = Axis("Group, from the lowest predictions to the highest", ticks={i: str(i) for i in place.tolist()})
        seen = Points(place, means[0], 30, "x", colour="black", label="Observed mean")
        yield Panel([expected, seen], x_axis, Axis(f"Mean of {variable}"))
