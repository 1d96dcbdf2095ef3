"""The prior on several treatments' effects against one control.

Were the effects independent, a prior that doubts them all would drag the shared control towards the treatments, and
so reverse or invent a small effect. With a correlation of a half, the arms are exchangeable: each contrast is shrunk
towards the prior's mean, as it would be in a trial of two arms, and the choice of control makes no difference.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.priors import Normal, Prior

CORRELATED = " The treatments' effects had a prior correlation of a half, as they share a control."


def require_normal(prior: Prior) -> Normal:
    """Only a normal prior has that correlation."""
    if not isinstance(prior, Normal):
        raise InputError(
            f"With several treatments a prior on their effects must be normal, and {prior} is not. Give a normal one, "
            "or compare two of the arms at a time."
        )
    return prior


def correlation(count: int) -> Array:
    return (np.eye(count) + 1) / 2


@dataclass(frozen=True, eq=False)
class AmongOthers:
    """The effect at ``index`` among several, whose normal posterior is known under a ``wide`` prior on all.

    That effect's own likelihood leaves the wide prior on the others. A narrower one would move the shared control.
    """

    index: int
    centre: Array
    covariance: Array
    wide: Normal

    def equivalent(self, mean: Any, sd: float) -> tuple[Any, float]:
        """The mean and SD of the prior on this effect alone that does to it what this prior on all of them does."""
        precision, shared = np.linalg.inv(self.covariance), np.linalg.inv(correlation(len(self.centre)))
        after = np.linalg.inv(precision + shared * (sd**-2 - self.wide.sd**-2))[self.index]
        pull = mean / sd**2 - self.wide.mean / self.wide.sd**2
        centre, variance = after @ precision @ self.centre + pull * (after @ shared).sum(), after[self.index]
        before = self.covariance[self.index, self.index]
        # The posterior's natural parameters, less those of the effect's own likelihood.
        weight = max(1 / variance - 1 / before + self.wide.sd**-2, 0.01 / sd**2)
        shift = centre / variance - self.centre[self.index] / before + self.wide.mean / self.wide.sd**2
        return shift / weight, weight**-0.5


def contrasts_to_pymc(prior: Prior, name: str, count: int, **keywords: Any) -> Any:
    """Add the effects of ``count`` treatments to the current PyMC model."""
    import pymc as pm

    if count == 1:
        return prior.to_pymc(name, **keywords)
    normal = require_normal(prior)
    return pm.MvNormal(name, np.full(count, normal.mean), normal.sd**2 * correlation(count), **keywords)


def dependence(prior: Prior, effects: Array) -> tuple[Array, Array]:
    """What the correlation adds to the log prior of effects shaped (point, treatment), and that term's gradient."""
    normal, count = require_normal(prior), effects.shape[1]
    scores = (effects - normal.mean) / normal.sd
    pull = scores - scores @ np.linalg.inv(correlation(count))
    return (scores * pull).sum(axis=1) / 2, pull / normal.sd
