"""The numbers that a report is about, before and after the data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from clinbayes.core.distributions import Distribution, Probability, Summary
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.priors import Prior
from clinbayes.workflow.comparison.replication import replicate
from clinbayes.workflow.fit import Fit, Model, Priors

type Side = Literal["<", ">"]

POINTS = "percentage points"

# There are fewer draws from the prior of a large model, to bound time and memory.
_MOST_DRAWS, _FEWEST_DRAWS, _CELLS = 100_000, 20_000, 1_000_000


@dataclass(frozen=True)
class Quantity:
    """One number to report.

    Attributes
    ----------
    name
        Its key among the estimates and probabilities.
    label
        What a reader sees; by default the name.
    phrase
        What a sentence calls it, such as ``the risk ratio``; by default the label, in quotes.
    thresholds, side
        Values to give the probability either side of, and the side to show. By default that is the side of the first
        threshold on which the quantity probably lies.
    of
        Its distribution in a posterior, if that is not ``posterior[name]``.
    percent, ratio
        Whether it is shown as a percentage, and whether it is drawn on a log axis.
    unit
        What it is measured in, such as ``mmHg``. A difference between percentages is in `POINTS`.
    favours, no_effect
        For figures: what values below its first threshold favour and what those above it do, and the value at which
        the arms do not differ.
    before
        Its distribution under the analysis's own model's priors, if that is known without simulating the model.
    """

    name: str
    label: str = ""
    thresholds: Sequence[float] = ()
    side: Side | None = None
    of: Callable[[Posterior], Distribution] | None = None
    percent: bool = False
    ratio: bool = False
    before: Callable[[Priors], Distribution | None] | None = None
    unit: str = ""
    favours: tuple[str, str] | None = None
    no_effect: float | None = None
    phrase: str = ""

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def subject(self) -> str:
        """The quantity within a sentence."""
        return self.phrase or repr(self.title)

    @property
    def variable(self) -> str:
        """What the elements of one vector have in common: the name up to its index."""
        return self.name.partition("[")[0]

    @property
    def heading(self) -> str:
        """The label with the unit, for a table."""
        return f"{self.title}, {self.unit or '%'}" if self.percent or self.unit else self.title

    @property
    def suffix(self) -> str:
        """What follows one of its values."""
        return "%" if self.unit == "%" or (self.percent and not self.unit) else f" {self.unit}".rstrip()

    @property
    def scale(self) -> float:
        return 100 if self.percent else 1

    def within(self, posterior: Posterior) -> Distribution:
        """Its distribution in a posterior."""
        return self.of(posterior) if self.of else posterior[self.name]

    def summary(self, fit: Fit) -> Summary:
        """Its median and interval after the data."""
        key = self.name, self.of
        if key not in fit.summaries:
            fit.summaries[key] = self.within(fit.posterior).summary(fit.settings.level, fit.settings.interval)
        return fit.summaries[key]

    def text(self, fit: Fit) -> str:
        """Its median and interval, for a sentence."""
        if self.unit:  # written once
            return self.summary(fit).text(self.scale).replace(" (", f"{self.suffix} (", 1)
        return self.summary(fit).text(self.scale, self.suffix)

    def events(self, fit: Fit) -> list["Event"]:
        """The events that are shown, one for each threshold."""
        if not self.thresholds:
            return []
        likelier: Side = "<" if self.side or self.within(fit.posterior).ppf(0.5) < self.thresholds[0] else ">"
        return [Event(self, self.side or likelier, threshold) for threshold in self.thresholds]


@dataclass(frozen=True)
class Event:
    """That a quantity lies on one side of a threshold."""

    quantity: Quantity
    side: Side
    threshold: float

    @property
    def key(self) -> str:
        """Such as ``rr < 0.8``."""
        return f"{self.quantity.name} {self.side} {self.threshold:.10g}"

    @property
    def limit(self) -> str:
        return f"{self.quantity.scale * self.threshold:.10g}{self.quantity.suffix if self.threshold else ''}"

    @property
    def words(self) -> str:
        """Such as ``below 0.8``."""
        return f"{'below' if self.side == '<' else 'above'} {self.limit}"

    def probability(self, distribution: Distribution) -> Probability:
        """Its probability under a distribution of the quantity."""
        if self.side == "<":
            return distribution.probability(below=self.threshold)
        return distribution.probability(above=self.threshold)


def before_the_data(fit: Fit, quantities: Sequence[Quantity]) -> dict[str, Distribution]:
    """By name, the quantities' distributions under the priors alone, for those that have one that can be found.

    A quantity that follows from one stated prior is exact. Others are simulated from the PyMC model.
    """
    if fit.own and _is_constrained(fit):
        return {}
    found = _readable(_stated(fit), quantities)
    if not fit.own:
        found |= {each.name: known for each in quantities if each.before and (known := each.before(fit.priors))}
    if fit.uses_pymc and (rest := [each for each in quantities if each.name not in found]):
        found |= _readable(_simulated(fit, rest), rest)
    return found


def _readable(posterior: Posterior, quantities: Sequence[Quantity]) -> dict[str, Distribution]:
    found = {}
    for quantity in quantities:
        try:
            found[quantity.name] = quantity.within(posterior)
        except (InputError, KeyError):
            continue
    return found


def _is_constrained(fit: Fit) -> bool:
    """Whether a Potential makes the prior in force differ from the stated ones."""
    from clinbayes.engines.tensor.stated import prior_terms

    return any(term in fit.model.potentials for term in prior_terms(fit.model))


def _stated(fit: Fit) -> Posterior:
    """The priors that are the same for every element of their variable."""
    marginals: dict[str, Distribution] = {}
    for variable, prior in fit.priors.items():
        if not isinstance(prior, Prior) or variable not in fit.posterior.variables or "[" in str(prior):
            continue
        if fit.own and "ordered" in getattr(fit.model.rvs_to_transforms[fit.model[variable]], "name", ""):
            continue
        marginals |= dict.fromkeys(fit.posterior.names(variable), prior)
    return Posterior("The priors.", marginals=marginals)


def _simulated(fit: Fit, quantities: Sequence[Quantity]) -> Posterior:
    """Draws from the prior of the variables that the quantities are read from; none if it cannot be simulated."""
    from clinbayes.engines.tensor.density import labels

    names = [name for name in variables_of(fit, quantities) if name in fit.model.named_vars]
    count = min(max(_CELLS // _size(fit.model), _FEWEST_DRAWS), _MOST_DRAWS)
    try:
        draws = replicate(fit.model, None, draws=count, seed=fit.settings.seed, names=names) if names else {}
    except (ValueError, NotImplementedError):  # a flat prior, or a constraint in a transform
        draws = {}
    return Posterior("The priors.", {name: values[None] for name, values in draws.items()}, **labels(fit.model))


def _size(model: Model) -> int:
    """How many numbers one simulation of the model holds."""
    from clinbayes.engines.tensor.structure import value_of

    return max(1, sum(math.prod(value_of(rv.shape).tolist()) for rv in model.basic_RVs))


def variables_of(fit: Fit, quantities: Sequence[Quantity]) -> list[str]:
    """The variables of the posterior that the quantities are read from."""
    variables = fit.posterior.variables
    read = elements_of(fit, quantities)
    return list(dict.fromkeys(name if name in variables else name.partition("[")[0] for name in read))


def elements_of(fit: Fit, quantities: Sequence[Quantity]) -> list[str]:
    """The numbers of the posterior that the quantities are read from."""
    read: dict[str, None] = {}

    class Recording:
        def __getitem__(self, name: str) -> Distribution:
            read[name] = None
            return fit.posterior[name]

    for quantity in quantities:
        quantity.within(Recording())  # type: ignore[arg-type]
    return list(read)
