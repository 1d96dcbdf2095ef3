"""How far the answer depends on the prior: the panel, the tipping point and the Bayes factors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from clinbayes.analyses.trial import figures
from clinbayes.analyses.trial.comparison import Comparison
from clinbayes.analyses.trial.panel import OPINIONATED, reasons
from clinbayes.analyses.trial.robustness import tipping
from clinbayes.core.arrays import Array
from clinbayes.plots import Axis
from clinbayes.priors import Normal, Prior, weight_in_patients
from clinbayes.reports.blocks import surprise
from clinbayes.reports.report import Block, Later, Section
from clinbayes.workflow.evidence import bayes_factor, hypotheses_section
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.priors import Parameter, priors_section
from clinbayes.workflow.parts.sensitivity import sensitivity_section
from clinbayes.workflow.quantities import Quantity

_METHODS = "We found how sceptical a prior would have to be to undo the conclusion."
_HELPS_MARGIN = "A prior that doubts any effect favours non-inferiority, so it is no test of that."
_NOT_OF_MARGIN = "The margin is not on the prior's scale, so this section is about superiority alone."


def opinions(
    comparisons: Sequence[Comparison],
    fit: Fit,
    others: Sequence[Fit],
    compared: Sequence[Quantity],
    approximations: Sequence[tuple[float, float]],
    bayes_factors: bool,
) -> tuple[dict[str, Any], list[Section]]:
    """The values and sections. ``approximations`` has each effect's estimate and error, from the data alone."""
    sections = [
        _priors(comparisons, fit, others, compared, approximations),
        _other_priors(comparisons, fit, others, compared),
    ]
    # The rest reweights one effect's likelihood. A prior on several effects also moves the control that they share.
    if fit.own or comparisons[1:]:
        return {}, sections
    (comparison,) = comparisons
    point, sentence = tipping(comparison)
    values: dict[str, Any] = {"tipping_point": point}
    prior = fit.priors[comparison.question.scale.variable]
    if np.isfinite(prior.logpdf(0)):
        values["log_bf10"] = bayes_factor(prior, _posterior(comparison, fit), 0)
    blocks: list[Block] = [sentence, figures.heat_map(comparison, [fit, *others])]
    if comparison.noninferior and comparison.question.doubted is None:
        blocks.insert(0, _NOT_OF_MARGIN)
    sections.append(Section("Tipping point of the prior", blocks, methods=_METHODS if point else ""))
    return values, [*sections, _tests(comparison, fit)] if bayes_factors else sections


def _posterior(comparison: Comparison, fit: Fit) -> Any:
    """The effect's posterior as a smooth density, which draws would not give in its tails."""
    if comparison.effect in fit.posterior.marginals or comparison.likelihood is None:
        return fit.posterior[comparison.effect]
    return comparison.likelihood.update(fit.priors[comparison.question.scale.variable])


def _priors(
    comparisons: Sequence[Comparison],
    fit: Fit,
    others: Sequence[Fit],
    quantities: Sequence[Quantity],
    approximations: Sequence[tuple[float, float]],
) -> Section:
    question, patients = comparisons[0].question, comparisons[0].patients

    def conflict(prior: Prior) -> float:
        surprises = (
            surprise(prior, lambda effect, at=estimate, se=se: ndtr(np.array([at - effect, effect - at]) / se))  # type: ignore[misc]
            for estimate, se in approximations
        )
        return min(1, len(approximations) * min(surprises))

    if fit.own:
        return priors_section(fit, [Parameter(question.scale.variable)], panel=others, quantities=quantities)
    parameter = Parameter(
        question.scale.variable,
        f"the {question.scale.meaning}",
        implies=question.scale.implied,
        weight=lambda prior: weight_in_patients(prior, approximations[0][1]) * (patients or 1),
        unit="patients" if patients else "trials",
        conflict=conflict,
    )
    why = reasons([fit, *others], question)
    if comparisons[1:]:
        from clinbayes.engines.regression.contrasts import CORRELATED

        why = (why + CORRELATED).strip()
    if comparisons[0].noninferior and any(each.label == "sceptical" for each in others):
        why = f"{why} {_HELPS_MARGIN}"
    note = (
        f"The implied values are those of the {question.scale.name} itself. {why}".strip()
        if question.scale.is_ratio
        else why
    )
    return priors_section(fit, [parameter], *filter(None, [note]), panel=others, quantities=quantities, reasons=why)


def _other_priors(
    comparisons: Sequence[Comparison], fit: Fit, others: Sequence[Fit], quantities: Sequence[Quantity]
) -> Section:
    question = comparisons[0].question
    reliable = [fit, *(each for each in others if each.posterior.ok)]  # the table marks the rest
    drawn = [figures.intervals(comparisons, reliable)]
    drawn += [] if fit.own else [figures.densities(comparisons, reliable)]
    judged = Later(lambda: (each for each in others if each.label not in OPINIONATED))
    # The sceptical prior is built to doubt the expected effect, so a disagreement there says nothing.
    thresholds = [each for each in question.thresholds if each != question.expected]
    thresholds = thresholds[1:] if comparisons[0].noninferior else thresholds  # which does not rest on superiority
    watched = [replace(each.quantity, thresholds=thresholds) for each in comparisons]
    return sensitivity_section(fit, others, quantities, *drawn, judged=judged, watched=watched, name="posteriors")


def _tests(comparison: Comparison, fit: Fit) -> Section:
    question, likelihood, scale = comparison.question, comparison.likelihood, comparison.question.scale
    assert likelihood is not None

    def widths() -> tuple[Axis, Array, Array]:
        sds = np.geomspace(likelihood.scale / 10, 10 * max(scale.unit, likelihood.scale), 30)
        found = np.array([likelihood.update(Normal(0, sd)).log_integral for sd in sds])
        return Axis(f"Prior SD of the {scale.meaning}", log=True), sds, found - likelihood.log(np.zeros(1))

    on_scale = scale.name == question.name
    margin: Any = question.equivalent if on_scale else None
    margin = margin and tuple(np.log(margin) if scale.is_ratio else margin)
    name = question.measure.upper() if on_scale else scale.name.capitalize()
    return hypotheses_section(
        fit.priors[scale.variable], _posterior(comparison, fit), name, 0, margin, widths, scale.shown
    )
