"""A skeleton from an indifference interval (Lee and Cheung, Clinical Trials 2009;6:227)."""

import numpy as np
from scipy.special import expit, logit

from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction
from clinbayes.designs.crm.models import adverse
from clinbayes.designs.crm.validate import INTERCEPT, MAX_DOSES, one_of, whole


def skeleton(
    target: float,
    halfwidth: float,
    prior_mtd: int,
    levels: int,
    model: str = "power",
    intercept: float | None = None,
    outcome: str = "toxicity",
) -> tuple[float, ...]:
    """Space the doses so that, when one is at ``target - halfwidth``, the next is at ``target + halfwidth``.

    Examples
    --------
    >>> [round(p, 3) for p in skeleton(0.25, 0.05, prior_mtd=3, levels=5)]
    [0.084, 0.157, 0.25, 0.355, 0.46]
    """
    one_of(model, "The model of a skeleton", ("power", "logistic"))
    one_of(outcome, "The outcome", ("toxicity", "efficacy"))
    require_fraction(target, "The target")
    if not require_fraction(halfwidth, "The half-width") < min(target, 1 - target):
        raise InputError(f"The half-width must be under {min(target, 1 - target):g}, so that both ends are risks.")
    levels = whole(levels, "The number of doses", MAX_DOSES, 2)
    steps = np.arange(1, levels + 1) - whole(prior_mtd, "The dose expected to be on target (counted from 1)", levels)
    if model == "power" and intercept is not None:
        raise InputError("The power model does not use --intercept. Leave it out, or choose the logistic model.")
    intercept = INTERCEPT if intercept is None else intercept
    ends = adverse(target + halfwidth * np.array([-1, 0, 1]), outcome)
    # On this scale the slope multiplies every dose, so neighbours must be in a fixed ratio.
    low, middle, high = np.log(ends) if model == "power" else logit(ends) - intercept
    if not low * high > 0:
        raise InputError(f"The intercept {intercept:g} pins the curve inside the interval. Choose another intercept.")
    labels = middle * (high / low) ** steps
    values = adverse(np.exp(labels) if model == "power" else expit(intercept + labels), outcome)
    if not (np.diff(np.r_[0, values, 1]) > 0).all():
        raise InputError("The outer doses reach a probability of 0 or 1. Use a smaller half-width or fewer doses.")
    return tuple(values.tolist())
