"""A full, checked report on any PyMC or Bambi model."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from clinbayes.core.errors import InputError
from clinbayes.core.settings import Options, Settings
from clinbayes.priors import PriorLike, as_prior
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Block, Report, Section
from clinbayes.tables.frame import Reading
from clinbayes.workflow.answer import answer_of, headline_of
from clinbayes.workflow.fit import Fit, fit_model
from clinbayes.workflow.formulas import Described, as_pymc
from clinbayes.workflow.parts.estimates import estimates_table, result_section
from clinbayes.workflow.parts.priors import Parameter, priors_section
from clinbayes.workflow.parts.sensitivity import sensitivity_section, under_other_priors
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.reporting import write_report
from clinbayes.workflow.selection import (
    Names,
    Thresholds,
    labelled,
    main_parameters,
    quantities_of,
    require_names,
    without_exp,
)

if TYPE_CHECKING:
    from clinbayes.engines.reference.gibbs import Conditionals


@reproducible
def analyse(
    model: Any,
    quantities: Names | None = None,
    *,
    thresholds: Thresholds | None = None,
    title: str = "Bayesian analysis",
    percent: Collection[str] = (),
    priors: Mapping[str, Mapping[str, PriorLike]] | None = None,
    conditionals: "Conditionals | None" = None,
    code: Callable[..., Any] | Sequence[Callable[..., Any]] | None = None,
    reading: str | Reading = "",
    **options: Unpack[Options],
) -> Report:
    """Fit any PyMC or Bambi model, check it, and report on it.

    Parameters
    ----------
    quantities
        The variables to report, as a list or as a mapping to labels. The first is the headline. A name may be one
        element, such as ``"theta[A]"``, or an exponential, such as ``"exp(arm)"``. By default, the main parameters.
    thresholds
        By quantity, the values to give the probability either side of.
    percent
        The quantities to show as percentages.
    priors
        By label, other priors on some of the model's variables, in place of the weaker and stronger ones.
    conditionals
        Full conditionals, so that the Gibbs sampler gives the second opinion.
    code, reading
        The function or functions that built the model, which the report then shows, and a sentence on the data that
        were read, such as ``attrs["reading"]`` of `read_data`'s result.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     _ = pm.Binomial("responses", 20, pm.Beta("p", 1, 1), observed=9)
    >>> report = analyse(model, {"p": "Response rate"}, thresholds={"p": 0.5})
    >>> print(f"{report.probabilities['p > 0.5'].value:.2f}")
    0.33
    """
    settings, described = Settings.of(options), as_pymc(model)
    named, thresholds = labelled(quantities), thresholds or {}
    percent = [percent] if isinstance(percent, str) else percent
    require_names(described.model, [*named, *thresholds, *percent])
    if not named:
        named = dict.fromkeys([*thresholds, *main_parameters(described)], "")
    named |= {name: "" for name in (*thresholds, *percent) if name not in named}

    fit = fit_model(described.model, settings, [code] if callable(code) else code or [])
    chosen = quantities_of(fit.posterior, named, described, thresholds, percent)
    fit, panel = _with_other_priors(fit, priors or {})
    others = panel or under_other_priors(fit)
    headline = headline_of(chosen, named_by_user=quantities is not None)
    ratios = _ratios(fit, described, chosen)
    centred = [Parameter(name, described.labels[name]) for name in described.hidden]
    sections = [
        result_section(fit, chosen, *_ratios_table(fit, described, ratios)),
        *_data_section(reading),
        priors_section(fit, centred, panel=panel, quantities=chosen[:1]),
        sensitivity_section(fit, others, chosen, watched=[each for group in headline for each in group]),
    ]
    if quantities is None and not thresholds:
        headline = [[_as_ratio(each, ratios, described) for each in group] for group in headline]
    answer = " ".join(filter(None, [answer_of(fit, headline, panel), described.outcome]))
    return write_report(fit, title, answer, chosen, sections, conditionals=conditionals, reading=str(reading))


def _data_section(reading: str | Reading) -> list[Section]:
    """The rows that were left out and the doubts about the rest, if there are any."""
    if isinstance(reading, str) or not (reading.notes or reading.concerns):
        return []
    return [Section("Data", [" ".join(reading.notes) or reading.sentence], concerns=reading.concerns)]


def _with_other_priors(fit: Fit, given: Mapping[str, Mapping[str, PriorLike]]) -> tuple[Fit, Sequence[Fit]]:
    """The fit, which takes the label of given priors that are its own, and the fits under the others."""
    others = {}
    for label, changes in given.items():
        if not isinstance(changes, Mapping):
            raise InputError(
                "Give other priors by label and variable, as in {'sceptical': {'b': 'normal(0, sd=0.3)'}}."
            )
        parsed = {name: as_prior(prior) for name, prior in changes.items()}
        if all(str(prior) == str(fit.priors.get(name)) for name, prior in parsed.items()):
            fit = replace(fit, label=label)
        else:
            others[label] = parsed
    return fit, [fit.under(changes, label) for label, changes in others.items()]


def _ratios(fit: Fit, described: Described, chosen: Sequence[Quantity]) -> dict[str, Quantity]:
    """For a formula with a log or logit link, each reported coefficient's exponential, by the coefficient's name."""
    reported = {quantity.name.partition("[")[0] for quantity in chosen}
    names = {f"exp({name})": "" for name in described.coefficients if name in reported and described.ratio}
    ratios = quantities_of(fit.posterior, names, described, {}, ())
    return {without_exp(each.name): replace(each, label=without_exp(each.title)) for each in ratios}


def _ratios_table(fit: Fit, described: Described, ratios: Mapping[str, Quantity]) -> list[Block]:
    caption = f"Each coefficient's exponential: the {described.ratio}, given the other terms."
    return [estimates_table(fit, list(ratios.values()), "ratios", caption)] if ratios else []


def _as_ratio(quantity: Quantity, ratios: Mapping[str, Quantity], described: Described) -> Quantity:
    """A coefficient as the ratio that readers expect, if its term is a contrast or a plain number."""
    if quantity.name not in ratios or quantity.variable not in described.main_effects:
        return quantity
    relation = "for" if quantity.name in described.labels else "per unit of"
    return replace(ratios[quantity.name], label=f"{described.ratio} {relation} {quantity.title}")
