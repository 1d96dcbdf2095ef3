"""Continuous joint draws of mu, tau, a new unit and every unit's effect.

Draws with nearly the same mu and tau share one table of each unit's conditional posterior. A draw from that table
is then moved and scaled to its own mu and tau, which is exact for a normal likelihood and nearly so for others.
"""

from itertools import batched

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution
from clinbayes.engines.hierarchy.grids import GridNodes
from clinbayes.engines.hierarchy.kernels import RESOLVED, LikelihoodTable, log_normal
from clinbayes.engines.hierarchy.marginals import Smooth
from clinbayes.engines.hierarchy.population import Component
from clinbayes.engines.hierarchy.surface import Mixing
from clinbayes.engines.hierarchy.units import UnitSums

_NODES_IN_GROUP, _MOST_GROUPS = 4, 12  # the values of mu that share a table, and the groups for one value of tau
_UNITS_AT_ONCE = 256
_MOST_TABLES = 4000  # for one value of tau, over all units
_MOST_DOUBLES = 2**24  # more effects than this are kept in single precision


def draw(
    units: UnitSums, tau: Distribution | None, kinds: Array, size: int, rng: np.random.Generator
) -> dict[str, Array]:
    """By variable, with the draw as the first axis."""
    surface, mixing = units.surface, units.mixing
    (taus, rows), mus = taus_and_rows(tau, mixing, size, rng), np.zeros(size)
    theta = np.empty((size, kinds.size), np.float32 if size * kinds.size > _MOST_DOUBLES else float)
    nodes = GridNodes(surface.mu, surface.table.nodes.spacing[surface.at])
    for row in np.unique(rows):
        chosen = np.flatnonzero(rows == row)
        if prior := surface.population.mu:
            given_tau = Smooth.of(nodes, mixing.masses[row])
            mus[chosen] = np.clip(given_tau.sample(rng, chosen.size), *prior.support)
        chosen = chosen[np.argsort(mus[chosen])]
        _fill(theta, chosen, units, float(mixing.tau[row]), (mus[chosen], taus[chosen]), kinds, rng)
    ordinary, *others = surface.population.components(mus, taus)
    new = rng.normal(ordinary.mean, ordinary.sd, size)
    for share, mean, sd in others:
        new = np.where(rng.random(size) < share, rng.normal(mean, sd), new)
    return {"mu": mus, "tau": taus, "theta": theta, "prediction": new}


def taus_and_rows(tau: Distribution | None, mixing: Mixing, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Stratified draws of tau, and for each the row of the mixing posterior that is at the same quantile."""
    levels = (rng.permutation(size) + rng.random(size)) / size
    rows = np.searchsorted(np.cumsum(mixing.masses.sum(axis=1))[:-1], levels)
    return tau.ppf(levels) if tau else np.zeros(size), rows


def _fill(
    theta: Array,
    chosen: Array,
    units: UnitSums,
    typical_tau: float,
    drawn: tuple[Array, Array],
    kinds: Array,
    rng: np.random.Generator,
) -> None:
    """Draw the ``chosen`` rows of theta, whose values of mu and tau are ``drawn`` and are in order of mu."""
    surface, (mu, tau) = units.surface, drawn
    if surface.population.identical:
        theta[chosen] = mu[:, None]
        return
    if surface.population.outliers:
        chances = units.outlying_given(surface.kernels(np.array([typical_tau])))
    nearest = np.searchsorted((surface.mu[:-1] + surface.mu[1:]) / 2, mu)
    most_groups = np.clip(_MOST_TABLES // kinds.size, 1, _MOST_GROUPS)
    bins = (nearest - nearest[0]) // max(_NODES_IN_GROUP, np.ptp(nearest) // most_groups + 1)
    for group in np.split(np.arange(chosen.size), np.flatnonzero(np.diff(bins)) + 1):
        ordinary, *outliers = surface.population.components(mu[group], tau[group])
        for block in batched(range(kinds.size), _UNITS_AT_ONCE):
            columns = slice(block[0], block[-1] + 1)
            every = np.arange(len(block))[:, None], np.arange(group.size)
            effects = conditional(surface.table, kinds[columns], ordinary, every, rng)
            if outliers:
                outlying = np.nonzero(rng.random(effects.shape) < chances[:, kinds[columns]].T[:, nearest[group]])
                effects[outlying] = conditional(surface.table, kinds[columns], outliers[0], outlying, rng)
            theta[chosen[group], columns] = effects.T


def conditional(
    table: LikelihoodTable, kinds: Array, component: Component, wanted: tuple[Array, ...], rng: np.random.Generator
) -> Array:
    """Effects from one component, for the ``wanted`` indices into the kinds and into its draws.

    The component's means are by draw, or by kind and draw.
    """
    (x, spacing), (unit, which) = table.nodes, wanted
    centre = np.atleast_1d(component.mean.mean(axis=-1))
    width = np.maximum(component.sd.mean(), RESOLVED * np.interp(centre, x, spacing))
    logs = log_normal(table.nodes, centre, width) + table.logs[:, kinds].T
    logs -= logs.max(axis=1, keepdims=True)
    held = np.flatnonzero(logs.max(axis=0) > -25)
    kept = slice(max(held[0], 1), min(held[-1] + 1, x.size - 1))
    masses = np.exp(np.maximum(logs[:, kept], -60))
    masses /= masses.sum(axis=1, keepdims=True)
    mean = masses @ x[kept]
    variance = (masses * (x[kept] - mean[:, None]) ** 2).sum(axis=1)

    # Spread each mass evenly over its cell, and standardise. All the units' cdfs are inverted in one call.
    edges = ((x[:-1] + x[1:]) / 2)[kept.start - 1 : kept.stop]
    middles = (edges[:-1] + edges[1:]) / 2
    cell_mean = masses @ middles
    cell_variance = (masses * ((middles - cell_mean[:, None]) ** 2 + np.diff(edges) ** 2 / 12)).sum(axis=1)
    offsets = (edges - cell_mean[:, None]) * np.sqrt(variance / cell_variance)[:, None]
    cdfs = np.arange(kinds.size)[:, None] * 2.0 + np.zeros(edges.size)
    cdfs[:, 1:] += np.cumsum(masses, axis=1)
    levels = 2 * unit + rng.random(np.broadcast_shapes(unit.shape, which.shape))
    noise = np.interp(levels, cdfs.ravel(), offsets.ravel())

    pooling = np.minimum(variance / width**2, 1)
    own_mean = component.mean[wanted[-component.mean.ndim :]]
    ratio = (component.sd[which] / (width[unit] if width.size > 1 else width)) ** 2
    shrinkage = 1 / (pooling[unit] + (1 - pooling)[unit] * ratio)
    pulls = ratio * (mean - pooling * centre)[unit] + pooling[unit] * own_mean
    return shrinkage * pulls + np.sqrt(ratio * shrinkage) * noise
