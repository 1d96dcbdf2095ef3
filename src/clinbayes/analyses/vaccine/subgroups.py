"""Efficacy in subgroups, partially pooled within each factor, and the factor by which to stratify the answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes.analyses.vaccine import fast
from clinbayes.analyses.vaccine.data import Strata, Subgroups
from clinbayes.analyses.vaccine.panel import JEFFREYS, at_equal_time
from clinbayes.core.checks import Check
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.core.text import listing
from clinbayes.plots import Axis, Intervals, Panel, Plot, Rule
from clinbayes.reports.report import Block, Figure, Report, Row, Section, Table, interval_cell
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.estimates import estimates_table
from clinbayes.workflow.parts.model import model_section
from clinbayes.workflow.quantities import Quantity

# The usual change-in-estimate rule: a factor confounds if stratifying by it changes the rate ratio by 10%.
CONFOUNDING = np.log(1.1)


def confounders(data: Subgroups) -> list[str]:
    """The factors that confound the plain sums, the strongest first."""
    changes = {
        name: abs(fast.mantel_haenszel(strata)[0] - fast.mantel_haenszel(Strata.of(*strata.arms))[0])
        for name, strata in data.by_factor().items()
        if strata.cases.any()
    }
    return sorted((name for name in changes if changes[name] > CONFOUNDING), key=changes.__getitem__, reverse=True)


def stratifying_factor(data: Subgroups) -> str:
    """The strongest confounder, or with none the factor that holds most cases. Factors cannot be crossed."""
    strata = data.by_factor()
    return next(iter(confounders(data)), None) or max(strata, key=lambda name: strata[name].cases.sum())


def with_subgroups(overall: Report, data: Subgroups, pooled: Fit, cases: int, threshold: float) -> Report:
    """Add the subgroups' fit to the report on the overall efficacy, which rests on so many ``cases``."""

    def on_display() -> tuple[list[Section], list[Check]]:
        sections, checks = overall.on_display() if overall.on_display else ((), ())
        shown = model_section(pooled, title="Model for the subgroups", figure="subgroups_dag")
        guard = pooled.guard(pooled) if pooled.guard else ()
        return [*sections, shown], [*checks, *(check.about("subgroups") for check in guard)]

    assert overall.posterior is not None
    method = f"{overall.method} Subgroups by {pooled.posterior.method}"
    marginals = {"efficacy": overall.posterior["efficacy"], **pooled.posterior.marginals}
    return replace(
        overall,
        sections=[*overall.sections, _section(data, pooled, cases, threshold)],
        method=method,
        checks=[*overall.checks, *pooled.posterior.checks],
        posterior=replace(pooled.posterior, method=method, marginals=marginals),
        on_display=on_display,
    )


def with_second_opinion(report: Report, pooled: Fit) -> Report:
    """Add a general engine's fit of the subgroups' PyMC model."""
    from clinbayes.workflow.parts.engines import second_opinion_section

    section, checks = second_opinion_section(pooled, pooled.posterior.names("log_ratio", "mu", "tau"))
    blocks = [replace(each, name="subgroups_engines") if isinstance(each, Table) else each for each in section.blocks]
    added = [check.about("subgroups") for check in checks if "agrees" in check.name]
    sections = [*report.sections, Section("Second opinion on the subgroups", blocks)]
    return replace(report, sections=sections, checks=[*report.checks, *added])


def _section(data: Subgroups, pooled: Fit, cases: int, threshold: float) -> Section:
    settings, priors = pooled.settings, pooled.priors
    notes = [
        f"The subgroups of {name!r} hold {strata.cases.sum():,} cases, not {cases:,}: check that they do not overlap."
        for name, strata in data.by_factor().items()
        if strata.cases.sum() != cases
    ]
    rows = [_row(data, index, pooled.posterior, threshold, settings) for index in range(len(data.names))]
    columns: dict[str, Any] = {"Factor": "factor"} if data.factors[1:] else {}
    columns |= {"Subgroup": "subgroup"}
    columns[f"Cases, {settings.treatment} v {settings.control}"] = "{vaccine_cases} v {control_cases}".format_map
    columns |= {"Alone, %": interval_cell("alone_", 100), "Partially pooled, %": interval_cell(scale=100)}
    columns[f"P(over {100 * threshold:g}%)"] = f"efficacy > {threshold:g}"
    against = f" against {settings.outcome_name}" if settings.outcome_name else ""
    caption = (
        f"The efficacy{against} in each subgroup, with its {settings.label}. The estimate alone is from that "
        "subgroup's cases only, under Jeffreys' prior. The partially pooled one also draws on the other subgroups."
    )
    spreads = [Quantity(f"tau[{name}]", "SD" if name == "all" else f"SD, by {name}") for name in data.factors]
    words = (
        f"Within a factor, the subgroups' log rate ratios are normal, with the priors {priors['mu']} on their "
        f"mean and {priors['tau']} on their SD. With few subgroups or few cases, the SD depends mostly on its prior."
    )
    table = Table("subgroups", caption, rows, columns)
    figure = Figure("subgroups", caption, lambda: _forest(rows, data.labels, threshold, f"Efficacy{against}"))
    methods = (
        "We partially pooled the subgroups of each factor, taking their log rate ratios as normal, with the priors "
        f"{priors['mu']} on the mean and {priors['tau']} on the SD."
    )
    blocks: list[Block] = [
        table,
        figure,
        words,
        estimates_table(pooled, spreads, "factors", "The SD of the log rate ratio between subgroups (tau)."),
    ]
    return Section("Subgroups", [*notes, *blocks], methods=methods)


def unadjusted(data: Subgroups, factor: str | None) -> list[str]:
    """A concern if the overall efficacy, stratified by ``factor`` or by none, leaves a confounder out."""
    others = [name for name in confounders(data) if name != factor]
    if not others:
        return []
    which = listing(map(repr, others)) if data.factors[1:] else "the subgroups"
    advice = (
        "Adjusting for several factors needs the counts for each combination of them."
        if factor
        else "An analysis of the subgroups alone, without the arms' totals, gives a stratified efficacy."
    )
    return [f"The efficacy is not adjusted for {which}, although that changes the rate ratio by over 10%. {advice}"]


def _row(data: Subgroups, index: int, pooled: Posterior, threshold: float, settings: Settings) -> Row:
    stratum = data.strata.take([index])
    alone = fast.solve(stratum, at_equal_time(JEFFREYS, stratum.time_ratio))["efficacy"]
    efficacy = pooled[f"efficacy[{data.labels[index]}]"]
    return {
        "factor": data.factors[data.factor[index]],
        "subgroup": data.names[index],
        "vaccine_cases": stratum.arms[0].cases,
        "control_cases": stratum.arms[1].cases,
        **alone.summary(settings.level, settings.interval).row("alone_"),
        **efficacy.summary(settings.level, settings.interval).row(),
        f"efficacy > {threshold:g}": efficacy.probability(above=threshold),
    }


def _forest(rows: Sequence[Row], labels: Sequence[str], threshold: float, title: str) -> Plot:
    place = np.arange(len(rows))
    alone, pooled = (
        np.array([[row[kind + end] for row in rows] for end in ("median", "lower", "upper")]) for kind in ("alone_", "")
    )
    marks = [
        Rule(threshold, label=f"{100 * threshold:g}% efficacy"),
        Intervals(place - 0.17, *alone, colour="grey", label="Alone"),
        Intervals(place + 0.17, *pooled, label="Partially pooled"),
    ]
    left = min(max(alone.min(), -1), pooled.min(), threshold) - 0.05
    y = Axis(limits=(len(rows) - 0.4, -0.6), ticks=dict(enumerate(labels)))
    return Plot([Panel(marks, Axis(title, percent=True, limits=(left, 1.01)), y)], height=0.9 + 0.32 * len(rows))
