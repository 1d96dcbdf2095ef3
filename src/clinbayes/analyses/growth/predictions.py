"""The tables of each subject's line, and of predictions for the population and for known and new subjects."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from clinbayes.analyses.growth.data import Visits
from clinbayes.analyses.growth.subjects import curves
from clinbayes.core.arrays import Array
from clinbayes.reports.report import Block, Later, Row, Section, Table, interval_cell
from clinbayes.workflow.comparison import summary_rows
from clinbayes.workflow.fit import Fit

_SUBJECTS_AT_ONCE = 250  # to bound memory
_TIME: dict[str, Any] = {"Time": lambda row: f"{row['time']:.10g}"}
_PREDICTED = {"Subject's curve": interval_cell("curve_"), "A measurement": interval_cell()}


def subjects_table(visits: Visits, fit: Fit) -> Table:
    """Each subject's level and slope."""

    def summaries(name: str) -> Iterator[dict[str, float]]:
        for block in _blocks(visits):
            yield from summary_rows(fit.posterior.values[f"subject_{name}"][..., block], fit.settings, f"{name}_")

    def rows() -> Iterator[Row]:
        parts = zip(visits.names, visits.counts.tolist(), summaries("level"), summaries("slope"), strict=True)
        return ({"subject": name, "measurements": count, **level, **slope} for name, count, level, slope in parts)

    columns: dict[str, Any] = {"Subject": "subject", "Measurements": "measurements"}
    columns |= {"Level": interval_cell("level_"), "Slope": interval_cell("slope_")}
    return Table("subjects", f"Medians, each with its {fit.settings.label}.", Later(rows), columns)


def predictions_table(visits: Visits, fit: Fit, at: Array) -> Table:
    """Each known subject's predictions."""

    def rows() -> Iterator[Row]:
        for time in at:
            for block in _blocks(visits):
                predicted = _predicted(fit, curves(visits, fit.posterior, "subject", time, block))
                for name, row in zip(visits.names[block], predicted, strict=True):
                    yield {"subject": name, "time": time, **row}

    return Table("predictions", _caption(fit), Later(rows), {"Subject": "subject"} | _TIME | _PREDICTED)


def new_subject_section(visits: Visits, fit: Fit, at: Array) -> Section:
    """The population's mean, and predictions for a subject who is not in the data."""
    means = summary_rows(curves(visits, fit.posterior, "population", at), fit.settings, "population_")
    predicted = _predicted(fit, curves(visits, fit.posterior, "new", at))
    rows = [{"time": time, **new, **mean} for time, new, mean in zip(at, predicted, means, strict=True)]
    columns = _TIME | {"Population's mean": interval_cell("population_")} | _PREDICTED
    blocks: list[Block] = [Table("new_subject", _caption(fit), rows, columns)]
    if outside := [f"{time:.10g}" for time in at if not visits.time.min() <= time <= visits.time.max()]:
        blocks.append(f"Outside the times seen ({', '.join(outside)}), predictions rest on the curve's shape alone.")
    return Section("The population, and a new subject", blocks)


def _blocks(visits: Visits) -> list[slice]:
    return [slice(start, start + _SUBJECTS_AT_ONCE) for start in range(0, len(visits.names), _SUBJECTS_AT_ONCE)]


def _predicted(fit: Fit, curve: Array) -> list[Row]:
    """Summaries of a measurement, and of the curve that it is about."""
    sigma = fit.posterior.values["sigma"].reshape(-1, 1)
    noise = np.random.default_rng([fit.settings.seed, 3]).normal(0, sigma)
    measured, true = summary_rows(curve + noise, fit.settings), summary_rows(curve, fit.settings, "curve_")
    return [measurement | value for measurement, value in zip(measured, true, strict=True)]


def _caption(fit: Fit) -> str:
    return f"Predicted medians, each with its {fit.settings.label}. A measurement adds noise to its subject's curve."
