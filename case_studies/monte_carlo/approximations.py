"""The normal approximation, ADVI and ABC: nearly exact on half a million births, and rough on twelve hospitals."""

from typing import Any

import numpy as np
import pymc as pm

import clinbayes as cb
from case_studies.monte_carlo.direct import SIZE
from clinbayes.templates import laplace
from clinbayes.templates import monte_carlo as template

PARIS = cb.read_data(laplace.FILE, laplace.COLUMNS)
GIRLS, BIRTHS = PARIS.girls.item(), PARIS.births.item()
HOSPITALS = cb.read_data(template.FILE, template.COLUMNS)
OPERATIONS = HOSPITALS.operations.to_numpy()
DECILES = np.array([0.1, 0.5, 0.9])  # at which an approximation is judged


def births() -> pm.Model:
    """Laplace's model."""
    return laplace.model(PARIS)


def simulated_births() -> pm.Model:
    """The same, with only a way to simulate it."""
    with pm.Model() as simulator:
        theta = pm.Uniform("theta", 0, 1)
        pm.Simulator("girls", lambda rng, p, size: rng.binomial(BIRTHS, p, size), theta, epsilon=80, observed=GIRLS)
    return simulator


def model() -> pm.Model:
    """The template's model of the hospitals. ABC cannot work from the vague priors of BUGS."""
    return template.model(HOSPITALS)


def mean_and_sd(deaths: Any) -> Any:
    """ABC's summary of each data set: its log odds, weighted by the hospitals' sizes."""
    log_odds = np.log((deaths + 0.5) / (OPERATIONS - deaths + 0.5))
    mean = np.average(log_odds, axis=1, weights=OPERATIONS)
    variance = np.average((log_odds - mean[:, None]) ** 2, axis=1, weights=OPERATIONS)
    return np.column_stack([mean, np.sqrt(variance)])


def approximate(model: pm.Model, summary: Any, simulations: int, seed: int) -> dict[str, cb.Posterior]:
    """A model's posterior by each approximation."""
    return {
        "normal": cb.normal_approximation(model, seed=seed),
        "ADVI": cb.variational(model, seed=seed),
        "rejection ABC": cb.abc(model, summary, seed=seed, simulations=simulations),
    }


def on_births(settings: cb.Settings) -> tuple[cb.Table, list[cb.Check]]:
    """Each approximation beside the exact posterior, which it must match."""
    exact, _ = cb.beta_binomial(cb.priors.Beta(1, 1), GIRLS, BIRTHS)
    approximations = approximate(births(), None, 4 * SIZE, settings.seed)
    approximations["Simulator ABC"] = cb.abc(simulated_births(), seed=settings.seed)
    checks = []
    for name, posterior in approximations.items():
        gap = np.abs(posterior["theta"].cdf(exact.ppf(DECILES)) - DECILES).max()
        matches = cb.Check.close("probabilities", gap, 0, 2 / 1000**0.5, "Four errors of 1,000 draws.")
        checks += [check.about(f"Laplace, {name}") for check in (*posterior.checks, matches)]
    posteriors = {"exact": cb.Posterior("", marginals={"theta": exact})} | approximations
    return cb.engines_table(posteriors, ["theta"], settings, "laplace"), checks


def on_hospitals(fit: cb.Fit) -> list[Any]:
    """Each approximation beside the fit, and its verdict on itself."""
    approximations = approximate(fit.model, mean_and_sd, SIZE, fit.settings.seed)
    table = cb.engines_table({fit.engine: fit.posterior} | approximations, ["mu", "sigma"], fit.settings, "surgical")
    verdicts = [f"{name}: {', '.join(map(_verdict, each.checks))}." for name, each in approximations.items()]
    return [table, "On the hospitals each judges itself.", *verdicts]


def _verdict(check: cb.Check) -> str:
    return f"{check.name} {cb.text.number(float(check.observed or 0), 2)} ({check.status})"
