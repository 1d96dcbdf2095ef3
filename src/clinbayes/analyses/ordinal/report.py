"""The report on an ordinal outcome."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes.analyses.ordinal.criticism import proportional_odds
from clinbayes.analyses.ordinal.data import Patients
from clinbayes.analyses.ordinal.model import COVARIATE_PRIOR, REFERENCE_PRIORS
from clinbayes.analyses.ordinal.regression import ProportionalOdds
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Mapped, Probability
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.core.text import capital, listing
from clinbayes.engines.regression.contrasts import CORRELATED
from clinbayes.plots import Axis
from clinbayes.plots.shares import Shares
from clinbayes.priors import Prior
from clinbayes.reports.blocks import intervals_plot
from clinbayes.reports.report import Block, Figure, Report, Row, Section, Table, interval_cell
from clinbayes.workflow.answer import prior_in_words
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.estimates import estimates_table
from clinbayes.workflow.parts.patients import patients_section, without_outcome
from clinbayes.workflow.parts.predictive import PredictiveCheck
from clinbayes.workflow.parts.priors import Parameter, priors_section
from clinbayes.workflow.parts.sensitivity import sensitivity_section
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.randomised import SubgroupMeasure, missing_section, subgroups_section
from clinbayes.workflow.reporting import write_report

_LARGEST_LOG = 700  # whose exponential is still finite


def report(
    given: Patients,
    labels: Sequence[str],
    regression: ProportionalOdds | None,
    fit: Fit,
    others: Sequence[Fit],
    judged: Sequence[Fit],
    thresholds: Sequence[float],
    cross_check: bool,
) -> Report:
    """``others`` are the fits under other priors; those ``judged`` can raise a concern. The first threshold is 1.

    ``labels`` are the file's for the arms, which the keys of the results keep whatever the arms are called.
    """
    data, settings = given.occupied(), fit.settings
    control, *arms = data.arms
    ratios = [
        replace(
            _ratio(f"or[{label}]", f"Odds ratio for {arm}", element, thresholds),
            favours=(control, arm),
            phrase=f"the odds ratio for {arm}",
        )
        for label, arm, element in zip(labels[1:], arms, fit.posterior.names("log_or"), strict=True)
    ]
    alone = [replace(ratios[0], name="or", label="Odds ratio")] if len(ratios) == 1 else []
    p, criticism = (None, []) if fit.own else proportional_odds(data, fit)
    subgroups, checks = _subgroups(given, regression, fit, ratios)
    missing, tipping = _missing(regression, fit)
    sections = [
        Section(
            "Result", [*_arms(data, labels, fit, ratios), *_covariates(fit), *_centres(fit)], concerns=given.concerns
        ),
        *([patients_section(given.trial)] if given.trial else []),
        Section("Data", [*data.notes, *_counts(given, labels, settings)]),
        *subgroups,
        *missing,
        *criticism,
        _priors(data, fit, others, alone or ratios),
        sensitivity_section(fit, others, alone or ratios, judged=judged),
    ]
    values = {"control": labels[0], "levels": list(given.levels), "prior": fit.priors.get("log_or")}
    written = write_report(
        fit,
        f"{capital(settings.outcome_name or 'ordinal outcome')}: {listing(arms)} against {control}",
        _answer(given, fit, ratios),
        [*alone, *ratios],
        sections,
        description=["One odds ratio for each arm applies at every threshold between the levels (proportional odds)."],
        predictive=PredictiveCheck() if fit.own else None,
        cross_check=cross_check,
        values=values | {"proportional_odds_p": p} | tipping,
        checks=checks,
        reading=given.reading,
        question=f"Does {listing(arms, 'or')} improve {settings.outcome}, compared with {control}?",
        first_page=("levels", "counts"),
        methods=_methods(data, settings),
    )
    return replace(written, posterior=_with_ratios(fit.posterior))


def _ratio(name: str, label: str, logarithm: str, thresholds: Sequence[float] = ()) -> Quantity:
    return Quantity(name, label, thresholds, ">", lambda posterior: Mapped.exp(posterior[logarithm]), ratio=True)


def _with_ratios(posterior: Posterior) -> Posterior:
    ratios = posterior.derive(**{"or": lambda values: np.exp(np.minimum(values["log_or"], _LARGEST_LOG))})
    return replace(ratios, dims={**posterior.dims, "or": posterior.dims.get("log_or", ())})


def _answer(data: Patients, fit: Fit, ratios: Sequence[Quantity]) -> str:
    adjusted = "adjusted " if (data.terms or data.centres) and not fit.own else ""
    sentences = [
        f"The probability that {arm} improves {fit.settings.outcome}, compared with {data.arms[0]}, is "
        f"{ratio.within(fit.posterior).probability(above=1)}, and its {adjusted}odds ratio of a better outcome is "
        f"{ratio.text(fit)}."
        for arm, ratio in zip(data.arms[1:], ratios, strict=True)
    ]
    if prior := prior_in_words(fit):
        sentences.append(f"These results are under {prior}.")
    sentences += without_outcome(data.trial) if data.trial else []
    order = [*range(1, len(data.arms)), 0]  # the control last
    worst, *_, best = (data.table / data.table.sum(axis=1, keepdims=True)).T
    reached = listing(f"{best[arm]:.1%} on {data.arms[arm]}" for arm in order)
    return (
        f"{' '.join(sentences)} The share of patients at the best level ({data.levels[-1]}) was {reached}; at the "
        f"worst level ({data.levels[0]}) it was {listing(f'{worst[arm]:.1%}' for arm in order)}."
    )


def _methods(data: Patients, settings: Settings) -> str:
    terms = data.trial.adjusted_for if data.trial else list(data.terms)
    adjusted = f", adjusted for {listing(terms)}" if terms else ""
    centres = f", with a random effect for each of {len(data.centres):,} centres" if data.centres else ""
    return (
        f"We compared {listing(data.arms[1:])} with {data.arms[0]} on {settings.outcome}, in {len(data.levels)} "
        "ordered levels, by a Bayesian proportional-odds model (McCullagh, J R Stat Soc B 1980;42:109)"
        f"{adjusted}{centres}. An odds ratio above 1 means a better outcome."
    )


def _arms(data: Patients, labels: Sequence[str], fit: Fit, ratios: Sequence[Quantity]) -> list[Block]:
    control, *arms = data.arms
    thresholds = ratios[0].thresholds
    summaries = {arm: ratio.summary(fit) for arm, ratio in zip(arms, ratios, strict=True)}

    def row(place: int, arm: str, ratio: Distribution) -> Row:
        chances = {"harm": ratio.probability(below=1), "superiority": ratio.probability(above=1)}
        chances |= {f"or > {x:g}": ratio.probability(above=x) for x in thresholds[1:]}
        return {
            "arm": labels[place + 1],
            **summaries[arm].row(),
            **chances,
            "best": _chance_of_best(fit.posterior, place),
        }

    rows = [row(place, arm, summaries[arm].distribution) for place, arm in enumerate(arms)]
    columns: dict[str, Any] = {"Arm": lambda row: data.arms[labels.index(row["arm"])], "Odds ratio": interval_cell()}
    columns |= {"P(superior)": "superiority", "P(harm)": "harm"}
    columns |= {f"P(OR > {x:g})": f"or > {x:g}" for x in thresholds[1:]}
    columns |= {"P(best arm)": "best"} if len(arms) > 1 else {}
    caption = (
        f"The odds ratio of a better outcome against {control}, with its {fit.settings.label}. A ratio above 1 favours "
        f"{'the arm' if arms[1:] else arms[0]}."
    )
    axis = Axis(f"Cumulative odds ratio against {control}", log=True, favours=(control, listing(arms, "or")))
    return [
        Table("arms", caption, rows, columns),
        Figure("odds_ratios", caption, lambda: intervals_plot(summaries, axis, thresholds)),
    ]


def _chance_of_best(posterior: Posterior, place: int) -> Probability:
    """That one arm beats the control and every other arm."""

    def lead(values: Any) -> Any:
        log_ratios = np.atleast_3d(values["log_or"])
        return log_ratios[..., place] - np.delete(log_ratios, place, axis=-1).max(axis=-1, initial=0)

    return posterior.derive(lead=lead).probability("lead", above=0)


def _covariates(fit: Fit) -> list[Block]:
    if "covariate_log_or" not in fit.posterior.variables:
        return []
    names = fit.posterior.names("covariate_log_or")
    ratios = [_ratio(name, name.removeprefix("covariate_log_or[").removesuffix("]"), name) for name in names]
    return [estimates_table(fit, ratios, "covariates", "The covariates' own odds ratios.")]


def _centres(fit: Fit) -> list[Block]:
    if "centre_sd" not in fit.posterior.variables:
        return []
    spread = Quantity("centre_sd", "SD of the centres' log odds")
    return [estimates_table(fit, [spread], "centres", "The odds ratios compare patients within a centre.")]


def _subgroups(
    data: Patients, regression: ProportionalOdds | None, fit: Fit, ratios: Sequence[Quantity]
) -> tuple[list[Section], list[Check]]:
    if not (regression and data.trial and data.trial.subgroups):
        return [], []
    measure = SubgroupMeasure("odds ratio of a better outcome", list(ratios), "odds ratio of a better outcome")
    section, checks = subgroups_section(regression, data.trial.subgroups, fit, measure)
    return [section], checks


def _missing(regression: ProportionalOdds | None, fit: Fit) -> tuple[list[Section], dict[str, Any]]:
    """The section on missing outcomes, if there are any, and its values. Only the standard model can predict them."""
    if not regression or not regression.unseen.any() or fit.own:
        return [], {}
    section, points = missing_section(regression, fit)
    return [section], {"missing_tipping_points": points}


def _counts(data: Patients, labels: Sequence[str], settings: Settings) -> list[Block]:
    table = data.table
    totals = table.sum(axis=1)
    rows = [
        {"level": level} | {f"n[{arm}]": count for arm, count in zip(labels, counts, strict=True)}
        for level, counts in zip(data.levels, table.T, strict=True)
    ]
    columns: dict[str, Any] = {capital(settings.outcome_name or "level"): "level"}
    for label, arm, total in zip(labels, data.arms, totals, strict=True):
        columns[f"{arm} (n = {total:,})"] = lambda row, k=f"n[{label}]", n=total: f"{row[k]:,} ({row[k] / n:.1%})"
    caption = f"The share of each arm at each level of {settings.outcome}, from the worst on the left to the best."
    bars = Shares(data.arms, data.levels, table / totals[:, None])
    return [
        Table("counts", f"The patients at each level of {settings.outcome}, from worst to best.", rows, columns),
        Figure("levels", caption, lambda: bars),
    ]


def _priors(data: Patients, fit: Fit, others: Sequence[Fit], ratios: Sequence[Quantity]) -> Section:
    # Whitehead's (1993) information for the log odds ratio, for each patient of a trial with equal arms.
    shares = data.table.sum(axis=0) / data.table.sum()
    information = (1 - (shares**3).sum()) / 12

    def weight(prior: Prior) -> float | None:
        return 1 / (information * prior.spread**2) if information > 0 else None

    note = (
        "For the average patient, the levels' probabilities had a uniform Dirichlet prior, which is like one more "
        "patient at each level, shared between the arms by their sizes."
    )
    if data.terms:
        note += f" A covariate's log odds ratio, for one SD or between two categories, had the prior {COVARIATE_PRIOR}."
    if data.centres and not fit.own:
        note += f" The centres' log odds were normal, and their SD had the prior {fit.priors['centre_sd']}."
    parameter = Parameter("log_or", "the log odds ratio", implies=Mapped.exp, weight=weight)
    is_weak = fit.priors.get("log_or") == REFERENCE_PRIORS["weak"]
    weak = "This weak prior is centred on no effect, and allows any plausible odds ratio. " * is_weak
    shown = f"The implied values are odds ratios. {note}"
    why = (weak + note + CORRELATED * (len(ratios) > 1)).strip()
    return priors_section(fit, [parameter], shown, panel=others, quantities=ratios, reasons=why)
