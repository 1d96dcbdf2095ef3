"""The model, and the change of variables in which NUTS samples it.

Unit effects written directly make a funnel when counts are small; written as sigma times a score, they make one
when counts are large. Here each effect is instead a score within its own approximate posterior given sigma, and
so are mu and the coefficients (partial non-centring: Papaspiliopoulos, Roberts and Sköld 2007, Statistical Science
22:59). The approximation decides only how easily the sampler moves. The density is exact.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from clinbayes.analyses.rates.data import Units
from clinbayes.core.arrays import Array
from clinbayes.core.posterior import Posterior
from clinbayes.priors import HalfNormal, Normal
from clinbayes.workflow.comparison.sensitivity import Priors


def default_priors(units: Units) -> Priors:
    """Centred on the pooled rate, so that a change in the unit of exposure changes nothing else."""
    pooled = (units.events.sum() + 0.5) / (units.size.sum() + units.binomial)
    priors = {"mu": Normal(float(units.link(pooled)), 2.5), "sigma": HalfNormal(1)}
    return priors | ({"coefficients": Normal(0, 1.5)} if units.terms else {})


def model(units: Units, priors: Priors) -> Any:
    """Log odds, or log rates, that are normal across units."""
    import pymc as pm

    with pm.Model(coords={"unit": units.names}) as hierarchy:
        mu, sigma = priors["mu"].to_pymc("mu"), priors["sigma"].to_pymc("sigma")
        linked = mu + pm.Normal("effect", 0, sigma, dims="unit")[units.unit]
        if units.terms:
            linked += units.design @ priors["coefficients"].to_pymc("coefficients", shape=len(units.terms))
        if units.binomial:
            pm.Binomial("events", units.size.astype(int), logit_p=linked, observed=units.events)
        else:
            pm.Poisson("events", units.size * pm.math.exp(linked), observed=units.events)
    return hierarchy


@dataclass(frozen=True, eq=False)
class _Approximation:
    """The likelihood as if normal, about a pilot fit. Fixed effects are ``centre + basis @ shift``.

    Priors and contrasts within units give each shift unit precision and the score ``pull``. Each unit adds its
    ``residual``, with variance 1 / ``information`` + sigma^2, through its ``loadings``.
    """

    centre: Array
    basis: Array
    pull: Array
    information: Array
    residual: Array
    loadings: Array

    @classmethod
    def of(cls, units: Units, priors: Priors) -> Self:
        """Penalised quasi-likelihood, with a rough update of sigma at each step."""
        from scipy.linalg import eigh

        x = np.c_[np.ones(len(units.unit)), units.design]
        fixed = [priors["mu"], *(priors["coefficients"] for _ in units.terms)]
        prior_mean, prior_precision = np.array([(prior.ppf(0.5), prior.spread**-2) for prior in fixed]).T
        linked = units.link((units.events + 0.5) / (units.size + units.binomial))
        variance = guess = priors["sigma"].ppf(0.5) ** 2
        for _ in range(30):
            expected = units.size * units.rate(linked)
            weight = np.maximum(expected * (units.rate(-linked) if units.binomial else 1), 1e-12)
            both = np.c_[x, linked + np.clip((units.events - expected) / weight, -1e6, 1e6)]
            information = units.by_unit(weight)
            means = np.array([units.by_unit(weight * column) for column in both.T]).T / information[:, None]
            contrasts, trust = both - means[units.unit], information / (1 + information * variance)
            steady = (weight * contrasts.T[:-1]) @ contrasts + np.c_[
                np.diag(prior_precision), prior_precision * prior_mean
            ]
            between = (trust * means.T[:-1]) @ means
            centre = np.linalg.solve((steady + between)[:, :-1], (steady + between)[:, -1])
            residual = means @ np.r_[-centre, 1]
            effect = variance * trust * residual
            linked = linked + np.clip(x @ centre + effect[units.unit] - linked, -1, 1)
            variance = (effect @ effect + guess) / (variance * trust.sum() + 1)
        basis = eigh(between[:, :-1], steady[:, :-1])[1]
        return cls(
            centre, basis, basis.T @ steady @ np.r_[-centre, 1], information, residual, (means[:, :-1] @ basis).T
        )


def standardised_model(units: Units, priors: Priors) -> Any:
    """The same posterior as `model`, over scores that are close to independent standard normals."""
    import pymc as pm
    import pytensor.tensor as pt

    def combine(weights: Any, rows: Any) -> Any:
        return (weights[:, None] * rows).sum(axis=0)

    with pm.Model() as scores:
        near = {name: pm.Data(name, value) for name, value in vars(_Approximation.of(units, priors)).items()}
        sigma = priors["sigma"].to_pymc("sigma")
        own = 1 / (1 + near["information"] * sigma**2)  # the share of an effect's prior variance that its data leave
        trust = near["information"] * own
        precision = 1 + (near["loadings"] ** 2 * trust).sum(axis=1)
        shift = (near["pull"] + (near["loadings"] * trust * near["residual"]).sum(axis=1)) / precision
        shift += pm.Flat("fixed_scores", shape=1 + len(units.terms)) / pt.sqrt(precision)
        fixed = near["centre"] + combine(shift, near["basis"].T)
        z = sigma * trust * (near["residual"] - combine(shift, near["loadings"]))
        z += pt.sqrt(own) * pm.Flat("unit_scores", shape=len(units.names))
        pm.Potential("jacobian", (pt.log(own).sum() - pt.log(precision).sum()) / 2)

        mu = pm.Deterministic("mu", fixed[0])
        linked = mu + pm.Deterministic("effect", sigma * z)[pm.Data("unit", units.unit)]
        prior = pm.logp(priors["mu"].to_pymc(), mu) - (z**2).sum() / 2
        if units.terms:
            linked += combine(pm.Deterministic("coefficients", fixed[1:]), pm.Data("design", units.design.T))
            prior += pm.logp(priors["coefficients"].to_pymc(), fixed[1:]).sum()
        pm.Potential("prior", prior)
        events, size = pm.Data("events", units.events), pm.Data("size", units.size)
        pm.Potential("likelihood", (events * linked - size * (pt.softplus if units.binomial else pt.exp)(linked)).sum())
    return scores


def fit(units: Units, priors: Priors, seed: int) -> Posterior:
    """Sample, and give every rate for the average patient. A new unit is drawn from the population."""
    from clinbayes.engines.nuts import sample

    # With hardly any events the likelihood is a wall, not a bell, and needs shorter steps.
    sparse = min(units.events.sum(), (units.size - units.events).sum() if units.binomial else np.inf) < 10
    posterior = sample(standardised_model(units, priors), seed=seed, target_accept=0.98 if sparse else 0.85)
    values = {name: posterior.values[name] for name in priors}
    mu, sigma = values["mu"], values["sigma"]
    values["population"] = units.rate(mu)
    values["new_unit"] = units.rate(np.random.default_rng([seed, 1]).normal(mu, sigma))
    values["effect"] = posterior.values["effect"]
    values["rate"] = units.rate(mu[..., None] + values["effect"])
    if units.terms:
        values["log_ratio"] = values["coefficients"] @ units.contrasts.T
    dims = {"rate": ["unit"], "effect": ["unit"], "coefficients": ["term"], "log_ratio": ["term"]}
    return replace(posterior, values=values, dims=dims, coords={"unit": units.names, "term": units.terms})
