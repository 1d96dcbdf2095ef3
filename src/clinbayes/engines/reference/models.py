"""The reference samplers applied to a PyMC model, and the guard on anything derived by hand."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pymc as pm
from pymc.model.transform.conditioning import remove_value_transforms

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import SEED
from clinbayes.engines.convergence import as_columns, verdict
from clinbayes.engines.reference.gibbs import BURN_IN, Conditionals, State, gibbs_sweeps
from clinbayes.engines.reference.metropolis import Proposal, metropolis_hastings, tune_random_walk
from clinbayes.engines.tensor.density import Density


def metropolis(
    model: pm.Model,
    *,
    seed: int = SEED,
    proposal: Proposal | None = None,
    chains: int = 8,
    draws: int = 3000,
    burn_in: int | None = None,
    thin: int | None = None,
) -> Posterior:
    """Sample any PyMC model with the reference Metropolis-Hastings algorithm.

    Parameters
    ----------
    proposal
        Acts on the free variables on their own scale, flattened in the model's order. The default is a
        random walk on the unconstrained scale, tuned during burn-in and lengthened after a bad verdict.
    burn_in, thin
        By default both grow with the number of parameters.
    """
    rng = np.random.default_rng(seed)
    density = Density.of(model)
    x = density.starts(chains, rng)
    free = [rv.name for rv in density.model.free_RVs]
    if proposal is not None:
        values = density.variables(x)
        x = np.concatenate([values[name].reshape(chains, -1) for name in free], axis=1, dtype=float)
        density = Density(remove_value_transforms(density.model))
    native = density.native

    def log_density(points: Array) -> Array:
        return np.array([native(point)[0] for point in points])

    burn_in = 750 * density.size if burn_in is None else burn_in
    if proposal is None:
        x, proposal = tune_random_walk(log_density, x, burn_in, rng)
    elif burn_in:
        x = metropolis_hastings(log_density, x, proposal, 1, rng, thin=burn_in)[0][:, -1]
    for keep in [thin] if thin else [density.size, 4 * density.size]:
        points, rate = metropolis_hastings(log_density, x, proposal, draws, rng, keep)
        x = points[:, -1]
        method = f"Reference Metropolis-Hastings: {_lengths(chains, draws, burn_in, keep)}; {rate:.0%} accepted."
        posterior = density.posterior(method, points)
        posterior = replace(posterior, checks=verdict(as_columns({n: posterior.values[n] for n in free}), {}))
        if posterior.ok:
            break
    return posterior


def gibbs(
    model: pm.Model,
    conditionals: Conditionals,
    *,
    seed: int = SEED,
    chains: int = 16,
    draws: int = 2000,
    burn_in: int = BURN_IN,
    thin: int = 1,
) -> Posterior:
    """Sample a PyMC model with the reference Gibbs sampler, from conditionals derived by hand.

    Raises
    ------
    ValueError
        If the conditionals are not this model's (see `check_conditionals`): stale ones are never used.
    """
    density = Density.of(model)
    guard = check_conditionals(density, conditionals, seed=seed)
    if stale := [check.name for check in guard if check.status == "fail"]:
        raise ValueError(f"These do not hold: {'; '.join(stale)}. Derive the conditionals again for this model.")
    values = gibbs_sweeps(conditionals, chains, draws, burn_in, np.random.default_rng(seed), thin)
    flat, _ = conditionals.to_model({name: v.reshape(-1, *v.shape[2:]) for name, v in values.items()})
    posterior = density.posterior(
        f"Reference Gibbs sampler: {_lengths(chains, draws, burn_in, thin)}.",
        density.unconstrain(flat).reshape(chains, draws, -1),
        checks=(*guard, *verdict(as_columns(values), {})),
    )
    return posterior.derive(**values)


def check_conditionals(model: pm.Model, conditionals: Conditionals, *, seed: int = SEED) -> list[Check]:
    """Check each conditional: when its variable alone changes, its log density must change as the model's does.

    This finds slips far too small for a comparison of draws to see.
    """
    density = Density.of(model)
    try:
        draws = gibbs_sweeps(conditionals, 16, 1, 10, np.random.default_rng(seed))
        state = {name: values[:, 0] for name, values in draws.items()}
        _log_joint(density, conditionals.to_model(state)[0])
        complete = set(conditionals.laws) == set(state)
    except (KeyError, ValueError, IndexError):
        complete = False
    if not complete:
        return [Check.that("the conditionals have the model's variables", False, advice=_STALE)]

    def log_joint(at: State) -> Array:
        values, log_jacobian = conditionals.to_model(at)
        return _log_joint(density, values) + log_jacobian

    checks = []
    for name, given in conditionals.laws.items():
        conditional, other = given(state), np.roll(state[name], 1, axis=0)
        by_hand = [conditional.logpdf(x).reshape(len(x), -1).sum(axis=1) for x in (other, state[name])]
        exact = [log_joint(state | {name: other}), log_joint(state)]
        checks.append(_same_change(f"the conditional of {name} is the model's", by_hand, exact))
    return checks


def check_density(
    name: str, model: pm.Model, by_hand: Callable[[State], Array], at: State, normalised: bool = False
) -> Check:
    """Check a closed form against the model's log density at the points ``at``, shaped (point, ...).

    They may differ by a constant, unless ``by_hand`` claims to be the ``normalised`` joint density.
    """
    try:
        pair = by_hand(at), _log_joint(Density.of(model), at)
    except (KeyError, ValueError):
        return Check.that(name, False, advice=_STALE)
    ours, exact = ([value, np.zeros_like(value) if normalised else np.roll(value, 1)] for value in pair)
    return _same_change(name, ours, exact)


_STALE = "The model differs from the one this was derived for. Derive it again, or remove it."


def _same_change(name: str, by_hand: list[Array], exact: list[Array]) -> Check:
    with np.errstate(invalid="ignore"):
        gap = np.max(np.abs((by_hand[0] - by_hand[1]) - (exact[0] - exact[1])))
    # Only rounding separates them, and it grows with the size of the log densities.
    size = np.abs(np.nan_to_num([*by_hand, *exact], posinf=0, neginf=0)).max()
    check = Check.close(name, gap, 0, 1e-6 + 1e-11 * size, "the PyMC model's log density")
    return check if check.status == "pass" else replace(check, note=_STALE)


def _log_joint(density: Density, values: State) -> Array:
    """The model's log density on the variables' own scale."""
    points = density.unconstrain(values)
    return np.sum([term.reshape(len(points), -1).sum(axis=1) for term in density.factors(points).values()], axis=0)


def _lengths(chains: int, draws: int, burn_in: int, thin: int) -> str:
    thinning = f" (one step in {thin} kept)" if thin > 1 else ""
    return f"{chains} chains of {draws:,} draws{thinning} after {burn_in:,} of burn-in"
