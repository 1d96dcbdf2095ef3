"""One person's test results, and what is known of the test."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.priors.chances import Chance, ChanceLike, as_chance

MAX_RESULTS = 20
_WORDS = {"positive": True, "pos": True, "+": True, "negative": False, "neg": False, "-": False, "−": False}


class Tally(NamedTuple):
    """Numbers of results."""

    positive: int
    negative: int

    @classmethod
    def of(cls, results: Sequence[bool]) -> "Tally":
        return cls(sum(results), len(results) - sum(results))


POSITIVE, NEGATIVE = Tally(1, 0), Tally(0, 1)


@dataclass(frozen=True)
class Person:
    """The probability of disease before testing, the test's two rates, and the results in order (True is positive)."""

    pretest: Chance
    sensitivity: Chance
    specificity: Chance
    results: Sequence[bool]

    @property
    def chances(self) -> dict[str, Chance]:
        return {"pretest": self.pretest, "sensitivity": self.sensitivity, "specificity": self.specificity}

    @property
    def tally(self) -> Tally:
        return Tally.of(self.results)


def read(
    pretest: ChanceLike, sensitivity: ChanceLike, specificity: ChanceLike, results: str | Sequence[str | bool]
) -> Person:
    """Validate the inputs."""
    person = Person(
        as_chance(pretest, "The pre-test probability"),
        as_chance(sensitivity, "The sensitivity", certain=True),
        as_chance(specificity, "The specificity", certain=True),
        _results(results),
    )
    counts = person.pretest.counts
    if isinstance(pretest, str) and counts and counts.events == 1 and counts.total % 10 == 0:
        raise InputError(
            f"The pre-test probability {counts} is ambiguous. For a known one in {counts.total:,} write "
            f"{1 / counts.total:.6g}; for one case in a sample of that size, write '{person.pretest.stated}'."
        )
    if person.sensitivity.mean == person.specificity.mean == 1 and all(person.tally):
        raise InputError("A test whose sensitivity and specificity are both exactly 1 cannot give mixed results.")
    return person


def _results(results: str | Sequence[str | bool]) -> list[bool]:
    parts = [results] if isinstance(results, str | bool) else results
    texts = [("+" if part else "-") if isinstance(part, bool | np.bool_) else str(part).lower() for part in parts]
    words = re.findall(r"\w+|[^\s,]", " ".join(texts))
    if not 1 <= len(words) <= MAX_RESULTS or not set(words) <= set(_WORDS):
        raise InputError(f"The results {results!r}: give 1 to {MAX_RESULTS} of them, as in positive,negative.")
    return [_WORDS[word] for word in words]
