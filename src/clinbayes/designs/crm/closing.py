"""Closing a dose that its own patients show to be unsafe, as BOIN eliminates one (Liu and Yuan 2015).

The rule uses no dose model, so good outcomes at other doses cannot talk a toxic dose down.
"""

from functools import lru_cache

import numpy as np
from scipy.special import betaincc

from clinbayes.core.arrays import Array, Numeric
from clinbayes.designs.crm.states import States, leading

LEAST_PATIENTS = 3
CERTAINTY = 0.95


def own_probability(patients: Numeric, events: Numeric, target: float) -> Array:
    """The probability that a dose's toxicity is above the target, from its own counts and a uniform prior."""
    return betaincc(1.0 + events, 1.0 + patients - events, target)


def highest_open(states: States, target: float) -> Array:
    """By trial, the dose below the lowest unsafe one. A patient in follow-up counts by the share of it done."""
    if states.pending:
        few = states.patients < LEAST_PATIENTS
        return leading(few | (own_probability(states.observed, states.events, target) <= CERTAINTY))
    most_patients = 2 ** int(states.patients.max()).bit_length()  # rounded up, so that few tables are made
    return leading(states.events < _closing_events(most_patients, target).take(states.patients))


@lru_cache(maxsize=64)
def _closing_events(most_patients: int, target: float) -> Array:
    """By number of patients, the fewest events that close a dose; more than the patients if no number does."""
    fewest, events = np.arange(1, most_patients + 2, dtype=np.int16), 0
    for patients in range(LEAST_PATIENTS, most_patients + 1):
        while events <= patients and own_probability(patients, events, target) <= CERTAINTY:
            events += 1
        fewest[patients] = events
    return fewest
