"""The meeting that picks the next dose."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from clinbayes.core.checks import Check
from clinbayes.core.distributions import Probability
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Options, Settings
from clinbayes.core.text import number, p_value
from clinbayes.designs.crm import Decisions, Design, History, Rule, States, read_history, rules
from clinbayes.designs.crm.reports import figures
from clinbayes.designs.crm.reports.describe import (
    ESTIMATES,
    GOALS,
    cell,
    clauses,
    design_sections,
    dose_name,
    dose_rows,
    require_design,
)
from clinbayes.reports.blocks import before_and_after
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Block, Figure, Report, Row, Section, Table

if TYPE_CHECKING:
    from clinbayes.tables import Source

ERROR = 1e-5  # a bound on the error of a tail probability
_OTHER_PRIORS = {"as stated": 1, "weaker (half the weight)": 0.5, "stronger (twice the weight)": 2}


@reproducible
def crm_next(
    design: Design,
    outcomes: "Source" = "",
    *,
    window: float | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    **options: Unpack[Options],
) -> Report:
    """The next dose and the rule that decided it, with each dose's estimate, interval and overdose probability.

    Parameters
    ----------
    outcomes
        A string such as ``"1NNN 2NTN"``, or a file or DataFrame with one row for each patient.
    window
        The length of a full follow-up, for time-to-event weights from a follow-up column.
    columns, sheet
        Which column has which role, and the sheet of a workbook.

    Examples
    --------
    >>> design = Design(skeleton=[0.05, 0.12, 0.25, 0.40, 0.55], target=0.25)
    >>> values = crm_next(design, "1NNN").values
    >>> values["mtd"], values["next_dose"], values["rule"]
    (4, 2, 'no_skipping')
    """
    settings = Settings.of(options)
    require_design(design)
    history = read_history(design, outcomes, window, columns, sheet)
    now, start = history.now, States.empty(design.levels)
    fit, posterior, prior = design.fit(now), design.posterior(now), design.posterior(start)
    values = decided(design, design.decide(now))
    values |= {"model_dose": int(rules.nearest(fit.estimate, design.target)[0]), "estimate": design.estimate}
    values |= {"stop_probability": float(rules.stop_probability(design, fit)[0]), "patients": len(history.dose)}
    values |= {"pending": len(now.pending)}

    estimates = {name: posterior.summary(name, settings.level, settings.interval) for name in posterior.names()}
    event, before = f"above {design.overdose_above:g}", design.fit(start).above[design.overdose_above][0]
    rows, first = dose_rows(design)
    probabilities = {}
    for i, (row, name) in enumerate(zip(rows, posterior.names(design.outcome), strict=True)):
        for limit, above in fit.above.items():
            probabilities[f"{name} > {limit:.10g}"] = _probability(above[0, i])
        row |= {"patients": int(now.patients[0, i]), "events": int(now.events[0, i]), "estimate": fit.estimate[0, i]}
        row |= estimates[name].row() | prior.summary(name, settings.level, settings.interval).row("prior_")
        row |= {"prior above": _probability(before[i]), "above": _probability(fit.above[design.overdose_above][0, i])}
    shown = first | {"Events/patients": "{events}/{patients}".format_map}
    shown |= {ESTIMATES[str(design.estimate)].capitalize(): cell("estimate")}
    shown.setdefault("Posterior mean", cell("mean"))
    shown |= {settings.label: "{lower:.3f} to {upper:.3f}".format_map, f"P({event})": before_and_after("above")}
    caption = f"The probability of {design.outcome} at each dose. The last column is before → after the data."
    curve = Figure("curve", f"Each estimate with its {settings.label}.", lambda: figures.curve(design, rows))

    guess = " The last cohort is a guess: add a cohort column." * (history.guessed and values["rule"] == "coherence")
    return Report(
        f"Dose finding: the {GOALS[design.outcome]}",
        _answer(design, values, rows) + guess,
        [
            Section("Doses", [Table("doses", caption, rows, shown), curve]),
            Section("Trial so far", _history(design, history, values["next_dose"], window)),
            Section("Prior", _prior(design, history, rows, first, prior, settings)),
            *design_sections(design),
            Section("Predictive check", [_predictive(design, now, posterior, settings)], detail=True),
        ],
        settings,
        posterior.method,
        estimates,
        probabilities,
        values,
        [_agreement(design, posterior, rows)],
        posterior,
    )


def decided(design: Design, decisions: Decisions) -> dict[str, Any]:
    """One trial's decision as results."""
    dose, rule = int(decisions.next_dose[0]), Rule(int(decisions.rule[0]))
    return {
        "next_dose": dose or None,
        "mtd": int(decisions.selected[0]) or None,
        "stop_reason": None if dose else Rule.key(rule),
        "rule": Rule.key(rule),
        "reason": clauses(design)[rule],
    }


def _probability(value: float) -> Probability:
    return Probability(float(value), ERROR, resolution=ERROR)


def _answer(design: Design, values: Row, rows: list[Any]) -> str:
    rule = f"The rule that decided: {values['reason'][0].lower()}{values['reason'][1:]}"
    if values["mtd"] is None:
        chance = _probability(rows[0]["above"] if values["rule"] == "no_safe_dose" else values["stop_probability"])
        which = "The lowest dose's probability of overdose" if values["rule"] == "no_safe_dose" else "That probability"
        return f"Stop the trial, with no dose. {rule} {which} is {chance}."
    best = rows[values["mtd"] - 1]
    action = f"Give {dose_name(design, values['next_dose'])} next." if values["next_dose"] else "Stop the trial."
    return (
        f"{action} {rule} The model's {GOALS[design.outcome]}{' under overdose control' if design.overdose else ''} "
        f"is {dose_name(design, best['dose'])}, with a {ESTIMATES[str(design.estimate)]} of {best['estimate']:.3f}"
        f"{'' if best['patients'] else '; no patient has had that dose'}."
        + (f" It is provisional, with {values['pending']} still in follow-up." if values["pending"] else "")
    )


def _agreement(design: Design, posterior: Posterior, rows: list[Any]) -> Check:
    """The tail probabilities that decide, against the separate and cruder rule that gives the intervals."""
    laws = [posterior[name] for name in posterior.names(design.outcome)]
    gap = max(abs(law.sf(design.overdose_above) - row["above"].value) for law, row in zip(laws, rows, strict=True))
    return Check.close("two integration rules agree", gap, 0, 0.01, "The largest gap in a tail probability.")


def _history(design: Design, history: History, next_dose: int | None, window: float | None) -> list[Block]:
    if not len(history.dose):
        return ["No patient has been treated."]
    states = history.replay[1:]
    added = np.diff([history.replay.patients.sum(axis=1), history.replay.events.sum(axis=1)]).T
    rows = [
        {"cohort": index + 1, "dose": int(dose), "patients": int(size), "events": int(events)}
        for index, (dose, (size, events)) in enumerate(zip(states.dose, added, strict=True))
    ]
    columns: dict[str, Any] = {key.capitalize(): key for key in rows[0]}
    notes = list(history.notes)
    if window is None:
        advised: list[Any] = design.decide(states).next_dose.tolist()
        rows = [row | {"advised": dose or None} for row, dose in zip(rows, advised, strict=True)]  # type: ignore[misc]
        columns["Rules then advise"] = lambda row: f"dose {row['advised']}" if row["advised"] else "stop"
        if higher := (np.flatnonzero(states.dose > [design.start, *advised[:-1]]) + 1).tolist():
            notes.append(
                f"Given a higher dose than these rules advise, or treated after a stop: cohort "
                f"{', '.join(map(str, higher[:10]))}{'…' * (len(higher) > 10)}. Check the outcomes and the design."
            )
    else:
        waiting = ", ".join(f"{share:.2f} at dose {dose}" for dose, share in history.now.pending) or "none"
        notes.append(f"A patient in follow-up counts by the share of the window ({window:g}) done: {waiting}.")
    figure = Figure("history", "Each patient's dose and outcome.", lambda: figures.patients(design, history, next_dose))
    return [Table("history", "", rows, columns), *notes, figure]


def _prior(
    design: Design, history: History, doses: list[Any], first: dict[str, Any], prior: Posterior, settings: Settings
) -> list[Block]:
    for row in doses:
        values, masses = prior[f"{design.outcome}[{row['dose']}]"].nodes()
        row["prior_weight"] = masses @ (values * (1 - values)) / max(masses @ (values - masses @ values) ** 2, 1e-300)
    columns = first | {"Prior median": cell("prior_median"), "Prior mean": cell("prior_mean")}
    columns |= {settings.label: "{prior_lower:.3f} to {prior_upper:.3f}".format_map}
    columns |= {"Weight in patients": lambda row: number(row["prior_weight"], 2)}
    rows = [{key: row[key] for key in row if key.startswith("prior_") or key in ("dose", "amount")} for row in doses]
    caption = "Before the data. A weight is that of the beta distribution with the same mean and variance."
    blocks: list[Block] = [Table("prior", caption, rows, columns)]
    if not len(history.dose):
        return blocks

    now, others = history.now, []
    for name, power in _OTHER_PRIORS.items():
        try:
            others.append(
                {"prior": name, "power": power} | decided(design, rules.decide(design, now, design.fit(now, power)))
            )
        except InputError:
            blocks.append(f"The {name} prior is left out: its posterior cannot be integrated.")
    columns = {"Prior": "prior", "Next dose": lambda row: str(row["next_dose"] or "stop"), "Model's dose": "mtd"}
    caption = "The decision with the prior's density raised to a power, which divides a normal prior's variance."
    totals = _repeats(design, now, prior, settings).sum(axis=1)
    conflict = min(1, 2 * min((totals <= now.events.sum()).mean(), (totals >= now.events.sum()).mean()))
    return [
        *blocks,
        Table("sensitivity", caption, others, columns | {"Rule": "rule"}),
        f"Prior-data conflict, for the number of events at the doses given: p {'' if conflict < 0.001 else '= '}"
        f"{p_value(conflict)}.{' The prior did not expect data like these.' if conflict < 0.05 else ''}",
    ]


def _repeats(design: Design, now: States, law: Posterior, settings: Settings) -> Any:
    """Events by dose in repeats of the trial, among the patients whose outcome is known."""
    rng = settings.rng()
    return rng.binomial(now.followed[0], law.resample(10_000, rng)[design.outcome].clip(0, 1))


def _predictive(design: Design, now: States, posterior: Posterior, settings: Settings) -> Table:
    tails = [0.5 - settings.level / 2, 0.5 + settings.level / 2]
    lower, upper = np.quantile(_repeats(design, now, posterior, settings), tails, axis=0, method="inverted_cdf")
    rows = [
        {"dose": i + 1, "observed": now.events[0, i], "lower": lower[i], "upper": upper[i]}
        for i in np.flatnonzero(now.followed[0])
    ]
    caption = f"Events seen, and the central {100 * settings.level:g}% of what the model expects in a repeat."
    return Table("predictive_check", caption, rows, {k.capitalize(): k for k in ("dose", "observed", "lower", "upper")})
