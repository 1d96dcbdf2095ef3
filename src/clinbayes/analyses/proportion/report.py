"""The report on one proportion."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clinbayes.analyses.proportion.data import Question
from clinbayes.analyses.proportion.fast import log_likelihood
from clinbayes.core.arrays import Array
from clinbayes.core.text import listing, number
from clinbayes.engines.conjugate import beta_binomial, binomial_tails
from clinbayes.plots import Axis
from clinbayes.priors import Beta, Mixture, Prior, weight_in_patients
from clinbayes.reports.blocks import surprise
from clinbayes.reports.report import Block, Report, Section, Table
from clinbayes.tables.counts import Counts
from clinbayes.workflow.conflict import expects_anything
from clinbayes.workflow.decisions import Asymmetric, best_estimate, credible_set
from clinbayes.workflow.evidence import hypotheses_section
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.estimates import result_section
from clinbayes.workflow.parts.priors import Parameter, priors_section
from clinbayes.workflow.parts.sensitivity import sensitivity_section
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.reporting import write_report


def report(counts: Counts, question: Question, fit: Fit, others: Sequence[Fit], cross_check: bool) -> Report:
    """``others`` are the fits under the other priors."""
    proportion = Quantity("p", "Proportion", question.thresholds, ">")
    values, blocks = _from_posterior(fit, question)

    def conflict(prior: Prior) -> float | None:
        return None if expects_anything(prior) else surprise(prior, lambda p: binomial_tails(*counts, p))

    parameter = Parameter("p", "the proportion", weight=weight_in_patients, conflict=conflict)
    reference = "beta(1, 1) is the uniform prior, and beta(0.5, 0.5) is Jeffreys'."
    sections = [
        result_section(fit, [proportion], *blocks, concerns=_concerns(counts)),
        priors_section(fit, [parameter], reference, panel=others, quantities=[proportion]),
        sensitivity_section(fit, others, [proportion]),
    ]
    if question.null is not None:
        values["log_bf10"] = float(values["log_evidence"]) - log_likelihood(counts, question.null)
        sections.append(_tests(counts, fit, question.null, question.region))
    answer = _answer(counts, fit, proportion)
    return write_report(fit, "One proportion", answer, [proportion], sections, cross_check=cross_check, values=values)


def _answer(counts: Counts, fit: Fit, proportion: Quantity) -> str:
    prior = f", under the prior {fit.priors['p']}" if "p" in fit.priors else ""
    answer = f"With {counts.events:,} of {counts.total:,}, the proportion is {proportion.text(fit)}{prior}."
    for event in proportion.events(fit)[:1]:
        answer += f" The probability that it exceeds {event.limit} is {event.probability(fit.posterior['p'])}."
    return answer


def _concerns(counts: Counts) -> list[str]:
    if counts.events == 0:
        return ["No patient had the event, so the data set only an upper limit. The median depends on the prior."]
    if counts.events == counts.total:
        return ["Every patient had the event, so the data set only a lower limit. The median depends on the prior."]
    return []


def _from_posterior(fit: Fit, question: Question) -> tuple[dict[str, Any], list[Block]]:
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
        ranges = listing(f"{number(low)} to {number(high)}" for low, high in pieces)
        blocks.append(f"The posterior has more than one mode. Its smallest {100 * level:g}% set is {ranges}.")
    if question.loss:
        under, over = question.loss
        values["best_estimate"] = best = best_estimate(posterior, Asymmetric(under, over))
        blocks.append(f"If too low costs {under:g} and too high {over:g}, the best estimate is {number(best)}.")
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

    return hypotheses_section(fit.priors["p"], fit.posterior["p"], "p", null, region, widths)
