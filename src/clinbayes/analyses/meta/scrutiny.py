"""What questions the result: the priors, other priors, Bayes factors, the classical estimates and the model's fit.

Rows are computed when they are first shown, so a script that wants only the estimates does not wait.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from scipy.special import chdtrc, ndtr

from clinbayes.analyses.meta import defaults, figures
from clinbayes.analyses.meta.classical import cochran, estimates
from clinbayes.analyses.meta.fast import MetaQuestion
from clinbayes.analyses.meta.result import Result, factor_text
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Mapped
from clinbayes.core.text import number, p_value
from clinbayes.priors import Prior, general_tau_prior
from clinbayes.priors.base import brief
from clinbayes.reports.blocks import surprise
from clinbayes.reports.report import Later, Row, Section, Table
from clinbayes.workflow import evidence
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.priors import Parameter, priors_section
from clinbayes.workflow.parts.sensitivity import sensitivity_section, under_other_priors
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.synthesis import empirical_in_words

_LEVELS = (np.arange(40) + 0.5) / 40
_MOST_OUTLIERS = 5
OUTLIER_P = 0.01  # two-sided, after multiplying by the number of studies
FACTORS = "Bayes factors"  # the title of their section
_FACTORS_METHOD = "Bayes factors were ratios of marginal likelihoods under the same priors."


def prior_sections(result: Result, choices: defaults.Choices, tau: Sequence[Quantity]) -> list[Section]:
    """The priors, and the results under others. ``tau`` is empty if the model has none."""
    fit, studies = result.fit, result.studies
    pooled = replace(result.shown["mu"], label=result.short_name, thresholds=result.thresholds[:1])
    compared = [pooled, *(replace(each, label="Tau") for each in tau)]
    priors = priors_section(
        fit, [] if fit.own else _parameters(result), *_reasons(result, choices), reasons=_why(result, choices)
    )
    priors = replace(priors, blocks=Later(lambda blocks=priors.blocks: [*blocks, *figures.heterogeneity(fit, tau)]))  # type: ignore[misc]
    if fit.own:
        others = under_other_priors(fit)
        section = sensitivity_section(
            fit, others, compared, watched=[pooled], more=lambda other: result.limits(other.posterior["mu"])
        )
        return [priors, section]

    null_evidence = cache(lambda tau_prior: result.question.under({**fit.priors, "tau": tau_prior}).null_evidence())

    def more(other: Fit) -> Row:
        row = Quantity("mu").summary(other).row() | {"mu_prior": str(other.priors[studies.centre])}
        if studies.one_arm:
            return row
        found = other.posterior.log_evidence
        log_bf = found and found.value - null_evidence(other.priors["tau"])
        return row | {"below_null": other.posterior["mu"].probability(below=0), "log_bf10": log_bf}

    def factor(row: Row) -> str:
        return "–" if row["log_bf10"] is None else factor_text(row["log_bf10"])

    changes = defaults.other_priors(studies, fit.priors, choices.unit.size)
    others = Later(lambda: under_other_priors(fit, changes))
    note = f"One prior is changed at a time. Priors and tau are on the {result.question.modelled.studies.scale}."
    note += " The priors are written as fractions, so 0.01 is one percentage point." * result.tau.percent
    if empirical := general_tau_prior(result.question.modelled.studies.measure):
        note += f" The prior {empirical} describes the heterogeneity found in Cochrane reviews." * defaults.are_few(
            studies
        )

    def changed(row: Row) -> str:
        stated = {name: str(row[f"{name}_prior"]) for name in (studies.centre, "tau")}
        differing = (text for name, text in stated.items() if text != str(fit.priors[name]))
        briefly = {str(prior): brief(prior) for other in others for prior in other.priors.values()}
        return next((briefly.get(text, text) for text in differing), "")

    columns = {pooled.heading: lambda row: result.text(row["median"], row["lower"], row["upper"], sign=False)}
    columns["Changed to"] = changed
    if "mu" in _tested(result, choices):
        columns["Bayes factor for an effect"] = factor
    # A default prior on mu is too wide to decide a conclusion, and tau's has a concern of its own.
    judged = [] if "mu" in choices.defaults else Later(lambda: others[:1])
    section = sensitivity_section(
        fit, others, compared, note, judged=judged, watched=[pooled], more=more, columns=columns
    )
    priors = replace(priors, methods=priors.methods + empirical_in_words([fit.priors]))
    return [priors, replace(section, methods=section.methods + empirical_in_words(changes.values()))]


def _parameters(result: Result) -> list[Parameter]:
    question = result.question.modelled
    studies = question.studies

    @cache
    def pooled() -> tuple[float, float]:
        """The weighted mean of the estimates at the median tau, and its standard error."""
        weights = 1 / (studies.se**2 + result.posterior["tau"].ppf(0.5) ** 2)
        return np.average(studies.estimate, weights=weights), float(weights.sum() ** -0.5)

    def conflict(prior: Prior) -> float:
        centre, error = pooled()
        return surprise(prior, lambda x: ndtr(np.array([centre - x, x - centre]) / error))

    mu = Parameter(
        result.studies.centre,
        f"the pooled {studies.scale}",
        implies=lambda prior: Mapped(prior, studies.shown, studies.analysed),
        percent=studies.measure == "proportion",
        weight=lambda prior: (pooled()[1] / prior.spread) ** 2 * (studies.patients or len(studies)),
        unit="patients" if studies.patients else "studies",
        conflict=conflict,
    )
    return [mu, Parameter("tau", "the between-study SD (tau)", conflict=lambda prior: _tau_conflict(question, prior))]


def _tau_conflict(question: MetaQuestion, prior: Prior) -> float | None:
    """The prior predictive probability of a Cochran's Q as large as that seen."""
    q, df, slope = cochran(question.studies.estimate, question.studies.se, question.studies.covariates)
    if not df:
        return None
    with np.errstate(over="ignore"):
        return float(prior.expect(lambda tau: chdtrc(df, q / (1 + np.minimum(tau, 1e100) ** 2 * slope / df))))


def _reasons(result: Result, choices: defaults.Choices) -> list[str]:
    studies = result.question.modelled.studies
    centred = f" It is centred on the crude {studies.name} of all the studies together." * studies.one_arm
    reasons = {
        "mu": (
            f"The default prior on the pooled {studies.scale} is wide enough to leave the answer to the data.{centred}"
        ),
        "tau": (
            "The default prior on tau gives a probability of 95% to values under about "
            f"{number(choices.unit.size, 2)}, which would be very large heterogeneity."
        )
        + f" That value is {choices.unit.basis}." * (choices.unit.size not in (1, 2)),
    }
    words = [f"The first row's implied values are of the {studies.name} itself."] * (studies.scale != studies.name)
    words += [reasons[name] for name in choices.defaults]
    return [" ".join(words)] if words else []


def _why(result: Result, choices: defaults.Choices) -> str:
    """The reasons for the default priors, for the methods paragraph."""
    centred = " and centred on the crude overall value" * result.studies.one_arm
    reasons = {
        "mu": f"The first was chosen to be weak{centred}, so that the data decide the result.",
        "tau": "The prior on tau was weakly informative, allowing anything from no heterogeneity to very large "
        "heterogeneity (Röver et al., Res Synth Methods 2021;12:448).",
    }
    return " ".join(reasons[name] for name in choices.defaults)


def _tested(result: Result, choices: defaults.Choices) -> list[str]:
    """Under a vague default prior, a Bayes factor says more about that prior's width than about the data."""
    names = ["tau"] if result.studies.one_arm else ["mu", "tau"]
    return [name for name in names if choices.bayes_factors or name not in choices.defaults]


def bayes_factors(result: Result, choices: defaults.Choices) -> tuple[dict[str, Any], list[Section]]:
    """The log Bayes factors for an effect and for heterogeneity, and their section if it is shown."""
    values: dict[str, Any] = {"log_bf10": None, "log_bf_heterogeneity": None}
    question, full, tested = result.question, result.posterior.log_evidence, _tested(result, choices)
    if result.fit.own:
        return values, []
    if full is None:
        return values, [Section(FACTORS, ["There are none, as the prior on tau is improper."])]
    if not result.studies.one_arm:
        values["log_bf10"] = full.value - question.null_evidence()
    values["log_bf_heterogeneity"] = full.value - question.engine.log_evidence(None)
    common = f"one common {result.studies.name if result.studies.one_arm else 'effect'}"
    rivals = {"mu": ("log_bf10", "an effect", "no effect"), "tau": ("log_bf_heterogeneity", "heterogeneity", common)}
    words = []
    for key, first, second in (rivals[name] for name in tested):
        favoured = f"{evidence.jeffreys_scale(values[key])} evidence for {first if values[key] > 0 else second}"
        words.append(f"For {first} against {second}: {factor_text(values[key])}, which is {favoured}.")
    words.append("A Bayes factor depends on the width of the prior far more than an estimate does.")
    if choices.defaults and choices.unit.size != 1 and not result.transformed:
        words.append(
            f"The default priors take their unit, {number(choices.unit.size)}, from the data: state your own to "
            "quote one."
        )
    return values, [Section(FACTORS, [" ".join(words)], methods=_FACTORS_METHOD)] if tested else []


def classical(result: Result) -> Table:
    """The frequentist estimates."""
    data = result.studies.estimate, result.studies.se, result.studies.covariates

    def rows() -> list[Row]:
        q, df, slope = cochran(*data)
        return [
            {"method": name, "estimate": mu, "se": se, "lower": mu - result.z * se, "upper": mu + result.z * se}
            | {"tau": tau, "i2": tau**2 / (tau**2 + df / slope) if tau else 0.0, "q": q, "df": df}
            for name, (tau, mu, se) in estimates(*data).items()
        ]

    columns: dict[str, Any] = {"Method": "method"}
    columns[result.heading] = lambda row: result.text(row["estimate"], row["lower"], row["upper"])
    columns |= {
        "Tau": lambda row: (result.tau_text if result.transformed else result.number)(row["tau"]),
        "I²": lambda row: "–" if row["method"] == "Common effect" else f"{row['i2']:.0%}",
    }
    caption = (
        f"Frequentist estimates for comparison, with {100 * result.settings.level:g}% confidence intervals that take "
        "tau as known."
    )
    if result.studies.one_arm and result.studies.events.min() < defaults.SPARSE:
        caption += " Their normal approximation overstates a rare event."
    return Table("classical", caption, Later(rows), columns)


def _predictive_p(fitted: MetaQuestion, tau: Distribution, new: MetaQuestion) -> Array:
    """How much each ``new`` study surprises the ``fitted`` ones, as a two-sided p-value by the normal likelihood."""
    taus, studies = tau.ppf(_LEVELS), new.modelled.studies
    log, mean, covariance = fitted.approximate.engine.given(taus)
    at = np.arange(taus.size), log.argmax(axis=1)
    spread = np.einsum("ip,tpq,iq->ti", studies.design, covariance[at], studies.design, optimize=True)
    scores = (studies.estimate - mean[at] @ studies.design.T) / np.sqrt(spread + taus[:, None] ** 2 + studies.se**2)
    return 2 * np.minimum(ndtr(scores).mean(axis=0), ndtr(-scores).mean(axis=0))


def residuals(result: Result) -> tuple[Array, Array]:
    """Each study's distance from the weighted fit at the median tau, and its weight."""
    studies = result.question.modelled.studies
    weights = 1 / (studies.se**2 + result.posterior["tau"].ppf(0.5) ** 2)
    roots = np.sqrt(weights)
    coefficients = np.linalg.lstsq(studies.design * roots[:, None], studies.estimate * roots)[0]
    return studies.estimate - studies.design @ coefficients, weights


def furthest(result: Result) -> list[Row]:
    """The studies with the largest residuals, by how much each surprises the others. Too few studies give none."""
    question, (distances, weights) = result.question.approximate, residuals(result)
    studies, rows = question.studies, []
    if studies.spare < 3:
        return []
    for study in np.argsort(-(distances**2) * weights)[:_MOST_OUTLIERS].tolist():
        others = question.without(study)
        (p,) = _predictive_p(others, others.fit()["tau"], question.take(np.array([study])))
        is_outlier = bool(p * len(studies) < OUTLIER_P)
        rows.append(
            {"study": studies.labels[study], "estimate": studies.estimate[study], "p": p, "outlier": is_outlier}
        )
    return sorted(rows, key=lambda row: row["p"])


def outliers(result: Result) -> list[Table]:
    """The table of the `furthest` studies, for the standard model."""
    if result.fit.own or result.studies.spare < 3:
        return []
    studies = result.question.modelled.studies
    columns: dict[str, Any] = {"Study": "study"}
    if result.studies.standardised:
        columns["Its own odds ratio"] = lambda row: number(studies.shown(row["estimate"]))
    else:
        unit = ", %" if studies.measure == "proportion" else result.unit_heading
        columns[f"Its own {studies.name}{unit}"] = lambda row: result.number(float(studies.shown(row["estimate"])))
    columns |= {"p": lambda row: p_value(row["p"]), "Outlier": lambda row: "yes" if row["outlier"] else "no"}
    caption = (
        "Predictive check: the studies furthest from what the other studies predict. Among "
        f"{len(studies):,}, a p-value under {number(OUTLIER_P / len(studies), 2)} marks an outlier."
    )
    return [Table("predictive_check", caption, Later(lambda: furthest(result)), columns)]
