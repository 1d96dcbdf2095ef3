"""The studies of one meta-analysis, and the scale of their effects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from clinbayes.core.arrays import Array, Numeric
from clinbayes.tables import effects

MEASURES = {
    "or": "odds ratio",
    "rr": "risk ratio",
    "hr": "hazard ratio",
    "irr": "rate ratio",
    "ratio": "ratio",  # of a kind that the data do not name
    "rd": "risk difference",
    "md": "mean difference",
    "smd": "standardised mean difference",
}
RATIOS = ("or", "rr", "hr", "irr", "ratio")

# By form of raw data, the measures that it gives. The first is the default.
FORMULAS: dict[str, dict[str, Any]] = {
    "means": {"md": effects.mean_difference, "smd": effects.hedges_g},
    "rates": {"irr": effects.log_rate_ratio},
    "counts": {"or": effects.log_odds_ratio, "rr": effects.log_risk_ratio, "rd": effects.risk_difference},
}


@dataclass(frozen=True, eq=False)
class Studies:
    """Estimates on the analysis scale, which is the logarithm for a ratio.

    ``arms`` has a row for each argument of the ``form``'s formulas, or none. ``measure`` is empty if unknown.
    """

    labels: Sequence[str]
    estimate: Array
    se: Array
    corrected: Array
    arms: Array
    form: str
    measure: str

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, places: Array) -> Self:
        """The studies at these places."""
        parts = {name: getattr(self, name)[..., places] for name in ("estimate", "se", "corrected", "arms")}
        return replace(self, labels=[self.labels[i] for i in places], **parts)

    @property
    def ratio(self) -> bool:
        return self.measure in RATIOS

    @property
    def name(self) -> str:
        return MEASURES.get(self.measure, "effect")

    @property
    def scale(self) -> str:
        """What mu, tau and the priors are measured in."""
        return "log " * self.ratio + self.name

    @property
    def patients(self) -> float | None:
        rows = {"counts": [1, 3], "means": [2, 5]}.get(self.form)
        return float(self.arms[rows].sum()) if rows else None

    @property
    def typical_variance(self) -> float:
        """The within-study variance that I² compares tau² with (Higgins and Thompson 2002)."""
        if len(self) == 1:
            return float(self.se[0] ** 2)
        weights = self.se**-2.0
        return float((len(self) - 1) * weights.sum() / (2 * weights[1:] @ np.cumsum(weights)[:-1]))

    def shown(self, value: Numeric) -> Numeric:
        """A value of the analysis scale as it is reported."""
        return np.exp(np.clip(value, -700, 700)) if self.ratio else value

    def arm_texts(self) -> dict[str, list[str]]:
        """Each arm's raw data, by heading."""
        if not self.arms.size:
            return {}
        pattern = "{:.4g} ({:.3g}), {:.0f}" if self.form == "means" else "{:.0f}/{:.10g}"
        halves = zip(("Treatment", "Control"), np.split(self.arms, 2), strict=True)
        return {name: [pattern.format(*cells) for cells in half.T.tolist()] for name, half in halves}
