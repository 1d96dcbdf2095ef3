"""The report for a data monitoring committee."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clinbayes.core.distributions import Probability, Summary
from clinbayes.core.settings import Settings
from clinbayes.core.text import capital, listing, number, percent
from clinbayes.designs.interim.data import InterimData
from clinbayes.designs.interim.forecast import Forecast
from clinbayes.designs.interim.panel import OPINIONATED
from clinbayes.designs.monitoring import wording
from clinbayes.designs.monitoring.display import count_cell, effect_axis, margin_rule
from clinbayes.designs.monitoring.slips import unlogged_ratios
from clinbayes.plots import Axis, Line, Mark, Panel, Plot, Points
from clinbayes.reports.report import Block, Figure, Report, Row, Section, Table, number_cell

_RESOLUTION = 1e-4
_CURVE_POINTS, _CURVE_TAIL = 41, 0.002
_OTHER_WAY = 0.05  # a probability of benefit so low puts an unstated direction in doubt
_SENSITIVE = 0.25  # a change in the predictive probability, under a weak prior, that is a concern


def write(
    forecast: Forecast,
    panel: Mapping[str, Any],
    name: str,
    expected: float | None,
    futility: float | None,
    directed: bool,
    settings: Settings,
) -> Report:
    """The ``panel`` holds models by label, and the first gives the answer. ``name`` is the analysis prior's, if any.

    The analysis is ``directed`` if the user said which way benefit lies.
    """
    data, endpoint = forecast.data, forecast.final.endpoint
    scale = data.scale
    estimate = endpoint.model.effect(data.seen).summary(settings.level, settings.interval)
    priors = [_under(forecast, label, model, settings) for label, model in panel.items()]
    powers = _conditional(forecast, expected)
    now = next(row["posterior_probability"] for row in priors if row["label"] == "analysis")
    values: dict[str, Any] = {
        "predictive_probability": Probability(priors[0]["predictive_probability"], resolution=_RESOLUTION),
        "posterior_probability": Probability(now, resolution=_RESOLUTION),
        "conditional_power": powers[0]["conditional_power"],
        "share_done": sum(data.seen.patients) / sum(data.final),
    }
    if endpoint.relevant is not None:
        values["relevant_probability"] = forecast.beats(endpoint.relevant, endpoint.model)
    if futility is not None:
        values["futile"] = values["predictive_probability"].value < futility
    needs, needed_blocks, needed_values = (_counts_needed if scale.is_binary else _estimates_needed)(forecast, settings)
    answer = [
        *_verdict(forecast, values, futility, "design" in panel),
        wording.direction(scale, settings),
        wording.success(scale, endpoint.hurdles(forecast.final.certainty), settings, " at the end"),
        *_observed(data, settings),
        *_so_far(forecast, estimate, values, settings),
        *needs,
    ]
    rule = wording.success_rule(endpoint, forecast.final.certainty, settings)
    analysis = wording.analysis(endpoint.model, settings)
    others = "; ".join(_prior_named(row) for row in priors[1:])
    slips = [] if directed else _about_direction(forecast, panel.get("weak", endpoint.model), settings)
    stated = (getattr(model, "prior", None) for label, model in panel.items() if label not in OPINIONATED)
    slips += unlogged_ratios(scale, stated)
    command = wording.same_analysis(endpoint, forecast.final.certainty)
    sections = [
        Section("Results so far", [_data_table(data, endpoint.model, settings)], concerns=slips),
        Section("What the remaining patients would have to show", needed_blocks),
        Section(
            "Conditional power",
            [_powers_table(forecast, powers, settings), _curve(forecast, estimate, settings)],
            methods=f"Conditional power was computed at {listing(row['truth'].lower() for row in powers)}.",
        ),
        Section(
            "Under other priors",
            [_priors_table(forecast, priors, name, settings)],
            concerns=_concerns(priors, futility),
            methods=others
            and f"The prediction was repeated with the same final analysis under other priors: {others}.",
        ),
        Section("Assumptions", [_ASSUMPTIONS]),
        Section("Final analysis", [rule, analysis, *command]),
    ]
    return Report(
        wording.title("Interim analysis", scale, settings),
        " ".join(answer),
        sections,
        settings,
        "Exact sums over the remaining counts." if scale.is_binary else "Numerical integration, with no simulation.",
        estimates={scale.measure: estimate},
        probabilities={f"{scale.measure} {scale.side} {endpoint.margin:.10g}": values["posterior_probability"]},
        values=values | needed_values,
        question=f"If the trial of {wording.comparison(scale, settings)} goes on to its end, will it succeed?",
        first_page=("conditional_power", "data"),
        methods=" ".join([_prediction_in_words(priors[0], futility), rule, analysis]),
        seeded=False,
    )


def _about_direction(forecast: Forecast, weak: Any, settings: Settings) -> list[str]:
    """A concern if the data clearly favour the opposite of the default direction."""
    scale = forecast.data.scale
    if forecast.beats(scale.no_effect, weak) >= _OTHER_WAY:
        return []
    subject = f"a higher value of {settings.outcome}" if scale.measure in ("md", "mean") else settings.outcome
    return [
        f"No direction of benefit was given, so {subject} is taken as bad for the patient, and the results so far are "
        f"clearly against {settings.treatment}. If it is good, the answer is wrong, and the prediction must be "
        "repeated with the outcome set to desirable."
    ]


def _prior_named(row: Row) -> str:
    """A prior without a name is labelled by its own text."""
    return row["prior"] if row["prior"].startswith(row["label"]) else f"{row['label']}, {row['prior']}"


def _prediction_in_words(first: Row, futility: float | None) -> str:
    prior = f"the design prior, {first['prior']}," if first["label"] == "design" else "the analysis prior"
    boundary = "" if futility is None else f" It was compared with a futility boundary of {100 * futility:g}%."
    return (
        "We computed the predictive probability of success at the final analysis (Spiegelhalter et al., Control Clin "
        f"Trials 1986;7:8), predicting the remaining data from {prior} and the results so far.{boundary}"
    )


_ASSUMPTIONS = (
    "The predictive probability is the chance of success at the final analysis, allowing for the uncertainty about the "
    "true effect. It assumes that the remaining patients are like those so far, and that the trial runs to its end. It "
    "concerns this one outcome: it informs the committee's recommendation, and does not make it."
)


def _under(forecast: Forecast, label: str, model: Any, settings: Settings) -> Row:
    return {
        "label": label,
        "prior": wording.priors_in_words(model, settings),
        "posterior_probability": forecast.beats(forecast.final.endpoint.margin, model),
        "predictive_probability": forecast.predictive(model),
    }


def _verdict(forecast: Forecast, values: Mapping[str, Any], futility: float | None, by_design: bool) -> list[str]:
    data = forecast.data
    whose = ", as the design prior and the data predict it" * by_design
    now, end = round(sum(data.seen.patients)), round(sum(data.final))
    sentences = [
        f"If the trial goes on from {now:,} to {end:,} {data.scale.unit}, its chance of success (the predictive "
        f"probability) is {percent(values['predictive_probability'].value)}{whose}."
    ]
    if futility is not None:
        side = "below" if values["futile"] else "not below"
        sentences.append(f"That is {side} the futility boundary of {100 * futility:g}%.")
    return sentences


def _arms(data: InterimData, settings: Settings) -> dict[int, str]:
    """The arms' names, by their places in a pair."""
    return {1: settings.treatment} | ({} if data.scale.is_one_arm else {0: settings.control})


def _observed(data: InterimData, settings: Settings) -> list[str]:
    """The results in absolute numbers. A hazard ratio has none."""
    if data.scale.unit == "events":
        return []
    results = []
    for arm, name in _arms(data, settings).items():
        patients, observed = data.seen.patients[arm], data.observed[arm]
        if data.scale.is_binary:
            events = data.events(data.seen.values[arm], patients)
            results.append(f"{events:,} of {patients:,} patients on {name} ({observed:.1%})")
        else:
            results.append(f"{wording.level(False, observed, settings)} in {patients:,} patients on {name}")
    verb = "has occurred in" if data.scale.is_binary else "averages"
    return [f"So far, {settings.outcome} {verb} {listing(results)}."]


def _so_far(forecast: Forecast, estimate: Summary, values: Mapping[str, Any], settings: Settings) -> list[str]:
    scale, endpoint = forecast.data.scale, forecast.final.endpoint
    unit, factor = wording.unit(scale, settings), wording.factor(scale)
    text = estimate.text(factor, unit) if unit in ("", "%") else estimate.text(factor).replace(" (", f" {unit} (", 1)
    sentences = [f"The estimated {scale.label} is {text}."]
    for effect in endpoint.hurdles(forecast.final.certainty):
        now = values["posterior_probability"].value if effect == endpoint.margin else values["relevant_probability"]
        claim = f"the true {scale.label} is {scale.beyond} {wording.amount(scale, effect, settings)}"
        if effect == scale.no_effect and not scale.is_one_arm:
            claim = f"{settings.treatment} is better than {settings.control}"
        sentences.append(f"The probability that {claim} is now {percent(now)}.")
    return sentences


def _data_table(data: InterimData, model: Any, settings: Settings) -> Table:
    scale = data.scale
    caption = f"The results so far for {settings.outcome}"
    if scale.unit == "events":
        row = {
            "events": round(sum(data.seen.patients)),
            "ratio": np.exp(data.observed[1]),
            "final": round(sum(data.final)),
        }
        columns = {"Events so far": "events", "Observed hazard ratio": "ratio", "Events at the end": "final"}
        return Table("data", f"{caption}, with {settings.treatment} against {settings.control}.", [row], columns)
    rows = []
    for arm, name in _arms(data, settings).items():
        good, patients = data.seen.values[arm], data.seen.patients[arm]
        seen = {"events": data.events(good, patients)} if scale.is_binary else {"sd": model.sds[arm]}
        names = {"arm": capital(name), "patients": patients, "observed": data.observed[arm]}
        rows.append(names | seen | {"remaining": data.remaining[arm]})
    results: dict[str, Any] = {
        "Mean": lambda row: wording.level(False, row["observed"], settings),
        "SD": lambda row: wording.level(False, row["sd"], settings),
    }
    if scale.is_binary:
        results = {capital(wording.counted(scale)): lambda row: f"{row['events']:,} ({row['observed']:.1%})"}
    results = {"Arm": "arm", "Patients so far": count_cell("patients"), **results}
    results["Still to come"] = count_cell("remaining")
    return Table("data", f"{caption}, and the patients whose results are still to come.", rows, results)


def _counts_needed(forecast: Forecast, settings: Settings) -> tuple[list[str], list[Block], dict[str, Any]]:
    """The answer's sentences, the section's blocks, and the values."""
    data, (likeliest, *rows) = forecast.data, forecast.counts_needed()
    (more_control, more), counted = data.remaining, wording.counted(data.scale)
    values = {"needed": likeliest["treatment"]}
    if (settled := forecast.is_settled) is not None:
        sentence = f"The trial {'will' if settled else 'cannot'} succeed, whatever the remaining patients show."
        return [sentence], [sentence], values
    needed = wording.count_needed(data.scale, likeliest["good"], more, "the remaining ")
    if not more_control:
        sentence = f"Success needs {needed} on {settings.treatment}."
        return [sentence], [f"{sentence} The share so far is {data.observed[1]:.1%}."], values
    sentence = (
        f"If {settings.outcome} occurs in {likeliest['control']:,} of the remaining {more_control:,} patients on "
        f"{settings.control}, in line with those so far, success needs {needed} on {settings.treatment}."
    )
    limit = "at most" if data.scale.harmful else "at least"
    columns: dict[str, Any] = {
        f"{capital(counted)} in the remaining {more_control:,} on {settings.control}": "control",
        f"Success needs, in the remaining {more:,} on {settings.treatment}": (
            lambda row: "not possible" if row["treatment"] is None else f"{limit} {row['treatment']:,}"
        ),
    }
    distinct = sorted({(row["control"], row["treatment"]) for row in rows})
    rows = [{"control": control, "treatment": treatment} for control, treatment in distinct]
    caption = f"What success needs on {settings.treatment}, across the results that are likely on {settings.control}."
    return [sentence], [Table("needed", caption, rows, columns)], values


def _estimates_needed(forecast: Forecast, settings: Settings) -> tuple[list[str], list[Block], dict[str, Any]]:
    """The answer's sentences, the section's blocks, and the values."""
    data, scale = forecast.data, forecast.data.scale
    whole, rest = forecast.effects_needed()

    def amount(effect: float) -> str:
        return wording.with_unit(number(effect), wording.unit(scale, settings))

    at_end = f"Success needs an observed {scale.label} {scale.beyond} {amount(whole)} at the end."
    sentence = (
        f"The remaining {round(sum(data.remaining)):,} {scale.unit} would have to show {scale.a_label} {scale.beyond} "
        f"{amount(rest)}."
    )
    sentences = [at_end] if np.isnan(rest) else [at_end, sentence]
    observed = f"The observed value so far is {amount(scale.between(*data.observed))}."
    if scale.measure == "md":
        observed += f" These limits take the SDs and the mean on {settings.control} to stay as they are."
    return sentences[-1:], [" ".join([*sentences, observed])], {"needed": rest, "needed_overall": whole}


def _conditional(forecast: Forecast, expected: float | None) -> list[Row]:
    scale, endpoint = forecast.data.scale, forecast.final.endpoint
    with np.errstate(divide="ignore", invalid="ignore"):
        trend = float(scale.between(*np.array(forecast.data.observed)))
    effects = {} if expected is None else {"The expected effect": expected}
    if expected != scale.no_effect:
        effects["No effect"] = scale.no_effect
    if endpoint.margin != scale.no_effect:
        effects["The margin"] = endpoint.margin
    return [
        {"truth": "The trend so far", "effect": trend, "conditional_power": forecast.if_trend_continues()},
        *({"truth": name, "effect": x, "conditional_power": forecast.conditional(x)} for name, x in effects.items()),
    ]


def _powers_table(forecast: Forecast, rows: Sequence[Row], settings: Settings) -> Table:
    scale = forecast.data.scale
    caption = "The chance of success if one effect is known to be true."
    if scale.is_binary and not scale.is_one_arm:
        caption += f" The risk on {settings.control} is held at {percent(forecast.control)}."
    columns: dict[str, Any] = {"If the truth is": "truth"}
    columns[wording.heading(scale, settings)] = number_cell("effect", wording.factor(scale))
    columns["Conditional power"] = lambda row: _chance(row["conditional_power"])
    return Table("conditional_power", caption, rows, columns)


def _curve(forecast: Forecast, estimate: Summary, settings: Settings) -> Figure:
    scale = forecast.data.scale

    def content() -> Plot:
        likely = estimate.distribution.ppf(np.array([_CURVE_TAIL, 1 - _CURVE_TAIL]))
        ends = scale.link(
            np.r_[np.clip(likely, 0.02, 50) if scale.is_ratio else likely, forecast.final.endpoint.margin]
        )
        effects = scale.unlink(np.linspace(ends.min(), ends.max(), _CURVE_POINTS))
        limits = np.clip([estimate.lower, estimate.upper], effects[0], effects[-1])
        interval = np.r_[limits[0], effects[(effects > limits[0]) & (effects < limits[1])], limits[1]]
        powers = [forecast.conditional(effect) for effect in interval]
        marks: list[Mark] = [
            margin_rule(scale, forecast.final.endpoint.margin),
            Line(effects, [forecast.conditional(effect) for effect in effects], label="Conditional power"),
            Line(interval, powers, width=9, alpha=0.3, label=f"Estimate and {estimate.kind}"),
            Points([estimate.median], [forecast.conditional(estimate.median)], size=50),
        ]
        y = Axis("Chance of success", percent=True, limits=(0, 1.02))
        return Plot([Panel(marks, effect_axis(scale, settings), y)])

    caption = (
        f"The chance that the trial ends in success, for each true effect of {settings.treatment} (the conditional "
        "power). The pale band covers the plausible effects, given the results so far, and the dot is their estimate."
    )
    return Figure("conditional_power", caption, content)


def _priors_table(forecast: Forecast, rows: Sequence[Row], name: str, settings: Settings) -> Table:
    scale = forecast.data.scale
    margin = wording.amount(scale, forecast.final.endpoint.margin, settings)
    columns: dict[str, Any] = {
        "Prior": lambda row: f"{name} (analysis)" if name and row["label"] == "analysis" else _label(row),
        "Stated as": "prior",
        f"P({scale.name} {scale.side} {margin}) now": lambda row: _chance(row["posterior_probability"]),
        "Predictive probability": lambda row: percent(row["predictive_probability"]),
    }
    caption = "Each prior, updated by the data so far, predicts the rest. The final analysis keeps the analysis prior."
    if scale.allows_loss(forecast.final.endpoint.margin):
        caption += " The sceptical prior doubts any difference, so here it favours non-inferiority."
    return Table("sensitivity", caption, rows, columns)


def _label(row: Row) -> str:
    """A prior that is labelled by its own text keeps its case."""
    return row["label"] if row["prior"].startswith(row["label"]) else capital(row["label"])


def _chance(probability: float) -> str:
    return "–" if np.isnan(probability) else percent(probability)


def _concerns(priors: Sequence[Row], futility: float | None) -> list[str]:
    first = priors[0]["predictive_probability"]
    concerns = []
    for row in priors[1:]:
        other = row["predictive_probability"]
        crosses = futility is not None and (first < futility) != (other < futility)
        if row["label"] not in OPINIONATED and (crosses or abs(other - first) > _SENSITIVE):
            concerns.append(
                f"The prediction depends on the prior: under the prior {row['label']!r} it is {percent(other)}"
                f"{', on the other side of the futility boundary' * crosses}."
            )
    return concerns
