"""One proportion: events out of a total."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
from scipy.special import betainc, betaincc, xlog1py, xlogy

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Estimate
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Options, Settings, require_fraction
from clinbayes.core.text import listing, number, p_value
from clinbayes.engines.conjugate import beta_binomial, is_beta, log_choose
from clinbayes.engines.likelihood import Likelihood
from clinbayes.plots import Axis, Plot
from clinbayes.priors import Beta, Mixture, Prior, PriorLike, weight_in_patients
from clinbayes.priors.chances import unit_priors
from clinbayes.reports.blocks import (
    before_and_after,
    conflict_warning,
    either_side,
    estimates_table,
    surprise,
    updating_panel,
)
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Block, Code, Figure, Report, Row, Section, Table, interval_cell
from clinbayes.tables.counts import Counts, CountsLike, as_counts
from clinbayes.workflow.decisions import Asymmetric, best_estimate, credible_set, two_losses
from clinbayes.workflow.evidence import hypotheses_section

REFERENCE_WEIGHT = 2.001  # in patients; a prior no heavier than the uniform one cannot conflict with the data


def model(counts: Counts, priors: Mapping[str, Prior]) -> Any:
    """The model in PyMC."""
    import pymc as pm

    with pm.Model() as binomial:
        p = priors["p"].to_pymc("p")
        pm.Binomial("events", counts.total, p, observed=counts.events)
    return binomial


@reproducible
def proportion(
    counts: CountsLike,
    *,
    prior: PriorLike | Sequence[PriorLike] = (),
    threshold: float | Sequence[float] = (),
    null: float | None = None,
    margin: float | None = None,
    loss: Sequence[float] | None = None,
    bayes_factors: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Estimate a proportion.

    Parameters
    ----------
    counts
        Events and the total, as ``"9/20"`` or ``(9, 20)``.
    prior
        One or more priors between 0 and 1, or ``"jeffreys"``. The first is the primary one; by default, uniform.
    threshold
        Values to give the probabilities either side of.
    null, margin
        A value to test by Bayes factors, and how far from it still counts as no difference.
    loss
        The costs of each unit by which an estimate is too low and too high. Gives the best estimate.
    bayes_factors
        Accepted as in other analyses. It needs a ``null``, which shows the Bayes factors anyway.

    Examples
    --------
    >>> print(proportion("9/20", threshold=0.5).probabilities["p > 0.5"])
    33.2%
    """
    settings, data = Settings.of(options), as_counts(counts)
    thresholds = [require_fraction(x, "A threshold") for x in np.atleast_1d(threshold)]
    priors = unit_priors(prior, [Beta(1, 1), Beta(0.5, 0.5)])
    fits = [_fit(data, each) for each in priors]
    law, summary = fits[0]["p"], fits[0].summary("p", settings.level, settings.interval)
    probabilities = either_side("p", law, thresholds)
    rows = [_row(data, each, fit, thresholds, settings) for each, fit in zip(priors, fits, strict=True)]
    values: dict[str, Any] = {"prior": priors[0], "mode": summary.mode, "log_evidence": fits[0].log_evidence}
    result: list[Block] = [estimates_table({"Proportion": summary}, mode=True), _figure(priors[0], fits[0], thresholds)]
    if isinstance(law, Prior):
        values["posterior"] = law
        result.append(f"The prior {priors[0]} becomes {law}, which can serve as the prior for further data.")
    if isinstance(law, Mixture) and isinstance(priors[0], Mixture):
        parts = zip(priors[0].components, priors[0].weights, law.weights, strict=True)
        weights = [{"component": str(part), "before": before, "after": after} for part, before, after in parts]
        columns = {"Component": "component", "Weight before": "before", "Weight after": "after"}
        result.append(Table("mixture", "The data reweight the mixture.", weights, columns))
    if settings.interval == "hdi" and len(pieces := credible_set(law, settings.level)) > 1:
        values["credible_set"] = pieces
        ranges = listing(f"{number(low)} to {number(high)}" for low, high in pieces)
        result.append(f"The posterior has more than one mode. Its smallest {100 * settings.level:g}% set is {ranges}.")
    if costs := two_losses(loss):
        values["best_estimate"] = best = best_estimate(law, Asymmetric(*costs))
        result.append(f"If too low costs {costs[0]:g} and too high {costs[1]:g}, the best estimate is {number(best)}.")
    tests = []
    if null is not None:
        values["log_bf10"] = float(values["log_evidence"]) - _log_likelihood(data, require_fraction(null, "The null"))
        tests.append(_tests(data, priors[0], fits[0], null, margin))
    elif margin is not None or bayes_factors:
        raise InputError("A margin or a Bayes factor needs a value to test, so give the null too, as in --null 0.5.")
    chances = "".join(f" The probability that it exceeds {x:g} is {law.probability(above=x)}." for x in thresholds[:1])
    chances += conflict_warning(rows[0]["conflict_p"] if rows[0]["weight_patients"] > REFERENCE_WEIGHT else None)
    return Report(
        "One proportion",
        f"With {data.events:,} of {data.total:,}, the proportion is {summary}, under the prior {priors[0]}.{chances}",
        [
            Section("Result", result),
            Section("Priors", _priors(rows, thresholds, settings)),
            *tests,
            Section("Model", ["The events are binomial.", Code.of(model), _predictive(data, fits[0], settings)], True),
        ],
        settings,
        fits[0].method,
        {"p": summary},
        probabilities,
        values,
        [check for fit in fits for check in fit.checks],
        fits[0],
    )


def _log_likelihood(data: Counts, p: Numeric) -> Numeric:
    return log_choose(data.total, data.events) + xlogy(data.events, p) + xlog1py(data.total - data.events, -p)


def _fit(data: Counts, prior: Prior) -> Posterior:
    if is_beta(prior):
        exact, evidence = beta_binomial(prior, *data)
        return Posterior("Closed form.", marginals={"p": exact}, log_evidence=Estimate(float(evidence)))
    flat = Beta(data.events + 1, data.total - data.events + 1)
    law = Likelihood(lambda p: _log_likelihood(data, p), flat.ppf(0.5), flat.spread).update(prior)
    check = Check.close(f"{prior}: integration error", law.error, 0, 2e-4, "The change on halving the nodes.")
    evidence = Estimate(law.log_integral, law.error)
    return Posterior("Numerical integration.", marginals={"p": law}, checks=(check,), log_evidence=evidence)


def _row(data: Counts, prior: Prior, fit: Posterior, thresholds: Sequence[float], settings: Settings) -> Row:
    def tails(p: Array) -> Array:
        misses, certain = data.total - data.events, np.ones_like(p)
        at_most = betaincc(data.events + 1, misses, p) if misses else certain
        at_least = betainc(data.events, misses + 1, p) if data.events else certain
        return np.array([at_most, at_least])

    before = prior.summary(settings.level, settings.interval)
    row: dict[str, Any] = {
        "prior": str(prior),
        **before.row("prior_"),
        "weight_patients": weight_in_patients(prior),
        "conflict_p": surprise(prior, tails),
        **fit.summary("p", settings.level, settings.interval).row(),
    }
    for x in thresholds:
        row |= {f"prior p > {x:g}": prior.probability(above=x), f"p > {x:g}": fit.probability("p", above=x)}
    return row


def _priors(rows: Sequence[Row], thresholds: Sequence[float], settings: Settings) -> list[Block]:
    columns: dict[str, Any] = {
        "Prior": "prior",
        "Weight in patients": lambda row: number(row["weight_patients"], 2),
        "Before": interval_cell("prior_"),
        "After": interval_cell(),
    }
    columns |= {f"P(p > {x:g}), before → after": before_and_after(f"p > {x:g}") for x in thresholds}
    columns["Conflict p"] = lambda row: p_value(row["conflict_p"])
    caption = (
        f"Medians, each with its {settings.label}. beta(1, 1) is uniform and beta(0.5, 0.5) is Jeffreys' prior; both "
        "leave the answer to the data. A small conflict p means that the prior did not expect data like these."
    )
    # A reference prior is flat or U-shaped, so 0 of 100 is rare under it without being a conflict.
    conflicts = [row["prior"] for row in rows if row["conflict_p"] < 0.05 and row["weight_patients"] > REFERENCE_WEIGHT]
    warning = [f"In conflict with the data (p < 0.05): {listing(conflicts)}."] if conflicts else []
    return [Table("priors", caption, rows, columns), *warning]


def _tests(data: Counts, prior: Prior, fit: Posterior, null: float, margin: float | None) -> Section:
    def widths() -> tuple[Axis, Array, Array]:
        sizes = np.geomspace(1, 100 * data.total, 80)
        evidence = beta_binomial(Beta(null * sizes, (1 - null) * sizes), *data)[1]
        return Axis("The prior's weight in patients", log=True), sizes, evidence - _log_likelihood(data, null)

    region = None if margin is None else (max(null - require_fraction(margin, "The margin"), 0), min(null + margin, 1))
    return hypotheses_section(prior, fit["p"], "p", null, region, widths)


def _figure(prior: Prior, fit: Posterior, thresholds: Sequence[float]) -> Figure:
    def content() -> Plot:
        ends = np.r_[fit["p"].ppf(np.array([1e-4, 1 - 1e-4])), thresholds]
        limits = max(0, ends.min() - 0.2 * np.ptp(ends)), min(1, ends.max() + 0.2 * np.ptp(ends))
        return Plot([updating_panel(prior, fit["p"], Axis("Proportion", limits=limits), rules=thresholds)], height=2.8)

    return Figure("posterior", "The primary prior and its posterior.", content)


def _predictive(data: Counts, fit: Posterior, settings: Settings) -> str:
    rng = settings.rng()
    again = rng.binomial(data.total, fit["p"].sample(rng, 20_000))
    lower, upper = np.quantile(again, [0.5 - settings.level / 2, 0.5 + settings.level / 2], method="inverted_cdf")
    return (
        f"Predictive check: in a further {data.total:,}, the fitted model expects {lower:,} to {upper:,} events "
        f"(the central {100 * settings.level:g}%); the count seen was {data.events:,}."
    )
