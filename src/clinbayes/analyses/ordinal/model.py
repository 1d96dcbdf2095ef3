"""The proportional-odds model, built by Bambi, and its posterior."""

import warnings
from dataclasses import replace
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from clinbayes.analyses.ordinal.data import Patients
from clinbayes.core.arrays import Array
from clinbayes.core.posterior import Posterior
from clinbayes.engines.quadrature import MAX_PARAMETERS, integrate
from clinbayes.engines.tensor.density import Density
from clinbayes.priors import Normal, Prior

COVARIATE_PRIOR = Normal(0, 2)
TOLERANCE = 1e-3


def model(data: Patients, prior: Prior) -> pm.Model:
    """Bambi's cumulative logit model, with rows that stand for any number of patients."""
    arms, levels = len(data.arms), len(data.levels)

    def thresholds(name: str) -> Any:
        # Broken off one by one, the levels' probabilities (for an average patient) have a uniform Dirichlet prior.
        log_above = pt.log1p(-pm.Beta("hazard", 1, np.arange(levels - 1, 0, -1))).cumsum()
        return pm.Deterministic(name, pt.log1mexp(log_above) - log_above)

    def counted(name: str, eta: Any, threshold: Any, observed: Array, **_: Any) -> Any:
        # F(upper) - F(lower) = F(upper) (1 - F(lower)) (1 - exp(lower - upper)), with no difference to lose digits.
        k = np.arange(levels)
        lower = threshold[np.maximum(k - 1, 0)] - 1e3 * (k == 0)
        upper = threshold[np.minimum(k, levels - 2)] + 1e3 * (k == levels - 1)
        odds = pt.exp(eta)
        tails = (1 + odds * pt.exp(-upper)[observed]) * (1 + pt.exp(lower)[observed] / odds)
        terms = pt.log1mexp(lower - upper)[observed] - pt.log(tails)
        return pm.Potential(name, (pm.Data("count", data.count.astype(float)) * terms).sum())

    # Names are kept out of the formula, so that they can change nothing.
    predictors = {"treated": np.eye(arms)[data.arm, 1:] - 1 / arms} | ({"covariates": data.x} if data.terms else {})
    priors = {
        "threshold": bmb.Prior("Dirichlet", dist=thresholds),
        "I(treated)": bmb.Prior("Given", dist=lambda *_, **__: prior.to_pymc("log_or", shape=arms - 1)),
    }
    if data.terms:
        priors["I(covariates)"] = bmb.Prior(
            "Normal", dist=lambda *_, **__: COVARIATE_PRIOR.to_pymc("slope", shape=data.x.shape[1])
        )
    likelihood = bmb.Likelihood("Counted", params=["eta", "threshold"], parent="eta", dist=counted)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        built = bmb.Model(
            f"level ~ 0 + {' + '.join(f'I({name})' for name in predictors)}",
            pd.DataFrame({"level": data.level}),
            bmb.Family("counted_cumulative", likelihood, {"eta": "identity"}),
            priors,
            auto_scale=False,
            extra_namespace=predictors,
        )
        built.build()
    pymc_model = built.backend.model
    pymc_model.deterministics.remove(pymc_model["eta"])  # a number for each row and draw is too much to keep
    return pymc_model


def fit(data: Patients, prior: Prior, seed: int) -> Posterior:
    """Integrate the model if it is small enough, and otherwise sample it."""
    density = Density(model(data, prior))
    found = integrate(density, seed=seed, tolerance=TOLERANCE) if density.size <= MAX_PARAMETERS else None
    if not (found and found.ok):
        from clinbayes.engines.nuts import sample

        found = sample(density, seed=seed)
    if not data.terms:
        return found
    found = found.derive(covariate_log_or=found.values["slope"] @ np.transpose([*data.terms.values()]))
    return replace(
        found, dims={**found.dims, "covariate_log_or": ["term"]}, coords={**found.coords, "term": [*data.terms]}
    )
