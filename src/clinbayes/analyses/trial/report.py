"""The trial's report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from clinbayes.analyses.trial import figures
from clinbayes.analyses.trial.data import MEASURES, Arms, PublishedRatio, Trial
from clinbayes.analyses.trial.decisions import decision, number_needed
from clinbayes.analyses.trial.panel import OPINIONATED, reasons
from clinbayes.analyses.trial.question import Question
from clinbayes.analyses.trial.robustness import one_patient, tipping
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Mapped, Probability
from clinbayes.core.posterior import Posterior
from clinbayes.engines.likelihood import Likelihood
from clinbayes.plots import Axis
from clinbayes.priors import Normal, Prior, weight_in_patients
from clinbayes.reports.blocks import surprise
from clinbayes.reports.report import Block, Later, Report, Section
from clinbayes.workflow.evidence import bayes_factor, hypotheses_section
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.estimates import result_section
from clinbayes.workflow.parts.priors import Parameter, priors_section
from clinbayes.workflow.parts.sensitivity import sensitivity_section
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.reporting import write_report

_RISKS = {"rd": "Risk difference", "risk_treatment": "Risk on treatment", "risk_control": "Risk on control"}
_DESCRIPTIONS = {
    Arms: "Each arm's events are binomial. The prior on the log ratio is independent of a uniform prior on the pooled "
    "risk, weighted by the arms' sizes, so the model favours neither arm.",
    PublishedRatio: "The published log ratio is normal around the true one, with the standard error that its "
    "limits imply.",
}


def report(
    data: Trial,
    question: Question,
    fit: Fit,
    others: Sequence[Fit],
    likelihood: Likelihood | None,
    *,
    bayes_factors: bool,
    cross_check: bool,
) -> Report:
    """``others`` are the fits under the other priors. ``likelihood`` is None for the user's own model."""
    quantities = quantities_of(data, question, fit)
    ratio = quantities[0]
    compared = [each for each in quantities if each.name in (ratio.name, "rd")]
    values, found = result(data, question, fit, quantities)
    sections = [found, _priors(data, question, fit, others, compared), _other_priors(question, fit, others, compared)]
    checks = []
    if likelihood:
        values["tipping_point"], sentence = tipping(data, question, likelihood)
        sections.append(Section("Tipping point", [sentence, figures.heat_map(likelihood, [fit, *others], question)]))
        if np.isfinite(fit.priors["log_ratio"].logpdf(0)):
            values["log_bf10"] = bayes_factor(fit.priors["log_ratio"], fit.posterior["log_ratio"], 0)
        sections += [_tests(question, fit, likelihood)] if bayes_factors else []
        checks = [check.about(each.label) for each in others for check in each.posterior.checks]
    return write_report(
        fit,
        "Two-arm trial",
        _answer(fit, others, ratio),
        quantities,
        sections,
        description=[_DESCRIPTIONS[type(data)]],
        cross_check=cross_check,
        values=values,
        checks=checks,
    )


def quantities_of(data: Trial, question: Question, fit: Fit) -> list[Quantity]:
    """The chosen ratio, then whichever other ratios and risks the model gives."""

    def ratio_in(posterior: Posterior) -> Distribution:
        return posterior[data.measure] if fit.own else Mapped.exp(posterior["log_ratio"])

    ratios = {name: Quantity(name, label.capitalize(), ratio=True) for name, label in MEASURES.items()}
    chosen = replace(ratios.pop(data.measure), thresholds=question.thresholds, side=question.side, of=ratio_in)
    risks = {name: Quantity(name, label, percent=True) for name, label in _RISKS.items()}
    found = {name: each for name, each in (ratios | risks).items() if name in fit.posterior.variables}
    if isinstance(data, PublishedRatio) and data.control_risk is not None:
        found.setdefault("rd", replace(risks["rd"], of=lambda each: data.risk_difference(Mapped.log(ratio_in(each)))))
    return [chosen, *found.values()]


def benefit(fit: Fit, ratio: Quantity) -> Probability:
    """The first threshold is always a ratio of 1."""
    return ratio.events(fit)[0].probability(ratio.within(fit.posterior))


def headline(fit: Fit, ratio: Quantity) -> str:
    """The answer's first sentence, without its full stop."""
    change = f"{'lowers' if ratio.side == '<' else 'raises'} the {'hazard' if ratio.name == 'hr' else 'chance'}"
    return (
        f"The probability that treatment {change} of the outcome is {benefit(fit, ratio)}, and the "
        f"{MEASURES[ratio.name]} is {ratio.text(fit)}"
    )


def _answer(fit: Fit, others: Sequence[Fit], ratio: Quantity) -> str:
    prior = "" if fit.own else f", under the prior {fit.priors['log_ratio']} on its logarithm"
    answer = f"{headline(fit, ratio)}{prior}."
    if not others or not all(each.posterior.ok for each in others):
        return answer
    chances = sorted((benefit(each, ratio) for each in others), key=float)
    extremes = dict.fromkeys([str(chances[0]), str(chances[-1])])
    which = f"the prior {others[0].label!r}" if len(others) == 1 else "the other priors"
    return f"{answer} Under {which}, that probability is {' to '.join(extremes)}."


def result(
    data: Trial,
    question: Question,
    fit: Fit,
    quantities: Sequence[Quantity],
    fragile: Callable[[], list[str]] | None = None,
) -> tuple[dict[str, Any], Section]:
    """The values and the first section. ``fragile`` replaces the standard model's concern about one patient."""
    ratio = quantities[0]
    values: dict[str, Any] = {"prior": fit.priors.get("log_ratio"), "benefit": ratio.events(fit)[0].key}
    blocks: list[Block] = []
    if fit.settings.interval == "hdi":
        blocks.append(
            "A ratio's shortest interval leans towards 0, and does not invert when the arms are swapped. To judge "
            "whether there is an effect, read the probabilities."
        )
    for difference in (each.within(fit.posterior) for each in quantities if each.name == "rd"):
        values["nnt"], sentence = number_needed(difference.summary(fit.settings.level), question.harmful)
        blocks.append(sentence)
    if question.loss:
        values["decision"], sentence = decision(benefit(fit, ratio).value, question.loss)
        blocks.append(sentence)
    concerns = Later(lambda: _concerns(data, question, fit, fragile) if isinstance(data, Arms) else [])
    facts = _facts(data, question, fit)
    return values, result_section(fit, quantities, *blocks, lead=[facts], drawn=[ratio], concerns=concerns)


def _facts(data: Trial, question: Question, fit: Fit) -> str:
    kind, side = ("harmful", "below") if question.harmful else ("desirable", "above")
    direction = f"The outcome is taken as {kind}, so a ratio {side} 1 is a benefit."
    if isinstance(data, Arms):
        treated, control = (f"{arm} ({arm.events / arm.total:.1%})" for arm in (data.treatment, data.control))
        return f"The event occurred in {treated} on treatment and {control} on control. {direction}"
    sentences = [
        f"The published {MEASURES[data.measure]} is {data.ratio:g} ({100 * data.level:g}% confidence interval "
        f"{data.lower:g} to {data.upper:g}).",
        direction,
    ]
    if not (fit.own and "rd" in fit.posterior.variables):
        sentences.append(
            "Give the control risk to get the risk difference and the number needed to treat."
            if data.control_risk is None
            else f"Absolute effects take the control risk as exactly {data.control_risk:g}."
        )
    if data.lopsided and not fit.own:
        sentences.append("The interval is lopsided, so its standard error is taken from the limit nearer to 1.")
    return " ".join(sentences)


def _concerns(data: Arms, question: Question, fit: Fit, fragile: Callable[[], list[str]] | None) -> list[str]:
    events = data.treatment.events + data.control.events
    if events in (0, data.patients):
        return [f"{'Every' if events else 'No'} patient had the event, so the trial does not show which arm is better."]
    if fit.own:
        return []
    return fragile() if fragile else one_patient(data, question, fit)


def _priors(
    data: Trial, question: Question, fit: Fit, others: Sequence[Fit], quantities: Sequence[Quantity]
) -> Section:
    estimate, se = data.approximation()

    def conflict(prior: Prior) -> float:
        return surprise(prior, lambda log_ratio: ndtr(np.array([estimate - log_ratio, log_ratio - estimate]) / se))

    parameter = Parameter(
        "log_ratio",
        f"the log {MEASURES[data.measure]}",
        implies=Mapped.exp,
        weight=lambda prior: weight_in_patients(prior, se) * (data.patients or 1),
        unit="patients" if data.patients else "trials",
        conflict=conflict,
    )
    labels = [] if fit.own else [each.label for each in (fit, *others)]
    note = " ".join(["The implied values are those of the ratio itself.", *reasons(labels, question.expected)])
    return priors_section(fit, [parameter], note, panel=others, quantities=quantities)


def _other_priors(question: Question, fit: Fit, others: Sequence[Fit], quantities: Sequence[Quantity]) -> Section:
    ratio = quantities[0]
    drawn = [figures.intervals(fit, others, ratio)]
    drawn += [] if fit.own else [figures.densities([fit, *others], ratio)]
    judged = Later(lambda: (each for each in others if each.label not in OPINIONATED))
    # The sceptical prior is built to doubt the expected effect, so a disagreement there says nothing.
    watched = replace(ratio, thresholds=[each for each in ratio.thresholds if each != question.expected])
    return sensitivity_section(fit, others, quantities, *drawn, judged=judged, watched=[watched], name="posteriors")


def _tests(question: Question, fit: Fit, likelihood: Likelihood) -> Section:
    def widths() -> tuple[Axis, Array, Array]:
        sds = np.geomspace(likelihood.scale / 10, max(10, 10 * likelihood.scale), 30)
        evidence = np.array([likelihood.update(Normal(0, sd)).log_integral for sd in sds])
        return Axis("Prior SD of the log ratio", log=True), sds, evidence - likelihood.log(np.zeros(1))

    prior, posterior = fit.priors["log_ratio"], fit.posterior["log_ratio"]
    return hypotheses_section(prior, posterior, question.measure.upper(), 0, question.margin, widths, np.exp)
