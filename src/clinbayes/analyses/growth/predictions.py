"""The tables of each subject's line, and of predictions for the population and for known and new subjects."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from clinbayes.analyses.growth.data import Visits
from clinbayes.analyses.growth.subjects import curves, difference
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Empirical
from clinbayes.core.text import capital
from clinbayes.reports.report import Block, Later, Row, Section, Table, interval_cell
from clinbayes.workflow.comparison import summary_rows
from clinbayes.workflow.fit import Fit

_SUBJECTS_AT_ONCE = 250  # to bound memory
_PREDICTED = {"Subject's curve": interval_cell("curve_"), "A measurement": interval_cell()}


def subjects_table(visits: Visits, fit: Fit) -> Table:
    """Each subject's level and slope."""

    def summaries(name: str) -> Iterator[dict[str, float]]:
        for block in _blocks(visits):
            yield from summary_rows(fit.posterior.values[f"subject_{name}"][..., block], fit.settings, f"{name}_")

    def rows() -> Iterator[Row]:
        parts = zip(visits.names, visits.counts.tolist(), summaries("level"), summaries("slope"), strict=True)
        for group, (name, count, level, slope) in zip(visits.group, parts, strict=True):
            yield {"subject": name, **_group(visits, group), "measurements": count, **level, **slope}

    columns: dict[str, Any] = {"Subject": "subject", **_group_column(visits), "Measurements": "measurements"}
    columns |= {"Level": interval_cell("level_"), "Slope": interval_cell("slope_")}
    caption = (
        f"Each subject's level of {_outcome(visits, fit)} and slope {visits.per_time}, with {fit.settings.label}s."
    )
    return Table("subjects", caption, Later(rows), columns)


def predictions_table(visits: Visits, fit: Fit, at: Array) -> Table:
    """Each known subject's predictions."""

    def rows() -> Iterator[Row]:
        for time in at:
            for block in _blocks(visits):
                predicted = _predicted(fit, curves(visits, fit.posterior, "subject", time, block))
                for name, row in zip(visits.names[block], predicted, strict=True):
                    yield {"subject": name, "time": time, **row}

    return Table(
        "predictions", _caption(visits, fit), Later(rows), {"Subject": "subject"} | _time_column(visits) | _PREDICTED
    )


def new_subject_section(visits: Visits, fit: Fit, at: Array) -> Section:
    """The population's mean, and predictions for a subject who is not in the data."""
    rows: list[Row] = []
    for group in range(len(visits.each_group)):
        means = summary_rows(curves(visits, fit.posterior, "population", at, [group]), fit.settings, "population_")
        predicted = _predicted(fit, curves(visits, fit.posterior, "new", at, [group]))
        parts = zip(at, predicted, means, strict=True)
        rows += [{**_group(visits, group), "time": time, **new, **mean} for time, new, mean in parts]
    whose = "Group's" if visits.groups else "Population's"
    columns = (
        _group_column(visits) | _time_column(visits) | {f"{whose} mean": interval_cell("population_")} | _PREDICTED
    )
    blocks: list[Block] = [Table("new_subject", _caption(visits, fit), rows, columns)]
    blocks += [_differences_table(visits, fit, at)] if visits.groups else []
    if outside := [f"{time:.10g}" for time in at if not visits.time.min() <= time <= visits.time.max()]:
        blocks.append(f"Outside the times seen ({', '.join(outside)}), predictions rest on the curve's shape alone.")
    return Section(f"The {'groups' if visits.groups else 'population'}, and a new subject", blocks)


def _differences_table(visits: Visits, fit: Fit, at: Array) -> Table:
    rows = []
    for group in visits.compared:
        for time, draws in zip(at, difference(visits, fit.posterior, at, group).T, strict=True):
            drawn = Empirical(draws.reshape(fit.posterior.values["sigma"].shape))
            summary = drawn.summary(fit.settings.level, fit.settings.interval).row()
            rows.append({**_group(visits, group), "time": time, **summary, "p_higher": drawn.probability(above=0)})
    columns = _group_column(visits) | _time_column(visits)
    heading = f"Difference, {fit.settings.units}" if fit.settings.units else "Difference"
    columns |= {heading: interval_cell(), "P(higher)": "p_higher"}
    caption = (
        f"The mean of {_outcome(visits, fit)} in each group minus that for {visits.titles[visits.control]}, with its "
        f"{fit.settings.label}. P(higher) is the probability that the difference is above 0."
    )
    return Table("differences", caption, rows, columns)


def _group(visits: Visits, place: int) -> dict[str, str]:
    return {"group": visits.groups[place]} if visits.groups else {}


def _group_column(visits: Visits) -> dict[str, Any]:
    titles = dict(zip(visits.groups, visits.titles, strict=True))
    return {"Group": lambda row: titles[row["group"]]} if visits.groups else {}


def _time_column(visits: Visits) -> dict[str, Any]:
    return {capital(visits.time_label): lambda row: f"{row['time']:.10g}"}


def _outcome(visits: Visits, fit: Fit) -> str:
    return f"{visits.value_label} ({fit.settings.units})" if fit.settings.units else visits.value_label


def _blocks(visits: Visits) -> list[slice]:
    return [slice(start, start + _SUBJECTS_AT_ONCE) for start in range(0, len(visits.names), _SUBJECTS_AT_ONCE)]


def _predicted(fit: Fit, curve: Array) -> list[Row]:
    """Summaries of a measurement, and of the curve that it is about."""
    sigma = fit.posterior.values["sigma"].reshape(-1, 1)
    noise = np.random.default_rng([fit.settings.seed, 3]).normal(0, sigma)
    measured, true = summary_rows(curve + noise, fit.settings), summary_rows(curve, fit.settings, "curve_")
    return [measurement | value for measurement, value in zip(measured, true, strict=True)]


def _caption(visits: Visits, fit: Fit) -> str:
    return (
        f"Predictions of {_outcome(visits, fit)}, each with its {fit.settings.label}. A subject's curve is their true "
        "value, and a measurement adds noise to it."
    )
