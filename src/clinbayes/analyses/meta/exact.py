"""Random effects with exact likelihoods, by numerical integration.

Each study's likelihood is tabulated on one uneven grid of effects. Smoothing it by a normal law of sd tau is a
matrix product, and integrates the study's own effect out. That leaves tau, integrated as for the normal
likelihood, and the coefficients: mu alone on the same grid, or with moderators on weighted Sobol points.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import batched
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import gammaincinv, ndtr, ndtri, softmax

from clinbayes.analyses.meta.likelihoods import at_baselines, log_likelihoods
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Empirical, Estimate, Grid
from clinbayes.core.errors import InputError
from clinbayes.engines.normal_linear import Model, Pooled, axes, coefficients
from clinbayes.engines.normal_linear.tau import Integral, integrate
from clinbayes.priors import Normal, Prior

MAX_NODES = 4000
TOLERANCE = 0.002  # on cumulative probabilities; five times as much with moderators
_FLOOR = -340.0  # products of two such exponentials are still normal floats
_REPLICATES, _DF = 8, 4


@dataclass(frozen=True, eq=False)
class Exact:
    """The counterpart of `normal_linear.Model` for counts."""

    studies: Studies
    mu_prior: Prior | None
    covariates: Array | None
    slope_priors: Sequence[Normal]
    seed: int

    def log_evidence(self, tau_prior: Prior | None) -> float:
        """The log marginal likelihood."""
        return self._settle(tau_prior, 2**10)[0].log_evidence

    def fit(
        self, tau_prior: Any, labels: Sequence[Any] | None = None, contrasts: Mapping[str, Array] | None = None
    ) -> Pooled:
        """The posterior; see `normal_linear.Model.fit`."""
        done, error = self._settle(tau_prior, 2**12 if labels and len(labels) <= 128 else 2**10)
        contrasts = contrasts or {}
        laws = {f"effect[{name}]": done.law(row) for name, row in contrasts.items()}
        laws["mu"] = done.law(np.eye(done.beta.shape[1])[0])
        masses, shares = done.effects(labels is not None)
        names = ["prediction", *(f"theta[{label}]" for label in labels or ())]
        laws |= {name: _law(done.grid, mass) for name, mass in zip(names, masses.T, strict=True)}
        laws |= {"tau": done.integral.law} if done.integral else {}
        limit = TOLERANCE * (5 if self.slope_priors else 1)
        error = max(error, done.integral.error if done.integral else 0, float(done.floored))
        advice = "The priors may be far too wide or too narrow for these data. Change them, or use --likelihood normal."
        return Pooled(
            f"Numerical integration over {done.grid.size} effects, {done.tau.size} values of tau"
            + (f" and {len(done.beta):,} Sobol points." if self.slope_priors else " and each study's baseline."),
            marginals=laws,
            **axes(labels, contrasts),
            checks=(Check.that("integration error", error < limit, error, f"under {limit:g}", advice=advice),),
            log_evidence=Estimate(done.log_evidence, error),
            shares=shares,
            joint=lambda size, rng: done.draw(contrasts, size, rng),
        )

    def at_points(
        self, tau: Array, beta: Array, theta: Array, prediction: Array, rng: np.random.Generator
    ) -> tuple[Array, dict[str, Array]]:
        """The log density of all but tau at each point, and the baselines that were made up for those points."""
        priors = [self.mu_prior, *self.slope_priors]
        log = sum(prior.logpdf(x) for prior, x in zip(priors, beta.T, strict=True))
        log += Normal(beta @ self.studies.design.T, tau[:, None]).logpdf(theta).sum(axis=1)
        terms, more = at_baselines(self.studies, theta, rng)
        return log + terms.sum(axis=1), more

    def _settle(self, tau_prior: Prior | None, size: int) -> tuple["_Pass", float]:
        """Refine the grid where the last pass found mu, until the posterior stays put."""
        y, se, rng = self.studies.estimate, self.studies.se, np.random.default_rng(self.seed)
        rough = Model(y, se, self.mu_prior, self.covariates, self.slope_priors)
        priors = [*([self.mu_prior] if self.mu_prior else []), *self.slope_priors]
        parts = getattr(self.mu_prior, "components", priors[:1] if self.mu_prior else [])
        marks = [*zip(y, se, strict=True), *((float(part.ppf(0.5)), part.spread) for part in parts)]
        reach = 300 + max(abs(centre) + 8 * width for centre, width in marks)
        reach += 4 * min(float(tau_prior.ppf(0.999)), 1e4) if tau_prior else 0
        if not priors:
            return _Pass(self.studies, _grid(marks, 0.08, reach), tau_prior, rough.design, np.empty((1, 0)), 0.0), 0
        guess = rough.given(np.array([rough.integral(tau_prior).law.ppf(0.5) if tau_prior else 0.0]))
        best = guess.log_likelihood[0].argmax()
        centre, scatter = guess.mean[0, best], guess.covariance[0, best]
        last, error = None, 1.0
        # Each pass's step on the grid, and its Sobol points in each replicate.
        plan = [(0.16, 0), (0.08, 0), (0.04, 0), (0.03, 0)]
        if self.slope_priors:
            plan = [*[(0.24, 2**7)] * 3, (0.08, size), (0.08, 2 * size), (0.08, 2**13 if len(y) <= 128 else 2**11)]
        for step, points in plan:
            marks += [(centre[0], scatter[0, 0] ** 0.5)] if self.mu_prior else []
            grid = _grid(marks, step, reach)
            if points:
                beta, log_weights = _sobol(centre, scatter, points, rng)
            else:
                beta, log_weights = grid[:, None], np.log(np.gradient(grid))
            log_weights = log_weights + sum(prior.logpdf(x) for prior, x in zip(priors, beta.T, strict=True))
            if last and not points:
                held = np.flatnonzero(last.mass > 1e-14)
                ends = np.r_[-np.inf, last.beta[:, 0], np.inf][[held[0], held[-1] + 2]]
                kept = (grid >= ends[0]) & (grid <= ends[1])
                beta, log_weights = beta[kept], log_weights[kept]
            done = _Pass(self.studies, grid, tau_prior, rough.design, beta, log_weights)
            if done.floored or (last and step < 0.1 and (error := done.error(last)) < TOLERANCE * (5 if points else 1)):
                break
            # One EM step of a t fit, which heavy tails cannot throw.
            distance = ((beta - centre) @ np.linalg.inv(scatter) * (beta - centre)).sum(axis=1)
            robust = done.mass / (_DF + distance)
            centre = robust @ beta / robust.sum()
            scatter = (robust * (beta - centre).T) @ (beta - centre) / robust.sum() + 0.1 * scatter
            last = done
        return done, error


def _grid(marks: Sequence[tuple[float, float]], step: float, reach: float) -> Array:
    """Nodes out from 0, ``step`` times as far apart as the nearest mark's width and distance."""
    centres, widths = np.array(marks).T
    nodes = [0.0]
    for side in (-1, 1):
        x = 0.0
        while abs(x) < reach and len(nodes) <= MAX_NODES:
            middle = x + side * step / 2 * np.hypot(widths, x - centres).min()
            nodes.append(x := x + side * step * np.hypot(widths, middle - centres).min())
    if len(nodes) > MAX_NODES:
        raise InputError("Too many of these studies are huge for the exact likelihood. Use --likelihood normal.")
    return np.sort(nodes)


@lru_cache(maxsize=1)
def _curves(studies: Studies) -> Callable[[Array], Array]:
    """Splines of the log likelihoods, which refits share. A risk ratio's can have a corner at no effect."""
    x = _grid(list(zip(studies.estimate, studies.se, strict=True)), 0.15, 2000)
    values = log_likelihoods(studies, x)
    left, right = (CubicSpline(x[side], values[side]) for side in (x <= 0, x >= 0))
    return lambda at: np.vstack([left(np.maximum(at[at < 0], x[0])), right(np.minimum(at[at >= 0], x[-1]))])


def _sobol(centre: Array, scatter: Array, points: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Replicates of points from a multivariate t law, and their log weights for a flat integrand."""
    from scipy.stats import multivariate_t, qmc

    cube = np.concatenate([qmc.Sobol(centre.size + 1, rng=rng).random(points) for _ in range(_REPLICATES)]) + 2.0**-31
    scores = ndtri(cube[:, 1:]) / np.sqrt(gammaincinv(_DF / 2, cube[:, :1]) * 2 / _DF)
    factor = 1.15 * np.linalg.cholesky(scatter)
    density = multivariate_t(np.zeros(centre.size), df=_DF).logpdf(scores) - np.log(np.diag(factor)).sum()
    return centre + scores @ factor.T, -density - np.log(len(cube))


def _law(x: Array, masses: Array) -> Grid:
    """Taking h² f'' / 12 off the log density gives each of a Grid's chords the curve's own area."""
    spacing = np.gradient(x)
    heights = np.log(np.maximum(masses / spacing, 1e-300))
    return Grid(x, heights - np.clip(np.gradient(np.gradient(heights, x), x) * spacing**2 / 12, -0.05, 0.05))


class _Pass:
    """The posterior on one grid of effects and one set of coefficients ``beta``, shaped (point, coefficient)."""

    def __init__(
        self, studies: Studies, grid: Array, prior: Prior | None, design: Array, beta: Array, log_weights: Any
    ) -> None:
        self.grid, self.beta, self.design, self.spacing = grid, beta, design, np.gradient(grid)
        curves = _curves(studies)(grid)
        self.log_curves = curves - curves.max(axis=0)
        self.curves = np.exp(np.maximum(self.log_curves, _FLOOR))
        self.log_weights = log_weights + curves.max(axis=0).sum()
        self.on_grid = bool((design == 1).all())
        self.means = beta.sum(axis=1) if self.on_grid else grid
        self.integral: Integral | None = None
        self.tau, self.masses = np.zeros(1), np.ones(1)
        self._known: dict[float, Array] = {}

        def log_likelihood(tau: Array) -> Array:
            result, needed = np.zeros(tau.size), np.flatnonzero(prior.logpdf(tau) > -1e5 if prior else [True])
            for part in map(list, batched(needed, 16)):
                log = self._log_joint(tau[part])
                top = log.max(axis=0)
                result[part] = top + np.log(np.exp(np.maximum(log - top, _FLOOR)).sum(axis=0))
            return np.where(result == 0, result.min(), result)

        if prior:
            self.integral = integrate(log_likelihood, prior, studies.se.min(), 3.0, tolerance=1e-4)
            kept = self.integral.masses > 1e-10
            self.tau, self.masses = self.integral.nodes[kept], self.integral.masses[kept]
        self.log_evidence = self.integral.log_evidence if self.integral else float(log_likelihood(self.tau)[0])
        self.joint = softmax(self._log_joint(self.tau), axis=0) * self.masses / self.masses.sum()
        self.mass = self.joint.sum(axis=1)
        self._known.clear()
        point, node = np.unravel_index(self.joint.argmax(), self.joint.shape)
        fits = (self._kernel(float(self.tau[node]), design @ beta[point]) * self.curves.T).sum(axis=1)
        # Whether even the best fit leaves a study so improbable that the floor has taken over.
        self.floored = bool(prior and np.log(fits.min()) < 0.9 * _FLOOR)

    def _kernel(self, tau: float, means: Array) -> Array:
        """Each mean's normal law as masses on the grid. As tau shrinks it collapses onto the nearest node."""
        tau = max(tau, self.spacing.min() / 100)
        squares = np.square((self.grid - means[:, None]) / tau)
        kernel = np.exp(np.maximum(-0.5 * squares, _FLOOR)) * self.spacing
        kernel[:, [0, -1]] += tau * np.sqrt(2 * np.pi) * ndtr(-np.sqrt(squares[:, [0, -1]]))
        return kernel / kernel.sum(axis=1, keepdims=True)

    def _table(self, tau: float) -> Array:
        """Each study's log likelihood at each of the ``means``."""
        if tau < self.spacing.min() / 8:
            return self.log_curves[np.searchsorted(self.grid, self.means)]
        return np.log(self._kernel(tau, self.means) @ self.curves)

    def _log_joint(self, tau: Array) -> Array:
        """By point and tau."""
        keys = np.where(tau < self.spacing.min() / 8, 0, tau).tolist()
        if new := list(set(keys) - set(self._known)):
            tables = np.array([self._table(value) for value in new])
            sums = tables.sum(axis=2) if self.on_grid else (self._lookup @ tables.reshape(len(new), -1).T).T
            self._known |= zip(new, sums + self.log_weights, strict=True)
        return np.array([self._known[key] for key in keys]).T

    @cached_property
    def _lookup(self) -> Any:
        return self._interpolation(self.beta @ self.design.T)

    def _interpolation(self, values: Array) -> Any:
        """The sparse matrix that reads each column of a flattened table at a point's own value, and adds them."""
        from scipy.sparse import csr_array

        points, columns = values.shape
        place = np.interp(values, self.grid, np.arange(self.grid.size)) * (1 - 1e-12)
        left, part = place.astype(np.int32) * columns + np.arange(columns, dtype=np.int32), place % 1
        content = np.hstack([1 - part, part]).ravel(), np.hstack([left, left + columns]).ravel()
        return csr_array((*content, np.arange(points + 1) * 2 * columns), (points, self.grid.size * columns))

    def law(self, contrast: Array) -> Distribution:
        if self.on_grid:
            return _law(self.means, self.mass)
        return Empirical((self.beta @ contrast).reshape(_REPLICATES, -1), self.mass.reshape(_REPLICATES, -1))

    def error(self, coarser: "_Pass") -> float:
        """On the grid, the change from the coarser pass; on Sobol points, three standard errors."""
        if not self.on_grid:
            laws = map(self.law, np.eye(self.beta.shape[1]))
            return 3 * max(law.probability(below=law.ppf(0.5)).error for law in laws)
        pairs = [(self.law(np.ones(1)), coarser.law(np.ones(1)))]
        pairs += [(self.integral.law, coarser.integral.law)] if self.integral and coarser.integral else []
        levels = np.linspace(0.025, 0.975, 9)
        return max(float(np.abs(old.cdf(new.ppf(levels)) - levels).max()) for new, old in pairs)

    def effects(self, each: bool) -> tuple[Array, Array]:
        """Masses on the grid for a new study and ``each`` study, and their shares of the information."""
        count = self.curves.shape[1]
        new, own, shares = np.zeros(self.grid.size), np.zeros_like(self.curves), np.zeros(count)
        centres = self.joint if self.on_grid else self._interpolation(self.beta[:, :1]).T @ self.joint
        for tau, weights, centre in zip(self.tau, self.joint.T, centres.T, strict=True):
            kernel = self._kernel(tau, self.means)
            new += centre @ kernel
            if each:
                at = weights[:, None] if self.on_grid else (self._lookup.T @ weights).reshape(-1, count)
                marginal = kernel @ self.curves
                own += kernel.T @ (at / marginal)
                bend = np.gradient(np.gradient(np.log(marginal), self.means, axis=0), self.means, axis=0)
                information = np.maximum(-(at * bend).sum(axis=0), 1e-100)
                shares += weights.sum() * information / information.sum()
        return np.column_stack([new, *([own * self.curves] if each else [])]), shares

    def draw(self, contrasts: Mapping[str, Array], size: int, rng: np.random.Generator) -> dict[str, Array]:
        """Joint draws, which lie on the nodes."""
        point, node = np.unravel_index(rng.choice(self.joint.size, size, p=self.joint.ravel()), self.joint.shape)
        beta, tau = self.beta[point], self.tau[node]
        theta = []
        for means, curve in zip(self.design @ beta.T, self.log_curves.T, strict=True):
            log = curve + np.log(self.spacing) - 0.5 * ((self.grid - means[:, None]) / (tau[:, None] + 1e-12)) ** 2
            theta.append(self.grid[(log + rng.gumbel(size=log.shape)).argmax(axis=1)])
        draws = coefficients(beta, contrasts)
        return draws | {"tau": tau, "prediction": rng.normal(beta[:, 0], tau), "theta": np.transpose(theta)}
