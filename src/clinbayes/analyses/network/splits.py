"""Direct against indirect evidence, by node splitting (Dias et al. 2010, Statistics in Medicine 29:932)."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from clinbayes.analyses.network.arms import StudyArms
from clinbayes.analyses.network.effects import FittedNetwork, called
from clinbayes.analyses.network.loops import NodeSplit, node_splits
from clinbayes.core.distributions import Distribution
from clinbayes.core.progress import stage
from clinbayes.core.text import p_value
from clinbayes.reports.report import Block, Later, Row, Section, Table

FALSE_ALARM = 0.1  # shared among the network's independent loops, since a test of inconsistency has little power
_CONFLICT = 0.05  # no larger p-value is a conflict, and a smaller one is computed again with more draws
_MOST_DRAWS, _FEWEST_DRAWS, _WORK = 5000, 2500, 4e8  # effective draws for a split; and those times all splits' arms
_TAIL_DRAWS, _STRETCH = 4, 2.0  # for a small p-value: how many times the draws, and how much wider they are spread
_MOST_NAMED = 3


def split_rows(network: FittedNetwork) -> list[Row]:
    """A model for each split, the smallest p-value first."""
    splits, rows = list(node_splits(network.arms)), []
    draws = int(np.clip(_WORK / max(len(splits) * len(network.arms.study), 1), _FEWEST_DRAWS, _MOST_DRAWS))
    with stage("Splitting comparisons"):
        for count, split in enumerate(splits, 1):
            with stage(f"Splitting comparison {count} of {len(splits)}"):
                rows.append(_row(network, split, draws))
    return sorted(rows, key=lambda row: row["p"])


def _row(network: FittedNetwork, split: NodeSplit, draws: int) -> Row:
    arms, treatment, comparator = network.arms, split.treatment, split.comparator
    contrast = network.rows[treatment] - network.rows[comparator]
    direct, indirect = np.r_[1, contrast], np.r_[0, contrast]
    solved = network.solver.split(network.fit, split, draws)
    if arms.likelihood != "normal" and _two_sided(solved.along(direct - indirect)) < _CONFLICT:
        solved = network.solver.split(network.fit, split, _TAIL_DRAWS * draws, _STRETCH)
    if treatment == arms.reference:
        treatment, comparator, direct, indirect = comparator, treatment, -direct, -indirect
    return (
        {"treatment": arms.treatments[treatment], "comparator": arms.treatments[comparator]}
        | {"studies": len(split.direct), "p": _two_sided(solved.along(direct - indirect))}
        | network.numbers(solved.along(direct), "direct_")
        | network.numbers(solved.along(indirect), "indirect_")
        | network.numbers(network.contrast(treatment, comparator), "network_")
        | {"accurate": all(check.status != "fail" for check in solved.checks)}
    )


def _two_sided(gap: Distribution) -> float:
    return float(np.clip(2 * min(gap.cdf(0.0), gap.sf(0.0)), 0, 1))


def conflict_level(arms: StudyArms, splits: int) -> float:
    """The p-value under which a split is a concern."""
    loops = int(np.count_nonzero(np.triu(arms.compared, 1))) - (len(arms.treatments) - 1)
    return min(_CONFLICT, FALSE_ALARM / max(1, min(loops, splits)))


def _finding(arms: StudyArms, rows: Sequence[Row]) -> str:
    level = conflict_level(arms, len(rows))
    conflicts, doubtful = (sum(row["p"] < limit for row in rows) for limit in (level, _CONFLICT))
    text = f"One comparison has both direct and indirect evidence, and they {'do not ' * (not conflicts)}conflict."
    if rows[1:]:
        text = (
            f"Of the {len(rows):,} comparisons that have both direct and indirect evidence, {conflicts or 'none'} "
            f"show{'s' * (conflicts < 2)} a conflict between the two."
        )
    text += f" A conflict is a p-value under {level:.2g}"
    text += f", which is stricter than {_CONFLICT} because several loops of evidence are tested" * (level < _CONFLICT)
    if doubtful > conflicts:
        text += f". The limit of {_CONFLICT} would add {doubtful - conflicts}, which may be chance"
    return f"{text}. The check has little power, so it cannot prove that the evidence is consistent."


def inconsistency_section(network: FittedNetwork, rows: Sequence[Row], figure: Block) -> Section:
    """The table of splits, and a concern for a conflict."""
    columns: dict[str, Any] = {
        "Comparison": lambda row: (
            f"{row['treatment']} against {row['comparator']}" + " (unreliable)" * (not row["accurate"])
        ),
        "Direct studies": "studies",
        "Direct": network.cell("direct_"),
        "Indirect": network.cell("indirect_"),
        "p": lambda row: p_value(row["p"]),
    }

    def blocks() -> list[Block]:
        caption = (
            f"The {network.measure} from the studies that compare two treatments (direct), and from the rest of the "
            f"network (indirect), with {network.fit.settings.label}s. The smaller p is, the more they disagree."
        )
        table = Table("splits", caption, rows, columns)
        none = "No comparison has both direct and indirect evidence, so their agreement cannot be checked."
        return [_finding(network.arms, rows), table, figure] if rows else [none, table]

    def concerns() -> Iterator[str]:
        conflicts = [row for row in rows if row["p"] < conflict_level(network.arms, len(rows))]
        for row in conflicts[:_MOST_NAMED]:
            yield (
                f"Direct and indirect evidence conflict for {called(row['treatment'])} against "
                f"{called(row['comparator'])}: the {network.arms.name} is {network.cell('direct_')(row)} from the "
                f"studies that compare them, and {network.cell('indirect_')(row)} from the rest (p "
                f"{p_value(row['p'])}). Those studies may differ from the others, so estimates that involve these two "
                "treatments are less reliable than their intervals suggest."
            )
        if more := conflicts[_MOST_NAMED:]:
            yield f"They also conflict in {len(more)} more of the comparisons; see the table of inconsistency."

    methods = "No comparison had both direct and indirect evidence, so consistency could not be checked."
    if next(node_splits(network.arms), None):
        methods = (
            "We compared direct with indirect evidence by node splitting (Dias et al., Stat Med 2010;29:932), and "
            "chose the comparisons by the rule of van Valkenhoef et al. (Res Synth Methods 2016;7:80)."
        )
    return Section("Inconsistency", Later(blocks), concerns=Later(concerns), methods=methods)
