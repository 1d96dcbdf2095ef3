"""The user's design and scenarios, validated, and the work for one scenario."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction, require_positive
from clinbayes.designs import monitoring
from clinbayes.designs.monitoring import Binary, CaseSplit, Characteristics, Ordinal, Rules, Trials
from clinbayes.designs.monitoring.simulation import require_trials
from clinbayes.priors import Beta, Normal, PriorLike, as_prior
from clinbayes.priors.arms import ArmPriors, arm_priors, on_good_outcome
from clinbayes.priors.chances import require_efficacy

TRIALS = 10_000
MAX_SCENARIOS, MAX_LEVELS = 1000, 30
_MOST_EXACT = 400_000  # the sum of the looks, which the recursion's memory grows with
_LEAST_RATIO = 0.2  # an odds ratio this small is taken for a difference in risks
_MOST_UNEQUAL = 0.99  # allocation, for the default prior on a split of cases
_PRIORS = {"binary": Beta(1, 1), "ordinal": Normal(0, 2), "cases": Beta(0.5, 0.5)}


@dataclass(frozen=True)
class Scenario:
    """One truth. ``effect`` is an odds ratio or an efficacy, and ``benefit`` its sign: 1 if treatment is better."""

    effect: float
    benefit: float
    control: Any = None
    treatment: Any = None
    null: bool = False


@dataclass(frozen=True)
class SequentialDesign:
    """An outcome and its rules. ``margin`` and ``important`` are on the user's scale; ``trials`` is 0 if exact."""

    outcome: Binary | Ordinal | CaseSplit
    rules: Rules
    margin: float
    important: float
    harmful: bool  # whether a lower effect is the better one
    trials: int
    seed: int
    arms: ArmPriors | None = None  # if an arm has a prior of its own

    def beats_margin(self, effect: float) -> bool:
        """Whether superiority at this true effect is power, and not an error."""
        return (self.margin - effect if self.harmful else effect - self.margin) > 1e-9

    def bad_and_good(self, control: float, treatment: float) -> Array:
        """From the risks of a binary event, each arm's chances of the bad and the good outcome."""
        risks = np.array([control, treatment])
        return np.c_[risks, 1 - risks] if self.harmful else np.c_[1 - risks, risks]

    def lay_out(self, scenario: Scenario, stream: int = 0) -> Trials:
        """What can happen in a scenario. Each starts from the same seed, so none depends on the others."""
        if isinstance(self.outcome, CaseSplit):
            return self.outcome.trials(self.rules, scenario.effect)
        truth = np.array([scenario.control, scenario.treatment])
        if isinstance(self.outcome, Binary):
            truth = self.bad_and_good(*truth)
            if not self.trials:
                return monitoring.exact(self.outcome, self.rules, truth)
        rng = np.random.default_rng([self.seed, stream])
        return monitoring.simulate(self.outcome, self.rules, truth, self.trials, rng)

    def run(self, scenario: Scenario) -> tuple[Characteristics, Characteristics]:
        """The characteristics if every stop is obeyed, and if futility and harm are ignored."""
        trials = self.lay_out(scenario)
        return trials(self.rules), trials(self.rules.non_binding())

    def calibrated(self, scenarios: Sequence[Scenario], type_1_error: float) -> "SequentialDesign":
        """With the threshold for that error, found on other simulated trials than those that will judge it."""
        nulls = [self.lay_out(scenario, stream=1) for scenario in scenarios if scenario.null]
        return replace(self, rules=monitoring.calibrate(nulls, self.rules, type_1_error))


def design(
    outcome: str,
    rules: Rules,
    event: str | None,
    margin: float | None,
    important: float | None,
    prior: PriorLike | None,
    trials: int | None,
    seed: int,
) -> SequentialDesign:
    """Validate everything but the scenarios."""
    _require_options_fit(outcome, rules, event, trials)
    harmful = outcome == "binary" and event != "desirable"
    margin, important = _effects(outcome, harmful, margin, important)
    stated = _prior(outcome, prior)
    model: Binary | Ordinal | CaseSplit
    if outcome == "cases":
        if prior is None and not 1 - _MOST_UNEQUAL <= rules.allocation <= _MOST_UNEQUAL:
            raise InputError("The default prior needs each arm to have 1% of patients or more. Give --prior.")
        model = CaseSplit(stated, margin, important, equal_time=prior is None)
    elif outcome == "ordinal":
        model = Ordinal(stated, margin, important)
    elif harmful:  # Binary describes the good outcome
        model = Binary(on_good_outcome(stated, harmful), 1 / margin, 1 / important)
    else:
        model = Binary(stated, margin, important)
    if trials is None:
        trials = 0 if _has_exact_answer(outcome, rules) else TRIALS
    return SequentialDesign(model, rules, margin, important, harmful, trials, seed)


def with_arm_priors(
    plan: SequentialDesign, treatment: PriorLike | None, control: PriorLike | None, prior: PriorLike | None
) -> SequentialDesign:
    """The design with a prior on either arm's risk, or on both. An arm that is given none has any ``prior``."""
    if not isinstance(plan.outcome, Binary):
        raise InputError("--treatment-prior and --control-prior are for a binary outcome. For this one, use --prior.")
    if None not in (treatment, control, prior):
        raise InputError("Each arm has its own prior, so --prior would not be used. Leave it out.")
    arms = arm_priors(treatment, control, None if prior is None else _prior("binary", prior))
    on_treatment, on_control = (on_good_outcome(each, plan.harmful) for each in (arms.treatment, arms.control))
    return replace(plan, outcome=replace(plan.outcome, prior=on_treatment, control_prior=on_control), arms=arms)


def _has_exact_answer(outcome: str, rules: Rules) -> bool:
    if outcome == "binary":
        return not rules.adaptive and sum(rules.looks) <= _MOST_EXACT
    return outcome == "cases"


def _require_options_fit(outcome: str, rules: Rules, event: str | None, trials: int | None) -> None:
    """Refuse an option that this outcome would not use."""
    if outcome not in _PRIORS or event not in (None, "harmful", "desirable"):
        raise InputError("The outcome is 'binary', 'ordinal' or 'cases', and an event is 'harmful' or 'desirable'.")
    if (outcome == "ordinal" and event) or (outcome == "cases" and event == "desirable"):
        direction = "give the levels worst first" if outcome == "ordinal" else "a case is always harmful"
        raise InputError(f"--event describes a binary outcome. Leave it out: {direction}.")
    if outcome != "cases" and rules.futility_cases:
        raise InputError("Futility by a count of cases needs the outcome 'cases'. Give a futility threshold instead.")
    if outcome == "cases" and rules.adaptive:
        raise InputError("A split of cases assumes fixed allocation. For adaptive allocation use the outcome 'binary'.")
    if outcome == "cases" and trials is not None:
        raise InputError("A split of cases is computed exactly, and never simulated. Leave out --trials.")
    if rules.adaptive and len(rules.looks) == 1:
        raise InputError("Allocation adapts after an interim look, and there is none. Add one to --looks.")
    if trials is not None:
        require_trials(trials, rules)


def _prior(outcome: str, given: PriorLike | None) -> Any:
    prior = _PRIORS[outcome] if given is None else as_prior(given)
    if outcome == "ordinal":
        if not (isinstance(prior, Normal) and 0.01 <= prior.sd <= 10 and abs(prior.mean) <= 3):
            raise InputError(
                f"The prior {prior} is on the log odds ratio: use a normal with a mean within ±3 and an sd of 0.01 "
                "to 10."
            )
    elif not (isinstance(prior, Beta) and all(0.1 <= shape <= 1e4 for shape in (prior.a, prior.b))):
        raise InputError(f"The prior {prior} is on a probability: use a beta with shapes of 0.1 to 10000.")
    return prior


def _effects(outcome: str, harmful: bool, margin: float | None, important: float | None) -> tuple[float, float]:
    """The margin and the important effect, with their defaults."""
    require, no_effect = (require_efficacy, 0.0) if outcome == "cases" else (_odds_ratio, 1.0)
    margin = require(no_effect if margin is None else margin, "The margin")
    important = require(margin if important is None else important, "The important effect")
    for option, effect in (("--margin", margin), ("--important", important)):
        if outcome != "cases" and effect <= _LEAST_RATIO:
            raise InputError(
                f"{option} is an odds ratio, and {effect:g} looks like a difference in risks. Give the odds ratio that "
                "it amounts to: 35% against 30% is 1.26."
            )
    is_worse = important > margin if harmful else important < margin
    if is_worse:
        why = f", as the event is {'harmful' if harmful else 'desirable'}" if outcome == "binary" else ""
        raise InputError(
            f"The important effect, {important:g}, is worse than the margin, {margin:g}. Here benefit lies "
            f"{'below' if harmful else 'above'} it{why}."
        )
    return margin, important


def scenarios(plan: SequentialDesign, control: Any, treatment: Any, odds_ratio: Any, efficacy: Any) -> list[Scenario]:
    """For each control, the null (an effect equal to the margin) and then each effect given."""
    given = {"control": control, "treatment": treatment, "odds-ratio": odds_ratio, "efficacy": efficacy}
    takes = {
        CaseSplit: ["efficacy"],
        Ordinal: ["control", "odds-ratio"],
        Binary: ["control", "treatment", "odds-ratio"],
    }
    usable = takes[type(plan.outcome)]
    if any(np.array(value, object).size for name, value in given.items() if name not in usable):
        raise InputError(f"The scenarios of this outcome are set by --{', --'.join(usable)} only.")
    if isinstance(plan.outcome, CaseSplit):
        effects = [require_efficacy(x, "A true effect") for x in [plan.margin, *np.atleast_1d(efficacy)]]
        found = [Scenario(x, np.sign(x), null=x == plan.margin) for x in effects]
    else:
        ratios = [_odds_ratio(x, "A true effect") for x in [plan.margin, *np.atleast_1d(odds_ratio)]]
        found = (_ordinal if isinstance(plan.outcome, Ordinal) else _binary)(plan, control, ratios, treatment)
    distinct: dict[Any, Scenario] = {}
    for scenario in found:
        distinct.setdefault((scenario.control, round(scenario.effect, 10)), scenario)
    if not 1 <= len(distinct) <= MAX_SCENARIOS:
        raise InputError(f"Give 1 to {MAX_SCENARIOS:,} scenarios, starting with the control arm's truth in --control.")
    return list(distinct.values())


def _odds_ratio(value: float, what: str) -> float:
    if not 0.05 <= require_positive(value, f"{what} (an odds ratio)") < 20:
        raise InputError(
            f"{what} is an odds ratio from 0.05 to under 20, not {value:g}; it is no percentage or logarithm."
        )
    return float(value)


def _binary(plan: SequentialDesign, control: Any, ratios: Sequence[float], treatment: Any) -> list[Scenario]:
    risks = [require_fraction(risk, "A risk on treatment") for risk in np.ravel(treatment)]
    found = []
    for base in (require_fraction(risk, "A risk on control") for risk in np.ravel(control)):
        pairs = [(ratio, base if ratio == 1 else float(expit(logit(base) + np.log(ratio)))) for ratio in ratios]
        pairs += [(float(np.exp(logit(risk) - logit(base))), risk) for risk in risks]
        sign = -1 if plan.harmful else 1
        found += [Scenario(ratio, sign * np.sign(ratio - 1), base, risk, ratio == plan.margin) for ratio, risk in pairs]
    return found


def _ordinal(plan: SequentialDesign, control: Any, ratios: Sequence[float], _: Any) -> list[Scenario]:
    found = []
    for given in control if np.iterable(control) and all(map(np.iterable, control)) else [control]:
        shares = np.array([require_fraction(share, "A level's probability") for share in np.ravel(given)])
        if not 2 <= shares.size <= MAX_LEVELS or abs(shares.sum() - 1) > 1e-3 + 1e-9:
            raise InputError(
                f"The control arm needs the probabilities of 2 to {MAX_LEVELS} levels, worst first, that sum to 1, as "
                f"in 0.15,0.1,0.75; these {shares.size} sum to {shares.sum():g}."
            )
        shares = shares / shares.sum()
        found += [
            Scenario(
                ratio, np.sign(ratio - 1), tuple(shares), tuple(Ordinal.shifted(shares, ratio)), ratio == plan.margin
            )
            for ratio in ratios
        ]
    return found
