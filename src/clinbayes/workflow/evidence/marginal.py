"""The marginal likelihood of a PyMC model, which has a meaning only if its prior integrates to 1."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pymc as pm

from clinbayes.core.distributions import Estimate
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import SEED
from clinbayes.engines.quadrature import MAX_PARAMETERS, integrate
from clinbayes.engines.tensor.density import Density
from clinbayes.engines.tensor.stated import lost_to_transform, observations
from clinbayes.workflow.evidence.bridge import bridge_sampling
from clinbayes.workflow.evidence.factors import BayesFactor


def log_evidence(
    model: pm.Model,
    *,
    seed: int = SEED,
    draws: int = 4000,
    posterior: Posterior | None = None,
    trusted: Collection[str] = (),
) -> Estimate:
    """The log marginal likelihood and its error: by integration up to four parameters, else by bridge sampling.

    Parameters
    ----------
    draws
        In each of four chains, if sampling is needed.
    posterior
        Draws of this model to bridge, instead of sampling again.
    trusted
        Names to exempt from the check of the prior: a Potential that is the likelihood, or an improper prior
        that every model under comparison shares.

    Raises
    ------
    ValueError
        If a prior is flat or not normalised, or the posterior cannot be explored reliably.
    """
    if reason := _improper(model, trusted, seed):
        raise ValueError(f"The evidence is not defined: {reason}")
    if not model.free_RVs:
        return Estimate(float(model.compile_logp(mode="FAST_COMPILE")({})))
    density, rng = Density(model), np.random.default_rng(seed)
    if posterior is None and density.size <= MAX_PARAMETERS:
        # The evidence settles long before tail probabilities do.
        integral = integrate(density, seed=seed, tolerance=2e-3)
        failed = {check.name for check in integral.checks if check.status == "fail"}
        if "one mode" in failed:
            raise ValueError("The posterior has several modes, and some may be missed. Weigh each as its own model.")
        if not failed and integral.log_evidence:
            return integral.log_evidence
    if posterior is None:
        from clinbayes.engines.nuts import sample

        posterior = sample(density, seed=seed, draws=draws)
    return _bridged(density, posterior, rng)


def _bridged(density: Density, posterior: Posterior, rng: np.random.Generator) -> Estimate:
    """Bridge sampling, from draws that are sound and are of this model."""
    if not posterior.sampled:
        raise ValueError("Bridge sampling needs a sampled posterior.")
    # The bridge evaluates the density itself, so a stray divergence does it no harm; chains that disagree do.
    stray = np.mean(posterior.stats.get("diverging", 0)) < 0.002
    if faults := [c.name for c in posterior.checks if c.status == "fail" and not (c.name == "divergences" and stray)]:
        raise ValueError(f"The chains failed their checks ({', '.join(faults)}), so the evidence would be unreliable.")
    points = density.unconstrain(posterior.values)
    if "logp" in posterior.stats:
        gaps = density(points[0, :100]) - posterior.stats["logp"][0, :100]
        if not np.median(np.abs(gaps - np.median(gaps))) < 1e-3:
            raise ValueError("These draws are of another model or other data. Leave out `posterior`.")
    return bridge_sampling(density, points + density.whole * rng.uniform(-0.5, 0.5, points.shape), rng)


def model_bayes_factor(
    alternative: pm.Model, null: pm.Model | Mapping[str, float], *, posterior: Posterior | None = None, **keywords: Any
) -> BayesFactor:
    """The Bayes factor between two models of the same data; the keywords are those of `log_evidence`.

    The null may be given as values at which to fix some of the alternative's free variables, as in ``{"delta": 0}``.
    ``posterior`` is the alternative's.
    """
    if not isinstance(null, pm.Model):
        free = [rv.name for rv in alternative.free_RVs]
        if not null or not set(null) <= set(free):
            raise ValueError(
                f"A null fixes some of the free variables {free}, not {sorted(set(null) - set(free))}. For a quantity "
                "derived from them, write the null as a model of its own."
            )
        shapes = {name: alternative[name].shape.eval(mode="FAST_COMPILE") for name in null}
        null = pm.do(alternative, {name: np.full(shapes[name], null[name], alternative[name].dtype) for name in null})
    elif not (alternative.potentials or null.potentials):
        data = [np.sort(np.concatenate([[], *observations(each).values()], axis=None)) for each in (alternative, null)]
        if not np.array_equal(data[0], data[1]):
            raise ValueError("These models are of different observations, so their evidence cannot be compared.")
    first, second = log_evidence(alternative, posterior=posterior, **keywords), log_evidence(null, **keywords)
    if not math.isfinite(second.value):
        raise ValueError("The data are impossible under the null. Check its values against the variables' ranges.")
    return BayesFactor(first.value - second.value, math.hypot(first.error, second.error))


def _improper(model: pm.Model, trusted: Collection[str], seed: int) -> str:
    """Why the prior does not integrate to 1, or nothing if it does."""
    priors = [rv for rv in model.free_RVs if rv.name not in trusted]
    for rv in priors:
        if isinstance(rv.owner.op, pm.Flat.rv_type | pm.HalfFlat.rv_type):
            return f"{rv.name!r} has a flat, improper prior. Give it a proper one."
    for potential in model.potentials:
        if potential.name not in trusted:
            return (
                f"the Potential {potential.name!r} may leave the prior unnormalised. Truncate for a constraint; "
                "if it is the likelihood, with its constants, name it in `trusted`."
            )
    for rv in priors:
        if "CustomDist" in type(rv.owner.op).__name__:
            if reason := _custom_mass(model, rv, seed):
                return reason
        elif (lost := lost_to_transform(model, rv, seed)) > 0:
            return (
                f"the transform on {rv.name!r} rules out about {lost:.0%} of its prior, which is left unnormalised. "
                "Use pm.Truncated, or build ordered values from positive gaps."
            )
    return ""


def _custom_mass(model: pm.Model, rv: Any, seed: int) -> str:
    """Nothing vouches for a hand-written prior density, so the whole prior is integrated."""
    prior = Density(model, terms=model.free_RVs)
    if prior.size > MAX_PARAMETERS:
        return f"{rv.name!r} has a hand-written density. If it integrates to 1, name it in `trusted`."
    try:
        mass = integrate(prior, seed=seed, tolerance=5e-3).log_evidence or Estimate(math.nan)
    except (ValueError, np.linalg.LinAlgError):
        mass = Estimate(math.nan)
    if abs(mass.value) < 1e-3 + min(5 * mass.error, 0.01):
        return ""
    return f"the hand-written prior of {rv.name!r} is improper or unnormalised (log mass {mass.value:.3g}, not 0)."
