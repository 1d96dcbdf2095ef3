"""The convergence section of a sampled fit's report."""

from collections.abc import Mapping, Sequence

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Empirical
from clinbayes.core.posterior import Posterior
from clinbayes.plots import Axis, Heat, Line, Mark, Panel, Plot, Rule
from clinbayes.reports.report import Block, Figure, Section
from clinbayes.workflow.diagnostics.statistics import autocorrelation, diagnostics_table, gelman_rubin

MAX_TABLED, MAX_DRAWN, MAX_CHAINS = 20, 4, 4


def diagnostics_section(posterior: Posterior, names: Sequence[str] = (), prefix: str = "") -> Section:
    """A table of the first 20 quantities in ``names``, and the classical plots of the first four.

    ``prefix`` keeps the table's and figures' names apart when a report holds several fits.
    """
    tabled = posterior.names(*names)[:MAX_TABLED]
    draws = {name: posterior.points(name).astype(float) for name in tabled}
    draws = {name: values for name, values in draws.items() if np.ptp(values) > 0}
    drawn = dict(list(draws.items())[:MAX_DRAWN])
    figures = [
        Figure(
            f"{prefix}traces",
            "Trace, density and autocorrelation of each chain. The chains should overlap with no trend.",
            lambda: Plot([p for item in drawn.items() for p in _mixing(*item)], columns=3, height=1.75),
        ),
        Figure(
            f"{prefix}running",
            "Running 2.5%, 50% and 97.5% quantiles of each chain, which should settle together, and the "
            "Gelman-Rubin statistic, which should fall under the dotted line.",
            lambda: Plot([p for item in drawn.items() for p in _settling(*item)], columns=2, height=1.75),
        ),
        Figure(
            f"{prefix}cross_correlation",
            "Posterior correlations. Strong ones slow a sampler, but are not a fault.",
            lambda: _correlations(draws),
        ),
    ]
    table = diagnostics_table(posterior, tabled, f"{prefix}diagnostics")
    blocks: list[Block] = [posterior.method, table, *figures[: min(len(draws), 2) + bool(draws)]]
    return Section("Convergence", blocks, detail=True, technical=True)


def _mixing(name: str, draws: Array) -> list[Panel]:
    chains = list(enumerate(draws[:MAX_CHAINS]))
    traces = [Line(np.arange(x.size), x, width=0.3, colour=i, alpha=0.6) for i, x in chains]
    densities = [Line(*Empirical(x[None]).curve(), width=1, colour=i, label=f"Chain {i + 1}") for i, x in chains]
    memory = [Line(np.arange(len(r)), r, width=1, colour=i) for i, r in enumerate(autocorrelation(draws[:MAX_CHAINS]))]
    return [
        Panel(traces, Axis("Draw"), title=name),
        Panel(densities, y=Axis(ticks={}), title="Density"),
        Panel([Rule(0, vertical=False), *memory], Axis("Lag"), title="Autocorrelation"),
    ]


def _settling(name: str, draws: Array) -> list[Panel]:
    ends = np.unique(np.linspace(min(50, draws.shape[1]), draws.shape[1], 40).astype(int))
    quantiles = np.array([np.quantile(draws[:MAX_CHAINS, :end], [0.025, 0.5, 0.975], axis=1) for end in ends])
    running: list[Mark] = [
        Line(ends, quantiles[:, :, i], width=1, colour=i, label=f"Chain {i + 1}") for i in range(quantiles.shape[2])
    ]
    shrinking = Line(ends, [gelman_rubin(draws[:, :end]) for end in ends], colour="black", width=1)
    return [
        Panel(running, Axis("Draws so far"), title=name),
        Panel([Rule(1.01, vertical=False, label="1.01"), shrinking], Axis("Draws so far"), title="Gelman-Rubin"),
    ]


def _correlations(draws: Mapping[str, Array]) -> Plot:
    index = np.arange(len(draws))
    matrix = np.corrcoef([values.ravel() for values in draws.values()])
    heat = Heat(index, index, matrix, limits=(-1, 1), diverging=True, label="Correlation")
    columns = Axis(ticks={i: str(i + 1) for i in range(len(draws))})
    rows = Axis(limits=(len(draws) - 0.5, -0.5), ticks={i: f"{name}  {i + 1}" for i, name in enumerate(draws)})
    return Plot([Panel([heat], columns, rows)], height=1.4 + 0.17 * len(draws))
