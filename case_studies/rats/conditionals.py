"""The full conditionals of the linear model with every weight, for the Gibbs sampler."""

from typing import Any

import numpy as np

import clinbayes as cb
from case_studies.rats.models import CENTRE, DAYS, RATS, WEIGHTS
from clinbayes.priors import Gamma, Normal

VAGUE_PRECISION = 1e-6  # of the normal priors
VAGUE_SHAPE = VAGUE_RATE = 0.001  # of the gamma priors

# The sufficient statistics of each rat's regression of its weights y on the centred days x.
X = DAYS - float(CENTRE)
SUM_X, SUM_XX = X.sum(), X @ X
SUM_Y, SUM_XY, SUM_YY = WEIGHTS.sum(axis=1), WEIGHTS @ X, (WEIGHTS**2).sum(axis=1)


def effect_given(s: cb.State, name: str, information: Any, score: Any) -> Normal:
    """A rat's intercept or slope: its own data and the population, each weighted by its precision."""
    noise, between = s["sigma_precision"][:, None], s[f"{name}_sd_precision"][:, None]
    precision = noise * information + between
    return Normal((noise * score + between * s[f"{name}_c"][:, None]) / precision, precision**-0.5)


def centre_given(effects: Any, between: Any) -> Normal:
    """The mean of the intercepts or of the slopes."""
    precision = len(RATS) * between + VAGUE_PRECISION
    return Normal(between * effects.sum(axis=1) / precision, precision**-0.5)


def precision_given(effects: Any, centre: Any) -> Gamma:
    """The precision of the intercepts or of the slopes."""
    squares = ((effects - centre[:, None]) ** 2).sum(axis=1)
    return Gamma(VAGUE_SHAPE + len(RATS) / 2, VAGUE_RATE + squares / 2)


def noise_given(alpha: Any, beta: Any) -> Gamma:
    """The precision of the weights about their lines."""
    fitted_squares = len(DAYS) * alpha**2 + 2 * SUM_X * alpha * beta + SUM_XX * beta**2
    products = alpha * SUM_Y + beta * SUM_XY
    residual_squares = (SUM_YY - 2 * products + fitted_squares).sum(axis=1)
    return Gamma(VAGUE_SHAPE + WEIGHTS.size / 2, VAGUE_RATE + residual_squares / 2)


def start(chains: int, rng: np.random.Generator) -> cb.State:
    """Where the chains begin."""
    effects = {name: np.ones((chains, len(RATS))) for name in ("alpha", "beta")}
    precisions = {f"{name}_precision": np.ones(chains) for name in ("alpha_sd", "beta_sd", "sigma")}
    centres = {"alpha_c": rng.normal(WEIGHTS.mean(), 50, chains), "beta_c": rng.normal(0, 5, chains)}
    return effects | centres | precisions


def to_model(s: cb.State) -> tuple[cb.State, Any]:
    """The PyMC model has the slopes' standard scores z. The second result is the log Jacobian of that change."""
    precision = s["beta_sd_precision"]
    z = (s["beta"] - s["beta_c"][:, None]) * np.sqrt(precision[:, None])
    return {**s, "z": z}, len(RATS) / 2 * np.log(precision)


CONDITIONALS = cb.Conditionals(
    {
        "alpha": lambda s: effect_given(s, "alpha", len(DAYS), SUM_Y - s["beta"] * SUM_X),
        "beta": lambda s: effect_given(s, "beta", SUM_XX, SUM_XY - s["alpha"] * SUM_X),
        "alpha_c": lambda s: centre_given(s["alpha"], s["alpha_sd_precision"]),
        "beta_c": lambda s: centre_given(s["beta"], s["beta_sd_precision"]),
        "alpha_sd_precision": lambda s: precision_given(s["alpha"], s["alpha_c"]),
        "beta_sd_precision": lambda s: precision_given(s["beta"], s["beta_c"]),
        "sigma_precision": lambda s: noise_given(s["alpha"], s["beta"]),
    },
    start,
    to_model=to_model,
)
