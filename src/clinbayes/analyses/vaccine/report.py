"""The report on the overall efficacy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes.analyses.vaccine.data import Strata, Subgroups
from clinbayes.analyses.vaccine.fast import efficacy_from, mantel_haenszel, solve
from clinbayes.analyses.vaccine.panel import REFERENCE_PRIORS, AtEqualTime, as_stated, rescaled_share
from clinbayes.analyses.vaccine.subgroups import unadjusted
from clinbayes.core.distributions import Distribution, Probability
from clinbayes.core.posterior import Posterior
from clinbayes.core.text import number
from clinbayes.engines.conjugate import binomial_tails
from clinbayes.priors import Prior, weight_in_patients
from clinbayes.reports.blocks import surprise
from clinbayes.reports.report import Later, Report, Section
from clinbayes.workflow.conflict import expects_anything
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.fragility import decided_by_one_patient
from clinbayes.workflow.parts.estimates import result_section
from clinbayes.workflow.parts.priors import Parameter, priors_section
from clinbayes.workflow.parts.sensitivity import sensitivity_section
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.reporting import write_report


def report(
    data: Strata,
    table: Subgroups | None,
    factor: str | None,
    fit: Fit,
    others: Sequence[Fit],
    thresholds: Sequence[float],
    cross_check: bool,
) -> Report:
    """``data`` are two plain arms, or the subgroups of one ``factor`` of the ``table``."""

    def efficacy_in(posterior: Posterior) -> Distribution:
        return posterior["efficacy"] if fit.own else efficacy_from(posterior["share"], data.time_ratio)

    efficacy = Quantity("efficacy", "Efficacy", thresholds, ">", efficacy_in, percent=True)
    drawn = [efficacy] if np.isfinite(efficacy.within(fit.posterior).ppf(1e-4)) else []
    lead = [_facts(data, stratified=bool(factor)), *(table.notes if table else ())]
    concerns = Later(lambda: _concerns(data, table, factor, fit))
    sections = [
        result_section(fit, [efficacy], lead=lead, drawn=drawn, concerns=concerns),
        _priors(data, fit, others, efficacy),
        sensitivity_section(fit, others, [efficacy], watched=[replace(efficacy, thresholds=thresholds[:1])]),
    ]
    return write_report(
        fit,
        "Vaccine efficacy",
        _answer(factor, fit, efficacy),
        [efficacy],
        sections,
        description=["Given their total, the cases split binomially between the arms."],
        cross_check=cross_check,
        values=_values(data, fit),
        reading=table.reading if table else "",
    )


def _answer(factor: str | None, fit: Fit, efficacy: Quantity) -> str:
    stratified = f", stratified by {'subgroup' if factor == 'all' else factor}," if factor and not fit.own else ""
    event = efficacy.events(fit)[0]
    answer = (
        f"Vaccine efficacy{stratified} is {efficacy.text(fit)}, and the probability that it exceeds {event.limit} is "
        f"{event.probability(efficacy.within(fit.posterior))}"
    )
    if fit.own:
        return f"{answer}."
    prior = fit.priors["share"]
    when = " at equal person-time" if isinstance(prior, AtEqualTime) else ""
    return f"{answer}, under the prior {prior} on the vaccine arm's share of cases{when}."


def _values(data: Strata, fit: Fit) -> dict[str, Any]:
    prior, share = fit.priors.get("share"), fit.posterior.marginals.get("share")
    posterior = share if isinstance(share, Prior) else None
    return {"prior": prior and as_stated(prior), "posterior": posterior, "crude_efficacy": _crude(data)}


def _crude(data: Strata) -> float | None:
    vaccine, control = data.arms
    return 1 - vaccine.cases / control.cases / data.time_ratio if control.cases else None


def _facts(data: Strata, stratified: bool) -> str:
    vaccine, control = data.arms
    facts = (
        f"The cases numbered {vaccine.cases:,} on vaccine and {control.cases:,} on control, in person-times of "
        f"{vaccine.time:g} and {control.time:g}."
    )
    if (crude := _crude(data)) is None:
        return facts
    origin = ", from these plain sums with no adjustment," if stratified else ""
    return f"{facts} The crude efficacy{origin} is {number(100 * crude)}%."


def _concerns(data: Strata, table: Subgroups | None, factor: str | None, fit: Fit) -> list[str]:
    concerns = list(table.concerns) if table else []
    if not data.cases.any():
        concerns.append("There were no cases, so the data do not show whether the vaccine works.")
    if fit.own:
        return concerns
    return [*concerns, *(unadjusted(table, factor) if table else ()), *([] if factor else _one_case(data, fit))]


def _one_case(data: Strata, fit: Fit) -> list[str]:
    """A concern if one case would clearly undo the conclusion that the efficacy is above 0."""
    vaccine, control = data.arms
    # One case counts for most in the arm that has fewer.
    in_control = 0 < control.cases < vaccine.cases
    change, step = ("one fewer case on control", (0, -1)) if in_control else ("one more case on vaccine", (1, 0))

    def changed() -> dict[str, Probability]:
        posterior = solve(replace(data, cases=data.cases + step), fit.priors["share"])
        return {change: posterior.probability("efficacy", above=0)}

    return decided_by_one_patient("an efficacy above 0", fit.posterior.probability("efficacy", above=0), changed)


def _priors(data: Strata, fit: Fit, others: Sequence[Fit], efficacy: Quantity) -> Section:
    parameter = Parameter(
        "share",
        "the share of cases",
        implies=lambda prior: efficacy_from(prior, data.time_ratio),
        percent=True,
        weight=lambda prior: weight_in_patients(as_stated(prior)),
        unit="cases",
        conflict=lambda prior: None if expects_anything(as_stated(prior)) else _conflict(data, prior),
    )
    sentences = ["Each prior is on the vaccine arm's share of cases, and the implied values are efficacies."]
    if fit.label not in REFERENCE_PRIORS:
        sentences.append("A prior that you give is on the share at the person-time observed.")
    if not fit.own and others[0].label in REFERENCE_PRIORS:
        sentences.append("The named reference priors, one of them the BNT162b2 trial's, are for equal person-time.")
    return priors_section(fit, [parameter], " ".join(sentences), panel=others, quantities=[efficacy])


def _conflict(data: Strata, prior: Prior) -> float:
    """Box's p-value for the split of all cases, at the ratio of person-time that stratifying implies."""
    on, off = (arm.cases for arm in data.arms)
    log_time_ratio = np.log((on + 0.5) / (off + 0.5)) - mantel_haenszel(data)[0]
    factor = np.exp(log_time_ratio) / data.time_ratio
    return surprise(prior, lambda share: binomial_tails(on, on + off, rescaled_share(share, factor)))
