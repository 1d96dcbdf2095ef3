"""A multi-arm design in the words of a protocol."""

from collections.abc import Sequence
from typing import Any

from clinbayes.core.text import listing
from clinbayes.designs.multiarm.outcomes import BinaryArms
from clinbayes.designs.multiarm.simulation import MultiarmDesign
from clinbayes.priors import Prior
from clinbayes.reports.report import Block, Table

_LISTED_LOOKS = 6


def value_text(design: MultiarmDesign, value: float) -> str:
    """A risk or a mean."""
    return f"{100 * value:.4g}%" if isinstance(design.outcome, BinaryArms) else f"{value:.6g} {design.units}".strip()


def quantity_text(design: MultiarmDesign, plural: bool = False) -> str:
    """Such as ``risk of death``, or ``means`` if the outcome has no name."""
    name, ending = design.outcome_name, "s" * plural
    if isinstance(design.outcome, BinaryArms):
        return f"risk{ending} of {name}" if name else f"risk{ending}"
    return f"mean{ending} for {name}" if name else f"mean{ending}"


def direction_text(design: MultiarmDesign) -> str:
    """Such as ``A lower risk of death is better.``"""
    return f"A {'lower' if design.outcome.harmful else 'higher'} {quantity_text(design)} is better."


def in_sentence(name: str) -> str:
    """An arm's name, with "arm" before a bare number."""
    return name if any(map(str.isalpha, name)) else f"arm {name}"


def difference_text(design: MultiarmDesign, difference: float, sign: str = "") -> str:
    """A difference in risks or means."""
    if isinstance(design.outcome, BinaryArms):
        return f"{100 * difference:{sign}.4g} percentage points"
    return f"{difference:{sign}.6g} {design.units}".strip()


def describe(design: MultiarmDesign, names: Sequence[str], priors: Sequence[Prior | None]) -> list[Block]:
    """``priors`` are those that the user gave for the first arm and for the others."""
    rules = design.rules
    thresholds = {"superiority": rules.superiority, "inferiority": rules.inferiority}
    thresholds |= {} if rules.equivalence is None else {"equivalence": rules.equivalence_certainty}
    thresholds |= {} if rules.important is None else {"futility": rules.futility}
    blocks: list[Block] = [f"{_looks(design)} {_stops(design, names, thresholds)}"]
    if any(len(set(values)) > 1 for values in thresholds.values()):
        rows = [
            {"look": look + 1, "size": size} | {rule: values[look] for rule, values in thresholds.items()}
            for look, size in enumerate(design.looks)
        ]
        columns: dict[str, Any] = {"Look": "look", "Patients with an outcome": "{size:,}".format_map}
        columns |= {r.capitalize(): lambda row, r=r: f"{row[r]:g}" if 0 < row[r] < 1 else "–" for r in thresholds}
        blocks.append(Table("rules", "The thresholds at each look.", rows, columns))
    return [*blocks, _allocation(design), _model(design, names, priors)]


def _looks(design: MultiarmDesign) -> str:
    looks = [f"{size:,}" for size in design.looks]
    steps = {later - size for size, later in zip(design.looks, design.looks[1:], strict=False)}
    if len(looks) > _LISTED_LOOKS and len(steps) == 1:
        when = f"when {looks[0]} patients have an outcome, and after every {steps.pop():,} more up to {looks[-1]}"
    else:
        when = f"when {listing(looks)} patients have an outcome"
    lag = f" At an interim look, up to {design.lag:,} more have been randomised." if design.lag else ""
    return f"The data are analysed {when}.{lag}"


def _stops(design: MultiarmDesign, names: Sequence[str], thresholds: dict[str, Sequence[float]]) -> str:
    rules = design.rules
    at = {
        rule: f"{values[0]:g}" if len(set(values)) == 1 else f"the {rule} threshold"
        for rule, values in thresholds.items()
        if any(0 < value < 1 for value in values)
    }
    margin = difference_text(design, rules.equivalence or 0)
    if rules.with_control:
        against = "the current control" if rules.every_control else names[0]
        by = f" by {difference_text(design, rules.important)}" if rules.important else ""
        clauses = {
            "inferiority": "An arm is dropped if its probability of being better than the control is under {}.",
            "superiority": "An arm replaces the control if its probability of being better is over {}, and the other "
            "arms are then compared with it.",
            "equivalence": f"An arm is dropped as equivalent if its probability of being within {margin} of {against} "
            "is over {}.",
            "futility": f"An arm is dropped as futile if its probability of beating {against}{by} is under {{}}.",
        }
    else:
        clauses = {
            "inferiority": "An arm is dropped if its probability of being the best is under {}.",
            "superiority": "An arm wins if its probability of being the best is over {}.",
            "equivalence": f"The trial stops for equivalence if the probability that all arms left are within {margin} "
            "of each other is over {}.",
        }
    sentences = [at[rule].join(clause.rsplit("{}", 1)) for rule, clause in clauses.items() if rule in at]
    return " ".join(
        [*sentences, f"The trial ends when one arm is left{'' if rules.with_control else ', and that arm wins'}."]
    )


def _allocation(design: MultiarmDesign) -> str:
    allocation, share = design.allocation, design.allocation.control_share
    ratio = " : ".join(f"{each:g}" for each in allocation.ratio)
    if share == "sqrt":
        start = "in the ratio √k : 1 between the control and each of the k other arms left"
    elif isinstance(share, tuple):
        first, *later = (f"{100 * each:.4g}%" for each in share)
        then = f"at first, and {listing(later)} as arms are dropped" if len(set(share)) > 1 else "throughout"
        start = f"with {first} to the control {then}"
    else:
        start = "in equal shares" if len(set(allocation.ratio)) == 1 else f"in the ratio {ratio}"
    text = f"Patients are allocated by simple randomisation, {start}."
    if allocation.softening:
        whose = "each arm's" if share in (None, "match") else "each other arm's"
        power = f" to the power {allocation.softening:g}" if allocation.softening < 1 else ""
        floor = f", with a floor of {100 * allocation.least_share:.4g}%" if allocation.least_share else ""
        text += f" After a look, {whose} share is weighted by its probability of being the best{power}{floor}."
    return text + " The control gets the share of the leading other arm." * (share == "match")


def _model(design: MultiarmDesign, names: Sequence[str], given: Sequence[Prior | None]) -> str:
    outcome, quantity = design.outcome, design.outcome.quantity
    if isinstance(outcome, BinaryArms):
        text = direction_text(design)
    else:
        sds = listing(value_text(design, sd) for sd in (outcome.sds if len(set(outcome.sds)) > 1 else outcome.sds[:1]))
        text = (
            f"{'Lower' if outcome.harmful else 'Higher'} values of {design.outcome_name or 'the outcome'} are better. "
            f"They are normal with an SD of {sds}, which the analysis estimates in each arm."
        )
    first, other = (
        f"{used}" + (f" (which stands for {stated})" if stated not in (None, used) else "")
        for used, stated in zip(outcome.priors[:2], given, strict=True)
    )
    if outcome.priors[0] == outcome.priors[1]:
        return f"{text} Each arm's own {quantity} has the prior {first}."
    return f"{text} The prior on an arm's own {quantity} is {first} for {names[0]}, and {other} for each other arm."
