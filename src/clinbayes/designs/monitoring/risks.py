"""A binary outcome with a beta prior, or a mixture of them, on each arm's risk. These are `trial`'s and `proportion`'s.

A model's ``beats`` gives, for each effect, the posterior probability that the true one is better, at every pair of the
arms' counts of the good outcome.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv, betaln, expit, log_expit, logit, softmax

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution
from clinbayes.designs.monitoring.scale import Measure
from clinbayes.designs.monitoring.truth import Independent, Pair, Seen
from clinbayes.engines.conjugate import beta_binomial, log_choose
from clinbayes.engines.contrasts import Contrast
from clinbayes.priors import Prior
from clinbayes.priors.arms import on_good_outcome
from clinbayes.priors.conjugate import parameters

TAIL = 1e-11  # of a distribution, left out on each side
_WIDEST_STEP, _STEP_IN_SDS = 0.4, 0.6  # of a grid of log odds
_EVEN_SPAN = 8  # in log odds: how far from the modes that grid stays nearly even
_FEW, _FINER = 12, 16  # a count so near to none or all takes so many times the steps, with a margin on RR or RD
_NEGLIGIBLE = -200  # a log density; much lower ones make the arithmetic slow
_FARTHEST_LOGIT = 600


class BetaPart(NamedTuple):
    """One component of an arm's posterior: its weight and shapes, each a column with a row for each set of counts."""

    weight: Array
    a: Array
    b: Array


@dataclass(frozen=True)
class ArmRisks:
    """Independent priors on the two arms' risks of the event."""

    scale: Measure
    treatment: Prior
    control: Prior

    @cached_property
    def on_good(self) -> list[Prior]:
        """The priors on the chance of the good outcome, on control and on treatment."""
        return [on_good_outcome(prior, self.scale.harmful) for prior in (self.control, self.treatment)]

    def before(self, effect: float) -> float:
        """The prior probability of a better effect than this."""
        return self.scale.better(Contrast(self.treatment, self.control, self.scale.measure), effect)

    def beats(self, effects: Sequence[float], control: Array, treatment: Array, patients: Pair) -> Array:
        """Shaped (effect, control count, treatment count). Good to about 1e-8, or 3e-4 for a margin on RR or RD."""
        controls = posterior_parts(self.on_good[0], control, patients[0] - control)
        if self.scale.measure == "or" or set(effects) == {self.scale.no_effect}:
            return self._beats(effects, controls, treatment, patients[1], 1)
        # Such a margin can take a risk to 0 or 1. That makes a corner in the integrand if the arm's count is near it.
        table = np.empty((len(effects), len(control), len(treatment)))
        ends = np.select([treatment < _FEW, treatment > patients[1] - _FEW], [-1, 1])
        for end in np.unique(ends):
            table[..., ends == end] = self._beats(
                effects, controls, treatment[ends == end], patients[1], _FINER if end else 1
            )
        return table

    def _beats(
        self, effects: Sequence[float], controls: list[BetaPart], treatment: Array, patients: float, finer: int
    ) -> Array:
        """The treatment arm's distribution function, averaged over a grid of the control arm's log odds."""
        every_count = np.arange(treatment.min(), treatment.max() + 1)
        treated = posterior_parts(self.on_good[1], every_count, patients - every_count)
        low = min(logit(betaincinv(a.min(), b.max(), TAIL)) for _, a, b in controls)
        high = max(-logit(betaincinv(b.min(), a.max(), TAIL)) for _, a, b in controls)
        sds = [np.sqrt(1 / a + 1 / b).min() for _, a, b in controls]
        sds += [self._least_sd(part, effect) for part in treated for effect in effects]
        step = min(_WIDEST_STEP, _STEP_IN_SDS * min(sds)) / finer
        x, widths = _grid(low, high, step, np.concatenate([np.log(a / b) for _, a, b in controls]))
        masses = widths * sum(w * _density(a, b, x) for w, a, b in controls)
        beyond = (sum(w * _beyond(a, b, self._shifted(x, effect)) for w, a, b in treated) for effect in effects)
        return np.array([masses @ np.asarray(each)[treatment - every_count[0]].T for each in beyond])

    def _least_sd(self, treated: BetaPart, effect: float) -> float:
        """That of the treatment arm's log odds, carried back by the effect to the control arm's."""
        mode, sd = np.log(treated.a / treated.b), np.sqrt(1 / treated.a + 1 / treated.b)
        inverse = float(self.scale.unlink(-self.scale.link(effect)))
        carried = (self._shifted(mode + sd, inverse) - self._shifted(mode - sd, inverse)) / 2
        return float(carried.min(initial=np.inf, where=carried > 0))

    def _shifted(self, x: Array, effect: float) -> Array:
        """The log odds of the good outcome on treatment, from those on control."""
        scale = self.scale
        if effect == scale.no_effect:
            return x
        if scale.measure == "or":
            return x + scale.sign * np.log(effect)
        treated = logit(scale.treated(expit(scale.sign * x), effect))
        return scale.sign * np.clip(treated, -_FARTHEST_LOGIT, _FARTHEST_LOGIT)

    def belief(self, seen: Seen, *_: object) -> Independent:
        """The posterior of both arms."""
        return Independent(*(beta_binomial(*each)[0] for each in zip(self.on_good, *seen, strict=True)))

    def effect(self, seen: Seen) -> Distribution:
        """The posterior of the effect."""
        control, treated = (_on_event(risk, self.scale) for risk in self.belief(seen))
        return Contrast(treated, control, self.scale.measure)


@dataclass(frozen=True)
class OneRisk:
    """A prior on a single arm's risk. The control arm has no patients."""

    scale: Measure
    prior: Prior

    @cached_property
    def on_good(self) -> list[Prior]:
        """The priors on the chance of the good outcome. That of the empty control arm has no effect."""
        return [on_good_outcome(self.prior, self.scale.harmful)] * 2

    def before(self, effect: float) -> float:
        """The prior probability of a better effect than this."""
        return self.scale.better(self.prior, self.scale.link(effect))

    def beats(self, effects: Sequence[float], _: Array, treatment: Array, patients: Pair) -> Array:
        """Shaped (effect, 1, count)."""
        parts = posterior_parts(self.on_good[1], treatment, patients[1] - treatment)
        bad = 1 - self.scale.good(np.array(effects))
        return np.sum([w * betainc(b, a, bad) for w, a, b in parts], axis=0).T[:, None]

    def belief(self, seen: Seen, *_: object) -> Independent:
        """The posterior of the arm."""
        return Independent(0, beta_binomial(self.on_good[1], seen.values[1], seen.patients[1])[0])

    def effect(self, seen: Seen) -> Distribution:
        """The posterior of the risk."""
        return _on_event(self.belief(seen).treatment, self.scale)


def _on_event(on_good: float | Prior, scale: Measure) -> Prior:
    assert isinstance(on_good, Prior)
    return on_good_outcome(on_good, scale.harmful)


def posterior_parts(prior: Prior, good: Array, bad: Array) -> list[BetaPart]:
    """Each component is updated, and reweighted by how well it predicted the counts."""
    weights, prior_a, prior_b = parameters(prior)[..., None, None]
    a, b = prior_a + good[:, None], prior_b + bad[:, None]
    if len(weights) == 1:
        return [BetaPart(np.ones_like(a[0]), a[0], b[0])]
    weights = softmax(np.log(weights) + betaln(a, b) - betaln(prior_a, prior_b), axis=0)
    return [BetaPart(*each) for each in zip(weights, a, b, strict=True) if each[0].max() > TAIL]


def log_beta_binomial(prior: Prior, counts: Array, total: float) -> Array:
    """The log probability of each count, if the chance is drawn from this prior."""
    weights, a, b = parameters(prior)[..., None]
    terms = np.log(weights) + betaln(a + counts, b + total - counts) - betaln(a, b)
    return log_choose(total, counts) + np.logaddexp.reduce(terms, axis=0)


def _grid(low: float, high: float, step: float, modes: Array) -> tuple[Array, Array]:
    """Log odds and their widths. The steps are nearly even among the modes, and widen in a long tail."""
    centre, span = (modes.max() + modes.min()) / 2, _EVEN_SPAN + 2 * np.ptp(modes)
    first, last = np.arcsinh((np.array([low, high]) - centre) / span)
    places = np.arange(first, last + step / span, step / span)
    return centre + span * np.sinh(places), step * np.cosh(places)


def _density(a: Array, b: Array, x: Array) -> Array:
    """Of a beta variable's logit."""
    return np.exp(np.maximum(a * log_expit(x) + b * log_expit(-x) - betaln(a, b), _NEGLIGIBLE))


def _beyond(a: Array, b: Array, x: Array) -> Array:
    """P(logit > x), where each row has one more good outcome and one fewer bad. Each such step adds a known term."""
    log_terms = a[:-1] * log_expit(x) + b[1:] * log_expit(-x) - betaln(a[:-1], b[:-1]) - np.log(a[:-1])
    terms = np.exp(np.maximum(log_terms, _NEGLIGIBLE))
    return np.cumsum(np.vstack([logit_cdf(b[0], a[0], -x), terms]), axis=0)


def logit_cdf(a: Array, b: Array, x: Array) -> Array:
    """The distribution function of a beta variable's logit, which keeps its digits far to the right."""
    tail = betainc(np.where(x > 0, b, a), np.where(x > 0, a, b), expit(-np.abs(x)))
    return np.where(x > 0, 1 - tail, tail)
