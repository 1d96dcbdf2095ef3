"""What the user asks about a proportion. The data themselves are `Counts`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction
from clinbayes.workflow.decisions import two_losses


@dataclass(frozen=True)
class Hypotheses:
    """The thresholds, a value to test with the range that counts as equal to it, and the costs of a wrong estimate."""

    thresholds: Sequence[float]
    null: float | None
    region: tuple[float, float] | None
    loss: tuple[float, ...] | None

    @classmethod
    def of(
        cls,
        threshold: float | Sequence[float],
        null: float | None,
        margin: float | None,
        loss: Sequence[float] | None,
        bayes_factors: bool,
    ) -> Self:
        """Validate the user's choices."""
        thresholds = [require_fraction(x, "A threshold") for x in np.atleast_1d(threshold)]
        region = None
        if null is not None:
            require_fraction(null, "The null")
            if margin is not None:
                region = max(null - require_fraction(margin, "The margin"), 0), min(null + margin, 1)
        elif margin is not None or bayes_factors:
            raise InputError(
                "A margin or a Bayes factor needs a value to test, so give the null too, as in --null 0.5."
            )
        return cls(thresholds, null, region, two_losses(loss))
