"""Graphs as parts of a report. Nothing is loaded or laid out until a figure is drawn."""

from collections.abc import Mapping
from typing import Any

from clinbayes.plots import Network
from clinbayes.reports.report import Figure, Section, Table


def dag_figure(source: Any, name: str = "dag") -> Figure:
    """The figure of a DAG, of a PyMC model, or of the model that a function will return."""

    def content() -> Network:
        from clinbayes.teaching.graphs.directed import DAG, dag
        from clinbayes.teaching.graphs.layout import layered

        return layered((source if isinstance(source, DAG) else dag(source() if callable(source) else source)).graph)

    caption = (
        "The model's graph. Rounded nodes are random, shaded if observed; square ones are computed from their "
        "parents. A plate repeats what it holds."
    )
    return Figure(name, caption, content)


def dag_section(model: Any, prefix: str = "") -> Section:
    """A model's graph, its factorisation, and each unknown's full conditional and Markov blanket."""
    from clinbayes.teaching.graphs.directed import dag

    graph = dag(model)
    return Section("Graph", [dag_figure(graph, f"{prefix}dag"), conditionals_table(graph, prefix)], detail=True)


def conditionals_table(source: Any, prefix: str = "") -> Table:
    """The factorisation of a DAG or a PyMC model, and each unknown's full conditional and Markov blanket."""
    from clinbayes.teaching.graphs.directed import DAG, dag

    graph = source if isinstance(source, DAG) else dag(source)
    rows = [
        {"variable": v, "factors": " ".join(graph.full_conditional(v)), "blanket": ", ".join(sorted(graph.blanket(v)))}
        for v, kind in graph.stochastic.nodes(data="kind")
        if kind not in ("observed", "potential")
    ]
    columns = {"Variable": "variable", "Full conditional, up to a constant": "factors", "Markov blanket": "blanket"}
    return Table(f"{prefix}conditionals", f"The joint density is {graph.factorisation()}.", rows, columns)


def graph_figure(graph: Any, name: str, caption: str, labels: Mapping[str, str] | None = None) -> Figure:
    """The figure of an undirected graph. An edge's ``weight``, from 0 to 1, sets its width and is written on it."""
    from clinbayes.teaching.graphs.layout import circular

    return Figure(name, caption, lambda: circular(graph, labels or {}))
