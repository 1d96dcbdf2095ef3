"""The peaks of a log density, found from its values alone, so that nothing needs compiling.

Derivatives are finite differences, taken many points at a time. They are taken in a frame: a matrix whose columns
are about one posterior SD long, so that the units of the covariates do not matter.
"""

from dataclasses import dataclass

import numpy as np

from clinbayes.core.arrays import Array, bisect
from clinbayes.core.checks import Check
from clinbayes.engines.proposals import LogDensity
from clinbayes.engines.tensor.density import Density

ONE_MODE = "one mode"  # the name of a check

_STEP = 1e-3  # of a finite difference, in the frame's units
_STRIDES = np.array([1e-4, 1e-3, 1e-2, 0.1, 0.4, 1, 2.5, 10])  # multiples of a quasi-Newton step that are tried
_LEVEL = 1e-4  # a climb ends when it expects to gain less log density than this
_MOST_STEPS, _MOST_ROUNDS = 40, 6
_MANY_PARAMETERS = 30  # beyond which each climb is dear, and fewer are made
_NEGLIGIBLE = np.log(1e-3)  # a second peak's mass, beside the first's
_VALLEY = 0.5  # the least dip in log density that separates two peaks


@dataclass(frozen=True)
class Peak:
    """Laplace's approximation: a mode, the log density there, and a square root of the inverse curvature."""

    mode: Array
    height: float
    frame: Array

    @property
    def log_mass(self) -> float:
        """The log of the mass under the peak, up to a constant."""
        return self.height + float(np.linalg.slogdet(self.frame)[1])

    def covers(self, points: Array) -> Array:
        """Whether each point is as near the mode as a typical draw is."""
        scores = np.linalg.solve(self.frame, (points - self.mode).T)
        return np.sum(scores**2, axis=0) < len(self.mode)


def find_peak(density: Density, rng: np.random.Generator, rounds: int = _MOST_ROUNDS) -> Peak | None:
    """Climb from the model's initial values. There is no smooth peak to find on a ridge, an edge or a funnel."""
    start = density.start if np.isfinite(density(density.start)) else density.starts(1, rng)[0]
    frame = _rescaled(density, start, np.eye(density.size))
    nudged = start + 0.1 * frame @ rng.standard_normal(density.size)  # a symmetric model starts on a saddle
    return _peak_above(density, nudged if np.isfinite(density(nudged)) else start, frame, rounds)


def has_second_peak(density: Density, peak: Peak, rng: np.random.Generator) -> bool:
    """Climb from scattered points, and look for a summit with mass of its own beyond a valley."""
    effort = 3 if density.size <= _MANY_PARAMETERS else 1
    ends = _climb(density, _scattered(density, peak, effort, rng), peak.frame, known=peak)[0]
    for end in _highest_beyond_valley(density, ends, peak, effort):
        other = _peak_above(density, end, _rescaled(density, end, peak.frame), _MOST_ROUNDS, known=peak)
        if other and other.log_mass > peak.log_mass + _NEGLIGIBLE and _beyond_valley(density, other.mode[None], peak):
            return True
    return False


def one_mode(has_second: bool) -> Check:
    """The check that a search found no second mode."""
    return Check.that(ONE_MODE, not has_second, advice="The posterior has a second mode, and others may be missed.")


def _scattered(density: Density, peak: Peak, pairs: int, rng: np.random.Generator) -> Array:
    """Opposite pairs of starts around the initial values and far from the peak, and the peak's mirror images."""
    noise = rng.standard_normal((2, pairs, density.size))
    reach = np.abs(peak.mode - density.start) + np.linalg.norm(peak.frame, axis=1)
    around, afar = noise[0] * reach, np.geomspace(10, 100, pairs)[:, None] * noise[1] @ peak.frame.T
    one_sign_changed = peak.mode * (1 - 2 * np.eye(density.size))
    starts = np.vstack(
        [
            density.start + np.vstack([around, -around, density.start - peak.mode]),
            peak.mode + np.vstack([afar, -afar]),
            _highest_beyond_valley(density, np.vstack([one_sign_changed, -peak.mode]), peak, pairs),
        ]
    )
    return starts[np.isfinite(density(starts))]


def _highest_beyond_valley(density: LogDensity, points: Array, peak: Peak, count: int) -> Array:
    apart = points[_beyond_valley(density, points, peak)]
    return apart[np.argsort(-density(apart))[:count]] if len(apart) else apart


def _beyond_valley(density: LogDensity, points: Array, peak: Peak) -> Array:
    """For each point, whether the straight way from it to the peak dips below both ends."""
    if not len(points):
        return np.zeros(0, bool)
    heights = density(np.linspace(points, peak.mode, 17))
    return heights.min(axis=0) < np.minimum(heights[0], peak.height) - _VALLEY


def _peak_above(density: LogDensity, point: Array, frame: Array, rounds: int, known: Peak | None = None) -> Peak | None:
    """Climb and measure the curvature until the frame fits a peak, which must not be the ``known`` one."""
    for _ in range(rounds):
        (point,), (inverse,), (arrived,) = _climb(density, point[None], frame, known)
        if known and known.covers(point):
            return None
        frame = _rescaled(density, point, frame @ _root(inverse))
        if not arrived:
            continue
        curvature = _curvature(density, point, frame)
        if not np.isfinite(curvature).all():
            return None
        bends, axes = np.linalg.eigh(curvature)
        frame = frame @ axes / np.sqrt(np.maximum(np.abs(bends), 1e-8))
        slope = _slopes(density, point[None], frame)[0]
        if bends.min() > 0.01 and slope @ slope < 0.01:  # a flatter bend is too small to trust until measured again
            mode = point + frame @ slope  # one Newton step
            return Peak(mode, float(density(mode)), frame)
    return None


@np.errstate(all="ignore")
def _climb(density: LogDensity, starts: Array, frame: Array, known: Peak | None = None) -> tuple[Array, Array, Array]:
    """BFGS from every start at once (Nocedal and Wright 2006, chapter 6). A climb also ends at the ``known`` peak.

    Returns the last points, the estimates of their inverse curvature in the frame, and which climbs ended.
    """
    points, heights, slopes = starts.copy(), density(starts), _slopes(density, starts, frame)
    inverses = np.tile(np.eye(len(frame)), (len(starts), 1, 1))
    going = np.ones(len(starts), bool)
    for _ in range(_MOST_STEPS):
        directions = np.einsum("cij,cj->ci", inverses, slopes)
        going &= np.sum(directions * slopes, axis=1) > _LEVEL
        if known:
            going &= ~known.covers(points)
        if not going.any():
            break
        moves = directions[going, None] * _STRIDES[:, None]
        tried = density(points[going, None] + moves @ frame.T)
        rose = tried.max(axis=1) > heights[going]
        moved, stuck = np.flatnonzero(going)[rose], np.flatnonzero(going)[~rose]
        inverses[stuck] *= _STRIDES[0]
        if len(moved):
            steps, before = moves[rose, tried[rose].argmax(axis=1)], slopes[moved]
            points[moved] += steps @ frame.T
            heights[moved], slopes[moved] = tried[rose].max(axis=1), _slopes(density, points[moved], frame)
            inverses[moved] = [*map(_bfgs_update, inverses[moved], steps, before - slopes[moved])]
    return points, inverses, ~going


def _bfgs_update(inverse: Array, step: Array, change: Array) -> Array:
    """The inverse curvature after a step that reduced the slope by ``change``."""
    bend = step @ change
    if not bend > 0:  # the surface is not concave here, so try longer steps
        return 2 * inverse
    projection = np.eye(len(step)) - np.outer(step, change) / bend
    updated = projection @ inverse @ projection.T + np.outer(step, step) / bend
    return updated if np.isfinite(updated).all() else inverse


def _root(matrix: Array) -> Array:
    """A square root of a symmetric matrix, which rounding may have left not quite positive."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(np.maximum(values / values.max(), 1e-14))


@np.errstate(invalid="ignore")
def _slopes(density: LogDensity, points: Array, frame: Array) -> Array:
    """Each point's gradient in the frame, by central differences; zero beside a wall."""
    ahead, behind = density(np.stack([points[:, None] + _STEP * frame.T, points[:, None] - _STEP * frame.T]))
    return np.nan_to_num((ahead - behind) / (2 * _STEP), posinf=0, neginf=0)


@np.errstate(invalid="ignore")
def _curvature(density: LogDensity, point: Array, frame: Array) -> Array:
    """Minus the Hessian in the frame, by forward differences."""
    steps, (rows, columns) = _STEP * frame.T, np.triu_indices(len(point))
    single, double = density(point + steps), density(point + steps[rows] + steps[columns])
    curvature = np.empty_like(frame)
    curvature[rows, columns] = curvature[columns, rows] = single[rows] + single[columns] - double - density(point)
    return curvature / _STEP**2


def _rescaled(density: LogDensity, point: Array, frame: Array) -> Array:
    """The frame with each column stretched until the log density bends by about 1 along it."""
    height = density(point)
    enough = max(1, 1e-9 * abs(height))  # far from the peak, a bend of 1 is lost in rounding

    def excess(log_lengths: Array) -> Array:
        steps = (frame * np.exp(log_lengths)).T
        return np.abs(density(np.stack([point + steps, point - steps])).sum(axis=0) - 2 * height) - enough

    limit = np.full(len(point), 25.0)
    return frame * np.exp(bisect(excess, -limit, limit, 6))
