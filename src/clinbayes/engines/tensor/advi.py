"""PyMC's ADVI, a block of steps at a time, with a step size that falls."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor

from clinbayes.core.arrays import Array
from clinbayes.engines.tensor.cache import nothing_on_disk
from clinbayes.engines.tensor.compile import quietly

BLOCK = 2000
_FIRST_STEP, _SHRINKING = 0.05, 3


@dataclass(frozen=True)
class Progress:
    """The normal approximation so far, in the order of the model's variables, and whether its loss is ``level``."""

    mean: Array
    covariance: Array
    level: bool

    @property
    def sd(self) -> Array:
        """Each parameter's SD."""
        return np.sqrt(np.diag(self.covariance))


def advi_blocks(model: pm.Model, seed: int, full_rank: bool) -> Iterator[Progress]:
    """The fit after each block of steps, without end. The step shrinks whenever the loss stops falling."""
    step = pytensor.shared(_FIRST_STEP)
    with quietly(), nothing_on_disk():
        inference = (pm.FullRankADVI if full_rank else pm.ADVI)(model=model, random_seed=seed)
        inference.fit(BLOCK, obj_optimizer=pm.adam(learning_rate=step), progressbar=False)
    fitted = inference.approx.groups[0]
    moments = pytensor.function([], [fitted.mean, fitted.cov], mode="FAST_COMPILE")
    positions = np.arange(fitted.ddim)
    order = np.concatenate([positions[fitted.ordering[value.name][1]] for value in model.value_vars])
    level = False
    while True:
        mean, covariance = moments()
        yield Progress(mean[order], covariance[np.ix_(order, order)], level)
        if level:
            step.set_value(step.get_value() / _SHRINKING)
        with quietly(), nothing_on_disk():
            inference.refine(BLOCK, progressbar=False)
        earlier, later = inference.hist[-2 * BLOCK :].reshape(2, -1)
        level = bool(earlier.mean() - later.mean() < 2 * later.std() / np.sqrt(BLOCK / 2))
