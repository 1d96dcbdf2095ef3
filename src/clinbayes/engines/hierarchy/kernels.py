"""The population as masses on the grid of effects, so that a matrix product integrates each unit's effect out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from clinbayes.core.arrays import Array
from clinbayes.engines.hierarchy.grids import GridNodes
from clinbayes.engines.hierarchy.population import Population

FLOOR = -330.0  # products of two such exponentials are still normal floats
RESOLVED = 1.3  # a normal distribution needs no correction once its sd is this many spacings
_NARROWEST = 1e-30  # in spacings
# The sign of (node - mu) near mu, with the Euler-Maclaurin correction for the jump.
_SIGN_NEAR_JUMP = np.array([-1 + 11 / 720, -1 - 82 / 720, 0, 1 + 82 / 720, 1 - 11 / 720])


def log_normal(nodes: GridNodes, mean: Array, sd: Array) -> Array:
    """The log of normal densities times the spacing, up to each one's constant, by distribution and node."""
    scores = (nodes.x - mean[:, None]) / np.maximum(sd, _NARROWEST * nodes.spacing.min())[:, None]
    return np.log(nodes.spacing) - 0.5 * scores**2


def _sampled(nodes: GridNodes, mean: Array, sd: Array) -> Array:
    masses = nodes.x - mean[:, None]
    masses *= (np.sqrt(0.5) / np.maximum(sd, _NARROWEST * nodes.spacing.min()))[:, None]
    np.square(masses, out=masses)
    np.minimum(masses, -FLOOR, out=masses)
    np.exp(np.negative(masses, out=masses), out=masses)
    masses *= nodes.spacing
    masses /= masses.sum(axis=1, keepdims=True)
    return masses


def _centred(nodes: GridNodes, at: Array, sd: Array) -> Array:
    """Normal distributions around the nodes ``at``. Where one is too narrow, two neighbours restore its moments."""
    masses = _sampled(nodes, nodes.x[at], sd)
    rows = np.flatnonzero(sd < RESOLVED * nodes.spacing[at])
    at = at[rows]
    distances = nodes.x - nodes.x[at, None]
    moments = masses[rows] * distances
    mean_lacking, variance_lacking = -moments.sum(axis=1), sd[rows] ** 2 - np.einsum("rn,rn->r", moments, distances)
    before, after = nodes.x[at] - nodes.x[at - 1], nodes.x[at + 1] - nodes.x[at]
    down = (variance_lacking - after * mean_lacking) / (before * (before + after))
    up = (variance_lacking + before * mean_lacking) / (after * (before + after))
    for side, change in ((-1, down), (0, -down - up), (1, up)):
        masses[rows, at + side] = np.maximum(masses[rows, at + side] + change, np.exp(FLOOR))
    return masses


def _signed(nodes: GridNodes, at: Array, sd: Array, masses: Array) -> Array:
    """Masses times the sign of their distance from the nodes ``at``. Narrow ones get their first five moments."""
    near = at[:, None] + np.arange(-2, 3)
    signs = np.sign(nodes.x - nodes.x[at, None])
    np.put_along_axis(signs, near, _SIGN_NEAR_JUMP, axis=1)
    signed = signs * masses
    rows = np.flatnonzero(sd < RESOLVED * nodes.spacing[at])
    spacing = nodes.spacing[at[rows], None]
    around = np.clip(at[rows, None] + np.arange(-12, 13), 0, nodes.x.size - 1)
    powers = ((nodes.x[around] - nodes.x[at[rows], None]) / spacing)[:, None] ** np.arange(5)[:, None]
    wanted = np.sqrt(2 / np.pi) * np.array([0, 1, 0, 2, 0]) * (sd[rows, None] / spacing) ** np.arange(5)
    lacking = wanted[..., None] - powers @ signed[rows[:, None], around][..., None]
    signed[rows[:, None], near[rows]] += np.linalg.solve(powers[..., 10:15], lacking)[..., 0]
    return signed


@dataclass(frozen=True, eq=False)
class Kernels:
    """The population at some pairs of mu and tau. Each mu is the node ``at`` an index; rows are pairs."""

    population: Population
    nodes: GridNodes
    at: Array
    tau: Array

    @cached_property
    def parts(self) -> list[Array]:
        """Each component's masses, times its share."""
        ordinary = _centred(self.nodes, self.at, self.tau)
        if (outliers := self.population.outliers) is None:
            return [ordinary]
        share, mean, sd = outliers.component(self.nodes.x[self.at], self.tau)
        wide = _centred(self.nodes, self.at, sd) if outliers.centre is None else _sampled(self.nodes, mean[:1], sd[:1])
        return [(1 - share) * ordinary, np.broadcast_to(share * wide, ordinary.shape)]

    @cached_property
    def masses(self) -> Array:
        """The whole population's masses."""
        return sum(self.parts[1:], self.parts[0])

    @cached_property
    def log_parts(self) -> Array:
        """The logs of `parts` with no floor, for units so far out that the floor would matter."""
        logs = []
        for share, mean, sd in self.population.components(self.nodes.x[self.at], self.tau):
            heights = log_normal(self.nodes, mean, sd)
            logs.append(np.log(share) + heights - logsumexp(heights, axis=1, keepdims=True))
        return np.array(logs)

    def signed(self) -> Array:
        """The masses over mu less those under it."""
        components = self.population.components(self.nodes.x[self.at], self.tau)
        total = np.zeros_like(self.masses)
        for (share, mean, sd), masses in zip(components, self.parts, strict=True):
            centred = mean == self.nodes.x[self.at]
            total += share * _signed(self.nodes, self.at, np.where(centred, sd, np.inf), masses / share)
        return total


@dataclass(frozen=True, eq=False)
class LikelihoodTable:
    """Log likelihoods by node and kind of unit, each less its ``peak``. The ``remote`` kinds are summed in logs."""

    nodes: GridNodes
    logs: Array
    peak: Array
    remote: Array

    @cached_property
    def curves(self) -> Array:
        """The likelihoods themselves."""
        return np.exp(np.maximum(self.logs, FLOOR))

    def smoothed(self, kernels: Kernels) -> Array:
        """Each kind's log likelihood with its effect integrated out, less its peak, by row of the kernels."""
        if kernels.population.identical:
            return self.logs[kernels.at]
        logs = np.log(kernels.masses @ self.curves)
        for kind in self.remote:
            logs[:, kind] = logsumexp(kernels.log_parts + self.logs[:, kind], axis=(0, 2))
        return logs
