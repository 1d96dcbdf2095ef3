"""Independent draws from uniform numbers ``u``."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from clinbayes.core.arrays import Array, zoom_to_maximum
from clinbayes.core.distributions import Distribution
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_positive


def congruential(size: int, seed: int = 1, a: int = 16807, b: int = 0, m: int = 2**31 - 1) -> Array:
    """Lehmer's generator: y ← (a y + b) mod m, scaled by m - 1 to lie from 0 to 1."""
    if not (1 < m <= 2**32 and 0 < a < m and 0 <= b < m and 0 <= seed < m and (seed or b)):
        raise InputError("Give m up to 2**32, with a, b and the seed from 0 to m - 1; a zero seed needs b above 0.")
    y = np.array([(a * seed + b) % m], np.uint64)
    while y.size < size:  # k steps are one step of another a and b, so the sequence doubles at once
        y = np.append(y, (np.uint64(a) * y + np.uint64(b)) % np.uint64(m))
        a, b = a * a % m, (a * b + b) % m
    return y[:size] / (m - 1)


def binomial(u: Array, p: float) -> Array:
    """Sums of Bernoulli draws, one for each number on the last axis."""
    if not 0 <= p <= 1:
        raise InputError(f"p is a probability from 0 to 1, not {p:g}.")
    return (u <= p).sum(axis=-1)


def box_muller(u: Array, v: Array) -> tuple[Array, Array]:
    """Two independent standard normal arrays."""
    radius, angle = np.sqrt(-2 * np.log1p(-u)), 2 * np.pi * v
    return radius * np.cos(angle), radius * np.sin(angle)


def exponential(u: Array, rate: float = 1) -> Array:
    """By the inverse transform. For any other distribution of clinbayes, that is ``distribution.ppf(u)``."""
    return -np.log1p(-u) / require_positive(rate, "The rate")


def cauchy(u: Array) -> Array:
    """By the inverse transform."""
    return np.tan(np.pi * (u - 0.5))


def discrete(u: Array, probabilities: Sequence[float] | Array) -> Array:
    """Indices with these probabilities, by the generalised inverse: the first whose running total passes ``u``."""
    total = np.cumsum(probabilities)
    if not (np.min(probabilities) >= 0 and abs(total[-1] - 1) < 1e-9):
        raise InputError("The probabilities must be 0 or more and sum to 1.")
    return np.minimum(np.searchsorted(total, u, "right"), np.searchsorted(total, total[-1]))


def best_envelope(target: Distribution, proposal: Distribution) -> float:
    """The least M with target density <= M × proposal density everywhere."""

    def log_ratio(scores: Array) -> Array:
        x = target.ppf(ndtr(scores))
        return target.logpdf(x) - proposal.logpdf(x)

    with np.errstate(all="ignore"):
        inner, outer = (log_ratio(zoom_to_maximum(log_ratio, -end, end, points=1001, rounds=4)) for end in (6, 7))
    if not outer < inner + 1e-3:
        raise InputError("No M covers the target: the proposal needs a wider support or heavier tails.")
    return float(np.exp(outer))


def accept_reject(
    target: Distribution, proposal: Distribution, size: int, rng: np.random.Generator, bound: float | None = None
) -> tuple[Array, float]:
    """Draws from ``target``, and the share of proposals kept, which is about 1 / ``bound`` (M; by default the best)."""
    least = best_envelope(target, proposal)
    bound = least if bound is None else bound
    if not least * (1 - 1e-9) <= bound <= 1e9 / max(size, 1):
        cause = "is too wasteful for so many draws" if bound > least else "does not cover the target"
        raise InputError(f"An envelope of M = {bound:.6g} {cause}; the least M is {least:.6g}.")
    kept: list[Array] = [np.zeros(0)]
    while sum(map(len, kept)) < size or len(kept) == 1:
        x = proposal.sample(rng, 2**15)
        kept.append(x[rng.random(x.size) * bound * proposal.pdf(x) <= target.pdf(x)])
    draws = np.concatenate(kept)
    return draws[:size], draws.size / 2**15 / (len(kept) - 1)
