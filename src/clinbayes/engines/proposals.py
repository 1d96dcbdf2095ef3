"""Heavy-tailed maps from the unit cube to a small model's posterior, for numerical integration."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement, permutations
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import ndtri, softmax

from clinbayes.core.arrays import Array, bisect
from clinbayes.engines.weights import evenness

if TYPE_CHECKING:
    from clinbayes.engines.tensor.density import Density

type LogDensity = Callable[[Array], Array]  # of unconstrained points, shaped (..., parameter)

_KNOTS = np.array([0.003, 0.01, 0.03, 0.07, 0.15, 0.3, 0.5, 0.7, 0.85, 0.93, 0.97, 0.99, 0.997])


def student2(cube: Array) -> tuple[Array, Array]:
    """Uniform numbers as Student's t with 2 degrees of freedom, and their log densities."""
    scores = (2 * cube - 1) / np.sqrt(2 * cube * (1 - cube))
    return scores, _log_student2(scores)


def _log_student2(scores: Array) -> Array:
    return -1.5 * np.log(2 + scores**2)


@dataclass(frozen=True)
class Elliptical:
    """Independent t variables, stretched by a Cholesky factor and moved to a centre."""

    centre: Array
    factor: Array

    def place(self, cube: Array) -> tuple[Array, Array]:
        """The points, and the proposal's log density at them."""
        points = self.centre + student2(cube)[0] @ self.factor.T
        return points, self.logpdf(points)

    def logpdf(self, points: Array) -> Array:
        """The proposal's log density."""
        scores = (points - self.centre) @ np.linalg.inv(self.factor).T
        return _log_student2(scores).sum(axis=-1) - np.log(np.diag(self.factor)).sum()

    def upright(self) -> Self:
        """The same without correlation. As one parameter nears its limit, the others often stop following it."""
        return type(self)(self.centre, np.diag(np.linalg.norm(self.factor, axis=1)))

    @classmethod
    def fit(cls, density: "Density", rng: np.random.Generator) -> Self:
        """Find the posterior from afar, by tempered moment matching."""
        return cls(density.starts(1, rng)[0], np.eye(density.size)).adapted(density, rng)

    def adapted(self, density: LogDensity, rng: np.random.Generator, size: int = 2048) -> Self:
        """The proposal moved and stretched to suit a posterior, by trials of ``size`` points."""
        proposal, settled = self, 0
        for _ in range(150):
            points, log_weights = _trial(proposal, density, size, rng)
            if not len(points):
                proposal = type(self)(proposal.centre, proposal.factor / 10)
                continue
            if evenness(log_weights) > 0.1:
                settled += 1
            else:
                log_weights = _tempered(log_weights)
            proposal = proposal._matched(points, softmax(log_weights))
            if settled == 5:
                break
        return proposal

    def _matched(self, points: Array, weights: Array) -> Self:
        """One EM step of a t fit, which tails cannot throw. Scatter about the old centre widens it in transit."""
        scores = np.linalg.solve(self.factor, (points - self.centre).T).T
        robust = weights * (4 + len(self.centre)) / (4 + (scores**2).sum(axis=1))
        robust /= robust.sum()
        scatter = (robust * scores.T) @ scores + 1e-6 * np.eye(len(self.centre))
        return type(self)(robust @ points, self.factor @ np.linalg.cholesky(scatter))


@dataclass(frozen=True)
class Curved:
    """Follows skew, bends and funnels: each parameter in turn, given those before it.

    Its centre and log scale are polynomials in their normal scores, and its shape is a t variable bent to
    match the residuals' quantiles. A quarter of the points still come from two elliptical proposals: a
    polynomial can go astray in a far tail, and mass missed there would not show in the error.
    """

    backstop: Elliptical
    order: tuple[int, ...]
    steps: list[tuple[Array, Array, Array]]  # the two polynomials' coefficients, and the quantiles at _KNOTS

    def place(self, cube: Array) -> tuple[Array, Array]:
        """The points, and the mixture's log density at them."""
        eighth, quarter, upright = len(cube) // 8, len(cube) // 4, self.backstop.upright()
        points, log_density = np.empty_like(cube), np.zeros(len(cube))
        points[:eighth] = self.backstop.place(cube[:eighth])[0]
        points[eighth:quarter] = upright.place(cube[eighth:quarter])[0]
        scores, knots, normal = student2(cube)[0], student2(_KNOTS)[0], np.empty_like(cube)
        for k, (centre, log_scale, quantiles) in enumerate(self.steps):
            terms, x = _terms(normal[:, :k]), points[:, self.order[k]]
            middle, spread = terms @ centre, np.clip(terms @ log_scale, -200, 200)
            x[quarter:] = (middle + np.exp(spread) * broken_line(scores[:, k], knots, quantiles)[0])[quarter:]
            shape = (x - middle) / np.exp(spread)
            back, slope = broken_line(shape, quantiles, knots)
            log_density += _log_student2(back) + np.log(slope) - spread
            normal[:, k] = broken_line(shape, quantiles, ndtri(_KNOTS))[0]
        of_backstops = np.log(1 / 8) + np.logaddexp(self.backstop.logpdf(points), upright.logpdf(points))
        return points, np.logaddexp(np.log(3 / 4) + log_density, of_backstops)

    @classmethod
    def fit(cls, backstop: Elliptical, order: tuple[int, ...], points: Array, weights: Array) -> Self:
        """Fit to weighted points, by least squares."""
        steps, normal = [], np.empty_like(points)
        for k, x in enumerate(points.T[list(order)]):
            terms = _terms(normal[:, :k])
            solve = np.linalg.pinv((terms.T * weights) @ terms) @ (terms.T * weights)
            centre = solve @ x
            residuals = x - terms @ centre
            log_scale = solve @ np.log(np.abs(residuals) + 0.05 * (weights @ np.abs(residuals)))
            shape = residuals / np.exp(terms @ log_scale)
            quantiles = np.quantile(shape, _KNOTS, weights=weights, method="inverted_cdf") + 1e-5 * _KNOTS
            normal[:, k] = broken_line(shape, quantiles, ndtri(_KNOTS))[0]
            steps.append((centre, log_scale, quantiles))
        return cls(backstop, order, steps)


def refine(first: Elliptical, density: "Density", rng: np.random.Generator) -> Elliptical | Curved:
    """The proposal with the most even weights: the elliptical one if it is good, else the best curved one."""
    points, log_weights = _trial(first, density, 2**15, rng)
    best: Elliptical | Curved = first
    score = evenness(log_weights) * len(points) / 2**15
    if score > 0.93 * 0.89**density.size:  # about what it achieves on a normal posterior
        return best
    orders = list(permutations(range(density.size)))
    for _ in range(3):
        fits = [Curved.fit(first, order, points, softmax(log_weights)) for order in orders]
        trials = [_trial(fit, density, 2**15 if len(fits) < 7 else 2**12, rng) for fit in fits]
        scores = [evenness(weights) if len(weights) else 0 for _, weights in trials]
        winner = fits[int(np.argmax(scores))]
        points, log_weights = _trial(winner, density, 2**16, rng)
        if (new := evenness(log_weights) * len(points) / 2**16) > score:
            best, score = winner, new
        orders = [orders[index] for index in np.argsort(scores)[-3:]]
    return best


def _trial(
    proposal: Elliptical | Curved, density: LogDensity, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Random points at which the density is positive, and their log weights."""
    parameters = len(proposal.order if isinstance(proposal, Curved) else proposal.centre)
    points, log_proposal = proposal.place(rng.random((size, parameters)))
    log_weights = density(points) - log_proposal
    return points[np.isfinite(log_weights)], log_weights[np.isfinite(log_weights)]


def _tempered(log_weights: Array) -> Array:
    """The weights flattened until a tenth of the points count."""
    return log_weights / np.exp(bisect(lambda x: np.array(evenness(log_weights / np.exp(x)) - 0.1), 0, 100, 14))


def broken_line(x: Array, knots: Array, heights: Array) -> tuple[Array, Array]:
    """Linear interpolation that carries on past the end knots, and its slope."""
    piece = np.searchsorted(knots[1:-1], x)
    slope = (np.diff(heights) / np.diff(knots))[piece]
    return heights[piece] + slope * (x - knots[piece]), slope


def _terms(normal: Array) -> Array:
    """Every product of up to three of the normal scores, which are held level in the far tails."""
    scores = np.clip(normal.T, -6, 6)
    products: dict[tuple[int, ...], Array] = {(): np.ones(len(normal))}
    for degree in (1, 2, 3):
        for index in combinations_with_replacement(range(len(scores)), degree):
            products[index] = products[index[:-1]] * scores[index[-1]]
    return np.array(list(products.values())).T
