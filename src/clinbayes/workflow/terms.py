"""What each coefficient of a Bambi formula compares, and where that comparison holds."""

from enum import Enum, auto
from typing import Any


class Role(Enum):
    """What a term's coefficients are, from the most to the least worth a headline."""

    CONTRAST = auto()
    SLOPE = auto()
    INTERACTION = auto()
    BASIS = auto()  # of a spline, a polynomial or a coding with no reference level, which mean nothing one by one


def name_of(term: Any) -> str:
    """The name of a term's variable in the PyMC model."""
    return term.alias or term.name


def role_of(term: Any) -> Role:
    """Whether a term is a contrast, a slope, an interaction of those, or a basis."""
    components = term.term.components
    if any(_zero_point(each) is None for each in components):
        return Role.BASIS
    if len(components) > 1:
        return Role.INTERACTION
    return Role.CONTRAST if components[0].kind == "categoric" else Role.SLOPE


def labels_of(model: Any) -> dict[str, str]:
    """By coefficient, a label that names its reference level and the values at which an interaction leaves it."""
    labels: dict[str, str] = {}
    for part in model.conditional_parameters.values():
        terms = list(part.common_terms.values())
        for term in terms:
            name, role, where = name_of(term), role_of(term), _where(term, terms)
            if role is Role.CONTRAST:
                against = ", ".join(filter(None, [_zero_point(term.term.components[0]), where]))
                labels |= {f"{name}[{level}]": f"{name}: {level} against {against}" for level in term.levels}
            elif role is Role.SLOPE and where:
                labels[name] = f"{name}: {where}"
    return labels


def _where(term: Any, terms: list[Any]) -> str:
    """Such as ``at age = 0``, for a term that is part of an interaction."""
    own = {each.name for each in term.term.components}
    larger = [other.term.components for other in terms if own < {each.name for each in other.term.components}]
    partners = {each.name: _zero_point(each) for components in larger for each in components if each.name not in own}
    conditions = [f"{name} = {0 if zero is None else zero}" for name, zero in partners.items()]
    return f"at {' and '.join(conditions)}" if conditions else ""


def _zero_point(component: Any) -> str | None:
    """The value at which a predictor's columns are all 0: its reference level, or 0 for a plain number."""
    if component.kind != "categoric":
        return "0" if component.value.ndim == 1 or component.value.shape[1] == 1 else None
    coding = component.contrast_matrix.matrix
    references = [str(level) for level, row in zip(component.levels, coding, strict=True) if not row.any()]
    return references[0] if len(references) == 1 and coding.min() == 0 else None
