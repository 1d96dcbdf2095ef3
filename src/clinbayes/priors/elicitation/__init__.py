"""Priors fitted to judgements: quantiles, moments, published values, or chips in bins."""

from clinbayes.priors.elicitation.families import Support, as_support
from clinbayes.priors.elicitation.fit import (
    FittedPrior,
    from_chips,
    from_moments,
    from_quantiles,
    from_range,
    from_values,
)

__all__ = [
    "FittedPrior",
    "Support",
    "as_support",
    "from_chips",
    "from_moments",
    "from_quantiles",
    "from_range",
    "from_values",
]
