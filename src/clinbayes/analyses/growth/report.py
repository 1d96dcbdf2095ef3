"""The report on growth."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from clinbayes.analyses.growth.data import Visits
from clinbayes.analyses.growth.figures import figures
from clinbayes.analyses.growth.model import curves, model
from clinbayes.core.arrays import Array
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.core.text import percent
from clinbayes.reports.blocks import either_side, estimates_table
from clinbayes.reports.report import Block, Code, Report, Row, Section, Table, interval_cell
from clinbayes.teaching.graphs import dag_figure
from clinbayes.workflow.comparison import predictive_table, summary_rows
from clinbayes.workflow.comparison.sensitivity import Priors, prior_blocks, sensitivity_table
from clinbayes.workflow.comparison.units import MAX_NAMED

_MEANINGS = {
    "level": "Mean value at the centre",
    "slope": "Mean slope at the centre",
    "curvature": "Coefficient of time squared",
    "level_sd": "SD of subjects' levels",
    "slope_sd": "SD of subjects' slopes",
    "correlation": "Between level and slope",
    "sigma": "SD about a subject's curve",
}
_REPLICATES = 500


def write(
    visits: Visits,
    priors: Priors,
    fits: Mapping[str, Posterior],
    quadratic: Posterior | None,
    at: Array,
    settings: Settings,
) -> Report:
    """The first fit is the primary one. ``quadratic`` says whether growth bends, whichever curve was asked for."""
    from clinbayes.workflow.diagnostics import diagnostics_section

    fit, curved = next(iter(fits.values())), "curvature" in priors
    estimates = {name: fit.summary(name, settings.level, settings.interval) for name in _MEANINGS if name in fit.values}
    probabilities = either_side("slope", fit["slope"], [0])
    others, checks = sensitivity_table(fits, {name: name for name in ("slope", "slope_sd", "sigma")}, settings, {})
    bend = ""
    if quadratic:
        probabilities |= either_side("curvature", quadratic["curvature"], [0])
        down, up = probabilities["curvature < 0"], probabilities["curvature > 0"]
        way, sure = ("down", down) if down.value > up.value else ("up", up)
        bend = f" The probability that it curves {way} is {sure}"
        bend += ", so a line misleads: use --curve quadratic." if not curved and sure.value > 0.975 else "."
        checks += [] if curved else [check.about("Quadratic curve") for check in quadratic.checks]
    results: list[Block] = [
        f"{len(visits.time):,} measurements of {len(visits.names):,} subjects, at times from "
        f"{visits.time.min():g} to {visits.time.max():g}. Levels and slopes are at the centre, the mean time of "
        f"{visits.centre:.6g}. Gaps are taken to be unrelated to the unseen values, given those seen.",
        *([" ".join(visits.notes)] if visits.notes else []),
        estimates_table({f"{_MEANINGS[name]} ({name})": summary for name, summary in estimates.items()}),
        f"The probability of a positive slope is {probabilities['slope > 0']}; before the data, "
        f"{percent(priors['slope'].sf(0))}.",
    ]
    if visits.confounded:
        results.append(
            "With few or no subjects measured three times, the data hardly tell sigma from the subjects' sds."
        )
    subjects, rows = _subjects(visits, fit, settings)
    new, known = _predictions(visits, fit, at, settings)
    if outside := [f"{time:.10g}" for time in at if not visits.time.min() <= time <= visits.time.max()]:
        new.append(f"Outside the times seen ({', '.join(outside)}), predictions rest on the curve's shape alone.")
    many = len(rows) > MAX_NAMED
    listed: list[Block] = [f"--report and --json hold the lines and predictions of all {len(rows):,} subjects."] * many
    each = [Section("Each subject", [subjects, known], detail=many)]
    return Report(
        "Growth curves",
        f"On average {visits.value_label!r} changes by {estimates['slope']} per unit of {visits.time_label!r}"
        f"{f', at {visits.centre:.6g}' if curved else ''}.{bend}",
        [
            Section("Result", [*results, *figures(visits, fit, rows, at, settings)], concerns=visits.concerns),
            Section("The population, and a new subject", [*new, *listed]),
            *([] if many else each),
            Section("Priors", [
                "By default the priors are wide and scaled by the spread of the values and times, so that the units "
                "do not matter. The correlation has the LKJ(2) prior, which puts 95% between -0.81 and 0.81.",
                *prior_blocks(fit, priors, _MEANINGS), others]),
            Section("Fit of the model", [_replicate(visits, fit, settings)]),
            *(each if many else []),
            Section("Model", ["NUTS samples the sds and the correlation; the rest is drawn exactly given them.",
                              Code.of(model), dag_figure(lambda: model(visits, priors))], detail=True),
            diagnostics_section(fit, list(dict.fromkeys(["slope", "sigma", *estimates]))),
        ],
        settings,
        fit.method,
        estimates,
        probabilities,
        {"curve": "quadratic" if curved else "linear", "centre": visits.centre, "priors": priors},
        [*fit.checks, *checks],
        fit,
        reading=visits.reading,
    )  # fmt: skip


def _subjects(visits: Visits, fit: Posterior, settings: Settings) -> tuple[Table, list[Row]]:
    levels, slopes = (summary_rows(fit.values[f"subject_{name}"], settings, f"{name}_") for name in ("level", "slope"))
    rows: list[Row] = [
        {"subject": name, "measurements": int(count), **level, **slope}
        for name, count, level, slope in zip(visits.names, visits.counts, levels, slopes, strict=True)
    ]
    columns: dict[str, Any] = {"Subject": "subject", "Measurements": "measurements"}
    columns |= {"Level": interval_cell("level_"), "Slope": interval_cell("slope_")}
    return Table("subjects", f"Medians at the centre, each with its {settings.label}.", rows, columns), rows


def _predictions(visits: Visits, fit: Posterior, at: Array, settings: Settings) -> tuple[list[Block], Table]:
    """For the population and a new subject, and for each known one."""
    noise = fit.values["sigma"].reshape(-1, 1) * settings.rng().standard_normal((fit.values["sigma"].size, 1))

    def rows(whose: str, time: Any) -> list[Row]:
        curve = curves(visits, fit, whose, time)
        parts = summary_rows(curve + noise, settings), summary_rows(curve, settings, "curve_")
        return [measurement | true for measurement, true in zip(*parts, strict=True)]

    population = summary_rows(curves(visits, fit, "population", at), settings, "population_")
    new = [{"time": time, **a, **b} for time, a, b in zip(at, rows("new", at), population, strict=True)]
    known = [
        {"subject": name, "time": time, **row}
        for time in at
        for name, row in zip(visits.names, rows("subject", time), strict=True)
    ]
    when: dict[str, Any] = {"Time": lambda row: f"{row['time']:.10g}"}
    both = {"Subject's curve": interval_cell("curve_"), "A measurement": interval_cell()}
    caption = f"Predicted medians, each with its {settings.label}. A measurement adds noise to its subject's curve."
    return (
        [Table("new_subject", caption, new, when | {"Population's mean": interval_cell("population_")} | both)],
        Table("predictions", caption, known, {"Subject": "subject"} | when | both),
    )


def _replicate(visits: Visits, fit: Posterior, settings: Settings) -> Table:
    """Residuals over sigma are standard normal and independent, if the model holds."""
    rng, draws = settings.rng(), fit.resample(_REPLICATES, settings.rng())
    _, time, squared = visits.powers(visits.time)
    trend, follows = time / time.std(), (np.diff(visits.subject) == 0) / max(1, len(time) - len(visits.names))

    def statistics(residuals: Array) -> tuple[float, ...]:
        squares = residuals**2
        largest, widening = np.sqrt(squares.max()), np.mean(squares * trend)
        return largest, np.mean(squares * residuals), widening, (residuals[1:] * residuals[:-1]) @ follows

    seen, again = [], []
    for i in range(_REPLICATES):
        curve = draws["subject_level"][i, visits.subject] + draws["subject_slope"][i, visits.subject] * time
        curve += draws["curvature"][i] * squared if "curvature" in draws else 0
        seen.append(statistics((visits.value - curve) / draws["sigma"][i]))
        again.append(statistics(rng.standard_normal(len(time))))
    labels = "Largest residual, in sigmas", "Skewness", "Growth of variance with time", "Correlation of neighbours"
    return predictive_table(
        dict(zip(labels, zip(np.transpose(seen), np.transpose(again), strict=True), strict=True)), settings
    )
