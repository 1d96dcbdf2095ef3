"""The network meta-analysis's report."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from clinbayes.analyses.network import adequacy, defaults, figures, results, splits, wording
from clinbayes.analyses.network.data import NetworkReading
from clinbayes.analyses.network.effects import LIMITS, FittedNetwork, called
from clinbayes.core.distributions import Mapped
from clinbayes.core.text import listing, with_interval
from clinbayes.priors.base import brief
from clinbayes.reports.report import Block, Later, Report, Row, Section, Table
from clinbayes.workflow.direction import death_as_desirable
from clinbayes.workflow.fit import Fit, Priors
from clinbayes.workflow.parts.priors import Parameter, priors_section
from clinbayes.workflow.parts.sensitivity import sensitivity_section, under_other_priors
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.reporting import write_report
from clinbayes.workflow.synthesis import empirical_in_words

_FEW = 3  # effects that a table's width can hold
_WIDE = 12  # treatments whose square league table fits a page
_MODEL = (
    "Each study has a baseline of its own, under a flat prior, so only comparisons within studies count. The effects "
    "are consistent: any two treatments differ by the difference in their effects against the reference. "
    "Baselines and random effects are integrated "
    "out numerically, so there is no Markov chain to diagnose."
)

_TRANSITIVITY = (
    "Indirect comparisons assume transitivity: that the studies of different comparisons are alike in whatever changes "
    "the treatments' effects, such as how ill the patients are. That must be judged from the studies themselves."
)


def write(
    network: FittedNetwork, reading: NetworkReading, baseline: results.Baseline | None, cross_check: bool
) -> Report:
    """Whatever the answer does not need is computed when it is read."""
    arms, fit = network.arms, network.fit
    effects, deviance = results.effects_table(network), network.solved.deviance()
    ranks = Later(lambda: results.rank_rows(network) if network.better else [])
    risks = [] if baseline is None else [results.risks_table(network, baseline)]
    split_rows = Later(lambda: splits.split_rows(network))
    studies = Later(lambda: adequacy.study_rows(arms, deviance, reading.results))
    by_name = Later(lambda: sorted(studies, key=lambda row: _alphabetical(row["study"])))
    others = under_other_priors(fit, defaults.other_priors(arms, fit.priors))
    listed, square = results.league_tables(network)
    narrow, count = len(arms.treatments) <= results.NARROW, len(arms.treatments)
    ranked: list[Block] = [results.ranks_table(network, ranks), figures.ranks_figure(ranks)]
    unranked = "The treatments are not ranked, as the outcome was not stated to be harmful or desirable (--outcome)."
    ranking = "Treatments were ranked by their rank probabilities and the surface under the cumulative ranking (SUCRA)."
    contrary = death_as_desirable(fit.settings.outcome_name, network.better > 0)
    sections = [
        Section(
            "Result",
            [effects, *risks, figures.forest_figure(network, effects.rows)],
            concerns=Later(lambda: [*contrary, *_concerns(network, risks), *_tau_from_prior(network, others)]),
        ),
        Section("Heterogeneity", _heterogeneity(network)),
        *([_moderators(network, reading)] if arms.effects else []),
        Section("League table", [square], not narrow) if count <= _WIDE else Section("League table", [listed]),
        Section("Ranks", ranked, methods=ranking) if network.better else Section("Ranks", [unranked]),
        _network_section(network, reading),
        splits.inconsistency_section(network, split_rows, figures.splits_figure(network, split_rows)),
        adequacy.fit_section(network, deviance, studies, others),
        *_prior_sections(network, others),
        *([Section("League table as a list", [listed], narrow, technical=True)] if count <= _WIDE else []),
        Section("Studies", [adequacy.studies_table("studies", "Every study's results and fit.", by_name)], True),
    ]
    quantities = [Quantity(f"d[{name}]", thresholds=[0]) for name in fit.posterior.coords["treatment"]]
    quantities += [
        Quantity(name) for name in ["tau"] * bool(fit.priors["tau"]) + [f"effect[{n}]" for n in arms.effects]
    ]
    values = {"measure": arms.measure or None, "scale": arms.scale, "likelihood": arms.likelihood}
    values |= {
        "reference": network.reference,
        "effect_prior": str(fit.priors["d"]),
        "tau_prior": str(fit.priors["tau"]),
    }
    return write_report(
        fit,
        wording.title(network),
        wording.answer(network, effects, ranks, baseline, risks, reading),
        quantities,
        sections,
        description=[_MODEL],
        predictive=None,
        cross_check=cross_check,
        values={**values, "studies": len(arms.studies), "treatments": count, **adequacy.totals(arms, deviance)},
        reading=reading.account,
        question=wording.question(network),
        first_page=("forest", "risks" if risks else "effects"),
        methods=wording.methods(network, baseline, reading.excluded),
    )


def _alphabetical(label: str) -> str:
    """A key under which study 9 comes before study 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), label.casefold())


def _heterogeneity(network: FittedNetwork) -> list[str]:
    if not network.fit.priors["tau"]:
        return ["Each effect is taken to be the same in every study."]
    found, unit = network.summary(network.fit.posterior["tau"]), f", in {network.units}," * bool(network.units)
    tau = with_interval(found.median, found.lower, found.upper, kind=found.kind, decimals=network.decimals)
    text = (
        f"The between-study SD (tau) of the {network.arms.scale}{unit} is {tau}. It measures how much a "
        "treatment's effect varies between studies, and it widens the prediction for a new study."
    )
    if network.arms.replicates < _FEW:
        text += f" Few studies repeat a comparison, so tau depends on its prior, {brief(network.fit.priors['tau'])}."
    return [text]


def _concerns(network: FittedNetwork, risks: Sequence[Table]) -> Iterator[str]:
    arms, bounded = network.arms, network.arms.bounded()
    if not bounded.all():
        tied = bounded & bounded.T
        main = tied[(tied @ np.diag(arms.compared)).argmax()]
        loose = listing(map(called, compress(arms.treatments, ~main)))
        yield (
            f"The prior alone bounds the effect of {loose} against the other treatments, on at least one side. In "
            "every study that links them, one side has no events, or only events. That limit, the estimate and the "
            "ranks reflect an assumption more than the data."
        )
    for table in risks if arms.measure == "rr" else ():
        if capped := [called(row["treatment"]) for row in table.rows if row["upper"] >= 1]:
            yield (
                f"At this baseline, the risk ratio could take the risk on {listing(capped)} past 100%, where it is "
                "cut off. An analysis of odds ratios is better suited to risks this high."
            )


def _tau_from_prior(network: FittedNetwork, others: Sequence[Fit]) -> Iterator[str]:
    """A concern if the data cannot tell tau, and above all if a common effect, the last of ``others``, says more."""
    arms, posterior = network.arms, network.fit.posterior
    if not network.fit.priors["tau"] or arms.replicates >= _FEW:
        return
    common = {name: others[-1].posterior[f"d[{name}]"] for name in network.others}
    hidden = [
        name for name in common if network.clear_sign(common[name]) and not network.clear_sign(posterior[f"d[{name}]"])
    ]
    if arms.replicates > 0 and not hidden:
        return
    text = (
        f"{'Few studies repeat' if arms.replicates else 'No study repeats'} what the others compare, so the data say "
        f"{'little' if arms.replicates else 'almost nothing'} of heterogeneity. The width of every interval depends on "
        "how much the effects were assumed to vary between studies."
    )
    if hidden:
        found = network.summary(common[hidden[0]])
        text += (
            f" If they do not vary, {wording.named(network, hidden)} would clearly differ from "
            f"{called(network.reference)}; the {arms.name} for {called(hidden[0])} would be "
            f"{network.written((found.median, found.lower, found.upper))}."
        )
    yield text


def _moderators(network: FittedNetwork, reading: NetworkReading) -> Section:
    arms, control = network.arms, called(network.arms.treatments[network.arms.control])
    rows = [{"moderator": name, **network.numbers(network.fit.posterior[f"effect[{name}]"])} for name in arms.effects]
    change = f"{'Factor on' if arms.ratio else 'Change in'} the {arms.name} ({network.fit.settings.label})"
    caption = (
        f"The change in every treatment's effect against {control}, for each unit of a number or between two "
        "categories. Effects between the other treatments do not change."
    )
    centres = f" The other results are at {listing(reading.moderated)}." if reading.moderated else ""
    columns: dict[str, Any] = {"Moderator": "moderator", change: network.cell()}
    return Section("Moderators", [Table("moderators", caption + centres, rows, columns)])


def _network_section(network: FittedNetwork, reading: NetworkReading) -> Section:
    arms = network.arms
    rows = [
        {"treatment": name, "studies": int(arms.compared[place, place]), "patients": reading.patients.get(name)}
        | {"comparators": int(np.count_nonzero(np.delete(arms.compared[place], place)))}
        for place, name in enumerate(arms.treatments)
    ]
    columns: dict[str, Any] = {"Treatment": "treatment", "Studies": "studies"}
    columns |= ({"Patients": lambda row: f"{row['patients']:,}"} if reading.patients else {}) | {
        "Direct comparators": "comparators"
    }
    pairs, direct = len(rows) * (len(rows) - 1) // 2, np.count_nonzero(np.triu(arms.compared, 1))
    caption = (
        f"The evidence on each treatment. Pairs compared directly: {direct} of {pairs}. "
        f"Studies with more than two arms: {np.count_nonzero(arms.counts > 2)}."
    )
    blocks: list[Block] = [
        Table("treatments", caption, rows, columns),
        figures.network_figure(network, reading.patients),
    ]
    return Section("The network", [*blocks, _TRANSITIVITY, *reading.notes], concerns=reading.concerns)


def _prior_sections(network: FittedNetwork, others: Sequence[Fit]) -> list[Section]:
    arms, fit = network.arms, network.fit
    parameters = [Parameter("d", f"each {arms.name}", Mapped.exp if arms.ratio else None)]
    parameters += [Parameter("tau", "the between-study SD (tau)")] if fit.priors["tau"] else []
    notes = [f"The prior on the effects is of the {arms.scale}, and its SD is the same for every pair of treatments."]
    if not arms.ratio and arms.measure != "smd":
        notes.append(f"The default priors are built on {arms.unit.size:.3g}, which is {arms.unit.basis}.")
    if arms.effects:
        slopes = brief(fit.priors["slopes"])
        notes.append(f"A moderator's effect, between two categories or over two SDs, has the prior {slopes}.")

    def more(other: Fit) -> Row:
        names = ["tau", *other.posterior.names("d")]
        return {key: value for name in names for key, value in Quantity(name).summary(other).row(f"{name}_").items()}

    def tau_cell(row: Row) -> str:
        median, lower, upper = (row[f"tau_{key}"] for key in LIMITS)
        return with_interval(median, lower, upper, decimals=network.decimals) if upper else "0"

    same_kind = Later(lambda: (other for other in others if bool(other.priors["tau"]) or not fit.priors["tau"]))
    chosen = (
        f"The table shows the {_FEW} effects that another prior could most easily change, since their intervals end "
        f"nearest to no effect. All {len(network.others)} were checked."
    )
    sensitivity = sensitivity_section(
        fit,
        others,
        [network.quantity(name) for name in _borderline(network)],
        *[chosen] * (len(network.others) > _FEW),
        judged=same_kind,
        watched=[network.quantity(name, judged=True) for name in network.others],
        more=more,
        columns={"Tau": tau_cell, "Prior on tau": lambda row: row["tau_prior"] if row["tau_upper"] else "–"},
    )
    changes = defaults.other_priors(arms, fit.priors)
    return [
        replace(priors_section(fit, parameters, " ".join(notes)), methods=_priors_in_words(network), technical=True),
        replace(sensitivity, methods=_changes_in_words(network, list(changes.values()))),
    ]


def _borderline(network: FittedNetwork) -> list[str]:
    """The few treatments whose intervals end nearest to no effect, in their usual order."""

    def margin(name: str) -> float:
        found = network.summary(network.fit.posterior[f"d[{name}]"])
        return min(abs(found.lower), abs(found.upper)) / (found.upper - found.lower)

    nearest = sorted(network.others, key=margin)[:_FEW]
    return [name for name in network.others if name in nearest]


def _priors_in_words(network: FittedNetwork) -> str:
    """A default comes with its reason."""
    arms, priors = network.arms, network.fit.priors
    usual = defaults.read_priors(arms, None, None, common_effect=False)
    text = f"The prior on every {arms.scale} was {brief(priors['d'])}"
    text += ", which is wide enough to let the data decide" * (priors["d"] == usual["d"])
    if priors["tau"]:
        text += f". That on tau was {brief(priors['tau'])}"
        text += ", which is weakly informative and allows substantial heterogeneity" * (priors["tau"] == usual["tau"])
        if priors["tau"] == usual["tau"] and not arms.ratio and arms.measure != "smd":
            text += f"; its scale is half of {arms.unit.basis}"
    return f"{text}.{empirical_in_words([priors])}"


def _changes_in_words(network: FittedNetwork, changes: Sequence[Priors]) -> str:
    wider, taus = changes[0]["d"], listing(str(each["tau"]) for each in changes[1:] if each["tau"])
    rival = f"with {taus} on tau, and with a common effect"
    if not network.fit.priors["tau"]:
        rival = f"and with random effects under {taus} on tau"
    text = f"In sensitivity analyses, we refitted the model with {wider} on the effects, {rival}."
    return text + empirical_in_words(changes)
