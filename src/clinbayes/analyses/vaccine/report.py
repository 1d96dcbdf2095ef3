"""The report on the overall efficacy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes.analyses.vaccine.data import Strata, Subgroups
from clinbayes.analyses.vaccine.fast import efficacy_from, mantel_haenszel, solve
from clinbayes.analyses.vaccine.panel import JEFFREYS, REFERENCE_PRIORS, as_stated, at_equal_time, rescaled_share
from clinbayes.analyses.vaccine.subgroups import unadjusted
from clinbayes.core.distributions import Distribution, Probability
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.core.text import capital, number
from clinbayes.engines.conjugate import binomial_tails
from clinbayes.priors import Prior, weight_in_patients
from clinbayes.reports.blocks import surprise
from clinbayes.reports.report import Block, Later, Report, Section, Table
from clinbayes.workflow.answer import prior_in_words
from clinbayes.workflow.conflict import expects_anything
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.fragility import decided_by_one_patient
from clinbayes.workflow.parts.estimates import result_section
from clinbayes.workflow.parts.predictive import PredictiveCheck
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

    settings = fit.settings
    against = f" against {settings.outcome_name}" if settings.outcome_name else ""
    efficacy = Quantity("efficacy", f"Efficacy{against}", thresholds, ">", efficacy_in, percent=True)
    from_zero = list(dict.fromkeys([0, *thresholds]))  # the figure shades benefit from its first threshold
    drawn = [replace(efficacy, thresholds=from_zero, favours=(settings.control, settings.treatment))]
    drawn = drawn if np.isfinite(efficacy.within(fit.posterior).ppf(1e-4)) else []
    lead: list[Block] = [
        _arms_table(data, settings),
        *_crude_in_words(data, bool(factor)),
        *(table.notes if table else ()),
    ]
    concerns = Later(lambda: _concerns(data, table, factor, fit))
    sections = [
        result_section(fit, [efficacy], lead=lead, drawn=drawn, concerns=concerns),
        _priors(data, fit, others, efficacy),
        sensitivity_section(fit, others, [efficacy], watched=[replace(efficacy, thresholds=thresholds[:1])]),
    ]
    return write_report(
        fit,
        capital(f"{settings.treatment} efficacy{against}"),
        _answer(data, factor, fit, efficacy, against),
        [efficacy],
        sections,
        description=["Given their total, the cases split binomially between the arms."],
        predictive=PredictiveCheck(labels={"vaccine_cases": f"cases on {settings.treatment}"}),
        cross_check=cross_check,
        values=_values(data, fit),
        reading=table.reading if table else "",
        question=f"How well does {_vaccine(settings)} protect{against}, compared with {settings.control}?",
        first_page=("posterior", "arms"),
        methods=_methods(factor, settings, against),
    )


def _vaccine(settings: Settings) -> str:
    return "the vaccine" if settings.treatment == "vaccine" else settings.treatment


def _stratified(factor: str | None) -> str:
    return f", stratified by {'subgroup' if factor == 'all' else factor}," if factor else ""


def _answer(data: Strata, factor: str | None, fit: Fit, efficacy: Quantity, against: str) -> str:
    settings, (vaccine, control), prior = fit.settings, data.arms, prior_in_words(fit)
    event = efficacy.events(fit)[0]
    return (
        f"There {'was 1 case' if vaccine.cases == 1 else f'were {vaccine.cases:,} cases'} on {settings.treatment} and "
        f"{control.cases:,} on {settings.control}. The efficacy{against}{_stratified(None if fit.own else factor)} is "
        f"{efficacy.text(fit)}{prior and f', under {prior}'}. The probability that it exceeds {event.limit} is "
        f"{event.probability(efficacy.within(fit.posterior))}."
    )


def _methods(factor: str | None, settings: Settings, against: str) -> str:
    return (
        f"We estimated the efficacy{against}{_stratified(factor)} as one minus the ratio of the incidence rate on "
        f"{settings.treatment} to that on {settings.control}. Given their total{' in each stratum' if factor else ''}, "
        "we modelled the cases' split between the arms as binomial, allowing for each arm's person-time (as in Polack "
        "et al., N Engl J Med 2020;383:2603)."
    )


def _values(data: Strata, fit: Fit) -> dict[str, Any]:
    prior, share = fit.priors.get("share"), fit.posterior.marginals.get("share")
    posterior = share if isinstance(share, Prior) else None
    return {"prior": prior and as_stated(prior), "posterior": posterior, "crude_efficacy": _crude(data)}


def _crude(data: Strata) -> float | None:
    vaccine, control = data.arms
    return 1 - vaccine.cases / control.cases / data.time_ratio if control.cases else None


def _arms_table(data: Strata, settings: Settings) -> Table:
    names = settings.treatment, settings.control
    rows = [{"arm": name, "cases": arm.cases, "time": arm.time} for name, arm in zip(names, data.arms, strict=True)]
    columns: dict[str, Any] = {"Arm": lambda row: capital(row["arm"]), "Cases": "{cases:,}".format_map}
    columns[capital(settings.units or "person-time")] = "{time:,.10g}".format_map
    of = f" of {settings.outcome_name}" if settings.outcome_name else ""
    return Table("arms", f"The cases{of} and the time at risk in each arm.", rows, columns)


def _crude_in_words(data: Strata, stratified: bool) -> list[str]:
    origin = ", from each arm's totals with no adjustment," if stratified else ""
    return [] if (crude := _crude(data)) is None else [f"The crude efficacy{origin} is {number(100 * crude)}%."]


def _concerns(data: Strata, table: Subgroups | None, factor: str | None, fit: Fit) -> list[str]:
    concerns = list(table.concerns) if table else []
    if not data.cases.any():
        concerns.append(f"There were no cases, so the data do not show whether {_vaccine(fit.settings)} works.")
    if fit.own:
        return concerns
    return [*concerns, *(unadjusted(table, factor) if table else ()), *([] if factor else _one_case(data, fit))]


def _one_case(data: Strata, fit: Fit) -> list[str]:
    """A concern if one case would clearly undo the conclusion that the efficacy is above 0."""
    vaccine, control = data.arms
    # One case counts for most in the arm that has fewer.
    in_control = 0 < control.cases < vaccine.cases
    fewer, more = f"one fewer case on {fit.settings.control}", f"one more case on {fit.settings.treatment}"
    change, step = (fewer, (0, -1)) if in_control else (more, (1, 0))

    def changed() -> dict[str, Probability]:
        posterior = solve(replace(data, cases=data.cases + step), fit.priors["share"])
        return {change: posterior.probability("efficacy", above=0)}

    return decided_by_one_patient("an efficacy above 0", fit.posterior.probability("efficacy", above=0), changed)


def _priors(data: Strata, fit: Fit, others: Sequence[Fit], efficacy: Quantity) -> Section:
    share = f"the {fit.settings.treatment} arm's share of cases"
    parameter = Parameter(
        "share",
        share,
        implies=lambda prior: efficacy_from(prior, data.time_ratio),
        percent=True,
        weight=lambda prior: weight_in_patients(as_stated(prior)),
        unit="cases",
        conflict=lambda prior: None if expects_anything(as_stated(prior)) else _conflict(data, prior),
    )
    sentences = [f"Each prior is on {share}, and the implied values are efficacies."]
    if fit.label not in REFERENCE_PRIORS:
        sentences.append("A prior that you give is on the share at the person-time observed.")
    if not fit.own and others[0].label in REFERENCE_PRIORS:
        sentences.append("The named reference priors, one of them the BNT162b2 trial's, are for equal person-time.")
    reasons = "It applied at the person-time observed."
    if fit.priors.get("share") == at_equal_time(JEFFREYS, data.time_ratio):
        reasons = "This is Jeffreys' prior, which treats the arms alike. It applied to the share at equal person-time."
    return priors_section(fit, [parameter], " ".join(sentences), panel=others, quantities=[efficacy], reasons=reasons)


def _conflict(data: Strata, prior: Prior) -> float:
    """Box's p-value for the split of all cases, at the ratio of person-time that stratifying implies."""
    on, off = (arm.cases for arm in data.arms)
    log_time_ratio = np.log((on + 0.5) / (off + 0.5)) - mantel_haenszel(data)[0]
    factor = np.exp(log_time_ratio) / data.time_ratio
    return surprise(prior, lambda share: binomial_tails(on, on + off, rescaled_share(share, factor)))
