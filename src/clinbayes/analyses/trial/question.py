"""What the user asks of a trial."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction, require_positive
from clinbayes.workflow.decisions import two_losses
from clinbayes.workflow.quantities import Side

# Beyond these ratios or their inverses, a number is far more likely a risk difference or a percentage.
MAX_THRESHOLD, MAX_MARGIN = 10, 3


@dataclass(frozen=True)
class Question:
    """What counts as benefit, and how much of it matters."""

    measure: str
    harmful: bool
    thresholds: tuple[float, ...]
    expected: float | None
    certainty: float
    margin: tuple[float, float] | None  # on the log ratio
    loss: tuple[float, ...] | None

    @classmethod
    def of(
        cls,
        measure: str,
        outcome: str,
        threshold: float | Sequence[float],
        expected: float | None,
        certainty: float,
        margin: float | None,
        loss: Sequence[float] | None,
    ) -> Self:
        """Validate the user's choices."""
        if outcome not in ("harmful", "desirable"):
            raise InputError(f"The outcome is 'harmful' or 'desirable', not {outcome!r}.")
        harmful = outcome == "harmful"
        if expected is not None and not _is_benefit(require_positive(expected, "The expected ratio"), harmful):
            raise InputError(
                f"An expected ratio of {expected:g} is no benefit for a {outcome} outcome. Give a ratio "
                f"{'below' if harmful else 'above'} 1, or set the outcome to {'desirable' if harmful else 'harmful'}."
            )
        if require_fraction(certainty, "The certainty") <= 0.5:
            raise InputError(f"The certainty must be above 0.5, not {certainty:g}.")
        ratios = [1.0, *np.atleast_1d(threshold), *([expected] if expected else [])]
        thresholds = tuple(dict.fromkeys(map(_threshold, ratios)))
        return cls(measure, harmful, thresholds, expected, certainty, _margin(margin), two_losses(loss))

    @property
    def side(self) -> Side:
        """The side of a threshold on which the treatment does better."""
        return "<" if self.harmful else ">"


def _is_benefit(ratio: float, harmful: bool) -> bool:
    return ratio < 1 if harmful else ratio > 1


def _threshold(ratio: float) -> float:
    require_positive(ratio, "A threshold (a ratio, not its logarithm)")
    if ratio > MAX_THRESHOLD:
        raise InputError(
            f"A threshold or expected effect is a ratio of up to {MAX_THRESHOLD}. For {ratio:g}% write {ratio / 100:g}."
        )
    if ratio <= 1 / MAX_THRESHOLD:
        raise InputError(
            f"A threshold or expected effect is a ratio above {1 / MAX_THRESHOLD:g}, not a difference of risks. "
            f"For a relative reduction of {100 * ratio:g}% write {1 - ratio:g}."
        )
    return float(ratio)


def _margin(ratio: float | None) -> tuple[float, float] | None:
    """The log ratios that count as no effect."""
    if ratio is None:
        return None
    if ratio == 1 or not 1 / MAX_MARGIN < ratio <= MAX_MARGIN:
        raise InputError(
            f"The margin is a ratio near 1, between 1/{MAX_MARGIN} and {MAX_MARGIN}, not a difference of risks or a "
            f"percentage, so it cannot be {ratio:g}. For ratios within 10% of no effect, write --margin 1.1."
        )
    half = abs(float(np.log(ratio)))
    return -half, half
