"""An endpoint in words: its rule for success, its priors, and the command that analyses it in the same way."""

import shlex
from collections.abc import Mapping
from typing import Any

from clinbayes.core.settings import Settings
from clinbayes.core.text import capital
from clinbayes.designs.monitoring.endpoint import CountModel, Endpoint, NormalModel
from clinbayes.designs.monitoring.normal import NormalArms, NormalEffect
from clinbayes.designs.monitoring.ratio import RatioOfRisks
from clinbayes.designs.monitoring.risks import ArmRisks, OneRisk
from clinbayes.designs.monitoring.scale import Measure, written
from clinbayes.designs.monitoring.truth import Pair
from clinbayes.reports.report import Block, Code

_SHARES = {"rd": "percentage points", "risk": "%", "efficacy": "%"}  # the measures that are shown times 100
_LEAST_LOSS = 1 / 3  # `trial` takes a lower ratio as a threshold, but not as a non-inferiority margin


def factor(scale: Measure) -> int:
    """What an effect is multiplied by, to be shown in its unit."""
    return 100 if scale.measure in _SHARES else 1


def unit(scale: Measure, settings: Settings) -> str:
    """That of an effect. A ratio has none."""
    return "" if scale.is_ratio else _SHARES.get(scale.measure, settings.units)


def with_unit(text: str, unit: str) -> str:
    """For example ``20%`` or ``5 mmHg``."""
    return f"{text}{unit}" if unit in ("", "%") else f"{text} {unit}"


def amount(scale: Measure, effect: float, settings: Settings) -> str:
    """An effect in its unit."""
    return with_unit(written(factor(scale) * effect), unit(scale, settings))


def named(scale: Measure, effect: float, settings: Settings) -> str:
    """For example ``a risk difference of -5 percentage points``."""
    return f"{scale.a_label} of {amount(scale, effect, settings)}"


def heading(scale: Measure, settings: Settings) -> str:
    """Of a column of effects."""
    return ", ".join(filter(None, [capital(scale.label), unit(scale, settings)]))


def level(is_risk: bool, value: float, settings: Settings) -> str:
    """One arm's risk or mean, in its unit."""
    return f"{written(100 * value)}%" if is_risk else with_unit(written(value), settings.units)


def comparison(scale: Measure, settings: Settings) -> str:
    """What the trial is of, as in ``aspirin against placebo for stroke``."""
    against = f"a benchmark of {amount(scale, scale.benchmark, settings)}" if scale.is_one_arm else settings.control
    outcome = f" for {settings.outcome_name}" if settings.outcome_name else ""
    return f"{settings.treatment} against {against}{outcome}"


def title(kind: str, scale: Measure, settings: Settings) -> str:
    """The kind of report, with what the trial is of if the user has named that."""
    return f"{kind}: {comparison(scale, settings)}" if settings.treatment_name or settings.outcome_name else kind


def span(scale: Measure, ends: Pair, settings: Settings) -> str:
    """A range of one arm's risks or means."""
    return " to ".join(level(scale.is_binary, end, settings) for end in ends)


def threshold(probability: float) -> str:
    """A rule's probability as a percentage, with every digit that the protocol needs."""
    return f"{100 * probability:.8g}%"


def direction(scale: Measure, settings: Settings) -> str:
    """A sentence on which way benefit lies."""
    noun = "chance of" if scale.is_binary else "hazard ratio for" if scale.measure == "hr" else "value of"
    return f"A {'lower' if scale.harmful else 'higher'} {noun} {settings.outcome} is taken as better."


def success(
    scale: Measure, hurdles: Mapping[float, float], settings: Settings, when: str = "", kind: str = "probability"
) -> str:
    """What counts as success. The ``hurdles`` are as in `Endpoint`, with the margin first."""
    clauses = (
        f"over {threshold(least)} that the {scale.label} is {scale.beyond} {amount(scale, effect, settings)}"
        for effect, least in hurdles.items()
    )
    sentence = f"Success needs a {kind} {', and '.join(clauses)}{when}."
    if not scale.allows_loss(next(iter(hurdles))):
        return sentence
    other = "the benchmark" if scale.is_one_arm else settings.control
    return f"{sentence} This tests non-inferiority: {settings.treatment} may be worse than {other}, up to that margin."


def success_rule(endpoint: Endpoint[Any], certainty: float, settings: Settings) -> str:
    """`success`, for a protocol."""
    return success(endpoint.scale, endpoint.hurdles(certainty), settings, kind="posterior probability")


def counted(scale: Measure) -> str:
    """What a binary outcome's counts are of."""
    return "events" if scale.harmful else "responses"


def count_needed(scale: Measure, good: int, patients: float, which: str = "") -> str:
    """For example ``at least 11 responses in 36 patients``, from the fewest good outcomes that succeed."""
    among = f"in {which}{patients:,} patients"
    if good > patients:
        return f"better results than are possible {among}"
    if good <= 0:
        return f"no particular result {among}"
    limit, count = ("at most", patients - good) if scale.harmful else ("at least", good)
    return f"{limit} {count:,} {counted(scale)[: -1 if count == 1 else None]} {among}"


def priors_in_words(model: CountModel | NormalModel, settings: Settings) -> str:
    """A phrase, such as ``beta(1, 1) on each arm's risk``."""
    if isinstance(model, ArmRisks | NormalArms):
        what = model.scale.arm_noun
        if model.treatment == model.control:
            return f"{model.treatment} on each arm's {what}"
        return (
            f"{model.treatment} on the {what} with {settings.treatment} and "
            f"{model.control} on that with {settings.control}"
        )
    return f"{model.prior} on the {'log ' * model.scale.is_ratio}{model.scale.label}"


def analysis(model: CountModel | NormalModel, settings: Settings) -> str:
    """The model and its prior, for the report and for a protocol."""
    scale = model.scale
    words = direction(scale, settings) + " "
    if scale.measure == "hr":
        words += (
            "Hazards are taken as proportional, and the estimated log hazard ratio as normal, with a variance of 4 / "
            "events in equal arms (Schoenfeld, Biometrics 1983;39:499)."
        )
    elif isinstance(model, NormalEffect | NormalArms):
        control, treatment = (level(False, sd, settings) for sd in (model.sds.control, model.sds.treatment))
        sds = f"{treatment} on {settings.treatment} and {control} on {settings.control}"
        known = "takes it as known" if model.sds.known else "estimates it in each arm"
        words += f"Values are normal with an SD of {treatment if treatment == control else sds}; the analysis {known}."
    else:
        words += f"The number of {counted(scale)}{'' if scale.is_one_arm else ' in each arm'} is binomial."
    return f"{words} The analysis prior is {priors_in_words(model, settings)}."


def same_analysis(endpoint: Endpoint[Any], certainty: float) -> list[Block]:
    """The command that gives the probabilities that decide success from the trial's results, if there is one."""
    command = _command(endpoint, certainty)
    return ["This command analyses the final results in the same way.", Code(command)] if command else []


def _command(endpoint: Endpoint[Any], certainty: float) -> str:
    model, scale = endpoint.model, endpoint.scale
    effects = list(endpoint.hurdles(certainty))
    counts = "trial --treatment EVENTS/TOTAL --control EVENTS/TOTAL"
    match model:
        case OneRisk():
            return f"clinbayes proportion EVENTS/TOTAL {_thresholds(effects)} --prior {_quoted(model.prior)}"
        case ArmRisks():
            data, priors = (
                counts,
                f"--treatment-prior {_quoted(model.treatment)} --control-prior {_quoted(model.control)}",
            )
        case RatioOfRisks():
            data, priors = counts, f"--prior {_quoted(model.prior)}"
        case NormalEffect() if scale.is_ratio or not (scale.is_one_arm or model.sds.known):
            means = "trial --means MEAN MEAN --sds SD SD --sizes N N"
            data, priors = (
                "trial --ratio HR --ci LOW HIGH" if scale.is_ratio else means,
                f"--prior {_quoted(model.prior)}",
            )
        case _:
            return ""
    options = [] if scale.measure == "md" else [f"--measure {scale.measure}"]
    options.append(f"--outcome {'harmful' if scale.harmful else 'desirable'}")
    if scale.allows_loss(endpoint.margin) and (not scale.is_ratio or endpoint.margin > _LEAST_LOSS):
        options.append(f"--noninferiority {abs(effects.pop(0)):.10g}")
    options.append(_thresholds([effect for effect in effects if effect != scale.no_effect]))
    options += [f"--certainty {certainty:.10g}"] * bool(0.5 < certainty < 1)
    return " ".join(filter(None, ["clinbayes", data, *options, priors]))


def _thresholds(effects: list[float]) -> str:
    return " ".join(f"--threshold {effect:.10g}" for effect in effects)


def _quoted(prior: object) -> str:
    return shlex.quote(str(prior))
