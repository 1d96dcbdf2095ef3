"""The distribution of one quantity, however it is known: by formula, on a grid, or by points."""

from clinbayes.core.distributions.base import Distribution, Estimate, Probability, Summary
from clinbayes.core.distributions.empirical import Empirical
from clinbayes.core.distributions.grid import Grid
from clinbayes.core.distributions.mapped import Mapped

__all__ = ["Distribution", "Empirical", "Estimate", "Grid", "Mapped", "Probability", "Summary"]
