"""The trial's report."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clinbayes.analyses.trial import figures
from clinbayes.analyses.trial.data import MEASURES, Arms, PublishedRatio
from clinbayes.analyses.trial.model import model, ratio_model
from clinbayes.analyses.trial.panel import STATED, Member, Question, tipping_point
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Mapped, Summary
from clinbayes.core.risks import odds_ratio_logits, risk_ratio_logs
from clinbayes.core.settings import Settings
from clinbayes.core.text import listing, number, p_value
from clinbayes.engines.likelihood import Likelihood
from clinbayes.plots import Axis
from clinbayes.priors import Normal
from clinbayes.reports.blocks import before_and_after, conflict_warning, either_side, estimates_table
from clinbayes.reports.report import Block, Code, Report, Row, Section, Table, interval_cell
from clinbayes.workflow.evidence import bayes_factor, hypotheses_section

_LABELS = {
    **{key: name.capitalize() for key, name in MEASURES.items()},
    "rd": "Risk difference",
    "risk_treatment": "Risk on treatment",
    "risk_control": "Risk on control",
}


def write(
    data: Arms | PublishedRatio,
    question: Question,
    likelihood: Likelihood,
    fits: Sequence[Member],
    settings: Settings,
    bayes_factors: bool,
) -> Report:
    """The first fit is the primary one."""
    primary, measure = fits[0], question.measure
    distributions = _distributions(primary, measure)
    estimates = {
        name: distribution.summary(settings.level, settings.interval) for name, distribution in distributions.items()
    }
    values: dict[str, Any] = {"prior": primary.prior, "benefit": question.event(1)}
    results: list[Block] = [_data(data, question), estimates_table({_LABELS[k]: s for k, s in estimates.items()})]
    if settings.interval == "hdi":
        results.append(
            "A ratio's shortest interval leans towards 0, and does not invert when the arms are swapped. To judge "
            "whether there is an effect, read the probabilities."
        )
    if "rd" in distributions:
        values["nnt"], sentence = _number_needed(distributions["rd"].summary(settings.level), question.harmful)
        results.append(sentence)
    values["tipping_point"], tipping = _tipping(data, question, likelihood)

    log_ratio = primary.posterior["log_ratio"]
    if np.isfinite(primary.prior.logpdf(0)):
        values["log_bf10"] = bayes_factor(primary.prior, log_ratio, 0)
    if question.loss:
        values["decision"], sentence = _decision(log_ratio, question, question.loss)
        results.append(sentence)

    def widths() -> tuple[Axis, Array, Array]:
        sds = np.geomspace(likelihood.scale / 10, max(10, 10 * likelihood.scale), 30)
        evidence = np.array([likelihood.update(Normal(0, sd)).log_integral for sd in sds])
        return Axis("Prior sd of the log ratio", log=True), sds, evidence - likelihood.log(np.zeros(1))

    # Under a vague default prior, a Bayes factor says more about that prior's width than about the data.
    tests = []
    if bayes_factors or question.margin or primary.reason == STATED:
        tests = [hypotheses_section(primary.prior, log_ratio, measure.upper(), 0, question.margin, widths, np.exp)]
    rows = [_row(fit, data, question, settings) for fit in fits]
    benefit = question.event(1)
    others = sorted((row[benefit] for row in rows[1:]), key=float)
    answer = (
        f"{_no_contrast(data)}The probability that treatment {'lowers' if question.harmful else 'raises'} the "
        f"{'hazard' if measure == 'hr' else 'chance'} of the outcome is {rows[0][benefit]}, and the "
        f"{MEASURES[measure]} is {estimates[measure]}, under the prior {primary.prior} on its logarithm."
        f"{conflict_warning(primary.conflict)} "
        f"Under the other prior{'s' if len(others) > 1 else ''} that probability is "
        f"{' to '.join(dict.fromkeys(map(str, (others[0], others[-1]))))}."
    )
    return Report(
        "Two-arm trial",
        answer,
        [
            Section("Result", [*results, figures.posterior(primary, question)]),
            Section("Priors", _priors(rows, question)),
            Section(
                "Results under each prior", [_after(rows, question, settings), *figures.panel(fits, question, settings)]
            ),
            Section("Tipping point", [tipping, figures.heat_map(likelihood, fits, question)]),
            *tests,
            Section("Model", _model(data, primary, settings), detail=True),
        ],
        settings,
        primary.posterior.method,
        estimates,
        either_side(measure, distributions[measure], question.thresholds),
        values,
        [check.about(fit.name) for fit in fits for check in fit.posterior.checks],
        primary.posterior,
    )


def _no_contrast(data: Arms | PublishedRatio) -> str:
    """An opening sentence, if everyone had the same outcome."""
    if not isinstance(data, Arms) or 0 < (events := data.treatment.events + data.control.events) < data.patients:
        return ""
    return f"{'Every' if events else 'No'} patient had the event, so the trial does not show which arm is better. "


def _distributions(fit: Member, measure: str) -> dict[str, Distribution]:
    known = fit.posterior.names()
    return {measure: Mapped.exp(fit.posterior["log_ratio"])} | {
        name: fit.posterior[name] for name in _LABELS if name in known and name != measure
    }


def _data(data: Arms | PublishedRatio, question: Question) -> str:
    reading = (
        f"The outcome is taken as {'harmful' if question.harmful else 'desirable'}, so a ratio "
        f"{'below' if question.harmful else 'above'} 1 is a benefit."
    )
    if isinstance(data, Arms):
        treated, control = (f"{arm} ({arm.events / arm.total:.1%})" for arm in (data.treatment, data.control))
        return f"Events: {treated} on treatment and {control} on control. {reading}"
    absolute = (
        "Give the control risk to get the risk difference and the number needed to treat."
        if data.control_risk is None
        else f"Absolute effects take the control risk as exactly {data.control_risk:g}."
    )
    return (
        f"Published {MEASURES[data.measure]}: {data.ratio:g} ({100 * data.level:g}% confidence interval "
        f"{data.lower:g} to {data.upper:g}). {reading} {absolute}"
        + " The interval is lopsided, so its standard error is taken from the limit nearer to 1."
        * data.lopsided
    )


def _number_needed(difference: Summary, harmful: bool) -> tuple[dict[str, Any], str]:
    """One over the risk difference's quantiles; negative is harm. The interval may pass through infinity."""
    gains = np.array([difference.median, difference.lower, difference.upper]) * (-1 if harmful else 1)
    gains[0] *= abs(gains[0]) > 1e-3 * np.ptp(gains)
    with np.errstate(divide="ignore"):
        median, best, worst = 1 / gains[0], 1 / gains[1:].max(), 1 / gains[1:].min()
    through_infinity = bool(best > 0 > worst)

    def phrase(count: float) -> str:
        return (
            "infinite"
            if np.isinf(count)
            else f"{number(abs(count), 2)} for one to {'benefit' if count > 0 else 'be harmed'}"
        )

    middle = ", through infinity (no difference)," if through_infinity else ""
    sentence = (
        f"Number needed to treat: {phrase(median)}; {difference.kind} from {phrase(best)}{middle} to {phrase(worst)}."
    )
    return {"median": median, "best": best, "worst": worst, "through_infinity": through_infinity}, sentence


def _decision(log_ratio: Distribution, question: Question, loss: Sequence[float]) -> tuple[Row, str]:
    benefit = question.chance(log_ratio).value
    risks = {"adopt": loss[0] * (1 - benefit), "reject": loss[1] * benefit}
    action = min(risks, key=risks.__getitem__)
    return {"action": action, "expected_loss": risks}, (
        f"If adopting a treatment that does no good costs {loss[0]:g}, and rejecting one that does costs {loss[1]:g}, "
        f"the better choice is to {action} it: the expected loss is {number(risks['adopt'])} on adopting and "
        f"{number(risks['reject'])} on rejecting."
    )


def _row(fit: Member, data: Arms | PublishedRatio, question: Question, settings: Settings) -> Row:
    distributions = _distributions(fit, question.measure)
    with np.errstate(over="ignore"):
        implied = np.exp(fit.prior.ppf(np.array([0.5, 0.5 - settings.level / 2, 0.5 + settings.level / 2])))
    row = {
        "name": fit.name,
        "prior": str(fit.prior),
        "reason": fit.reason,
        **dict(zip(("prior_median", "prior_lower", "prior_upper"), implied, strict=True)),
        "weight_trials": fit.trials,
        "weight_patients": data.patients and fit.trials * data.patients,
        "conflict_p": fit.conflict,
        **distributions[question.measure].summary(settings.level, settings.interval).row(),
        **(distributions["rd"].summary(settings.level, settings.interval).row("rd_") if "rd" in distributions else {}),
    }
    for threshold in question.thresholds:
        row[f"prior {question.event(threshold)}"] = question.chance(fit.prior, threshold)
        row[question.event(threshold)] = question.chance(fit.posterior["log_ratio"], threshold)
    return row


def _priors(rows: Sequence[Row], question: Question) -> list[Block]:
    in_patients = rows[0]["weight_patients"] is not None
    blocks: list[Block] = [
        Table(
            "priors",
            "A prior's weight is the size of a trial like this one that holds as much information. A small conflict "
            "p means that the prior did not expect data like these.",
            rows,
            {
                "Prior": "name",
                f"On log {question.measure.upper()}": "prior",
                f"Implied {question.measure.upper()} (equal-tailed)": interval_cell("prior_"),
                f"Weight in {'patients' if in_patients else 'trials'}": lambda row: number(
                    row["weight_patients" if in_patients else "weight_trials"], 2
                ),
                "Conflict p": lambda row: p_value(row["conflict_p"]),
            },
        )
    ]
    if reasons := [f"The {row['name']} prior {row['reason']}" for row in rows if row["reason"] != STATED]:
        blocks.append(" ".join(reasons))
    if conflicts := [row["name"] for row in rows if row["conflict_p"] < 0.05]:
        blocks.append(f"In conflict with the data (p < 0.05): {listing(conflicts)}.")
    return blocks


def _after(rows: Sequence[Row], question: Question, settings: Settings) -> Table:
    columns: dict[str, Any] = {"Prior": "name", _LABELS[question.measure]: interval_cell()}
    if "rd_median" in rows[0]:
        columns["Risk difference, % points"] = interval_cell("rd_", 100)
    columns |= {f"P({event.upper()})": before_and_after(event) for event in map(question.event, question.thresholds)}
    caption = f"Medians, each with its {settings.label}, and probabilities before → after the data."
    return Table("posteriors", caption, rows, columns)


def _tipping(data: Arms | PublishedRatio, question: Question, likelihood: Likelihood) -> tuple[Row | None, str]:
    certainty = f"{100 * question.certainty:g}%"
    if (found := tipping_point(likelihood, question.certainty)) is None:
        return None, (
            f"There is no conclusion to overturn: no normal prior centred on no effect, however wide, gives benefit "
            f"or harm a probability of {certainty}."
        )
    below, sd = found
    conclusion = "benefit" if below == question.harmful else "harm"
    trials = (likelihood.scale / sd) ** 2
    patients = data.patients and trials * data.patients
    weight = f"{number(patients, 2)} patients" if patients else f"{number(trials, 2)} trials like this one"
    return {"conclusion": conclusion, "sd": sd, "weight_trials": trials, "weight_patients": patients}, (
        f"A sceptic whose prior is centred on no effect stays under {certainty} sure of {conclusion} only if its sd "
        f"on the log ratio is below {number(sd)}. That prior gives the ratio a 95% interval of "
        f"{number(np.exp(-1.96 * sd))} to {number(np.exp(1.96 * sd))}, and weighs as much as {weight}."
    )


def _model(data: Arms | PublishedRatio, fit: Member, settings: Settings) -> list[Block]:
    rng = settings.rng()
    draws = fit.posterior.resample(20_000, rng)
    if isinstance(data, Arms):
        words = (
            "Each arm's events are binomial. The prior on the log ratio is independent of a uniform prior on the "
            "pooled risk, weighted by the arms' sizes, so the model favours neither arm."
        )
        arms = {"treatment": data.treatment, "control": data.control}
        repeats: dict[str, Any] = {
            f"Events on {k}": (arm.events, rng.binomial(arm.total, draws[f"risk_{k}"])) for k, arm in arms.items()
        }
    else:
        words = "The published log ratio is normal around the true one, with the standard error that its limits imply."
        repeats = {"Ratio": (data.ratio, np.exp(rng.normal(draws["log_ratio"], data.approximation()[1])))}
    rows = []
    for quantity, (seen, again) in repeats.items():
        lower, upper = np.quantile(again, [0.5 - settings.level / 2, 0.5 + settings.level / 2], method="inverted_cdf")
        rows.append({"quantity": quantity, "observed": seen, "lower": lower, "upper": upper})
    check = Table(
        "predictive_check",
        f"Predictive check: the central {100 * settings.level:g}% of what the model expects in a repeat of the trial.",
        rows,
        {key.capitalize(): key for key in rows[0]},
    )
    if isinstance(data, PublishedRatio):
        return [words, Code.of(ratio_model), check]
    return [words, Code.of(model), Code.of(risk_ratio_logs if data.measure == "rr" else odds_ratio_logits), check]
