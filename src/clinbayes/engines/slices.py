"""A density of two parameters, integrated over the nuisance slice by slice.

That leaves the likelihood of the other parameter, which serves every prior on it, even one that is far from
the data. Reweighting points fitted to one posterior would fail there.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import logsumexp, ndtr, softmax

from clinbayes.core.arrays import Array, zoom_to_maximum
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Estimate, Grid
from clinbayes.core.posterior import Posterior
from clinbayes.engines.likelihood import Likelihood
from clinbayes.engines.proposals import student2
from clinbayes.engines.weights import evenness
from clinbayes.priors import Prior

type OfBoth[T] = Callable[[Array, Array], T]  # a function of the parameter and the nuisance

_REPLICATES, _POINTS = 8, 2584  # of the joint posterior; the second is a Fibonacci number
_LEAST_EFFICIENCY = 0.01
_MOST_HALVINGS, _SPLINE_ERROR = 8, 1e-4
_PROBES = ndtr(np.linspace(-4, 4, 41))  # the posterior quantiles at which the spline is tested
_REACH = 40.0  # of a log ratio; beyond it a binomial log likelihood is a straight line
_GOLDEN = (np.sqrt(5) - 1) / 2


@dataclass(frozen=True, eq=False)
class Slices:
    """``log_density`` is the log likelihood plus the nuisance's log prior.

    At each of the ``nodes``, the slice has a peak, a width, and a height, which is the log of its integral. The
    likelihood peaks near ``centre``, and is about ``scale`` wide.
    """

    log_density: OfBoth[Array]
    centre: float
    scale: float
    nodes: Array
    peaks: Array
    widths: Array
    heights: Array

    @classmethod
    def of(cls, log_density: OfBoth[Array], centre: float, scale: float, corner: float | None = None) -> Self:
        """Slice at nodes spaced by ``scale`` around ``centre``. The likelihood may have a corner at 0.

        If it may change there over as little as ``corner``, more nodes close in on 0.
        """
        side = np.sinh(np.arange(0, np.arcsinh(2 * _REACH / scale), 0.05))
        nodes = centre + scale * np.r_[-side[:0:-1], side]
        nodes = np.sort(np.r_[nodes[(np.abs(nodes) < _REACH) & (np.abs(nodes) > 0.01 * scale)], 0])
        if corner:
            close = np.exp(np.arange(np.log(0.02 * corner), np.log(scale), 0.2))
            nodes = np.sort(np.r_[nodes[np.abs(nodes) > scale], -close, 0, close])

        return cls(log_density, centre, scale, nodes, *_integrated(log_density, nodes))

    @cached_property
    def likelihood(self) -> Likelihood:
        """A spline through the heights on each side of 0, continued by straight lines."""
        nodes = self.nodes
        left, right = (CubicSpline(nodes[half], self.heights[half]) for half in (nodes <= 0, nodes >= 0))
        # A level end must stay level, or rounding would tilt the far tail of a heavy-tailed prior.
        slopes = np.round([left(nodes[0], 1), right(nodes[-1], 1)], 2)

        def log_likelihood(x: Array) -> Array:
            inside = np.clip(x, nodes[0], nodes[-1])
            return np.where(x < 0, left(inside) + slopes[0] * (x - inside), right(inside) + slopes[1] * (x - inside))

        return Likelihood(log_likelihood, self.centre, self.scale)

    def refined(self, prior: Prior) -> tuple["Slices", Grid]:
        """The parameter's posterior, after halving the cells in which it lies until the spline predicts new slices.

        A prior far from the data puts the posterior where the first nodes are sparse.
        """
        slices, marginal = self, self.likelihood.update(prior)
        for _ in range(_MOST_HALVINGS):
            nodes = slices.nodes
            cells = np.unique(np.clip(np.searchsorted(nodes, marginal.ppf(_PROBES)), 1, nodes.size - 1))
            middles = (nodes[cells - 1] + nodes[cells]) / 2
            peaks, widths, heights = _integrated(self.log_density, middles)
            if np.abs(heights - slices.likelihood.log(middles)).max() < _SPLINE_ERROR:
                break
            added = {"nodes": middles, "peaks": peaks, "widths": widths, "heights": heights}
            joined: Any = {name: np.insert(getattr(slices, name), cells, new) for name, new in added.items()}
            slices = replace(slices, **joined)
            marginal = slices.likelihood.update(prior)
        return slices, marginal

    def posterior(
        self, name: str, marginal: Grid, variables: OfBoth[Mapping[str, Array]], rng: np.random.Generator
    ) -> Posterior:
        """The joint posterior of ``variables``, on randomly shifted Fibonacci lattices laid along the slices.

        ``marginal`` is the posterior of the parameter ``name``, from the likelihood. The lattices weigh the density
        afresh, so their evidence checks it.
        """
        index = np.arange(_POINTS)
        levels = (index + rng.random((_REPLICATES, 1))) / _POINTS
        x = np.clip(marginal.ppf(levels), self.nodes[0], self.nodes[-1])
        scores, log_proposal = student2((index * _GOLDEN + rng.random((_REPLICATES, 1))) % 1)
        widths = 0.7 * np.interp(x, self.nodes, self.widths)
        nuisance = np.interp(x, self.nodes, self.peaks) + widths * scores
        log_weights = self.log_density(x, nuisance) - self.likelihood.log(x) - log_proposal + np.log(widths)

        weights = softmax(log_weights)
        efficiency = evenness(log_weights)
        gap = logsumexp(log_weights) - np.log(weights.size)
        error = np.std(_REPLICATES * weights.sum(axis=1), ddof=1) / np.sqrt(_REPLICATES)
        expected = f"efficiency {_LEAST_EFFICIENCY} or more"
        return Posterior(
            f"Numerical integration over {weights.size:,} lattice points.",
            variables(x, nuisance),
            weights,
            {name: marginal},
            checks=(
                Check.that("integration weights", efficiency >= _LEAST_EFFICIENCY, efficiency, expected),
                Check.close("two integration rules agree on the log evidence", gap, 0, 2e-4 + 5 * error),
            ),
            log_evidence=Estimate(marginal.log_integral, float(np.hypot(gap, error))),
        )


def _integrated(log_density: OfBoth[Array], nodes: Array) -> tuple[Array, Array, Array]:
    """The peak, width and height of the slice at each node."""

    def at(nuisance: Array) -> Array:
        return log_density(nodes, nuisance)

    ends = np.full(nodes.size, 1.5 * _REACH)
    peaks = zoom_to_maximum(at, -ends, ends, points=9, rounds=12)
    # A slice's width is the distance at which its density has fallen by half a log unit.
    steps = np.geomspace(1e-5, 30, 24)[:, None]
    falls = at(peaks) - np.maximum(at(peaks + steps), at(peaks - steps))
    widths = steps[np.argmax(falls > 0.5, axis=0), 0]
    # The steps are finest at the peak, which is a cusp if one arm has every event and the other has none.
    t = np.linspace(-6, 6, 73)[:, None]
    offsets, spacing = widths * np.sinh(t) / 4, widths * np.cosh(t) / 4 * (t[1] - t[0])
    heights = logsumexp(at(peaks + offsets) + np.log(spacing), axis=0)
    return peaks, widths, heights
