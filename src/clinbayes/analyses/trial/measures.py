"""The measures of a treatment's effect, and the scale on which a model puts its prior on that effect."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from clinbayes.core.distributions import Distribution, Mapped

MEASURES = {
    "rr": "risk ratio",
    "or": "odds ratio",
    "hr": "hazard ratio",
    "irr": "rate ratio",
    "rd": "risk difference",
    "md": "difference in means",
}
DIFFERENCES = "rd", "md"
# Of an arm's mean outcome, the function whose difference between the arms is the measure, or a ratio's logarithm.
LINKS: dict[str, Any] = {"rr": np.log, "or": logit, "hr": lambda risk: np.log(-np.log1p(-risk)), "irr": np.log}
LINKS |= dict.fromkeys(DIFFERENCES, np.positive)
OF_RISKS = {
    "rr": lambda treated, control: treated / control,
    "or": lambda treated, control: treated / control * (1 - control) / (1 - treated),
    "rd": lambda treated, control: treated - control,
}


@dataclass(frozen=True)
class EffectScale:
    """The log of the ratio with this ``name`` or, given the outcome's ``sd``, the difference in means itself."""

    name: str
    sd: float | None = None

    @property
    def is_ratio(self) -> bool:
        return self.sd is None

    @property
    def variable(self) -> str:
        """The model's name for the effect."""
        return "log_ratio" if self.is_ratio else "md"

    @property
    def meaning(self) -> str:
        return f"log {self.name}" if self.is_ratio else self.name

    @property
    def unit(self) -> float:
        """A large effect."""
        return self.sd or 1

    def shown(self, effect: Any) -> Any:
        """Values of the effect as a reader sees them."""
        return np.exp(effect) if self.is_ratio else effect

    def implied(self, effect: Distribution) -> Distribution:
        """A distribution of the effect as a reader sees it."""
        return Mapped.exp(effect) if self.is_ratio else effect
