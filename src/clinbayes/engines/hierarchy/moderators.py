"""Moderators: a unit's mean is mu plus its covariates times some slopes.

The smoothed tables stay as they are. Weighted Sobol points take the place of mu's nodes, and at each point every
unit's table is read at that unit's own mean.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaincinv, gammaln, ndtri

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Empirical, Estimate
from clinbayes.core.points import Variables
from clinbayes.engines import normal_linear
from clinbayes.engines.hierarchy import draws, search
from clinbayes.engines.hierarchy.grids import Marks, curvature, stencils
from clinbayes.engines.hierarchy.kernels import FLOOR
from clinbayes.engines.hierarchy.likelihoods import Likelihood
from clinbayes.engines.hierarchy.marginals import Smooth
from clinbayes.engines.hierarchy.population import Component, Population
from clinbayes.engines.hierarchy.result import ADVICE, ByUnit, Hierarchy, Marginals
from clinbayes.engines.hierarchy.surface import IMPOSSIBLE, Surface
from clinbayes.engines.hierarchy.units import Units
from clinbayes.priors import Normal, Prior

TOLERANCE = 0.01  # on three standard errors of a cumulative probability
_REPLICATES, _DF, _INFLATION = 8, 4, 1.15
_PASSES = ((0.9, 2**7), *[(0.7, 2**7)] * 3, (0.45, 2**10), (0.45, 2**11), (0.45, 2**13))  # step, points a replicate
_MOST_READINGS = 2**22  # points times units


class _Proposal(NamedTuple):
    """A multivariate t distribution of mu and the slopes."""

    centre: Array
    scatter: Array

    def points(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Replicates of Sobol points, and their log weights for a flat integrand."""
        from scipy.stats import qmc

        width = self.centre.size
        cube = np.concatenate([qmc.Sobol(width + 1, rng=rng).random(size) for _ in range(_REPLICATES)]) + 2.0**-31
        scores = ndtri(cube[:, 1:]) / np.sqrt(gammaincinv(_DF / 2, cube[:, :1]) * 2 / _DF)
        factor = _INFLATION * np.linalg.cholesky(self.scatter)
        constant = gammaln((_DF + width) / 2) - gammaln(_DF / 2) - np.log(np.diag(factor) * np.sqrt(_DF * np.pi)).sum()
        log_density = constant - (_DF + width) / 2 * np.log1p((scores**2).sum(axis=1) / _DF)
        return self.centre + scores @ factor.T, -log_density - np.log(len(cube))

    def refitted(self, points: Array, masses: Array) -> "_Proposal":
        """One EM step, which heavy tails cannot throw."""
        offsets = points - self.centre
        weights = masses / (_DF + (offsets @ np.linalg.inv(self.scatter) * offsets).sum(axis=1))
        centre = weights @ points / weights.sum()
        return _Proposal(centre, np.atleast_2d(np.cov(points.T, aweights=weights, ddof=0)) + 0.1 * self.scatter)


@dataclass(frozen=True, eq=False)
class _Surface(Surface):
    """A surface whose second axis runs over ``points``: values of mu and the slopes."""

    design: Array
    points: Array
    log_weights: Array

    def reader(self, means: Array) -> Any:
        """The sparse matrix that reads each column of a flattened table at a point's own mean, and adds them up."""
        points, columns = means.shape
        indices, weights = stencils(self.mu, means)
        places = (indices * columns + np.arange(columns)[:, None]).ravel()
        starts = np.arange(points + 1) * (places.size // points)
        return csr_array((weights.ravel(), places, starts), (points, self.at.size * columns))

    @cached_property
    def lookup(self) -> Any:
        return self.reader(self.points @ self.design.T)

    def smoothed(self, tau: Array) -> Array:
        """By tau, mean and unit."""
        tables = [self.table.smoothed(self.kernels(tau[block])) for block in self.blocks(tau.size)]
        return np.concatenate(tables).reshape(tau.size, self.at.size, -1)

    @cached_property
    def log_joint(self) -> Array:
        tables = self.smoothed(self.scale * np.sinh(self.rows)).reshape(self.rows.size, -1)
        return ((self.lookup @ tables.T).T + self.log_weights + self.table.peak.sum())[..., None]

    @cached_property
    def masses(self) -> Array:
        """By point."""
        return self.mixings[0].masses.sum(axis=0)

    def distribution(self, contrast: Array) -> Empirical:
        return Empirical((self.points @ contrast).reshape(_REPLICATES, -1), self.masses.reshape(_REPLICATES, -1))

    @cached_property
    def error(self) -> float:
        """Three standard errors at the coefficients' medians, or 1 if a unit is too far out for its table."""
        row, point = np.unravel_index(self.mixings[0].masses.argmax(), self.mixings[0].masses.shape)
        nearest = np.searchsorted(self.mu[:-1], self.design @ self.points[point])
        fits = self.smoothed(self.mixings[0].tau[[row]])[0, nearest, np.arange(nearest.size)]
        if self.population.tau and fits.min() < 0.8 * FLOOR:
            return 1.0
        coefficients = map(self.distribution, np.eye(self.design.shape[1]))
        return 3 * max(each.probability(below=float(each.ppf(0.5))).error for each in coefficients)


@dataclass(frozen=True, eq=False)
class _Units(Units):
    """Each point's mass is shared out among the nodes around a unit's mean. A new unit has covariates of 0."""

    surface: _Surface

    @cached_property
    def _means(self) -> Array:
        """Masses by tau, mean and unit."""
        return (self.mixing.masses @ self.surface.lookup).reshape(self.mixing.tau.size, self.surface.at.size, -1)

    @cached_property
    def new(self) -> Array:
        centres = self.mixing.masses @ self.surface.reader(self.surface.points[:, :1])
        blocks = self.surface.blocks(self.mixing.tau.size)
        parts = [centres[block].ravel() @ self.surface.kernels(self.mixing.tau[block]).masses for block in blocks]
        return np.maximum(np.sum(parts, axis=0), 0)

    @cached_property
    def masses(self) -> Array:
        curves = self.surface.table.curves
        total = np.zeros_like(curves)
        for block in self.surface.blocks(self.mixing.tau.size):
            kernels = self.surface.kernels(self.mixing.tau[block]).masses
            total += kernels.T @ (np.concatenate(self._means[block]) / (kernels @ curves))
        total = np.maximum(total * curves, 0)
        return total / total.sum(axis=0)

    @cached_property
    def shares(self) -> Array:
        bends = curvature(self.surface.mu, self.surface.smoothed(self.mixing.tau).swapaxes(0, 1))
        information = np.maximum(np.einsum("tmu,mtu->tu", self._means[:, 1:-1], bends), 1e-100)
        return self.mixing.masses.sum(axis=1) @ (information / information.sum(axis=1, keepdims=True))

    @cached_property
    def above_mu(self) -> Array:
        raise NotImplementedError("With moderators, compare the joint draws of theta and mu.")


def fit_moderated(
    likelihood: Likelihood,
    priors: tuple[Prior, Prior | None, Sequence[Normal]],
    covariates: Array,
    seed: int,
    labels: Sequence[Any] | None = None,
    contrasts: Mapping[str, Array] | None = None,
) -> Hierarchy:
    """As `hierarchy.fit`, for a normal population. The ``priors`` are on mu, on tau and on each column's slope.

    Each of the ``contrasts`` weighs (mu, *slopes) into one element of ``effect``. The axes are `normal_linear`'s.
    """
    kinds, original = likelihood.kinds, likelihood.function
    marks = Marks(*(column[kinds] for column in likelihood.marks))
    unmerged = Likelihood(lambda theta, unit: original(theta, kinds[unit]), marks, np.arange(kinds.size))
    surface = _solve(unmerged, priors, np.column_stack([np.ones(kinds.size), covariates]), seed)
    units = ByUnit(unmerged, _Units(surface, surface.mixings[0]))
    labels = range(kinds.size) if labels is None else labels
    contrasts = contrasts or {}
    rows = {"mu": np.eye(surface.design.shape[1])[0]} | {f"effect[{name}]": row for name, row in contrasts.items()}
    makers: dict[str, Any] = {name: partial(surface.distribution, row) for name, row in rows.items()}
    makers |= {"tau": partial(surface.tau_distribution, 0)} if surface.population.tau else {}
    makers["prediction"] = lambda: Smooth.of(surface.table.nodes, units.sums.new)

    def log_density(at: Mapping[str, Array]) -> Array:
        prior = surface.population.log_density(at["mu"], at["tau"], at["theta"] - at["slopes"] @ covariates.T)
        prior += sum(each.logpdf(slope) for each, slope in zip(priors[2], at["slopes"].T, strict=True))
        return prior + likelihood(at["theta"]).sum(axis=-1)

    marginals, error = units.marginals(labels).after(Marginals(makers)), surface.error
    return Hierarchy(
        f"Numerical integration over {surface.table.nodes.x.size} effects and {len(surface.points):,} Sobol points.",
        marginals=marginals,
        **normal_linear.axes(labels, contrasts),
        checks=(Check.that("integration error", error < TOLERANCE, error, f"under {TOLERANCE:g}", advice=ADVICE),),
        log_evidence=Estimate(float(surface.log_evidence[0]), error),
        units=units,
        log_density=log_density,
        joint=lambda size, rng: _draw(surface, marginals.get("tau"), contrasts, size, rng),
    )


def _solve(
    likelihood: Likelihood, priors: tuple[Prior, Prior | None, Sequence[Normal]], design: Array, seed: int
) -> _Surface:
    """Adapt the proposal and the range of tau on a few points, and then use more until the error is small."""
    (mu, tau, slopes), rng = priors, np.random.default_rng(seed)
    rough = normal_linear.Model(*likelihood.marks, Normal(mu.ppf(0.5), mu.spread), design[:, 1:], slopes)
    guess = rough.given(np.array([rough.integral(tau).distribution.ppf(0.5) if tau else 0.0]))
    proposal = _Proposal(guess.mean[0, 0], guess.covariance[0, 0])
    problem = search.problem_of(likelihood, Population(mu, tau), np.ones((len(design), 1)))
    rows, with_new = problem.whole.rows, np.vstack([design, np.eye(design.shape[1])[0]])
    for step, size in _PASSES:
        affordable = max(2**7, 2 ** int(np.log2(_MOST_READINGS / _REPLICATES / len(design) + 1)))
        points, log_weights = proposal.points(min(size, affordable), rng)
        log_weights += sum(prior.logpdf(x) for prior, x in zip([mu, *slopes], points.T, strict=True))
        means, spreads = points @ with_new.T, np.sqrt((with_new @ proposal.scatter * with_new).sum(axis=1))
        peaks = Marks(with_new @ proposal.centre, spreads / 2)
        focus = replace(problem.whole, mu=np.array([means.min(), means.max()]), rows=rows, peaks=peaks)
        plain = vars(search.surface_at(problem, focus, step))
        surface = _Surface(**plain, design=design, points=points, log_weights=np.maximum(log_weights, IMPOSSIBLE))
        if size > _PASSES[0][1] and surface.error < TOLERANCE:
            break
        rows, _ = search.held_range(surface.rows, search.log_masses(surface).max(axis=(1, 2)), problem.whole.rows)
        proposal = proposal.refitted(points, surface.masses)
    return surface


def _draw(
    surface: _Surface, tau: Any, contrasts: Mapping[str, Array], size: int, rng: np.random.Generator
) -> Variables:
    mixing, kinds = surface.mixings[0], np.arange(len(surface.design))
    taus, rows = draws.taus_and_rows(tau, mixing, size, rng)
    points, theta = np.empty((size, surface.design.shape[1])), np.empty((size, kinds.size))
    for row in np.unique(rows):
        chosen = np.flatnonzero(rows == row)
        points[chosen] = rng.choice(surface.points, chosen.size, p=mixing.masses[row] / mixing.masses[row].sum())
        component = Component(1.0, surface.design @ points[chosen].T, taus[chosen])
        theta[chosen] = draws.conditional(surface.table, kinds, component, np.ix_(kinds, range(chosen.size)), rng).T
    others = {"slopes": points[:, 1:], "tau": taus, "theta": theta, "prediction": rng.normal(points[:, 0], taus)}
    return Variables(normal_linear.coefficients(points, contrasts) | others)
