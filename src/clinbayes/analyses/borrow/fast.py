"""The model's posterior by the hierarchy engine's nested quadrature."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from clinbayes.analyses.borrow.data import ControlArms
from clinbayes.analyses.borrow.scales import SCALES, as_it_is
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.points import Variables
from clinbayes.core.settings import Settings
from clinbayes.engines import hierarchy
from clinbayes.priors import Normal
from clinbayes.workflow.fit import FastPath, Fit, Priors
from clinbayes.workflow.guard import same_model

_LIKELIHOODS: Mapping[str, Callable[[Array, Array], hierarchy.UnitLikelihoods]] = {
    "binary": hierarchy.binomial,
    "count": hierarchy.poisson,
    "continuous": hierarchy.normal,
}


def _solve(history: ControlArms, priors: Priors, _: Settings) -> hierarchy.Hierarchy:
    likelihood = _LIKELIHOODS[history.kind](history.observed, history.size)
    linked = hierarchy.fit(likelihood, hierarchy.Population(priors["mu"], priors["tau"]), history.studies, "study")
    posterior = linked.with_scale("theta_new", "prediction", as_it_is)
    posterior = posterior.with_scale("prediction", "theta_new", SCALES[history.kind].view)

    def with_scores(size: int, rng: np.random.Generator) -> Variables:
        draws = posterior.joint(size, rng)
        mu, tau = draws["mu"], draws["tau"]
        return draws | {"z": (draws["theta"] - mu[:, None]) / tau[:, None], "z_new": (draws["theta_new"] - mu) / tau}

    return replace(posterior, joint=with_scores, dims={**posterior.dims, "z": ["study"]})


def _guard(history: ControlArms, fit: Fit) -> list[Check]:
    posterior = fit.posterior
    assert isinstance(posterior, hierarchy.Hierarchy)

    def log_density(draws: Mapping[str, Array]) -> Array:
        from_theta_to_z = len(history.studies) * np.log(draws["tau"])
        return posterior.log_density(draws) + from_theta_to_z + Normal(0, 1).logpdf(draws["z_new"])

    return same_model(fit, log_density)


NESTED_QUADRATURE = FastPath("nested quadrature", _solve, _guard)
