"""What every engine returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Empirical, Estimate, Probability, Summary
from clinbayes.core.errors import InputError
from clinbayes.core.settings import SEED, IntervalKind


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """A joint posterior as points, as exact marginals, or both. ``posterior[name]`` is one quantity's law.

    Attributes
    ----------
    method
        A sentence that says how it was computed.
    values
        By variable, arrays of shape (chain, draw, ...), or (replicate, point, ...) if there are ``weights``.
    marginals
        Laws known exactly, which take precedence over the points.
    dims, coords
        Names of the variables' own axes, and the labels along them. An element is ``"theta[A]"``, or
        ``"theta[0]"`` on an axis with no labels.
    stats
        A sampler's statistics, by chain and draw.
    checks
        The engine's verdict on its own work.
    """

    method: str
    values: Mapping[str, Array] = field(default_factory=dict)
    weights: Array | None = None
    marginals: Mapping[str, Distribution] = field(default_factory=dict)
    dims: Mapping[str, Sequence[str]] = field(default_factory=dict)
    coords: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    stats: Mapping[str, Array] = field(default_factory=dict)
    checks: tuple[Check, ...] = ()
    log_evidence: Estimate | None = None

    @property
    def ok(self) -> bool:
        """Whether no check failed."""
        return all(check.status != "fail" for check in self.checks)

    @property
    def sampled(self) -> bool:
        """Whether the points are draws by chain."""
        return bool(self.values) and self.weights is None

    @cached_property
    def _laws(self) -> dict[str, dict[str, Distribution]]:
        """By variable, the law of each of its elements."""
        laws: dict[str, dict[str, Distribution]] = {}
        for variable, values in self.values.items():
            shape = values.shape[2:]
            axes = [*self.dims.get(variable, ()), *[""] * len(shape)]
            labels = [self.coords.get(axis, range(size)) for axis, size in zip(axes, shape, strict=False)]
            names = (f"{variable}[{', '.join(map(str, at))}]" if at else variable for at in product(*labels))
            laws[variable] = {
                name: Empirical(values[:, :, *index], self.weights)
                for name, index in zip(names, np.ndindex(shape), strict=True)
            }
        for name, law in self.marginals.items():
            laws.setdefault(name.partition("[")[0], {})[name] = law
        return laws

    def names(self, *variables: str) -> list[str]:
        """The scalar quantities in these variables, or in all of them."""
        names: list[str] = []
        for variable in variables or self._laws:
            if variable not in self._laws:
                self[variable]  # refuses anything but an element's name
            names += self._laws.get(variable, [variable])
        return names

    def __getitem__(self, name: str) -> Distribution:
        elements = self._laws.get(name.partition("[")[0], {})
        if name in elements:
            return elements[name]
        choices = list(elements or self._laws)
        raise InputError(f"{name!r} is not one number of this posterior. Try {', '.join(choices[:12])}.")

    def points(self, name: str) -> Array:
        """One quantity's draws, shaped (chain, draw), or its points if there are ``weights``."""
        law = self[name]
        if not isinstance(law, Empirical):
            raise InputError(f"{name!r} is known exactly, not by points.")
        return law.values

    def summary(self, name: str, level: float = 0.95, interval: IntervalKind = "eti") -> Summary:
        """The median, interval, mean, sd and mode of one quantity."""
        return self[name].summary(level, interval)

    def probability(self, name: str, *, below: float | None = None, above: float | None = None) -> Probability:
        """The probability that a quantity is under ``below``, over ``above``, or both, with its error."""
        return self[name].probability(below=below, above=above)

    def derive(self, **values: Array) -> Self:
        """Add quantities computed point by point from ``values``."""
        return replace(self, values={**self.values, **values})

    def thinned(self, burn_in: int = 0, thin: int = 1) -> Self:
        """Drop the first ``burn_in`` draws of each chain, then keep one in ``thin``."""
        if not self.sampled or thin < 1 or not 0 <= burn_in < next(iter(self.values.values())).shape[1]:
            raise InputError("Thinning needs draws, a burn-in shorter than the chains, and a thin of 1 or more.")
        values, stats = ({k: v[:, burn_in::thin] for k, v in part.items()} for part in (self.values, self.stats))
        return replace(self, values=values, stats=stats)

    def resample(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        """Equally weighted joint draws, by variable, with the draw as the first axis."""
        if not self.values:
            return {name: law.sample(rng, size) for name, law in self.marginals.items()}
        shape = next(iter(self.values.values())).shape[:2]
        total = np.cumsum(np.ones(shape) if self.weights is None else self.weights)
        # Stratified, so that every draw of a chain is used before any is used twice.
        chosen = np.searchsorted(total, (rng.permutation(size) + rng.random()) / size * total[-1], "right")
        return {name: values[np.unravel_index(chosen, shape)] for name, values in self.values.items()}

    @cached_property
    def draws(self) -> Any:
        """ArviZ's DataTree. A posterior that was not sampled gives 4 x 1,000 independent draws from it."""
        from arviz_base import from_dict

        values = dict(self.values)
        if not self.sampled:
            flat = self.resample(4000, np.random.default_rng(SEED))
            values = {name: draws.reshape(4, 1000, *draws.shape[1:]) for name, draws in flat.items()}
        return from_dict(
            {"posterior": values} | ({"sample_stats": dict(self.stats)} if self.stats else {}),
            dims={name: list(axes) for name, axes in self.dims.items() if name in values},
            coords={axis: list(labels) for axis, labels in self.coords.items()},
            check_conventions=False,
        )

    def __repr__(self) -> str:
        failed = "".join(f"\nFAILED {check.name}" for check in self.checks if check.status == "fail")
        return f"<Posterior of {', '.join(self._laws)}. {self.method}{failed}>"
