"""What is before a dose-escalation meeting, whatever the design: the patients so far, and the decision on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings
from clinbayes.designs.crm import Boin, Clause, Decisions, Design, History, read_history
from clinbayes.designs.crm.reports.describe import DoseDesign, clauses, dose_name, dose_rows, with_event_name
from clinbayes.reports.report import Row
from clinbayes.tables import OptionsWithFile, file_options

if TYPE_CHECKING:
    from clinbayes.tables import Source


@dataclass(frozen=True, eq=False)
class Meeting:
    """A trial, its decision as the report's ``values``, and a row of counts and results for each dose."""

    design: DoseDesign
    history: History
    settings: Settings
    values: dict[str, Any]
    rows: list[Any]

    @classmethod
    def of(
        cls, design: DoseDesign, history: History, settings: Settings, decision: Row, results: Iterable[Row]
    ) -> Self:
        """``results`` are the design's own for each dose, with the probability of overdose as ``above``."""
        now = history.now
        counts = zip(now.patients[0].tolist(), now.events[0].tolist(), now.followed[0].tolist(), strict=True)
        rows = [
            {**dose, "patients": patients, "events": events, "pending": patients - followed, **own}
            for dose, (patients, events, followed), own in zip(
                dose_rows(design, history)[0], counts, results, strict=True
            )
        ]
        dose = advised(decision)
        overdose = rows[dose - 1]["above"] if dose and design.outcome == "toxicity" else None
        values = {**decision, **_standing(design, history, decision)}
        values["overdose_probability"] = None if overdose is None else overdose.value
        return cls(design, history, settings, values, rows)

    @property
    def advised(self) -> int:
        """See `advised`."""
        return advised(self.values)

    @property
    def advice(self) -> str:
        """What the advised dose is called: it is recommended for the next cohort, or selected at a stop."""
        return "recommended" if self.values["next_dose"] else "selected"

    def fails_overdose_control(self, dose: int) -> bool:
        """Whether the dose's probability of overdose is more than the design allows."""
        most = self.design.overdose if isinstance(self.design, Design) else None
        return most is not None and bool(self.rows[dose - 1]["above"].value > most)

    def name(self, dose: int) -> str:
        """Such as ``dose level 3 (40 mg)``."""
        return dose_name(self.design, dose, self.history)

    def name_again(self, dose: int) -> str:
        """The dose's name later in an answer that has opened with the recommendation."""
        return f"the {self.advice} dose" if dose == self.advised else self.name(dose)


def read_trial[D: (Design, Boin)](
    design: D,
    outcomes: "Source",
    window: float | str | None,
    followup_unit: str | None,
    ignore: str | Sequence[str],
    options: OptionsWithFile,
) -> tuple[D, History]:
    """The patients so far; and the design, with the report's name for the outcome and the file's unit of dose."""
    design = with_event_name(design, Settings.of(options))
    history = read_history(
        design, outcomes, window, followup_unit=followup_unit, ignore=ignore, **file_options(options)
    )
    if window is not None and isinstance(design, Design):
        design = design.with_follow_up()
    ours, theirs = design.dose_unit, history.dose_unit
    if ours and theirs and ours.casefold() != theirs.casefold():
        raise InputError(f"The file's doses are in {theirs}, but --dose-unit is {ours}. Give --doses in {theirs}.")
    return (replace(design, dose_unit=theirs) if theirs and design.doses and not ours else design), history


def decided(design: DoseDesign, decisions: Decisions) -> dict[str, Any]:
    """One trial's decision as results."""
    dose, rule = int(decisions.next_dose[0]), Clause(int(decisions.rule[0]))
    return {
        "next_dose": dose or None,
        "mtd": int(decisions.selected[0]) or None,
        "stop_reason": None if dose or rule == Clause.FOLLOW_UP else Clause.key(rule),
        "rule": Clause.key(rule),
        "reason": clauses(design)[rule],
    }


def advised(decision: Row) -> int:
    """The dose to give next or, at a stop, the dose selected; 0 for none."""
    return decision["next_dose"] or decision["mtd"] or 0


def _standing(design: DoseDesign, history: History, decision: Row) -> dict[str, Any]:
    """Where the trial stands, and the kind of move that the decision is."""
    now, next_dose = history.now, decision["next_dose"]
    current, highest_open = int(now.dose[0]), int(design.open_doses(now)[0])
    if not next_dose:
        move = "stop" if decision["stop_reason"] else "wait"
    elif not current:
        move = "start"
    else:
        move = ("de-escalate", "stay", "escalate")[1 + np.sign(next_dose - current)]
    return {
        "decision": move,
        "current_dose": current or None,
        "closed_from": highest_open + 1 if highest_open < design.levels else None,
        "patients": len(history.dose),
        "pending": len(now.pending),
    }
