"""A design in words, for every dose-finding report."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from clinbayes.core.errors import InputError
from clinbayes.core.text import listing
from clinbayes.designs.crm import Clause, Decisions, Design, History, closing
from clinbayes.designs.crm.history.strings import LETTERS
from clinbayes.designs.crm.models import CURVES, slope
from clinbayes.designs.crm.validate import LOG_SLOPE_PRIOR
from clinbayes.plots import Axis
from clinbayes.reports.report import Block, Code, Row, Section, Table

GOALS = {"toxicity": "maximum tolerated dose", "efficacy": "minimum effective dose"}
ESTIMATES = {"plugin": "plug-in estimate", "mean": "posterior mean"}


def require_design(design: Design) -> None:
    """Refuse a first argument of another kind."""
    if not isinstance(design, Design):
        raise InputError("The first argument is a design, as in cb.crm.Design(skeleton=[0.1, 0.25], target=0.25).")


def with_unit(design: Design, history: History) -> Design:
    """The design, with the unit of its doses if only the patient file gives it."""
    ours, theirs = design.dose_unit, history.dose_unit
    if ours and theirs and ours.casefold() != theirs.casefold():
        raise InputError(f"The file's doses are in {theirs}, but --dose-unit is {ours}. Give --doses in {theirs}.")
    return replace(design, dose_unit=theirs) if theirs and design.doses and not ours else design


def dose_name(design: Design, dose: int) -> str:
    """``dose level 3``, then ``(40 mg)`` or ``(dose 40)`` if its amount is known."""
    if not design.doses:
        return f"dose level {dose}"
    amount = f"{design.doses[dose - 1]:g}"
    return f"dose level {dose} ({f'{amount} {design.dose_unit}' if design.dose_unit else f'dose {amount}'})"


def dose_rows(design: Design) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The first cells of a table by dose, and their columns."""
    rows: list[dict[str, Any]] = [{"dose": dose} for dose in range(1, design.levels + 1)]
    for key, values in (("amount", design.doses), ("skeleton", design.skeleton)):
        rows = [row | {key: value} for row, value in zip(rows, values, strict=True)] if values else rows
    columns: dict[str, Any] = {"Level": "dose"}
    if design.doses:
        columns[f"Dose ({design.dose_unit})" if design.dose_unit else "Dose"] = cell("amount", "g")
    return rows, columns


def dose_axis(levels: int) -> Axis:
    """Dose levels from 1."""
    return Axis("Dose level", limits=(0.5, levels + 0.5), ticks={dose: str(dose) for dose in range(1, levels + 1)})


def cell(key: str, style: str = ".3f") -> Callable[[Row], str]:
    """A column in a fixed format."""
    return lambda row: "–" if row[key] is None else format(row[key], style)


def written(design: Design, dose: int, size: int, events: int) -> str:
    """A cohort as it is typed, such as ``2NNT``."""
    return f"{dose}{'N' * (size - events)}{LETTERS[design.outcome] * events}"


def clauses(design: Design) -> dict[Clause, str]:
    """The rules in force, as a protocol would state them."""
    low, high = design.precision or (0, 0)
    sure = f"is over {100 * design.stop_certainty:g}% likely to be"
    toxic = design.outcome == "toxicity"
    every = {
        Clause.START: f"The first cohort gets {dose_name(design, design.start)}.",
        Clause.MODEL: f"Give the dose whose {ESTIMATES[str(design.estimate)]} of {design.outcome} is nearest "
        f"{design.target:g}; a tie goes to the lower dose.",
        Clause.CLOSED_DOSE: design.closes_doses
        and f"Close a dose, with all above it, when it has {closing.LEAST_PATIENTS} or more patients whose own "
        f"outcomes make its toxicity over {100 * closing.CERTAINTY:g}% likely to be above {design.target:g}.",
        Clause.OVERDOSE_CONTROL: design.overdose
        and f"Neither give nor select a dose whose toxicity is over {100 * design.overdose:g}% likely to be above "
        f"{design.overdose_above:g}.",
        Clause.NO_SKIPPING: design.no_skipping and "Never rise by more than one level.",
        Clause.FOLLOW_UP: design.waits_for_follow_up
        and "Never rise past a dose at which every patient is still in follow-up.",
        Clause.COHERENCE: design.coherent
        and f"Do not rise when the last cohort's {design.outcome} reached the target.",
        Clause.SAMPLE_SIZE: design.patients and f"Stop at {design.patients} patients.",
        Clause.ENOUGH_AT_DOSE: design.enough_at_dose
        and f"Stop when the next dose is the model's choice and has {design.enough_at_dose} patients.",
        Clause.PRECISION: design.precision
        and f"Stop when the next dose is the model's choice, has been tried, and its {design.outcome} is "
        f"{100 * design.precision_certainty:g}% likely to lie from {low:g} to {high:g}.",
        Clause.NO_SAFE_DOSE: (design.overdose or (design.closes_doses and design.stops_for_safety))
        and "Stop with no dose when even the lowest is ruled out.",
        Clause.TOO_TOXIC: design.stops_for_safety
        and toxic
        and f"Stop with no dose when the lowest dose's toxicity {sure} above {design.stop_beyond:g}.",
        Clause.INEFFECTIVE: design.stops_for_safety
        and not toxic
        and f"Stop with no dose when the highest dose's efficacy {sure} below {design.stop_beyond:g}.",
    }
    return {rule: str(clause) for rule, clause in every.items() if clause}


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


def design_section(design: Design, with_model: bool = True) -> Section:
    """The rules, after the design's model and its priors unless another model took their place."""
    rows = [{"rule": Clause.key(rule), "clause": clause} for rule, clause in clauses(design).items()]
    caption = "A limit can only lower the dose, and a stop with no dose overrides every other rule."
    blocks: list[Block] = [_model(design)] if with_model else []
    blocks += [Table("rules", caption, rows, {"Rule": "rule", "Clause": "clause"})]
    if design.selects_tried:
        side = "highest at or below" if design.outcome == "toxicity" else "lowest at or above"
        blocks.append(f"Only a tried dose is selected: the {side} the model's choice, or none.")
    switches = {
        "no skipping": design.no_skipping,
        "coherence": design.coherent,
        "the safety stop": design.stops_for_safety,
        "waiting for follow-up": design.waits_for_follow_up,
        "closing unsafe doses": design.closes_doses or design.outcome == "efficacy",
        "selecting only a tried dose": design.selects_tried,
    }
    if off := [name for name, on in switches.items() if not on]:
        blocks.append(f"Safety rules turned off: {listing(off)}.")
    return Section("Design", blocks)


def code_section(design: Design) -> Section:
    """The design and its dose curve as code."""
    code: list[Block] = [repr(design)]
    with suppress(OSError, TypeError):  # a function typed at a prompt has no source
        code += map(Code.of, [design.model] if callable(design.model) else [CURVES[design.model], slope])
    return Section("Model code", code, detail=True)


def _model(design: Design) -> str:
    if callable(design.model):
        return "The dose curve and its priors are the analyst's own. Outcomes at each dose are binomial."
    bad = "toxicity" if design.outcome == "toxicity" else "no response"
    guess = "skeleton" if design.outcome == "toxicity" else "(1 - skeleton)"
    if design.model == "power":
        curve = f"Power model: P({bad}) = {guess} ^ slope."
    elif design.model == "logistic":
        curve = f"Logistic model: logit P({bad}) = {design.intercept:g} + slope * x; a slope of 1 gives the skeleton."
    else:
        curve = (
            f"Two-parameter model: logit P({design.outcome}) = intercept + slope * log(dose / "
            f"{design.reference_dose:g}). Intercept prior: {design.intercept_prior}, with a correlation of "
            f"{design.correlation or 0:g} with the log slope."
        )
    prior = (
        f"Slope prior: {design.slope_prior}." if design.slope_prior else f"Log slope prior: {design.log_slope_prior}."
    )
    if design.log_slope_prior == LOG_SLOPE_PRIOR:
        prior += " That is the customary weak prior, of variance 1.34."
    skeleton = f" Skeleton: {', '.join(f'{p:g}' for p in design.skeleton)}." if design.skeleton else ""
    return f"{curve} {prior}{skeleton}"
