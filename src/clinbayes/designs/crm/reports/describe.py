"""A design in words, for every dose-finding report."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings
from clinbayes.core.text import capital, listing, percent
from clinbayes.designs.crm import Boin, Clause, Design, History, boin, closing
from clinbayes.designs.crm.history.strings import LETTERS
from clinbayes.designs.crm.models import CURVES, slope
from clinbayes.designs.crm.validate import LOG_SLOPE_PRIOR
from clinbayes.plots import Axis
from clinbayes.priors import Normal
from clinbayes.reports.report import Block, Code, Row, Section, Table

type DoseDesign = Design | Boin


@dataclass(frozen=True)
class OutcomeWords:
    """An event as a noun, after "had", and after "had" when first used; several; a section's title; its probability."""

    event: str
    one: str
    in_full: str
    several: str
    title: str
    chance: str

    @property
    def heading(self) -> str:
        return capital(self.several)


_WORDS = {
    "toxicity": OutcomeWords(
        "DLT", "a DLT", "a dose-limiting toxicity (DLT)", "DLTs", "Dose-limiting toxicities", "risk of DLT"
    ),
    "efficacy": OutcomeWords("response", "a response", "a response", "responses", "Responses", "chance of response"),
}
GOALS = {"toxicity": "maximum tolerated dose", "efficacy": "minimum effective dose"}
_ESTIMATES = {
    "plugin": "the dose curve at its parameters' posterior means (the plug-in estimate)",
    "mean": "its posterior mean",
}
_EXAMPLES = {Design: "Design(skeleton=[0.1, 0.25], target=0.25)", Boin: "Boin(levels=5, target=0.3)"}
_BEST_ALLOWED = "the allowed dose nearest the target"
_BOIN_NAMES = {"model": "Boundaries", "closed_dose": "Elimination"}
_MOST_TICKS, _MOST_AMOUNTS = 20, 15  # on an axis of doses
_MOST_LISTED = 10


def outcome_words(design: DoseDesign) -> OutcomeWords:
    """The usual words for the design's outcome, or the user's name for it."""
    if not (name := design.event_name):
        return _WORDS[design.outcome]
    chance = f"{'risk' if design.outcome == 'toxicity' else 'chance'} of {name}"
    return OutcomeWords(name, name, name, f"cases of {name}", capital(name), chance)


def with_event_name[D: (Design, Boin)](design: D, settings: Settings) -> D:
    """The design, with the report's name for the outcome."""
    return replace(design, event_name=settings.outcome_name) if settings.outcome_name else design


def of_drug(settings: Settings) -> str:
    """What follows a dose in a sentence, if the treatment has a name."""
    return f" of {settings.treatment_name}" if settings.treatment_name else ""


def goal(design: DoseDesign, settings: Settings) -> str:
    """Such as ``maximum tolerated dose of imatinib``."""
    return GOALS[design.outcome] + of_drug(settings)


def titled(title: str, settings: Settings) -> str:
    """A report's title, after the treatment's name if it has one."""
    return f"{capital(settings.treatment_name)}: {title}" if settings.treatment_name else capital(title)


def require_design(design: DoseDesign, kind: type = Design) -> None:
    """Refuse a first argument of another kind."""
    if not isinstance(design, kind):
        raise InputError(f"The first argument is a design, as in cb.crm.{_EXAMPLES[kind]}.")


def amounts(design: DoseDesign, history: History | None = None) -> Mapping[int, float]:
    """The amounts by level: the design's, or else those of the levels in the patient file."""
    return dict(enumerate(design.doses, start=1)) if design.doses else history.amounts if history else {}


def _unit(design: DoseDesign, history: History | None) -> str | None:
    return design.dose_unit or (history.dose_unit if history else None)


def amount_text(design: DoseDesign, amount: float, history: History | None = None) -> str:
    """``40 mg``, or ``dose 40`` if the unit is not known."""
    unit = _unit(design, history)
    return f"{amount:g} {unit}" if unit else f"dose {amount:g}"


def dose_name(design: DoseDesign, dose: int, history: History | None = None) -> str:
    """``dose level 3``, then ``(40 mg)`` if its amount is known."""
    amount = amounts(design, history).get(dose)
    return f"dose level {dose}" + (f" ({amount_text(design, amount, history)})" if amount else "")


def dose_cell(design: DoseDesign, dose: int | None, otherwise: str, history: History | None = None) -> str:
    """A dose's name in a table, or ``otherwise`` if there is no dose."""
    return dose_name(design, dose, history).removeprefix("dose ") if dose else otherwise


def amount_column(design: DoseDesign, history: History | None = None) -> dict[str, Any]:
    """The column of the doses' amounts, if any is known."""
    unit = _unit(design, history)
    return {f"Dose ({unit})" if unit else "Dose": cell("amount", "g")} if amounts(design, history) else {}


def dose_rows(design: DoseDesign, history: History | None = None) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The first cells of a table by dose, and their columns."""
    rows: list[dict[str, Any]] = [{"dose": dose} for dose in range(1, design.levels + 1)]
    if known := amounts(design, history):
        rows = [row | {"amount": known.get(row["dose"])} for row in rows]
    if isinstance(design, Design) and design.skeleton:
        rows = [row | {"skeleton": value} for row, value in zip(rows, design.skeleton, strict=True)]
    return rows, {"Level": "dose"} | amount_column(design, history)


def level_axis(levels: int) -> Axis:
    """Dose levels from 1."""
    doses = range(1, levels + 1) if levels <= _MOST_TICKS else [1, *range(10, levels + 1, 10)]
    return Axis("Dose level", limits=(0.5, levels + 0.5), ticks={dose: str(dose) for dose in doses})


def dose_axis(design: DoseDesign, history: History | None = None) -> Axis:
    """The doses' amounts if all are known and there is room, and otherwise their levels."""
    axis, known, unit = level_axis(design.levels), amounts(design, history), _unit(design, history)
    if len(known) < design.levels or design.levels > _MOST_AMOUNTS:
        return axis
    ticks: dict[float, str] = {dose: f"{amount:g}" for dose, amount in known.items()}
    return replace(axis, label=f"Dose ({unit})" if unit else "Dose", ticks=ticks)


def first_few(names: Sequence[str]) -> str:
    """A list of cohorts, patients or doses that is short enough for a sentence."""
    return listing([*names[:_MOST_LISTED], *["others"] * (len(names) > _MOST_LISTED)])


def cell(key: str, style: str = ".3f") -> Callable[[Row], str]:
    """A column in a fixed format."""
    return lambda row: "–" if row[key] is None else format(row[key], style)


def risk(key: str) -> Callable[[Row], str]:
    """A column of probabilities, as percentages."""
    return cell(key, ".1%")


def interval_risks(prefix: str = "") -> Callable[[Row], str]:
    """A column that writes ``3.1% to 55.0%``."""
    lower, upper = f"{prefix}lower", f"{prefix}upper"
    return lambda row: "–" if row[lower] is None else f"{row[lower]:.1%} to {row[upper]:.1%}"


def as_percent(stated: float) -> str:
    """A probability that the user stated, such as ``25%``."""
    return f"{100 * stated:g}%"


def overdose_words(design: DoseDesign, limit: float) -> str:
    """The subject of a sentence that gives a dose's probability of overdose."""
    return f"probability of overdose (a {outcome_words(design).chance} above {as_percent(limit)})"


def closed(design: DoseDesign) -> str:
    """The design's own word for a dose that its patients show to be unsafe."""
    return "eliminated" if isinstance(design, Boin) else "closed"


def written(design: Design, dose: int, size: int, events: int) -> str:
    """A cohort as it is typed, such as ``2NNT``."""
    return f"{dose}{'N' * (size - events)}{LETTERS[design.outcome] * events}"


def clauses(design: DoseDesign) -> dict[Clause, str]:
    """The rules in force, as a protocol would state them."""
    every: dict[Clause, Any] = {Clause.START: f"The first cohort gets {dose_name(design, design.start)}."}
    every |= _boin_clauses(design) if isinstance(design, Boin) else _crm_clauses(design)
    every[Clause.SAMPLE_SIZE] = design.patients and f"The trial stops at {design.patients} patients."
    return {rule: str(clause) for rule, clause in every.items() if clause}


def _closing_clause(design: DoseDesign) -> str:
    return (
        f"A dose is {closed(design)}, with all above it, when it has {closing.LEAST_PATIENTS} or more patients whose "
        f"own outcomes give a probability of over {as_percent(closing.CERTAINTY)} that its "
        f"{outcome_words(design).chance} is above {as_percent(design.target)}."
    )


def _boin_clauses(design: Boin) -> dict[Clause, Any]:
    (rise, fall), words = design.boundaries, outcome_words(design)
    return {
        Clause.MODEL: (
            f"The dose rises one level if the rate of {words.event} at the current dose is at most {percent(rise)}, "
            f"falls one level if it is at least {percent(fall)}, and otherwise stays; it also stays if there is no "
            "level to move to."
        ),
        Clause.CLOSED_DOSE: _closing_clause(design),
        Clause.FOLLOW_UP: "No decision is made while the patients in follow-up could change it.",
        Clause.ENOUGH_AT_DOSE: design.enough_at_dose
        and f"The trial stops when it would stay at a dose that has {design.enough_at_dose} patients.",
        Clause.TOO_TOXIC: f"The trial stops with no dose when the lowest dose has {closing.LEAST_PATIENTS} or more "
        f"patients, and its {words.chance} is over {as_percent(design.stop_certainty)} likely to be above "
        f"{as_percent(design.target)}.",
    }


def _crm_clauses(design: Design) -> dict[Clause, Any]:
    low, high = map(as_percent, design.precision or (0, 0))
    sure, limit = f"is over {as_percent(design.stop_certainty)} likely to be", as_percent(design.stop_beyond)
    toxic, words = design.outcome == "toxicity", outcome_words(design)
    return {
        Clause.MODEL: f"The next dose is the one whose estimated {words.chance} is nearest the target of "
        f"{as_percent(design.target)}.",
        Clause.CLOSED_DOSE: design.closes_doses and _closing_clause(design),
        Clause.OVERDOSE_CONTROL: design.overdose
        and f"A dose is neither given nor selected if its {overdose_words(design, design.overdose_above)} exceeds "
        f"{as_percent(design.overdose)}.",
        Clause.NO_SKIPPING: design.no_skipping and "The dose never rises by more than one level.",
        Clause.FOLLOW_UP: design.waits_for_follow_up
        and "The dose never rises past a level at which every patient is still in follow-up.",
        Clause.COHERENCE: design.coherent
        and f"The dose does not rise when the last cohort's rate of {words.event} reached the target.",
        Clause.ENOUGH_AT_DOSE: design.enough_at_dose
        and f"The trial stops when the next dose is {_BEST_ALLOWED} and already has {design.enough_at_dose} patients.",
        Clause.PRECISION: design.precision
        and f"The trial stops when the next dose is {_BEST_ALLOWED}, has been tried, and its {words.chance} is "
        f"{as_percent(design.precision_certainty)} likely to lie from {low} to {high}.",
        Clause.NO_SAFE_DOSE: (design.overdose or (design.closes_doses and design.stops_for_safety))
        and "The trial stops with no dose when even the lowest is ruled out.",
        Clause.TOO_TOXIC: design.stops_for_safety
        and toxic
        and f"The trial stops with no dose when the lowest dose's {words.chance} {sure} above {limit}.",
        Clause.INEFFECTIVE: design.stops_for_safety
        and not toxic
        and f"The trial stops with no dose when the highest dose's {words.chance} {sure} below {limit}.",
    }


def rule_name(row: Row) -> str:
    """A rule's key in words."""
    return str(row["rule"]).replace("follow_up", "follow-up").replace("_", " ").capitalize()


def design_section(design: DoseDesign, with_model: bool = True) -> Section:
    """The rules, after the design's model and its priors unless another model took their place."""
    rows = [{"rule": Clause.key(rule), "clause": clause} for rule, clause in clauses(design).items()]
    caption = "The design's rules. A safety rule can only lower the dose, and a stop with no dose overrides the rest."
    if isinstance(design, Boin):
        columns: dict[str, Any] = {"Rule": lambda row: _BOIN_NAMES.get(row["rule"], rule_name(row)), "Clause": "clause"}
        return Section("Design", [_interval(design), Table("rules", caption, rows, columns)])
    rules = Table("rules", caption, rows, {"Rule": rule_name, "Clause": "clause"})
    blocks: list[Block] = [model_words(design), rules] if with_model else [rules]
    blocks += filter(None, [selection_words(design)])
    switches = {
        "escalating by one level at most": design.no_skipping,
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
    code: list[Block] = [Code(repr(design), source=True)]
    with suppress(OSError, TypeError):  # a function typed at a prompt has no source
        code += map(Code.of, [design.model] if callable(design.model) else [CURVES[design.model], slope])
    return Section("Model code", code, detail=True)


def _interval(design: Boin) -> str:
    return (
        f"The Bayesian optimal interval (BOIN) design has a target {outcome_words(design).chance} of "
        f"{as_percent(design.target)}. Its boundaries are those that best distinguish the target from a risk of "
        f"{as_percent(boin.TOO_LOW * design.target)}, which is too low, and one of "
        f"{as_percent(boin.TOO_HIGH * design.target)}, which is too high. {selection_words(design)}"
    )


def selection_words(design: DoseDesign) -> str:
    """Which dose is selected at the end, unless that is simply the model's choice."""
    if isinstance(design, Boin):
        return (
            "Of the doses tried and not eliminated, the one whose isotonic estimate is nearest the target is selected."
        )
    other = "highest tried dose below" if design.outcome == "toxicity" else "lowest tried dose above"
    return (
        f"The dose selected at the end is {_BEST_ALLOWED} or, if that is untried, the {other} it."
        * design.selects_tried
    )


def model_words(design: Design) -> str:
    """The dose curve, its priors, and the estimate that the rules use."""
    chance = outcome_words(design).chance
    estimate = (
        f"A dose's {chance} is estimated by {_ESTIMATES[str(design.estimate)]}, and a tie goes to the lower dose."
    )
    if callable(design.model):
        return f"The dose curve and its priors are the analyst's own, and outcomes are binomial. {estimate}"
    modelled, guess = (
        (chance, "skeleton")
        if design.outcome == "toxicity"
        else (f"complement of the {chance}", "skeleton's complement")
    )
    scale, prior = "slope" if design.slope_prior else "log slope", design.slope_prior or design.log_slope_prior
    if design.model == "power":
        curve = f"In the power model, the {modelled} is the {guess} raised to the power of a slope."
    elif design.model == "logistic":
        curve = (
            f"In the logistic model, the logit of the {modelled} is {design.intercept:g} + slope × x, where each "
            "dose's x is such that a slope of 1 gives the skeleton."
        )
    else:
        reference = f"{design.reference_dose:g} {design.dose_unit or ''}".strip()
        link = f"has a correlation of {design.correlation:g} with" if design.correlation else "is independent of"
        curve = (
            f"In the two-parameter model, the logit of the {chance} is intercept + slope × log(dose / {reference}). "
            f"The intercept's prior is {_prior_words(design.intercept_prior)}, and the intercept {link} the "
            f"{scale} before the data."
        )
    if design.skeleton:
        guesses = listing(f"{100 * p:.4g}%" for p in design.skeleton)
        curve += f" The skeleton, which is the prior guess at the {chance} at each dose, is {guesses}."
    usual = ", which is the customary weak prior (variance 1.34)" if design.log_slope_prior == LOG_SLOPE_PRIOR else ""
    return f"{curve} The prior on the {scale} is {_prior_words(prior)}{usual}. {estimate}"


def _prior_words(prior: Any) -> str:
    return f"normal with mean {prior.mean:.4g} and SD {prior.sd:.4g}" if isinstance(prior, Normal) else str(prior)
