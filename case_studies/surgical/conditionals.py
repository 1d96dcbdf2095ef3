"""The full conditionals of the two hierarchies, for the Gibbs sampler."""

from typing import Any

import numpy as np
from scipy.special import gammaln

import clinbayes as cb
from case_studies.surgical.models import DEATHS, HOSPITALS, OPERATIONS
from clinbayes.priors import Beta, Gamma, Normal

N = len(HOSPITALS)
VAGUE_PRECISION = 1e-6  # of the prior on mu
VAGUE_SHAPE = VAGUE_RATE = 0.001  # of the prior on tau
BEST_STEP = 2.4  # of a random walk in one dimension, in SDs


def log_odds_given(s: cb.State) -> cb.Unnormalised:
    """Binomial times normal has no name, so the log odds take a Metropolis step, sized by their information."""
    mu, tau = s["mu"][:, None], s["tau"][:, None]

    def log_density(log_odds: Any) -> Any:
        binomial = DEATHS * log_odds - OPERATIONS * np.log1p(np.exp(log_odds))
        return binomial - tau / 2 * (log_odds - mu) ** 2

    return cb.Unnormalised(log_density, BEST_STEP / np.sqrt(tau + DEATHS + 1))


def mu_given(s: cb.State) -> Normal:
    """The mean of the log odds."""
    precision = N * s["tau"] + VAGUE_PRECISION
    return Normal(s["tau"] * s["log_odds"].sum(axis=1) / precision, precision**-0.5)


def tau_given(s: cb.State) -> Gamma:
    """The precision of the log odds."""
    squares = ((s["log_odds"] - s["mu"][:, None]) ** 2).sum(axis=1)
    return Gamma(VAGUE_SHAPE + N / 2, VAGUE_RATE + squares / 2)


def to_model(s: cb.State) -> tuple[cb.State, Any]:
    """The PyMC model has the standard scores z. The second result is the log Jacobian of that change."""
    z = (s["log_odds"] - s["mu"][:, None]) * np.sqrt(s["tau"][:, None])
    return {"mu": s["mu"], "tau": s["tau"], "z": z}, N / 2 * np.log(s["tau"])


LOGIT_CONDITIONALS = cb.Conditionals(
    {"log_odds": log_odds_given, "mu": mu_given, "tau": tau_given},
    start=lambda n, rng: {"log_odds": rng.normal(-2, 1, (n, N)), "mu": rng.normal(-2, 1, n), "tau": np.ones(n)},
    to_model=to_model,
)


def shape_given(other: Any, log_shares: Any) -> cb.Unnormalised:
    """The conditional of a (or of b) in the beta hierarchy."""
    total = log_shares.sum(axis=1)
    return cb.Unnormalised(lambda x: N * (gammaln(x + other) - gammaln(x)) + x * (total - 1), positive=True)


BETA_CONDITIONALS = cb.Conditionals(
    {
        "p": lambda s: Beta(s["a"][:, None] + DEATHS, s["b"][:, None] + OPERATIONS - DEATHS),
        "a": lambda s: shape_given(s["b"], np.log(s["p"])),
        "b": lambda s: shape_given(s["a"], np.log1p(-s["p"])),
    },
    start=lambda n, rng: {"p": rng.random((n, N)), "a": rng.uniform(0.5, 5, n), "b": rng.uniform(0.5, 20, n)},
)
