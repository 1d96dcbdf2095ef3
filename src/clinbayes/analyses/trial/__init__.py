"""A randomised trial under a panel of priors: from its patients, its counts, its means or its published ratio."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

from clinbayes.analyses.trial.data import Arms, Means, PublishedRatio, read
from clinbayes.analyses.trial.model import model as standard_model
from clinbayes.analyses.trial.question import QuestionOptions
from clinbayes.analyses.trial.summaries import from_summaries, question_of
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings
from clinbayes.core.text import listing
from clinbayes.priors import PriorLike, PriorsLike
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables import OptionsWithFile, Source, file_options
from clinbayes.tables.counts import CountsLike
from clinbayes.workflow.fit import ModelFunction
from clinbayes.workflow.parts.sensitivity import CONVINCING

__all__ = ["Arms", "Means", "PublishedRatio", "standard_model", "trial"]

_FLAGS = {"covariates": "covariate", "strata": "stratum", "subgroups": "subgroup", "columns": "column"}


@reproducible
def trial(
    treatment: CountsLike | Source | None = None,
    control: Any = None,
    *,
    data: Source | None = None,
    kind: Literal["binary", "continuous", "count", "survival", "repeated"] | None = None,
    arm: str | None = None,
    endpoint: str | Sequence[str] | None = None,
    event: Any = None,
    time: str | None = None,
    horizon: float | None = None,
    exposure: str | None = None,
    subject: str | None = None,
    visit: str | None = None,
    baseline: str | None = None,
    covariates: str | Sequence[str] = (),
    centre: str | None = None,
    strata: str | Sequence[str] = (),
    subgroups: str | Sequence[str] = (),
    describe: str | Sequence[str] = (),
    means: Sequence[float] | None = None,
    sds: Sequence[float] | None = None,
    sizes: Sequence[int] | None = None,
    ratio: float | None = None,
    ci: Sequence[float] | None = None,
    ci_level: float | None = None,
    control_risk: float | None = None,
    patients: int | None = None,
    measure: Literal["rr", "or", "rd", "hr", "irr", "md"] | None = None,
    outcome: Literal["harmful", "desirable"] | None = None,
    prior: PriorsLike = (),
    treatment_prior: PriorLike | None = None,
    control_prior: PriorLike | None = None,
    expected: float | None = None,
    threshold: float | Sequence[float] = (),
    certainty: float = 0.95,
    noninferiority: float | None = None,
    equivalence: float | None = None,
    loss: Sequence[float] | None = None,
    bayes_factors: bool = False,
    model: ModelFunction[Any] | None = None,
    cross_check: bool = False,
    **options: Unpack[OptionsWithFile],
) -> Report:
    """Analyse a randomised trial, from a table of its patients or from the summaries of two arms.

    Parameters
    ----------
    treatment, control
        Events and patients in each arm, as ``"44/124"`` or ``(44, 124)``. With a table, ``control`` is the control
        arm's name.
    data
        A file or DataFrame of patients. It may also be the first argument.
    kind, arm, endpoint
        The kind of outcome, and the columns of the arm and of the outcome. For survival, the endpoint is the status.
    event
        The endpoint's value, or values, that count as the event.
    time, horizon, strata
        For survival: the column of follow-up times, the time up to which the arms' survival is compared, and columns
        whose levels each have their own baseline hazard.
    exposure
        For counts: the column of each patient's time at risk.
    subject, visit, baseline
        For repeated measures: the columns of the patient, the visit, and the outcome before treatment. A continuous
        outcome takes ``baseline`` too.
    covariates, centre, subgroups, describe
        Columns to adjust for, or terms such as ``log(dose)``; the column of centres, which are random effects;
        columns whose levels each get an estimate; and further columns for the baseline table.
    means, sds, sizes
        Instead of counts: each arm's mean, SD and number of patients, treatment first.
    ratio, ci, ci_level
        Instead of counts: a published ratio, treatment against control, and its confidence limits (by default, 95%).
    control_risk, patients
        With a published ratio: the control arm's risk, which gives absolute effects, and the trial's size.
    measure
        What thresholds and margins are on. For a binary outcome it is ``"rr"`` unless ``"or"`` or ``"rd"`` is chosen.
    outcome
        Whether an event, or a higher value, is bad for the patient or good. Counts and ratios take it as bad; other
        reports then speak only of a decrease or an increase.
    prior
        One or more priors on the log ratio, or on the difference in means. The first is the primary one. A name
        may come first, as in ``"Earlier trials: normal(mean=-0.2, sd=0.1)"``. For a table with a binary outcome
        they are on the log of the conditional odds ratio.
    treatment_prior, control_prior
        With counts, instead of that: a beta or a mixture of betas on an arm's risk, such as `borrow` gives. An arm that
        is given none has the uniform prior or, if the other expects a risk under 0.1 or over 0.9, a weak one that
        allows for it.
    expected
        The effect that the trial was designed to detect. It adds optimistic and pessimistic priors.
    threshold
        Clinically important values of the measure.
    certainty
        The probability that counts as a conclusion, for the tipping points.
    noninferiority
        The largest loss that is acceptable: a difference such as 0.05, or a ratio such as 1.25.
    equivalence
        Differences within this of 0, or ratios between this and its inverse, count as no effect.
    loss
        Two costs: of adopting a treatment that does no good, and of rejecting one that does. Gives the better choice.
    bayes_factors
        Show Bayes factors even under the default prior. A ``prior`` or ``equivalence`` shows them anyway.
        They are for a trial of two arms.
    model, cross_check
        A function of the data and the priors that replaces the PyMC model, which needs a variable named as the
        ``measure``; and whether a second engine fits the model too.

    Examples
    --------
    >>> report = trial("44/124", "57/125")
    >>> print(report.estimates["rr"])
    0.77 (95% credible interval 0.57 to 1.05)
    """
    settings = Settings.of(options)
    asked = QuestionOptions(outcome, threshold, expected, certainty, equivalence, noninferiority, loss)
    if model and (bayes_factors or certainty != CONVINCING):
        raise InputError(
            "Bayes factors and the tipping point are derived for the standard model. With `model`, leave out "
            "`bayes_factors` and `certainty`."
        )
    # Under a vague default prior, a Bayes factor says more about that prior's width than about the data.
    tested = bool(bayes_factors or equivalence or prior)
    columns: dict[str, Any] = {"kind": kind, "arm": arm, "endpoint": endpoint, "event": event, "time": time}
    columns |= {"exposure": exposure, "subject": subject, "visit": visit, "baseline": baseline, "centre": centre}
    columns |= {"covariates": covariates, "strata": strata, "subgroups": subgroups, "describe": describe}
    columns |= file_options(options)
    published = {"ratio": ratio, "ci": ci, "ci_level": ci_level, "control_risk": control_risk, "patients": patients}
    measured = {"means": means, "sds": sds, "sizes": sizes}
    on_arms = {"treatment_prior": treatment_prior, "control_prior": control_prior}

    if data is None and _is_table(treatment, columns):
        data, treatment = treatment, None
    if data is not None:
        from clinbayes.analyses.trial.patients import from_patients
        from clinbayes.tables.patients import read_patients

        _refuse({"treatment": treatment} | published | measured | on_arms, "a file of patients")
        randomised = read_patients(data, control=control, **columns).named(settings)
        if bayes_factors and randomised.arm.levels[2:]:
            raise InputError(
                "Bayes factors are for a trial of two arms. Leave out --bayes-factors, or choose two arms with --where."
            )
        return from_patients(randomised, horizon, measure, asked, prior, settings, model, tested, cross_check)

    _refuse(columns | {"horizon": horizon}, "summaries, as there is no file of patients")
    if any(each is not None for each in measured.values()):
        _refuse({"treatment": treatment, "control": control} | published | on_arms, "means")
        summaries: Any = Means.of(means, sds, sizes)
    else:
        summaries = read(treatment, control, ratio, ci, ci_level, control_risk, patients, measure or "rr")  # type: ignore[arg-type]
    question = question_of(summaries, measure, asked, settings.outcome_name)
    if treatment_prior is None and control_prior is None:
        if prior and measure == "rd":
            raise InputError(
                "A prior is on a log ratio, not on the risk difference. Use --measure rr or --measure or, whose report "
                "gives the difference too; or keep rd, and give --treatment-prior and --control-prior."
            )
        return from_summaries(
            summaries, question, prior, settings, model, bayes_factors=tested, cross_check=cross_check
        )

    from clinbayes.analyses.trial.borrowing import with_arm_priors

    _refuse({"prior": prior, "expected": expected, "bayes_factors": bayes_factors or None}, "a prior on an arm")
    return with_arm_priors(summaries, question, treatment_prior, control_prior, settings, model, cross_check)


def _is_table(first: Any, columns: Mapping[str, Any]) -> bool:
    """Text is a file's name, and not counts, if it is such a file or if columns are named."""
    if isinstance(first, str):
        return os.path.isfile(first) or any(columns[name] for name in ("kind", "arm", "endpoint"))  # noqa: PTH113
    return isinstance(first, os.PathLike) or hasattr(first, "columns")


def _refuse(options: Mapping[str, Any], form: str) -> None:
    """Refuse each of these options that was given."""
    given = [
        name
        for name, value in options.items()
        if value is not None and not (isinstance(value, tuple | list) and not value)
    ]
    if flags := [f"--{_FLAGS.get(name, name).replace('_', '-')}" for name in given]:
        raise InputError(f"{listing(flags)} cannot be used with {form}. Leave {'them' if flags[1:] else 'it'} out.")
