"""A two-parameter PyMC model, integrated over its nuisance parameter slice by slice.

That leaves the likelihood of the other parameter, which serves every prior on it, even one that is far from
the data. Reweighting points fitted to one posterior would fail there.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pymc as pm
from scipy.interpolate import CubicSpline
from scipy.special import logsumexp

from clinbayes.core.arrays import Array, zoom_to_maximum
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Estimate
from clinbayes.core.posterior import Posterior
from clinbayes.engines.likelihood import Likelihood
from clinbayes.engines.proposals import student2
from clinbayes.engines.quadrature import weighted
from clinbayes.engines.tensor.density import Density
from clinbayes.priors import Prior

_REACH = 40.0  # of a log ratio; beyond it a binomial log likelihood is a straight line
_GOLDEN = (np.sqrt(5) - 1) / 2


@dataclass(frozen=True, eq=False)
class Slices:
    """The model's first free variable is the parameter, with a flat prior; its second is the nuisance."""

    density: Density
    nodes: Array
    peaks: Array
    widths: Array
    likelihood: Likelihood

    @classmethod
    def of(cls, model: pm.Model, centre: float, scale: float, corner: float | None = None) -> Self:
        """Slice at nodes spaced by ``scale`` around ``centre``. The likelihood may have a corner at 0.

        If it may change there over as little as ``corner``, more nodes close in on 0.
        """
        density = Density(model)
        side = np.sinh(np.arange(0, np.arcsinh(2 * _REACH / scale), 0.05))
        nodes = centre + scale * np.r_[-side[:0:-1], side]
        nodes = np.sort(np.r_[nodes[(np.abs(nodes) < _REACH) & (np.abs(nodes) > 0.01 * scale)], 0])
        if corner:
            close = np.exp(np.arange(np.log(0.02 * corner), np.log(scale), 0.2))
            nodes = np.sort(np.r_[nodes[np.abs(nodes) > scale], -close, 0, close])

        def at(nuisance: Array) -> Array:
            return density(np.stack(np.broadcast_arrays(nodes, nuisance), axis=-1))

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
        left, right = (CubicSpline(nodes[half], heights[half]) for half in (nodes <= 0, nodes >= 0))

        def log_likelihood(x: Array) -> Array:
            inside = np.clip(x, nodes[0], nodes[-1])
            # A level end must stay level, or rounding would tilt the far tail of a heavy-tailed prior.
            slopes = np.round([left(nodes[0], 1), right(nodes[-1], 1)], 2)
            return np.where(x < 0, left(inside) + slopes[0] * (x - inside), right(inside) + slopes[1] * (x - inside))

        return cls(density, nodes, peaks, widths, Likelihood(log_likelihood, centre, scale))

    def posterior(self, prior: Prior, rng: np.random.Generator, points: int = 2584) -> Posterior:
        """The joint posterior, on eight randomly shifted Fibonacci lattices laid along the slices.

        The parameter's own distribution comes from the likelihood. The lattices weigh the model's density afresh,
        so their evidence checks it.
        """
        marginal = self.likelihood.update(prior)
        index = np.arange(points)
        x = np.clip(marginal.ppf((index + rng.random((8, 1))) / points), self.nodes[0], self.nodes[-1])
        scores, log_proposal = student2((index * _GOLDEN + rng.random((8, 1))) % 1)
        widths = 0.7 * np.interp(x, self.nodes, self.widths)
        joint = np.stack([x, np.interp(x, self.nodes, self.peaks) + widths * scores], axis=-1)
        log_weights = self.density(joint) - self.likelihood.log(x) - log_proposal + np.log(widths)
        lattice: Any = weighted(self.density, joint, log_weights, "lattice points")
        gap, error = lattice.log_evidence.value, lattice.log_evidence.error
        return replace(
            lattice,
            marginals={self.density.model.free_RVs[0].name: marginal},
            log_evidence=Estimate(marginal.log_integral, float(np.hypot(gap, error))),
            checks=(
                *lattice.checks,
                Check.close("two integration rules agree on the log evidence", gap, 0, 2e-4 + 5 * error),
            ),
        )
