"""What averaging adds to the report of a meta-analysis."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from clinbayes.analyses.meta import first_page, methods
from clinbayes.analyses.meta.averaging import figures, tables
from clinbayes.analyses.meta.averaging.concerns import TELLING, concerns, is_telling
from clinbayes.analyses.meta.averaging.data import Literature
from clinbayes.analyses.meta.averaging.ensemble import COMPONENTS, KINDS
from clinbayes.analyses.meta.averaging.forms import Form
from clinbayes.analyses.meta.averaging.result import Averaging
from clinbayes.analyses.meta.result import LIMITS
from clinbayes.analyses.meta.scrutiny import FACTORS
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Probability
from clinbayes.reports.report import Block, Later, Report, Row, Section, Table
from clinbayes.workflow.parts.model import model_section

MAX_ERROR = 0.005  # the standard error of a probability
_NOTABLE = 0.05  # an adjustment, as a share of the unadjusted interval
_OTHER_FACTORS = (
    "This section is about the usual random-effects model alone, under its own priors. The Bayes factors of the main "
    "result differ because they compare all the averaged models, under the priors for averaging. Quote those with it."
)
_CLAUSES = {
    "effect": "that there is an effect",
    "heterogeneity": "that the studies truly differ",
    "bias": "that there is publication bias",
}


def extend(report: Report, averaging: Averaging, cross_check: bool, excluded: str) -> Report:
    """The averaged result leads, and the usual ``report`` follows. ``excluded`` names any studies left out."""
    data, ensemble = averaging.literature, averaging.ensemble
    usual, *rest = report.sections
    rest = [replace(each, blocks=[*each.blocks, _OTHER_FACTORS]) if each.title == FACTORS else each for each in rest]
    comparison = methods.model(averaging.result, "For comparison, we also pooled")
    sections = [
        Section("Result", Later(lambda: _result(averaging)), concerns=Later(lambda: concerns(averaging))),
        *([Section("Publication bias", _bias(averaging, data))] if data else []),
        Section("Priors for averaging", [*_priors(averaging), tables.sensitivity(averaging)]),
        Section(
            "The models that were averaged",
            [tables.effects(averaging), tables.models(ensemble)],
            detail=True,
            technical=True,
        ),
        replace(usual, title="The usual random-effects model, without " + ("adjustment" if data else "averaging")),
    ]
    estimates = averaging.estimates | ({"tau_adjusted": averaging.summary(ensemble.tau)} if data else {})
    extended = replace(
        report,
        answer=f"{_answer(averaging)} {excluded}".strip(),
        question=report.question.removesuffix("?") + ", allowing for publication bias" * bool(data) + "?",
        first_page=("contour_funnel" if data else "forest", "averaged_summary"),
        methods=" ".join(filter(None, [_methods(averaging), excluded, comparison])),
        sections=[*sections, *rest],
        estimates={**report.estimates, **estimates},
        probabilities={**report.probabilities, **_probabilities(averaging)},
        values={**report.values, **_values(averaging)},
        checks=[*report.checks, *_checks(averaging)],
    )
    return _with_bias_model(extended, averaging, cross_check) if data else extended


def _answer(averaging: Averaging) -> str:
    """The verdict comes first. An average that includes no effect is quoted only if the data support an effect."""
    result, ensemble = averaging.result, averaging.ensemble
    evidence, effect = ensemble.factor(COMPONENTS["effect"]).value, ensemble.probability(COMPONENTS["effect"])
    verdict = "cannot tell whether there is an effect"
    if is_telling(ensemble, "effect"):
        verdict = "support an effect" if evidence > 0 else "count against an effect"
    allowing = "After allowing for publication bias, the" if averaging.literature else "The"
    sentences = [
        f"{allowing} data from {first_page.counted(result.studies)} {verdict}: its probability is {effect}, against "
        "50% before the data."
    ]
    pooled = f"{_adjective(averaging)} {first_page.subject(result)} is"
    if evidence >= TELLING:
        sentences.append(f"The {pooled} {averaging.text(averaging.main, result.kind)}.")
        sentences.append(first_page.in_absolute_numbers(result, averaging.estimates[averaging.main]))
    else:
        if_any = averaging.text(f"{averaging.main}_if_effect", result.kind)
        sentences.append(f"If there is an effect, the {pooled} {if_any}.")
    if averaging.literature:
        sentences.append(f"Without the adjustment, the {result.studies.name} is {result.in_words(averaging.usual)}.")
        sentences += _on_bias(averaging)
    else:
        differ = ensemble.probability(COMPONENTS["heterogeneity"])
        sentences.append(f"The probability {_CLAUSES['heterogeneity']} is {differ}.")
    return " ".join(filter(None, sentences))


def _on_bias(averaging: Averaging) -> Iterator[str]:
    ensemble = averaging.ensemble
    yield f"The probability {_CLAUSES['bias']} is {ensemble.probability(COMPONENTS['bias'])}."
    if _adjusts_in_doubt(averaging):
        yield (
            "So the data cannot tell whether there is bias. If there is none, the adjustment understates the effect, "
            "and the unadjusted estimate is the one to use."
        )
    elif ensemble.probability(KINDS["small_studies"]).value > 0.5:
        yield "The main sign of it is that small studies show larger effects, which may have other causes."


def _adjusts_in_doubt(averaging: Averaging) -> bool:
    """Whether the estimate is moved towards no effect, by a bias that the data neither show nor rule out."""
    if not averaging.literature or is_telling(averaging.ensemble, "bias"):
        return False
    adjusted, unadjusted = (averaging.estimates[name] for name in ("mu_adjusted", "mu_averaged"))
    return abs(unadjusted.median) - abs(adjusted.median) > _NOTABLE * (unadjusted.upper - unadjusted.lower)


def _summary(averaging: Averaging) -> Table:
    """The first page's table."""
    result, name, main = averaging.result, averaging.result.studies.name, averaging.estimates[averaging.main]
    label = f"Pooled {name}, " + (
        "adjusted for publication bias" if averaging.literature else "averaged over the models"
    )
    rows: list[Row] = [first_page.effect_row(result, averaging.main, label, main)]
    is_supported = averaging.ensemble.factor(COMPONENTS["effect"]).value >= TELLING
    if is_supported:
        rows += first_page.absolute_rows(result, main)
    else:
        key = f"{averaging.main}_if_effect"
        rows.append(first_page.effect_row(result, key, "The same, if there is an effect", averaging.estimates[key]))
    if averaging.literature:
        rows.append(first_page.effect_row(result, "mu", f"Pooled {name}, unadjusted", averaging.usual))
    rows += [
        first_page.chance_row(f"p_{each}", _CLAUSES[each], averaging.ensemble.probability(COMPONENTS[each]))
        for each in averaging.components
    ]
    table = first_page.summary_table(result, rows, main if is_supported else None, "averaged_summary")
    note = "The first row averages over models with and without an effect."
    note += " The unadjusted result is that of the usual random-effects model." * bool(averaging.literature)
    return replace(table, caption=f"{table.caption} {note}")


def _methods(averaging: Averaging) -> str:
    priors, data = averaging.priors, averaging.literature
    stated = f"{priors['mu']} on the {averaging.studies.scale} and {priors['tau']} on tau"
    pooled = methods.pooled(averaging.result)
    if not data:
        return (
            f"We pooled {pooled} by Bayesian model averaging over four models, with and without an effect and with and "
            "without heterogeneity, each with a prior probability of 1/4 and weighted by its marginal likelihood. "
            f"Their priors, which describe plausible effects, were {stated}."
        )
    words = (
        f"We pooled {pooled}, adjusting for publication bias, by robust Bayesian meta-analysis (Bartoš et al., Res "
        "Synth Methods 2023;14:99), which averaged over 36 models with a normal likelihood. An effect, heterogeneity "
        "and bias each had a prior probability of 1/2. Bias was described by six selection models, the "
        "precision-effect test (PET) and the precision-effect estimate with standard errors (PEESE), "
        f"and was taken to favour {data.studies.name}s {'above' if data.direction > 0 else 'below'} "
        f"{data.studies.ratio:d}. The priors of these models were {stated}, with {priors['pet']} and "
        f"{priors['peese']} on the slopes of PET and PEESE. Their marginal likelihoods were found by quasi-Monte Carlo "
        "integration, and the analysis was repeated under other priors on the effect and on tau."
    )
    words += " These models were fitted to twice Fisher's z." * data.stabilised
    words += " Their standard errors were those expected at the pooled effect." * bool(data.studies.counted)
    return (
        words + " PET and PEESE regressed on the standard error predicted from the study's size." * data.of_risk_ratios
    )


def _result(averaging: Averaging) -> Iterator[Block]:
    result, studies = averaging.result, averaging.result.studies
    yield _summary(averaging)
    yield tables.components(averaging)
    yield (
        f"Each of {len(averaging.ensemble.members)} models is weighted by how well it predicted the data. No effect "
        f"means that the average {studies.name} is exactly {studies.ratio:d}, so an averaged median or limit can be "
        "exactly that value."
    )
    if events := result.shown["mu"].events(result.fit)[1:]:
        side = "below" if result.shown["mu"].side == "<" else "above"
        mu, label = averaging.ensemble.mu, f"{_adjective(averaging).capitalize()} {studies.name} {side}"
        rows = [
            {
                "statement": f"{label} {event.limit}",
                "after": mu.probability(**{side: studies.analysed(event.threshold)}),
            }
            for event in events
        ]
        columns = {"Probability of": "statement", "After the data": "after"}
        yield Table("averaged_probabilities", "The probability of passing each threshold.", rows, columns)


def _adjective(averaging: Averaging) -> str:
    return averaging.main.removeprefix("mu_")


def _bias(averaging: Averaging, data: Literature) -> list[Block]:
    studies, weights = data.studies, tables.weight_function(averaging, data)
    words = (
        f"Publication is taken to favour {studies.name}s {'above' if data.direction > 0 else 'below'} "
        f"{studies.ratio:d}. In six selection models, a study is less likely to be published if its p-value is larger. "
        "In the precision-effect test (PET) and the precision-effect estimate with standard errors (PEESE), a study "
        "overstates the effect in proportion to its standard error or its variance. Small "
        "studies may also differ for other reasons, such as their patients or their quality, and these models would "
        "count that as bias."
    )
    if studies.counted:
        words += (
            " They use a normal approximation to the counts. Each standard error is the one expected at the pooled "
            "effect, since the usual one changes with the study's own estimate."
        )
    if data.of_risk_ratios:
        words += " PET and PEESE use the standard error that the study's size predicts, which its result cannot affect."
    if data.stabilised:
        words += (
            " They are fitted to Fisher's z, since the standard error of a standardised difference grows with the "
            "difference itself. Their priors and tau are on twice z, which is close to the difference."
        )
    return [words, figures.contour_funnel(averaging), weights, figures.weight_function(averaging, weights.rows)]


def _priors(averaging: Averaging) -> list[Block]:
    words = ["These probabilities come from Bayes factors, which need priors on the scale of plausible effects."]
    words += [averaging.basis] if averaging.basis else []
    words += ["The weights of a selection model are equally likely to take any values that fall from 1."] * bool(
        averaging.literature
    )
    return [" ".join(words), tables.priors(averaging)]


def _probabilities(averaging: Averaging) -> dict[str, Probability]:
    """Keyed like the usual ones: ``mu_adjusted < 0``, and by a shown value as in ``adjusted or < 0.8``."""
    result, found = averaging.result, {}
    shown = f"{_adjective(averaging)} {result.studies.measure}" if result.transformed else averaging.main
    cuts = [(averaging.main, 0.0, 0.0), *((shown, each, result.studies.analysed(each)) for each in result.thresholds)]
    for name, threshold, value in cuts:
        for sign, side in (("<", "below"), (">", "above")):
            found[f"{name} {sign} {threshold:.10g}"] = averaging.ensemble.mu.probability(**{side: value})
    return found


def _values(averaging: Averaging) -> dict[str, Any]:
    studies, main = averaging.result.studies, averaging.estimates[averaging.main]
    values: dict[str, Any] = {
        f"p_{name}": averaging.ensemble.probability(COMPONENTS[name]).value for name in averaging.components
    }
    if averaging.result.transformed:
        name = f"{_adjective(averaging)}_{'ratio' if studies.ratio else studies.measure}"
        values[name] = {limit: float(studies.shown(getattr(main, limit))) for limit in LIMITS}
    return values


def _checks(averaging: Averaging) -> Iterator[Check]:
    ensemble = averaging.ensemble
    if averaging.literature:
        advice = "Check that the priors are on the scale of the data."
        name, limit = "the models' probabilities: integration error", f"under {MAX_ERROR}"
        yield Check.that(name, ensemble.error < MAX_ERROR, ensemble.error, limit, advice=advice)
    for form, _, posterior in ensemble.members:
        yield from (check.about(f"with {form}") for check in (posterior.checks if posterior else ()))


def _with_bias_model(report: Report, averaging: Averaging, cross_check: bool) -> Report:
    """Display the most probable of the fullest models. Each of those is compared with what ran, and so is the best."""
    ranked = [
        form for _, form in sorted(zip(-averaging.ensemble.after, averaging.fits, strict=True), key=lambda x: x[0])
    ]
    fullest = [form for form in ranked if form.effect and form.heterogeneity]
    shown = next(form for form in fullest if form.bias)
    best = next(form for form in ranked if form != Form(False, False))  # which has nothing to integrate
    description = (
        f"One function states all the models that were averaged. The equations are those of the one with {shown}."
    )

    def displayed() -> tuple[Sequence[Section], Sequence[Check]]:
        sections, checks = report.on_display() if report.on_display else ([], [])
        own = model_section(averaging.fits[shown], description, title="Model of publication bias", figure="bias_dag")
        guards = [
            check.about(f"with {form}")
            for form in dict.fromkeys([*fullest, best])
            if (fit := averaging.fits[form]).guard
            for check in fit.guard(fit)
        ]
        return [*sections, own], [*checks, *guards]

    extended = replace(report, on_display=displayed)
    if not cross_check:
        return extended
    second = [_second_opinion(averaging, form) for form in dict.fromkeys([best, shown])]
    return replace(extended, checks=[*extended.checks, *second]).with_model()


def _second_opinion(averaging: Averaging, form: Form) -> Check:
    """One model's marginal likelihood, by a general engine on the PyMC model."""
    from clinbayes.workflow.evidence import log_evidence

    fit = averaging.fits[form]
    name = f"with {form}: a general engine agrees on the log marginal likelihood"
    try:
        theirs = log_evidence(fit.model, seed=fit.settings.seed, trusted=["selection"])
    except ValueError as error:  # The plain model may defeat that engine, which is no fault of ours.
        return Check(name, "skip", note=str(error))
    (ours,) = (member.log_evidence for member in averaging.ensemble.members if member.form == form)
    return Check.close(name, ours.value, theirs.value, 5 * (ours.error + theirs.error) + 0.001, "the PyMC model")
