"""A linear predictor: named sets of coefficients, each with its columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.engines.regression.contrasts import contrasts_to_pymc

type Values = Mapping[str, Array]  # by variable, with the point as the first axis

_FEW_GROUPS = 24  # up to here, a product with the groups' indicators is quicker than looking up each row's effect


@dataclass(frozen=True, eq=False)
class Coefficients:
    """One variable of a regression.

    Attributes
    ----------
    x
        Its columns, shaped (row, coefficient); a vector stands for a single number. With ``groups``, it is each
        row's group.
    groups
        The number of groups, if there is one coefficient for each.
    sd
        For random effects, the name of their SD. The variable itself then holds standard normal scores.
    labels
        The coefficients' names.
    contrasts
        Whether they are several treatments' effects against one control, whose prior is correlated.
    """

    name: str
    x: Array
    groups: int = 0
    sd: str = ""
    labels: Sequence[str] = ()
    contrasts: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.groups,) if self.groups else self.x.shape[1:]

    @property
    def axis(self) -> str:
        """The name of the dimension that the ``labels`` are on."""
        return f"{self.name}_of"

    def of(self, values: Values) -> Array:
        """The coefficients themselves, shaped (point, coefficient)."""
        coefficients = values[self.name].reshape(len(values[self.name]), -1)
        return coefficients * values[self.sd][:, None] if self.sd else coefficients

    def to_pymc(self, priors: Mapping[str, Any]) -> Any:
        """Add the variable to the current PyMC model, and return its part of the predictor."""
        import pymc as pm

        model = pm.modelcontext(None)
        size: dict[str, Any] = {"shape": self.shape}
        if self.labels:
            model.add_coord(self.axis, list(self.labels))
            size = {"dims": self.axis}
        if self.sd:
            coefficients = priors[self.sd].to_pymc(self.sd) * pm.Normal(self.name, 0, 1, **size)
        elif self.contrasts:
            coefficients = contrasts_to_pymc(priors[self.name], self.name, len(self.labels), **size)
        else:
            coefficients = priors[self.name].to_pymc(self.name, **size)
        if self.groups:
            return coefficients[self.x]
        return self.x @ coefficients if self.shape else self.x * coefficients


class Predictor:
    """The sum of several sets of `Coefficients`, none of them empty."""

    def __init__(self, terms: Sequence[Coefficients]) -> None:
        self.terms = [term for term in terms if all(term.shape)]
        self.rows = len(terms[0].x)
        self._dense = [term for term in self.terms if term.groups <= _FEW_GROUPS]
        self._grouped = [term for term in self.terms if term.groups > _FEW_GROUPS]
        columns = [np.eye(term.groups)[term.x] if term.groups else term.x for term in self._dense]
        self._columns = np.column_stack(columns).T.copy()

    def at(self, values: Values) -> Array:
        """The predictor, shaped (point, row)."""
        eta = np.hstack([term.of(values) for term in self._dense]) @ self._columns
        for term in self._grouped:
            eta += term.of(values).take(term.x, axis=1)
        return eta

    def gradients(self, score: Array) -> dict[str, Array]:
        """By variable, the gradient in the coefficients themselves, from that in each row's predictor."""
        ends = np.cumsum([np.prod(term.shape, dtype=int) for term in self._dense])
        parts = np.split(score @ self._columns.T, ends[:-1], axis=1)
        found = {term.name: part for term, part in zip(self._dense, parts, strict=True)}
        for term in self._grouped:
            found[term.name] = np.array([np.bincount(term.x, row, term.groups) for row in score])
        return found

    def to_pymc(self, priors: Mapping[str, Any]) -> Any:
        """Add the coefficients to the current PyMC model, and return the predictor of each row."""
        return sum(term.to_pymc(priors) for term in self.terms)

    def labels(self) -> dict[str, Any]:
        """A Posterior's ``dims`` and ``coords``."""
        named = [term for term in self.terms if term.labels]
        return {
            "dims": {term.name: (term.axis,) for term in named},
            "coords": {term.axis: tuple(term.labels) for term in named},
        }
