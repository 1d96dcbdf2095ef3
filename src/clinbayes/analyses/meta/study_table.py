"""The table of the studies, each alone and shrunken."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import ndtri

from clinbayes.analyses.meta.data import MetaReading
from clinbayes.analyses.meta.result import LIMITS, Result
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.arrays import Array
from clinbayes.core.text import listing
from clinbayes.engines.normal_linear import Pooled
from clinbayes.reports.report import Block, Later, Row, Section, Table
from clinbayes.tables.studies import exact_proportions, exact_rates

NOT_ESTIMABLE = "Not estimable"
_ROLES = {"binomial": ("events", "total"), "poisson": ("events", "time"), "": ("mean", "sd", "total")}
_ARM_CELLS = {
    "binomial": " Counts are events/patients.",
    "poisson": " Counts are events/person-time.",
    "means": " Each arm is given as mean (SD), patients.",
}


def alone(studies: Studies, level: float) -> Array:
    """A row for each study: its own estimate and confidence limits, on the analysis scale.

    With one arm these are the plain proportion or rate and its exact limits, so with no events two are infinite.
    """
    if not studies.one_arm:
        return studies.estimate[:, None] + ndtri(0.5 + level / 2) * studies.se[:, None] * [0, -1, 1]
    exact = exact_rates if studies.measure == "rate" else exact_proportions
    with np.errstate(divide="ignore"):
        return studies.analysed(exact(studies.events[0], studies.sizes[0], level))


def study_rows(result: Result) -> list[Row]:
    """Each study's data, its estimate alone, its shrunken effect and, in the standard model, its weight."""
    studies, posterior, settings = result.studies, result.posterior, result.settings
    arms = [""] if studies.one_arm else ["_treatment", "_control"]
    keys = [role + arm for arm in arms for role in _ROLES[studies.counted]] if studies.arms.size else []
    keys += ["estimate", "ci_lower", "ci_upper", "se", *LIMITS, "mean", "sd"]
    if isinstance(posterior, Pooled):
        keys.append("weight")
        shrunken = np.column_stack([posterior.effects(settings.level, settings.interval), posterior.shares])
    else:
        found = [posterior.summary(name, settings.level, settings.interval) for name in posterior.names("theta")]
        shrunken = np.array([[*summary.row().values()] for summary in found], float)
    numbers = np.column_stack([*studies.arms, alone(studies, settings.level), studies.se, shrunken])
    return [
        {"study": label, **dict(zip(keys, row, strict=True)), "corrected": corrected}
        for label, row, corrected in zip(studies.labels, numbers.tolist(), studies.corrected.tolist(), strict=True)
    ]


def studies_section(result: Result, rows: Sequence[Row], reading: MetaReading, why: str) -> Section:
    """``why`` is the reason for the standard model's likelihood, which is a choice only for counts."""

    def blocks() -> Iterator[Block]:
        yield from [why] if result.studies.counted and not result.fit.own else []
        yield _table(result, rows)
        yield from [*_corrections(result), *reading.notes]

    return Section("Studies", Later(blocks), concerns=reading.concerns)


def _table(result: Result, rows: Sequence[Row]) -> Table:
    studies = result.studies
    columns: dict[str, Any] = {"Study": "study"}
    for heading, texts in studies.arm_texts(result.settings).items():
        by_label = dict(zip(studies.labels, texts, strict=True))
        columns[heading] = lambda row, by_label=by_label: by_label[row["study"]]
    empty = {*compress(studies.labels, studies.without_events)}
    columns["Study's own estimate"] = lambda row: (
        NOT_ESTIMABLE if row["study"] in empty else result.text(row["estimate"], row["ci_lower"], row["ci_upper"])
    )
    columns["Shrunken estimate"] = result.cell()
    if not result.fit.own:
        columns["Weight"] = lambda row: f"{row['weight']:.1%}"
    caption = (
        f"Each study's own {studies.name}{result.unit_heading}, with its "
        f"{'exact ' * studies.one_arm}{100 * result.settings.level:g}% confidence interval. The shrunken estimate "
        f"also uses what the other studies show, and has a {result.kind}."
    )
    return Table("studies", caption + _ARM_CELLS.get(studies.counted or studies.form, ""), rows, columns)


def _corrections(result: Result) -> list[str]:
    studies = result.studies
    if not studies.corrected.any():
        return []
    names = listing(studies.labels[i] for i in np.flatnonzero(studies.corrected).tolist()).rstrip(".")
    added = f"0.5 is added to each count of the {'study' if studies.corrected.sum() == 1 else 'studies'} {names}."
    if result.fit.own:
        return [f"For the estimates and standard errors that the model is given beside the counts, {added}"]
    if studies.likelihood == "normal":
        return [f"Because of a zero, {added}"]
    uses = (
        f"{'' if studies.one_arm else 'each study’s own estimate, '}the classical estimates and the checks of fit and "
        "conflict"
    )
    return [f"The model uses every count as it is. Only for {uses}, {added}"]
