"""Prevalence from a survey with an imperfect test."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from clinbayes.analyses.prevalence.likelihood import fit
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Options, Settings, require_fraction
from clinbayes.core.text import number, p_value
from clinbayes.plots import Axis, Plot
from clinbayes.priors import Beta, Prior, PriorLike, weight_in_patients
from clinbayes.priors.chances import Chance, ChanceLike, as_chance, unit_priors, worse_than_chance
from clinbayes.reports.blocks import (
    before_and_after,
    chances_table,
    conflict_warning,
    either_side,
    estimates_table,
    updating_panel,
)
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Code, Figure, Report, Section, Table, interval_cell
from clinbayes.tables.counts import Counts, CountsLike, as_counts

__all__ = ["model", "prevalence"]

REPEATS = 4000


def model(survey: Counts, sensitivity: Chance, specificity: Chance, prior: Prior) -> Any:
    """The model in PyMC. Validation counts enter as the beta laws that they give from uniform priors."""
    import pymc as pm

    with pm.Model() as imperfect:
        p = prior.to_pymc("prevalence")
        positive = p * sensitivity.to_pymc("sensitivity") + (1 - p) * (1 - specificity.to_pymc("specificity"))
        pm.Binomial("positives", survey.total, positive, observed=survey.events)
    return imperfect


@reproducible
def prevalence(
    counts: CountsLike,
    *,
    sensitivity: ChanceLike,
    specificity: ChanceLike,
    prior: PriorLike | Sequence[PriorLike] = (),
    threshold: float | Sequence[float] = (),
    **options: Unpack[Options],
) -> Report:
    """Estimate a prevalence, allowing for false positives and false negatives.

    Parameters
    ----------
    counts
        Positive results and people tested, as ``"50/3330"`` or ``(50, 3330)``.
    sensitivity, specificity
        Each a fraction, validation counts (correct results out of samples), or a prior.
    prior
        One or more priors on the prevalence. The first is the primary one; by default, uniform.
    threshold
        Prevalences to give the probabilities either side of.

    Examples
    --------
    >>> print(prevalence("4/500", sensitivity=0.9, specificity=0.98).estimates["prevalence"])
    0.0023 (95% equal-tailed interval 8.7e-05 to 0.0115)
    """
    settings, survey = Settings.of(options), as_counts(counts, "The survey")
    test = {
        "sensitivity": as_chance(sensitivity, "The sensitivity", certain=True),
        "specificity": as_chance(specificity, "The specificity", certain=True),
    }
    sens, spec = test.values()
    thresholds = [require_fraction(x, "A threshold") for x in np.atleast_1d(threshold)]
    priors = unit_priors(prior, [Beta(1, 1), Beta(0.5, 0.5)])
    posterior, laws = fit(survey, sens, spec, priors, settings.rng())
    names = ["prevalence", *(name for name, chance in test.items() if isinstance(chance.law, Prior))]
    estimates = {name: posterior.summary(name, settings.level, settings.interval) for name in names}

    rows = []
    for each, law in zip(priors, laws, strict=True):
        before = each.summary(settings.level, settings.interval)
        row: dict[str, Any] = {
            "prior": str(each),
            **before.row("prior_"),
            **law.summary(settings.level, settings.interval).row(),
        }
        row["weight_people"] = weight_in_patients(each)
        row["conflict_p"] = _conflict(survey, sens, spec, [each.ppf((np.arange(REPEATS) + 0.5) / REPEATS)], settings)
        for x in thresholds:
            event = f"prevalence > {x:g}"
            row |= {f"prior {event}": each.probability(above=x), event: law.probability(above=x)}
        rows.append(row)
    columns: dict[str, Any] = {"Prior": "prior", "Weight in people": lambda row: number(row["weight_people"], 2)}
    columns |= {"Before, %": interval_cell("prior_", 100), "After, %": interval_cell(scale=100)}
    columns |= {f"P(over {100 * x:g}%), before → after": before_and_after(f"prevalence > {x:g}") for x in thresholds}
    # A flat or U-shaped prior expects no survey in particular, so a rare disease is no conflict with it.
    columns["Conflict p"] = lambda row: p_value(row["conflict_p"]) if row["weight_people"] > 2.001 else "–"
    caption = (
        f"Medians, each with its {settings.label}. beta(1, 1) is uniform and beta(0.5, 0.5) is Jeffreys' prior. A "
        "small conflict p means that an informative prior did not expect this survey."
    )

    apparent, youden = survey.events / survey.total, sens.mean + spec.mean - 1
    corrected = (apparent + spec.mean - 1) / youden if youden > 1e-9 else None
    facts = f"{survey.events:,} of {survey.total:,} ({number(100 * apparent)}%) tested positive."
    if corrected is not None:
        facts += (
            f" The classical correction (Rogan and Gladen), at the test's mean rates, gives {number(100 * corrected)}%"
        )
        facts += "." if 0 <= corrected <= 1 else ", which is impossible."
    conflict = _conflict(survey, sens, spec, [0, 1], settings)
    answer = [f"The prevalence is {estimates['prevalence'].text(100, '%')}, under the prior {priors[0]}."]
    answer += [
        f"The probability that it exceeds {100 * x:g}% is {laws[0].probability(above=x)}." for x in thresholds[:1]
    ]
    if conflict < 0.05:
        answer.append(
            f"No prevalence explains the survey well (conflict p {p_value(conflict)}): check the sensitivity and "
            "specificity."
        )
    elif rows[0]["weight_people"] > 2.001:
        answer[-1] += conflict_warning(rows[0]["conflict_p"])

    def figure() -> Plot:
        low, high = laws[0].ppf(np.array([1e-4, 1 - 1e-4]))
        x = Axis("Prevalence", percent=True, limits=(max(0, low - (high - low) / 5), min(1, high + (high - low) / 5)))
        return Plot([updating_panel(priors[0], laws[0], x, rules=thresholds)], height=2.8)

    return Report(
        "Prevalence from an imperfect test",
        " ".join([*answer, *worse_than_chance(sens, spec)]),
        [
            Section("Result", [
                facts,
                estimates_table({name.capitalize(): summary for name, summary in estimates.items()}),
                Figure("posterior", "The primary prior and its posterior.", figure)]),
            Section("The test, before the survey", [
                chances_table({name.capitalize(): chance for name, chance in test.items()}, settings)]),
            Section("Priors on the prevalence", [Table("priors", caption, rows, columns)]),
            Section("Model", [Code.of(model), _predictive(survey, posterior, settings)], True),
        ],
        settings,
        posterior.method,
        estimates,
        either_side("prevalence", laws[0], thresholds),
        {"prior": priors[0], "apparent": apparent, "rogan_gladen": corrected, "conflict_p": conflict},
        posterior.checks,
        posterior,
    )  # fmt: skip


def _repeat(survey: Counts, rng: np.random.Generator, prevalence: Any, sensitivity: Any, specificity: Any) -> Any:
    """Positives in imagined repeats of the survey."""
    return rng.binomial(survey.total, np.clip(prevalence * sensitivity + (1 - prevalence) * (1 - specificity), 0, 1))


def _conflict(survey: Counts, sens: Chance, spec: Chance, prevalences: Sequence[Any], settings: Settings) -> float:
    """The two-sided predictive p-value of the survey, with each tail at the kindest of ``prevalences``."""
    rng = settings.rng()
    test = sens.ppf(rng.random(REPEATS)), spec.ppf(rng.random(REPEATS))
    again = np.array([_repeat(survey, rng, prevalence, *test) for prevalence in prevalences])
    return float(min(1, 2 * np.mean([again <= survey.events, again >= survey.events], axis=2).max(axis=1).min()))


def _predictive(survey: Counts, posterior: Posterior, settings: Settings) -> str:
    rng = settings.rng()
    again = _repeat(survey, rng, **posterior.resample(REPEATS, rng))
    lower, upper = np.quantile(again, [0.5 - settings.level / 2, 0.5 + settings.level / 2], method="inverted_cdf")
    return (
        f"Predictive check: in a repeat of the survey the fitted model expects {lower:,} to {upper:,} positives "
        f"(the central {100 * settings.level:g}%); the count seen was {survey.events:,}."
    )
