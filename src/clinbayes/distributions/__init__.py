"""The law of one quantity, however it is known: by formula, on a grid, or by points."""

from clinbayes.distributions.base import Distribution, Estimate, Probability, Summary
from clinbayes.distributions.empirical import Empirical
from clinbayes.distributions.grid import Grid
from clinbayes.distributions.mapped import Mapped

__all__ = ["Distribution", "Empirical", "Estimate", "Grid", "Mapped", "Probability", "Summary"]
