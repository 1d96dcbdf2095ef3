"""Moderators: a study's mean is mu plus its covariates times some slopes.

The engine's tables give each study's likelihood at any mean and tau, with its own effect integrated out.
Mu and the slopes are too many for its grid, so weighted Sobol points take the place of its values of mu.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaincinv, ndtri

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Empirical, Estimate
from clinbayes.engines.hierarchy import Population, UnitLikelihoods
from clinbayes.engines.hierarchy.grids import GridNodes, Marks, curvature, place
from clinbayes.engines.hierarchy.kernels import FLOOR, LikelihoodTable, log_normal
from clinbayes.engines.hierarchy.marginals import Smooth, UnitEffects
from clinbayes.engines.hierarchy.result import Marginals
from clinbayes.engines.hierarchy.surface import Surface
from clinbayes.engines.normal_linear import Model, Pooled, axes, coefficients
from clinbayes.priors import Prior

TOLERANCE = 0.01  # three standard errors of a cumulative probability
_REPLICATES, _DF = 8, 4
_MANY = 128  # studies, beyond which there are fewer points
_ROUGH_STEP, _STEP, _ROUGH_ROWS, _ROWS = 0.5, 0.2, 16, 20  # of the grid of effects, and the values of tau
_LARGEST_TAU, _NEGLIGIBLE = 1e4, 1e-7


@dataclass(frozen=True, eq=False)
class _Points(Surface):
    """A surface over the points ``beta``, which have the ``log_prior`` masses, and not over the nodes of mu."""

    design: Array
    beta: Array
    log_prior: Array

    def lookup(self) -> Any:
        """The `interpolation` at the studies' means. It is too large to keep for every fit."""
        return self.interpolation(self.beta @ self.design.T)

    def interpolation(self, means: Array) -> Any:
        """The sparse matrix that reads each column of a flattened table at a point's own mean, and adds them."""
        points, columns = means.shape
        place = np.interp(means, self.mu, np.arange(self.at.size)) * (1 - 1e-12)
        left, part = place.astype(np.int32) * columns + np.arange(columns, dtype=np.int32), place % 1
        content = np.hstack([1 - part, part]).ravel(), np.hstack([left, left + columns]).ravel()
        return csr_array(
            (*content, np.arange(points + 1, dtype=np.int32) * 2 * columns), (points, self.at.size * columns)
        )

    @cached_property
    def log_joint(self) -> Array:
        tables = [
            self._for_chords(self.table.smoothed(self.kernels(tau))) for tau in self.scale * np.sinh(self.rows[:, None])
        ]
        return ((self.lookup() @ np.transpose(tables)).T + self.log_prior + self.table.peak.sum())[..., None]

    def _for_chords(self, logs: Array) -> Array:
        """Taking h² f'' / 12 off a table makes linear interpolation right on average, so errors do not add up."""
        shift = curvature(self.mu, logs) * self.table.nodes.spacing[self.at[1:-1], None] ** 2 / 12
        return (logs + np.pad(np.clip(shift, -0.05, 0.05), ((1, 1), (0, 0)))).ravel()

    @cached_property
    def mass(self) -> Array:
        """Each point's posterior mass."""
        return self.mixings[0].masses.sum(axis=0)

    def distribution(self, contrast: Array) -> Distribution:
        return Empirical((self.beta @ contrast).reshape(_REPLICATES, -1), self.mass.reshape(_REPLICATES, -1))

    @cached_property
    def error(self) -> float:
        """It is 1 if even the best point leaves a study so improbable that the table's floor has taken over."""
        tau, masses = self.mixings[0]
        row, point = np.unravel_index(masses.argmax(), masses.shape)
        nearest = np.searchsorted(self.mu[:-1], self.design @ self.beta[point])
        fits = self.table.smoothed(self.kernels(tau[[row]]))[nearest, np.arange(nearest.size)]
        if self.population.tau and fits.min() < 0.8 * FLOOR:
            return 1.0
        each = map(self.distribution, np.eye(self.beta.shape[1]))
        return 3 * max(one.probability(below=one.ppf(0.5)).error for one in each)

    @cached_property
    def effects(self) -> tuple[Array, Array, Array]:
        """Masses on the grid for a new study and for each study, and the studies' shares of the information."""
        curves, (taus, masses) = self.table.curves, self.mixings[0]
        new, own, shares = np.zeros(len(curves)), np.zeros_like(curves), np.zeros(curves.shape[1])
        centres, means = self.interpolation(self.beta[:, :1]).T @ masses.T, self.lookup().T @ masses.T
        for tau, centre, flattened in zip(taus, centres.T, means.T, strict=True):
            kernel, at = self.kernels(np.array([tau])).masses, flattened.reshape(self.at.size, -1)
            marginal = kernel @ curves
            new += centre @ kernel
            own += kernel.T @ (at / marginal)
            information = np.maximum((at[1:-1] * curvature(self.mu, np.log(marginal))).sum(axis=0), 1e-100)
            shares += centre.sum() * information / information.sum()
        return new, own * curves, shares

    def draw(self, contrasts: Mapping[str, Array], size: int, rng: np.random.Generator) -> dict[str, Array]:
        """Joint draws. Those of theta lie on the nodes."""
        (taus, masses), nodes = self.mixings[0], self.table.nodes
        row, point = np.unravel_index(rng.choice(masses.size, size, p=masses.ravel()), masses.shape)
        beta, tau, theta = self.beta[point], taus[row], []
        for means, logs in zip(self.design @ beta.T, self.table.logs.T, strict=True):
            log = log_normal(nodes, means, tau) + logs
            theta.append(nodes.x[(log + rng.gumbel(size=log.shape)).argmax(axis=1)])
        draws = {"tau": tau, "prediction": rng.normal(beta[:, 0], tau), "theta": np.transpose(theta)}
        return coefficients(beta, contrasts) | draws


@dataclass(frozen=True, eq=False)
class Regression:
    """A normal population with moderators. ``priors`` are those of the ``rough`` normal model's coefficients."""

    likelihood: UnitLikelihoods
    rough: Model
    priors: Sequence[Prior]
    seed: int
    _settled: dict[Any, _Points] = field(default_factory=dict, init=False)

    def log_evidence(self, tau_prior: Prior | None) -> float:
        """The log marginal likelihood."""
        return float(self._settle(tau_prior, 2**10).log_evidence[0])

    def fit(
        self, tau_prior: Any, labels: Sequence[Any] | None = None, contrasts: Mapping[str, Array] | None = None
    ) -> Pooled:
        """The posterior; see `normal_linear.Model.fit`."""
        done, contrasts = self._settle(tau_prior, 2**12 if labels and len(labels) <= _MANY else 2**10), contrasts or {}
        nodes = done.table.nodes
        found = {f"effect[{name}]": done.distribution(row) for name, row in contrasts.items()}
        found["mu"] = done.distribution(np.eye(len(self.priors))[0])
        found |= {"tau": done.tau_distribution(0)} if tau_prior else {}
        makers = {"prediction": lambda: Smooth.of(nodes, done.effects[0])}
        extra: dict[str, Any] = {}
        if labels:
            effects = UnitEffects(nodes, done.effects[1], np.arange(len(labels)))
            makers |= {f"theta[{label}]": partial(effects.distribution, i) for i, label in enumerate(labels)}
            extra = {"shares": done.effects[2], "summaries": lambda *kind: effects.summaries(*kind).T}
        advice = "The priors may be far too wide or too narrow for these data. Change them, or use --likelihood normal."
        check = Check.that("integration error", done.error < TOLERANCE, done.error, f"under {TOLERANCE}", advice=advice)
        return Pooled(
            "Numerical integration by quadrature, with quasi-Monte Carlo points for the regression coefficients.",
            marginals=Marginals(makers).after(found),
            checks=(check,),
            log_evidence=Estimate(float(done.log_evidence[0]), done.error),
            joint=partial(done.draw, contrasts),
            **axes(labels, contrasts),
            **extra,
        )

    def _settle(self, tau_prior: Prior | None, size: int) -> _Points:
        """Move the points and the values of tau to where the last pass found the posterior, then add points."""
        if tau_prior in self._settled:
            return self._settled[tau_prior]
        rng, rough = np.random.default_rng(self.seed), self.rough
        guess = rough.given(np.array([rough.integral(tau_prior).distribution.ppf(0.5) if tau_prior else 0.0]))
        best = guess.log_likelihood[0].argmax()
        centre, scatter = guess.mean[0, best], guess.covariance[0, best]
        taus = np.array([0, min(float(tau_prior.ppf(1 - _NEGLIGIBLE**2)), _LARGEST_TAU) if tau_prior else 0])
        plan = [*[2**7] * 3, size, 2 * size, 2**13 if len(self.likelihood) <= _MANY else 2**11]
        for points in plan:
            done = self._surface(
                tau_prior, taus, centre, scatter, *_sobol(centre, scatter, points, rng), points >= size
            )
            if points >= size and not TOLERANCE <= done.error < 1:
                break
            centre, scatter = _refitted(done.beta, done.mass, centre, scatter)
            taus = _range_of_tau(done) if tau_prior else taus
        return self._settled.setdefault(tau_prior, done)

    def _surface(
        self, prior: Any, taus: Array, centre: Array, scatter: Array, beta: Array, log_weights: Array, fine: bool
    ) -> _Points:
        design, marks = self.rough.design, self.likelihood.marks
        spread = np.sqrt(np.einsum("ip,pq,iq->i", design, scatter, design))
        marks = marks.joined(Marks(design @ centre, np.maximum(spread, spread.max() / 100)))
        low, high = (marks.centres - 25 * marks.widths).min(), (marks.centres + 25 * marks.widths).max()
        nodes: GridNodes = place(marks, _STEP if fine else _ROUGH_STEP, low - 7 * taus[1], high + 7 * taus[1])
        logs = self.likelihood.table(nodes.x)[:, self.likelihood.kinds]
        table = LikelihoodTable(nodes, logs - logs.max(axis=0), logs.max(axis=0), np.empty(0, int))
        at = np.flatnonzero((nodes.x > low) & (nodes.x < high))
        scale = float(np.sum(marks.widths**-2.0) ** -0.5)
        ends = np.arcsinh(taus / scale)
        count = max(_ROWS if fine else _ROUGH_ROWS, int(2 * np.ptp(ends))) if prior else 1
        log_prior = log_weights + sum(each.logpdf(x) for each, x in zip(self.priors, beta.T, strict=True))
        return _Points(
            population=Population(None, prior),
            table=table,
            counts=np.ones((len(design), 1)),
            at=at,
            rows=np.linspace(ends[0], ends[1], count),
            scale=scale,
            open_ended=False,
            design=design,
            beta=beta,
            log_prior=log_prior,
        )


def _range_of_tau(surface: Surface) -> Array:
    """Where the posterior of tau lies, with a row to spare at each end."""
    total = np.cumsum(surface.cells[:, 0])
    ends = surface.edges[np.searchsorted(total, [_NEGLIGIBLE, 1 - _NEGLIGIBLE]) + np.arange(2)]
    taus = surface.scale * np.sinh(ends + np.array([-1, 1]) * (surface.rows[1] - surface.rows[0]))
    return np.clip(taus, 0, surface.population.tau.support[1])  # type: ignore[union-attr]


def _refitted(beta: Array, mass: Array, centre: Array, scatter: Array) -> tuple[Array, Array]:
    """One EM step of a t fit, which heavy tails cannot throw."""
    distance = ((beta - centre) @ np.linalg.inv(scatter) * (beta - centre)).sum(axis=1)
    robust = mass / (_DF + distance)
    centre = robust @ beta / robust.sum()
    return centre, (robust * (beta - centre).T) @ (beta - centre) / robust.sum() + 0.1 * scatter


def _sobol(centre: Array, scatter: Array, points: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Replicates of points from a multivariate t distribution, and their log weights for a flat integrand."""
    from scipy.stats import multivariate_t, qmc

    cube = np.concatenate([qmc.Sobol(centre.size + 1, rng=rng).random(points) for _ in range(_REPLICATES)]) + 2.0**-31
    scores = ndtri(cube[:, 1:]) / np.sqrt(gammaincinv(_DF / 2, cube[:, :1]) * 2 / _DF)
    factor = 1.15 * np.linalg.cholesky(scatter)
    density = multivariate_t(np.zeros(centre.size), df=_DF).logpdf(scores) - np.log(np.diag(factor)).sum()
    return centre + scores @ factor.T, -density - np.log(len(cube))
