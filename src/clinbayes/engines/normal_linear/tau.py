"""Integration over a standard deviation: Gauss-Lobatto panels on its logarithm, split until they settle."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Grid, Mapped
from clinbayes.core.distributions.base import Moments
from clinbayes.core.errors import InputError
from clinbayes.priors import Prior

_ORDER, _FINE, _ROUNDS, _MAX_PANELS = 8, 48, 16, 200
_NEGLIGIBLE = 33  # a log density this far under the highest is left out
_STEEP = 25  # a panel whose log density spans more is split

_SHARES, _THIRDS = np.linspace(0, 1, _FINE + 1), np.linspace(0, 1, 4)
_LAST = legendre.Legendre.basis(_ORDER)
# The ends are moved in by a hair, so that each panel sees its own side of a jump in the prior.
_NODES = np.r_[-1 + 1e-9, _LAST.deriv().roots().real, 1 - 1e-9]
_WEIGHTS = 1 / (_ORDER * (_ORDER + 1) * _LAST(_NODES) ** 2)
_TO_SERIES = np.linalg.inv(legendre.legvander(_NODES, _ORDER))
# A Grid joins its nodes by chords; taking off h² f'' / 12 gives each chord the curve's own area.
_TO_FINE = (
    legendre.legvander(np.linspace(-1, 1, _FINE + 1), _ORDER) @ _TO_SERIES
    - legendre.legvander(np.linspace(-1, 1, _FINE + 1), _ORDER - 2) @ legendre.legder(_TO_SERIES, 2) / 3 / _FINE**2
)


@dataclass(frozen=True, eq=False, kw_only=True)
class _OfTau(Mapped):
    """Quantiles come from a fine grid, and expectations from the integral's own nodes."""

    integral: "Integral"

    def nodes(self, points: int = 0) -> tuple[Array, Array]:
        return self.integral.nodes, self.integral.masses

    def moments(self) -> Moments:
        tau, masses = self.nodes()
        # A moment exists if its terms have died away by the last node, or if the prior ends there.
        terms = masses * np.array([tau, tau * tau])
        first, second = (terms[:, tau.argmax()] < 1e-4 * terms.max(axis=1)) | self.integral.bounded
        mean = float(masses @ tau)
        return mean if first else None, float(np.sqrt(masses @ (tau - mean) ** 2)) if second else None


@dataclass(frozen=True, eq=False)
class Integral:
    """Values of tau with their posterior masses, the log evidence, and a bound on its error."""

    nodes: Array
    masses: Array
    log_evidence: float
    error: float
    bounded: bool
    _edges: Array
    _heights: Array
    _under: float

    @cached_property
    def distribution(self) -> Distribution:
        """The posterior of tau."""
        order = np.argsort(self._edges[:, 0])
        edges, heights = self._edges[order], self._heights[order]
        x = edges[:, :1] + np.diff(edges) * _SHARES
        x[:, -1] = edges[:, 1]
        fine = np.minimum(heights @ _TO_FINE.T, heights.max(axis=1, keepdims=True) + 1)
        # Each panel ends in a drop of no width, so that any gap between panels stays empty.
        empty = np.full((len(x), 1), -700.0)
        x, fine = np.hstack([x[:, :1], x, x[:, -1:]]).ravel(), np.hstack([empty, fine, empty]).ravel()
        under = max(self._under, -700)
        grid = Grid(np.concatenate([[x[0] - 1, x[0]], x]), np.concatenate([[under, under], fine]))
        return _OfTau(grid, np.exp, Mapped.exp(grid).inverse, integral=self)


def integrate(
    log_likelihood: Callable[[Array], Array], prior: Prior | None, small: float, large: float, tolerance: float = 1e-5
) -> Integral:
    """Integrate a likelihood that changes on scales from ``small`` to ``large``.

    With no ``prior``, the first argument is the whole log density of tau.
    """
    cuts = _first_cuts(prior, np.log(small), np.log(large))
    least = np.exp(cuts[:1])
    # Under the first cut the likelihood is constant, and a prior such as gamma(0.01, 1) still has mass.
    mass = float(prior.cdf(least[0])) if prior else 0.0
    under = np.log(mass) + float(log_likelihood(least)[0]) if mass > 1e-7 else -np.inf
    new = np.stack([cuts[:-1], cuts[1:]], axis=1)
    edges, heights = np.empty((0, 2)), np.empty((0, _ORDER + 1))
    for rounds_left in reversed(range(_ROUNDS)):
        logs = _place(new).ravel()
        tau = np.exp(logs)
        with np.errstate(over="ignore", divide="ignore"):
            more = np.maximum(logs + log_likelihood(tau) + (prior.logpdf(tau) if prior else 0), -1e300)
        edges, heights = np.concatenate([edges, new]), np.concatenate([heights, more.reshape(len(new), -1)])
        highest = heights.max(axis=1)
        top = max(highest.max(), under)
        kept = highest >= highest.max() - _NEGLIGIBLE
        edges, heights = edges[kept], heights[kept]
        density = np.exp(heights - top) * (edges[:, 1:] - edges[:, :1])
        total = (density @ _WEIGHTS).sum() + np.exp(under - top)
        # The rule is exact to twice the degree of these terms, so they overstate its error.
        errors = np.abs(density @ _TO_SERIES[-2:].T).sum(axis=1) / total
        rough = (errors > 10 * tolerance) | (highest[kept] - heights.min(axis=1) > _STEEP)
        if not rough.any() or not rounds_left or len(edges) > _MAX_PANELS:
            break
        thirds = edges[rough, :1] + np.diff(edges[rough]) * _THIRDS
        thirds[:, -1] = edges[rough, 1]
        new = np.stack([thirds[:, :-1].ravel(), thirds[:, 1:].ravel()], axis=1)
        edges, heights = edges[~rough], heights[~rough]
    evidence = float(top + np.log(total))
    open_ended = prior is None or prior.support[1] > np.exp(cuts[-1] + 1)
    beyond = np.exp(heights[edges[:, 1] == cuts[-1], -1] - evidence).sum() if open_ended else 0
    return Integral(
        np.append(least, np.exp(_place(edges))),
        np.append(np.exp(under - evidence), density * _WEIGHTS / total),
        evidence,
        float(errors.max() + beyond),
        not open_ended,
        edges,
        heights - evidence,
        under - evidence,
    )


def _place(edges: Array) -> Array:
    return edges[:, :1] + (edges[:, 1:] - edges[:, :1]) * (_NODES + 1) / 2


def _first_cuts(prior: Prior | None, low: float, high: float) -> Array:
    """Close together where the likelihood or the prior can change, and at every bound of the prior."""
    marks: list[float] = []
    bounds = np.array([0, np.inf] if prior is None else prior.support, float)
    with np.errstate(divide="ignore"):
        for part in getattr(prior, "components", [prior] if prior else []):
            if part.support[1] < np.inf and part.logpdf(part.support[1]) == np.inf:
                raise InputError(f"The prior {part} on tau is infinite at its upper limit. Choose another.")
            middle = np.log(part.ppf(np.array([0.01, 0.5, 0.99])))
            marks += [*np.log(part.support), *(middle if middle[2] - middle[0] < 3 else [])]
            if abs(middle[1]) < 100:
                low, high = min(low, middle[1]), max(high, middle[1])
        bounds = np.log(bounds)
    below, above = low - np.array([18, 15, 12, 9, 6, 4]), high + np.arange(5, 45, 3)
    cuts = np.concatenate([below, np.arange(low - 2.5, high + 4, 1.5), above, marks])
    return np.unique(np.clip(cuts[np.isfinite(cuts)], *bounds))
