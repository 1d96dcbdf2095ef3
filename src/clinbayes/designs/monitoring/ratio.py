"""A binary outcome with any prior on the log ratio. This is the standard model of `trial`, at many counts at once.

On a grid of ratios and baselines the likelihood is one factor for each arm, so a table of posteriors is a product of
two matrices.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, expit, log_expit, logit, logsumexp, softmax, xlogy

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.distributions import Distribution, Mapped
from clinbayes.core.risks import odds_ratio_logits, risk_ratio_logs
from clinbayes.designs.monitoring.scale import Measure
from clinbayes.designs.monitoring.truth import Dependent, Pair, Seen, prior_nodes
from clinbayes.engines.conjugate import log_choose
from clinbayes.engines.likelihood import Likelihood
from clinbayes.priors import Prior

_REACH = 25  # of the log ratio; further out, the likelihood is flat or nil
_TAIL, _STEP_IN_SDS = 1e-7, 0.8  # of the baseline's grid
_FEW = 10  # patients without the event
_TILE = 96  # counts in each arm that share a set of nodes
_UNIMPORTANT, _NEGLIGIBLE = 15, -300  # logs: of a node that is dropped, and of a factor that would underflow


class _Mesh(NamedTuple):
    """Nodes with their log prior masses, and each arm's log chances of the good and the bad outcome."""

    log_ratio: Array
    log_mass: Array
    log_good: Array
    log_bad: Array


@dataclass(frozen=True)
class RatioOfRisks:
    """A prior on the log risk ratio or log odds ratio of the event, and a uniform one on the pooled risk."""

    scale: Measure
    prior: Prior

    def before(self, effect: float) -> float:
        """The prior probability of a better effect than this."""
        return self.scale.better(self.prior, self.scale.link(effect))

    def beats(self, effects: Sequence[float], control: Array, treatment: Array, patients: Pair) -> Array:
        """The probability of a better ratio than each, shaped (effect, control count, treatment count), to 1e-4."""
        counts = control, treatment
        mesh = self._mesh(*self._ratios(effects, counts, patients), counts, patients)
        better = self.scale.sign * (mesh.log_ratio - np.log(effects)[:, None]) > 0
        table = np.empty((len(effects), *map(len, counts)))
        tiles = (np.array_split(np.arange(len(each)), -(-len(each) // _TILE)) for each in counts)
        for rows, columns in product(*tiles):
            table[:, rows[:, None], columns] = _tile(mesh, better, (control[rows], treatment[columns]), patients)[1:]
        return table

    def log_evidence(self, effects: Sequence[float], control: Array, treatment: Array, patients: Pair) -> Array:
        """The log probability of each pair of counts before any data. It is most accurate near these ``effects``."""
        mesh = self._mesh(*self._ratios(effects, (control, treatment), patients), (control, treatment), patients)
        return _tile(mesh, np.zeros((0, mesh.log_ratio.size), bool), (control, treatment), patients)[0]

    def belief(self, seen: Seen, effects: Sequence[float], final: Pair) -> Dependent:
        """The posterior of both arms, finely enough to predict whether ``final`` patients will show those effects."""
        counts = [np.array([count]) for count in seen.values]
        sharper = np.sqrt(sum(final) / sum(seen.patients))
        mesh = self._mesh(*self._ratios(effects, counts, seen.patients, sharper), counts, seen.patients)
        control, treatment = np.exp(mesh.log_good)
        return Dependent(control, treatment, softmax(_log_joint(mesh, seen)))

    def effect(self, seen: Seen) -> Distribution:
        """The posterior of the ratio."""
        counts = [np.array([count]) for count in seen.values]

        def log_likelihood(log_ratio: Array) -> Array:
            x = np.clip(np.ravel(log_ratio), -_REACH, _REACH)
            mesh = self._mesh(x, np.ones_like(x), counts, seen.patients)
            return logsumexp(_log_joint(mesh, seen).reshape(x.size, -1), axis=1).reshape(np.shape(log_ratio))

        risks = self.scale.good((np.array(seen.values) + 0.5) / (np.array(seen.patients) + 1))
        crude = np.log(self.scale.between(*risks))
        return Mapped.exp(Likelihood(log_likelihood, crude, self._least_se(counts, seen.patients)).update(self.prior))

    def _events(self, counts: Sequence[Array], patients: Pair) -> Array:
        """The fewest and the most events, shaped (arm, 2)."""
        goods = np.array([(each.min(), each.max()) for each in counts])
        return np.array(patients)[:, None] - goods[:, ::-1] if self.scale.harmful else goods

    def _least_se(self, counts: Sequence[Array], patients: Pair) -> float:
        (fewest, most), totals = self._events(counts, patients).T, np.array(patients)
        if self.scale.measure == "rr":
            variances = 1 / (most + 0.5) - 1 / (totals + 1)
            # An arm whose risk may be 1 puts an edge in the likelihood, which is as sharp as the other arm is precise.
            return float(np.sqrt(variances.min() if (totals - most).min() < _FEW else variances.sum()))
        events = np.clip(totals / 2, fewest, most)
        return float(np.sqrt(np.sum(1 / (events + 1) + 1 / (totals - events + 1))))

    def _ratios(
        self, effects: Sequence[float], counts: Sequence[Array], patients: Pair, sharper: float = 1
    ) -> tuple[Array, Array]:
        """A ratio of 1 is always a cut, since the model of a risk ratio has a corner there."""
        return prior_nodes(
            self.prior, np.log([1, *effects]).tolist(), self._least_se(counts, patients) / sharper, _REACH
        )

    def _baselines(self, counts: Sequence[Array], patients: Pair) -> tuple[Array, Array]:
        """Logits spaced by their posterior SD, and their log prior masses."""
        (fewest, most), total = self._events(counts, patients).T, sum(patients)
        low = logit(betaincinv(fewest.sum() + 1, total - fewest.sum() + 1, _TAIL))
        if self.scale.measure == "rr":  # its baseline lies between the pooled risk and the higher one
            high = -logit(betaincinv(np.array(patients) - most + 1, most + 1, _TAIL)).min()
        else:
            high = -logit(betaincinv(total - most.sum() + 1, most.sum() + 1, _TAIL))

        def crowding(x: Array) -> Array:
            return np.sqrt(total * expit(x) * expit(-x) + 2) / _STEP_IN_SDS

        edges = np.linspace(low, high, 2001)
        rank = np.r_[0, np.cumsum(crowding((edges[1:] + edges[:-1]) / 2) * np.diff(edges))]
        x = np.interp(np.arange(0, rank[-1]), rank, edges)
        return x, log_expit(x) + log_expit(-x) - np.log(crowding(x))

    def _mesh(self, log_ratios: Array, masses: Array, counts: Sequence[Array], patients: Pair) -> _Mesh:
        baselines, log_masses = self._baselines(counts, patients)
        point = log_ratios[:, None], baselines, patients[1] / sum(patients)
        if self.scale.measure == "rr":
            log_event = np.array(risk_ratio_logs(*point))
            log_none = np.log(np.maximum(-np.expm1(log_event), 1e-100))
        else:
            logits = np.array(odds_ratio_logits(*point))
            log_event, log_none = log_expit(logits), log_expit(-logits)
        log_event, log_none = (each[::-1].reshape(2, -1) for each in (log_event, log_none))  # control first
        good_and_bad = (log_none, log_event) if self.scale.harmful else (log_event, log_none)
        return _Mesh(log_ratios.repeat(baselines.size), np.add.outer(np.log(masses), log_masses).ravel(), *good_and_bad)


def _log_joint(mesh: _Mesh, seen: Seen) -> Array:
    good, totals = np.array(seen)
    return mesh.log_mass + good @ mesh.log_good + (totals - good) @ mesh.log_bad


def _tile(mesh: _Mesh, better: Array, counts: Sequence[Array], patients: Pair) -> Array:
    """The log evidence, and then the probability of each set of ``better`` nodes.

    Only the nodes that matter to some pair of these counts are summed.
    """

    def saturated(arm: int, count: Numeric) -> Numeric:
        share = count / patients[arm]
        return xlogy(count, share) + xlogy(patients[arm] - count, 1 - share)

    def fit(arm: int, count: Numeric, nodes: Array | slice = slice(None)) -> Array:
        """The log likelihood, less its maximum over all risks."""
        log_good, log_bad = mesh.log_good[arm, nodes], mesh.log_bad[arm, nodes]
        return count * (log_good - log_bad) + patients[arm] * log_bad - saturated(arm, count)

    at_ends, best = [], []
    for arm, each in enumerate(counts):
        at_ends.append([fit(arm, each.min()), fit(arm, each.max())])
        expected = patients[arm] * np.exp(mesh.log_good[arm])
        best.append(np.select([expected < each.min(), expected > each.max()], at_ends[-1], 0))
    at_best = mesh.log_mass + best[0] + best[1]
    worst_corner = min((mesh.log_mass + one + other).max() for one, other in product(*at_ends))
    kept = np.flatnonzero(at_best > worst_corner - _UNIMPORTANT)

    control, treatment = (
        np.exp(np.maximum(fit(arm, each[:, None], kept) - best[arm][kept], _NEGLIGIBLE))
        for arm, each in enumerate(counts)
    )
    control *= np.exp(np.maximum(at_best[kept] - at_best.max(), _NEGLIGIBLE / 3))
    evidence = control @ treatment.T
    constants = (log_choose(patients[arm], each) + saturated(arm, each) for arm, each in enumerate(counts))
    beats = (control[:, side] @ treatment[:, side].T / evidence for side in better[:, kept])
    return np.array([np.log(evidence) + at_best.max() + np.add.outer(*constants), *beats])
