"""The user's design, validated, and the work for one scenario."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.text import listing
from clinbayes.designs import monitoring
from clinbayes.designs.monitoring import Binary, CaseSplit, Characteristics, Ordinal, Rules, Trials
from clinbayes.designs.monitoring.endpoint import Endpoint
from clinbayes.designs.monitoring.recursion import exact_normal
from clinbayes.designs.monitoring.risks import ArmRisks
from clinbayes.designs.monitoring.rules import FUTILITY, STOPS
from clinbayes.designs.monitoring.scale import Measure
from clinbayes.designs.monitoring.simulation import require_trials
from clinbayes.designs.monitoring.slips import unlogged_ratios
from clinbayes.designs.monitoring.specification import effects_of, refuse, scale_of
from clinbayes.priors import Beta, Normal, PriorLike, as_prior
from clinbayes.priors.arms import on_good_outcome

TRIALS = 10_000
MOST_EXACT = 400_000  # the sum of the looks, which the memory of the recursion over two counts grows with
_MOST_UNEQUAL = 0.99  # allocation, for the default prior on a split of cases
_OUTCOMES = "binary", "continuous", "survival", "ordinal", "cases"
_OUTCOME_OF = {"hr": "survival", "md": "continuous"}  # by the measure that only it has


@dataclass(frozen=True)
class Scenario:
    """One truth. The arms' risks, means or levels are None where the effect says all that matters."""

    effect: float
    control: Any = None
    treatment: Any = None
    null: bool = False


@dataclass(frozen=True)
class SequentialDesign:
    """An outcome and its rules. ``trials`` is 0 if exact. If an arm has its own prior, ``plain`` borrows nothing."""

    outcome: Endpoint[Any] | Ordinal | CaseSplit
    scale: Measure
    rules: Rules
    trials: int
    seed: int
    plain: Endpoint[Any] | None = None

    @property
    def slips(self) -> list[str]:
        """Concerns about the analysis prior."""
        model = self.outcome.model if isinstance(self.outcome, Endpoint) else self.outcome
        return unlogged_ratios(self.scale, [getattr(model, "prior", None)])

    @property
    def hardest(self) -> float:
        """The effect that the truth must beat for a large enough trial to succeed."""
        return self.outcome.hardest if isinstance(self.outcome, Endpoint) else self.outcome.margin

    def stop_name(self, stop: str) -> str:
        """What a report calls an ending. Beating a margin that allows a loss is not superiority."""
        return "non-inferiority" if stop == "superiority" and self.scale.allows_loss(self.hardest) else stop

    @property
    def stops_in_use(self) -> list[str]:
        """Those of `STOPS` that some look can end in."""
        thresholds = self.rules.thresholds
        is_used = ((thresholds > 0) & (thresholds < 1)).any(axis=0)
        is_used[FUTILITY] |= len(self.rules.futility_cases) > 0
        return [stop for stop, used in zip(STOPS, is_used, strict=True) if used]

    def beats_margin(self, effect: float) -> bool:
        """Whether superiority at this true effect is power, and not an error."""
        return self.scale.is_better(effect, self.outcome.margin)

    def bad_and_good(self, control: float, treatment: float) -> Array:
        """From the risks of a binary event, each arm's chances of the bad and the good outcome."""
        good = self.scale.good(np.array([control, treatment]))
        return np.c_[1 - good, good]

    def lay_out(self, scenario: Scenario, stream: int = 0) -> Trials:
        """What can happen in a scenario. Each starts from the same seed, so none depends on the others."""
        outcome, scale, rng = self.outcome, self.scale, np.random.default_rng([self.seed, stream])
        if isinstance(outcome, CaseSplit):
            return outcome.trials(self.rules, scenario.effect)
        if isinstance(outcome, Ordinal):
            levels = np.array([scenario.control, scenario.treatment])
            return monitoring.simulate(outcome, self.rules, levels, self.trials, rng)
        control = scenario.control or 0.0
        treatment = scale.treated(control, scenario.effect) if scenario.treatment is None else scenario.treatment
        if not scale.is_binary:
            return exact_normal(outcome, self.rules, (scale.good(control), scale.good(treatment)))
        truth = self.bad_and_good(control, treatment)
        if self.trials:
            return monitoring.simulate(_simulated(outcome), self.rules, truth, self.trials, rng)
        return monitoring.exact(outcome, self.rules, truth)

    def run(self, scenario: Scenario) -> tuple[Characteristics, Characteristics]:
        """The characteristics if every stop is obeyed, and if futility and harm are ignored."""
        trials = self.lay_out(scenario)
        return trials(self.rules), trials(self.rules.non_binding())

    def nulls(self, scenarios: Sequence[Scenario]) -> list[Trials]:
        """Those to calibrate on. If simulated, they are other trials than those that will judge the design."""
        return [self.lay_out(scenario, stream=1) for scenario in scenarios if scenario.null]


def _simulated(endpoint: Endpoint[ArmRisks]) -> Binary:
    """`Binary` describes the good outcome."""
    model, sign = endpoint.model, endpoint.scale.sign
    treatment, control = (on_good_outcome(each, model.scale.harmful) for each in (model.treatment, model.control))
    return Binary(treatment, endpoint.margin**sign, endpoint.important**sign, control)


def in_own_terms(
    outcome: str | None, event: str | None, measure: str | None, has_sd: bool
) -> tuple[str, str | None, str | None]:
    """The kind of outcome, the direction and any choice of measure, which may have been given as `size` takes them."""
    if outcome in ("harmful", "desirable"):
        if event not in (None, outcome):
            raise InputError(f"--outcome {outcome} and --event {event} disagree. Give one of them.")
        outcome, event = "continuous" if has_sd else None, outcome
    if measure in _OUTCOME_OF and outcome in (None, _OUTCOME_OF[measure]):
        return _OUTCOME_OF[measure], event, None
    return outcome or "binary", event, measure


def outcome_scale(outcome: str, event: str | None, measure: str | None, benchmark: float | None) -> Measure:
    """The scale of this kind of outcome's effects."""
    if outcome not in _OUTCOMES or event not in (None, "harmful", "desirable"):
        kinds = listing(map(repr, _OUTCOMES), "or")
        raise InputError(f"The outcome is {kinds}, and an event is 'harmful' or 'desirable'.")
    if (outcome == "ordinal" and event) or (outcome == "cases" and event == "desirable"):
        direction = "give the levels worst first" if outcome == "ordinal" else "a case is always harmful"
        raise InputError(f"--event is for a continuous, survival or binary outcome. Leave it out: {direction}.")
    if outcome != "binary" or benchmark is not None:
        refuse("Only two arms with a binary outcome have a choice of measure.", measure=measure)
    elif measure not in (None, "or", "rr", "rd"):
        raise InputError(f"A binary outcome's measure is 'or', 'rr' or 'rd', not {measure!r}. See --outcome.")
    if outcome in ("ordinal", "cases"):
        refuse("A single arm has a binary or a continuous outcome.", benchmark=benchmark)
        return Measure("or" if outcome == "ordinal" else "efficacy", harmful=False)
    measures = {"binary": measure or "or", "continuous": "md", "survival": "hr"}
    return scale_of(measures[outcome], event or "harmful", benchmark)


def levels_or_cases(
    scale: Measure,
    rules: Rules,
    prior: PriorLike | None,
    margin: float | None,
    noninferiority: float | None,
    important: float | None,
) -> Ordinal | CaseSplit:
    """An ordinal outcome, or a vaccine trial's split of cases."""
    effects = effects_of(scale, margin, noninferiority, important)
    if scale.measure == "or":
        stated = as_prior(prior or Normal(0, 2))
        if not (isinstance(stated, Normal) and 0.01 <= stated.sd <= 10 and abs(stated.mean) <= 3):
            raise InputError(
                f"The prior {stated} is on the log odds ratio: use a normal with a mean within ±3 and an sd of 0.01 "
                "to 10."
            )
        return Ordinal(stated, *effects)
    if prior is None and not 1 - _MOST_UNEQUAL <= rules.allocation <= _MOST_UNEQUAL:
        raise InputError("The default prior needs each arm to have 1% of patients or more. Give --prior.")
    stated = as_prior(prior or Beta(0.5, 0.5))
    if not (isinstance(stated, Beta) and all(0.1 <= shape <= 1e4 for shape in (stated.a, stated.b))):
        raise InputError(f"The prior {stated} is on a probability: use a beta with shapes of 0.1 to 10000.")
    return CaseSplit(stated, *effects, equal_time=prior is None)


def trials_for(outcome: Endpoint[Any] | Ordinal | CaseSplit, rules: Rules, trials: int | None) -> int:
    """How many trials to simulate, or 0 for an exact answer. Rules that this outcome cannot follow are refused."""
    if rules.futility_cases and not isinstance(outcome, CaseSplit):
        raise InputError("Futility by a count of cases needs the outcome 'cases'. Give a futility threshold instead.")
    if len(rules.looks) == 1 and (rules.adaptive or rules.predictive):
        what = "Allocation adapts after" if rules.adaptive else "Success is predicted at"
        raise InputError(f"{what} an interim look, and there is none. Add one to --looks.")
    if isinstance(outcome, Endpoint):
        _require_sizes(outcome, rules)
    is_large = has_two_counts(outcome) and sum(rules.looks) > MOST_EXACT
    if _can_be_simulated(outcome, rules):
        if trials is not None:
            require_trials(trials, rules)
        return trials or (TRIALS if isinstance(outcome, Ordinal) or rules.adaptive or is_large else 0)
    if rules.adaptive:
        raise InputError(
            "This design assumes fixed allocation. --adaptive is for an ordinal outcome, or a binary one with beta "
            "priors and odds ratios, and with no --predictive-futility or --relevant."
        )
    refuse("This design is computed exactly, and never simulated.", trials=trials)
    if is_large:
        raise InputError(f"This design's looks may sum to {MOST_EXACT:,} at most. Give fewer.")
    return 0


def has_two_counts(outcome: Endpoint[Any] | Ordinal | CaseSplit) -> bool:
    """Whether it is binary with two arms, so that the exact recursion is over pairs of counts."""
    return isinstance(outcome, Endpoint) and outcome.scale.is_binary and not outcome.scale.is_one_arm


def _require_sizes(endpoint: Endpoint[Any], rules: Rules) -> None:
    first = rules.arms(whole=endpoint.scale.unit == "patients")[0]
    if not (endpoint.can_analyse(first) or isinstance(endpoint.model, ArmRisks)):
        raise InputError("The first look leaves an arm with too few patients to analyse. Make it later.")


def _can_be_simulated(outcome: Endpoint[Any] | Ordinal | CaseSplit, rules: Rules) -> bool:
    if not isinstance(outcome, Endpoint):
        return isinstance(outcome, Ordinal)
    is_plain = outcome.relevant is None and not rules.predictive
    return is_plain and isinstance(outcome.model, ArmRisks) and outcome.scale.measure == "or"
