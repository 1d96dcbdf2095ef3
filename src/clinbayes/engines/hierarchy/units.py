"""What the posterior of mu and tau implies for each kind of unit, and for a new one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.engines.hierarchy.grids import curvature
from clinbayes.engines.hierarchy.kernels import Kernels
from clinbayes.engines.hierarchy.surface import Mixing, Surface


@dataclass(frozen=True, eq=False)
class UnitSums:
    """Sums over the ``mixing`` posterior of mu and tau. Results are by kind of unit."""

    surface: Surface
    mixing: Mixing

    def _blocks(self) -> Iterator[tuple[Kernels, Array]]:
        for block in self.surface.blocks(self.mixing.tau.size):
            yield self.surface.kernels(self.mixing.tau[block]), self.mixing.masses[block].ravel()

    def _remote(self, kernels: Kernels, masses: Array, kind: int) -> Array:
        """One far-out kind's joint posterior, by component, row of the kernels and node."""
        logs = kernels.log_parts + self.surface.table.logs[:, kind]
        joint = np.exp(logs - logs.max(axis=(0, 2), keepdims=True))
        return joint * (masses / joint.sum(axis=(0, 2)))[:, None]

    @cached_property
    def new(self) -> Array:
        """A new unit's masses, by node."""
        return np.sum([masses @ kernels.masses for kernels, masses in self._blocks()], axis=0)

    @cached_property
    def masses(self) -> Array:
        """By node and kind."""
        table = self.surface.table
        if self.surface.population.identical:
            return np.broadcast_to(self.new[:, None], table.logs.shape)
        total, remote = np.zeros_like(table.curves), np.zeros((table.nodes.x.size, table.remote.size))
        for kernels, masses in self._blocks():
            total += kernels.masses.T @ (masses[:, None] / (kernels.masses @ table.curves))
            for place, kind in enumerate(table.remote):
                remote[:, place] += self._remote(kernels, masses, kind).sum(axis=(0, 1))
        total *= table.curves
        total[:, table.remote] = remote
        return total

    def outlying_given(self, kernels: Kernels) -> Array:
        """The probability of being an outlier, by row of the kernels and kind."""
        table = self.surface.table
        chances = (kernels.parts[1] @ table.curves) / (kernels.masses @ table.curves)
        for kind in table.remote:
            chances[:, kind] = self._remote(kernels, np.ones(kernels.at.size), kind)[1].sum(axis=1)
        return chances

    @cached_property
    def outlying(self) -> Array:
        """The probability of being an outlier."""
        if self.surface.population.outliers is None:
            return np.zeros(len(self.surface.counts))
        return np.minimum(sum(masses @ self.outlying_given(kernels) for kernels, masses in self._blocks()), 1)

    @cached_property
    def above_mu(self) -> Array:
        """The probability of exceeding mu, which is taken as a half where tau is 0."""
        table, lead = self.surface.table, np.zeros(len(self.surface.counts))
        if self.surface.population.identical:
            return lead + 0.5
        for kernels, masses in self._blocks():
            leads = masses @ np.clip((kernels.signed() @ table.curves) / (kernels.masses @ table.curves), -1, 1)
            for kind in table.remote:
                signs = np.sign(np.arange(table.nodes.x.size) - kernels.at[:, None])
                leads[kind] = (self._remote(kernels, masses, kind) * signs).sum()
            lead += leads
        return np.clip((1 + lead) / 2, 0, 1)

    @cached_property
    def shares(self) -> Array:
        """One unit's posterior mean share of the information on mu."""
        surface, shares = self.surface, np.zeros(len(self.surface.counts))
        for tau, masses in zip(self.mixing.tau, self.mixing.masses, strict=True):
            bends = curvature(surface.mu, surface.table.smoothed(surface.kernels(np.array([tau]))))
            information = np.maximum(masses[1:-1] @ bends, 1e-100)
            shares += masses.sum() * information / (information @ surface.counts[:, 0])
        return shares
