"""The network's question, answer and methods, in a clinician's words."""

from collections.abc import Callable, Iterator, Sequence

from clinbayes.analyses.network.data import NetworkReading
from clinbayes.analyses.network.effects import LIMITS, FittedNetwork, called
from clinbayes.analyses.network.results import Baseline
from clinbayes.core.text import listing, percent, with_interval
from clinbayes.reports.report import Row, Table
from clinbayes.workflow.time_to_event import event_of

_FEW, _MOST_NAMED = 3, 6  # treatments whose numbers a sentence can hold, and whose names it can
_LINKS = {"or": "logit", "rr": "log", "hr": "complementary log-log"}


def title(network: FittedNetwork) -> str:
    outcome = network.fit.settings.outcome_name
    return f"Network meta-analysis: {outcome}" if outcome else "Network meta-analysis"


def question(network: FittedNetwork) -> str:
    names = network.others
    others = listing(map(called, names)) if len(names) <= _FEW else f"{len(names)} treatments"
    comparison = f"How {'do' if names[1:] else 'does'} {others} compare with {called(network.reference)}"
    best = ", and which is best" if network.better and names[1:] else ""
    return f"{comparison} for {network.fit.settings.outcome}{best}?"


def answer(
    network: FittedNetwork,
    effects: Table,
    ranks: Sequence[Row],
    baseline: Baseline | None,
    risks: Sequence[Table],
    reading: NetworkReading,
) -> str:
    """Which treatments differ from the reference; by how much, in absolute terms if possible; and which is best."""
    arms, patients, excluded = network.arms, sum(reading.patients.values()), reading.excluded
    studies = f"{len(arms.studies):,} stud{'y' if len(arms.studies) == 1 else 'ies'}"
    adjusted = " The results are for a study with average characteristics." * bool(arms.effects)
    among = f", in {patients:,} patients" * bool(patients)
    sentences = [
        f"The evidence is from {studies} of {len(arms.treatments)} treatments{among}.{adjusted}",
        *_verdicts(network, effects.rows),
        _absolute(network, baseline, risks[0].rows) if baseline else _relative(network),
    ]
    if ranks[2:]:
        sentences.append(_best(network, ranks))
    sentences += [*_indirect(network, effects.rows), *[f"We excluded {excluded}."] * bool(excluded)]
    return " ".join(sentences)


def _indirect(network: FittedNetwork, rows: Sequence[Row]) -> Iterator[str]:
    if names := [row["treatment"] for row in rows if not row["studies"]]:
        those = "those comparisons are" if names[1:] else "that comparison is"
        yield f"No study compared {called(network.reference)} with {named(network, names, 'or')}, so {those} indirect."


def _across(names: Sequence[str], write: Callable[[str, bool], str]) -> str:
    """Each treatment's number, or the two ends of many. ``write`` is told which number comes first."""
    first = write(names[0], True)
    if len(names) > _FEW:
        return f"ranges from {first} to {write(names[-1], False)}"
    return f"is {listing([first, *(write(name, False) for name in names[1:])])}"


def _relative(network: FittedNetwork) -> str:
    fit = network.fit

    def effect(name: str, is_first: bool) -> str:
        found = network.summary(fit.posterior[f"d[{name}]"])
        text = network.written((found.median, found.lower, found.upper), fit.settings.label if is_first else "")
        return f"{text.replace(' (', f' {network.units} (', 1) if network.units else text} for {called(name)}"

    return f"Against {called(network.reference)}, the {network.measure} {_across(network.others, effect)}."


def _absolute(network: FittedNetwork, baseline: Baseline, rows: Sequence[Row]) -> str:
    by_name = {row["treatment"]: row for row in rows}

    def risk(name: str, is_first: bool) -> str:
        median, lower, upper = (100 * by_name[name][key] for key in LIMITS)
        kind = network.fit.settings.label if is_first else ""
        return f"{with_interval(median, lower, upper, '%', kind, decimals=baseline.decimals)} with {called(name)}"

    before = f"{100 * by_name[network.reference]['median']:.{baseline.decimals}f}%"
    kind = "a typical" if baseline.is_typical else "an assumed"
    return (
        f"The {network.risk} of {network.fit.settings.outcome} {_across(network.others, risk)}, against {kind} "
        f"{before} with {called(network.reference)}."
    )


def named(network: FittedNetwork, names: Sequence[str], last: str = "and") -> str:
    """Some treatments: by name if they are few, and otherwise by their number."""
    if len(names) <= _MOST_NAMED:
        return listing(map(called, names), last)
    if len(names) < len(network.others):
        return f"{len(names)} of the treatments"
    return f"{'all' if last == 'and' else 'any of the'} {len(names)} other treatments"


def _compared(network: FittedNetwork) -> str:
    """What is lower or higher with a treatment."""
    arms, settings = network.arms, network.fit.settings
    if arms.measure == "hr" and (event := event_of(settings.outcome)) != settings.outcome:
        return f"the hazard of {event}"
    if arms.ratio:
        kind = {"irr": "rate", "hr": "hazard" if arms.likelihood != "binomial" else ""}.get(arms.measure)
        return f"the {kind or network.risk} of {settings.outcome}"
    return f"the mean {settings.outcome_name}" if settings.outcome_name and arms.measure else settings.outcome


def _verdicts(network: FittedNetwork, rows: Sequence[Row]) -> Iterator[str]:
    reference, first = called(network.reference), network.better or 1
    signs = {name: network.clear_sign(network.fit.posterior[f"d[{name}]"]) for name in network.others}
    clauses = [
        f"{'higher' if sign > 0 else 'lower'} with {named(network, names)}"
        for sign in (first, -first)
        if (names := [name for name in signs if signs[name] == sign])
    ]
    if not clauses:
        yield f"No treatment clearly differs from {reference}."
        return
    yield (
        f"Compared with {reference}, {_compared(network)} is clearly {', and '.join(clauses)} (probability over "
        f"{100 * network.certainty:g}%)."
    )
    clear = [row for row in rows if signs[row["treatment"]]]
    varying = [row["treatment"] for row in clear if row.get("prediction_lower", 0) < 0 < row["prediction_upper"]]
    if varying:
        which = "" if len(varying) == len(clear) else f" for {named(network, varying)}"
        yield f"As effects may vary between studies, the difference{which} could be absent or reversed in a new study."


def _best(network: FittedNetwork, ranks: Sequence[Row]) -> str:
    best, names = max(ranks, key=lambda row: row["p_best"]), network.arms.treatments
    place = names.index(best["treatment"])
    signs = {
        names[other]: network.clear_sign(network.contrast(place, other)) for other in network.order if other != place
    }
    beaten = [name for name in signs if signs[name] == network.better]
    rivals = [name for name in signs if name not in beaten]
    doubt = f", but it is not clearly better than {named(network, rivals, 'or')}" if rivals else ""
    if len(rivals) > _MOST_NAMED and beaten:
        doubt = f", but it is clearly better than only {named(network, beaten)}"
    chance = percent(best["p_best"])
    return f"The most likely to be the best is {called(best['treatment'])} (probability {chance}){doubt}."


def methods(network: FittedNetwork, baseline: Baseline | None, excluded: str) -> str:
    """The model, the studies ``excluded`` from it, and how the absolute risks were found."""
    arms, is_random = network.arms, bool(network.fit.priors["tau"])
    if arms.likelihood == "binomial":
        data = f"The events in each arm had a binomial likelihood with a {_LINKS[arms.measure]} link"
        data += ", allowing for the length of follow-up" * bool(arms.offset.any())
    elif arms.likelihood == "poisson":
        data = "The events in each arm had a Poisson likelihood, given its person-time"
    else:
        data = f"Each {'contrast' if arms.relative else 'arm'} had a normal likelihood with a known standard error"
    sentences = [
        f"We fitted a Bayesian {'random-effects' if is_random else 'common-effect'} network meta-analysis of the "
        f"{network.measure}, assuming that the studies were alike in whatever modifies the effects (transitivity), "
        "so that direct and indirect evidence are consistent (Dias et al., Med Decis Making 2013;33:607).",
        f"{data}, and each study had its own baseline under a flat prior.",
        *[f"We excluded {excluded}."] * bool(excluded),
    ]
    if arms.measure == "smd" and not arms.relative:
        sentences.append("Means were standardised by the SD pooled over a study's arms, with Hedges's correction.")
    if is_random:
        multiarm = ", and the effects within a multi-arm study had a correlation of 0.5" * bool(arms.counts.max() > 2)
        sentences.append(f"All comparisons shared one between-study SD (tau){multiarm}.")
    if arms.effects:
        sentences.append(
            f"A meta-regression on {listing(map(repr, arms.effects))} changed every effect against "
            f"{called(arms.treatments[arms.control])} equally, with the prior {network.fit.priors['slopes']} on the "
            "change between two categories or over two SDs."
        )
    if baseline:
        sentences.append(
            f"For absolute effects, we applied the relative ones to a {network.risk} with "
            f"{called(network.reference)} that {baseline.stated('was')}."
        )
    return " ".join(sentences)
