"""Comparisons with printed numbers, which apply only while a case study's model and data are the paper's."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from clinbayes.core.checks import Check
from clinbayes.core.distributions import Empirical
from clinbayes.core.posterior import Posterior

EDITED = "The data, priors or model differ from the publication's."


def printed(
    name: str,
    observed: float,
    text: str,
    source: str,
    *,
    errors: Iterable[float] = (),
    within: float | None = None,
    right: str | None = None,
) -> Check:
    """Compare with a number as it was printed, such as ``"0.780"``.

    The tolerance is half a unit of its last digit plus four times the combined standard ``errors`` of both
    sides or, where the source gives no error, ``within``. For a known misprint, give the ``right`` number:
    that is tested, and the misprint noted. A bound, such as ``">0.999"``, has no tolerance.
    """
    if text[0] in "<>" and not right:
        holds = observed < float(text[1:]) if text[0] == "<" else observed > float(text[1:])
        return replace(Check.that(name, holds, observed, text, source), published=True)
    expected = Decimal(right or text)
    rounding = 0.5 * 10.0 ** int(expected.as_tuple().exponent) * (1 + 1e-9)
    tolerance = rounding + 4 * float(np.linalg.norm(list(errors))) if within is None else within
    check = Check.close(name, observed, float(expected), tolerance, source)
    return replace(check, published=True, note=f"Misprinted there as {text}." if right else "")


def means(posterior: Posterior, table: Mapping[str, tuple[str, float]], source: str, subject: str = "") -> list[Check]:
    """Compare posterior means with printed ones, given by name with their Monte Carlo errors."""
    known = set(posterior.names())
    found = {name: posterior[name] for name in table if name in known}
    return [
        printed(
            f"{subject} mean of {name}".strip(),
            float(distribution.expect(lambda x: x)),
            table[name][0],
            source,
            errors=[table[name][1], distribution.error_of_mean() if isinstance(distribution, Empirical) else 0],
        )
        for name, distribution in found.items()
    ]


def fingerprint(*parts: Any) -> float:
    """A number that changes with any edit to a model's data, priors or likelihood, and with nothing else.

    It is a sum over each model's log density terms at fixed points, so renaming or restyling leaves it alone.
    A part may also be a NumPy array, of inputs that lie outside the models.
    """
    from clinbayes.engines.tensor.density import Density

    total = 0.0
    for part in parts:
        if isinstance(part, np.ndarray):
            total += np.arcsinh(part).ravel() @ np.sqrt(np.arange(2, part.size + 2))
            continue
        density = Density.of(part)
        points = np.sin(np.arange(1, 8 * density.size + 1) ** 2).reshape(8, -1)
        for terms in density.factors(points).values():
            total += np.arcsinh(terms[np.isfinite(terms)]).sum()
    return round(float(total), 8)


def if_unchanged(checks: Iterable[Check], expected: float, *parts: Any) -> list[Check]:
    """The checks if the parts' `fingerprint` is still ``expected``; otherwise the same checks, skipped."""
    unchanged = abs(fingerprint(*parts) - expected) < 1e-7
    return [replace(check if unchanged else check.skipped(EDITED), published=True) for check in checks]
