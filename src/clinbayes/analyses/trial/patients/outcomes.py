"""The regressions of a binary outcome, a measurement and a count."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import betaln, digamma

from clinbayes.analyses.trial.measures import OF_RISKS
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.engines.regression import Joint, Values
from clinbayes.priors import LogNormal, Normal, Prior
from clinbayes.tables.cells import quote
from clinbayes.workflow.fit import Priors
from clinbayes.workflow.randomised import TrialRegression

WIDE = 10  # the SD of a prior on a mean, in SDs of the measurement
_EXACT = 1e-5  # in SDs; a smaller residual is rounding
_STRETCH = 2  # of the upper tail of the negative binomial's log shape
_LARGEST_LOGIT = 35  # beyond it a risk rounds to 1


class Averaged(TrialRegression):
    """A regression that gives each arm's mean outcome, standardised over the trial's patients."""

    average: ClassVar[str]  # what that mean is called
    family: ClassVar[str]  # PyMC's name of the outcome's distribution

    @cached_property
    def seen(self) -> Array:
        """1 for a patient with an outcome, and otherwise 0."""
        return self.data.analysed.astype(float)

    @cached_property
    def outcome(self) -> Array:
        return np.nan_to_num(self.data.outcome)

    @property
    def final(self) -> Array:
        """The outcome that the arms are compared on, with NaN where it is missing."""
        return self.data.outcome

    @abstractmethod
    def contrasts(self, effect: Any, treated: Any, control: Any, math: Any) -> dict[str, Any]:
        """The comparisons of the arms, from the model's effect and their means. ``math`` is NumPy or PyMC's."""

    @abstractmethod
    def simulate(self, eta: Array, values: Values, rows: Array, rng: np.random.Generator) -> Array:
        """New outcomes for the patients in ``rows``."""

    def derived(self, values: Values, rng: np.random.Generator) -> dict[str, Array]:
        return self._named(values[self.effect], self.standardised(values), np)

    def add_means(self, eta: Any, inverse_link: Any) -> None:
        """Add to the PyMC model each arm's mean, had every patient had that arm, and the arms' comparisons."""
        import pymc as pm

        model = pm.modelcontext(None)
        effect = model[self.effect]
        on_arm = pm.math.concatenate([[0.0], effect.ravel()])
        on_control = eta - on_arm[self.data.arm.codes]
        means = inverse_link(on_control + on_arm[:, None]).mean(axis=1)
        for name, value in self._named(effect, means, pm.math).items():
            pm.Deterministic(name, value, dims=model.named_vars_to_dims.get(self.effect) if value.ndim else None)

    def _named(self, effect: Any, means: Any, math: Any) -> dict[str, Any]:
        treated, control = self.by_treatment(means), means[..., 0]
        beside = means[..., :1] if self.data.arm.levels[2:] else control
        named = {f"{self.average}_treatment": treated, f"{self.average}_control": control}
        return named | self.contrasts(effect, treated, beside, math)


class Logistic(Averaged):
    """Logistic regression. Risks are averaged over the patients before they are compared."""

    shift, average, family = "odds", "risk", "Bernoulli"

    @property
    def own_priors(self) -> dict[str, Prior]:
        return {"intercept": Normal(0, 2.5)}

    def observe(self, eta: Any, priors: Priors) -> None:
        import pymc as pm

        seen = np.flatnonzero(self.seen)
        pm.Bernoulli("outcome", logit_p=eta[seen], observed=self.outcome[seen])
        self.add_means(eta, pm.math.sigmoid)

    def log_likelihood(self, eta: Array, values: Values) -> Array:
        inverse_chance = np.exp(eta)  # of no event; in place, as this is most of the time that a large trial takes
        inverse_chance += 1
        return eta @ self.outcome - np.log(inverse_chance, out=inverse_chance) @ self.seen

    def gradients(self, eta: Array, values: Values) -> tuple[Array, dict[str, Array]]:
        return self.outcome - self.seen / (1 + np.exp(-eta)), {}

    def expected(self, eta: Array, values: Values, rows: Array | slice) -> Array:
        return 1 / (1 + np.exp(-np.clip(eta, -10 * _LARGEST_LOGIT, _LARGEST_LOGIT)))

    def contrasts(self, effect: Any, treated: Any, control: Any, math: Any) -> dict[str, Any]:
        return {name: of(treated, control) for name, of in OF_RISKS.items()} | {"conditional_or": math.exp(effect)}

    def simulate(self, eta: Array, values: Values, rows: Array, rng: np.random.Generator) -> Array:
        return (rng.random(eta.shape) < self.expected(eta, values, rows)).astype(int)


class Measured(Averaged):
    """What the regressions of a measurement share. Their priors are in the SD of the outcome within the arms."""

    effect, shift, average, family = "md", "", "mean", "Normal"

    @cached_property
    def unit(self) -> float:
        squares, df = 0.0, 0
        for code, arm in enumerate(self.data.arm.levels):
            values = self.final[(self.data.arm.codes == code) & ~np.isnan(self.final)]
            if values.size < 2 or not np.ptp(values):
                raise InputError(
                    f"{quote(self.data.endpoint)} has fewer than two different values on {quote(arm)}, so its "
                    "spread there cannot be estimated."
                )
            squares, df = squares + values.size * values.var(), df + values.size - 1
        return float(np.sqrt(squares / df))

    @property
    def own_priors(self) -> dict[str, Prior]:
        decimals = 2 - int(np.floor(np.log10(self.unit)))
        return {
            "intercept": Normal(round(float(np.nanmean(self.final)), decimals), self.in_units(WIDE)),
            "sigma": LogNormal(round(np.log(self.unit), 2), 2),
        }

    def joint(self, priors: Priors) -> Joint:
        seen = ~np.isnan(self.final)
        x = np.column_stack([term.x for term in self.predictor.terms if not term.sd])[seen]
        residuals = self.final[seen] - x @ np.linalg.lstsq(x, self.final[seen])[0]
        if np.abs(residuals).max() < _EXACT * self.unit:
            raise InputError(
                f"The arm and covariates predict {quote(self.data.endpoint)} exactly. Leave out any covariate that was "
                "computed from it, and use fewer covariates than patients."
            )
        return super().joint(priors)

    def expected(self, eta: Array, values: Values, rows: Array | slice) -> Array:
        return eta

    def contrasts(self, effect: Any, treated: Any, control: Any, math: Any) -> dict[str, Any]:
        return {}


class Ancova(Measured):
    """Analysis of covariance, with each arm's own residual SD."""

    @property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        return {"sigma": (len(self.data.arm.levels),)}

    @cached_property
    def _seen_by_arm(self) -> Array:
        return self.data.arm.indicators * self.seen[:, None]

    def observe(self, eta: Any, priors: Priors) -> None:
        import pymc as pm

        seen, sigma = np.flatnonzero(self.seen), priors["sigma"].to_pymc("sigma", shape=self.shapes["sigma"])
        pm.Normal("outcome", eta[seen], sigma[self.data.arm.codes[seen]], observed=self.outcome[seen])
        self.add_means(eta, lambda mean: mean)

    def log_likelihood(self, eta: Array, values: Values) -> Array:
        squares, sigma = (self.outcome - eta) ** 2 @ self._seen_by_arm, values["sigma"]
        return -0.5 * (squares / sigma**2).sum(axis=1) - np.log(sigma) @ self._seen_by_arm.sum(axis=0)

    def gradients(self, eta: Array, values: Values) -> tuple[Array, dict[str, Array]]:
        residuals, sigma = self.outcome - eta, values["sigma"]
        in_sigma = (residuals**2 @ self._seen_by_arm / sigma**2 - self._seen_by_arm.sum(axis=0)) / sigma
        return residuals * (sigma**-2.0 @ self._seen_by_arm.T), {"sigma": in_sigma}

    def simulate(self, eta: Array, values: Values, rows: Array, rng: np.random.Generator) -> Array:
        return rng.normal(eta, values["sigma"][:, self.data.arm.codes[rows]])


class NegativeBinomial(Averaged):
    """Negative binomial regression of a rate. A count with mean m has the variance m + m² / shape."""

    shift, average, family = "rate", "rate", "NegativeBinomial"

    @property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        return {"shape": ()}

    @cached_property
    def exposure(self) -> Array:
        return self.seen if self.data.time is None else self.data.time * self.seen

    @cached_property
    def _tally(self) -> tuple[Array, Array]:
        """The counts above 0, and how many patients have each."""
        return np.unique(self.outcome[self.outcome > 0], return_counts=True)

    @property
    def own_priors(self) -> dict[str, Prior]:
        if not self.outcome.any():
            raise InputError(f"{quote(self.data.endpoint)} is 0 for every patient, so there are no rates to compare.")
        log_rate = round(np.log(self.outcome.sum() / self.exposure.sum()), 2)
        return {"intercept": Normal(log_rate, 2.5), "shape": LogNormal(1, 2)}

    def observe(self, eta: Any, priors: Priors) -> None:
        import pymc as pm

        seen, shape = np.flatnonzero(self.exposure), priors["shape"].to_pymc("shape")
        mean = self.exposure[seen] * pm.math.exp(eta[seen])
        pm.NegativeBinomial("outcome", mu=mean, alpha=shape, observed=self.outcome[seen])
        self.add_means(eta, pm.math.exp)

    def log_likelihood(self, eta: Array, values: Values) -> Array:
        shape, (counts, patients) = values["shape"][:, None], self._tally
        excess = np.log1p(np.exp(eta) * self.exposure / shape)
        of_counts = -(betaln(counts, shape) + counts * np.log(shape)) @ patients
        return of_counts + (eta - excess) @ self.outcome - values["shape"] * excess.sum(axis=1)

    def gradients(self, eta: Array, values: Values) -> tuple[Array, dict[str, Array]]:
        shape, (counts, patients) = values["shape"][:, None], self._tally
        mean = np.exp(eta) * self.exposure
        score = (self.outcome - mean) / (1 + mean / shape)
        in_shape = (digamma(counts + shape) - digamma(shape)) @ patients
        return score, {"shape": in_shape - (np.log1p(mean / shape) + score / shape).sum(axis=1)}

    def stretched(self, joint: Joint, points: Array, centre: Array) -> tuple[Array, Array | float]:
        """The log shape has a long upper tail, since the likelihood levels off towards the Poisson."""
        place = joint.places["shape"].start
        above = np.maximum(points[:, place] - centre[place], 0)
        points[:, place] += _STRETCH * (above - np.tanh(above))
        return points, np.log1p(_STRETCH * np.tanh(above) ** 2)

    def expected(self, eta: Array, values: Values, rows: Array | slice) -> Array:
        return np.exp(eta)

    def contrasts(self, effect: Any, treated: Any, control: Any, math: Any) -> dict[str, Any]:
        return {"irr": math.exp(effect)}

    def simulate(self, eta: Array, values: Values, rows: Array, rng: np.random.Generator) -> Array:
        shape = values["shape"][:, None]
        return rng.poisson(np.minimum(rng.gamma(shape, np.exp(eta) * self.exposure[rows] / shape), 1e15))
