"""The results under other priors, and a concern if they change the answer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from clinbayes.core.distributions import Mapped
from clinbayes.core.errors import InputError
from clinbayes.core.text import listing
from clinbayes.priors import Prior
from clinbayes.priors.adjust import rescaled
from clinbayes.priors.base import brief
from clinbayes.reports.blocks import before_and_after
from clinbayes.reports.report import Block, Later, Row, Section, Table, interval_cell
from clinbayes.workflow.fit import Fit, Priors
from clinbayes.workflow.quantities import Quantity, before_the_data

# A conclusion changes if it is at least CONVINCING under one prior, and CHANGE less probable under another.
CONVINCING, CHANGE = 0.95, 0.08
# An estimate changes if it moves by this share of its interval (one SD), or the interval's width by this factor.
_SHIFT, _WIDENING = 0.25, 1.5
_FACTORS = {"weaker (SDs doubled)": 2, "stronger (SDs halved)": 0.5}
_MOST_COLUMNS = 3


class OtherFits(Later[Fit]):
    """The fits under some ``changes`` to the priors, by label. They are computed when one is first read."""

    def __init__(self, fit: Fit, changes: Mapping[str, Priors]) -> None:
        super().__init__(lambda: (fit.under(priors, label) for label, priors in changes.items()))
        self.changes = changes


def under_other_priors(fit: Fit, others: Mapping[str, Priors] | None = None) -> Sequence[Fit]:
    """The fits under ``others``, by label, each computed when it is first read.

    By default, and for a user's own model that lacks those variables, the priors are made weaker and stronger.
    """
    if fit.own and others:
        others = {label: changes for label, changes in others.items() if set(changes) <= set(fit.priors)}
    chosen = others or weaker_and_stronger(fit.priors)
    return OtherFits(fit, chosen)


def under_panel(fit: Fit, variable: str, panel: Sequence[tuple[str, Prior]], given: bool) -> tuple[Fit, Sequence[Fit]]:
    """The fit, labelled as the first of a panel of priors on one variable, and the fits under the rest.

    A user's own model need not use that prior, unless they have ``given`` it themselves.
    """
    (label, primary), *rest = panel
    if fit.priors.get(variable) is primary:
        fit = replace(fit, label=label)
    elif given:
        raise InputError(
            f"The model does not use the prior {primary}. Write priors[{variable!r}].to_pymc({variable!r}) in it, "
            "or leave out `prior`."
        )
    return fit, under_other_priors(fit, {name: {variable: prior} for name, prior in rest})


def weaker_and_stronger(priors: Priors) -> dict[str, Priors]:
    """Every prior that has a spread, with that spread doubled and halved."""
    proper = {name: prior for name, prior in priors.items() if isinstance(prior, Prior)}
    changed = {
        label: {name: other for name, prior in proper.items() if (other := rescaled(prior, factor))}
        for label, factor in _FACTORS.items()
    }
    return {label: changes for label, changes in changed.items() if changes}


def sensitivity_section(
    fit: Fit,
    others: Sequence[Fit],
    quantities: Sequence[Quantity],
    *blocks: Block,
    judged: Sequence[Fit] | None = None,
    watched: Sequence[Quantity] | None = None,
    name: str = "sensitivity",
    more: Callable[[Fit], Row] = lambda _: {},
    columns: Mapping[str, Any] | None = None,
) -> Section:
    """A table of the quantities under each prior, then the analysis's own ``blocks``.

    It is a concern if one of the ``judged`` fits changes one of the ``watched`` quantities; by default, any.
    ``more`` adds to each fit's row, and ``columns`` to the table.
    """
    rows = Later(lambda: (results_row(each, quantities, fit) | dict(more(each)) for each in (fit, *others)))

    def all_blocks() -> list[Block]:
        if not others:
            return ["The model has no prior whose spread can be changed.", _table(name, rows, fit, quantities)]
        table = _table(name, rows, fit, quantities)
        return [replace(table, columns={**table.columns, **(columns or {})}), *_notes(fit, others), *blocks]

    def concerns() -> Iterator[str]:
        reliable = [each for each in (others if judged is None else judged) if each.posterior.ok]
        found = (_change(fit, reliable, quantity) for quantity in (quantities if watched is None else watched))
        return iter([concern for concern in found if concern][:2])

    return Section(
        "Results under other priors", Later(all_blocks), concerns=Later(concerns), methods=_methods(fit, others)
    )


def _methods(fit: Fit, others: Sequence[Fit]) -> str:
    """The other priors are read without fitting under them."""
    changes = others.changes if isinstance(others, OtherFits) else {each.label: _changed(fit, each) for each in others}
    described = [_described(label, priors) for label, priors in changes.items() if priors]
    return (
        f"As a sensitivity analysis, we repeated the fit under other priors: {'; '.join(described)}."
        if described
        else ""
    )


def _described(label: str, priors: Priors) -> str:
    if label in _FACTORS:
        return label
    text = listing(map(brief, priors.values()))
    return text if label in (text, listing(map(str, priors.values()))) else f"{label}, {text}"


def _changed(fit: Fit, other: Fit) -> Priors:
    return {name: prior for name, prior in other.priors.items() if prior is not fit.priors.get(name)}


def results_row(fit: Fit, quantities: Sequence[Quantity], primary: Fit) -> dict[str, Any]:
    """One fit's summaries under each quantity's name, the first one's also without it, and its events."""
    row: dict[str, Any] = {"name": fit.label, "accurate": fit.posterior.ok}
    row |= {f"{variable}_prior": str(prior) for variable, prior in fit.priors.items()}
    before = before_the_data(fit, [quantity for quantity in quantities if quantity.thresholds])
    for index, quantity in enumerate(quantities):
        summary = quantity.summary(fit)
        row |= summary.row(f"{quantity.name}_") | ({} if index else summary.row())
        for event in quantity.events(primary):
            prior = before.get(quantity.name)
            row[f"prior {event.key}"] = prior and event.probability(prior)
            row[event.key] = event.probability(summary.distribution)
    return row


def _table(name: str, rows: Sequence[Row], fit: Fit, quantities: Sequence[Quantity]) -> Table:
    columns: dict[str, Any] = {"Prior": lambda row: row["name"] + ("" if row["accurate"] else " (unreliable)")}
    shown = _shown(quantities)
    for quantity in (each for each in quantities if each in shown):
        columns[quantity.heading] = interval_cell(f"{quantity.name}_", quantity.scale)
    events = [event for quantity in shown for event in quantity.events(fit)]
    for event in events:
        subject = "" if len(shown) == 1 else f"{event.quantity.title} "
        columns[f"P({subject}{event.words})"] = before_and_after(event.key)
    caption = f"The results under each prior: medians, each with its {fit.settings.label}"
    caption += ", and probabilities before → after the data." if events else "."
    caption += " The JSON has the other quantities." if len(quantities) > len(shown) else ""
    return Table(name, caption, rows, columns)


def _shown(quantities: Sequence[Quantity]) -> list[Quantity]:
    """The first few, led by those with thresholds, and without an arbitrary part of a vector that has none."""
    ordered = sorted(quantities, key=lambda quantity: not quantity.thresholds)
    first, cut = ordered[:_MOST_COLUMNS], {quantity.variable for quantity in ordered[_MOST_COLUMNS:]}
    return [each for each in first if each.thresholds or each.variable not in cut] or first


def _notes(fit: Fit, others: Sequence[Fit]) -> Iterator[str]:
    if not all(each.posterior.ok for each in others):
        yield "A row marked unreliable failed its engine's checks."
    if fit.own and any(each.label in _FACTORS for each in others):
        from clinbayes.engines.tensor.structure import top_level

        kept = [
            name for name in top_level(fit.model) if all(o.priors.get(name) is fit.priors.get(name) for o in others)
        ]
        yield from [f"The prior on {listing(kept)} is the same in every row."] if kept else []


def _change(fit: Fit, others: Sequence[Fit], quantity: Quantity) -> str:
    """A sentence on the largest change that another prior makes to a conclusion or, with no threshold, an estimate."""
    if not others:
        return ""
    primary = _under(fit.label)

    def decided_beside(other: Fit) -> str:
        return (
            f"The prior decides much of the result for {quantity.subject}: it is {_brief(fit, quantity)} {primary}, "
            f"and {_brief(other, quantity)} {_under(other.label)}."
        )

    if not quantity.thresholds:
        other = max(others, key=lambda each: max(_movement(fit, each, quantity)))
        return decided_beside(other) if max(_movement(fit, other, quantity)) >= 1 else ""
    for place, event in enumerate(quantity.events(fit)):
        stated = event.probability(quantity.within(fit.posterior))
        changed = {each.label: event.probability(quantity.within(each.posterior)) for each in others}
        label = max(changed, key=lambda each: abs(changed[each].value - stated.value))
        low, high = sorted((stated.value, changed[label].value))
        # Only at the first threshold is the other side, such as harm, a conclusion too.
        if high - low > CHANGE and (high >= CONVINCING or (place == 0 and low <= 1 - CONVINCING)):
            return (
                f"The conclusion changes with the prior: the probability that {quantity.subject} is {event.words} is "
                f"{stated} {primary}, and {changed[label]} {_under(label)}."
            )
    # A probability near a half moves with no prior, even if the data say nothing.
    scaled = [each for each in others if fit.own and each.label in _FACTORS]
    return next((decided_beside(each) for each in scaled if _movement(fit, each, quantity)[1] >= 1), "")


def _under(label: str) -> str:
    """Such as ``under the sceptical prior``."""
    if label == Fit.label:
        return label
    return f"under the {label} prior" if label.isalpha() else f"under the prior {label!r}"


def _movement(fit: Fit, other: Fit, quantity: Quantity) -> tuple[float, float]:
    """How far another prior moves an estimate and widens its interval, where 1 is enough to matter."""
    stated, changed = (_on_even_scale(quantity).summary(each) for each in (fit, other))
    width, other_width = stated.upper - stated.lower, changed.upper - changed.lower
    if not width > 0 or _is_discrete(stated):
        return 0.0, 0.0
    shift = abs(changed.median - stated.median) / (_SHIFT * width)
    return shift, (other_width / width - 1) / (_WIDENING - 1)


def _is_discrete(summary: Any) -> bool:
    """A whole number's median and limits move in steps, which say nothing of the prior."""
    return getattr(summary.distribution, "discrete", False)


def _on_even_scale(quantity: Quantity) -> Quantity:
    return (
        replace(quantity, of=lambda posterior: Mapped.log(quantity.within(posterior))) if quantity.ratio else quantity
    )


def _brief(fit: Fit, quantity: Quantity) -> str:
    return interval_cell(scale=quantity.scale)(quantity.summary(fit).row()) + quantity.suffix
