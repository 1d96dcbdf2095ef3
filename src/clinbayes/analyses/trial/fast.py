"""The likelihood of the log ratio, integrated once, and the posterior under each prior.

Building the PyMC model's density takes longer than integrating it, so it is written here in NumPy, and guarded.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from clinbayes.analyses.trial.data import Arms, PublishedRatio, Trial
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Mapped
from clinbayes.core.posterior import Posterior
from clinbayes.core.risks import odds_ratio_logits, risk_ratio_logs, softplus
from clinbayes.core.settings import Settings
from clinbayes.engines.conjugate import log_choose
from clinbayes.engines.likelihood import Likelihood, on_grid
from clinbayes.workflow.fit import FastPath, Fit, Priors
from clinbayes.workflow.guard import same_model

if TYPE_CHECKING:
    from clinbayes.engines.slices import Slices

FEW = 5  # patients without the event
_FARTHEST_LOGIT = 600  # beyond it a risk underflows
_ROUNDING = np.finfo(float).epsneg  # a risk closer to 1 than this is stored as 1


@dataclass(frozen=True)
class Integral:
    """One trial's likelihood, computed when it is first needed."""

    data: Trial

    @property
    def path(self) -> FastPath[Trial]:
        return FastPath("direct integration", self._solve, self._guard)

    @cached_property
    def likelihood(self) -> Likelihood:
        """That of the log ratio. For counts, the baseline is integrated out."""
        if isinstance(self.data, Arms):
            return self._slices.likelihood
        return Likelihood.normal(*self.data.approximation())

    @cached_property
    def _slices(self) -> "Slices":
        assert isinstance(self.data, Arms)
        return _slices(self.data)

    def _solve(self, data: Trial, priors: Priors, settings: Settings) -> Posterior:
        if isinstance(data, PublishedRatio):
            log_ratio = self.likelihood.update(priors["log_ratio"])
            return on_grid(_on_each_scale(data, log_ratio), log_ratio)
        slices, log_ratio = self._slices.refined(priors["log_ratio"])
        return slices.posterior("log_ratio", log_ratio, lambda *point: _variables(data, *point), settings.rng())

    def _guard(self, data: Trial, fit: Fit) -> list[Check]:
        def joint(draws: Mapping[str, Array]) -> Array:
            log_prior = fit.priors["log_ratio"].logpdf(draws["log_ratio"])
            if isinstance(data, PublishedRatio):
                return log_prior + self.likelihood.log(draws["log_ratio"])
            return log_prior + _log_kernel(data, draws["log_ratio"], draws["baseline_logit"])

        return same_model(fit, joint)


def _on_each_scale(data: PublishedRatio, log_ratio: Distribution) -> dict[str, Distribution]:
    absolute = {} if data.control_risk is None else {"rd": data.risk_difference(log_ratio)}
    return {"log_ratio": log_ratio, data.measure: Mapped.exp(log_ratio), **absolute}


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
