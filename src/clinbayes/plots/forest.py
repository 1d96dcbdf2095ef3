"""A forest plot as a plain value: rows of text on either side of intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar, Literal

from clinbayes.core.arrays import Numeric
from clinbayes.plots import Axis


@dataclass(frozen=True)
class Entry:
    """One row. ``bar`` and a study's ``shrunken`` bar are a centre and two limits, in the axis's units."""

    kind: Literal["study", "pooled", "prediction", "heading"]
    left: Sequence[str] = ()
    right: Sequence[str] = ()
    bar: Numeric = None
    shrunken: Numeric = None
    weight: float = 1.0


@dataclass(frozen=True)
class Forest:
    """Entries from the top down, under the headings of the ``left`` and ``right`` columns."""

    drawer: ClassVar[str] = "forest"

    entries: Sequence[Entry]
    left: Sequence[str]
    right: Sequence[str]
    x: Axis
    footnote: str = ""
    line: float | None = None  # where the vertical line is, if not at no effect
    unit: str = "Study"  # what a row is, for the legend
    full_weight: float | None = None  # that of the largest square, if not the heaviest entry's

    @property
    def heaviest(self) -> float:
        return self.full_weight or max((entry.weight for entry in self.entries if entry.kind == "study"), default=1)

    def divided(self, count: int) -> list["Forest"]:
        """Up to ``count`` whole plots of about equal length, on one axis. A group that is cut repeats its heading."""
        entries = self.entries
        # A part starts at a group's heading or between two studies, so no heading or pooled row is left alone.
        starts = [
            place
            for place, (above, entry) in enumerate(pairwise(entries), start=1)
            if (entry.kind == "heading" and entry.left) or above.kind == entry.kind == "study"
        ] or range(len(entries))
        cuts = {min(starts, key=lambda place: abs(place - len(entries) * part / count)) for part in range(1, count)}
        parts = []
        for start, end in pairwise(sorted({0, *cuts, len(entries)})):
            heading = next((entry for entry in entries[start::-1] if entry.kind == "heading"), None)
            rows = [*entries[start:end]]
            if heading and heading.left and heading is not rows[0]:
                rows.insert(0, Entry("heading", [f"{heading.left[0]} (continued)"]))
            footnote = self.footnote if end == len(entries) else "Continued on the next page."
            parts.append(replace(self, entries=rows, footnote=footnote, full_weight=self.heaviest))
        return parts
