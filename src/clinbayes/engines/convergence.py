"""The verdict on Markov chains. The limits are those of Vehtari et al. (2021), Bayesian Analysis 16:667."""

from collections.abc import Mapping

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check

MAX_RHAT = 1.01
MIN_ESS = 400
MIN_BFMI = 0.3

_LONGER = "Run longer chains, or reparametrise the model."
_GEOMETRY = "The sampler cannot reach part of the posterior: reparametrise the model, or use integrate."


def verdict(draws: Array, stats: Mapping[str, Array]) -> tuple[Check, ...]:
    """Judge the worst column of draws shaped (chain, draw, parameter), and NUTS's statistics if any."""
    from arviz_stats.base import array_stats

    columns = np.moveaxis(np.asarray(draws, float), 2, 0)
    with np.errstate(all="ignore"):  # a single chain, or one that never moved, gives NaN, which fails
        rhat = np.max(array_stats.rhat(columns))
        bulk = np.min(array_stats.ess(columns))
        tail = np.min(array_stats.ess(columns, method="tail", prob=(0.05, 0.95)))
    checks = [
        Check.that("R-hat", rhat < MAX_RHAT, rhat, f"under {MAX_RHAT}", advice=_LONGER),
        Check.that("bulk effective sample size", bulk >= MIN_ESS, bulk, f"{MIN_ESS} or more", advice=_LONGER),
        Check.that("tail effective sample size", tail >= MIN_ESS, tail, f"{MIN_ESS} or more", advice=_LONGER),
    ]
    if "diverging" in stats:
        diverged = stats["diverging"].sum()
        checks.append(Check.that("divergences", diverged == 0, str(diverged), "none", advice=_GEOMETRY))
    if "energy" in stats:
        bfmi = np.min(array_stats.bfmi(stats["energy"]))
        checks.append(Check.that("energy (E-BFMI)", bfmi > MIN_BFMI, bfmi, f"over {MIN_BFMI}", advice=_GEOMETRY))
    return tuple(checks)


def as_columns(values: Mapping[str, Array]) -> Array:
    """Variables shaped (chain, draw, ...) side by side, without the elements that are constant."""
    columns = np.concatenate([part.reshape(*part.shape[:2], -1) for part in values.values()], axis=2, dtype=float)
    varying = np.ptp(columns, axis=(0, 1)) != 0
    return columns[:, :, varying] if varying.any() else columns
