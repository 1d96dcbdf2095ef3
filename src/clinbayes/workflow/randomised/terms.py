"""The columns of a trial's regression. All are centred, so the intercept belongs to no arm or level."""

from collections.abc import Sequence

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.engines.regression import Coefficients
from clinbayes.tables.patients import Factor, Randomised


def arm_columns(data: Randomised, everyone_on: int | None = None) -> Array:
    """A column for each arm but the control: as the patients were randomised, or as if all had had one arm."""
    indicators = data.arm.indicators
    shares = indicators[data.analysed].mean(axis=0)
    given = indicators if everyone_on is None else np.tile(np.eye(len(shares))[everyone_on], (len(data), 1))
    return (given - shares)[:, 1:]


def baseline_columns(data: Randomised) -> Array:
    """The outcome's value before treatment, in SDs; no column if there is none."""
    if data.baseline is None or not np.ptp(data.baseline):
        return np.empty((len(data), 0))
    return ((data.baseline - data.baseline.mean()) / data.baseline.std())[:, None]


def subgroup_columns(data: Randomised) -> Array:
    """Columns in which any two levels of a subgroup are one unit apart."""
    return np.hstack([np.empty((len(data), 0)), *map(_contrasts, data.subgroups)])


def interaction_columns(data: Randomised, everyone_on: int | None = None) -> Array:
    """Each arm's column times each subgroup's."""
    return (arm_columns(data, everyone_on)[:, :, None] * subgroup_columns(data)[:, None]).reshape(len(data), -1)


def terms_of(data: Randomised, effect: str, intercept: bool, everyone_on: int | None = None) -> Sequence[Coefficients]:
    """The arms' ``effect`` comes first. With two arms it is a single number."""
    arms, treatments = arm_columns(data, everyone_on), data.arm.levels[1:]
    several = Coefficients(effect, arms, labels=data.arm_keys[1:], contrasts=True)
    terms = [several if treatments[1:] else Coefficients(effect, arms[:, 0])]
    if intercept:
        terms.append(Coefficients("intercept", np.ones(len(data))))
    terms += [
        Coefficients("slope", np.hstack([data.covariates.x, baseline_columns(data), subgroup_columns(data)])),
        Coefficients("interaction", interaction_columns(data, everyone_on), sd="interaction_sd"),
    ]
    if centre := data.centre:
        terms.append(Coefficients("centre", centre.codes, len(centre.levels), "centre_sd", centre.levels))
    return terms


def evenly_spread(rows: Array, most: int) -> Array:
    """At most so many of the rows, at even steps."""
    return rows if len(rows) <= most else rows[((np.arange(most) + 0.5) * len(rows) / most).astype(int)]


def _contrasts(factor: Factor) -> Array:
    from scipy.linalg import helmert

    known = factor.codes >= 0
    columns = factor.indicators @ helmert(len(factor.levels)).T / np.sqrt(2)
    return np.where(known[:, None], columns - columns[known].mean(axis=0), 0)
