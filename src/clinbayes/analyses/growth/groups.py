"""The column that puts each subject in a group."""

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.tables import Sheet, kinds
from clinbayes.tables.cells import quote, quote_all
from clinbayes.tables.numerals import label_key

MAX_GROUPS = 12


def with_a_group(sheet: Sheet, column: str) -> tuple[Sheet, dict[int, str]]:
    """The rows of subjects who have a group, and that group by row number. One of a subject's rows may give it."""
    sheet = sheet.complete("subject").filled_down(column)
    is_given = np.isin(sheet.rows, sheet.complete(column).rows)
    given, (subject, _) = sheet.where(is_given), sheet.labels("subject")
    kinds.require_no_misspelling(given, column)
    codes, labels = given.labels(column)

    group_of: dict[int, int] = {}
    moved = [group_of.setdefault(who, code) != code for who, code in zip(subject[is_given], codes, strict=True)]
    problem = (
        "is not this subject's group in an earlier row. A subject stays in one group: correct the cell or, if they "
        "are different subjects, give each their own name"
    )
    given.refuse(moved, column, problem)
    by_row = {row: labels[group_of[who]] for row, who in zip(sheet.rows, subject, strict=True) if who in group_of}
    unknown = [row not in by_row for row in sheet.rows]
    return sheet.noting(*given.notes).leave_out(unknown, f"the subject has no {quote(sheet.header(column))}"), by_row


def in_order(labels: set[str], header: str) -> tuple[str, ...]:
    """Numbers in rising order and text in alphabetical order, so that the order of the rows does not matter."""
    groups = tuple(sorted(labels, key=lambda label: (int(label) if label.isdecimal() else np.inf, label.casefold())))
    if not 2 <= len(groups) <= MAX_GROUPS:
        raise InputError(
            f"--group takes a column with 2 to {MAX_GROUPS} groups, and {quote(header)} has {len(groups):,} among the "
            f"measured subjects: {quote_all(groups)}. Choose another column, or leave out --group."
        )
    return groups


def place_of(control: str | int | None, groups: tuple[str, ...]) -> int:
    """Which group the others are compared with; by default the first."""
    if control is None:
        return 0
    keys = [label_key(label) for label in (*groups, control)]
    if keys[-1] not in keys[:-1]:
        raise InputError(f"The control {quote(str(control))} is not a group. The groups are {quote_all(groups)}.")
    return keys.index(keys[-1])
