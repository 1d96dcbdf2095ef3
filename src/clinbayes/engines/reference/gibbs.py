"""Reference Gibbs sampling, in NumPy, with chains as the first axis. It sees only callables.

Each sweep draws every variable in turn from its distribution given all the others (Gelfand and Smith 1990, JASA
85:398). Where that distribution has no name, one Metropolis step takes its place: Metropolis-within-Gibbs.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from clinbayes.core.arrays import Array, Numeric
from clinbayes.engines.reference.metropolis import accepts

BURN_IN = 300
_ACCEPTANCE = 0.44  # the best rate for a random walk in one dimension

type State = Mapping[str, Array]  # by variable, arrays shaped (chain, ...)


class Conditional(Protocol):
    """A distribution with one set of parameters per chain, such as ``Normal(mean, sd)`` of arrays."""

    def sample(self, rng: np.random.Generator) -> Array: ...

    def logpdf(self, x: Array) -> Array: ...


@dataclass(frozen=True)
class Unnormalised:
    """A conditional known up to a constant, element by element, which a random walk updates.

    The walk starts with sd ``step`` (on the log scale if ``positive``), and is tuned during burn-in.
    """

    logpdf: Callable[[Array], Array]
    step: Numeric = 1.0
    positive: bool = False


@dataclass(frozen=True)
class Conditionals:
    """A model's full conditionals, derived by hand.

    Attributes
    ----------
    laws
        By variable, a function from the current state to its conditional distribution.
    start
        From the number of chains and a generator, a scattered first state.
    to_model
        Needed if the PyMC model is parametrised differently: from a state, the values of the model's free
        variables and, by chain, the log determinant of their Jacobian with respect to the state.
    """

    laws: Mapping[str, Callable[[State], Conditional | Unnormalised]]
    start: Callable[[int, np.random.Generator], State]
    to_model: Callable[[State], tuple[State, Numeric]] = lambda state: (state, 0.0)


def gibbs_sweeps(
    conditionals: Conditionals, chains: int, draws: int, burn_in: int, rng: np.random.Generator, thin: int = 1
) -> dict[str, Array]:
    """Return each variable's draws, shaped (chain, draw, ...)."""
    state = dict(conditionals.start(chains, rng))
    stretch: dict[str, Numeric] = dict.fromkeys(state, 1.0)
    kept = {name: np.empty((draws, *value.shape)) for name, value in state.items()}
    for sweep in range(-burn_in, draws * thin):
        for name, given in conditionals.laws.items():
            conditional = given(state)
            if isinstance(conditional, Unnormalised):
                state[name], moved = _walk(conditional, state[name], stretch[name], rng)
                if sweep < 0:
                    stretch[name] = stretch[name] * np.exp(moved.mean(axis=0) - _ACCEPTANCE)
            else:
                state[name] = conditional.sample(rng)
        if sweep >= 0:
            for name, value in state.items():
                kept[name][sweep // thin] = value
    return {name: values.swapaxes(0, 1) for name, values in kept.items()}


def _walk(conditional: Unnormalised, x: Array, stretch: Numeric, rng: np.random.Generator) -> tuple[Array, Array]:
    jump = conditional.step * stretch * rng.standard_normal(x.shape)
    with np.errstate(all="ignore"):
        y, hastings = (x * np.exp(jump), jump) if conditional.positive else (x + jump, 0)
        moved = accepts(conditional.logpdf(y) - conditional.logpdf(x) + hastings, rng)
    return np.where(moved, y, x), moved
