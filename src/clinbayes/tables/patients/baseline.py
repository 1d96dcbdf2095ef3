"""What is known of each patient before treatment: covariates, centre, stratum, subgroups and the baseline table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import kinds, terms
from clinbayes.tables.cells import quote, quote_all
from clinbayes.tables.covariates import Block, Coding, DesignMatrix, design
from clinbayes.tables.patients import factors
from clinbayes.tables.patients.record import Factor, Randomised
from clinbayes.tables.patients.request import Request
from clinbayes.tables.patients.rows import SITE
from clinbayes.tables.sheet import Sheet

CODING = Coding(reference="lowest")
MIN_FOR_INDICATOR = 10  # With fewer patients who lack a covariate, their own coefficient costs more than it gains.
IMBALANCE, MOSTLY_MISSING = 1e-3, 0.4  # a p-value, shared among the covariates; and a share of the patients
MAX_DESCRIBED_LEVELS = 50
MAX_NUMBERS_COUNTED = 5  # The baseline table counts each value of a column with so few, such as a stage.


def covariate_terms(sheet: Sheet, request: Request) -> list[terms.Term]:
    """The covariates, without the baseline, which has its own place. Numbered sites are categories."""
    parsed = [term for term in terms.parse(sheet, request.covariates) if not _is_only(term, request.baseline)]
    request.refuse_reuse("covariate", terms.columns(parsed), but=["baseline"])
    if twice := [column for column in request.strata if any(_is_only(term, column) for term in parsed)]:
        raise InputError(f"{quote(twice[0])} is given to --strata, so it cannot be given to --covariate too.")
    sites = kinds.named(terms.columns(parsed), SITE)
    return [
        tuple(replace(each, function=each.function or "factor") if each.column in sites else each for each in term)
        for term in parsed
    ]


def described(sheet: Sheet, request: Request, parsed: Sequence[terms.Term]) -> list[str]:
    """The columns that describe a patient, and not an observation."""
    subgroups = [factors.subgroup_column(sheet, text) for text in request.subgroups]
    request.refuse_reuse("subgroup", subgroups, but=["baseline", "centre"])
    request.refuse_reuse("describe", request.describe, but=["baseline", "centre"])
    own = [column for role, column in request.roles() if role in ("baseline", "centre")]
    return list(dict.fromkeys([*own, *terms.columns(parsed), *request.strata, *subgroups, *request.describe]))


def with_baseline(
    data: Randomised, sheet: Sheet, request: Request, parsed: Sequence[terms.Term], coding: Coding = CODING
) -> Randomised:
    """Add all that is known before treatment, from a sheet with a row for each patient."""
    subgroups = tuple(factors.subgroup(sheet, text) for text in request.subgroups)
    given = _characteristics(sheet, request, parsed, subgroups)
    gaps = {sheet.title(column): sheet.gaps(column) for column in terms.columns(parsed)}
    if data.baseline is not None:
        given, gaps = {data.baseline_name: data.baseline} | given, {data.baseline_name: np.isnan(data.baseline)} | gaps
        data = replace(data, baseline=_filled_baseline(data.baseline, data.baseline_name, sheet.name))
    data = replace(data, covariates=design(sheet, parsed, np.ones(len(sheet)), coding), characteristics=given)
    require_distinct_from_arm(sheet, data.covariates, data.arm.codes, parsed)
    data = _with_indicators(replace(data, concerns=[*data.concerns, *_doubts(data, gaps)]), gaps)
    notes = [
        f"{quote(each.name)} is missing for {factors.patients(unknown)}, whom none of its subgroups includes."
        for each in subgroups
        if (unknown := int((each.codes < 0).sum()))
    ]
    if request.centre:
        centre, on_centres = factors.crossed(sheet, [request.centre], "centres", factors.MAX_CENTRES)
        if len(centre.levels) == len(data):
            raise InputError(f"{sheet.name}: each level of {quote(centre.name)} has one patient. Check --centre.")
        data, notes = replace(data, centre=centre), [*notes, *on_centres]
    if request.strata:
        stratum, on_strata = factors.crossed(sheet, request.strata, "strata", factors.MAX_STRATA)
        if not kinds.splits(sheet, request.arm, request.strata):
            raise InputError(f"{sheet.name}: no stratum of {quote(stratum.name)} holds two arms. Check --strata.")
        data, notes = replace(data, stratum=stratum), [*notes, *on_strata]
    adjusted_for = tuple(_in_words(sheet, term) for term in parsed if not _is_only(term, request.baseline))
    return replace(data, subgroups=subgroups, adjusted_for=adjusted_for, notes=[*data.notes, *notes])


def require_distinct_from_arm(sheet: Sheet, coded: DesignMatrix, arm: Array, parsed: Sequence[terms.Term]) -> None:
    """Refuse covariates that determine the arm."""
    if coded.confounds(arm):
        raise InputError(
            f"{sheet.name}: the arm is determined by {quote_all(terms.columns(parsed))}, so their effects cannot be "
            "told apart. Leave out the covariate that is the arm under another name."
        )


def _doubts(data: Randomised, gaps: Mapping[str, Array]) -> Iterator[str]:
    """Signs that a covariate was measured after randomisation, so that adjusting for it would bias the effect."""
    check = "Adjusting for it is valid only if it was measured before randomisation."
    for name, missing in gaps.items():
        given = data.characteristics.get(name, np.zeros(len(data)))
        columns = given.indicators.T if isinstance(given, Factor) else [given]
        if min(_balance(column, data.arm) for column in (*columns, missing)) < IMBALANCE / len(gaps):
            yield f"{quote(name)} differs between the arms by more than randomisation explains. {check}"
        elif missing.mean() > MOSTLY_MISSING:
            yield f"{quote(name)} is missing for {missing.mean():.0%} of the patients. {check}"


def _balance(values: Array, arm: Factor) -> float:
    """The p-value of a difference between the arms' means, by the chi-squared approximation to their permutation."""
    known = ~np.isnan(values)
    if known.sum() < 2 or not (variance := values[known].var(ddof=1)):
        return 1.0
    sizes, sums = np.bincount(arm.codes[known]), np.bincount(arm.codes[known], values[known] - values[known].mean())
    return float(chdtrc(len(arm.levels) - 1, np.sum(sums**2 / np.maximum(sizes, 1)) / variance))


def _in_words(sheet: Sheet, term: terms.Term) -> str:
    """Such as ``log(dose)``, ``a spline of age`` or ``age × sex``."""

    def of(variable: terms.Variable) -> str:
        name = sheet.title(variable.column)
        if variable.function in terms.LOGS_AND_ROOTS:
            return f"{variable.function}({name})"
        return f"a spline of {name}" if variable.function == "bs" else name

    return " × ".join(map(of, term))


def _is_only(term: terms.Term, column: str) -> bool:
    return term == (terms.Variable(term[0].column),) and term[0].column == column


def _filled_baseline(values: Array, name: str, source: str) -> Array:
    known = values[~np.isnan(values)]
    if np.unique(known).size < 2:
        raise InputError(f"{source}: the baseline {quote(name)} is the same for every patient. Check --baseline.")
    return np.where(np.isnan(values), known.mean(), values)


def _characteristics(
    sheet: Sheet, request: Request, parsed: Sequence[terms.Term], subgroups: Sequence[Factor]
) -> dict[str, Array | Factor]:
    categorical: set[str] = {each.column for term in parsed for each in term if each.function == "factor"}
    categorical |= {*request.strata, *kinds.named(request.describe, SITE)}
    found: dict[str, Array | Factor] = {}
    for column in dict.fromkeys([*terms.columns(parsed), *request.strata, *request.describe]):
        if column == request.baseline:
            continue
        if column not in categorical and sheet.is_numeric(column):
            values = factors.measurements(sheet, column)
            if np.unique(values[~np.isnan(values)]).size > MAX_NUMBERS_COUNTED:
                found[sheet.title(column)] = values
                continue
        found[sheet.title(column)] = categories = factors.factor(sheet, column)
        if column in request.describe and not 1 <= len(categories.levels) <= MAX_DESCRIBED_LEVELS:
            raise InputError(
                f"{sheet.name}: {quote(column)} has {len(categories.levels):,} categories, and the baseline table "
                f"takes 1 to {MAX_DESCRIBED_LEVELS}. Leave it out of --describe."
            )
    for each in subgroups:
        if not isinstance(same := found.get(each.name), Factor) or same.levels != each.levels:
            names = (each.name, f"{each.name} group", f"{each.name} ({' or '.join(each.levels)})")
            found[next((name for name in names if name not in found), names[-1])] = each
    return found


def _with_indicators(data: Randomised, gaps: Mapping[str, Array]) -> Randomised:
    """Give the patients who lack a covariate their own coefficient, if they are many and it is not already implied.

    Randomisation makes this valid whatever the reason for the gaps (White and Thompson, Stat Med 2005;24:993).
    """
    coded, notes = data.covariates, []
    for name, missing in gaps.items():
        if not missing.any():
            continue
        note = f"{quote(name)} is missing for {factors.patients(missing.sum())}. The average of all arms stands in"
        if min((missing & data.analysed).sum(), (~missing & data.analysed).sum()) >= MIN_FOR_INDICATOR:
            wider = _with_column(coded, f"{name}: missing against known", missing)
            if not wider.confounds(data.arm.codes):
                coded, note = wider, f"{note}, with an indicator that it is missing"
        notes.append(f"{note}.")
    return replace(data, covariates=coded, notes=[*data.notes, *notes])


def _with_column(coded: DesignMatrix, label: str, indicator: Array) -> DesignMatrix:
    block = Block((indicator - indicator.mean())[:, None], {label: np.ones(1)}, indicator.astype(float))
    x = np.hstack([coded.x, block.x])
    effects = {name: np.r_[row, 0] for name, row in coded.effects.items()} | {label: np.eye(x.shape[1])[-1]}
    return DesignMatrix(x, effects, (*coded.blocks, block), coded.weights)
