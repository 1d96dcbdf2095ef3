"""What a network lacks of its file, by study and treatment."""

from collections.abc import Sequence
from itertools import chain

from clinbayes.analyses.network.data.columns import ArmColumns
from clinbayes.analyses.network.data.entries import Listed, spelling
from clinbayes.core.text import listing
from clinbayes.tables import Sheet
from clinbayes.tables.numerals import MISSING


def _arms(sheet: Sheet, layout: ArmColumns) -> list[tuple[int, str, str]]:
    """The row, study and treatment of every arm that is named."""
    labels = sheet.text(layout.shared["study"]) if "study" in layout.shared else [""] * len(sheet)
    return [
        (row, f"the study '{label}'" if label else f"row {row}", name)
        for keys in layout.arms
        for row, label, name in zip(sheet.rows, labels, sheet.text(keys["treatment"]), strict=True)
        if name.lower() not in MISSING
    ]


def noted(given: Sheet, kept: Sheet, layout: ArmColumns, studies: Listed, missing: Sequence[tuple[int, str]]) -> Sheet:
    """The ``kept`` rows, with notes on the arms that are left out, and a concern for each treatment that is lost.

    ``missing`` has the row and treatment of each arm of a wide table that lacks a result.
    """
    arms, rows = _arms(given, layout), {*kept.rows}
    analysed = {*map(spelling, {entry.treatment for entry in chain(*studies.values())})}
    lost: dict[str, list[str]] = {}
    for _, study, name in arms:
        if spelling(name) not in analysed:
            lost.setdefault(name, []).append(study)
    concerns = [
        f"The treatment '{name}' is not in the analysis. It is only in {_some(places)}, where its result or that of "
        "its comparator is missing."
        for name, places in lost.items()
    ]
    left_out: dict[str, list[str]] = {}
    for row, study, name in arms:
        if row not in rows:
            left_out.setdefault(study, []).append(f"'{name}'")
    by_study = [f"{_some(names)} in {study}" for study, names in left_out.items()]
    notes = [f"The rows left out are of {_some(by_study)}."] if by_study else []
    notes += [
        f"In row {row}, the arm on '{name}' is left out: a result is missing." for row, name in missing if row in rows
    ]
    return kept.noting(*notes, concerns=concerns)


def lost_studies(given: Sheet, kept: Sheet, layout: ArmColumns) -> str:
    """A phrase that names the studies of which no row is ``kept``, if there are any."""
    if (key := layout.shared.get("study")) is None:
        return ""
    present = {*map(spelling, kept.text(key)), ""}
    lost = [f"'{label}'" for label in dict.fromkeys(given.text(key)) if spelling(label) not in present]
    which = f"{len(lost):,} studies" if lost[1:] else "one study"
    return f"{which} without complete data for two treatments ({_some(lost)})" if lost else ""


def _some(items: Sequence[str], most: int = 10) -> str:
    distinct = [*dict.fromkeys(items)]
    return listing(distinct[:most] + [f"{len(distinct) - most:,} more"] * (len(distinct) > most))
