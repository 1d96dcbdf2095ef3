"""The findings for an outcome that is averaged over the patients: a risk, a mean or a rate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit

from clinbayes.analyses.trial.comparison import Comparison, arms_table, by_arm, medians_on
from clinbayes.analyses.trial.decisions import number_needed
from clinbayes.analyses.trial.measures import OF_RISKS
from clinbayes.analyses.trial.patients.criticism import predictive_check, skewness_concerns
from clinbayes.analyses.trial.patients.findings import Findings
from clinbayes.analyses.trial.patients.outcomes import Averaged, Logistic, NegativeBinomial
from clinbayes.analyses.trial.report import all_alike
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Empirical, Mapped, Probability
from clinbayes.core.text import capital, listing, number
from clinbayes.reports.report import Later
from clinbayes.tables.patients import Randomised
from clinbayes.workflow.fit import Fit, Priors
from clinbayes.workflow.fragility import decided_by_one_patient
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.randomised.adjustment import adjustment

_STANDARDISED = (
    "We standardised the risks by predicting every patient's risk under each arm and averaging, and compared the arms "
    "on those averages."
)
_ON_STANDARDISING = (
    "The risks, and the ratios and difference between them, are standardised: they compare giving all of this trial's "
    "patients one arm or the other. The conditional odds ratio compares two patients who are alike in whatever the "
    "model adjusts for, and is usually further from 1."
)
_REPLICATES, _PRIOR_PATIENTS = 8, 50
_PRIOR_POINTS, _FEWER_POINTS, _MANY_CENTRES = 1000, 250, 200  # in each replicate


def of_averages(regression: Averaged, comparisons: Sequence[Comparison], fit: Fit) -> Findings:
    """Each arm's standardised mean, beside what was seen."""
    data, name, is_risk = regression.data, regression.average, isinstance(regression, Logistic)
    per = f" per unit of {data.time_name}" if data.time_name else " per patient" if name == "rate" else ""
    per = f" per {data.units.removesuffix('s')}" if data.time_name and data.units else per
    shown = Quantity(name, f"{capital(name)}{per}", percent=is_risk, unit=data.units if name == "mean" else "")
    averages = by_arm(shown, comparisons)
    findings = Findings(
        list(averages.values()),
        f"The {name}{per} is {listing(medians_on(averages, fit).values())}.",
        [
            arms_table(
                comparisons,
                fit,
                _seen(regression),
                (f"Estimated {shown.heading[0].lower()}{shown.heading[1:]}", averages),
            )
        ],
        concerns=Later(lambda: skewness_concerns(regression, fit)),
        predictive=predictive_check(regression, fit),
    )
    return _of_risks(findings, regression, comparisons, fit) if isinstance(regression, Logistic) else findings


def _seen(regression: Averaged) -> tuple[str, dict[str, str]]:
    """The heading and each arm's cell."""
    data, cells = regression.data, {}
    for code, arm in enumerate(data.arm.levels):
        seen = (data.arm.codes == code) & ~np.isnan(regression.final)
        values = regression.final[seen]
        if isinstance(regression, Logistic):
            cells[arm] = f"{values.sum():.0f}/{values.size} ({values.mean():.1%})"
        elif isinstance(regression, NegativeBinomial):
            exposure = f" over {number(regression.exposure[seen].sum(), 4)}" if data.time_name else ""
            cells[arm] = f"{values.sum():,.0f}{exposure}, n = {values.size:,}"
        else:
            cells[arm] = f"{number(values.mean())} ({number(values.std(ddof=1))}), n = {values.size:,}"
    total = f"Total over {data.units or data.time_name}" if data.time_name else "Total"
    return {"risk": "Events", "rate": total, "mean": "Observed mean (SD)"}[regression.average], cells


def _of_risks(findings: Findings, regression: Logistic, comparisons: Sequence[Comparison], fit: Fit) -> Findings:
    data, question = regression.data, comparisons[0].question
    is_adjusted, quantities, values, blocks = bool(adjustment(data)), [], {}, []
    for each in comparisons:
        quantities += [each.measured(name) for name in OF_RISKS if name != question.measure]
        quantities += [_conditional(each)] if is_adjusted else []
        difference = fit.posterior[f"rd{each.suffix}"].summary(fit.settings.level)
        values[f"nnt{each.suffix}"], sentence = number_needed(difference, question.harmful, question.directed)
        blocks.append(each.about(sentence))
    absolute = findings.absolute
    if question.measure != "rd" and len(comparisons) == 1:
        absolute = f"{absolute.removesuffix('.')}, a difference of {comparisons[0].measured('rd').text(fit)}."

    def concerns() -> list[str]:
        alike = all_alike(np.nansum(data.outcome), int(data.analysed.sum()))
        return alike or [concern for each in comparisons for concern in _one_patient(data, each, fit)]

    return replace(
        findings,
        quantities=[*quantities, *findings.quantities],
        absolute=absolute,
        blocks=[*blocks, _ON_STANDARDISING] if is_adjusted else blocks,
        values=values,
        concerns=Later(concerns),
        methods=_STANDARDISED if is_adjusted else "",
    )


def _conditional(comparison: Comparison) -> Quantity:
    name, label = f"conditional_or{comparison.suffix}", "Conditional odds ratio"
    label += f" for {comparison.arm}" if comparison.suffix else ""
    return Quantity(name, label, ratio=True, of=lambda posterior: Mapped.exp(posterior[comparison.effect]))


def _one_patient(data: Randomised, comparison: Comparison, fit: Fit) -> list[str]:
    """Changing the outcome of a patient at an arm's mean risk multiplies the likelihood by that arm's odds."""
    below = bool(fit.posterior[comparison.effect].ppf(0.5) < 0)
    place = data.arm.levels.index(comparison.arm) - 1

    def probability(effect: Distribution) -> Probability:
        return effect.probability(below=0) if below else effect.probability(above=0)

    def log_odds(values: Any, arm: str) -> Array:
        treated = values["risk_treatment"][..., place] if comparison.suffix else values["risk_treatment"]
        return logit(values["risk_control"] if arm == comparison.control else treated)

    def changed() -> Iterator[tuple[str, Probability]]:
        lower, higher = (comparison.arm, comparison.control)[:: 1 if below else -1]
        for arm, sign, word in ((lower, 1, "more"), (higher, -1, "fewer")):
            if np.any(data.outcome[data.arm.codes == data.arm.levels.index(arm)] == (sign < 0)):
                other = fit.posterior.reweighted(lambda values, arm=arm, sign=sign: sign * log_odds(values, arm))  # type: ignore[misc]
                yield f"one {word} event on {arm}", probability(other[comparison.effect])

    conclusion, stated = comparison.question.conclusion(below), probability(fit.posterior[comparison.effect])
    return decided_by_one_patient(conclusion, stated, lambda: dict(changed()), comparison.question.certainty)


def measure_before(regression: Logistic, measure: str, arm: int, priors: Priors, seed: int) -> Distribution:
    """A standardised measure's distribution under the priors alone. The effect takes evenly spaced quantiles."""
    is_large = any(term.groups > _MANY_CENTRES for term in regression.predictor.terms)
    shape = _REPLICATES, _FEWER_POINTS if is_large else _PRIOR_POINTS
    rng, count = np.random.default_rng(seed), shape[0] * shape[1]
    values = {}
    for term in regression.predictor.terms:
        size = (count, *term.shape)
        values[term.name] = rng.standard_normal(size) if term.sd else priors[term.name].sample(rng, size)
        values |= {term.sd: priors[term.sd].sample(rng, count)} if term.sd else {}
    levels = (np.arange(count).reshape(shape[::-1]).T.ravel() + 0.5) / count
    values[regression.effect].reshape(count, -1)[:, arm] = priors[regression.effect].ppf(levels)
    risks = regression.standardised(values, regression.representatives(values, _PRIOR_PATIENTS))
    with np.errstate(all="ignore"):
        measured = OF_RISKS[measure](risks[:, arm + 1], risks[:, 0])
    return Empirical(measured.reshape(shape), np.ones(shape))
