"""The priors: what they imply, what they weigh, and whether the data conflict with them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clinbayes.core.distributions import Distribution
from clinbayes.core.text import listing, number, p_value, with_interval
from clinbayes.priors import Prior
from clinbayes.priors.base import brief
from clinbayes.reports.report import Block, Later, Row, Section, Table
from clinbayes.workflow.conflict import CONFLICT, influence
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.sensitivity import results_row
from clinbayes.workflow.quantities import Quantity


@dataclass(frozen=True)
class Parameter:
    """What an analysis knows about one of its model's priors, beyond what can be read from the fit.

    Attributes
    ----------
    name, meaning
        The model's variable, and what it is in words.
    implies, percent
        From the prior, the distribution that a reader is shown, such as a ratio for a prior on its logarithm.
    weight, unit
        From the prior, how many ``unit`` (patients, cases or studies) hold as much information.
    conflict
        From the prior, its exact predictive p-value, in place of the approximation from the posterior.
    """

    name: str
    meaning: str = ""
    implies: Callable[[Prior], Distribution] | None = None
    percent: bool = False
    weight: Callable[[Prior], float | None] | None = None
    unit: str = "patients"
    conflict: Callable[[Prior], float | None] | None = None


def priors_section(
    fit: Fit,
    parameters: Sequence[Parameter] = (),
    *notes: Block,
    panel: Sequence[Fit] = (),
    quantities: Sequence[Quantity] = (),
    reasons: str = "",
) -> Section:
    """A row for each prior, and a concern if the data conflict with one.

    The fits of a ``panel`` add a row for each prior that they change, which also holds their results for the
    ``quantities``. For a user's own model, every prior is read from it and the analysis's ``notes`` are left out.
    ``reasons`` says why these priors were chosen, for the methods paragraph.
    """
    parameters = _of_own_model(fit, parameters) if fit.own else parameters

    def all_rows() -> list[Row]:
        stated: list[Row] = [_row(fit, parameter) for parameter in parameters]
        if not panel:
            return stated
        changed = [
            _row(other, parameter) | results_row(other, quantities, fit)
            for other in panel
            for parameter in parameters
            if other.priors.get(parameter.name) is not fit.priors.get(parameter.name)
        ]
        primary = results_row(fit, quantities, fit)
        return [*({**primary, **row} for row in stated), *changed]

    rows = Later(all_rows)

    def blocks() -> list[Block]:
        return [_table(rows, parameters, [fit, *panel]), *(() if fit.own else notes)]

    methods = _methods(fit, parameters, reasons)
    return Section("Priors", Later(blocks), concerns=Later(lambda: _concerns(rows[: len(parameters)])), methods=methods)


def _methods(fit: Fit, parameters: Sequence[Parameter], reasons: str) -> str:
    """Those of a user's own model are stated with that model."""
    stated = [
        f"{brief(fit.priors[each.name])} on {each.meaning or each.name}"
        for each in parameters
        if each.name in fit.priors
    ]
    if fit.own or not stated:
        return ""
    return f"The prior{'s were' if stated[1:] else ' was'} {listing(stated)}. {reasons}".strip()


def _of_own_model(fit: Fit, known: Sequence[Parameter]) -> list[Parameter]:
    """A weight or an exact conflict is derived for one likelihood, so only the meanings carry over."""
    from clinbayes.engines.tensor.structure import top_level

    meanings = {parameter.name: parameter.meaning for parameter in known if not parameter.implies}
    return [Parameter(name, meanings.get(name, "")) for name in top_level(fit.model)]


def _row(fit: Fit, parameter: Parameter) -> dict[str, Any]:
    prior = fit.priors.get(parameter.name)
    row: dict[str, Any] = {"name": fit.label, "parameter": parameter.name, "meaning": parameter.meaning}
    row["prior"] = _as_in_model(fit, parameter.name) if prior is None and fit.own else str(prior)
    row |= dict.fromkeys(("prior_median", "prior_lower", "prior_upper", "share", "conflict_p"))
    if parameter.weight:
        row[f"weight_{parameter.unit}"] = parameter.weight(prior) if isinstance(prior, Prior) else None
    if prior is None and fit.own:
        return row | _of_other_family(fit, parameter.name)
    if not isinstance(prior, Prior):
        return row
    row |= _implied(parameter.implies(prior) if parameter.implies else prior, fit.settings.level)
    if parameter.conflict:
        return row | {"conflict_p": parameter.conflict(prior)}
    return row | influence(prior, [fit.posterior[name] for name in fit.posterior.names(parameter.name)])._asdict()


def _as_in_model(fit: Fit, name: str) -> str:
    from clinbayes.engines.tensor.equations import distribution

    return distribution(fit.model, fit.model[name])


def _of_other_family(fit: Fit, name: str) -> dict[str, Any]:
    """A proper prior on one continuous number is tabulated from the model, whatever its family."""
    from clinbayes.engines.tensor.stated import prior_of
    from clinbayes.engines.tensor.structure import family

    if fit.model[name].ndim or fit.model[name] in fit.model.discrete_value_vars or "Flat" in family(fit.model[name]):
        return {}
    try:
        prior: Any = prior_of(fit.model, name)
    except ValueError:
        return {}
    return _implied(prior, fit.settings.level) | influence(prior, [fit.posterior[name]])._asdict()


def _implied(distribution: Distribution, level: float) -> dict[str, float]:
    """The median and central interval; where a variable's elements differ, the range over them."""
    with np.errstate(over="ignore"):
        median, lower, upper = (distribution.ppf(p) for p in (0.5, 0.5 - level / 2, 0.5 + level / 2))
    return {"prior_median": np.median(median), "prior_lower": np.min(lower), "prior_upper": np.max(upper)}


def _table(rows: Sequence[Row], parameters: Sequence[Parameter], fits: Sequence[Fit]) -> Table:
    by_name, level = {parameter.name: parameter for parameter in parameters}, fits[0].settings.level
    briefly = {str(prior): brief(prior) for fit in fits for prior in fit.priors.values()}

    def implied(row: Row) -> str:
        if row["prior_median"] is None:
            return "–"
        scale, unit = (100, "%") if by_name[row["parameter"]].percent else (1, "")
        median, lower, upper = (scale * row[f"prior_{key}"] for key in ("median", "lower", "upper"))
        return with_interval(median, lower, upper, unit)

    named = any(row["name"] != row["prior"] for row in rows[len(parameters) :])
    columns: dict[str, Any] = {"Name": "name"} if named else {}
    columns["On"] = lambda row: row["meaning"] or row["parameter"]
    columns["Prior"] = lambda row: briefly.get(row["prior"], row["prior"])
    columns[f"Implied median (central {100 * level:g}%)"] = implied
    caption = "The priors. A small conflict p means that the prior did not expect data like these."
    for unit in dict.fromkeys(parameter.unit for parameter in parameters if parameter.weight):
        columns[f"Weight in {unit}"] = lambda row, key=f"weight_{unit}": number(row.get(key), 2)
        caption += f" A prior's weight is the number of {unit} that hold as much information."
    if any(row["share"] is not None for row in rows):
        columns["Share"] = lambda row: "–" if row["share"] is None else f"{row['share']:.0%}"
        caption += " Share is roughly the prior's part of the information on that parameter."
    columns["Conflict p"] = lambda row: "–" if row["conflict_p"] is None else p_value(row["conflict_p"])
    return Table("priors", caption, rows, columns)


def _concerns(rows: Sequence[Row]) -> Iterator[str]:
    judged = [row for row in rows if row["conflict_p"] is not None]
    for row in judged:
        if row["conflict_p"] < CONFLICT / len(judged):
            yield (
                f"The prior {row['prior']} on {row['meaning'] or row['parameter']} conflicts with the data "
                f"(p {p_value(row['conflict_p'])}). Check the prior and its scale, and the data."
            )
