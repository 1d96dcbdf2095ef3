"""Survival in each arm on its own: Kaplan-Meier's curve, and its Bayesian counterpart up to a stated time."""

import numpy as np

from clinbayes.core.arrays import Array

MOST_STEPS = 60
PRIOR_EVENTS = 0.5  # what the prior on an arm's whole hazard is worth, as Jeffreys' is for one rate


def at_risk(time: Array, times: Array) -> Array:
    """How many patients are still followed at each of these times."""
    return time.size - np.searchsorted(np.sort(time), times)


def kaplan_meier(time: Array, event: Array) -> tuple[Array, Array]:
    """The times of the events, and the share who survive each."""
    times, events = np.unique(time[event], return_counts=True)
    return times, np.cumprod(1 - events / at_risk(time, times))


def median_time(time: Array, event: Array) -> float | None:
    """Kaplan-Meier's median; None if it is not reached. With censoring as the event, it is the median follow-up."""
    times, surviving = kaplan_meier(time, event)
    # Where the curve is level at a half, the median is midway to its next step.
    halved = [times[surviving <= 0.5 + slack][:1] for slack in (1e-9, -1e-9)]
    return float(np.r_[*halved].mean()) if halved[0].size else None


def free_survival(
    time: Array, event: Array, horizon: float, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draws of one arm's survival at the horizon, and of the area under its curve up to there.

    At each event time the hazard has a beta distribution, whose mean is Kaplan-Meier's (Lo 1993, Ann Stat 21:100).
    The prior adds half an event at a random time, so that an arm with no events is not certain to have none.
    """
    times, events, survivors = _steps(time, event & (time <= horizon))
    when = rng.uniform(0, horizon, (count, 1))
    hazards = rng.beta(events, np.maximum(survivors, PRIOR_EVENTS), (count, events.size))
    hazards = np.hstack([hazards, rng.beta(PRIOR_EVENTS, at_risk(time, when))])
    times = np.hstack([np.tile(times, (count, 1)), when])
    order = times.argsort(axis=1)
    surviving = np.cumprod(1 - np.take_along_axis(hazards, order, axis=1), axis=1)
    times = np.take_along_axis(times, order, axis=1)
    return surviving[:, -1], times[:, 0] + (surviving * np.diff(times, append=horizon)).sum(axis=1)


def _steps(time: Array, event: Array) -> tuple[Array, Array, Array]:
    """The time, events and survivors of each step of Kaplan-Meier's curve. If there are many, neighbours are merged."""
    times, surviving = kaplan_meier(time, event)
    if not times.size:
        return times, times, times
    before = np.r_[1, surviving[:-1]]
    step = np.arange(times.size) * min(times.size, MOST_STEPS) // times.size
    drops = np.bincount(step, before - surviving)
    events = np.bincount(step, np.unique(time[event], return_counts=True)[1])
    hazards = drops / before[np.searchsorted(step, np.arange(drops.size))]
    return np.bincount(step, times * (before - surviving)) / drops, events, events / hazards - events
