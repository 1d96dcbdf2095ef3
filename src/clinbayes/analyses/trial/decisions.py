"""What a trial's result means for treating patients."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clinbayes.core.distributions import Summary
from clinbayes.core.text import number
from clinbayes.reports.report import Row

_NO_DIFFERENCE = 1e-3  # of the interval's width; a smaller median is within the error of integration


def number_needed(difference: Summary, harmful: bool, directed: bool = True) -> tuple[dict[str, Any], str]:
    """One over the risk difference's quantiles; negative is harm. The interval may pass through infinity."""
    gains = np.array([difference.median, difference.lower, difference.upper]) * (-1 if harmful else 1)
    if abs(gains[0]) <= _NO_DIFFERENCE * np.ptp(gains):
        gains[0] = 0
    with np.errstate(divide="ignore"):
        median, best, worst = 1 / gains[0], 1 / gains[1:].max(), 1 / gains[1:].min()
    through_infinity = bool(best > 0 > worst)

    def gain(count: float) -> str:
        if directed:
            return f"for one patient to {'benefit' if count > 0 else 'be harmed'}"
        return f"for one event {'fewer' if count > 0 else 'more'}"

    def phrase(count: float) -> str:
        return "infinite" if np.isinf(count) else f"{_whole(count)} {gain(count)}"

    if through_infinity:
        limits = f"{phrase(best)}, through infinity (no difference), to {phrase(worst)}"
    else:
        limits = " to ".join(_whole(each) for each in sorted(np.abs([best, worst])))
    sentence = f"The number needed to treat is {phrase(median)}. Its {difference.kind} runs from {limits}."
    return {"median": median, "best": best, "worst": worst, "through_infinity": through_infinity}, sentence


def _whole(patients: float) -> str:
    """By convention, a number needed to treat is rounded up."""
    return "infinity" if np.isinf(patients) else f"{np.ceil(round(abs(patients), 6)):,.0f}"


def decision(benefit: float, loss: Sequence[float], treatment: str) -> tuple[Row, str]:
    """The choice with the smaller expected loss, given the probability of benefit."""
    risks = {"adopt": loss[0] * (1 - benefit), "reject": loss[1] * benefit}
    action = min(risks, key=risks.__getitem__)
    return {"action": action, "expected_loss": risks}, (
        f"If adopting a treatment that does no good costs {loss[0]:g}, and rejecting one that does costs {loss[1]:g}, "
        f"the better choice is to {action} {treatment}: the expected loss is {number(risks['adopt'])} on adopting and "
        f"{number(risks['reject'])} on rejecting."
    )
