"""The prior on several treatments' effects against one control.

Were the effects independent, a prior that doubts them all would drag the shared control towards the treatments, and
so reverse or invent a small effect. With a correlation of a half, the arms are exchangeable: each contrast is shrunk
towards the prior's mean, as it would be in a trial of two arms, and the choice of control makes no difference.
"""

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
