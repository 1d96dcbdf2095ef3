"""The report on a trial with a prior on each arm."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from clinbayes.analyses.trial.borrowing.history import VARIABLES, Split, chance_lower
from clinbayes.analyses.trial.comparison import asked, margin_methods, title_of
from clinbayes.analyses.trial.data import Arms
from clinbayes.analyses.trial.question import Question
from clinbayes.analyses.trial.report import comparison_of, predictive_check_of, quantities_of, result
from clinbayes.analyses.trial.robustness import one_outcome_closer
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Probability
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.core.text import p_value, percent
from clinbayes.engines.conjugate import beta_binomial
from clinbayes.engines.contrasts import Contrast
from clinbayes.plots import Axis, Line, Panel, Plot, Rule
from clinbayes.priors import Mixture, Prior, effective_sample_size
from clinbayes.priors.arms import FLAT
from clinbayes.reports.report import Block, Figure, Later, Report, Row, Section, Table
from clinbayes.workflow.conflict import CONFLICT, expects_anything
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.fragility import decided_by_one_patient
from clinbayes.workflow.parts.estimates import posterior_figure
from clinbayes.workflow.parts.priors import Parameter, priors_section
from clinbayes.workflow.parts.sensitivity import sensitivity_section, under_other_priors
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.reporting import write_report

NO_BORROWING = "no borrowing"

_WEIGHTS = np.linspace(0, 1, 1001)  # on history
_SHOWN = 200  # of those, one in this many is in the table
_DESCRIPTION = "We modelled each arm's events as binomial, with independent priors on the two risks."


def report(data: Arms, question: Question, fit: Fit, stated: Sequence[str], cross_check: bool) -> Report:
    """``stated`` names the arms that were given a prior."""
    changes = {"of": partial(_contrast, question.measure, fit.own)}
    comparison = replace(comparison_of(data, question, fit), changes=changes)
    ratio, *_ = quantities = quantities_of(data, comparison, fit)
    compared = [each for each in quantities if each.name in (ratio.name, "rd")]
    others = under_other_priors(fit, {NO_BORROWING: dict.fromkeys(VARIABLES.values(), FLAT)})
    values, found, answer = result(data, comparison, fit, quantities, lambda: _one_patient(data, question, fit))
    histories = {} if fit.own else _histories(fit, stated)
    sections = [
        found,
        _priors(data, fit, histories, quantities),
        sensitivity_section(fit, others, compared, watched=[ratio]),
    ]

    if others and others[0].label == NO_BORROWING:
        values["benefit_no_borrowing"] = comparison.benefit(others[0])
        event, name = comparison.claim(fit)
        answer += f" With no borrowing, the probability of {name} is {comparison.probability(event, others[0])}."
    if not fit.own:
        values |= {f"{arm}_prior": fit.priors[variable] for arm, variable in VARIABLES.items()}
        values |= {f"{arm}_posterior": fit.posterior[variable] for arm, variable in VARIABLES.items()}
    if any(split.history for split in histories.values()):
        values["weight_needed"], tipping = _tipping(data, question, fit, histories)
        sections.append(tipping)
    return write_report(
        fit,
        title_of([comparison]),
        answer,
        quantities,
        sections,
        description=[] if fit.own else [f"{_DESCRIPTION} {margin_methods(comparison)}".strip()],
        predictive=predictive_check_of(fit),
        cross_check=cross_check,
        values=values,
        question=asked([comparison]),
    )


def _histories(fit: Fit, stated: Sequence[str]) -> dict[str, Split]:
    """By arm. A default prior holds no history."""
    priors = {arm: fit.priors[variable] for arm, variable in VARIABLES.items()}
    return {arm: Split.of(prior) if arm in stated else Split(0, None, prior) for arm, prior in priors.items()}


def _contrast(measure: str, own: bool, posterior: Posterior) -> Distribution:
    """In a posterior or, from the two risks, in the priors."""
    try:
        return posterior[measure]
    except InputError:
        if own:
            raise
        return Contrast(posterior["risk_treatment"], posterior["risk_control"], measure)


def _one_patient(data: Arms, question: Question, fit: Fit) -> list[str]:
    def probability(trial: Arms, below: bool) -> Probability:
        risks = (beta_binomial(fit.priors[variable], *getattr(trial, arm))[0] for arm, variable in VARIABLES.items())
        ratio = Contrast(next(risks), next(risks), "or")
        return ratio.probability(below=1) if below else ratio.probability(above=1)

    below = probability(data, True).value > 0.5

    def changed() -> dict[str, Probability]:
        return {
            change: probability(trial, below) for change, trial in one_outcome_closer(data, below, fit.settings).items()
        }

    return decided_by_one_patient(question.conclusion(below), probability(data, below), changed, question.certainty)


def _priors(data: Arms, fit: Fit, histories: Mapping[str, Split], quantities: Sequence[Quantity]) -> Section:
    if fit.own:
        return priors_section(fit)

    def parameter(arm: str) -> Parameter:
        def conflict(_: Prior) -> float | None:
            return histories[arm].conflict(getattr(data, arm))

        meaning = f"the risk on {getattr(fit.settings, arm)}"
        return Parameter(VARIABLES[arm], meaning, percent=True, weight=effective_sample_size, conflict=conflict)

    notes: list[Block] = [
        "The weight is the effective sample size (ELIR). Conflict is judged without vague components."
    ]
    if rows := list(_weights(fit, histories)):
        columns: dict[str, Any] = {"Arm": lambda row: getattr(fit.settings, row["arm"])}
        columns |= {"Component": "component", "Part": "part"}
        columns |= {f"Weight {when}": lambda row, key=when: percent(row[key]) for when in ("before", "after")}
        notes.append(Table("weights", "Each component's weight, before and after the data.", rows, columns))
    notes.append(posterior_figure(fit, [each for each in quantities if each.name in VARIABLES.values()], "risks"))
    section = priors_section(fit, [parameter(arm) for arm in VARIABLES], *notes)
    return replace(section, concerns=Later(lambda: _conflicts(data, histories, fit.settings)))


def _weights(fit: Fit, histories: Mapping[str, Split]) -> Iterator[Row]:
    for arm, variable in VARIABLES.items():
        prior, posterior = fit.priors[variable], fit.posterior[variable]
        if isinstance(prior, Mixture) and isinstance(posterior, Mixture):
            for part, before, after in zip(prior.components, prior.weights, posterior.weights, strict=True):
                role = "history" if histories[arm].history and not expects_anything(part) else "vague"
                yield {"arm": arm, "component": str(part), "part": role, "before": before, "after": after}


def _conflicts(data: Arms, histories: Mapping[str, Split], names: Settings) -> Iterator[str]:
    for arm, split in histories.items():
        counts = getattr(data, arm)
        if split.history is None or (p := split.conflict(counts) or 0) >= CONFLICT:
            continue
        then = "The prior has no vague component to take over, so it pulls the result towards history."
        if split.weight < 1:
            then = (
                f"History's weight goes from {percent(split.weight)} to {percent(float(split.weight_after(counts)))}."
            )
        yield (
            f"The {getattr(names, arm)} arm, {counts}, conflicts with its prior, which expected a risk near "
            f"{100 * float(split.history.ppf(0.5)):.2g}% (p {p_value(p)}). {then} Check that the prior is on the "
            "same event, and that the earlier patients are like these."
        )


def _tipping(data: Arms, question: Question, fit: Fit, histories: Mapping[str, Split]) -> tuple[float | None, Section]:
    """The least weight on history under which the likelier conclusion is reached."""
    below = bool(fit.posterior["or"].cdf(1) > 0.5)
    conclusion, lower = question.conclusion(below), chance_lower(data, histories, _WEIGHTS)
    chances = lower if below else 1 - lower
    enough = _WEIGHTS[chances >= question.certainty]
    rows = [
        {"weight": weight, "probability": Probability(chance, resolution=1e-6)}
        for weight, chance in zip(_WEIGHTS[::_SHOWN], chances[::_SHOWN], strict=True)
    ]
    columns: dict[str, Any] = {"Weight on history": lambda row: f"{row['weight']:.0%}"}
    columns[f"Probability of {conclusion}"] = "probability"
    caption = (
        "History is a prior's informative components. The rest of the weight goes to its vague ones, or the uniform."
    )
    blocks: list[Block] = [
        _needed(conclusion, enough, question.certainty),
        Table("tipping", caption, rows, columns),
        _tipping_figure(chances, conclusion, question.certainty),
    ]
    return float(enough[0]) if enough.size else None, Section("How much weight on history the conclusion needs", blocks)


def _needed(conclusion: str, enough: Array, certainty: float) -> str:
    probable = f"{100 * certainty:g}% probable"
    if not enough.size:
        return f"No weight on history makes {conclusion} {probable}."
    least, most = (f"{100 * weight:.3g}%" for weight in enough[[0, -1]])
    condition = {
        (True, True): "whatever the weight on history, even none",
        (True, False): f"with no weight on history, and with up to {most}, but not with more",
        (False, True): f"only if history has a weight of {least} or more before the data",
        (False, False): f"only if history has a weight of {least} to {most} before the data",
    }[bool(enough[0] == 0), bool(enough[-1] == 1)]
    return f"{conclusion.capitalize()} is at least {probable} {condition}."


def _tipping_figure(chances: Array, conclusion: str, certainty: float) -> Figure:
    def content() -> Plot:
        x = Axis("Weight on history before the data", percent=True, limits=(0, 1))
        marks = [Rule(certainty, vertical=False, label=f"{100 * certainty:g}% probable"), Line(_WEIGHTS, chances)]
        return Plot([Panel(marks, x, Axis(f"Probability of {conclusion}", percent=True))], height=2.8)

    return Figure(
        "tipping", f"The probability of {conclusion}, by the weight that history has before the data.", content
    )
