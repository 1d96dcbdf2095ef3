"""The report on the overall efficacy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import betainc, betaincc, expit

from clinbayes.analyses.vaccine.data import Strata
from clinbayes.analyses.vaccine.fast import SharePrior, mantel_haenszel
from clinbayes.analyses.vaccine.model import model
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.core.text import number, p_value
from clinbayes.plots import Axis, Plot
from clinbayes.priors import weight_in_patients
from clinbayes.reports.blocks import (
    before_and_after,
    conflict_warning,
    either_side,
    estimates_table,
    surprise,
    updating_panel,
)
from clinbayes.reports.report import Block, Code, Figure, Report, Row, Section, Table, interval_cell

REFERENCE_WEIGHT = 2.001  # in cases; a prior no heavier than the uniform one cannot conflict with the data


def write(
    data: Strata,
    strata_name: str,
    fits: Sequence[tuple[SharePrior, Posterior]],
    thresholds: Sequence[float],
    settings: Settings,
) -> Report:
    """The first fit is the primary one. ``strata_name`` is empty for two plain arms."""
    prior, primary = fits[0]
    efficacy = primary["efficacy"]
    summary = efficacy.summary(settings.level, settings.interval)
    rows = [_row(data, each, fit["efficacy"], thresholds, settings) for each, fit in fits]
    stratified = f", stratified by {strata_name}," if strata_name else ""
    answer = (
        f"Vaccine efficacy{stratified} is {summary.text(100, '%')}, and the probability that it exceeds "
        f"{100 * thresholds[0]:g}% is {efficacy.probability(above=thresholds[0])}, under the prior {prior.share} on "
        f"the vaccine arm's share of cases{'' if prior.time_ratio == data.time_ratio else ' at equal person-time'}."
    )
    if not data.cases.any():
        answer += " With no cases, this is the prior alone."
    if rows[0]["weight_cases"] > REFERENCE_WEIGHT:
        answer += conflict_warning(rows[0]["conflict_p"])
    crude, facts = _crude(data, bool(strata_name))
    result = [facts, estimates_table({"Efficacy": summary}), *_figure(prior, efficacy, thresholds)]
    after = prior.updated(data)
    return Report(
        "Vaccine efficacy",
        answer,
        [
            Section("Result", result),
            Section("Priors", [_priors(rows, thresholds, settings)]),
            Section("Model", [Code.of(model), _predictive(data, efficacy, settings)], detail=True),
        ],
        settings,
        primary.method,
        {"efficacy": summary},
        either_side("efficacy", efficacy, thresholds),
        {"prior": prior.share, "posterior": after.share if after else None, "crude_efficacy": crude},
        [check.about(str(each.share)) for each, fit in fits for check in fit.checks],
        primary,
    )


def _crude(data: Strata, stratified: bool) -> tuple[float | None, str]:
    vaccine, control = data.arms
    facts = (
        f"Cases: {vaccine.cases:,} in {vaccine.time:g} of person-time on vaccine, and {control.cases:,} in "
        f"{control.time:g} on control."
    )
    if not control.cases:
        return None, facts
    crude = 1 - vaccine.cases / control.cases / data.time_ratio
    origin = ", from these plain sums with no adjustment," if stratified else ""
    return crude, f"{facts} The crude efficacy{origin} is {number(100 * crude)}%."


def _figure(prior: SharePrior, efficacy: Distribution, thresholds: Sequence[float]) -> list[Block]:
    def content() -> Plot:
        low = min(efficacy.ppf(0.002), *thresholds)
        x = Axis("Efficacy", percent=True, limits=(max(low - 0.05, 4 * min(efficacy.ppf(0.5), 0) - 3), 1))
        return Plot([updating_panel(prior.efficacy, efficacy, x, rules=thresholds)], height=2.8)

    drawable = np.isfinite(efficacy.ppf(0.001))
    return [Figure("posterior", "The primary prior and its posterior.", content)] if drawable else []


def _predictive(data: Strata, efficacy: Distribution, settings: Settings) -> str:
    rng, totals = settings.rng(), data.cases.sum(axis=1)
    with np.errstate(divide="ignore"):
        log_odds = np.log1p(-efficacy.sample(rng, 20_000))[:, None] + np.log(data.time_ratios)
    again = rng.binomial(totals, expit(log_odds)).sum(axis=1)
    lower, upper = np.quantile(again, [0.5 - settings.level / 2, 0.5 + settings.level / 2], method="inverted_cdf")
    return (
        f"Predictive check: of a further {totals.sum():,} cases, the fitted model expects {lower:,} to {upper:,} on "
        f"vaccine (the central {100 * settings.level:g}%); the count seen was {data.arms[0].cases:,}."
    )


def _conflict(data: Strata, prior: SharePrior) -> float:
    """Box's p-value for the split of all cases, at the ratio of person-time that stratifying implies."""
    on, off = (arm.cases for arm in data.arms)
    log_time_ratio = np.log((on + 0.5) / (off + 0.5)) - mantel_haenszel(data)[0]
    factor = np.exp(log_time_ratio) / prior.time_ratio

    def tails(share: Array) -> Array:
        p = share * factor / (share * factor + 1 - share)
        certain = np.ones_like(p)
        return np.array([betaincc(on + 1, off, p) if off else certain, betainc(on, off + 1, p) if on else certain])

    return surprise(prior.share, tails)


def _row(data: Strata, prior: SharePrior, after: Distribution, thresholds: Sequence[float], settings: Settings) -> Row:
    row: dict[str, Any] = {
        "prior": str(prior.share),
        "person_time": "equal" if prior.time_ratio == 1 else "observed",
        "weight_cases": weight_in_patients(prior.share),
        "conflict_p": _conflict(data, prior),
        **prior.efficacy.summary(settings.level, settings.interval).row("prior_"),
        **after.summary(settings.level, settings.interval).row(),
    }
    for x in thresholds:
        row[f"prior efficacy > {x:g}"] = prior.efficacy.probability(above=x)
        row[f"efficacy > {x:g}"] = after.probability(above=x)
    return row


def _priors(rows: Sequence[Row], thresholds: Sequence[float], settings: Settings) -> Table:
    columns: dict[str, Any] = {"Prior": "prior", "At person-time": "person_time"}
    columns["Weight in cases"] = lambda row: number(row["weight_cases"], 2)
    columns["Efficacy, %"] = interval_cell(scale=100)
    columns |= {f"P(over {100 * x:g}%), before → after": before_and_after(f"efficacy > {x:g}") for x in thresholds}
    columns["Conflict p"] = lambda row: p_value(row["conflict_p"])
    caption = (
        f"Medians, each with its {settings.label}. Each prior is on the vaccine arm's share of cases, at equal "
        "person-time or at that observed. beta(0.5, 0.5) is Jeffreys' prior, beta(1, 1) is uniform, and "
        "beta(0.700102, 1) is that of the BNT162b2 trial. A small conflict p means that the prior did not expect "
        "such a split."
    )
    return Table("priors", caption, rows, columns)
