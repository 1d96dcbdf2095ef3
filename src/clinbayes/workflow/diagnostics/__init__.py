"""Convergence diagnostics as tables and figures, from ArviZ wherever it has them."""

from clinbayes.workflow.diagnostics.section import diagnostics_section
from clinbayes.workflow.diagnostics.statistics import autocorrelation, diagnostics_table, gelman_rubin, geweke

__all__ = ["autocorrelation", "diagnostics_section", "diagnostics_table", "gelman_rubin", "geweke"]
