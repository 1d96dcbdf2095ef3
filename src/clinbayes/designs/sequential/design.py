"""The user's design and scenarios, validated, and the work for one scenario."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_fraction, require_positive
from clinbayes.designs import monitoring
from clinbayes.designs.monitoring import Binary, CaseSplit, Characteristics, Ordinal, Rules, Trials
from clinbayes.priors import Beta, Normal, PriorLike, as_prior
from clinbayes.priors.chances import require_efficacy

TRIALS = 10_000
MAX_SCENARIOS, MAX_LEVELS = 1000, 30
_MOST_EXACT = 400_000  # the sum of the looks, which the recursion's memory grows with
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
class Design:
    """An outcome and its rules. ``margin`` and ``important`` are on the user's scale; ``trials`` is 0 if exact."""

    outcome: Binary | Ordinal | CaseSplit
    rules: Rules
    margin: float
    important: float
    harmful: bool  # whether a lower effect is the better one
    trials: int
    seed: int

    def lay_out(self, scenario: Scenario, stream: int = 0) -> Trials:
        """What can happen in a scenario. Each starts from the same seed, so none depends on the others."""
        if isinstance(self.outcome, CaseSplit):
            return self.outcome.trials(self.rules, scenario.effect)
        truth = np.array([scenario.control, scenario.treatment])
        if isinstance(self.outcome, Binary):
            truth = np.c_[truth, 1 - truth] if self.harmful else np.c_[1 - truth, truth]
            if not self.trials:
                return monitoring.exact(self.outcome, self.rules, truth)
        rng = np.random.default_rng([self.seed, stream])
        return monitoring.simulate(self.outcome, self.rules, truth, self.trials, rng)

    def run(self, scenario: Scenario) -> tuple[Characteristics, Characteristics]:
        """The characteristics if every stop is obeyed, and if futility and harm are ignored."""
        trials = self.lay_out(scenario)
        return trials(self.rules), trials(self.rules.non_binding())

    def calibrated(self, scenarios: Sequence[Scenario], type_1_error: float) -> "Design":
        """With the threshold for that error, found on other simulated trials than those that will judge it."""
        nulls = [self.lay_out(scenario, stream=1) for scenario in scenarios if scenario.null]
        return replace(self, rules=monitoring.calibrate(nulls, self.rules, type_1_error))


def design(
    outcome: str,
    rules: Rules,
    event: str,
    margin: float | None,
    important: float | None,
    prior: PriorLike | None,
    trials: int | None,
    seed: int,
) -> Design:
    """Validate everything but the scenarios."""
    if outcome not in _PRIORS or event not in ("harmful", "desirable"):
        raise InputError("The outcome is 'binary', 'ordinal' or 'cases', and an event is 'harmful' or 'desirable'.")
    law: Any = _PRIORS[outcome] if prior is None else as_prior(prior)
    if outcome == "ordinal" and not (isinstance(law, Normal) and 0.01 <= law.sd <= 10 and abs(law.mean) <= 3):
        raise InputError(
            f"The prior {law} is on the log odds ratio: use a normal with a mean within ±3 and an sd of 0.01 to 10."
        )
    if outcome != "ordinal" and not (isinstance(law, Beta) and 0.1 <= min(law.a, law.b) <= max(law.a, law.b) <= 1e4):
        raise InputError(f"The prior {law} is on a probability: use a beta with shapes of 0.1 to 10000.")
    if outcome != "cases" and rules.futility_cases:
        raise InputError("Futility by a count of cases needs the outcome 'cases'. Give a futility threshold instead.")
    if outcome == "cases" and rules.adaptive:
        raise InputError("A split of cases assumes fixed allocation. For adaptive allocation use the outcome 'binary'.")
    harmful = outcome == "binary" and event == "harmful"
    check: Any = require_efficacy if outcome == "cases" else _odds_ratio
    margin = check(float(outcome != "cases") if margin is None else margin, "The margin")
    important = check(margin if important is None else important, "The important effect")
    if important > margin if harmful else important < margin:
        raise InputError(
            f"The important effect, {important:g}, is worse than the margin, {margin:g}. Here benefit lies "
            f"{'below' if harmful else 'above'} it{f', as the event is {event}' * (outcome == 'binary')}."
        )
    exact = outcome == "binary" and not rules.adaptive and sum(rules.looks) <= _MOST_EXACT
    trials = 0 if outcome == "cases" or (exact and trials is None) else TRIALS if trials is None else trials or -1
    kind: Any = {"binary": Binary, "ordinal": Ordinal, "cases": CaseSplit}[outcome]
    parts = (Beta(law.b, law.a), 1 / margin, 1 / important) if harmful else (law, margin, important)
    return Design(kind(*parts), rules, margin, important, harmful, trials, seed)


def scenarios(plan: Design, control: Any, treatment: Any, odds_ratio: Any, efficacy: Any) -> list[Scenario]:
    """For each control, the null (an effect equal to the margin) and then each effect given."""
    given = {"control": control, "treatment": treatment, "odds-ratio": odds_ratio, "efficacy": efficacy}
    takes = {
        CaseSplit: ["efficacy"],
        Ordinal: ["control", "odds-ratio"],
        Binary: ["control", "treatment", "odds-ratio"],
    }
    usable = takes[type(plan.outcome)]
    if any(len(np.atleast_1d(np.array(value, object))) for name, value in given.items() if name not in usable):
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


def _binary(plan: Design, control: Any, ratios: Sequence[float], treatment: Any) -> list[Scenario]:
    risks = [require_fraction(risk, "A risk on treatment") for risk in np.ravel(treatment)]
    found = []
    for base in (require_fraction(risk, "A risk on control") for risk in np.ravel(control)):
        pairs = [(ratio, base if ratio == 1 else float(expit(logit(base) + np.log(ratio)))) for ratio in ratios]
        pairs += [(float(np.exp(logit(risk) - logit(base))), risk) for risk in risks]
        sign = -1 if plan.harmful else 1
        found += [Scenario(ratio, sign * np.sign(ratio - 1), base, risk, ratio == plan.margin) for ratio, risk in pairs]
    return found


def _ordinal(plan: Design, control: Any, ratios: Sequence[float], _: Any) -> list[Scenario]:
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
