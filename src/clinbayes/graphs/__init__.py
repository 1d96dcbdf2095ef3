"""Graphical models: what a PyMC model or an edge list says about conditional independence."""

from clinbayes.graphs.dag import DAG, dag
from clinbayes.graphs.decomposable import Ranking, rank_decomposable
from clinbayes.graphs.figures import dag_figure, dag_section, graph_figure
from clinbayes.graphs.undirected import cliques, markov_statements, separated

__all__ = [
    "DAG",
    "Ranking",
    "cliques",
    "dag",
    "dag_figure",
    "dag_section",
    "graph_figure",
    "markov_statements",
    "rank_decomposable",
    "separated",
]
