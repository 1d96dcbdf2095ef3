"""Efficacy in subgroups, partially pooled within each factor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clinbayes.analyses.vaccine.cases import Arm, efficacy
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Mapped
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.plots import Axis, Intervals, Panel, Plot, Rule
from clinbayes.priors import Beta, Normal, Prior
from clinbayes.reports.blocks import estimates_table
from clinbayes.reports.report import Code, Figure, Row, Section, Table, interval_cell
from clinbayes.tables import Source, read_table
from clinbayes.tables.counts import MAX_TOTAL
from clinbayes.teaching.graphs import dag_figure

ROLES = {
    "subgroup": ["group", "level", "stratum", "category"],
    "factor": ["variable", "characteristic"],
    "vaccine_cases": ["cases_vaccine", "events_vaccine", "vaccine_events", "events_treatment"],
    "vaccine_time": ["time_vaccine", "vaccine_person_time", "vaccine_person_years", "vaccine_time_1000py"],
    "control_cases": ["cases_control", "events_control", "control_events", "placebo_cases", "cases_placebo"],
    "control_time": [
        *("time_control", "control_person_time", "control_person_years", "placebo_time", "time_placebo"),
        *("placebo_person_time", "placebo_person_years", "placebo_time_1000py"),
    ],
}
MAX_SUBGROUPS = 200
MEAN_SD = 4


@dataclass(frozen=True)
class Subgroups:
    """A row for each subgroup; ``cases`` and ``times`` have a column for vaccine, then one for control."""

    names: Sequence[str]
    factors: Sequence[str]
    factor: Array
    cases: Array
    times: Array
    notes: Sequence[str] = ()

    def total(self, factor: int) -> list[Arm]:
        """Both arms, summed over one factor's subgroups."""
        rows = self.factor == factor
        return [Arm(int(self.cases[rows, arm].sum()), float(self.times[rows, arm].sum())) for arm in (0, 1)]


def read(source: Source, columns: Mapping[str, str] | None, sheet: str | None) -> Subgroups:
    """Read and validate the table."""
    table = read_table(source, ROLES, columns, sheet)
    table = table.without_totals("subgroup").without_sums("subgroup", "vaccine_cases", "control_cases")
    table = table.complete(*(role for role in ROLES if role != "factor"))
    if not 2 <= len(table) <= MAX_SUBGROUPS:
        raise InputError(f"{table.name} must have 2 to {MAX_SUBGROUPS} subgroups, not {len(table):,}.")
    factor, factors = table.labels("factor") if table.has("factor") else (np.zeros(len(table), int), ("all",))
    codes, names = table.labels("subgroup")
    pairs = list(zip(factor, codes, strict=True))
    repeated = [pair in pairs[:row] for row, pair in enumerate(pairs)]
    table.refuse(repeated, "subgroup", "appears twice. Merge the rows, or tell them apart in a column 'factor'")
    if table.has("factor"):
        table.refuse(
            np.bincount(factor)[factor] < 2, "factor", "has one subgroup. Check its spelling, or remove the row"
        )
    cases = np.c_[table.counts("vaccine_cases"), table.counts("control_cases")]
    table.refuse(cases.sum(axis=1) > MAX_TOTAL, "vaccine_cases", f"makes over {MAX_TOTAL:,} cases")
    times = np.c_[table.numbers("vaccine_time"), table.numbers("control_time")]
    for role, time in zip(("vaccine_time", "control_time"), times.T, strict=True):
        table.refuse(time <= 0, role, "is not above 0. Give the person-time, or remove the row")
    problem = "is 100 times more or less than the control's person-time. Give both in the same unit"
    table.refuse(np.abs(np.log10(times) @ [1, -1]) > 2, "vaccine_time", problem)
    return Subgroups([names[code] for code in codes], factors, factor, cases.astype(int), times, table.notes)


def model(data: Subgroups, tau_prior: Prior) -> Any:
    """Factors divide the same people, so they share no parameter."""
    import pymc as pm

    with pm.Model(coords={"factor": data.factors, "subgroup": range(len(data.names))}) as pooled:
        mu, tau = pm.Normal("mu", 0, MEAN_SD, dims="factor"), tau_prior.to_pymc("tau", dims="factor")
        log_ratio = pm.Normal("log_ratio", mu[data.factor], tau[data.factor], dims="subgroup")
        log_odds, totals = log_ratio + np.log(data.times[:, 0] / data.times[:, 1]), data.cases.sum(axis=1)
        pm.Binomial("vaccine_cases", totals, logit_p=log_odds, observed=data.cases[:, 0], dims="subgroup")
    return pooled


def sampled_model(data: Subgroups, tau_prior: Prior) -> Any:
    """The same posterior as `model`, with each normal variable measured from its approximate posterior given tau.

    That spares NUTS a funnel at any count.
    """
    import pymc as pm

    def by_factor(values: Any) -> Any:
        return pm.math.zeros(len(data.factors))[factor].inc(values)

    log_times, factor = np.log(data.times[:, 0] / data.times[:, 1]), data.factor
    with pm.Model() as pooled:
        crude = pm.Data("crude", np.log(data.cases + 0.5) @ [1, -1] - log_times)
        variance = pm.Data("variance", (1 / (data.cases + 0.5)).sum(axis=1))
        tau = tau_prior.to_pymc("tau", shape=len(data.factors))
        weight = 1 / (variance + tau[factor] ** 2)

        scale = (by_factor(weight) + MEAN_SD**-2) ** -0.5
        centre = by_factor(weight * crude) * scale**2
        mu = pm.Deterministic("mu", centre + scale * pm.Flat("u", shape=len(data.factors)))
        pm.Potential("mu_prior", pm.math.log(scale) - (mu / MEAN_SD) ** 2 / 2)

        scale, centre = pm.math.sqrt(variance * weight), tau[factor] * weight * (crude - mu[factor])
        z = centre + scale * pm.Flat("v", shape=len(data.names))
        pm.Potential("z_prior", pm.math.log(scale) - z**2 / 2)
        log_ratio = pm.Deterministic("log_ratio", mu[factor] + tau[factor] * z)

        log_odds, totals = log_ratio + pm.Data("log_times", log_times), pm.Data("totals", data.cases.sum(axis=1))
        pm.Potential("binomial", pm.Data("cases", data.cases[:, 0]) * log_odds - totals * pm.math.log1pexp(log_odds))
    return pooled


def sections(
    data: Subgroups, overall: Sequence[Arm], tau_prior: Prior, threshold: float, settings: Settings
) -> tuple[list[Section], Posterior]:
    """Fit the model, and write its part of the report."""
    notes, total = list(data.notes), sum(arm.cases for arm in overall)
    for index, name in enumerate(data.factors):
        if (found := sum(arm.cases for arm in data.total(index))) != total:
            notes.append(
                f"The subgroups of {name!r} hold {found:,} cases, not {total:,}: check that they do not overlap."
            )
    from clinbayes.engines.nuts import sample
    from clinbayes.workflow.diagnostics import diagnostics_section

    fit = sample(sampled_model(data, tau_prior), seed=settings.seed, target_accept=0.9)
    rows: list[Row] = []
    for i, name in enumerate(data.names):
        arms = [Arm(int(cases), time) for cases, time in zip(data.cases[i], data.times[i], strict=True)]
        alone = efficacy(Beta(arms[0].cases + 0.5, arms[1].cases + 0.5), *arms)
        law = _efficacy(fit[f"log_ratio[{i}]"])
        rows.append(
            {"factor": data.factors[data.factor[i]], "subgroup": name}
            | {"vaccine_cases": arms[0].cases, "control_cases": arms[1].cases}
            | alone.summary(settings.level, settings.interval).row("alone_")
            | law.summary(settings.level, settings.interval).row()
            | {f"efficacy > {threshold:g}": law.probability(above=threshold)}
        )
    columns: dict[str, Any] = {"Factor": "factor"} if data.factors[1:] else {}
    columns |= {"Subgroup": "subgroup", "Cases": "{vaccine_cases} v {control_cases}".format_map}
    columns |= {"Alone, %": interval_cell("alone_", 100), "Partially pooled, %": interval_cell(scale=100)}
    columns[f"P(over {100 * threshold:g}%)"] = f"efficacy > {threshold:g}"
    caption = f"Efficacy: medians, each with its {settings.label}. Alone is under Jeffreys' prior."
    spreads = {
        f"tau, {name}": fit.summary(f"tau[{i}]", settings.level, settings.interval)
        for i, name in enumerate(data.factors)
    }
    priors = (
        f"Within a factor, the subgroups' log rate ratios are normal, with mean mu ~ {Normal(0, MEAN_SD)} and sd tau ~ "
        f"{tau_prior}. With few subgroups or few cases, tau is mostly its prior."
    )
    figure = Figure("subgroups", caption, lambda: _forest(rows, threshold))
    return [
        Section(
            "Subgroups",
            [*notes, Table("subgroups", caption, rows, columns), figure, priors, estimates_table(spreads, "factors")],
        ),
        Section(
            "Model for the subgroups",
            [Code.of(model), dag_figure(lambda: model(data, tau_prior), "subgroups_dag")],
            detail=True,
        ),
        diagnostics_section(fit, ["mu", "tau"]),
    ], fit


def _efficacy(log_ratio: Distribution) -> Distribution:
    return Mapped(log_ratio, lambda x: -np.expm1(x), lambda e: np.log1p(-np.minimum(e, 1)), increasing=False)


def _forest(rows: Sequence[Row], threshold: float) -> Plot:
    place = np.arange(len(rows))
    alone, pooled = (
        np.array([[row[kind + end] for row in rows] for end in ("median", "lower", "upper")]) for kind in ("alone_", "")
    )
    marks = [
        Rule(threshold),
        Intervals(place - 0.17, *alone, colour="grey", label="Alone"),
        Intervals(place + 0.17, *pooled, label="Partially pooled"),
    ]
    left = min(max(alone.min(), -1), pooled.min(), threshold) - 0.05
    labels = [row["subgroup"] if row["factor"] == "all" else f"{row['factor']}: {row['subgroup']}" for row in rows]
    y = Axis(limits=(len(rows) - 0.4, -0.6), ticks=dict(enumerate(labels)))
    return Plot([Panel(marks, Axis("Efficacy", percent=True, limits=(left, 1.01)), y)], height=0.9 + 0.32 * len(rows))
