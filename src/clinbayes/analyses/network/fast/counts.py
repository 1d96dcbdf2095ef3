"""A network of counts, by importance sampling of tau and the coefficients alone.

Every study's own errors and baseline are integrated out, so the weights stay even however many studies there are. Tau
is drawn from a Laplace approximation to its posterior, and the coefficients from a t distribution at the nearest of
closely spaced values of tau. The weights correct both.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from clinbayes.analyses.network.fast.fits import LaplaceFits, TauNodes
from clinbayes.analyses.network.fast.solved import NO_HETEROGENEITY, Deviance
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Empirical
from clinbayes.core.points import stratified
from clinbayes.engines.adaptation import adapted
from clinbayes.engines.student import Student
from clinbayes.engines.weights import Sample, effective, evenness, extended, size_check, tail_check
from clinbayes.priors import Prior

BATCH, _REPLICATES = 1024, 32
_AMPLE = 0.4  # the share of a first batch that is effective, under which the proposal is adapted
_LEAST_EFFICIENCY, _LEAST_SHARE = 0.1, 0.2  # of the draws, to go on drawing; and of the effective draws wanted, to pass
_DEVIANCE_DRAWS = 4000
_ADVICE = "The posterior is far from normal. Use a narrower --effect-prior, or merge treatments with few events."


@dataclass(frozen=True, eq=False)
class WeightedDraws:
    """Draws of tau, of its nearest node and of the coefficients ``beta``, of which ``wanted`` should be effective."""

    fits: LaplaceFits
    nodes: TauNodes
    taus: Array
    nearest: Array
    beta: Array
    log_weights: Array
    wanted: int
    seed: int

    @cached_property
    def weights(self) -> Array:
        return softmax(self.log_weights)

    @property
    def method(self) -> str:
        return (
            f"Importance sampling (effective sample size {effective(self.log_weights):,.0f}), after numerical "
            f"integration over each study's baseline{' and random effects' * bool(self.nodes.last)}."
        )

    @property
    def checks(self) -> tuple[Check, ...]:
        return (size_check(self.log_weights, _LEAST_SHARE * self.wanted, _ADVICE),)

    @property
    def tail(self) -> Check:
        """A further check, for the answer. Among the many smaller samples, it would sometimes fail by chance."""
        return tail_check(self.log_weights, _ADVICE)

    def _weighted(self, values: Array) -> Distribution:
        return Empirical(values.reshape(_REPLICATES, -1), self.weights.reshape(_REPLICATES, -1))

    @cached_property
    def tau(self) -> Distribution:
        return self._weighted(self.taus) if self.nodes.last else NO_HETEROGENEITY

    def along(self, row: Array) -> Distribution:
        return self._weighted(self.beta @ row)

    @cached_property
    def _new_errors(self) -> Array:
        """Of a new study's arms, against its first."""
        scores = np.random.default_rng([self.seed, 1]).standard_normal((len(self.beta) // 2, 1, self.beta.shape[1] + 1))
        errors = (scores * [[1], [-1]]).reshape(len(self.beta), -1) * self.taus[:, None] / np.sqrt(2)
        return errors[:, 1:] - errors[:, :1]

    def predicted(self, row: Array) -> Distribution:
        return self._weighted(self.beta @ row + self._new_errors @ row)

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        chosen = stratified(self.weights, size, rng)
        return self.taus[chosen], self.beta[chosen]

    def deviance(self) -> Deviance:
        studies, design = self.fits.studies, self.fits.coefficients.design
        chosen = stratified(self.weights, _DEVIANCE_DRAWS, np.random.default_rng(self.seed))
        sums = np.zeros((2, len(design)))
        for node in np.unique(self.nearest[chosen]).tolist():
            centre, beta = self.fits.at(node), self.beta[chosen[self.nearest[chosen] == node]]
            sums += studies.expectations(centre.tau, design @ beta.T, centre.baselines)
        log_likelihood, fitted = sums / _DEVIANCE_DRAWS
        return Deviance(*studies.arms.by_study(np.array([-2 * log_likelihood, studies.likelihood.deviance(fitted)])))


def mirrored(student: Student, count: float, rng: np.random.Generator) -> Array:
    """At least ``count`` scores, in pairs that mirror each other, and as many in each replicate."""
    half = student.draw_scores(_REPLICATES * int(np.ceil(count / 2 / _REPLICATES)), rng)
    return (half[:, None] * [[1], [-1]]).reshape(-1, half.shape[1])


def solve(
    fits: LaplaceFits,
    tau_prior: Prior | None,
    wanted: int,
    seed: int,
    start: TauNodes | None = None,
    stretch: float = 1.0,
) -> WeightedDraws:
    """Draw until ``wanted`` draws are effective. The nodes of a similar model save searching, as a ``start``.

    A ``stretch`` above 1 puts more draws in the first coefficient's tails.
    """
    rng, size = np.random.default_rng(seed), len(fits.coefficients.mean)
    if tau_prior:
        nodes = fits.survey(tau_prior, start) if start else fits.nodes(tau_prior)
        cells, support = fits.of_tau(tau_prior, nodes), tau_prior.support
    else:
        nodes, cells, support = TauNodes(0, 0, 1), (np.zeros(2), np.ones(1)), (0, 0)

    def draw(count: float) -> Sample:
        scores = mirrored(student, count, rng)
        *points, log_density = _weighed(fits, nodes, cells, student.place(scores), rng)
        return *points, log_density - student.logpdf(scores)

    student = Student(np.zeros(size), np.eye(size))
    first = draw(BATCH) if stretch == 1 else None
    if first is None or evenness(first[-1]) < _AMPLE:
        student, *_ = adapted(lambda scores: _weighed(fits, nodes, cells, scores, rng)[-1], student, rng)
        student = replace(student, frame=student.frame * np.r_[stretch, np.ones(size - 1)])
        first = draw(BATCH)
    taus, nearest, beta, log_weights = extended(
        first, lambda missing: draw(min(missing + BATCH / 16, 16 * BATCH)), wanted, wanted / _LEAST_EFFICIENCY
    )
    return WeightedDraws(fits, nodes, np.clip(taus, *support), nearest, beta, log_weights, wanted, seed)


def _weighed(
    fits: LaplaceFits, nodes: TauNodes, cells: tuple[Array, Array], scores: Array, rng: np.random.Generator
) -> Sample:
    """Give each pair of standardised coefficients a value of tau, and find their posterior density.

    Returns tau, its nearest node, the coefficients and the log density.
    """
    (edges, masses), pairs = cells, len(scores) // 2
    levels = (rng.permutation(pairs) + rng.random(pairs)) / pairs
    places = np.interp(levels, np.r_[0, np.cumsum(masses)], edges).repeat(2)
    nearest = nodes.stride * np.round(places / nodes.stride).astype(int)
    beta, logs = np.empty_like(scores), np.empty(len(scores))
    for node in np.unique(nearest).tolist():
        centre, here = fits.at(node), nearest == node
        beta[here] = centre.mode + scores[here] @ centre.frame.T
        logs[here] = fits.log_density(centre, beta[here]) - centre.log_density
    return fits.tau(places), nearest, beta, logs
