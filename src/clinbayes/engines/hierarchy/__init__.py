"""Units with one effect each, from a common population, by nested quadrature.

    data[i] ~ likelihood(theta[i])        theta[i] ~ Normal(mu, tau), or now and then from a wider distribution

Every likelihood is tabulated on one uneven grid of effects. A matrix product with the population's density
integrates all the effects out, which leaves mu on the same grid and tau on a lattice of its own.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clinbayes.core.posterior import Posterior
from clinbayes.engines.hierarchy.likelihoods import UnitLikelihoods, binomial, normal, poisson, tabulated
from clinbayes.engines.hierarchy.population import Outliers, Population
from clinbayes.engines.hierarchy.result import Hierarchy, population_posterior, whole_posterior
from clinbayes.engines.hierarchy.search import solve

__all__ = [
    "Hierarchy",
    "Outliers",
    "Population",
    "UnitLikelihoods",
    "binomial",
    "fit",
    "fit_subsets",
    "normal",
    "poisson",
    "tabulated",
]


def fit(
    likelihood: UnitLikelihoods, population: Population, labels: Sequence[Any] | None = None, dim: str = "unit"
) -> Hierarchy:
    """The posterior of ``mu``, ``tau``, ``theta[label]`` and ``prediction``. The labels lie along the axis ``dim``."""
    solution = solve(likelihood, population, np.bincount(likelihood.kinds)[:, None].astype(float))
    return whole_posterior(solution, likelihood, range(len(likelihood)) if labels is None else labels, dim)


def fit_subsets(likelihood: UnitLikelihoods, population: Population, included: ArrayLike) -> list[Posterior]:
    """The marginals of ``mu``, ``tau`` and ``prediction`` from each row of ``included``, which has a flag per unit.

    ``1 - np.eye(n)`` leaves each unit out in turn, and ``np.tri(n)`` adds them one by one.
    """
    flags = np.asarray(included, float)
    counts = np.zeros((likelihood.marks.centres.size, len(flags)))
    np.add.at(counts, likelihood.kinds, flags.T)
    solution = solve(likelihood, population, counts)
    return [population_posterior(solution, index) for index in range(len(flags))]
