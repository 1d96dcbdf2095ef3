"""The report on rates."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from clinbayes.analyses.rates.answer import answer
from clinbayes.analyses.rates.by_unit import unit_rows, unit_tables
from clinbayes.analyses.rates.data import Units
from clinbayes.analyses.rates.derived import repeats
from clinbayes.analyses.rates.figures import figures
from clinbayes.analyses.rates.model import default_priors
from clinbayes.core.distributions import Distribution, Mapped
from clinbayes.core.posterior import Posterior
from clinbayes.core.text import capital, listing, number, percent
from clinbayes.engines.hierarchy import Hierarchy
from clinbayes.priors import Normal
from clinbayes.reports.report import Block, Report, Row, Section, Table, interval_cell
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.estimates import result_section
from clinbayes.workflow.parts.predictive import PredictiveCheck
from clinbayes.workflow.parts.priors import Parameter, priors_section
from clinbayes.workflow.parts.sensitivity import sensitivity_section
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.reporting import write_report

_LARGEST_LOG = 700


def report(units: Units, fit: Fit, others: Sequence[Fit], benchmark: float | None, cross_check: bool) -> Report:
    """``others`` are the fits under the other priors on sigma."""
    rates = _rates(units, fit, benchmark)
    quantities = [*rates, *_spread(units, fit)]
    target = "the typical rate" if benchmark is None else f"the benchmark of {rates[0].events(fit)[0].limit}"
    rows = unit_rows(units, fit, benchmark)
    listed, whole = unit_tables(units, rows, target, fit.settings)
    lead, concerns = [_facts(units, fit), *([" ".join(units.notes)] if units.notes else [])], _concerns(units)
    notes = [] if fit.own else _notes_on_priors(units, fit, benchmark)
    sections = [
        result_section(fit, quantities, *_coefficients(units, fit), lead=lead, concerns=concerns),
        Section(units.nouns.capitalize(), [listed, *figures(units, fit, rows, benchmark)]),
        priors_section(fit, _parameters(units), *notes, reasons=_reasons(units, fit)),
        sensitivity_section(fit, others, quantities, watched=rates[:1] if benchmark is not None else []),
        *whole,
        *([] if fit.uses_pymc else [_accuracy(fit, quantities)]),
    ]
    values = {"likelihood": "binomial" if units.binomial else "poisson", "benchmark": benchmark, "priors": fit.priors}
    return write_report(
        fit,
        f"Rates of {units.outcome} by {units.noun}",
        answer(units, fit, rows, rates, target),
        quantities,
        sections,
        description=[_description(units)],
        predictive=_predictive(units, fit),
        cross_check=cross_check,
        values=values | ({"likelihood": None} if fit.own else {}),
        reading=units.reading,
        question=f"Does any {units.noun}'s rate of {units.outcome} differ from {target}?",
        first_page=("caterpillar", listed.name),
        methods=_methods(units, fit, target),
    )


def _methods(units: Units, fit: Fit, target: str) -> str:
    family = "binomial" if units.binomial else "Poisson"
    adjusted = f", adjusted for {listing(units.covariates)}" if units.terms else ""
    outliers = ""
    if "outlier" in fit.priors:
        outliers = (
            f", except that each {units.noun} had a prior probability of {100 * fit.priors['outlier_share']:g}% of "
            f"being an outlier, with the prior {fit.priors['outlier']} (Neuenschwander et al., Pharm Stat 2016;15:123)"
        )
    return (
        f"We estimated the rate of {units.measure} in {len(units.names):,} {units.nouns} "
        f"by a Bayesian hierarchical {family} model{adjusted}, and compared each with {target}. The {_scale(units)} "
        f"varied normally between {units.nouns}{outliers}."
    )


def _reasons(units: Units, fit: Fit) -> str:
    if fit.own:
        return ""
    reasons = [f"All were on the {_scale(units)} scale."]
    defaults = default_priors(units)
    if fit.priors["mu"] == defaults["mu"]:
        reasons.append("That on the typical rate was wide, and centred on the pooled rate.")
    if fit.priors["sigma"] == defaults["sigma"]:
        reasons.append("That on the SD allowed both equal and very different rates.")
    return " ".join(reasons)


def _scale(units: Units) -> str:
    return "log odds" if units.binomial else "log rate"


def _rates(units: Units, fit: Fit, benchmark: float | None) -> list[Quantity]:
    """The typical rate, and a new unit's if the model has one."""
    thresholds = [] if benchmark is None else [benchmark]
    typical = Quantity("population", "Typical rate", thresholds, ">", percent=units.binomial, unit=units.rate_unit)
    new = replace(typical, name="new_unit", label=f"A new {units.noun}'s rate")
    if not fit.own:  # read from mu, whose prior then gives its probabilities before the data
        typical = replace(typical, of=partial(_typical_rate, units))
    return [typical, new] if "new_unit" in fit.posterior.variables else [typical]


def _typical_rate(units: Units, posterior: Posterior) -> Distribution:
    return units.as_rate(posterior["mu"])


def _spread(units: Units, fit: Fit) -> list[Quantity]:
    if not fit.own:
        return [Quantity("sigma", f"SD of the {_scale(units)} between {units.nouns}")]
    return [Quantity(name) for name in fit.posterior.names("sigma")] if "sigma" in fit.posterior.variables else []


def _facts(units: Units, fit: Fit) -> str:
    facts = f"The rates are of {units.measure}, in {len(units.names):,} {units.nouns}"
    facts += f" with {units.events.sum():,.0f} events"
    if fit.own:
        return f"{facts}. The typical rate is the model's 'population', and each {units.noun}'s is its 'rate'."
    adjusted = f", adjusted for {listing(units.covariates)} to the average patient" if units.terms else ""
    apart = ", outliers apart" if "outlier" in fit.priors else ""
    return f"{facts}{adjusted}. The typical rate is the median of the population of {units.nouns}{apart}."


def _concerns(units: Units) -> list[str]:
    if not units.events.any():
        cause, side = "There were no events at all", "upper"
    elif units.binomial and np.array_equal(units.events, units.size):
        cause, side = "Every patient had an event", "lower"
    else:
        return list(units.concerns)
    return [*units.concerns, f"{cause}, so these rates rest on the prior, and even their {side} limits depend on it."]


def _coefficients(units: Units, fit: Fit) -> list[Block]:
    if "log_ratio" not in fit.posterior.variables:
        return []
    names = fit.posterior.names("log_ratio")
    rows = [
        {
            "term": name.removeprefix("log_ratio[").removesuffix("]"),
            **Quantity(name).summary(fit).row(),
            "p_positive": fit.posterior.probability(name, above=0),
        }
        for name in names
    ]
    ratio = "ratio" if fit.own else "odds ratio" if units.binomial else "rate ratio"

    def exponentiated(row: Row) -> str:
        return interval_cell()({key: np.exp(min(row[key], _LARGEST_LOG)) for key in ("median", "lower", "upper")})

    columns: dict[str, Any] = {f"Log {ratio}": interval_cell(), capital(ratio): exponentiated}
    caption = f"Each covariate's {ratio}, with its {fit.settings.label}. For a number, it is for one more of its units."
    caption = "The model's 'log_ratio'." if fit.own else caption
    return [Table("coefficients", caption, rows, {"Covariate": "term", **columns, "P(ratio > 1)": "p_positive"})]


def _parameters(units: Units) -> list[Parameter]:
    parameters = [
        Parameter("mu", "the typical rate (mu)", implies=units.as_rate, percent=units.binomial),
        Parameter("sigma", f"the SD of the {_scale(units)} (sigma)", implies=lambda prior: prior),
    ]
    ratio = f"each {'odds' if units.binomial else 'rate'} ratio, per category or SD"
    return [*parameters, *([Parameter("coefficients", ratio, implies=Mapped.exp)] if units.terms else [])]


def _notes_on_priors(units: Units, fit: Fit, benchmark: float | None) -> list[str]:
    priors, (scale, sign) = fit.priors, (100, "%") if units.binomial else (1, "")
    notes = [f"Priors are on the {_scale(units)} scale. By default, that on mu is centred on the pooled rate."]
    if outlier := priors.get("outlier"):
        low, high = (number(scale * units.rate(end)) + sign for end in outlier.interval())
        notes.append(
            f"Before the data, each {units.noun} has a probability of {100 * priors['outlier_share']:g}% of being an "
            f"outlier. An outlier's prior is {outlier}, which puts its rate between {low} and {high} (95%)."
        )
    if benchmark is not None:
        before = percent(_new_unit_above(fit, units.link(benchmark)))
        notes.append(f"Under these priors alone, a new {units.noun} exceeds the benchmark with probability {before}.")
    return [" ".join(notes)]


def _new_unit_above(fit: Fit, cut: float) -> float:
    """The prior probability that a new unit's log odds or log rate is over ``cut``."""
    priors, share = fit.priors, fit.priors.get("outlier_share", 0)
    sigma, masses = priors["sigma"].nodes(101)
    usual = masses @ Normal(0, 1).expect(lambda score: priors["mu"].sf(cut - sigma[:, None] * score))
    return (1 - share) * usual + (share and share * priors["outlier"].sf(cut))


def _accuracy(fit: Fit, quantities: Sequence[Quantity]) -> Section:
    """Importance sampling has draws to diagnose, and an integral has only an error."""
    if not isinstance(fit.posterior, Hierarchy):
        from clinbayes.workflow.diagnostics import diagnostics_section

        return diagnostics_section(fit.posterior, fit.posterior.names("mu", "sigma", "new_unit", "coefficients"))
    error = max(float(check.observed or 0) for check in fit.posterior.checks)
    rows = [{"quantity": quantity.name, "label": quantity.title, "integration_error": error} for quantity in quantities]
    columns = {"Quantity": "label", "Largest error in a probability": "integration_error"}
    table = Table("diagnostics", "The error of the numerical integration.", rows, columns)
    return Section("Accuracy", [table], detail=True, technical=True)


def _description(units: Units) -> str:
    return f"A {units.noun}'s effect is sigma times its score, and is added to mu on the {_scale(units)} scale."


def _predictive(units: Units, fit: Fit) -> PredictiveCheck:
    """A unit's effect is drawn afresh, even if it has several rows."""
    if not fit.own:
        return PredictiveCheck(repeats=partial(repeats, units), labels={"events": units.outcome})
    from clinbayes.engines.tensor.structure import unit_effects

    return PredictiveCheck(new=unit_effects(fit.model))
