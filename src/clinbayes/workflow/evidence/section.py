"""Bayes factors as parts of a report."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Estimate, Probability
from clinbayes.core.text import percent
from clinbayes.plots import Axis, Line, Mark, Panel, Plot, Rule
from clinbayes.reports.report import Figure, Section, Table
from clinbayes.workflow.evidence.factors import (
    BayesFactor,
    Hypothesis,
    bayes_factor,
    bayes_factor_text,
    model_probabilities,
)


def hypotheses_section(
    prior: Distribution,
    posterior: Distribution,
    name: str,
    null: float,
    margin: tuple[float, float] | None,
    widths: Callable[[], tuple[Axis, Array, Array]],
    shown: Callable[[float], Any] = float,
    in_percent: bool = False,
) -> Section:
    """Point, one-sided and (given a ``margin``) interval hypotheses around ``null``.

    ``widths()`` gives an axis, values of the prior's width along it, and the point test's log Bayes factors.
    ``shown`` takes the parameter to the scale on which ``name`` is read.
    """

    def written(value: float, digits: int) -> str:
        return f"{100 * shown(value):.{digits}g}%" if in_percent else f"{shown(value):.{digits}g}"

    below, above, at = (-np.inf, null), (null, np.inf), written(null, 6)
    tests: dict[tuple[str, str], tuple[Hypothesis, Hypothesis | None]] = {}
    if np.isfinite(prior.logpdf(null)):
        tests[f"{name} ≠ {at}", f"{name} = {at}"] = null, None
    if np.isfinite(prior.logpdf(null)) and 0 < prior.cdf(null) < 1:
        tests[f"{name} < {at}", f"{name} = {at}"] = null, below
        tests[f"{name} > {at}", f"{name} = {at}"] = null, above
        tests[f"{name} < {at}", f"{name} > {at}"] = above, below
    if margin:
        tests[f"{name} outside", f"{name} within {written(margin[0], 3)} to {written(margin[1], 3)}"] = margin, None
    rows = []
    for (first, second), hypotheses in tests.items():
        factor = bayes_factor(prior, posterior, *hypotheses)
        rows.append({"alternative": first, "null": second, "log_bf": factor, "probability": factor.probability()})
    table = Table(
        "bayes_factors",
        "A Bayes factor multiplies the odds of the hypothesis against its rival. The words are Jeffreys' scale. "
        "Against a point, it depends strongly on the prior's width.",
        rows,
        {
            "Hypothesis": "alternative",
            "Against": "null",
            "Bayes factor": lambda row: f"{row['log_bf']}",
            "Probability, from even odds": lambda row: percent(row["probability"]),
        },
    )

    def content() -> Plot:
        x, values, log_bf = widths()
        marks: list[Mark] = [Rule(0, vertical=False, label="No evidence either way"), Line(values, log_bf / np.log(10))]
        return Plot([Panel(marks, x, Axis("log₁₀ Bayes factor"))], height=2.8)

    caption = f"The Bayes factor for {name} ≠ {at} under priors centred there. Above the dotted line it favours ≠."
    return Section("Bayes factors", [table, Figure("bayes_factor", caption, content)])


def models_table(log_evidence: Mapping[str, Estimate], name: str = "evidence") -> Table:
    """Each model's log evidence, its Bayes factor against the first, and its probability from equal odds."""
    probabilities, first = model_probabilities(log_evidence), next(iter(log_evidence.values()))
    rows = [
        {
            "model": model,
            "log_evidence": evidence.value,
            "error": evidence.error,
            "log_bf": evidence.value - first.value,
            "probability": Probability(probabilities[model], resolution=0.001),
        }
        for model, evidence in log_evidence.items()
    ]
    return Table(
        name,
        "Bayes factors are against the first model, and depend on each model's priors.",
        rows,
        {
            "Model": "model",
            "Log evidence": lambda row: f"{row['log_evidence']:.3f} ± {row['error']:.3f}",
            "Bayes factor": lambda row: str(BayesFactor(row["log_bf"])) if row["log_bf"] else bayes_factor_text(0),
            "Probability, from equal odds": "probability",
        },
    )
