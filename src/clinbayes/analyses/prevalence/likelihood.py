"""The likelihood of the prevalence, with the test's two rates integrated out.

The share of positives is a weighted mean of the true-positive and false-positive rates. A large survey pins it
to a thin ridge that ends at a wall, which defeats samplers and rules fitted to one peak. But at a fixed
prevalence the log of the integrand is concave in the two rates, so each of two nested integrals has one peak,
and bisection finds it however far the survey is from the validation data.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln, expit, log_expit, logit, logsumexp, ndtr, softmax, xlogy

from clinbayes.core.arrays import Array, Numeric, bisect
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Estimate, Grid, Mapped
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.engines.conjugate import log_choose
from clinbayes.priors import Beta, Mixture, Prior, ScaledBeta, Uniform
from clinbayes.priors.chances import Chance
from clinbayes.tables.counts import Counts

TOLERANCE = 5e-4  # on any cumulative probability of the prevalence
LEAST_SHAPE = 0.5
MAX_COMPONENTS = 3
_MOST_NODES = 1500
_STEP = 0.3
_STEPS = np.arange(-13, 13) * _STEP
_REACH = 34.0  # of a logit: beyond it a probability rounds to 1


class _Powers(NamedTuple):
    """The function ``a log x + b log(1 - x)``."""

    a: Numeric
    b: Numeric

    def log(self, x: Array, rest: Array) -> Array:
        return xlogy(self.a, x) + xlogy(self.b, rest)

    def slope(self, x: Array, rest: Array) -> Array:
        return self.a / x - self.b / rest

    def bend(self, x: Array, rest: Array) -> Array:
        return self.a / x**2 + self.b / rest**2


@dataclass(frozen=True)
class _Rate:
    """A chance of testing positive: ``low + width * u`` with ``u ~ beta(a, b)``. A known rate has no width."""

    low: float
    width: float
    a: float = 1
    b: float = 1
    weight: float = 1

    def log(self, u: Array, rest: Array) -> Array:
        return _Powers(self.a - 1, self.b - 1).log(u, rest) - betaln(self.a, self.b) + np.log(self.weight)

    def at(self, u: Array, rest: Array) -> tuple[Array, Array]:
        """The rate and one minus it, each with all its digits."""
        return self.low + self.width * u, max(1 - self.low - self.width, 0) + self.width * rest


def _rates(chance: Chance, flip: bool) -> list[_Rate]:
    law = chance.law
    if not isinstance(law, Prior):
        return [_Rate(1 - law if flip else law, 0)]
    rates: list[_Rate] = []
    for weight, part in zip(law.weights, law.components, strict=True) if isinstance(law, Mixture) else [(1, law)]:
        (low, high), (a, b) = part.support, (part.a, part.b) if isinstance(part, Beta | ScaledBeta) else (1, 1)
        if not isinstance(part, Beta | ScaledBeta | Uniform) or min(a, b) < LEAST_SHAPE or len(rates) == MAX_COMPONENTS:
            raise InputError(
                f"The prior {law}: for a sensitivity or specificity, use a uniform, a beta with shapes of "
                f"{LEAST_SHAPE} or more, or a mixture of up to {MAX_COMPONENTS} of them."
            )
        if weight:
            rates.append(_Rate(1 - high, high - low, b, a, weight) if flip else _Rate(low, high - low, a, b, weight))
    return rates


def _peak(slope: Callable[[Array, Array], Array], like: Array) -> tuple[Array, Array]:
    """Where a function on (0, 1) turns, as ``u`` and ``1 - u``."""
    z = bisect(lambda z: -slope(expit(z), expit(-z)), np.full(like.shape, -_REACH), _REACH, 26)
    return expit(z), expit(-z)


def _rule(u: Array, rest: Array, bend: Array, shift: Array) -> tuple[Array, Array, Array]:
    """The trapezoid rule about a peak on the logit scale, with steps that widen into the tails."""
    width, steps = 1.3 / (np.sqrt(bend) * u * rest), _STEPS + _STEP * shift
    z = np.clip(np.log(u / rest)[..., None] + width[..., None] * np.sinh(steps), -200, 200)
    u, rest = expit(z), expit(-z)
    return u, rest, np.log(u * rest * width[..., None] * np.cosh(steps) * _STEP)


def _nested(data: Counts, first: _Rate, second: _Rate, shares: Array, shift: Array) -> tuple[Array, Array, Array]:
    """Both rates at the nodes, and the log of each node's term, shaped (prevalence, node).

    ``shares`` holds the two rates' weights in the mean. The first rate is the outer variable.
    """
    survey, inner = _Powers(data.events, data.total - data.events), _Powers(second.a, second.b)
    w1, w2 = shares[:, :, None]
    pull1, pull2 = w1 * first.width, w2 * second.width

    def positive(u: Sequence[Array], v: Sequence[Array], *axis: None) -> list[Array]:
        return [w1[..., *axis] * x + w2[..., *axis] * y for x, y in zip(first.at(*u), second.at(*v), strict=True)]

    def inner_peak(u: Sequence[Array]) -> tuple[Array, Array]:
        return _peak(lambda *v: inner.slope(*v) + pull2 * survey.slope(*positive(u, v)), u[0])

    u: Any = [np.full(w1.shape, 0.5)] * 2
    outer_terms = np.zeros(w1.shape)
    if first.width:
        # Cut the outer range where the ridge meets the inner rate's walls, and find a peak in each piece.
        walls = (data.events / data.total - w1 * first.low - w2 * second.low - pull2 * np.array([1, 0])) / pull1
        edges = np.c_[0 * w1, np.clip(walls, 0, 1), 1 + 0 * w1]
        start, end, span = edges[:, :-1], 1 - edges[:, 1:], np.maximum(np.diff(edges), 1e-100)
        outer, piece = _Powers(first.a - 1, first.b - 1), _Powers(1, 1)

        def profile(t: Array, rest: Array) -> Array:
            u = start + span * t, end + span * rest
            return piece.slope(t, rest) + span * (outer.slope(*u) + pull1 * survey.slope(*positive(u, inner_peak(u))))

        t = _peak(profile, start)
        u = start + span * t[0], end + span * t[1]
        v = inner_peak(u)
        through = 1 / (1 / survey.bend(*positive(u, v)) + pull2**2 / inner.bend(*v))
        bend = piece.bend(*t) + span**2 * (np.maximum(outer.bend(*u), 0) + pull1**2 * through)
        *nodes, terms = _rule(*t, bend, shift[0, :, None, None])
        u = [
            (edge[..., None] + span[..., None] * x).reshape(len(w1), -1)
            for edge, x in zip((start, end), nodes, strict=True)
        ]
        terms = np.where(np.diff(edges)[..., None] > 0, terms + np.log(span)[..., None], -np.inf)
        outer_terms = terms.reshape(len(w1), -1) + first.log(*u)
    points: Any = [np.full((1, 1, 1), 0.5)] * 2
    inner_terms: Numeric = 0
    if second.width:
        v = inner_peak(u)
        *points, terms = _rule(*v, inner.bend(*v) + pull2**2 * survey.bend(*positive(u, v)), shift[1, :, None, None])
        inner_terms = terms + second.log(*points)
    u = [x[..., None] for x in u]
    terms = outer_terms[..., None] + inner_terms + survey.log(*positive(u, points, None))
    parts = np.broadcast_arrays(first.at(*u)[0], second.at(*points)[0], terms + log_choose(data.total, data.events))
    return tuple(part.reshape(len(w1), -1) for part in parts)  # type: ignore[return-value]


def _terms(data: Counts, sensitivity: Chance, specificity: Chance, z: Array, shift: Array) -> Array:
    """The true-positive rates, false-positive rates and log terms at each logit ``z`` of the prevalence."""
    parts, shares = [], np.array([expit(z), expit(-z)])
    for true, false in product(_rates(sensitivity, False), _rates(specificity, True)):
        if false.width:
            parts.append(_nested(data, true, false, shares, shift))
        else:
            second, first, terms = _nested(data, false, true, shares[::-1], shift)
            parts.append((first, second, terms))
    return np.concatenate(parts, axis=2)


def _logit(p: Numeric) -> Array:
    return np.clip(logit(np.clip(p, 0, 1)), -700, _REACH)


def _update(prior: Prior, z: Array, heights: Array) -> Grid:
    """The posterior of the prevalence's logit, from the log likelihood at the nodes ``z``."""
    parts = getattr(prior, "components", [prior])
    quantiles = [_logit(part.ppf(ndtr(np.linspace(-7, 7, 141)))) for part in parts]
    jumps = [_logit(part.support) + side for part in parts for side in (-1e-9, 1e-9)]

    def log_density(x: Array) -> Array:
        return prior.logpdf(expit(x)) + log_expit(x) + log_expit(-x) + np.interp(x, z, heights)

    return Grid.fit(log_density, np.concatenate([z, *quantiles, *jumps]))


def fit(
    data: Counts, sensitivity: Chance, specificity: Chance, priors: Sequence[Prior], rng: np.random.Generator
) -> tuple[Posterior, list[Distribution]]:
    """The joint posterior under the first prior, and the prevalence's law under each."""
    for prior in priors:
        if prior.cdf(1e-300) + prior.sf(expit(_REACH)) > 1e-4:
            raise InputError(f"The prior {prior} piles its mass on 0 or 1. Use beta shapes of 0.3 or more.")
    z, heights = np.empty(0), np.empty(0)
    new = np.unique(np.r_[np.linspace(-_REACH, _REACH, 18), np.linspace(-6, 6, 13)])
    for _ in range(40):
        terms = _terms(data, sensitivity, specificity, new, np.full((2, new.size), 0.5))[2]
        z, order = np.unique(np.r_[z, new], return_index=True)
        heights = np.r_[heights, logsumexp(terms, axis=1)][order]
        grids = [_update(prior, z, heights) for prior in priors]
        # Halve each cell that has mass in or beside it, and in which a straight line fits the log likelihood badly.
        masses = np.convolve(np.max([np.diff(grid.cdf(z)) for grid in grids], axis=0), np.ones(3), "same")
        kinks = np.pad(np.abs(np.diff(np.diff(heights) / np.diff(z))), 1)
        coarse = masses * np.maximum(kinks[1:], kinks[:-1]) * np.diff(z) > 3e-5
        if not (new := (z[1:] + z[:-1])[coarse] / 2).size or z.size > _MOST_NODES:
            break
    laws: list[Distribution] = [Mapped(grid, expit, lambda p: logit(np.clip(p, 0, 1))) for grid in grids]

    # Shifted rules at fresh prevalences give the joint posterior, and must find the same likelihood.
    law, count = grids[0], 48
    fresh = np.maximum(
        law.ppf((np.arange(count) + (np.arange(8)[:, None] + rng.random()) / 8) / count).ravel(), -_REACH
    )
    shift = (np.arange(count) * np.array([0.7548777, 0.5698403])[:, None, None] + rng.random((2, 8, 1))) % 1
    true, false, terms = _terms(data, sensitivity, specificity, fresh, shift.reshape(2, -1))
    terms -= np.interp(fresh, z, heights)[:, None]
    masses = softmax(logsumexp(terms, axis=1))[np.argsort(fresh)]
    error = np.abs(np.cumsum(masses - 1 / masses.size)).max() + law.error
    weights = softmax(terms).reshape(8, -1)
    values = {"prevalence": np.broadcast_to(expit(fresh)[:, None], terms.shape), "sensitivity": true}
    values["specificity"] = 1 - false
    posterior = Posterior(
        f"Nested numerical integration at {z.size:,} prevalences.",
        {name: points.reshape(8, -1) for name, points in values.items()},
        np.where(weights > 1e-14, weights, 0),
        {"prevalence": laws[0]},
        checks=(Check.close("integration error", error, 0, TOLERANCE, "The change on moving every node."),),
        log_evidence=Estimate(law.log_integral, error),
    )
    return posterior, laws
