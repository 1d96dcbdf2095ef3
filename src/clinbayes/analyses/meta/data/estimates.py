"""Estimates as a paper gives them: ratios or differences, with a standard error, a variance or confidence limits."""

import re

import numpy as np

from clinbayes.analyses.meta.data import arms
from clinbayes.analyses.meta.data.layouts import WITH_LIMITS, Layout
from clinbayes.analyses.meta.data.records import MetaRequest
from clinbayes.analyses.meta.data.table import StudyTable, rounding
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import effects
from clinbayes.tables.measures import MEASURES, RATIOS, measure_named
from clinbayes.workflow import slips

_SE_TOLERANCE = 0.25  # of the larger standard error, which leaves room for limits from Student's t or an exact method
_LARGEST_LOG_RATIO = 20


def read(
    table: StudyTable, layout: Layout, request: MetaRequest, stated: str, notes: list[str]
) -> tuple[effects.Effects, str, Array]:
    """The effects, their measure if it is known, and how far rounding may have moved each estimate."""
    header, y = table.header("estimate"), table.numbers("estimate")
    measure, named_scale = _measure(table, request, stated)
    level = _level(table, request)
    se = None if layout is WITH_LIMITS else _standard_errors(table, layout)
    ratios = measure in RATIOS and (request.scale or named_scale or _scale(table, y, se, level)) == "ratio"
    if ratios:
        for role in layout.roles if se is None else ["estimate"]:
            advice = "Give a value that was rounded to 0 more decimals; for logarithms, add --scale log"
            table.refuse(table.numbers(role) <= 0, role, f"is not a ratio, which is above 0. {advice}")
    if measure in RATIOS:
        notes.append(f"The column {header!r} is read as {'' if ratios else 'log '}{MEASURES[measure]}s.")
    if se is None:
        se = _from_limits(table, ratios, level)
    if not measure and named_scale != "log" and _could_be_ratios(y, se, layout is WITH_LIMITS):
        raise InputError(
            f"{table.name}: the values in {header!r} could be ratios, where no effect is 1, or differences, where it "
            "is 0. Say which with --measure: or, rr, hr or irr for ratios; md, smd or rd for differences."
        )
    if layout is not WITH_LIMITS:
        se = against_limits(table, layout.roles[1], se, ratios, level, request, notes)
    slack = rounding(y) / y if ratios else rounding(y)
    y = np.log(y) if ratios else y
    _require_plausible(table, y, measure)
    return effects.Effects(y, se), measure, slack


def doubts(table: StudyTable, measure: str, request: MetaRequest) -> list[str]:
    """A concern if nothing but their header says that the estimates are logarithms, and they look like ratios."""
    header = table.header("estimate")
    if measure not in RATIOS or request.scale or table.has("lower") or measure_named(header)[1] != "log":
        return []
    return slips.ratios_as_logs(table.numbers("estimate"), header)


def _measure(table: StudyTable, request: MetaRequest, stated: str) -> tuple[str, str]:
    """The measure, and the scale that the header names."""
    header = table.header("estimate")
    named, scale = measure_named(header)
    named = named or stated
    if request.measure and named and request.measure != named:
        raise InputError(
            f"{table.name}: the column {header!r} holds {named}, not {request.measure}. Leave out --measure."
        )
    measure = request.measure or named
    if request.scale and measure not in RATIOS:
        raise InputError("--scale is for ratios. Say which with --measure or, rr, hr or irr.")
    return measure, scale


def _level(table: StudyTable, request: MetaRequest) -> float:
    """The level of the confidence limits, which their header or cells may state."""
    if not table.has("lower", "upper"):
        request.forbid(f"{table.name} has no confidence limits.", "ci_level")
        return 0.95
    header = table.header("lower")
    stated = {*re.findall(r"(?<![\d.])(80|85|90|95|97\.5|99)(?![\d.])(?=\W*ci|\s*%|\W*$|\W*lo)", header.lower())}
    in_cells = (
        re.findall(r"(\d\d) ?%", " ".join(table.sheet.text(table.key("lower")))) if "lower" in table.derived else []
    )
    levels = {float(level) / 100 for level in (*stated, *in_cells)}
    if len(levels) > 1:
        raise InputError(f"{table.name}: {header!r} has intervals of several levels. Give them all at one level.")
    if levels and request.ci_level and abs(request.ci_level - min(levels)) > 1e-9:
        raise InputError(f"{table.name}: {header!r} names a {100 * min(levels):g}% interval. Leave out --ci-level.")
    return request.ci_level or min(levels, default=0.95)


def _standard_errors(table: StudyTable, layout: Layout) -> Array:
    spread = arms.validated(table, layout.roles[1:])[0]
    return np.sqrt(spread) if layout.roles[1] == "variance" else spread


def check_variances(table: StudyTable) -> None:
    """Refuse a variance that is not the square of the standard error beside it."""
    se, variance = table.readable("se"), table.readable("variance")
    slack = rounding(variance)
    beyond = np.fmax(np.sqrt(variance - slack) - se, se - np.sqrt(variance + slack)) - rounding(se)
    problem = "is not the square of the standard error. Correct it, or choose the standard errors with --use se"
    table.refuse((variance > 0) & (beyond > 0.1 * se), "variance", problem)


def _require_plausible(table: StudyTable, y: Array, measure: str) -> None:
    if measure in RATIOS:
        problem = "is too extreme for a ratio or its logarithm. Check it and --scale"
        table.refuse(np.abs(y) > _LARGEST_LOG_RATIO, "estimate", problem)
    if measure == "rd":
        table.refuse(np.abs(y) > 1, "estimate", "is not a difference of risks. Write 0.05 for 5 percentage points")


def _could_be_ratios(y: Array, se: Array, limits: bool) -> bool:
    """Ratios are mostly given with limits, so beside standard errors only values close to 1 are suspect."""
    return bool((y > 1.6 * se).all() and abs(np.log(np.median(y))) < np.log(10 if limits else 2))


def _limits(table: StudyTable) -> Array:
    return np.array([table.readable("lower"), table.readable("upper")])


def _scale(table: StudyTable, y: Array, se: Array | None, level: float) -> str:
    """Whether a column of a ratio measure holds the ratios or their logarithms, where its header does not say."""
    limits = _limits(table)
    if (y < 0).any() or (limits < 0).any():
        return "log"
    if se is None:
        return "ratio"
    as_given, logged = (effects.from_interval(y, pair[0], pair[1], level).se for pair in (limits, np.log(limits)))
    # Each reading has its own middle of the interval, and its own standard error.
    misfit = {
        "log": min(
            np.nansum(np.abs(y - limits.mean(axis=0)) + np.abs(as_given - se)),
            np.nansum(np.abs(y - np.log(limits).mean(axis=0)) + np.abs(logged - se)),
        ),
        "ratio": np.nansum(
            np.abs(y - np.sqrt(limits.prod(axis=0))) + np.fmin(np.abs(logged - se), np.abs(logged * y - se))
        ),
    }
    if misfit["log"] != misfit["ratio"]:
        return min(misfit, key=misfit.__getitem__)
    raise InputError(
        f"{table.name}: no value in {table.header('estimate')!r} is negative, so they could be ratios or their "
        "logarithms. Say which with --scale ratio or --scale log. The standard errors are on the log scale either way."
    )


def against_limits(
    table: StudyTable, role: str, se: Array, ratios: bool, level: float, request: MetaRequest, notes: list[str]
) -> Array:
    """Standard errors on the analysis scale, checked against the limits beside them."""
    if not (table.has("lower") or table.has("upper")):
        notes += [f"The column {table.header(role)!r} is taken to be on the log scale."] * ratios
        return se
    y, limits = table.numbers("estimate"), _limits(table)
    limits[:, limits[0] == limits[1]] = np.nan  # filler
    slack = rounding(limits)
    off_centre = [np.nansum(np.abs(y - pair.mean(axis=0))) for pair in (limits, np.log(limits))]
    if ratios or (not (limits <= 0).any() and off_centre[1] < off_centre[0]):
        limits, slack = np.log(limits), slack / limits
    centre = np.log(y) if ratios else y
    alone = np.isnan(limits)  # One limit is enough, as the other mirrors it.
    limits, slack = np.where(alone, 2 * centre - limits[::-1], limits), np.where(alone, 3 * slack[::-1], slack)
    implied = effects.from_interval(y, limits[0], limits[1], level).se
    se_slack = rounding(table.numbers(role)) / (2 * se if role == "variance" else 1)
    if ratios:
        of_ratio = np.nansum(np.abs(se / y - implied)) < np.nansum(np.abs(se - implied))
        scale = "the ratio, as its limits show, and is converted" if of_ratio else "the log ratio"
        notes.append(f"The column {table.header(role)!r} is on the scale of {scale}.")
        se, se_slack = (se / y, se_slack / y) if of_ratio else (se, se_slack)
    if request.use != "se":
        allowed = _SE_TOLERANCE * np.fmax(se, implied) + se_slack + slack.sum(axis=0) / 3
        advice = "Correct one, or choose with --use limits or --use se"
        table.refuse(np.abs(se - implied) > allowed, role, f"does not agree with the row's confidence limits. {advice}")
        outside = (centre < limits[0] - slack[0]) | (centre > limits[1] + slack[1])
        table.refuse(outside, "estimate", "is outside its confidence interval. Correct one, or add --use se")
    return se


def _from_limits(table: StudyTable, ratios: bool, level: float) -> Array:
    values = np.array([table.numbers(role) for role in WITH_LIMITS.roles])
    y, lower, upper = np.log(values) if ratios else values
    table.refuse(lower >= upper, "lower", "is not below the upper limit. Correct one of them")
    table.refuse((y < lower) | (y > upper), "estimate", "is outside its confidence interval. Correct one of them")
    # An estimate sits midway, give or take the rounding of all three and an exact method's skew.
    slack = np.array([1, 0.5, 0.5]) @ (rounding(values) / values if ratios else rounding(values))
    skew_allowed = 0.12
    if not ratios and (values > 0).all():
        as_given, logged = (np.mean(np.abs(x[0] - (x[1] + x[2]) / 2) / (x[2] - x[1])) for x in (values, np.log(values)))
        skew_allowed = 0.02 if as_given > 0.02 + 3 * logged else skew_allowed  # They look like ratios.
    lopsided = np.abs(y - (lower + upper) / 2) > skew_allowed * (upper - lower) + slack
    fix = "For logarithms, add --scale log" if ratios else "For ratios, add --measure or, rr, hr or irr"
    table.refuse(
        lopsided, "estimate", f"is far from the middle of its interval. Check all three for a typing slip. {fix}"
    )
    return effects.from_interval(y, lower, upper, level).se
