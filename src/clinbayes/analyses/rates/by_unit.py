"""Each unit's estimate, rank and probabilities."""

from typing import Any

import numpy as np

from clinbayes.analyses.rates.data import Units
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Probability
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.core.text import capital
from clinbayes.engines.hierarchy import Hierarchy
from clinbayes.reports.report import Row, Section, Table, interval_cell, number_cell
from clinbayes.workflow.comparison.units import MAX_NAMED, rank_cell, rank_rows, summary_rows
from clinbayes.workflow.fit import Fit

_RESOLUTION = 0.001
_DRAWS_FOR_EXPECTED = 1000
_EXTREMES = 10

type Columns = dict[str, Array]


def unit_rows(units: Units, fit: Fit, benchmark: float | None) -> list[Row]:
    """The rows of the table ``units``. They have ``p_outlier`` only if the model has."""
    posterior, settings = fit.posterior, fit.settings
    if isinstance(posterior, Hierarchy):
        summaries, chances = _integrated(units, posterior, benchmark, settings)
    else:
        summaries, chances = _drawn(posterior, benchmark, settings)
    ranks = rank_rows(posterior.values["rate" if fit.own else "effect"], settings.level)
    events, size, expected = units.by_unit(units.events), units.by_unit(units.size), _expected(units, fit)
    return [
        {
            "unit": name,
            "events": int(events[i]),
            **({"total": int(size[i])} if units.binomial else {"exposure": size[i]}),
            "crude": events[i] / size[i],
            "expected": expected[i],
            **summaries[i],
            **ranks[i],
            **{key: Probability(float(chance[i]), resolution=_RESOLUTION) for key, chance in chances.items()},
        }
        for i, name in enumerate(units.names)
    ]


def _integrated(
    units: Units, posterior: Hierarchy, benchmark: float | None, settings: Settings
) -> tuple[list[dict[str, float]], Columns]:
    each = posterior.units
    table = each.effects.summaries(settings.level, settings.interval, units.rate)
    summaries = [dict(zip(("median", "lower", "upper", "mean", "sd"), row, strict=True)) for row in table.T.tolist()]
    chances = {"p_above": each.above_mu if benchmark is None else each.effects.above(units.link(benchmark))}
    return summaries, chances | ({"p_outlier": each.outlying} if "p_outlier" in posterior.values else {})


def _drawn(posterior: Posterior, benchmark: float | None, settings: Settings) -> tuple[list[dict[str, float]], Columns]:
    rates = posterior.values["rate"]
    target = posterior.values["population"][..., None] if benchmark is None else benchmark
    chances = {"p_above": np.mean(rates > target, axis=(0, 1)) + np.mean(rates == target, axis=(0, 1)) / 2}
    if "p_outlier" in posterior.values:
        chances["p_outlier"] = posterior.values["p_outlier"].mean(axis=(0, 1))
    return summary_rows(rates, settings), chances


def _expected(units: Units, fit: Fit) -> Array:
    """Each unit's events if it were typical."""
    if "expected" in fit.posterior.values:
        return fit.posterior.resample(_DRAWS_FOR_EXPECTED, fit.settings.rng())["expected"].mean(axis=0)
    return units.by_unit(units.size) * fit.posterior.values["population"].mean()


def unit_tables(units: Units, rows: list[Row], target: str, settings: Settings) -> tuple[Table, list[Section]]:
    """The table to show first and, if that is only the extremes, a section with every unit."""
    scale, mark, size = (100, ", %", "total") if units.binomial else (1, "", "exposure")
    columns: dict[str, Any] = {units.noun.capitalize(): "unit", capital(units.outcome): "events"}
    columns[units.size_heading] = lambda row: f"{units.per * row[size]:,.10g}"
    columns |= {"Expected": number_cell("expected")} if units.terms else {}
    columns[f"Crude{mark}"] = number_cell("crude", scale)
    columns[f"Estimate{mark}"] = interval_cell(scale=scale)
    columns |= {"Rank": rank_cell, "P(above)": "p_above"}
    caption = (
        f"Each {units.noun}'s crude and estimated rate of {units.measure}, and its rank, "
        f"with {settings.label}s. Rank 1 is the lowest rate. "
        f"P(above) is the probability that the true rate exceeds {target}."
    )
    if units.terms:
        caption += (
            f" Estimates are for the average patient, and Expected is the count if the {units.noun} were typical, "
            "given its own patients."
        )
    if "p_outlier" in rows[0]:
        columns["P(outlier)"] = "p_outlier"
        caption += f" P(outlier) is the probability that the {units.noun} is not from the same population as the rest."
    whole = Table("units", caption, rows, columns)
    if len(rows) <= MAX_NAMED:
        return whole, []
    ordered = sorted(rows, key=lambda row: -row["median"])
    caption = f"The {_EXTREMES} highest and the {_EXTREMES} lowest of {len(rows):,}. {caption}"
    extremes = Table("extremes", caption, ordered[:_EXTREMES] + ordered[-_EXTREMES:], columns)
    return extremes, [Section(f"All {units.nouns}", [whole], detail=True)]
