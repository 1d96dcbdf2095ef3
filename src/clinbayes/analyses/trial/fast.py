"""The likelihood of the effect, integrated once, and the posterior under each prior.

Building the PyMC model's density takes longer than integrating it, so it is written here in NumPy, and guarded.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logsumexp

from clinbayes.analyses.trial.data import Arms, Means, PublishedRatio, Trial
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Mapped
from clinbayes.core.posterior import Posterior
from clinbayes.core.risks import odds_ratio_logits, risk_ratio_logs, softplus
from clinbayes.core.settings import Settings
from clinbayes.engines.conjugate import log_choose
from clinbayes.engines.likelihood import Likelihood, on_grid
from clinbayes.priors.panel import SD_RATIO_PRIOR
from clinbayes.workflow.fit import FastPath, Fit, Priors
from clinbayes.workflow.guard import POINTS, same_model

if TYPE_CHECKING:
    from clinbayes.engines.slices import Slices

FEW = 5  # patients without the event
_FARTHEST_LOGIT = 600  # beyond it a risk underflows
_ROUNDING = np.finfo(float).epsneg  # a risk closer to 1 than this is stored as 1


@dataclass(frozen=True)
class IntegratedTrial:
    """One trial's likelihood, computed when it is first needed."""

    data: Trial

    @property
    def path(self) -> FastPath[Trial]:
        return FastPath("direct integration", self._solve, self._guard)

    @cached_property
    def likelihood(self) -> Likelihood:
        """That of the effect. The baseline of counts, and the SDs of means, are integrated out."""
        if isinstance(self.data, Means):
            return _of_means(self.data)
        if isinstance(self.data, Arms):
            return self._slices.likelihood
        return Likelihood.normal(*self.data.approximation())

    @cached_property
    def _slices(self) -> "Slices":
        assert isinstance(self.data, Arms)
        return _slices(self.data)

    def _solve(self, data: Trial, priors: Priors, settings: Settings) -> Posterior:
        if isinstance(data, Means):
            md = self.likelihood.update(priors["md"])
            return on_grid({"md": md}, md)
        if isinstance(data, PublishedRatio):
            log_ratio = self.likelihood.update(priors["log_ratio"])
            return on_grid(_on_each_scale(data, log_ratio), log_ratio)
        slices, log_ratio = self._slices.refined(priors["log_ratio"])
        return slices.posterior("log_ratio", log_ratio, lambda *point: _variables(data, *point), settings.rng())

    def _guard(self, data: Trial, fit: Fit) -> list[Check]:
        if isinstance(data, Means):
            rng = fit.settings.rng()
            ratios = np.exp(rng.standard_normal((POINTS, 2)) / np.sqrt(data.sizes))
            points = {"md": fit.posterior["md"].sample(rng, POINTS), "sd_ratio": ratios}
            density = fit.priors["md"].logpdf(points["md"]) + _log_kernel_of_means(data, points["md"], ratios)
            return same_model(fit, lambda _: density, points)

        def joint(draws: Mapping[str, Array]) -> Array:
            log_prior = fit.priors["log_ratio"].logpdf(draws["log_ratio"])
            if isinstance(data, PublishedRatio):
                return log_prior + self.likelihood.log(draws["log_ratio"])
            return log_prior + _log_kernel(data, draws["log_ratio"], draws["baseline_logit"])

        return same_model(fit, joint)


def _on_each_scale(data: PublishedRatio, log_ratio: Distribution) -> dict[str, Distribution]:
    absolute = {} if data.control_risk is None else {"rd": data.risk_difference(log_ratio)}
    return {"log_ratio": log_ratio, data.measure: Mapped.exp(log_ratio), **absolute}


def _log_kernel_of_means(data: Means, md: Array, sd_ratio: Array) -> Array:
    """The log prior of the SDs' ratios, which are on the last axis, plus the log likelihood."""
    df = np.subtract(data.sizes, 1)
    of_sds = (SD_RATIO_PRIOR.logpdf(sd_ratio) - df * (np.log(sd_ratio) + (sd_ratio**-2 - 1) / 2)).sum(axis=-1)
    variance = ((sd_ratio * data.sds) ** 2 / data.sizes).sum(axis=-1)
    return of_sds - ((data.approximation()[0] - md) ** 2 / variance + np.log(variance)) / 2


def _of_means(data: Means) -> Likelihood:
    """By the trapezoid rule on each log SD, with steps that widen into the tails."""
    steps = np.linspace(-2.4, 3.6, 25)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    log_ratios = np.sinh(grid) / np.sqrt(2 * np.subtract(data.sizes, 1))
    log_weights = (log_ratios + np.log(np.cosh(grid))).sum(axis=1)

    def log_likelihood(md: Array) -> Array:
        return logsumexp(
            _log_kernel_of_means(data, np.asarray(md)[..., None], np.exp(log_ratios)) + log_weights, axis=-1
        )

    return Likelihood(log_likelihood, *data.approximation())


def _slices(data: Arms) -> "Slices":
    from clinbayes.engines.slices import Slices

    arms = data.treatment, data.control
    constant = sum(log_choose(arm.total, arm.events) for arm in arms)
    # A risk near 1 leaves a risk ratio almost no room on one side of 1.
    near_one = data.measure == "rr" and any(arm.total - arm.events < FEW for arm in arms)
    corner = 1 / data.patients if near_one else None
    return Slices.of(lambda *point: constant + _log_kernel(data, *point), *data.approximation(), corner)


def _effect(data: Arms, log_ratio: Array, baseline_logit: Array) -> tuple[Array, Array, float]:
    return log_ratio, np.clip(baseline_logit, -_FARTHEST_LOGIT, _FARTHEST_LOGIT), data.treatment_share


def _log_kernel(data: Arms, log_ratio: Array, baseline_logit: Array) -> Array:
    """The baseline's log prior plus the log likelihood, without the binomial coefficients."""
    effect = _effect(data, log_ratio, baseline_logit)
    with np.errstate(divide="ignore"):
        if data.measure == "rr":
            chances = [(log_risk, np.log(-np.expm1(log_risk))) for log_risk in risk_ratio_logs(*effect)]
        else:
            chances = [(-softplus(-logit), -softplus(logit)) for logit in odds_ratio_logits(*effect)]
    total = baseline_logit - 2 * softplus(baseline_logit)
    for arm, (log_event, log_no_event) in zip((data.treatment, data.control), chances, strict=True):
        total = total + arm.events * log_event
        if arm.events < arm.total:
            total = total + (arm.total - arm.events) * log_no_event
    return total


def _variables(data: Arms, log_ratio: Array, baseline_logit: Array) -> dict[str, Array]:
    """The model's variables at these points."""
    effect = _effect(data, log_ratio, baseline_logit)
    with np.errstate(all="ignore"):
        rr = data.measure == "rr"
        treated, control = np.exp(risk_ratio_logs(*effect)) if rr else expit(odds_ratio_logits(*effect))
        return {
            "log_ratio": log_ratio,
            "baseline_logit": baseline_logit,
            "risk_treatment": treated,
            "risk_control": control,
            "rr": treated / control,
            "or": treated / control * np.maximum(1 - control, _ROUNDING) / np.maximum(1 - treated, _ROUNDING),
            "rd": treated - control,
        }
