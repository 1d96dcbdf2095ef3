"""What it would take to overturn the conclusion: a more sceptical prior, or one patient's outcome."""

from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes.analyses.trial.comparison import Comparison
from clinbayes.analyses.trial.data import Arms
from clinbayes.analyses.trial.fast import IntegratedTrial
from clinbayes.analyses.trial.question import Question
from clinbayes.core.distributions import Distribution, Probability
from clinbayes.core.settings import Settings
from clinbayes.core.text import number, with_interval
from clinbayes.priors.panel import SCEPTICAL_SD, SCEPTICAL_SDS
from clinbayes.reports.report import Row
from clinbayes.tables.counts import Counts
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.fragility import decided_by_one_patient

_VAGUE_SD = 1.0  # of a prior on the log ratio


def tipping_point(comparison: Comparison, centre: float) -> tuple[bool, float] | None:
    """Whether the data point below ``centre``, and the SD at which a prior centred there first allows doubt.

    Every narrower prior leaves that side's probability short of a conclusion. None if no SD reaches one.
    """
    question, likelihood = comparison.question, comparison.likelihood
    assert likelihood is not None
    distance = max(1, abs(likelihood.centre - centre) / likelihood.scale)
    sds, below = np.geomspace(1e-3 * likelihood.scale / distance, 10 * question.scale.unit, 60), None
    for _ in range(3):
        chance = likelihood.sweep(np.array([centre]), sds, centre)[:, 0]
        convinced = np.maximum(chance, 1 - chance) >= question.certainty
        if below is None and not convinced.any():
            return None
        first = max(int(convinced.argmax()), 1) if convinced.any() else len(sds) - 1
        below, sds = bool(chance[first] > 0.5), np.geomspace(sds[first - 1], sds[first], 20)
    return bool(below), float(np.sqrt(sds[0] * sds[-1]))


def tipping(comparison: Comparison) -> tuple[Row | None, str]:
    """The tipping point, as numbers and in words. A sceptic about non-inferiority centres the prior on the margin."""
    question, scale, likelihood = comparison.question, comparison.question.scale, comparison.likelihood
    assert likelihood is not None
    certainty, centre = f"{100 * question.certainty:g}%", question.doubted or 0
    centred = "centred on the margin" if centre else "centred on no effect"

    def concluded(below: bool) -> str:
        if not centre:
            return question.conclusion(below)
        return "non-inferiority" if below == question.harmful else "inferiority"

    if (found := tipping_point(comparison, centre)) is None:
        either = " nor ".join(sorted(map(concluded, (True, False))))
        return None, f"Neither {either} is {certainty} probable under any normal prior that is {centred}."
    below, sd = found
    trials = (likelihood.scale / sd) ** 2
    patients = comparison.patients and trials * comparison.patients
    if sd > _VAGUE_SD * scale.unit:
        condition = f"only if a prior {centred} is vague, with an SD above"
    else:
        strength = "strongly " if sd < (SCEPTICAL_SD if scale.is_ratio else SCEPTICAL_SDS * scale.unit) else ""
        condition = f"unless the prior is {strength}sceptical: {centred}, with an SD below"
    weight = f"{number(patients, 2)} patients" if patients else f"{number(trials, 2)} trials like this one"
    limits = with_interval(*scale.shown(centre + 1.96 * sd * np.array([0, -1, 1]))).partition("(")[2].rstrip(")")
    units = "" if scale.is_ratio else comparison.quantity.suffix
    return {"conclusion": concluded(below), "sd": sd, "weight_trials": trials, "weight_patients": patients}, (
        f"{concluded(below).capitalize()} is at least {certainty} probable {condition} {number(sd, 2)}{units} on the "
        f"{scale.meaning}. At that SD, the prior gives the {scale.name} a 95% interval of {limits}{units}, and holds "
        f"as much information as {weight}."
    )


def one_patient(data: Arms, question: Question, fit: Fit) -> list[str]:
    """A concern if changing one patient's outcome would clearly undo a conclusion of benefit or of harm."""
    below = bool(fit.posterior["log_ratio"].ppf(0.5) < 0)

    def probability(log_ratio: Distribution) -> Probability:
        return log_ratio.probability(below=0) if below else log_ratio.probability(above=0)

    def changed() -> dict[str, Probability]:
        trials = one_outcome_closer(data, below, fit.settings)
        prior = fit.priors["log_ratio"]
        return {change: probability(IntegratedTrial(each).likelihood.update(prior)) for change, each in trials.items()}

    stated = probability(fit.posterior["log_ratio"])
    return decided_by_one_patient(question.conclusion(below), stated, changed, question.certainty)


def one_outcome_closer(data: Arms, below: bool, names: Settings) -> dict[str, Arms]:
    """The trials with one more event in the arm that has the lower risk, and with one fewer in the other."""
    lower, higher = ("treatment", "control") if below else ("control", "treatment")
    trials = {}
    for name, step, word in ((lower, 1, "more"), (higher, -1, "fewer")):
        events, total = getattr(data, name)
        if 0 <= events + step <= total:
            arm: Any = {name: Counts(events + step, total)}
            trials[f"one {word} event on {getattr(names, name)}"] = replace(data, **arm)
    return trials
