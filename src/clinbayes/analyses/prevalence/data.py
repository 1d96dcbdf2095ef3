"""A survey, and the test that it used."""

from dataclasses import dataclass

from clinbayes.core.arrays import Numeric
from clinbayes.priors.chances import Chance
from clinbayes.tables.counts import Counts


@dataclass(frozen=True)
class Survey:
    """The positive results among the people tested, and what is known of the test."""

    counts: Counts
    sensitivity: Chance
    specificity: Chance


def share_positive(prevalence: Numeric, sensitivity: Numeric, specificity: Numeric) -> Numeric:
    """The true positives and the false ones."""
    return prevalence * sensitivity + (1 - prevalence) * (1 - specificity)
