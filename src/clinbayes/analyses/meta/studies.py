"""The studies of one meta-analysis, and the scale of their effects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.settings import Settings
from clinbayes.core.text import capital
from clinbayes.tables import effects
from clinbayes.tables.measures import MEASURES, RATIOS

ONE_ARM = ("proportion", "rate")
_LARGEST_LOG = 700


def _log_odds(events: Array, total: Array) -> effects.Effects:
    corrected = (events == 0) | (events == total)
    events, others = events + corrected / 2, total - events + corrected / 2
    return effects.Effects(np.log(events / others), np.sqrt(1 / events + 1 / others), corrected)


def _log_rate(events: Array, time: Array) -> effects.Effects:
    corrected = events == 0
    events = events + corrected / 2
    return effects.Effects(np.log(events / time), events**-0.5, corrected)


# By form of raw data, the measures that it gives. The first is the default.
FORMULAS: dict[str, dict[str, Any]] = {
    "means": {"md": effects.mean_difference, "smd": effects.hedges_g},
    "rates": {"irr": effects.log_rate_ratio},
    "counts": {"or": effects.log_odds_ratio, "rr": effects.log_risk_ratio, "rd": effects.risk_difference},
    "one arm's counts": {"proportion": _log_odds},
    "one arm's rates": {"rate": _log_rate},
}


@dataclass(frozen=True, eq=False)
class Studies:
    """What a model of a meta-analysis is given.

    Attributes
    ----------
    estimate, se, corrected
        Each study alone on the analysis scale, which is the logarithm of a ratio or a rate, the log odds of a
        proportion and Fisher's z of a correlation; and whether 0.5 was added to its counts for this.
    arms
        The raw data, if any: a row for each argument of the ``form``'s formulas, the treatment arm's first.
    measure
        A key of ``MEASURES``, or empty if unknown.
    covariates, contrasts
        The moderators as centred columns, and by name the weights on their slopes of each reported effect.
    """

    labels: Sequence[str]
    estimate: Array
    se: Array
    corrected: Array
    arms: Array
    form: str
    measure: str
    likelihood: str = "normal"
    covariates: Array | None = None
    contrasts: Mapping[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, places: Array) -> Self:
        """The studies at these places."""
        parts = {name: getattr(self, name)[..., places] for name in ("estimate", "se", "corrected", "arms")}
        covariates = None if self.covariates is None else self.covariates[places]
        return replace(self, labels=[self.labels[i] for i in places], covariates=covariates, **parts)

    @property
    def spare(self) -> int:
        """How many studies there are beyond the moderators' effects."""
        return len(self) - len(self.contrasts)

    @property
    def events(self) -> Array:
        """Of counts or rates, by arm and study."""
        return self.arms[::2]

    @property
    def sizes(self) -> Array:
        """The patients or the person-time that the events are among."""
        return self.arms[1::2]

    @property
    def counted(self) -> str:
        """The exact likelihood of the raw data, or nothing if they are not counts of events."""
        return "binomial" if self.form.endswith("counts") else "poisson" if self.form.endswith("rates") else ""

    @property
    def without_events(self) -> Array:
        """The studies whose own ratio is 0/0, unless the likelihood is one that adds 0.5 to their counts."""
        if self.ratio and self.likelihood != "normal":
            return ~self.events.any(axis=0)
        return np.zeros(len(self), bool)

    @property
    def design(self) -> Array:
        """A column of ones, then the covariates."""
        return np.column_stack([np.ones(len(self)), *([] if self.covariates is None else [self.covariates])])

    @property
    def ratio(self) -> bool:
        return self.measure in RATIOS

    @property
    def one_arm(self) -> bool:
        return self.measure in ONE_ARM

    @property
    def in_points(self) -> bool:
        """Whether risk differences are shown in percentage points. Estimates are shown in the file's own unit."""
        return self.measure == "rd" and self.form == "counts"

    @property
    def percent(self) -> bool:
        """Whether values are shown multiplied by 100."""
        return self.measure == "proportion" or self.in_points

    @property
    def logged(self) -> bool:
        return self.ratio or self.measure == "rate"

    @property
    def standardised(self) -> bool:
        """Whether risk differences are reported from a model, and priors, of log odds ratios."""
        return self.likelihood == "binomial" and self.measure == "rd"

    @property
    def centre(self) -> str:
        """The name of the population's mean in the model and among the priors."""
        return "log_or" if self.standardised else "mu"

    @property
    def name(self) -> str:
        return MEASURES.get(self.measure, "effect")

    @property
    def scale(self) -> str:
        """What the estimates are measured in."""
        if self.measure == "cor":
            return "Fisher z"
        return "log odds" if self.measure == "proportion" else "log " * self.logged + self.name

    @property
    def patients(self) -> float | None:
        rows = {"counts": [1, 3], "means": [2, 5], "one arm's counts": [1]}.get(self.form)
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
        if self.measure == "proportion":
            return expit(value)
        if self.measure == "cor":
            return np.tanh(value)
        return np.exp(np.clip(value, -_LARGEST_LOG, _LARGEST_LOG)) if self.logged else value

    def analysed(self, value: Numeric) -> Numeric:
        """A reported value on the analysis scale."""
        if self.measure == "proportion":
            return logit(np.clip(value, 0, 1))
        if self.measure == "cor":
            return logit(np.clip((1 + value) / 2, 0, 1)) / 2
        return np.log(np.maximum(value, 0)) if self.logged else value

    def arm_texts(self, settings: Settings) -> dict[str, list[str]]:
        """Each arm's raw data, by heading."""
        if not self.arms.size:
            return {}
        pattern = "{:.4g} ({:.3g}), {:.0f}" if self.form == "means" else "{:.0f}/{:.10g}"
        headings: Sequence[str] = (
            ("Observed",) if self.one_arm else (capital(settings.treatment), capital(settings.control))
        )
        if len({*headings}) < len(headings):  # as when the treatment is named "control"
            headings = "Treatment", "Control"
        halves = zip(headings, np.split(self.arms, len(headings)), strict=True)
        return {name: [pattern.format(*cells) for cells in half.T.tolist()] for name, half in halves}
