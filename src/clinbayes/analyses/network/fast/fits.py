"""Laplace fits of a network of counts, at closely spaced values of tau."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from clinbayes.analyses.network.fast.coefficients import LinearPart
from clinbayes.analyses.network.fast.studies import Baselines, StudyLikelihoods
from clinbayes.analyses.network.fast.tables import SmoothedArms, cubic_weights
from clinbayes.core.arrays import Array
from clinbayes.priors import Prior

# Nodes are even in arcsinh(tau / the least standard error). A node is a whole number of steps.
_STEP, _FIRST_STRIDE, _WIDEST_STRIDE, _PARTS = 0.025, 16, 8, 16
_USUAL_TAU, _LARGEST_TAU = 1.0, 300.0
_NEGLIGIBLE = 9  # a node whose log mass is this far under the highest ends the search
_NEAR_ENOUGH = 0.4  # sds from the mode


class Centre(NamedTuple):
    """The coefficients' posterior at one value of tau: near its mode, the log density there, and its spread."""

    tau: float
    mode: Array
    log_density: float
    frame: Array
    baselines: Baselines
    levels: Array
    shift: Array  # from the joint mode of all the model's unknowns


class TauNodes(NamedTuple):
    """The nodes from ``first`` to ``last``, a ``stride`` apart."""

    first: int
    last: int
    stride: int

    @property
    def all(self) -> range:
        return range(self.first, self.last + 1, self.stride)


class LaplaceFits:
    """The Laplace fits of one model, each made when it is first needed.

    For a node split, those of the ``whole`` network start them. Its coefficients are the last of the split's.
    """

    def __init__(self, smoothed: SmoothedArms, coefficients: LinearPart, whole: "LaplaceFits | None" = None) -> None:
        self.studies, self.coefficients = StudyLikelihoods(smoothed, coefficients.arms), coefficients
        self.centres: dict[int, Centre] = {}
        self._starts = whole.centres if whole else {}
        self._unit = smoothed.arms.se.min()

    def tau(self, node: Array | float) -> Array:
        return self._unit * np.sinh(_STEP * np.asarray(node))

    def node(self, tau: float, stride: int) -> int:
        return stride * round(np.arcsinh(min(tau, _LARGEST_TAU) / self._unit) / _STEP / stride)

    def log_density(self, centre: Centre, beta: Array) -> Array:
        """That of the data and these coefficients, given the centre's tau."""
        of_studies = self.studies(centre.tau, self.coefficients.design @ beta.T, centre.baselines)
        return of_studies.sum(axis=0) + self.coefficients.log_prior(beta)

    def height(self, node: int) -> float:
        """The Laplace approximation to the log likelihood of tau."""
        centre = self.at(node)
        return centre.log_density + np.log(np.diag(centre.frame)).sum()

    def at(self, node: int) -> Centre:
        if node not in self.centres:
            near = self._start(node)
            joint = self._joint_mode(float(self.tau(node)), near.levels if near else self.studies.arms.estimate)
            start = np.pad(near.shift, (len(joint.mode) - len(near.shift), 0)) if near else joint.shift
            self.centres[node] = self._improved(joint, joint.mode + start)
        return self.centres[node]

    def carried(self, centre: Centre, node: int) -> Centre:
        """A rougher and cheaper fit than `at` gives, which keeps the arms' normal approximations at another tau."""
        tau, (values, weights) = float(self.tau(node)), centre.baselines
        weights = 1 / (1 / weights + (tau**2 - centre.tau**2) / 2)
        _, (mode,), (covariance,) = self.coefficients.given(values, weights[None])
        frame = np.linalg.cholesky(covariance)
        return Centre(tau, mode + centre.shift, np.nan, frame, Baselines(values, weights), centre.levels, centre.shift)

    def _start(self, node: int) -> Centre | None:
        """The whole network's fit at this node, or else this model's at the nearest."""
        if whole := self._starts.get(node):
            return whole._replace(levels=whole.levels[self.studies.arms.origin])
        return self.centres[min(self.centres, key=lambda other: abs(other - node))] if self.centres else None

    def _joint_mode(self, tau: float, levels: Array) -> Centre:
        """Iteratively reweighted least squares for all the model's unknowns."""
        arms, likelihood = self.studies.arms, self.studies.likelihood
        extra = 0.5 * (arms.events == arms.size) * (arms.measure == "rr")  # keeps the mode off a risk of 1
        for _ in range(40):
            score, information = likelihood.derivatives(levels, extra)
            information = np.maximum(information, 1e-12)
            values, weights = levels + score / information, 1 / (1 / information + tau**2 / 2)
            _, (mode,), (covariance,) = self.coefficients.given(values, weights[None])
            residuals = values - self.coefficients.design @ mode
            residuals -= (arms.by_study(weights * residuals) / arms.by_study(weights))[arms.study]
            step = np.clip(values - residuals * weights / information - levels, -1, 1)
            step = np.minimum(step, 0.75 * (likelihood.highest - levels))
            levels = levels + step
            if np.abs(step / np.minimum(arms.se, 1)).max() < 0.05:
                break
        return Centre(tau, mode, np.nan, np.linalg.cholesky(covariance), Baselines(values, weights), levels, 0 * mode)

    def _improved(self, centre: Centre, mode: Array) -> Centre:
        """Newton's steps on the integrated likelihood, since with rare events the joint mode is biased."""
        arms, design = self.studies.arms, self.coefficients.design
        position = np.arange(len(design)) - arms.starts[arms.study]
        steps = np.minimum(centre.baselines.weights**-0.5, 1) / 2
        moves = steps[:, None] * (position[:, None] == np.arange(arms.counts.max()))
        moves, best = np.column_stack([np.zeros(len(design)), moves, -moves]), centre
        for _ in range(3):
            logs = self.studies(centre.tau, (design @ mode)[:, None] + moves, centre.baselines)
            log_density = float(logs[:, 0].sum() + self.coefficients.log_prior(mode))
            if log_density <= best.log_density:
                break
            best = centre._replace(mode=mode, log_density=log_density, shift=mode - centre.mode)
            slopes = (logs[arms.study, 1 + position] - logs[arms.study, 1 + arms.counts.max() + position]) / (2 * steps)
            slopes -= (arms.by_study(slopes) / arms.counts)[arms.study]  # moving all of a study's arms changes nothing
            gradient = slopes @ design - self.coefficients.precision @ (mode - self.coefficients.mean)
            if np.linalg.norm(shift := gradient @ centre.frame) < _NEAR_ENOUGH:
                break
            mode = mode + centre.frame @ shift
        return best

    def survey(self, prior: Prior, nodes: TauNodes) -> TauNodes:
        """Move the ends of the nodes until they hold all of tau's posterior, and one negligible node beyond it."""
        first, last, stride = nodes
        while True:
            places = np.arange(first, last + 1, stride)
            masses = _log_masses(prior, self.tau(np.r_[places - stride / 2, last + stride / 2]))
            masses += [self.height(place) for place in places.tolist()]
            kept = places[masses > masses.max() - _NEGLIGIBLE].tolist()
            wanted = max(kept[0] - stride, 0), min(kept[-1] + stride, self.node(_LARGEST_TAU, stride))
            if first <= wanted[0] and wanted[1] <= last:
                return TauNodes(*wanted, stride)
            first, last = min(first, wanted[0]), max(last, wanted[1])

    def of_tau(self, prior: Prior, nodes: TauNodes) -> tuple[Array, Array]:
        """The edges of narrow cells, as fractional nodes, and the cells' approximate posterior masses."""
        edges = np.linspace(nodes.first, nodes.last, _PARTS * (len(nodes.all) - 1) + 1)
        between = cubic_weights(((edges[1:] + edges[:-1]) / 2 - nodes.first) / nodes.stride, len(nodes.all))
        return edges, softmax(between @ [*map(self.height, nodes.all)] + _log_masses(prior, self.tau(edges)))

    def nodes(self, prior: Prior) -> TauNodes:
        """Nodes that cover tau's posterior, and are no further apart than its sd."""
        last = self.node(max(min(prior.ppf(0.9), _USUAL_TAU), prior.ppf(0.01)), _FIRST_STRIDE) + _FIRST_STRIDE
        nodes = TauNodes(0, last, _FIRST_STRIDE)
        while True:
            nodes = self.survey(prior, nodes)
            edges, masses = self.of_tau(prior, nodes)
            spread = np.sqrt(masses @ (edges[1:] - masses @ edges[1:]) ** 2)
            if nodes.stride <= np.clip(spread, 1, _WIDEST_STRIDE):
                return nodes
            nodes = nodes._replace(stride=nodes.stride // 2)


def _log_masses(prior: Prior, edges: Array) -> Array:
    """The prior's between neighbouring edges, from the nearer tail."""
    below, above = prior.cdf(np.maximum(edges, 0)), prior.sf(np.maximum(edges, 0))
    masses = np.where(below[1:] < 0.5, np.diff(below), -np.diff(above))
    return np.where(masses > 0, np.log(np.maximum(masses, 1e-300)), -1e12)
