"""One treatment against the control, and what is said of it in the same way whatever form the data have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from clinbayes.analyses.trial.decisions import decision
from clinbayes.analyses.trial.measures import MEASURES
from clinbayes.analyses.trial.panel import in_words
from clinbayes.analyses.trial.question import Question, no_effect
from clinbayes.core.decimals import intervals_alike
from clinbayes.core.distributions import Distribution, Probability
from clinbayes.core.posterior import Posterior
from clinbayes.core.text import capital, listing
from clinbayes.engines.likelihood import Likelihood
from clinbayes.reports.report import Later, Row, Table, interval_cell
from clinbayes.workflow.direction import death_as_desirable
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.quantities import POINTS, Event, Quantity, Side
from clinbayes.workflow.time_to_event import change_in_hazard


@dataclass(frozen=True)
class Comparison:
    """An arm's effect.

    Attributes
    ----------
    arm, control, outcome, units
        Their names, for sentences.
    suffix
        What follows the name of each of its estimates: nothing with two arms, and otherwise ``[ARM]``.
    patients
        In the two arms together, if that is known.
    likelihood
        That of the model's effect; None for the user's own model.
    changes
        To the chosen measure's `Quantity`, where the analysis knows more about it.
    """

    question: Question
    arm: str
    control: str
    outcome: str
    units: str = ""
    suffix: str = ""
    patients: int | None = None
    likelihood: Likelihood | None = None
    changes: Mapping[str, Any] | None = None

    @property
    def effect(self) -> str:
        """The name of its number in the posterior that the prior is on."""
        return self.question.scale.variable + self.suffix

    def measured(self, measure: str) -> Quantity:
        """A measure as it is shown. With several treatments, its label names the arm."""
        name = MEASURES[measure] + (f" for {self.arm}" if self.suffix else "")
        favours = (self.arm, self.control) if self.question.harmful else (self.control, self.arm)
        return Quantity(
            measure + self.suffix,
            capital(name),
            percent=measure == "rd",
            ratio=measure not in ("rd", "md"),
            unit={"rd": POINTS, "md": self.units}.get(measure, ""),
            favours=favours if self.question.directed else None,
            no_effect=no_effect(measure),
            phrase=f"the {name}",
        )

    @cached_property
    def quantity(self) -> Quantity:
        """The measure that thresholds are on. Where it is the model's effect, its prior is known exactly."""
        question = self.question

        def from_effect(posterior: Posterior) -> Distribution:
            return question.scale.implied(posterior[self.effect])

        of = from_effect if self.likelihood and question.scale.name == question.name else None
        changes: dict[str, Any] = {"thresholds": question.thresholds, "side": question.side, "of": of}
        return replace(self.measured(question.measure), **{**changes, **(self.changes or {})})

    def change(self, side: Side | None) -> tuple[str, str]:
        """A verb and its object for an effect on one side of none, such as ``lower`` and ``the chance of death``."""
        measure, verb = self.question.measure, {"<": "lower", ">": "raise", None: "change"}[side]
        if measure == "hr":
            return change_in_hazard(self.outcome, None if side is None else side == "<")
        if measure == "md":
            return verb, f"{self.outcome} on average"
        return verb, f"the {'rate' if measure == 'irr' else 'chance'} of {self.outcome}"

    @property
    def concerns(self) -> list[str]:
        """Those about the direction of benefit."""
        return [*self.question.concerns, *death_as_desirable(self.outcome, not self.question.harmful)]

    def hoped_for(self, fit: Fit) -> Event:
        """Benefit or, if nobody has said which way that lies, the likelier direction."""
        return self.quantity.events(fit)[0]

    def benefit(self, fit: Fit, primary: Fit | None = None) -> Probability:
        """The probability of what is `hoped_for` in the ``primary`` fit."""
        return self.probability(self.hoped_for(primary or fit), fit)

    def probability(self, event: Event, fit: Fit) -> Probability:
        return event.probability(self.quantity.within(fit.posterior))

    def direction(self, fit: Fit) -> Event:
        """What is `hoped_for`, unless the trial shows the opposite."""
        hoped = self.hoped_for(fit)
        is_refuted = self.probability(hoped, fit).value <= 1 - self.question.certainty
        return replace(hoped, side=">" if hoped.side == "<" else "<") if is_refuted else hoped

    @property
    def noninferior(self) -> Event | None:
        """That the arm is within the margin, if one was given."""
        margin = self.question.worst_tolerated
        return None if margin is None else Event(self.quantity, "<" if self.question.harmful else ">", margin)

    def claim(self, fit: Fit) -> tuple[Event, str]:
        """What the sensitivity analyses test, and its name: non-inferiority, or else the `direction`."""
        if self.noninferior:
            return self.noninferior, "non-inferiority"
        return (event := self.direction(fit)), self.question.conclusion(event.side == "<")

    def drawn(self, fit: Fit) -> Quantity:
        """The measure, for a figure that shades the `claim`."""
        event = self.claim(fit)[0]
        thresholds = dict.fromkeys([event.threshold, *self.question.thresholds])
        return replace(self.quantity, thresholds=list(thresholds), side=event.side)

    def headline(self, fit: Fit) -> str:
        """The answer's first sentence."""
        event = self.direction(fit)
        verb, subject = self.change(event.side)
        return (
            f"The probability that {self.arm} {verb}s {subject} is "
            f"{self.probability(event, fit)}, and the {self.question.name} is {self.quantity.text(fit)}."
        )

    def beyond_thresholds(self, fit: Fit) -> list[str]:
        """A sentence on the thresholds that the user asked for, if any."""
        question = self.question
        implied = (question.thresholds[0], question.worst_tolerated, question.expected)
        events = [event for event in self.quantity.events(fit) if event.threshold not in implied]
        if not events:
            return []
        clauses = (
            f"that {'it' if place else self.quantity.phrase} is {event.words} is {self.probability(event, fit)}"
            for place, event in enumerate(events)
        )
        return [f"The probability {listing(clauses)}."]

    def margins(self, fit: Fit) -> tuple[dict[str, Probability], list[str]]:
        """The probabilities of non-inferiority and of equivalence that were asked for, and a sentence on each."""
        question, measured = self.question, self.quantity.within(fit.posterior)
        values, sentences = {}, []
        if event := self.noninferior:
            values["p_noninferior"] = event.probability(measured)
            sentences.append(
                f"The probability that {self.arm} is non-inferior to {self.control}, with a {question.name} "
                f"{event.words}, is {values['p_noninferior']}."
            )
        if question.equivalent:
            values["p_equivalent"] = measured.between(*question.equivalent)
            limits = listing(f"{self.quantity.scale * each:.3g}" for each in question.equivalent)
            sentences.append(
                f"The probability that {self.arm} is equivalent to {self.control}, with a {question.name} between "
                f"{limits}{self.quantity.suffix}, is {values['p_equivalent']}."
            )
        return values, sentences

    def choice(self, fit: Fit) -> tuple[dict[str, Any], list[str]]:
        """The better choice, if losses were given."""
        if not self.question.loss:
            return {}, []
        found, sentence = decision(self.benefit(fit).value, self.question.loss, self.arm)
        return {"decision": found}, [sentence]

    def about(self, sentence: str) -> str:
        """A sentence that names no arm, with this one's name before it if there are several."""
        return f"{self.arm}: {sentence}" if self.suffix else sentence

    def keyed(self, values: dict[str, Any]) -> dict[str, Any]:
        """Values under this arm's names."""
        return {name + self.suffix: value for name, value in values.items()}


def asked(comparisons: Sequence[Comparison]) -> str:
    """The question of the report's first page."""
    first, arms = comparisons[0], listing((each.arm for each in comparisons), "or")
    if first.noninferior:
        return f"Is {arms} non-inferior to {first.control} for {first.outcome}?"
    verb, subject = first.change(first.question.side)
    return f"Does {arms} {verb} {subject}, compared with {first.control}?"


def title_of(comparisons: Sequence[Comparison]) -> str:
    """Such as ``Aspirin against placebo: stroke``."""
    first = comparisons[0]
    arms = capital(f"{listing(each.arm for each in comparisons)} against {first.control}")
    return arms if first.outcome in ("the outcome", "the event") else f"{arms}: {first.outcome}"


def by_arm(shown: Quantity, comparisons: Sequence[Comparison]) -> dict[str, Quantity]:
    """A quantity that each arm has, such as its risk, with the control's last."""
    keys = {each.arm: f"treatment{each.suffix}" for each in comparisons} | {comparisons[0].control: "control"}
    return {
        arm: replace(shown, name=f"{shown.name}_{key}", label=f"{capital(shown.label)} on {arm}")
        for arm, key in keys.items()
    }


def under_other_priors(comparisons: Sequence[Comparison], fit: Fit, others: Sequence[Fit]) -> str:
    """Which prior the answer rests on, and the probability of each claim under the others."""
    stated = "" if fit.own else f"These results are under {in_words(fit)}."
    if comparisons[0].noninferior:  # which a prior that doubts any effect can only help
        others = [each for each in others if each.label != "sceptical"]
    if not others or not all(each.posterior.ok for each in others):
        return stated
    clauses, named = [], ""
    for each in comparisons:
        event, name = each.claim(fit)
        chances = sorted((each.probability(event, other) for other in others), key=float)
        extremes = " to ".join(dict.fromkeys([str(chances[0]), str(chances[-1])]))
        clause = extremes if name == named else f"{'that' if named else 'the probability'} of {name} is {extremes}"
        clauses.append(f"{clause} for {each.arm}" if each.suffix else clause)
        named = name
    which = in_words(others[0]) if len(others) == 1 else "the other priors"
    return f"{stated} Under {which}, {listing(clauses)}.".strip()


def margin_methods(comparison: Comparison) -> str:
    """A sentence on the non-inferiority margin, if there is one."""
    event = comparison.noninferior
    return f"We defined non-inferiority as a {comparison.question.name} {event.words}." if event else ""


def medians_on(arms: Mapping[str, Quantity], fit: Fit) -> dict[str, str]:
    """By arm, such as ``9.1% on aspirin``, with the decimals of the `arms_table`."""
    summaries, scale = [each.summary(fit) for each in arms.values()], next(iter(arms.values())).scale
    cells = intervals_alike([(each.median, each.lower, each.upper) for each in summaries], scale)
    return {
        arm: f"{cell.partition(' ')[0]}{each.suffix} on {arm}"
        for (arm, each), cell in zip(arms.items(), cells, strict=True)
    }


def arms_table(
    comparisons: Sequence[Comparison],
    fit: Fit,
    seen: tuple[str, Mapping[str, str]],
    estimated: tuple[str, Mapping[str, Quantity]] | None = None,
) -> Table:
    """A row for each arm: what was ``seen`` and what is ``estimated``, each with its heading, and the arm's effect."""
    first, treatments = comparisons[0], {each.arm: each for each in comparisons}

    event = first.noninferior or first.hoped_for(fit)
    event = replace(event, side="<") if first.suffix and not first.question.directed else event
    conclusion = "non-inferiority" if first.noninferior else first.question.conclusion(event.side == "<")

    def row(arm: str) -> Row:
        each = treatments.get(arm)
        effect = each.quantity.summary(fit).row() if each else dict.fromkeys(first.quantity.summary(fit).row())
        own = estimated[1][arm].summary(fit).row("arm_") if estimated else {}
        chance = each and each.probability(event, fit)
        return {"arm": arm, "observed": seen[1][arm], **own, **effect, "probability": chance}

    columns: dict[str, Any] = {"Arm": "arm", seen[0]: "observed"}
    if estimated:
        columns[estimated[0]] = interval_cell("arm_", estimated[1][first.control].scale)
    heading = replace(first.quantity, label=capital(first.question.name)).heading
    columns |= {heading: interval_cell(scale=first.quantity.scale), f"Probability of {conclusion}": "probability"}
    caption = f"The results for {first.outcome} in each arm. Estimates have their {fit.settings.label}s in brackets."
    return Table("arms", caption, Later(lambda: map(row, [*treatments, first.control])), columns)
