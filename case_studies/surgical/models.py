"""The counts, and their models from one rate for all to a rate for each."""

from typing import Any

import pymc as pm

import clinbayes as cb
from clinbayes.priors import Beta, Gamma, Normal
from clinbayes.templates import surgical as template

DATA = cb.read_data(template.FILE, template.COLUMNS)
HOSPITALS, DEATHS, OPERATIONS = list(DATA.hospital), DATA.deaths.to_numpy(), DATA.operations.to_numpy()
CRUDE, POOLED = DEATHS / OPERATIONS, DEATHS.sum() / OPERATIONS.sum()

UNIFORM = Beta(1, 1)
VAGUE = Normal(0, 1000), Gamma(0.001, 0.001)  # BUGS's priors on the mean and precision of the log odds
MODERATE = Normal(0, 1.7), Gamma(1, 0.1)  # ours, for Bayes factors: near uniform on the rate, and sigma near 0.4


def common_rate() -> pm.Model:
    """One rate for every hospital."""
    with pm.Model(coords={"hospital": HOSPITALS}) as common:
        p = pm.Beta("p", 1, 1)
        pm.Binomial("deaths", n=OPERATIONS, p=p, observed=DEATHS, dims="hospital")
    return common


def independent_rates(prior: cb.Prior = UNIFORM) -> pm.Model:
    """A rate for each hospital, from a fixed prior: no hospital tells us anything about another."""
    with pm.Model(coords={"hospital": HOSPITALS}) as independent:
        p = prior.to_pymc("p", dims="hospital")
        pm.Binomial("deaths", n=OPERATIONS, p=p, observed=DEATHS, dims="hospital")
    return independent


def beta_hierarchy() -> pm.Model:
    """The rates' beta distribution is learnt too, under the course's priors."""
    with pm.Model(coords={"hospital": HOSPITALS}) as hierarchy:
        a, b = pm.Exponential("a", lam=1), pm.Exponential("b", lam=1)
        pm.Deterministic("population", a / (a + b))
        p = pm.Beta("p", a, b, dims="hospital")
        pm.Binomial("deaths", n=OPERATIONS, p=p, observed=DEATHS, dims="hospital")
    return hierarchy


def logit_normal(priors: tuple[cb.Prior, cb.Prior] = VAGUE) -> pm.Model:
    """The template's model, with priors on the mean mu and the precision tau of the log odds."""
    on_mu, on_tau = priors

    def mu_and_sigma() -> tuple[Any, Any]:
        return on_mu.to_pymc("mu"), pm.Deterministic("sigma", on_tau.to_pymc("tau") ** -0.5)

    return template.model(DATA, mu_and_sigma)
