"""The ordinal analysis's report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, softmax

from clinbayes.analyses.ordinal.criticism import by_threshold, proportional_odds
from clinbayes.analyses.ordinal.data import Patients
from clinbayes.analyses.ordinal.model import COVARIATE_PRIOR, fit, model
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Empirical, Mapped
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.core.text import number, p_value
from clinbayes.plots import Axis
from clinbayes.plots.shares import Shares
from clinbayes.priors import Prior
from clinbayes.reports.blocks import (
    before_and_after,
    conflict_warning,
    either_side,
    estimates_table,
    intervals_plot,
    surprise,
)
from clinbayes.reports.report import Block, Code, Figure, Report, Row, Section, Table, interval_cell


def write(given: Patients, priors: Sequence[Prior], thresholds: Sequence[float], settings: Settings) -> Report:
    """The first prior is the primary one, and the first threshold is 1."""
    data = given.occupied()
    posterior = fit(data, priors[0], settings.seed)
    fits = [posterior, *(_under(prior, priors[0], posterior, data, settings) for prior in priors[1:])]
    control, *arms = data.arms
    laws = {f"or[{arm}]": Mapped.exp(posterior[f"log_or[{i}]"]) for i, arm in enumerate(arms)}
    laws = ({"or": laws[f"or[{arms[0]}]"]} if len(arms) == 1 else {}) | laws
    estimates = {name: law.summary(settings.level, settings.interval) for name, law in laws.items()}
    probabilities = {k: p for name, law in laws.items() for k, p in either_side(name, law, thresholds).items()}

    log_or, weights = _log_or(posterior)
    effects = np.insert(log_or, 0, 0, axis=-1)
    rows: list[Row] = [
        {"arm": arm, **estimates[f"or[{arm}]"].row(), "harm": probabilities[f"or[{arm}] < 1"]}
        | {"superiority": probabilities[f"or[{arm}] > 1"]}
        | {f"or > {x:g}": probabilities[f"or[{arm}] > {x:.10g}"] for x in thresholds[1:]}
        | {"best": Empirical(effects[..., i] - np.delete(effects, i, -1).max(-1), weights).probability(above=0)}
        for i, arm in enumerate(arms, start=1)
    ]
    columns: dict[str, Any] = {
        "Arm": "arm",
        "Odds ratio": interval_cell(),
        "P(superior)": "superiority",
        "P(harm)": "harm",
    }
    columns |= {f"P(OR > {x:g})": f"or > {x:g}" for x in thresholds[1:]} | ({"P(best arm)": "best"} if arms[1:] else {})
    caption = f"Against {control}: medians, each with its {settings.label}. Above 1 favours the arm."
    intervals = {arm: estimates[f"or[{arm}]"] for arm in arms}
    axis = Axis(f"Cumulative odds ratio against {control}", log=True)
    result: list[Block] = [
        Table("arms", caption, rows, columns),
        Figure("odds_ratios", caption, lambda: intervals_plot(intervals, axis, thresholds)),
    ]
    if data.terms:
        slopes = {name: posterior[f"covariate_log_or[{name}]"] for name in data.terms}
        adjusted = {name: Mapped.exp(law).summary(settings.level, settings.interval) for name, law in slopes.items()}
        result.append(replace(estimates_table(adjusted, "covariates"), caption="The covariates' own odds ratios."))
    p, criticism = proportional_odds(data, posterior, settings)
    answer = [
        f"For {arm} against {control}, the {'adjusted ' * bool(data.terms)}odds ratio of a better outcome is "
        f"{intervals[arm]}, and the probability of superiority is {probabilities[f'or[{arm}] > 1']}."
        for arm in arms
    ]
    answer.append(f"The worst level is {given.levels[0]!r} and the best is {given.levels[-1]!r}.")
    if p is not None and p < 0.05:
        answer.append(f"The effect differs between thresholds (p {p_value(p)}): see the check of proportional odds.")
    panel = _priors(data, priors, fits, thresholds, settings)
    primary = [
        row for block in panel if isinstance(block, Table) for row in block.rows if row["prior"] == str(priors[0])
    ]
    answer[-1] += conflict_warning(min(row["conflict_p"] for row in primary))
    sections = [
        Section("Result", result, concerns=given.concerns),
        Section("Data", [*data.notes, *_data(given)]),
        Section("Proportional odds", criticism),
        Section("Priors", panel),
        Section("Model", [Code.of(model)], detail=True),
    ]
    if posterior.sampled:
        from clinbayes.workflow.diagnostics import diagnostics_section

        sections.append(diagnostics_section(posterior, ["log_or", "threshold"]))
    values = {"control": control, "levels": list(given.levels), "prior": priors[0], "proportional_odds_p": p}
    checks = [
        *posterior.checks,
        *(c.about(str(by)) for by, each in zip(priors[1:], fits[1:], strict=True) for c in each.checks),
    ]
    ratios = {"or": lambda values: np.exp(np.minimum(values["log_or"], 700))}
    labelled = replace(posterior.derive(**ratios), dims={"or": ["arm"]}, coords={"arm": arms})
    return Report(
        "Ordinal outcome",
        " ".join(answer),
        sections,
        settings,
        posterior.method,
        estimates,
        probabilities,
        values,
        checks,
        labelled,
        reading=given.reading,
    )


def _log_or(posterior: Posterior) -> tuple[Array, Array | None]:
    """The log odds ratios at an integral's own points with their weights, or else the draws."""
    if posterior.weighted:
        return posterior.weighted.points["log_or"], posterior.weighted.weights
    return posterior.values["log_or"], None


def _under(prior: Prior, primary: Prior, posterior: Posterior, data: Patients, settings: Settings) -> Posterior:
    """The posterior under another prior: the same points reweighted if enough of them still count, else a new fit."""
    log_or, weights = _log_or(posterior)
    before = np.ones(log_or.shape[:2]) if weights is None else weights
    if prior.spread <= primary.spread and primary.support == (-np.inf, np.inf):
        with np.errstate(divide="ignore"):
            weights = softmax(np.log(before) + (prior.logpdf(log_or) - primary.logpdf(log_or)).sum(axis=-1))
        if 1 / (weights**2).sum() >= 2000:
            return Posterior("Reweighted.", {"log_or": log_or}, weights)
    return fit(data, prior, settings.seed)


def _data(data: Patients) -> list[Block]:
    table = data.table
    totals = table.sum(axis=1)
    rows = [
        {"level": level} | {f"n[{arm}]": count for arm, count in zip(data.arms, counts, strict=True)}
        for level, counts in zip(data.levels, table.T, strict=True)
    ]
    columns: dict[str, Any] = {"Level": "level"}
    for arm, total in zip(data.arms, totals, strict=True):
        columns[f"{arm} (n = {total:,})"] = lambda row, k=f"n[{arm}]", n=total: f"{row[k]:,} ({row[k] / n:.1%})"
    bars = Shares(data.arms, data.levels, table / totals[:, None])
    return [
        Table("counts", "Patients at each level, from worst to best.", rows, columns),
        Figure("levels", "Each arm's patients, from the worst level on the left to the best.", lambda: bars),
    ]


def _priors(
    data: Patients, priors: Sequence[Prior], fits: Sequence[Posterior], thresholds: Sequence[float], settings: Settings
) -> list[Block]:
    # Whitehead's (1993) information for the log odds ratio, for each patient of a trial with equal arms.
    table, rows = data.table, []
    information = max(1 - ((table.sum(axis=0) / table.sum()) ** 3).sum(), 1e-12) / 12
    crude, variances = by_threshold(table)
    for i, arm in enumerate(data.arms[1:]):
        # Roughly what the data alone say: the crude log odds ratios, averaged over the thresholds.
        score = np.average(crude[i], weights=1 / variances[i])
        se = np.sqrt(variances[i].min())
        for prior, posterior in zip(priors, fits, strict=True):
            before, after = Mapped.exp(prior), Mapped.exp(posterior[f"log_or[{i}]"])
            row = {"arm": arm, "prior": str(prior), "weight_patients": 1 / (information * prior.spread**2)}
            row["conflict_p"] = surprise(prior, lambda x, y=score, s=se: ndtr(np.array([y - x, x - y]) / s))  # type: ignore[misc]
            row |= before.summary(settings.level).row("prior_") | after.summary(settings.level, settings.interval).row()
            for x in thresholds:
                row |= {f"prior or > {x:g}": before.probability(above=x), f"or > {x:g}": after.probability(above=x)}
            rows.append(row)
    columns: dict[str, Any] = {"Arm": "arm"} if data.arms[2:] else {}
    columns |= {"Prior on log OR": "prior", "Weight in patients": lambda row: number(row["weight_patients"], 2)}
    columns |= {"OR before": interval_cell("prior_"), "OR after": interval_cell()}
    columns |= {f"P(OR > {x:g}), before → after": before_and_after(f"or > {x:g}") for x in thresholds}
    columns["Conflict p"] = lambda row: p_value(row["conflict_p"])
    caption = "The first prior is the primary one. A small conflict p means that the prior did not expect such data."
    rest = "The levels' probabilities, midway between the arms, have a uniform Dirichlet prior: one patient a level."
    if data.terms:
        rest += f" A covariate's log odds ratio, for one sd or between two categories, is {COVARIATE_PRIOR}."
    return [Table("priors", caption, rows, columns), rest]
