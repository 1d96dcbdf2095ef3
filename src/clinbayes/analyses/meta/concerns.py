"""What should change how a meta-analysis is read. An ordinary one has nothing.

Each test uses the normal approximation and at most a few refits, so it is quick at any size.
"""

from dataclasses import replace

import numpy as np

from clinbayes.analyses.meta import scrutiny
from clinbayes.analyses.meta.fast import MetaQuestion
from clinbayes.analyses.meta.result import Result, p_statement
from clinbayes.analyses.meta.study_table import alone
from clinbayes.core.distributions import Distribution
from clinbayes.core.text import number
from clinbayes.engines.normal_linear import Model
from clinbayes.priors import Normal, Prior
from clinbayes.workflow import slips
from clinbayes.workflow.direction import death_as_desirable

FEW = 5  # studies, beyond the moderators' effects
WIDENING = 1.5  # of the pooled interval, when the prior on tau is made twice as wide
UNLIKE_SDS = 20  # the largest over the smallest
CONVINCED, DOUBTFUL = 0.975, 0.8  # probabilities of the effect's direction
CANDIDATES = 3  # the most influential studies, which are left out in turn
NOTABLE_SHIFT, NOTABLE_WEIGHT = 0.5, 0.25  # in standard errors of the pooled effect, and as a share
APART = 2.5  # standard errors of the pooled effect, between it and the common-effect estimate


def concerns(result: Result) -> list[str]:
    """Whole sentences, the gravest first. The tests of the fit are of the standard model alone."""
    found = death_as_desirable(result.settings.outcome_name, result.desirable)
    found += _errors_as_sds(result) or _different_scales(result)
    if (empty := _no_contrast(result)) or result.fit.own:
        return found + empty
    return [*found, *_decisive_study(result), *_outlier(result), *_size_matters(result), *_prior_sets_interval(result)]


def _errors_as_sds(result: Result) -> list[str]:
    studies = result.studies
    if studies.form != "means":
        return []
    means, sds, sizes = (studies.arms[row::3].ravel() for row in range(3))
    study = np.tile(np.arange(len(studies)), 2)
    return slips.errors_as_sds(studies.labels, study, means, sds, sizes, studies.measure == "smd")


def _different_scales(result: Result) -> list[str]:
    if result.studies.form != "means" or result.studies.measure != "md":
        return []
    sds = np.sqrt((result.studies.arms[1::3] ** 2).mean(axis=0))
    if sds.max() < UNLIKE_SDS * sds.min():
        return []
    return [
        f"The studies' SDs range from {number(sds.min(), 2)} to {number(sds.max(), 2)}, so they may have measured the "
        "outcome on different scales or over different periods. If so, a standardised mean difference is more suitable."
    ]


def _no_contrast(result: Result) -> list[str]:
    studies = result.studies
    if studies.counted and not studies.events.any():
        fact, known, unknown = "No study has any event", "an upper", "lower"
    elif studies.counted == "binomial" and (studies.events == studies.sizes).all():
        fact, known, unknown = "Every patient had the event", "a lower", "upper"
    else:
        return []
    if studies.one_arm:
        (together,) = alone(replace(studies, arms=studies.arms.sum(axis=1, keepdims=True)), result.settings.level)
        return [
            f"{fact}, so the data give only {known} limit. The estimate and the {unknown} limit come from the prior. "
            f"All the studies together, with an exact confidence interval, give {result.text(*together)}."
        ]
    return [f"{fact}, so the data do not show which arm is better."]


def _prior_sets_interval(result: Result) -> list[str]:
    question = result.question.modelled
    if len(result.studies) == 1:
        return [
            "One study says nothing about how much studies differ, so the interval is wider than the study's own by an "
            "amount that is assumed and not estimated."
        ]
    if result.studies.spare >= FEW or not isinstance(question.tau_prior, Prior):
        return []
    widening = _width(question, 2) / _width(question, 1)
    if widening < WIDENING:
        return []
    return [
        "There are too few studies to show how much studies differ, so the width of the interval rests on an "
        f"assumption about that. Allowing for differences twice as large would make it about {widening:.1f} times as "
        "wide."
    ]


def _width(question: MetaQuestion, stretch: float) -> float:
    """The pooled interval's width with tau's prior stretched, which is to shrink everything else."""
    studies = question.studies
    mu, *slopes = (
        Normal(float(prior.ppf(0.5)) / stretch, prior.spread / stretch)
        for prior in (question.mu_prior, *question.slope_priors)
    )
    model = Model(studies.estimate / stretch, studies.se / stretch, mu, studies.covariates, slopes)
    lower, upper = model.fit(question.tau_prior)["mu"].interval()
    return stretch * (upper - lower)


def _outlier(result: Result) -> list[str]:
    return [
        f"The study '{row['study']}' is an outlier: the others did not predict its result (p {p_statement(row['p'])}). "
        "It may differ from them in its patients or methods, or its numbers may be in error."
        for row in scrutiny.furthest(result)
        if row["outlier"]
    ]


def _size_matters(result: Result) -> list[str]:
    """Random effects weigh the studies almost equally, so small studies can outvote the large ones."""
    studies = result.question.modelled.studies
    if studies.contrasts or studies.one_arm or len(studies) < 3:
        return []
    precisions, (_, weights) = studies.se**-2.0, scrutiny.residuals(result)
    common, pooled = (np.average(studies.estimate, weights=each) for each in (precisions, weights))
    if abs(common - pooled) < APART * weights.sum() ** -0.5:
        return []
    side, largest = "higher" if common > pooled else "lower", int(np.argmax(precisions))
    return [
        f"The large studies show a {side} {result.studies.name} than the small ones. The most precise, "
        f"'{studies.labels[largest]}', holds {precisions[largest] / precisions.sum():.0%} of the information, but a "
        "random-effects model gives the small studies most of the weight. They may be biased, and the pooled result "
        "with them."
    ]


def _overturns(mu: Distribution, without: Distribution, directed: bool) -> bool:
    """Whether the estimate lies outside the interval without a study, or a clear direction becomes doubtful."""
    side = float(without.cdf(mu.ppf(0.5)))
    before, after = (float(each.cdf(0) if mu.ppf(0.5) < 0 else each.sf(0)) for each in (mu, without))
    return max(side, 1 - side) > CONVINCED or (directed and before > CONVINCED and after < DOUBTFUL)


def _decisive_study(result: Result) -> list[str]:
    if result.studies.spare < 3:
        return []
    residuals, weights = scrutiny.residuals(result)
    shares = weights / weights.sum()
    shifts = np.abs(residuals) * shares / np.maximum(1 - shares, 1e-12) * np.sqrt(weights.sum())
    influence = np.maximum(shifts / NOTABLE_SHIFT, shares / NOTABLE_WEIGHT)
    candidates = [study for study in np.argsort(-influence)[:CANDIDATES] if influence[study] > 1]
    if not candidates:
        return []
    approximate, directed = result.question.approximate, not result.studies.one_arm
    mu = approximate.fit()["mu"]
    for study in candidates:
        if not _overturns(mu, approximate.without(study).fit()["mu"], directed):
            continue
        # The approximation only screens; what is said comes from the analysis's own likelihood.
        without = result.question.without(study).fit()["mu"]
        if _overturns(result.posterior["mu"], without, directed):
            return [
                f"One study decides the result: without '{result.studies.labels[study]}', the pooled "
                f"{result.studies.name} is "
                f"{result.in_words(without.summary(result.settings.level, result.settings.interval))}."
            ]
    return []
