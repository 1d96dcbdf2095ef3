"""The likelihood of the prevalence, with the test's two rates integrated out.

The share of positives is a weighted mean of the true-positive and false-positive rates. A large survey pins it
to a thin ridge that ends at a wall, which defeats samplers and rules fitted to one peak. But at a fixed
prevalence the log of the integrand is concave in the two rates, so each of two nested integrals has one peak,
and bisection finds it however far the survey is from the validation data.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln, expit, logsumexp, xlogy

from clinbayes.analyses.prevalence.data import Survey, share_positive
from clinbayes.core.arrays import Array, Numeric, bisect
from clinbayes.core.errors import InputError
from clinbayes.engines.conjugate import log_choose
from clinbayes.priors import Beta, Mixture, Prior, ScaledBeta, Uniform
from clinbayes.priors.chances import Chance
from clinbayes.tables.counts import Counts

LEAST_SHAPE = 0.5
MAX_COMPONENTS = 3
_STEP = 0.3
_STEPS = np.arange(-13, 13) * _STEP
REACH = 34.0  # of a logit: beyond it a probability rounds to 1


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

    def log_density(self, rate: Array) -> Array:
        """The weighted density of the rate itself."""
        u = (rate - self.low) / self.width
        return np.where((u > 0) & (u < 1), self.log(np.abs(u), np.abs(1 - u)) - np.log(self.width), -np.inf)

    def at(self, u: Array, rest: Array) -> tuple[Array, Array]:
        """The rate and one minus it, each with all its digits."""
        return self.low + self.width * u, max(1 - self.low - self.width, 0) + self.width * rest


def _rates(chance: Chance, flip: bool) -> list[_Rate]:
    stated = chance.stated
    if not isinstance(stated, Prior):
        return [_Rate(1 - stated if flip else stated, 0)]
    rates: list[_Rate] = []
    for weight, part in (
        zip(stated.weights, stated.components, strict=True) if isinstance(stated, Mixture) else [(1, stated)]
    ):
        (low, high), (a, b) = part.support, (part.a, part.b) if isinstance(part, Beta | ScaledBeta) else (1, 1)
        if not isinstance(part, Beta | ScaledBeta | Uniform) or min(a, b) < LEAST_SHAPE or len(rates) == MAX_COMPONENTS:
            raise InputError(
                f"The prior {stated}: for a sensitivity or specificity, use a uniform, a beta with shapes of "
                f"{LEAST_SHAPE} or more, or a mixture of up to {MAX_COMPONENTS} of them."
            )
        if weight:
            rates.append(_Rate(1 - high, high - low, b, a, weight) if flip else _Rate(low, high - low, a, b, weight))
    return rates


def _peak(slope: Callable[[Array, Array], Array], like: Array) -> tuple[Array, Array]:
    """Where a function on (0, 1) turns, as ``u`` and ``1 - u``."""
    z = bisect(lambda z: -slope(expit(z), expit(-z)), np.full(like.shape, -REACH), REACH, 26)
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


def integrand(survey: Survey, z: Array, shift: Array) -> Array:
    """The true-positive rates, false-positive rates and log terms at each logit ``z`` of the prevalence."""
    parts, shares = [], np.array([expit(z), expit(-z)])
    for true, false in product(_rates(survey.sensitivity, False), _rates(survey.specificity, True)):
        if false.width:
            parts.append(_nested(survey.counts, true, false, shares, shift))
        else:
            second, first, terms = _nested(survey.counts, false, true, shares[::-1], shift)
            parts.append((first, second, terms))
    return np.concatenate(parts, axis=2)


def log_density(survey: Survey, draws: Mapping[str, Array]) -> Array:
    """What `integrand` integrates, at draws of the prevalence and of the test's two rates."""
    true, false = draws["sensitivity"], 1 - draws["specificity"]
    positive = share_positive(draws["prevalence"], draws["sensitivity"], draws["specificity"])
    total = _Powers(survey.counts.events, survey.counts.total - survey.counts.events).log(positive, 1 - positive)
    for rate, parts in ((true, _rates(survey.sensitivity, False)), (false, _rates(survey.specificity, True))):
        if parts[0].width:
            total = total + logsumexp([part.log_density(rate) for part in parts], axis=0)
    return total
