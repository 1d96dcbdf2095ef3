"""Dose transition pathways, for a protocol."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

from clinbayes.core.settings import Settings
from clinbayes.designs.crm import Clause, Design, Pathway, pathways
from clinbayes.designs.crm.history.strings import LETTERS
from clinbayes.designs.crm.reports import figures
from clinbayes.designs.crm.reports.describe import (
    clauses,
    code_section,
    design_section,
    dose_cell,
    dose_name,
    of_drug,
    outcome_words,
    require_design,
    rule_name,
    titled,
    written,
)
from clinbayes.designs.crm.reports.meeting import read_trial
from clinbayes.designs.crm.reports.methods import design_methods
from clinbayes.designs.crm.validate import whole
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Block, Figure, Report, Row, Section, Table
from clinbayes.tables import OptionsWithFile

if TYPE_CHECKING:
    from clinbayes.tables import Source

MAX_COHORTS, MAX_DRAWN = 20, 64


@reproducible
def crm_pathways(
    design: Design,
    outcomes: "Source" = "",
    *,
    cohorts: int = 2,
    window: float | str | None = None,
    followup_unit: str | None = None,
    ignore: str | Sequence[str] = (),
    **options: Unpack[OptionsWithFile],
) -> Report:
    """The dose that follows every outcome of the next ``cohorts``, from the start or after ``outcomes``.

    The other keywords are those of `crm_next`.

    Examples
    --------
    >>> report = crm_pathways(Design(skeleton=[0.05, 0.12, 0.25, 0.40, 0.55], target=0.25), cohorts=1)
    >>> report.tables["pathways"]["rule"].tolist()
    ['no_skipping', 'model', 'model', 'too_toxic']
    """
    settings = Settings.of(options)
    require_design(design)
    cohorts = whole(cohorts, "The number of cohorts", MAX_COHORTS)
    design, history = read_trial(design, outcomes, window, followup_unit, ignore, options)
    found = pathways(design, history.now, cohorts)
    now, rows = found[0], [_row(design, path, cohorts) for path in _leaves(found, cohorts)]

    shown: dict[str, Any] = {f"Cohort {k}": lambda row, k=k: row[f"cohort_{k}"] or "" for k in range(1, cohorts + 1)}
    shown |= {"Then": lambda row: dose_cell(design, row["next_dose"], "stop")}
    shown |= {"Rule": rule_name, "Dose selected": lambda row: dose_cell(design, row["mtd"], "none")}
    caption = (
        f"The decision after each outcome. A cohort is written as its dose level and a letter for each patient: "
        f"{LETTERS[design.outcome]} for {outcome_words(design).one}, and N for none. The last column has the dose "
        "that would be selected if the trial ended there."
    )
    blocks: list[Block] = [Table("pathways", caption, rows, shown), *history.notes]
    depth = max(k for k in range(1, cohorts + 1) if len(_leaves(found, k)) <= MAX_DRAWN)
    drawn = [path for path in found if len(path.cohorts) <= depth]
    caption = f"The decision after each outcome{f', for the first {depth} cohorts' if depth < cohorts else ''}."
    blocks.append(Figure("tree", caption, lambda: figures.tree(design, drawn, _leaves(drawn, depth))))

    stops = sum(row["next_dose"] is None and row["mtd"] is None for row in rows)
    answer = (
        f"The next cohort gets {dose_name(design, now.next_dose)}. There are {len(rows):,} pathways through the next "
        f"{f'{cohorts} cohorts' if cohorts > 1 else 'cohort'} of {design.cohort}; the trial stops with no dose in "
        f"{f'{stops:,}' if stops else 'none'} of them."
        if now.next_dose
        else f"The trial stops now, so no cohort follows. {clauses(design)[Clause(now.rule)]}"
    )
    first = _row(design, now, 0)
    return Report(
        titled("dose transition pathways", settings),
        answer,
        [Section("Pathways", blocks, concerns=history.concerns), design_section(design), code_section(design)],
        settings,
        "Every outcome is followed, with numerical integration of the PyMC model.",
        values={key: first[key] for key in ("next_dose", "mtd", "stop_reason")} | {"pathways": len(rows)},
        reading=history.reading,
        question=f"Which dose{of_drug(settings)} would follow each possible outcome of the next patients?",
        methods=f"{design_methods(design, settings, window is not None)} Dose transition pathways (Yap et al., Clin "
        "Cancer Res 2017;23:7440) were found by applying these rules to every possible outcome.",
        seeded=False,
        build_model=lambda: design.pymc_model(history.now),
    )


def _leaves(found: list[Pathway], depth: int) -> list[Pathway]:
    """The pathways that last this many cohorts, or stop sooner."""
    return [path for path in found if len(path.cohorts) == depth or (len(path.cohorts) < depth and not path.next_dose)]


def _row(design: Design, path: Pathway, cohorts: int) -> Row:
    words = [written(design, *cohort) for cohort in path.cohorts]
    return {
        "outcomes": " ".join(words),
        **{f"cohort_{k + 1}": words[k] if k < len(words) else None for k in range(cohorts)},
        "next_dose": path.next_dose or None,
        "mtd": path.selected or None,
        "stop_reason": None if path.next_dose else Clause.key(path.rule),
        "rule": Clause.key(path.rule),
    }
