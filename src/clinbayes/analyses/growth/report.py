"""The report on growth."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from clinbayes.analyses.growth.criticism import bend, line_misleads
from clinbayes.analyses.growth.data import Visits
from clinbayes.analyses.growth.figures import figures
from clinbayes.analyses.growth.model import default_priors
from clinbayes.analyses.growth.predictions import new_subject_section, predictions_table, subjects_table
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Probability
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.text import capital, listing, number
from clinbayes.priors import Normal
from clinbayes.reports.blocks import either_side
from clinbayes.reports.report import Block, Report, Section
from clinbayes.workflow.comparison.units import MAX_NAMED
from clinbayes.workflow.fit import Fit, Priors
from clinbayes.workflow.parts.estimates import result_section
from clinbayes.workflow.parts.priors import Parameter, priors_section
from clinbayes.workflow.parts.sensitivity import sensitivity_section
from clinbayes.workflow.quantities import Quantity, elements_of
from clinbayes.workflow.reporting import write_report

_LABELS = {
    "level": "Mean level",
    "slope": "Mean slope",
    "curvature": "Curvature",
    "level_sd": "SD of levels",
    "slope_sd": "SD of slopes",
    "correlation": "Correlation of level and slope",
    "sigma": "Residual SD",
}
_DEFAULT_PRIORS = (
    "By default the priors are wide and scaled by the spread of the values and times, so that the units do not matter. "
    "The correlation has the LKJ(2) prior, which puts 95% between -0.81 and 0.81."
)
_SAME_PRIORS = " Each group's curve has these priors, independently of the others."


def report(
    visits: Visits,
    fit: Fit,
    others: Sequence[Fit],
    quadratic: Posterior | None,
    at: Array,
    residuals: Section,
    cross_check: bool,
) -> Report:
    """On the standard model. ``quadratic`` says whether growth curves, whichever curve was asked for."""
    from clinbayes.workflow.diagnostics import diagnostics_section

    quantities, curved = _quantities(visits, fit), "curvature" in fit.priors
    extra_fit = None if curved else quadratic
    misleading = line_misleads(visits, extra_fit) if extra_fit else []
    subjects = subjects_table(visits, fit)
    drawn = figures(visits, fit.posterior, subjects.rows, at, fit.settings)
    concerns = [*visits.concerns, *misleading]
    sections = [
        result_section(fit, quantities, *drawn, lead=_facts(visits, fit), drawn=[], concerns=concerns),
        new_subject_section(visits, fit, at),
        *_subject_sections(visits, subjects, predictions_table(visits, fit, at)),
        *_prior_sections(visits, fit, others),
        replace(residuals, concerns=()) if concerns else residuals,  # those name the likely cause of any misfit
    ]
    sharing = "groups share the SDs and the correlation" if visits.groups else "subjects share any curvature"
    written = write_report(
        fit,
        _title(visits),
        _answer(visits, fit, quadratic),
        quantities,
        sections,
        description=[f"The time is measured from its mean, and all {sharing}."],
        predictive=None,
        cross_check=cross_check,
        values={"curve": "quadratic" if curved else "linear", **_values(visits, fit)},
        checks=[check.about("Quadratic curve") for check in (extra_fit.checks if extra_fit else ())],
        reading=visits.reading,
        question=_question(visits),
        first_page=("population", "differences" if visits.groups else "new_subject"),
        methods=_methods(visits, curved, bool(extra_fit)),
    )
    of_bend: dict[str, Probability] = {}
    if quadratic:
        for name in quadratic.names("curvature"):
            of_bend |= either_side(name, quadratic[name], [0])
    names = elements_of(fit, quantities)
    convergence = [] if fit.posterior.stats else [diagnostics_section(fit.posterior, names)]  # NUTS has one already
    return replace(
        written, sections=[*written.sections, *convergence], probabilities={**written.probabilities, **of_bend}
    )


def own_report(visits: Visits, fit: Fit, others: Sequence[Fit]) -> Report:
    """On the user's model, whose curve may have any shape, so that there are no predictions."""
    quantities, posterior = _quantities(visits, fit), fit.posterior
    has_lines = all(
        name in posterior.variables and len(posterior.names(name)) == len(visits.names)
        for name in ("subject_level", "subject_slope")
    )
    sections = [
        result_section(fit, quantities, lead=_facts(visits, fit), concerns=visits.concerns),
        *(_subject_sections(visits, subjects_table(visits, fit)) if has_lines else []),
        *_prior_sections(visits, fit, others),
    ]
    if visits.groups:
        answer = _comparison(visits, fit)
    else:
        slope = Quantity("slope", unit=_unit(visits, fit, "slope"))
        answer = f"In this model of {visits.value_label}, the mean slope is {slope.text(fit)}."
    values = {"curve": None, **_values(visits, fit)}
    title, question = _title(visits), _question(visits)
    return write_report(
        fit, title, answer, quantities, sections, values=values, reading=visits.reading, question=question
    )


def _title(visits: Visits) -> str:
    return "Growth curves" if visits.value_label == "the outcome" else f"{capital(visits.value_label)} over time"


def _question(visits: Visits) -> str:
    if not visits.groups:
        return f"How does {visits.value_label} change over time?"
    compared = listing((visits.titles[place] for place in visits.compared), "or")
    return (
        f"Does {visits.value_label} change at a different rate for {compared} than for {visits.titles[visits.control]}?"
    )


def _methods(visits: Visits, curved: bool, bend_checked: bool) -> str:
    curve = "quadratic curve" if curved else "line"
    means = f"a mean {curve} for each group ({listing(visits.titles)})" if visits.groups else f"a mean {curve}"
    checked = " We also fitted a quadratic curve, to check that a line was adequate." if bend_checked else ""
    return (
        f"We analysed {len(visits.time):,} measurements of {visits.value_label} in {len(visits.names):,} subjects by a "
        f"Bayesian linear mixed model (Laird and Ware, Biometrics 1982;38:963), with {means}, a correlated random "
        "level and slope for each subject, and normal errors. Time was measured from its mean, and any missing "
        f"measurements were taken as missing at random.{checked}"
    )


def _unit(visits: Visits, fit: Fit, variable: str) -> str:
    """What a coefficient or its SD is measured in."""
    units = fit.settings.units
    if variable in ("slope", "slope_sd"):
        return f"{units} {visits.per_time}".strip()
    return "" if variable in ("curvature", "correlation") else units


def _values(visits: Visits, fit: Fit) -> dict[str, Any]:
    of_groups = {"groups": visits.groups, "control": visits.groups[visits.control]} if visits.groups else {}
    return {"centre": visits.centre, "priors": fit.priors, **of_groups}


def _quantities(visits: Visits, fit: Fit) -> list[Quantity]:
    """Any differences between groups and the slope first, then whichever of the usual numbers the model has."""
    order = dict.fromkeys(["slope", *_LABELS])
    quantities = [each for name in order for each in _differences(visits, fit, name)]
    for variable in order:
        labels = {variable: _LABELS[variable]}
        for group, title in zip(visits.groups, visits.titles, strict=True):
            labels[f"{variable}[{group}]"] = f"{_LABELS[variable]}, {title}"
        found = fit.posterior.names(variable) if variable in fit.posterior.variables else []
        thresholds = [0] if variable == "slope" else []
        unit = _unit(visits, fit, variable)
        quantities += [
            Quantity(name, label, thresholds, ">", unit=unit) for name, label in labels.items() if name in found
        ]
    return quantities


def _differences(visits: Visits, fit: Fit, coefficient: str) -> list[Quantity]:
    """Each group's coefficient less the control's. With only two groups, the name has no index."""
    variable = f"{coefficient}_difference"
    if not visits.groups or variable not in fit.posterior.variables:
        return []

    def before(priors: Priors) -> Normal:
        return Normal(0, 2**0.5 * priors[coefficient].sd)

    elements, control = fit.posterior.names(variable), visits.titles[visits.control]
    if len(elements) != len(visits.compared):
        raise InputError(f"The model's {variable!r} must hold one number for each group other than {control!r}.")
    quantities = []
    for place, element in zip(visits.compared, elements, strict=True):
        name = f"{variable}[{visits.groups[place]}]" if len(elements) > 1 else variable
        label = f"{coefficient.capitalize()}, {visits.titles[place]} minus {control}"
        unit = _unit(visits, fit, coefficient)
        quantities.append(Quantity(name, label, [0], of=itemgetter(element), before=before, unit=unit))
    return quantities


def _comparison(visits: Visits, fit: Fit) -> str:
    """A sentence on each group's slope against the control's."""
    sentences, control = [], visits.titles[visits.control]
    for place, slope in zip(visits.compared, _differences(visits, fit, "slope"), strict=True):
        (event,) = slope.events(fit)
        sentences.append(
            f"The rate of change for {visits.titles[place]} minus that for {control} is {slope.text(fit)}, and "
            f"the probability that this is {event.words} is {event.probability(slope.within(fit.posterior))}."
        )
    return " ".join(sentences)


def _answer(visits: Visits, fit: Fit, quadratic: Posterior | None) -> str:
    centre = round(visits.centre, 2 - math.floor(math.log10(visits.time.max() - visits.time.min())))
    when = f" at {visits.time_label} {centre:g}" if "curvature" in fit.priors else ""
    unit = _unit(visits, fit, "slope")
    if visits.groups:
        slopes = (f"{number(Quantity(name).summary(fit).median)} {unit}" for name in fit.posterior.names("slope"))
        means = f"On average{when}, {visits.value_label} changes by {_in_each_group(visits, slopes)}."
        return f"{means} {_comparison(visits, fit)}"
    answer = f"On average{when}, {visits.value_label} changes by {Quantity('slope', unit=unit).text(fit)}."
    if quadratic:
        way, probability = bend(quadratic["curvature"])
        answer += f" The probability that it curves {way} is {probability}."
    return answer


def _in_each_group(visits: Visits, amounts: Iterable[str]) -> str:
    return listing(f"{amount} for {title}" for amount, title in zip(amounts, visits.titles, strict=True))


def _facts(visits: Visits, fit: Fit) -> list[str]:
    facts = [f"The times run from {visits.time.min():g} to {visits.time.max():g}."]
    if visits.groups:
        sizes = (f"{len(members.names):,}" for members in visits.each_group)
        facts.append(f"The numbers of subjects are {_in_each_group(visits, sizes)}.")
    if not fit.own:
        facts.append(f"Levels and slopes are at the mean time, {visits.centre:.6g}.")
        facts.append("Gaps are taken to be unrelated to the unseen values, given those seen.")
    if visits.confounded and not fit.own:
        facts.append("Few subjects have three measurements, so the data hardly separate the three SDs.")
    return [" ".join(facts), *([" ".join(visits.notes)] if visits.notes else [])]


def _subject_sections(visits: Visits, *tables: Block) -> list[Section]:
    """The terminal leaves out a long list of subjects."""
    if len(visits.names) <= MAX_NAMED:
        return [Section("Each subject", tables)]
    where = f"The results for each of the {len(visits.names):,} subjects are in the full report."
    return [Section("Subjects", [where]), Section("Each subject", tables, detail=True)]


def _prior_sections(visits: Visits, fit: Fit, others: Sequence[Fit]) -> list[Section]:
    parameters = [
        Parameter(name, f"the {label if label.startswith('SD') else label[0].lower() + label[1:]}")
        for name, label in _LABELS.items()
        if name in fit.priors
    ]
    reasons = "The correlation had the LKJ(2) prior."
    if all(fit.priors.get(name, prior) == prior for name, prior in default_priors(visits).items()):
        reasons = f"These were wide, and scaled by the spread of the values and times. {reasons}"
    main = ("slope_difference", "level_difference") if visits.groups else ("slope",)
    compared = [each for each in _quantities(visits, fit) if each.variable in (*main, "slope_sd", "sigma")]
    return [
        priors_section(fit, parameters, _DEFAULT_PRIORS + (_SAME_PRIORS if visits.groups else ""), reasons=reasons),
        sensitivity_section(fit, others, compared, watched=[each for each in compared if each.variable in main]),
    ]
