"""A trial with one analysis, at any size."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction
from clinbayes.core.text import percent
from clinbayes.designs.monitoring.endpoint import Endpoint
from clinbayes.designs.monitoring.final import final_analysis
from clinbayes.designs.monitoring.plausible import central_range, spread_over
from clinbayes.designs.monitoring.rules import MAX_SIZE, split
from clinbayes.designs.monitoring.search import Sizes, block, search, tooth_of
from clinbayes.designs.monitoring.slips import other_way, unlogged_ratios
from clinbayes.designs.monitoring.truth import Pair
from clinbayes.designs.size.assumptions import Assumptions

_PROBES, _ASSURANCE_PROBES, _ONE_ARM_PROBES = 32, 6, 200  # an average over true effects is nearly smooth
_PLAUSIBLE_POINTS = 41


@dataclass(frozen=True)
class FixedDesign:
    """A size is in patients enrolled, or in events. A design ``borrows`` if an arm has its own prior."""

    endpoint: Endpoint[Any]
    certainty: float
    assumed: Assumptions
    allocation: float
    dropout: float
    borrows: bool
    _finals: dict[Pair, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def sizes(self) -> range:
        """Those in whole blocks, at which each arm has enough outcomes."""
        step = block(self.allocation) if self.endpoint.scale.unit == "patients" else 1
        sizes = range(step, MAX_SIZE + 1, step)
        return range(next((size for size in sizes if self._has_outcomes(size)), MAX_SIZE), MAX_SIZE + 1, step)

    def _has_outcomes(self, size: int) -> bool:
        return self.endpoint.can_analyse(self.analysed(size))

    def require_size(self, size: float) -> int:
        """Refuse a size that cannot be run."""
        if not 1 <= size <= MAX_SIZE or size % 1:
            raise InputError(f"The size is a whole number from 1 to {MAX_SIZE:,}, not {size:g}.")
        if not self._has_outcomes(int(size)):
            raise InputError(
                f"A size of {size:g} leaves an arm with too few outcomes. Give {self.sizes.start} or more."
            )
        return int(size)

    def analysed(self, size: int) -> Pair:
        """The outcomes on control and on treatment. Dropout is rounded against the trial."""
        if self.endpoint.scale.unit == "events":
            return split(size, self.allocation, whole=False)
        control, treatment = (int(each * (1 - self.dropout) + 1e-9) for each in split(size, self.allocation))
        return control, treatment

    def final(self, size: int) -> Any:
        """The final analysis at a size. Its boundary is kept for other truths."""
        patients = self.analysed(size)
        return self._finals.setdefault(patients, final_analysis(self.endpoint, self.certainty, patients))

    def chance(self, size: int) -> float:
        """The power or the assurance."""
        return float(self.final(size).chance(self.assumed.truth(self.endpoint, self.analysed(size))))

    def power(self, size: int, effect: float, control: float | None = None) -> float:
        """At one true effect, and by default at the typical control."""
        control = self.assumed.typical_control if control is None else control
        return float(self.final(size).chance(self.endpoint.truth_at(control, effect)))

    def largest_error(self, size: int) -> tuple[float, float, tuple[float, float]]:
        """The largest type I error over the plausible values on control, where it is, and their range."""
        typical, (low, high) = self.assumed.typical_control, central_range(self.endpoint.model)
        ends = min(low, typical), max(high, typical)
        controls = np.r_[typical, spread_over(self.endpoint.scale, *ends, _PLAUSIBLE_POINTS)]
        return *max((self.power(size, self.endpoint.margin, each), float(each)) for each in controls), ends

    @property
    def limit(self) -> float:
        """The chance of success in an endless trial: the probability that the truth is good enough."""
        return self.assumed.beats(self.endpoint.hardest)

    @property
    def is_foregone(self) -> bool:
        """Whether the analysis priors meet the rule for success with no data."""
        return all(
            self.endpoint.model.before(each) > least for each, least in self.endpoint.hurdles(self.certainty).items()
        )

    @property
    def slips(self) -> list[str]:
        """Concerns about the design prior and the analysis prior."""
        return unlogged_ratios(self.endpoint.scale, [self.assumed.effect, getattr(self.endpoint.model, "prior", None)])

    def patients_for(self, events: int) -> int | None:
        """Those to enrol to expect so many events, under the typical hazard ratio."""
        if (risk := self.assumed.event_risk) is None:
            return None
        treated = 1 - (1 - risk) ** self.assumed.typical_effect
        each = (1 - self.dropout) * (self.allocation * treated + (1 - self.allocation) * risk)
        return block(self.allocation) * int(np.ceil(events / each / block(self.allocation) - 1e-9))

    def sizes_for(self, target: float) -> Sizes:
        """Refuse a target that no size reaches, and say why."""
        scale, name = self.endpoint.scale, self.assumed.chance_name
        good_enough = f"{scale.label} is {scale.beyond} {self.endpoint.hardest:g}"
        if self.limit == 0 and not self.assumed.is_uncertain:
            raise InputError(
                f"No sample size gives that power at {scale.named(self.assumed.typical_effect)}: the trial is to show "
                f"that the {good_enough}. {other_way(scale, self.assumed.typical_effect)}"
            )
        if target >= self.limit:
            raise InputError(
                f"No sample size gives an assurance of {target:g}. However large the trial, its limit is "
                f"{self.limit:.3f} ({percent(self.limit)}), the design prior's probability that the {good_enough}. "
                "Choose a lower target."
            )
        if self.is_foregone:
            raise InputError(
                "The analysis prior meets the rule for success with no data, so there is no smallest size. State that "
                "belief as --design-prior, and analyse with a weaker --prior."
            )
        probes = _ONE_ARM_PROBES if scale.is_one_arm else _ASSURANCE_PROBES if self.assumed.is_uncertain else _PROBES
        found = search(lambda size: self.chance(size) >= target, self.sizes, tooth_of(scale), probes)
        if found is None:
            raise InputError(
                f"No sample size up to {MAX_SIZE:,} {scale.unit} reaches that {name}; there it is "
                f"{percent(self.chance(self.sizes[-1]))}. Choose a lower target."
            )
        return found


def dropout_of(dropout: float | None, assumed: Assumptions) -> float:
    """The share of patients with no outcome."""
    if not dropout:
        return 0.0
    if assumed.scale.unit == "events" and assumed.event_risk is None:
        raise InputError(
            "Dropout changes the patients needed, not the events. Give the control arm's risk of an event too, as in "
            "--control 0.4."
        )
    return require_fraction(dropout, "The dropout")
