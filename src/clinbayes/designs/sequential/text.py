"""For `multiarm`."""

from clinbayes.designs.monitoring.display import chance_cell, plus_or_minus, share

__all__ = ["chance_cell", "plus_or_minus", "share"]
