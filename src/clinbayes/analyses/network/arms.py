"""The arms of a network's studies, and the graph that they make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.tables.measures import MEASURES, RATIOS
from clinbayes.workflow.synthesis import Unit


@dataclass(frozen=True, eq=False)
class StudyArms:
    """What a model of a network is given. Arrays have an element for each arm, and a study's arms are neighbours.

    Treatments, studies and arms are in an order that the file's does not affect, so neither can it affect a result.

    Attributes
    ----------
    study, treatment
        Each arm's place among ``studies`` and ``treatments``.
    origin
        Each arm's place in the whole network, which is its own place unless the arms were `regrouped`.
    estimate, se
        Each arm alone, on the analysis scale. For counts they are rough, and only guide the integration.
    events, size, offset
        For counts: the events, the patients or person-time that they are among, and any log follow-up.
    relative
        Whether the file gave contrasts, so that only the differences between a study's arms are data.
    reference, control
        The treatment that effects are reported against, and the one that moderators change the effects against.
    covariates, effects
        The moderators as centred columns, by study, and by name the weights on their slopes of each reported effect.
    """

    studies: Sequence[str]
    treatments: Sequence[str]
    study: Array
    treatment: Array
    origin: Array
    likelihood: str
    measure: str
    unit: Unit
    estimate: Array
    se: Array
    events: Array
    size: Array
    offset: Array
    relative: bool
    reference: int
    control: int
    covariates: Array
    effects: Mapping[str, Array] = field(default_factory=dict)

    @property
    def ratio(self) -> bool:
        return self.measure in RATIOS

    @property
    def name(self) -> str:
        return MEASURES.get(self.measure, "difference")

    @property
    def scale(self) -> str:
        """What the effects are measured in."""
        return "log " * self.ratio + self.name

    @property
    def others(self) -> list[int]:
        """The treatments but the reference."""
        return [place for place in range(len(self.treatments)) if place != self.reference]

    @cached_property
    def counts(self) -> Array:
        """How many arms each study has."""
        return np.bincount(self.study)

    @cached_property
    def starts(self) -> Array:
        """The place of each study's first arm."""
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def groups(self) -> list[Array]:
        """The places of each study's arms."""
        return np.split(np.arange(len(self.study)), self.starts[1:])

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The places of every two arms of one study."""
        gaps = range(1, self.counts.max())
        firsts = [np.flatnonzero(self.study[:-gap] == self.study[gap:]) for gap in gaps]
        return np.concatenate(firsts), np.concatenate([first + gap for first, gap in zip(firsts, gaps, strict=True)])

    @cached_property
    def tested(self) -> Array:
        """By study and treatment, whether the study has an arm on it."""
        return incidence(self.study, self.treatment, len(self.treatments))

    @cached_property
    def compared(self) -> Array:
        """How many studies have both of two treatments. The diagonal counts each treatment's studies."""
        return self.tested.T.astype(int) @ self.tested

    @cached_property
    def by_evidence(self) -> list[int]:
        """The treatments from the most studied to the least, and then from the most precisely measured."""
        precision = np.bincount(self.treatment, self.se**-2, len(self.treatments))
        return np.lexsort((-precision, -np.diag(self.compared))).tolist()

    @property
    def replicates(self) -> int:
        """How many more contrasts there are than effects to estimate. Only those tell of heterogeneity."""
        return len(self.study) - len(self.studies) - (len(self.treatments) - 1) - len(self.effects)

    def by_study(self, values: Array) -> Array:
        """Sums over each study's arms, which are the last axis."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def regrouped(self, groups: Sequence[Array]) -> Self:
        """A study for each group of places. The arms of a group are all from one of the present studies."""
        places, sources = np.concatenate(groups), self.study[[group[0] for group in groups]]
        by_arm = ("treatment", "origin", "estimate", "se", "events", "size", "offset")
        return replace(
            self,
            studies=[self.studies[source] for source in sources],
            study=np.repeat(np.arange(len(groups)), [*map(len, groups)]),
            covariates=self.covariates[sources],
            **{name: getattr(self, name)[places] for name in by_arm},
        )

    def within(self, studies: Array) -> Self:
        """Only the studies that are marked."""
        return self.regrouped(np.split(np.flatnonzero(studies[self.study]), np.cumsum(self.counts[studies])[:-1]))

    @cached_property
    def can_fall(self) -> Array:
        """Whether each arm's result allows its level to be infinitely low, as no events do."""
        return (self.events == 0) & (self.likelihood != "normal")

    @cached_property
    def can_rise(self) -> Array:
        """Whether it allows the level to be infinitely high, as an event in every patient does."""
        return (self.events == self.size) & (self.likelihood == "binomial") & (self.measure != "rr")

    def are_informative(self, places: Array) -> bool:
        """Whether these arms, as a study, would say anything of their differences."""
        return len(places) > 1 and not self.can_fall[places].all() and not self.can_rise[places].all()

    def bounded(self) -> Array:
        """By row and column, whether the data keep the row's treatment from being infinitely far under the column's.

        An arm with events cannot lie far under an arm that has patients without one, and such bounds chain.
        """
        first, second = self.pairs
        lower, upper = np.r_[first, second], np.r_[second, first]
        holds = ~self.can_fall[lower] & ~self.can_rise[upper]
        links = np.zeros((len(self.treatments),) * 2, bool)
        links[self.treatment[lower[holds]], self.treatment[upper[holds]]] = True
        return reachable(links)


def incidence(study: Array, treatment: Array, treatments: int) -> Array:
    """By study and treatment, whether one of these arms is of both."""
    tested = np.zeros((study.max() + 1, treatments), bool)
    tested[study, treatment] = True
    return tested


def reachable(links: Array) -> Array:
    """Whether some path of ``links`` leads from the row to the column."""
    paths = links | np.eye(len(links), dtype=bool)
    for _ in range(len(links).bit_length()):
        paths = paths.astype(float) @ paths > 0
    return paths
