"""What a clinician reads first: the title, the question, the answer, and a table of the main results."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from clinbayes.analyses.meta.result import LIMITS, Result
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.distributions import Summary
from clinbayes.core.settings import Settings
from clinbayes.core.text import capital, number, with_decimals, with_interval
from clinbayes.reports.report import Later, Row, Table
from clinbayes.workflow.quantities import POINTS, Quantity
from clinbayes.workflow.time_to_event import event_of, names_survival

_MEDIAN = "the median over the studies"
_LARGE_I2 = 0.75
MOST_SUBGROUPS = 5  # that the first page lists


class Absolute(NamedTuple):
    """The typical risk or rate on control and, as a median and two limits, that on treatment."""

    noun: str
    control: float
    treated: Sequence[float]
    basis: str

    @property
    def difference(self) -> list[float]:
        return [value - self.control for value in self.treated]


def absolute(studies: Studies, effect: Summary) -> Absolute | None:
    """A ratio's ``effect`` at the median of the control arms or, if that has no events, at all of them together."""
    if not (studies.counted and studies.ratio):
        return None
    events, sizes, is_risk = studies.events[1], studies.sizes[1], studies.counted == "binomial"
    most = 1 if is_risk else np.inf
    control, basis = float(np.median(events / sizes)), _MEDIAN
    if not 0 < control < most:
        control, basis = float(events.sum() / sizes.sum()), "that of all the studies together"
    if not 0 < control < most:
        return None
    logs = np.array([getattr(effect, key) for key in LIMITS])
    treated = expit(logit(control) + logs) if studies.measure == "or" else control * studies.shown(logs)
    return Absolute("risk" if is_risk else "rate", control, np.minimum(treated, most).tolist(), basis)


def counted(studies: Studies) -> str:
    """The number of studies and, if it is known, of patients."""
    patients = f" of {studies.patients:,.0f} patients" if studies.patients else ""
    return _studies(len(studies)) + patients


def _studies(count: int) -> str:
    return f"{count:,} stud{'y' if count == 1 else 'ies'}"


def compares_arms(studies: Studies, settings: Settings) -> bool:
    """Estimates alone may be of an exposure or an experiment, so they have arms only if the user names one."""
    named = settings.treatment_name or settings.control_name
    return not studies.one_arm and studies.measure != "cor" and bool(studies.arms.size or named)


def _with_treatment(studies: Studies, settings: Settings) -> str:
    if compares_arms(studies, settings):
        return f" with {settings.treatment}, compared with {settings.control}"
    return f" with {settings.treatment_name}" if settings.treatment_name and studies.one_arm else ""


def subject(result: Result) -> str:
    """Such as ``odds ratio for death with aspirin, compared with placebo,``, to stand before a verb."""
    studies, settings = result.studies, result.settings
    name, outcome = studies.name, settings.outcome_name
    if studies.measure == "proportion":
        name = f"proportion of patients who had {outcome}" if outcome else name
    elif outcome:
        word = {"rate": "of", "md": "in", "smd": "in", "cor": "with", "": "on"}.get(studies.measure, "for")
        name = f"{name} {word} {outcome}"
    return name + _with_treatment(studies, settings) + "," * compares_arms(studies, settings)


def title(result: Result, analysis: str) -> str:
    """``analysis`` is RevMan's number and name, if any."""
    settings = result.settings
    if analysis:
        number, _, name = analysis.partition(" ")
        return f"Meta-analysis{f': {name}' if name not in ('', number) else ''} (analysis {number})"
    arms = settings.treatment_name
    if arms and compares_arms(result.studies, settings):
        arms = f"{arms} versus {settings.control}"
    about = " for ".join(filter(None, (arms, settings.outcome_name)))
    return f"Meta-analysis{' of' if arms else ':'} {about}" if about else "Meta-analysis"


def question(result: Result) -> str:
    """One plain sentence."""
    settings = result.settings
    if compares_arms(result.studies, settings):
        return f"What is the effect of {settings.treatment}, compared with {settings.control}, on {settings.outcome}?"
    return f"What is the {subject(result)} across these studies?"


def _direction(result: Result) -> str:
    """The likelier side of no effect, as a clause."""
    studies, settings, is_below = result.studies, result.settings, result.shown["mu"].side == "<"
    if not compares_arms(studies, settings):
        return f"the {studies.name} is {'below' if is_below else 'above'} {studies.ratio:d}"
    if studies.measure == "hr" and names_survival(settings.outcome_name):
        return f"{settings.outcome} is {'longer' if is_below else 'shorter'} with {settings.treatment}"
    nouns = {"md": "mean", "smd": "mean", "or": "risk", "rr": "risk", "rd": "risk", "hr": "hazard", "irr": "rate"}
    noun = f"the {result.called(nouns[studies.measure])} of " if studies.measure in nouns else ""
    if settings.outcome_name and studies.measure in ("md", "smd"):
        noun = "the mean "
    outcome = event_of(settings.outcome) if studies.measure == "hr" else settings.outcome
    return f"{noun}{outcome} is {'lower' if is_below else 'higher'} with {settings.treatment}"


def _chances(result: Result) -> Iterator[tuple[str, Any]]:
    """Each threshold as a clause, with its probability."""
    pooled = result.shown["mu"]
    for place, event in enumerate(pooled.events(result.fit)):
        is_null = not place and not result.studies.one_arm
        clause = _direction(result) if is_null else f"the {result.studies.name} is {event.words}"
        yield clause, event.probability(pooled.within(result.posterior))


def _as_shown(found: Absolute, values: Sequence[float], unit: str = "%") -> str:
    """A risk or rate, and any interval."""
    scale, unit = (100, unit) if found.noun == "risk" else (1, "")
    smaller = scale * min(found.control, max(found.treated[0], found.control / 100))
    decimals = max(1, 1 - math.floor(math.log10(smaller)))  # two significant figures, and the same for all
    if len(values) == 1:
        return with_decimals(scale * values[0], decimals) + unit
    centre, lower, upper = (scale * value for value in values)
    return with_interval(centre, lower, upper, unit, decimals=decimals)


def in_absolute_numbers(result: Result, effect: Summary) -> str:
    """A sentence, or nothing if the data hold no counts."""
    settings, studies = result.settings, result.studies
    if studies.measure == "rd" and studies.counted:
        risk = 100 * studies.events[1].sum() / studies.sizes[1].sum()
        return f"Over all the studies, the {result.called('risk')} with {settings.control} was {number(risk)}%."
    if not (found := absolute(studies, effect)):
        return ""
    unit = f" {POINTS}" if found.noun == "risk" else ""
    per = "" if unit else f" {result.per_time}"
    difference = _as_shown(found, found.difference, "").replace(" (", f"{unit} (", 1)
    whose = "study's" if len(studies) == 1 else "studies' typical" if found.basis == _MEDIAN else "studies' overall"
    return (
        f"At the {whose} {result.called(found.noun)} of {_as_shown(found, [found.control])}{per} with "
        f"{settings.control}, that means {_as_shown(found, found.treated)} with {settings.treatment}, a "
        f"difference of {difference}."
    )


def answer(result: Result, i2: Quantity | None) -> str:
    """The pooled effect, what it means in absolute numbers, how sure its direction is, and a new study."""
    studies, fit = result.studies, result.fit
    pooled = Quantity("mu").summary(fit)
    adjusted = ", for a study with average characteristics" if studies.contrasts and not fit.own else ""
    sentences = [
        f"From {counted(studies)}, the pooled {subject(result)} is {result.in_words(pooled, result.kind)}{adjusted}.",
        in_absolute_numbers(result, pooled),
        *(f"The probability that {clause} is {chance}." for clause, chance in _chances(result)),
    ]
    if empty := int(studies.without_events.sum()):
        sentences.append(f"In {empty:,} of the studies, neither arm had an event." * (empty < len(studies)))
    if i2 and len(studies) > 1 and (share := i2.summary(fit).median) > _LARGE_I2 and not studies.contrasts:
        sentences.append(f"The studies' results differ considerably (I² = {share:.0%}).")
    if "prediction" in result.names:
        new = result.in_words(Quantity("prediction").summary(fit))
        sentences.append(
            f"Allowing for differences between studies, the true {studies.name} in a new one is predicted to be {new}."
        )
    return " ".join(filter(None, sentences))


def absolute_rows(result: Result, effect: Summary) -> Iterator[Row]:
    """The rows of the summary that put a ratio in absolute numbers."""
    if not (found := absolute(result.studies, effect)):
        return
    settings, is_risk = result.settings, found.noun == "risk"
    per, points = ("", f", {POINTS}") if is_risk else (f", {result.per_time}",) * 2
    for name, label, values, unit in (
        ("control", f"Typical {result.called(found.noun)} with {settings.control}{per}", [found.control], "%"),
        ("treatment", f"Corresponding {result.called(found.noun)} with {settings.treatment}{per}", found.treated, "%"),
        ("difference", f"Difference{points}", found.difference, ""),
    ):
        yield _row(name, label, _as_shown(found, values, unit), values)


def _row(name: str, label: str, text: str, values: Sequence[float]) -> Row:
    return (
        {"name": name, "quantity": label, "text": text}
        | dict.fromkeys(LIMITS)
        | dict(zip(LIMITS, values, strict=False))
    )


def effect_row(result: Result, name: str, label: str, found: Summary) -> Row:
    """A row of the summary for a value of the analysis scale."""
    return _effect_row(result, name, label, [getattr(found, key) for key in LIMITS])


def _effect_row(result: Result, name: str, label: str, values: Sequence[float]) -> Row:
    text = result.text(values[0], values[1], values[2])
    return _row(name, label + result.unit_heading, text, result.studies.shown(np.array(values)).tolist())


def chance_row(name: str, clause: str, chance: Any) -> Row:
    """A row of the summary for a probability."""
    return _row(name, f"Probability {clause}", str(chance), [chance.value])


def summary_table(result: Result, rows: Sequence[Row], effect: Summary | None, name: str = "summary") -> Table:
    """The main results, under a caption that stands alone. An ``effect`` is one given in absolute numbers."""
    studies = result.studies
    caption = f"{capital(subject(result)).rstrip(',')}: pooled results from {counted(studies)}."
    if effect and (found := absolute(studies, effect)):
        caption += f" The typical {result.called(found.noun)} is {found.basis}."
    return Table(name, caption, rows, {"Result": "quantity", f"Estimate ({result.kind})": "text"})


def summary(result: Result, i2: Quantity | None, subgroups: Sequence[Row]) -> Table:
    """The first page's table."""
    pooled = Quantity("mu").summary(result.fit)

    def rows() -> Iterator[Row]:
        for name, quantity in result.shown.items():
            yield effect_row(result, name, quantity.title, Quantity(name).summary(result.fit))
        yield from absolute_rows(result, pooled)
        yield from (chance_row("probability", f"that {clause}", chance) for clause, chance in _chances(result))
        if i2 and len(result.studies) > 1:
            shares = [getattr(i2.summary(result.fit), key) for key in LIMITS]
            yield _row("i2", "Heterogeneity between studies (I²)", "{:.0%} ({:.0%} to {:.0%})".format(*shares), shares)
        for row in subgroups if len(subgroups) <= MOST_SUBGROUPS else ():
            label = f"{row['heading']} ({_studies(row['studies'])}): pooled {result.studies.name}"
            yield _effect_row(result, f"mu[{row['subgroup']}]", label, [row[key] for key in LIMITS])

    return summary_table(result, Later(rows), pooled)
