"""The subgroups' fast path: their model, rescaled for NUTS."""

from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes.analyses.vaccine.data import Subgroups
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.workflow.fit import FastPath, Fit, Model, Priors
from clinbayes.workflow.guard import POINTS, same_model


def sampled_model(data: Subgroups, priors: Priors) -> Model:
    """`subgroup_model`, with each normal variable measured from its approximate posterior given tau.

    That spares NUTS a funnel at any count. The prior on mu must be normal, with mean 0.
    """
    import pymc as pm

    def by_factor(values: Any) -> Any:
        return pm.math.zeros(len(data.factors))[factor].inc(values)

    log_times, factor = np.log(data.strata.time_ratios), data.factor
    cases, mean_sd = data.strata.cases, priors["mu"].spread
    with pm.Model() as pooled:
        crude = pm.Data("crude", np.log(cases + 0.5) @ [1, -1] - log_times)
        variance = pm.Data("variance", (1 / (cases + 0.5)).sum(axis=1))
        tau = priors["tau"].to_pymc("tau", shape=len(data.factors))
        weight = 1 / (variance + tau[factor] ** 2)

        scale = (by_factor(weight) + mean_sd**-2) ** -0.5
        centre = by_factor(weight * crude) * scale**2
        mu = pm.Deterministic("mu", centre + scale * pm.Flat("u", shape=len(data.factors)))
        pm.Potential("mu_prior", pm.math.log(scale) - (mu / mean_sd) ** 2 / 2)

        scale, centre = pm.math.sqrt(variance * weight), tau[factor] * weight * (crude - mu[factor])
        z = centre + scale * pm.Flat("v", shape=len(data.names))
        pm.Potential("z_prior", pm.math.log(scale) - z**2 / 2)
        log_ratio = pm.Deterministic("log_ratio", mu[factor] + tau[factor] * z)

        log_odds, totals = log_ratio + pm.Data("log_times", log_times), pm.Data("totals", cases.sum(axis=1))
        pm.Potential("binomial", pm.Data("cases", cases[:, 0]) * log_odds - totals * pm.math.log1pexp(log_odds))
    return pooled


def _solve(data: Subgroups, priors: Priors, settings: Settings) -> Posterior:
    """Joint draws of every variable of `subgroup_model`, with its labels."""
    from clinbayes.engines.nuts import sample

    draws = sample(sampled_model(data, priors), seed=settings.seed, target_accept=0.9)
    dims = {"mu": ["factor"], "tau": ["factor"], "log_ratio": ["subgroup"], "efficacy": ["subgroup"]}
    coords = {"factor": data.factors, "subgroup": data.labels}
    return replace(draws, values=_variables(draws.values), dims=dims, coords=coords)


def _variables(sampled: Any) -> dict[str, Array]:
    values = {name: sampled[name] for name in ("mu", "tau", "log_ratio")}
    return values | {"efficacy": -np.expm1(values["log_ratio"])}


def _guard(data: Subgroups, fit: Fit) -> list[Check]:
    """Compare the two models at scattered points, allowing for the change of variables."""
    from clinbayes.engines.tensor.density import Density

    density = Density(sampled_model(data, fit.priors))
    points = density.starts(POINTS, fit.settings.rng())
    sampled = density.variables(points)
    joint = np.sum([term.reshape(POINTS, -1).sum(axis=1) for term in density.factors(points).values()], axis=0)
    # Given tau, each mu is linear in its u; given mu too, each log ratio is linear in its v. So a step gives the slope.
    for standard, natural in (("u", "mu"), ("v", "log_ratio")):
        stepped = density.variables(density.unconstrain({**sampled, standard: sampled[standard] + 1}))
        joint -= np.log(stepped[natural] - sampled[natural]).sum(axis=1)
    return same_model(fit, lambda _: joint, _variables(sampled))


RESCALED = FastPath("rescaled sampler", _solve, _guard, uses_pymc=True)
