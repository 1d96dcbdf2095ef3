"""The fast path without covariates: the hierarchy engine's nested quadrature, which needs no PyMC."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from clinbayes.analyses.rates.data import Units
from clinbayes.analyses.rates.derived import with_rates
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution
from clinbayes.core.points import Variables
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.engines import hierarchy
from clinbayes.engines.hierarchy import Hierarchy, Outliers, Population
from clinbayes.engines.hierarchy.result import Marginals
from clinbayes.workflow.fit import FastPath, Fit, Priors
from clinbayes.workflow.guard import same_model

# With many units there are fewer joint draws, to bound time and memory.
_CHAINS, _MOST_DRAWS, _DRAWN_CELLS = 4, 1000, 10_000_000


def nested_integration(primary: Priors) -> FastPath[Units]:
    """The fast path. Only the ``primary`` priors get joint draws and results by unit."""

    def solve(units: Units, priors: Priors, settings: Settings) -> Posterior:
        fitted = integrate(units, priors)
        fitted = replace(fitted, method=fitted.method.replace("tau", "sigma"))
        exact = {"mu": fitted["mu"], "sigma": fitted["tau"]}
        exact |= {"population": _as_rate(units, fitted, "mu"), "new_unit": _as_rate(units, fitted, "prediction")}
        if priors is not primary:
            return Posterior(fitted.method, marginals=exact, checks=fitted.checks)
        rates = {f"rate[{name}]": partial(_as_rate, units, fitted, f"theta[{name}]") for name in units.names}
        drawn = with_rates(fitted, _draws(units, fitted, settings), units, priors)

        def joint(size: int, rng: np.random.Generator) -> Variables:
            return Variables(Posterior.resample(drawn, size, rng))

        return replace(drawn, marginals=Marginals(rates).after(exact), joint=joint)

    return FastPath("nested integration", solve, _guard)


def integrate(units: Units, priors: Priors) -> Hierarchy:
    """The engine's posterior, in which sigma is ``tau`` and a unit's log odds or log rate is ``theta``."""
    outlier = priors.get("outlier")
    outliers = outlier and Outliers(priors["outlier_share"], outlier.sd, outlier.mean)
    likelihood = (hierarchy.binomial if units.binomial else hierarchy.poisson)(units.events, units.size)
    return hierarchy.fit(likelihood, Population(priors["mu"], priors["sigma"], outliers), units.names)


def _as_rate(units: Units, fitted: Hierarchy, name: str) -> Distribution:
    return units.as_rate(fitted[name])


def _draws(units: Units, fitted: Hierarchy, settings: Settings) -> dict[str, Array]:
    length = min(_MOST_DRAWS, _DRAWN_CELLS // (_CHAINS * len(units.names)))
    flat = fitted.resample(_CHAINS * length, settings.rng())
    mu, sigma, new, levels = (
        flat[name].reshape(_CHAINS, length, *flat[name].shape[1:]) for name in ("mu", "tau", "prediction", "theta")
    )
    return {"mu": mu, "sigma": sigma, "new_unit": units.rate(new), "effect": levels - mu[..., None]}


def _guard(units: Units, fit: Fit) -> list[Check]:
    def joint(draws: Mapping[str, Array]) -> Array:
        mu, sigma = draws["mu"], draws["sigma"]
        at = {"mu": mu, "tau": sigma, "theta": mu[:, None] + draws["effect"]}
        of_effects = cast(Hierarchy, fit.posterior).log_density(at)
        return of_effects + len(units.names) * np.log(sigma)  # the model states scores, not effects

    return same_model(fit, joint)
