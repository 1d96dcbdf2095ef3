"""The meta-analysis's report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes.analyses.meta import figures, scrutiny
from clinbayes.analyses.meta.concerns import FEW, concerns
from clinbayes.analyses.meta.data import Reading
from clinbayes.analyses.meta.model import model
from clinbayes.analyses.meta.question import Question
from clinbayes.analyses.meta.result import LIMITS, Part, Result
from clinbayes.core.distributions import Mapped, Summary
from clinbayes.core.text import listing, number, with_interval
from clinbayes.priors import HalfNormal
from clinbayes.reports.blocks import conflict_warning, either_side
from clinbayes.reports.report import Block, Code, Figure, Later, Report, Row, Section, Table, interval_cell
from clinbayes.teaching.graphs import dag_figure
from clinbayes.workflow import evidence

_ARMS = {"counts": ("events", "total"), "rates": ("events", "time"), "means": ("mean", "sd", "total")}


def write(
    result: Result,
    reading: Reading,
    why: str,
    defaults: Mapping[str, str],
    parts: Sequence[Part],
    bayes_factors: bool = False,
) -> Report:
    """``defaults`` gives, for each prior that the user left alone, what its unit is."""
    studies, fit = result.studies, result.fit
    estimates, rows = _estimates(result), _studies(result)
    probabilities = {}
    for name, as_ratio in (("mu", studies.measure), ("prediction", f"new {studies.measure}")):
        for shown, value in result.thresholds.items():
            for sign, chance in zip("<>", either_side(name, fit[name], [value]).values(), strict=True):
                probabilities[f"{as_ratio if studies.ratio else name} {sign} {shown:.10g}"] = chance
                probabilities |= {} if value else {f"{name} {sign} 0": chance}
    # Under a vague default prior, a Bayes factor says more about that prior's width than about the data.
    tested = [name for name in ("mu", "tau") if bayes_factors or name not in defaults]
    values, factors = _evidence(result, defaults, tested)
    values["tau_scale"] = result.modelled.studies.scale
    values |= {"measure": studies.measure or None, "likelihood": result.question.likelihood, "studies": len(studies)}
    values |= {"mu_prior": str(result.question.mu_prior), "tau_prior": str(result.question.tau_prior)}
    limits = {name: [getattr(estimates[name], key) for key in LIMITS] for name in ("mu", "prediction")}
    if studies.ratio:
        for key, name in (("ratio", "mu"), ("predicted_ratio", "prediction")):
            values[key] = dict(zip(LIMITS, studies.shown(limits[name]).tolist(), strict=True))

    mu = estimates["mu"]
    side = "<" if mu.median <= 0 else ">"
    patients = f" of {studies.patients:,.0f} patients" if studies.patients else ""
    adjusted = ", at the average of the moderators," if result.question.slope_priors else ""
    answer = (
        f"From {len(studies):,} stud{'y' if len(studies) == 1 else 'ies'}{patients}, the pooled {studies.name}"
        f"{adjusted} is {result.text(mu.median, mu.lower, mu.upper, result.kind)}, and the probability that it is "
        f"{'below' if side == '<' else 'above'} {studies.ratio:d} is {probabilities[f'mu {side} 0']}. "
        f"In a new study the true {studies.name} is predicted to be {result.text(*limits['prediction'])}."
    )
    answer += conflict_warning(scrutiny.mu_conflict(result.modelled)[1])
    groups = [group for part in parts for group in part.groups]
    forest = Figure("forest", figures.forest_caption(result), lambda: figures.forest(result, rows, estimates, groups))
    sections = [
        Section(
            "Result",
            [_summary(result, estimates), *_cautions(result, estimates["tau"]), _thresholds(result), forest],
            concerns=Later(lambda: concerns(result)),
        ),
        Section(
            "Studies",
            [why, _studies_table(result, rows), *_corrections(result), *reading.notes],
            concerns=reading.concerns,
        ),
        *(part.section for part in parts),
        *([Section("Bayes factors", factors)] if tested else []),
        Section("Priors", [*scrutiny.priors(result.modelled, defaults), figures.heterogeneity(result.modelled)]),
        Section("Results under other priors", [scrutiny.sensitivity(result, "mu" in tested)]),
        Section("Classical estimates", [scrutiny.classical(result)]),
        Section(
            "Fit of the model", [scrutiny.predictive(result.modelled), figures.funnel(result.modelled)], detail=True
        ),
        Section("Model", [*_MODEL, dag_figure(lambda: _for_graph(result.question))], detail=True),
    ]
    for part in parts:
        estimates, probabilities = {**estimates, **part.estimates}, {**probabilities, **part.probabilities}
        values |= part.values
    checks = [*fit.checks, *(check for part in parts for check in part.checks)]
    heading = f"Meta-analysis: {reading.title}" if reading.title else "Meta-analysis"
    return Report(
        heading,
        answer,
        sections,
        result.settings,
        fit.method,
        estimates,
        probabilities,
        values,
        checks,
        fit,
        reading=reading.account,
    )


_MODEL: list[Block] = [
    "Each study has its own true effect theta, drawn from a normal distribution with mean mu and sd tau. "
    "This PyMC model is integrated numerically, so there is no sampling to diagnose.",
    Code.of(model),
]


def _for_graph(asked: Question) -> Any:
    """The graph is the same under any prior on tau, and not all of them have a PyMC form."""
    slopes = {f"slope_{j}": prior for j, prior in enumerate(asked.slope_priors)}
    priors = {"mu": asked.mu_prior, "tau": HalfNormal(1), **slopes}
    return model(asked.studies, asked.likelihood, priors, asked.covariates)


def _estimates(result: Result) -> dict[str, Summary]:
    fit, typical = result.fit, result.modelled.studies.typical_variance
    found = {name: result.summary(fit[name]) for name in ("mu", "tau", "prediction")}
    # The prediction has a moment only if tau has it.
    absent = {moment: None for moment in ("mean", "sd") if getattr(found["tau"], moment) is None}
    found["prediction"] = replace(found["prediction"], **absent)  # type: ignore[arg-type]
    share = Mapped(
        fit["tau"],
        lambda tau: 1 - typical / (typical + np.minimum(tau, 1e150) ** 2),
        lambda i2: np.sqrt(typical * np.clip(i2, 0, 1) / (1 - np.clip(i2, 0, 1))),
    )
    mean, square = fit["tau"].expect(lambda tau: share.forward(tau) ** np.array([[1], [2]]))
    tau = found["tau"]
    limits = share.forward(np.array([tau.median, tau.lower, tau.upper])).tolist()
    if result.settings.interval == "hdi":
        limits[1:] = share.interval(result.settings.level, "hdi")
    return found | {"i2": Summary(limits[0], limits[1], limits[2], mean, abs(square - mean**2) ** 0.5, tau.kind, share)}


def _summary(result: Result, estimates: Mapping[str, Summary]) -> Table:
    name, scale = result.studies.name, result.modelled.studies.scale
    shown: dict[str, tuple[str, Any]] = {
        "mu": (f"Pooled {name}", result.cell()),
        "prediction": (f"True {name} in a new study", result.cell()),
        "tau": (f"Tau, the sd of the {scale} between studies", interval_cell()),
        "i2": (
            "I², heterogeneity's share of the variance",
            lambda r: with_interval(100 * r["median"], 100 * r["lower"], 100 * r["upper"], "%"),
        ),
    }
    columns: dict[str, Any] = {"Quantity": lambda row: shown[row["quantity"]][0]}
    columns[f"Median ({result.kind})"] = lambda row: shown[row["quantity"]][1](row)
    return Table("estimates", "", [{"quantity": key, **estimates[key].row()} for key in shown], columns)


def _cautions(result: Result, tau: Summary) -> list[str]:
    if len(result.studies) - len(result.question.slope_priors) >= FEW:
        return []
    verdict = "is mostly prior" if tau.lower < tau.median / 4 else "still leans on its prior"
    return [f"With so few studies tau {verdict}, {result.question.tau_prior}. See the results under other priors."]


def _thresholds(result: Result) -> Table:
    def rows() -> list[Row]:
        effects = {"prior": result.question.reported_prior, "pooled": result.fit["mu"]}
        effects["new_study"] = result.fit["prediction"]
        return [
            {"event": f"{result.studies.measure.upper() or 'Effect'} {sign} {shown:g}"}
            | {name: effect.probability(**{side: value}) for name, effect in effects.items()}
            for shown, value in result.thresholds.items()
            for sign, side in (("<", "below"), (">", "above"))
        ]

    columns = {"Probability of": "event", "Before the data": "prior", "Pooled": "pooled", "In a new study": "new_study"}
    return Table("thresholds", "", Later(rows), columns)


def _studies(result: Result) -> list[Row]:
    studies = result.studies
    keys = [f"{role}_{arm}" for arm in ("treatment", "control") for role in _ARMS.get(studies.form, ())]
    keys += ["estimate", "se", "ci_lower", "ci_upper", *LIMITS, "mean", "sd", "weight"]
    y, margin = studies.estimate, result.z * studies.se
    shrunken = result.fit.effects(result.settings.level, result.settings.interval)
    numbers = np.column_stack([*studies.arms, y, studies.se, y - margin, y + margin, shrunken, result.fit.shares])
    return [
        {"study": label, **dict(zip(keys, row, strict=True)), "corrected": corrected}
        for label, row, corrected in zip(studies.labels, numbers.tolist(), studies.corrected.tolist(), strict=True)
    ]


def _studies_table(result: Result, rows: Sequence[Row]) -> Table:
    columns: dict[str, Any] = {"Study": "study"}
    for heading, texts in result.studies.arm_texts().items():
        by_label = dict(zip(result.studies.labels, texts, strict=True))
        columns[heading] = lambda row, by_label=by_label: by_label[row["study"]]
    columns["Alone"] = lambda row: result.text(row["estimate"], row["ci_lower"], row["ci_upper"])
    columns |= {"Shrunken": result.cell(), "Weight": lambda row: f"{row['weight']:.1%}"}
    caption = (
        f"Each study's {result.studies.name} alone, with its {100 * result.settings.level:g}% confidence interval, "
        f"and shrunken by what the others show, with its {result.kind}."
    )
    return Table("studies", caption + " Arms are mean (sd), size." * (result.studies.form == "means"), rows, columns)


def _corrections(result: Result) -> list[str]:
    studies = result.studies
    if not studies.corrected.any():
        return []
    names = listing(studies.labels[i] for i in np.flatnonzero(studies.corrected).tolist())
    if result.question.likelihood == "normal":
        return [f"Because of a zero, 0.5 is added to each count of {names}."]
    return [
        f"The model uses every count as it is. Only for the effect alone, the classical estimates and the checks of "
        f"fit and conflict, 0.5 is added to each count of {names}."
    ]


def _evidence(result: Result, defaults: Mapping[str, str], tested: Sequence[str]) -> tuple[dict[str, Any], list[Block]]:
    question, full = result.question, result.fit.log_evidence
    if full is None:
        return {"log_bf10": None, "log_bf_heterogeneity": None}, ["There are none, as the prior on tau is improper."]
    effect = full.value - question.null_evidence()
    varied = full.value - question.engine.log_evidence(None)

    def sentence(log_bf: float, first: str, second: str) -> str:
        favoured = f"{evidence.jeffreys_scale(log_bf)} evidence for {first if log_bf > 0 else second}"
        return f"For {first} against {second}: {evidence.bayes_factor_text(log_bf)}, which is {favoured}."

    verdicts = {
        "mu": sentence(effect, "an effect", "no effect"),
        "tau": sentence(varied, "heterogeneity", "one common effect"),
    }
    words = [verdicts[name] for name in tested]
    words.append("A Bayes factor depends on the width of the prior far more than an estimate does.")
    if defaults and result.unit != 1:
        words.append(
            f"The default priors take their unit, {number(result.unit)}, from the data: state your own to quote one."
        )
    return {"log_bf10": effect, "log_bf_heterogeneity": varied}, [" ".join(words)]
