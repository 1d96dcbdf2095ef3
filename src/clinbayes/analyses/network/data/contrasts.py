"""Estimates as normal arms.

Contrasts are differences between independent arms, so a study's contrasts and their covariance are the same data as
arms with suitable variances at an arbitrary level. One model then serves both.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from clinbayes.analyses.network.data.columns import ArmColumns
from clinbayes.analyses.network.data.entries import Listed, ListedArm, refuse
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import Sheet, effects
from clinbayes.tables.cells import quote
from clinbayes.tables.measures import MEASURES, RATIOS, measure_named
from clinbayes.workflow import slips

_LARGEST_LOG_RATIO = 20
_SKEW = 0.15  # of an interval's width: how far from its middle rounding and exact methods can put an estimate
_DISAGREEMENT = 0.5  # of a standard error, between a study's contrast and the sum of its others


class Asked(NamedTuple):
    """What the user said of the estimates."""

    measure: str | None
    scale: str | None
    correlation: float | None


class _Contrast(NamedTuple):
    """Of the arm at one place in its study against the arm at another."""

    entry: ListedArm
    arm: int
    against: int
    estimate: float
    variance: float


class Converted(NamedTuple):
    """Studies whose every arm has an ``estimate`` and an ``se``, and whether only their differences are data."""

    studies: Listed
    measure: str
    relative: bool
    notes: list[str]


def as_arms(sheet: Sheet, layout: ArmColumns, studies: Listed, asked: Asked) -> Converted:
    """From a row for each arm, for each contrast against a baseline arm, or for each pair of arms."""
    keys = {**layout.arms[-1], **layout.shared}
    everyone = [entry for entries in studies.values() for entry in entries]
    measure, ratios = _scale(sheet, keys["estimate"], everyone, asked)
    notes = [f"The estimates are read as {'' if ratios else 'log '}{MEASURES[measure]}s."] if measure in RATIOS else []
    if ratios and "lower" not in keys:
        notes.append("Their standard errors are taken to be on the log scale.")
    studies = {
        label: [_on_scale(sheet, keys, entry, ratios, measure) for entry in entries]
        for label, entries in studies.items()
    }
    if layout.form == "pairs":
        first, second = (quote(sheet.header(each["treatment"])) for each in layout.arms)
        notes.append(f"Each estimate is of {first} against {second}.")
    elif layout.has_means(sheet) or not _has_baselines(studies):
        for entry in (entry for entries in studies.values() for entry in entries):
            _require_error(sheet, keys, entry)
        return Converted(studies, measure, False, notes)
    gather = _of_pairs if layout.form == "pairs" else _of_baseline
    found = {
        label: _as_arms(sheet, keys, *gather(sheet, keys, entries), asked.correlation)
        for label, entries in studies.items()
    }
    return Converted(found, measure, True, notes)


def doubts(sheet: Sheet, layout: ArmColumns, measure: str, asked: Asked) -> list[str]:
    """A concern if nothing but their header says that the estimates are logarithms, and they look like ratios."""
    columns = [keys for keys in (layout.shared, *layout.arms) if "estimate" in keys]
    header = sheet.header(columns[-1]["estimate"])
    if measure not in RATIOS or asked.scale or "lower" in columns[-1] or measure_named(header)[1] != "log":
        return []
    values = np.concatenate([sheet.numbers(keys["estimate"]) for keys in columns])
    return slips.ratios_as_logs(values[~np.isnan(values)], header)


def _scale(sheet: Sheet, key: str, entries: Sequence[ListedArm], asked: Asked) -> tuple[str, bool]:
    """The measure, and whether the estimates are ratios that still need their logarithms taken."""
    header = sheet.header(key)
    named, scale = measure_named(header)
    if asked.measure and named and asked.measure != named:
        raise InputError(f"{sheet.name}: the column {quote(header)} holds {named}. Leave out --measure.")
    measure = asked.measure or named
    if asked.scale and measure not in RATIOS:
        raise InputError("--scale is for ratios. Say which with --measure or, rr, hr or irr.")
    values = np.array([entry.values.get(role, np.nan) for entry in entries for role in ("estimate", "lower")])
    positive = not (values <= 0).any()
    if measure in RATIOS:
        scale = asked.scale or scale or ("log" if not positive else "ratio" if "lower" in entries[-1].values else "")
        if not scale:
            raise InputError(
                f"{sheet.name}: no value in {quote(header)} is negative, so they could be ratios or their logarithms. "
                "Say which with --scale ratio or --scale log."
            )
    elif not measure and not scale and "mean" not in header.lower() and positive and 0.3 < np.nanmedian(values) < 3:
        raise InputError(
            f"{sheet.name}: the values in {quote(header)} could be ratios, where no effect is 1, or differences, where "
            "it is 0. Say which with --measure: or, rr, hr or irr for ratios; md or smd for differences."
        )
    return measure or "md" * ("mean" in header.lower()), measure in RATIOS and scale == "ratio"


def _on_scale(sheet: Sheet, keys: dict[str, str], entry: ListedArm, ratios: bool, measure: str) -> ListedArm:
    """With an ``estimate`` and an ``se`` on the analysis scale. Either may be NaN."""
    values = {"estimate": np.nan, "se": np.nan} | entry.values
    for role in ("estimate", "lower", "upper") if ratios else ():
        if values.get(role, 1) <= 0:
            refuse(sheet, entry, keys[role], "is not a ratio, which is above 0. For logarithms, add --scale log")
        values |= {role: np.log(values[role])} if role in values else {}
    if measure in RATIOS and abs(values["estimate"]) > _LARGEST_LOG_RATIO:
        refuse(sheet, entry, keys["estimate"], "is too extreme for a ratio or its logarithm. Check it and --scale")
    if "variance" in values:
        values["se"] = values["variance"] ** 0.5
    elif "lower" in values and not values["lower"] == values["upper"] == values["estimate"] == 0:
        estimate, lower, upper = (values[role] for role in ("estimate", "lower", "upper"))
        if lower >= upper or abs(estimate - (lower + upper) / 2) > _SKEW * (upper - lower):
            fix = "" if measure in RATIOS else ". For ratios, add --measure or, rr, hr or irr"
            refuse(sheet, entry, keys["estimate"], f"is far from the middle of its interval. Check all three{fix}")
        values["se"] = float(effects.from_interval(estimate, lower, upper, _level(sheet.header(keys["lower"]))).se)
    return entry._replace(values=values)


def _level(header: str) -> float:
    return next((level / 100 for level in (80, 90, 99) if str(level) in header), 0.95)


def _has_baselines(studies: Listed) -> bool:
    """A baseline arm has an empty estimate or, if every study has one such, an estimate of no effect."""
    estimates = [[entry.values["estimate"] for entry in entries] for entries in studies.values()]
    return all(0 in each for each in estimates) or any(np.isnan(each).any() for each in estimates)


def _require_error(sheet: Sheet, keys: dict[str, str], entry: ListedArm) -> None:
    if np.isnan(entry.values["estimate"] + entry.values["se"]):
        problem = f"is in a row whose arm on {quote(entry.treatment)} lacks a result or its standard error"
        refuse(sheet, entry, keys["estimate"], f"{problem}. Fill that in, or remove the arm")


def _of_baseline(
    sheet: Sheet, keys: dict[str, str], entries: list[ListedArm]
) -> tuple[list[ListedArm], list[_Contrast], float]:
    """The arms, their contrasts, and the baseline arm's variance if that is given."""
    estimates, errors = np.array([(entry.values["estimate"], entry.values["se"]) for entry in entries]).T
    empty = np.isnan(estimates)
    places = np.flatnonzero(empty if empty.any() else estimates == 0)
    if len(places) > 1 and not empty.any() and np.isnan(errors[places]).any():
        places = places[np.isnan(errors[places])]
    if len(places) != 1:
        problem = f"is in a study with {len(places)} baseline arms. Leave the estimate empty in exactly one of its arms"
        refuse(sheet, entries[places[-1] if len(places) else 0], keys["estimate"], problem)
    base, contrasts = int(places[0]), []
    for place, entry in enumerate(entries):
        if place != base:
            _require_error(sheet, keys, entry)
            contrasts.append(_Contrast(entry, place, base, estimates[place], errors[place] ** 2))
    return entries, contrasts, np.fmax(errors[base] ** 2, _covariance(entries))


def _of_pairs(
    sheet: Sheet, keys: dict[str, str], entries: list[ListedArm]
) -> tuple[list[ListedArm], list[_Contrast], float]:
    arms = {entry.treatment: entry for entry in entries}
    places = {name: place for place, name in enumerate(arms)}
    contrasts: list[_Contrast] = []
    for first, second in zip(entries[::2], entries[1::2], strict=True):
        pair = places[first.treatment], places[second.treatment]
        if pair[0] == pair[1] or set(pair) in ({each.arm, each.against} for each in contrasts):
            problem = "repeats a treatment or a comparison of its study. Choose rows with --where, or relabel a study"
            refuse(sheet, first, keys["treatment"], problem)
        contrasts.append(_Contrast(first, *pair, first.values["estimate"], first.values["se"] ** 2))
    return list(arms.values()), contrasts, _covariance(entries)


def _covariance(entries: Sequence[ListedArm]) -> float:
    return float(np.fmax.reduce([entry.values.get("covariance", np.nan) for entry in entries]))


def _as_arms(
    sheet: Sheet,
    keys: dict[str, str],
    arms: list[ListedArm],
    contrasts: list[_Contrast],
    covariance: float,
    correlation: float | None,
) -> list[ListedArm]:
    if len(arms) == 2:
        estimates = np.zeros(2)
        estimates[contrasts[0].arm] = contrasts[0].estimate
        variances = np.full(2, contrasts[0].variance / 2)
    else:
        signs = np.array([np.eye(len(arms))[each.arm] - np.eye(len(arms))[each.against] for each in contrasts])
        variances = _variances(sheet, keys, signs, contrasts, covariance, correlation)
        seen, errors = np.array([(each.estimate, each.variance**0.5) for each in contrasts]).T
        estimates = np.linalg.lstsq(signs / errors[:, None], seen / errors)[0]
        if (gaps := np.abs(signs @ estimates - seen) / errors).max() > _DISAGREEMENT:
            problem = "does not follow from its study's other contrasts. Check their signs and their order"
            refuse(sheet, contrasts[gaps.argmax()].entry, keys["estimate"], problem)
    levels = zip(arms, estimates - estimates.mean(), np.sqrt(variances), strict=True)
    return [arm._replace(values={"estimate": estimate, "se": se}) for arm, estimate, se in levels]


def _variances(
    sheet: Sheet,
    keys: dict[str, str],
    signs: Array,
    contrasts: list[_Contrast],
    covariance: float,
    correlation: float | None,
) -> Array:
    """Each contrast's variance is the sum of its arms'. All pairs, or one arm's variance, then give every arm's."""
    sums, known, last = np.abs(signs), np.array([each.variance for each in contrasts]), contrasts[-1].entry
    if np.linalg.matrix_rank(sums) == sums.shape[1]:
        variances = np.linalg.lstsq(sums, known)[0]
    elif not (in_all := sums.all(axis=0)).any():
        refuse(sheet, last, keys["estimate"], "is in a study whose contrasts share no arm. Add its other contrasts")
    else:
        if np.isnan(covariance) and correlation is None:
            problem = (
                "is in a study of more than two arms, whose contrasts are correlated. Give the baseline arm's own "
                "standard error in its row, its variance in a column 'covariance', or every pair of arms. Or assume a "
                "correlation, as in --contrast-correlation 0.5, which holds for arms of equal size"
            )
            refuse(sheet, last, keys["estimate"], problem)
        if np.isnan(covariance):
            products = np.mean([np.sqrt(a * b) for a, b in combinations(known, 2)])
            covariance = min((correlation or 0) * products, 0.95 * known.min())
        variances = np.where(in_all, covariance, (known - covariance) @ sums)
    if (variances <= 0).any():
        problem = "is in a study whose standard errors leave one of its arms no variance. Check them and any covariance"
        refuse(sheet, last, keys["estimate"], problem)
    return variances
