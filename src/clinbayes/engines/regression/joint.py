"""A regression's log density and its gradient, at many points at once."""

from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np
from scipy.special import expit, logit

from clinbayes.core.arrays import Array, Numeric
from clinbayes.engines.regression.contrasts import dependence
from clinbayes.engines.regression.predictor import Predictor, Values
from clinbayes.priors import Prior

STEP = 1e-5  # of a finite difference, in units
_CELLS = 2**17  # numbers in an intermediate array: few enough to stay in the processor's cache
_FEWEST_POINTS = 8
_UNBOUNDED: dict[tuple[float, float], Callable[[Array], Array]] = {(0, np.inf): np.log, (0, 1): logit}


class OutcomeFamily(Protocol):
    """The likelihood of the outcomes, given the predictor ``eta``, which is shaped (point, row)."""

    @property
    def stretches_from_mode(self) -> bool:
        """Whether `stretched` needs the mode as its centre, in place of a point nearer the mean."""

    @property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        """The family's own variables, such as a residual SD."""

    def log_likelihood(self, eta: Array, values: Values) -> Array:
        """One number for each point, up to a constant."""

    def gradients(self, eta: Array, values: Values) -> tuple[Array, dict[str, Array]]:
        """The gradient in ``eta``, and in each of its own variables."""

    def stretched(self, joint: "Joint", points: Array, centre: Array) -> tuple[Array, Array | float]:
        """Points of a normal approximation, moved to fit the posterior's known shape; and the log Jacobian."""


class Joint:
    """A point is a vector of the coefficients, in ``unit``, and of the family's variables, without their bounds.

    Random effects are in it as they are. Their SDs, the ``scales``, come beside it.
    """

    def __init__(
        self, predictor: Predictor, family: OutcomeFamily, priors: Mapping[str, Prior], unit: float = 1
    ) -> None:
        self.predictor, self.family, self.priors, self.unit = predictor, family, priors, unit
        self.shapes = {term.name: term.shape for term in predictor.terms} | dict(family.shapes)
        self.sds = {term.name: term.sd for term in predictor.terms if term.sd}
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self.shapes.values()]).tolist()
        self.places = dict(zip(self.shapes, map(slice, [0, *ends], ends), strict=False))
        self.size = ends[-1]
        self._contrasts = [term.name for term in predictor.terms if term.contrasts]
        self._bounds = {name: priors[name].support for name in family.shapes}

    def start(self) -> Array:
        """The point at the priors' medians."""
        point = np.zeros(self.size)
        for name in self.shapes.keys() - self.sds.keys():
            median = self.priors[name].ppf(0.5)
            unbounded = _UNBOUNDED.get(self.priors[name].support, np.positive)
            point[self.places[name]] = unbounded(median) if name in self._bounds else median / self.unit
        return point

    def values(self, points: Array, scales: Array) -> tuple[dict[str, Array], Array]:
        """The model's variables at points shaped (point, size), and the log Jacobian of that change."""
        scales = np.broadcast_to(scales, (len(points), len(self.sds)))
        values = dict(zip(self.sds.values(), scales.T, strict=True))
        log_jacobian = np.zeros(len(points))
        for name, shape in self.shapes.items():
            natural, slope = self._natural(name, points[:, self.places[name]], values)
            values[name] = natural.reshape(len(points), *shape)
            log_jacobian += np.log(np.broadcast_to(slope, natural.shape)).sum(axis=1)
        return values, log_jacobian

    def _natural(self, name: str, x: Array, scales: Values) -> tuple[Array, Array | float]:
        """One variable on its own scale, and the slope of that change."""
        if name not in self._bounds:
            factor = self.unit / scales[self.sds[name]][:, None] if name in self.sds else self.unit
            return x * factor, factor
        if self._bounds[name] == (0, np.inf):
            return np.exp(x), np.exp(x)
        return (expit(x), expit(x) * expit(-x)) if self._bounds[name] == (0, 1) else (x, 1.0)

    def log_density(self, values: Values) -> Array:
        """That of the model's variables on their own scales, up to a constant."""
        priors = [self._log_prior(name, values[name]) for name in (*self.shapes, *self.sds.values())]
        total: Numeric = sum(term.reshape(len(term), -1).sum(axis=1) for term in priors)
        total += sum(dependence(self.priors[name], values[name])[0] for name in self._contrasts)
        return total + self.in_chunks(lambda some: self.family.log_likelihood(self.predictor.at(some), some), values)

    def _log_prior(self, name: str, value: Array) -> Array:
        return -0.5 * value**2 if name in self.sds else self.priors[name].logpdf(value)

    @np.errstate(all="ignore")
    def __call__(self, points: Array, scales: Array) -> Array:
        """The log density of points and scales; -inf where it is undefined."""
        values, log_jacobian = self.values(points, scales)
        density = self.log_density(values) + log_jacobian
        return np.where(density < np.inf, density, -np.inf)

    def in_chunks(self, function: Callable[[Values], Array], values: Values) -> Array:
        """Apply a function that works on every row to a few points at a time."""
        return in_chunks(function, values, self.predictor.rows)

    @np.errstate(all="ignore")
    def likelihood_gradient(self, points: Array) -> Array:
        """That of the log likelihood and of any correlation between contrasts. It does not depend on the scales."""
        return self.in_chunks(lambda some: self._likelihood_gradient(some["points"]), {"points": points})

    def _likelihood_gradient(self, points: Array) -> Array:
        values = self.values(points, np.ones(len(self.sds)))[0]
        score, own = self.family.gradients(self.predictor.at(values), values)
        gradient = np.empty_like(points)
        for name, part in self.predictor.gradients(score).items():
            gradient[:, self.places[name]] = self.unit * part
        for name in self._contrasts:
            gradient[:, self.places[name]] += self.unit * dependence(self.priors[name], values[name])[1]
        for name in self.family.shapes:
            place = self.places[name]
            gradient[:, place] = own[name].reshape(len(points), -1) * self._natural(name, points[:, place], {})[1]
        return gradient

    @np.errstate(all="ignore")
    def prior_derivatives(self, points: Array, scales: Array) -> tuple[Array, Array]:
        """The gradient of the log prior, and minus its second derivatives, each shaped like the points."""
        slopes, bends = np.empty_like(points), np.empty_like(points)
        sds = dict(zip(self.sds, scales / self.unit, strict=True))
        for name, place in self.places.items():
            x = points[:, place]
            if name in sds:
                slopes[:, place], bends[:, place] = -x / sds[name] ** 2, 1 / sds[name] ** 2
                continue
            changed = (self._natural(name, x + step, {}) for step in (-10 * STEP, 0, 10 * STEP))
            behind, here, ahead = (self.priors[name].logpdf(natural) + np.log(slope) for natural, slope in changed)
            slopes[:, place] = (ahead - behind) / (20 * STEP)
            bends[:, place] = (2 * here - ahead - behind) / (10 * STEP) ** 2
        return np.where(np.isfinite(slopes), slopes, 0), np.where(np.isfinite(bends), np.maximum(bends, 0), 0)


def in_chunks(function: Callable[[Values], Array], values: Values, rows: int) -> Array:
    """Apply a function that makes ``rows`` numbers for each point, in bounded memory."""
    count, step = len(next(iter(values.values()))), max(_FEWEST_POINTS, _CELLS // rows)
    chunks = ({name: each[start : start + step] for name, each in values.items()} for start in range(0, count, step))
    return np.concatenate([function(chunk) for chunk in chunks])
