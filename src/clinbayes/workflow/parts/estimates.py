"""The estimates, and each threshold's probability before and after the data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes.core.distributions import Distribution, Mapped
from clinbayes.core.settings import Settings
from clinbayes.plots import Axis, Plot
from clinbayes.reports.blocks import prior_probability_text, updating_panel
from clinbayes.reports.report import Block, Figure, Later, Row, Section, Table, interval_cell
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.quantities import Quantity, before_the_data

_MOST_DRAWN = 8
_TAIL = 0.0005  # of a posterior, left out of its figure on each side


def result_section(
    fit: Fit,
    quantities: Sequence[Quantity],
    *blocks: Block,
    lead: Sequence[Block] = (),
    drawn: Sequence[Quantity] | None = None,
    concerns: Sequence[str] = (),
) -> Section:
    """The estimates and probabilities, between the analysis's own ``lead`` and ``blocks``, then their figure.

    The figure has the quantities in ``drawn``, by default the first few.
    """
    tables = [estimates_table(fit, quantities, caption="The estimates.")]
    if any(quantity.thresholds for quantity in quantities):
        tables.append(probabilities_table(fit, quantities))
    drawn = quantities[:_MOST_DRAWN] if drawn is None else drawn
    figures = [posterior_figure(fit, drawn)] if drawn else []
    return Section("Result", [*lead, *tables, *blocks, *figures], concerns=concerns)


def estimates_table(fit: Fit, quantities: Sequence[Quantity], name: str = "estimates", caption: str = "") -> Table:
    """Each quantity's median, interval, mean and SD."""
    by_name = {quantity.name: quantity for quantity in quantities}

    def rows() -> Iterator[Row]:
        return ({"quantity": each.title, "name": each.name, **each.summary(fit).row()} for each in quantities)

    def moment(key: str) -> Any:
        return lambda row: row[key] and by_name[row["name"]].scale * row[key]

    columns = {
        "Quantity": lambda row: by_name[row["name"]].heading,
        f"Median ({fit.settings.label})": lambda row: interval_cell(scale=by_name[row["name"]].scale)(row),
        "Mean": moment("mean"),
        "SD": moment("sd"),
    }
    return Table(name, caption, Later(rows), columns)


def without_moments(section: Section, settings: Settings) -> Section:
    """A `result_section` whose estimates suit a first page: the mean and SD stay in the rows, but are not shown."""

    def plain(table: Table) -> Table:
        columns = {heading: cell for heading, cell in table.columns.items() if heading not in ("Mean", "SD")}
        caption = f"Each estimate, with its {settings.label}." if table.name == "estimates" else table.caption
        return replace(table, caption=caption, columns=columns)

    return replace(section, blocks=[plain(each) if isinstance(each, Table) else each for each in section.blocks])


def probabilities_table(fit: Fit, quantities: Sequence[Quantity], name: str = "probabilities") -> Table:
    """Each threshold's probability under the priors alone, and after the data."""

    def rows() -> Iterator[Row]:
        judged = [quantity for quantity in quantities if quantity.thresholds]
        before = before_the_data(fit, judged)
        for event in (event for quantity in judged for event in quantity.events(fit)):
            prior = before.get(event.quantity.name)
            yield {
                "event": event.key,
                "statement": f"{event.quantity.title} {event.words}",
                "before": prior and event.probability(prior),
                "after": event.probability(event.quantity.within(fit.posterior)),
            }

    columns: dict[str, Any] = {
        "Probability of": "statement",
        "Before the data": lambda row: prior_probability_text(row["before"]),
        "After the data": "after",
    }
    return Table(name, "Probabilities under the prior alone, and given the data.", Later(rows), columns)


def posterior_figure(fit: Fit, quantities: Sequence[Quantity], name: str = "posterior") -> Figure:
    """Each quantity's posterior over its prior."""

    def content() -> Plot:
        before = before_the_data(fit, quantities)
        panels = [_panel(fit, each, before.get(each.name)) for each in quantities]
        return Plot(panels, columns=2, height=2.8 if len(panels) == 1 else 2.1)

    caption = "How probable each value is after the data (the posterior) and before them (the prior)."
    if any(each.thresholds for each in quantities):
        caption += " The shaded area beyond a dotted line is the probability written with it."
    return Figure(name, caption, content)


def _panel(fit: Fit, quantity: Quantity, prior: Distribution | None) -> Any:
    posterior, shaded = quantity.within(fit.posterior), None
    for event in quantity.events(fit)[:1]:
        shaded = event.side, event.threshold, f"{event.probability(posterior)} probability\n{event.words}"
    thresholds = np.array(quantity.thresholds, float)
    if quantity.ratio:
        prior, posterior, thresholds = prior and Mapped.log(prior), Mapped.log(posterior), np.log(thresholds)
    lower, first, third, upper = posterior.ppf(np.array([_TAIL, 0.25, 0.75, 1 - _TAIL]))
    reach = 6 * (third - first)  # so that a long tail does not squeeze the body
    ends = np.r_[max(lower, first - reach), min(upper, third + reach), thresholds]
    margin = (0.15 if quantity.favours else 0.05) * (np.ptp(ends) or 1)  # with room for the labels of both sides
    limits = np.array([ends.min() - margin, ends.max() + margin])
    low, high = np.exp(np.clip(limits, -50, 50)) if quantity.ratio else limits
    label = quantity.heading if quantity.unit else quantity.title
    axis = Axis(
        label, quantity.ratio, quantity.percent, (low, high), favours=quantity.favours, no_effect=quantity.no_effect
    )
    return updating_panel(prior, posterior, axis, rules=quantity.thresholds, shaded=shaded)
