"""A trial's patients so far."""

from dataclasses import dataclass

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.designs.crm.states import States


@dataclass(frozen=True, eq=False)
class History:
    """By patient, in order of treatment: the dose, the event, the share of follow-up done, and the cohort from 0.

    Attributes
    ----------
    notes, reading, concerns
        Sentences for a report on how the patients were read.
    guessed
        Whether the table had no cohort column.
    dose_unit
        The unit of the doses, if the table gives it.
    """

    levels: int
    dose: Array
    event: Array
    weight: Array
    cohort: Array
    notes: tuple[str, ...] = ()
    guessed: bool = False
    reading: str = ""
    concerns: tuple[str, ...] = ()
    dose_unit: str | None = None

    @property
    def replay(self) -> States:
        """The trial before its first cohort and after each, as if every follow-up were complete."""
        shape = (self.cohort.max(initial=-1) + 2, self.levels)
        patients, events = np.zeros(shape, np.int16), np.zeros(shape, np.int16)
        np.add.at(patients, (self.cohort + 1, self.dose - 1), 1)
        np.add.at(events, (self.cohort + 1, self.dose - 1), self.event)
        sizes = patients.sum(axis=1)
        dose = np.where(sizes > 0, patients.argmax(axis=1) + 1, 0)
        rate = events.sum(axis=1) / np.maximum(sizes, 1)
        return States(patients.cumsum(axis=0, dtype=np.int16), events.cumsum(axis=0, dtype=np.int16), dose, rate)

    @property
    def now(self) -> States:
        """The trial as it stands. A pending patient counts in the last cohort's rate by the follow-up done.

        A last cohort with no known outcome does not hide the toxicity of the cohort before it at the same dose.
        """
        last, waiting = self.replay[-1:], self.weight < 1
        last_known = self.cohort[~waiting].max(initial=0)
        latest = (self.cohort >= last_known) & (self.dose == last.dose[0])
        rate = self.event[latest].sum() / max(self.weight[latest].sum(), 1)
        pending = tuple(zip(self.dose[waiting].tolist(), self.weight[waiting].tolist(), strict=True))
        return States(last.patients, last.events, last.dose, np.array([rate]), pending)


def counted(number: int, noun: str) -> str:
    """``1 patient`` or ``3 patients``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
