"""The births, the closed form of the template's model, and the hierarchy with its conditionals."""

from typing import Any

import numpy as np
import pymc as pm
from scipy.special import gammaln

import clinbayes as cb
from clinbayes.priors import Beta, Gamma
from clinbayes.templates import laplace as template

DATA = cb.read_data(template.FILE, template.COLUMNS)
GIRLS, BIRTHS = int(DATA.girls.sum()), int(DATA.births.sum())
PRIOR = Beta(1, 1)  # the template's, for the closed form
HYPERPRIOR = Gamma(shape=4, rate=0.5)  # the notes do not say whether 0.5 is a rate or a scale


def model(data: Any = DATA, priors: Any = None) -> pm.Model:
    """The template's model, which states its own prior."""
    return template.model(data)


def conjugate(data: Any, priors: Any, settings: cb.Settings) -> cb.Posterior:
    """A beta prior and binomial data give a beta posterior."""
    theta, _ = cb.beta_binomial(priors["theta"], GIRLS, BIRTHS)
    return cb.Posterior("Closed form.", marginals={"theta": theta})


def is_the_model(data: Any, fit: cb.Fit) -> list[cb.Check]:
    """The posterior times the evidence must be the PyMC model's joint density."""
    theta, log_evidence = cb.beta_binomial(fit.priors["theta"], GIRLS, BIRTHS)
    at = {"theta": theta.ppf(np.linspace(0.01, 0.99, 9))}

    def joint(s: cb.State) -> Any:
        return theta.logpdf(s["theta"]) + log_evidence

    return [cb.check_density("the closed form is the model's", fit.model, joint, at, normalised=True)]


CLOSED_FORM = cb.FastPath("closed form", conjugate, is_the_model, uses_pymc=True)


def hierarchy() -> pm.Model:
    """Laplace's model, with priors on the prior's parameters."""
    with pm.Model() as hyperprior:
        theta = pm.Beta("theta", HYPERPRIOR.to_pymc("a"), HYPERPRIOR.to_pymc("b"))
        pm.Binomial("girls", n=BIRTHS, p=theta, observed=GIRLS)
    return hyperprior


def shape_given(other: Any, log_share: Any) -> cb.Unnormalised:
    """The conditional of a (or of b), which has no name and so takes a Metropolis step."""

    def log_density(shape: Any) -> Any:
        return HYPERPRIOR.logpdf(shape) + gammaln(shape + other) - gammaln(shape) + shape * log_share

    return cb.Unnormalised(log_density, positive=True)


CONDITIONALS = cb.Conditionals(
    {
        "theta": lambda s: Beta(s["a"] + GIRLS, s["b"] + BIRTHS - GIRLS),
        "a": lambda s: shape_given(s["b"], np.log(s["theta"])),
        "b": lambda s: shape_given(s["a"], np.log1p(-s["theta"])),
    },
    start=lambda n, rng: {"theta": rng.random(n), "a": HYPERPRIOR.sample(rng, n), "b": HYPERPRIOR.sample(rng, n)},
)
