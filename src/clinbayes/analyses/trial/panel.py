"""The panel of priors on the treatment's effect."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.special import logit

from clinbayes.analyses.trial.measures import EffectScale
from clinbayes.analyses.trial.question import Question
from clinbayes.core.errors import InputError
from clinbayes.priors import Normal, Prior, PriorsLike
from clinbayes.priors.approximation import rounded
from clinbayes.priors.panel import SCEPTICAL_SD, SCEPTICAL_SDS, WEAK_SD, WEAK_SDS, given_priors, opinions
from clinbayes.workflow.fit import Fit, Priors
from clinbayes.workflow.parts.sensitivity import under_panel

OPINIONATED = "optimistic", "pessimistic"  # these are meant to disagree with the others

_ON_RATIO = {
    "weak": "leaves the answer to the data, unless an arm has almost no events.",
    "sceptical": "doubts that the {} is under 1/2 or over 2.",
}
_ON_DIFFERENCE = {
    "weak": "leaves the answer to the data.",
    "sceptical": "doubts that the difference is more than half the outcome's SD.",
}
_OF_EXPECTED = {
    "sceptical": "is centred on no effect, with a 5% chance of the expected benefit or more.",
    "optimistic": "is centred on the expected benefit, with a 5% chance of harm.",
    "pessimistic": "is centred on a harm as large, with a 5% chance of benefit.",
}


def fit_panel(
    question: Question,
    prior: PriorsLike,
    fitted: Callable[[Priors], Fit],
    control_risk: float | None = None,
) -> tuple[Fit, Sequence[Fit]]:
    """The fit under the primary prior, and the fits under the others. ``fitted`` takes the prior on the effect."""
    variable, given = question.scale.variable, given_priors(prior, question.scale.sd)
    # A name of the panel's own would bring that prior's description with it.
    given = {f"your {name}" if name in _OF_EXPECTED | _ON_RATIO else name: each for name, each in given.items()}
    panel = list(_panel_of(given, question.scale, _expected_effect(question, control_risk)).items())
    fit = fitted({variable: panel[0][1]})
    if question.expected is not None and variable not in fit.priors:
        raise InputError(f"`expected` sets priors on {variable!r}, and the model has none there. Use `threshold`.")
    return under_panel(fit, variable, panel, bool(given))


def weak_prior(scale: EffectScale) -> Prior:
    """The default."""
    return Normal(0, WEAK_SD if scale.is_ratio else rounded(WEAK_SDS * scale.unit, 3))


def _panel_of(given: Mapping[str, Prior], scale: EffectScale, expected: float | None) -> dict[str, Prior]:
    """The user's priors; the weak and sceptical ones unless two or more were given; and those of an expected effect.

    ``expected`` is on the prior's scale.
    """
    panel: dict[str, Prior] = {}
    if len(given) < 2:
        sceptical = SCEPTICAL_SD if scale.is_ratio else rounded(SCEPTICAL_SDS * scale.unit, 3)
        panel |= {"weak": weak_prior(scale), "sceptical": Normal(0, sceptical)}
    if expected is not None:
        panel |= opinions(expected)
    return {**given, **panel}


def _expected_effect(question: Question, control_risk: float | None = None) -> float | None:
    """The expected effect on the prior's scale. Between measures of risk, it is converted at the control's risk."""
    value, name = question.expected, question.scale.name
    if value is None or not question.scale.is_ratio:
        return value
    if control_risk is None or name.endswith(question.name):
        return float(np.log(value))
    treated = control_risk * value if question.measure == "rr" else control_risk + value
    if not 0 < treated < 1:
        raise InputError(f"With a risk of {control_risk:.1%} on control, a {question.name} of {value:g} is impossible.")
    return float(
        logit(treated) - logit(control_risk) if name.endswith("odds ratio") else np.log(treated / control_risk)
    )


def reasons(fits: Sequence[Fit], question: Question) -> str:
    """A sentence on each of these fits' priors that the user did not choose."""
    known = (_ON_RATIO if question.scale.is_ratio else _ON_DIFFERENCE) | (_OF_EXPECTED if question.expected else {})
    return " ".join(
        f"The {fit.label} prior {known[fit.label].format(question.scale.name)}" for fit in fits if fit.label in known
    )


def in_words(fit: Fit) -> str:
    """A fit's prior, for an answer: ``a weak prior``, or the user's own by its name."""
    if fit.label in _OF_EXPECTED | _ON_RATIO:
        return f"{'an' if fit.label[0] == 'o' else 'a'} {fit.label} prior"
    return "the stated prior" if fit.label == "given" else f"the prior {fit.label!r}"
