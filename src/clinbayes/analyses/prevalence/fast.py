"""The posterior of the prevalence under several priors, from one table of its likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, log_expit, logit, logsumexp, ndtr, softmax

from clinbayes.analyses.prevalence.data import Survey
from clinbayes.analyses.prevalence.likelihood import REACH, integrand, log_density
from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Estimate, Grid, Mapped
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.priors import Prior
from clinbayes.workflow.fit import FastPath, Fit, Priors
from clinbayes.workflow.guard import same_model

TOLERANCE = 5e-4  # on any cumulative probability of the prevalence
_MOST_NODES, _MOST_ROUNDS = 1500, 40
_CELL_ERROR = 3e-5  # a cell's mass times the bend of the log likelihood in it, beyond which it is halved
_REPLICATES, _PREVALENCES = 8, 48  # of the joint posterior
_PLASTIC_STEPS = np.array([0.7548777, 0.5698403])  # they fill a square evenly


def nested_integration(survey: Survey, panel: Sequence[Prior]) -> FastPath[Survey]:
    """The fast path for the priors of a panel. Only the first gets the joint posterior with the test's rates."""
    table = _Table(survey, panel)

    def solve(_: Survey, priors: Priors, settings: Settings) -> Posterior:
        logit_posterior = _update(priors["prevalence"], *table.nodes)
        if priors["prevalence"] == panel[0]:
            return _joint(survey, logit_posterior, *table.nodes, settings.rng())
        return Posterior("Numerical integration.", marginals={"prevalence": Mapped.expit(logit_posterior)})

    return FastPath("nested integration", solve, _guard)


def _guard(survey: Survey, fit: Fit) -> list[Check]:
    def joint(draws: Mapping[str, Array]) -> Array:
        return fit.priors["prevalence"].logpdf(draws["prevalence"]) + log_density(survey, draws)

    return same_model(fit, joint)


@dataclass(frozen=True)
class _Table:
    survey: Survey
    priors: Sequence[Prior]

    @cached_property
    def nodes(self) -> tuple[Array, Array]:
        """Logits of the prevalence and their log likelihoods, dense wherever any of the posteriors lies."""
        for prior in self.priors:
            if prior.cdf(1e-300) + prior.sf(expit(REACH)) > 1e-4:
                raise InputError(f"The prior {prior} piles its mass on 0 or 1. Use beta shapes of 0.3 or more.")
        z, heights = np.empty(0), np.empty(0)
        new = np.unique(np.r_[np.linspace(-REACH, REACH, 18), np.linspace(-6, 6, 13)])
        for _ in range(_MOST_ROUNDS):
            _, _, terms = integrand(self.survey, new, np.full((2, new.size), 0.5))
            z, order = np.unique(np.r_[z, new], return_index=True)
            heights = np.r_[heights, logsumexp(terms, axis=1)][order]
            new = self._midpoints_of_coarse_cells(z, heights)
            if not new.size or z.size > _MOST_NODES:
                break
        return z, heights

    def _midpoints_of_coarse_cells(self, z: Array, heights: Array) -> Array:
        """A cell is coarse if it has mass in or beside it, and a straight line fits the log likelihood badly there."""
        own_masses = np.max([np.diff(_update(prior, z, heights).cdf(z)) for prior in self.priors], axis=0)
        masses = np.convolve(own_masses, np.ones(3), "same")
        kinks = np.pad(np.abs(np.diff(np.diff(heights) / np.diff(z))), 1)
        coarse = masses * np.maximum(kinks[1:], kinks[:-1]) * np.diff(z) > _CELL_ERROR
        return (z[1:] + z[:-1])[coarse] / 2


def _logit(p: Numeric) -> Array:
    return np.clip(logit(np.clip(p, 0, 1)), -700, REACH)


def _update(prior: Prior, z: Array, heights: Array) -> Grid:
    """The posterior of the prevalence's logit, from the log likelihood at the nodes ``z``."""
    parts = getattr(prior, "components", [prior])
    quantiles = [_logit(part.ppf(ndtr(np.linspace(-7, 7, 141)))) for part in parts]
    jumps = [_logit(part.support) + side for part in parts for side in (-1e-9, 1e-9)]

    def log_posterior(x: Array) -> Array:
        return prior.logpdf(expit(x)) + log_expit(x) + log_expit(-x) + np.interp(x, z, heights)

    return Grid.fit(log_posterior, np.concatenate([z, *quantiles, *jumps]))


def _joint(survey: Survey, marginal: Grid, z: Array, heights: Array, rng: np.random.Generator) -> Posterior:
    """Shifted rules at fresh prevalences give the joint posterior, and must find the same likelihood."""
    offsets = (np.arange(_REPLICATES)[:, None] + rng.random()) / _REPLICATES
    fresh = np.maximum(marginal.ppf((np.arange(_PREVALENCES) + offsets) / _PREVALENCES).ravel(), -REACH)
    shift = (np.arange(_PREVALENCES) * _PLASTIC_STEPS[:, None, None] + rng.random((2, _REPLICATES, 1))) % 1
    true, false, terms = integrand(survey, fresh, shift.reshape(2, -1))
    terms -= np.interp(fresh, z, heights)[:, None]

    masses = softmax(logsumexp(terms, axis=1))[np.argsort(fresh)]
    error = np.abs(np.cumsum(masses - 1 / masses.size)).max() + marginal.error
    weights = softmax(terms).reshape(_REPLICATES, -1)
    prevalence = np.broadcast_to(expit(fresh)[:, None], terms.shape)
    points = {"prevalence": prevalence, "sensitivity": true, "specificity": 1 - false}
    return Posterior(
        "Nested numerical integration.",
        {name: values.reshape(_REPLICATES, -1) for name, values in points.items()},
        np.where(weights > 1e-14, weights, 0),
        {"prevalence": Mapped.expit(marginal)},
        checks=(Check.close("integration error", error, 0, TOLERANCE, "The change on moving every node."),),
        log_evidence=Estimate(marginal.log_integral, error),
    )
