"""What every engine returns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import InitVar, dataclass, field, replace
from functools import cached_property
from itertools import islice, product
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Empirical, Estimate, Mapped, Probability, Summary
from clinbayes.core.errors import InputError
from clinbayes.core.points import RESAMPLED, Deferred, Resampled, Variables, Weighted, stratified
from clinbayes.core.settings import SEED, IntervalKind

type OfPoints = Callable[[Mapping[str, Array]], Array]

_EXPORTED = (4, 1000)  # the chains and draws that ArviZ gets of a posterior that was not sampled
_MOST_EXPORTED_CELLS = 2**25
_SUGGESTIONS = 12


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """A joint posterior as draws, as exact marginals, or both. ``posterior[name]`` is one quantity's distribution.

    Attributes
    ----------
    method
        A sentence that says how it was computed.
    values
        By variable, equally weighted joint draws of shape (chain, draw, ...), whatever the engine.
    weights
        For the constructor alone: the weights of ``values`` that are points shaped (replicate, point, ...). Those
        points are kept in `weighted`, where they give the summaries, and ``values`` become draws from them.
    marginals
        Distributions known exactly, which take precedence over the points.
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
    weights: InitVar[Array | None] = None
    marginals: Mapping[str, Distribution] = field(default_factory=dict)
    dims: Mapping[str, Sequence[str]] = field(default_factory=dict)
    coords: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    stats: Mapping[str, Array] = field(default_factory=dict)
    checks: tuple[Check, ...] = ()
    log_evidence: Estimate | None = None

    def __post_init__(self, weights: Array | None) -> None:
        if weights is not None:
            object.__setattr__(self, "values", Resampled(Weighted(Variables(self.values), weights), {}))

    @property
    def ok(self) -> bool:
        """Whether no check failed."""
        return all(check.status != "fail" for check in self.checks)

    @property
    def sampled(self) -> bool:
        """Whether the draws come from chains, and not from weighted points."""
        return bool(self.values) and self.weighted is None

    @property
    def weighted(self) -> Weighted | None:
        """The ``points`` and ``weights`` of a numerical integral or of a reweighting."""
        return self.values.source if isinstance(self.values, Resampled) else None

    @property
    def effective_size(self) -> float:
        """Kish's effective number of weighted points, or the number of draws. It ignores autocorrelation."""
        if self.weighted:
            return self.weighted.effective_size
        return float(np.prod(self._values.leading)) if self.values else np.inf

    @cached_property
    def _values(self) -> Variables:
        return self.values if isinstance(self.values, Variables) else Variables(self.values)

    @cached_property
    def _exact(self) -> dict[str, list[str]]:
        """By variable, the names of its exact marginals."""
        names: dict[str, list[str]] = {}
        for name in self.marginals:
            names.setdefault(name.partition("[")[0], []).append(name)
        return names

    @cached_property
    def _known(self) -> dict[str, Empirical]:
        return {}

    @property
    def variables(self) -> list[str]:
        """The names of the variables, each of which is one number or an array of them."""
        return list(dict.fromkeys([*self.values, *self._exact]))

    def _elements(self, variable: str) -> Iterator[tuple[str, tuple[int, ...]]]:
        """The name and index of each element of a variable that has draws."""
        if variable not in self.values:
            return
        shape = self._values.shape(variable)
        axes = [*self.dims.get(variable, ()), *[""] * len(shape)]
        labels = [self.coords.get(axis, range(size)) for axis, size in zip(axes, shape, strict=False)]
        for at, index in zip(product(*labels), np.ndindex(shape), strict=True):
            yield f"{variable}[{', '.join(map(str, at))}]" if at else variable, index

    def _index(self, name: str) -> tuple[str, tuple[int, ...]]:
        """The variable that holds a quantity, and the quantity's place in it."""
        variable = name if name in self.values else name.partition("[")[0]
        for element, index in self._elements(variable):
            if element == name:
                return variable, index
        own = [element for element, _ in islice(self._elements(variable), _SUGGESTIONS)]
        choices = (own or self._exact.get(variable) or self.variables)[:_SUGGESTIONS]
        raise InputError(f"{name!r} is not one number of this posterior. Try {', '.join(choices)}.")

    def names(self, *variables: str) -> list[str]:
        """The scalar quantities in these variables, or in all of them."""
        names: list[str] = []
        for variable in variables or self.variables:
            if variable in self.values or variable in self._exact:
                drawn = [name for name, _ in self._elements(variable)]
                names += dict.fromkeys([*drawn, *self._exact.get(variable, ())])
            else:
                self[variable]  # refuses anything but an element's name
                names.append(variable)
        return names

    def __getitem__(self, name: str) -> Distribution:
        if name in self.marginals:
            return self.marginals[name]
        if name not in self._known:
            variable, index = self._index(name)
            if self.weighted and variable in self.weighted.points:
                self._known[name] = Empirical(self.weighted.points.element(variable, index), self.weighted.weights)
            else:
                source_size = self.weighted.effective_size if self.weighted else np.inf
                self._known[name] = Empirical(self._values.element(variable, index), source_size=source_size)
        return self._known[name]

    def points(self, name: str) -> Array:
        """One quantity's equally weighted draws, shaped (chain, draw)."""
        if name in self.marginals and name.partition("[")[0] not in self.values:
            raise InputError(f"{name!r} is known exactly, not by draws.")
        return self._values.element(*self._index(name))

    def summary(self, name: str, level: float = 0.95, interval: IntervalKind = "eti") -> Summary:
        """The median, interval, mean, sd and mode of one quantity."""
        return self[name].summary(level, interval)

    def probability(self, name: str, *, below: float | None = None, above: float | None = None) -> Probability:
        """The probability that a quantity is under ``below``, over ``above``, or both, with its error."""
        return self[name].probability(below=below, above=above)

    def derive(self, **quantities: Array | OfPoints) -> Self:
        """Add quantities: arrays computed draw by draw from ``values``, or functions of such a mapping.

        A function is applied to the weighted points where there are any, and so keeps an integral's precision.
        """
        if not isinstance(self.values, Resampled):
            added = {name: each(self.values) if callable(each) else each for name, each in quantities.items()}
            return replace(self, values=self._values | added)
        source, extra = self.values.source, dict(self.values.extra)
        points = Variables(source.points)
        for name, each in quantities.items():
            if callable(each):
                extra.pop(name, None)
                points.entries[name] = each(source.points)
            elif np.shape(each)[:2] == RESAMPLED:
                extra[name] = each
            else:
                raise InputError(f"{name!r} must be computed from `values`, which are shaped {RESAMPLED}.")
        return replace(self, values=Resampled(source.with_points(points, without=extra), extra))

    def reweighted(self, log_ratio: OfPoints) -> "Posterior":
        """The posterior under another prior, given log(new prior / old prior) as a function of the variables.

        The function takes arrays with two leading axes, and returns one number for each point. Judge the result by
        its `effective_size`. It has none of the old exact marginals, checks or evidence.
        """
        if self.weighted:
            points, before = self.weighted.points, self.weighted.weights
        else:
            points = self._values if self.values else self._in_chains(RESAMPLED)
            before = np.ones(points.leading)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_weights = np.where(before > 0, np.log(before) + log_ratio(points), -np.inf)
        if not np.isfinite(log_weights.max()):
            raise InputError("The new prior's density is undefined in this posterior, or zero throughout it.")
        method = f"{self.method} Reweighted for another prior."
        return Posterior(method, points, softmax(log_weights), dims=self.dims, coords=self.coords)

    def thinned(self, burn_in: int = 0, thin: int = 1) -> Self:
        """Drop the first ``burn_in`` draws of each chain, then keep one in ``thin``."""
        if not self.sampled or thin < 1 or not 0 <= burn_in < self._values.leading[1]:
            raise InputError("Thinning needs draws, a burn-in shorter than the chains, and a thin of 1 or more.")
        kept = np.s_[:, burn_in::thin]
        return replace(self, values=self._values.take(kept), stats={k: v[kept] for k, v in self.stats.items()})

    def resample(self, size: int, rng: np.random.Generator) -> Mapping[str, Array]:
        """Equally weighted joint draws, by variable, with the draw as the first axis."""
        if not self.values:
            return _joint_draws(self.marginals, size, rng)
        points, weights = self._values, None
        if isinstance(self.values, Resampled) and not self.values.extra:
            points, weights = self.values.source.points, self.values.source.weights
        chosen = stratified(np.ones(points.leading) if weights is None else weights, size, rng)
        drawn = points.take(np.unravel_index(chosen, points.leading))
        return drawn if any(isinstance(entry, Deferred) for entry in drawn.entries.values()) else dict(drawn)

    def _in_chains(self, shape: tuple[int, int]) -> Variables:
        size = shape[0] * shape[1]
        return Variables(self.resample(size, np.random.default_rng(SEED))).take(np.arange(size).reshape(shape))

    @cached_property
    def draws(self) -> Any:
        """ArviZ's DataTree. A posterior that was not sampled gives 4 x 1,000 joint draws from it.

        A Deterministic that would take more than 256 MB is left out; ``values`` still gives it.
        """
        from arviz_base import from_dict

        if self.values and (missing := [name for name in self._exact if name not in self.values]):
            raise ValueError(f"This posterior knows {', '.join(missing)} exactly, but its joint draws lack it.")
        drawn = self._values if self.sampled else self._in_chains(_EXPORTED)
        values = {
            name: drawn[name]
            for name, entry in drawn.entries.items()
            if not isinstance(entry, Deferred) or np.prod(drawn.leading + entry.shape) <= _MOST_EXPORTED_CELLS
        }
        return from_dict(
            {"posterior": values} | ({"sample_stats": dict(self.stats)} if self.stats and self.sampled else {}),
            dims={name: list(axes) for name, axes in self.dims.items() if name in values},
            coords={axis: list(labels) for axis, labels in self.coords.items()},
            check_conventions=False,
        )

    def __repr__(self) -> str:
        failed = "".join(f"\nFAILED {check.name}" for check in self.checks if check.status == "fail")
        return f"<Posterior of {', '.join(self.variables)}. {self.method}{failed}>"


def _joint_draws(marginals: Mapping[str, Distribution], size: int, rng: np.random.Generator) -> dict[str, Array]:
    """Draws from marginals alone, which determine a joint distribution only as one quantity on several scales."""
    drawn: dict[int, Array] = {}

    def draw(distribution: Distribution) -> Array:
        if isinstance(distribution, Mapped):
            with np.errstate(over="ignore", divide="ignore"):
                return distribution.forward(draw(distribution.base))
        if id(distribution) not in drawn:
            drawn[id(distribution)] = distribution.sample(rng, size)
        return drawn[id(distribution)]

    draws = {name: draw(distribution) for name, distribution in marginals.items()}
    if len(drawn) > 1:
        raise ValueError(f"This posterior knows {', '.join(marginals)} only one at a time, so it has no joint draws.")
    return draws
