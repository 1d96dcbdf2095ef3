"""The informative part of an arm's prior, which stands for history, and what happens as its weight changes."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import softmax

from clinbayes.analyses.trial.data import Arms
from clinbayes.core.arrays import Array
from clinbayes.engines.conjugate import beta_binomial, binomial_tails
from clinbayes.engines.contrasts import Contrast
from clinbayes.priors import Mixture, Prior
from clinbayes.priors.arms import FLAT
from clinbayes.priors.conjugate import components
from clinbayes.reports.blocks import surprise
from clinbayes.tables.counts import Counts
from clinbayes.workflow.conflict import expects_anything

VARIABLES = {"treatment": "risk_treatment", "control": "risk_control"}


@dataclass(frozen=True)
class Split:
    """An arm's prior as ``weight`` times ``history``, and the rest on a ``vague`` part, which is flat or U-shaped.

    A prior with no vague component has the uniform as that part. One with nothing else has no history.
    """

    weight: float
    history: Prior | None
    vague: Prior

    @classmethod
    def of(cls, prior: Prior) -> "Split":
        """Sort a prior's components."""
        informative = [(weight, part) for weight, part in components(prior) if not expects_anything(part)]
        vague = [(weight, part) for weight, part in components(prior) if expects_anything(part)]
        weight = sum(weight for weight, _ in informative) if vague else 1.0
        return cls(weight, _rescaled(informative), _rescaled(vague) or FLAT)

    def weight_after(self, counts: Counts, before: Array | None = None) -> Array:
        """History's weight after the data, from its own weight or from others ``before`` them."""
        before = np.asarray(self.weight if before is None else before)
        if self.history is None:
            return np.zeros_like(before)
        evidence = [beta_binomial(part, *counts)[1] for part in (self.history, self.vague)]
        with np.errstate(divide="ignore"):
            return softmax([np.log(before) + evidence[0], np.log1p(-before) + evidence[1]], axis=0)[0]

    def conflict(self, counts: Counts) -> float | None:
        """The two-sided probability, under history alone, of a count as extreme as that seen."""
        if self.history is None:
            return None
        return surprise(self.history, lambda risk: binomial_tails(*counts, risk))


def _rescaled(parts: list[tuple[float, Prior]]) -> Prior | None:
    total = sum(weight for weight, _ in parts)
    return Mixture.of((weight / total, part) for weight, part in parts) if parts else None


def chance_lower(data: Arms, histories: Mapping[str, Split], weights: Array) -> Array:
    """The probability that the risk is lower on treatment, if history had each of these weights before the data."""
    arms = []
    for arm in VARIABLES:
        split, counts = histories[arm], getattr(data, arm)
        after = split.weight_after(counts, weights)
        parts = [(after, split.history), (1 - after, split.vague)]
        arms.append([(share, beta_binomial(part, *counts)[0]) for share, part in parts if part])
    terms = (
        one * other * Contrast(treated, control, "or").cdf(1) for (one, treated), (other, control) in product(*arms)
    )
    return np.sum(list(terms), axis=0)
