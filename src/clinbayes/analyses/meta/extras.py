"""The optional parts of the report: moderators, subgroups, refits, and the prior for a new trial."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clinbayes.analyses.meta import figures
from clinbayes.analyses.meta.onward import as_trial_prior
from clinbayes.analyses.meta.question import Moderator, Question
from clinbayes.analyses.meta.result import Part, Result
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Empirical
from clinbayes.core.errors import InputError
from clinbayes.core.text import number, percent
from clinbayes.reports.blocks import either_side
from clinbayes.reports.report import Code, Section, Table
from clinbayes.tables import Sheet

MAX_REFITS, MAX_EXACT_REFITS = 2000, 200


def read_order(table: Sheet, key: bool | str) -> Array:
    """The order of a cumulative analysis. Ties keep the order of the rows."""
    return np.argsort(table.numbers(key), kind="stable") if isinstance(key, str) else np.arange(len(table))


def require_possible(question: Question, leave_out: bool, add_up: bool, weight: float | None, robust: float) -> None:
    """Refuse an option that these studies cannot have, before anything is computed."""
    count, limit = len(question.studies), MAX_REFITS if question.likelihood == "normal" else MAX_EXACT_REFITS
    if leave_out and count < 2:
        raise InputError("Leaving one study out needs at least two.")
    if (leave_out or add_up) and count > limit:
        raise InputError(f"With the {question.likelihood} likelihood, refits study by study take up to {limit:,}.")
    if weight is not None and not 0 < weight <= 1:
        raise InputError(f"The trial prior's weight is a fraction above 0 and up to 1, as in 0.5, not {weight:g}.")
    if not 0 <= robust < 1:
        raise InputError(f"The vague prior's share is a fraction under 1, as in 0.2, not {robust:g}.")
    if (weight or robust) and question.studies.measure not in ("or", "rr", "hr"):
        raise InputError("A trial's prior is on a log odds, risk or hazard ratio. Use --measure or, rr or hr.")


def regression(result: Result, moderators: Sequence[Moderator], contrasts: Mapping[str, Array]) -> Part:
    """Each moderator's effects, and its bubble plot."""
    estimates = {name: result.summary(result.fit[name]) for name in contrasts}
    probabilities = {k: p for name in contrasts for k, p in either_side(name, result.fit[name], [0]).items()}
    rows = [
        {
            "name": name,
            "change": f"against {moderator.levels[0]}" if moderator.levels else "for each unit",
            "centre": None if moderator.levels else moderator.values.mean(),
            "prior": str(moderator.prior),
            **estimates[name].row(),
            "below_null": probabilities[f"{name} < 0"],
        }
        for moderator in moderators
        for name in moderator.contrasts
    ]
    ratio = result.studies.ratio
    columns: dict[str, Any] = {"Moderator": "name", "Change": "change"}
    columns["Factor" if ratio else "Difference"] = result.cell()
    columns |= {f"P(< {ratio:d})": "below_null", f"Prior on the {result.studies.scale}": "prior"}
    centres = "".join(f" The mean of {m.name} is {number(m.values.mean(), 5)}." for m in moderators if not m.levels)
    words = (
        "The pooled effect and the prediction are for a study at the average of the moderators, and tau is the "
        f"heterogeneity that they leave.{centres} Differences between studies are observational, even among trials."
    )
    table = Table("moderators", f"How the {result.studies.name} changes; each a {result.kind}.", rows, columns)
    plots = [figures.bubble(result, moderators, index) for index in range(len(moderators))]
    return Part(Section("Moderators", [table, words, *plots]), estimates, probabilities)


def subgroups(result: Result, groups: Mapping[str, Array]) -> Part:
    """Each subgroup pooled alone, with its own tau, and compared with the first."""
    fits = {name: result.question.take(places).fit() for name, places in groups.items()}
    first, levels = next(iter(fits)), (np.arange(600) + 0.5) / 600
    reference, rows = fits[first]["mu"].ppf(levels), []
    for name, fit in fits.items():
        rows.append({"subgroup": name, "studies": groups[name].size, **result.pooled(fit)})
        if name != first:
            difference = Empirical(np.subtract.outer(fit["mu"].ppf(levels), reference))
            rows[-1] |= result.limits(difference, "difference_")
    versus = result.cell("difference_")
    columns = {"Subgroup": "subgroup", "Studies": "studies", **result.pooled_columns()}
    heading = f"{'Ratio to' if result.studies.ratio else 'Difference from'} the first"
    columns[heading] = lambda row: versus(row) if "difference_median" in row else ""
    table = Table("subgroups", f"Each subgroup alone, under the same priors; each a {result.kind}.", rows, columns)
    checks = [check.about(name) for name, fit in fits.items() for check in fit.checks]
    return Part(Section("Subgroups", [table]), checks=checks, groups=list(zip(groups.values(), rows, strict=True)))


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
    for label, places in subsets.items():
        fit = result.question.take(places).fit()
        rows.append({"study": label, **result.pooled(fit)})
        failures += [check.about(f"{heading} {label}") for check in fit.checks if check.status == "fail"]
    table = Table(name, f"Medians, each with its {result.kind}.", rows, {heading: "study", **result.pooled_columns()})
    checks = failures or [Check(f"{title}: integration error", "pass")]
    return Part(Section(title, [table, figures.refits(result, name, title, heading, rows)]), checks=checks)


def onward(result: Result, weight: float, robust: float) -> Part:
    """The prediction as a prior, with the command that uses it."""
    prior, error = as_trial_prior(result.fit["prediction"], weight, robust)
    measure = result.studies.measure
    words = (
        f"This prior on the {result.studies.scale} follows the prediction for a new study to within {percent(error)} "
        "in probability." + (f" It is then widened to hold {weight:g} of that information." if weight < 1 else "")
    ) + (f" A share of {robust:g} is vague, and takes over if the trial disagrees." if robust else "")
    data = "--ratio HR --ci LOWER UPPER" if measure == "hr" else "--treatment EVENTS/TOTAL --control EVENTS/TOTAL"
    command = Code(f"clinbayes trial {data} --measure {measure} \\\n  --prior '{prior}'")
    section = Section("A prior for a new trial", [f"{words} The new trial must not be among these studies.", command])
    return Part(section, values={"trial_prior": prior, "trial_prior_error": error})
