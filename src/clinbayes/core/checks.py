"""A check passes, fails or is skipped, and carries its evidence."""

from dataclasses import dataclass, replace
from typing import Literal, Self

type Status = Literal["pass", "fail", "skip"]


@dataclass(frozen=True)
class Check:
    """What was observed, what was expected, how far apart they may be, and where the expectation is from."""

    name: str
    status: Status
    observed: float | str | None = None
    expected: float | str | None = None
    tolerance: float | None = None
    source: str = ""
    note: str = ""
    published: bool = False  # the expected value is a printed one

    @classmethod
    def close(
        cls, name: str, observed: float, expected: float, tolerance: float, source: str = "", note: str = ""
    ) -> Self:
        """Pass if ``observed`` is within ``tolerance`` of ``expected``. NaN fails."""
        status: Status = "pass" if abs(observed - expected) <= tolerance else "fail"
        return cls(name, status, float(observed), float(expected), float(tolerance), source, note)

    @classmethod
    def that(
        cls,
        name: str,
        holds: object,
        observed: float | str | None = None,
        expected: str | None = None,
        source: str = "",
        advice: str = "",
    ) -> Self:
        """Pass if ``holds`` is true. The ``advice`` is kept only on failure."""
        observed = observed if observed is None or isinstance(observed, str) else float(observed)
        return cls(name, "pass" if holds else "fail", observed, expected, None, source, "" if holds else advice)

    def skipped(self, reason: str) -> Self:
        """The same check, not judged."""
        return replace(self, status="skip", note=reason)

    def about(self, subject: str) -> Self:
        """The same check, with what it concerns before its name."""
        return replace(self, name=f"{subject}: {self.name}")
