"""Whether one patient's outcome decides a comparison of two arms."""

from collections.abc import Callable, Mapping

from clinbayes.core.distributions import Probability
from clinbayes.workflow.parts.sensitivity import CONVINCING

_CLEARLY_SHORT = 0.05  # so that a probability just over the line is no concern merely for being there
_BEYOND_DOUBT = 1 - 1e-7  # no one outcome moves the odds far enough from here


def decided_by_one_patient(
    conclusion: str,
    stated: Probability,
    changed: Callable[[], Mapping[str, Probability]],
    certainty: float = CONVINCING,
) -> list[str]:
    """A concern if the ``conclusion`` is convincing, and clearly would not be if one outcome were different.

    ``changed()`` gives its probability after each such change, by a phrase such as "one more event on treatment".
    """
    if not certainty <= stated.value < _BEYOND_DOUBT:
        return []
    doubtful = {change: p for change, p in changed().items() if p.value < certainty - _CLEARLY_SHORT}
    if not doubtful:
        return []
    worst = min(doubtful, key=lambda change: doubtful[change].value)
    return [
        f"One patient decides the result: with {worst}, the probability of {conclusion} would fall from {stated} to "
        f"{doubtful[worst]}."
    ]
