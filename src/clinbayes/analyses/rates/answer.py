"""The answer: which units stand out, and what rate is typical."""

import re
from collections.abc import Sequence

from clinbayes.analyses.rates.data import Units
from clinbayes.core.text import listing
from clinbayes.reports.report import Row
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.quantities import Quantity

CLEAR, PROBABLE = 0.95, 0.8  # the probabilities at which a unit is named as above or below, and as an outlier
_POSSIBLE = 0.1  # the answer does not dismiss an outlier that is more probable than this
_MOST_NAMED = 5
_CODE = re.compile(r"\w{1,2}|\w{0,2}[\d._-]+\w?")  # a label such as B or H40, which needs its noun before it
_RARE = 0.25  # with a larger share of outliers, as in a basket trial, the answer does not speak of them


def answer(units: Units, fit: Fit, rows: Sequence[Row], rates: Sequence[Quantity], target: str) -> str:
    """``rates`` are the typical rate and, if the model has one, a new unit's."""
    typical, *new = rates
    adjusted = f", adjusted for {listing(units.covariates)}," if units.terms else ""
    sentence = f"The typical rate of {units.outcome}{adjusted} is {typical.text(fit)}"
    sentence += "".join(f", and a new {units.noun}'s would be {each.text(fit)}" for each in new)
    sentences = [f"{sentence}.", _above_and_below(units, rows, target), _outliers(units, fit, rows)]
    return " ".join(filter(None, sentences))


def _above_and_below(units: Units, rows: Sequence[Row], target: str) -> str:
    above = [row["unit"] for row in rows if row["p_above"].value >= CLEAR]
    below = [row["unit"] for row in rows if row["p_above"].value <= 1 - CLEAR]
    if not above and not below:
        return f"No {units.noun} is clearly above or below {target} ({CLEAR:.0%} probability)."
    sides = [("above", above), ("below", below)]
    (side, names), (other_side, others) = sides if above else sides[::-1]
    return (
        f"{_subject(units, names)} clearly {side} {target} (at least {CLEAR:.0%} probability), and "
        f"{_subject(units, others, first=False)} clearly {other_side} it."
    )


def _subject(units: Units, names: Sequence[str], first: bool = True) -> str:
    """Such as ``Hospitals A and B are``, ``12 hospitals are`` or ``none is``."""
    if not names:
        return "none is"
    if len(names) > _MOST_NAMED:
        return f"{len(names):,} {units.nouns} are"
    noun, verb = (units.noun, "is") if len(names) == 1 else (units.nouns, "are")
    prefix = f"{noun.capitalize() if first else noun} " if all(map(_CODE.fullmatch, names)) else ""
    return f"{prefix}{listing(names)} {verb}"


def _outliers(units: Units, fit: Fit, rows: Sequence[Row]) -> str:
    if "p_outlier" not in rows[0] or fit.priors.get("outlier_share", 0) >= _RARE:
        return ""
    ordered = sorted(rows, key=lambda row: -row["p_outlier"].value)
    found, likeliest = [row for row in ordered if row["p_outlier"].value >= PROBABLE], ordered[0]
    if likeliest["p_outlier"].value < _POSSIBLE:
        return f"No {units.noun} is likely to be an outlier."
    if not found:
        before = "" if fit.own else f", against {100 * fit.priors['outlier_share']:g}% before the data"
        return (
            f"{_subject(units, [likeliest['unit']])} possibly an outlier ({likeliest['p_outlier']} probability"
            f"{before}), with {_counts(units, likeliest)}; a wider spread among all the {units.nouns} could also "
            "explain that."
        )
    if len(found) == 1:
        (row,) = found
        return (
            f"{_subject(units, [row['unit']])} probably an outlier ({row['p_outlier']} probability), with "
            f"{_counts(units, row)}."
        )
    named = listing(f"{row['unit']} ({row['p_outlier']})" for row in found[:_MOST_NAMED])
    which = f"of which the {_MOST_NAMED} most probable are" if len(found) > _MOST_NAMED else "namely"
    return f"There are {len(found):,} probable outliers, {which} {named}."


def _counts(units: Units, row: Row) -> str:
    events = f"{row['events']:,} event{'' if row['events'] == 1 else 's'}"
    out_of = f" in {row['total']:,}" if units.binomial else ""
    return f"{events}{out_of} where {row['expected']:,.1f} would be typical"
