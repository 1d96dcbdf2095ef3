"""The paper's Tables 1 to 3, beside ours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import clinbayes as cb
from case_studies.eolia.models import BASELINE

SOURCE = "JAMA 2018;320:2251."
RR_THRESHOLDS, ARR_THRESHOLDS = (1, 0.9, 0.8, 0.67), (2, 4, 6, 8, 10, 20)
QUANTILES = {"median": 0.5, "lower": 0.025, "upper": 0.975}


@dataclass(frozen=True)
class Printed:
    """One of the paper's tables.

    Each of its ``lines`` is for one prior, in order: the ``quantiles``, then the percentage for each of the ``events``.
    ``misprints`` has the right values, by line and heading. The paper does not state its Monte Carlo error, so the
    tolerances allow for that and for rounding.
    """

    name: str
    lines: Sequence[str]
    quantiles: Mapping[str, float]
    events: Mapping[str, Mapping[str, float]]
    misprints: Mapping[tuple[int, str], str] = field(default_factory=dict)
    why_misprinted: str = ""
    quantile_tolerance: float = 0
    percent_tolerance: float = 0
    check_prefix: str = ""


RR_EVENTS = {f"RR < {x}": {"below": x} for x in RR_THRESHOLDS}
TABLE_1 = Printed(
    "priors",
    ["50 50 49 49", "95 89 77 58", "95 83 57 24", "50 33 18 7", "50 24 7 1"],
    quantiles={},
    events=RR_EVENTS,
    misprints={(line, "RR < 0.67"): right for line, right in enumerate(["50", "16", "5", "0"], start=1)},
    why_misprinted="these fit a threshold near 0.70.",
    percent_tolerance=1.5,
    check_prefix="prior ",
)
TABLE_2 = Printed(
    "rr",
    [
        "0.78 0.56 1.04  96 85 60 18",
        "0.74 0.57 0.95  99 94 73 22",
        "0.78 0.63 0.96  99 91 61 8",
        "0.84 0.64 1.07  93 73 39 5",
        "0.88 0.71 1.09  88 58 18 0",
    ],
    quantiles=QUANTILES,
    events=RR_EVENTS,
    misprints={(0, "median"): "0.77"},
    why_misprinted="the paper's own ARR of 10.6 gives 0.77.",
    quantile_tolerance=0.015,
    percent_tolerance=1.5,
)
TABLE_3 = Printed(
    "arr",
    [
        "10.6 -1.8 20.0  92 86 78 67 53 2",
        "12.0 2.1 19.9  98 95 89 79 65 2",
        "10.4 2.0 17.2  97 93 85 71 51 0",
        "7.8 -3.4 16.5  86 76 62 47 30 0",
        "5.6 4.1 13.3  78 63 45 26 13 0",
    ],
    quantiles=QUANTILES,
    events={f"ARR ≥ {x}": {"above": x} for x in ARR_THRESHOLDS},
    misprints={(4, "lower"): "-4.1"},
    why_misprinted="a minus sign is missing.",
    quantile_tolerance=0.015 * BASELINE,
    percent_tolerance=2.5,
)


def side_by_side(printed: Printed, distributions: Mapping[str, cb.Distribution]) -> cb.Table:
    """For each prior, our row above the paper's."""
    rows = []
    for line, (prior, distribution) in enumerate(distributions.items()):
        theirs = {
            key: text + ("%" if key in printed.events else "") + ("*" if (line, key) in printed.misprints else "")
            for key, text in _cells(printed, line).items()
        }
        rows.append({"prior": prior, "source": "ours", **_our_cells(printed, distribution)})
        rows.append({"prior": prior, "source": "JAMA", **theirs})

    columns: dict[str, Any] = {"Prior": lambda row: row["prior"] if row["source"] == "ours" else "", "": "source"}
    if printed.quantiles:
        columns["Median (95% equal-tailed)"] = _interval
    columns |= {event: event for event in printed.events}
    caption = f"A star marks a misprint: {printed.why_misprinted}" if printed.misprints else ""
    return cb.Table(printed.name, caption, rows, columns)


def checks(printed: Printed, distributions: Mapping[str, cb.Distribution]) -> list[cb.Check]:
    """A check of each printed cell."""
    found = []
    for line, (prior, distribution) in enumerate(distributions.items()):
        ours = _our_cells(printed, distribution)
        for key, text in _cells(printed, line).items():
            if key in printed.events:
                name, value, within = printed.check_prefix + key, 100 * ours[key].value, printed.percent_tolerance
            else:
                name, value, within = f"{printed.name} {key}", ours[key], printed.quantile_tolerance
            right = printed.misprints.get((line, key))
            found.append(cb.published.printed(f"{prior}: {name}", value, text, SOURCE, right=right, within=within))
    return found


def _cells(printed: Printed, line: int) -> dict[str, str]:
    return dict(zip([*printed.quantiles, *printed.events], printed.lines[line].split(), strict=True))


def _our_cells(printed: Printed, distribution: cb.Distribution) -> dict[str, Any]:
    quantiles = {key: distribution.ppf(p) for key, p in printed.quantiles.items()}
    return quantiles | {event: distribution.probability(**limit) for event, limit in printed.events.items()}


def _interval(row: Mapping[str, Any]) -> str:
    return cb.interval_cell()(row) if row["source"] == "ours" else "{median} ({lower} to {upper})".format_map(row)
