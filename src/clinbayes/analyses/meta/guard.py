"""The comparison of the numerical integration with the PyMC model.

The engines integrate most of the model's variables out, so values are made up for those around the posterior's.
"""

import numpy as np

from clinbayes.analyses.meta import likelihoods
from clinbayes.analyses.meta.fast import MetaQuestion
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.engines.hierarchy import Population
from clinbayes.engines.normal_linear import Jeffreys, OnPrecision
from clinbayes.priors import Normal
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.guard import POINTS, same_model


def compare(question: MetaQuestion, fit: Fit) -> list[Check]:
    """The engines' density is of tau and theta, and the model's is of z and perhaps of the precision."""
    studies, rng, tau_prior = question.studies, fit.settings.rng(), fit.priors["tau"]
    points, beta = _points(question, fit, rng)
    tau, theta = points["tau"], points["theta"]
    log_density = len(studies) * np.log(tau) + Normal(0, 1).logpdf(points["z_new"])
    if isinstance(tau_prior, OnPrecision):
        points["tau_precision"] = tau**-2.0
        log_density += 3 * np.log(tau)
    if studies.likelihood == "normal":
        log_density += tau_prior.logpdf(tau, studies.se) if isinstance(tau_prior, Jeffreys) else tau_prior.logpdf(tau)
        log_density += question.engine.log_density(tau, beta, theta)
    else:
        mu, at_average = beta[:, 0], theta - beta[:, 1:] @ studies.design[:, 1:].T
        log_density += Population(question.mu_prior, tau_prior).log_density(mu, tau, at_average)
        log_density += sum(prior.logpdf(x) for prior, x in zip(question.slope_priors, beta.T[1:], strict=True))
        of_counts, baselines = likelihoods.at_points(question.modelled.studies, question.likelihood, theta, rng)
        log_density, points = log_density + of_counts, points | baselines
    if studies.standardised:
        of_risks, differences = question.standardised.at_points(points, rng)
        log_density, points = log_density + of_risks, points | differences
    return same_model(fit, lambda _: log_density, points)


def _points(question: MetaQuestion, fit: Fit, rng: np.random.Generator) -> tuple[dict[str, Array], Array]:
    """The variables of the population, and (mu, *slopes) by point."""
    studies, drawn = question.modelled.studies, fit.posterior.resample(POINTS, rng)
    # Far from the scale of the data, tau would cost z its digits.
    of_tau, reach = fit.posterior["tau"], studies.se.max() + np.ptp(studies.estimate)
    low, high = of_tau.cdf(np.array([1e-3 * studies.se.min(), reach]))
    tau = of_tau.ppf(rng.uniform(low, high, POINTS) if low < high else rng.random(POINTS))
    mu, z, z_new = drawn[question.studies.centre], rng.normal(size=(POINTS, len(studies))), rng.normal(size=POINTS)
    points, beta = {question.studies.centre: mu, "tau": tau, "z": z, "z_new": z_new}, mu[:, None]
    if studies.contrasts:
        slopes = np.linalg.solve([*studies.contrasts.values()], drawn["effect"].T).T
        points, beta = points | {"slopes": slopes, "effect": drawn["effect"]}, np.column_stack([mu, slopes])
    return points | {"theta": beta @ studies.design.T + tau[:, None] * z, "prediction": mu + tau * z_new}, beta
