"""One dose-finding trial as a `Fit`, and the estimates that its rules need."""

from dataclasses import dataclass, replace

import numpy as np

from clinbayes.core.checks import Check
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.designs.crm import Design, States
from clinbayes.designs.crm.models import CURVES, slope
from clinbayes.designs.crm.states import DoseEstimates
from clinbayes.workflow.comparison.replication import replicate
from clinbayes.workflow.fit import FastPath, Fit, Model, ModelFunction, Priors, fit_analysis
from clinbayes.workflow.guard import same_model

_PRIOR_DRAWS = 20_000


@dataclass(frozen=True)
class Trial:
    """A design, and where its trial stands: ``now.followed[0]`` and ``now.events[0]`` are the counts by dose."""

    design: Design
    now: States


def standard_model(trial: Trial, priors: Priors) -> Model:
    """The design states its own priors."""
    return trial.design.pymc_model(trial.now)


def fit_trial(trial: Trial, settings: Settings, own: ModelFunction[Trial] | None) -> Fit:
    """Fit the design's model on its nodes, or the user's ``own`` model with a general engine."""
    design = trial.design
    fit = fit_analysis(standard_model, trial, {}, settings, fast=_ON_NODES, own=own, needs=[design.outcome])
    if not fit.own:
        curve = [design.model] if callable(design.model) else [CURVES[design.model], slope]
        return replace(fit, code=[Design.pymc_model, *curve])
    if fit.posterior.names(design.outcome) != dose_names(design):
        raise InputError(f"The model's {design.outcome!r} needs dims with the coordinates 1 to {design.levels}.")
    return fit


def dose_names(design: Design) -> list[str]:
    """The names of the probabilities at each dose."""
    return [f"{design.outcome}[{dose}]" for dose in range(1, design.levels + 1)]


def after_the_data(trial: Trial, fit: Fit) -> DoseEstimates:
    """Each dose's estimate and tail probabilities."""
    return _from_draws(trial.design, fit.posterior) if fit.own else trial.design.fit(trial.now)


def before_the_data(design: Design, fit: Fit) -> tuple[Posterior, DoseEstimates]:
    """The prior at each dose, and its tail probabilities."""
    if not fit.own:
        start = States.empty(design.levels)
        return design.posterior(start), design.fit(start)
    curves = replicate(fit.model, None, draws=_PRIOR_DRAWS, seed=fit.settings.seed, names=[design.outcome])
    values = {str(design.outcome): curves[design.outcome][None]}
    prior = Posterior("The prior.", values, dims=fit.posterior.dims, coords=fit.posterior.coords)
    return prior, _from_draws(design, prior)


def _from_draws(design: Design, posterior: Posterior) -> DoseEstimates:
    doses = [posterior[name] for name in dose_names(design)]
    means = np.array([[dose.expect(lambda p: p) for dose in doses]])
    return DoseEstimates(means, {limit: np.array([[dose.sf(limit) for dose in doses]]) for limit in design.limits})


def _guard(trial: Trial, fit: Fit) -> list[Check]:
    return same_model(fit, lambda values: trial.design.log_density(trial.now, values))


_ON_NODES = FastPath[Trial](
    "integration on fixed nodes", lambda trial, *_: trial.design.posterior(trial.now), _guard, uses_pymc=True
)
