"""The likelihood of mu and tau on a lattice, for one or more sets of units, and the posteriors that it gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution
from clinbayes.engines.hierarchy.grids import interpolate, subdivide
from clinbayes.engines.hierarchy.kernels import Kernels, LikelihoodTable
from clinbayes.engines.hierarchy.population import Population
from clinbayes.engines.normal_linear.tau import integrate

IMPOSSIBLE = -1e100  # a log density that, unlike minus infinity, can be subtracted from itself
_BLOCK_CELLS = 2**17
_CELLS_PER_ROW = 16
_WIDEST_BIN = 0.35  # on the scale of the rows
_LEAST_MASS = 1e-11
_DEEPEST = -80


class Mixing(NamedTuple):
    """A few values of tau, and the posterior masses by such a value and mu's node."""

    tau: Array
    masses: Array


@dataclass(frozen=True, eq=False)
class Surface:
    """Mu takes the table's nodes ``at`` some indices. Tau is ``scale * sinh(rows)``, for evenly spaced rows.

    ``counts`` says how many units of each kind (first axis) are in each set (second axis). If ``open_ended``, the
    last row stands for every larger tau.
    """

    population: Population
    table: LikelihoodTable
    counts: Array
    at: Array
    rows: Array
    scale: float
    open_ended: bool

    @property
    def mu(self) -> Array:
        """The values of mu."""
        return self.table.nodes.x[self.at]

    def kernels(self, tau: Array) -> Kernels:
        """The population at every mu, for each tau in turn."""
        return Kernels(self.population, self.table.nodes, np.tile(self.at, tau.size), np.repeat(tau, self.at.size))

    def blocks(self, rows: int) -> list[slice]:
        """Runs of values of tau whose kernels are small enough to handle together."""
        size = max(1, _BLOCK_CELLS // (self.at.size * max(self.table.logs.shape)))
        return [slice(start, start + size) for start in range(0, rows, size)]

    @cached_property
    def log_joint(self) -> Array:
        """The log of the likelihood times mu's prior mass, by row, mu and set."""
        tau = self.scale * np.sinh(self.rows)
        sums = [self.table.smoothed(self.kernels(tau[block])) @ self.counts for block in self.blocks(tau.size)]
        if self.population.mu:
            log_prior = self.population.mu.logpdf(self.mu) + np.log(self.table.nodes.spacing[self.at])
        else:
            log_prior = np.where(self.mu == 0, 0, IMPOSSIBLE)
        log_likelihood = np.concatenate(sums).reshape(tau.size, self.at.size, -1) + self.table.peak @ self.counts
        return log_likelihood + np.maximum(log_prior, IMPOSSIBLE)[:, None]

    @cached_property
    def log_likelihood(self) -> Array:
        """Tau's, by row and set."""
        return _log_sum(self.log_joint, axis=1)

    def log_prior_between(self, edges: Array) -> Array:
        """Tau's log prior mass in each cell. Differences of its cdf are right even at a jump or a pole."""
        prior = self.population.tau
        if prior is None:
            return np.zeros(1)
        tau = self.scale * np.sinh(edges)
        with np.errstate(divide="ignore", over="ignore"):
            below = prior.cdf(tau)
            masses = np.diff(np.append(below[:-1], 1) if self.open_ended else below)
            in_tail = prior.logpdf((tau[:-1] + tau[1:]) / 2) + np.log(np.diff(tau))
        return np.maximum(np.where(masses > _LEAST_MASS, np.log(np.maximum(masses, _LEAST_MASS)), in_tail), IMPOSSIBLE)

    @cached_property
    def edges(self) -> Array:
        """Those of the fine cells over which tau is integrated."""
        return subdivide(self.rows, _CELLS_PER_ROW) if self.population.tau else np.zeros(2)

    @cached_property
    def _log_cells(self) -> Array:
        middles = (self.edges[:-1] + self.edges[1:]) / 2
        return interpolate(self.rows, self.log_likelihood, middles) + self.log_prior_between(self.edges)[:, None]

    @cached_property
    def cells(self) -> Array:
        """Tau's posterior masses, by cell and set."""
        return softmax(self._log_cells, axis=0)

    @cached_property
    def log_evidence(self) -> Array:
        """By set."""
        return _log_sum(self._log_cells, axis=0)

    @cached_property
    def mixings(self) -> list[Mixing]:
        """Each set's joint posterior."""
        middles = (self.edges[:-1] + self.edges[1:]) / 2
        given_tau = np.maximum(self.log_joint - self.log_likelihood[:, None], _DEEPEST)
        mixings = []
        for index, cells in enumerate(self.cells.T):
            rows, masses = _condense(middles, cells) if self.population.tau else (self.rows, cells)
            conditional = softmax(interpolate(self.rows, given_tau[..., index], rows), axis=1)
            mixings.append(Mixing(self.scale * np.sinh(rows), conditional * masses[:, None]))
        return mixings

    def tau_distribution(self, index: int) -> Distribution:
        """One set's posterior of tau. Past the rows, where it is negligible, the log likelihood goes straight on."""
        rows, logs = self.rows, self.log_likelihood[:, index]
        rise, fall = max(logs[1] - logs[0], 0), min(logs[-1] - logs[-2], 0)

        def log_likelihood(tau: Array) -> Array:
            wanted = np.arcsinh(tau / self.scale)
            inside = np.clip(wanted, rows[0], rows[-1])
            steps = (wanted - inside) / (rows[1] - rows[0])
            return interpolate(rows, logs, inside) + steps * np.where(steps < 0, rise, fall)

        small, large = self.scale * np.sinh(rows[[1, -1]])
        return integrate(log_likelihood, self.population.tau, small, large).distribution


def _log_sum(logs: Array, axis: int) -> Array:
    """As SciPy's logsumexp for finite numbers, without the overhead that would double a small fit's time."""
    top = logs.max(axis=axis, keepdims=True)
    return np.log(np.exp(np.maximum(logs - top, _DEEPEST)).sum(axis=axis)) + top.squeeze(axis)


def _condense(x: Array, masses: Array) -> tuple[Array, Array]:
    """Replace many masses by two in each bin that keep its first three moments: a Gauss rule."""
    sd = np.sqrt(masses @ (x - masses @ x) ** 2)
    bins = ((x - x[0]) / np.clip(1.5 * sd, x[1] - x[0], _WIDEST_BIN)).astype(int)
    total = np.bincount(bins, masses) + 1e-300
    mean = np.bincount(bins, masses * x) / total
    offsets = x - mean[bins]
    variance = np.bincount(bins, masses * offsets**2) / total + 1e-20
    lean = np.bincount(bins, masses * offsets**3) / total / variance / 2
    half = np.sqrt(variance + lean**2)
    nodes = np.column_stack([mean + lean - half, mean + lean + half]).ravel()
    weights = np.column_stack([total * (half + lean), total * (half - lean)]).ravel() / np.repeat(2 * half, 2)
    kept = weights > _LEAST_MASS
    return np.clip(nodes[kept], x[0], x[-1]), weights[kept] / weights[kept].sum()
