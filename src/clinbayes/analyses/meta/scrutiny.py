"""Tables that question the result: the priors, other priors, the classical estimates and the model's fit.

Their rows are computed when they are first shown, so a script that wants only the estimates does not wait.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtr, chdtrc, ndtr

from clinbayes.analyses.meta.classical import cochran, estimates
from clinbayes.analyses.meta.question import Question
from clinbayes.analyses.meta.result import Result
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution
from clinbayes.core.text import number, p_value
from clinbayes.engines.normal_linear import Model
from clinbayes.priors import HalfCauchy, HalfNormal, Normal, Prior
from clinbayes.reports.blocks import surprise
from clinbayes.reports.report import Block, Later, Row, Table, interval_cell
from clinbayes.workflow import evidence

_LEVELS = (np.arange(40) + 0.5) / 40


def mu_conflict(result: Result) -> tuple[float, float]:
    """The standard error of the pooled estimate at the median tau, and how much that estimate surprises mu's prior."""
    weights = 1 / (result.studies.se**2 + result.fit["tau"].ppf(0.5) ** 2)
    centre, error = np.average(result.studies.estimate, weights=weights), float(weights.sum() ** -0.5)
    return error, surprise(result.question.mu_prior, lambda x: ndtr(np.array([centre - x, x - centre]) / error))


def tau_tails(question: Question) -> Array | None:
    """The prior predictive probabilities of a Cochran's Q as small as that seen, and as large, if there are any."""
    q, df, slope = cochran(question.studies.estimate, question.studies.se, question.covariates)
    if not df or not isinstance(question.tau_prior, Prior):
        return None

    def tails(tau: Array) -> Array:
        scaled = q / (1 + np.minimum(tau, 1e100) ** 2 * slope / df)
        return np.array([chdtr(df, scaled), chdtrc(df, scaled)])

    with np.errstate(over="ignore"):
        return question.tau_prior.expect(tails)


def predictive_scores(fitted: Question, tau: Distribution, new: Question) -> Array:
    """How many sds each ``new`` study (columns) is from the ``fitted`` ones' prediction, by quantile of tau (rows)."""
    taus = tau.ppf(_LEVELS)
    model = Model(fitted.studies.estimate, fitted.studies.se, fitted.mu_prior, fitted.covariates, fitted.slope_priors)
    log, mean, covariance = model.given(taus)
    at = np.arange(taus.size), log.argmax(axis=1)
    design = np.column_stack([np.ones(len(new.studies)), *([] if new.covariates is None else [new.covariates])])
    spread = np.einsum("ip,tpq,iq->ti", design, covariance[at], design, optimize=True)
    return (new.studies.estimate - mean[at] @ design.T) / np.sqrt(spread + taus[:, None] ** 2 + new.studies.se**2)


def priors(result: Result, defaults: Mapping[str, str]) -> list[Block]:
    """What each prior implies, what it weighs, and whether the data surprise it."""
    question, studies = result.question, result.studies

    def rows() -> list[Row]:
        error, conflict = mu_conflict(result)
        share = (error / question.mu_prior.spread) ** 2
        mu = {"parameter": "mu", "prior": str(question.mu_prior), **result.limits(question.mu_prior)}
        mu |= {"weight_studies": share * len(studies), "weight_patients": studies.patients and share * studies.patients}
        mu["conflict_p"] = conflict
        tau: dict[str, Any] = dict.fromkeys(mu) | {"parameter": "tau", "prior": str(question.tau_prior)}
        if isinstance(question.tau_prior, Prior):
            tails = tau_tails(question)
            with np.errstate(over="ignore"):
                tau |= result.limits(question.tau_prior)
            tau["conflict_p"] = None if tails is None else float(min(1, 2 * tails.min()))
        return [mu, tau]

    def implied(row: Row) -> str:
        return "–" if row["median"] is None else (result.cell() if row["parameter"] == "mu" else interval_cell())(row)

    def conflict(row: Row) -> str:
        return "–" if (p := row["conflict_p"]) is None else p_value(p) + " CONFLICT" * (p < 0.05)

    weight = "patients" if studies.patients else "studies"
    columns: dict[str, Any] = {"": "parameter", f"On the {studies.scale}": "prior"}
    columns |= {f"Implied {studies.name}, or tau": implied, "Conflict p": conflict}
    columns[f"Weight in {weight}"] = lambda row: number(row[f"weight_{weight}"], 2)
    blocks: list[Block] = [
        Table("priors", "A small conflict p means that the prior did not expect data like these.", Later(rows), columns)
    ]
    reasons = {
        "mu": "The default for mu is wide enough to leave the answer to the data.",
        "tau": "The default for tau gives 95% to values under one unit, which is very large heterogeneity. "
        f"The unit is {defaults.get('tau')}.",
    }
    return blocks + ([" ".join(reasons[name] for name in defaults)] if defaults else [])


def sensitivity(result: Result, bayes_factors: bool) -> Table:
    """Refits with one prior changed at a time."""
    question, unit = result.question, result.unit

    def rows() -> list[Row]:
        others = [replace(question, mu_prior=Normal(0, sd)) for sd in (unit / 2, 2.5 * question.mu_prior.spread)]
        taus = HalfNormal(unit / 4), HalfNormal(unit), HalfCauchy(unit / 2), None
        others += [replace(question, tau_prior=prior) for prior in taus]
        found: list[Row] = []
        nulls = {}
        for each in [question, *others]:
            if found and (each.mu_prior, each.tau_prior) == (question.mu_prior, question.tau_prior):
                continue
            fit, log_bf = each.fit() if found else result.fit, None
            if fit.log_evidence:
                if each.tau_prior not in nulls:
                    nulls[each.tau_prior] = each.null_evidence()
                log_bf = fit.log_evidence.value - nulls[each.tau_prior]
            names = {"mu_prior": str(each.mu_prior), "tau_prior": str(each.tau_prior or "0 (common effect)")}
            found.append(names | result.pooled(fit) | {"log_bf10": log_bf, "accurate": fit.ok})
        return found

    columns: dict[str, Any] = {"Prior on mu": lambda row: row["mu_prior"] + " (inaccurate)" * (not row["accurate"])}
    columns |= {"Prior on tau": "tau_prior", **result.pooled_columns()}
    caption = f"The first row is the analysis above. Priors and tau are on the {result.modelled.studies.scale}."
    if bayes_factors:
        caption += " Bayes factors are for an effect."
        columns["Bayes factor"] = lambda row: (
            "–" if row["log_bf10"] is None else evidence.bayes_factor_text(row["log_bf10"])
        )
    return Table("sensitivity", caption, Later(rows), columns)


def classical(result: Result) -> Table:
    """The frequentist estimates."""
    data = result.studies.estimate, result.studies.se, result.question.covariates

    def rows() -> list[Row]:
        q, df, slope = cochran(*data)
        return [
            {"method": name, "estimate": mu, "se": se, "lower": mu - result.z * se, "upper": mu + result.z * se}
            | {"tau": tau, "i2": tau**2 / (tau**2 + df / slope) if tau else 0.0, "q": q, "df": df}
            for name, (tau, mu, se) in estimates(*data).items()
        ]

    columns: dict[str, Any] = {"Method": "method"}
    columns[result.studies.name.capitalize()] = lambda row: result.text(row["estimate"], row["lower"], row["upper"])
    columns |= {"Tau": "tau", "I²": lambda row: f"{row['i2']:.0%}"}
    caption = f"With {100 * result.settings.level:g}% confidence intervals that take tau as known."
    return Table("classical", caption, Later(rows), columns)


def predictive(result: Result) -> Table:
    """The studies whose estimates lie furthest from what the model expects of a new study of their size."""
    studies, question = result.studies, result.question

    def rows() -> list[Row]:
        scores = predictive_scores(question, result.fit["tau"], question)
        p = 2 * np.minimum(ndtr(scores).mean(axis=0), ndtr(-scores).mean(axis=0))
        return [{"study": studies.labels[i], "estimate": studies.estimate[i], "p": p[i]} for i in np.argsort(p)[:5]]

    columns: dict[str, Any] = {"Study": "study", "Alone": lambda row: number(studies.shown(row["estimate"]))}
    caption = (
        "Predictive check: the studies furthest from what the model expects of a new study like them. Among "
        f"{len(studies):,}, a p-value under {number(0.05 / len(studies), 1)} marks an outlier."
    )
    return Table("predictive_check", caption, Later(rows), columns | {"p": lambda row: p_value(row["p"])})
