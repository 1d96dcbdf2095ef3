"""Proportional hazards, with a baseline hazard that is constant between quantiles of the event times."""

import re
from functools import cached_property
from typing import Any, Self

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.engines.regression import Values, in_chunks
from clinbayes.priors import Gamma, Prior
from clinbayes.tables.cells import quote
from clinbayes.tables.patients import Randomised
from clinbayes.workflow.fit import Priors
from clinbayes.workflow.randomised import TrialRegression

MOST_INTERVALS = 30


def interval_edges(event_times: Array) -> Array:
    """From 0 to the last event, as in Cox's model. Each interval ends with an event, and holds about as many."""
    shares = np.linspace(0, 1, min(event_times.size, MOST_INTERVALS) + 1)[1:]
    return np.unique(np.r_[0, np.quantile(event_times, shares, method="inverted_cdf")]) if shares.size else np.zeros(1)


def time_within(times: Array | float, edges: Array) -> Array:
    """The part of each time that lies in each interval, on a new last axis. Each time may have its own edges."""
    return np.clip(np.asarray(times)[..., None] - edges[..., :-1], 0, np.diff(edges))


class ProportionalHazards(TrialRegression):
    """Each stratum's hazards have gamma priors, so they are integrated out and then drawn given the rest.

    With so weak a prior, what remains is close to Cox's partial likelihood. ``horizon`` is the time up to which a
    censored patient's outcome counts as missing, and only the ``period`` between two times is analysed.
    """

    shift = "hazard"

    def __init__(self, data: Randomised, horizon: float = np.inf, period: tuple[float, float] = (0, np.inf)) -> None:
        super().__init__(data)
        assert data.time is not None
        if not (data.outcome == 1).any() or not data.time.any():
            raise InputError(f"No patient has the event in {quote(data.endpoint)}, so there are no hazards to compare.")
        # An event at time 0 needs some time at risk.
        self.time = np.where(data.analysed, np.maximum(data.time, 1e-3 * data.time[data.time > 0].min()), 0)
        self.event = (data.outcome == 1) & (self.time > period[0]) & (self.time <= period[1])
        event_times = self.time[data.outcome == 1]
        usual = float(np.quantile(event_times, 0.9, method="inverted_cdf"))
        self.horizon = usual if np.isinf(horizon) else horizon
        self.stratum = data.stratum.codes if data.stratum else np.zeros(len(data), int)

        # Each stratum has its own intervals. Empty ones pad them to one length, and have no hazard in the model.
        own = [
            interval_edges(self.time[(data.outcome == 1) & (self.stratum == each)])
            for each in range(self.stratum.max() + 1)
        ]
        self.edges = np.array([np.pad(each, (0, max(map(len, own)) - len(each)), "edge") for each in own])
        self.used, edges = np.diff(self.edges) > 0, self.edges[self.stratum]
        first, last = (time_within(np.minimum(self.time, limit), edges) for limit in period)
        self.exposure = last - first
        self.interval = (self.time[:, None] > edges[:, 1:-1]).sum(axis=1)  # in which each patient's time ends
        self.events = np.zeros(self.used.shape)
        np.add.at(self.events, (self.stratum, self.interval), self.event)
        worth = round(1 / self.used.shape[1], 3)  # one event in all of a stratum's intervals, at the crude rate
        self.prior = Gamma(worth, float(f"{worth * self.time.sum() / event_times.size:.3g}"))

    def of(self, data: Randomised) -> Self:
        return type(self)(data, self.horizon)

    @property
    def time_unit(self) -> str:
        """Such as ``days``, if the user or the name of the column of times says so."""
        found = re.search(r"(?<![a-z])(hour|day|week|month|year)s?(?![a-z])", self.data.time_name.lower())
        return self.data.units or (f"{found[1]}s" if found else "")

    def when(self, time: float) -> str:
        """A time, for a sentence."""
        text = f"{time:,.0f}" if time >= 1000 else f"{time:.{4 if time >= 100 else 3}g}"
        return f"{text} {self.time_unit}" if self.time_unit else f"time {text}"

    @property
    def own_priors(self) -> dict[str, Prior]:
        return {"hazard": self.prior}

    @cached_property
    def _strata(self) -> list[tuple[Any, Array]]:
        """Each stratum's patients, and their time at risk in each interval."""
        if len(self.events) == 1:
            return [(slice(None), self.exposure)]
        members = [np.flatnonzero(self.stratum == each) for each in range(len(self.events))]
        return [(rows, self.exposure[rows]) for rows in members]

    def observe(self, eta: Any, priors: Priors) -> None:
        import pymc as pm

        model = pm.modelcontext(None)
        hazard = priors["hazard"].to_pymc("hazard", shape=int(self.used.sum()))
        patient, interval = np.nonzero(self.exposure)
        place = np.cumsum(self.used).reshape(self.used.shape) - 1
        rate = hazard[place[self.stratum[patient], interval]] * pm.math.exp(eta)[patient]
        event = self.event[patient] & (interval == self.interval[patient])
        pm.Poisson("outcome", rate * self.exposure[patient, interval], observed=event.astype(int))
        pm.Deterministic("hr", pm.math.exp(model[self.effect]), dims=model.named_vars_to_dims.get(self.effect))

    def hazard_given(self, eta: Array) -> Gamma:
        """The baseline hazards' posterior given the rest, shaped (point, interval), with one stratum after another."""
        relative = np.exp(eta)
        at_risk = np.stack([relative[:, rows] @ exposure for rows, exposure in self._strata], axis=1)
        return Gamma(self.prior.shape + self.events[self.used], self.prior.rate + at_risk[:, self.used])

    def _by_stratum(self, hazards: Array) -> Array:
        """Shaped (point, stratum, interval), with 0 in the empty intervals."""
        padded = np.zeros((len(hazards), *self.used.shape))
        padded[:, self.used] = hazards
        return padded

    def log_likelihood(self, eta: Array, values: Values) -> Array:
        hazard = self.hazard_given(eta)
        return eta @ self.event.astype(float) - (hazard.shape * np.log(hazard.rate)).sum(axis=1)

    def gradients(self, eta: Array, values: Values) -> tuple[Array, dict[str, Array]]:
        hazard, cumulative = self.hazard_given(eta), np.empty_like(eta)
        means = self._by_stratum(hazard.shape / hazard.rate)
        for index, (rows, exposure) in enumerate(self._strata):
            cumulative[:, rows] = means[:, index] @ exposure.T
        return self.event - np.exp(eta) * cumulative, {}

    def derived(self, values: Values, rng: np.random.Generator) -> dict[str, Array]:
        hazard = in_chunks(lambda some: self.hazard_given(self.predictor.at(some)).sample(rng), values, len(self.data))
        return {"hazard": hazard, "hr": np.exp(values[self.effect])}

    def log_density(self, priors: Priors, values: Values) -> Array:
        conditional = self.hazard_given(self.predictor.at(values)).logpdf(values["hazard"]).sum(axis=1)
        return super().log_density(priors, values) + conditional

    def cumulative(self, values: Values, rows: Array | slice, times: Array | float) -> Array:
        """The baseline cumulative hazard of the patients in ``rows``, by one time or by a time for each."""
        hazards, strata = self._by_stratum(values["hazard"]), self.stratum[rows]
        if not np.ndim(times):
            return (hazards * time_within(times, self.edges)).sum(axis=2)[:, strata]
        return np.einsum("pri,ri->pr", hazards[:, strata], time_within(times, self.edges[strata]))

    def expected(self, eta: Array, values: Values, rows: Array | slice) -> Array:
        return -np.expm1(-np.exp(eta) * self.cumulative(values, rows, self.horizon))

    @property
    def unseen(self) -> Array:
        return ~self.event & (self.time < self.horizon)

    def expected_if_unseen(self, values: Values, rows: Array) -> Any:
        remaining = self.cumulative(values, rows, self.horizon) - self.cumulative(values, rows, self.time[rows])
        return lambda eta: -np.expm1(-np.exp(eta) * remaining)
