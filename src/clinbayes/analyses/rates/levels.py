"""Each unit's likelihood with its own effect integrated out, at many values of the other unknowns at once.

The integral is the trapezoidal rule around the effect's conditional mode. With the nodes shifted at random it is
unbiased, so importance weights that use it are exact, and a node that is picked by its mass is a draw of the effect.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from clinbayes.analyses.rates.data import Units
from clinbayes.core.arrays import Array, Numeric
from clinbayes.workflow.fit import Priors

NODES = 12
_SPACING, _STRETCH = 0.9, 3.5  # in conditional SDs; beyond the second, the nodes spread out, and they reach 7.8
_MOST_STEPS, _NEAR = 50, 0.5  # Newton's method ends after a step of under so many SDs


@dataclass(frozen=True, eq=False)
class UnitLevels:
    """A unit's ``level`` is mu plus its effect. Arrays are shaped (unit or row, point), after any axis of nodes."""

    units: Units
    priors: Priors
    mu: Array
    sigma: Array
    coefficients: Array  # shaped (point, term)

    def integrate(self, shift: Array) -> tuple[Array, Array]:
        """The levels at the nodes and their log masses, whose sum is the likelihood. ``shift`` is from 0 to 1."""
        even = _SPACING * (np.arange(NODES)[:, None, None] - NODES / 2 + shift)
        scores, log_widths = _STRETCH * np.sinh(even / _STRETCH), np.log(_SPACING * np.cosh(even / _STRETCH))
        levels, masses = [], []
        for kind in self._kinds:
            mode, sd = self._mode(*kind[1:])
            levels.append(mode + sd * scores)
            masses.append(self._log_density(levels[-1], *kind) + log_widths + np.log(sd))
        return np.concatenate(levels), np.concatenate(masses)

    def log_density(self, level: Array) -> Array:
        """The joint density of each unit's level and its counts, up to a constant."""
        return logsumexp([self._log_density(level, *kind) for kind in self._kinds], axis=0)

    @property
    def _kinds(self) -> list[tuple[float, Numeric, Numeric]]:
        """The share, mean and SD of the usual units and of any outliers."""
        share, outlier = self.priors.get("outlier_share", 0), self.priors.get("outlier")
        return [(1 - share, self.mu, self.sigma), *([(share, outlier.mean, outlier.sd)] if outlier else [])]

    def _log_density(self, level: Array, share: float, mean: Numeric, sd: Numeric) -> Array:
        if self.units.binomial:
            cost = self._by_unit(np.log1p(self._odds(level)))
        else:
            cost = np.exp(level) * self._weighted_size
        return self._events * level - cost - 0.5 * ((level - mean) / sd) ** 2 + (self._of_case_mix + np.log(share / sd))

    def _mode(self, mean: Numeric, sd: Numeric) -> tuple[Array, Array]:
        """Newton's method, from the crude level shrunk towards the mean. Returns the mode and the conditional SD."""
        events, size = self._events + 0.5, self.units.by_unit(self.units.size)[:, None]
        spared = (size + 1 - events) / size if self.units.binomial else 1
        crude, information = np.log(events / spared / self._weighted_size), events * spared
        level = mean + (crude - mean) * information / (information + 1 / sd**2)
        for _ in range(_MOST_STEPS):
            if self.units.binomial:
                spared = 1 / (1 + self._odds(level))
                expected, information = self._by_unit(1 - spared), self._by_unit(spared * (1 - spared))
            else:
                expected = information = np.exp(level) * self._weighted_size
            precision = information + 1 / sd**2
            step = (self._events - expected - (level - mean) / sd**2) / precision
            level = level + np.clip(step, -1, 1)
            if not np.any(step**2 * precision > _NEAR**2):
                break
        return level, precision**-0.5

    def _odds(self, level: Array) -> Array:
        return np.exp(level)[..., self.units.unit, :] * self._ratios

    def _by_unit(self, values: Array) -> Array:
        """Each unit's sum over its patients, or over its exposure."""
        first_rows = np.flatnonzero(np.diff(self.units.unit, prepend=-1))
        values = values * self.units.size[:, None]
        return values if len(first_rows) == len(self.units.unit) else np.add.reduceat(values, first_rows, axis=-2)

    @cached_property
    def _events(self) -> Array:
        return self.units.by_unit(self.units.events)[:, None]

    @cached_property
    def _ratios(self) -> Array:
        """Each row's odds or rate, relative to the average patient's in the same unit."""
        return np.exp(self.units.design @ self.coefficients.T)

    @cached_property
    def _weighted_size(self) -> Array:
        return self._by_unit(self._ratios)

    @cached_property
    def _of_case_mix(self) -> Array:
        """The part of each unit's log likelihood that its level does not enter."""
        sums = np.array([self.units.by_unit(self.units.events * column) for column in self.units.design.T])
        return (self.coefficients @ sums).T
