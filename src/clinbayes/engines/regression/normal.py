"""Normal approximations to a regression's posterior, given the SDs of its random effects."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.special import logsumexp

from clinbayes.core.arrays import Array
from clinbayes.engines.regression.joint import STEP, Joint

_STRIDES = np.array([1, 0.5, 0.2, 0.05, 1e-2, 1e-3, 1e-5])  # multiples of a Newton step that are tried
_LEVEL = 1e-3  # a climb ends when it expects to gain less log density than this
_SHORT = 0.4  # SDs; a shorter step towards the mean is taken on trust
_MOST_STEPS, _TURNS = 100, 12
_MOST_SKEWED, _LEVELLED = 0.9, 3  # the second is in SDs; their product is under 3, so that skewing keeps the order
_DEAR = 2_000_000  # rows times coefficients, beyond which the likelihood's curvature is measured once


@dataclass(frozen=True, eq=False)
class NormalFit:
    """A normal distribution around ``centre``. ``curvature`` is the likelihood's share of its precision."""

    joint: Joint
    scales: Array
    centre: Array
    curvature: Array

    @cached_property
    def precision(self) -> Array:
        return self.curvature + np.diag(self.joint.prior_derivatives(self.centre[None], self.scales)[1][0])

    @cached_property
    def root(self) -> Array:
        """The precision's lower Cholesky factor."""
        return _cholesky(self.precision)

    @cached_property
    def frame(self) -> Array:
        """Standard normal scores, times this on their right, have the approximation's covariance."""
        return solve_triangular(self.root, np.eye(len(self.root)), lower=True)

    @cached_property
    def sds(self) -> Array:
        return np.linalg.norm(self.frame, axis=0)

    @cached_property
    def skewness(self) -> Array:
        """That of each effect of a group, from the likelihood's third derivative in it; 0 for other parameters."""
        joint, grouped = self.joint, np.zeros(self.joint.size)
        for term in joint.predictor.terms:
            grouped[joint.places[term.name]] = bool(term.groups)
        if not grouped.any():
            return grouped
        # A few groups move at a time, since a baseline that is integrated out would follow if all did.
        moved = grouped * (np.arange(joint.size) % _TURNS == np.arange(_TURNS)[:, None])
        alone = np.diag(self.precision) ** -0.5  # each SD given the other parameters
        ahead, behind = (joint.likelihood_gradient(self.centre + side * moved * alone) for side in (1, -1))
        bends = (moved * (ahead + behind - 2 * joint.likelihood_gradient(self.centre[None]))).sum(axis=0)
        diluted = alone * bends * (alone / self.sds) ** 3  # by the uncertainty that comes from the others
        return np.nan_to_num(diluted)

    def skewed(self, deviations: Array) -> tuple[Array, Array]:
        """Normal deviations with that skewness, and the log Jacobian."""
        some = np.flatnonzero(self.skewness)
        scores, log_jacobian = with_skewness(deviations[:, some] / self.sds[some], self.skewness[some])
        deviations[:, some] = self.sds[some] * scores
        return deviations, log_jacobian

    @property
    def log_volume(self) -> float:
        return -float(np.log(np.diag(self.root)).sum())

    def gradient(self, points: Array) -> Array:
        """The mean gradient of the log posterior over some points."""
        prior = self.joint.prior_derivatives(points, self.scales)[0]
        return (self.joint.likelihood_gradient(points) + prior).mean(axis=0)

    def moved(self, centre: Array, measure: bool = True) -> "NormalFit":
        """The approximation around another point, with the curvature there if that is cheap to ``measure``."""
        if not measure or self.joint.size * self.joint.predictor.rows > _DEAR:
            return replace(self, centre=centre)
        return replace(self, centre=centre, curvature=_curvature(self.joint, centre))

    def log_mass(self, scores: Array) -> float:
        """The log density of the scales, by importance sampling at a few standard normal scores."""
        deviations, log_jacobian = self.skewed(scores @ self.frame)
        heights = self.joint(self.centre + deviations, self.scales) + log_jacobian + 0.5 * (scores**2).sum(axis=1)
        return float(logsumexp(heights)) + self.log_volume


def with_skewness(scores: Array, skewness: Array) -> tuple[Array, Array]:
    """Standard normal scores, skewed by Cornish and Fisher's term levelled off; and each point's log Jacobian."""
    bend, root = np.clip(skewness, -_MOST_SKEWED, _MOST_SKEWED) / 6, np.sqrt(1 + (scores / _LEVELLED) ** 2)
    return scores + bend * (2 * _LEVELLED**2 * (root - 1) - 1), np.log1p(2 * bend * scores / root).sum(axis=1)


def first_mode(joint: Joint, scales: Array) -> NormalFit:
    """Newton's method from the priors' medians."""
    point = joint.start()
    for _ in range(_MOST_STEPS):
        current = NormalFit(joint, scales, point, _curvature(joint, point))
        point, gain = _newton_step(current, np.ones(joint.size, bool))
        if gain < 10 * _LEVEL:
            break
    return replace(current, centre=point)


def mode_near(start: NormalFit, fixed: int | None = None) -> NormalFit:
    """The mode from a nearby point, with one coordinate ``fixed`` or none. The curvature is measured as needed."""
    current, free = start, np.arange(start.joint.size) != fixed
    for step in range(1, _MOST_STEPS):
        point, gain = _newton_step(current, free)
        current = current.moved(point, measure=gain < _LEVEL or step % 3 == 0)
        if gain < _LEVEL:
            break
    return current


def at_mean(mode: NormalFit, scores: Array) -> NormalFit:
    """Move from the mode to where the mean gradient over the approximation is 0, which is nearer the posterior's mean.

    This is the variational correction of van Niekerk and Rue (2024), JMLR 25:62. It matters where many parameters
    are each a little skewed. The ``scores`` come in opposite pairs.
    """
    current = mode
    for _ in range(2):
        points = current.centre + scores @ current.frame
        step = cho_solve((current.root, True), np.nan_to_num(current.gradient(points)))
        if step @ current.precision @ step < _SHORT**2:
            return current.moved(current.centre + step, measure=False)
        gains = [current.joint(points + stride * step, mode.scales).mean() for stride in (0, 0.3, 1)]
        current = current.moved(current.centre + (0, 0.3, 1)[int(np.argmax(gains))] * step)
    return current


def log_height(current: NormalFit, fixed: int) -> float:
    """The log marginal density of one coordinate at a conditional mode (Tierney and Kadane 1986, JASA 81:82)."""
    free = np.arange(current.joint.size) != fixed
    root = _cholesky(current.precision[np.ix_(free, free)])
    return float(current.joint(current.centre[None], current.scales)[0] - np.log(np.diag(root)).sum())


def _newton_step(current: NormalFit, free: Array) -> tuple[Array, float]:
    """The best point along Newton's direction, and twice the gain that a full step was expected to make."""
    gradient, step = current.gradient(current.centre[None])[free], np.zeros(free.size)
    step[free] = cho_solve((_cholesky(current.precision[np.ix_(free, free)]), True), gradient)
    points = current.centre + np.r_[_STRIDES, 0][:, None] * step
    best = int(np.argmax(current.joint(points, current.scales)))
    return points[best], float(gradient @ step[free]) if best < len(_STRIDES) else 0.0


def _curvature(joint: Joint, point: Array) -> Array:
    """Minus the Hessian of the log likelihood, from differences of its gradient."""
    step = 10 * STEP
    gradients = joint.likelihood_gradient(np.vstack([point, point + step * np.eye(joint.size)]))
    change = np.nan_to_num(gradients[0] - gradients[1:]) / step
    return (change + change.T) / 2


def _cholesky(matrix: Array) -> Array:
    """Away from the mode a surface may curve upwards, and that bend is then taken as downwards."""
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        bends, axes = np.linalg.eigh(matrix)
        return np.linalg.cholesky(axes * np.maximum(np.abs(bends), 1e-10 * np.abs(bends).max()) @ axes.T)
