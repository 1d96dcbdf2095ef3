"""Each arm's result on the analysis scale."""

from dataclasses import replace

import numpy as np

from clinbayes.analyses.network.arms import StudyArms
from clinbayes.analyses.network.data.entries import Listed, ListedArm
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables.effects import small_sample_factor
from clinbayes.workflow import slips
from clinbayes.workflow.synthesis import UNIT_OF_RATIOS, Unit, unit_of_estimates, unit_of_means

_LIKELIHOODS = {"counts": "binomial", "rates": "poisson"}
_AS_TEXT = {
    "counts": "{events}/{total}",
    "rates": "{events} in {time} of person-time",
    "means": "{mean} (SD {sd}, n = {total})",
}
_SPREADS = {"se": "SE {se}", "variance": "variance {variance}", "lower": "{lower} to {upper}"}


def uninformative(studies: Listed, form: str, measure: str) -> list[str]:
    """The studies whose likelihood does not depend on the effects."""
    if form not in _LIKELIHOODS:
        return []

    def says_nothing(entries: list[ListedArm]) -> bool:
        everyone = (
            form == "counts" and measure != "rr" and all(e.values["events"] == e.values["total"] for e in entries)
        )
        return everyone or not any(entry.values["events"] for entry in entries)

    silent = [label for label, entries in studies.items() if says_nothing(entries)]
    if len(silent) == len(studies):
        raise InputError("In every study no patient, or every patient, had the event, so there is nothing to compare.")
    return silent


def doubts(studies: Listed, measure: str) -> list[str]:
    """Concerns about arms that have a mean, an sd and a total."""
    study = np.repeat(np.arange(len(studies)), [*map(len, studies.values())])
    entries = [entry for each in studies.values() for entry in each]
    means, sds, sizes = (np.array([entry.values[role] for entry in entries]) for role in ("mean", "sd", "total"))
    return slips.errors_as_sds([*studies], study, means, sds, sizes, measure == "smd")


def as_text(entries: list[ListedArm], form: str) -> str:
    """A study's results as the table gave them, for a reader to check."""
    if form == "pairs":
        pairs = zip(entries[::2], entries[1::2], strict=True)
        return "; ".join(f"{one.treatment} against {other.treatment}: {_result(one, form)}" for one, other in pairs)
    return "; ".join(f"{entry.treatment}: {_result(entry, form)}" for entry in entries)


def _result(entry: ListedArm, form: str) -> str:
    values = {role: f"{value:,.0f}" if value % 1 == 0 else f"{value:,.6g}" for role, value in entry.values.items()}
    known = {role for role, value in entry.values.items() if not np.isnan(value)}
    if form in _AS_TEXT:
        return _AS_TEXT[form].format(**values)
    spread = [text.format(**values) for role, text in _SPREADS.items() if role in known]
    return (values["estimate"] if "estimate" in known else "baseline") + (f" ({spread[0]})" if spread else "")


def as_study_arms(studies: Listed, treatments: list[str], form: str, measure: str, relative: bool) -> StudyArms:
    """The record, with the first treatment as its reference and no moderator."""
    entries = [entry for each in studies.values() for entry in each]
    study = np.repeat(np.arange(len(studies)), [*map(len, studies.values())])
    treatment = np.array([treatments.index(entry.treatment) for entry in entries])

    def column(role: str, otherwise: float = np.nan) -> Array:
        return np.array([entry.values.get(role, otherwise) for entry in entries], float)

    events, size = column("events", 0), column("time" if form == "rates" else "total")
    offset = np.log(column("time", 1)) if form == "counts" else np.zeros(len(entries))
    if np.isnan(offset).any():
        raise InputError(f"Row {entries[np.isnan(offset).argmax()].row} has no follow-up. Fill it in.")
    sd = column("sd") if form == "means" else column("se") * np.sqrt(size)
    if form in _LIKELIHOODS:
        estimate, se = _crude(events, size, "irr" if form == "rates" else measure)
    elif form != "means":
        estimate, se = column("estimate"), column("se")
    else:
        estimate, se = column("mean"), sd / np.sqrt(size)
    has_sds = bool((size > 1).all() and np.isfinite(sd).all())
    if measure == "smd" and has_sds:
        estimate, se = _standardised(estimate, sd, size, study)
    arms = StudyArms(
        studies=list(studies),
        treatments=treatments,
        study=study,
        treatment=treatment,
        origin=np.arange(len(entries)),
        likelihood=_LIKELIHOODS.get(form, "normal"),
        measure=measure,
        unit=UNIT_OF_RATIOS,
        estimate=estimate - offset,
        se=se,
        events=events,
        size=size,
        offset=offset,
        relative=relative,
        reference=0,
        control=0,
        covariates=np.empty((len(studies), 0)),
    )
    if arms.ratio or measure == "smd":
        return arms
    return replace(arms, unit=unit_of_means(sd, size) if has_sds else _unit(arms))


def _crude(events: Array, size: Array, measure: str) -> tuple[Array, Array]:
    """Each arm's level and its standard error, with half an event added, and half a patient without one."""
    if measure == "irr":
        return np.log((events + 0.5) / size), (events + 0.5) ** -0.5
    risk = (events + 0.5) / (size + 1)
    error, hazard = np.sqrt(risk * (1 - risk) / (size + 1)), -np.log1p(-risk)
    if measure == "rr":
        return np.log(risk), error / risk
    if measure == "hr":
        return np.log(hazard), error / (hazard * (1 - risk))
    return np.log(risk) + hazard, error / (risk * (1 - risk))


def _standardised(means: Array, sds: Array, sizes: Array, study: Array) -> tuple[Array, Array]:
    """In the sd pooled over all of a study's arms. Two arms then differ by Hedges's g, with its usual variance."""
    df, patients = np.bincount(study, sizes - 1)[study], np.bincount(study, sizes)[study]
    pooled = np.sqrt(np.bincount(study, (sizes - 1) * sds**2)[study] / df)
    centred = means - (np.bincount(study, means) / np.bincount(study))[study]
    levels = small_sample_factor(df) * centred / pooled
    return levels, np.sqrt(1 / sizes + levels**2 / patients)


def _unit(arms: StudyArms) -> Unit:
    """The estimates' sd is about the mean of their own comparison, which does not depend on its direction."""
    first, second = arms.pairs
    contrasts = arms.estimate[second] - arms.estimate[first]
    _, comparison = np.unique(
        arms.treatment[first] * len(arms.treatments) + arms.treatment[second], return_inverse=True
    )
    means = np.bincount(comparison, contrasts) / np.bincount(comparison)
    return unit_of_estimates(np.hypot(arms.se[first], arms.se[second]), float((contrasts - means[comparison]).std()))
