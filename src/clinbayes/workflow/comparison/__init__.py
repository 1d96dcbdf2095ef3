"""Comparing models with each other and with the data, and the units of a hierarchy with each other."""

from clinbayes.workflow.comparison.criteria import Criteria, criteria, criteria_table
from clinbayes.workflow.comparison.predictive import predictive_check, predictive_table
from clinbayes.workflow.comparison.replication import replicate
from clinbayes.workflow.comparison.units import caterpillar, rank_cell, rank_rows, shrinkage, summary_rows

__all__ = [
    "Criteria",
    "caterpillar",
    "criteria",
    "criteria_table",
    "predictive_check",
    "predictive_table",
    "rank_cell",
    "rank_rows",
    "replicate",
    "shrinkage",
    "summary_rows",
]
