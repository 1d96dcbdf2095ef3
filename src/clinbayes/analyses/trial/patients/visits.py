"""The mixed model for repeated measures: arm and baseline by visit, with an unstructured covariance.

The predictor is the mean at the last visit, and ``change`` holds each earlier visit's difference from it. The
covariance is stated by regressing each visit's residual on the earlier ones (Pourahmadi 1999, Biometrika 86:677):
``carry`` holds those coefficients, and ``sigma`` the SDs that remain. Every covariance has one such form.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import digamma, polygamma

from clinbayes.analyses.trial.patients.outcomes import WIDE, Measured
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.engines.regression import Joint, Values
from clinbayes.engines.regression.normal import with_skewness
from clinbayes.priors import Normal, Prior
from clinbayes.workflow.fit import Priors
from clinbayes.workflow.randomised.terms import arm_columns, baseline_columns, interaction_columns, subgroup_columns

_FEWEST_DF = 3  # with fewer, it is the priors that shape an SD's posterior


class RepeatedMeasures(Measured):
    """Patients who share a pattern of visits are handled together, with the covariance of those visits."""

    @property
    def stretches_from_mode(self) -> bool:
        """Centres take an unknown share of the degrees of freedom that `_chi_squared` counts."""
        return not self.data.centre

    @property
    def final(self) -> Array:
        return self.data.outcome[:, -1]

    @property
    def unseen(self) -> Array:
        return np.isnan(self.final)

    @property
    def visits(self) -> int:
        return len(self.data.visits)

    @cached_property
    def by_visit(self) -> Array:
        """The columns whose coefficients change from visit to visit. The arms' come first."""
        parts = (arm_columns, baseline_columns, subgroup_columns, interaction_columns)
        return self.unit * np.column_stack([*(part(self.data) for part in parts), np.ones(len(self.data))])

    @cached_property
    def patterns(self) -> list[tuple[Array, Array]]:
        """For each pattern, its patients and the visits at which they were seen."""
        patterns, pattern_of = np.unique(~np.isnan(self.data.outcome), axis=0, return_inverse=True)
        return [(np.flatnonzero(pattern_of == i), np.flatnonzero(seen)) for i, seen in enumerate(patterns)]

    @property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        pairs = self.visits * (self.visits - 1) // 2
        return {"change": (self.visits - 1, self.by_visit.shape[1]), "carry": (pairs,), "sigma": (self.visits,)}

    @property
    def own_priors(self) -> dict[str, Prior]:
        return super().own_priors | {"change": Normal(0, WIDE), "carry": Normal(0, 2)}

    def observe(self, eta: Any, priors: Priors) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        change, carry, sigma = (priors[name].to_pymc(name, shape=shape) for name, shape in self.shapes.items())
        mean = eta[:, None] + self.by_visit @ pm.math.concatenate([change, np.zeros(self.shapes["change"])[:1]]).T
        root = pt.linalg.inv(pt.eye(self.visits)[np.tril_indices(self.visits, -1)].set(-carry)) * sigma

        # The normal density of a patient's visits is that of each visit given their earlier ones.
        seen = ~np.isnan(self.data.outcome)
        patterns, pattern_of = np.unique(seen, axis=0, return_inverse=True)
        covariances = (
            patterns[:, :, None] * (root @ root.T) * patterns[:, None] + np.eye(self.visits) * ~patterns[:, None]
        )
        whiten = pt.linalg.inv(pt.linalg.cholesky(covariances))
        sd = 1 / (whiten * np.eye(self.visits)).sum(axis=2)[pattern_of]
        scores = (whiten[pattern_of] * ((self.outcome - mean) * seen)[:, None]).sum(axis=2)
        given_earlier, cells = self.outcome - scores * sd, np.nonzero(seen)
        pm.Normal("outcome", given_earlier[cells], sd[cells], observed=self.outcome[cells])
        self.add_means(eta, lambda mean: mean)

    def means(self, eta: Array, values: Values, rows: Array | slice = slice(None)) -> Array:
        """Shaped (point, visit, patient)."""
        means = np.repeat(eta[:, None], self.visits, axis=1)
        means[:, :-1] += values["change"] @ self.by_visit[rows].T
        return means

    def carried(self, values: Values, noise: Array | None = None) -> Array:
        """The residuals that each visit's own ``noise`` gives, once it is carried to the later visits.

        Both are shaped (point, visit, column). By default each column has a unit of noise at one visit.
        """
        carry = self._carry(values)
        residuals = np.tile(np.eye(self.visits), (len(carry), 1, 1)) if noise is None else noise.copy()
        for visit in range(1, self.visits):
            residuals[:, visit] += (carry[:, visit, None, :visit] @ residuals[:, :visit])[:, 0]
        return residuals

    def _carry(self, values: Values) -> Array:
        """Shaped (point, later visit, earlier visit)."""
        carry = np.zeros((len(values["carry"]), self.visits, self.visits))
        carry[:, *np.tril_indices(self.visits, -1)] = values["carry"]
        return carry

    def covariance(self, values: Values) -> Array:
        """Shaped (point, visit, visit)."""
        root = self.carried(values) * values["sigma"][:, None]
        return root @ root.mT

    def log_likelihood(self, eta: Array, values: Values) -> Array:
        """That of each visit given the earlier ones, up to a patient's last. Missed visits are integrated out."""
        seen = ~np.isnan(self.data.outcome.T)
        followed = np.logical_or.accumulate(seen[::-1])[::-1]
        whiten = (np.eye(self.visits) - self._carry(values)) / values["sigma"][:, :, None]
        scores = whiten @ ((self.outcome.T - self.means(eta, values)) * seen)
        scores *= followed
        total = -np.log(values["sigma"]) @ followed.sum(axis=1)
        for rows, _ in self.patterns:
            if (missed := followed[:, rows[0]] & ~seen[:, rows[0]]).any():
                free = whiten[:, :, missed] * followed[:, rows[:1]]
                scores[:, :, rows], log_volume = _projected_off(scores[:, :, rows], free)
                total -= rows.size * log_volume
        return total - np.einsum("pvr,pvr->p", scores, scores) / 2

    def gradients(self, eta: Array, values: Values) -> tuple[Array, dict[str, Array]]:
        covariance = np.nan_to_num(self.covariance(values), posinf=1e150, neginf=-1e150)
        covariance += np.eye(self.visits) * (1e-13 * covariance + 1e-100)  # so that it can be inverted at any point
        residuals = self.outcome.T - self.means(eta, values)
        in_means, in_covariance = np.zeros_like(residuals), np.zeros_like(covariance)
        for rows, visits in self.patterns:
            precision = np.linalg.inv(covariance[:, visits[:, None], visits])
            in_means[:, visits[:, None], rows] = scores = precision @ residuals[:, visits[:, None], rows]
            in_covariance[:, visits[:, None], visits] += (scores @ scores.mT - rows.size * precision) / 2
        carried = self.carried(values)
        pulled = 2 * carried.mT @ in_covariance
        return in_means.sum(axis=1), {
            "change": in_means[:, :-1] @ self.by_visit,
            "carry": (pulled @ self.covariance(values))[:, *np.tril_indices(self.visits, -1)],
            "sigma": values["sigma"] * np.diagonal(pulled @ carried, axis1=1, axis2=2),
        }

    @np.errstate(all="ignore")
    def stretched(self, joint: Joint, points: Array, centre: Array) -> tuple[Array, Array | float]:
        """Each SD has a chi-squared posterior. Given them, the coefficients are normal, with a spread that follows."""
        index = {name: np.arange(joint.size)[place] for name, place in joint.places.items()}
        later, deviations = np.tril_indices(self.visits, -1)[0], points - centre
        log_ratios, log_jacobian = deviations[:, index["sigma"]], np.zeros(len(points))
        if self.stretches_from_mode:
            log_ratios, log_jacobian = self._chi_squared(log_ratios)
            deviations[:, index["sigma"]] = log_ratios
        deviations[:, index["carry"]] *= np.exp(log_ratios[:, later])

        values = joint.values(np.vstack([centre, centre + deviations]), np.ones(len(joint.sds)))[0]
        whiten = (np.eye(self.visits) - self._carry(values)[0]) / values["sigma"][0, :, None]  # at the centre
        moved = {name: values[name][1:] for name in ("carry", "sigma")}
        slopes = index.get("slope", np.zeros(0, int))[self.data.covariates.x.shape[1] :]
        at_last = np.r_[index[self.effect], slopes, index["intercept"]]
        changes = index["change"].reshape(self.shapes["change"])[:, np.r_[: at_last.size - 1, -1]]
        by_visit = deviations[:, None, at_last] + np.pad(deviations[:, changes], ((0, 0), (0, 1), (0, 0)))
        by_visit = self.carried(moved, moved["sigma"][:, :, None] * (whiten @ by_visit))
        deviations[:, at_last], deviations[:, changes] = by_visit[:, -1], by_visit[:, :-1] - by_visit[:, -1:]
        return centre + deviations, log_jacobian + log_ratios @ (np.arange(self.visits) + at_last.size)

    def _chi_squared(self, deviations: Array) -> tuple[Array, Array]:
        """Normal deviations of the log SDs from their modes, as those of a regression's SD; and the log Jacobian.

        A visit's regression loses a degree of freedom for each earlier visit and each coefficient. The result has
        the first three moments that a chi-squared variable with the rest implies.
        """
        patients = (~np.isnan(self.data.outcome)).sum(axis=0)
        df = np.maximum(patients - np.arange(self.visits) - self.by_visit.shape[1], _FEWEST_DF)
        mean, sd = (np.log(patients / 2) - digamma(df / 2)) / 2, np.sqrt(polygamma(1, df / 2)) / 2
        scores, log_jacobian = with_skewness(deviations * np.sqrt(2 * patients), -polygamma(2, df / 2) / (2 * sd) ** 3)
        return mean + sd * scores, log_jacobian

    def sampled(self, priors: Priors, settings: Settings) -> Posterior:
        """NUTS would take many minutes over a covariance that the data leave so loose."""
        raise InputError(
            f"{self.data.analysed.sum():,} patients are too few to estimate the covariance of {self.visits} visits "
            "beside the model's other terms, or the prior contradicts the data. Choose fewer visits, as in --where "
            f"'{self.data.visit_name}!={self.data.visits[0]}', or fewer covariates, or a wider normal prior."
        )

    def derived(self, values: Values, rng: np.random.Generator) -> dict[str, Array]:
        effect, treatments = values[self.effect], len(self.data.arm.levels) - 1
        changes = np.pad(self.unit * values["change"][:, :, :treatments], ((0, 0), (0, 1), (0, 0)))
        return super().derived(values, rng) | {"md_by_visit": effect.reshape(len(effect), 1, -1) + changes}

    def simulate(self, eta: Array, values: Values, rows: Array, rng: np.random.Generator) -> Array:
        """New outcomes at the last visit."""
        return rng.normal(eta, np.sqrt(self.covariance(values)[:, -1, -1:]))


def _projected_off(scores: Array, directions: Array) -> tuple[Array, Array]:
    """The scores without their part in some directions, and the log volume that those span, by Gram and Schmidt.

    Both are shaped (point, visit, column).
    """
    log_volume = np.zeros(len(scores))
    while directions.shape[2]:
        first, rest = directions[:, :, :1], directions[:, :, 1:]
        length = np.linalg.norm(first, axis=1, keepdims=True)
        unit = first / length
        scores, directions = (each - unit * (unit.mT @ each) for each in (scores, rest))
        log_volume += np.log(length[:, 0, 0])
    return scores, log_volume
