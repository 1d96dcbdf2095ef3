"""One model's marginal likelihood and posterior, by numerical integration of its density in NumPy."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import log_softmax, ndtr

from clinbayes.analyses.meta.averaging.data import Literature
from clinbayes.analyses.meta.averaging.forms import Selection, SmallStudies
from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Estimate
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.engines import lattice
from clinbayes.priors import Normal
from clinbayes.workflow.fit import FastPath, Fit, Priors
from clinbayes.workflow.guard import same_model

type AtPoints = Mapping[str, Array]  # by variable, with the point as the first axis

TOLERANCE = 0.003  # the standard error of a log marginal likelihood
_REWEIGHTED_TOLERANCE = 0.02
_CELLS = 2**15  # points times studies: few enough to stay in the processor's cache
_LARGEST_LOG = 100
_FIRST_POINTS = 2**10
_MANY = 200  # studies, beyond which each point is costly and the posterior is nearly normal, so fewer are tried first


def log_likelihood(data: Literature, values: AtPoints) -> Array:
    """At each point. A variable that the model lacks is 0."""
    bias, sd = data.form.bias, np.sqrt(_variance(data, values))
    mean = _overstatement(data, values) + (values["mu"][:, None] if "mu" in values else 0)
    total = Normal(mean, sd).logpdf(data.estimate).sum(axis=-1)
    if not isinstance(bias, Selection):
        return total
    drops, favoured = values["drops"], data.direction * mean
    chance = drops[:, -1:]
    for drop, critical in zip(drops.T, data.critical(bias), strict=False):
        passes = ndtr((favoured - critical) / sd) + (ndtr((-favoured - critical) / sd) if bias.two_sided else 0)
        chance = chance + drop[:, None] * passes
    counts = np.bincount(bias.step(data.p), minlength=drops.shape[1])
    return total + np.log(_weights(drops)) @ counts - np.log(chance).sum(axis=-1)


def log_prior(priors: Priors, values: AtPoints) -> Numeric:
    """At each point. The drops are uniform on their simplex."""
    of_drops = math.lgamma(values["drops"].shape[-1]) if "drops" in values else 0.0
    return of_drops + sum(prior.logpdf(values[name]) for name, prior in priors.items())


def _variance(data: Literature, values: AtPoints) -> Array:
    return data.se**2 + (values["tau"][:, None] ** 2 if "tau" in values else 0)


def _overstatement(data: Literature, values: AtPoints) -> Array:
    bias = data.form.bias
    if not isinstance(bias, SmallStudies):
        return np.zeros(1)
    return data.direction * values[bias.name][:, None] * data.smallness**bias.power


def _weights(drops: Array) -> Array:
    return np.cumsum(drops[..., ::-1], axis=-1)[..., ::-1]


@dataclass(frozen=True, eq=False)
class _Coordinates:
    """A model's variables as unconstrained numbers, free of the data's unit and nearly independent of each other."""

    data: Literature
    priors: Priors

    @property
    def size(self) -> int:
        bias = self.data.form.bias
        return len(self.priors) + (len(bias.cuts) if isinstance(bias, Selection) else 0)

    @cached_property
    def _typical(self) -> dict[str, tuple[float, float]]:
        """Each prior's median and spread."""
        return {name: (float(prior.ppf(0.5)), prior.spread) for name, prior in self.priors.items()}

    def values(self, points: Array) -> tuple[dict[str, Array], Array]:
        """The variables, and the log Jacobian. Mu comes last, as a score in its distribution without selection."""
        columns, values, jacobian = [*points.T], {}, np.zeros(len(points))
        for name in (name for name in self.priors if name != "mu"):
            log = columns.pop(0)
            values[name] = self._typical[name][0] * np.exp(np.clip(log, -_LARGEST_LOG, _LARGEST_LOG))
            jacobian += np.where(np.abs(log) < _LARGEST_LOG, np.log(values[name]), -np.inf)
        if isinstance(bias := self.data.form.bias, Selection):
            logits = np.column_stack([*(columns.pop(0) for _ in bias.cuts), np.zeros(len(points))])
            log_drops = log_softmax(logits, axis=1)
            values["drops"], jacobian = np.exp(log_drops), jacobian + log_drops.sum(axis=1)
        if "mu" in self.priors:
            (median, spread), precisions = self._typical["mu"], 1 / _variance(self.data, values)
            total = precisions.sum(axis=-1) + spread**-2
            pull = (precisions * (self.data.estimate - _overstatement(self.data, values))).sum(axis=-1)
            centre = (pull + median * spread**-2) / total
            values["mu"] = centre + self.data.direction * columns.pop(0) / np.sqrt(total)
            jacobian -= np.log(total) / 2
        return values, jacobian

    def _in_parts(self, points: Array) -> list[Array]:
        flat = points.reshape(-1, self.size)
        return np.array_split(flat, min(len(flat), 1 + len(flat) * len(self.data.studies) // _CELLS))

    def log_density(self, points: Array) -> Array:
        """Of the data and the coordinates together."""
        logs = []
        with np.errstate(all="ignore"):
            for part in self._in_parts(points):
                values, jacobian = self.values(part)
                log = log_likelihood(self.data, values) + log_prior(self.priors, values) + jacobian
                logs.append(np.where(np.isfinite(log), log, -np.inf))
        return np.concatenate(logs).reshape(points.shape[:-1])

    def variables(self, points: Array) -> dict[str, Array]:
        """All the model's variables, at points of any shape."""
        parts = [self.values(part)[0] for part in self._in_parts(points)]
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        joined |= {"weights": _weights(joined["drops"])} if "drops" in joined else {}
        return {name: each.reshape(points.shape[:-1] + each.shape[1:]) for name, each in joined.items()}


def integration() -> FastPath[Literature]:
    """The fast path for one model. Under other priors it reweights its first points, where that is accurate."""
    first: list[tuple[Priors, dict[str, Array], lattice.Lattice]] = []

    def solve(data: Literature, priors: Priors, settings: Settings) -> Posterior:
        coordinates = _Coordinates(data, priors)
        if not coordinates.size:
            return Posterior("Closed form.", log_evidence=Estimate(float(log_likelihood(data, {}))))
        for old, values, found in first:
            with np.errstate(all="ignore"):
                change = np.nan_to_num(log_prior(priors, values) - log_prior(old, values), nan=-np.inf, posinf=-np.inf)
            reweighted = replace(found, log_weights=found.log_weights + change)
            covered = all(old[name].support == prior.support for name, prior in priors.items())
            if covered and reweighted.log_integral.error <= _REWEIGHTED_TOLERANCE:
                return _posterior(values, reweighted)
        size = _FIRST_POINTS if len(data.studies) <= _MANY else _FIRST_POINTS // 4
        found = lattice.integrate(coordinates.log_density, np.zeros(coordinates.size), TOLERANCE, settings.rng(), size)
        values = coordinates.variables(found.points)
        first[:] = first or [(priors, values, found)]
        return _posterior(values, found)

    def guard(data: Literature, fit: Fit) -> list[Check]:
        return same_model(fit, lambda at: log_likelihood(data, at) + log_prior(fit.priors, at), normalised=True)

    return FastPath("numerical integration", solve, guard)


def _posterior(values: AtPoints, found: lattice.Lattice) -> Posterior:
    return Posterior("Quasi-Monte Carlo integration.", values, found.weights, log_evidence=found.log_integral)
