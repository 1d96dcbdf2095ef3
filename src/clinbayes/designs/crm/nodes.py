"""A dose model's prior and curve on fixed nodes, so that any number of posteriors are two matrix products.

The nodes are evenly spaced in z, where a parameter's unconstrained value is centre + scale * sinh(z). Sums
over them (the trapezoid rule) converge exponentially. So do tail probabilities, which integrate the sinc
interpolant from the point where the curve crosses the threshold (Stenger's indefinite integration).

A posterior moves to finer or wider nodes until its own error estimates are small. Its result therefore
depends on its counts alone, and not on which other posteriors are computed with it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pymc as pm
from pymc.model.transform.conditioning import remove_value_transforms
from scipy.special import sici, softmax

from clinbayes.core.arrays import Array, bisect
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.designs.crm.states import DoseEstimates, Waiting
from clinbayes.engines.tensor.density import Density

type Level = tuple[int, ...]  # how often the nodes were widened, refined along the lines, and refined across them

_STEPS = (0.05, 0.1)  # in z, at first, along and across the lines
_TOLERANCES = np.array([[1e-8], [1e-4], [1e-3]])  # for the three estimates, which overstate the error a hundredfold
_MAX_CELLS, _MAX_WIDENING = 2**23, 6
_COARSEST: Level = (0, 0, 0)
_ERROR_TERMS = 4  # the first columns of a lattice's terms, which give the total mass and the errors
_WAVE = 0.9 * np.pi  # radians a node: just under the highest frequency that the nodes resolve
_PRIOR_DROP = 30  # the first nodes reach to where the log prior has fallen by this
_MAX_SCALE = 3  # of a parameter, so that a wide prior still gets close nodes at its centre
_TWO_PARAMETER_COST = 20
_POINTS = (2**14, 2**17)  # for the intervals of one parameter, and of two
_CACHED_CELLS, _MOST_CELLS, _LEAST_TRIALS = 2**16, 2**22, 32  # for the size of a batch of posteriors
_FACTORS = 16  # pending patients whose likelihoods are multiplied before a log is taken; too few to underflow
_GOLDEN = (5**0.5 - 1) / 2
_OFFSETS = np.r_[-np.geomspace(1e12, 1e-6, 600), 0, np.geomspace(1e-6, 1e12, 600)]


@dataclass(frozen=True, eq=False)
class _Lattice:
    """Lines of nodes; a model of one parameter has one line."""

    z: Array  # (line, node, parameter)
    logs: Array  # (line * node, column): log p by dose, log(1 - p) by dose, the log prior, the log cell size
    terms: Array  # (line, column, node): 1, the edge, a wave's two parts, what is averaged, the tails


class Nodes:
    """The posteriors of a model whose Deterministic ``name`` is the probability at each dose."""

    def __init__(self, model: pm.Model, name: str, thresholds: Sequence[float], plugin: bool) -> None:
        self._density = density = Density(model)
        if density.size > 2 or density.discrete:
            raise InputError("A dose curve has one or two free numbers, both continuous. Fix the others.")
        self._thresholds, self._plugin = thresholds, plugin
        transformed = any(model.rvs_to_transforms[rv] for rv in model.free_RVs)
        natural = Density(remove_value_transforms(model)) if transformed else density
        parameters = pm.math.concatenate([model[rv.name].ravel() for rv in natural.model.free_RVs])
        self._curve = density.function({"p": model[name], "parameters": parameters})
        self._curve_at_mean = natural.function({"p": natural.model[name]}) if transformed else self._curve
        self._lattice = lru_cache(maxsize=32)(self._build)

        axes = np.eye(density.size)
        self._prior_along_axes = density(density.start + _OFFSETS[:, None, None] * axes).T
        self._scale = np.minimum(np.ptp(self._reach(2), axis=1) / 2, _MAX_SCALE)
        ends = self._curve(density.start + np.array([-0.5, 0.5])[:, None, None] * self._scale * axes)["p"]
        self.levels, self.cost = ends.shape[-1], 1 if density.size == 1 else _TWO_PARAMETER_COST
        # The lines run along the parameter that moves every dose, so that they cross the thresholds.
        self._along = int(np.ptp(ends, axis=0).min(axis=1).argmax())
        self._lattice(_COARSEST)

    def fit(self, patients: Array, events: Array, pending: Waiting, power: float = 1) -> DoseEstimates:
        """The posteriors after counts shaped (trial, dose), with the prior's density raised to ``power``."""
        means, _ = self._settle(_exponents(patients, events, power), pending)
        tails = len(self._thresholds) * patients.shape[1]
        estimate = self._curve_at_mean(means[:-tails].T)["p"] if self._plugin else means[:-tails].T
        above = means[-tails:].clip(0, 1).reshape(len(self._thresholds), *patients.T.shape).swapaxes(1, 2)
        return DoseEstimates(estimate, dict(zip(self._thresholds, above, strict=True)))

    def posterior(self, patients: Array, events: Array, pending: Waiting) -> Posterior:
        """One trial's posterior, on a much finer rule that covers only where it lies."""
        exponents = _exponents(patients, events, 1)
        lattice = self._lattice(self._settle(exponents, pending)[1])
        coarse = _weights(lattice.logs, exponents, pending).reshape(lattice.z.shape[:2])
        count = min(_POINTS[self._density.size - 1], 2 ** int(np.log2(_MOST_CELLS / self.levels)))
        z, cells = _band(lattice.z, coarse, self._along, count)
        logs = self._logs(z, self._curve(self._place(z))["p"])
        weights = _weights(logs, exponents, pending).reshape(cells.shape) * cells / cells.max()
        weights[weights < 1e-14] = 0
        method = "Numerical integration of the posterior distribution, on a grid refined until the results converged."
        return self._density.posterior(method, self._place(z), weights=weights / weights.sum())

    def log_density(self, values: Mapping[str, Array], patients: Array, events: Array, pending: Waiting) -> Array:
        """What the nodes weigh, up to a constant, at values of the parameters on their own scale."""
        points = self._density.unconstrain(values)
        z = np.arcsinh((points - self._density.start) / self._scale)[None]
        exponents = _exponents(patients, events, 0)
        exponents[-1] = 0  # neither the prior on the unconstrained scale, nor the size of a cell
        logs = self._logs(z, self._curve(self._place(z))["p"])
        prior = sum(term.reshape(len(points), -1).sum(axis=1) for term in self._density.factors(points).values())
        return prior + _log_weights(logs, exponents, pending)[:, 0]

    def _settle(self, exponents: Array, pending: Waiting) -> tuple[Array, Level]:
        """The expectations shaped (column, trial), each from the first nodes that resolve it; and the last level."""
        results = np.empty((self._lattice(_COARSEST).terms.shape[1] - _ERROR_TERMS, exponents.shape[1]))
        waiting: dict[Level, Array] = {_COARSEST: np.arange(exponents.shape[1])}
        while waiting:
            trials = waiting.pop(level := min(waiting))
            lattice = self._lattice(level)
            step = _batch_size(len(lattice.logs))
            errors = np.empty((len(_TOLERANCES), len(trials)))
            for first in range(0, len(trials), step):
                # All the trials start on the coarsest nodes, where a slice spares copying them.
                part = slice(first, first + step)
                batch = part if level == _COARSEST else trials[part]
                results[:, batch], errors[:, part] = _sums(lattice, exponents[:, batch], _of_trials(pending, batch))
            if (errors <= _TOLERANCES).all():
                continue
            # Each of the three errors has its own remedy, and a posterior takes the first that it needs.
            unsettled = np.ones(len(trials), bool)
            for remedy, failed in enumerate(~(errors <= _TOLERANCES)):
                if failed.any() and (again := trials[failed & unsettled]).size:
                    finer = tuple(count + (index == remedy) for index, count in enumerate(level))
                    waiting[finer] = np.append(again, waiting.get(finer, again[:0]))
                    unsettled &= ~failed
        return results, level

    def _reach(self, drop: float) -> Array:
        """By parameter, the offsets from the centre beyond which the log prior has fallen by ``drop``."""
        inside = [np.flatnonzero(heights >= heights.max() - drop) for heights in self._prior_along_axes]
        return _OFFSETS.take([(places[0] - 1, places[-1] + 1) for places in inside], mode="clip")

    def _place(self, z: Array) -> Array:
        return self._density.start + self._scale * np.sinh(z)

    def _logs(self, z: Array, p: Array) -> Array:
        p = np.clip(np.nan_to_num(p), 1e-300, 1 - 1e-16)
        prior = np.maximum(self._density(self._place(z)), -1e300)
        columns = np.dstack([np.log(p), np.log1p(-p), prior, np.log(np.cosh(z)).sum(axis=-1)])
        return columns.reshape(-1, columns.shape[-1])

    def _build(self, level: Level) -> _Lattice:
        axes = []
        for axis, (low, high) in enumerate(np.arcsinh(self._reach(_PRIOR_DROP * 4 ** level[0]) / self._scale[:, None])):
            across = int(axis != self._along)
            axes.append(np.arange(low, high, _STEPS[across] / 2 ** level[1 + across]))
        if level[0] > _MAX_WIDENING or self.levels * np.prod([len(axis) for axis in axes]) > _MAX_CELLS:
            raise InputError(
                "The posterior cannot be integrated accurately enough to choose a dose. Use a smooth, proper prior "
                "that is neither extremely wide nor far from the data, or fewer doses."
            )
        z = np.moveaxis(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1), self._along, -2)
        z = z.reshape(-1, z.shape[-2], len(axes))
        p, parameters = self._curve(self._place(z)).values()
        parameters, logs = np.clip(parameters, -1e60, 1e60), self._logs(z, p)
        edge = ((z == z[0, 0]) | (z == z[-1, -1])).any(axis=-1)
        if not any(level):
            self._vet(p, parameters, softmax(logs[:, -2:].sum(axis=1)).reshape(edge.shape), edge)
        wave = np.broadcast_to(np.exp(1j * _WAVE * np.arange(z.shape[1])), edge.shape)
        averaged = parameters if self._plugin else np.nan_to_num(p)
        tails = [self._above(z, p, threshold) for threshold in self._thresholds]
        terms = np.dstack([np.ones(edge.shape), edge, wave.real, wave.imag, averaged, *tails])
        return _Lattice(z, logs, np.ascontiguousarray(terms.swapaxes(1, 2)))

    def _above(self, z: Array, p: Array, threshold: float) -> Array:
        """Weights, shaped like ``p``, that integrate over the part of each line where p exceeds the threshold."""
        over = p > threshold
        weights = np.repeat(over[:, :1], z.shape[1], axis=1).astype(float)
        line, node, dose = np.nonzero(over[:, 1:] != over[:, :-1])
        sign = np.where(over[line, node, dose], -1, 1)

        def excess(share: Array) -> Array:
            between = z[line, node] + share[:, None] * (z[0, 1] - z[0, 0])
            return sign * (self._curve(self._place(between))["p"][np.arange(len(dose)), dose] - threshold)

        if len(line):
            crossing = node + bisect(excess, np.zeros(len(line)), 1, steps=26)
            beyond = 0.5 + sici(np.pi * (np.arange(z.shape[1]) - crossing[:, None]))[0] / np.pi
            np.add.at(weights.swapaxes(1, 2), (line, dose), sign[:, None] * beyond)
        return weights

    def _vet(self, p: Array, parameters: Array, prior: Array, edge: Array) -> None:
        valid = ((p >= 0) & (p <= 1)).all(axis=-1) & (np.diff(p) >= -1e-12).all(axis=-1)
        if not prior[~valid].sum() < 1e-9:
            raise InputError(
                "The dose curve must give probabilities from 0 to 1 that do not fall as the dose rises, wherever "
                "the prior allows. Constrain its parameters, or use a prior with lighter tails."
            )
        sizes = prior * np.abs(parameters).sum(axis=-1)
        if self._plugin and sizes[edge].sum() > 1e-6 * sizes.sum():
            raise InputError("This prior's tails are too heavy for a plug-in estimate. Use the estimate 'mean'.")


def _band(z: Array, weights: Array, along: int, count: int) -> tuple[Array, Array]:
    """Four replicates of a golden-ratio rule, on the band where nodes have weight; and each point's cell size.

    The strip between two lines gets more points the more mass it holds.
    """
    inside = weights > 1e-11
    lines = np.flatnonzero(inside.any(axis=1))
    ends = np.array([z[0, inside[line], along][[0, -1]] for line in lines])
    shares = np.sqrt(weights[lines].sum(axis=1))
    shares = shares[1:] + shares[:-1] if len(lines) > 1 else shares
    index, edges = np.arange(count).reshape(-1, 4).T + 0.5, np.append(0, shares.cumsum()) / shares.sum()
    place = np.interp(index * _GOLDEN % 1, edges, np.arange(len(edges)))
    before = place.astype(int)
    after = np.minimum(before + 1, len(lines) - 1)
    low, high = np.minimum(ends[before, 0], ends[after, 0]), np.maximum(ends[before, 1], ends[after, 1])
    first, last = z[lines[before], 0], z[lines[after], 0]
    points = first + (last - first) * (place % 1)[..., None]
    points[..., along] = low + (high - low) * index / count
    return points, (high - low) * np.maximum(lines[after] - lines[before], 1) / shares[before]


def _batch_size(nodes: int) -> int:
    """How many posteriors to compute at once: few enough for the processor's cache, and never too many for memory."""
    return max(1, min(_MOST_CELLS // nodes, max(_LEAST_TRIALS, _CACHED_CELLS // nodes)))


def _exponents(patients: Array, events: Array, power: float) -> Array:
    """What multiplies each column of a lattice's logs, by trial."""
    levels = events.shape[1]
    exponents = np.ones((2 * levels + 2, len(events)))
    exponents[:levels], exponents[levels:-2], exponents[-2] = events.T, (patients - events).T, power
    return exponents


def _log_weights(logs: Array, exponents: Array, pending: Waiting) -> Array:
    """The log posterior shaped (node, trial), up to a constant. A pending patient counts 1 - share * p."""
    heights = logs @ exponents
    doses, shares = pending
    if not len(doses):
        return heights
    levels, trials = logs.shape[1] // 2 - 1, np.arange(doses.shape[1])
    one_and_p = np.column_stack([np.ones(len(logs)), np.exp(logs[:, :levels])])
    for first in range(0, len(doses), _FACTORS):
        product = np.ones_like(heights)
        for dose, share in zip(doses[first : first + _FACTORS], shares[first : first + _FACTORS], strict=True):
            coefficients = np.zeros((levels + 1, len(trials)))
            coefficients[dose, trials] = -share
            coefficients[0] = 1
            product *= one_and_p @ coefficients
        heights += np.log(product, out=product)
    return heights


def _of_trials(pending: Waiting, trials: Array | slice) -> Waiting:
    """The pending patients of some of the trials."""
    doses, shares = pending
    return (doses[:, trials], shares[:, trials]) if len(doses) else pending


def _weights(logs: Array, exponents: Array, pending: Waiting) -> Array:
    """The posterior shaped (node, trial), as a share of its peak."""
    heights = _log_weights(logs, exponents, pending)
    heights -= heights.max(axis=0)
    return np.exp(np.maximum(heights, -200, out=heights), out=heights)


def _sums(lattice: _Lattice, exponents: Array, pending: Waiting) -> tuple[Array, Array]:
    """Expectations, and three errors: mass at the edge, detail finer than the nodes, odd lines against even."""
    lines, _, nodes = lattice.terms.shape
    by_line = lattice.terms @ _weights(lattice.logs, exponents, pending).reshape(lines, nodes, -1)
    sums = by_line.sum(axis=0)
    rough = np.sqrt(by_line[:, 2] ** 2 + by_line[:, 3] ** 2).sum(axis=0) / sums[0]
    uneven: Any = np.zeros_like(rough)
    if lines > 1:
        from_even_lines = 2 * by_line[::2].sum(axis=0)
        uneven = (np.abs(from_even_lines - sums) / np.maximum(np.abs(sums), sums[0])).max(axis=0)
    return sums[_ERROR_TERMS:] / sums[0], np.array([sums[1] / sums[0], rough, uneven])
