"""What the user asks of a trial."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from clinbayes.analyses.trial.measures import DIFFERENCES, MEASURES, EffectScale
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction, require_positive
from clinbayes.workflow.decisions import two_losses
from clinbayes.workflow.quantities import Side

# Beyond these ratios or their inverses, a number is far more likely a risk difference or a percentage.
MAX_THRESHOLD, MAX_MARGIN = 10, 3


@dataclass(frozen=True)
class QuestionOptions:
    """The options that state the question, as they were given."""

    outcome: str | None
    threshold: float | Sequence[float]
    expected: float | None
    certainty: float
    equivalence: float | None
    noninferiority: float | None
    loss: Sequence[float] | None


@dataclass(frozen=True)
class Question:
    """What counts as benefit, and how much of it matters. All values are of the ``measure``.

    Unless the question is ``directed``, nobody has said whether the outcome is good or bad, so the report speaks of a
    decrease or an increase, and not of benefit or harm. The direction is ``guessed`` if an option needs one and
    the data have no usual one. The first threshold is always no effect.
    """

    measure: str
    scale: EffectScale
    harmful: bool
    directed: bool
    guessed: bool
    thresholds: tuple[float, ...]
    expected: float | None
    certainty: float
    equivalent: tuple[float, float] | None
    worst_tolerated: float | None
    loss: tuple[float, ...] | None

    @classmethod
    def of(cls, measure: str, scale: EffectScale, asked: QuestionOptions, directed: bool = True) -> Self:
        """Validate the user's choices."""
        if asked.outcome not in ("harmful", "desirable", None):
            raise InputError(f"The outcome is 'harmful' or 'desirable', not {asked.outcome!r}.")
        harmful = asked.outcome != "desirable"
        needs_direction = any(each is not None for each in (asked.expected, asked.noninferiority, asked.loss))
        guessed = needs_direction and not (directed or asked.outcome or asked.expected)
        directed = bool(directed or asked.outcome or needs_direction)
        if require_fraction(asked.certainty, "The certainty") <= 0.5:
            raise InputError(f"The certainty must be above 0.5, not {asked.certainty:g}.")
        expected = [] if asked.expected is None else [_expected(measure, asked.expected, harmful)]
        worst = None if asked.noninferiority is None else _worst_tolerated(measure, asked.noninferiority, harmful)
        stated = [_threshold(measure, each) for each in (*np.atleast_1d(asked.threshold), *expected)]
        thresholds = tuple(dict.fromkeys([no_effect(measure), *([] if worst is None else [worst]), *stated]))
        equivalent = None if asked.equivalence is None else _equivalent(measure, asked.equivalence)
        loss = two_losses(asked.loss)
        return cls(
            measure,
            scale,
            harmful,
            directed,
            guessed,
            thresholds,
            asked.expected,
            asked.certainty,
            equivalent,
            worst,
            loss,
        )

    @property
    def concerns(self) -> list[str]:
        """A concern if the answer rests on a direction that nobody stated."""
        worse = "a higher value" if self.measure == "md" else "the event"
        return [
            f"The outcome was not stated to be harmful or desirable, so {worse} is taken as bad for the patient. If it "
            "is good, the answer is wrong, and the analysis must be repeated with the outcome set to desirable."
        ] * self.guessed

    @property
    def name(self) -> str:
        """The measure in words."""
        return MEASURES[self.measure]

    @property
    def is_ratio(self) -> bool:
        return self.measure not in DIFFERENCES

    @property
    def doubted(self) -> float | None:
        """The non-inferiority margin as a value of the model's effect, if there is one on that scale."""
        if self.worst_tolerated is None or self.scale.name != self.name:
            return None
        return float(np.log(self.worst_tolerated)) if self.is_ratio else self.worst_tolerated

    @property
    def side(self) -> Side | None:
        """The side of a threshold on which the treatment does better, if that is known."""
        return None if not self.directed else "<" if self.harmful else ">"

    def conclusion(self, below: bool) -> str:
        """What it means for the patient that the treatment lowers the outcome, or raises it."""
        if not self.directed:
            return "a decrease" if below else "an increase"
        return "benefit" if below == self.harmful else "harm"


def no_effect(measure: str) -> float:
    """A measure's value if the arms do equally well."""
    return 0.0 if measure in DIFFERENCES else 1.0


def _expected(measure: str, value: float, harmful: bool) -> float:
    null, kind = no_effect(measure), "difference" if measure in DIFFERENCES else "ratio"
    if null:
        require_positive(value, "The expected ratio")
    if not (value < null if harmful else value > null):
        raise InputError(
            f"An expected {kind} of {value:g} is no benefit for a {'harmful' if harmful else 'desirable'} outcome. "
            f"Give a {kind} {'below' if harmful else 'above'} {null:g}, or set the outcome to "
            f"{'desirable' if harmful else 'harmful'}."
        )
    return value


def _threshold(measure: str, value: float) -> float:
    if measure in DIFFERENCES:
        return _difference(measure, value, "A threshold or expected effect")
    require_positive(value, "A threshold (a ratio, not its logarithm)")
    if value > MAX_THRESHOLD:
        raise InputError(
            f"A threshold or expected effect is a ratio of up to {MAX_THRESHOLD}. For {value:g}% write {value / 100:g}."
        )
    if value <= 1 / MAX_THRESHOLD:
        raise InputError(
            f"A threshold or expected effect is a ratio above {1 / MAX_THRESHOLD:g}, not a difference of risks. "
            f"For a relative reduction of {100 * value:g}% write {1 - value:g}; for a difference, use --measure rd."
        )
    return float(value)


def _difference(measure: str, value: float, what: str) -> float:
    if not np.isfinite(value):
        raise InputError(f"{what} must be a finite number, not {value:g}.")
    if measure == "rd" and not abs(value) < 1:
        raise InputError(
            f"{what} is a difference of risks, between -1 and 1. For {value:g} points write {value / 100:g}."
        )
    return float(value)


def _worst_tolerated(measure: str, margin: float, harmful: bool) -> float:
    """The value of the measure beyond which the treatment is inferior."""
    outcome, other = ("harmful", "desirable") if harmful else ("desirable", "harmful")
    if measure in DIFFERENCES:
        if _difference(measure, margin, "The non-inferiority margin") == 0 or (harmful and margin < 0):
            raise InputError(
                f"A margin of {margin:g} tolerates no loss for a {outcome} outcome. Give the largest difference that "
                f"is acceptable, as a positive number, or set the outcome to {other}."
            )
        return abs(margin) if harmful else -abs(margin)
    if not (1 < margin <= MAX_THRESHOLD if harmful else 1 / MAX_MARGIN < margin < 1):
        raise InputError(
            f"For a {outcome} outcome the non-inferiority margin is a ratio {'above' if harmful else 'below'} 1, such "
            f"as {1.25 if harmful else 0.8}, so it cannot be {margin:g}. Set the outcome to {other} if it is."
            + " For a difference of risks, use --measure rd."
            * (measure in ("rr", "or"))
        )
    return float(margin)


def _equivalent(measure: str, margin: float) -> tuple[float, float]:
    """The values of the measure that count as no effect."""
    if measure in DIFFERENCES:
        half = require_positive(abs(_difference(measure, margin, "The equivalence margin")), "The equivalence margin")
        return -half, half
    if margin == 1 or not 1 / MAX_MARGIN < margin <= MAX_MARGIN:
        raise InputError(
            f"The equivalence margin is a ratio near 1, between 1/{MAX_MARGIN} and {MAX_MARGIN}, not a difference of "
            f"risks or a percentage, so it cannot be {margin:g}. For ratios within 10% of no effect, write "
            "--equivalence 1.1."
        )
    return min(margin, 1 / margin), max(margin, 1 / margin)
