"""The sets of columns that are enough for an analysis, and the choice among those that a table has."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from clinbayes.analyses.meta.data.columns import both
from clinbayes.analyses.meta.data.records import MetaRequest
from clinbayes.analyses.meta.data.table import StudyTable
from clinbayes.analyses.meta.studies import FORMULAS, ONE_ARM
from clinbayes.core.errors import InputError
from clinbayes.core.text import listing
from clinbayes.tables.measures import MEASURES, RATIOS


class Layout(NamedTuple):
    """A form of data, and its roles in the order that its formulas take them."""

    form: str
    roles: tuple[str, ...]

    @property
    def measures(self) -> Sequence[str]:
        """The measures that it can give. The first is the default."""
        if self.form == "logrank":
            return ("hr", *(measure for measure in RATIOS if measure != "hr"))
        if self.form == "correlations":
            return ("cor",)
        return tuple(FORMULAS.get(self.form) or [each for each in MEASURES if each not in (*ONE_ARM, "cor")])


MEANS = Layout("means", both("mean", "sd", "total"))
COUNTS = Layout("counts", both("events", "total"))
LOGRANK = Layout("logrank", ("o_minus_e", "variance"))
CORRELATIONS = Layout("correlations", ("correlation", "total"))
WITH_SE = Layout("estimates", ("estimate", "se"))
WITH_LIMITS = Layout("estimates", ("estimate", "lower", "upper"))
ARM_LAYOUTS = (MEANS, Layout("rates", both("events", "time")), COUNTS, Layout("counts", both("events", "nonevents")))
ONE_ARM_LAYOUTS = (Layout("one arm's counts", ("events", "total")), Layout("one arm's rates", ("events", "time")))
LAYOUTS = (*ARM_LAYOUTS, LOGRANK, WITH_SE, Layout("estimates", ("estimate", "variance")), WITH_LIMITS)
_FOR_USE = {"arms": ARM_LAYOUTS, "estimates": LAYOUTS[-3:], "se": LAYOUTS[-3:-1], "limits": (WITH_LIMITS,)}


def has_arms(table: StudyTable) -> bool:
    """Whether a table has the results of both arms in each row."""
    return any(table.has(*layout.roles) for layout in ARM_LAYOUTS)


def candidates(table: StudyTable, request: MetaRequest) -> list[Layout]:
    """The first layout of each form that the table has, that uses the columns named and that gives the measure."""
    allowed = _FOR_USE[request.use] if request.use else LAYOUTS
    present = [layout for layout in allowed if table.has(*layout.roles)]
    if not present:
        _explain_absence(table, allowed, request)
    most = max(len(request.named.intersection(layout.roles)) for layout in present)
    present = [layout for layout in present if len(request.named.intersection(layout.roles)) == most]
    if len(present) > 1:
        present = [layout for layout in present if _filled(table, layout)] or present
    fitting = [layout for layout in present if request.measure in (None, *layout.measures)]
    if not fitting:
        refuse_measure(table.name, present[0], request.measure)
    by_form = {layout.form: layout for layout in reversed(fitting)}
    return [layout for layout in fitting if by_form[layout.form] is layout]


def refuse_measure(name: str, layout: Layout, measure: str | None) -> NoReturn:
    """Stop, as a layout does not give the measure that was asked for."""
    raise InputError(f"{name} holds {layout.form}, which give {listing(layout.measures, 'or')}, not {measure}.")


def refuse_choice(name: str, layouts: Sequence[Layout]) -> NoReturn:
    """Stop, as several forms of data would give different answers."""
    forms = {"means": "means", "rates": "events over time", "counts": "events among patients", "logrank": "O−E"}
    forms |= {f"one arm's {form}": forms[form] for form in ("counts", "rates")}
    choices = [f"{forms[layout.form]} (--measure {layout.measures[0]})" for layout in layouts]
    raise InputError(f"{name} can be read as {listing(choices, 'or as')}. Choose one with --measure.")


def _filled(table: StudyTable, layout: Layout) -> bool:
    """Whether any row has all of a layout's numbers, and not as zeros that only fill the columns."""
    values = np.array([table.readable(role) for role in layout.roles])
    sizes = [role.startswith(("sd", "time", "total", "se", "variance")) for role in layout.roles]
    return bool((~np.isnan(values).any(axis=0) & (values[sizes] != 0).all(axis=0)).any())


def _explain_absence(table: StudyTable, allowed: Sequence[Layout], request: MetaRequest) -> NoReturn:
    def closeness(layout: Layout) -> tuple[int, int, int]:
        return len(request.named.intersection(layout.roles)), sum(map(table.has, layout.roles)), -len(layout.roles)

    nearest = max(reversed(allowed), key=closeness)
    if (nearest in ARM_LAYOUTS and sum(map(table.has, nearest.roles)) > 1) or request.use:
        table.sheet.require(*map(table.key, nearest.roles))
    raise InputError(
        f"{table.name} has the columns {listing(map(repr, table.sheet.headers[:40]))}. Say which is which with "
        "--column ROLE=NAME. Give estimate with se (a standard error), with variance, or with lower and upper "
        f"(two columns); or {listing(COUNTS.roles)}; or each arm's mean, sd and total, or events and time; "
        "or o_minus_e with variance; or correlation with total; or, for one arm alone, events with total or with time."
    )
