"""Closed forms. They take numbers and a prior, never a model, and reach tails such as 1e-42."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy.special import betainc, betaincc, betaln, gammaln, logsumexp, softmax, xlogy

from clinbayes.core.arrays import Numeric
from clinbayes.priors import Beta, Gamma, Improper, Mixture, Normal, Prior, Uniform

type Update = tuple[Prior, Numeric]  # the posterior, and the log evidence (NaN under an improper prior)


def log_choose(total: Numeric, events: Numeric) -> Numeric:
    """The log of the binomial coefficient."""
    return -np.log1p(total) - betaln(events + 1, total - events + 1)


def binomial_tails(events: int, total: int, p: Numeric) -> Numeric:
    """At each ``p``, the chance of so few events or fewer, and of so many or more, on a new first axis."""
    p, misses = np.clip(p, 0, 1), total - events
    at_most = betaincc(events + 1, misses, p) if misses else np.ones_like(p)
    at_least = betainc(events, misses + 1, p) if events else np.ones_like(p)
    return np.array([at_most, at_least])


def is_beta(prior: Prior) -> bool:
    """Whether `beta_binomial` takes this prior."""
    if isinstance(prior, Mixture):
        return all(map(is_beta, prior.components))
    return isinstance(prior, Beta) or prior == Uniform(0, 1)


def beta_binomial(prior: Prior, events: Numeric, total: Numeric) -> Update:
    """Update a beta prior, or a mixture of them, by ``events`` out of ``total``."""
    match prior:
        case Mixture():
            return _mixed(prior, [beta_binomial(part, events, total) for part in prior.components])
        case Uniform(0, 1):
            return beta_binomial(Beta(1, 1), events, total)
        case Beta(a, b):
            after = Beta(a + events, b + total - events)
            return after, log_choose(total, events) + betaln(after.a, after.b) - betaln(a, b)
    raise ValueError(f"{prior} is not conjugate to binomial counts.")


def gamma_poisson(prior: Prior | Improper, events: Numeric, exposure: Numeric) -> Update:
    """Update a gamma prior on a rate, or a mixture of them, by ``events`` over ``exposure``."""
    match prior:
        case Mixture():
            return _mixed(prior, [gamma_poisson(part, events, exposure) for part in prior.components])
        case Improper(float() | int() as power) if np.all(events + power > -1):
            return Gamma(events + power + 1, exposure), np.nan
        case Gamma(shape, rate):
            after = Gamma(shape + events, rate + exposure)
            constants = gammaln(after.shape) - gammaln(shape) + xlogy(shape, rate) - xlogy(after.shape, after.rate)
            return after, constants + xlogy(events, exposure) - gammaln(events + 1)
    raise ValueError(f"{prior} is not conjugate to Poisson counts.")


def normal_normal(prior: Prior | Improper, estimate: Numeric, se: Numeric) -> Update:
    """Update a normal prior, or a mixture of them, by an estimate with a known standard error."""
    match prior:
        case Mixture():
            return _mixed(prior, [normal_normal(part, estimate, se) for part in prior.components])
        case Improper(None):
            return Normal(estimate, se), np.nan
        case Normal(mean, sd):
            trust = sd**2 / (sd**2 + se**2)
            after = Normal(mean + trust * (estimate - mean), se * np.sqrt(trust))
            return after, Normal(mean, np.hypot(sd, se)).logpdf(estimate)
    raise ValueError(f"{prior} is not conjugate to a normal estimate.")


def in_sequence(update: Callable[..., Update], prior: Prior, batches: Iterable[Sequence[float]]) -> list[Update]:
    """Update batch by batch, each posterior the next prior. The log evidence is that of all batches so far."""
    steps: list[Update] = [(prior, 0.0)]
    for batch in batches:
        posterior, evidence = update(steps[-1][0], *batch)
        steps.append((posterior, steps[-1][1] + evidence))
    return steps[1:]


def _mixed(prior: Mixture, updates: list[Update]) -> Update:
    """Each component is updated, and reweighted by how well it predicted the data."""
    components, evidences = zip(*updates, strict=True)
    with np.errstate(divide="ignore"):
        joint = np.log(prior.weights) + evidences
    return Mixture(tuple(map(float, softmax(joint))), components), float(logsumexp(joint))
