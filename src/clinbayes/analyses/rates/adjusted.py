"""The fast path with covariates: importance sampling of mu, sigma and the coefficients, which needs no PyMC.

The units' effects are integrated out. Mu and the coefficients are written as scores within their approximate
posterior given sigma, which removes the funnel between them (partial non-centring: Papaspiliopoulos, Roberts and
Sköld 2007, Statistical Science 22:59). If sigma has two modes, or the weights fail their checks, NUTS takes over.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from clinbayes.analyses.rates import pilot
from clinbayes.analyses.rates.data import Units
from clinbayes.analyses.rates.derived import new_rates, with_rates
from clinbayes.analyses.rates.levels import NODES, UnitLevels
from clinbayes.analyses.rates.scores import SAMPLED_SCORES
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.points import stratified
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.engines import weights
from clinbayes.engines.adaptation import adapted
from clinbayes.engines.student import Student
from clinbayes.workflow.fit import FastPath, Fit, Priors
from clinbayes.workflow.guard import same_model

_CHAINS, _DRAWS = 4, 1000
_WANTED, _LEAST = 5000, 4000  # effective draws: to stop, and to pass the check
_BATCH, _MOST_POINTS, _MOST_EFFECTS = 2048, 20_000, 4e7  # the last is points times units
_TINY = 1e-10  # a smaller sigma is lost in rounding beside mu, and is left out if its prior gives it no weight
_WIDER = 1.4  # the proposal for sigma, whose posterior is skewed, beside that which was fitted
_SLIGHT = np.log(1e-3)  # the height of a second mode that may be ignored, beside the first's
_CELLS = 2**16  # numbers in an intermediate array: few enough to stay in the processor's cache


@dataclass(frozen=True, eq=False)
class _Scores:
    """The posterior density of points, each of which is log sigma and then the scores of mu and the coefficients."""

    units: Units
    priors: Priors
    near: pilot.Usual

    @property
    def start(self) -> Array:
        """The point of the pilot fit."""
        return np.r_[np.log(self.near.sigma), np.zeros_like(self.near.centre)]

    def unknowns(self, points: Array) -> tuple[Array, Array, Array, Array]:
        """Mu, sigma and the coefficients, and the log Jacobian."""
        # Where sigma is too small for the data to tell from 0, its logarithm has a long tail, which this draws in.
        squeeze = self.near.least_sigma / np.exp(points[:, 0])
        sigma = np.exp(points[:, 0] - squeeze)
        fixed, log_jacobian = self.near.placed(points[:, 1:], sigma)
        return fixed[:, 0], sigma, fixed[:, 1:], log_jacobian + np.log(sigma) + np.log1p(squeeze)

    @np.errstate(all="ignore")
    def weigh(self, points: Array, rng: np.random.Generator | None = None) -> tuple[Array, Array]:
        """Each point's draw of the effects, and its log density. With no ``rng``, the density is smooth."""
        step, count = max(4, _CELLS // (NODES * len(self.units.unit))), len(self.units.names)
        effects, density = np.empty((len(points), count)), np.empty(len(points))
        for start in range(0, len(points), step):
            some = slice(start, start + step)
            mu, sigma, coefficients, log_jacobian = self.unknowns(points[some])
            shift, pick = rng.random((2, count, len(mu))) if rng else np.full((2, 1, 1), 0.5)
            levels, log_masses = UnitLevels(self.units, self.priors, mu, sigma, coefficients).integrate(shift)
            peak = log_masses.max(axis=0)
            totals = np.exp(log_masses - peak).cumsum(axis=0)
            picked = np.sum(totals < pick * totals[-1], axis=0)
            effects[some] = (np.take_along_axis(levels, picked[None], axis=0)[0] - mu).T
            log_likelihood = np.sum(peak + np.log(totals[-1]), axis=0)
            log_prior = _log_prior(self.priors, mu, sigma, coefficients)
            density[some] = np.where(sigma > _TINY, log_prior + log_likelihood + log_jacobian, -np.inf)
        return effects, np.where(density < np.inf, density, -np.inf)


def with_covariates(units: Units, primary: Priors, settings: Settings) -> FastPath[Units]:
    """The fast path, which is named for the way that the ``primary`` priors are solved."""
    if (first := _importance(units, primary, settings)) is None:
        return SAMPLED_SCORES

    def solve(units: Units, priors: Priors, settings: Settings) -> Posterior:
        found = first if priors is primary else _importance(units, priors, settings)
        return found or SAMPLED_SCORES.solve(units, priors, settings)

    return FastPath("importance sampler", solve, _guard)


def _at_the_only_mode(units: Units, priors: Priors) -> _Scores | None:
    """The scores that suit the likeliest sigma; or none, if outliers and a wide spread are rival explanations."""
    each = [_Scores(units, priors, near) for near in pilot.as_sigma_falls(units, priors)]
    heights = np.array([scores.weigh(scores.start[None])[1][0] for scores in each])
    padded = np.pad(heights, 1, constant_values=-np.inf)
    modes = (heights > np.maximum(padded[:-2], padded[2:])) & (heights > heights.max() + _SLIGHT)
    return each[heights.argmax()] if modes.sum() == 1 else None


def _importance(units: Units, priors: Priors, settings: Settings) -> Posterior | None:
    """The posterior, if it passes its checks."""
    scores, rng = _at_the_only_mode(units, priors), np.random.default_rng([settings.seed, 1])
    if scores is None or priors["sigma"].cdf(_TINY) > 100 * _TINY:
        return None
    proposal, _, first = adapted(lambda points: scores.weigh(points, rng)[1], _around_the_mode(scores), rng)
    most = max(2 * _WANTED, min(_MOST_POINTS, _MOST_EFFECTS / len(units.names)))
    if not weights.evenness(first) * most > _LEAST / 2:
        return None

    proposal = replace(proposal, frame=proposal.frame * np.r_[_WIDER, np.ones(len(units.terms) + 1)][:, None])

    def draw(count: float) -> weights.Sample:
        standard = proposal.draw_scores(max(_BATCH // 4, int(count)), rng)
        effects, density = scores.weigh(points := proposal.place(standard), rng)
        return points, effects, density - proposal.logpdf(standard)

    points, effects, log_weights = weights.extended(draw(_BATCH), draw, _WANTED, most)
    checks = weights.size_check(log_weights, _LEAST, ""), weights.tail_check(log_weights, "")
    if any(check.status == "fail" for check in checks):
        return None
    # A point's repeats stay side by side, where the estimate of the Monte Carlo error sees them.
    kept = np.sort(stratified(np.exp(log_weights - log_weights.max()), _CHAINS * _DRAWS, rng))
    mu, sigma, coefficients, _ = scores.unknowns(points[kept])
    drawn = {"mu": mu, "sigma": sigma, "coefficients": coefficients, "effect": effects[kept]}
    drawn["new_unit"] = new_rates(units, priors, mu, sigma, rng)
    values = {name: each.reshape(_CHAINS, _DRAWS, *each.shape[1:]) for name, each in drawn.items()}
    method = f"Importance sampling, with each {units.noun}'s effect integrated out: {weights.described(log_weights)}."
    return with_rates(Posterior(method, checks=checks), values, units, priors)


@np.errstate(invalid="ignore")
def _around_the_mode(scores: _Scores) -> Student:
    """The scores are nearly independent, so each needs only the curvature along its own axis."""
    from scipy.optimize import minimize

    start, size = scores.start, len(scores.start)
    lengths = np.r_[len(scores.units.names) ** -0.5, np.ones(size - 1)]

    def around(point: Array, step: float) -> list[Array]:
        moves = np.vstack([np.zeros(size), step * np.eye(size), -step * np.eye(size)])
        return np.split(-scores.weigh(start + lengths * (point + moves))[1], [1, 1 + size])

    def cost_and_slopes(point: Array) -> tuple[float, Array]:
        here, ahead, behind = around(point, 0.05)
        return here[0], np.nan_to_num((ahead - behind) / 0.1, posinf=0, neginf=0)

    mode = minimize(cost_and_slopes, np.zeros(size), jac=True, options={"gtol": 0.01, "maxiter": 50}).x
    here, ahead, behind = around(mode, 1)
    bends = np.clip(np.nan_to_num(ahead + behind - 2 * here, posinf=1), lengths**2 / 4, None)
    return Student(start + lengths * mode, np.diag(lengths / np.sqrt(bends)))


def _log_prior(priors: Priors, mu: Array, sigma: Array, coefficients: Array) -> Array:
    return priors["mu"].logpdf(mu) + priors["sigma"].logpdf(sigma) + priors["coefficients"].logpdf(coefficients).sum(1)


def _guard(units: Units, fit: Fit) -> list[Check]:
    def joint(draws: Mapping[str, Array]) -> Array:
        mu, sigma, coefficients = draws["mu"], draws["sigma"], draws["coefficients"]
        of_units = UnitLevels(units, fit.priors, mu, sigma, coefficients).log_density(mu + draws["effect"].T)
        of_effects = of_units.sum(axis=0) + _log_prior(fit.priors, mu, sigma, coefficients)
        return of_effects + len(units.names) * np.log(sigma)  # the model states scores, not effects

    return same_model(fit, joint)
