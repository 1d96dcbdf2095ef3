"""The counts of four end points, their two models, and the closed form and conditionals of the template's."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

import clinbayes as cb
from clinbayes.priors import HalfNormal, Normal
from clinbayes.templates import meta_analysis as template

# The template's file has the estimates for acute rejection, to six decimals. These counts give them, and the others.
STUDIES = list(cb.read_data(template.FILE, template.COLUMNS).study)
PATIENTS = [(61, 20), (28, 28), (18, 12), (54, 54), (36, 36), (50, 34)]  # on the antagonist, and on control
EVENTS: dict[str, list[tuple[int, int] | None]] = {  # None: not reported
    "Acute rejection": [(14, 15), (16, 19), (3, 8), (9, 29), (4, 11), (0, 3)],
    "Steroid-resistant rejection": [(2, 4), None, None, (4, 6), None, (1, 4)],
    "Lymphoproliferative disease": [None, None, (0, 0), (1, 0), (1, 1), None],
    "Death": [(4, 3), None, None, (1, 3), (4, 3), (2, 3)],
}
MU_PRIOR, TAU_PRIOR = Normal(0, 4), HalfNormal(0.5)  # the template's, on the log odds ratio


def counts(endpoint: str) -> pd.DataFrame:
    """The studies that report an end point, with metafor's column names."""
    rows = [
        (study, events[0], patients[0], events[1], patients[1])
        for study, events, patients in zip(STUDIES, EVENTS[endpoint], PATIENTS, strict=True)
        if events
    ]
    return pd.DataFrame(rows, columns=["study", "ai", "n1i", "ci", "n2i"])


def estimates(endpoint: str) -> pd.DataFrame:
    """Those studies' log odds ratios and standard errors, as the template reads them."""
    table = counts(endpoint)
    estimate, se, _ = cb.effects.log_odds_ratio(*table[["ai", "n1i", "ci", "n2i"]].to_numpy().T)
    return pd.DataFrame({"study": pd.Categorical(table.study, table.study), "estimate": estimate, "se": se})


def model(endpoint: str, priors: Any = None) -> pm.Model:
    """The template's model, which states its own priors."""
    return template.model(estimates(endpoint))


def common_model(endpoint: str) -> pm.Model:
    """One effect for all studies."""
    data = estimates(endpoint)
    with pm.Model() as common:
        pm.Normal("y", MU_PRIOR.to_pymc("mu"), data.se.to_numpy(), observed=data.estimate)
    return common


def by_hand(endpoint: str) -> tuple[cb.Conditionals, Any]:
    """The Gibbs sampler's conditionals, and the log density that they and the closed form assume."""
    data = estimates(endpoint)
    y, weight = data.estimate.to_numpy(), data.se.to_numpy() ** -2

    def log_likelihood(mu: Any, tau: Any, z: Any) -> Any:
        residuals = y - mu[:, None] - tau[:, None] * z
        return -0.5 * residuals**2 @ weight

    def z_given(s: cb.State) -> Normal:
        mu, tau = s["mu"][:, None], s["tau"][:, None]
        precision = 1 + weight * tau**2
        return Normal(weight * tau * (y - mu) / precision, precision**-0.5)

    def mu_given(s: cb.State) -> Any:
        weighted_mean = (y - s["tau"][:, None] * s["z"]) @ weight / weight.sum()
        return cb.normal_normal(MU_PRIOR, weighted_mean, weight.sum() ** -0.5)[0]

    def tau_given(s: cb.State) -> cb.Unnormalised:
        return cb.Unnormalised(lambda tau: TAU_PRIOR.logpdf(tau) + log_likelihood(s["mu"], tau, s["z"]), positive=True)

    def start(n: int, rng: np.random.Generator) -> cb.State:
        return {"mu": rng.normal(size=n), "tau": TAU_PRIOR.sample(rng, n), "z": rng.normal(size=(n, len(y)))}

    def log_density(s: cb.State) -> Any:
        log_prior = MU_PRIOR.logpdf(s["mu"]) + TAU_PRIOR.logpdf(s["tau"]) - 0.5 * (s["z"] ** 2).sum(axis=1)
        return log_prior + log_likelihood(**s)

    return cb.Conditionals({"z": z_given, "mu": mu_given, "tau": tau_given}, start), log_density


def is_the_model(endpoint: str, fit: cb.Fit) -> list[cb.Check]:
    """The closed form must be of the PyMC model's density."""
    conditionals, log_density = by_hand(endpoint)
    points = conditionals.start(16, fit.settings.rng())
    return [cb.check_density("the closed form is the model's", fit.model, log_density, points)]
