"""What follows from draws of the model's unknowns: its other variables, repeats of the data, and a new unit."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

from clinbayes.analyses.rates.data import Units
from clinbayes.core.arrays import Array
from clinbayes.core.points import Deferred, Variables
from clinbayes.core.posterior import Posterior
from clinbayes.priors import Normal
from clinbayes.workflow.comparison.predictive import Repeats, number_of_repeats
from clinbayes.workflow.fit import Fit, Model, Priors

_NEGLIGIBLE = 1e-9
_DIMS = {name: ["unit"] for name in ("effect", "score", "rate", "p_outlier", "expected")}
_DIMS |= {"coefficients": ["term"], "log_ratio": ["term"]}


def with_rates[P: Posterior](posterior: P, drawn: Mapping[str, Array], units: Units, priors: Priors) -> P:
    """The posterior with these draws and what follows from them. Variables by unit are computed only on demand."""
    packed = np.dstack([drawn["mu"], drawn["sigma"], drawn["effect"]])

    def by_unit(function: Any) -> Deferred:
        return Deferred(lambda at: function(at[..., :1], at[..., 1:2], at[..., 2:]), packed, (len(units.names),))

    values: dict[str, Any] = {**drawn, "effect": packed[..., 2:], "population": units.rate(drawn["mu"])}
    values["rate"] = by_unit(lambda mu, _, effect: units.rate(mu + effect))
    values["score"] = by_unit(lambda _, sigma, effect: effect / sigma)
    if "outlier" in priors:
        values["p_outlier"] = by_unit(partial(_chance_of_outlier, priors))
    if units.terms:
        values["log_ratio"] = drawn["coefficients"] @ units.contrasts.T
        fixed = np.dstack([drawn["mu"], drawn["coefficients"]])
        values["expected"] = Deferred(partial(np.apply_along_axis, _expected(units), -1), fixed, (len(units.names),))
    dims = {name: axes for name, axes in _DIMS.items() if name in values}
    return replace(posterior, values=Variables(values), dims=dims, coords={"unit": units.names, "term": units.terms})


def new_rates(units: Units, priors: Priors, mu: Array, sigma: Array, rng: np.random.Generator) -> Array:
    """The rate of a new unit for each mu and sigma."""
    levels = rng.normal(mu, sigma)
    if "outlier" in priors:
        is_outlier = rng.random(levels.shape) < priors["outlier_share"]
        levels[is_outlier] = priors["outlier"].sample(rng, is_outlier.sum())
    return units.rate(levels)


def _chance_of_outlier(priors: Priors, mu: Array, sigma: Array, effect: Array) -> Array:
    evidence = priors["outlier"].logpdf(mu + effect) - Normal(0, sigma).logpdf(effect)
    return expit(logit(priors["outlier_share"]) + evidence)


def _expected(units: Units) -> Any:
    """From mu and the coefficients, each unit's events if it were typical."""
    return lambda fixed: units.by_unit(units.size * units.rate(fixed[0] + units.design @ fixed[1:]))


def repeats(units: Units, fit: Fit) -> list[Repeats]:
    """Counts for the predictive check. Usual units are drawn afresh, and outliers stay as they are.

    New outliers would fail every large file that has fewer of them than the prior expects.
    """
    rng = fit.settings.rng()
    drawn = fit.posterior.resample(number_of_repeats(units.events.size), rng)
    effect = rng.normal(0, drawn["sigma"][:, None], drawn["effect"].shape)
    if "p_outlier" in drawn:
        effect = np.where(rng.random(effect.shape) < drawn["p_outlier"], drawn["effect"], effect)
    linked = drawn["mu"][:, None] + effect[:, units.unit]
    if units.terms:
        linked += drawn["coefficients"] @ units.design.T
    sets = np.vstack([units.events.astype(int), units.simulate(units.rate(linked), units.size, rng)])
    return [Repeats("events", "Binomial" if units.binomial else "Poisson", sets)]


def with_new_unit(fit: Fit) -> Fit:
    """The fit of a user's model, with a new unit's rate if the model has a population to draw one from."""
    from clinbayes.engines.tensor.structure import unit_effects

    if "new_unit" in fit.posterior.variables or not unit_effects(fit.model):
        return fit

    def extended(posterior: Posterior) -> Posterior:
        rates = _rates_from_model(fit.model, fit.settings.rng(), _ordinary_points(posterior))
        return posterior.derive(new_unit=lambda _: rates)

    def solve(priors: Priors) -> tuple[str, Posterior]:
        engine, posterior = fit.solve(priors)
        return engine, extended(posterior)

    return replace(fit, posterior=extended(fit.posterior), solve=solve)


def _ordinary_points(posterior: Posterior) -> Mapping[str, Array]:
    """An integral's remotest points may be too extreme to simulate from, so the heaviest point stands in for them."""
    if not posterior.weighted:
        return posterior.values
    weights = posterior.weighted.weights
    places = np.where(
        weights > _NEGLIGIBLE * weights.max(), np.arange(weights.size).reshape(weights.shape), weights.argmax()
    )
    return posterior.weighted.points.take(np.unravel_index(places, weights.shape))


def _rates_from_model(model: Model, rng: np.random.Generator, points: Mapping[str, Array]) -> Array:
    """At each point, the rate of a unit picked at random, with its effects drawn afresh."""
    from clinbayes.engines.tensor.simulate import Simulator
    from clinbayes.engines.tensor.structure import unit_effects

    effects, leading = unit_effects(model), Variables(points).leading
    given, count = [rv for rv in model.free_RVs if rv.name not in effects], leading[0] * leading[1]
    values = {rv.name: points[rv.name].reshape(count, *points[rv.name].shape[2:]) for rv in given}
    (rates,) = Simulator([model["rate"]], given)(values, count, rng)
    return rates[np.arange(count), rng.integers(rates.shape[1], size=count)].reshape(leading)
