"""The three forms that interim results come in: counts, means, or a hazard ratio."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.designs.monitoring.rules import MAX_SIZE, split
from clinbayes.designs.monitoring.scale import Measure
from clinbayes.designs.monitoring.specification import allocation_of, refuse, scale_of
from clinbayes.designs.monitoring.truth import Pair, Seen
from clinbayes.tables.counts import CountsLike, as_counts

_BY_CHANCE = 0.05  # how far from a half the share on treatment can end, under equal allocation
_FORMS = (
    "Give the results so far in one form: counts (--treatment 10/50 --control 16/50), means (--means, --sds and "
    "--sizes), or a hazard ratio (--ratio and --events)."
)


@dataclass(frozen=True)
class InterimData:
    """What has been seen, and the arms' sizes at the end. Pairs are control then treatment."""

    scale: Measure
    seen: Seen
    final: Pair

    @property
    def remaining(self) -> Pair:
        """The patients or events still to come."""
        return self.final[0] - self.seen.patients[0], self.final[1] - self.seen.patients[1]

    @property
    def allocation(self) -> float:
        """The share on treatment that was planned. Nearly equal arms are taken to differ by chance."""
        share = self.final[1] / sum(self.final)
        return 0.5 if abs(share - 0.5) < _BY_CHANCE else share

    @property
    def observed(self) -> Pair:
        """Each arm's risk or mean so far, the way that the user gave it."""
        values = np.array(self.seen.values) / (np.maximum(self.seen.patients, 1) if self.scale.is_binary else 1)
        control, treatment = self.scale.good(values)
        return float(control), float(treatment)

    def events(self, good: Any, patients: Any) -> Any:
        """From a count of the good outcome, that of the event; or the reverse."""
        return patients - good if self.scale.harmful else good


def read(
    treatment: CountsLike | None,
    control: CountsLike | None,
    continuous: Mapping[str, Any],
    survival: Mapping[str, Any],
    final: float | Sequence[float],
    measure: str | None,
    outcome: str,
    benchmark: float | None,
) -> InterimData:
    """Validate whichever form was given."""
    forms = {"rr": (treatment, control), "md": continuous.values(), "hr": survival.values()}
    given = [usual for usual, values in forms.items() if any(value is not None for value in values)]
    if len(given) != 1:
        raise InputError(_FORMS)
    usual = given[0]
    scale = scale_of(measure or usual, outcome, benchmark)
    if measure not in ((None, "rr", "or", "rd") if usual == "rr" else (None, usual)):
        raise InputError(f"These results do not give the measure {measure!r}. {_FORMS}")
    if usual == "hr":
        data = _survival(scale, final, **survival)
    elif usual == "md":
        data = _means(scale, final, **continuous)
    else:
        data = _counts(scale, final, treatment, control, measure)
    if min(data.remaining) < 0 or not any(data.remaining):
        raise InputError(
            f"--final counts the {scale.unit} at the end, with those so far, so it must be larger. If the trial is "
            f"over, use clinbayes {'proportion' if scale.measure == 'risk' else 'trial'}."
        )
    return data


def _sizes(given: Any, what: str, arms: int, example: str) -> Pair:
    sizes = np.ravel([] if given is None else given).astype(float)
    if sizes.size != arms or not np.all((sizes >= 1) & (sizes % 1 == 0)) or sizes.sum() > MAX_SIZE:
        each = "one whole number" if arms == 1 else "a whole number for each arm, treatment first"
        raise InputError(f"{what} takes {each}, as in {what} {example}, up to {MAX_SIZE:,} in all.")
    return int(sizes[1]) if arms == 2 else 0, int(sizes[0])


def _arm_sizes(scale: Measure, given: Any, what: str) -> Pair:
    return _sizes(given, what, *((1, "40") if scale.is_one_arm else (2, "100 100")))


def _counts(
    scale: Measure, final: Any, treatment: CountsLike | None, control: CountsLike | None, measure: str | None
) -> InterimData:
    if treatment is None or (control is None and not scale.is_one_arm):
        raise InputError("Give --treatment with --control or, for a single arm, with --benchmark.")
    if scale.is_one_arm:
        refuse("With a benchmark there is one arm.", control=control, measure=measure)
    arms = (0, 0) if control is None else as_counts(control, "Control"), as_counts(treatment, "Treatment")
    on_control, on_treatment = (total - events if scale.harmful else events for events, total in arms)
    seen = Seen((on_control, on_treatment), (arms[0][1], arms[1][1]))
    return InterimData(scale, seen, _arm_sizes(scale, final, "--final"))


def _means(scale: Measure, final: Any, means: Any, sds: Any, sizes: Any) -> InterimData:
    values = [scale.good(scale.require(mean, "A mean")) for mean in np.ravel([] if means is None else means)]
    if len(values) != 2 - scale.is_one_arm or np.size([] if sds is None else sds) != len(values):
        raise InputError(
            "--means, --sds and --sizes take a number for each arm, treatment first. A single arm needs --benchmark."
        )
    seen = Seen((0.0 if scale.is_one_arm else values[1], values[0]), _arm_sizes(scale, sizes, "--sizes"))
    return InterimData(scale, seen, _arm_sizes(scale, final, "--final"))


def _survival(
    scale: Measure, final: Any, ratio: float | None, events: int | None, allocation: float | None
) -> InterimData:
    if ratio is None:
        raise InputError("Give the hazard ratio so far with its events, as in --ratio 0.8 --events 200.")
    share = allocation_of(scale, allocation)
    now, end = (_sizes(given, what, 1, "400")[1] for given, what in ((events, "--events"), (final, "--final")))
    estimate = scale.good(float(np.log(scale.require(ratio, "The hazard ratio"))))
    return InterimData(scale, Seen((0.0, estimate), split(int(now), share, False)), split(int(end), share, False))
