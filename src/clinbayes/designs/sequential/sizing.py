"""The smallest design with a given power, among those whose looks are spaced alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction
from clinbayes.designs.monitoring import Rules
from clinbayes.designs.monitoring.calibration import PowerAtError, calibrate, require_error
from clinbayes.designs.monitoring.endpoint import Endpoint
from clinbayes.designs.monitoring.rules import MAX_SIZE
from clinbayes.designs.monitoring.search import Sizes, block, search, tooth_of
from clinbayes.designs.monitoring.slips import other_way
from clinbayes.designs.sequential.borrowing import calibrated_across
from clinbayes.designs.sequential.design import MOST_EXACT, Scenario, SequentialDesign, has_two_counts

_PROBES, _COSTLY_PROBES, _ONE_COUNT_PROBES = 16, 4, 100
_LEAST_GAIN = 2  # blocks from one look to the next


def _sizes_to_try(looks: Sequence[float], allocation: float, unit: str) -> range:
    """``looks`` give only the spacing. The first size is the least at which they are all different."""
    gaps = np.diff(np.ravel(looks), prepend=0)
    if not gaps.size or gaps.min() <= 0 or gaps.min() < 0.002 * gaps.sum():
        raise InputError("With --power, the looks give only their spacing, in increasing order, as in 1,2,3 or 0.5,1.")
    step = block(allocation) if unit == "patients" else 1
    least = _LEAST_GAIN * max(step, 1 / min(allocation, 1 - allocation or 1)) * gaps.sum() / gaps.min()
    return range(step * int(np.ceil(least / step - 1e-9)), MAX_SIZE + 1, step)


def smallest_looks(spacing: Sequence[float], allocation: float, unit: str) -> list[int]:
    """The looks of the first trial that a search tries."""
    sizes = _sizes_to_try(spacing, allocation, unit)
    return _looks_for(spacing, sizes.start, sizes.step)


def _looks_for(spacing: Sequence[float], size: int, step: int) -> list[int]:
    """The looks of a trial of this size, in whole blocks."""
    shares = np.ravel(spacing) / np.ravel(spacing)[-1]
    return [step * int(share * size / step + 0.5) for share in shares]


def with_power(
    plan: SequentialDesign,
    spacing: Sequence[float],
    scenarios: Sequence[Scenario],
    power: float,
    error: float | None,
    plausible: Sequence[float] | None,
) -> tuple[SequentialDesign, Sizes]:
    """The power is that of the first scenario that beats the margin, after any calibration to the type I ``error``.

    A simulated design is searched on other trials than those that will judge it.
    """
    require_fraction(power, "The power")
    if plan.rules.futility_cases:
        raise InputError("A count of cases does not scale with the size. With --power, use --futility.")
    scale, hoped = plan.scale, _hoped_for(plan, scenarios)
    sizes = _sizes_to_try(spacing, plan.rules.allocation, scale.unit)
    sizes = range(sizes.start, _largest(plan, spacing) + 1, sizes.step)

    def at(size: int) -> SequentialDesign:
        return replace(plan, rules=replace(plan.rules, looks=_looks_for(spacing, size, sizes.step)))

    def calibrated(design: SequentialDesign) -> Rules:
        if error is None:
            return design.rules
        if design.plain:
            return calibrated_across(design, scenarios, plausible, error)
        return calibrate(design.nulls(scenarios), design.rules, error)

    quick = None if error is None or plan.plain else PowerAtError(power, require_error(error))

    def reaches(size: int) -> bool:
        design = at(size)
        trials = design.lay_out(hoped, stream=1)
        if quick:
            return quick.is_reached(design.nulls(scenarios), trials, design.rules)
        try:
            return trials(calibrated(design)).chance("superiority").value >= power
        except InputError:  # so small a trial may have no threshold for that type I error
            return False

    found = search(reaches, sizes, *_teeth(plan))
    if found is None:
        calibrated(at(sizes[-1]))  # if no threshold holds the type I error, this says so
        raise InputError(
            f"No design of up to {sizes[-1]:,} {scale.unit} has a power of {100 * power:g}% at "
            f"{scale.named(hoped.effect)}."
        )
    return at(found.smallest), found


def _hoped_for(plan: SequentialDesign, scenarios: Sequence[Scenario]) -> Scenario:
    """The first scenario that beats the margin."""
    scale, hardest = plan.scale, plan.hardest
    hoped = next((each for each in scenarios if plan.beats_margin(each.effect)), None)
    if hoped is None or not scale.is_better(hoped.effect, hardest):
        given = next((each.effect for each in scenarios if not each.null), scale.no_effect)
        raise InputError(
            f"--power needs a first scenario whose {scale.label} is {scale.beyond} {hardest:g}. "
            + other_way(scale, given, "--event") * isinstance(plan.outcome, Endpoint)
        )
    return hoped


def _largest(plan: SequentialDesign, spacing: Sequence[float]) -> int:
    if not has_two_counts(plan.outcome) or plan.trials:
        return MAX_SIZE
    most_exact = int(0.99 * MOST_EXACT * np.max(spacing) / np.sum(spacing))
    return min(MAX_SIZE, most_exact)


def _teeth(plan: SequentialDesign) -> tuple[Callable[[int], float], int]:
    """How jagged the power is, and how many sizes it is worth trying. Simulation is too rough to show it."""
    if plan.trials:
        return lambda _: 0, 1
    probes = _COSTLY_PROBES if plan.plain else _PROBES if has_two_counts(plan.outcome) else _ONE_COUNT_PROBES
    return tooth_of(plan.scale, plan.rules.allocation), probes
