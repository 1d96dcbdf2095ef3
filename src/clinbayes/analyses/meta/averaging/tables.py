"""The tables of an averaged meta-analysis."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from clinbayes.analyses.meta.averaging.concerns import TELLING
from clinbayes.analyses.meta.averaging.data import Literature
from clinbayes.analyses.meta.averaging.ensemble import COMPONENTS, KINDS, Ensemble
from clinbayes.analyses.meta.averaging.forms import P_EDGES
from clinbayes.analyses.meta.averaging.priors import others
from clinbayes.analyses.meta.averaging.result import NOUNS, Averaging
from clinbayes.analyses.meta.result import factor_text
from clinbayes.core.text import listing, percent, with_interval
from clinbayes.reports.report import Later, Row, Table
from clinbayes.workflow.evidence.factors import jeffreys_scale

_KINDS = {"selection": "selection by p-value", "small_studies": "small-study effects (PET, PEESE)"}


def components(averaging: Averaging) -> Table:
    """Each component's probability before and after the data, and its inclusion Bayes factor."""
    ensemble, rows = averaging.ensemble, []
    named = {name: (NOUNS[name].capitalize(), COMPONENTS[name]) for name in averaging.components}
    if averaging.literature:
        named |= {name: (f"Bias as {words}", KINDS[name]) for name, words in _KINDS.items()}
    for name, (words, condition) in named.items():
        before = sum(p for p, member in zip(ensemble.before, ensemble.members, strict=True) if condition(member.form))
        log_bf = (ensemble.with_only(condition) if name in _KINDS else ensemble).factor(condition).value
        found = {"before": before, "after": ensemble.probability(condition), "log_bf": log_bf}
        rows.append({"component": name, "statement": words, **found})
    columns: dict[str, Any] = {"Probability of": "statement", "Before the data": lambda row: f"{row['before']:.0%}"}
    columns |= {"After the data": "after", "Bayes factor": lambda row: factor_text(row["log_bf"])}
    caption = f"The evidence for {listing(NOUNS[name] for name in averaging.components)}."
    if averaging.literature:
        caption += (
            " The last two Bayes factors each compare one kind of bias with no bias, so a kind can be favoured and "
            "still lose probability to the other."
        )
    return Table("components", caption, rows, columns | {"Evidence": lambda row: _verdict(row["log_bf"])})


def _verdict(log_bf: float) -> str:
    return (
        "cannot tell"
        if abs(log_bf) < TELLING
        else f"{jeffreys_scale(log_bf)}, {'in favour' if log_bf > 0 else 'against'}"
    )


def effects(averaging: Averaging) -> Table:
    """The averaged effects beside the usual one."""
    result = averaging.result
    labels = {"mu_averaged": "Averaged over the models"}
    if averaging.literature:
        labels = {
            "mu_adjusted": "Adjusted for publication bias",
            "mu_averaged": "Averaged over the models with no bias",
        }
    labels |= {f"{name}_if_effect": f"{label}, if there is an effect" for name, label in labels.items()}
    rows: list[Row] = [
        {"name": name, "label": text, **averaging.estimates[name].row()} for name, text in labels.items()
    ]
    rows.append({"name": "mu", "label": "The usual random-effects model", **averaging.usual.row()})
    columns: dict[str, Any] = {result.heading: "label", f"Median ({result.kind})": result.cell()}
    return Table("averaged_effects", f"The pooled {result.studies.name} under each approach.", rows, columns)


def weight_function(averaging: Averaging, data: Literature) -> Table:
    """The chance of publication in each range of p-values."""

    def rows() -> Iterator[Row]:
        counts = np.histogram(data.p, P_EDGES)[0]
        for place, weight in enumerate(averaging.ensemble.weight_function()):
            edges = {"p_from": P_EDGES[place], "p_to": P_EDGES[place + 1]}
            yield {**edges, "studies": counts[place], **averaging.summary(weight).row()}

    columns: dict[str, Any] = {"One-sided p-value": lambda row: f"{row['p_from']:g} to {row['p_to']:g}"}
    columns["Studies"] = lambda row: f"{row['studies']:,}"
    columns[f"Mean ({averaging.result.settings.label})"] = lambda row: "{:.0%} ({:.0%} to {:.0%})".format(
        row["mean"], row["lower"], row["upper"]
    )
    caption = (
        "The weight function: a study's chance of being published, relative to that of one that is significant in the "
        "favoured direction. It is averaged over all the models, and is 100% in those without selection."
    )
    return Table("weight_function", caption, Later(rows), columns)


def priors(averaging: Averaging) -> Table:
    """Each prior, and the values that it expects."""
    studies, level = averaging.studies, averaging.result.settings.level
    meanings = {"mu": f"The {studies.scale}, if there is an effect", "tau": "Tau, if there is heterogeneity"}
    meanings |= {"pet": "PET's slope on the standard error", "peese": "PEESE's slope on the variance"}
    rows = []
    for name, prior in averaging.priors.items():
        implied = prior.ppf(0.5 + level * np.array([0, -0.5, 0.5]))
        median, lower, upper = studies.shown(implied) if name == "mu" else implied
        found = {"prior_median": median, "prior_lower": lower, "prior_upper": upper}
        rows.append({"parameter": name, "meaning": meanings[name], "prior": str(prior), **found})
    columns: dict[str, Any] = {"On": "meaning", "Prior": "prior"}
    columns[f"Implied median (central {100 * level:g}%)"] = lambda row: with_interval(
        row["prior_median"], row["prior_lower"], row["prior_upper"]
    )
    caption = "The priors of the averaged models, and the values that they expect."
    caption += f" The first row's implied values are of the {studies.name} itself." * (studies.scale != studies.name)
    return Table("averaging_priors", caption, rows, columns)


def sensitivity(averaging: Averaging) -> Table:
    """The probabilities and the effect under other priors, and with one kind of bias alone."""

    def rows() -> Iterator[Row]:
        ensembles: dict[str, Ensemble] = {"as stated": averaging.ensemble, **averaging.under_others}
        for name, words in _KINDS.items() if averaging.literature else ():
            ensembles[f"bias only as {words}"] = averaging.ensemble.with_only(KINDS[name])
        changes = others(averaging.studies, averaging.priors)
        for label, each in ensembles.items():
            found = {f"p_{name}": each.probability(COMPONENTS[name]) for name in averaging.components}
            priors = changes.get(label, {})
            prior = next((str(prior) for name, prior in priors.items() if prior is not averaging.priors[name]), "")
            yield {"name": label, "prior": prior, **found, **averaging.result.limits(each.mu)}

    columns: dict[str, Any] = {
        "Analysis": "name",
        "Prior": "prior",
        **{f"P({name})": f"p_{name}" for name in averaging.components},
    }
    columns[averaging.result.short_name + averaging.result.unit_heading] = averaging.result.cell()
    kind = "adjusted" if averaging.literature else "averaged"
    caption = (
        f"The {kind} result under other priors, changed one at a time. The effect is a median, with its "
        f"{averaging.result.kind}."
    )
    return Table("averaging_sensitivity", caption, Later(rows), columns)


def models(ensemble: Ensemble) -> Table:
    """Every model, the most probable first."""
    rows: list[Row] = [
        {"effect": form.effect, "heterogeneity": form.heterogeneity, "bias": str(form.bias or "none")}
        | {"before": before, "after": after, "log_evidence": evidence.value, "error": evidence.error}
        for (form, evidence, _), before, after in zip(ensemble.members, ensemble.before, ensemble.after, strict=True)
    ]
    columns: dict[str, Any] = {
        name.capitalize(): lambda row, name=name: "yes" if row[name] else "no" for name in ("effect", "heterogeneity")
    }
    columns |= {"Bias": "bias"} if any(member.form.bias for member in ensemble.members) else {}
    columns |= {"Before the data": lambda row: percent(row["before"]), "After": lambda row: percent(row["after"])}
    columns["Log marginal likelihood"] = lambda row: f"{row['log_evidence']:.2f}"
    return Table(
        "models",
        "Every model that was averaged, the most probable first.",
        sorted(rows, key=lambda row: -row["after"]),
        columns,
    )
