"""The report on a prevalence."""

from collections.abc import Sequence

import numpy as np

from clinbayes.analyses.prevalence.data import Survey, share_positive
from clinbayes.core.arrays import Numeric
from clinbayes.core.settings import Settings
from clinbayes.core.text import number, p_value
from clinbayes.engines.conjugate import binomial_tails
from clinbayes.priors import Prior, weight_in_patients
from clinbayes.priors.chances import reference_reasons, worse_than_chance
from clinbayes.reports.blocks import chances_table
from clinbayes.reports.report import Report, Section
from clinbayes.workflow.answer import prior_in_words
from clinbayes.workflow.conflict import CONFLICT, expects_anything
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.estimates import result_section, without_moments
from clinbayes.workflow.parts.predictive import PredictiveCheck
from clinbayes.workflow.parts.priors import Parameter, priors_section
from clinbayes.workflow.parts.sensitivity import sensitivity_section
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.reporting import write_report

_POINTS = 4000  # of the test's rates, for a predictive probability
_LEVELS = (np.arange(_POINTS) + 0.5) / _POINTS


def report(survey: Survey, fit: Fit, others: Sequence[Fit], thresholds: Sequence[float], cross_check: bool) -> Report:
    """``others`` are the fits under the other priors on the prevalence."""
    of = f" of {fit.settings.outcome_name}" if fit.settings.outcome_name else ""
    prevalence = Quantity("prevalence", f"Prevalence{of}", thresholds, ">", percent=True)
    rates = [
        Quantity(name, name.capitalize(), percent=True) for name in ("sensitivity", "specificity") if name in fit.priors
    ]
    values = {"prior": fit.priors.get("prevalence"), **_classical(survey)}
    values["conflict_p"] = conflict_p = None if fit.own else _conflict(survey, [0, 1], fit.settings)

    def conflict(prior: Prior) -> float | None:
        return None if expects_anything(prior) else _conflict(survey, [prior.ppf(_LEVELS)], fit.settings)

    parameter = Parameter(
        "prevalence", f"the prevalence{of}", percent=True, weight=weight_in_patients, unit="people", conflict=conflict
    )
    result = result_section(fit, [prevalence, *rates], lead=[_facts(survey)], drawn=[prevalence])
    reasons = reference_reasons(fit.priors.get("prevalence"))
    sections = [
        without_moments(result, fit.settings),
        *([] if conflict_p is None else [_test_section(survey, conflict_p, fit.settings)]),
        priors_section(fit, [parameter], panel=others, quantities=[prevalence], reasons=reasons),
        sensitivity_section(fit, others, [prevalence]),
    ]
    return write_report(
        fit,
        f"Prevalence{of} from an imperfect test",
        _answer(survey, fit, prevalence, of),
        [prevalence, *rates],
        sections,
        predictive=PredictiveCheck(labels={"positives": "positive results"}),
        cross_check=cross_check,
        values=values,
        question=f"How common is {fit.settings.outcome_name or 'the disease'}, once the test's errors are allowed for?",
        first_page=("posterior", "estimates"),
        methods=(
            f"We estimated the prevalence{of} from the number of positive results, which we modelled as binomial, "
            "allowing for false positives and false negatives (Gelman and Carpenter, J R Stat Soc C 2020;69:1269). "
            f"The test's sensitivity {survey.sensitivity.in_words}, and its specificity {survey.specificity.in_words}."
        ),
    )


def _answer(survey: Survey, fit: Fit, prevalence: Quantity, of: str) -> str:
    (events, total), prior = survey.counts, prior_in_words(fit)
    answer = (
        f"Of {total:,} tested, {events:,} ({number(100 * events / total)}%) had a positive result. Allowing for the "
        f"test's errors, the prevalence{of} is {prevalence.text(fit)}{prior and f', under {prior}'}."
    )
    for event in prevalence.events(fit)[:1]:
        answer += f" The probability that it exceeds {event.limit} is {event.probability(fit.posterior['prevalence'])}."
    return answer


def _classical(survey: Survey) -> dict[str, float | None]:
    """The share of positives, and Rogan and Gladen's correction of it at the test's mean rates."""
    apparent = survey.counts.events / survey.counts.total
    youden = survey.sensitivity.mean + survey.specificity.mean - 1
    corrected = (apparent + survey.specificity.mean - 1) / youden if youden > 1e-9 else None
    return {"apparent": apparent, "rogan_gladen": corrected}


def _facts(survey: Survey) -> str:
    events, total = survey.counts
    facts = f"{events:,} of {total:,} ({number(100 * events / total)}%) tested positive."
    if (corrected := _classical(survey)["rogan_gladen"]) is None:
        return facts
    ending = "." if 0 <= corrected <= 1 else ", which is impossible."
    return (
        f"{facts} The classical correction (Rogan and Gladen), at the test's mean rates, gives "
        f"{number(100 * corrected)}%{ending}"
    )


def _test_section(survey: Survey, conflict: float, settings: Settings) -> Section:
    concerns = worse_than_chance(survey.sensitivity, survey.specificity)
    if conflict < CONFLICT:
        concerns.append(
            f"No prevalence explains the survey well (p {p_value(conflict)}). Check the sensitivity and specificity."
        )
    table = chances_table({"Sensitivity": survey.sensitivity, "Specificity": survey.specificity}, settings)
    return Section("The test, before the survey", [table], concerns=concerns)


def _conflict(survey: Survey, prevalences: Sequence[Numeric], settings: Settings) -> float:
    """The two-sided predictive p-value of the survey, with each tail at the kindest of ``prevalences``."""
    rng = settings.rng()
    rates = [chance.ppf(rng.permutation(_LEVELS)) for chance in (survey.sensitivity, survey.specificity)]
    tails = [binomial_tails(*survey.counts, share_positive(each, *rates)).mean(axis=1) for each in prevalences]
    return float(min(1, 2 * np.max(tails, axis=0).min()))
