"""The linear part of a network's model: which coefficients enter each arm, and their normal prior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from clinbayes.analyses.network.arms import StudyArms
from clinbayes.analyses.network.loops import NodeSplit
from clinbayes.core.arrays import Array
from clinbayes.workflow.fit import Priors

_CELLS = 2**21


class CoefficientPosterior(NamedTuple):
    """For each row of weights: the log marginal likelihood, and the coefficients' mean and covariance."""

    log_likelihood: Array
    mean: Array
    covariance: Array


@dataclass(frozen=True, eq=False)
class LinearPart:
    """``design`` has a row for each arm. The prior has this ``mean`` and ``precision``."""

    arms: StudyArms
    design: Array
    mean: Array
    precision: Array

    def log_prior(self, beta: Array) -> Array:
        """Up to a constant, for coefficients along the last axis."""
        gap = beta - self.mean
        return -((gap @ self.precision) * gap).sum(axis=-1) / 2

    def within(self, studies: Array) -> Self:
        """The same model of only the studies that are marked."""
        return replace(self, arms=self.arms.within(studies), design=self.design[studies[self.arms.study]])

    @cached_property
    def _differences(self) -> Array:
        first, second = self.arms.pairs
        return self.design[second] - self.design[first]

    def given(self, values: Array, weights: Array) -> CoefficientPosterior:
        """The posterior from normal ``values`` of the arms, for each row of their precisions ``weights``.

        With a flat prior on its baseline, a study is a weighted sum of squares over its pairs of arms. That holds the
        correlation of a multi-arm trial's contrasts, and gives no arm a special part.
        """
        (first, second), differences = self.arms.pairs, self._differences
        totals = self.arms.by_study(weights)
        of_pairs = weights[:, first] * weights[:, second] / totals[:, self.arms.study[first]]
        seen = values[..., second] - values[..., first]
        parts = np.array_split(of_pairs, min(len(weights), 1 + len(weights) * differences.size // _CELLS))
        precision = self.precision + np.concatenate([(differences.T * part[:, None]) @ differences for part in parts])
        covariance = np.linalg.inv(precision)
        pull = (of_pairs * seen) @ differences + self.precision @ self.mean
        mean = (covariance @ pull[..., None])[..., 0]
        squares = (of_pairs * (seen - mean @ differences.T) ** 2).sum(axis=1)
        log_determinant = np.log(weights).sum(axis=1) - np.log(totals).sum(axis=1) - np.linalg.slogdet(precision)[1]
        return CoefficientPosterior((log_determinant - squares) / 2 + self.log_prior(mean), mean, covariance)


def treatment_rows(arms: StudyArms) -> Array:
    """By treatment, the weights on the consistent model's coefficients that give its effect against the first."""
    count = len(arms.treatments)
    return np.eye(count, count - 1 + len(arms.effects), -1)


def consistent(arms: StudyArms, priors: Priors) -> LinearPart:
    """The effects against the first treatment, then the moderators' slopes.

    They are not against the reference, so that a change of reference changes no step of the computation.
    """
    count = len(arms.treatments)
    design = treatment_rows(arms)[arms.treatment]
    design[:, count - 1 :] = (arms.treatment != arms.control)[:, None] * arms.covariates[arms.study]
    expected = priors["d"].mean * (np.arange(count) != arms.reference)
    mean = np.r_[expected[1:] - expected[0], np.zeros(len(arms.effects))]
    covariance = np.eye(len(mean)) * (priors["slopes"].sd ** 2 if arms.effects else 1.0)
    covariance[: count - 1, : count - 1] = priors["d"].sd ** 2 * (1 + np.eye(count - 1)) / 2
    return LinearPart(arms, design, mean, np.linalg.inv(covariance))


def with_gap(whole: LinearPart, split: NodeSplit, sd: float) -> LinearPart:
    """One more coefficient, put first: how far the direct effect lies from the indirect one.

    The direct effect has a prior of its own with this ``sd``.
    """
    arms, rows = whole.arms.regrouped([*split.direct, *split.rest]), treatment_rows(whole.arms)
    moved = (arms.study < len(split.direct)) & (arms.treatment == split.treatment)
    direct = np.r_[1, rows[split.treatment] - rows[split.comparator]]
    precision = np.pad(whole.precision, (1, 0)) + np.outer(direct, direct) / sd**2
    return LinearPart(arms, np.column_stack([moved, whole.design[arms.origin]]), np.r_[0, whole.mean], precision)


def unrelated(arms: StudyArms, priors: Priors) -> LinearPart:
    """The model of unrelated mean effects: each pair that a study compares has an effect of its own.

    A study's arms are compared with the one whose treatment is the most studied.
    """
    count, ranks = len(arms.treatments), np.argsort(arms.by_evidence)[arms.treatment]
    pairs = np.minimum.reduceat(ranks, arms.starts)[arms.study] * count + ranks
    effects = pairs[:, None] == np.unique(pairs[pairs // count != pairs % count])
    slopes = consistent(arms, priors).design[:, count - 1 :]
    sds = np.r_[np.full(effects.shape[1], priors["d"].sd), [priors["slopes"].sd for _ in arms.effects]]
    return LinearPart(arms, np.hstack([effects, slopes]), np.zeros(len(sds)), np.diag(sds**-2.0))
