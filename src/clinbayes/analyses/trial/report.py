"""The report on a trial's summaries: counts, a published ratio, or means."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from clinbayes.analyses.trial.comparison import (
    Comparison,
    arms_table,
    asked,
    margin_methods,
    medians_on,
    title_of,
    under_other_priors,
)
from clinbayes.analyses.trial.data import Arms, Means, PublishedRatio, Trial
from clinbayes.analyses.trial.decisions import number_needed
from clinbayes.analyses.trial.measures import MEASURES
from clinbayes.analyses.trial.opinions import opinions
from clinbayes.analyses.trial.question import Question
from clinbayes.analyses.trial.robustness import one_patient
from clinbayes.core.distributions import Mapped
from clinbayes.core.text import listing
from clinbayes.engines.likelihood import Likelihood
from clinbayes.reports.report import Block, Later, Report, Section
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.estimates import result_section
from clinbayes.workflow.parts.predictive import PredictiveCheck
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.reporting import write_report
from clinbayes.workflow.time_to_event import event_of

_METHODS = {
    Arms: "We modelled each arm's events as binomial. The pooled risk, weighted by the arms' sizes, had a uniform "
    "prior that was independent of that on the effect, so the model favoured neither arm.",
    PublishedRatio: "We took the published log ratio as normal around the true one, with the standard error that its "
    "confidence limits imply.",
    Means: "We modelled the outcome as normal in each arm, with its own SD, from the arms' means, SDs and sizes. The "
    "arms' common level had a flat prior, and each SD a vague log-normal one.",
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
    comparison = replace(comparison_of(data, question, fit), likelihood=likelihood)
    if isinstance(data, Arms) and question.measure == "rd":
        comparison = replace(comparison, changes={"before": data.difference_under})
    quantities = quantities_of(data, comparison, fit)
    compared = [each for each in quantities if each.name in (question.measure, "rd")]
    values, found, answer = result(data, comparison, fit, quantities)
    of_priors, sections = opinions([comparison], fit, others, compared, [data.approximation()], bayes_factors)
    written = write_report(
        fit,
        title_of([comparison]),
        f"{answer} {under_other_priors([comparison], fit, others)}".strip(),
        quantities,
        [found, *sections],
        description=[f"{_METHODS[type(data)]} {margin_methods(comparison)}".strip()],
        predictive=predictive_check_of(fit),
        cross_check=cross_check,
        values=values | of_priors,
        checks=[] if fit.own else [check.about(each.label) for each in others for check in each.posterior.checks],
        question=asked([comparison]),
    )
    return replace(written, seeded=bool(isinstance(data, Arms) or fit.own or cross_check))


def predictive_check_of(fit: Fit) -> PredictiveCheck | None:
    """The standard model has a parameter for each summary, so only its prior can misfit, which has its own check."""
    return PredictiveCheck() if fit.own else None


def comparison_of(data: Trial, question: Question, fit: Fit) -> Comparison:
    """The one comparison, under the user's names."""
    names = fit.settings
    return Comparison(question, names.treatment, names.control, names.outcome, names.units, patients=data.patients)


def quantities_of(data: Trial, comparison: Comparison, fit: Fit) -> list[Quantity]:
    """The chosen measure, then whichever other measures and risks the model gives."""
    chosen = comparison.quantity
    known = {name: comparison.measured(name) for name in MEASURES if name != chosen.name}
    for name, arm in (("risk_treatment", comparison.arm), ("risk_control", comparison.control)):
        known[name] = Quantity(name, f"Risk on {arm}", percent=True)
    found = {name: each for name, each in known.items() if name in fit.posterior.variables}
    if isinstance(data, PublishedRatio) and data.control_risk is not None:
        absolute = replace(known["rd"], of=lambda each: data.risk_difference(Mapped.log(chosen.within(each))))
        found.setdefault("rd", absolute)
    return [chosen, *found.values()]


def result(
    data: Trial,
    comparison: Comparison,
    fit: Fit,
    quantities: Sequence[Quantity],
    fragile: Callable[[], list[str]] | None = None,
) -> tuple[dict[str, Any], Section, str]:
    """The values, the first section and the answer. ``fragile`` replaces the concern about one patient."""
    question, named = comparison.question, {each.name: each for each in quantities}
    values: dict[str, Any] = {"prior": fit.priors.get(question.scale.variable)}
    values["benefit"] = comparison.hoped_for(fit).key
    blocks: list[Block] = []
    if fit.settings.interval == "hdi" and question.is_ratio:
        blocks.append(
            "A ratio's shortest interval leans towards 0, and does not invert when the arms are swapped. To judge "
            "whether there is an effect, read the probabilities."
        )
    if "rd" in named:
        difference = named["rd"].within(fit.posterior).summary(fit.settings.level)
        values["nnt"], sentence = number_needed(difference, question.harmful)
        blocks.append(sentence)
    (of_margins, margins), (chosen, choice) = comparison.margins(fit), comparison.choice(fit)
    concerns = Later(lambda: [*comparison.concerns, *_concerns(data, question, fit, fragile)])
    lead = _facts(data, comparison, fit, named)
    section = result_section(
        fit, quantities, *blocks, *choice, lead=lead, drawn=[comparison.drawn(fit)], concerns=concerns
    )
    answer = [
        *margins,
        comparison.headline(fit),
        _absolute(data, comparison, fit, named),
        *comparison.beyond_thresholds(fit),
    ]
    return values | of_margins | chosen, section, " ".join(filter(None, answer))


def _absolute(data: Trial, comparison: Comparison, fit: Fit, named: Mapping[str, Quantity]) -> str:
    difference = named["rd"].text(fit) if "rd" in named and comparison.question.measure != "rd" else ""
    if "risk_treatment" in named and "risk_control" in named:
        arms = {comparison.arm: named["risk_treatment"], comparison.control: named["risk_control"]}
        risks = f"The risk is {listing(medians_on(arms, fit).values())}"
        return f"{risks}, a difference of {difference}." if difference else f"{risks}."
    if difference and isinstance(data, PublishedRatio) and data.control_risk is not None:
        return f"At a risk of {100 * data.control_risk:g}% on {comparison.control}, the difference is {difference}."
    return ""


def direction(question: Question, outcome: str) -> str:
    """A sentence on which way is better; nothing if nobody has said."""
    if not question.directed:
        return ""
    kind, side = ("harmful", "below") if question.harmful else ("desirable", "above")
    if question.measure == "md":
        return f"A higher value is taken as {'worse' if question.harmful else 'better'}."
    measured = f"a ratio {side} 1" if question.is_ratio else f"a difference {side} 0"
    event = event_of(outcome) if question.measure == "hr" else outcome
    return f"The analysis takes {event} as {kind}, so {measured} is a benefit."


def _facts(data: Trial, comparison: Comparison, fit: Fit, named: Mapping[str, Quantity]) -> list[Block]:
    question, arms = comparison.question, (comparison.arm, comparison.control)
    note = [direction(question, comparison.outcome)] if question.directed else []
    if isinstance(data, Arms):
        seen = {
            name: f"{arm} ({arm.events / arm.total:.1%})"
            for name, arm in zip(arms, (data.treatment, data.control), strict=True)
        }
        risks = {
            arm: named[key] for arm, key in zip(arms, ("risk_treatment", "risk_control"), strict=True) if key in named
        }
        return [
            arms_table([comparison], fit, ("Events", seen), ("Estimated risk, %", risks) if len(risks) == 2 else None),
            *note,
        ]
    if isinstance(data, Means):
        rows = zip(arms, data.means, data.sds, data.sizes, strict=True)
        seen = {arm: f"{mean:g} ({sd:g}), n = {size:,}" for arm, mean, sd, size in rows}
        return [arms_table([comparison], fit, ("Mean (SD)", seen)), *note]
    sentences = [
        f"The published {question.name} is {data.ratio:g} ({100 * data.level:g}% confidence interval "
        f"{data.lower:g} to {data.upper:g}).",
        *note,
    ]
    if not (fit.own and "rd" in fit.posterior.variables):
        sentences.append(
            "Without the control risk, there is no risk difference or number needed to treat."
            if data.control_risk is None
            else f"Absolute effects take the control risk as exactly {100 * data.control_risk:g}%."
        )
    if data.lopsided and not fit.own:
        sentences.append("The interval is lopsided, so its standard error is taken from the limit nearer to 1.")
    return [" ".join(sentences)]


def all_alike(events: float, patients: int) -> list[str]:
    """A concern if no patient had the event, or every one did."""
    if events not in (0, patients):
        return []
    return [f"{'Every' if events else 'No'} patient had the event, so the trial does not show which arm is better."]


def _concerns(data: Trial, question: Question, fit: Fit, fragile: Callable[[], list[str]] | None) -> list[str]:
    if not isinstance(data, Arms):
        return []
    if (alike := all_alike(data.treatment.events + data.control.events, data.patients)) or fit.own:
        return alike
    return fragile() if fragile else one_patient(data, question, fit)
