"""A trial's regression on its arms, covariates and centres. Each kind of outcome adds its own likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.posterior import Posterior
from clinbayes.core.progress import stage
from clinbayes.core.settings import Settings
from clinbayes.engines.likelihood import Likelihood
from clinbayes.engines.regression import (
    USUAL_DRAWS,
    Joint,
    Predictor,
    StandardScores,
    Values,
    in_chunks,
    likelihood_of,
    weighted_draws,
)
from clinbayes.priors import HalfNormal, Normal, Prior
from clinbayes.tables.patients import Randomised
from clinbayes.workflow.fit import FastPath, Fit, Model, Priors
from clinbayes.workflow.guard import same_model
from clinbayes.workflow.randomised.terms import evenly_spread, terms_of

# The scales of the default priors, on a log ratio or in SDs of a measurement.
SLOPE_SD, CENTRE_SCALE, INTERACTION_SCALE = 2.5, 1.0, 0.5
_WIDE = 5


class TrialRegression(ABC):
    """The model of one trial, in PyMC and as the `OutcomeFamily` of the regression engine.

    Its predictor ``eta`` has a row for every patient. Those with no outcome add nothing to the likelihood, but count
    when effects are averaged. If the ``data`` have subgroups, it is the model of their interactions with the arms.
    """

    effect: ClassVar[str] = "log_ratio"  # the variable that holds each arm's effect against the control
    shift: ClassVar[str]  # what the predictor's exponential multiplies, such as "odds"; nothing for a measurement
    directions: ClassVar[tuple[str, str]] = ("lowers", "raises")  # the outcome, with a lower or a higher predictor

    def __init__(self, data: Randomised) -> None:
        self.data = data
        self._approximations: dict[str, StandardScores] = {}  # by the priors and the seed

    # What each kind of outcome states.

    @property
    def unit(self) -> float:
        """A large change in the predictor."""
        return 1.0

    @property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        """The likelihood's own variables."""
        return {}

    @property
    @abstractmethod
    def own_priors(self) -> dict[str, Prior]:
        """The priors on the likelihood's own variables, and on the ``intercept`` if there is one."""

    @abstractmethod
    def observe(self, eta: Any, priors: Priors) -> None:
        """Add the likelihood, and the variables that `derived` gives, to the current PyMC model."""

    @abstractmethod
    def log_likelihood(self, eta: Array, values: Values) -> Array:
        """See `OutcomeFamily`."""

    @abstractmethod
    def gradients(self, eta: Array, values: Values) -> tuple[Array, dict[str, Array]]:
        """See `OutcomeFamily`."""

    @property
    def stretches_from_mode(self) -> bool:
        """See `OutcomeFamily`."""
        return False

    def stretched(self, joint: Joint, points: Array, centre: Array) -> tuple[Array, Array | float]:
        """See `OutcomeFamily`."""
        return points, 0.0

    @abstractmethod
    def expected(self, eta: Array, values: Values, rows: Array | slice) -> Array:
        """The expected outcome of the patients in ``rows``, whose predictor is ``eta``."""

    def derived(self, values: Values, rng: np.random.Generator) -> dict[str, Array]:
        """The model's other variables at these points."""
        return {}

    def log_density(self, priors: Priors, values: Values) -> Array:
        """That of the PyMC model, up to a constant."""
        return self.joint(priors).log_density(values)

    @property
    def unseen(self) -> Array:
        """Whether each patient's outcome is missing."""
        return ~self.data.analysed

    def expected_if_unseen(self, values: Values, rows: Array) -> Callable[[Array], Array]:
        """For patients whose outcome is missing, its expectation as a function of their predictor."""
        return lambda eta: self.expected(eta, values, rows)

    # What they share.

    def of(self, data: Randomised) -> Self:
        """The same kind of regression for other patients."""
        return type(self)(data)

    def priors(self, effect: Prior) -> dict[str, Prior]:
        """A prior for each variable, given that on the ``effect``."""
        scales = {"centre_sd": CENTRE_SCALE, "interaction_sd": INTERACTION_SCALE}
        sds = {term.sd: HalfNormal(self.in_units(scales[term.sd])) for term in self.predictor.terms if term.sd}
        has_slopes = any(term.name == "slope" for term in self.predictor.terms)
        slopes = {"slope": Normal(0, self.in_units(SLOPE_SD))} if has_slopes else {}
        return {self.effect: effect, **self.own_priors, **slopes, **sds}

    def in_units(self, multiple: float) -> float:
        """A multiple of the `unit`, short enough to print."""
        return float(f"{multiple * self.unit:.3g}")

    @cached_property
    def predictor(self) -> Predictor:
        return self.predictor_with()

    def predictor_with(self, everyone_on: int | None = None, rows: Array | slice = slice(None)) -> Predictor:
        """The predictor of some patients: on their own arms, or as if all had had one."""
        terms = terms_of(self.data, self.effect, "intercept" in self.own_priors, everyone_on)
        return Predictor([replace(term, x=term.x[rows]) for term in terms])

    def standardised(self, values: Values, rows: Array | slice = slice(None)) -> Array:
        """The mean expected outcome, had all the patients in ``rows`` had each arm in turn. Shaped (point, arm)."""

        def mean_on(predictor: Predictor) -> Array:
            return in_chunks(
                lambda some: self.expected(predictor.at(some), some, rows).mean(axis=1), values, predictor.rows
            )

        return np.column_stack([mean_on(self.predictor_with(arm, rows)) for arm in range(len(self.data.arm.levels))])

    def representatives(self, values: Values, most: int, rows: Array | None = None, within: Any = 0) -> Array:
        """At most so many of the patients, to average over in place of all.

        They are spread evenly over the values of ``within``, the strata and the predictor, so the order of the
        file's rows makes no difference.
        """
        rows = np.arange(len(self.data)) if rows is None else rows
        if len(rows) <= most:
            return rows
        typical = {name: each.mean(axis=0, keepdims=True) for name, each in values.items()}
        keys = self.predictor_with(0).at(typical)[0], self.data.stratum.codes if self.data.stratum else 0, within
        return evenly_spread(rows[np.lexsort(np.array(np.broadcast_arrays(*keys))[:, rows])], most)

    def mean_effects(self, values: Values, rows: Array) -> Array:
        """Each treatment's effect on the predictor, averaged over some patients. Shaped (point, treatment)."""

        def average_patient(arm: int) -> Predictor:
            terms = self.predictor_with(arm, rows).terms
            return Predictor([replace(term, x=term.x.mean(axis=0, keepdims=True)) for term in terms if not term.groups])

        on_arms = np.hstack([average_patient(arm).at(values) for arm in range(len(self.data.arm.levels))])
        return on_arms[:, 1:] - on_arms[:, :1]

    def by_treatment(self, values: Any) -> Any:
        """Drop the control from a last axis of arms. With two arms, no axis is left."""
        return values[..., 1:] if self.data.arm.levels[2:] else values[..., 1]

    def pymc_model(self, priors: Priors) -> Model:
        """The PyMC model."""
        import pymc as pm

        with pm.Model() as model:
            self.observe(self.predictor.to_pymc(priors), priors)
        return model

    def joint(self, priors: Priors) -> Joint:
        return Joint(self.predictor, self, priors, self.unit)

    def likelihoods(self, wide: Prior, settings: Settings) -> list[Likelihood]:
        """For each arm but the control, that of its effect. Any other arm's has the ``wide`` prior."""
        mode = self._standardised(self.priors(wide), settings).mode
        return [likelihood_of(mode, self.effect, arm) for arm in range(len(self.data.arm.levels) - 1)]

    def path(self, primary: Priors) -> FastPath[Any]:
        """For `fit_analysis`, with a model that calls `pymc_model`.

        Only under the ``primary`` priors does NUTS take over from importance sampling that has failed. It takes too
        long for a sensitivity analysis, whose row is marked unreliable instead.
        """

        def solve(_: Any, priors: Priors, settings: Settings) -> Posterior:
            posterior = self.posterior(priors, settings)
            if priors is primary and not posterior.ok:
                posterior = self.sampled(priors, settings)
            rng = np.random.default_rng([settings.seed, 2])
            with stage("Averaging over the patients"):
                return with_variables(posterior, self.effect, lambda points: self.derived(points, rng))

        return FastPath("regression engine", solve, self._guard)

    def posterior(self, priors: Priors, settings: Settings, draws: int = USUAL_DRAWS) -> Posterior:
        """The free variables' posterior, by importance sampling. Its checks say whether that worked."""
        with stage("Fitting the model"):
            return weighted_draws(self._standardised(priors, settings), settings.rng(), draws)

    def sampled(self, priors: Priors, settings: Settings) -> Posterior:
        """The posterior where importance sampling has failed."""
        from clinbayes.engines.nuts import sample

        return sample(self.pymc_model(priors), seed=settings.seed)

    def _standardised(self, priors: Priors, settings: Settings) -> StandardScores:
        key = repr((priors, settings.seed))
        if key not in self._approximations:
            # A prior that is not normal may give the posterior an edge or a second mode, so a wide one stands in.
            smooth = target = self.joint(priors)
            if not isinstance(priors[self.effect], Normal):
                smooth = self.joint({**priors, self.effect: Normal(0, _WIDE * self.unit)})
            rng = np.random.default_rng([settings.seed, 1])
            self._approximations[key] = StandardScores(smooth, target, rng)
        return self._approximations[key]

    def _guard(self, _: Any, fit: Fit) -> list[Check]:
        return same_model(fit, lambda values: self.log_density(fit.priors, values))


def with_variables(posterior: Posterior, effect: str, function: Callable[[Values], Values]) -> Posterior:
    """Add the variables that a function gives at every point. One shaped like the ``effect`` gets its labels."""
    points = points_of(posterior)
    shape, axis = points[effect].shape, posterior.dims.get(effect)
    found = function(flattened(points))
    added = {name: each.reshape(*shape[:2], *each.shape[1:]) for name, each in found.items() if name not in points}
    dims = {name: axis for name, each in added.items() if axis and each.shape == shape}
    posterior = posterior.derive(**{name: _constant(each) for name, each in added.items()})
    return replace(posterior, dims={**posterior.dims, **dims})


def points_of(posterior: Posterior) -> Values:
    """The weighted points if there are any, and otherwise the draws."""
    return posterior.weighted.points if posterior.weighted else posterior.values


def flattened(points: Values) -> dict[str, Array]:
    """Variables with their first two axes, of chains and draws, as one."""
    return {name: each.reshape(-1, *each.shape[2:]) for name, each in points.items()}


def _constant(value: Array) -> Callable[[Values], Array]:
    return lambda _: value
