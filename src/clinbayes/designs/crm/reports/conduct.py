"""The meeting that picks the next dose."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from clinbayes.core.checks import Check
from clinbayes.core.distributions import Probability, Summary
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.core.text import number, p_value
from clinbayes.designs.crm import Clause, Decisions, Design, History, States, read_history, rules
from clinbayes.designs.crm.reports import concerns, figures
from clinbayes.designs.crm.reports.describe import (
    ESTIMATES,
    GOALS,
    cell,
    clauses,
    code_section,
    design_section,
    dose_name,
    dose_rows,
    require_design,
    with_unit,
)
from clinbayes.designs.crm.states import DoseEstimates
from clinbayes.reports.blocks import before_and_after
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Block, Figure, Report, Row, Section, Table
from clinbayes.tables import OptionsWithFile, file_options

if TYPE_CHECKING:
    from clinbayes.tables import Source

ERROR = 1e-5  # a bound on the error of a tail probability
_WEAKER = "weaker (half the weight)"
_OTHER_PRIORS = {"as stated": 1, _WEAKER: 0.5, "stronger (twice the weight)": 2}
_REPEATS = 10_000  # of the trial, in a predictive check
_MOST_LISTED = 10


@reproducible
def crm_next(
    design: Design,
    outcomes: "Source" = "",
    *,
    window: float | str | None = None,
    followup_unit: str | None = None,
    ignore: str | Sequence[str] = (),
    **options: Unpack[OptionsWithFile],
) -> Report:
    """The next dose and the rule that decided it, with each dose's estimate, interval and overdose probability.

    Parameters
    ----------
    outcomes
        A string such as ``"1NNN 2NTN"``, or a file or DataFrame with one row for each patient.
    window, followup_unit
        The length of a full follow-up, such as ``28`` or ``"4 weeks"``, for time-to-event weights from a follow-up
        column; and that column's unit, if its header does not give it.
    ignore
        Columns that look as if they identify patients or say whose outcome is known, but do not.

    Examples
    --------
    >>> design = Design(skeleton=[0.05, 0.12, 0.25, 0.40, 0.55], target=0.25)
    >>> values = crm_next(design, "1NNN").values
    >>> values["model_dose"], values["next_dose"], values["mtd"], values["rule"]
    (4, 2, 1, 'no_skipping')
    """
    settings = Settings.of(options)
    require_design(design)
    history = read_history(
        design, outcomes, window, followup_unit=followup_unit, ignore=ignore, **file_options(options)
    )
    design, now = with_unit(design, history), history.now
    values = decided(design, design.decide(now))
    fit, posterior, prior = design.fit(now), design.posterior(now), design.posterior(States.empty(design.levels))
    highest_open = int(rules.open_doses(design, now)[0])
    values |= {
        "model_dose": int(rules.nearest(fit.estimate, design.target)[0]),
        "closed_from": highest_open + 1 if highest_open < design.levels else None,
        "estimate": design.estimate,
        "stop_probability": float(rules.stop_probability(design, fit)[0]),
        "patients": len(history.dose),
        "pending": len(now.pending),
    }
    estimates = {name: posterior.summary(name, settings.level, settings.interval) for name in posterior.names()}
    probabilities = {
        f"{name} > {limit:.10g}": _probability(above[0, i])
        for i, name in enumerate(posterior.names(design.outcome))
        for limit, above in fit.above.items()
    }
    rows = _dose_results(design, now, fit, estimates, prior, settings)
    doubts = concerns.about_dose(design, history, concerns.advised(values))
    sections = [
        Section("Doses", _doses(design, rows, settings), concerns=doubts),
        Section("Trial so far", _history(design, history, values["next_dose"], window), concerns=history.concerns),
        _prior_section(design, now, rows, prior, settings),
        design_section(design),
        code_section(design),
        _predictive_section(design, now, posterior, settings),
    ]
    answer = _answer(design, values, rows)
    if history.guessed and values["rule"] == "coherence":
        answer += " The last cohort is a guess: add a cohort column."
    return Report(
        f"Dose finding: the {GOALS[design.outcome]}",
        answer,
        sections,
        settings,
        posterior.method,
        estimates,
        probabilities,
        values,
        [_agreement(design, posterior, rows)],
        posterior,
        reading=history.reading,
    )


def decided(design: Design, decisions: Decisions) -> dict[str, Any]:
    """One trial's decision as results."""
    dose, rule = int(decisions.next_dose[0]), Clause(int(decisions.rule[0]))
    return {
        "next_dose": dose or None,
        "mtd": int(decisions.selected[0]) or None,
        "stop_reason": None if dose else Clause.key(rule),
        "rule": Clause.key(rule),
        "reason": clauses(design)[rule],
    }


def _probability(value: float) -> Probability:
    return Probability(float(value), ERROR, resolution=ERROR)


def _dose_results(
    design: Design, now: States, fit: DoseEstimates, estimates: dict[str, Summary], prior: Posterior, settings: Settings
) -> list[Any]:
    """A row for each dose, before and after the data."""
    before = design.fit(States.empty(design.levels)).above[design.overdose_above][0]
    after = fit.above[design.overdose_above][0]
    rows = dose_rows(design)[0]
    for i, (row, name) in enumerate(zip(rows, prior.names(design.outcome), strict=True)):
        row |= {"patients": int(now.patients[0, i]), "events": int(now.events[0, i]), "estimate": fit.estimate[0, i]}
        row |= estimates[name].row() | prior.summary(name, settings.level, settings.interval).row("prior_")
        row |= {"prior above": _probability(before[i]), "above": _probability(after[i])}
    return rows


def _doses(design: Design, rows: list[Any], settings: Settings) -> list[Block]:
    columns = dose_rows(design)[1] | {"Events/patients": "{events}/{patients}".format_map}
    columns[ESTIMATES[str(design.estimate)].capitalize()] = cell("estimate")
    columns.setdefault("Posterior mean", cell("mean"))
    columns[settings.label] = "{lower:.3f} to {upper:.3f}".format_map
    columns[f"P(above {design.overdose_above:g})"] = before_and_after("above")
    caption = f"The probability of {design.outcome} at each dose. The last column is before → after the data."
    curve = Figure("curve", f"Each estimate with its {settings.label}.", lambda: figures.curve(design, rows))
    return [Table("doses", caption, rows, columns), curve]


def _answer(design: Design, values: Row, rows: list[Any]) -> str:
    rule, reason = values["rule"], values["reason"]
    if values["next_dose"]:
        action = f"Give {dose_name(design, values['next_dose'])} next."
    elif values["mtd"]:
        action = f"Stop the trial, and select {dose_name(design, values['mtd'])}."
    else:
        action = "Stop the trial, with no dose."
    sentences = [action, f"The rule that decided: {reason[0].lower()}{reason[1:]}"]
    if rule in ("too_toxic", "ineffective"):
        sentences.append(f"That probability is {_probability(values['stop_probability'])}.")
    elif closed := values["closed_from"]:
        counts = "{events} of {patients}".format_map(rows[closed - 1])
        sentences.append(f"Doses from level {closed} up are closed: {counts} patients at that level had a toxicity.")
    elif rule == "no_safe_dose":
        sentences.append(f"The lowest dose's probability of overdose is {rows[0]['above']}.")
    if rule not in ("too_toxic", "ineffective", "no_safe_dose"):
        sentences += _selection(design, values, rows)
    if values["pending"]:
        sentences.append(f"This is provisional, with {values['pending']} still in follow-up.")
    return " ".join(sentences)


def _selection(design: Design, values: Row, rows: list[Any]) -> list[str]:
    """The model's own choice, and the dose that the rules would select if that differs."""
    best = rows[values["model_dose"] - 1]
    untried = "" if best["patients"] else "; no patient has had that dose"
    sentences = [
        f"The model's estimate of the {GOALS[design.outcome]} is {dose_name(design, best['dose'])}, with a "
        f"{ESTIMATES[str(design.estimate)]} of {best['estimate']:.3f}{untried}."
    ]
    if values["next_dose"] and values["patients"] and values["mtd"] != values["model_dose"]:
        selected = dose_name(design, values["mtd"]) if values["mtd"] else "no dose"
        sentences.append(f"If the trial ended now, it would select {selected}.")
    return sentences


def _agreement(design: Design, posterior: Posterior, rows: list[Any]) -> Check:
    """The tail probabilities that decide, against the separate and cruder rule that gives the intervals."""
    tails = [posterior[name].sf(design.overdose_above) for name in posterior.names(design.outcome)]
    gap = max(abs(tail - row["above"].value) for tail, row in zip(tails, rows, strict=True))
    return Check.close("two integration rules agree", gap, 0, 0.01, "The largest gap in a tail probability.")


def _history(design: Design, history: History, next_dose: int | None, window: float | str | None) -> list[Block]:
    if not len(history.dose):
        return ["No patient has a known outcome yet.", *history.notes]
    replay = history.replay
    sizes, events = np.diff(replay.patients.sum(axis=1)).tolist(), np.diff(replay.events.sum(axis=1)).tolist()
    rows: list[Any] = [
        {"cohort": index + 1, "dose": dose, "patients": sizes[index], "events": events[index]}
        for index, dose in enumerate(replay.dose[1:].tolist())
    ]
    columns: dict[str, Any] = {"Cohort": "cohort", "Level": "dose", "Patients": "patients", "Events": "events"}
    notes = list(history.notes)
    if window is None:
        advised = design.decide(replay).next_dose  # before the first cohort, and after each
        rows = [row | {"advised": dose or None} for row, dose in zip(rows, advised[1:].tolist(), strict=True)]
        columns["Rules then advise"] = lambda row: f"level {row['advised']}" if row["advised"] else "stop"
        if higher := [str(index + 1) for index in np.flatnonzero(replay.dose[1:] > advised[:-1])]:
            listed = ", ".join(higher[:_MOST_LISTED]) + ("…" if len(higher) > _MOST_LISTED else "")
            notes.append(
                f"Given a higher dose than these rules advise, or treated after a stop: cohort {listed}. Check the "
                "outcomes and the design."
            )
    else:
        waiting = ", ".join(f"{share:.2f} at level {dose}" for dose, share in history.now.pending) or "none"
        notes.append(f"A patient in follow-up counts by the share of the window ({window}) done: {waiting}.")
    figure = Figure("history", "Each patient's dose and outcome.", lambda: figures.patients(design, history, next_dose))
    return [Table("history", "", rows, columns), *notes, figure]


def _prior_section(design: Design, now: States, doses: list[Any], prior: Posterior, settings: Settings) -> Section:
    table = _prior_table(design, doses, prior, settings)
    if not now.dose[0]:
        return Section("Prior", [table])
    parts = [_sensitivity(design, now), _conflict(design, now, prior, settings)]
    blocks = [block for part in parts for block in part.blocks]
    return Section("Prior", [table, *blocks], concerns=[concern for part in parts for concern in part.concerns])


def _prior_table(design: Design, doses: list[Any], prior: Posterior, settings: Settings) -> Table:
    for row in doses:
        values, masses = prior[f"{design.outcome}[{row['dose']}]"].nodes()
        variance = max(masses @ (values - masses @ values) ** 2, 1e-300)
        row["prior_weight"] = masses @ (values * (1 - values)) / variance
    columns = dose_rows(design)[1] | {"Prior median": cell("prior_median"), "Prior mean": cell("prior_mean")}
    columns |= {settings.label: "{prior_lower:.3f} to {prior_upper:.3f}".format_map}
    columns |= {"Weight in patients": lambda row: number(row["prior_weight"], 2)}
    rows = [{key: row[key] for key in row if key.startswith("prior_") or key in ("dose", "amount")} for row in doses]
    caption = "Before the data. A weight is that of the beta distribution with the same mean and variance."
    return Table("prior", caption, rows, columns)


def _sensitivity(design: Design, now: States) -> Section:
    blocks: list[Block] = []
    rows = {}
    for name, power in _OTHER_PRIORS.items():
        try:
            decision = decided(design, rules.decide(design, now, design.fit(now, power)))
            rows[name] = {"prior": name, "power": power} | decision
        except InputError:
            blocks.append(f"The {name} prior is left out: its posterior cannot be integrated.")
    columns: dict[str, Any] = {"Prior": "prior", "Next level": lambda row: str(row["next_dose"] or "stop")}
    columns |= {"Level selected": lambda row: str(row["mtd"] or "none"), "Rule": "rule"}
    caption = "The decision with the prior's density raised to a power, which divides a normal prior's variance."
    blocks.append(Table("sensitivity", caption, list(rows.values()), columns))
    doubts = concerns.about_prior(design, rows["as stated"], rows[_WEAKER]) if _WEAKER in rows else []
    return Section("Sensitivity", blocks, concerns=doubts)


def _conflict(design: Design, now: States, prior: Posterior, settings: Settings) -> Section:
    p = float(concerns.p_values(_repeats(design, now, prior, settings).sum(axis=1), now.events.sum()))
    written = f"p {p_value(p)}" if p_value(p).startswith("<") else f"p = {p_value(p)}"
    concern = f"The prior did not expect this number of events at the doses given ({written}). Check the prior."
    sentence = f"Prior-data conflict, for the number of events at the doses given: {written}."
    return Section("Conflict", [sentence], concerns=[concern] if p < concerns.SURPRISE else [])


def _repeats(design: Design, now: States, curves: Posterior, settings: Settings) -> Any:
    """Events by dose in repeats of the trial, among the patients whose outcome is known."""
    rng = settings.rng()
    return rng.binomial(now.followed[0], curves.resample(_REPEATS, rng)[design.outcome].clip(0, 1))


def _predictive_section(design: Design, now: States, posterior: Posterior, settings: Settings) -> Section:
    repeats, tails = _repeats(design, now, posterior, settings), [0.5 - settings.level / 2, 0.5 + settings.level / 2]
    lower, upper = np.quantile(repeats, tails, axis=0, method="inverted_cdf")
    p = concerns.p_values(repeats, now.events[0])
    rows = [
        {"dose": i + 1, "observed": now.events[0, i], "lower": lower[i], "upper": upper[i], "p": p[i]}
        for i in np.flatnonzero(now.followed[0])
    ]
    caption = f"Events seen, and the central {100 * settings.level:g}% of what the model expects in a repeat."
    columns = {"Level": "dose", "Observed": "observed", "Lower": "lower", "Upper": "upper"}
    table = Table("predictive_check", caption, rows, columns)
    return Section("Predictive check", [table], detail=True, concerns=concerns.about_fit(design, rows))
