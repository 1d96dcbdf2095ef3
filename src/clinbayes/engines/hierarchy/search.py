"""Find where the posterior of mu and tau lies, then refine the grids there until it stays put."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.engines.hierarchy.grids import Marks, place
from clinbayes.engines.hierarchy.kernels import FLOOR, Kernels, LikelihoodTable
from clinbayes.engines.hierarchy.likelihoods import UnitLikelihoods
from clinbayes.engines.hierarchy.population import Population
from clinbayes.engines.hierarchy.surface import IMPOSSIBLE, Surface

TOLERANCE = 1e-3  # on cumulative probabilities
MOST_CELLS = 2**24  # in the table of effects by kinds of unit
_MOST_NODES, _MOST_REMOTE, _MOST_PASSES = 6000, 24, 24
_FIRST_STEP, _STEPS = 1.1, (0.75, 0.52, 0.36, 0.25, 0.17)
_ROW_STEP, _FEWEST_ROWS = 0.5, 8  # for a step of 1
_NEGLIGIBLE, _SLIGHT = 23, 12  # log masses this far under the highest are left out, and need not be resolved
_PRIOR_TAIL, _FURTHEST = 1e-11, 1e10  # where priors are cut off: in probability, or in spans of the data
_FIRST_KINDS = 200  # of more kinds than this, the first pass looks at a sample
_TAILS = 7.5  # the population's standard deviations that the grid covers


class Solution(NamedTuple):
    """The last surface, and by set how far it is from the coarser one before it."""

    surface: Surface
    error: Array
    evidence_error: Array


@dataclass(frozen=True, eq=False)
class _Focus:
    """The ranges of mu and of tau's rows to look in, the peaks of mu, and the kinds of unit far from the rest."""

    mu: Array
    rows: Array
    peaks: Marks
    remote: Array


@dataclass(frozen=True, eq=False)
class _Problem:
    """What every pass shares. Tau's rows are even up to about ``scale``, and logarithmic from there."""

    likelihood: UnitLikelihoods
    population: Population
    counts: Array
    marks: Marks
    scale: float
    whole: _Focus


def solve(likelihood: UnitLikelihoods, population: Population, counts: Array) -> Solution:
    """Integrate for each set of units: a column of ``counts``, which says how many it has of each kind."""
    problem = problem_of(likelihood, population, counts)
    focus, _ = _refocus(problem, _first_surface(problem), problem.whole, _FIRST_STEP)
    steps, coarser = list(_STEPS), None
    error = evidence_error = np.ones(counts.shape[1])
    for _ in range(_MOST_PASSES):
        surface = surface_at(problem, focus, steps[0])
        focus, resolved = _refocus(problem, surface, focus, steps[0])
        if not resolved:
            continue
        if coarser:
            evidence_error = np.abs(surface.log_evidence - coarser.log_evidence)
            error = np.maximum(_change(coarser, surface), evidence_error / np.maximum(counts.sum(axis=0), 1))
        coarser, steps = surface, steps[1:]
        if error.max() < TOLERANCE / 2 or not steps or surface.table.logs.size > MOST_CELLS * 0.6:
            break
    unreliable = np.setdiff1d(_remote(surface), surface.table.remote).size
    endless = surface.open_ended and population.tau and population.tau.support[1] == np.inf
    beyond = surface.cells[-1] if endless else 0  # the mass of values of tau too large for the grid
    return Solution(surface, np.maximum(error + beyond, float(unreliable > 0)), evidence_error)


def problem_of(likelihood: UnitLikelihoods, population: Population, counts: Array) -> _Problem:
    """The marks, and the widest ranges in which the posterior could lie."""
    marks, mu, tau, outliers = likelihood.marks, population.mu, population.tau, population.outliers
    scale = float(counts.max(axis=1) @ marks.widths**-2.0 + marks.widths.max() ** -2.0) ** -0.5
    if mu:
        parts = getattr(mu, "components", [mu])
        own = Marks(np.array([part.ppf(0.5) for part in parts]), np.array([part.spread for part in parts]))
    else:
        own = Marks(np.zeros(1), np.array([scale / 30]))
    scale, marks = min(scale, own.widths.min()), marks.joined(own)
    if outliers and outliers.centre is not None:
        marks = marks.joined(Marks(np.array([outliers.centre]), np.array([outliers.width])))
    low, high = (marks.centres - 10 * marks.widths).min(), (marks.centres + 10 * marks.widths).max()
    furthest = _FURTHEST * (high - low)
    mu_range, largest = np.zeros(2), 0.0
    if mu:
        tails = np.clip(mu.ppf(np.array([_PRIOR_TAIL, 1 - _PRIOR_TAIL])), low - furthest, high + furthest)
        mu_range = np.clip([min(low, tails[0]), max(high, tails[1])], *mu.support)
    if tau:
        with np.errstate(divide="ignore", over="ignore"):
            largest = min(max(float(tau.ppf(1 - _PRIOR_TAIL)), high - low), furthest, tau.support[1])
    whole = _Focus(mu_range, np.array([0, np.arcsinh(largest / scale)]), Marks(np.empty(0), np.empty(0)), np.empty(0))
    return _Problem(likelihood, population, counts, marks, scale, whole)


def _first_surface(problem: _Problem) -> Surface:
    """A coarse look everywhere. Fewer units give a wider posterior, which serves as well to say where to look."""
    surface = surface_at(problem, problem.whole, _FIRST_STEP)
    table, (kinds, sets) = surface.table, problem.counts.shape
    if kinds <= _FIRST_KINDS or sets > 1:
        return surface
    sample = np.argsort(problem.likelihood.marks.centres)[np.linspace(0, kinds - 1, _FIRST_KINDS).astype(int)]
    fewer = replace(table, logs=table.logs[:, sample], peak=table.peak[sample])
    return replace(surface, table=fewer, counts=problem.counts[sample])


def surface_at(problem: _Problem, focus: _Focus, step: float) -> Surface:
    """The surface over the ranges in focus, with nodes as close as ``step`` asks."""
    population, marks = problem.population, problem.marks.joined(focus.peaks)
    widest = population.components(0.0, problem.scale * np.sinh(focus.rows[1]))
    reach = _TAILS * max(float(part.sd) for part in widest)
    low = min(focus.mu[0] - reach, (marks.centres - _TAILS * marks.widths).min())
    high = max(focus.mu[1] + reach, (marks.centres + _TAILS * marks.widths).max())
    nodes = place(marks.joined(_bounds(problem, focus)), step, low, high, through_zero=population.mu is None)
    if nodes.x.size > _MOST_NODES or nodes.x.size * len(problem.counts) > MOST_CELLS:
        raise InputError("Too many of these units are both huge and far apart for numerical integration.")
    logs = problem.likelihood.table(nodes.x)
    peak = logs.max(axis=0)
    table = LikelihoodTable(nodes, logs - peak, peak, focus.remote.astype(int))
    first, last = np.searchsorted(nodes.x, focus.mu)
    at = np.arange(max(first - 1, 2), min(last + 2, nodes.x.size - 2))
    intervals = int(np.ceil(max(np.ptp(focus.rows) / _ROW_STEP, _FEWEST_ROWS) / step)) if population.tau else 0
    rows = np.linspace(focus.rows[0], focus.rows[1], intervals + 1)
    return Surface(population, table, problem.counts, at, rows, problem.scale, rows[-1] >= problem.whole.rows[1])


def _bounds(problem: _Problem, focus: _Focus) -> Marks:
    """Close nodes wherever mu's prior ends within the range of its posterior."""
    prior = problem.population.mu
    ends = np.ravel([part.support for part in getattr(prior, "components", [prior] if prior else [])])
    ends = ends[(ends >= focus.mu[0]) & (ends <= focus.mu[1])]
    return Marks(ends, np.full(ends.size, focus.peaks.widths.min(initial=problem.scale) / 3000))


def log_masses(surface: Surface) -> Array:
    """Rough log posterior masses by row, mu and set, as compared with each set's highest."""
    rows = surface.rows
    log_prior = surface.log_prior_between(np.concatenate([rows[:1], (rows[:-1] + rows[1:]) / 2, rows[-1:]]))
    logs = surface.log_joint + log_prior[:, None, None]
    return logs - logs.max(axis=(0, 1))


def _refocus(problem: _Problem, surface: Surface, old: _Focus, step: float) -> tuple[_Focus, bool]:
    """Where this surface says to look, and whether it was itself in the right place and fine enough."""
    logs, population = log_masses(surface), problem.population
    highest = logs.max(axis=2)
    rows, rows_inside = held_range(surface.rows, highest.max(axis=1), problem.whole.rows)
    mu, mu_inside = held_range(surface.mu, highest.max(axis=0), problem.whole.mu)
    peaks, spacing = _peaks(surface.mu, logs) if population.mu else (old.peaks, np.empty(0))
    sampled = len(surface.counts) < len(problem.counts)
    newly_remote = np.setdiff1d([] if sampled else _remote(surface), old.remote, assume_unique=True)
    remote = np.append(old.remote, newly_remote)[:_MOST_REMOTE]
    if remote.size > old.remote.size:  # the floor may have hidden the posterior
        return replace(problem.whole, remote=remote), False
    fine = np.all(spacing < 1.5 * step * peaks.widths) and np.ptp(rows) >= 0.5 * np.ptp(old.rows)
    return _Focus(mu, rows, peaks, remote), bool(fine and rows_inside and mu_inside)


def held_range(x: Array, logs: Array, limits: Array) -> tuple[Array, bool]:
    """The range that holds the mass, widened where the mass reaches an end; and whether it reaches neither."""
    held = np.flatnonzero(logs > -_NEGLIGIBLE)
    ends = x[[max(held[0] - 1, 0), min(held[-1] + 1, x.size - 1)]]
    cut = (logs[[0, -1]] > 5 - _NEGLIGIBLE) & np.array([x[0] > limits[0], x[-1] < limits[1]])
    return np.clip(ends + cut * np.array([-1, 1]) * np.ptp(x), *limits), not cut.any()


def _peaks(mu: Array, logs: Array) -> tuple[Marks, Array]:
    """The peaks of mu's posterior given each tau, from parabolas through three nodes, and the spacing at each."""
    middle = logs[:, 1:-1]
    row, node, which = np.nonzero((middle > -_SLIGHT) & (middle >= logs[:, :-2]) & (middle > logs[:, 2:]))
    three = node + np.arange(3)[:, None]
    x, heights = mu[three], logs[row, three, which] - np.log(np.gradient(mu))[three]
    slopes, spacing = np.diff(heights, axis=0) / np.diff(x, axis=0), (x[2] - x[0]) / 2
    bend = (slopes[0] - slopes[1]) / spacing
    kept = (bend > 0) & (heights.min(axis=0) > IMPOSSIBLE / 2)
    x, spacing, bend = x[:, kept], spacing[kept], bend[kept]
    centres = np.clip((x[0] + x[1]) / 2 + slopes[0, kept] / bend, x[0], x[2])
    return Marks(centres, np.maximum(bend**-0.5, spacing / 30)), spacing


def _remote(surface: Surface) -> Array:
    """The kinds of unit that even the best mu and tau leave near the floor, the furthest first."""
    if surface.population.identical:
        return np.empty(0)
    logs = log_masses(surface)
    row, node = np.unravel_index(logs.reshape(-1, logs.shape[2]).argmax(axis=0), logs.shape[:2])
    tau = surface.scale * np.sinh(surface.rows[row])
    fits = surface.table.smoothed(Kernels(surface.population, surface.table.nodes, surface.at[node], tau))
    worst = np.where(surface.counts.T > 0, fits, 0).min(axis=0)
    return np.argsort(worst)[: np.count_nonzero(worst < 0.8 * FLOOR)]


def _change(old: Surface, new: Surface) -> Array:
    """By set, the largest change in tau's cdf, or in that of a smoothed mu, between two surfaces."""
    changes = []
    for index, (before, after) in enumerate(zip(old.mixings, new.mixings, strict=True)):
        old_masses, new_masses = before.masses.sum(axis=0), after.masses.sum(axis=0)
        low, middle, high = np.interp([0.16, 0.5, 0.84], np.cumsum(new_masses) - new_masses / 2, new.mu)
        cuts, blur = np.array([[low], [middle], [high]]), (high - low) / 2
        moved = np.tanh((old.mu - cuts) / blur) @ old_masses - np.tanh((new.mu - cuts) / blur) @ new_masses
        change = np.abs(moved).max() if new.population.mu else 0.0
        if new.population.tau:
            old_cdf = np.interp(new.edges[1:], old.edges, np.append(0, np.cumsum(old.cells[:, index])))
            inside = new.scale * np.sinh(new.edges[1:]) > new.population.tau.support[0]
            gaps = np.abs(old_cdf - np.cumsum(new.cells[:, index]))
            change = max(
                change, gaps[inside & (new.edges[1:] >= old.edges[4]) & (new.edges[1:] <= old.edges[-2])].max()
            )
        changes.append(change)
    return np.array(changes)
