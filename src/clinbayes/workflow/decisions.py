"""From a posterior to a choice: the estimate or action with the least expected loss."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from clinbayes.core.arrays import Array, Numeric, bisect, zoom_to_maximum
from clinbayes.core.distributions import Distribution, Empirical
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction, require_positive


@dataclass(frozen=True)
class Asymmetric:
    """A loss of ``under`` for each unit by which the estimate is too low, and ``over`` for each unit too high."""

    under: float
    over: float


@dataclass(frozen=True)
class Decision:
    """The best ``action``, and every action's expected loss."""

    action: str
    expected_loss: Mapping[str, float]


def two_losses(loss: Sequence[float] | None) -> tuple[float, float] | None:
    """Validate an analysis's optional pair of costs."""
    if loss is None:
        return None
    if len(loss) != 2:
        raise InputError("The loss is two costs, as in --loss 3 1.")
    return require_positive(loss[0], "A loss"), require_positive(loss[1], "A loss")


def best_estimate(
    distribution: Distribution,
    loss: Literal["quadratic", "absolute", "zero-one"] | Asymmetric | Callable[[float, Array], Array] = "quadratic",
) -> float:
    """The estimate that minimises the expected loss: the mean, median, mode, a quantile, or by search.

    A user's own ``loss(estimate, truths)`` takes an array of true values.

    Examples
    --------
    >>> from clinbayes.priors import Uniform
    >>> best_estimate(Uniform(0, 1), Asymmetric(under=3, over=1))
    0.75
    """
    match loss:
        case "quadratic":
            if (mean := distribution.moments()[0]) is None:
                raise InputError("This distribution has no mean, so quadratic loss has no minimum. Use absolute loss.")
            return mean
        case "absolute":
            return float(distribution.ppf(0.5))
        case "zero-one":
            return distribution.mode()
        case Asymmetric(under, over):
            return float(
                distribution.ppf(require_positive(under, "A loss") / (under + require_positive(over, "A loss")))
            )
    if not callable(loss):
        raise InputError(f"The loss is 'quadratic', 'absolute', 'zero-one', Asymmetric or a function, not {loss!r}.")
    truths, masses = distribution.nodes(20_001)

    def gain(estimates: Array) -> Array:
        return np.array([-(loss(estimate, truths) @ masses) for estimate in estimates])

    # Among the quantiles first, since a loss may have several minima; the ends reach beyond them all.
    candidates = distribution.ppf(np.r_[1e-9, np.linspace(0.005, 0.995, 100), 1 - 1e-9])
    candidates = np.r_[candidates[0] - np.ptp(candidates), candidates, candidates[-1] + np.ptp(candidates)]
    with np.errstate(all="ignore"):
        best = int(np.nanargmax(gain(candidates)))
        if best in (0, len(candidates) - 1):
            raise InputError("The expected loss keeps falling far outside the distribution. Check the loss function.")
        return float(zoom_to_maximum(gain, candidates[best - 1], candidates[best + 1], points=9, rounds=12))


def best_action(truth: Distribution | Mapping[str, Array], losses: Mapping[str, Callable[[Any], Numeric]]) -> Decision:
    """The action with the least expected loss.

    ``truth`` is one quantity's distribution, or joint draws as `Posterior.resample` gives them. Each action's function
    takes an array of true values, or those draws, and returns the losses.
    """
    values, masses = truth.nodes(20_001) if isinstance(truth, Distribution) else (truth, None)
    expected = {}
    for action, loss in losses.items():
        each = np.asarray(loss(values), float)
        expected[action] = float(np.average(each, weights=masses) if each.ndim else each)
    if not expected or np.isnan(list(expected.values())).any():
        raise InputError("Give one or more actions, each with a loss that is defined for every true value.")
    return Decision(min(expected, key=expected.__getitem__), expected)


def credible_set(distribution: Distribution, level: float = 0.95) -> list[tuple[float, float]]:
    """The smallest set with this probability: one interval around each mode that is high enough."""
    require_fraction(level, "The level")
    if isinstance(distribution, Empirical) and distribution.discrete:
        levels, masses = distribution.levels()
        order = np.argsort(-masses, kind="stable")
        chosen = np.sort(levels[order[: np.searchsorted(masses[order].cumsum(), level) + 1]])
        return [(float(run[0]), float(run[-1])) for run in np.split(chosen, np.flatnonzero(np.diff(chosen) > 1) + 1)]
    cells = 4000
    with np.errstate(all="ignore"):
        edges = distribution.ppf(np.array([0.0, 1.0]))
        middles = distribution.ppf((np.arange(cells) + 0.5) / cells)
        heights = distribution.logpdf(middles)
        cut = np.quantile(heights, 1 - level)
        inside = heights >= cut - 1e-9
        # Two neighbouring quantiles may sit either side of a nearly empty gap.
        joined = inside[:-1] & inside[1:] & (distribution.logpdf((middles[:-1] + middles[1:]) / 2) >= cut - 1e-9)
        starts, ends = np.flatnonzero(inside & ~np.r_[False, joined]), np.flatnonzero(inside & ~np.r_[joined, False])
        if len(starts) == 1:
            return [distribution.interval(level, "hdi")]
        # Each end is where the density crosses the cut, at most halfway across a gap; or where the support ends.
        halfway = (middles[:-1] + middles[1:]) / 2
        before = np.r_[max(edges[0], 2 * middles[0] - middles[-1]), np.where(inside[:-1], halfway, middles[:-1])]
        after = np.r_[np.where(inside[1:], halfway, middles[1:]), min(edges[-1], 2 * middles[-1] - middles[0])]
        lower = bisect(lambda x: distribution.logpdf(x) - cut, before[starts], middles[starts])
        upper = bisect(lambda x: cut - distribution.logpdf(x), middles[ends], after[ends])
    return list(zip(lower.tolist(), upper.tolist(), strict=True))
