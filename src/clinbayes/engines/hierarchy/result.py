"""The engine's posterior, whose parts are computed when they are first asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Estimate, Mapped
from clinbayes.core.points import Deferred, Variables
from clinbayes.core.posterior import OfPoints, Posterior
from clinbayes.engines.hierarchy.draws import draw
from clinbayes.engines.hierarchy.grids import GridNodes
from clinbayes.engines.hierarchy.likelihoods import UnitLikelihoods
from clinbayes.engines.hierarchy.marginals import Smooth, UnitEffects
from clinbayes.engines.hierarchy.search import TOLERANCE, Solution
from clinbayes.engines.hierarchy.units import UnitSums

ADVICE = "The priors may be far too wide or too narrow for these data. Try others."


class Marginals(Mapping[str, Distribution]):
    """Distributions by name, each made on first use."""

    def __init__(self, makers: Mapping[str, Callable[[], Distribution]]) -> None:
        self._makers = makers
        self._make = cache(lambda name: makers[name]())

    def __getitem__(self, name: str) -> Distribution:
        return self._make(name)

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def after(self, others: Mapping[str, Distribution]) -> "Marginals":
        """Other distributions, and then these."""
        return Marginals({name: partial(source.__getitem__, name) for source in (others, self) for name in source})


@dataclass(frozen=True, eq=False)
class ByUnit:
    """Results for all the units at once, in their order."""

    likelihood: UnitLikelihoods
    sums: UnitSums

    @cached_property
    def effects(self) -> UnitEffects:
        """Their marginal posteriors."""
        return UnitEffects(self.sums.surface.table.nodes, self.sums.masses, self.likelihood.kinds)

    def marginals(self, labels: Sequence[Any]) -> Marginals:
        """The same posteriors one by one, as ``theta[label]``."""

        def effect(unit: int) -> Distribution:
            return self.effects.distribution(unit)

        return Marginals({f"theta[{label}]": partial(effect, unit) for unit, label in enumerate(labels)})

    @property
    def outlying(self) -> Array:
        """The probability of being an outlier."""
        return self.sums.outlying[self.likelihood.kinds]

    @property
    def above_mu(self) -> Array:
        """The probability that the effect exceeds mu."""
        return self.sums.above_mu[self.likelihood.kinds]

    @property
    def shares(self) -> Array:
        """The posterior mean shares of the information on mu, which sum to 1."""
        return self.sums.shares[self.likelihood.kinds]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Hierarchy(Posterior):
    """A posterior of ``mu``, ``tau``, ``theta[unit]`` and a new unit's ``prediction``, whose draws are joint.

    ``log_density`` gives the joint log density of the data and of such draws, with every constant.
    """

    units: ByUnit
    log_density: OfPoints
    joint: Callable[[int, np.random.Generator], Variables]

    def resample(self, size: int, rng: np.random.Generator) -> Mapping[str, Array]:
        return self.joint(size, rng)

    def with_scale(self, name: str, variable: str, view: Callable[[Distribution], Mapped]) -> Self:
        """Add a variable on another scale, to the marginals and to the draws. ``view`` is such as `Mapped.exp`."""
        sources = self.names(variable)
        forward = view(self[sources[0]]).forward

        def marginal(source: str) -> Distribution:
            return view(self[source])

        def joint(size: int, rng: np.random.Generator) -> Variables:
            draws = self.joint(size, rng)
            values = draws[variable]
            scaled: Any = Deferred(forward, values, values.shape[1:]) if values.ndim > 1 else forward(values)
            return draws | {name: scaled}

        added = Marginals({name + source.removeprefix(variable): partial(marginal, source) for source in sources})
        dims = {**self.dims, name: self.dims[variable]} if variable in self.dims else self.dims
        return replace(self, marginals=added.after(self.marginals), dims=dims, joint=joint)


def population_posterior(solution: Solution, index: int) -> Posterior:
    """One set of units' posterior of ``mu``, ``tau`` and ``prediction``. A fixed parameter has no marginal."""
    surface = solution.surface
    nodes, mixing, population = surface.table.nodes, surface.mixings[index], surface.population
    makers: dict[str, Callable[[], Distribution]] = {}
    if population.mu:
        makers["mu"] = lambda: Smooth.of(GridNodes(surface.mu, nodes.spacing[surface.at]), mixing.masses.sum(axis=0))
    if population.tau:
        makers["tau"] = partial(surface.tau_distribution, index)
    makers["prediction"] = lambda: Smooth.of(nodes, UnitSums(surface, mixing).new)
    error = solution.error[index]
    return Posterior(
        "Numerical integration by nested quadrature.",
        marginals=Marginals(makers),
        checks=(Check.that("integration error", error < TOLERANCE, error, f"under {TOLERANCE:g}", advice=ADVICE),),
        log_evidence=Estimate(float(surface.log_evidence[index]), float(solution.evidence_error[index])),
    )


def whole_posterior(solution: Solution, likelihood: UnitLikelihoods, labels: Sequence[Any], dim: str) -> Hierarchy:
    """The posterior of the population and of every unit."""
    shared = population_posterior(solution, 0)
    units = ByUnit(likelihood, UnitSums(solution.surface, solution.surface.mixings[0]))

    def joint(size: int, rng: np.random.Generator) -> Variables:
        return Variables(draw(units.sums, shared.marginals.get("tau"), likelihood.kinds, size, rng))

    def log_density(at: Mapping[str, Array]) -> Array:
        prior = solution.surface.population.log_density(at["mu"], at["tau"], at["theta"])
        return prior + likelihood(at["theta"]).sum(axis=-1)

    return Hierarchy(
        shared.method,
        marginals=units.marginals(labels).after(shared.marginals),
        dims={"theta": [dim]},
        coords={dim: labels},
        checks=shared.checks,
        log_evidence=shared.log_evidence,
        units=units,
        log_density=log_density,
        joint=joint,
    )
