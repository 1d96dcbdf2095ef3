"""The tables of effects: against the reference, between every pair, as absolute risks, and as ranks."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from clinbayes.analyses.network.arms import StudyArms
from clinbayes.analyses.network.effects import LIMITS, FittedNetwork, called
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Empirical
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction
from clinbayes.core.text import capital, percent, with_interval
from clinbayes.priors import Prior, PriorLike, as_prior
from clinbayes.reports.report import Later, Row, Table

_DRAWS = 40_000
NARROW = 5  # treatments whose square league table fits a terminal, with their names as headings
_MOST_UNWRAPPED = 6  # treatments whose intervals fit across a page, each on one line


class Baseline(NamedTuple):
    """The risk on the reference: as the user stated it, or the typical one in the studies, with its ``source``."""

    risk: float | Prior
    source: str = ""

    @property
    def is_typical(self) -> bool:
        return bool(self.source)

    @property
    def decimals(self) -> int:
        """Those of every risk in percent: one, or more if the baseline is under 1%."""
        risk = self.risk.ppf(0.5) if isinstance(self.risk, Prior) else self.risk
        return max(1, 1 - int(np.floor(np.log10(max(100 * risk, 1e-6)))))

    def stated(self, verb: str = "is") -> str:
        """For example ``is assumed to be 7%``."""
        if isinstance(self.risk, Prior):
            return f"{verb} assumed to follow {self.risk}"
        if self.source:
            return f"{verb} taken to be {100 * self.risk:.{self.decimals}f}%, {self.source}"
        return f"{verb} assumed to be {100 * self.risk:g}%"


def effects_table(network: FittedNetwork) -> Table:
    """Each treatment against the reference, on average and in a new study."""
    arms, posterior, random = network.arms, network.fit.posterior, bool(network.fit.priors["tau"])

    def rows() -> Iterator[Row]:
        for name in network.others:
            effect = posterior[f"d[{name}]"]
            row = {"treatment": name, "comparator": network.reference, **network.numbers(effect)}
            row["studies"] = int(arms.compared[arms.treatments.index(name), arms.reference])
            if network.better:
                row["p_better"] = effect.probability(above=0) if network.better > 0 else effect.probability(below=0)
            yield row | (network.numbers(posterior[f"prediction[{name}]"], "prediction_") if random else {})

    columns: dict[str, Any] = {"Treatment": "treatment", "Direct studies": "studies", network.heading: network.cell()}
    columns |= {"Probability of benefit": "p_better"} if network.better else {}
    columns |= {"Predicted in a new study": network.cell("prediction_")} if random else {}
    caption = (
        f"Each treatment against {called(network.reference)}: the {network.measure}, from all the studies. The "
        "direct studies are those that compared the two."
    )
    return Table("effects", caption, Later(rows), columns)


def league_tables(network: FittedNetwork) -> tuple[Table, Table]:
    """Every comparison, as a list and as a square."""
    arms, names = network.arms, [network.arms.treatments[place] for place in network.order]

    def rows() -> Iterator[Row]:
        for treatment, comparator in combinations(network.order, 2):
            yield {
                "treatment": arms.treatments[treatment],
                "comparator": arms.treatments[comparator],
                "studies": int(arms.compared[treatment, comparator]),
                **network.numbers(network.contrast(treatment, comparator)),
            }

    listed = Later(rows)

    def square_rows() -> Iterator[Row]:
        cells = {}
        for row in listed:
            median, lower, upper = (row[key] for key in LIMITS)
            cells[row["treatment"], row["comparator"]] = network.cell()(row)
            cells[row["comparator"], row["treatment"]] = network.written([-median, -upper, -lower])
        for name in names:
            yield {"treatment": name} | {f"against {other}": cells.get((name, other), "–") for other in names}

    columns: dict[str, Any] = {"Treatment": "treatment", "Against": "comparator", "Direct studies": "studies"}
    square: dict[str, Any] = {"Treatment": "treatment"} | {f"Against {name}": f"against {name}" for name in names}
    caption = (
        f"Each row's treatment against each column's: the {network.measure}, with its {network.fit.settings.label}."
    )
    if len(names) > NARROW:
        square = _numbered(names)
        caption += " The columns are numbered as the rows are."
    return (
        Table(
            "league",
            f"The {network.measure}, for every pair of treatments.",
            listed,
            columns | {network.heading: network.cell()},
        ),
        Table("league_square", caption, Later(square_rows), square),
    )


def _numbered(names: Sequence[str]) -> dict[str, Any]:
    """Narrow columns for a square league table, each with a number in place of its treatment's name.

    In a large table the numbers are on the diagonal too. That makes each column text, which may wrap to fit a page.
    """
    marks = {name: f"[{place}]" for place, name in enumerate(names, 1)}

    def column(other: str) -> Callable[[Row], str]:
        diagonal = marks[other] if len(names) > _MOST_UNWRAPPED else "–"
        return lambda row: diagonal if row["treatment"] == other else row[f"against {other}"]

    label = {"Treatment": lambda row: f"{marks[row['treatment']]} {row['treatment']}"}
    return label | {mark: column(name) for name, mark in marks.items()}


def _levels(network: FittedNetwork, rng: np.random.Generator) -> Array:
    """Draws of every treatment's effect against the reference."""
    return network.solved.draw(_DRAWS, rng)[1] @ (network.rows - network.rows[network.arms.reference]).T


def rank_rows(network: FittedNetwork) -> list[Row]:
    """By mean rank, where 1 is the best."""
    count, level = len(network.arms.treatments), network.fit.settings.level
    ranks = np.argsort(np.argsort(-network.better * _levels(network, network.fit.settings.rng()), axis=1), axis=1)
    rows: list[Row] = []
    for name, own in zip(network.arms.treatments, ranks.T, strict=True):
        shares, mean = np.bincount(own, minlength=count) / len(own), 1 + float(own.mean())
        limits = 1 + np.searchsorted(np.cumsum(shares), [0.5, 0.5 - level / 2, 0.5 + level / 2])
        rows.append(
            {"treatment": name, "mean_rank": mean, **dict(zip(LIMITS, limits.tolist(), strict=True))}
            | {"p_best": float(shares[0]), "sucra": (count - mean) / (count - 1), "p_ranks": shares.tolist()}
        )
    return sorted(rows, key=lambda row: row["mean_rank"])


def ranks_table(network: FittedNetwork, rows: Sequence[Row]) -> Table:
    columns: dict[str, Any] = {
        "Treatment": "treatment",
        f"Rank ({network.fit.settings.label})": lambda row: "{median} ({lower} to {upper})".format(**row),
        "Mean rank": lambda row: f"{row['mean_rank']:.1f}",
        "Probability of being best": lambda row: percent(row["p_best"]),
        "SUCRA": lambda row: f"{row['sucra']:.2f}",
    }
    caption = (
        f"Ranks for {network.fit.settings.outcome}, where {'more' if network.better > 0 else 'less'} is better and "
        "rank 1 is the best. SUCRA is the share of the other treatments that a treatment is expected to beat. Ranks "
        "do not show how large the differences are."
    )
    return Table("ranks", caption, rows, columns)


def typical_baseline(arms: StudyArms) -> Baseline | None:
    """The median risk in the reference's arms, or their overall risk if that is 0 or 1; None if neither serves."""
    if arms.likelihood != "binomial":
        return None
    own = arms.treatment == arms.reference
    events, patients = arms.events[own], arms.size[own]
    risks = {"median": np.median(events / patients), "overall value": events.sum() / patients.sum()}
    for kind, risk in risks.items():
        if 0 < risk < 1:
            source = f"the {kind} in its {own.sum():,} study arms" if own.sum() > 1 else "as in its one study"
            return Baseline(float(risk), source)
    return None


def read_baseline(given: float | PriorLike, measure: str) -> Baseline:
    """The reference's risk, as a number or as a distribution."""
    if measure not in ("or", "rr", "hr"):
        raise InputError("--baseline-risk is for an odds, risk or hazard ratio.")
    try:
        risk = float(given)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        if str(given).endswith("%"):
            raise InputError(f"Write the baseline risk as a fraction, as in 0.1 for 10%, not {given}.") from None
        prior = as_prior(given)  # type: ignore[arg-type]
        if not 0 <= prior.support[0] < prior.support[1] <= 1:
            raise InputError(f"A baseline risk lies between 0 and 1, as under beta(a=10, b=90), not {prior}.") from None
        return Baseline(prior)
    return Baseline(require_fraction(risk, "The baseline risk"))


def risks_table(network: FittedNetwork, baseline: Baseline) -> Table:
    """Each treatment's risk where the reference's is the ``baseline``."""

    def rows() -> Iterator[Row]:
        rng = network.fit.settings.rng()
        levels = _levels(network, rng)
        given = baseline.risk
        before = given.sample(rng, (_DRAWS, 1)) if isinstance(given, Prior) else np.full((_DRAWS, 1), given)
        risks = _risks(before, levels, network.arms.measure)
        risks[:, network.arms.reference] = before[:, 0]
        for place in network.order:
            risk, change = (Empirical(each[None]) for each in (risks[:, place], risks[:, place] - before[:, 0]))
            row: dict[str, Any] = {"treatment": network.arms.treatments[place], **network.summary(risk).row()}
            yield row | network.summary(change).row("difference_")

    def cell(prefix: str) -> Any:
        def write(row: Row) -> str:
            median, lower, upper = (100 * row[prefix + key] for key in LIMITS)
            if lower < upper:
                return with_interval(median, lower, upper, decimals=baseline.decimals)
            return "–" if prefix else f"{median:.{baseline.decimals}f}"

        return write

    reference, settings = called(network.reference), network.fit.settings
    columns = {
        "Treatment": "treatment",
        f"{capital(network.risk)}, % ({settings.label})": cell(""),
        f"Difference from {reference}, percentage points": cell("difference_"),
    }
    caption = (
        f"The {network.risk} of {settings.outcome} with each treatment. "
        f"The {network.risk} with {reference} {baseline.stated()}."
    )
    return Table("risks", caption, Later(rows), columns)


def _risks(before: Array, effects: Array, measure: str) -> Array:
    if measure == "or":
        return expit(logit(before) + effects)
    ratios = np.exp(np.minimum(effects, 300))
    return np.minimum(before * ratios, 1) if measure == "rr" else -np.expm1(np.log1p(-before) * ratios)
