"""Reference Metropolis-Hastings, with proposals shaped like another engine's answer so that it mixes quickly.

That answer sets only where the chains start and what they propose. Every move is accepted or refused by the model's
own density, so a wrong answer slows the chains down and cannot bias them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.posterior import Posterior
from clinbayes.engines.convergence import verdict
from clinbayes.engines.reference.metropolis import Proposal, metropolis_hastings
from clinbayes.engines.student import Student
from clinbayes.engines.tensor.density import Density
from clinbayes.engines.warp import Warp

MAX_PARAMETERS = 150

# Chains advance together as arrays, so many short ones cost less than a few long ones. Those of a group start at one
# point, and R-hat compares the groups (Margossian et al. 2024, Bayesian Analysis, on nested R-hat).
_GROUPS, _CHAINS = 8, 64
_DRAWS = 96  # kept from each chain
_THINNINGS = (1, 3, 9, 27, 81)  # each run is the burn-in of the next
_MOST_CONFIRMATIONS = 3
_FAIR_TRIAL = 9  # chains that are still stuck at this thinning will not be saved by the rest
_MOST_CELLS = 2**31  # no further run is begun whose evaluations, times the size of the data, would exceed this
_TUNING_ROUNDS, _ACCEPTANCE = 8, 0.3
_GUIDE_DRAWS, _OVERDISPERSION = 8000, 1.5


@dataclass(frozen=True)
class _Walk:
    """Metropolis-Hastings on the model's density, in straightened coordinates."""

    density: Density
    warp: Warp
    shape: Student

    @classmethod
    def like(cls, density: Density, points: Array) -> Self:
        warp = Warp.fit(points)
        shape = Student.fit(warp.straighten(points))
        # A first answer most often goes wrong by missing a funnel's neck, so proposals reach further along it.
        widths = np.where(np.isin(np.arange(density.size), warp.pivots), _OVERDISPERSION, 1)
        return cls(density, warp, Student(shape.centre, widths[:, None] * shape.frame))

    def log_density(self, straight: Array) -> Array:
        points, log_jacobian = self.warp.restore(straight)
        return self.density(points) + log_jacobian

    def run(self, x: Array, stride: float, draws: int, thin: int, rng: np.random.Generator) -> tuple[Array, float]:
        """The draws on the model's unconstrained scale, and the share of proposals accepted."""
        proposal = autoregressive(self.shape, stride)
        kept, rate = metropolis_hastings(self.log_density, self.warp.straighten(x), proposal, draws, rng, thin)
        return self.warp.restore(kept.reshape(-1, x.shape[1]))[0].reshape(kept.shape), rate

    def tune(self, x: Array, stride: float, steps: int, rng: np.random.Generator) -> tuple[Array, float]:
        """Burn in, lengthening the stride if too many proposals are accepted, and shortening it if too few are."""
        for _ in range(_TUNING_ROUNDS):
            draws, rate = self.run(x, stride, 1, steps, rng)
            x, stride = draws[:, -1], min(3, stride * np.exp(3 * (rate - _ACCEPTANCE)))
        return x, stride

    def overdispersed(self, draws: Array, rng: np.random.Generator) -> Array:
        """Starting points: the draws, pushed outwards if the density is positive there."""
        outwards = self.shape.centre + _OVERDISPERSION * (self.warp.straighten(draws) - self.shape.centre)
        starts = np.where(np.isfinite(self.log_density(outwards))[:, None], self.warp.restore(outwards)[0], draws)
        return starts if np.isfinite(self.density(starts)).all() else self.density.starts(len(draws), rng)


class _Run(NamedTuple):
    """Draws shaped (group, draw, parameter), the verdict on them, and how they were made."""

    draws: Array
    checks: tuple[Check, ...]
    method: str
    at_odds: bool  # with the draws that shaped its proposals

    @property
    def converged(self) -> bool:
        return all(check.status == "pass" for check in self.checks)


def guided_metropolis(density: Density, guide: Posterior, seed: int) -> Posterior:
    """Run ever longer chains until they converge or a fixed number of density evaluations is spent.

    Short chains can seem to have converged before they reach a tail. So a run that is at odds with the guide is
    replaced by a longer one.
    """
    rng = np.random.default_rng([seed, 1])  # not the numbers that the guide was made with
    points = _unconstrained_draws(density, guide, rng)
    converged: list[_Run] = []
    for run in _longer_runs(density, points, rng):
        if run.converged:
            converged.append(run)
            if not run.at_odds or len(converged) == _MOST_CONFIRMATIONS:
                break
    run = converged[-1] if converged else run
    return density.posterior(run.method, run.draws, checks=run.checks)


def _longer_runs(density: Density, points: Array, rng: np.random.Generator) -> Iterator[_Run]:
    walk, stride, steps = _Walk.like(density, points), 1.0, 0
    x = np.repeat(walk.overdispersed(points[:_GROUPS], rng), _CHAINS // _GROUPS, axis=0)
    affordable = max(_THINNINGS[1], _MOST_CELLS / (_CHAINS * _DRAWS * density.width))
    for thin in [thin for thin in _THINNINGS if thin <= affordable]:
        round_length = 2 + 2 * thin
        x, stride = walk.tune(x, stride, round_length, rng)
        burn_in = steps + _TUNING_ROUNDS * round_length
        draws, rate = walk.run(x, stride, _DRAWS, thin, rng)
        x, steps = draws[:, -1], burn_in + _DRAWS * thin
        method = (
            f"Reference Metropolis-Hastings, with proposals shaped by the first fit: {_CHAINS} chains of "
            f"{_DRAWS * thin:,} steps after {burn_in:,} of burn-in; {rate:.0%} accepted."
        )
        grouped = draws.reshape(_GROUPS, -1, density.size)
        run = _Run(grouped, verdict(grouped, {}), method, _at_odds(points, grouped))
        yield run
        if thin >= _FAIR_TRIAL and _stuck(draws):
            return
        latest = draws[:, _DRAWS // 2 :].reshape(-1, density.size)
        if run.converged or _differ(points, latest):  # the guide seems wrong, so follow the chains instead
            points, walk = latest, _Walk.like(density, latest)


def autoregressive(shape: Student, stride: float) -> Proposal:
    """Steps of a random length, from a short random walk to an independent draw from ``shape``.

    They would keep ``shape`` in detailed balance, so Hastings' term is its density ratio: the t version of
    preconditioned Crank-Nicolson (Cotter et al. 2013, Statistical Science 28:424).
    """
    to_scores = np.linalg.inv(shape.frame).T

    def radius(x: Array) -> Array:
        return shape.df + np.sum(((x - shape.centre) @ to_scores) ** 2, axis=1)

    def draw(x: Array, rng: np.random.Generator) -> Array:
        length = np.minimum(1, stride * rng.lognormal(0, 0.6, len(x)))
        scale = np.sqrt(radius(x) / rng.chisquare(shape.df + x.shape[1], len(x)))  # a t is a normal of random scale
        noise = rng.standard_normal(x.shape) @ shape.frame.T
        return shape.centre + np.sqrt(1 - length**2)[:, None] * (x - shape.centre) + (length * scale)[:, None] * noise

    return Proposal(draw, lambda y, x: -(shape.df + y.shape[1]) / 2 * np.log(radius(y)))


def _unconstrained_draws(density: Density, guide: Posterior, rng: np.random.Generator) -> Array:
    points = density.unconstrain(guide.resample(_GUIDE_DRAWS, rng))
    points = points[np.isfinite(points).all(axis=1)]
    return points + density.whole * rng.uniform(-0.5, 0.5, points.shape)  # the density rounds a discrete variable


def _differ(first: Array, second: Array) -> bool:
    """Whether an end of any parameter's 80% interval differs by more than a sixth of the narrower interval."""
    ends = np.array([np.quantile(points, [0.1, 0.9], axis=0) for points in (first, second)])
    return bool(np.any(np.abs(ends[0] - ends[1]) > np.ptp(ends, axis=1).min(axis=0) / 6))


def _at_odds(guide: Array, draws: Array) -> bool:
    """Whether the share of draws under one of the guide's quantiles is out by more than chance allows."""
    levels = np.array([0.025, 0.25, 0.5, 0.75, 0.975])[:, None]
    cuts = np.quantile(guide, levels.ravel(), axis=0)
    shares = np.mean(draws[:, :, None] < cuts, axis=1)  # by group, level and parameter
    binomial = levels * (1 - levels) / len(guide)
    error = np.sqrt(np.maximum(shares.var(axis=0, ddof=1) / _GROUPS, binomial) + 2 * binomial)
    return bool(np.any(np.abs(shares.mean(axis=0) - levels) > 3.5 * error))


def _stuck(draws: Array) -> bool:
    """Whether the chains lie much further apart than they move, in some parameter."""
    return bool(np.any(draws.mean(axis=1).std(axis=0) > 10 * draws.std(axis=1).mean(axis=0)))
