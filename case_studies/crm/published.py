"""The trial replayed cohort by cohort, beside the paper's Table 3."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import clinbayes as cb
from case_studies.crm.models import COHORTS, DOSES

# Table 3 after each cohort: estimated success at 1 to 2.5 mg/kg/day, then the dose in bold. Its column for
# 3 mg/kg/day, which nobody had, is all 1s; that follows the text's prior of 100% and not the table's 0.99.
PUBLISHED = [
    "0.931 0.985 0.997 1.000  1",
    "0.730 0.893 0.965 0.993  2",
    "0.540 0.741 0.879 0.963  2.5",
    "0.568 0.769 0.897 0.970  2.5",
    "0.589 0.787 0.909 0.975  2",
    "0.606 0.802 0.918 0.978  2",
    "0.638 0.828 0.933 0.983  2",
    "0.633 0.848 0.943 0.986  2",
    "0.586 0.784 0.907 0.974  2.5",
    "0.591 0.789 0.910 0.975  2.5",
    "0.598 0.795 0.914 0.977  2.5",
]
MISPRINTS: dict[tuple[int, float], str] = {
    (8, 1): "0.663"
}  # by cohort and dose; the printed one falls after three successes
SOURCE = "PLOS ONE 2016;11:e0166207, Table 3."
PRINTED_DOSES = DOSES[:-1]
REMARKS = (
    "The paper's numbers are in brackets. It states no model: ours is a reconstruction, which matches 43 of the 44 "
    "cells to 0.001, and the starred one is almost certainly a misprint. The paper calls them posterior means, but "
    "they are the curve at the slope's posterior mean. After cohorts 5 and 6 it marks 2 mg/kg/day, though 2.5 is "
    "nearer the target. It reports cohort 11 as an allocation error. Its final interval at 2.5 mg/kg/day is 0.903 to "
    "0.997."
)

type Row = Mapping[str, Any]


def replay(design: cb.crm.Design, history: cb.crm.History) -> list[Row]:
    """After each cohort: the estimates, the dose that the rule gives next, and the dose that the trial gave."""
    states = history.replay[1:]
    estimates, advised = design.fit(states).estimate, design.decide(states).next_dose
    given = [*(dose for dose, _, _ in COHORTS[1:]), None]
    rows: list[Row] = []
    for i, (dose, successes, patients) in enumerate(COHORTS):
        row: dict[str, Any] = {"cohort": i + 1, "dose": dose, "successes": successes, "patients": patients}
        row |= {f"at {amount:g}": estimate for amount, estimate in zip(DOSES, estimates[i], strict=True)}
        row |= {"rule": DOSES[advised[i] - 1], "given": given[i]}
        rows.append(row | _as_printed(i + 1))
    return rows


def checks(rows: Sequence[Row]) -> list[cb.Check]:
    """Check each printed cell to its last digit."""
    found = []
    for row in rows:
        for dose, text in _cells(row["cohort"]).items():
            name, right = f"cohort {row['cohort']}, {dose:g} mg/kg/day", MISPRINTS.get((row["cohort"], dose))
            found.append(cb.published.printed(name, row[f"at {dose:g}"], text, SOURCE, right=right))
    return found


def section(rows: Sequence[Row]) -> cb.Section:
    """The replay, with the paper's numbers in brackets."""
    columns: dict[str, Any] = {
        "Cohort": "cohort",
        "Dose": "{dose:g}".format_map,
        "Successes": "{successes}/{patients}".format_map,
        **{f"At {dose:g}": _estimate_cell(f"at {dose:g}") for dose in DOSES},
        "Rule gives": "{rule:g} ({printed_dose})".format_map,
        "Trial gave": lambda row: "–" if row["given"] is None else f"{row['given']:g}",
    }
    table = cb.Table("replay", "Plug-in estimates of success, then the next dose.", rows, columns)
    departures = cb.text.listing(str(row["cohort"] + 1) for row in rows[:-1] if row["given"] != row["rule"])
    return cb.Section("Cohort by cohort", [table, f"The trial left its own rule at cohorts {departures}.", REMARKS])


def _cells(cohort: int) -> dict[float, str]:
    return dict(zip(PRINTED_DOSES, PUBLISHED[cohort - 1].split()[:-1], strict=True))


def _as_printed(cohort: int) -> dict[str, str]:
    starred = {dose: f"{text}*" if (cohort, dose) in MISPRINTS else text for dose, text in _cells(cohort).items()}
    in_bold = PUBLISHED[cohort - 1].split()[-1]
    return {"printed_dose": in_bold} | {f"printed at {dose:g}": text for dose, text in starred.items()}


def _estimate_cell(key: str) -> Callable[[Row], str]:
    printed = f"printed {key}"
    return lambda row: f"{row[key]:.3f} ({row[printed]})" if printed in row else f"{row[key]:.3f}"
