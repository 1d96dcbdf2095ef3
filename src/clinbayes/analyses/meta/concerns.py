"""What should change how a meta-analysis is read. An ordinary one has nothing.

Each test uses the normal approximation and at most a few refits, so it is quick at any size.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from clinbayes.analyses.meta import scrutiny
from clinbayes.analyses.meta.question import Question
from clinbayes.analyses.meta.result import Result
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution
from clinbayes.core.text import p_value
from clinbayes.engines.normal_linear import Model
from clinbayes.priors import Normal, Prior

FEW = 5  # studies, beyond the moderators' effects
WIDENING = 1.5  # of the pooled interval, when the prior on tau is made twice as wide
CONFLICT_P = 0.025  # one-sided
OUTLIER_P = 0.01  # two-sided, after multiplying by the number of studies
CONVINCED, DOUBTFUL = 0.975, 0.8  # probabilities of the effect's direction
CANDIDATES = 3  # the most influential studies, which are left out in turn
NOTABLE_SHIFT, NOTABLE_WEIGHT = 0.5, 0.25  # in standard errors of the pooled effect, and as a share


def concerns(result: Result) -> list[str]:
    """Whole sentences, the gravest first."""
    modelled = result.modelled
    return _no_contrast(result) or [
        *_decisive_study(result),
        *_outlier(modelled),
        *_tau_conflict(modelled),
        *_prior_sets_interval(modelled),
    ]


def _spare(result: Result) -> int:
    return len(result.studies) - len(result.question.slope_priors)


def _no_contrast(result: Result) -> list[str]:
    studies = result.studies
    events = studies.arms[::2]
    if studies.form in ("counts", "rates") and not events.any():
        return ["No study has any event, so the data do not show which arm is better."]
    if studies.form == "counts" and (events == studies.arms[1::2]).all():
        return ["Every patient had the event, so the data do not show which arm is better."]
    return []


def _prior_sets_interval(result: Result) -> list[str]:
    question = result.question
    if len(result.studies) == 1:
        return [
            f"One study says nothing about how studies differ, so the prior on tau, {question.tau_prior}, and not the "
            "data, sets how far the interval exceeds the study's own. To analyse one trial, use 'clinbayes trial'."
        ]
    if _spare(result) >= FEW or not isinstance(question.tau_prior, Prior):
        return []
    widening = _width(question, 2) / _width(question, 1)
    if widening < WIDENING:
        return []
    return [
        f"With so few studies, the prior on tau, {question.tau_prior}, and not the data, sets the width of the "
        f"interval. A prior twice as wide would make it about {widening:.1f} times as wide."
    ]


def _width(question: Question, stretch: float) -> float:
    """The pooled interval's width with tau's prior stretched, which is to shrink everything else."""
    studies = question.studies
    mu, *slopes = (
        Normal(float(prior.ppf(0.5)) / stretch, prior.spread / stretch)
        for prior in (question.mu_prior, *question.slope_priors)
    )
    model = Model(studies.estimate / stretch, studies.se / stretch, mu, question.covariates, slopes)
    lower, upper = model.fit(question.tau_prior)["mu"].interval()
    return stretch * (upper - lower)


def _tau_conflict(result: Result) -> list[str]:
    tails = scrutiny.tau_tails(result.question)
    if tails is None or tails[1] >= CONFLICT_P:
        return []
    return [
        f"The prior on tau, {result.question.tau_prior}, conflicts with the data: the studies differ more than it "
        "allows, so the intervals may be too narrow. Check the studies, and try a wider --tau-prior."
    ]


def _residuals(result: Result) -> tuple[Array, Array]:
    """Each study's distance from the weighted fit at the median tau, and its weight."""
    studies, covariates = result.studies, result.question.covariates
    weights = 1 / (studies.se**2 + result.fit["tau"].ppf(0.5) ** 2)
    design = np.column_stack([np.ones(len(studies)), *([] if covariates is None else [covariates])])
    roots = np.sqrt(weights)
    coefficients = np.linalg.lstsq(design * roots[:, None], studies.estimate * roots)[0]
    return studies.estimate - design @ coefficients, weights


def _without(question: Question, study: int) -> Question:
    return question.take(np.delete(np.arange(len(question.studies)), study))


def _outlier(result: Result) -> list[str]:
    if _spare(result) < 3:
        return []
    residuals, weights = _residuals(result)
    study = int(np.argmax(residuals**2 * weights))
    others = replace(_without(result.question, study), likelihood="normal")
    scores = scrutiny.predictive_scores(others, others.fit()["tau"], result.question.take(np.array([study])))
    p = 2 * min(ndtr(scores).mean(), ndtr(-scores).mean())
    if p * len(result.studies) >= OUTLIER_P:
        return []
    return [
        f"The study {result.studies.labels[study]!r} is an outlier: the others did not predict it (p {p_value(p)}). "
        "Check its numbers, and whether it belongs with them."
    ]


def _overturns(mu: Distribution, without: Distribution) -> bool:
    """Whether the estimate lies outside the interval without a study, or a clear direction becomes doubtful."""
    side = float(without.cdf(mu.ppf(0.5)))
    before, after = (float(each.cdf(0) if mu.ppf(0.5) < 0 else each.sf(0)) for each in (mu, without))
    return max(side, 1 - side) > CONVINCED or (before > CONVINCED and after < DOUBTFUL)


def _decisive_study(result: Result) -> list[str]:
    if _spare(result) < 3:
        return []
    residuals, weights = _residuals(result.modelled)
    shares = weights / weights.sum()
    shifts = np.abs(residuals) * shares / np.maximum(1 - shares, 1e-12) * np.sqrt(weights.sum())
    influence = np.maximum(shifts / NOTABLE_SHIFT, shares / NOTABLE_WEIGHT)
    candidates = [study for study in np.argsort(-influence)[:CANDIDATES] if influence[study] > 1]
    if not candidates:
        return []
    approximate = replace(result.modelled.question, likelihood="normal")
    mu = approximate.fit()["mu"]
    for study in candidates:
        if not _overturns(mu, _without(approximate, study).fit()["mu"]):
            continue
        # The approximation only screens; what is said comes from the analysis's own likelihood.
        without = _without(result.question, study).fit()["mu"]
        if _overturns(result.fit["mu"], without):
            return [
                f"One study decides the result: without {result.studies.labels[study]!r}, the pooled "
                f"{result.studies.name} is {result.cell()(result.limits(without))}."
            ]
    return []
