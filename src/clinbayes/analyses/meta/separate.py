"""The report for subgroups that must not be pooled: each of them alone, and no overall result."""

from collections.abc import Mapping
from typing import Any

from clinbayes.analyses.meta import figures, first_page, methods
from clinbayes.analyses.meta.data import MetaReading
from clinbayes.analyses.meta.result import Result
from clinbayes.analyses.meta.study_table import alone
from clinbayes.core.distributions import Probability, Summary
from clinbayes.core.text import listing
from clinbayes.reports.report import Report, Section, Table
from clinbayes.workflow.quantities import Quantity

MOST_IN_ANSWER = 4
_ADVICE = (
    "For the whole report on one subgroup, choose its rows with --where. If every row holds different patients, "
    "--independent-rows pools them all."
)


def write(results: Mapping[str, Result], reading: MetaReading, why: str) -> Report:
    """``results`` are by subgroup, all under the same likelihood and priors."""
    first, studies = max(results.values(), key=lambda one: len(one.studies)), reading.studies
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
    table = Table(
        "subgroups", f"The pooled {first_page.subject(first)} in each subgroup, with its {first.kind}.", rows, columns
    )
    question = first.question
    scale = question.modelled.studies.scale
    priors = f"{question.mu_prior} on the pooled {scale} and {question.tau_prior} on the between-study SD (tau)."
    forest = figures.refits(
        first, "forest", "Each subgroup alone", "Subgroup", [row | {"study": row["subgroup"]} for row in rows]
    )
    each_study = [figures.separate_forest(first, results)] if len(studies) <= figures.MAX_ROWS else []
    sections = [
        Section("Result", [table, forest], concerns=[*reading.concerns, *_few(rows)]),
        Section("Studies", [*each_study, *reading.notes]),
        Section("Each study's estimate", [_studies(results)], technical=bool(each_study)),
        Section(
            "Columns, model and other analyses",
            [*reading.roles, why, f"The priors are {priors}", _ADVICE],
            technical=True,
        ),
    ]
    values: dict[str, Any] = {"measure": studies.measure or None, "likelihood": question.studies.likelihood}
    values |= {"mu_prior": str(question.mu_prior), "tau_prior": str(question.tau_prior)}
    checks = [check.about(name) for name, result in results.items() for check in result.posterior.checks]
    answer = f"{_answer(first, rows, reading.apart)} {reading.excluded}".strip()
    return Report(
        first_page.title(first, reading.title),
        answer,
        sections,
        first.settings,
        first.posterior.method,
        estimates,
        probabilities,
        values,
        checks,
        reading=reading.account,
        question=first_page.question(first),
        first_page=("forest", "subgroups"),
        methods=f"{methods.model(first)} Each subgroup was pooled alone, because {reading.apart}. The priors were "
        f"{priors}",
    )


def _answer(result: Result, rows: list[dict[str, Any]], reason: str) -> str:
    start = f"There is no overall result, because {reason}."
    among = "The"
    if len(rows) > MOST_IN_ANSWER:
        among = f"In the {MOST_IN_ANSWER} largest of the {len(rows)} subgroups, the"
        rows = sorted(rows, key=lambda row: -row["studies"])[:MOST_IN_ANSWER]
    unit = f" {result.unit} (" if result.unit else " ("
    kinds = [result.kind, *[""] * (len(rows) - 1)]
    each = [
        f"{result.text(row['median'], row['lower'], row['upper'], kind).replace(' (', unit, 1)} in “{row['subgroup']}”"
        for row, kind in zip(rows, kinds, strict=True)
    ]
    return f"{start} {among} pooled {first_page.subject(result)} is {listing(each)}."


def _few(rows: list[dict[str, Any]]) -> list[str]:
    single = sum(row["studies"] == 1 for row in rows)
    words = f"{single} of the {len(rows)} subgroups {'has' if single == 1 else 'have'} only one study"
    return (
        [f"{words}, and there the interval is widened by an assumption about how much studies differ."]
        if single
        else []
    )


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
    columns["Study's own estimate"] = lambda row: first.text(row["estimate"], row["ci_lower"], row["ci_upper"])
    caption = (
        f"Each study's own {first.studies.name}{first.unit_heading}, with its {100 * first.settings.level:g}% "
        "confidence interval."
    )
    return Table("studies", caption, rows, columns)
