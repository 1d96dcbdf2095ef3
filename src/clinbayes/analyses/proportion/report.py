"""The report on one proportion."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes.analyses.proportion.data import Hypotheses
from clinbayes.analyses.proportion.fast import log_likelihood
from clinbayes.core.arrays import Array
from clinbayes.core.settings import Settings
from clinbayes.core.text import listing, number
from clinbayes.engines.conjugate import beta_binomial, binomial_tails
from clinbayes.plots import Axis
from clinbayes.priors import Beta, Mixture, Prior, weight_in_patients
from clinbayes.priors.chances import reference_reasons
from clinbayes.reports.blocks import surprise
from clinbayes.reports.report import Block, Report, Section, Table
from clinbayes.tables.counts import Counts
from clinbayes.workflow.answer import prior_in_words
from clinbayes.workflow.conflict import expects_anything
from clinbayes.workflow.decisions import Asymmetric, best_estimate, credible_set
from clinbayes.workflow.evidence import hypotheses_section
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.estimates import result_section, without_moments
from clinbayes.workflow.parts.predictive import PredictiveCheck
from clinbayes.workflow.parts.priors import Parameter, priors_section
from clinbayes.workflow.parts.sensitivity import sensitivity_section
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.reporting import write_report


def report(counts: Counts, question: Hypotheses, fit: Fit, others: Sequence[Fit], cross_check: bool) -> Report:
    """``others`` are the fits under the other priors."""
    settings = fit.settings
    subject = f" with {settings.outcome_name}" if settings.outcome_name else ""
    proportion = Quantity("p", f"Proportion{subject}{_on(settings)}", question.thresholds, ">", percent=True)
    values, blocks = _from_posterior(fit, question)

    def conflict(prior: Prior) -> float | None:
        return None if expects_anything(prior) else surprise(prior, lambda p: binomial_tails(*counts, p))

    parameter = Parameter("p", "the proportion", percent=True, weight=weight_in_patients, conflict=conflict)
    result = result_section(fit, [proportion], *blocks, concerns=_concerns(counts, settings.outcome))
    reasons = reference_reasons(fit.priors.get("p"))
    sections = [
        without_moments(result, settings),
        priors_section(fit, [parameter], panel=others, quantities=[proportion], reasons=reasons),
        sensitivity_section(fit, others, [proportion]),
    ]
    if question.null is not None:
        values["log_bf10"] = float(values["log_evidence"]) - log_likelihood(counts, question.null)
        sections.append(_tests(counts, fit, question.null, question.region))
    return write_report(
        fit,
        proportion.title if subject or settings.treatment_name else "One proportion",
        _answer(counts, fit, proportion),
        [proportion],
        sections,
        predictive=PredictiveCheck(labels={"events": f"patients with {settings.outcome}"}),
        cross_check=cross_check,
        values=values,
        question=f"What proportion of patients{_on(settings)} have {settings.outcome}?",
        first_page=("posterior", "estimates"),
        methods=f"We modelled the number of patients{_on(settings)} with {settings.outcome} as binomial.",
    )


def _on(settings: Settings) -> str:
    return f" on {settings.treatment_name}" if settings.treatment_name else ""


def _answer(counts: Counts, fit: Fit, proportion: Quantity) -> str:
    prior = prior_in_words(fit)
    answer = (
        f"Of {counts.total:,} patient{'s' * (counts.total != 1)}{_on(fit.settings)}, {counts.events:,} had "
        f"{fit.settings.outcome}. The true proportion is estimated at {proportion.text(fit)}"
        f"{prior and f', under {prior}'}."
    )
    for event in proportion.events(fit)[:1]:
        answer += f" The probability that it exceeds {event.limit} is {event.probability(fit.posterior['p'])}."
    return answer


def _concerns(counts: Counts, outcome: str) -> list[str]:
    if counts.events == 0:
        return [f"No patient had {outcome}, so the data set only an upper limit. The median depends on the prior."]
    if counts.events == counts.total:
        return [f"Every patient had {outcome}, so the data set only a lower limit. The median depends on the prior."]
    return []


def _from_posterior(fit: Fit, question: Hypotheses) -> tuple[dict[str, Any], list[Block]]:
    """What the posterior gives beyond an estimate, as values and in words."""
    prior, posterior, level = fit.priors.get("p"), fit.posterior["p"], fit.settings.level
    values: dict[str, Any] = {"prior": prior, "mode": posterior.mode(), "log_evidence": fit.posterior.log_evidence}
    blocks: list[Block] = []
    if isinstance(posterior, Prior):
        values["posterior"] = posterior
        blocks.append(f"The prior {prior} becomes {posterior}, which can serve as the prior for further data.")
    if isinstance(posterior, Mixture) and isinstance(prior, Mixture):
        blocks.append(_mixture_table(prior, posterior))
    if fit.settings.interval == "hdi" and not fit.own and len(pieces := credible_set(posterior, level)) > 1:
        values["credible_set"] = pieces
        ranges = listing(f"{number(100 * low)}% to {number(100 * high)}%" for low, high in pieces)
        blocks.append(f"The posterior has more than one mode. Its smallest {100 * level:g}% set is {ranges}.")
    if question.loss:
        under, over = question.loss
        values["best_estimate"] = best = best_estimate(posterior, Asymmetric(under, over))
        blocks.append(f"If too low costs {under:g} and too high {over:g}, the best estimate is {number(100 * best)}%.")
    return values, blocks


def _mixture_table(prior: Mixture, posterior: Mixture) -> Table:
    parts = zip(prior.components, prior.weights, posterior.weights, strict=True)
    rows = [{"component": str(part), "before": before, "after": after} for part, before, after in parts]
    columns = {"Component": "component", "Weight before": "before", "Weight after": "after"}
    return Table("mixture", "The data reweight the mixture.", rows, columns)


def _tests(counts: Counts, fit: Fit, null: float, region: tuple[float, float] | None) -> Section:
    def widths() -> tuple[Axis, Array, Array]:
        sizes = np.geomspace(1, 100 * counts.total, 80)
        evidence = beta_binomial(Beta(null * sizes, (1 - null) * sizes), *counts)[1]
        return Axis("The prior's weight in patients", log=True), sizes, evidence - log_likelihood(counts, null)

    prior, posterior = fit.priors["p"], fit.posterior["p"]
    section = hypotheses_section(prior, posterior, "p", null, region, widths, in_percent=True)
    return replace(section, methods=f"We tested a proportion of {100 * null:g}% by Bayes factors.")
