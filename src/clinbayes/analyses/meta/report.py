"""The meta-analysis's report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from clinbayes.analyses.meta import figures, first_page, methods, scrutiny
from clinbayes.analyses.meta.concerns import FEW, concerns
from clinbayes.analyses.meta.data import MetaReading
from clinbayes.analyses.meta.defaults import Choices
from clinbayes.analyses.meta.result import LIMITS, Part, Result
from clinbayes.analyses.meta.study_table import studies_section, study_rows
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Mapped, Summary
from clinbayes.core.settings import IntervalKind
from clinbayes.priors.base import brief
from clinbayes.reports.report import Block, Figure, Later, Report, Row, Section
from clinbayes.workflow.parts.estimates import estimates_table, probabilities_table
from clinbayes.workflow.parts.predictive import PredictiveCheck
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.reporting import write_report

_MODEL = (
    "Each study has its own true effect theta, drawn from a normal distribution with mean mu and SD tau. "
    "This PyMC model is integrated numerically, so there is no sampling to diagnose."
)


def write(result: Result, reading: MetaReading, choices: Choices, parts: Sequence[Part]) -> Report:
    """For the user's own model, whatever was derived for the standard one is left out."""
    fit, rows = result.fit, Later(lambda: study_rows(result))
    spread = _heterogeneity(result)
    shown, i2 = [*result.shown.values()], None if fit.own else spread[1]
    groups = [group for part in parts for group in part.groups]
    evidence, factors = scrutiny.bayes_factors(result, choices)
    sections = [
        Section(
            "Result",
            [first_page.summary(result, i2, [row for _, row in groups]), *_forests(result, rows, spread, groups)],
            concerns=Later(lambda: concerns(result)),
            methods=methods.absolute(result),
        ),
        Section("Heterogeneity and prediction", Later(lambda: _result_blocks(result, choices, shown, spread))),
        studies_section(result, rows, reading, choices.why),
        *([Section("Columns", reading.roles, technical=True)] if reading.roles else []),
        *(part.section for part in parts),
        *factors,
        *scrutiny.prior_sections(result, choices, spread[:1]),
        Section("Classical estimates", [scrutiny.classical(result)]),
        Section("Fit of the model", [*scrutiny.outliers(result), figures.funnel(result)], detail=True),
    ]
    quantities = [Quantity(name) for name in result.names] + spread[1:]
    report = write_report(
        fit,
        first_page.title(result, reading.title),
        " ".join(filter(None, [first_page.answer(result, i2), *(part.answer for part in parts), reading.excluded])),
        quantities + [quantity for part in parts for quantity in part.quantities],
        sections,
        description=[_MODEL],
        predictive=PredictiveCheck() if fit.own else None,
        cross_check=choices.cross_check,
        values=_values(result, shown) | evidence | {key: each for part in parts for key, each in part.values.items()},
        checks=[check for part in parts for check in part.checks],
        reading=reading.account,
        question=first_page.question(result),
        first_page=("forest", "summary"),
        methods=f"{methods.model(result)} {reading.excluded}".strip(),
    )
    sides = {key: p for name in result.shown for key, p in result.probabilities(name).items()}
    return replace(report, probabilities=sides | dict(report.probabilities))


def _forests(
    result: Result, rows: Sequence[Row], spread: Sequence[Quantity], groups: Sequence[tuple[Array, Row]]
) -> list[Figure]:
    """The shrunken estimates would double the lines of a journal's plot, so they have their own in the appendix."""
    plain, caption = partial(figures.forest, result, spread, groups), figures.forest_caption(result)
    if len(result.studies) > figures.MAX_ROWS:
        return [Figure("forest", caption, partial(plain, rows))]
    shrunken = Figure("shrunken", figures.forest_caption(result, shrunken=True), partial(plain, rows), technical=True)
    return [Figure("forest", caption, plain), shrunken]


def _values(result: Result, shown: Sequence[Quantity]) -> dict[str, Any]:
    studies, fit = result.studies, result.fit
    values: dict[str, Any] = {"measure": studies.measure or None, "studies": len(studies)}
    values["likelihood"] = None if fit.own else studies.likelihood
    values["tau_scale"] = None if fit.own else result.question.modelled.studies.scale
    for key, name in (("mu_prior", studies.centre), ("tau_prior", "tau")):
        values[key] = str(fit.priors[name]) if name in fit.priors else None
    if result.transformed:
        name = "ratio" if studies.ratio else studies.measure
        for key, quantity in zip((name, f"predicted_{name}"), shown, strict=False):
            summary = quantity.summary(fit)
            values[key] = {limit: getattr(summary, limit) for limit in LIMITS}
    return values


@dataclass(frozen=True, eq=False, kw_only=True)
class _Share(Mapped):
    """I², whose limits come from the summary of ``tau``, and whose moments from the nodes of its integral."""

    tau: Summary

    def summary(self, level: float = 0.95, interval: IntervalKind = "eti") -> Summary:
        limits = self.forward(np.array([self.tau.median, self.tau.lower, self.tau.upper])).tolist()
        lower, upper = self.interval(level, interval) if interval == "hdi" else limits[1:]
        mean, square = self.base.expect(lambda tau: self.forward(tau) ** np.array([[1], [2]]))
        return Summary(limits[0], lower, upper, mean, abs(square - mean**2) ** 0.5, self.tau.kind, self)


def _heterogeneity(result: Result) -> list[Quantity]:
    """Tau and I². In the user's own model tau need not be an sd, so there is no I²."""
    if result.fit.own:
        return [result.tau] if "tau" in result.names else []
    studies = result.question.modelled.studies
    typical = studies.typical_variance

    def share(tau: Distribution) -> Distribution:
        return _Share(
            tau,
            lambda tau: 1 - typical / (typical + np.minimum(tau, 1e150) ** 2),
            lambda i2: np.sqrt(typical * np.clip(i2, 0, 1) / (1 - np.clip(i2, 0, 1))),
            tau=Quantity("tau").summary(result.fit),
        )

    return [
        result.tau,
        Quantity(
            "i2", "Share of the variance that lies between studies (I²)", of=lambda p: share(p["tau"]), percent=True
        ),
    ]


def _result_blocks(
    result: Result, choices: Choices, shown: Sequence[Quantity], spread: Sequence[Quantity]
) -> list[Block]:
    fit = result.fit
    table = estimates_table(fit, [*shown, *spread])
    writers = {"tau": result.tau_text, "i2": lambda share: f"{100 * share:.0f}"}

    def interval(row: Row) -> str:
        median, lower, upper = (row[key] for key in LIMITS)
        if write := writers.get(row["name"]):
            return f"{write(median)} ({write(lower)} to {write(upper)})"
        return result.shown_text(median, lower, upper)

    columns: Mapping[str, Any] = {"Quantity": table.columns["Quantity"], f"Median ({result.kind})": interval}
    caption = f"The pooled {result.studies.name}, and how much it differs between studies."
    blocks: list[Block] = [replace(table, caption=caption, columns=columns)]
    if not fit.own and result.studies.spare < FEW:
        tau = spread[0].summary(fit)
        verdict = "comes mostly from" if tau.lower < tau.median / 4 else "still depends on"
        blocks.append(f"With so few studies, the estimate of tau {verdict} its prior, {brief(fit.priors['tau'])}.")
    if not result.thresholds:
        return blocks
    table = probabilities_table(fit, shown)
    if result.studies.one_arm and "mu" in choices.defaults:  # That prior is centred on the data.
        table = replace(
            table, columns={heading: key for heading, key in table.columns.items() if "Before" not in heading}
        )
    return [*blocks, table]
