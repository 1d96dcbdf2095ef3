"""How well the model fits: residual deviance and DIC (Dias et al. 2011, NICE Technical Support Document 2)."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Any

from scipy.special import chdtrc

from clinbayes.analyses.network.arms import StudyArms
from clinbayes.analyses.network.effects import FittedNetwork
from clinbayes.analyses.network.fast import FEWER_DRAWS, solved_of
from clinbayes.analyses.network.fast.coefficients import unrelated
from clinbayes.analyses.network.fast.solved import Deviance
from clinbayes.core.text import listing
from clinbayes.reports.report import Block, Later, Row, Section, Table
from clinbayes.workflow.fit import Fit

POOR, MISFIT = 0.05, 0.01  # chi-squared tails: for a study to be listed, and for a concern
_EXCESS = 1.3  # deviance for each data point; rare events alone give a little over 1
_MOST_UNRELATED = 40  # comparisons


def totals(arms: StudyArms, deviance: Deviance) -> dict[str, Any]:
    """The effective number of parameters, pd, is the mean deviance less that at the mean fitted values."""
    mean, parameters = float(deviance.mean.sum()), float(deviance.mean.sum() - deviance.at_mean.sum())
    points = int((arms.counts - arms.relative).sum())
    return {"residual_deviance": mean, "data_points": points, "pd": parameters, "dic": mean + parameters}


def study_rows(arms: StudyArms, deviance: Deviance, results: Mapping[str, str]) -> list[Row]:
    """The worst fit first. ``results`` has each study's data as text."""
    points = arms.counts - arms.relative
    rows: list[Row] = [
        {
            "study": label,
            "treatments": list(compress(arms.treatments, arms.tested[i])),
            "results": results[label],
            "data_points": int(points[i]),
            "residual_deviance": float(deviance.mean[i]),
            "leverage": float(deviance.mean[i] - deviance.at_mean[i]),
            "p": float(chdtrc(points[i], deviance.mean[i])),
        }
        for i, label in enumerate(arms.studies)
    ]
    return sorted(rows, key=lambda row: row["p"])


def studies_table(name: str, caption: str, rows: Sequence[Row]) -> Table:
    columns: dict[str, Any] = {"Study": "study", "Results": "results"}
    columns |= {"Data points": "data_points", "Residual deviance": _one_decimal("residual_deviance")}
    return Table(name, caption, rows, columns)


def _one_decimal(key: str) -> Any:
    return lambda row: f"{row[key]:,.1f}"


def fit_section(network: FittedNetwork, deviance: Deviance, studies: Sequence[Row], others: Sequence[Fit]) -> Section:
    """This model beside its two usual rivals, and the studies that fit badly. The last of ``others`` is a rival."""
    arms, priors, own = network.arms, network.fit.priors, totals(network.arms, deviance)

    def kind(fit: Fit) -> str:
        return "Random effects" if fit.priors["tau"] else "Common effect"

    def rows() -> Iterator[Row]:
        yield {"model": f"{kind(network.fit)} (reported)", **own}
        yield {"model": kind(others[-1]), **totals(arms, solved_of(others[-1]).deviance())}
        free = unrelated(arms, priors)
        if len(arms.treatments) - 1 < len(free.mean) - len(arms.effects) <= _MOST_UNRELATED:
            solved = network.solver.solve(free, priors, FEWER_DRAWS)
            if all(check.status != "fail" for check in solved.checks):
                yield {"model": f"{kind(network.fit)}, without consistency", **totals(arms, solved.deviance())}

    def blocks() -> list[Block]:
        columns: dict[str, Any] = {"Model": "model", "Residual deviance": _one_decimal("residual_deviance")}
        columns |= {"Parameters (pD)": _one_decimal("pd"), "DIC": _one_decimal("dic")}
        caption = (
            "The fit of this model and of its rivals. A model that fits has a residual deviance near the "
            f"{own['data_points']:,} data points. A lower DIC is better, and a gap under 5 means little."
        )
        poor = [row for row in studies if row["p"] < POOR]
        listed = studies_table("poor_fits", "The studies that fit badly.", poor)
        return [Table("fit", caption, Later(rows), columns), listed, *([] if poor else ["No study fits badly."])]

    def concerns() -> Iterator[str]:
        total, points = own["residual_deviance"], own["data_points"]
        cause = "The data may hold an error" + ("" if priors["tau"] else ", or the effects may vary between studies")
        if total > _EXCESS * points and chdtrc(points, total) < MISFIT:
            yield (
                f"The model fits badly, so its intervals may be too narrow: the residual deviance is {total:,.1f} on "
                f"{points:,} data points. {cause}."
            )
        elif far := [repr(row["study"]) for row in studies if row["p"] < MISFIT / len(studies)]:
            yield f"The model does not fit the stud{'ies' if far[1:] else 'y'} {listing(far[:5])}. {cause}."

    methods = "Fit was assessed by the residual deviance and the deviance information criterion (DIC)."
    return Section("Fit of the model", Later(blocks), concerns=Later(concerns), methods=methods)
