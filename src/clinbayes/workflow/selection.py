"""The quantities that a report on any model is about: those that the user names, or the main parameters."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from clinbayes.core.distributions import Mapped
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.text import listing
from clinbayes.workflow.formulas import Described
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.terms import Role

type Names = str | Sequence[str] | Mapping[str, str]
type Thresholds = Mapping[str, float | Sequence[float]]

MAX_QUANTITIES = 1000
_MOST_ELEMENTS = 40  # of a variable that is reported by default
_FEW_ARMS = 4  # a variable this short is no list of observations, even if the data have its shape
_EXPONENTIAL = re.compile(r"exp\((.+)\)")


def require_names(model: Any, names: Collection[str]) -> None:
    """Refuse, before fitting, a name that is none of the model's unknowns."""
    unknowns = [variable.name for variable in (*model.free_RVs, *model.deterministics)]
    for name in names:
        inner = name if name in unknowns else _without_exp(name)
        if inner not in unknowns and inner.partition("[")[0] not in unknowns:
            raise InputError(f"{name!r} is not an unknown of the model. Those are {listing(map(repr, unknowns))}.")


def labelled(names: Names | None) -> dict[str, str]:
    """By name, the label that the user gave, or none."""
    if isinstance(names, Mapping):
        return {name: str(label) for name, label in names.items()}
    return dict.fromkeys([names] if isinstance(names, str) else names or (), "")


def main_parameters(described: Described) -> list[str]:
    """The model's variables, without those that have an element for each observation or unit.

    A formula's contrasts and slopes come first, then quantities that the user derived, and intercepts last.
    """
    from clinbayes.engines.tensor.stated import observations
    from clinbayes.engines.tensor.structure import depends_on, shapes_of, unit_effects

    model = described.model
    shapes, effects = shapes_of(model), set(unit_effects(model))
    data = observations(model).values()
    lengths = {seen.size for seen in data} | {len(seen) for seen in data if seen.ndim}

    def is_main(variable: Any) -> bool:
        shape = shapes[variable.name]
        size = int(np.prod(shape))
        if variable.name in effects or variable.name in described.hidden:
            return False
        by_unit = variable in model.deterministics and depends_on(model, [variable]) & effects
        by_observation = size > _FEW_ARMS and {size, shape[0]} & lengths
        is_coefficient = variable.name in described.coefficients
        return is_coefficient or size == 1 or not (by_unit or by_observation or size > _MOST_ELEMENTS)

    main = [variable.name for variable in (*model.deterministics, *model.free_RVs) if is_main(variable)]
    if not main:  # such as a separate rate for each of a few hospitals
        main = [rv.name for rv in model.free_RVs if np.prod(shapes[rv.name]) <= _MOST_ELEMENTS]
    if not main:
        raise InputError(
            "Every variable of the model has many elements. Name those to report, as in analyse(model, 'p')."
        )

    def place(name: str) -> tuple[bool, int]:
        role = described.coefficients.get(name)
        return "intercept" in name.lower(), role.value if role else len(Role) + 1

    return sorted(main, key=place)


def quantities_of(
    posterior: Posterior,
    names: Mapping[str, str],
    described: Described,
    thresholds: Thresholds,
    percent: Collection[str],
) -> list[Quantity]:
    """One quantity for each number in the named variables. ``exp(NAME)`` is a variable's exponential."""
    quantities: dict[str, Quantity] = {}
    for name, label in names.items():
        inner = name if name in posterior.variables else _without_exp(name)
        elements = posterior.names(inner)
        for element in elements:
            key = element if inner == name else f"exp({element})"
            limits = _limits(thresholds.get(key, thresholds.get(name, ())), key)
            of = None if inner == name else lambda within, element=element: Mapped.exp(within[element])
            title = _titled(label, element, elements, described) if label else described.title(element, bool(of))
            ratio = bool(of) or (1 in limits and min(limits) > 0 and posterior[element].ppf(0) > 0)
            in_percent = name in percent or key in percent
            if label or key not in quantities:
                quantities[key] = Quantity(key, title, limits, of=of, percent=in_percent, ratio=ratio)
                _require_possible(quantities[key], posterior)
    if len(quantities) > MAX_QUANTITIES:
        raise InputError(
            f"These are {len(quantities):,} quantities, and a report takes {MAX_QUANTITIES:,}. Name fewer."
        )
    return list(quantities.values())


def _require_possible(quantity: Quantity, posterior: Posterior) -> None:
    """Refuse a threshold that is on another scale than its quantity."""
    for threshold in quantity.thresholds:
        problem = f"The threshold {threshold:g} of {quantity.name!r}"
        if quantity.of and threshold <= 0:
            raise InputError(f"{problem} is impossible for an exponential, whose value for no effect is 1.")
        if quantity.percent and abs(threshold) > 1 and max(map(abs, quantity.within(posterior).interval(0.999))) <= 1:
            raise InputError(f"{problem} is on the scale of the model. For {threshold:g}% write {threshold / 100:g}.")


def _titled(label: str, element: str, elements: Sequence[str], described: Described) -> str:
    """The user's label, with what tells this element from the others."""
    if element in described.labels:
        return f"{label} ({described.labels[element].partition(': ')[2]})"
    return f"{label}: {element.partition('[')[2][:-1]}" if len(elements) > 1 else label


def _limits(given: float | Sequence[float], name: str) -> tuple[float, ...]:
    try:
        limits = np.atleast_1d(np.asarray(given, float))
    except (TypeError, ValueError):
        limits = np.array([np.nan])
    if limits.ndim > 1 or not np.isfinite(limits).all():
        raise InputError(f"The thresholds of {name!r} must be finite numbers, not {given!r}.")
    return tuple(dict.fromkeys(limits.tolist()))


def _without_exp(name: str) -> str:
    return found[1] if (found := _EXPONENTIAL.fullmatch(name)) else name
