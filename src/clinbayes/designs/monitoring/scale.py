"""The measure that a design's effects are stated on, and which direction of it is benefit."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from clinbayes.core.arrays import Numeric
from clinbayes.core.distributions import Distribution
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction, require_positive
from clinbayes.priors.chances import require_efficacy

_LABELS = {
    "or": "odds ratio",
    "rr": "risk ratio",
    "rd": "risk difference",
    "hr": "hazard ratio",
    "md": "difference in means",
    "efficacy": "efficacy",
    "risk": "risk",  # of a single arm
    "mean": "mean",  # of a single arm
}
_LEAST_RATIO, _MOST_RATIO = 0.05, 20
_LARGEST_LOG = 500


@dataclass(frozen=True)
class Measure:
    """A ``measure`` of treatment against control, or a single arm's risk or mean against a ``benchmark``.

    If the outcome is ``harmful``, lower is better.
    """

    measure: str
    harmful: bool
    benchmark: float = 0.0

    @property
    def label(self) -> str:
        """For example ``odds ratio``. The risk of something good is called a rate."""
        return "response rate" if self.measure == "risk" and not self.harmful else _LABELS[self.measure]

    @property
    def a_label(self) -> str:
        """For example ``an odds ratio``."""
        return f"{'an' if self.label[0] in 'aeiou' else 'a'} {self.label}"

    @property
    def name(self) -> str:
        """A shorter label, as in ``P(HR < 1)``."""
        return self.measure.upper() if len(self.measure) == 2 else self.label

    @property
    def arm_noun(self) -> str:
        """What one arm's true value is called."""
        return "risk" if self.is_binary else "mean"

    @property
    def is_ratio(self) -> bool:
        """Whether a prior on the effect is on its logarithm."""
        return self.measure in ("or", "rr", "hr")

    @property
    def is_binary(self) -> bool:
        """Whether the data are counts of patients with an event."""
        return self.measure in ("or", "rr", "rd", "risk")

    @property
    def is_one_arm(self) -> bool:
        """Whether there is a benchmark in place of a control arm."""
        return self.measure in ("risk", "mean")

    @property
    def unit(self) -> str:
        """What a trial's size counts."""
        return {"hr": "events", "efficacy": "cases"}.get(self.measure, "patients")

    @property
    def no_effect(self) -> float:
        """The effect of a treatment that does nothing."""
        return 1.0 if self.is_ratio else self.benchmark

    @property
    def sign(self) -> int:
        """The direction of benefit."""
        return -1 if self.harmful else 1

    @property
    def side(self) -> str:
        """The direction of benefit, as in ``P(HR < 1)``."""
        return "<" if self.harmful else ">"

    @property
    def beyond(self) -> str:
        """The direction of benefit, in a word."""
        return "below" if self.harmful else "above"

    def named(self, effect: float) -> str:
        """For example ``an odds ratio of 0.75``."""
        return f"{self.a_label} of {written(effect)}"

    def is_better(self, effect: float, than: float) -> bool:
        """Whether one effect is better than another, by more than rounding."""
        return bool(self.sign * (effect - than) > 1e-9 * max(abs(effect), abs(than)))

    def allows_loss(self, margin: float) -> bool:
        """Whether this margin makes a test of non-inferiority."""
        return self.is_better(self.no_effect, margin)

    def link(self, effect: Numeric) -> Numeric:
        """An effect on the scale of its prior."""
        return np.log(effect) if self.is_ratio else effect

    def unlink(self, linked: Numeric) -> Numeric:
        """The inverse of `link`."""
        return np.exp(np.clip(linked, -_LARGEST_LOG, _LARGEST_LOG)) if self.is_ratio else linked

    def good(self, value: Numeric) -> Numeric:
        """An arm's risk or mean, turned so that higher is better. Turning it twice gives it back."""
        return self.is_binary - value if self.harmful else value

    def better(self, effect: Distribution, than: float) -> float:
        """The probability of a better effect than this."""
        return float(effect.cdf(than) if self.harmful else effect.sf(than))

    def treated(self, control: Numeric, effect: Numeric) -> Numeric:
        """The risk, mean or log hazard on treatment. A risk stops at 0 or 1."""
        match self.measure:
            case "or":
                return expit(logit(control) + np.log(effect))
            case "rr":
                return np.minimum(control * effect, 1)
            case "rd":
                return np.clip(control + effect, 0, 1)
            case "risk":
                return np.clip(effect + np.zeros_like(control), 0, 1)
        return control + self.link(effect)

    def between(self, control: Numeric, treatment: Numeric) -> Numeric:
        """The inverse of `treated`: the effect that takes one arm to the other."""
        match self.measure:
            case "or":
                return np.exp(logit(treatment) - logit(control))
            case "rr":
                return treatment / control
            case "risk":
                return treatment
        return self.unlink(treatment - control)

    def require(self, effect: float, what: str) -> float:
        """Refuse an effect that is impossible, or that was surely meant on another scale."""
        if self.measure == "efficacy":
            return require_efficacy(effect, what)
        if self.measure == "risk":
            return require_fraction(effect, what)
        if self.is_ratio and not _LEAST_RATIO <= require_positive(effect, f"{what} ({self.label})") < _MOST_RATIO:
            raise InputError(
                f"{what} is a ratio from {_LEAST_RATIO} to under {_MOST_RATIO}, not {effect:g}; it is no percentage or "
                "logarithm."
            )
        if self.measure == "rd" and not abs(effect) < 1:
            raise InputError(f"{what} is a difference of risks, between -1 and 1: for 5 points write 0.05.")
        if not np.isfinite(effect):
            raise InputError(f"{what} must be a finite number.")
        return float(effect)

    def require_arm(self, value: float, arm: str) -> float:
        """Refuse an impossible true risk or mean."""
        return require_fraction(value, f"A risk on {arm}") if self.is_binary else self.require(value, "A mean")


def written(value: float) -> str:
    """To three significant figures, or in full if it was typed with up to five."""
    digits = 5 if np.isclose(float(f"{value:.5g}"), value, rtol=1e-9, atol=0) else 3
    return f"{float(f'{value:.{digits}g}'):zg}"
