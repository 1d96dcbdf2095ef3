"""For covariates that defeat importance sampling: NUTS, after a change of variables that leaves the posterior as it is.

Unit effects written directly make a funnel when counts are small; written as sigma times a score, they make one
when counts are large. Here each effect is instead a score within its own approximate posterior given sigma, and
so are mu and the coefficients (partial non-centring: Papaspiliopoulos, Roberts and Sköld 2007, Statistical Science
22:59). A unit's one score gives two effects, as a usual unit and as an outlier, and its density is the sum of the
two. Both terms are close to standard normal, so there is no second mode for a chain to miss.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from clinbayes.analyses.rates import pilot
from clinbayes.analyses.rates.data import Units
from clinbayes.analyses.rates.derived import new_rates, with_rates
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.workflow.fit import FastPath, Fit, Model, Priors
from clinbayes.workflow.guard import same_model

_DRAWS, _DRAWS_WITH_OUTLIERS = 2000, 1000  # in each chain; with outliers a draw costs twice as much
_OF_PILOT = ("centre", "basis", "pull", "information", "residual", "loadings", "usual")
_FEW_EVENTS = 10  # with fewer, the likelihood is a wall and not a bell, and needs shorter steps


def _solve(units: Units, priors: Priors, settings: Settings) -> Posterior:
    from clinbayes.engines.nuts import sample

    fewest = min(units.events.sum(), (units.size - units.events).sum() if units.binomial else np.inf)
    accept = 0.98 if fewest < _FEW_EVENTS else 0.85
    draws = _DRAWS_WITH_OUTLIERS if "outlier" in priors else _DRAWS
    posterior = sample(model_of_scores(units, priors), seed=settings.seed, draws=draws, target_accept=accept)
    drawn, rng = posterior.values, np.random.default_rng([settings.seed, 1])
    effect = drawn["usual_effect"]
    if "outlier" in priors:
        np.copyto(effect, drawn["outlying_effect"], where=rng.random(effect.shape) < drawn["is_outlying"])
    values = {name: drawn[name] for name in ("mu", "sigma", "coefficients")} | {"effect": effect}
    values["new_unit"] = new_rates(units, priors, values["mu"], values["sigma"], rng)
    return with_rates(posterior, values, units, priors)


def model_of_scores(units: Units, priors: Priors) -> Model:
    """The same posterior as the plain model's, over scores that are close to independent standard normals."""
    import pymc as pm
    import pytensor.tensor as pt

    pilot_fit = pilot.if_usual(units, priors)
    with pm.Model() as scores:
        near = {name: pm.Data(name, getattr(pilot_fit, name)) for name in _OF_PILOT}
        sigma = priors["sigma"].to_pymc("sigma")
        left = 1 / (1 + near["information"] * sigma**2)  # the share of an effect's prior variance that its data leave
        trust = near["information"] * left
        weighted = near["loadings"] * trust * near["usual"]
        precision = 1 + (weighted * near["loadings"]).sum(axis=1)
        shift = (near["pull"] + (weighted * near["residual"]).sum(axis=1)) / precision
        shift += pm.Flat("fixed_scores", shape=1 + len(units.terms)) / pt.sqrt(precision)
        fixed = near["centre"] + _combine(shift, near["basis"].T)
        mu, coefficients = pm.Deterministic("mu", fixed[0]), pm.Deterministic("coefficients", fixed[1:])
        pm.Potential("fixed", _log_prior(priors, mu, coefficients) - pt.log(precision).sum() / 2)

        score = pm.Flat("unit_scores", shape=len(units.names))
        centre, sd = sigma**2 * trust * (near["residual"] - _combine(shift, near["loadings"])), sigma * pt.sqrt(left)
        effects, sds = [pm.Deterministic("usual_effect", centre + sd * score)], [sd]
        if "outlier" in priors:
            alone = pilot.if_outlying(units, priors["outlier"], pilot_fit.centre[1:])
            centre = pm.Data("level", alone.level) - _combine(coefficients, pm.Data("slopes", alone.slopes)) - mu
            sds.append(pm.Data("sd", alone.sd))
            effects.append(pm.Deterministic("outlying_effect", centre + sds[1] * score))

        densities = _log_densities(units, priors, mu, sigma, coefficients, effects)
        terms = [density + pt.log(jacobian) for density, jacobian in zip(densities, sds, strict=True)]
        pm.Potential("units", _either(terms))
        if "outlier" in priors:
            pm.Deterministic("is_outlying", pt.sigmoid(terms[1] - terms[0]))
    return scores


def _log_prior(priors: Priors, mu: Any, coefficients: Any) -> Any:
    import pymc as pm

    return pm.logp(priors["mu"].to_pymc(), mu) + pm.logp(priors["coefficients"].to_pymc(), coefficients).sum()


def _log_densities(
    units: Units, priors: Priors, mu: Any, sigma: Any, coefficients: Any, effects: list[Any]
) -> list[Any]:
    """Each unit's joint density with its counts: as a usual unit at the first effect, as an outlier at the second."""
    import pymc as pm
    import pytensor.tensor as pt

    unit, events, size = pm.Data("unit", units.unit), pm.Data("events", units.events), pm.Data("size", units.size)
    typical = mu + _combine(coefficients, pm.Data("design", units.design.T))

    def log_likelihood(effect: Any) -> Any:
        linked = typical + effect[unit]
        rows = events * linked - size * (pt.softplus if units.binomial else pt.exp)(linked)
        return pt.zeros(len(units.names))[unit].inc(rows)

    share = priors.get("outlier_share", 0)
    densities = [np.log1p(-share) - (effects[0] / sigma) ** 2 / 2 - pt.log(sigma)]
    if share:
        mean, sd = (pm.Data(f"outlier_{name}", float(getattr(priors["outlier"], name))) for name in ("mean", "sd"))
        densities.append(np.log(share) - ((mu + effects[1] - mean) / sd) ** 2 / 2 - pt.log(sd))
    return [density + log_likelihood(effect) for density, effect in zip(densities, effects, strict=False)]


def _either(terms: list[Any]) -> Any:
    """The log density of all units, each of which is of one kind or the other."""
    import pytensor.tensor as pt

    usual, *outlying = terms
    return (usual + pt.softplus(outlying[0] - usual) if outlying else usual).sum()


def _combine(weights: Any, rows: Any) -> Any:
    return (weights[:, None] * rows).sum(axis=0)


def _guard(units: Units, fit: Fit) -> list[Check]:
    """The sampled density without its change of variables must be the plain model's."""
    import pymc as pm

    from clinbayes.engines.tensor.density import Density

    with pm.Model() as unchanged:
        mu, sigma = pm.Flat("mu"), pm.Flat("sigma")
        coefficients, effect = (
            pm.Flat("coefficients", shape=len(units.terms)),
            pm.Flat("effect", shape=len(units.names)),
        )
        densities = _log_densities(units, fit.priors, mu, sigma, coefficients, [effect, effect])
        pm.Potential("joint", _log_prior(fit.priors, mu, coefficients) + _either(densities))
    density = Density(unchanged)

    def joint(draws: Mapping[str, Array]) -> Array:
        of_effects = density(density.unconstrain(draws)) + fit.priors["sigma"].logpdf(draws["sigma"])
        return of_effects + len(units.names) * np.log(draws["sigma"])  # the model states scores, not effects

    return same_model(fit, joint)


SAMPLED_SCORES = FastPath("NUTS fit", _solve, _guard, uses_pymc=True)
