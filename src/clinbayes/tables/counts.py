"""Events out of a total, validated."""

import re
from typing import NamedTuple

from clinbayes.core.errors import InputError

MAX_TOTAL = 10**9


class Counts(NamedTuple):
    """Whole numbers with ``0 <= events <= total`` and ``total >= 1``."""

    events: int
    total: int

    def __str__(self) -> str:
        return f"{self.events}/{self.total}"


type CountsLike = str | tuple[float, float]


def as_counts(value: CountsLike, what: str = "The counts") -> Counts:
    """Read ``"44/124"`` or ``(44, 124)``; ``what`` names the input in a refusal."""
    try:
        if isinstance(value, str):
            # A point or comma may be a decimal mark or group thousands: 1.000 could be 1 or 1000.
            if re.search(r"\d[.,]\d", value):
                raise InputError(
                    f"{what} {value!r}: counts are whole numbers, written with no decimal mark or thousands "
                    "separator. Give the number of patients, not a percentage."
                )
            events, total = map(float, value.split("/"))
        else:
            events, total = map(float, value)
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(f"{what} {value!r}: write events/total, as in 44/124.") from None
    for wrong, cause in (
        (not (events.is_integer() and total.is_integer()), "counts are whole numbers"),
        (events < 0 or total < 0, "a count cannot be negative"),
        (total == 0, "the total must be at least 1"),
        (events > total, "there are more events than the total; write events/total"),
        (total > MAX_TOTAL, f"the largest total allowed is {MAX_TOTAL:,}"),
    ):
        if wrong:
            raise InputError(f"{what} {value!r}: {cause}.")
    return Counts(int(events), int(total))
