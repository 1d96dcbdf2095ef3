"""From a table to validated studies."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from clinbayes.analyses.meta import revman
from clinbayes.analyses.meta.columns import LABELS, LAYOUTS, LOG_NAMES, RATIO_NAMES, ROLES, both
from clinbayes.analyses.meta.studies import FORMULAS, MEASURES, RATIOS, Studies
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.text import listing
from clinbayes.tables import Sheet, Source, effects, read_table
from clinbayes.tables.counts import MAX_TOTAL
from clinbayes.tables.sheet import fold

MAX_STUDIES = 50_000
_MODEL = re.compile(r"((random|fixed|common|equal)[ -]effects?( model)?|[rfec]e model|pooled .*)( ?\(.*)?", re.I)


def read(
    source: Source,
    columns: Mapping[str, str],
    sheet_name: str | None,
    analysis: str | None,
    also: Sequence[str],
    measure: str | None,
    scale: str | None,
    ci_level: float,
) -> tuple[Studies, revman.Chosen]:
    """The studies, and their rows of the table. Those are complete in the further columns named in ``also``."""
    if measure not in (None, *MEASURES):
        raise InputError(f"The measure is {listing(MEASURES, 'or')}, not {measure!r}.")
    if scale not in (None, "log", "ratio"):
        raise InputError(f"The scale of the estimates is log or ratio, not {scale!r}.")
    by_subgroup = "subgroup" in map(fold, also)
    table = read_table(source, ROLES, columns, sheet_name)
    export = revman.choose(table, analysis, by_subgroup)
    chosen = export or revman.Chosen(table)
    table, notes = chosen.sheet, list(chosen.notes)
    label = _label_column(table)
    if label:
        table = table.without_totals(label)
        pooled = np.array([bool(_MODEL.fullmatch(text)) for text in table.text(label)], bool)
        notes += [f"Row {table.rows[i]} is left out: it is a pooled row." for i in np.flatnonzero(pooled)]
        table = table.where(~pooled)
    form, roles = _layout(table, columns, measure, filler=bool(export))
    if export:
        sizes = [role for role in roles if role.startswith(("total", "sd", "se", "variance"))]
        empty = np.any([table.numbers(role) == 0 for role in sizes], axis=0) if sizes else np.zeros(len(table), bool)
        notes += [f"Row {table.rows[i]} is left out: RevMan has no usable data in it." for i in np.flatnonzero(empty)]
        table = table.where(~empty)
    elif sizes := [role for role in roles if role.startswith(("events", "nonevents", "total"))]:
        table = table.without_sums(label, *sizes)
    table = table.complete(*roles, *(key for key in also if not (chosen.subgroups and fold(key) == "subgroup")))
    if not 0 < len(table) <= MAX_STUDIES:
        raise InputError(f"{table.name} has {len(table):,} studies. A meta-analysis takes 1 to {MAX_STUDIES:,}.")

    if renamed := [f"{table.header(role)!r} as {role}" for role in roles if table.header(role) != role]:
        notes.append(f"Columns read: {listing(renamed)}.")
    with np.errstate(all="ignore"):
        if form == "estimates":
            arms = np.empty((0, len(table)))
            found, measure = _estimates(table, roles, measure or chosen.measure, scale, ci_level, notes)
        else:
            arms = _arms(table, form, roles)
            measure = measure or _own_measure(table, form, arms, chosen.measure)
            found = FORMULAS[form][measure](*arms)
            if table.has("estimate") and not export:
                notes.append(
                    "Effects are computed from the arms. To pool a column of estimates: --column estimate=NAME."
                )
        odd = ~((found.se > 1e-30) & (np.abs(found.estimate) + found.se < 1e30))
        odd |= found.se < 1e-7 * max(found.se.max(), np.ptp(found.estimate), 1e-5 * np.abs(found.estimate).max())
    table.refuse(odd, roles[1], "gives a standard error out of all proportion to the data. Check values and units")
    labels = _labels(table, label, notes)
    studies = Studies(
        labels, found.estimate, found.se, np.broadcast_to(found.corrected, len(table)), arms, form, measure
    )
    return studies, replace(chosen, sheet=table, notes=tuple(notes))


def _label_column(table: Sheet) -> str | None:
    for key in ("study", *LABELS):
        if table.has(key):
            return key
    first = table.headers[0]
    wordy = sum(any(map(str.isalpha, text)) and len(text) > 2 for text in table.text(first)) > len(table) / 2
    return first if wordy and fold(first) not in {fold(name) for names in ROLES.values() for name in names} else None


def _labels(table: Sheet, key: str | None, notes: list[str]) -> list[str]:
    texts = table.text(key) if key else [""] * len(table)
    if key in ("author", "authors") and table.has("year"):
        texts = [f"{text} {year}".strip() for text, year in zip(texts, table.text("year"), strict=True)]
    repeated = {text for text, count in Counter(texts).items() if text and count > 1}
    if repeated:
        notes.append(f"Rows that share a label are taken as independent studies: {listing(sorted(repeated))}.")
    return [
        f"{text} (row {row})" if text in repeated else text or f"Row {row}"
        for text, row in zip(texts, table.rows, strict=True)
    ]


def _layout(table: Sheet, columns: Mapping[str, str], measure: str | None, filler: bool) -> tuple[str, tuple[str, ...]]:
    """Of the layouts that the table has, the one that uses the columns asked for and gives the measure."""
    asked = {fold(role) for role in columns}
    ranked = sorted(LAYOUTS, key=lambda layout: -len(asked.intersection(map(fold, layout[1]))) if asked else 0)
    present = [(form, roles) for form, roles in ranked if table.has(*roles)]
    if not present:
        form, roles = max(ranked[::-1], key=lambda layout: sum(map(table.has, layout[1])) - len(layout[1]) / 9)
        if form == "estimates":
            raise InputError(
                f"{table.name} has the columns {listing(map(repr, table.headers[:40]))}. Say which is which with "
                "--column ROLE=NAME. Give estimate with se (a standard error), with variance, or with lower and upper "
                f"(two columns); or {listing(both('events', 'total'))}; "
                "or each arm's mean, sd and total, or events and time."
            )
        table.require(*roles)

    def filled(roles: Sequence[str]) -> bool:
        telling = [role for role in roles if not role.startswith(("total", "mean", "estimate", "o_"))]
        try:
            return any((np.abs(table.numbers(role)) > 0).any() for role in telling)
        except InputError:  # which matters only if this layout is chosen
            return True

    if len(present) > 1:
        # RevMan fills the columns that an analysis does not use with zeros, and all events may truly be zero.
        with_totals = [layout for layout in present if filler and layout[0] == "counts"]
        present = [layout for layout in present if filled(layout[1])] or with_totals or present
        if filler and present[0][0] == "counts" and table.has("o_minus_e", "variance") and filled(["variance"]):
            present = present if measure in FORMULAS["counts"] else [LAYOUTS[4]]
    for form, roles in present[:1] if filler else present:
        if measure is None or form == "estimates" or measure in FORMULAS[form]:
            return form, roles
    form = present[0][0]
    raise InputError(f"{table.name} holds {form}, which give {listing(FORMULAS[form], 'or')}, not {measure}.")


def _arms(table: Sheet, form: str, roles: Sequence[str]) -> Array:
    arms = np.array([(table.counts if "events" in r or "total" in r else table.numbers)(r) for r in roles])
    for role, values in zip(roles, arms, strict=True):
        if role.startswith(("sd", "time", "total")):
            table.refuse(values <= 0, role, "must be above 0. If it is missing, leave the cell empty")
        if role.startswith(("events", "nonevents", "total")):
            table.refuse(values > MAX_TOTAL, role, f"is over the largest count allowed, {MAX_TOTAL:,}")
        if form == "means" and role.startswith("total"):
            table.refuse(values < 2, role, "is too few patients to have a standard deviation. Correct it")
    if form == "counts":
        for events, second in ((0, 1), (2, 3)):
            if roles[second].startswith("nonevents"):
                arms[second] += arms[events]
                table.refuse(arms[second] == 0, roles[second], "leaves the arm with no patients. Correct the counts")
            table.refuse(arms[events] > arms[second], roles[events], "is more than the arm's total. Correct one")
    return arms


def _own_measure(table: Sheet, form: str, arms: Array, stated: str) -> str:
    """The measure that the table states, or that reproduces its own estimates, or else the form's default."""
    if stated in FORMULAS[form]:
        return stated
    gaps = dict.fromkeys(FORMULAS[form], 0.02)
    for key in filter(table.has, ("yi", "TE", "Mean", *RATIO_NAMES)):
        try:
            theirs = table.numbers(key)
        except InputError:
            continue
        for measure, formula in FORMULAS[form].items():
            ours = formula(*arms)
            for candidate in (theirs, np.log(theirs)) if measure in RATIOS and theirs.any() else (theirs,):
                gap = np.sort(np.abs(candidate - ours.estimate) / ours.se)[len(theirs) // 2]
                gaps[measure] = np.fmin(gaps[measure], gap)
    return min(gaps, key=gaps.__getitem__)


def _estimates(
    table: Sheet, roles: Sequence[str], measure: str, scale: str | None, level: float, notes: list[str]
) -> tuple[effects.Effects, str]:
    y, spread = table.numbers(roles[0]), table.numbers(roles[1])
    if roles[1] != "lower":
        table.refuse(spread <= 0, roles[1], "must be above 0. If it is missing, leave the cell empty")
    if roles[0] == "o_minus_e":
        measure = measure or "hr"
        notes.append(f"Each log {MEASURES[measure]} is O−E over its variance.")
        return effects.Effects(y / spread, spread**-0.5), measure
    header = table.header("estimate")
    named = (RATIO_NAMES | LOG_NAMES).get(fold(header), "")
    if measure and named and measure != named:
        raise InputError(f"{table.name}: the column {header!r} holds {named}, not {measure}. Leave out --measure.")
    measure, se = measure or named, np.sqrt(spread) if roles[1] == "variance" else spread
    if roles[1] == "se" and table.has("variance") and (other := table.numbers("variance")).any():
        problem = "is not the square of the standard error. Correct it, or remove one of the two columns"
        table.refuse(np.abs(np.sqrt(other) - se) > 0.25 * se + 0.03 * se.max(), "variance", problem)
    if scale and measure not in RATIOS:
        raise InputError("--scale is for ratios. Say which with --measure or, rr, hr or irr.")
    ratios = (
        measure in RATIOS and (scale or _scale(table, header, y, se if roles[1] != "lower" else None, level)) == "ratio"
    )
    values = [y, *(map(table.numbers, roles[1:]) if roles[1] == "lower" else ())]
    if ratios:
        for role, column in zip(roles, values, strict=False):
            table.refuse(
                column <= 0,
                role,
                "is not a ratio, which is above 0. Give a value that was rounded to 0 more decimals; "
                "for logarithms, add --scale log",
            )
    if measure in RATIOS:
        beside = "" if roles[1] == "lower" else f", and {table.header(roles[1])!r} is on the log scale"
        notes.append(f"The column {header!r} is read as {'' if ratios else 'log '}{MEASURES[measure]}s{beside}.")
    if roles[1] == "lower":
        se = _from_limits(table, np.array(values), ratios, level)
    if not measure and fold(header) not in LOG_NAMES and _could_be_ratios(y, se, limits=roles[1] == "lower"):
        raise InputError(
            f"{table.name}: the values in {header!r} could be ratios, where no effect is 1, or differences, where it "
            "is 0. Say which with --measure: or, rr, hr or irr for ratios; md, smd or rd for differences."
        )
    y = np.log(y) if ratios else y
    if measure in RATIOS:
        table.refuse(np.abs(y) > 20, "estimate", "is too extreme for a ratio or its logarithm. Check it and --scale")
    if measure == "rd":
        table.refuse(np.abs(y) > 1, "estimate", "is not a difference of risks. Write 0.05 for 5 percentage points")
    return effects.Effects(y, se), measure


def _could_be_ratios(y: Array, se: Array, limits: bool) -> bool:
    """Ratios are mostly given with limits, so beside standard errors only values close to 1 are suspect."""
    return bool((y > 1.6 * se).all() and abs(np.log(np.median(y))) < np.log(10 if limits else 2))


def _scale(table: Sheet, header: str, y: Array, se: Array | None, level: float) -> str:
    """Whether a column of a ratio measure holds the ratios or their logarithms."""
    if fold(header) in RATIO_NAMES:
        return "ratio"
    if fold(header) in LOG_NAMES or (y < 0).any():
        return "log"
    if table.has("lower", "upper"):
        limits = np.array([table.numbers("lower"), table.numbers("upper")])
        if se is None:
            return "log" if (limits < 0).any() else "ratio"
        plain, logged = (
            np.nansum(np.abs(effects.from_interval(y, x[0], x[1], level).se - se)) for x in (limits, np.log(limits))
        )
        if plain != logged:
            return "log" if (limits < 0).any() or plain < logged else "ratio"
    raise InputError(
        f"{table.name}: no value in {header!r} is negative, so they could be ratios or their logarithms. Say which "
        "with --scale ratio or --scale log. The standard errors are on the log scale either way."
    )


def _from_limits(table: Sheet, values: Array, ratios: bool, level: float) -> Array:
    y, lower, upper = np.log(values) if ratios else values
    stated = re.search(r"(?<![\d.])(80|85|90|95|99)(?![\d.])", table.header("lower"))
    if stated and abs(float(stated[1]) - 100 * level) > 1e-6:
        raise InputError(
            f"{table.name}: {table.header('lower')!r} names a {stated[1]}% interval, and the limits are being read as "
            f"{100 * level:g}% ones. Give --ci-level 0.{stated[1]}."
        )
    table.refuse(lower >= upper, "lower", "is not below the upper limit. Correct one of them")
    table.refuse((y < lower) | (y > upper), "estimate", "is outside its confidence interval. Correct one of them")
    # An estimate sits midway, give or take the rounding of all three and an exact method's skew.
    unit = next((10.0**-d for d in range(7) if np.allclose(values, values.round(d), rtol=1e-12, atol=0)), 0)
    rounding = unit / 2 * (1 / values[0] + 0.5 / values[1] + 0.5 / values[2]) if ratios else unit
    mend = "For logarithms, add --scale log" if ratios else "For ratios, add --measure or, rr, hr or irr"
    lopsided = np.abs(y - (lower + upper) / 2) > 0.12 * (upper - lower) + rounding
    if not ratios and (values > 0).all():
        skews = [np.abs(x[0] - (x[1] + x[2]) / 2) / (x[2] - x[1]) for x in (values, np.log(values))]
        if skews[0].mean() > 0.02 + 3 * skews[1].mean():
            lopsided |= np.abs(y - (lower + upper) / 2) > 0.02 * (upper - lower) + rounding
    table.refuse(
        lopsided, "estimate", f"is far from the middle of its interval. Check all three for a typing slip. {mend}"
    )
    return effects.from_interval(y, lower, upper, level).se
