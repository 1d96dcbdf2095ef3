"""Tables and panels that many reports share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Empirical, Probability, Summary
from clinbayes.core.settings import Settings
from clinbayes.plots import Axis, Band, Intervals, Line, Mark, Panel, Plot, Region, Rule
from clinbayes.priors.chances import Chance
from clinbayes.reports.report import QuantityColumn, Row, Table, interval_cell

_PRIOR_CELLS = 100
_ROUGH = 0.001  # a simulated prior probability with a larger error is written in whole per cent


def either_side(name: str, distribution: Distribution, thresholds: Iterable[float]) -> dict[str, Probability]:
    """The probabilities ``"rr < 1"`` and ``"rr > 1"`` for each threshold."""
    probabilities = {}
    for threshold in thresholds:
        probabilities[f"{name} < {threshold:.10g}"] = distribution.probability(below=threshold)
        probabilities[f"{name} > {threshold:.10g}"] = distribution.probability(above=threshold)
    return probabilities


def before_and_after(event: str) -> Callable[[Row], str]:
    """A column that writes ``50.0% → 95.2%`` from the keys ``"prior <event>"`` and ``"<event>"``."""
    return lambda row: f"{prior_probability_text(row[f'prior {event}'])} → {row[event]!s:>5}"


def prior_probability_text(probability: Probability | None) -> str:
    """A probability before the data, to the precision that it is known; a dash if the prior cannot be simulated."""
    if probability is None:
        return "–"
    return f"{probability.value:.0%}" if probability.error > _ROUGH else str(probability)


def each_alone(column: QuantityColumn) -> Callable[[Row], str]:
    """The column for a table whose rows are different quantities, so that each has the decimals that suit it."""
    return column.__call__


def estimates_table(summaries: Mapping[str, Summary], name: str = "estimates", mode: bool = False) -> Table:
    """One row for each labelled summary."""
    rows = [
        {"quantity": label, **summary.row(), **({"mode": summary.mode} if mode else {})}
        for label, summary in summaries.items()
    ]
    kind = next(iter(summaries.values())).kind
    centres = {"Mode": "mode"} if mode else {}
    return Table(
        name,
        "",
        rows,
        {
            "Quantity": "quantity",
            f"Median ({kind})": each_alone(interval_cell()),
            "Mean": "mean",
            **centres,
            "SD": "sd",
        },
    )


def surprise(prior: Distribution, tails: Callable[[Array], Array]) -> float:
    """The two-sided predictive probability of data as extreme as those seen (Box's p-value).

    ``tails(values)`` gives P(data <= seen) and P(data >= seen) at each value of the parameter.
    """
    return float(min(1, 2 * prior.expect(tails).min()))


def threshold_rules(thresholds: Iterable[float], x: Axis) -> list[Mark]:
    """A labelled line at each threshold."""
    sign = "%" if x.percent and "percentage points" not in x.label else ""
    scale = 100 if x.percent else 1
    no_effect = float(x.log) if x.favours and x.no_effect is None else x.no_effect
    labels = {at: "No effect" if at == no_effect else "" for at in thresholds}
    word = "Threshold " if list(labels.values()).count("") == 1 else ""  # several would be crowded
    return [Rule(at, label=label or f"{word}{scale * at:.6g}{sign}") for at, label in labels.items()]


def updating_panel(
    prior: Distribution | None,
    posterior: Distribution,
    x: Axis,
    title: str = "",
    rules: Iterable[float] = (),
    shaded: tuple[str, float, str] | None = None,
) -> Panel:
    """A prior and its posterior. With ``x.log`` both are distributions of a logarithm, drawn over the ratio.

    ``shaded`` is a side (``"<"`` or ``">"``), a threshold, and the words to write on that part of the posterior.
    """
    show, back = (np.exp, np.log) if x.log else (np.positive, np.positive)
    low, high = back(np.array(x.limits, float)) if x.limits else posterior.ppf(np.array([1e-4, 1 - 1e-4]))
    grid = np.unique(np.r_[np.linspace(low, high, 300), np.clip(posterior.curve()[0], low, high)])[1:-1]
    before, after = _density(prior, grid) if prior else np.zeros(1), posterior.pdf(grid)
    # A density that is infinite at a bound would flatten the rest.
    inner = np.linspace(0.05, 0.95, 50)
    top = max(posterior.pdf(posterior.ppf(inner)).max(), np.quantile(before, 0.9))
    area: Mark = Band(show(grid), 0, after)
    if shaded:
        side, threshold, words = shaded
        edge = np.clip(back(threshold), low, high)
        part = np.clip(grid, None, edge) if side == "<" else np.clip(grid, edge, None)
        area = Region(show(part), np.interp(part, grid, after), label=words)
    lines = threshold_rules(rules, x)
    marks: list[Mark] = [
        *lines,
        *([Line(show(grid), before, style="dashed", colour=1, label="Prior")] if prior else []),
        area,
        Line(show(grid), after, label="Posterior"),
    ]
    axis = replace(x, limits=(float(show(low)), float(show(high))))
    return Panel(marks, axis, Axis(limits=(0, (1.25 if lines else 1.15) * top), ticks={}), title)


def _density(prior: Distribution, grid: Array) -> Array:
    """Draws from a wide prior are smoothed within the range shown, as smoothing them all would blur that range away."""
    if not isinstance(prior, Empirical):
        return prior.pdf(grid)
    edges = np.linspace(grid[0], grid[-1], _PRIOR_CELLS + 1)
    middles, heights = (edges[1:] + edges[:-1]) / 2, np.diff(prior.cdf(edges)) / np.diff(edges)
    bandwidth = max(min(np.ptp(grid), np.ptp(prior.ppf(np.array([0.1, 0.9])))) / 10, edges[1] - edges[0])
    weights = np.exp(-0.5 * ((grid[:, None] - middles) / bandwidth) ** 2)
    return weights @ heights / weights.sum(axis=1)


def intervals_plot(summaries: Mapping[str, Summary], x: Axis, rules: Iterable[float] = ()) -> Plot:
    """Labelled medians and intervals, from the top down."""
    bars = np.array([(summary.median, summary.lower, summary.upper) for summary in summaries.values()])
    marks = [*threshold_rules(rules, x), Intervals(np.arange(len(bars)), *bars.T)]
    y = Axis(limits=(len(bars) - 0.4, -1.2 if len(marks) > 1 else -0.6), ticks=dict(enumerate(summaries)))
    return Plot([Panel(marks, x, y)], height=1 + 0.3 * len(bars))


def chances_table(chances: Mapping[str, Chance], settings: Settings) -> Table:
    """How each input was read."""
    levels = np.array([0.5, 0.5 - settings.level / 2, 0.5 + settings.level / 2])
    rows = [
        {
            "input": name,
            "given": str(chance),
            **dict(zip(("median", "lower", "upper"), chance.ppf(levels), strict=True)),
        }
        for name, chance in chances.items()
    ]
    spread = interval_cell(scale=100)
    heading = f"Median ({100 * settings.level:g}% equal-tailed), %"
    return Table(
        "inputs",
        "",
        rows,
        {"Input": "input", "Read as": "given", heading: lambda row: spread(row) if row["lower"] < row["upper"] else ""},
    )
