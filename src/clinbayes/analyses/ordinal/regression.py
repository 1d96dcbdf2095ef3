"""Proportional odds as a trial's regression, which fits centres and analyses subgroups and missing outcomes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import expit

from clinbayes.analyses.ordinal.data import Patients, occupied_levels
from clinbayes.analyses.ordinal.model import COVARIATE_PRIOR, NO_LIMIT, ORDERED_LOGISTIC, add_thresholds, hazard_prior
from clinbayes.core.arrays import Array
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.engines.regression import Predictor, Values
from clinbayes.priors import Prior
from clinbayes.tables.patients import Randomised
from clinbayes.workflow.fit import FastPath, Priors
from clinbayes.workflow.randomised import TrialRegression


class ProportionalOdds(TrialRegression):
    """The variables are those of `model`. Of the ``given`` number of levels, it too leaves out those nobody has."""

    effect, shift, directions = "log_or", "odds of doing well", ("worsens", "improves")

    def __init__(self, data: Randomised, given: int) -> None:
        super().__init__(data)
        level = np.nan_to_num(data.outcome).astype(int)
        counts = np.bincount(level[data.analysed], minlength=given)
        kept = occupied_levels(counts)
        self.given, self.counts, self.level = given, counts[kept], np.cumsum(kept)[level] - 1
        # The levels between which each patient lies. With no outcome they are the outermost, so its probability is 1.
        self.lower = np.where(data.analysed, self.level, 0)
        self.upper = np.where(data.analysed, self.level, self.counts.size - 1)
        self._at_level = np.eye(self.counts.size)[self.level]

    def of(self, data: Randomised) -> Self:
        return type(self)(data, self.given)

    @property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        return {"hazard": (self.counts.size - 1,)}

    @property
    def own_priors(self) -> dict[str, Prior]:
        return {"hazard": hazard_prior(self.counts.size)}

    def priors(self, effect: Prior) -> dict[str, Prior]:
        return super().priors(effect) | {"slope": COVARIATE_PRIOR}

    def predictor_with(self, everyone_on: int | None = None, rows: Array | slice = slice(None)) -> Predictor:
        """Here ``log_or`` is labelled by arm even if there is only one."""
        arms, *others = super().predictor_with(everyone_on, rows).terms
        return Predictor([replace(arms, x=arms.x.reshape(len(arms.x), -1), labels=self.data.arm_keys[1:]), *others])

    def observe(self, eta: Any, priors: Priors) -> None:
        import pymc as pm

        seen, threshold = np.flatnonzero(self.data.analysed), add_thresholds(self.counts.size)
        pm.CustomDist("outcome", eta[seen], threshold, **ORDERED_LOGISTIC, observed=self.level[seen])

    def _inverse_chances(self, eta: Array, limits: Array) -> tuple[Array, Array]:
        """1 / P(the patient's level or worse), and 1 / P(that level or better)."""
        odds = np.exp(eta)
        worse = 1 + odds * np.exp(-limits[:, 1:]).take(self.upper, axis=1)
        better = 1 + np.exp(limits[:, :-1]).take(self.lower, axis=1) / odds
        return worse, better

    def log_likelihood(self, eta: Array, values: Values) -> Array:
        limits = _limits(values["hazard"])
        worse, better = self._inverse_chances(eta, limits)
        return np.log(-np.expm1(-np.diff(limits))) @ self.counts - np.log(worse * better).sum(axis=1)

    def gradients(self, eta: Array, values: Values) -> tuple[Array, dict[str, Array]]:
        limits = _limits(values["hazard"])
        above, below = (1 - 1 / each for each in self._inverse_chances(eta, limits))
        pulls = (above @ self._at_level)[:, :-1] - (below @ self._at_level)[:, 1:]
        in_thresholds = pulls - np.diff(self.counts / np.expm1(np.diff(limits)))
        # A hazard moves its own threshold and every later one.
        later = np.cumsum((in_thresholds / expit(limits[:, 1:-1]))[:, ::-1], axis=1)[:, ::-1]
        return below - above, {"hazard": later / (1 - values["hazard"])}

    def expected(self, eta: Array, values: Values, rows: Array | slice) -> Array:
        """The expected mid-rank among the trial's patients, which is the score that proportional odds compares."""
        steps = (self.counts[1:] + self.counts[:-1]) / (2 * self.counts.sum())
        thresholds = _limits(values["hazard"])[:, 1:-1].T
        parts = (step * expit(eta - each[:, None]) for step, each in zip(steps, thresholds, strict=True))
        return sum(parts, np.zeros_like(eta))

    def derived(self, values: Values, rng: np.random.Generator) -> dict[str, Array]:
        found = {"threshold": _limits(values["hazard"])[:, 1:-1]}
        if effects := self.data.covariates.effects:
            found["covariate_log_or"] = values["slope"] @ np.array([*effects.values()]).T
        return found

    def path(self, primary: Priors) -> FastPath[Patients]:
        """With the dimensions that `model` has."""
        shared = super().path(primary)

        def solve(data: Patients, priors: Priors, settings: Settings) -> Posterior:
            posterior = shared.solve(data, priors, settings)
            dims = {"log_or": ("arm",), "covariate_log_or": ("term",), "centre": ("centre_of",)}
            coords = {"arm": data.arms[1:], "term": list(data.terms), "centre_of": data.centres}
            dims = {name: axes for name, axes in dims.items() if name in posterior.variables}
            return replace(posterior, dims=dims, coords={axis: tuple(coords[axis]) for (axis,) in dims.values()})

        return replace(shared, solve=solve)


def _limits(hazard: Array) -> Array:
    """The thresholds, with a limit below the worst level and one above the best."""
    log_above = np.cumsum(np.log1p(-hazard), axis=1)
    thresholds = np.log(-np.expm1(log_above)) - log_above
    return np.pad(thresholds, ((0, 0), (1, 1)), constant_values=(-NO_LIMIT, NO_LIMIT))
