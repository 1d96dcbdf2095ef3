"""The optional parts of the report: moderators, subgroups, refits, and the prior for a new trial."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clinbayes.analyses.meta import classical, figures
from clinbayes.analyses.meta.first_page import MOST_SUBGROUPS
from clinbayes.analyses.meta.moderators import Moderator
from clinbayes.analyses.meta.onward import as_trial_prior
from clinbayes.analyses.meta.result import Part, Result, p_statement
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Empirical
from clinbayes.core.errors import InputError
from clinbayes.core.text import capital, listing, number, percent
from clinbayes.priors import Normal
from clinbayes.reports.report import Block, Code, Row, Section, Table
from clinbayes.tables import Sheet
from clinbayes.tables.headers import fold
from clinbayes.workflow.quantities import Quantity

MAX_REFITS, MAX_EXACT_REFITS = 2000, 200
_MOST_EFFECTS = 3  # that the answer lists
_REFITS = {
    "leave_one_out": "We repeated the analysis without each study in turn.",
    "cumulative": "In a cumulative analysis, we added the studies one at a time.",
}


def read_order(table: Sheet, key: bool | str) -> Array:
    """The order of a cumulative analysis. Ties keep the order of the rows."""
    return np.argsort(table.numbers(key), kind="stable") if isinstance(key, str) else np.arange(len(table))


def require_possible(studies: Studies, leave_out: bool, add_up: bool, weight: float | None, robust: float) -> None:
    """Refuse an option that these studies cannot have, before anything is computed."""
    count, limit = len(studies), MAX_REFITS if studies.likelihood == "normal" else MAX_EXACT_REFITS
    if leave_out and count < 2:
        raise InputError("Leaving one study out needs at least two.")
    if (leave_out or add_up) and count > limit:
        raise InputError(f"With the {studies.likelihood} likelihood, refits study by study take up to {limit:,}.")
    if weight is not None and not 0 < weight <= 1:
        raise InputError(f"The trial prior's weight is a fraction above 0 and up to 1, as in 0.5, not {weight:g}.")
    if not 0 <= robust < 1:
        raise InputError(f"The vague prior's share is a fraction under 1, as in 0.2, not {robust:g}.")
    if (weight or robust) and studies.one_arm:
        raise InputError("For a prior from one arm of earlier studies, use 'clinbayes borrow'.")
    if (weight or robust) and studies.measure not in ("or", "rr", "hr"):
        raise InputError("A trial's prior is on a log odds, risk or hazard ratio. Use --measure or, rr or hr.")


def _change(result: Result) -> str:
    """What a difference of the analysis scale is shown as."""
    special = {"proportion": "Odds ratio", "cor": "Difference in z"}
    return special.get(result.studies.measure, "Ratio" if result.multiplicative else f"Difference{result.unit_heading}")


def regression(result: Result, moderators: Sequence[Moderator]) -> Part:
    """Each moderator's effects and, for the standard model, its bubble plot."""
    fit, studies = result.fit, result.studies
    quantities = {name: _effect(name) for name in studies.contrasts}
    rows = [_moderator_row(result, each, quantities[name]) for each in moderators for name in each.block.effects]
    columns: dict[str, Any] = {"Moderator": _label, "Change": "change", _change(result): result.change()}
    columns[f"P(< {result.multiplicative:d})"] = "below_null"
    columns |= {} if fit.own else {f"Prior on the {studies.scale}": "prior"}
    blocks: list[Block] = [
        Table(
            "moderators", f"How the {studies.name} changes with each moderator, with its {result.kind}.", rows, columns
        )
    ]
    observational = "Differences between studies are observational, even among trials."
    if fit.own:
        return Part(Section("Moderators", [*blocks, observational]), [*quantities.values()])
    centres = [
        f" The mean of {row['name']} is {number(row['centre'], 5)}." for row in rows if row["centre"] is not None
    ]
    blocks.append(
        f"The pooled {studies.name} and the prediction are for a study at the average of the moderators, and tau is "
        f"the heterogeneity that they leave.{''.join(centres)} {observational}"
    )
    blocks += [
        figures.bubble(result, moderators, i) for i, one in enumerate(moderators) if one.block.values is not None
    ]
    slopes = listing(f"{row['prior']} for {_label(row)}" for row in rows)
    priors = "the prior" if len(rows) == 1 else "the priors"
    methods = f"The model was a meta-regression on {listing(one.name for one in moderators)}, with {priors} {slopes}."
    answer = _changes_in_words(result, moderators, rows)
    return Part(Section("Moderators", blocks, methods=methods), [*quantities.values()], answer=answer)


def _changes_in_words(result: Result, moderators: Sequence[Moderator], rows: Sequence[Row]) -> str:
    """A sentence for the answer, if the effects are few and none is of a spline or an interaction."""
    plain = all(one.linear or one.block.levels for one in moderators)
    if not plain or len(rows) > _MOST_EFFECTS or result.studies.measure in ("proportion", "cor"):
        return ""
    owners, clauses = [one for one in moderators for _ in one.block.effects], []
    for moderator, row in zip(owners, rows, strict=True):
        level = row["name"].removeprefix(f"{moderator.name}[").removesuffix("]")
        contrast = f"where {moderator.name} is {level} rather than {row['change'].removeprefix('against ')}"
        size = result.change()(row).replace(" (", f" {result.unit} (", bool(result.unit and not result.multiplicative))
        clauses.append(f"by {size} {f'for each unit of {level}' if moderator.linear else contrast}")
    verb = "is multiplied" if result.multiplicative else "changes"
    return f"Between studies, the {result.studies.name} {verb} {listing(clauses)}."


def _label(row: Row) -> str:
    """From ``site[b]`` to ``site: b``."""
    return re.sub(r"\[(.*?)\]", r": \1", row["name"])


def _effect(name: str) -> Quantity:
    return Quantity(name, thresholds=[0], of=lambda posterior: posterior[f"effect[{name}]"])


def _moderator_row(result: Result, moderator: Moderator, effect: Quantity) -> Row:
    block, summary = moderator.block, effect.summary(result.fit)
    length = float(np.linalg.norm(block.effects[effect.name]))
    prior = None if result.fit.own else str(Normal(moderator.prior.mean * length, moderator.prior.sd * length))
    centre = np.asarray(block.values).mean() if moderator.linear else None
    row = {"name": effect.name, "change": moderator.change, "centre": centre, "prior": prior, **summary.row()}
    return row | {"below_null": summary.distribution.probability(below=0)}


def subgroups(result: Result, groups: Mapping[str, Array], column: str) -> Part:
    """Each level of a ``column`` pooled alone, with its own tau, and compared with the first."""
    fits = {name: result.question.take(places).fit() for name, places in groups.items()}
    first, levels = next(iter(fits)), (np.arange(600) + 0.5) / 600
    reference, rows = fits[first]["mu"].ppf(levels), []
    names_say_enough = fold(column) == "subgroup" or all(fold(column) in fold(name) for name in fits)
    for name, fit in fits.items():
        heading = name if names_say_enough else f"{capital(column)}: {name}"
        rows.append({"subgroup": name, "heading": heading, "studies": groups[name].size, **result.pooled(fit)})
        if name != first:
            difference = Empirical(np.subtract.outer(fit["mu"].ppf(levels), reference))
            rows[-1] |= result.limits(difference, "difference_")
    versus = result.change("difference_")
    columns = {"Subgroup": "heading", "Studies": "studies", **result.pooled_columns()}
    compared = f"{_change(result)} {'to' if result.multiplicative else 'from'} “{first}”"
    columns[compared] = lambda row: versus(row) if "difference_median" in row else ""
    table = Table(
        "subgroups", f"The pooled {result.studies.name} in each subgroup alone, with its {result.kind}.", rows, columns
    )
    studies = result.question.modelled.studies
    p = classical.subgroup_test(studies.estimate, studies.se, [*groups.values()])
    test = f"The classical test for differences between the subgroups gives p {p_statement(p)}."
    each = listing(f"{result.cell()(row)} in “{row['subgroup']}”" for row in rows)
    answer = f"By {column}, the pooled {result.studies.name} is {each}. " * (len(rows) <= MOST_SUBGROUPS) + test
    methods = (
        "Each subgroup was also pooled alone, with its own tau. Differences between subgroups were tested by "
        "Cochran's Q on their DerSimonian-Laird estimates."
    )
    return Part(
        Section("Subgroups", [table, test], methods=methods),
        values={"subgroup_p": p},
        checks=[check.about(name) for name, fit in fits.items() for check in fit.checks],
        groups=list(zip(groups.values(), rows, strict=True)),
        answer=answer,
    )


def leave_one_out(result: Result) -> Part:
    """The pooled effect without each study."""
    everyone = np.arange(len(result.studies))
    subsets = {label: np.delete(everyone, i) for i, label in enumerate(result.studies.labels)}
    return _refits(result, "leave_one_out", "Leaving one study out", "Without", subsets)


def cumulative(result: Result, order: Array) -> Part:
    """The pooled effect as the studies arrive."""
    subsets = {result.studies.labels[i]: order[:count] for count, i in enumerate(order, start=1)}
    return _refits(result, "cumulative", "Cumulative analysis", "Up to", subsets)


def _refits(result: Result, name: str, title: str, heading: str, subsets: Mapping[str, Array]) -> Part:
    rows, failures = [], []
    for label, fit in zip(subsets, result.question.fit_each([*subsets.values()]), strict=True):
        rows.append({"study": label, **result.pooled(fit)})
        failures += [check.about(f"{heading} {label}") for check in fit.checks if check.status == "fail"]
    table = Table(
        name,
        f"{title}: the pooled {result.studies.name}, with its {result.kind}.",
        rows,
        {heading: "study", **result.pooled_columns()},
    )
    checks = failures or [Check(f"{title}: integration error", "pass")]
    return Part(
        Section(title, [table, figures.refits(result, name, title, heading, rows)], methods=_REFITS[name]),
        checks=checks,
    )


def onward(result: Result, weight: float, robust: float) -> Part:
    """The prediction as a prior, with the command that uses it."""
    prior, error = as_trial_prior(result.posterior["prediction"], weight, robust)
    measure = result.studies.measure
    words = (
        f"This prior on the {result.studies.scale} follows the prediction for a new study to within {percent(error)} "
        "in probability." + (f" It is then widened to hold {weight:g} of that information." if weight < 1 else "")
    ) + (f" A share of {robust:g} is vague, and takes over if the trial disagrees." if robust else "")
    data = "--ratio HR --ci LOWER UPPER" if measure == "hr" else "--treatment EVENTS/TOTAL --control EVENTS/TOTAL"
    command = Code(f"clinbayes trial {data} --measure {measure} \\\n  --prior '{prior}'")
    section = Section("A prior for a new trial", [f"{words} The new trial must not be among these studies.", command])
    return Part(section, values={"trial_prior": prior, "trial_prior_error": error})
