"""The raw results of each arm, checked for sense."""

from collections.abc import Sequence

import numpy as np

from clinbayes.analyses.meta.data.columns import ARMS
from clinbayes.analyses.meta.data.layouts import ONE_ARM_LAYOUTS, Layout
from clinbayes.analyses.meta.data.table import StudyTable
from clinbayes.core.arrays import Array
from clinbayes.tables.counts import MAX_TOTAL


def read(table: StudyTable, layout: Layout, fewest: int = 2) -> Array:
    """A row for each argument of the form's formulas. An arm with a mean needs the ``fewest`` patients."""
    values = validated(table, layout.roles, fewest if layout.form == "means" else 0)
    if layout.form == "counts":
        for arm, (events, second) in zip(ARMS, ((0, 1), (2, 3)), strict=True):
            if layout.roles[second].startswith("nonevents"):
                values[second] += values[events]
                table.refuse(values[second] == 0, layout.roles[second], "leaves the arm with no patients. Correct it")
            elif table.has(f"nonevents_{arm}"):
                gap = values[events] + table.readable(f"nonevents_{arm}") - values[second]
                problem = "is not the sum of the arm's events and non-events. Correct one of the three"
                table.refuse(np.abs(gap) > 0, layout.roles[second], problem)
            problem = "is more than the arm's total. Correct one"
            table.refuse(values[events] > values[second], layout.roles[events], problem)
    elif layout.measures == ("proportion",):
        table.refuse(values[0] > values[1], "events", "is more than the total. Correct one")
    return values


def validated(table: StudyTable, roles: Sequence[str], fewest: int = 0) -> Array:
    """The numbers of these roles, each within its own range."""
    values = np.array([table.numbers(role) for role in roles])
    for role, column in zip(roles, values, strict=True):
        if role.startswith(("sd", "time", "total", "se", "variance")):
            table.refuse(column <= 0, role, "must be above 0. If it is missing, leave the cell empty")
        if role.startswith(("events", "nonevents", "total")):
            table.refuse(column > MAX_TOTAL, role, f"is over the largest count allowed, {MAX_TOTAL:,}")
        if role.startswith("total"):
            table.refuse(column < fewest, role, "is too few patients to have a standard deviation. Correct it")
    return values


def without_empty(table: StudyTable, layout: Layout) -> StudyTable:
    """Leave out each row that has an arm of no patients, as a stratum may."""
    empty = np.zeros(len(table), bool)
    for arm in [""] if layout in ONE_ARM_LAYOUTS else ARMS:
        roles = [role for role in layout.roles if role.endswith(arm)]
        if roles:
            empty |= np.all([table.numbers(role) == 0 for role in roles], axis=0)
    return table if empty.all() else table.leave_out(empty, "an arm has no patients")


def turned(arms: Array, rows: Array) -> Array:
    """The same results, with treatment and control exchanged in these rows."""
    return np.where(rows, np.roll(arms, len(arms) // 2, axis=0), arms)


def non_events(arms: Array) -> Array:
    """Counts and totals, with events and non-events exchanged."""
    return np.array([arms[1] - arms[0], arms[1], arms[3] - arms[2], arms[3]])
