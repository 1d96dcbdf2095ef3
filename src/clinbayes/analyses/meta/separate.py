"""The report for subgroups that must not be pooled: each of them alone, and no overall result."""

from collections.abc import Mapping
from typing import Any

from clinbayes.analyses.meta import figures
from clinbayes.analyses.meta.data import Reading
from clinbayes.analyses.meta.result import Result
from clinbayes.analyses.meta.study_table import alone
from clinbayes.core.distributions import Probability, Summary
from clinbayes.core.text import listing
from clinbayes.reports.report import Report, Section, Table
from clinbayes.workflow.quantities import Quantity

MOST_IN_ANSWER = 4


def write(results: Mapping[str, Result], reading: Reading, why: str) -> Report:
    """``results`` are by subgroup, all under the same likelihood and priors."""
    first, studies = next(iter(results.values())), reading.studies
    rows = [
        {"subgroup": name, "studies": len(one.studies), **one.pooled(one.posterior)} for name, one in results.items()
    ]
    estimates: dict[str, Summary] = {}
    probabilities: dict[str, Probability] = {}
    for name, result in results.items():
        estimates |= {f"{key}[{name}]": Quantity(key).summary(result.fit) for key in ("mu", "tau")}
        probabilities |= result.probabilities("mu", f"[{name}]")

    columns: dict[str, Any] = {"Subgroup": "subgroup", "Studies": "studies", **first.pooled_columns()}
    for shown in first.thresholds[not studies.one_arm :]:
        columns[f"P(< {shown:g})"] = f"below_{shown:g}"
        for row, result in zip(rows, results.values(), strict=True):
            row[f"below_{shown:g}"] = result.posterior["mu"].probability(below=studies.analysed(shown))
    table = Table("subgroups", f"Each subgroup alone, under the same priors; each a {first.kind}.", rows, columns)
    advice = (
        "For the whole report on one subgroup, choose its rows with --where. If every row holds different patients, "
        "--independent-rows pools them all."
    )
    question = first.question
    scale = question.modelled.studies.scale
    priors = f"The priors are {question.mu_prior} on mu and {question.tau_prior} on tau, for the {scale}."
    forest = figures.refits(
        first, "forest", "Each subgroup alone", "Subgroup", [row | {"study": row["subgroup"]} for row in rows]
    )
    sections = [
        Section("Result", [table, advice, forest], concerns=[*reading.concerns, *_few(rows)]),
        Section("Studies", [why, priors, _studies(results), *reading.notes]),
    ]
    values: dict[str, Any] = {"measure": studies.measure or None, "likelihood": question.studies.likelihood}
    values |= {"mu_prior": str(question.mu_prior), "tau_prior": str(question.tau_prior)}
    checks = [check.about(name) for name, result in results.items() for check in result.posterior.checks]
    heading = f"Meta-analysis: {reading.title}" if reading.title else "Meta-analysis"
    answer = _answer(first, rows, reading.apart)
    return Report(
        heading,
        answer,
        sections,
        first.settings,
        first.posterior.method,
        estimates,
        probabilities,
        values,
        checks,
        reading=reading.account,
    )


def _answer(result: Result, rows: list[dict[str, Any]], reason: str) -> str:
    start = f"There is no overall result, because {reason}."
    if len(rows) > MOST_IN_ANSWER:
        return f"{start} The {result.studies.name} in each of the {len(rows)} subgroups is given below."
    kinds = [result.kind, *[""] * (len(rows) - 1)]
    each = [
        f"{result.text(row['median'], row['lower'], row['upper'], kind)} in {row['subgroup']!r}"
        for row, kind in zip(rows, kinds, strict=True)
    ]
    return f"{start} The pooled {result.studies.name} is {listing(each)}."


def _few(rows: list[dict[str, Any]]) -> list[str]:
    single = sum(row["studies"] == 1 for row in rows)
    words = f"{single} of the {len(rows)} subgroups {'has' if single == 1 else 'have'} only one study"
    return [f"{words}, and there the prior on tau, not the data, widens the interval."] if single else []


def _studies(results: Mapping[str, Result]) -> Table:
    first = next(iter(results.values()))
    rows = [
        {"subgroup": name, "study": label, "estimate": y, "se": se, "ci_lower": lower, "ci_upper": upper}
        for name, one in results.items()
        for label, se, (y, lower, upper) in zip(
            one.studies.labels, one.studies.se, alone(one.studies, one.settings.level).tolist(), strict=True
        )
    ]
    columns: dict[str, Any] = {"Subgroup": "subgroup", "Study": "study"}
    columns["Alone"] = lambda row: first.text(row["estimate"], row["ci_lower"], row["ci_upper"])
    caption = f"Each study's {first.studies.name} alone, with its {100 * first.settings.level:g}% confidence interval."
    return Table("studies", caption, rows, columns)
