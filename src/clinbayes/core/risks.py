"""Two arms' risks, from their ratio and a baseline that says nothing about it.

The baseline is the pooled risk, weighted by the arms' sizes. The number of events expected in all then does not
depend on the ratio, so a prior on the baseline adds no event to either arm: with rare events the likelihood of the
ratio is the conditional binomial. Every baseline between 0 and 1 is possible at every ratio, so the prior on the ratio
stays as it is stated, and swapping the arms inverts the ratio.

``share`` is the treatment arm's share of the patients, and ``math`` is NumPy or ``pymc.math``.
"""

from typing import Any

import numpy as np

from clinbayes.core.arrays import Numeric

_TEMPERING = 2 / 3  # it must be under 1, so that the higher risk still rises with the baseline
_GREATEST_HAZARD = 300  # so that its exponential is finite


def odds_ratio_logits(log_ratio: Numeric, baseline_logit: Numeric, share: Numeric, math: Any = np) -> Numeric:
    """The log odds on treatment and on control that have this log odds ratio and this pooled risk."""
    half, root_odds = log_ratio / 2, math.exp(baseline_logit / 2)
    # The odds midway between the arms solve a quadratic, whose root is written so that it loses no digits.
    if_rare = share * math.exp(half) + (1 - share) * math.exp(-half)
    if_common = share * math.exp(-half) + (1 - share) * math.exp(half)
    middle = baseline_logit / 2 + math.arcsinh((if_common * root_odds - if_rare / root_odds) / 2)
    return middle + half, middle - half


def risk_ratio_logs(log_ratio: Numeric, baseline_logit: Numeric, share: Numeric, math: Any = np) -> Numeric:
    """The log risks on treatment and on control that have this log risk ratio.

    The baseline is the pooled risk while risks are small. Its cumulative hazard is scaled, not the risk itself, so
    that the higher risk reaches 1 just as the baseline does.
    """
    ratio = math.exp(-math.abs(log_ratio))  # of the lower risk to the higher
    lower_share = math.where(log_ratio < 0, share, 1 - share)
    pooled_share = 1 - lower_share + lower_share * ratio  # the pooled risk over the higher one
    hazard = softplus(baseline_logit, math) / pooled_share

    # Unequal arms need one of two corrections at high risks. Both vanish for rare events, equal arms and a ratio of 1.
    hazard = (
        hazard
        + _if_larger_arm_is_lower(hazard, ratio, lower_share, math) / pooled_share
        + _if_smaller_arm_is_lower(hazard, ratio, lower_share, math)
    )
    log_higher = _log_risk(hazard, math)
    return log_higher + math.minimum(log_ratio, 0), log_higher + math.minimum(-log_ratio, 0)


def _if_larger_arm_is_lower(hazard: Numeric, ratio: Numeric, lower_share: Numeric, math: Any) -> Numeric:
    """This keeps the chance of no events at all the same at every ratio."""
    lower_hazard = -math.log1p((1 - 1e-15) * ratio * math.expm1(-hazard))
    return math.maximum(2 * lower_share - 1, 0) * (1 - ratio) * (ratio * hazard - lower_hazard)


def _if_smaller_arm_is_lower(hazard: Numeric, ratio: Numeric, lower_share: Numeric, math: Any) -> Numeric:
    """If nearly everyone has the event, a small arm looks the lower one merely by being less sure to be near 1.

    This makes a higher risk near 1 less probable, by no more than the ratio of the arms' sizes. It weighs less than
    one patient. Removing the whole lean would take a prior strong enough to distort the ratio that the data show.
    """
    risk = -math.expm1(-hazard)
    # Near 1, this is the log of the ratio of the arms' chances of no event.
    contrast = math.log1p((1 - ratio) * risk**2 * math.exp(math.minimum(hazard, _GREATEST_HAZARD)))
    imbalance = math.maximum(1 - 2 * lower_share, 0) / (1 - lower_share)
    return math.log1p(imbalance * math.expm1(-_TEMPERING * contrast))


def softplus(x: Numeric, math: Any = np) -> Numeric:
    """log(1 + exp(x)), which takes a logit to a cumulative hazard. It is much faster than either ``logaddexp``."""
    return math.maximum(x, 0) + math.log1p(math.exp(-math.abs(x)))


def _log_risk(hazard: Numeric, math: Any) -> Numeric:
    """log(1 - exp(-hazard)), with all its digits for risks near 0 and near 1."""
    near_one = math.log1p(-math.exp(-math.maximum(hazard, 1)))
    return math.where(hazard < 1, math.log(-math.expm1(-hazard)), near_one)
