"""The report on rates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clinbayes.analyses.rates.data import Units
from clinbayes.analyses.rates.figures import figures
from clinbayes.analyses.rates.model import model
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Empirical, Probability
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.core.text import listing, number, percent
from clinbayes.priors import Normal
from clinbayes.reports.blocks import either_side, estimates_table
from clinbayes.reports.report import Block, Code, Report, Row, Section, Table, interval_cell
from clinbayes.teaching.graphs import dag_figure
from clinbayes.workflow import comparison
from clinbayes.workflow.comparison.sensitivity import Priors, prior_blocks, sensitivity_table
from clinbayes.workflow.comparison.units import MAX_NAMED

_SURE = 0.95  # the probability at which the answer names a unit


def write(
    units: Units, priors: Priors, fits: Mapping[str, Posterior], benchmark: float | None, settings: Settings
) -> Report:
    """The first fit is the primary one."""
    from clinbayes.workflow.diagnostics import diagnostics_section

    fit = next(iter(fits.values()))
    scale, sign, mark = (100, "%", ", %") if units.binomial else (1, "", "")
    linked = "log odds" if units.binomial else "log rate"
    labels = {"population": "Typical rate", "new_unit": "A new unit's rate", "sigma": f"sigma (sd of the {linked})"}
    estimates = {name: fit.summary(name, settings.level, settings.interval) for name in labels}
    target = "the typical rate" if benchmark is None else f"the benchmark of {scale * benchmark:.6g}{sign}"
    replicated, expected = _replicate(units, fit, settings)
    rows = _rows(units, fit, expected, benchmark, settings)
    results: list[Block] = [
        f"Rates are {units.measure}, in {len(rows):,} units with {units.events.sum():,.0f} events"
        f"{', adjusted to the average of the covariates' if units.terms else ''}. The typical rate is the median "
        "of the population of units.",
        *([" ".join(units.notes)] if units.notes else []),
        estimates_table({labels[name]: summary for name, summary in estimates.items()}),
    ]
    probabilities: dict[str, Probability] = {}
    if benchmark is not None:
        probabilities = {
            k: p for name in ("population", "new_unit") for k, p in either_side(name, fit[name], [benchmark]).items()
        }
        before = priors["sigma"].expect(lambda sigma: _prior_above(priors, sigma, units.link(benchmark)))
        after = fit.probability("new_unit", above=benchmark)
        results.append(f"A new unit exceeds {target} with probability {after}; before the data, {percent(before)}.")
    if units.terms:
        results.append(_coefficients(units, fit, settings))
    headings = {"population": f"Typical rate{mark}", "new_unit": f"New unit{mark}", "sigma": "sigma"}
    others, checks = sensitivity_table(fits, headings, settings, {"population": scale, "new_unit": scale})
    listed, whole = _unit_tables(units, rows, target, settings)
    return Report(
        "Rates by unit",
        f"The typical rate{'' if units.binomial else f' of {units.measure}'} is "
        f"{estimates['population'].text(scale, sign)}, and a new unit's is {estimates['new_unit'].text(scale, sign)}. "
        f"Units at least {_SURE:.0%} likely to be above {target}: {_named(rows, above=True)}. "
        f"As likely to be below it: {_named(rows, above=False)}."
        + " There were no events at all, so these rates rest on the prior, and even their upper limits depend on it."
        * (not units.events.any()),
        [
            Section("Result", results, concerns=units.concerns),
            Section("Units", [listed, *figures(units, fit, rows, benchmark, settings)]),
            Section("Priors", [*_priors(units, fit, priors, linked), others]),
            Section("Fit of the model", [replicated]),
            *whole,
            Section(
                "Model",
                [
                    "Sampled after a change of variables that leaves the posterior as it is.",
                    Code.of(model),
                    dag_figure(lambda: model(units, priors)),
                ],
                True,
            ),
            diagnostics_section(fit, [*priors, "rate"]),
        ],
        settings,
        fit.method,
        estimates,
        probabilities,
        {"likelihood": "binomial" if units.binomial else "poisson", "benchmark": benchmark, "priors": priors},
        [*fit.checks, *checks],
        fit,
        reading=units.reading,
    )


def _prior_above(priors: Priors, sigma: Array, cut: float) -> Array:
    """P(mu + sigma z > cut) under the prior of mu, for each sigma."""
    return Normal(0, 1).expect(lambda z: priors["mu"].sf(cut - sigma[:, None] * z))


def _named(rows: Sequence[Row], above: bool) -> str:
    names = [row["unit"] for row in rows if (row["p_above"].value if above else 1 - row["p_above"].value) >= _SURE]
    if len(names) > 5:
        return f"{len(names):,} units"
    return listing(names or ["none"])


def _rows(units: Units, fit: Posterior, expected: Array, benchmark: float | None, settings: Settings) -> list[Row]:
    draws = fit.values["rate"]
    above = np.mean(fit.values["effect"] > 0 if benchmark is None else draws > benchmark, axis=(0, 1))
    events, size = units.by_unit(units.events), units.by_unit(units.size)
    parts = comparison.summary_rows(draws, settings), comparison.rank_rows(draws, settings.level)
    return [
        {
            "unit": name,
            "events": int(events[i]),
            **({"total": int(size[i])} if units.binomial else {"exposure": size[i]}),
            "crude": events[i] / size[i],
            "expected": expected[i],
            **summary,
            **rank,
            "p_above": Probability(float(above[i]), resolution=0.001),
        }
        for i, (name, summary, rank) in enumerate(zip(units.names, *parts, strict=True))
    ]


def _unit_tables(units: Units, rows: Sequence[Row], target: str, settings: Settings) -> tuple[Table, list[Section]]:
    """The table to show first and, if that is only the extremes, a section with every unit."""
    scale, mark, size = (100, ", %", "total") if units.binomial else (1, "", "exposure")
    columns: dict[str, Any] = {"Unit": "unit", "Events": "events", size.capitalize(): size}
    columns |= {"Expected": "expected"} if units.terms else {}
    columns[f"Crude{mark}"] = lambda row: number(scale * row["crude"])
    columns[f"{'Adjusted' if units.terms else 'Shrunken'}{mark}"] = interval_cell(scale=scale)
    columns |= {"Rank": comparison.rank_cell, "P(above)": "p_above"}
    caption = (
        f"Medians, each with its {settings.label}. Rank 1 is the lowest rate, and ranks' intervals are equal-tailed. "
        f"P(above) is the probability of exceeding {target}."
    )
    whole = Table("units", caption, rows, columns)
    if len(rows) <= MAX_NAMED:
        return whole, []
    ordered = sorted(rows, key=lambda row: -row["median"])
    caption = f"The ten highest and ten lowest; --report and --json hold all {len(rows):,}. {caption}"
    return Table("extremes", caption, ordered[:10] + ordered[-10:], columns), [Section("All units", [whole], True)]


def _coefficients(units: Units, fit: Posterior, settings: Settings) -> Table:
    draws = fit.values["log_ratio"]
    rows = []
    for i, term in enumerate(units.terms):
        law = Empirical(draws[..., i])
        rows.append(
            {
                "term": term,
                **law.summary(settings.level, settings.interval).row(),
                "p_positive": law.probability(above=0),
            }
        )
    ratio = "odds ratio" if units.binomial else "rate ratio"

    def exponentiated(row: Row) -> str:
        return interval_cell()({key: np.exp(min(row[key], 700)) for key in ("median", "lower", "upper")})

    columns: dict[str, Any] = {"Covariate": "term", f"Log {ratio}": interval_cell(), ratio.capitalize(): exponentiated}
    caption = "A numeric covariate's effect is for one more of its own units."
    return Table("coefficients", caption, rows, columns | {"P(ratio > 1)": "p_positive"})


def _priors(units: Units, fit: Posterior, priors: Priors, linked: str) -> list[Block]:
    meanings = {"mu": f"Typical {linked}", "sigma": "Its sd between units", "coefficients": "Per category or sd"}
    scale, sign = (100, "%") if units.binomial else (1, "")
    low, high = (number(scale * units.rate(end)) + sign for end in priors["mu"].interval())
    return [
        "By default mu is centred on the pooled rate, with half an event added, and sigma allows anything from equal "
        f"rates to very different ones. The priors in force put the typical rate between {low} and {high}, with the "
        f"weight of about {number(priors['mu'].spread ** -2, 2)} events, and let a unit one sd up have as much as "
        f"{number(np.exp(min(priors['sigma'].ppf(0.95), 700)), 2)} times the typical {linked[4:]} (both at 95%).",
        *prior_blocks(fit, priors, meanings),
    ]


def _replicate(units: Units, fit: Posterior, settings: Settings) -> tuple[Table, Array]:
    """Check against new units of the same sizes and case mix. Also each unit's expected events if it were typical."""
    rng = settings.rng()
    draws = fit.resample(1000, rng)
    size = units.by_unit(units.size)
    expected, again = np.zeros(len(size)), np.empty((1000, len(size)))
    for i, (mu, sigma) in enumerate(zip(draws["mu"], draws["sigma"], strict=True)):
        typical = mu + (units.design @ draws["coefficients"][i] if units.terms else 0)
        expected += units.by_unit(units.size * units.rate(typical)) / len(again)
        rate = units.rate(typical + rng.normal(0, sigma, len(size))[units.unit])
        again[i] = units.by_unit(units.simulate(rate, units.size, rng))
    statistics: dict[str, Any] = {
        "Units with no event": lambda crude: np.sum(crude == 0, axis=-1),
        "Lowest crude rate": lambda crude: crude.min(axis=-1),
        "Median crude rate": lambda crude: np.median(crude, axis=-1),
        "Highest crude rate": lambda crude: crude.max(axis=-1),
    }
    pairs = {label: (f(units.by_unit(units.events) / size), f(again / size)) for label, f in statistics.items()}
    return comparison.predictive_table(pairs, settings), expected
