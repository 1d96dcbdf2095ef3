"""The panel of priors, each one's posterior, and the tipping point."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from clinbayes.analyses.trial import fast
from clinbayes.analyses.trial.data import Arms, PublishedRatio
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Probability
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings, require_fraction, require_positive
from clinbayes.engines.likelihood import Likelihood
from clinbayes.priors import Normal, Prior, PriorLike, as_prior, weight_in_patients
from clinbayes.reports.blocks import surprise
from clinbayes.workflow.decisions import two_losses

WEAK_SD = 2.0
SCEPTICAL_SD = 0.354  # log(2) / 1.96
MAX_PRIORS = 30
# Beyond these ratios or their inverses, a number is far more likely a risk difference or a percentage.
MAX_THRESHOLD, MAX_MARGIN = 10, 3
STATED = "was chosen by the analyst."


@dataclass(frozen=True)
class Question:
    """What counts as benefit, and how much of it matters."""

    measure: str
    harmful: bool
    thresholds: tuple[float, ...]
    expected: float | None
    certainty: float
    margin: tuple[float, float] | None  # on the log ratio
    loss: tuple[float, ...] | None

    @classmethod
    def of(
        cls,
        measure: str,
        outcome: str,
        threshold: float | Sequence[float],
        expected: float | None,
        certainty: float,
        margin: float | None,
        loss: Sequence[float] | None,
    ) -> Self:
        """Validate the user's choices."""
        if outcome not in ("harmful", "desirable"):
            raise InputError(f"The outcome is 'harmful' or 'desirable', not {outcome!r}.")
        harmful = outcome == "harmful"
        if expected is not None and not (1 - require_positive(expected, "The expected ratio")) * (harmful - 0.5) > 0:
            raise InputError(
                f"An expected ratio of {expected:g} is no benefit for a {outcome} outcome. Give a ratio "
                f"{'below' if harmful else 'above'} 1, or set the outcome to {'desirable' if harmful else 'harmful'}."
            )
        if require_fraction(certainty, "The certainty") <= 0.5:
            raise InputError(f"The certainty must be above 0.5, not {certainty:g}.")
        ratios = [1.0, *np.atleast_1d(threshold), *([expected] if expected else [])]
        thresholds = tuple(dict.fromkeys(map(_threshold, ratios)))
        return cls(measure, harmful, thresholds, expected, certainty, _margin(margin), two_losses(loss))

    def event(self, threshold: float) -> str:
        """Doing better than a threshold, as in ``rr < 0.8``."""
        return f"{self.measure} {'<' if self.harmful else '>'} {threshold:.10g}"

    def chance(self, log_ratio: Distribution, threshold: float = 1) -> Probability:
        """The probability of `event`."""
        return log_ratio.probability(**{"below" if self.harmful else "above": np.log(threshold)})


def _threshold(ratio: float) -> float:
    require_positive(ratio, "A threshold (a ratio, not its logarithm)")
    if ratio > MAX_THRESHOLD:
        raise InputError(
            f"A threshold or expected effect is a ratio of up to {MAX_THRESHOLD}. For {ratio:g}% write {ratio / 100:g}."
        )
    if ratio <= 1 / MAX_THRESHOLD:
        raise InputError(
            f"A threshold or expected effect is a ratio above {1 / MAX_THRESHOLD:g}, not a difference of risks. "
            f"For a relative reduction of {100 * ratio:g}% write {1 - ratio:g}."
        )
    return float(ratio)


def _margin(ratio: float | None) -> tuple[float, float] | None:
    """The log ratios that count as no effect."""
    if ratio is None:
        return None
    if ratio == 1 or not 1 / MAX_MARGIN < ratio <= MAX_MARGIN:
        raise InputError(
            f"The margin is a ratio near 1, between 1/{MAX_MARGIN} and {MAX_MARGIN}, not a difference of risks or a "
            f"percentage, so it cannot be {ratio:g}. For ratios within 10% of no effect, write --margin 1.1."
        )
    half = abs(float(np.log(ratio)))
    return -half, half


@dataclass(frozen=True)
class Member:
    """One prior of the panel, and what follows from it."""

    name: str
    prior: Prior
    reason: str
    posterior: Posterior
    trials: float  # the prior's information, in trials like this one
    conflict: float


def panel(question: Question, given: PriorLike | Sequence[PriorLike]) -> list[tuple[str, Prior, str]]:
    """The user's priors; the weak and sceptical ones unless two or more were given; and those of an expected effect."""
    priors = [as_prior(prior) for prior in ([given] if isinstance(given, str | Prior) else given)]
    if len(priors) > MAX_PRIORS:
        raise InputError(f"The most priors in one panel is {MAX_PRIORS}; the heat map covers 2,500 normal ones.")
    for prior in priors:
        if prior.support[0] >= 0:
            raise InputError(
                f"The prior {prior} rules out every ratio below 1. Priors are on the log of the ratio, "
                "as in normal(mean=log(0.8), sd=0.2)."
            )
        if not 1e-4 <= prior.spread <= 1e4 or abs(prior.ppf(0.5)) > 10:
            raise InputError(
                f"The prior {prior} is on the log ratio: centre it within ±10, with an sd of 0.0001 to 10000."
            )
    members = [
        (f"prior {index}" if len(priors) > 1 else "given", prior, STATED) for index, prior in enumerate(priors, start=1)
    ]
    if len(priors) < 2:
        members.append(
            ("weak", Normal(0, WEAK_SD), "leaves the answer to the data, unless an arm has almost no events.")
        )
    if question.expected is not None:
        effect = float(f"{np.log(question.expected):.4g}")
        sd = float(f"{abs(effect) / ndtri(0.95):.4g}")
        members += [
            ("sceptical", Normal(0, sd), "is centred on no effect, with a 5% chance of the expected benefit or more."),
            ("optimistic", Normal(effect, sd), "is centred on the expected benefit, with a 5% chance of harm."),
            ("pessimistic", Normal(-effect, sd), "is centred on a harm as large, with a 5% chance of benefit."),
        ]
    elif len(priors) < 2:
        members.append(("sceptical", Normal(0, SCEPTICAL_SD), "doubts that the ratio is under 1/2 or over 2."))
    return members


def fit_panel(
    data: Arms | PublishedRatio, question: Question, given: PriorLike | Sequence[PriorLike], settings: Settings
) -> tuple[Likelihood, list[Member]]:
    """Compute the likelihood once, and the posterior under each prior."""
    members = panel(question, given)
    estimate, se = data.approximation()
    likelihood, posteriors = fast.posteriors(data, [prior for _, prior, _ in members], settings)

    def tails(log_ratio: Array) -> Array:
        return ndtr(np.array([estimate - log_ratio, log_ratio - estimate]) / se)

    return likelihood, [
        Member(name, prior, reason, posterior, weight_in_patients(prior, se), surprise(prior, tails))
        for (name, prior, reason), posterior in zip(members, posteriors, strict=True)
    ]


def tipping_point(likelihood: Likelihood, certainty: float) -> tuple[bool, float] | None:
    """Whether the data point to a ratio below 1, and the sd at which a prior centred on 1 first allows doubt.

    Every narrower prior leaves that direction's probability under ``certainty``. None if no sd reaches it.
    """
    sds = np.geomspace(1e-3 * likelihood.scale / max(1, abs(likelihood.centre) / likelihood.scale), 10, 60)
    below = None
    for _ in range(3):
        chance = likelihood.sweep(np.zeros(1), sds, 0)[:, 0]
        convinced = np.maximum(chance, 1 - chance) >= certainty
        if below is None and not convinced.any():
            return None
        first = max(int(convinced.argmax()), 1) if convinced.any() else len(sds) - 1
        below, sds = bool(chance[first] > 0.5), np.geomspace(sds[first - 1], sds[first], 20)
    return bool(below), float(np.sqrt(sds[0] * sds[-1]))
