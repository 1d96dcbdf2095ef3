"""The report on growth."""

from collections.abc import Sequence
from dataclasses import replace

from clinbayes.analyses.growth.criticism import bend, line_misleads
from clinbayes.analyses.growth.data import Visits
from clinbayes.analyses.growth.figures import figures
from clinbayes.analyses.growth.predictions import new_subject_section, predictions_table, subjects_table
from clinbayes.core.arrays import Array
from clinbayes.core.posterior import Posterior
from clinbayes.reports.blocks import either_side
from clinbayes.reports.report import Block, Report, Section
from clinbayes.workflow.comparison.units import MAX_NAMED
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.estimates import result_section
from clinbayes.workflow.parts.priors import Parameter, priors_section
from clinbayes.workflow.parts.sensitivity import sensitivity_section
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.reporting import write_report

_TITLE = "Growth curves"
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

    quantities, curved = _quantities(fit), "curvature" in fit.priors
    extra_fit = None if curved else quadratic
    misleading = line_misleads(visits, extra_fit) if extra_fit else []
    subjects = subjects_table(visits, fit)
    drawn = figures(visits, fit.posterior, subjects.rows, at, fit.settings)
    concerns = [*visits.concerns, *misleading]
    sections = [
        result_section(fit, quantities, *drawn, lead=_facts(visits, fit), drawn=[], concerns=concerns),
        new_subject_section(visits, fit, at),
        *_subject_sections(visits, subjects, predictions_table(visits, fit, at)),
        *_prior_sections(fit, others),
        replace(residuals, concerns=()) if concerns else residuals,  # those name the likely cause of any misfit
    ]
    written = write_report(
        fit,
        _TITLE,
        _answer(visits, fit, quadratic),
        quantities,
        sections,
        description=["The time is measured from its mean, and all subjects share any curvature."],
        predictive=None,
        cross_check=cross_check,
        values={"curve": "quadratic" if curved else "linear", "centre": visits.centre, "priors": fit.priors},
        checks=[check.about("Quadratic curve") for check in (extra_fit.checks if extra_fit else ())],
        reading=visits.reading,
    )
    of_bend = either_side("curvature", quadratic["curvature"], [0]) if quadratic else {}
    names = [each.name for each in quantities]
    convergence = [] if fit.posterior.stats else [diagnostics_section(fit.posterior, names)]  # NUTS has one already
    return replace(
        written, sections=[*written.sections, *convergence], probabilities={**written.probabilities, **of_bend}
    )


def own_report(visits: Visits, fit: Fit, others: Sequence[Fit]) -> Report:
    """On the user's model, whose curve may have any shape, so that there are no predictions."""
    quantities, posterior = _quantities(fit), fit.posterior
    has_lines = all(
        name in posterior.variables and len(posterior.names(name)) == len(visits.names)
        for name in ("subject_level", "subject_slope")
    )
    sections = [
        result_section(fit, quantities, lead=_facts(visits, fit), concerns=visits.concerns),
        *(_subject_sections(visits, subjects_table(visits, fit)) if has_lines else []),
        *_prior_sections(fit, others),
    ]
    answer = f"In this model of {visits.value_label!r}, the mean slope is {Quantity('slope').text(fit)}."
    values = {"curve": None, "centre": visits.centre, "priors": fit.priors}
    return write_report(fit, _TITLE, answer, quantities, sections, values=values, reading=visits.reading)


def _quantities(fit: Fit) -> list[Quantity]:
    """The slope first, then whichever of the usual numbers the model has."""
    scalars = [name for name in _LABELS if name in fit.posterior.variables and fit.posterior.names(name) == [name]]
    rest = [Quantity(name, _LABELS[name]) for name in scalars if name != "slope"]
    return [Quantity("slope", _LABELS["slope"], [0], ">"), *rest]


def _answer(visits: Visits, fit: Fit, quadratic: Posterior | None) -> str:
    when = f", at {visits.time_label} {visits.centre:.6g}" if "curvature" in fit.priors else ""
    slope = Quantity("slope").text(fit)
    answer = f"On average {visits.value_label!r} changes by {slope} per unit of {visits.time_label!r}{when}."
    if quadratic:
        way, probability = bend(quadratic)
        answer += f" The probability that it curves {way} is {probability}."
    return answer


def _facts(visits: Visits, fit: Fit) -> list[str]:
    facts = [f"The times run from {visits.time.min():g} to {visits.time.max():g}."]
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
    where = f"The results for each of the {len(visits.names):,} subjects are in --report and --json."
    return [Section("Subjects", [where]), Section("Each subject", tables, detail=True)]


def _prior_sections(fit: Fit, others: Sequence[Fit]) -> list[Section]:
    parameters = [Parameter(name, label) for name, label in _LABELS.items() if name in fit.priors]
    compared = [each for each in _quantities(fit) if each.name in ("slope", "slope_sd", "sigma")]
    return [
        priors_section(fit, parameters, _DEFAULT_PRIORS),
        sensitivity_section(fit, others, compared, watched=compared[:1]),
    ]
