"""Slips in a table of studies that its own numbers suggest but cannot prove. Each gives a concern or nothing."""

from collections.abc import Sequence

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.text import number

_ENOUGH_POSITIVE = 8  # estimates, since fewer logarithms are often all above 0
_NEAR_ONE = 2  # as a factor
_FAR_BELOW, _ABOUT = 4, 3  # factors between a study's sd and the typical one, as typed and as corrected
_MOST_NAMED = 5


def ratios_as_logs(estimates: Array, header: str) -> list[str]:
    """Ratios are all positive and lie on both sides of 1, which logarithms do only if the effect is large."""
    if estimates.size < _ENOUGH_POSITIVE or not 0 < estimates.min() < 1 < estimates.max():
        return []
    if not 1 / _NEAR_ONE < np.median(estimates) < _NEAR_ONE:
        return []
    return [
        f"The column '{header}' was read as logarithms, but all {estimates.size:,} values are positive and lie around "
        "1, as the ratios themselves would. If they are ratios, these results are wrong. Say which they are with "
        "--scale ratio or --scale log."
    ]


def errors_as_sds(
    labels: Sequence[str], study: Array, means: Array, sds: Array, sizes: Array, standardised: bool
) -> list[str]:
    """Studies whose sd is far below the typical one, and about right for a standard error. Arrays are by arm."""
    arms, level = np.bincount(study), np.zeros(len(labels))
    sd, size = np.sqrt(np.bincount(study, sds**2) / arms), np.bincount(study, sizes) / arms
    np.maximum.at(level, study, np.abs(means))
    typical = float(np.median(sd))
    expected = np.full(len(labels), typical)
    if (standardised or (means > 0).all()) and np.median(level):
        # Smaller values vary less, whether they are of a positive quantity or on another scale.
        expected *= np.minimum(1, level / np.median(level))
    corrected = sd * np.sqrt(size)
    suspect = (sd < expected / _FAR_BELOW) & (expected / _ABOUT < corrected) & (corrected < typical * _ABOUT)
    return [
        f"The study '{labels[i]}' may give standard errors in place of SDs. Its SD is about {number(sd[i], 2)}, where "
        f"{number(typical, 2)} is typical; as a standard error, it would mean an SD of {number(corrected[i], 2)}. If "
        f"so, the study's {'effect' if standardised else 'precision'} is overstated."
        for i in np.flatnonzero(suspect)[:_MOST_NAMED]
    ]
