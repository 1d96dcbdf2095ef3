"""The findings for repeated measures: the effect at each visit, and jump to reference."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes.analyses.trial.comparison import Comparison
from clinbayes.analyses.trial.patients.averages import of_averages
from clinbayes.analyses.trial.patients.findings import Findings
from clinbayes.analyses.trial.patients.visits import RepeatedMeasures
from clinbayes.core.arrays import Array
from clinbayes.core.posterior import Posterior
from clinbayes.core.progress import stage
from clinbayes.core.text import capital
from clinbayes.engines.regression import Values, in_chunks
from clinbayes.plots import Axis, Intervals, Line, Mark, Panel, Plot, Rule
from clinbayes.reports.report import Block, Figure, Row, Table, interval_cell
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.sensitivity import CHANGE
from clinbayes.workflow.randomised.missing import assumption

_MOST_IMPUTED, _FEWEST_IMPUTED, _CELLS = 8000, 1000, 20_000_000  # data sets; and their patients' visits in all
_REPLICATES = 8
_BY_VISIT = (
    "The effects of the arms and of any baseline value differed by visit, and the last visit was the primary one."
)
_JUMPED = (
    "We also analysed the last visit by multiple imputation under jump to reference (Carpenter et al., J Biopharm Stat "
    "2013;23:1352)."
)


def of_visits(regression: RepeatedMeasures, comparisons: Sequence[Comparison], fit: Fit) -> Findings:
    """The findings at the last visit, and those of the other visits."""
    data, rows = regression.data, list(_visit_rows(regression, comparisons, fit))
    columns: dict[str, Any] = {"Arm": "arm"} if comparisons[1:] else {}
    labels = dict(zip(data.visits, data.visit_labels, strict=True))
    columns["Visit"] = lambda row: labels[row["visit"]]
    columns |= {"Patients seen": "patients", f"Difference ({fit.settings.label})": interval_cell()}
    question = comparisons[0].question
    columns[f"Probability of {question.conclusion(question.harmful)}"] = "p_below" if question.harmful else "p_above"
    table = Table("visits", f"The difference from {data.arm.levels[0]} at each visit.", rows, columns)
    caption = f"{capital(data.endpoint)}: the difference at each visit, with its {fit.settings.label}."
    figure = Figure("visits", caption, lambda: _plot(rows, data.visit_labels, comparisons))
    found = replace(
        of_averages(regression, comparisons, fit), blocks=[table, figure], figure="visits", methods=_BY_VISIT
    )
    return _with_jump_to_reference(found, regression, comparisons, fit) if regression.unseen.any() else found


def _visit_rows(regression: RepeatedMeasures, comparisons: Sequence[Comparison], fit: Fit) -> Iterator[Row]:
    data = regression.data
    for index, each in enumerate(comparisons):
        seen = (~np.isnan(data.outcome[np.isin(data.arm.codes, [0, index + 1])])).sum(axis=0)
        for place, visit in enumerate(data.visits):
            difference = fit.posterior[f"md_by_visit[{place}, {index}]"]
            summary = difference.summary(fit.settings.level, fit.settings.interval).row()
            yield {
                "arm": each.arm,
                "visit": visit,
                "patients": int(seen[place]),
                **summary,
                "p_below": difference.probability(below=0),
                "p_above": difference.probability(above=0),
            }


def _plot(rows: Sequence[Row], visits: Sequence[str], comparisons: Sequence[Comparison]) -> Plot:
    marks: list[Mark] = [Rule(0, vertical=False, label="No effect")]
    for index, each in enumerate(comparisons):
        bars = np.array([[row[key] for key in ("median", "lower", "upper")] for row in rows if row["arm"] == each.arm])
        median, lower, upper = bars.T
        places = np.arange(len(visits)) + 0.08 * (index - (len(comparisons) - 1) / 2)
        marks += [
            Line(places, median, colour=index),
            Intervals(places, median, lower, upper, horizontal=False, colour=index, label=each.arm),
        ]
    x = Axis("Visit", limits=(-0.5, len(visits) - 0.5), ticks=dict(enumerate(visits)))
    y = Axis(f"Difference from {comparisons[0].control}{comparisons[0].units and ', '}{comparisons[0].units}")
    return Plot([Panel(marks, x, y)], height=3.2)


def _with_jump_to_reference(
    found: Findings, regression: RepeatedMeasures, comparisons: Sequence[Comparison], fit: Fit
) -> Findings:
    jumped, rows, values, concerns = jump_to_reference(regression, fit), [], {}, []
    for index, each in enumerate(comparisons):
        summary = jumped.summary(f"md[{index}]", fit.settings.level, fit.settings.interval)
        values[f"jump_to_reference{each.suffix}"] = summary
        event, conclusion = each.claim(fit)
        stated, changed = each.probability(event, fit), event.probability(summary.distribution)
        for name, result, chance in (
            ("Missing at random", each.quantity.summary(fit), stated),
            ("Jump to reference", summary, changed),
        ):
            rows.append({"arm": each.arm, "assumption": name, **result.row(), "of": conclusion, "probability": chance})
        if stated.value >= each.question.certainty and changed.value < stated.value - CHANGE:
            concerns.append(
                f"If patients who left {each.arm} lost its effect, the probability of {conclusion} would fall from "
                f"{stated} to {changed}."
            )
    columns: dict[str, Any] = {"Arm": "arm"} if comparisons[1:] else {}
    columns |= {"Assumption": "assumption", f"Difference ({fit.settings.label})": interval_cell()}
    columns |= {"Conclusion": "of", "Probability": "probability"}
    caption = (
        f"Under jump to reference, a patient who leaves a treatment has from then on the mean of "
        f"{comparisons[0].control}. The last visit is imputed many times, and each completed trial is analysed by "
        "analysis of covariance."
    )
    missing: list[Block] = [assumption(regression), Table("jump_to_reference", caption, rows, columns)]
    methods = f"{found.methods} {_JUMPED}"
    return replace(found, missing=missing, values=values, concerns=[*found.concerns, *concerns], methods=methods)


@stage("Imputing the missing visits")
def jump_to_reference(regression: RepeatedMeasures, fit: Fit) -> Posterior:
    """The difference ``md`` for each arm, by multiple imputation (Carpenter et al. 2013, J Biopharm Stat 23:1352).

    Each completed trial gives one draw from its own posterior, which amounts to Rubin's rules.
    """
    data, rng = regression.data, fit.settings.rng()
    count = int(np.clip(_CELLS // data.outcome.size, _FEWEST_IMPUTED, _MOST_IMPUTED)) // _REPLICATES * _REPLICATES
    treatments = len(data.arm.levels) - 1
    x = np.column_stack([term.x for term in regression.predictor.terms if not term.groups])
    solver, df = np.linalg.pinv(x), max(len(x) - np.linalg.matrix_rank(x), 1)
    spread = np.linalg.cholesky(solver[:treatments] @ solver[:treatments].T)
    centres = [term for term in regression.predictor.terms if term.groups]

    def analysed(values: Values) -> Array:
        completed = _completed(regression, values, rng) - sum(term.of(values)[:, term.x] for term in centres)
        coefficients = completed @ solver.T
        variance = ((completed - coefficients @ x.T) ** 2).sum(axis=1) / rng.chisquare(df, len(completed))
        noise = rng.standard_normal((len(completed), treatments)) @ spread.T
        return coefficients[:, :treatments] + np.sqrt(variance)[:, None] * noise

    draws = in_chunks(analysed, fit.posterior.resample(count, rng), data.outcome.size)
    points = draws.reshape(_REPLICATES, -1, treatments)
    return Posterior("Multiple imputation.", {"md": points}, np.ones(points.shape[:2]))


def _completed(regression: RepeatedMeasures, values: Values, rng: np.random.Generator) -> Array:
    """The last visit, shaped (point, patient). A missing one follows earlier residuals, around the control's mean."""
    eta, covariance = regression.predictor.at(values), regression.covariance(values)
    effects = np.pad(values[regression.effect].reshape(len(eta), -1), ((0, 0), (1, 0)))
    completed = np.tile(regression.final, (len(eta), 1))
    for rows, visits in regression.patterns:
        if regression.visits - 1 in visits:
            continue
        residuals = (regression.outcome[rows].T - regression.means(eta[:, rows], values, rows))[:, visits]
        with_last = covariance[:, visits, -1:]
        slopes = np.linalg.solve(covariance[:, visits][:, :, visits], with_last)
        sd = np.sqrt(covariance[:, -1, -1:] - (slopes * with_last).sum(axis=1))
        on_control = eta[:, rows] - effects[:, regression.data.arm.codes[rows]]
        completed[:, rows] = rng.normal(on_control + (slopes * residuals).sum(axis=1), sd)
    return completed
